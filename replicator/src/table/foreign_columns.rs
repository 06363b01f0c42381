//! Columns of a table that the source does not feed, and whether a copy may overwrite them.

use super::TargetTable;
use crate::config::ChangeKind;
use crate::model::{CauseKind, Error, TableSchema};
use crate::sink::plan::find_predecessor;
use crate::sink::{Ownership, same_name};
use crate::state::CopyRequest;

impl TargetTable {
    /// Whether the column that has this name in Doris is about to get another.
    pub fn is_renamed_away(&self, old: &TableSchema, new: &TableSchema, name: &str) -> bool {
        let mut predecessors = new
            .columns
            .iter()
            .filter_map(|column| find_predecessor(old, new, column));
        !self.context.pipeline.schema_changes.skips(ChangeKind::RenameColumn)
            && predecessors.any(|column| same_name(&column.name, name))
    }

    /// In a joint table, which pipeline added a column is not known, and each overwrites only its own rows.
    pub fn may_overwrite(&self, index: usize) -> bool {
        let keeps_columns = self.context.pipeline.schema_changes.skips(ChangeKind::DropColumn);
        self.get_copy_request(index) == Some(CopyRequest::CopyAgain)
            || (self.ownership == Ownership::Joint && !keeps_columns)
    }

    pub fn describe_overwrite(&self, index: usize, column_name: &str) -> Error {
        let table = &self.replicators[index].table;
        let cause = format!(
            "it must be copied, which would overwrite column {column_name} of {}, whose values the source does not have",
            self.name
        );
        let remediation = format!(
            "save those values elsewhere, and then drop the column in Doris or start once with --copy-again {table}"
        );
        Error::table(table, CauseKind::ProtectedData, cause, remediation)
    }
}
