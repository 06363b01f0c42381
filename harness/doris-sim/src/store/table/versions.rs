//! The version numbers of a partition, or of a whole table.

use crate::value::time;

const INITIAL_VERSION: u64 = 1;

/// Each transaction with rows takes the next version. Compaction and schema changes take none.
#[derive(Clone)]
pub struct PartitionVersions {
    pub committed: u64,
    pub visible: u64,
    /// When `visible` last changed.
    pub visible_time: String,
}

impl PartitionVersions {
    pub(super) fn new() -> Self {
        Self {
            committed: INITIAL_VERSION,
            visible: INITIAL_VERSION,
            visible_time: time::now(),
        }
    }

    pub(super) fn record_commit(&mut self) {
        self.committed += 1;
    }

    pub(super) fn record_publication(&mut self) {
        self.visible += 1;
        self.visible_time = time::now();
    }

    pub fn has_published_commit(&self) -> bool {
        self.visible > INITIAL_VERSION
    }

    pub fn has_unpublished_commit(&self) -> bool {
        self.committed > self.visible
    }
}
