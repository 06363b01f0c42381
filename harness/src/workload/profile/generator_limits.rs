//! Keeps a profile within what the row generator can write.

use std::collections::BTreeSet;

use cdcbench_checker::TableName;

use crate::introspect::{Column, KeyPart, TableDefinition, TypeFamily, UniqueKey, ValueSource};

/// Beside numbers, text and bytes.
const GENERATED_TYPES: [&str; 16] = [
    "bool",
    "float",
    "double",
    "float4",
    "float8",
    "date",
    "datetime",
    "timestamp",
    "timestamptz",
    "time",
    "year",
    "uuid",
    "json",
    "jsonb",
    "enum",
    "set",
];

/// The generator leaves a column of any other type to its default.
pub fn has_generated_type(column: &Column) -> bool {
    match column.get_family() {
        TypeFamily::Other(base_type) => GENERATED_TYPES.contains(&base_type),
        TypeFamily::Number | TypeFamily::Text | TypeFamily::Binary => true,
    }
}

pub fn can_generate_rows(table: &TableDefinition) -> bool {
    let key = table.find_row_key();
    if !key.is_empty() {
        return key.into_iter().all(has_generated_type);
    }
    let is_set_by_client =
        |column: &&Column| matches!(column.value_source, ValueSource::NoDefault | ValueSource::OtherDefault);
    table.columns.iter().filter(is_set_by_client).any(has_generated_type)
}

/// An upper bound on the rows that a narrow integer key can tell apart.
pub fn count_possible_keys(key_columns: &[&Column]) -> u64 {
    let [column] = key_columns else { return u64::MAX };
    match column.base_type.as_str() {
        "tinyint" => (1 << 8) - 1,
        "smallint" | "int2" => (1 << 16) - 1,
        "mediumint" => (1 << 24) - 1,
        _ => u64::MAX,
    }
}

/// Keeps each table's row key, the keys that a foreign key refers to, and other NOT NULL keys of generated types. No
/// pipeline can use a nullable one, and its type may have fewer values than the table has rows.
pub fn remove_unneeded_keys(tables: &mut [TableDefinition]) {
    let foreign_keys = tables.iter().flat_map(|table| &table.foreign_keys);
    let references: BTreeSet<(TableName, BTreeSet<String>)> = foreign_keys
        .map(|key| (key.parent.clone(), key.parent_columns.iter().cloned().collect()))
        .collect();
    for table in tables {
        let row_key: Vec<_> = table.find_row_key().iter().map(|column| column.name.clone()).collect();
        let mut keys = std::mem::take(&mut table.unique_keys);
        let is_usable = |part: &KeyPart| {
            table
                .find_column(&part.column)
                .is_some_and(|column| !column.is_nullable && has_generated_type(column))
        };
        let is_referenced =
            |key: &UniqueKey| references.contains(&(table.name.clone(), key.list_columns().cloned().collect()));
        keys.retain(|key| key.list_columns().eq(&row_key) || key.parts.iter().all(is_usable) || is_referenced(key));
        table.unique_keys = keys;
    }
}
