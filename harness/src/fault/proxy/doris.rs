//! One HTTP connection from the pipeline to an FE or a BE.
//!
//! The two directions run independently, so `100 Continue` and early replies come from Doris alone, when it sends them.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{Stream, stream};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::sync::oneshot;

use super::http::{Framing, Head, Reader};
use super::link::DelayLine;
use super::statement::is_schema_change;
use super::tamper::{self, Load, Tampered};
use super::{Proxy, connect, rewrite};
use crate::engine::Address;

/// A load that the BE has begun, whose body is kept from it. The pipeline has been cut off.
pub struct LateLoad {
    /// The request's path, which names the table.
    pub path: String,
    body: Vec<u8>,
    backend: TcpStream,
}

impl LateLoad {
    /// Sends the body, and waits until the BE has committed or refused it.
    pub async fn deliver(mut self) -> io::Result<()> {
        self.backend.write_all(&self.body).await?;
        Reader::new(self.backend).reply().await.map(drop)
    }
}

/// What the request in progress asks for.
#[derive(Clone, Default)]
enum Asked {
    Load(String),
    SchemaChange,
    Backends,
    HeadOnly,
    #[default]
    Other,
}

/// Why relaying stopped before both ends had closed.
enum Interruption {
    Broken(io::Error),
    Late {
        waiting: oneshot::Sender<LateLoad>,
        path: String,
        body: Vec<u8>,
    },
    Replaced {
        head: Head,
        original: Vec<u8>,
        bodies: Vec<Vec<u8>>,
    },
}

impl From<io::Error> for Interruption {
    fn from(error: io::Error) -> Self {
        Self::Broken(error)
    }
}

pub(super) async fn relay(proxy: &Arc<Proxy>, client: &mut TcpStream, node: &Address, is_be: bool) -> io::Result<()> {
    let mut server = connect(node).await?;
    let connection = Connection {
        proxy,
        is_be,
        asked: Mutex::default(),
    };
    let (from_client, to_client) = client.split();
    let (from_server, to_server) = server.split();
    let outcome = tokio::try_join!(
        connection.requests(Reader::new(from_client), to_server),
        connection.replies(Reader::new(from_server), to_client)
    );
    match outcome {
        Ok(_) => Ok(()),
        Err(Interruption::Broken(error)) => Err(error),
        Err(Interruption::Late { waiting, path, body }) => {
            let _ = waiting.send(LateLoad {
                path,
                body,
                backend: server,
            });
            Err(io::ErrorKind::ConnectionAborted.into())
        }
        Err(Interruption::Replaced { head, original, bodies }) => {
            drop(server);
            client
                .write_all(&tamper::load_instead(node, &head, &original, bodies).await?)
                .await
        }
    }
}

struct Connection<'a> {
    proxy: &'a Arc<Proxy>,
    is_be: bool,
    /// Loaders do not pipeline requests, so there is one at a time.
    asked: Mutex<Asked>,
}

