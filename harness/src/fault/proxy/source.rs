//! One connection from the pipeline to the source.

use std::io;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_util::io::ReaderStream;

use super::breakpoint::PausedConnection;
use super::link::DelayLine;
use super::log_stream::{Scanner, begins_tls};
use super::{CHUNK_BYTES, Proxy};

/// Time for the pipeline to take in the part of a transaction that it was given, before a fault strikes.
const TIME_TO_READ: Duration = Duration::from_millis(20);

pub(super) async fn relay(proxy: &Proxy, client: &mut TcpStream, server: &mut TcpStream) -> io::Result<()> {
    let (from_client, to_client) = client.split();
    let (from_server, to_server) = server.split();
    tokio::try_join!(
        proxy.source.relay_control(from_client, to_server),
        data(proxy, from_server, to_client)
    )
    .map(drop)
}

async fn data(proxy: &Proxy, from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) -> io::Result<()> {
    let mut chunks = DelayLine::new(&proxy.source, ReaderStream::with_capacity(from, CHUNK_BYTES));
    let mut scanner = Scanner::new(proxy.protocol);
    for index in 0.. {
        let Some(mut chunk) = chunks.next().await? else { break };
        if begins_tls(index, &chunk) {
            proxy.source_encrypted.store(true, Ordering::Relaxed);
        }
        if let Some(row_end) = scanner.scan(&chunk)
            && let Some(waiting) = proxy.breakpoints.mid_transaction.take_waiter()
        {
            proxy.source.send_payload(&chunk.split_to(row_end), &mut to).await?;
            tokio::time::sleep(TIME_TO_READ).await;
            PausedConnection::wait_for_release(waiting).await?;
        }
        proxy.source.send_payload(&chunk, &mut to).await?;
    }
    proxy.source.passable().await;
    to.shutdown().await
}
