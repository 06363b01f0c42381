//! Proves that the pipeline has passed the run's last write.
//!
//! Source and target can be equal while wrong changes are still in flight: an insert whose delete was lost, or a row
//! that was rolled back. So once they are equal, each table gets a barrier row, and they must become equal again.
//!
//! A barrier is an insert under a new key. It overwrites no row, so it can hide none, and it needs no support for
//! updates or deletes. It is left out of the counts, and is dropped with the run's databases.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::Result;
use cdcbench_checker::{Report, TableName, TableReport};

use super::Checks;
use super::convergence::{Convergence, ConvergenceWait};
use crate::model::DeliveryMode;
use crate::run::source::Source;
use crate::scenario::Action;
use crate::stages::State;
use crate::workload::{RowCopier, Workload};

/// For the load that starts when the pipeline's longest delay has passed.
const LOAD_TIME_MARGIN: Duration = Duration::from_millis(300);

pub struct Proof {
    pub convergence: Convergence,
    /// Target tables for which the run has neither a barrier nor a declared delay to wait for.
    pub unproven_tables: Vec<TableName>,
}

impl From<Convergence> for Proof {
    fn from(convergence: Convergence) -> Self {
        Self {
            convergence,
            unproven_tables: Vec::new(),
        }
    }
}

impl Checks<'_> {
    /// `before` is the comparison that found source and target equal after the last step.
    pub(super) async fn prove_last_write(
        &self,
        before: Report,
        source: &Source,
        workload: &mut Workload,
    ) -> Result<Proof> {
        let run = self.run;
        let written_tables = self.list_written_tables(&before);
        if written_tables.is_empty() || self.delivers_nothing_more().await {
            return Ok(Convergence::Settled(before).into());
        }
        run.progress.begin("waiting for the pipeline to pass the last write");
        // Rates are interpolated between readings, so this one keeps the barriers' loads out of them.
        run.ingest.record(run.recorder).await;
        let start_time = Instant::now();
        let barriers = self.insert_barriers(&written_tables, source, workload).await;

        let mut convergence = self.wait_for_barriers(&before).await?;
        let mut unproven_tables = Vec::new();
        if let Convergence::Settled(after) = &convergence {
            let unproven = written_tables
                .iter()
                .filter(|table| !has_all_barriers(table, after, &barriers));
            unproven_tables = unproven.map(|table| table.target.clone()).collect();
        }
        let max_delay = run.contract.borrow().get_max_delay();
        if let Some(max_delay) = max_delay.filter(|_| !unproven_tables.is_empty()) {
            unproven_tables.clear();
            let time_left = (max_delay + LOAD_TIME_MARGIN).saturating_sub(start_time.elapsed());
            if ConvergenceWait::start(self).await.watch_for_halt(time_left).await {
                return Ok(Convergence::PipelineStopped.into());
            }
            convergence = self.wait_for_barriers(&before).await?;
        }
        match &mut convergence {
            // A tool that has exited owes no barrier row.
            Convergence::Settled(after) if !after.is_settled() => *after = before.clone(),
            Convergence::Settled(after) => exclude_barriers(after, &before),
            Convergence::Diverged(after) | Convergence::TimedOut(after) => {
                exclude_barriers(after, &before);
                run.recorder.note(
                    "Source and target were equal before a last row was inserted into each table, and not after it."
                        .to_owned(),
                );
            }
            Convergence::PipelineStopped => {}
        }
        Ok(Proof {
            convergence,
            unproven_tables,
        })
    }

    pub(super) fn describe_unproven(&self, table: &TableName) -> String {
        format!(
            "changes in flight to {}: no last row could be inserted and awaited, and the pipeline declares no delay \
             to wait for; add `max_delay` to its driver file",
            self.run.binding.namespace.plain(&table.to_string())
        )
    }

    /// The tables of `report` that may have changes in flight.
    fn list_written_tables<'r>(&self, report: &'r Report) -> Vec<&'r TableReport> {
        let scenario = &self.run.prepared.scenario;
        if scenario.live_sql().next().is_some() || scenario.faults().next().is_some() {
            return report.tables.iter().collect();
        }
        if !scenario
            .steps
            .iter()
            .any(|step| matches!(step.action, Action::Load(_) | Action::Backlog(_)))
        {
            return Vec::new();
        }
        let generated = self.list_generated_tables();
        report
            .tables
            .iter()
            .filter(|table| table.sources.iter().any(|source| generated.contains(source)))
            .collect()
    }

    fn list_generated_tables(&self) -> HashSet<TableName> {
        self.run
            .workload_state
            .list_tables()
            .iter()
            .map(|table| table.name.clone())
            .collect()
    }

    async fn delivers_nothing_more(&self) -> bool {
        let is_batch = self.run.contract.borrow().delivery_mode == DeliveryMode::Batch;
        is_batch || self.run.pipeline.fetch_status().await.state == State::Finished
    }

    /// Returns the source tables that got a barrier row.
    async fn insert_barriers(
        &self,
        tables: &[&TableReport],
        source: &Source,
        workload: &mut Workload,
    ) -> HashSet<TableName> {
        let mut barriers: HashSet<_> = workload.insert_barrier_rows().await.into_iter().collect();
        let generated = self.list_generated_tables();
        let mut copier = RowCopier::default();
        for table in tables {
            for source_table in &table.sources {
                // In a table that only the generator writes, a copied row would weaken the audit.
                let is_audited = generated.contains(source_table) && self.run.source_watch.is_exclusive(source_table);
                if barriers.contains(source_table) || is_audited {
                    continue;
                }
                let is_target_key = |column: &str| self.lands_in_key(source_table, column, table);
                let Ok(session) = source.open().await else { continue };
                if copier.insert_copy(session, source_table, is_target_key).await.is_ok() {
                    barriers.insert(source_table.clone());
                }
            }
        }
        barriers
    }

    /// Whether a new value in `column` of `source_table` gives a new row in `target`.
    fn lands_in_key(&self, source_table: &TableName, column: &str, target: &TableReport) -> bool {
        let landings = self.run.contract.borrow().plan.list_mappings(source_table);
        let landing = landings.iter().find(|landing| landing.target == target.target);
        let target_column = landing.and_then(|landing| landing.column(column));
        target_column
            .is_some_and(|name| target.key.is_empty() || target.key.iter().any(|key| key.eq_ignore_ascii_case(&name)))
    }

    async fn wait_for_barriers(&self, before: &Report) -> Result<Convergence> {
        let is_settled = async |after: &Report| {
            after.is_settled() || (lacks_only_barriers(after, before) && self.delivers_nothing_more().await)
        };
        ConvergenceWait::start(self).await.wait_until(is_settled).await
    }
}

