//! A user's `CREATE TABLE` for Doris, and the copy of it that a run executes.

use std::ops::Range;

use cdcbench_checker::TableName;
use cdcbench_reports::history::{Override, OverrideKind};

use super::{ScriptStatement, SqlProperties, format_properties};
use crate::input::BadInput;
use crate::stages::adapter::{BindRequest, SqlStatement, SqlToken, format_name};
use crate::stages::overrides::build_override;

pub(super) const REPLICA_COUNT_KEY: &str = "replication_num";
pub(super) const ALLOCATION_KEY: &str = "replication_allocation";
/// The properties that name no resource, storage policy or other table.
const PORTABLE_KEYS: [&str; 16] = [
    "bloom_filter_columns",
    "compaction_policy",
    "compression",
    "disable_auto_compaction",
    "enable_mow_light_delete",
    "enable_single_replica_compaction",
    "enable_unique_key_merge_on_write",
    "estimate_partition_size",
    "function_column.sequence_col",
    "function_column.sequence_type",
    "group_commit_data_bytes",
    "group_commit_interval_ms",
    "inverted_index_storage_format",
    "light_schema_change",
    "storage_format",
    "store_row_column",
];

pub(in crate::stages) struct TableDefinition {
    /// As the file has it, without the run's prefix.
    pub name: TableName,
    pub columns: Vec<ColumnDefinition>,
    pub model: TableModel,
    pub key: Vec<String>,
    pub properties: SqlProperties,
    pub(super) statement: ScriptStatement,
    name_range: Range<usize>,
    /// From `PROPERTIES` to its closing parenthesis. Without one, it is empty and at the end.
    properties_range: Range<usize>,
}

pub(in crate::stages) struct ColumnDefinition {
    pub name: String,
    /// In upper case.
    pub type_name: String,
    /// The first number in parentheses after the type.
    pub type_argument: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::stages) enum TableModel {
    Unique,
    Duplicate,
    Aggregate,
}

impl TableDefinition {
    pub fn read(statement: ScriptStatement) -> Result<Self, BadInput> {
        let sql = &statement.sql;
        let name_index = if sql.has_keywords_at(2, &["IF", "NOT", "EXISTS"]) {
            5
        } else {
            2
        };
        let (name, name_range) = statement.read_table_name(name_index)?;
        let column_list = sql.find_parenthesized(name_range.end).unwrap_or_default();
        let column_items = sql.split_list(column_list).into_iter();
        let columns = column_items.filter_map(|item| read_column(sql, item.start)).collect();
        let (model, key) = read_key(sql);
        let (properties, properties_range) = match sql.find_keywords(&["PROPERTIES"]) {
            Some(index) => {
                let (properties, list) = statement.read_property_list(index)?;
                (properties, index - 1..list.end + 1)
            }
            None => (SqlProperties::new(), sql.tokens.len()..sql.tokens.len()),
        };
        Ok(Self {
            name,
            columns,
            model,
            key,
            properties,
            statement,
            name_range,
            properties_range,
        })
    }

    pub fn is_key_column(&self, name: &str) -> bool {
        self.key.iter().any(|key| key.eq_ignore_ascii_case(name))
    }

    /// The statements that create the table and its database under the run's names. Each can be repeated.
    pub fn rebind(&self, request: &BindRequest, overrides: &mut Vec<Override>) -> Result<[String; 2], BadInput> {
        self.check_self_contained()?;
        let name = request.rebind_target_name(&self.name);
        let replica_count = request.binding.doris.replicas;
        let properties = rebind_table_properties(&self.name.to_string(), &self.properties, replica_count, overrides);
        let properties_clause = if properties.is_empty() {
            String::new()
        } else {
            format!("PROPERTIES {}", format_properties(&properties))
        };
        let creation = self.statement.sql.replace_ranges(vec![
            (2..self.name_range.end, format!("IF NOT EXISTS {}", format_name(&name))),
            (self.properties_range.clone(), properties_clause),
        ]);
        let database = crate::engine::Engine::Mysql.quote(&name.schema);
        Ok([format!("CREATE DATABASE IF NOT EXISTS {database}"), creation])
    }

    /// Any other form can name a server or a table outside the run.
    fn check_self_contained(&self) -> Result<(), BadInput> {
        let sql = &self.statement.sql;
        let is_external = sql
            .find_keywords(&["ENGINE"])
            .is_some_and(|index| !sql.has_keywords_at(index + 1, &["OLAP"]));
        let has_query = sql.find_keywords(&["AS"]).or(sql.find_keywords(&["SELECT"])).is_some();
        let has_trailing_clause = self.properties_range.end < sql.tokens.len();
        if self.columns.is_empty() || is_external || has_query || has_trailing_clause {
            return Err(self.statement.describe_problem(&format!(
                "a run creates only OLAP tables that list their columns and end with PROPERTIES; write `{}` as SHOW \
                 CREATE TABLE prints it",
                self.name
            )));
        }
        Ok(())
    }
}

/// The properties of a table in a run. `owner` names the file's table or database in an override.
pub(in crate::stages) fn rebind_table_properties(
    owner: &str,
    file_properties: &SqlProperties,
    replica_count: Option<u32>,
    overrides: &mut Vec<Override>,
) -> SqlProperties {
    let mut properties = SqlProperties::new();
    properties.extend(replica_count.map(|count| (REPLICA_COUNT_KEY.to_owned(), count.to_string())));
    for (key, value) in file_properties {
        let is_replication = key == REPLICA_COUNT_KEY || key == ALLOCATION_KEY;
        let is_partitioning = key.starts_with("dynamic_partition.") && !key.contains("replication");
        let is_portable = PORTABLE_KEYS.contains(&key.as_str()) || (is_partitioning && !key.contains("storage"));
        if is_portable || (is_replication && replica_count.is_none()) {
            properties.insert(key.clone(), value.clone());
        } else if properties.get(key) != Some(value) {
            let reason = if is_replication {
                "the run's Doris has its own number of backends"
            } else {
                "it may refer to the file's own cluster"
            };
            let values = [Some(value.clone()), properties.get(key).cloned()];
            let qualified_key = format!("{key} of {owner}");
            overrides.push(build_override(&qualified_key, values, OverrideKind::Behavior, reason));
        }
    }
    properties
}

/// `None` for an index.
fn read_column(sql: &SqlStatement, index: usize) -> Option<ColumnDefinition> {
    if sql.has_keywords_at(index, &["INDEX"]) {
        return None;
    }
    let type_argument = match sql.tokens.get(index + 3) {
        Some(SqlToken::Number(digits)) if sql.has_symbol_at(index + 2, "(") => digits.parse().ok(),
        _ => None,
    };
    Some(ColumnDefinition {
        name: sql.tokens.get(index)?.get_name()?.to_owned(),
        type_name: sql.tokens.get(index + 1)?.get_name()?.to_uppercase(),
        type_argument,
    })
}

/// A table that states no model is a duplicate table.
fn read_key(sql: &SqlStatement) -> (TableModel, Vec<String>) {
    const MODELS: [(&str, TableModel); 3] = [
        ("UNIQUE", TableModel::Unique),
        ("AGGREGATE", TableModel::Aggregate),
        ("DUPLICATE", TableModel::Duplicate),
    ];
    for (keyword, model) in MODELS {
        if let Some(index) = sql.find_keywords(&[keyword, "KEY"]) {
            let list = sql.find_parenthesized(index).unwrap_or_default();
            let names = sql.tokens[list].iter().filter_map(SqlToken::get_name);
            return (model, names.map(str::to_owned).collect());
        }
    }
    (TableModel::Duplicate, Vec::new())
}
