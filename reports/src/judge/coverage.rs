//! How much of the workload the checks and the latency samples cover.

use std::collections::{BTreeMap, BTreeSet};

use crate::history::{History, Load, TableCheck, TableWrites, UnsampledWrites};
use crate::page::units::count;

/// With more row changes than this unsampled, they alone could decide the 99th percentile.
const MAX_UNSAMPLED_PERCENT: u64 = 1;

fn list_table_checks(history: &History) -> impl Iterator<Item = &TableCheck> {
    history.checks.iter().flat_map(|check| &check.tables)
}

fn has_rows(table: &TableCheck) -> bool {
    table.rows > 0 || table.extra > 0 || table.kept.is_some_and(|row_count| row_count > 0)
}

pub(super) fn has_compared_rows(history: &History) -> bool {
    list_table_checks(history).any(has_rows)
}

/// The source tables of each target table that has a filter and had no row at any check.
fn list_filtered_out_sources(history: &History) -> BTreeSet<&str> {
    let is_filtered = |table: &&TableCheck| table.filters.as_ref().is_some_and(|filters| !filters.is_empty());
    let filtered = list_table_checks(history)
        .filter(is_filtered)
        .flat_map(|table| &table.sources);
    let mut sources: BTreeSet<_> = filtered.map(String::as_str).collect();
    for source in list_table_checks(history)
        .filter(|table| has_rows(table))
        .flat_map(|table| &table.sources)
    {
        sources.remove(source.as_str());
    }
    sources
}

pub(super) fn describe_filtered_out_sources(history: &History) -> Vec<String> {
    let describe = |source| format!("No row of {source} was compared: none passed its filter at any check.");
    list_filtered_out_sources(history).into_iter().map(describe).collect()
}

/// The writes of `load` that the pipeline had to deliver. `None` where they were not recorded.
fn list_replicated_writes<'a>(history: &History, load: &'a Load) -> Option<Vec<&'a TableWrites>> {
    let filtered_out = list_filtered_out_sources(history);
    Some(
        load.tables
            .as_ref()?
            .iter()
            .filter(|writes| !filtered_out.contains(writes.table.as_str()))
            .collect(),
    )
}

/// Whether the pipeline file discards all that `load` wrote.
pub(super) fn is_discarded(history: &History, load: &Load) -> bool {
    load.committed.total() > 0 && list_replicated_writes(history, load).is_some_and(|writes| writes.is_empty())
}

/// `None` unless more than `MAX_UNSAMPLED_PERCENT` of the replicated row changes could not be sampled.
pub(super) fn describe_unsampled_writes(history: &History) -> Option<String> {
    let loads = history.load_phases().filter(|(phase, _)| !phase.warm_up);
    let mut total_count = 0;
    let mut unsampled_by_table: BTreeMap<_, (u64, &UnsampledWrites)> = BTreeMap::new();
    for writes in loads
        .filter_map(|(_, load)| list_replicated_writes(history, load))
        .flatten()
    {
        total_count += writes.row_count;
        if let Some(unsampled) = &writes.unsampled {
            let (row_count, _) = unsampled_by_table.entry(&writes.table).or_insert((0, unsampled));
            *row_count += unsampled.row_count;
        }
    }
    let unsampled_count: u64 = unsampled_by_table.values().map(|(row_count, _)| row_count).sum();
    let (table, (table_count, UnsampledWrites { cause, remedy, .. })) = unsampled_by_table
        .into_iter()
        .max_by_key(|(_, (row_count, _))| *row_count)?;
    (unsampled_count * 100 > total_count * MAX_UNSAMPLED_PERCENT).then(|| {
        format!(
            "{} of {} row changes could not be sampled, {} of them in {table}, because {cause}; {remedy}, or set its \
             `weight` to 0",
            count(unsampled_count),
            count(total_count),
            count(table_count)
        )
    })
}