fn find_table<'r>(report: &'r Report, target: &TableName) -> Option<&'r TableReport> {
    report.tables.iter().find(|table| table.target == *target)
}

/// Whether a barrier from each source of the table is among the rows that `after` compared. A filter may drop one.
fn has_all_barriers(before: &TableReport, after: &Report, barriers: &HashSet<TableName>) -> bool {
    let expected_row_count = before.counts.source_rows + before.sources.len() as u64;
    before.sources.iter().all(|source| barriers.contains(source))
        && find_table(after, &before.target).is_some_and(|after| after.counts.source_rows >= expected_row_count)
}

fn lacks_only_barriers(after: &Report, before: &Report) -> bool {
    let lacks_only_new_rows = |table: &TableReport| {
        let has_lost_no_row = |before: &TableReport| before.counts.target_rows <= table.counts.target_rows;
        table.counts.wrong() == table.counts.missing && find_table(before, &table.target).is_some_and(has_lost_no_row)
    };
    after.tables.len() == before.tables.len()
        && after.not_compared.is_empty()
        && after.tables.iter().all(lacks_only_new_rows)
}

/// The source differs from `before` only by the barriers, so its counts are those without them.
fn exclude_barriers(after: &mut Report, before: &Report) {
    for table in &mut after.tables {
        let Some(table_before) = find_table(before, &table.target) else {
            continue;
        };
        table.counts.source_rows = table_before.counts.source_rows;
        if !table.fails() {
            table.losses.clone_from(&table_before.losses);
        }
    }
}
