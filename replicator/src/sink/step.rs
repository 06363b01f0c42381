//! One statement of a schema change. Steps are saved before they run, so a restart finishes them.

use super::{ColumnAttributes, DorisColumn, DorisTable, Layout, Release, SHARD_COLUMN, sql};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Step {
    pub table: DorisTable,
    pub action: Action,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    AddColumn(DorisColumn),
    DropColumn(String),
    RenameColumn {
        from: String,
        to: String,
    },
    ModifyColumn(DorisColumn),
    CreateLike(DorisTable),
    /// This table takes the place of the named one, and loses its own name, so a late duplicate fails.
    Replace(DorisTable),
    DropTable,
    DeleteShard(String),
}

impl Action {
    /// Whether a repair has the same result as the added column's default, or as the empty copy of a table.
    pub fn only_saves_repair(&self) -> bool {
        matches!(
            self,
            Self::AddColumn(DorisColumn { default: Some(_), .. }) | Self::CreateLike(_)
        )
    }

    /// The name, in lower case, that a column loses by this action.
    pub fn get_vacated_column(&self) -> Option<String> {
        match self {
            Self::DropColumn(name) | Self::RenameColumn { from: name, .. } => Some(name.to_lowercase()),
            _ => None,
        }
    }
}

impl Step {
    /// The table from which the step removes something.
    pub fn get_diminished_table(&self) -> Option<&DorisTable> {
        match &self.action {
            Action::Replace(replaced) => Some(replaced),
            Action::DropColumn(_) | Action::DropTable | Action::DeleteShard(_) => Some(&self.table),
            Action::AddColumn(_) | Action::RenameColumn { .. } | Action::ModifyColumn(_) | Action::CreateLike(_) => {
                None
            }
        }
    }

    /// The statement for any release, without the attributes of a modified column.
    pub fn sql(&self) -> String {
        self.format_statement(Release::Unknown, &ColumnAttributes::default())
    }

    /// `attributes` are those that a modified column has now.
    pub fn format_statement(&self, release: Release, attributes: &ColumnAttributes) -> String {
        let table = sql::table(&self.table);
        match &self.action {
            Action::AddColumn(column) => format!("ALTER TABLE {table} ADD COLUMN {}", sql::definition(column)),
            Action::DropColumn(name) => format!("ALTER TABLE {table} DROP COLUMN {}", sql::name(name)),
            Action::RenameColumn { from, to } => {
                format!(
                    "ALTER TABLE {table} RENAME COLUMN {} {}",
                    sql::name(from),
                    sql::name(to)
                )
            }
            Action::ModifyColumn(column) => {
                let definition = sql::repeat_definition(column, release);
                format!(
                    "ALTER TABLE {table} MODIFY COLUMN {definition}{}",
                    attributes.format_clauses(column)
                )
            }
            Action::CreateLike(model) => format!("CREATE TABLE IF NOT EXISTS {table} LIKE {}", sql::table(model)),
            Action::Replace(old) => {
                // Earlier releases have no FORCE here, and never put the replaced table in the recycle bin.
                let force = if release == Release::V4OrLater { " FORCE" } else { "" };
                let old = sql::table(old);
                let new = sql::name(&self.table.table);
                format!("ALTER TABLE {old} REPLACE WITH TABLE {new} PROPERTIES ('swap' = 'false'){force}")
            }
            Action::DropTable if self.table.is_staging() => format!("DROP TABLE IF EXISTS {table} FORCE"),
            // It goes to the recycle bin, from which the user can recover it.
            Action::DropTable => format!("DROP TABLE IF EXISTS {table}"),
            Action::DeleteShard(shard) => {
                format!(
                    "DELETE FROM {table} WHERE {} = {}",
                    sql::name(SHARD_COLUMN),
                    sql::text(shard)
                )
            }
        }
    }

    /// Whether the catalog shows that nothing is left to do. `None` if it cannot show that.
    pub(super) fn is_done(&self, layout: Option<&Layout>) -> Option<bool> {
        let Some(layout) = layout else {
            return Some(!matches!(self.action, Action::CreateLike(_)));
        };
        Some(match &self.action {
            Action::AddColumn(column) => layout.column(&column.name).is_some(),
            Action::DropColumn(name) | Action::RenameColumn { from: name, .. } => layout.column(name).is_none(),
            Action::ModifyColumn(wanted) => layout
                .column(&wanted.name)
                .is_none_or(|column| column.kind.widened(&wanted.kind).as_ref() == Some(&column.kind)),
            Action::CreateLike(_) => true,
            Action::Replace(_) | Action::DropTable => false,
            Action::DeleteShard(_) => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_replaced_and_staging_tables_bypass_the_recycle_bin() {
        let table = DorisTable {
            database: "d".into(),
            table: "t".into(),
        };
        let staging_table = table.generate_staging_name();
        for (step_table, action, release, expected) in [
            (&staging_table, Action::Replace(table.clone()), Release::V4OrLater, true),
            (&staging_table, Action::Replace(table.clone()), Release::V3, false),
            (&staging_table, Action::Replace(table.clone()), Release::Unknown, false),
            (&staging_table, Action::DropTable, Release::V2, true),
            (&table, Action::DropTable, Release::V4OrLater, false),
        ] {
            let step = Step {
                table: step_table.clone(),
                action,
            };
            let statement = step.format_statement(release, &ColumnAttributes::default());
            assert_eq!(statement.ends_with(" FORCE"), expected, "{statement} on {release:?}");
        }
    }
}
