//! One read, from when it is asked for until its rows enter the buffer.

use hashbrown::HashSet;
use tokio::time::Instant;

use super::JobCause;
use crate::model::{KeyId, Position, Rows};
use crate::source::{Bound, Chunk};

#[derive(Debug)]
pub enum Fetched {
    Bounds(Vec<Bound>),
    Range(Chunk),
    Keys {
        asked: Rows,
        chunk: Chunk,
    },
    /// The rows of that many keys are too large for one read.
    TooMany,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Split,
    Range(usize),
    /// A page of the first job.
    Job(JobCause),
}

pub struct Read {
    pub(super) ticket: u64,
    pub(super) purpose: Purpose,
    /// The keys that the log has written since the read was asked for.
    pub(super) touched: HashSet<KeyId>,
    pub(super) fetched: Option<Fetched>,
    pub(super) fetched_at: Option<Instant>,
}

impl Read {
    pub(super) fn is_ready(&self, stream: &Position) -> bool {
        match &self.fetched {
            Some(Fetched::Range(chunk) | Fetched::Keys { chunk, .. }) => stream.covers(&chunk.high_watermark),
            other => other.is_some(),
        }
    }

    pub fn fetched(&self) -> &Fetched {
        self.fetched
            .as_ref()
            .expect("only a read that is ready leaves its copier")
    }

    #[inline]
    pub fn is_touched(&self, key: KeyId) -> bool {
        self.touched.contains(&key)
    }

    /// A sweep leaves the rows that remain to a scan.
    pub fn only_deletes(&self) -> bool {
        self.purpose == Purpose::Job(JobCause::Sweep)
    }
}
