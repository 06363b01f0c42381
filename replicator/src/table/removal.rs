//! What may be removed from a table.

use super::TargetTable;
use crate::config::ChangeKind;
use crate::model::TableSchema;
use crate::sink::plan::find_successor;
use crate::sink::{Consent, Layout, OrphanPolicy, Ownership, RemovalGuard};

impl TargetTable {
    /// `None` if the table is not there.
    pub fn build_guard(&self) -> Option<RemovalGuard<'_>> {
        // A stream holds only what the pipeline has sent to it, and has no column that could be dropped.
        static NO_COLUMNS: Layout = Layout { columns: Vec::new() };
        let (layout, ownership) = if self.has_changelog() {
            (&NO_COLUMNS, Ownership::Pipeline)
        } else {
            (self.get_layout()?, self.ownership)
        };
        Some(RemovalGuard {
            pipeline: &self.context.pipeline,
            layout,
            ownership,
            own_columns: &self.record.own_columns,
            history: &self.record.history,
        })
    }

    pub fn get_consent(&self, index: usize) -> Consent {
        let is_requested = self.get_copy_request(index).is_some();
        if is_requested { Consent::Given } else { Consent::Absent }
    }

    pub fn decide_orphan_policy(&self, index: usize) -> OrphanPolicy {
        let table = &self.replicators[index].table;
        let guard = self.build_guard();
        guard.map_or(OrphanPolicy::Keep, |guard| {
            guard.decide_orphan_policy(table, self.get_consent(index))
        })
    }

    /// Whether one source table's rows in Doris cannot be told from those of the others.
    pub fn has_indistinct_rows(&self) -> bool {
        !self.has_changelog() && !self.get_layout().is_some_and(Layout::has_shard) && self.is_shared()
    }

    /// The file asks for these columns to be dropped, and there is no proof that allows it.
    pub fn warn_of_undropped_columns(&self, index: usize, new: &TableSchema) {
        let (Some(guard), Some(old)) = (self.build_guard(), &self.replicators[index].applied) else {
            return;
        };
        if self.context.pipeline.schema_changes.skips(ChangeKind::DropColumn) || self.is_shared() {
            return;
        }
        for column in &old.columns {
            let is_dropped = find_successor(old, column, new).is_none() && guard.layout.column(&column.name).is_some();
            if is_dropped && guard.prove_column(&column.name).is_none() {
                let reason = if guard.is_own_column(&column.name) {
                    "the table keeps history"
                } else {
                    "the replicator did not make it"
                };
                tracing::warn!(
                    "column {} was dropped at the source, and stays in {}, because {reason}",
                    column.name,
                    self.name
                );
            }
        }
    }
}
