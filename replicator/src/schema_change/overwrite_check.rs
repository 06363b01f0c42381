//! A load replaces whole rows, so a copy would erase the values of columns that the source does not have: those that
//! the user has filled, and those that the file kept after the source dropped them.

use super::TableTask;
use crate::config::ChangeKind;
use crate::model::{Fill, Result, TableSchema};
use crate::sink::plan::find_predecessor;
use crate::sink::{Lookup, same_name};
use crate::snapshot::Search;

impl TableTask<'_> {
    /// Before a copy: stops if it would overwrite a value in a column that no source table feeds.
    pub(super) async fn check_foreign_columns(&self, index: usize, schema: &TableSchema) -> Result<()> {
        let Some(guard) = self.table.build_guard().filter(|_| !self.table.may_overwrite(index)) else {
            return Ok(());
        };
        let replicators = &self.table.replicators;
        let fed_by = self.table.list_feeders();
        let old = replicators[index].get_baseline();
        for name in guard.list_foreign_columns(&fed_by) {
            let is_still_fed = old.is_some_and(|old| self.table.is_renamed_away(old, schema, name));
            if !is_still_fed && self.is_filled(index, schema, name).await? {
                return Err(self.table.describe_overwrite(index, name));
            }
        }
        Ok(())
    }

    /// Whether a column that is new at the source already has values in Doris, which a repair must then replace. It is
    /// a stop, unless they are only those of its namesake that the source has just dropped under an explicit `evolve`.
    pub(super) async fn check_reused_columns(&self, index: usize, schema: &TableSchema) -> Result<bool> {
        let replicator = &self.table.replicators[index];
        let (Some(guard), Some(old)) = (self.table.build_guard(), replicator.applied.as_deref()) else {
            return Ok(false);
        };
        let policy = &self.table.context.pipeline.schema_changes;
        let is_mirror = policy.is_explicit_mirror() && !policy.skips(ChangeKind::DropColumn);
        let mut has_stale_column = false;
        for column in schema
            .columns
            .iter()
            .filter(|column| !guard.is_own_column(&column.name))
        {
            let was_fed = old
                .columns
                .iter()
                .any(|old_column| same_name(&old_column.name, &column.name));
            let is_reused = match replicator.get_baseline() {
                Some(old) => {
                    find_predecessor(old, schema, column).is_none()
                        && !self.table.is_renamed_away(old, schema, &column.name)
                }
                None => !was_fed,
            };
            if is_reused && self.is_filled(index, schema, &column.name).await? {
                let may_overwrite = (was_fed && is_mirror) || self.table.may_overwrite(index);
                if !may_overwrite {
                    return Err(self.table.describe_overwrite(index, &column.name));
                }
                has_stale_column = true;
            }
        }
        Ok(has_stale_column)
    }

    /// Whether `schema` only adds nullable columns in which the source table's rows have no values in Doris, as when
    /// another shard has added them first.
    pub(super) async fn adds_only_empty_columns(&self, index: usize, schema: &TableSchema) -> Result<bool> {
        let (Some(old), Some(layout)) = (self.table.replicators[index].get_baseline(), self.table.get_layout()) else {
            return Ok(false);
        };
        for column in &schema.columns {
            let present = layout.column(&column.name);
            let is_unaffected = match find_predecessor(old, schema, column) {
                Some(predecessor) => same_name(&predecessor.name, &column.name) && present.is_some(),
                None => {
                    let has_default = present.is_some_and(|present| present.default.is_some());
                    column.fill == Fill::Null && !has_default && !self.is_filled(index, schema, &column.name).await?
                }
            };
            if !is_unaffected {
                return Ok(false);
            }
        }
        Ok(old.lineage == schema.lineage)
    }

    async fn is_filled(&self, index: usize, schema: &TableSchema, column_name: &str) -> Result<bool> {
        let layout = self.table.get_layout();
        let Some(layout) = layout else { return Ok(false) };
        let Some(filter) = layout.column(column_name).and_then(Lookup::build_filled_condition) else {
            return Ok(false);
        };
        let any_row = self.table.build_lookup(index, schema, Search::for_any_row());
        let lookup = Lookup {
            key: layout.key().cloned().collect(),
            source_types: Vec::new(),
            filter: Some(filter),
            limit: 1,
            ..any_row
        };
        self.catalog.has_rows(&lookup).await
    }
}
