//! The far end of a writer: committed records in runs of a modest size.

use std::future::poll_fn;
use std::task::{Context, Poll, ready};

use tokio::sync::{mpsc, watch};

use super::record::Records;
use super::spill::SpillFile;
use crate::model::{Position, Result};

pub(super) enum Segment {
    Memory(Vec<u8>),
    Disk(Box<SpillFile>),
}

/// Committed records. A large transaction spans several batches; an empty batch is a heartbeat.
pub struct Batch(Vec<u8>);

impl Batch {
    pub fn records(&self) -> Records<'_> {
        Records(&self.0)
    }

    pub fn is_heartbeat(&self) -> bool {
        self.0.is_empty()
    }
}

pub struct ChangeReader {
    pub(super) segments: mpsc::Receiver<Segment>,
    pub(super) reading: Option<Box<SpillFile>>,
    pub(super) acknowledged: watch::Sender<Position>,
}

impl ChangeReader {
    /// The next batch, or `None` once the writer is gone. Safe to cancel.
    pub async fn next(&mut self) -> Result<Option<Batch>> {
        poll_fn(|context| self.poll_next(context)).await
    }

    pub(crate) fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Result<Option<Batch>>> {
        loop {
            if let Some(spill) = &mut self.reading {
                match ready!(spill.poll_read(context))? {
                    Some(records) => return Poll::Ready(Ok(Some(Batch(records)))),
                    None => self.reading = None,
                }
            }
            match ready!(self.segments.poll_recv(context)) {
                Some(Segment::Memory(records)) => return Poll::Ready(Ok(Some(Batch(records)))),
                Some(Segment::Disk(spill)) => self.reading = Some(spill),
                None => return Poll::Ready(Ok(None)),
            }
        }
    }

    /// Tells the source that it will never be asked for what `position` holds.
    pub fn acknowledge(&self, position: Position) {
        self.acknowledged.send_replace(position);
    }
}
