//! One request to a backend, whose body is held back until the backend says `100 Continue`.
//!
//! Only that answer proves that the backend holds its transaction, so that an abort by label is final.

use std::io;
use std::pin::Pin;
use std::sync::Arc;

use bytes::Bytes;
use cdcbench_connection::{Address, Stream, format_causes};
use http::{HeaderMap, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Limited, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper_util::rt::TokioIo;
use tokio::sync::{Notify, oneshot};
use tokio_util::task::AbortOnDropHandle;

use super::client::format_reply;
use crate::model::{Error, Result};

const LONGEST_REPLY: usize = 1 << 20;

pub(super) enum Begun {
    Continue(Upload),
    /// The backend answered without asking for the body.
    Reply(String),
}

/// Dropping it closes the connection.
pub(super) struct Upload {
    body: oneshot::Sender<Bytes>,
    response: Pin<Box<dyn Future<Output = hyper::Result<Response<Incoming>>> + Send>>,
    _connection: AbortOnDropHandle<hyper::Result<()>>,
}

pub(super) async fn begin(
    socket: Box<dyn Stream>,
    backend: &Address,
    path: &str,
    headers: HeaderMap,
    len: usize,
) -> Result<Begun> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(socket))
        .await
        .map_err(|error| failed(&error))?;
    let _connection = AbortOnDropHandle::new(tokio::spawn(connection));

    let (body, released) = oneshot::channel();
    let held = futures_util::stream::once(async { released.await.map(Frame::data).map_err(io::Error::other) });
    let mut request = Request::put(path)
        .header(header::HOST, backend.to_string())
        .header(header::CONTENT_LENGTH, len)
        .header(header::EXPECT, "100-continue")
        .body(StreamBody::new(Box::pin(held)))
        .map_err(|error| failed(&error))?;
    request.headers_mut().extend(headers);
    let continued = Arc::new(Notify::new());
    let signal = continued.clone();
    hyper::ext::on_informational(&mut request, move |response| {
        if response.status() == StatusCode::CONTINUE {
            signal.notify_one();
        }
    });

    let mut response = Box::pin(sender.send_request(request));
    tokio::select! {
        biased;
        early = &mut response => read(early).await.map(Begun::Reply),
        () = continued.notified() => Ok(Begun::Continue(Upload { body, response, _connection })),
    }
}

impl Upload {
    /// Sends the body and returns the reply. From here on the load may commit, whatever this returns.
    pub async fn finish(self, body: Bytes) -> Result<String> {
        // A closed connection shows in the response.
        let _ = self.body.send(body);
        read(self.response.await).await
    }
}

async fn read(response: hyper::Result<Response<Incoming>>) -> Result<String> {
    let response = response.map_err(|error| failed(&error))?;
    let status = response.status();
    let body = Limited::new(response.into_body(), LONGEST_REPLY);
    let bytes = body.collect().await.map_err(|error| failed(&*error))?.to_bytes();
    Ok(format_reply(status, &bytes))
}

fn failed(error: &dyn std::error::Error) -> Error {
    Error::retry(format_causes(error))
}
