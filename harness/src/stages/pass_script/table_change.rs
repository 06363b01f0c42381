//! The statements of a pass that act on a whole table.

use cdcbench_checker::TableName;

use crate::engine::Engine;
use crate::input::BadInput;
use crate::stages::adapter::{BindRequest, format_name};
use crate::stages::doris_sql::ScriptStatement;

pub(super) struct TableChange {
    pub table: TableName,
    pub action: TableAction,
}

pub(super) enum TableAction {
    CreateLike { model: TableName, if_not_exists: bool },
    Truncate,
    Drop { if_exists: bool },
    Rename { new_name: String },
    Replace { replacement: String, swaps: bool },
}

impl TableChange {
    /// `None` for a statement of another kind, or with a clause that is not read here.
    pub fn read(statement: &ScriptStatement) -> Result<Option<Self>, BadInput> {
        let sql = &statement.sql;
        let has_condition = sql.has_keywords_at(2, &["IF"]);
        let condition_end = sql.find_keywords(&["EXISTS"]).filter(|_| has_condition);
        if !sql.has_keywords_at(1, &["TABLE"]) {
            return Ok(None);
        }
        let (table, name_range) = statement.read_table_name(condition_end.unwrap_or(2))?;
        let index = name_range.end;
        let is_followed_by = |keywords: &[&str]| sql.has_keywords_at(index, keywords);
        let skip_force = |index: usize| index + usize::from(sql.has_keywords_at(index, &["FORCE"]));

        let (action, end_index) = if sql.starts_with(&["CREATE"]) && is_followed_by(&["LIKE"]) {
            let (model, range) = statement.read_table_name(index + 1)?;
            let if_not_exists = has_condition;
            (TableAction::CreateLike { model, if_not_exists }, range.end)
        } else if sql.starts_with(&["TRUNCATE"]) {
            (TableAction::Truncate, skip_force(index))
        } else if sql.starts_with(&["DROP"]) {
            let if_exists = has_condition;
            (TableAction::Drop { if_exists }, skip_force(index))
        } else if sql.starts_with(&["ALTER"]) && is_followed_by(&["RENAME"]) {
            let new_name = statement.read_table_name(index + 1)?.0.name;
            (TableAction::Rename { new_name }, index + 2)
        } else if sql.starts_with(&["ALTER"]) && is_followed_by(&["REPLACE", "WITH", "TABLE"]) {
            read_replacement(statement, index + 3)?
        } else {
            return Ok(None);
        };
        Ok((end_index == sql.tokens.len()).then_some(Self { table, action }))
    }

    /// The name that the rows of `table` have after this, if it changes.
    pub fn find_new_name(&self, table: &TableName) -> Option<TableName> {
        let name_sibling = |name: &str| TableName::new(&self.table.schema, name);
        match &self.action {
            TableAction::Rename { new_name } if self.table == *table => Some(name_sibling(new_name)),
            TableAction::Replace { replacement, .. } if name_sibling(replacement) == *table => Some(self.table.clone()),
            _ => None,
        }
    }

    /// The statement under the run's names.
    pub fn format_statement(&self, request: &BindRequest) -> String {
        let format_table = |table| format_name(&request.rebind_target_name(table));
        let table = format_table(&self.table);
        match &self.action {
            TableAction::CreateLike { model, if_not_exists } => {
                let condition = if *if_not_exists { "IF NOT EXISTS " } else { "" };
                format!("CREATE TABLE {condition}{table} LIKE {}", format_table(model))
            }
            TableAction::Truncate => format!("TRUNCATE TABLE {table}"),
            // FORCE keeps the table out of the cluster's recycle bin.
            TableAction::Drop { if_exists: true } => format!("DROP TABLE IF EXISTS {table} FORCE"),
            TableAction::Drop { if_exists: false } => format!("DROP TABLE {table} FORCE"),
            TableAction::Rename { new_name } => format!("ALTER TABLE {table} RENAME {}", Engine::Mysql.quote(new_name)),
            TableAction::Replace { replacement, swaps } => format!(
                "ALTER TABLE {table} REPLACE WITH TABLE {} PROPERTIES ('swap' = '{swaps}')",
                Engine::Mysql.quote(replacement)
            ),
        }
    }
}

/// `name_index` is that of the replacement's name. Also returns the index after what it has read.
fn read_replacement(statement: &ScriptStatement, name_index: usize) -> Result<(TableAction, usize), BadInput> {
    let replacement = statement.read_table_name(name_index)?.0.name;
    let mut end_index = name_index + 1;
    let mut swaps = true;
    if statement.sql.has_keywords_at(end_index, &["PROPERTIES"]) {
        let (properties, list) = statement.read_property_list(end_index + 1)?;
        swaps = properties
            .get("swap")
            .is_none_or(|value| value.eq_ignore_ascii_case("true"));
        end_index = list.end + 1;
    }
    Ok((TableAction::Replace { replacement, swaps }, end_index))
}
