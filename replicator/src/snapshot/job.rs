//! Particular rows to ask the source about.
//!
//! Jobs are not saved. Each keeps the stream's boundary from before the change that caused it, so a restart reads that
//! change again and makes the job anew.

use std::sync::Arc;

use hashbrown::HashSet;

use crate::model::TransactionBoundary;
use crate::model::{ColumnId, KeyId, Rows};

pub(super) const PAGE_KEYS: usize = 1000;
pub(super) const MATCHED_VALUES: usize = 200;

/// Why rows are asked about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JobCause {
    /// The log has named the row, and left out some of its values.
    LoggedChange,
    /// A foreign key may have changed or deleted rows with no row events.
    Cascade,
    Sweep,
}

pub(super) struct Job {
    pub kind: Kind,
    pub cause: JobCause,
    /// `None` for a sweep, which the saved scan stands for.
    pub boundary: Option<Arc<TransactionBoundary>>,
    /// Set when the job starts: the buffer must have loaded this much before Doris is asked for keys.
    pub barrier: Option<u64>,
}

pub(super) enum Kind {
    Keys {
        keys: Rows,
        known: HashSet<KeyId>,
        done: usize,
    },
    /// The keys that Doris has with one of `values` in `columns`; with no columns, all of them.
    Search {
        columns: Vec<ColumnId>,
        values: Rows,
        after: Option<Vec<u8>>,
    },
}

impl Job {
    pub fn new(kind: Kind, cause: JobCause, boundary: Option<&Arc<TransactionBoundary>>) -> Self {
        Self {
            kind,
            cause,
            boundary: boundary.cloned(),
            barrier: None,
        }
    }

    pub fn sweep() -> Self {
        Self::new(
            Kind::Search {
                columns: Vec::new(),
                values: Rows::default(),
                after: None,
            },
            JobCause::Sweep,
            None,
        )
    }

    pub fn is_sweep(&self) -> bool {
        self.cause == JobCause::Sweep
    }

    /// Moves past a page of keys, which was asked for with `limit`, and says whether the job is done.
    pub fn advance(&mut self, page: &Rows, limit: usize) -> bool {
        match &mut self.kind {
            Kind::Keys { keys, done, .. } => {
                *done += page.len();
                *done >= keys.len()
            }
            Kind::Search { after, .. } => {
                *after = page.iter().last().map(|key| key.bytes().to_vec());
                page.len() < limit
            }
        }
    }
}
