//! Making a table ready for a copy that follows in the stream.

use super::TableTask;
use crate::model::{Result, TableSchema};
use crate::sink::plan::same_shape;
use crate::sink::{Layout, OrphanPolicy};
use crate::table::StreamCopy;
use crate::txn::CopyScope;

impl TableTask<'_> {
    /// It can be repeated after a crash, since no row of the copy has been loaded yet.
    pub(super) async fn begin_copy(&mut self, index: usize, scope: CopyScope) -> Result<()> {
        // No row of an earlier copy may be replayed under the decision for this one.
        self.flush_buffer().await?;
        let replicator = &self.table.replicators[index];
        let schemas = replicator.applied.as_ref().zip(replicator.schema());
        let has_new_shape = schemas.is_some_and(|(old, new)| !same_shape(old, new));
        // With no new shape, this may be a repeat, whose first attempt has decided.
        let skips_unchanged_rows = scope == CopyScope::Resend && (has_new_shape || replicator.skips_unchanged_rows);
        let overwrites_rows = matches!(scope, CopyScope::Resend | CopyScope::Repair) && !skips_unchanged_rows;
        if let Some(schema) = replicator.schema().filter(|_| overwrites_rows).cloned() {
            self.refresh_table().await?;
            self.check_foreign_columns(index, &schema).await?;
        }
        let replicator = &mut self.table.replicators[index];
        replicator.skips_unchanged_rows = skips_unchanged_rows;
        replicator.is_dirty = true;
        self.reconcile(index).await?;
        self.table.stage_replicators();
        self.apply_scope(index, scope).await?;
        self.table.replicators[index].stream_copy = StreamCopy::Running;
        Ok(())
    }

    async fn apply_scope(&mut self, index: usize, scope: CopyScope) -> Result<()> {
        let must_remove = scope == CopyScope::Replace;
        let should_remove = must_remove || (scope == CopyScope::Initial && self.table.is_started_over());
        let Some(schema) = self.table.replicators[index]
            .schema()
            .filter(|_| should_remove)
            .cloned()
        else {
            return Ok(());
        };
        let Some(obstacle) = self.remove_earlier_rows(index, &schema).await? else {
            return Ok(());
        };
        if must_remove {
            let reason = format!("its earlier rows must leave {}, but {obstacle}", self.table.name);
            return self.table.check_source_is_readable(index, reason);
        }
        tracing::warn!(
            "the copy of {} goes over the rows that Doris has, because {obstacle}",
            schema.name
        );
        Ok(())
    }

    /// Returns what stands in the way, if anything does. Readers of a table of its own see it whole throughout.
    async fn remove_earlier_rows(&mut self, index: usize, schema: &TableSchema) -> Result<Option<String>> {
        self.refresh_table().await?;
        if self.table.has_indistinct_rows() {
            return Ok(Some("they cannot be told from other shards' rows".into()));
        }
        let policy = self.table.decide_orphan_policy(index);
        let has_history = self.table.record.history.contains(&schema.name);
        if has_history && !policy.skips_sweep() {
            return Ok(Some("they may be history that is meant to be kept".into()));
        }
        if policy.skips_sweep() || !self.has_rows(index, schema).await? {
            return Ok(None);
        }
        let Some(guard) = self
            .table
            .build_guard()
            .filter(|_| matches!(policy, OrphanPolicy::Delete(_)))
        else {
            return Ok(Some("the replicator cannot prove that they are its own".into()));
        };
        if guard.layout.has_shard() {
            self.change_table([self.build_shard_deletion(&schema.name)]).await?;
            return Ok(None);
        }
        let proof = match guard.prove_table(&[schema]) {
            Ok(proof) => proof,
            Err(obstacle) => return Ok(Some(obstacle)),
        };
        if let Some(obstacle) = self.find_rebuild_obstacle().await? {
            return Ok(Some(obstacle));
        }
        self.rebuild(&Layout::merging(&[schema], false)?, proof).await?;
        self.reconcile(index).await?;
        Ok(None)
    }
}
