//! The target tables of a session, the stream's position, and the limits that the tables share.

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use indexmap::IndexSet;

use super::backlog::Backlog;
use super::{TableSlot, TaskInput};
use crate::model::{Checkpoint, Error, Result, TableName};
use crate::sink::DorisTable;
use crate::state::SavedTarget;
use crate::table::{Cursor, TableContext, TableInput, TargetTable};

/// All buffers together may hold this much, or three full loads if that is more.
const MIN_BUFFER_BYTES: usize = 64 << 20;
/// Loads have a rate limit, so many tables get through a backlog only if each load can be large.
const BUFFER_BYTES_PER_TABLE: usize = 384 << 10;
const MAX_BUFFER_BYTES_FOR_TABLES: usize = 192 << 20;
/// Past this, backlogs are written to disk. At twice this, the stream waits for the disk.
const BACKLOG_MEMORY_BYTES: usize = 4 << 20;
/// Past this, the stream waits for the tables that have a backlog.
const MAX_BACKLOG_BYTES: u64 = 1 << 30;

/// A table is named by its index, which never changes.
pub struct TableSet {
    context: Rc<TableContext>,
    spill_directory: Arc<Path>,
    stream: Cursor,
    slots: Vec<TableSlot>,
    indexes: HashMap<DorisTable, usize>,
    /// The tables that must be told when the open transaction ends.
    transaction_tables: IndexSet<usize>,
    /// Tables take turns to replay their backlogs.
    next_replay_index: usize,
}

impl TableSet {
    pub fn new(
        context: TableContext,
        saved_tables: impl IntoIterator<Item = (DorisTable, SavedTarget)>,
        start: Checkpoint,
        spill_directory: Arc<Path>,
    ) -> Self {
        let mut tables = Self {
            context: Rc::new(context),
            spill_directory,
            stream: Cursor::new(start),
            slots: Vec::new(),
            indexes: HashMap::new(),
            transaction_tables: IndexSet::new(),
            next_replay_index: 0,
        };
        for (name, saved) in saved_tables {
            tables.add_table(name, saved);
        }
        tables
    }

    pub fn get_context(&self) -> &TableContext {
        &self.context
    }

    pub fn get_stream(&self) -> &Cursor {
        &self.stream
    }

    #[inline]
    pub(super) fn get_stream_mut(&mut self) -> &mut Cursor {
        &mut self.stream
    }

    pub fn list_slots(&self) -> &[TableSlot] {
        &self.slots
    }

    /// `None` while a task owns the table.
    pub fn get_table_mut(&mut self, index: usize) -> Option<&mut TargetTable> {
        self.slots[index].get_table_mut()
    }

    /// The tables that no task owns.
    pub fn list_tables_mut(&mut self) -> impl Iterator<Item = &mut TargetTable> {
        self.slots.iter_mut().filter_map(TableSlot::get_table_mut)
    }

    /// The table with its position in the stream, if a load of it may start.
    pub fn get_loadable_table(&mut self, index: usize) -> Option<(&mut TargetTable, &Cursor)> {
        self.slots[index].get_loadable_table(&self.stream)
    }

    /// The indexes of the target table and of its replicator for `source_table`. Both are added if need be.
    pub(super) fn add_route(&mut self, source_table: &TableName, target: DorisTable) -> (usize, usize) {
        let index = match self.indexes.get(&target) {
            Some(index) => *index,
            None => self.add_table(target, SavedTarget::default()),
        };
        (index, self.slots[index].assign_replicator_index(source_table))
    }

    fn add_table(&mut self, name: DorisTable, saved: SavedTarget) -> usize {
        let index = self.slots.len();
        self.indexes.insert(name.clone(), index);
        let table = TargetTable::new(name, saved, self.context.clone());
        self.slots.push(TableSlot::new(table, self.spill_directory.clone()));
        index
    }

