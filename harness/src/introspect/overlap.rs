//! Finds which of several tables hold equal keys.
//!
//! It reads each table's lowest and highest keys, and looks up some of the other tables' keys in a table that has more.
//! So it makes at most three index reads of bounded size for each table. It reports only keys that it saw twice, never
//! ranges that intersect, so interleaved ids are not an overlap.

use std::collections::HashMap;
use std::hash::Hash;

use anyhow::{Context, Result};
use xxhash_rust::xxh3::Xxh3;

use super::{Column, DisjointSets, TableDefinition, TypeFamily, run_select};
use crate::engine::{Engine, Row, Session};

/// Keys that are read from each end of a table. Many tables share `MAX_TOTAL_SAMPLE_SIZE`.
const MAX_SAMPLE_SIZE: usize = 5000;
const MIN_SAMPLE_SIZE: usize = 50;
const MAX_TOTAL_SAMPLE_SIZE: usize = 500_000;
/// Keys that are looked up in one table.
const MAX_LOOKUP_COUNT: usize = 1000;

/// Returns the values to compare for a row, or `None` if the row does not count. The row has the `index_columns`, and
/// then the `extra_columns`.
pub type KeyMapper<'a> = Box<dyn Fn(&Row) -> Result<Option<Vec<String>>> + 'a>;

pub struct KeySource<'a> {
    pub table: &'a TableDefinition,
    /// The NOT NULL columns of the unique index by which rows are read.
    pub index_columns: Vec<&'a Column>,
    pub extra_columns: Vec<&'a Column>,
    pub map_key: KeyMapper<'a>,
}

pub struct Comparison {
    /// Every source's index, in sets that equal keys connect. A table that overlaps no other is a set of its own.
    pub sets: Vec<Vec<usize>>,
    /// Whether every key of every table was compared.
    pub is_exhaustive: bool,
}

struct Sample {
    is_whole_table: bool,
    /// Some of its keys as SQL, to look up in other tables.
    lookup_keys: Vec<String>,
}

