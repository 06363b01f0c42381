//! The `setup` of a profile's scenario. Where the real DDL has a constant, an expression or a partition bound, this has
//! a substitute that holds no data and accepts every generated row.

use std::collections::BTreeMap;

use serde::Serialize;

use super::generator_limits::has_generated_type;
use crate::engine::Engine;
use crate::introspect::{self, Column, ForeignKey, TableDefinition, UniqueKey};

#[derive(Serialize)]
pub struct SetupStep<'a> {
    database: &'a str,
    sql: String,
}

/// `tables` are in the order of their names. All of them are created before any is altered, since foreign
/// keys may form cycles.
pub fn build_setup<'a>(engine: Engine, tables: &'a [TableDefinition], notes: &mut Vec<String>) -> Vec<SetupStep<'a>> {
    let tables_by_name: BTreeMap<_, _> = tables.iter().map(|table| (&table.name, table)).collect();
    let mut table_steps = Vec::new();
    let mut alteration_steps = Vec::new();
    for database_tables in tables.chunk_by(|first, second| first.name.schema == second.name.schema) {
        let database = database_tables[0].name.schema.as_str();
        let mut table_sql = engine.get_database().format_types(database_tables);
        let mut alteration_sql = String::new();
        for table in database_tables {
            table_sql += &engine.get_database().format_table(table, notes);
            alteration_sql += &engine.get_database().format_alterations(table);
            for key in &table.foreign_keys {
                match find_obstacle(engine, table, key, tables_by_name.get(&key.parent).copied()) {
                    None => alteration_sql += &format_foreign_key(engine, table, key),
                    Some(obstacle) => {
                        notes.push(format!(
                            "the foreign key of {} to {} is left out: {obstacle}",
                            table.name, key.parent
                        ));
                    }
                }
            }
        }
        table_steps.push(SetupStep {
            database,
            sql: table_sql,
        });
        if !alteration_sql.is_empty() {
            alteration_steps.push(SetupStep {
                database,
                sql: alteration_sql,
            });
        }
    }
    table_steps.extend(alteration_steps);
    table_steps
}

/// Why the scenario cannot have `key`.
fn find_obstacle(
    engine: Engine,
    table: &TableDefinition,
    key: &ForeignKey,
    parent: Option<&TableDefinition>,
) -> Option<&'static str> {
    let Some(parent) = parent else {
        return Some("that table is not selected");
    };
    let is_referenced = |unique_key: &UniqueKey| engine.get_database().can_reference(key, unique_key);
    if !engine.has_nested_schemas() && parent.name.schema != table.name.schema {
        Some("a run renames its databases, so its SQL cannot refer to another")
    } else if !parent.unique_keys.iter().any(is_referenced) {
        Some("it does not refer to a unique key")
    } else {
        None
    }
}

fn format_foreign_key(engine: Engine, table: &TableDefinition, key: &ForeignKey) -> String {
    let parent = if key.parent.schema == table.name.schema {
        engine.quote(&key.parent.name)
    } else {
        introspect::quote_table(engine, &key.parent)
    };
    format!(
        "ALTER TABLE {} ADD FOREIGN KEY ({}) REFERENCES {parent} ({}) ON DELETE {} ON UPDATE {};\n",
        engine.quote(&table.name.name),
        format_names(engine, &key.columns),
        format_names(engine, &key.parent_columns),
        key.on_delete,
        key.on_update
    )
}

/// Whether a generated row would be rejected unless `column` has a default.
pub fn needs_default(column: &Column) -> bool {
    !has_generated_type(column) && !column.is_nullable
}

pub fn format_names<'a>(engine: Engine, names: impl IntoIterator<Item = &'a String>) -> String {
    names
        .into_iter()
        .map(|name| engine.quote(name))
        .collect::<Vec<_>>()
        .join(", ")
}

/// The expression for a generated `column`: a copy of a like column, or else `constant`. `None` if it must become an
/// ordinary column, as one in a key does, whose values the generator has to choose.
pub fn choose_generation_expression(
    engine: Engine,
    table: &TableDefinition,
    column: &Column,
    constant: Option<String>,
    notes: &mut Vec<String>,
) -> Option<String> {
    if is_in_any_key(table, column) {
        notes.push(format!(
            "{}.{} is in a key, so it is an ordinary column, not a generated one",
            table.name, column.name
        ));
        return None;
    }
    let is_like = |other: &&Column| {
        let has_same_type = other.type_name == column.type_name && other.collation == column.collation;
        let fits = has_same_type && (column.is_nullable || !other.is_nullable);
        fits && !other.is_generated() && !other.is_set_on_update && !is_in_any_key(table, other)
    };
    // MySQL cannot refer to a later column whose default is an expression.
    let mut earlier_columns = table.columns.iter().take_while(|other| other.name != column.name);
    let copy = earlier_columns.find(is_like).map(|other| engine.quote(&other.name));
    Some(copy.or(constant).unwrap_or_else(|| "NULL".to_owned()))
}

fn is_in_any_key(table: &TableDefinition, column: &Column) -> bool {
    let unique_columns = table.unique_keys.iter().flat_map(UniqueKey::list_columns);
    let foreign_columns = table.foreign_keys.iter().flat_map(|key| &key.columns);
    let partition_columns = table.partitioning.iter().flat_map(|partitioning| &partitioning.columns);
    unique_columns
        .chain(foreign_columns)
        .chain(partition_columns)
        .any(|name| *name == column.name)
}
