//! The outcome: what the row checks prove, and what they leave open.

use super::{coverage, hops};
use crate::history::{Check, CheckTrigger, History, Loss, PhaseKind, TableCheck};
use crate::page::units::{count, plural};
use crate::result::{CheckResult, Outcome, Reason, Rule};

pub(super) struct Rows {
    pub outcome: Outcome,
    pub check: CheckResult,
    pub reasons: Vec<Reason>,
    /// The losses that the scenario accepts.
    pub accepted: Vec<String>,
}

pub(super) fn judge(history: &History) -> Rows {
    let allow = &history.expect.allow;
    // A later write can mend a wrong row, so the first check that found one stands.
    let first_wrong = history.checks.iter().find(|check| !wrong_rows(check, allow).is_empty());
    let mut reasons = first_wrong.map(|check| wrong_rows(check, allow)).unwrap_or_default();
    let gaps = gaps(history);
    let outcome = match (first_wrong.is_some(), gaps.is_empty(), history.stopped()) {
        (true, ..) => Outcome::Diverged,
        (false, true, false) => Outcome::Consistent,
        (false, true, true) if !history.pipeline.root_causes.is_empty() => Outcome::Stopped,
        _ => Outcome::Unknown,
    };
    reasons.extend(gaps);
    let shown = first_wrong.or(history.checks.last());
    Rows {
        outcome,
        check: shown
            .map(|check| summarise(check, &history.setup.stages))
            .unwrap_or_default(),
        reasons,
        accepted: shown.map(|check| accepted_losses(check, allow)).unwrap_or_default(),
    }
}

impl History {
    pub(super) fn stopped(&self) -> bool {
        self.pipeline.stopped_at.is_some() || self.checks.iter().any(|check| check.trigger == CheckTrigger::Stopped)
    }

    /// Whether the run got as far as its closing check.
    pub(super) fn reached_its_end(&self) -> bool {
        self.checks
            .last()
            .is_some_and(|check| matches!(check.trigger, CheckTrigger::End | CheckTrigger::Stopped))
    }
}

pub(super) fn describe_trigger(trigger: CheckTrigger) -> &'static str {
    match trigger {
        CheckTrigger::Snapshot => "after the snapshot",
        CheckTrigger::Step => "at a check between steps",
        CheckTrigger::End => "at the end",
        CheckTrigger::Stopped => "after the stop",
    }
}

pub(super) fn wrong_rows(check: &Check, allow: &[String]) -> Vec<Reason> {
    let reasons = check.tables.iter().filter_map(|table| {
        let found = findings(table, check.trigger, allow);
        let text = format!(
            "{}, {}: {}",
            table.table,
            describe_trigger(check.trigger),
            found.join("; ")
        );
        (!found.is_empty()).then(|| Rule::Rows.fails(text))
    });
    reasons.collect()
}

fn findings(table: &TableCheck, trigger: CheckTrigger, allow: &[String]) -> Vec<String> {
    let mut counts = vec![
        (table.duplicated, "duplicated"),
        (table.never_held.unwrap_or(0), "that the source never held"),
    ];
    let mut found = Vec::new();
    // The target of a stopped pipeline may be behind, in its rows and in its schema.
    if trigger != CheckTrigger::Stopped {
        counts.splice(
            0..0,
            [
                (table.missing, "missing"),
                (table.extra, "extra"),
                (table.different, "different"),
            ],
        );
        found.extend(table.schema_differences.iter().cloned());
    }
    found.extend(
        counts
            .iter()
            .filter(|(rows, _)| *rows > 0)
            .map(|(rows, how)| format!("{} {how}", plural(*rows, "row"))),
    );
    found.extend(
        table
            .losses
            .iter()
            .filter(|loss| !allow.contains(&loss.name))
            .map(describe_loss),
    );
    found
}

