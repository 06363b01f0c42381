//! Applying the stream to one target table. What needs a query is returned as [`Work`], for a task to run.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Cursor, Declared, RowChange, StreamCopy, TargetTable};
use crate::config::ChangeKind;
use crate::model::{Result, TableSchema};
use crate::snapshot::JobCause;
use crate::transform;
use crate::txn::{CopyScope, CopyStage, DeleteCause, Repair};

/// A part of a transaction that concerns one target table. Each `usize` is the index of a table replicator.
#[derive(Clone, Copy)]
pub enum TableInput<'a> {
    Change(usize, RowChange<'a>),
    Event(&'a TableEvent),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum TableEvent {
    /// The first input for a source table, and each of its later schemas.
    Declare(Arc<TableSchema>),
    Drop(usize),
    Truncate(usize),
    UnappliedTruncate(usize),
    Repair(usize, Repair),
    RepairAll,
    Copy(usize, CopyStage),
    History(usize),
    DeleteCause(usize, DeleteCause),
}

/// What a table must query the sink or the source for, before it takes more of the stream.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Work {
    /// Make the table fit the source table's declared schema, and start the copy or the repair that is due.
    Reconcile(usize),
    ResolveRejectedRows(usize),
    Truncate(usize),
    /// Make the table ready for a copy that follows in the stream.
    BeginCopy(usize, CopyScope),
    PromoteStagingTable,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InputOutcome {
    Applied,
    /// The work completes the input.
    AppliedWith(Work),
    /// The input must be given again after the work.
    RetryAfter(Work),
}

impl TargetTable {
    /// Declares a source table that exists at the start of the stream.
    pub fn announce(&mut self, schema: Arc<TableSchema>) {
        let index = self.ensure_replicator(&schema.name);
        self.declare_to(index, Declared::Table(schema));
    }

    /// Follows the last call of [`Self::announce`].
    pub fn finish_announcements(&mut self) {
        for index in 0..self.replicators.len() {
            self.compare_with_saved_schema(index);
            self.await_declaration_if_unconfirmed(index);
            self.defer(index);
        }
    }

    #[inline]
    pub fn apply(&mut self, input: TableInput, cursor: &Cursor) -> Result<InputOutcome> {
        match input {
            TableInput::Change(index, change) => self.apply_change(index, change, cursor),
            TableInput::Event(event) => self.apply_event(event, cursor),
        }
    }

    /// Applies the changes that waited for the end of the transaction. It must be called again after any work.
    pub fn end_transaction(&mut self, cursor: &Cursor) -> Result<Option<Work>> {
        for pending_index in 0..self.pending.len() {
            if let Some(work) = self.apply_deferred(self.pending[pending_index], cursor)? {
                return Ok(Some(work));
            }
        }
        Ok(None)
    }

    /// The work that no input waits for. Most of it can only run between transactions.
    pub fn find_due_work(&mut self, cursor: &Cursor) -> Option<Work> {
        if !cursor.is_open() {
            self.recheck_suspended();
            self.defer_due_resends();
            while let Some(index) = self.find_ready_pending(cursor) {
                if self.replicators[index].needs_reconciliation() {
                    return Some(Work::Reconcile(index));
                }
                self.stop_awaiting_declaration(index);
                self.pending.shift_remove(&index);
            }
        }
        self.is_promotion_due(cursor).then_some(Work::PromoteStagingTable)
    }

    /// Whether the work is for a source table that no longer feeds this one.
    pub fn is_removal(&self, work: Work) -> bool {
        matches!(work, Work::Reconcile(index) if self.replicators[index].schema().is_none())
    }

    #[inline]
    fn apply_change(&mut self, index: usize, change: RowChange, cursor: &Cursor) -> Result<InputOutcome> {
        let is_loaded = self.has_loaded(&self.replicators[index], cursor);
        if self.replicators[index].is_stale && !is_loaded {
            return Ok(InputOutcome::RetryAfter(Work::Reconcile(index)));
        }
        let is_admitted = match self.get_delete_cause(index, cursor) {
            Some(cause) => !is_loaded && self.admit_delete(index, cause)?,
            None => !self.is_needless_resend(index, &change),
        };
        if !is_admitted {
            self.replicators[index].count(cursor);
            return Ok(InputOutcome::Applied);
        }
        let (replicator, mut output) = self.build_output(index, cursor);
        replicator.take(change, is_loaded, &mut output)?;
        let has_rejected_rows = replicator.has_rejected_rows();
        if (replicator.has_work() && !is_loaded) || replicator.needs_repair {
            self.defer(index);
        }
        Ok(if has_rejected_rows {
            InputOutcome::AppliedWith(Work::ResolveRejectedRows(index))
        } else {
            InputOutcome::Applied
        })
    }

    fn apply_event(&mut self, event: &TableEvent, cursor: &Cursor) -> Result<InputOutcome> {
        match event {
            TableEvent::Declare(schema) => {
                let index = self.ensure_replicator(&schema.name);
                return self.declare(index, Declared::Table(schema.clone()), cursor);
            }
            TableEvent::Drop(index) => {
                self.replicators[*index].stream_copy = StreamCopy::None;
                return self.declare(*index, Declared::Dropped, cursor);
            }
            TableEvent::Copy(index, stage) => return Ok(self.apply_copy_stage(*index, *stage, cursor)),
            TableEvent::History(index) => self.record_history(*index),
            TableEvent::DeleteCause(index, cause) => {
                self.replicators[*index].delete_cause = Some((cursor.serial(), *cause));
            }
            TableEvent::Truncate(index) => return self.apply_truncate(*index, cursor),
            TableEvent::UnappliedTruncate(index) => self.record_skipped_removal(*index, ChangeKind::TruncateTable),
            TableEvent::Repair(index, repair) => self.request_repair(*index, repair, cursor),
            TableEvent::RepairAll => {
                for index in 0..self.replicators.len() {
                    self.request_repair(index, &Repair::Table, cursor);
                }
            }
        }
        Ok(InputOutcome::Applied)
    }

    fn apply_deferred(&mut self, index: usize, cursor: &Cursor) -> Result<Option<Work>> {
        let (replicator, mut output) = self.build_output(index, cursor);
        replicator.apply_deferred(&mut output)?;
        Ok(replicator
            .has_rejected_rows()
            .then_some(Work::ResolveRejectedRows(index)))
    }

    fn declare(&mut self, index: usize, declared: Declared, cursor: &Cursor) -> Result<InputOutcome> {
        if let Some(work) = self.apply_deferred(index, cursor)? {
            return Ok(InputOutcome::RetryAfter(work));
        }
        if self.must_finish_drop(index, cursor) {
            return Ok(InputOutcome::RetryAfter(Work::Reconcile(index)));
        }
        if self.replicators[index].is_replaced_by(&declared) {
            self.record_skipped_removal(index, ChangeKind::DropTable);
        }
        let previous = self.replicators[index].schema().cloned();
        self.declare_to(index, declared);
        if self.is_replaying(cursor) {
            self.compare_with_saved_schema(index);
        }
        self.record_declaration(index, previous.as_deref());
        self.defer(index);
        Ok(InputOutcome::Applied)
    }

    pub fn declare_to(&mut self, index: usize, declared: Declared) {
        let declared = match declared {
            Declared::Table(schema) if schema.rejection.is_some() => Declared::Suspended(schema),
            other => other,
        };
        self.replicators[index].declare(declared, |schema| transform::mapping(&self.context.pipeline, schema));
    }

    fn apply_truncate(&mut self, index: usize, cursor: &Cursor) -> Result<InputOutcome> {
        self.record_skipped_removal(index, ChangeKind::TruncateTable);
        if self.has_loaded(&self.replicators[index], cursor) {
            self.count_truncate(index, cursor);
            return Ok(InputOutcome::Applied);
        }
        Ok(match self.apply_deferred(index, cursor)? {
            Some(work) => InputOutcome::RetryAfter(work),
            None => InputOutcome::AppliedWith(Work::Truncate(index)),
        })
    }

    /// Passes a truncate that did not replace the table.
    pub fn count_truncate(&mut self, index: usize, cursor: &Cursor) {
        self.replicators[index].count(cursor);
        if self.replicators[index].needs_repair {
            self.defer(index);
        }
    }

    /// A repair is never skipped as done already: the source may have only now noticed the need.
    fn request_repair(&mut self, index: usize, repair: &Repair, cursor: &Cursor) {
        let replicator = &mut self.replicators[index];
        if let Repair::Matching { columns, values } = repair {
            // The sink cannot name a row that the filter has kept out until now.
            let is_searchable = !replicator
                .transform()
                .is_some_and(|mapping| mapping.filters_on(columns));
            if is_searchable {
                let is_queued =
                    replicator
                        .planner
                        .request_matching(JobCause::Cascade, columns, values, cursor.boundary());
                if is_queued {
                    return;
                }
            }
        }
        replicator.needs_repair = true;
        replicator.planner.discard_reads();
        self.defer(index);
    }

    /// Whether a rebuilt table is full, or an earlier session left drops that nothing else will finish.
    fn is_promotion_due(&mut self, cursor: &Cursor) -> bool {
        let has_abandoned_steps = !self.record.steps.is_empty() && !self.is_fed();
        if self.record.staging_table.is_none() && !has_abandoned_steps {
            return false;
        }
        let is_complete = self
            .replicators
            .iter()
            .all(|replicator| replicator.applied.is_none() || replicator.is_aligned());
        is_complete && !self.is_copying() && !self.has_pending() && self.is_caught_up(cursor)
    }
}
