//! The state machine of one target table.
//!
//! ```text
//! Streaming ── work ──▶ Queued ──▶ Running ──▶ CatchingUp ── backlog is empty ──▶ Streaming
//! Streaming ── a load keeps failing ──▶ Stalled ──▶ CatchingUp
//! ```
//!
//! `CatchingUp` leaves for `Queued` and `Stalled` as `Streaming` does, and an error leads from any state to `Errored`.

use std::path::Path;
use std::sync::Arc;
use std::task::{Context, Poll};

use indexmap::IndexSet;

use super::backlog::Backlog;
use crate::model::{Error, Result, TableName};
use crate::table::{Cursor, InputOutcome, TableInput, TargetTable, Work};

enum TableState {
    /// Takes each input as it is read. Every other state has a backlog.
    Streaming,
    /// Waits for a load that keeps failing, or gets no answer.
    Stalled,
    /// Waits for its load in flight, if any, and then for a task.
    Queued(Work),
    /// A task owns the table, which was as summarized when the task began.
    Running(TableSummary),
    /// Replays its backlog.
    CatchingUp,
    /// Takes no more input in this session, and keeps the saved position before what it has not taken.
    Errored(Error),
}

/// What the status and the buffer limit need to know of a table.
#[derive(Debug, Clone, Copy, Default)]
pub struct TableSummary {
    pub source_table_count: usize,
    pub copying_count: usize,
    pub buffered_bytes: usize,
    /// When the oldest change that the sink lacks committed, in milliseconds since 1970.
    pub oldest_commit_ms: Option<i64>,
}

pub struct TaskInput {
    pub table: Box<TargetTable>,
    pub cursor: Cursor,
    pub work: Work,
}

pub struct TableSlot {
    state: TableState,
    /// `None` while `Running`.
    table: Option<Box<TargetTable>>,
    /// `None` while `Streaming`.
    backlog: Option<Box<Backlog>>,
    /// The source table of each table replicator, including those whose first declaration is in the backlog.
    source_tables: IndexSet<TableName>,
    lowercase_name: String,
    spill_directory: Arc<Path>,
}

impl TableSlot {
    pub(super) fn new(table: TargetTable, spill_directory: Arc<Path>) -> Self {
        Self {
            state: TableState::Streaming,
            backlog: None,
            source_tables: table
                .replicators
                .iter()
                .map(|replicator| replicator.table.clone())
                .collect(),
            lowercase_name: table.name.to_string().to_lowercase(),
            table: Some(Box::new(table)),
            spill_directory,
        }
    }

    pub fn is_streaming(&self) -> bool {
        matches!(self.state, TableState::Streaming)
    }

    pub(super) fn is_catching_up(&self) -> bool {
        matches!(self.state, TableState::CatchingUp)
    }

    /// Whether the table takes input, from the stream or from its backlog.
    pub fn is_active(&self) -> bool {
        self.is_streaming() || self.is_catching_up()
    }

    /// Whether the table has work or a backlog that it can still finish.
    pub(super) fn is_behind(&self) -> bool {
        !matches!(self.state, TableState::Streaming | TableState::Errored(_))
    }

    pub(super) fn is_running(&self) -> bool {
        matches!(self.state, TableState::Running(_))
    }

    pub(super) fn is_stalled(&self) -> bool {
        matches!(self.state, TableState::Stalled)
    }

    /// Whether the table is still being prepared for the first transaction of the session.
    pub fn is_starting(&self) -> bool {
        self.get_backlog()
            .is_some_and(|backlog| backlog.get_cursor().serial() == 0)
            && !self.is_stalled()
    }

    pub(super) fn get_error(&self) -> Option<&Error> {
        match &self.state {
            TableState::Errored(error) => Some(error),
            _ => None,
        }
    }

    /// `None` while a task owns the table.
    pub fn get_table(&self) -> Option<&TargetTable> {
        self.table.as_deref()
    }

    pub(super) fn get_table_mut(&mut self) -> Option<&mut TargetTable> {
        self.table.as_deref_mut()
    }