impl Connection<'_> {
    async fn requests(&self, mut from: Reader<ReadHalf<'_>>, mut to: WriteHalf<'_>) -> Result<(), Interruption> {
        loop {
            let outcome = match from.head().await {
                Ok(Some(head)) => self.request(head, &mut from, &mut to).await,
                Ok(None) | Err(_) => break,
            };
            match outcome {
                Ok(()) => {}
                // A server that stops reading may have sent an early reply, which the pipeline should still get.
                Err(Interruption::Broken(error)) if error.kind() != io::ErrorKind::ConnectionAborted => break,
                Err(interruption) => return Err(interruption),
            }
        }
        self.proxy.doris.passable().await;
        let _ = to.shutdown().await;
        Ok(())
    }

    async fn request(
        &self,
        head: Head,
        from: &mut Reader<ReadHalf<'_>>,
        to: &mut WriteHalf<'_>,
    ) -> Result<(), Interruption> {
        let asked = self.classify(&head);
        let is_load = matches!(asked, Asked::Load(_));
        self.note(asked);
        if is_load && !self.proxy.is_first_load() {
            self.proxy.breakpoints.later_load.pause_if_armed().await?;
        }
        self.proxy.doris.send_control(&head.encode(), to).await?;
        let framing = head.framing().unwrap_or(Framing::Length(0));
        if is_load {
            return self.load_body(head, framing, from, to).await;
        }
        if head.path().starts_with("/api/query/") {
            let body = from.body(framing).await?;
            if is_schema_change_request(&body.content) {
                self.note(Asked::SchemaChange);
            }
            return self.send_whole(body.wire, to).await;
        }
        self.send_body(from.pieces(framing), to).await
    }

    async fn load_body(
        &self,
        head: Head,
        framing: Framing,
        from: &mut Reader<ReadHalf<'_>>,
        to: &mut WriteHalf<'_>,
    ) -> Result<(), Interruption> {
        if let Some(waiting) = self.proxy.breakpoints.load_body.take_waiter() {
            let body = from.body(framing).await?.wire;
            return Err(Interruption::Late {
                waiting,
                path: head.path().to_owned(),
                body,
            });
        }
        let Some(tamper) = &self.proxy.upstreams.tamper else {
            return self.send_body(from.pieces(framing), to).await;
        };
        let body = from.body(framing).await?;
        match tamper.decide(Load::new(&head, &body.content)) {
            Tampered::Stalled => std::future::pending().await,
            Tampered::No => self.send_whole(body.wire, to).await,
            Tampered::Replaced(bodies) => Err(Interruption::Replaced {
                head,
                original: body.content,
                bodies,
            }),
        }
    }

    async fn send_whole(&self, body: Vec<u8>, to: &mut WriteHalf<'_>) -> Result<(), Interruption> {
        self.send_body(stream::iter([Ok(body.into())]), to).await
    }

    async fn send_body(
        &self,
        pieces: impl Stream<Item = io::Result<Bytes>>,
        to: &mut WriteHalf<'_>,
    ) -> Result<(), Interruption> {
        let mut pieces = DelayLine::new(&self.proxy.doris, Box::pin(pieces));
        while let Some(piece) = pieces.next().await? {
            self.proxy.doris.send_payload(&piece, to).await?;
        }
        Ok(())
    }

    async fn replies(&self, mut from: Reader<ReadHalf<'_>>, mut to: WriteHalf<'_>) -> Result<(), Interruption> {
        while let Some(head) = from.head().await? {
            let message = if head.is_interim() {
                head.encode()
            } else {
                self.reply(head, &mut from).await?
            };
            self.proxy.doris.send_control(&message, &mut to).await?;
        }
        self.proxy.doris.passable().await;
        Ok(to.shutdown().await?)
    }

    /// The final reply as the pipeline is to get it.
    async fn reply(&self, mut head: Head, from: &mut Reader<ReadHalf<'_>>) -> io::Result<Vec<u8>> {
        let asked = std::mem::take(&mut *self.asked.lock());
        let front = |announced| self.proxy.front((self.proxy.upstreams.reach)(announced));
        if let Some(location) = head.get("location") {
            head.set("Location", rewrite::location(location, front)?);
        }
        if matches!(asked, Asked::HeadOnly) || matches!(head.status(), 204 | 304) {
            return Ok(head.encode());
        }
        let body = from.body(head.framing().unwrap_or(Framing::UntilClose)).await?;
        match asked {
            Asked::Backends => return Ok(head.with_body(&rewrite::backends(body.content, front)?)),
            Asked::Load(path) if is_committed(&body.content) => {
                self.proxy
                    .committed
                    .send_modify(|loads| *loads.entry(path).or_default() += 1);
                self.proxy.breakpoints.load_reply.pause_if_armed().await?;
            }
            Asked::SchemaChange if head.status() == 200 => self.proxy.breakpoints.ddl_reply.pause_if_armed().await?,
            _ => {}
        }
        Ok([head.encode(), body.wire].concat())
    }

    fn classify(&self, head: &Head) -> Asked {
        match (head.method(), head.path()) {
            ("HEAD", _) => Asked::HeadOnly,
            (_, "/api/backends") => Asked::Backends,
            (_, path) if self.is_be && path.ends_with("/_stream_load") => Asked::Load(path.to_owned()),
            _ => Asked::Other,
        }
    }

    fn note(&self, asked: Asked) {
        *self.asked.lock() = asked;
    }
}

pub(super) fn is_committed(reply: &[u8]) -> bool {
    let reply: Value = serde_json::from_slice(reply).unwrap_or_default();
    matches!(reply["Status"].as_str(), Some("Success" | "Publish Timeout"))
}

fn is_schema_change_request(body: &[u8]) -> bool {
    let request: Value = serde_json::from_slice(body).unwrap_or_default();
    request["stmt"].as_str().is_some_and(is_schema_change)
}
