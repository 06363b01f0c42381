//! Orphans: rows in Doris that the source lacks. Where they may not be deleted, a sweep only counts them. Such a
//! sweep is a *orphan check*.

use std::collections::VecDeque;

use crate::model::KeyId;
use crate::sink::{OrphanObstacle, OwnershipProof};

/// What to do with an orphan that a read has found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OrphanAction {
    Delete(OwnershipProof),
    Keep,
    Count,
    /// Have the whole table repaired, whose orphan check then counts it.
    Repair,
}

/// The result of an orphan check that found orphans. The copy goes no further.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct OrphanReport {
    pub orphan_count: u64,
    /// `None` for the orphan check before a first copy, whose orphans were there before the pipeline.
    pub obstacle: Option<OrphanObstacle>,
}

#[derive(Default)]
pub(super) struct OrphanCheck {
    pub orphan_count: u64,
    /// Keys that the log has written since the buffer's counts were last seen.
    written: Vec<KeyId>,
    /// Earlier ones that may not be loaded yet, each with a count of the buffer's rows that includes it.
    unloaded: VecDeque<(u64, KeyId)>,
}

impl OrphanCheck {
    pub fn touch(&mut self, key: KeyId) {
        self.written.push(key);
    }

    pub fn record_buffer_counts(&mut self, written: u64, loaded: u64) {
        self.unloaded.extend(self.written.drain(..).map(|key| (written, key)));
        while self.unloaded.pop_front_if(|(written, _)| *written <= loaded).is_some() {}
    }

    /// Doris may still show one of these whose delete is on its way, and that is no orphan.
    pub fn list_unloaded_keys(&self) -> impl Iterator<Item = KeyId> {
        self.unloaded.iter().map(|(_, key)| *key)
    }
}
