//! Planning how a table comes to fit a source table's schema, and starting the copy that this calls for.

use std::sync::Arc;

use super::TargetTable;
use super::planning::{TargetContext, TargetPlan};
use super::replicator::RowEncoder;
use crate::config::Startup;
use crate::model::{Result, TableSchema};
use crate::sink::plan::same_shape;
use crate::sink::{self, Consent, Encoder, Layout};
use crate::snapshot::{SnapshotPlanner, SnapshotProgress};
use crate::state::Alignment;
use crate::transform;

impl TargetTable {
    pub fn is_shared(&self) -> bool {
        let sink = &self.context.pipeline.sink;
        sink.shard_name.is_some()
            || self.may_hold_unseen_shards()
            || self.may_get_later_shards()
            || self.get_layout().is_some_and(Layout::has_shard)
            || self
                .replicators
                .iter()
                .filter(|replicator| replicator.is_feeding())
                .nth(1)
                .is_some()
    }

    /// The schemas of the source tables that feed a target.
    pub fn list_feeders(&self) -> Vec<&TableSchema> {
        self.replicators
            .iter()
            .filter_map(|replicator| replicator.schema().map(|schema| &**schema))
            .collect()
    }

    pub fn plan_target(&self, index: usize, schema: &TableSchema) -> Result<TargetPlan> {
        let context = TargetContext {
            pipeline: &self.context.pipeline,
            target: &self.name,
            existing: self.build_guard(),
            is_shared: self.is_shared(),
            feeders: self.list_feeders(),
        };
        context.plan(self.replicators[index].get_baseline(), schema)
    }

    /// Lets rows through with no question to Doris, if the table is known to fit `schema` as it is.
    pub fn bind_if_unchanged(&mut self, index: usize, schema: &Arc<TableSchema>) -> bool {
        self.record_kept_deletes(index);
        let replicator = &self.replicators[index];
        let is_unchanged = replicator.alignment == Alignment::Exact
            && !replicator.needs_repair
            && replicator
                .applied
                .as_ref()
                .is_some_and(|applied| same_shape(applied, schema))
            && self.is_table_ready()
            && matches!(self.plan_target(index, schema), Ok(TargetPlan::Alter { actions, repair: false }) if actions.is_empty());
        if is_unchanged {
            let replicator = &mut self.replicators[index];
            replicator.is_dirty |= replicator.applied.as_ref() != Some(schema);
            replicator.applied = Some(schema.clone());
            self.stage_replicators();
            self.bind(index);
        }
        is_unchanged
    }

    pub fn start_copy(&mut self, index: usize, scan: SnapshotProgress) {
        let is_first_copy = self.replicators[index].applied.is_none();
        let is_skipped = !self.can_read_source() || (is_first_copy && self.skips_first_copy(index));
        let replicator = &mut self.replicators[index];
        let scan = if self.context.pipeline.sink.applies_deletes {
            scan
        } else {
            SnapshotProgress::copying()
        };
        replicator.planner = SnapshotPlanner::new((!is_skipped).then_some(scan));
        replicator.alignment = Alignment::Exact;
        replicator.skips_unchanged_rows = false;
        replicator.needs_repair = false;
        replicator.is_dirty = true;
    }

    pub fn start_repair(&mut self, index: usize) {
        if !self.can_read_source() {
            return self.start_copy(index, SnapshotProgress::copying());
        }
        let consent = self.get_consent(index);
        let pipeline = &self.context.pipeline;
        let name = &self.replicators[index].table;
        let is_misaligned = self.replicators[index].alignment != Alignment::Exact;
        let is_requested = is_misaligned && (consent == Consent::Given || pipeline.source.startup == Startup::Snapshot);
        if is_requested {
            tracing::info!("copying {name} again");
        } else {
            tracing::info!("repairing {name}, whose rows may have changed with no row events");
            self.context.status.repairs.inc();
        }
        let keeps_orphans = self.decide_orphan_policy(index).skips_sweep();
        if keeps_orphans && pipeline.sink.applies_deletes {
            tracing::warn!("this copy deletes no row of {name}, since Doris may hold rows that the file asks to keep");
        }
        let replicator = &mut self.replicators[index];
        // After a schema change, the bounds of a pass under way may mean something else.
        let has_valid_bounds = !is_misaligned && replicator.schema() == replicator.applied.as_ref();
        if has_valid_bounds && replicator.planner.repeat() {
            replicator.needs_repair = false;
            replicator.is_dirty = true;
            return;
        }
        let scan = if consent == Consent::Given {
            SnapshotProgress::sweeping()
        } else {
            replicator.planner.repair_scan()
        };
        self.start_copy(index, scan);
    }

    /// Lets the table replicator write rows for the layout as it is now. If the table has vanished, the table replicator stays stale.
    pub fn bind(&mut self, index: usize) {
        let pipeline = &self.context.pipeline;
        let replicator = &mut self.replicators[index];
        let (Some(schema), Some(description)) = (replicator.schema(), &self.description) else {
            return;
        };
        let layout = &description.layout;
        let sink = pipeline.sink.get_doris().expect("only a Doris table has a description");
        let rules = sink::Rules {
            max_string_bytes: sink.max_string_bytes,
            full_deletes: sink.allows_sequence_column,
            release: self.context.release,
        };
        let shard = layout
            .has_shard()
            .then(|| transform::shard(pipeline, &replicator.table));
        let encoder = Encoder::new(schema, layout, shard.as_deref(), rules);
        self.load_columns.extend(encoder.columns().iter().cloned());
        self.load_columns
            .retain(|name| layout.columns.iter().any(|column| column.name == *name));
        replicator.bind(RowEncoder::Doris(encoder), layout.has_shard());
    }
}
