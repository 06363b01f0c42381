//! Turns a sound pipeline into a broken one, so that tests can prove that the harness notices.

use std::sync::Arc;
use std::{fmt, io};

use serde_json::json;
use tokio::io::AsyncWriteExt;

use super::connect;
use super::doris::is_committed;
use super::http::{Head, Reader};
use crate::engine::Address;

/// A Stream Load as the pipeline sent it.
pub struct Load<'a> {
    pub table: &'a str,
    pub body: &'a [u8],
    head: &'a Head,
}

impl<'a> Load<'a> {
    pub(super) fn new(head: &'a Head, body: &'a [u8]) -> Self {
        Self {
            table: head.path().rsplit('/').nth(1).unwrap_or_default(),
            body,
            head,
        }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.get(name)
    }
}

pub enum Tampered {
    No,
    /// Doris gets these bodies, one load each, and the pipeline is told that its own load succeeded.
    Replaced(Vec<Vec<u8>>),
    /// The load is never sent on, and never answered.
    Stalled,
}

/// Decides what becomes of each load.
#[derive(Clone)]
pub struct Tamper(Arc<dyn Fn(Load) -> Tampered + Send + Sync>);

impl Tamper {
    pub fn new(decide: impl Fn(Load) -> Tampered + Send + Sync + 'static) -> Self {
        Self(Arc::new(decide))
    }

    pub(super) fn decide(&self, load: Load) -> Tampered {
        self.0(load)
    }
}

impl fmt::Debug for Tamper {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Tamper")
    }
}

/// Loads `bodies` under the original's headers, and returns the reply that the original would have had.
pub(super) async fn load_instead(
    backend: &Address,
    head: &Head,
    original: &[u8],
    bodies: Vec<Vec<u8>>,
) -> io::Result<Vec<u8>> {
    let label = head.get("label").unwrap_or("unlabelled");
    for (index, body) in bodies.iter().enumerate() {
        let mut head = head.clone();
        head.remove("expect");
        head.set("label", format!("{label}-tampered-{index}"));
        let mut connection = connect(backend).await?;
        connection.write_all(&head.with_body(body)).await?;
        let reply = Reader::new(connection).reply().await?;
        if !is_committed(&reply) {
            return Ok(closing_reply(&reply));
        }
    }
    let rows = original
        .split(|byte| *byte == b'\n')
        .filter(|line| !line.is_empty())
        .count();
    let success = json!({
        "TxnId": 1, "Label": label, "TwoPhaseCommit": "false", "Status": "Success", "Message": "OK",
        "NumberTotalRows": rows, "NumberLoadedRows": rows, "NumberFilteredRows": 0, "NumberUnselectedRows": 0,
        "LoadBytes": original.len(), "LoadTimeMs": 0,
    });
    Ok(closing_reply(success.to_string().as_bytes()))
}

fn closing_reply(body: &[u8]) -> Vec<u8> {
    let mut head = Head::new("HTTP/1.1 200 OK");
    head.set("Content-Type", "application/json");
    head.set("Connection", "close");
    head.with_body(body)
}
