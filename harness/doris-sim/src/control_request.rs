//! What [`crate::Control`] sends to the store.

use serde::{Deserialize, Serialize};

use crate::fault_kind::FaultKind;

#[derive(Debug, Serialize, Deserialize)]
pub enum ControlRequest {
    InjectFault { kind: FaultKind, loads: Option<u64> },
    Cease(FaultKind),
    Fired(FaultKind),
    Heal,
    ExpireLabels,
    RemoveTombstones,
    Spool(bool),
    Totals,
    Commits(CommitsRequest),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CommitsRequest {
    pub database: String,
    pub table: String,
    pub columns: Vec<String>,
    pub mode: ReadMode,
}

/// What becomes of the rows that a read of the record of commits returns.
#[derive(Debug, Serialize, Deserialize)]
pub enum ReadMode {
    Keep,
    Drain,
}
