//! Changes in what two runs replicated, as their checks recorded it. Each side is checked against its own rules, so a
//! pipeline that carries less, or other values, still has right rows.

use std::collections::{BTreeMap, BTreeSet};

use super::change::Change;
use super::pattern::TablePattern;
use super::sql::normalize_expression;
use crate::history::{ColumnDefinition, TableCheck};
use crate::page::units::count;
use crate::view::distinct;

/// Runs of one workload end within this share of each other's row count. A wider gap is a filter.
const MAX_ROW_COUNT_GAP: f64 = 0.1;

/// A check that recorded no definitions never listed this column.
const SHARD_COLUMN: &str = "_cdc_shard";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Aspect {
    /// Which source table feeds which target table.
    Tables,
    Columns,
    Key,
    Rows,
}

#[derive(Default)]
pub(super) struct Coverage {
    pub changes: Vec<Change>,
    /// The source tables that either run replicated.
    sources: BTreeSet<String>,
    /// The database in both pipeline files that the runs replaced with their own.
    replaced_database: Option<String>,
    changed_sources: BTreeSet<(Aspect, String)>,
}

impl Coverage {
    pub fn compare(baseline: &[TableCheck], candidate: &[TableCheck], replaced_database: Option<&str>) -> Self {
        let sources = baseline
            .iter()
            .chain(candidate)
            .flat_map(|table| table.sources.clone())
            .collect();
        let mut coverage = Self {
            sources,
            replaced_database: replaced_database.map(str::to_owned),
            ..Self::default()
        };
        for old in baseline {
            match candidate.iter().find(|new| new.table == old.table) {
                Some(new) => coverage.compare_table(old, new),
                None => coverage.add_one_sided_table(old, "no longer"),
            }
        }
        for new in candidate
            .iter()
            .filter(|new| baseline.iter().all(|old| old.table != new.table))
        {
            coverage.add_one_sided_table(new, "now");
        }
        coverage
    }

    pub fn list_changed_sources(&self, aspect: Aspect) -> impl Iterator<Item = &str> {
        self.changed_sources
            .iter()
            .filter(move |(changed, _)| *changed == aspect)
            .map(|(_, source)| source.as_str())
    }

    /// Whether every table that `pattern` can match was replicated by either run.
    pub fn covers_pattern(&self, pattern: TablePattern) -> bool {
        pattern
            .list_names()
            .is_some_and(|names| names.iter().all(|name| self.covers_table(name)))
    }

    /// `name` is `database.table`, or `[database.]schema.table` for PostgreSQL, whose sources are `schema.table`.
    fn covers_table(&self, name: &str) -> bool {
        let [.., schema, table] = name.split('.').collect::<Vec<_>>()[..] else {
            return false;
        };
        let is_replaced = self.replaced_database.as_deref() == Some(schema);
        let mut sources = self.sources.iter().filter_map(|source| source.split_once('.'));
        sources.any(|(source_schema, source_table)| source_table == table && (is_replaced || source_schema == schema))
    }

    fn add_change(&mut self, aspect: Aspect, sources: &[String], name: String, text: String) {
        self.changed_sources
            .extend(sources.iter().map(|source| (aspect, source.clone())));
        self.changes.push(Change { name, text });
    }

    fn add_one_sided_table(&mut self, table: &TableCheck, presence: &str) {
        let text = format!("table {} is {presence} replicated", table.table);
        self.add_change(Aspect::Tables, &table.sources, table.table.clone(), text);
    }

    fn compare_table(&mut self, old: &TableCheck, new: &TableCheck) {
        let table = &old.table;
        for (source, presence) in find_one_sided(&old.sources, &new.sources) {
            let text = format!("{source} is {presence} routed into {table}");
            self.add_change(Aspect::Tables, std::slice::from_ref(source), source.clone(), text);
        }
        self.compare_columns(old, new);
        if !has_same_key(old, new) {
            let text = format!(
                "the key of {table} went from ({}) to ({})",
                old.key.join(", "),
                new.key.join(", ")
            );
            self.add_change(Aspect::Key, &old.sources, format!("{table}:key"), text);
        }
        if let Some(text) = describe_row_change(old, new) {
            self.add_change(Aspect::Rows, &old.sources, format!("{table}:rows"), text);
        }
    }

