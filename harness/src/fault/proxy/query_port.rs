//! One MySQL-protocol connection from the pipeline to an FE.

use std::io;
use std::sync::atomic::Ordering;

use futures_util::TryStreamExt;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_util::io::ReaderStream;

use super::link::DelayLine;
use super::log_stream::begins_tls;
use super::statement::is_schema_change;
use super::{CHUNK_BYTES, Proxy};

const COM_QUERY: u8 = 3;
/// Enough of a request to find the first word of its statement.
const MAX_REQUEST_PREFIX_BYTES: usize = 1024;

pub(super) async fn relay(proxy: &Proxy, client: &mut TcpStream, server: &mut TcpStream) -> io::Result<()> {
    let connection = Connection {
        proxy,
        request_prefix: Mutex::default(),
    };
    let (from_client, to_client) = client.split();
    let (from_server, to_server) = server.split();
    let requests = connection.relay_requests(from_client, to_server);
    let replies = connection.relay_replies(from_server, to_client);
    tokio::try_join!(requests, replies).map(drop)
}

struct Connection<'a> {
    proxy: &'a Proxy,
    /// The start of what the client has sent since the last reply. The protocol has one request at a time.
    request_prefix: Mutex<Vec<u8>>,
}

impl Connection<'_> {
    async fn relay_requests(&self, from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) -> io::Result<()> {
        let link = &self.proxy.doris;
        let mut chunks = DelayLine::new(link, ReaderStream::with_capacity(from, CHUNK_BYTES));
        while let Some(chunk) = chunks.next().await? {
            self.extend_request_prefix(&chunk);
            link.send_payload(&chunk, &mut to).await?;
        }
        link.passable().await;
        to.shutdown().await
    }

    async fn relay_replies(&self, from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) -> io::Result<()> {
        let mut chunks = ReaderStream::with_capacity(from, CHUNK_BYTES);
        for chunk_index in 0.. {
            let Some(chunk) = chunks.try_next().await? else { break };
            if begins_tls(chunk_index, &chunk) {
                self.proxy.query_port_encrypted.store(true, Ordering::Relaxed);
            }
            let request = std::mem::take(&mut *self.request_prefix.lock());
            if is_schema_change_request(&request) {
                self.proxy.breakpoints.ddl_reply.pause_if_armed().await?;
            }
            self.proxy.doris.send_control(&chunk, &mut to).await?;
        }
        self.proxy.doris.passable().await;
        to.shutdown().await
    }

    fn extend_request_prefix(&self, chunk: &[u8]) {
        let mut prefix = self.request_prefix.lock();
        let free_bytes = MAX_REQUEST_PREFIX_BYTES - prefix.len();
        prefix.extend(chunk.iter().take(free_bytes));
    }
}

/// A command starts with three bytes of length and the sequence number 0.
fn is_schema_change_request(request: &[u8]) -> bool {
    matches!(request, [_, _, _, 0, COM_QUERY, statement @ ..] if is_schema_change(&String::from_utf8_lossy(statement)))
}
