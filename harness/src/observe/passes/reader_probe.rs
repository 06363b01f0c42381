//! Counts each table's rows during a pass, as a reader would, to find a table that is empty or partly filled.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::time::{Duration, Instant};

use anyhow::Result;
use cdcbench_checker::TableName;
use cdcbench_reports::history::IncompleteTable;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::engine::{Engine, Session};
use crate::env::Environment;
use crate::introspect::quote_table;
use crate::model::{Binding, Contract};
use crate::scenario::{Action, Scenario};
use crate::stages::Schedule;
use crate::workload::WorkloadState;

const MIN_POLL_PERIOD: Duration = Duration::from_millis(20);
/// The probe sleeps this many times as long as its queries took, so that it takes little from the loads.
const BACKOFF_FACTOR: u32 = 10;
const QUERY_TIMEOUT: Duration = Duration::from_secs(3);

pub struct ReaderProbe<'a> {
    env: &'a Environment,
    binding: &'a Binding,
    contract: watch::Receiver<Contract>,
    workload_state: &'a WorkloadState,
    scenario: &'a Scenario,
    session: Option<Session>,
    tables: BTreeMap<TableName, CountHistory>,
    /// The generator's deletes when the last two completed passes ended, oldest first.
    delete_counts: [u64; 2],
}

/// One table's row counts since the last completed pass, each with the time at which it was first seen.
struct CountHistory {
    initial_count: u64,
    changes: Vec<(Instant, u64)>,
}

impl CountHistory {
    fn new(initial_count: u64) -> Self {
        Self {
            initial_count,
            changes: Vec::new(),
        }
    }

    fn add_count(&mut self, time: Instant, row_count: u64) {
        let last_count = self.changes.last().map_or(self.initial_count, |(_, count)| *count);
        if row_count != last_count {
            self.changes.push((time, row_count));
        }
    }

    /// The lowest count below `expected_count`, and the time for which the count was below it.
    fn find_shortfall(&self, expected_count: u64) -> Option<(u64, Duration)> {
        let mut shortfall = None;
        for [(start_time, row_count), (end_time, _)] in self.changes.array_windows::<2>() {
            if *row_count < expected_count {
                let (min_count, duration) = shortfall.get_or_insert((*row_count, Duration::ZERO));
                *min_count = u64::min(*min_count, *row_count);
                *duration += *end_time - *start_time;
            }
        }
        shortfall
    }
}

impl<'a> ReaderProbe<'a> {
    pub fn new(
        env: &'a Environment,
        binding: &'a Binding,
        contract: watch::Receiver<Contract>,
        workload_state: &'a WorkloadState,
        scenario: &'a Scenario,
    ) -> Self {
        Self {
            env,
            binding,
            contract,
            workload_state,
            scenario,
            session: None,
            tables: BTreeMap::new(),
            delete_counts: [0; 2],
        }
    }

    /// Runs until it is dropped.
    pub(super) async fn poll_during_passes(&mut self, schedule: &Schedule) -> Infallible {
        let table_names = Vec::from_iter(self.tables.keys().cloned());
        loop {
            let start_time = Instant::now();
            if schedule.has_unfinished_pass() {
                for name in &table_names {
                    self.poll_table(name).await;
                }
            }
            sleep(MIN_POLL_PERIOD.max(BACKOFF_FACTOR * start_time.elapsed())).await;
        }
    }

    /// Judges the counts since the last completed pass, and starts again from the current ones.
    pub(super) async fn finish_pass(&mut self) -> Vec<IncompleteTable> {
        let totals = self.workload_state.list_totals();
        let delete_count: u64 = totals.iter().map(|totals| totals.committed.deletes).sum();
        // The previous pass may have copied rows that were deleted while it ran.
        let recent_delete_count = delete_count - self.delete_counts[0];
        self.delete_counts = [self.delete_counts[1], delete_count];

        let mut incomplete_tables = Vec::new();
        for name in self.list_target_tables() {
            let Some(final_count) = self.poll_table(&name).await else {
                continue;
            };
            let Some(history) = self.tables.insert(name.clone(), CountHistory::new(final_count)) else {
                continue;
            };
            let expected_row_count = history.initial_count.min(final_count);
            let Some((min_row_count, duration)) = history.find_shortfall(expected_row_count) else {
                continue;
            };
            // Deletes alone lower the count if a pass applies them first, or is killed after it has applied them.
            let exceeds_deletes = expected_row_count - min_row_count > recent_delete_count;
            if exceeds_deletes || min_row_count == 0 {
                incomplete_tables.push(IncompleteTable {
                    table: self.binding.namespace.plain(&name.to_string()),
                    min_row_count,
                    expected_row_count,
                    duration,
                    is_proven: !self.may_sql_explain(min_row_count),
                });
            }
        }
        incomplete_tables
    }

    /// In all tables, after the last completed pass.
    pub(super) fn count_stored_rows(&self) -> u64 {
        self.tables.values().map(|history| history.initial_count).sum()
    }

    /// The scenario's SQL may have deleted any number of rows.
    fn may_sql_explain(&self, min_row_count: u64) -> bool {
        let mut steps = self.scenario.steps.iter();
        let has_target_sql = steps.any(|step| matches!(step.action, Action::TargetSql(_)));
        let has_source_sql = self.scenario.live_sql().next().is_some();
        has_target_sql || (has_source_sql && min_row_count > 0)
    }

    fn list_target_tables(&self) -> BTreeSet<TableName> {
        let plan = &self.contract.borrow().plan;
        let generated_tables = self.workload_state.list_tables();
        let generated_names = generated_tables.iter().map(|table| &table.name);
        let source_names = self.binding.source.tables.iter().chain(generated_names);
        source_names
            .flat_map(|name| plan.list_mappings(name))
            .map(|mapping| mapping.target)
            .collect()
    }

    /// A query that fails, as under a fault, gives no count.
    async fn poll_table(&mut self, name: &TableName) -> Option<u64> {
        let row_count = timeout(QUERY_TIMEOUT, self.count_rows(name)).await.ok()?.ok()?;
        if let Some(history) = self.tables.get_mut(name) {
            history.add_count(Instant::now(), row_count);
        }
        Some(row_count)
    }

    async fn count_rows(&mut self, name: &TableName) -> Result<u64> {
        let mut session = match self.session.take() {
            Some(session) => session,
            None => self.env.doris().connect().await?,
        };
        let query = format!("SELECT COUNT(*) FROM {}", quote_table(Engine::Mysql, name));
        let row_count = session.value(&query).await?.parse()?;
        self.session = Some(session);
        Ok(row_count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `counts` are a second apart, and the last is the one after the pass.
    fn find_shortfall(initial_count: u64, counts: &[u64]) -> Option<(u64, u64)> {
        let start_time = Instant::now();
        let mut history = CountHistory::new(initial_count);
        for (second, row_count) in (0..).zip(counts) {
            history.add_count(start_time + Duration::from_secs(second), *row_count);
        }
        let (min_count, duration) = history.find_shortfall(initial_count.min(*counts.last()?))?;
        Some((min_count, duration.as_secs()))
    }

    #[test]
    fn a_refill_is_found_with_its_lowest_count_and_its_duration() {
        assert_eq!(find_shortfall(100, &[100, 0, 0, 60, 110]), Some((0, 3)));
        assert_eq!(find_shortfall(100, &[50, 100]), Some((50, 1)));
    }

    #[test]
    fn a_swap_to_fewer_rows_is_no_shortfall() {
        assert_eq!(find_shortfall(100, &[100, 80, 80]), None);
    }
}
