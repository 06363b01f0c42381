//! Every rule of a verdict other than the row check.

use std::time::Duration;

use super::{objective, passes, rows, stop};
use crate::history::fold::PhaseTotals;
use crate::history::{AnomalyKind, Check, CheckTrigger, History, Phase, PhaseKind, Window};
use crate::page::units::{self, count, plural};
use crate::result::{Reason, Rule};
use crate::stats::ratio;

/// A load that wrote less of its requested rate than this did not test what was asked.
const MIN_SHARE_OF_RATE: f64 = 0.95;

/// A load's last commit may return this long after the load's end without the generator being behind.
const LAST_COMMIT: Duration = Duration::from_millis(500);

/// A stall of the harness that is this long distorts the figures of the load or drain that it falls in.
const MIN_DISTORTING_STALL: Duration = Duration::from_secs(2);

pub(super) fn list_harness_failures(history: &History) -> Vec<Reason> {
    let is_distorting = |stall: &&Window| {
        let mut timed_phases = history
            .phases
            .iter()
            .filter(|phase| !phase.warm_up && matches!(phase.kind, PhaseKind::Load(_) | PhaseKind::Drain(_)));
        stall.length() >= MIN_DISTORTING_STALL && timed_phases.any(|phase| !phase.window().overlap(**stall).is_zero())
    };
    let stalls = history.harness_stalls.iter().filter(is_distorting).map(|stall| {
        format!(
            "{}, so the figures are not the pipeline's alone",
            objective::describe_stall(*stall)
        )
    });
    let failures = history.harness_errors.iter().cloned().chain(stalls);
    failures.map(|text| Rule::Harness.doubts(text)).collect()
}

pub(super) fn apply(history: &History) -> Vec<Reason> {
    let unfired = history.faults.iter().filter(|fault| fault.window.is_none());
    let mut reasons = stop::check_stop(history);
    reasons.extend(deadlines(history));
    reasons.extend(anomalies(history, false).map(|text| Rule::Anomaly.fails(text)));
    reasons.extend(never_seen(history));
    let phases = history.phases.iter().zip(&history.measurements.phases);
    reasons.extend(phases.filter_map(|(phase, totals)| check_rate(history, phase, totals)));
    reasons
        .extend(unfired.map(|fault| Rule::FaultNotFired.doubts(format!("the fault \"{}\" did not fire", fault.name))));
    if !history.skipped_steps.is_empty() {
        let steps = history.skipped_steps.join(", ");
        let hint = if history.expect.stopped {
            "; steps after `expect.stop_at_step` need not"
        } else {
            ""
        };
        reasons.push(Rule::StepNotRun.doubts(format!("{steps} did not run{hint}")));
    }
    reasons.extend(objective::check_limits(history));
    reasons
}

pub(super) fn accepted_anomalies(history: &History) -> Vec<String> {
    anomalies(history, true)
        .map(|text| format!("accepted: {text}"))
        .collect()
}

/// Whether `check` found nothing wrong but left something out, so that a wait for it says nothing of the pipeline.
fn is_undecided(history: &History, check: &Check) -> bool {
    !check.not_compared.is_empty() && rows::wrong_rows(check, &history.expect.allow).is_empty()
}

fn ended_undecided(history: &History) -> bool {
    history.checks.last().is_some_and(|check| is_undecided(history, check))
}

/// Whether a batch route's last check came after a whole pass, so that no row was still due.
fn ended_after_whole_pass(history: &History) -> bool {
    history.passes.completed_count > 0 && history.checks.last().is_some_and(|check| !check.timed_out)
}

