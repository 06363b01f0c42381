//! Finds the keys other than the row key on which a pipeline file could merge tables.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use cdcbench_checker::TableName;

use super::generator_limits::has_generated_type;
use super::scope::Scope;
use super::{MAX_COUNTED_ROWS, query_count};
use crate::engine::{Row, Session};
use crate::introspect::overlap::KeySource;
use crate::introspect::{Column, TableDefinition, UniqueKey, ValueSource};

/// The tables of `group` that have each alternate key, by the key's sorted column names.
pub async fn list_sources<'a>(
    session: &mut Session,
    group: &[&'a TableDefinition],
    row_counts: &BTreeMap<TableName, u64>,
    scope: &Scope<'_>,
    notes: &mut Vec<String>,
) -> Result<BTreeMap<Vec<String>, Vec<KeySource<'a>>>> {
    let mut sources = BTreeMap::<_, Vec<_>>::new();
    for &table in group {
        let mut table_sources = BTreeMap::new();
        for key in &table.unique_keys {
            let columns: Vec<_> = key.list_columns().filter_map(|name| table.find_column(name)).collect();
            if columns.iter().all(|column| !column.is_nullable && is_writable(column)) {
                // An index on a prefix cannot return rows in order.
                let has_prefix = key.parts.iter().any(|part| part.prefix_length.is_some());
                let index_columns = if has_prefix {
                    table.find_row_key()
                } else {
                    columns.clone()
                };
                table_sources.insert(sort_names(&columns), build_source(table, index_columns, columns));
            }
        }
        for columns in scope.list_configured_keys(table) {
            let names = sort_names(&columns);
            if table_sources.contains_key(&names) {
                continue;
            }
            if let Some(obstacle) = find_obstacle(session, table, &columns, row_counts[&table.name]).await? {
                notes.push(format!(
                    "the scenario does not reproduce which rows of {} share a value of ({}), which `primary-keys` \
                     names: {obstacle}",
                    table.name,
                    names.join(", ")
                ));
            } else {
                table_sources.insert(names, build_source(table, table.find_row_key(), columns));
            }
        }
        for (names, source) in table_sources {
            sources.entry(names).or_default().push(source);
        }
    }
    sources.retain(|names, sources| {
        sources
            .iter()
            .any(|source| sort_names(&source.table.find_row_key()) != *names)
    });
    Ok(sources)
}

fn sort_names(columns: &[&Column]) -> Vec<String> {
    BTreeSet::from_iter(columns.iter().map(|column| column.name.clone()))
        .into_iter()
        .collect()
}

fn is_writable(column: &Column) -> bool {
    has_generated_type(column) && !matches!(column.value_source, ValueSource::RowStart | ValueSource::RowEnd)
}

/// Compares `key_columns` in rows that are read by `index_columns`.
fn build_source<'a>(
    table: &'a TableDefinition,
    index_columns: Vec<&'a Column>,
    mut key_columns: Vec<&'a Column>,
) -> KeySource<'a> {
    key_columns.sort_by_key(|&column| &column.name);
    let key_offset = index_columns.len();
    let map_key = move |row: &Row| Ok(row.values[key_offset..].iter().cloned().collect());
    KeySource {
        table,
        index_columns,
        extra_columns: key_columns,
        map_key: Box::new(map_key),
    }
}

/// Why `columns`, which have no unique index of their own, must not be generated as a unique key.
async fn find_obstacle(
    session: &mut Session,
    table: &TableDefinition,
    columns: &[&Column],
    row_count: u64,
) -> Result<Option<&'static str>> {
    let is_supported = |column: &&Column| {
        is_writable(column) && !column.is_generated() && !column.is_set_on_update && column.base_type != "json"
    };
    if !columns.iter().all(is_supported) {
        return Ok(Some("the generator cannot write them as a key"));
    }
    // A sample may hold only one value of the key's other columns, and then shows no duplicate.
    let is_superset = |key: &UniqueKey| {
        columns
            .iter()
            .all(|column| key.list_columns().any(|name| *name == column.name))
    };
    if row_count >= MAX_COUNTED_ROWS && table.unique_keys.iter().any(is_superset) {
        return Ok(Some(
            "they are only part of a unique key, in a table too large to search for duplicates",
        ));
    }

    let engine = session.engine();
    let quoted_names: Vec<_> = columns.iter().map(|column| engine.quote(&column.name)).collect();
    let names = quoted_names.join(", ");
    let sample = format!(
        "SELECT {names} FROM {} LIMIT {MAX_COUNTED_ROWS}",
        table.format_source(engine)
    );
    let violations = format!(
        "SELECT 1 FROM ({sample}) sampled GROUP BY {names} HAVING count(*) > 1 OR {} IS NULL",
        quoted_names.join(" IS NULL OR ")
    );
    let violation_count = query_count(session, &format!("count(*) FROM ({violations}) violations"))
        .await
        .with_context(|| format!("cannot search {} for duplicates of ({names})", table.name))?;
    Ok((violation_count > 0).then_some("its values repeat or are NULL"))
}
