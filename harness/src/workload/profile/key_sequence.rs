//! Gives tables equal generated keys if their real keys overlap, and disjoint ones if they do not.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use cdcbench_checker::TableName;
use serde::Serialize;

use super::alternate_keys;
use super::generator_limits::count_possible_keys;
use super::scope::Scope;
use crate::engine::{Row, Session};
use crate::introspect::overlap::{KeySource, compare_keys};
use crate::introspect::{Column, DisjointSets, TableDefinition};

/// A table's `key_sequence`.
#[derive(Clone, Copy, Serialize)]
pub struct KeySequence {
    start: u64,
    step: u64,
}

/// An entry of a table's `alternate_keys`.
#[derive(Serialize)]
pub struct AlternateKey {
    columns: Vec<String>,
    sequence: KeySequence,
}

pub struct TableSequences {
    pub row_key: KeySequence,
    pub alternate_keys: Vec<AlternateKey>,
}

impl TableSequences {
    /// An upper bound on the rows of `table` that every sequence can number.
    pub fn count_possible_rows(&self, table: &TableDefinition) -> u64 {
        let count_values = |key: &AlternateKey| {
            let columns: Vec<_> = key.columns.iter().filter_map(|name| table.find_column(name)).collect();
            count_possible_keys(&columns) / key.sequence.step
        };
        let row_key_count = count_possible_keys(&table.find_row_key()) / self.row_key.step;
        self.alternate_keys
            .iter()
            .map(count_values)
            .fold(row_key_count, u64::min)
    }
}

/// A reason to expect that a route merges the tables that share it, in this pipeline file or in a later one.
#[derive(PartialEq, Eq, Hash)]
enum MergeCriterion<'a> {
    Target(TableName),
    NameWithoutDigits {
        name: String,
        key_columns: Vec<&'a str>,
    },
    Columns {
        columns: Vec<&'a str>,
        key_columns: Vec<&'a str>,
    },
}

pub async fn choose_sequences(
    session: &mut Session,
    tables: &[TableDefinition],
    row_counts: &BTreeMap<TableName, u64>,
    scope: &Scope<'_>,
    notes: &mut Vec<String>,
) -> Result<BTreeMap<TableName, TableSequences>> {
    let mut sequences = BTreeMap::new();
    for group in group_mergeable_tables(tables, scope) {
        let sources: Vec<_> = group.iter().copied().map(build_row_key_source).collect();
        for (table, row_key) in group
            .iter()
            .zip(assign_sequences(session, &sources, "keys", notes).await?)
        {
            sequences.insert(
                table.name.clone(),
                TableSequences {
                    row_key,
                    alternate_keys: Vec::new(),
                },
            );
        }
        for (columns, sources) in alternate_keys::list_sources(session, &group, row_counts, scope, notes).await? {
            let description = format!("values of ({})", columns.join(", "));
            let key_sequences = assign_sequences(session, &sources, &description, notes).await?;
            for (source, sequence) in sources.iter().zip(key_sequences) {
                let table_sequences = sequences
                    .get_mut(&source.table.name)
                    .expect("the table is in the group");
                table_sequences.alternate_keys.push(AlternateKey {
                    columns: columns.clone(),
                    sequence,
                });
            }
        }
    }
    Ok(sequences)
}

/// Returns one sequence for each of `sources`. `description` names their keys in a note.
async fn assign_sequences(
    session: &mut Session,
    sources: &[KeySource<'_>],
    description: &str,
    notes: &mut Vec<String>,
) -> Result<Vec<KeySequence>> {
    let comparison = compare_keys(session, sources).await?;
    let step = comparison.sets.len() as u64;
    let mut sequences = BTreeMap::new();
    for (start, set) in (1..).zip(&comparison.sets) {
        sequences.extend(set.iter().map(|&index| (index, KeySequence { start, step })));
    }
    if step > 1 && !comparison.is_exhaustive {
        notes.push(format!(
            "{} and {} like tables are too large to compare every key; those with no equal key in a sample get \
             disjoint {description}",
            sources[0].table.name,
            sources.len() - 1
        ));
    }
    Ok(sequences.into_values().collect())
}

fn build_row_key_source(table: &TableDefinition) -> KeySource<'_> {
    let map_key = |row: &Row| Ok(Some(row.values.iter().flatten().cloned().collect()));
    KeySource {
        table,
        index_columns: table.find_row_key(),
        extra_columns: Vec::new(),
        map_key: Box::new(map_key),
    }
}

/// Unrelated tables are not compared: one that holds every id would connect shards that share none.
fn group_mergeable_tables<'a>(tables: &'a [TableDefinition], scope: &Scope<'_>) -> Vec<Vec<&'a TableDefinition>> {
    let mut groups = DisjointSets::new(tables.len());
    let mut first_tables = HashMap::new();
    for (index, table) in tables.iter().enumerate() {
        for criterion in list_criteria(table, scope) {
            groups.merge(*first_tables.entry(criterion).or_insert(index), index);
        }
    }
    let shared_groups = groups.into_sets().into_iter().filter(|group| group.len() > 1);
    shared_groups
        .map(|group| group.into_iter().map(|index| &tables[index]).collect())
        .collect()
}

fn list_criteria<'a>(table: &'a TableDefinition, scope: &Scope<'_>) -> Vec<MergeCriterion<'a>> {
    let get_name = |column: &'a Column| column.name.as_str();
    let key_columns: Vec<_> = table.find_row_key().into_iter().map(get_name).collect();
    if key_columns.is_empty() {
        return Vec::new();
    }
    let name = table
        .name
        .name
        .replace(|character: char| character.is_ascii_digit(), "");
    let mut criteria = vec![
        MergeCriterion::NameWithoutDigits {
            name,
            key_columns: key_columns.clone(),
        },
        MergeCriterion::Columns {
            columns: table.columns.iter().map(get_name).collect(),
            key_columns,
        },
    ];
    criteria.extend(scope.list_targets(&table.name).into_iter().map(MergeCriterion::Target));
    criteria
}
