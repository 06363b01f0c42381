//! What the replicator asks of a database: its log, and reads of its tables.
//!
//! A source value serves one session. After an [`Error::Retry`] from `open` or
//! `stream` it is dropped and a new one is opened at the saved checkpoint, exactly as after a crash, so a source
//! never reconnects its own stream. Any call may be cancelled by dropping its future.

mod instants;
pub mod kafka;
pub mod mysql;
pub mod postgres;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub use self::instants::holds_instants;
use crate::model::{
    Checkpoint, Error, MessageLocation, PipelineId, Position, Result, Rows, Span, TableName, TableSchema,
};
use crate::status::Status;
pub use crate::txn::{ChangeWriter, CopyScope, CopyStage, DeleteCause, Image, Repair, TableId};

#[async_trait]
pub trait Source: Send + Sync {
    /// Looks at the server and today's matching tables, and changes nothing.
    async fn inspect(&self) -> Result<Inspection>;

    /// Like [`inspect`](Self::inspect), and also finds what `open` would do with `request`. It saves no claim.
    async fn inspect_start(&self, _request: OpenRequest) -> Result<Inspection> {
        self.inspect().await
    }

    /// Every table that the account can see, selected or not.
    async fn list_tables(&self) -> Result<Vec<TableName>>;

    /// A connection of its own, which the server closes once it has been silent for `idle_timeout`.
    async fn connect_for_locks(&self, idle_timeout: Duration) -> Result<Box<dyn LockConnection>>;

    /// Checks the server, prepares it, and finds the place to stream from.
    ///
    /// With no `request.resume` this is the first start, at the place that the startup mode names. It can be repeated
    /// if the process dies before the result is saved. With one, the stream must go on from exactly there, and a log
    /// that is gone, or that lacks transactions which the checkpoint holds, is a stop.
    async fn open(&self, request: OpenRequest) -> Result<Opened>;

    /// Removes what `open` made on the server and undoes what it altered, and describes each change that it made.
    /// The stream must be closed. It can be repeated after a failure.
    async fn tear_down(&self, _request: OpenRequest) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Whether the server has every transaction in `position`. Asked after a resuming `open`, about what Doris was
    /// given beyond the checkpoint: a replica that was promoted while behind may lack it.
    async fn holds(&self, position: &Position) -> Result<bool>;

    /// Reads at most `limit` of the rows that `selection` names. Calls run side by side, and beside the stream.
    ///
    /// Two rules make the hand-over exact. The read sees every transaction in `after`, which the stream has
    /// already delivered; a server can log a commit before it shows it, so this may mean a short wait. And
    /// [`Chunk::high_watermark`] holds every transaction that the read saw.
    ///
    /// `table` is the schema as the stream last declared it, and the rows have its layout. If the server's table
    /// has moved on, answer with a retry: the read is repeated while the stream catches up. A chunk is also thrown
    /// away if the stream declares, truncates or wholly repairs the table before it reaches `high_watermark`.
    async fn read(&self, table: &TableSchema, selection: &Selection, limit: Limit, after: &Position) -> Result<Chunk>;

    /// Up to `parts - 1` bounds, rising in the server's key order, that cut a large table into ranges to be read in
    /// parallel. They need not be even, and none at all is always correct.
    async fn split(&self, table: &TableSchema, parts: usize) -> Result<Vec<Bound>>;

    /// The approximate size in bytes of the table's rows, from the server's statistics. `None` if it has no rows or no
    /// statistics.
    async fn estimate_size(&self, _table: &TableSchema) -> Result<Option<u64>> {
        Ok(None)
    }

    /// `Some` for a source that cannot read tables: what an operator does where another source would be read again.
    fn describe_resync(&self) -> Option<String> {
        None
    }

    /// Where a transaction's message is, for a source whose log an operator can look at.
    fn locate(&self, _transaction: Span) -> Option<MessageLocation> {
        None
    }

    /// A position as this server's own tools write it.
    fn describe(&self, position: &Position) -> String;
}

/// Exclusive locks on the server, held until this connection closes.
#[async_trait]
pub trait LockConnection: Send {
    async fn fetch_id(&mut self) -> Result<ConnectionId>;

    /// False if another connection holds the lock.
    async fn try_lock(&mut self, key: LockKey) -> Result<bool>;

    async fn find_holder(&mut self, key: LockKey) -> Result<Option<ConnectionId>>;

    /// Closes another connection of this process.
    async fn terminate(&mut self, id: ConnectionId) -> Result<()>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LockKey(pub u64);

/// The server's own number for a connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ConnectionId(pub u64);

/// The change stream of an opened source.
#[async_trait]
pub trait Log: Send {
    /// Writes every committed change to the matching tables into `feed`, in commit order, until an error.
    ///
    /// The position must move on with the log even when no matching table changes, and must promptly reach any
    /// [`Chunk::high_watermark`] on an idle server. A silent connection must end in a retry by a heartbeat deadline.
    async fn stream(self: Box<Self>, feed: &mut ChangeWriter) -> Result<!>;

