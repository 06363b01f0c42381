//! What all target tables of a session share. It has no connection, so a table's decisions cannot query anything.

use std::sync::Arc;

use crate::config::Pipeline;
use crate::model::{MessageLocation, Position, Span};
use crate::sink::Release;
use crate::state::Store;
use crate::status::Status;

pub struct TableContext {
    pub pipeline: Arc<Pipeline>,
    pub store: Arc<Store>,
    pub status: Arc<Status>,
    pub release: Release,
    /// Every buffer was durable through here when the session began.
    pub settled: Position,
    /// `None` if the source can read its tables.
    pub stream_only: Option<StreamOnlySource>,
}

pub struct StreamOnlySource {
    pub resync_remediation: String,
    /// This process was started with `--start-over`.
    pub is_started_over: bool,
    pub locate: Box<dyn Fn(Span) -> Option<MessageLocation> + Send + Sync>,
}

impl TableContext {
    /// The message of a transaction, if the source has such a thing.
    pub fn locate(&self, transaction: Option<Span>) -> Option<MessageLocation> {
        (self.stream_only.as_ref()?.locate)(transaction?)
    }
}