    #[inline]
    pub(super) fn dispatch(&mut self, index: usize, input: TableInput) {
        let awaits_end = self.slots[index].dispatch(input, &self.stream);
        if awaits_end {
            self.transaction_tables.insert(index);
        }
    }

    #[inline]
    pub(super) fn end_transaction(&mut self) {
        if self.transaction_tables.is_empty() {
            return self.stream.end();
        }
        for &index in &self.transaction_tables {
            self.slots[index].end_transaction(&self.stream);
        }
        self.stream.end();
        for index in self.transaction_tables.drain(..) {
            self.slots[index].queue_due_work(&self.stream);
        }
    }

    pub fn queue_due_work(&mut self) {
        for slot in &mut self.slots {
            slot.queue_due_work(&self.stream);
        }
    }

    /// Takes a table whose work can start. It must be handed back to [`Self::finish_task`].
    pub fn start_task(&mut self) -> Option<(usize, TaskInput)> {
        let is_startable = |index: &usize| self.slots[*index].is_ready_for_task() && !self.must_wait_for_alias(*index);
        let index = (0..self.slots.len()).find(is_startable)?;
        Some((index, self.slots[index].start_task()))
    }

    /// Tables that may be one table in the sink have their work done one at a time, in the order of the log.
    fn must_wait_for_alias(&self, index: usize) -> bool {
        let slot = &self.slots[index];
        let mut aliases = self
            .slots
            .iter()
            .filter(|other| other.is_behind() && !other.is_stalled() && other.is_alias_of(slot));
        aliases.any(|alias| alias.is_running() || alias.get_log_order() < slot.get_log_order())
    }

    pub fn finish_task(&mut self, index: usize, table: Box<TargetTable>, result: Result<()>) {
        self.slots[index].finish_task(table, result, &self.stream);
        self.replay(index);
    }

    /// Sends the table's changes to its backlog until [`Self::end_stall`].
    pub fn stall(&mut self, index: usize) {
        self.slots[index].stall(&self.stream);
    }

    pub fn end_stall(&mut self, index: usize) {
        self.slots[index].end_stall();
        self.replay(index);
    }

    pub fn fail(&mut self, index: usize, error: Error) {
        self.slots[index].fail(error, &self.stream);
    }

    /// The error that is earliest in the log.
    pub fn find_first_error(&self) -> Option<&Error> {
        let errored = self.slots.iter().filter(|slot| slot.get_error().is_some());
        errored.min_by_key(|slot| slot.get_log_order())?.get_error()
    }

    /// Whether some table has work or a backlog that it can still finish.
    pub fn has_table_behind(&self) -> bool {
        self.slots.iter().any(TableSlot::is_behind)
    }

    pub fn has_copied_every_table(&self) -> bool {
        let is_copied = |table: &TargetTable| !table.has_suspended() && !table.is_copying();
        self.slots
            .iter()
            .all(|slot| slot.get_settled_table().is_some_and(is_copied))
    }

    pub fn get_buffer_limit(&self) -> usize {
        let bytes_for_tables = (self.slots.len() * BUFFER_BYTES_PER_TABLE).min(MAX_BUFFER_BYTES_FOR_TABLES);
        let bytes_for_full_loads = self.context.pipeline.sink.max_bytes.saturating_mul(3);
        MIN_BUFFER_BYTES.max(bytes_for_tables).max(bytes_for_full_loads)
    }

    /// Tables that wait have a second limit of the same size, and only their excess counts against the others.
    pub fn has_buffer_capacity(&self) -> bool {
        let mut active_bytes = 0;
        let mut waiting_bytes = 0_usize;
        for slot in &self.slots {
            if slot.is_active() {
                active_bytes += slot.count_buffered_bytes();
            } else {
                waiting_bytes += slot.count_buffered_bytes();
            }
        }
        let limit = self.get_buffer_limit();
        active_bytes + waiting_bytes.saturating_sub(limit) < limit
    }