    /// The tables that are between [`CopyStage::Begin`] and [`CopyStage::End`] where the stream starts.
    fn list_running_copies(&self) -> Vec<TableName> {
        Vec::new()
    }
}

#[derive(Clone)]
pub struct OpenRequest {
    pub resume: Option<Checkpoint>,
    /// What Doris has or may have of each table, and of all, in any order. Each is at or after `resume`.
    pub loaded_positions: Vec<Position>,
    pub pipeline_id: PipelineId,
    pub takeover: Takeover,
    pub claims: Arc<dyn ClaimStore>,
    /// Where the source reports its own waits.
    pub status: Arc<Status>,
}

impl OpenRequest {
    /// A request with no state directory behind it, whose claims last as long as its clones do.
    pub fn in_memory(resume: Option<Checkpoint>) -> Self {
        let claims = Arc::new(Mutex::new(Vec::new()));
        Self {
            resume,
            loaded_positions: Vec::new(),
            pipeline_id: PipelineId::generate(),
            takeover: Takeover::Forbidden,
            claims,
            status: Arc::default(),
        }
    }
}

/// Whether objects that the pipeline file names may be taken over with no proof that this pipeline made them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Takeover {
    Forbidden,
    /// `--start-over` was given.
    Requested,
}

/// The source's own record of what it has made or altered on its server. Unlike a checkpoint it is saved at once, and
/// it outlives `--start-over` and `--rewind`. The source versions its format.
#[async_trait]
pub trait ClaimStore: Send + Sync {
    /// Empty until the first save.
    fn load_claims(&self) -> Vec<u8>;

    /// The claims are durable when this returns, so save one before making its object.
    async fn save_claims(&self, claims: Vec<u8>) -> Result<()>;
}

#[async_trait]
impl ClaimStore for Mutex<Vec<u8>> {
    fn load_claims(&self) -> Vec<u8> {
        self.lock().clone()
    }

    async fn save_claims(&self, claims: Vec<u8>) -> Result<()> {
        *self.lock() = claims;
        Ok(())
    }
}

pub struct Opened {
    /// Where the stream starts. It is saved before anything is loaded.
    pub checkpoint: Checkpoint,
    /// The end of the server's log when it was opened. The stream reaches it promptly, also on an idle server.
    pub end_position: Position,
    /// The matching tables as of `checkpoint`; they count as declared. Any that is new to the replicator is copied.
    pub tables: Vec<Arc<TableSchema>>,
    pub log: Box<dyn Log>,
}

#[derive(Debug, Default)]
pub struct Inspection {
    pub tables: Vec<Arc<TableSchema>>,
    pub findings: Vec<Finding>,
}

/// A preflight result. Each states the cause and the remedy.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Finding {
    /// A change that `open` will make on the server.
    Change(String),
    /// Worth knowing.
    Note(String),
    /// `open` would stop on this.
    Problem(String),
}

impl Finding {
    pub fn problem(&self) -> Option<&str> {
        if let Self::Problem(text) = self {
            Some(text)
        } else {
            None
        }
    }
}

fn stop_on_problems(findings: &[Finding]) -> Result<()> {
    let problems: Vec<_> = findings.iter().filter_map(Finding::problem).collect();
    if problems.is_empty() {
        Ok(())
    } else {
        Err(Error::Stop(problems.join(". Also, ")))
    }
}

/// A place in a table's key order, in the source's own encoding. It is saved, so that a copy resumes, and it stays
/// in use across schema changes that leave the key's columns and types alone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bound(pub Vec<u8>);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Selection {
    /// Rows with `after < key <= through`, lowest first, by the server's ordering. `None` is no bound.
    Range {
        after: Option<Bound>,
        through: Option<Bound>,
    },
    /// Rows with one of these keys, in any order. Each key has a cell for each key column, rendered as the source
    /// renders it, except that a fraction may have lost its trailing zeros. A key that the column cannot hold
    /// matches nothing. A row that matches only under the server's collation may be returned too.
    Keys(Rows),
}

/// Stop after `rows` rows, or soon after `bytes` bytes, but return at least one row if there is one.
#[derive(Debug, Clone, Copy)]
pub struct Limit {
    pub rows: usize,
    pub bytes: usize,
}

#[derive(Debug)]
pub struct Chunk {
    /// Whole rows, with no absent cell.
    pub rows: Rows,
    /// The rows are held until the stream's position covers this.
    pub high_watermark: Position,
    /// Set if the limit cut the read short: the place of the last row returned. For [`Selection::Keys`] only its
    /// presence matters, and the keys are asked for again in smaller groups.
    pub more: Option<Bound>,
}
