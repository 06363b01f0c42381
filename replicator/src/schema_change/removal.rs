//! Following a source table's truncate or drop, as far as the replicator can prove that the rows are its own.

use super::TableTask;
use crate::config::ChangeKind;
use crate::model::{CauseKind, Error, Result, TableName, TableSchema};
use crate::sink::plan::permits;
use crate::sink::{Action, Layout, Lookup, OrphanObstacle, OrphanPolicy, Step};
use crate::snapshot::{Search, SnapshotPlanner};
use crate::transform;

impl TableTask<'_> {
    /// Says whether the truncate was counted, as it must be when it is saved as done.
    pub(super) async fn truncate(&mut self, index: usize) -> Result<bool> {
        let context = self.table.context.clone();
        let Some(schema) = self.table.replicators[index].schema().cloned() else {
            return Ok(false);
        };
        if !permits(
            &context.pipeline.schema_changes,
            ChangeKind::TruncateTable,
            &schema.name,
        )? {
            return Ok(false);
        }
        self.table.replicators[index].planner.discard_reads();
        self.flush_buffer().await?;
        self.refresh_table().await?;
        let has_proof = self
            .table
            .build_guard()
            .is_some_and(|guard| guard.prove_all_rows().is_ok());
        let is_unchecked =
            self.table.replicators[index].is_stale || self.table.replicators[index].planner.awaits_orphan_check();
        if has_proof && !is_unchecked && !self.table.is_shared() {
            self.replace_with_empty_table(index).await?;
            return Ok(true);
        }
        let has_deletes_in_stream = self.table.get_delete_cause(index, self.cursor).is_some();
        if has_deletes_in_stream && self.table.needs_truncate_deletes(index) {
            return Ok(false);
        }
        let target_name = self.table.name.clone();
        let has_shard = self.table.get_layout().is_some_and(Layout::has_shard);
        match self.table.decide_orphan_policy(index) {
            _ if self.table.has_indistinct_rows() => {
                tracing::warn!(
                    "the rows of {} stay in {target_name}, where they cannot be told from other shards' rows",
                    schema.name
                );
            }
            OrphanPolicy::Keep | OrphanPolicy::KeepUnexplained => {
                tracing::warn!(
                    "{} was truncated, and its rows stay in {target_name}, which keeps history",
                    schema.name
                );
                return Ok(false);
            }
            OrphanPolicy::Stop(obstacle) if self.has_rows(index, &schema).await? => {
                return Err(describe_blocked_truncate(&schema, &target_name, obstacle));
            }
            OrphanPolicy::Delete(_) if has_shard && !self.table.can_read_source() => {
                self.table.replicators[index].count(self.cursor);
                self.change_table([self.build_shard_deletion(&schema.name)]).await?;
                return Ok(true);
            }
            OrphanPolicy::Stop(_) | OrphanPolicy::Delete(_) => {}
        }
        self.table.check_source_is_readable(
            index,
            format_args!("it was truncated, {target_name} cannot be replaced"),
        )?;
        self.table.replicators[index].needs_repair = true;
        Ok(false)
    }

    pub(super) fn build_shard_deletion(&self, source_table: &TableName) -> Step {
        Step {
            table: self.table.get_load_table().clone(),
            action: Action::DeleteShard(transform::shard(&self.table.context.pipeline, source_table)),
        }
    }

    pub(super) async fn has_rows(&self, index: usize, schema: &TableSchema) -> Result<bool> {
        self.catalog
            .has_rows(&self.table.build_lookup(index, schema, Search::for_any_row()))
            .await
    }

    async fn replace_with_empty_table(&mut self, index: usize) -> Result<()> {
        let old_table = self.table.get_load_table().clone();
        let empty_table = self.table.name.generate_staging_name();
        let replicator = &mut self.table.replicators[index];
        // From an empty table on, the log has every row.
        replicator.planner = SnapshotPlanner::new(None);
        replicator.is_dirty = true;
        replicator.count(self.cursor);
        let actions = [Action::CreateLike(old_table.clone()), Action::Replace(old_table)];
        self.change_table(actions.map(|action| Step {
            table: empty_table.clone(),
            action,
        }))
        .await
    }

    /// The source table is gone.
    pub(super) async fn drop_replicator(&mut self, index: usize) -> Result<()> {
        let context = self.table.context.clone();
        let table = self.table.replicators[index].table.clone();
        if self.table.replicators[index].applied.is_none() {
            return self.forget_replicator(index).await;
        }
        if !permits(&context.pipeline.schema_changes, ChangeKind::DropTable, &table)? {
            self.table.record_history(index);
            return self.forget_replicator(index).await;
        }
        self.flush_buffer().await?;
        match self.refresh_table().await {
            // What was left of an earlier change has been discarded, and no longer matters.
            Err(Error::Table(_)) => self.refresh_table().await?,
            other => other?,
        }
        let step = match self.plan_drop(index).await? {
            Ok(step) => step,
            Err(obstacle) => {
                let target_name = &self.table.name;
                tracing::warn!(
                    "{table} was dropped or renamed, and its rows stay in {target_name}, because {obstacle}"
                );
                None
            }
        };
        self.end_replicator(index, step).await
    }

    /// The step that removes the table replicator's rows, if there are any, or what stands in its way.
    async fn plan_drop(&self, index: usize) -> Result<Result<Option<Step>, String>> {
        let replicator = &self.table.replicators[index];
        let Some(guard) = self.table.build_guard() else {
            return Ok(Ok(None));
        };
        let has_unchecked_rows =
            replicator.planner.awaits_orphan_check() && !self.table.is_signed_for_current_sources();
        let Some(schema) = replicator.applied.as_deref().filter(|_| !has_unchecked_rows) else {
            return Ok(Err("some of the rows there may not have come from it".into()));
        };
        let is_last = self
            .table
            .replicators
            .iter()
            .all(|other| other.applied.is_none() || other.table == replicator.table);
        let obstacle = match guard.prove_table(&[schema]) {
            Ok(_) if !is_last => "they cannot be told from other shards' rows".into(),
            Ok(_) if self.has_rows_of_other_shards().await? => "it holds rows of other source tables".into(),
            Ok(_) => {
                return Ok(Ok(Some(Step {
                    table: self.table.name.clone(),
                    action: Action::DropTable,
                })));
            }
            Err(obstacle) => obstacle,
        };
        let may_delete_rows = !guard.has_history_of(&replicator.table) && guard.prove_source_rows().is_some();
        if guard.layout.has_shard() && may_delete_rows {
            return Ok(Ok(Some(self.build_shard_deletion(&replicator.table))));
        }
        Ok(Err(obstacle))
    }

    /// Whether a merged table has rows of source tables that do not feed it now, such as one that the file left out.
    pub(super) async fn has_rows_of_other_shards(&self) -> Result<bool> {
        let Some(layout) = self.table.get_layout().filter(|layout| layout.has_shard()) else {
            return Ok(false);
        };
        let feeding = self
            .table
            .replicators
            .iter()
            .filter(|replicator| replicator.applied.is_some() || replicator.is_feeding());
        let shards: Vec<_> = feeding
            .map(|replicator| transform::shard(&self.table.context.pipeline, &replicator.table))
            .collect();
        self.catalog
            .has_rows(&Lookup::for_other_shards(self.table.get_load_table(), layout, &shards))
            .await
    }

    /// The source table is no longer replicated, and its rows stay.
    pub(super) async fn forget_replicator(&mut self, index: usize) -> Result<()> {
        self.flush_buffer().await?;
        let is_last = self
            .table
            .replicators
            .iter()
            .enumerate()
            .all(|(other_index, other)| other.applied.is_none() || other_index == index);
        if is_last && self.table.replicators[index].applied.is_some() {
            self.table.record.discard_steps();
        }
        if self.table.record.steps.is_empty() && self.table.replicators[index].applied.is_some() {
            self.refresh_table().await?;
        }
        self.end_replicator(index, None).await
    }

    async fn end_replicator(&mut self, index: usize, step: Option<Step>) -> Result<()> {
        let replicator = &mut self.table.replicators[index];
        let was_applied = replicator.applied.is_some();
        replicator.forget_target();
        replicator.is_stale = false;
        if !was_applied {
            self.table.stage_replicators();
            return Ok(());
        }
        let is_unfed = !self.table.is_fed();
        let staging_table = self.table.record.staging_table.take_if(|_| is_unfed);
        let cleanup = staging_table.map(|table| Step {
            table,
            action: Action::DropTable,
        });
        self.change_table(step.into_iter().chain(cleanup)).await
    }
}

pub(super) fn describe_blocked_truncate(
    schema: &TableSchema,
    target: &impl std::fmt::Display,
    obstacle: OrphanObstacle,
) -> Error {
    let (reason, way_to_delete) = match obstacle {
        OrphanObstacle::History | OrphanObstacle::PossibleTruncate => ("which may hold history", "start once with"),
        OrphanObstacle::UsersTable => (
            "which the replicator did not make",
            "set `schema.change.behavior: evolve` or start once with",
        ),
    };
    let cause = format!("it was truncated, and its rows are in {target}, {reason}");
    let remediation = format!(
        "to delete them, {way_to_delete} --copy-again {}; to keep them, add `truncate.table` to the sink's \
         `exclude.schema.changes`",
        schema.name
    );
    Error::table(&schema.name, CauseKind::ProtectedData, cause, remediation)
}
