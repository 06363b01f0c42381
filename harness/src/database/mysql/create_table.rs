//! CREATE TABLE for MariaDB and MySQL.

use super::{ENGINE, placeholder};
use crate::introspect::{Column, KeyPart, Storage, TableDefinition, UniqueKey, ValueSource};
use crate::workload::profile::ddl::{choose_generation_expression, format_names, needs_default};

/// The storage engines that every server of its kind has, and that hold any number of rows.
const KEPT_STORAGE_ENGINES: [&str; 3] = ["InnoDB", "MyISAM", "Aria"];
/// Generated keys may differ only at their end, so a shorter prefix would make them equal.
const MIN_PREFIX_LENGTH: u64 = 64;

pub fn format_table(table: &TableDefinition, notes: &mut Vec<String>) -> String {
    let mut lines: Vec<_> = table
        .columns
        .iter()
        .map(|column| format_column(table, column, notes))
        .collect();
    lines.extend(table.unique_keys.iter().map(|key| format_unique_key(table, key)));
    lines.extend(format_auto_increment_index(table));
    lines.extend(format_period(table));
    let options = format_options(table, notes);
    format!(
        "CREATE TABLE {} (\n  {}\n) {options};\n",
        ENGINE.quote(&table.name.name),
        lines.join(",\n  ")
    )
}

fn format_column(table: &TableDefinition, column: &Column, notes: &mut Vec<String>) -> String {
    let mut words = vec![ENGINE.quote(&column.name), column.type_name.clone()];
    words.extend(
        column
            .collation
            .as_ref()
            .map(|collation| format!("COLLATE {}", ENGINE.quote(collation))),
    );
    match format_generation(table, column, notes) {
        Some(generation) => words.push(generation),
        None => {
            // Without the word NULL, some servers make a TIMESTAMP NOT NULL.
            words.push(if column.is_nullable { "NULL" } else { "NOT NULL" }.to_owned());
            words.extend(format_default(column));
        }
    }
    if column.is_set_on_update {
        words.push(format!("ON UPDATE {}", format_current_time(column)));
    }
    if column.is_invisible {
        words.push("INVISIBLE".to_owned());
    }
    words.join(" ")
}

fn format_generation(table: &TableDefinition, column: &Column, notes: &mut Vec<String>) -> Option<String> {
    let storage = match column.value_source {
        ValueSource::RowStart => return Some("GENERATED ALWAYS AS ROW START".to_owned()),
        ValueSource::RowEnd => return Some("GENERATED ALWAYS AS ROW END".to_owned()),
        ValueSource::Stored => "STORED",
        ValueSource::Virtual => "VIRTUAL",
        _ => return None,
    };
    let expression = choose_generation_expression(ENGINE, table, column, placeholder::format_constant(column), notes)?;
    // MariaDB's generated columns are all nullable, and it rejects both words here.
    let constraint = if column.is_nullable { "" } else { " NOT NULL" };
    Some(format!("AS ({expression}) {storage}{constraint}"))
}

fn format_default(column: &Column) -> Option<String> {
    // MariaDB asks for the default of an invisible column.
    let needs_default = needs_default(column) || (column.is_invisible && !column.is_nullable);
    match column.value_source {
        ValueSource::Sequence => Some("AUTO_INCREMENT".to_owned()),
        ValueSource::CurrentTime if column.base_type == "date" => Some("DEFAULT (CURRENT_DATE)".to_owned()),
        ValueSource::CurrentTime => Some(format!("DEFAULT {}", format_current_time(column))),
        ValueSource::RandomUuid => Some("DEFAULT (UUID())".to_owned()),
        _ if needs_default => Some(format!("DEFAULT ({})", placeholder::format_constant(column)?)),
        _ => None,
    }
}

/// With the column's precision, which MySQL requires.
fn format_current_time(column: &Column) -> String {
    let precision = column.type_name.split(['(', ')']).nth(1).unwrap_or_default();
    format!("CURRENT_TIMESTAMP({precision})")
}

fn format_unique_key(table: &TableDefinition, key: &UniqueKey) -> String {
    let format_part = |part: &KeyPart| {
        let max_length = table
            .find_column(&part.column)
            .and_then(|column| column.max_length)
            .unwrap_or(u64::MAX);
        let name = ENGINE.quote(&part.column);
        match part.prefix_length {
            Some(length) => format!("{name}({})", length.max(MIN_PREFIX_LENGTH).min(max_length)),
            None => name,
        }
    };
    let parts: Vec<_> = key.parts.iter().map(format_part).collect();
    format!(
        "{} KEY ({})",
        if key.is_primary { "PRIMARY" } else { "UNIQUE" },
        parts.join(", ")
    )
}

/// An AUTO_INCREMENT column must begin some index.
fn format_auto_increment_index(table: &TableDefinition) -> Option<String> {
    let column = table
        .columns
        .iter()
        .find(|column| column.value_source == ValueSource::Sequence)?;
    let is_indexed = table
        .unique_keys
        .iter()
        .any(|key| key.list_columns().next() == Some(&column.name));
    (!is_indexed).then(|| format!("KEY ({})", ENGINE.quote(&column.name)))
}

fn format_period(table: &TableDefinition) -> Option<String> {
    let find_column = |source| table.columns.iter().find(|column| column.value_source == source);
    let start = find_column(ValueSource::RowStart)?;
    let end = find_column(ValueSource::RowEnd)?;
    Some(format!(
        "PERIOD FOR SYSTEM_TIME ({})",
        format_names(ENGINE, [&start.name, &end.name])
    ))
}

fn format_options(table: &TableDefinition, notes: &mut Vec<String>) -> String {
    let mut options = Vec::new();
    if let Storage::Mysql {
        engine,
        collation,
        is_system_versioned,
    } = &table.storage
    {
        if KEPT_STORAGE_ENGINES.contains(&engine.as_str()) {
            options.push(format!("ENGINE={engine}"));
        } else {
            notes.push(format!(
                "{} has the engine {engine}; the scenario uses the server's default",
                table.name
            ));
        }
        options.push(format!("COLLATE={}", ENGINE.quote(collation)));
        if *is_system_versioned {
            options.push("WITH SYSTEM VERSIONING".to_owned());
        }
    }
    if let Some(partitioning) = &table.partitioning {
        let columns = format_names(ENGINE, &partitioning.columns);
        options.push(format!(
            "PARTITION BY KEY ({columns}) PARTITIONS {}",
            partitioning.partitions.len()
        ));
    }
    options.join(" ")
}
