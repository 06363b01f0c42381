//! Making a Doris table fit a source table's schema, and starting the copy that this calls for.

use std::sync::Arc;

use super::{TableTask, estimate_table_size};
use crate::config::Startup;
use crate::model::{Result, TableSchema};
use crate::sink::{Action, Consent, DorisTable, Layout, Ownership, OwnershipProof, Step};
use crate::snapshot::{Search, SnapshotProgress};
use crate::state::{Alignment, Change, ReplicatorRecord};
use crate::table::TableReplicator;
use crate::table::planning::{self, TargetPlan};

impl TableTask<'_> {
    /// The target's buffer must be idle.
    pub(super) async fn fit(&mut self, index: usize, schema: Arc<TableSchema>) -> Result<()> {
        self.refresh_table().await?;
        self.claim_table().await?;
        self.table.record_kept_columns(index, &schema);
        match self.table.plan_target(index, &schema)? {
            TargetPlan::Create(layout) => {
                if self.table.is_fed() && !self.table.is_starting_over(index) {
                    self.table
                        .check_refill_is_possible(index, format_args!("{} is gone from Doris", self.table.name))?;
                }
                self.create(&layout).await
            }
            TargetPlan::Alter { actions, repair } => self.alter(index, schema, actions, repair).await,
            TargetPlan::Rebuild { layout, reason, proof } => {
                let name = &self.table.name;
                self.table.check_rebuild_is_possible(index, &reason)?;
                if let Some(obstacle) = self.find_rebuild_obstacle().await? {
                    return Err(planning::describe_blocked_rebuild(
                        &self.table.context.pipeline,
                        &schema,
                        name,
                        &reason,
                        &obstacle,
                    ));
                }
                tracing::warn!("{name} is being made anew: {reason}");
                self.rebuild(&layout, proof).await
            }
        }
    }

    /// What a rebuild would lose, and only Doris can tell.
    pub(super) async fn find_rebuild_obstacle(&self) -> Result<Option<String>> {
        if self.has_rows_of_other_shards().await? {
            return Ok(Some(
                "it holds rows of source tables that this pipeline does not replicate".into(),
            ));
        }
        let definition = self.catalog.fetch_definition(self.table.get_load_table()).await?;
        Ok(definition.describe_additions())
    }

    async fn alter(
        &mut self,
        index: usize,
        schema: Arc<TableSchema>,
        actions: Vec<Action>,
        repair: bool,
    ) -> Result<()> {
        let is_repair_avoidable =
            repair && !self.table.can_read_source() && self.adds_only_empty_columns(index, &schema).await?;
        let has_stale_column = self.check_reused_columns(index, &schema).await?;
        let replicator = &self.table.replicators[index];
        let is_first_copy = replicator.applied.is_none();
        let needs_repair = (repair && !is_repair_avoidable)
            || has_stale_column
            || replicator.needs_repair
            || replicator.alignment != Alignment::Exact
            || is_rekeyed(replicator, &schema);
        if needs_repair && !is_first_copy && !self.table.is_starting_over(index) {
            self.table
                .check_copy_is_possible(index, describe_repair_reason(replicator, &self.table.name))?;
        }
        let copies = if is_first_copy {
            !self.table.skips_first_copy(index)
        } else {
            needs_repair && (self.table.can_read_source() || self.table.is_copy_announced(index))
        };
        if copies {
            self.check_foreign_columns(index, &schema).await?;
        }
        if is_first_copy {
            let scan = self.choose_first_scan(index, &schema).await?;
            self.table.start_copy(index, scan);
        } else if needs_repair {
            self.table.start_repair(index);
        }
        self.table.warn_of_undropped_columns(index, &schema);
        let replicator = &mut self.table.replicators[index];
        replicator.applied = Some(schema);
        replicator.is_dirty = true;
        self.table.record_kept_deletes(index);
        let table = self.table.get_load_table().clone();
        let steps = actions.into_iter().map(|action| Step {
            table: table.clone(),
            action,
        });
        self.change_table(steps).await?;
        self.table.bind(index);
        Ok(())
    }

    /// Rows that were there first are deleted only if the signature shows that they came from the same source rows.
    async fn choose_first_scan(&mut self, index: usize, schema: &TableSchema) -> Result<SnapshotProgress> {
        if !self
            .catalog
            .has_rows(&self.table.build_lookup(index, schema, Search::for_any_row()))
            .await?
        {
            return Ok(SnapshotProgress::copying());
        }
        let rereads_whole_log = self.table.context.pipeline.source.startup == Startup::Earliest;
        let has_kept_rows = self.table.record.history.contains(&self.table.replicators[index].table);
        if rereads_whole_log && !has_kept_rows && !self.table.is_starting_over(index) {
            let reason = format!(
                "{} has rows that the log would take back to older versions",
                self.table.name
            );
            self.table.check_source_is_readable(index, reason)?;
        }
        let may_sweep = self.table.get_consent(index) == Consent::Given || self.table.is_signed_for_current_sources();
        let is_uncopied = self.table.skips_first_copy(index);
        if is_uncopied && !may_sweep {
            // With no copy there is no orphan check, so the rows stay protected until a repair has checked them.
            self.table.record_history(index);
        }
        Ok(if may_sweep {
            SnapshotProgress::sweeping()
        } else {
            SnapshotProgress::after_orphan_check()
        })
    }

    async fn create(&mut self, layout: &Layout) -> Result<()> {
        // Saved first, so that after a crash the table is known even if its source table is gone. Until it is known to
        // be the replicator's, any rows in it get an orphan check.
        for (index, replicator) in self.table.replicators.iter().enumerate() {
            let is_recopied = replicator.applied.is_some() && self.table.can_read_source();
            let is_copied = is_recopied || !self.table.skips_first_copy(index);
            let record = replicator
                .schema()
                .filter(|_| is_copied)
                .map(|schema| ReplicatorRecord {
                    schema: schema.clone(),
                    scan: Some(SnapshotProgress::after_orphan_check()),
                    alignment: Alignment::ColumnsOnly,
                    skips_unchanged_rows: false,
                });
            if record.is_some() || replicator.applied.is_some() {
                self.table.context.store.stage([Change::Replicator(
                    self.table.name.clone(),
                    replicator.table.clone(),
                    record,
                )]);
            }
        }
        self.save_table().await?;
        self.create_signed_table(self.table.get_load_table(), layout).await?;
        self.load_description().await?;
        self.claim_table().await?;
        if self.table.ownership == Ownership::User {
            // Someone made the table first.
            self.table
                .replicators
                .iter_mut()
                .for_each(TableReplicator::forget_target);
            self.table.detach_replicators();
            return Ok(());
        }
        self.table.record.own_columns = layout.collect_names();
        self.fill(None).await
    }

    /// The old table stays as it is, for readers, until the new one has been filled.
    pub(super) async fn rebuild(&mut self, layout: &Layout, _proof: OwnershipProof) -> Result<()> {
        let staging_table = self.table.name.generate_staging_name();
        // If this is as far as we get, the next start removes the new table.
        self.table.record.steps.push_back(Step {
            table: staging_table.clone(),
            action: Action::DropTable,
        });
        self.save_table().await?;
        self.create_signed_table(&staging_table, layout).await?;
        let record = &mut self.table.record;
        record.steps.clear();
        record.own_columns = layout.collect_names();
        let abandoned = record.staging_table.replace(staging_table);
        self.load_description().await?;
        self.fill(abandoned.map(|table| Step {
            table,
            action: Action::DropTable,
        }))
        .await
    }

    async fn create_signed_table(&self, table: &DorisTable, layout: &Layout) -> Result<()> {
        let pipeline = &self.table.context.pipeline;
        let estimated_bytes =
            estimate_table_size(pipeline, &**self.source.lock().await, &self.table.list_feeders()).await?;
        let signature = self.table.build_signature(&layout.collect_names(), None);
        self.lease.check_unexpired()?;
        self.catalog
            .create(table, layout, &signature, pipeline, estimated_bytes)
            .await
    }

    /// Starts copying every source table into a Doris table that was just made.
    async fn fill(&mut self, step: Option<Step>) -> Result<()> {
        for index in 0..self.table.replicators.len() {
            let Some(schema) = self.table.replicators[index].schema().cloned() else {
                self.table.replicators[index].lower_alignment(Alignment::Unknown);
                continue;
            };
            let is_repair = self.table.replicators[index].applied.is_some();
            self.table.context.status.repairs.inc_by(is_repair.into());
            self.table.start_copy(index, SnapshotProgress::copying());
            let replicator = &mut self.table.replicators[index];
            replicator.applied = Some(schema);
            replicator.encoder = None;
            replicator.is_stale = true;
            self.table.defer(index);
            self.table.record_kept_deletes(index);
        }
        self.change_table(step).await
    }
}

fn describe_repair_reason(replicator: &TableReplicator, target: &DorisTable) -> String {
    if replicator.is_aligned() {
        "its rows have changed with no row events, as when a new column gets values or a transform rule changes".into()
    } else {
        format!("{target} must be copied again, since it may no longer hold what the saved state says")
    }
}

/// Whether the key has other columns, or other types while a copy holds bounds of the old ones.
fn is_rekeyed(replicator: &TableReplicator, new: &TableSchema) -> bool {
    let key = |schema: &TableSchema| {
        let columns = schema.key.iter().map(|&index| &schema.columns[index]);
        columns
            .map(|column| (column.id, replicator.planner.is_copying().then_some(column.kind)))
            .collect::<Vec<_>>()
    };
    replicator.applied.as_deref().is_some_and(|old| key(old) != key(new))
}
