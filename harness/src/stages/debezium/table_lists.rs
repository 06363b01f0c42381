//! Debezium's include and exclude lists: moved into a run's databases, and evaluated for the contract.

use std::sync::Arc;

use cdcbench_checker::{TableFilter, TableName};
use cdcbench_reports::history::Override;

use super::flavor::Log;
use crate::input::BadInput;
use crate::model::Namespace;
use crate::stages::kafka_connect::Properties;
use crate::stages::pipeline_file::{Databases, Use, split_pattern};
use crate::stages::table_regex::{ListScope, NameFilter, convert_list, revert_list, swap_dots};

const DATABASE_KEYS: [&str; 2] = ["database.include.list", "database.exclude.list"];
const SCHEMA_KEYS: [&str; 2] = ["schema.include.list", "schema.exclude.list"];
const TABLE_KEYS: [&str; 2] = ["table.include.list", "table.exclude.list"];
/// In the pipeline file's syntax.
const ANY_NAME: &str = r"\.*";

/// Confines a binlog connector to the run's databases, as a pipeline file's `tables` is.
pub(super) fn move_databases(properties: &mut Properties, namespace: &Namespace) -> Result<Vec<Override>, BadInput> {
    let [database_include_key, database_exclude_key] = DATABASE_KEYS;
    let [table_include_key, table_exclude_key] = TABLE_KEYS;
    let read_patterns = |key: &str, scope| {
        properties
            .get(key)
            .map(|list| convert_list(key, scope, list))
            .transpose()
    };
    let included_databases = read_patterns(database_include_key, ListScope::Database)?;
    let excluded_databases = read_patterns(database_exclude_key, ListScope::Database)?;
    let included_tables = read_patterns(table_include_key, ListScope::Table)?;
    let excluded_tables = read_patterns(table_exclude_key, ListScope::Table)?;

    let mut overrides = Vec::new();
    let mut selected_databases = included_databases.unwrap_or_else(|| format!("{ANY_NAME}.{ANY_NAME}"));
    let mut databases = Databases::new(namespace, database_include_key, &selected_databases)?;
    let mut moved_list = revert_list(
        ListScope::Database,
        &databases.rewrite(&selected_databases, Use::Selector)?,
    );
    if let Some(patterns) = excluded_databases {
        // Debezium rejects an include list beside an exclude list, and the run needs the include list.
        let excluded = revert_list(ListScope::Database, &databases.rewrite(&patterns, Use::Selector)?);
        moved_list = format!("(?!(?:{})$){moved_list}", split_pattern(&excluded, &[',']).join("|"));
        properties.remove(database_exclude_key);
    }
    properties.insert(database_include_key.to_owned(), moved_list);

    if let Some(patterns) = included_tables {
        let mut table_databases = Databases::new(namespace, table_include_key, &patterns)?;
        let moved_patterns = table_databases.rewrite(&patterns, Use::Selector)?;
        properties.insert(
            table_include_key.to_owned(),
            revert_list(ListScope::Table, &moved_patterns),
        );
        overrides.extend(databases.list_overrides(&selected_databases));
        databases = table_databases;
        selected_databases = patterns;
    }
    if let Some(patterns) = excluded_tables {
        let moved_patterns = databases.rewrite(&patterns, Use::Selector)?;
        properties.insert(
            table_exclude_key.to_owned(),
            revert_list(ListScope::Table, &moved_patterns),
        );
    }
    overrides.extend(databases.list_overrides(&selected_databases));
    for entry in &mut overrides {
        entry.file_value = entry.file_value.as_deref().map(swap_dots);
    }
    Ok(overrides)
}

/// Rejects what Debezium would.
pub(super) fn check_lists(properties: &Properties) -> Result<(), BadInput> {
    for [include_key, exclude_key] in [DATABASE_KEYS, SCHEMA_KEYS, TABLE_KEYS] {
        if properties.contains_key(include_key) && properties.contains_key(exclude_key) {
            return Err(BadInput(format!(
                "Debezium takes `{include_key}` or `{exclude_key}`, not both"
            )));
        }
    }
    Ok(())
}

/// The tables that a connector with these properties captures.
pub(super) fn build_table_filter(properties: &Properties, log: Log) -> Result<TableFilter, BadInput> {
    let schema_keys = match log {
        Log::Binlog => DATABASE_KEYS,
        Log::WriteAhead => SCHEMA_KEYS,
    };
    let schemas = NameFilter::read(properties, schema_keys)?;
    let tables = NameFilter::read(properties, TABLE_KEYS)?;
    Ok(Arc::new(move |table: &TableName| {
        schemas.passes(&table.schema) && tables.passes(&format!("{}.{}", table.schema, table.name))
    }))
}