    /// The table, if it has taken all of the stream so far and has nothing to reconcile.
    pub fn get_settled_table(&self) -> Option<&TargetTable> {
        self.get_table()
            .filter(|table| self.is_streaming() && !table.has_pending())
    }

    /// The table with its position, unless a task is due to flush it.
    pub(super) fn get_loadable_table<'a>(
        &'a mut self,
        stream: &'a Cursor,
    ) -> Option<(&'a mut TargetTable, &'a Cursor)> {
        if let TableState::Queued(_) = self.state {
            return None;
        }
        let cursor = self.backlog.as_deref().map_or(stream, Backlog::get_cursor);
        Some((self.table.as_deref_mut()?, cursor))
    }

    pub(super) fn get_backlog(&self) -> Option<&Backlog> {
        self.backlog.as_deref()
    }

    pub fn list_source_tables(&self) -> impl Iterator<Item = &TableName> {
        self.source_tables.iter()
    }

    /// The index that the table gives the source table's replicator, at its first declaration.
    pub(super) fn assign_replicator_index(&mut self, source_table: &TableName) -> usize {
        self.source_tables.insert_full(source_table.clone()).0
    }

    /// Whether the sink may take the two for one table, as a Doris cluster that ignores case does.
    pub(super) fn is_alias_of(&self, other: &Self) -> bool {
        self.lowercase_name == other.lowercase_name
    }

    /// Orders tables that have a backlog as their work is ordered in the log. In one transaction, removals go first.
    pub(super) fn get_log_order(&self) -> (u64, bool) {
        let serial = self
            .get_backlog()
            .map_or(u64::MAX, |backlog| backlog.get_cursor().serial());
        let is_removal = match (&self.state, &self.table) {
            (TableState::Queued(work), Some(table)) => table.is_removal(*work),
            _ => false,
        };
        (serial, !is_removal)
    }

    pub(super) fn count_buffered_bytes(&self) -> usize {
        match &self.state {
            TableState::Running(summary) => summary.buffered_bytes,
            _ => self.get_table().map_or(0, |table| table.buffer.bytes()),
        }
    }

    pub fn summarize(&self) -> TableSummary {
        let mut summary = match &self.state {
            TableState::Running(summary) => *summary,
            _ => self.get_table().map(summarize_table).unwrap_or_default(),
        };
        let backlog_commit_ms = self.get_backlog().and_then(Backlog::get_oldest_commit_ms);
        summary.oldest_commit_ms = summary.oldest_commit_ms.into_iter().chain(backlog_commit_ms).min();
        summary
    }

    /// Returns whether the table took the input at once and must be told when the transaction ends.
    #[inline]
    pub(super) fn dispatch(&mut self, input: TableInput, stream: &Cursor) -> bool {
        let (TableState::Streaming, Some(table)) = (&self.state, &mut self.table) else {
            self.push_to_backlog(input, stream);
            return false;
        };
        match table.apply(input, stream) {
            Ok(InputOutcome::Applied) => return table.has_pending(),
            Ok(InputOutcome::AppliedWith(work)) => self.leave_stream(TableState::Queued(work), stream),
            Ok(InputOutcome::RetryAfter(work)) => {
                self.leave_stream(TableState::Queued(work), stream);
                self.push_to_backlog(input, stream);
            }
            Err(error) => self.fail(error, stream),
        }
        false
    }

    /// To be called before `stream` ends the transaction. A backlog ends its own transactions.
    pub(super) fn end_transaction(&mut self, stream: &Cursor) {
        if let (TableState::Streaming, Some(table)) = (&self.state, &mut self.table) {
            match table.end_transaction(stream) {
                Ok(None) => {}
                Ok(Some(work)) => self.leave_stream(TableState::Queued(work), stream),
                Err(error) => self.fail(error, stream),
            }
        }
    }

    pub(super) fn queue_due_work(&mut self, stream: &Cursor) {
        if let (TableState::Streaming, Some(table)) = (&self.state, &mut self.table)
            && let Some(work) = table.find_due_work(stream)
        {
            self.leave_stream(TableState::Queued(work), stream);
        }
    }

    pub(super) fn is_ready_for_task(&self) -> bool {
        matches!(self.state, TableState::Queued(_))
            && self.get_table().is_some_and(|table| !table.buffer.has_load_in_flight())
    }

    /// The slot must be [ready](Self::is_ready_for_task).
    pub(super) fn start_task(&mut self) -> TaskInput {
        let (TableState::Queued(work), Some(table), Some(backlog)) = (&self.state, self.table.take(), &self.backlog)
        else {
            unreachable!("a task starts only for a queued table");
        };
        let input = TaskInput {
            table,
            cursor: backlog.get_cursor().clone(),
            work: *work,
        };
        self.state = TableState::Running(summarize_table(&input.table));
        input
    }

    pub(super) fn finish_task(&mut self, table: Box<TargetTable>, result: Result<()>, stream: &Cursor) {
        self.table = Some(table);
        match result {
            Ok(()) if self.is_running() => self.start_replay(),
            Ok(()) => {}
            Err(error) => self.fail(error, stream),
        }
    }

    pub(super) fn stall(&mut self, stream: &Cursor) {
        if self.is_active() {
            self.leave_stream(TableState::Stalled, stream);
        }
    }

    pub(super) fn end_stall(&mut self) {
        if self.is_stalled() {
            self.start_replay();
        }
    }

    /// Keeps the first error.
    pub(super) fn fail(&mut self, error: Error, stream: &Cursor) {
        if self.get_error().is_none() {
            self.leave_stream(TableState::Errored(error), stream);
        }
    }

    pub(super) fn poll_backlog_flush(&mut self, context: &mut Context<'_>) -> Poll<Result<()>> {
        self.backlog
            .as_mut()
            .map_or(Poll::Ready(Ok(())), |backlog| backlog.poll_flush(context))
    }

    pub(super) fn poll_backlog_chunk(&mut self, context: &mut Context<'_>) -> Poll<Result<()>> {
        self.backlog
            .as_mut()
            .map_or(Poll::Ready(Ok(())), |backlog| backlog.poll_chunk(context))
    }

    /// Replays the entries that have been read, and returns to the stream if none is left.
    pub(super) fn replay(&mut self, stream: &Cursor) {
        let (TableState::CatchingUp, Some(table), Some(backlog)) = (&self.state, &mut self.table, &mut self.backlog)
        else {
            return;
        };
        match backlog.replay(table, stream) {
            Ok(None) if backlog.is_empty() => {
                self.state = TableState::Streaming;
                self.backlog = None;
            }
            Ok(None) => {}
            Ok(Some(work)) => self.state = TableState::Queued(work),
            Err(error) => self.state = TableState::Errored(error),
        }
    }

    fn start_replay(&mut self) {
        self.state = TableState::CatchingUp;
        if let Some(backlog) = &mut self.backlog {
            backlog.reset_credit();
        }
    }

    fn leave_stream(&mut self, state: TableState, stream: &Cursor) {
        self.state = state;
        self.backlog
            .get_or_insert_with(|| Box::new(Backlog::new(stream, self.spill_directory.clone())));
    }

    fn push_to_backlog(&mut self, input: TableInput, stream: &Cursor) {
        if self.is_behind()
            && let Some(backlog) = &mut self.backlog
        {
            backlog.push(input, stream);
        }
    }
}

fn summarize_table(table: &TargetTable) -> TableSummary {
    let replicators = || table.replicators.iter();
    let reread_boundaries = replicators().flat_map(|replicator| replicator.planner.boundaries());
    let reread_commits_ms = reread_boundaries
        .map(|boundary| boundary.at_ms)
        .filter(|at_ms| *at_ms != 0);
    TableSummary {
        source_table_count: replicators().filter(|replicator| replicator.applied.is_some()).count(),
        copying_count: replicators().filter(|replicator| replicator.is_copying()).count(),
        buffered_bytes: table.buffer.bytes(),
        oldest_commit_ms: reread_commits_ms.chain(table.buffer.oldest_commit_ms()).min(),
    }
}
