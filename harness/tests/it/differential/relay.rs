//! A relay of the MySQL protocol that makes a server differ from doris-sim.

use cdcbench::engine::Address;
use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};

/// A text, and another of the same length that takes its place in both directions.
type Replacement = (&'static str, &'static str);

pub async fn start_relay(upstream: Address, replacements: Vec<Replacement>) -> Address {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().into();
    tokio::spawn(async move {
        loop {
            let (client, _) = listener.accept().await.unwrap();
            let server = TcpStream::connect(upstream.to_string()).await.unwrap();
            client.set_nodelay(true).unwrap();
            server.set_nodelay(true).unwrap();
            let (from_client, to_client) = client.into_split();
            let (from_server, to_server) = server.into_split();
            tokio::spawn(copy_packets(from_client, to_server, replacements.clone()));
            tokio::spawn(copy_packets(from_server, to_client, replacements.clone()));
        }
    });
    address
}

async fn copy_packets(
    mut from: OwnedReadHalf,
    mut to: OwnedWriteHalf,
    replacements: Vec<Replacement>,
) -> io::Result<()> {
    loop {
        // Three bytes of length, and a sequence number.
        let header = from.read_u32_le().await?;
        let mut payload = vec![0; (header & 0xff_ffff) as usize];
        from.read_exact(&mut payload).await?;
        for (original, replacement) in &replacements {
            while let Some(index) = memchr::memmem::find(&payload, original.as_bytes()) {
                payload[index..index + original.len()].copy_from_slice(replacement.as_bytes());
            }
        }
        to.write_all(&[&header.to_le_bytes()[..], &payload].concat()).await?;
    }
}