    fn compare_columns(&mut self, old: &TableCheck, new: &TableCheck) {
        let table = &old.table;
        let mut add_column_change = |column: &str, change: String| {
            let text = format!("column {column} of {table} {change}");
            self.add_change(Aspect::Columns, &old.sources, format!("{table}.{column}"), text);
        };
        let (Some(old_definitions), Some(new_definitions)) = (&old.column_definitions, &new.column_definitions) else {
            for (column, presence) in find_one_sided(&old.columns, &new.columns) {
                if column != SHARD_COLUMN {
                    add_column_change(column, format!("is {presence} replicated"));
                }
            }
            return;
        };
        // Only the definitions have the columns whose values cannot be compared.
        let old_columns = list_columns(old_definitions);
        let new_columns = list_columns(new_definitions);
        for (column, presence) in find_one_sided(&old_columns, &new_columns) {
            add_column_change(column, format!("is {presence} replicated"));
        }
        // Shards often share a change, which is then listed once.
        let mut redefinitions = BTreeSet::new();
        let new_by_origin: BTreeMap<_, _> = new_definitions
            .iter()
            .map(|new| ((&new.column, &new.source), new))
            .collect();
        for old in old_definitions {
            let new = new_by_origin.get(&(&old.column, &old.source));
            redefinitions.extend(
                new.and_then(|new| describe_redefinition(old, new))
                    .map(|text| (&old.column, text)),
            );
        }
        for (column, change) in redefinitions {
            add_column_change(column, change);
        }
    }
}

fn list_columns(definitions: &[ColumnDefinition]) -> Vec<String> {
    distinct(definitions, |definition| definition.column.clone())
}

fn describe_redefinition(old: &ColumnDefinition, new: &ColumnDefinition) -> Option<String> {
    let mut changes = Vec::new();
    if normalize_expression(&old.expression) != normalize_expression(&new.expression) {
        changes.push(format!("went from `{}` to `{}`", old.expression, new.expression));
    }
    if let (Some(old_type), Some(new_type)) = (&old.target_type, &new.target_type)
        && !old_type.eq_ignore_ascii_case(new_type)
    {
        changes.push(format!("changed its type from {old_type} to {new_type}"));
    }
    (!changes.is_empty()).then(|| changes.join(", and "))
}

fn has_same_key(old: &TableCheck, new: &TableCheck) -> bool {
    let is_compared = |column: &&String| {
        *column != SHARD_COLUMN || (old.column_definitions.is_some() && new.column_definitions.is_some())
    };
    old.key
        .iter()
        .filter(is_compared)
        .eq(new.key.iter().filter(is_compared))
}

fn describe_row_change(old: &TableCheck, new: &TableCheck) -> Option<String> {
    if old.sources != new.sources {
        return None;
    }
    let table = &old.table;
    let counts = format!("from {} rows to {}", count(old.rows), count(new.rows));
    // A filter that keeps out few generated rows, or none, may keep out many real ones.
    if old
        .filters
        .as_ref()
        .zip(new.filters.as_ref())
        .is_some_and(|(old, new)| old != new)
    {
        return Some(format!("the filter of {table} changed, and it went {counts}"));
    }
    let max_rows = old.rows.max(new.rows) as f64;
    // Small tables differ by chance, from seed to seed.
    let max_gap = max_rows * MAX_ROW_COUNT_GAP + 4.0 * max_rows.sqrt();
    (old.rows.abs_diff(new.rows) as f64 > max_gap).then(|| format!("{table} went {counts}"))
}

fn find_one_sided<'a>(old: &'a [String], new: &'a [String]) -> impl Iterator<Item = (&'a String, &'static str)> {
    let removed = old
        .iter()
        .filter(|name| !new.contains(name))
        .map(|name| (name, "no longer"));
    removed.chain(new.iter().filter(|name| !old.contains(name)).map(|name| (name, "now")))
}
