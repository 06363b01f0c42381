//! A sink that takes every change, as one stream for each source table, where Doris takes the last row of each key.

mod entry;
mod name;
mod plan;

use async_trait::async_trait;

pub use self::entry::{Entry, EntryEncoder, Operation, RowCause, list_entries};
pub use self::name::{StreamName, TableId};
pub use self::plan::{CopyNeed, SchemaChange, SchemaPlan, find_predecessor_index};
use crate::kafka::protocol::{StreamId, StreamSchema};
use crate::model::{PipelineId, Result, Rows, TableName};

/// Fails unless this instance still holds its lease.
pub type CheckPermission<'a> = dyn Fn() -> Result<()> + 'a;

/// The streams of a sink. Each call waits out an outage, and can be repeated.
#[async_trait(?Send)]
pub trait Changelog {
    /// `None` if the sink has no record of the stream. In each session it must precede any other use of the stream.
    async fn describe_stream(&self, name: &StreamName) -> Result<Option<StreamDescription>>;

    /// The source tables of this pipeline's streams in `topic`, one of which must have been described.
    async fn list_source_tables(&self, topic: &str) -> Result<Vec<TableName>>;

    /// Returns once the record is committed. The stream must have no load in flight and no purge unfinished.
    async fn publish(
        &self,
        name: &StreamName,
        record: Control,
        check_permission: &CheckPermission<'_>,
    ) -> Result<StreamDescription>;

    /// Sends a delete for each row that a truncate, a drop or a reset has removed and that has none yet.
    async fn finish_purge(&self, name: &StreamName, check_permission: &CheckPermission<'_>) -> Result<()>;

    /// Sends the next page of the rows that have not been sent since the stream's copy began, as it last sent them.
    async fn resend_page(&self, name: &StreamName, check_permission: &CheckPermission<'_>)
    -> Result<StreamDescription>;
}

#[derive(Debug, Clone)]
pub enum Control {
    /// Starts a new epoch unless the stream is intact.
    Schema {
        schema: Box<StreamSchema>,
        starts_copy: bool,
    },
    Drop,
    Reset,
}

#[derive(Debug, Clone)]
pub struct StreamDescription {
    pub schema: StreamSchema,
    /// False if messages are gone that the sink's record of the rows lacks.
    pub is_intact: bool,
    pub is_dropped: bool,
    /// A copy has been announced, and its end has not.
    pub is_copying: bool,
    /// Some rows may have been sent only before that copy began.
    pub needs_resend: bool,
    /// The table may have rows that the stream has never sent.
    pub is_partial: bool,
    /// The pipeline that sent the last load, and how many attempts at a load it had then made for this target.
    pub last_load: Option<(PipelineId, u64)>,
}

/// A page of the rows that a stream has sent and not deleted. Each `usize` is the index of a column.
#[derive(Debug)]
pub struct StreamLookup {
    pub stream: StreamId,
    /// The cells to return, which include the key.
    pub returned_columns: Vec<usize>,
    /// A row is returned if these cells equal one of `values`. A column that is `None` is not compared.
    pub matched_columns: Vec<Option<usize>>,
    pub values: Rows,
    /// The bytes of the last row of the previous page.
    pub after: Option<Vec<u8>>,
    pub limit: usize,
}
