//! One target table: the protocol that keeps its rows from going backwards, and its decisions. Nothing here queries a
//! server, apart from a [`TableLoad`].
//!
//! Each table has one buffer, and a buffer has one unresolved load, with one row for each key. A load always carries
//! its table up to a [`ChangeOffset`](crate::model::ChangeOffset) of the log. After a restart, changes up to the table's
//! durable offset are skipped, and a range that was in doubt goes again as one load.

mod buffer;
mod changelog;
mod context;
mod cursor;
mod delivery;
mod description;
mod evolution;
mod foreign_columns;
mod history;
mod input;
mod net;
pub(crate) mod planning;
mod reads;
mod removal;
mod replicator;
mod schema_checks;
mod signing;
mod stream_copy;
mod stream_only;
mod target;
#[cfg(test)]
mod tests;

pub use self::stream_copy::StreamCopy;
pub use buffer::{Limits, LoadBuffer, SealedLoad};
pub(crate) use context::{StreamOnlySource, TableContext};
pub use cursor::Cursor;
pub(crate) use delivery::TableLoad;
pub(crate) use description::Comparison;
pub(crate) use input::{InputOutcome, TableEvent, TableInput, Work};
pub(crate) use replicator::{Declared, Output, RowChange, Rules, TableReplicator};
pub(crate) use target::{SafeBoundaries, TargetTable};
