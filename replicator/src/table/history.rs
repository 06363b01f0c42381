//! Recording where Doris holds rows and columns that the source has deleted, because the pipeline file keeps them.
//! Doris has their only copy, so the record outlives the option that kept them.

use super::TargetTable;
use crate::config::ChangeKind;
use crate::model::TableSchema;
use crate::sink::plan::find_successor;
use crate::sink::same_name;

impl TargetTable {
    pub fn record_history(&mut self, index: usize) {
        let replicator = &mut self.replicators[index];
        if !self.record.history.contains(&replicator.table) {
            self.record.history.insert(replicator.table.clone());
            self.stage_table();
        }
    }

    /// Whether the file leaves rows in Doris that the source lacks: deleted ones, or other pipelines'.
    fn keeps_orphans(&self, index: usize) -> bool {
        let sink = &self.context.pipeline.sink;
        let mapping = self.replicators[index].transform();
        let has_unseen_shards = self.description.is_some() && self.may_hold_unseen_shards();
        !sink.applies_deletes
            || mapping.is_some_and(|mapping| mapping.soft_delete || mapping.filters_on_event())
            || (has_unseen_shards && self.has_indistinct_rows())
    }

    pub fn record_kept_deletes(&mut self, index: usize) {
        if self.keeps_orphans(index) {
            self.record_history(index);
        }
    }

    /// The log has truncated, dropped or replaced the source table. This holds whether or not Doris has loaded so far.
    pub fn record_skipped_removal(&mut self, index: usize, kind: ChangeKind) {
        let replicator = &self.replicators[index];
        let is_news = replicator.applied.is_some() && !self.record.history.contains(&replicator.table);
        if is_news && self.context.pipeline.schema_changes.skips(kind) {
            self.record_history(index);
            // The table's signature says so too.
            self.replicators[index].is_stale = true;
            self.defer(index);
        }
    }

    /// A sweep has left no row that the source lacks.
    pub fn clear_history(&mut self, index: usize) {
        if self.keeps_orphans(index) || self.has_indistinct_rows() {
            return;
        }
        let has_shard = self.get_layout().is_some_and(|layout| layout.has_shard());
        let swept_table = &self.replicators[index].table;
        let count_before = self.record.history.len();
        self.record.history.retain(|table| has_shard && table != swept_table);
        if self.record.history.len() < count_before {
            self.stage_table();
        }
    }

    /// A column that stays after the source has dropped or renamed it is no longer the replicator's to remove.
    pub fn record_kept_columns(&mut self, index: usize, new: &TableSchema) {
        let policy = &self.context.pipeline.schema_changes;
        let Some(old) = self.replicators[index].get_baseline() else {
            return;
        };
        for (column_index, column) in old.columns.iter().enumerate() {
            let is_kept = match find_successor(old, column, new) {
                None => policy.skips(ChangeKind::DropColumn),
                Some(successor) => {
                    !same_name(&successor.name, &column.name)
                        && !old.key.contains(&column_index)
                        && policy.skips(ChangeKind::RenameColumn)
                }
            };
            if is_kept {
                self.record.own_columns.remove(&column.name.to_lowercase());
            }
        }
    }
}