fn deadlines(history: &History) -> Vec<Reason> {
    let is_late =
        |check: &&Check| check.timed_out && check.trigger != CheckTrigger::Stopped && !is_undecided(history, check);
    let late_checks = history.checks.iter().filter(is_late);
    let mut missed: Vec<_> = late_checks
        .map(|check| {
            format!(
                "the target did not settle in time {}",
                rows::describe_trigger(check.trigger)
            )
        })
        .collect();
    // An interrupt, a stop or an undecided check also cuts a transfer short, and each has its own reason.
    let has_other_cause = !history.harness_errors.is_empty() || history.stopped() || ended_undecided(history);
    if !has_other_cause && !ended_after_whole_pass(history) {
        missed.extend(history.phases.iter().filter_map(|phase| match &phase.kind {
            PhaseKind::Snapshot(snapshot) if !snapshot.finished => {
                Some("the snapshot did not finish in time".to_owned())
            }
            PhaseKind::Drain(drain) if !drain.finished => Some("the backlog did not drain in time".to_owned()),
            _ => None,
        }));
    }
    missed.into_iter().map(|text| Rule::Deadline.fails(text)).collect()
}

/// One line for each kind of anomaly that was seen and is, or is not, `accepted`.
fn anomalies(history: &History, accepted: bool) -> impl Iterator<Item = String> {
    let allowed = move |kind: AnomalyKind| history.expect.allow.iter().any(|name| name == kind.name());
    let incomplete_tables = passes::describe_incomplete_tables(history);
    let incomplete_tables = incomplete_tables.filter(move |_| allowed(AnomalyKind::Emptied) == accepted);
    AnomalyKind::ALL
        .into_iter()
        .filter(move |kind| allowed(*kind) == accepted)
        .filter_map(|kind| {
            let first = history.anomalies.iter().find(|anomaly| anomaly.kind == kind)?;
            let what = match kind {
                AnomalyKind::WentBackwards => "went back to an older version",
                AnomalyKind::Resurrected => "came back from deletion",
                AnomalyKind::NeverCommitted => "appeared that the source never committed",
                AnomalyKind::WrongValue => "showed a value that the source never held",
                AnomalyKind::Emptied => "vanished when the table was emptied, dropped or replaced",
            };
            let rows = plural(history.anomaly_counts[&kind], "row");
            Some(format!(
                "{rows} {what} ({}), first in {} at {}: {}",
                kind.name(),
                first.table,
                first.key,
                first.detail
            ))
        })
        .chain(incomplete_tables)
}

fn never_seen(history: &History) -> Option<Reason> {
    // After a stop or an interrupt, changes are bound to be left waiting.
    if history.stopped() || !history.reached_its_end() || ended_undecided(history) {
        return None;
    }
    let first = history.measurements.first_unseen.as_ref()?;
    let changes = plural(history.measurements.unseen_count, "sampled change");
    Some(Rule::NeverSeen.fails(format!(
        "{changes} never became visible, first in {} at {}",
        first.table, first.key
    )))
}

fn check_rate(history: &History, phase: &Phase, totals: &PhaseTotals) -> Option<Reason> {
    let PhaseKind::Load(load) = &phase.kind else {
        return None;
    };
    let cut_short_by_stop = history
        .pipeline
        .stopped_at
        .is_some_and(|at| at < phase.start + load.planned);
    let outages = history.list_write_outages();
    let down = |window: Window| outages.iter().map(|outage| outage.overlap(window)).sum::<Duration>();
    let owed = load.requested_rows.saturating_sub(totals.excused_row_count);
    let written = load.committed.total() + load.rolled_back_rows + load.indeterminate_rows;
    let taken = phase
        .window()
        .length()
        .saturating_sub(down(phase.window()) + LAST_COMMIT);
    let pace = if taken > load.planned {
        load.planned.div_duration_f64(taken)
    } else {
        1.0
    };
    let share = ratio(written as f64, owed as f64)?.min(1.0) * pace;
    (share < MIN_SHARE_OF_RATE && !cut_short_by_stop && !phase.warm_up).then(|| {
        Rule::Rate.doubts(format!(
            "the generator wrote {}% of the requested rate: {} of {} rows, in {} of a planned {}",
            (share * 100.0).floor(),
            count(written),
            count(load.requested_rows),
            units::duration(phase.window().length()),
            units::duration(load.planned),
        ))
    })
}
