//! Which faults are active, and how often each has fired.

use std::collections::HashMap;

use crate::FaultKind;

#[derive(Default)]
pub struct ActiveFaults {
    /// Loads still to be affected; `None` for no limit.
    active: HashMap<FaultKind, Option<u64>>,
    fired: HashMap<FaultKind, u64>,
}

impl ActiveFaults {
    pub fn start(&mut self, kind: FaultKind, loads: Option<u64>) {
        self.active.insert(kind, loads);
    }

    pub fn cease(&mut self, kind: FaultKind) {
        self.active.remove(&kind);
    }

    pub fn heal(&mut self) {
        self.active.clear();
    }

    pub fn holds_compaction(&self) -> bool {
        self.is_on(FaultKind::CompactionHeld) || self.is_on(FaultKind::TooManyVersions)
    }

    pub fn is_on(&self, kind: FaultKind) -> bool {
        self.active
            .get(&kind)
            .is_some_and(|remaining_count| *remaining_count != Some(0))
    }

    /// Counts one injection of `kind` if it is active. Returns whether the caller is to inject it.
    pub fn fire(&mut self, kind: FaultKind) -> bool {
        if !self.is_on(kind) {
            return false;
        }
        if let Some(Some(remaining_count)) = self.active.get_mut(&kind) {
            *remaining_count -= 1;
        }
        *self.fired.entry(kind).or_default() += 1;
        true
    }

    pub fn fired(&self, kind: FaultKind) -> u64 {
        self.fired.get(&kind).copied().unwrap_or(0)
    }
}
