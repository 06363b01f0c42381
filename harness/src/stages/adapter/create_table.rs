//! The statements that create a tool's Doris tables.

use std::collections::{BTreeMap, BTreeSet};

use cdcbench_checker::TableName;

use super::{TargetColumn, TargetTable};
use crate::engine::Engine;
use crate::introspect::quote_table;
use crate::stages::pipeline_file::{BUCKETS_KEY, Document};

pub(super) const TABLE_OPTION_PREFIX: &str = "table.create.";
const PROPERTY_PREFIX: &str = "table.create.properties.";

/// A Doris table's name, quoted.
pub fn format_name(table: &TableName) -> String {
    quote_table(Engine::Mysql, table)
}

/// A string literal of Doris.
pub fn format_text(text: &str) -> String {
    format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"))
}

fn quote_name(name: &str) -> String {
    Engine::Mysql.quote(name)
}

/// `document` gives the buckets and the properties. No statement changes a table that exists.
pub fn format_creations(tables: &[TargetTable], document: &Document) -> Vec<String> {
    let databases = BTreeSet::from_iter(tables.iter().map(|table| quote_name(&table.name.schema)));
    let format_database = |name| format!("CREATE DATABASE IF NOT EXISTS {name}");
    let mut statements = Vec::from_iter(databases.iter().map(format_database));
    statements.extend(tables.iter().map(|table| format_creation(table, document)));
    statements
}

fn format_creation(table: &TargetTable, document: &Document) -> String {
    let mut properties = BTreeMap::new();
    let (model, key_length) = match table.list_key_columns().count() {
        0 => ("DUPLICATE", 1),
        key_length => {
            properties.insert("enable_unique_key_merge_on_write", "true");
            ("UNIQUE", key_length)
        }
    };
    properties.insert("light_schema_change", "true");
    let settings = document.settings();
    for (key, value) in &settings {
        if let Some(name) = key.strip_prefix(PROPERTY_PREFIX) {
            properties.insert(name, value.as_str());
        }
    }

    let format_column = |(index, column): (usize, &TargetColumn)| {
        let doris_type = if index < key_length {
            column.doris_type.to_key_type()
        } else {
            column.doris_type
        };
        let nullability = if column.is_nullable { "NULL" } else { "NOT NULL" };
        format!("{} {doris_type} {nullability}", quote_name(&column.source.name))
    };
    let format_property = |(key, value)| format!("{} = {}", format_text(key), format_text(value));
    let columns = Vec::from_iter(table.columns.iter().enumerate().map(format_column)).join(", ");
    let key_columns = table.columns.iter().take(key_length);
    let key = Vec::from_iter(key_columns.map(|column| quote_name(&column.source.name))).join(", ");
    let buckets = document.get(BUCKETS_KEY).unwrap_or_else(|| "AUTO".to_owned());
    let properties = Vec::from_iter(properties.into_iter().map(format_property)).join(", ");
    format!(
        "CREATE TABLE IF NOT EXISTS {} ({columns}) {model} KEY({key}) DISTRIBUTED BY HASH({key}) BUCKETS {buckets} \
         PROPERTIES ({properties})",
        format_name(&table.name)
    )
}