    /// Whether a table is reading a range again that was in doubt. That range goes as one load.
    pub fn is_refilling(&mut self) -> bool {
        let active_slots = self.slots.iter_mut().filter(|slot| slot.is_active());
        let mut tables = active_slots.filter_map(|slot| slot.get_loadable_table(&self.stream));
        tables.any(|(table, cursor)| !table.buffer.is_idle() && !table.is_caught_up(cursor))
    }

    /// Whether the table takes no more input until its next load has started.
    fn is_full(&mut self, index: usize) -> bool {
        self.get_loadable_table(index)
            .is_some_and(|(table, cursor)| table.buffer.is_full() && table.is_caught_up(cursor))
    }

    /// Whether every table has room for another batch, in its buffer or in its backlog.
    pub(super) fn can_take_batch(&mut self) -> bool {
        let has_full_buffer =
            (0..self.slots.len()).any(|index| self.slots[index].is_streaming() && self.is_full(index));
        if has_full_buffer {
            return false;
        }
        let mut replaying = self
            .slots
            .iter()
            .filter(|slot| slot.is_catching_up())
            .filter_map(TableSlot::get_backlog);
        // With no table to gain from it, the log is better left at the source.
        let has_active_table = self.slots.iter().any(TableSlot::is_active);
        let max_backlog_bytes = if has_active_table {
            MAX_BACKLOG_BYTES
        } else {
            BACKLOG_MEMORY_BYTES as u64
        };
        let backlog_bytes: u64 = self
            .list_backlogs()
            .map(|(_, backlog)| backlog.get_file().count_bytes())
            .sum();
        replaying.all(Backlog::has_credit)
            && backlog_bytes < max_backlog_bytes
            && self.count_unflushed_bytes() < 2 * BACKLOG_MEMORY_BYTES
    }

    fn list_backlogs(&self) -> impl Iterator<Item = (usize, &Backlog)> {
        let slots = self.slots.iter().enumerate().filter(|(_, slot)| slot.is_behind());
        slots.filter_map(|(index, slot)| Some((index, slot.get_backlog()?)))
    }

    fn count_unflushed_bytes(&self) -> usize {
        self.list_backlogs()
            .map(|(_, backlog)| backlog.get_file().count_unflushed_bytes())
            .sum()
    }

    /// Writes the largest backlog to disk, if they take too much memory. Ready when a write has ended.
    pub(super) fn poll_backlog_flush(&mut self, context: &mut Context<'_>) -> Poll<()> {
        if self.count_unflushed_bytes() <= BACKLOG_MEMORY_BYTES {
            return Poll::Pending;
        }
        let largest = self
            .list_backlogs()
            .max_by_key(|(_, backlog)| backlog.get_file().count_unflushed_bytes());
        let (index, _) = largest.expect("some backlog has unflushed bytes");
        if let Err(error) = ready!(self.slots[index].poll_backlog_flush(context)) {
            self.fail(index, error);
        }
        Poll::Ready(())
    }

    /// Replays one chunk of one backlog. Never ready if no table can take one.
    pub(super) fn poll_replay(&mut self, context: &mut Context<'_>) -> Poll<()> {
        let mut indexes = (self.next_replay_index..self.slots.len()).chain(0..self.next_replay_index);
        let Some(index) = indexes.find(|&index| self.slots[index].is_catching_up() && !self.is_full(index)) else {
            return Poll::Pending;
        };
        match ready!(self.slots[index].poll_backlog_chunk(context)) {
            Ok(()) => self.replay(index),
            Err(error) => self.fail(index, error),
        }
        self.next_replay_index = index + 1;
        Poll::Ready(())
    }

    fn replay(&mut self, index: usize) {
        self.slots[index].replay(&self.stream);
        // The table may have returned to the stream in the middle of a transaction.
        if self.stream.is_open() {
            self.transaction_tables.insert(index);
        }
    }
}
