//! A loopback proxy for the MySQL protocol, whose handling of a connection each test supplies.

use std::io;

use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::task::AbortOnDropHandle;

pub struct Proxy {
    pub port: u16,
    _task: AbortOnDropHandle<()>,
}

impl Proxy {
    /// `serve` gets each client, and the number of clients before it.
    pub async fn spawn<F>(serve: impl Fn(TcpStream, usize) -> F + Send + 'static) -> Self
    where
        F: Future<Output = io::Result<()>> + Send + 'static,
    {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let task = tokio::spawn(async move {
            for connection_index in 0.. {
                let Ok((client, _)) = listener.accept().await else {
                    return;
                };
                client.set_nodelay(true).unwrap();
                tokio::spawn(serve(client, connection_index));
            }
        });
        Self {
            port,
            _task: AbortOnDropHandle::new(task),
        }
    }
}

pub async fn connect(port: u16) -> io::Result<TcpStream> {
    let server = TcpStream::connect(("127.0.0.1", port)).await?;
    server.set_nodelay(true)?;
    Ok(server)
}

pub async fn forward(mut client: TcpStream, mut server: TcpStream) -> io::Result<()> {
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}

/// With its header.
pub async fn read_frame(socket: &mut (impl AsyncReadExt + Unpin)) -> io::Result<Vec<u8>> {
    let mut frame = vec![0; 4];
    socket.read_exact(&mut frame).await?;
    frame.resize(4 + u32::from_le_bytes([frame[0], frame[1], frame[2], 0]) as usize, 0);
    socket.read_exact(&mut frame[4..]).await?;
    Ok(frame)
}

pub fn build_frame(sequence_number: u8, payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u32).to_le_bytes();
    [&length[..3], &[sequence_number], payload].concat()
}
