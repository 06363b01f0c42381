//! The vocabulary that sources, the apply protocol and the sink share. No I/O.

mod backoff;
mod boundary;
mod error;
mod key;
mod offset;
mod pipeline_id;
mod position;
mod row;
mod schema;
#[cfg(test)]
pub(crate) mod testing;
pub mod text;
pub mod time_zone;

pub use backoff::Backoff;
pub use boundary::{Resume, TransactionBoundary};
pub use error::{Cause, CauseKind, Error, Result, RetryPolicy, TableError, TableRef};
pub use key::KeyId;
pub use offset::ChangeOffset;
pub use pipeline_id::PipelineId;
pub use position::{Checkpoint, MessageLocation, Origin, Position, Span};
pub use row::{Cell, Cells, Row, RowWriter, Rows};
pub use schema::{Column, ColumnId, ColumnType, Fill, Rejection, TableName, TableSchema};
