//! The faults that the store can inject.

use serde::{Deserialize, Serialize};

/// A failure or delay that a client of real Doris can meet.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    /// The load commits and is answered `Publish Timeout`. Its rows appear a second later.
    PublishTimeout,
    /// The load commits, and the BE closes the connection without an answer.
    LostReply,
    /// The load commits, and is answered `Fail` because the commit call timed out.
    HiddenCommit,
    /// The reply to the BE's begin is lost. The label is PREPARE for half a second with no
    /// `100 Continue`; then the BE begins again, even if the label was aborted meanwhile.
    RetriedBegin,
    /// The BE takes the body and closes the connection. The label stays PREPARE until it is
    /// aborted, the load times out, or 30 s pass.
    StuckPrepare,
    /// Compaction stops, so versions pile up towards the limit. Fires once for each load meanwhile.
    CompactionHeld,
    /// Compaction stops, and loads fail with -235 as if their table were already at the limit.
    TooManyVersions,
    /// A begin is refused because the database has too many open transactions.
    TxnLimit,
    /// Schema changes that rewrite a table stay RUNNING, while loads go on. Fires once for each job.
    SchemaChangeHeld,
    /// The commit of a pre-committed load finds that the FE has aborted it for its timeout.
    PrecommitExpired,
}
