//! Positions between transactions, from which the stream can resume.

use std::sync::Arc;

use super::Position;

/// A position between transactions. Whatever is not yet safe keeps the boundary from before it came, and the oldest boundary
/// still kept is what gets saved.
#[derive(Debug)]
pub struct TransactionBoundary {
    /// Rises with the stream.
    pub number: u64,
    pub position: Position,
    /// When the transaction before it committed, or the source last said that it had no more.
    pub at_ms: i64,
    /// At `position`, or before the oldest transaction that was prepared and undecided there.
    pub resume: Resume,
}

#[derive(Debug, Clone)]
pub struct Resume {
    pub position: Position,
    pub source_state: Arc<Vec<u8>>,
}

impl TransactionBoundary {
    pub fn older<'a>(a: &'a Arc<Self>, b: &'a Arc<Self>) -> &'a Arc<Self> {
        if a.number <= b.number { a } else { b }
    }
}
