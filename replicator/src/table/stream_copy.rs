//! Copies and repairs that arrive in the stream, from a source that cannot be asked to read its tables.

use std::fmt::Display;

use super::{Cursor, InputOutcome, RowChange, TargetTable, Work};
use crate::config::ChangeKind;
use crate::model::{CauseKind, Error, Result};
use crate::sink::{Layout, OrphanObstacle, OrphanPolicy};
use crate::txn::{CopyStage, DeleteCause};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StreamCopy {
    None,
    /// Every row is still to come, so the copy can stand in for a repair or fill a rebuilt table.
    Announced,
    Running,
}

impl TargetTable {
    pub fn is_copy_announced(&self, index: usize) -> bool {
        self.replicators[index].stream_copy == StreamCopy::Announced
    }

    /// Fails unless the source table's rows can be read again, or are about to arrive. `reason` says why they must.
    pub fn check_copy_is_possible(&self, index: usize, reason: impl Display) -> Result<()> {
        if self.is_copy_announced(index) {
            return Ok(());
        }
        self.check_source_is_readable(index, reason)
    }

    /// Like [`Self::check_copy_is_possible`], also for every other source table that has rows in this table.
    pub fn check_refill_is_possible(&self, index: usize, reason: impl Display) -> Result<()> {
        self.check_copy_is_possible(index, &reason)?;
        let mut fed_indexes = (0..self.replicators.len()).filter(|&other| self.replicators[other].applied.is_some());
        fed_indexes.try_for_each(|other| self.check_copy_is_possible(other, &reason))
    }

    pub fn check_rebuild_is_possible(&self, index: usize, reason: &str) -> Result<()> {
        let cause = format!("{} must be rebuilt: {reason}", self.name);
        let outcome = self.check_refill_is_possible(index, &cause);
        let Some(stream_only) = self
            .context
            .stream_only
            .as_ref()
            .filter(|_| outcome.is_err() && self.is_shared())
        else {
            return outcome;
        };
        // After a resync alone, the first shard to arrive would make the same table again.
        Err(Error::table(
            &self.replicators[index].table,
            CauseKind::UnreadableSource,
            format_args!("{cause}, and this source cannot read its shards again"),
            format_args!(
                "give every shard the same key and types with a transform's `primary-keys` and CAST, then {}",
                stream_only.resync_remediation
            ),
        ))
    }

    /// Whether a truncate can be followed only by deleting its rows one by one.
    pub fn needs_truncate_deletes(&self, index: usize) -> bool {
        let is_replaceable =
            !self.is_shared() && self.build_guard().is_some_and(|guard| guard.prove_all_rows().is_ok());
        let has_shard = self.get_layout().is_some_and(Layout::has_shard);
        let is_followed = !self.context.pipeline.schema_changes.skips(ChangeKind::TruncateTable)
            && matches!(self.decide_orphan_policy(index), OrphanPolicy::Delete(_));
        is_followed && !is_replaceable && !has_shard
    }

    #[inline]
    pub fn get_delete_cause(&self, index: usize, cursor: &Cursor) -> Option<DeleteCause> {
        let (serial, cause) = self.replicators[index].delete_cause?;
        (serial == cursor.serial()).then_some(cause)
    }

    #[inline]
    pub(super) fn is_needless_resend(&self, index: usize, change: &RowChange) -> bool {
        let replicator = &self.replicators[index];
        replicator.stream_copy == StreamCopy::Running && replicator.skips_unchanged_rows && change.old == change.new
    }

    pub(super) fn apply_copy_stage(&mut self, index: usize, stage: CopyStage, cursor: &Cursor) -> InputOutcome {
        self.replicators[index].stream_copy = match stage {
            CopyStage::Announce => StreamCopy::Announced,
            CopyStage::Begin(_) if self.has_loaded(&self.replicators[index], cursor) => StreamCopy::Running,
            CopyStage::Begin(scope) => return InputOutcome::AppliedWith(Work::BeginCopy(index, scope)),
            CopyStage::End => StreamCopy::None,
        };
        InputOutcome::Applied
    }

    /// Decides whether a delete that the database did not log is applied, and records it if the row is kept.
    #[cold]
    pub(super) fn admit_delete(&mut self, index: usize, cause: DeleteCause) -> Result<bool> {
        if cause == DeleteCause::Truncate {
            return Ok(self.needs_truncate_deletes(index));
        }
        let replicator = &self.replicators[index];
        if replicator.transform().is_some_and(|mapping| mapping.soft_delete) {
            return Ok(true);
        }
        match self.decide_orphan_policy(index) {
            // The stream names a row that has only just gone, so it cannot be one that was kept earlier.
            OrphanPolicy::Delete(_) | OrphanPolicy::Stop(OrphanObstacle::History) => Ok(true),
            OrphanPolicy::Keep | OrphanPolicy::KeepUnexplained => {
                self.record_history(index);
                Ok(false)
            }
            OrphanPolicy::Stop(OrphanObstacle::PossibleTruncate | OrphanObstacle::UsersTable) => Err(Error::table(
                &replicator.table,
                CauseKind::ProtectedData,
                format_args!(
                    "{} has a row that left the source with no delete, as in a partition drop",
                    self.name
                ),
                "to delete such rows, set `schema.change.behavior: evolve`; to keep them, list `truncate.table` and \
                 `drop.table` in the sink's `exclude.schema.changes`",
            )),
        }
    }
}