pub async fn compare_keys(session: &mut Session, sources: &[KeySource<'_>]) -> Result<Comparison> {
    let engine = session.engine();
    let source_count = sources.len().max(1);
    let sample_size = (MAX_TOTAL_SAMPLE_SIZE / source_count).clamp(MIN_SAMPLE_SIZE, MAX_SAMPLE_SIZE);
    let mut seen_keys = SeenKeys {
        first_sources: HashMap::new(),
        sets: DisjointSets::new(sources.len()),
    };

    let mut samples = Vec::new();
    for (index, source) in sources.iter().enumerate() {
        let mut rows = source.read_end(session, "ASC", sample_size).await?;
        if rows.len() == sample_size {
            rows.extend(source.read_end(session, "DESC", sample_size).await?.into_iter().rev());
        }
        seen_keys.record(index, source, &rows)?;
        let lookup_rows = pick_evenly(&rows, (MAX_LOOKUP_COUNT / source_count).max(2));
        let lookup_keys = lookup_rows
            .map(|row| format_key(engine, &source.index_columns, row))
            .collect();
        samples.push(Sample {
            is_whole_table: rows.len() < sample_size,
            lookup_keys,
        });
    }

    let key_types: Vec<_> = sources.iter().map(KeySource::list_key_types).collect();
    for (index, source) in sources
        .iter()
        .enumerate()
        .filter(|(index, _)| !samples[*index].is_whole_table)
    {
        let comparable = (0..sources.len()).filter(|&other| other != index && key_types[other] == key_types[index]);
        let keys: Vec<_> = comparable
            .flat_map(|other| &samples[other].lookup_keys)
            .map(String::as_str)
            .collect();
        if !keys.is_empty() {
            let keys: Vec<_> = pick_evenly(&keys, MAX_LOOKUP_COUNT).copied().collect();
            seen_keys.record(index, source, &source.look_up(session, &keys).await?)?;
        }
    }
    let is_exhaustive = samples.iter().all(|sample| sample.is_whole_table);
    Ok(Comparison {
        sets: seen_keys.sets.into_sets(),
        is_exhaustive,
    })
}

/// Keys are compared byte for byte, as Doris compares them, whatever the source's collation.
struct SeenKeys {
    /// By a key's hash, the first source that had it.
    first_sources: HashMap<u128, usize>,
    sets: DisjointSets,
}

impl SeenKeys {
    fn record(&mut self, index: usize, source: &KeySource<'_>, rows: &[Row]) -> Result<()> {
        for row in rows {
            let Some(key) = (source.map_key)(row)? else { continue };
            let mut hasher = Xxh3::new();
            key.hash(&mut hasher);
            let first_source = *self.first_sources.entry(hasher.digest128()).or_insert(index);
            self.sets.merge(first_source, index);
        }
        Ok(())
    }
}

impl KeySource<'_> {
    fn list_key_types(&self) -> Vec<TypeFamily<'_>> {
        self.index_columns.iter().copied().map(Column::get_family).collect()
    }

    async fn read_end(&self, session: &mut Session, direction: &str, row_count: usize) -> Result<Vec<Row>> {
        let order = self
            .quote_key_columns(session.engine())
            .join(&format!(" {direction}, "));
        self.read_rows(session, &format!("ORDER BY {order} {direction} LIMIT {row_count}"))
            .await
    }

    async fn look_up(&self, session: &mut Session, keys: &[&str]) -> Result<Vec<Row>> {
        let columns = self.quote_key_columns(session.engine()).join(", ");
        self.read_rows(session, &format!("WHERE ({columns}) IN ({})", keys.join(", ")))
            .await
    }

    fn quote_key_columns(&self, engine: Engine) -> Vec<String> {
        self.index_columns
            .iter()
            .map(|column| engine.quote(&column.name))
            .collect()
    }

    async fn read_rows(&self, session: &mut Session, condition: &str) -> Result<Vec<Row>> {
        let engine = session.engine();
        let columns = self.index_columns.iter().chain(&self.extra_columns);
        let outputs: Vec<_> = columns.map(|column| format_output(engine, column)).collect();
        let clauses = format!(
            "{} FROM {} {condition}",
            outputs.join(", "),
            self.table.format_source(engine)
        );
        run_select(session, &clauses)
            .await
            .with_context(|| format!("cannot read the keys of {}", self.table.name))
    }
}

/// Whether values of `column` are read as hexadecimal, since their bytes need not be text.
fn is_read_as_hex(engine: Engine, column: &Column) -> bool {
    engine.get_dialect().returns_raw_bytes && column.get_family() == TypeFamily::Binary
}

fn format_output(engine: Engine, column: &Column) -> String {
    let name = engine.quote(&column.name);
    if is_read_as_hex(engine, column) {
        format!("HEX({name})")
    } else if engine.get_dialect().returns_raw_bytes && column.base_type == "bit" {
        format!("{name} + 0")
    } else {
        name
    }
}

fn format_key(engine: Engine, key: &[&Column], row: &Row) -> String {
    let format_value = |(index, column): (usize, &&Column)| {
        let text = row.text(index);
        // PostgreSQL rejects a quoted number that is too large for the column, and compares a bare one.
        let is_plain_number = text.bytes().all(|byte| byte.is_ascii_digit() || b"-.".contains(&byte));
        if column.get_family() == TypeFamily::Number && is_plain_number {
            text.to_owned()
        } else if is_read_as_hex(engine, column) {
            format!("X{}", engine.literal(text))
        } else {
            engine.literal(text)
        }
    };
    let values: Vec<_> = key.iter().enumerate().map(format_value).collect();
    format!("({})", values.join(", "))
}

/// At most `max_count` items at equal distances, with the first and the last.
fn pick_evenly<T>(items: &[T], max_count: usize) -> impl Iterator<Item = &T> {
    let count = max_count.min(items.len());
    (0..count).map(move |index| &items[index * (items.len() - 1) / (count - 1).max(1)])
}
