//! The figures of a batch route's passes, and the tables that readers saw incomplete.

use crate::history::{History, IncompleteTotals, PhaseKind};
use crate::page::units::{self, count, plural};
use crate::result::{IncompleteWindows, Outcome, Passes};
use crate::stats::ratio;

/// `None` if the run had no pass. The source's load follows from the configuration, so it needs only right rows.
pub(super) fn compute_figures(history: &History, outcome: Outcome) -> Option<Passes> {
    let totals = &history.passes;
    if totals.count_passes() == 0 {
        return None;
    }
    let is_consistent = outcome == Outcome::Consistent;
    let has_real_times = !history.setup.checks_rows_only();
    let has_durations = is_consistent && has_real_times;
    let is_refresh_measured = is_consistent && !totals.has_unmeasured_refresh;
    let change_count = count_changed_rows(history);
    let compute_per_pass = |total: u64| ratio(total as f64, totals.measured_count as f64).filter(|_| is_consistent);
    let compute_per_change = |total: u64| ratio(total as f64, change_count as f64).filter(|_| is_refresh_measured);
    let mean_seconds = ratio(totals.total_duration.as_secs_f64(), totals.completed_count as f64);
    let summarize = |totals: &IncompleteTotals| IncompleteWindows {
        table: totals.worst.table.clone(),
        passes: totals.pass_count,
        min_rows: totals.worst.min_row_count,
        expected_rows: totals.worst.expected_row_count,
        seconds: has_real_times.then_some(totals.total_duration.as_secs_f64()),
    };
    Some(Passes {
        completed: totals.completed_count,
        failed: totals.failed_count,
        killed: totals.killed_count,
        mean_seconds: mean_seconds.filter(|_| has_durations),
        max_seconds: has_durations.then_some(totals.max_duration.as_secs_f64()),
        source_rows_per_pass: compute_per_pass(totals.measured_reads.row_count),
        source_bytes_per_pass: compute_per_pass(totals.measured_reads.byte_count),
        source_rows_per_change: compute_per_change(totals.refresh_reads.row_count),
        source_bytes_per_change: compute_per_change(totals.refresh_reads.byte_count),
        incomplete_tables: totals.incomplete_tables.values().map(summarize).collect(),
    })
}

/// Those of the loads and backlogs. The scenario's SQL is not counted.
fn count_changed_rows(history: &History) -> u64 {
    let count_rows = |kind: &PhaseKind| match kind {
        PhaseKind::Load(load) => load.committed.total(),
        PhaseKind::Drain(drain) => drain.rows,
        _ => 0,
    };
    history.phases.iter().map(|phase| count_rows(&phase.kind)).sum()
}

/// One line for each table from which rows were missing that the source had not deleted.
pub(super) fn describe_incomplete_tables(history: &History) -> impl Iterator<Item = String> {
    let tables = history.passes.incomplete_tables.values();
    tables.filter(|totals| totals.worst.is_proven).map(|totals| {
        let worst = &totals.worst;
        let state = if worst.min_row_count == 0 {
            "empty"
        } else {
            "partly filled"
        };
        format!(
            "readers saw {} {state} during a pass (emptied): as few as {} of {}, and rows were missing for {} in all",
            worst.table,
            count(worst.min_row_count),
            plural(worst.expected_row_count, "row"),
            units::duration(totals.total_duration)
        )
    })
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::history::{Event, IncompleteTable, PassOutcome, PassRecord, Phase, SourceReads, Transfer, Window};
    use crate::judge::judge;
    use crate::result::Rule;

    fn build_pass(outcome: PassOutcome, row_count: Option<u64>) -> PassRecord {
        PassRecord {
            window: Window::default(),
            outcome,
            source_reads: row_count.map(|row_count| SourceReads {
                row_count,
                byte_count: 10 * row_count,
            }),
            incomplete_tables: Vec::new(),
        }
    }

    fn build_history(passes: impl IntoIterator<Item = PassRecord>) -> History {
        let mut history = History::default();
        for pass in passes {
            history.apply_event(Event::Pass(pass));
        }
        history.apply_event(Event::Phase(Phase {
            kind: PhaseKind::Drain(Transfer {
                rows: 50,
                ..Transfer::default()
            }),
            ..Phase::default()
        }));
        history
    }

    #[test]
    fn reads_for_each_change_include_killed_passes_and_exclude_the_snapshot() {
        let history = build_history([
            build_pass(PassOutcome::Completed, Some(1000)),
            build_pass(PassOutcome::Killed, Some(400)),
            build_pass(PassOutcome::Completed, Some(1100)),
        ]);

        let figures = compute_figures(&history, Outcome::Consistent).unwrap();

        assert_eq!(figures.source_rows_per_pass, Some(1050.0));
        assert_eq!(figures.source_rows_per_change, Some(30.0));
        assert_eq!(figures.source_bytes_per_change, Some(300.0));
    }

    #[test]
    fn an_unmeasured_pass_leaves_the_reads_for_each_change_unknown() {
        let history = build_history([
            build_pass(PassOutcome::Completed, Some(1000)),
            build_pass(PassOutcome::Completed, None),
        ]);

        let figures = compute_figures(&history, Outcome::Consistent).unwrap();

        assert_eq!(figures.source_rows_per_pass, Some(1000.0));
        assert_eq!(figures.source_rows_per_change, None);
    }

    #[test]
    fn an_incomplete_table_fails_the_run_if_it_is_proven_and_not_allowed() {
        let breaks_rule = |is_proven: bool, allowed_name: &str| {
            let mut pass = build_pass(PassOutcome::Completed, None);
            pass.incomplete_tables.push(IncompleteTable {
                table: "bench.orders".into(),
                min_row_count: 500,
                expected_row_count: 1000,
                duration: Duration::from_secs(1),
                is_proven,
            });
            let mut history = build_history([pass]);
            history.measurements.phases = vec![Default::default()];
            history.expect.allow = vec![allowed_name.to_owned()];
            let run = judge(&history);
            assert_eq!(run.passes.unwrap().incomplete_tables[0].min_rows, 500);
            run.reasons.iter().any(|reason| reason.rule == Rule::Anomaly)
        };

        assert!(breaks_rule(true, "resurrected"));
        assert!(!breaks_rule(true, "emptied"));
        assert!(!breaks_rule(false, "resurrected"));
    }
}