fn describe_loss(loss: &Loss) -> String {
    let Loss {
        name,
        values,
        key,
        example,
    } = loss;
    let (column, source, target) = (&example.column, &example.source, &example.target);
    format!(
        "{} stored with a loss ({name}), such as {column} at {key}: {source} became {target}",
        plural(*values, "value")
    )
}

fn accepted_losses(check: &Check, allow: &[String]) -> Vec<String> {
    let losses = check
        .tables
        .iter()
        .flat_map(|table| table.losses.iter().map(move |loss| (&table.table, loss)));
    let accepted = losses.filter(|(_, loss)| allow.contains(&loss.name));
    accepted
        .map(|(table, loss)| format!("accepted in {table}: {}", describe_loss(loss)))
        .collect()
}

/// Whatever should have been checked and was not.
fn gaps(history: &History) -> Vec<Reason> {
    // These come first, since they are the cause of an early end.
    let mut gaps = Vec::new();
    for check in &history.checks {
        gaps.extend(
            check
                .not_compared
                .iter()
                .map(|what| format!("not compared {}: {what}", describe_trigger(check.trigger))),
        );
    }
    if !history.reached_its_end() {
        gaps.push("the rows were not checked at the end".to_owned());
    } else if history
        .checks
        .last()
        .is_some_and(|last| history.load_phases().any(|(load, _)| load.start > last.at))
    {
        gaps.push("rows were written after the last check".to_owned());
    }
    // A stopped pipeline makes no claim to be equal, and each row that it wrote is judged.
    if !history.stopped() && snapshot_went_unchecked(history) {
        gaps.push("the snapshot was not checked before later writes could hide its errors".to_owned());
    }
    // Tables may be created by a later step, so only the last check must have some.
    if history.checks.last().is_some_and(|check| check.tables.is_empty()) {
        gaps.push("no tables were compared".to_owned());
    }
    for check in &history.checks {
        let unjudged = check.tables.iter().filter(|table| table.never_held.is_none()).count() as u64;
        if check.trigger == CheckTrigger::Stopped && unjudged > 0 {
            gaps.push(format!(
                "after the stop, {} of the tables were not checked for wrong rows",
                count(unjudged)
            ));
        }
    }
    // Any other gap may be why no row was compared, and a stop may come before the first row.
    if gaps.is_empty() && !history.stopped() && !coverage::has_compared_rows(history) {
        gaps.push(
            "no rows were compared: at every check, each table was empty or its filter matched no row".to_owned(),
        );
    }
    gaps.dedup();
    gaps.into_iter().map(|text| Rule::Unchecked.doubts(text)).collect()
}

fn snapshot_went_unchecked(history: &History) -> bool {
    let finished =
        |kind: &PhaseKind| matches!(kind, PhaseKind::Snapshot(snapshot) if snapshot.finished && snapshot.rows > 0);
    let Some(snapshot) = history.phases.iter().find(|phase| finished(&phase.kind)) else {
        return false;
    };
    let mut steps = history
        .phases
        .iter()
        .filter(|phase| !matches!(phase.kind, PhaseKind::Snapshot(_) | PhaseKind::Settle));
    let came_after = steps.next().is_some_and(|step| step.start >= snapshot.end);
    came_after
        && !history
            .checks
            .iter()
            .any(|check| check.trigger == CheckTrigger::Snapshot)
}

fn summarise(check: &Check, stage_names: &[String]) -> CheckResult {
    let total = |of: fn(&TableCheck) -> u64| check.tables.iter().map(of).sum();
    CheckResult {
        rows: total(|table| table.rows),
        missing: total(|table| table.missing),
        extra: total(|table| table.extra),
        duplicated: total(|table| table.duplicated),
        different: total(|table| table.different),
        never_held: total(|table| table.never_held.unwrap_or(0)),
        lossy: total(|table| table.losses.iter().map(|loss| loss.values).sum()),
        tolerances: check.tolerances.clone(),
        not_compared: check.not_compared.clone(),
        tables: check.tables.clone(),
        blame: hops::assign_blame(check, stage_names),
    }
}
