//! The one place that turns a history into figures, an outcome and a verdict.

pub(crate) mod counter;
mod coverage;
mod faults;
mod hops;
pub(crate) mod lag;
mod latency;
pub(crate) mod objective;
mod passes;
mod rows;
mod rules;
mod stop;
mod throughput;

#[cfg(test)]
mod coverage_tests;
#[cfg(test)]
mod figure_tests;
#[cfg(test)]
mod hop_tests;
#[cfg(test)]
mod rows_only_tests;
#[cfg(test)]
mod verdict_tests;

use std::cmp::Reverse;
use std::time::Duration;

use crate::history::{History, RecordedWorkload};
use crate::page::units::{self, plural};
use crate::result::{Latency, Outcome, PipelineResult, Run, Throughput, Verdict};
pub(crate) use throughput::SATURATED;

/// Why a run for which [`crate::history::Setup::checks_rows_only`] holds has no figures.
pub(crate) const ROWS_ONLY_REASON: &str = "Doris itself moves the rows on this route, so a run on doris-sim checks only \
    the rows that the configuration delivers, and measures no latency, throughput, CPU or memory";

/// Judges one run. Speed figures are given only if its rows were checked and found right, and the real tool ran.
pub fn judge(history: &History) -> Run {
    let rows = rows::judge(history);
    let latency = history.measurements.latency.compute_figures();
    // The sort is stable, so a failure of the harness stays ahead of the gaps that it caused.
    let mut reasons = rules::list_harness_failures(history);
    reasons.extend(rows.reasons);
    reasons.extend(rules::apply(history));
    reasons.sort_by_key(|reason| Reverse(reason.verdict));

    let setup = &history.setup;
    let checks_rows_only = setup.checks_rows_only();
    let has_speed_figures = rows.outcome == Outcome::Consistent && !checks_rows_only;
    let mut run = Run {
        scenario: setup.scenario.clone(),
        source: setup.source.clone(),
        seed: setup.seed,
        point: setup.point.clone(),
        repeat: setup.repeat,
        verdict: reasons.first().map_or(Verdict::Pass, |reason| reason.verdict),
        outcome: rows.outcome,
        checks_rows_only,
        reasons,
        notes: [rows.accepted, rules::accepted_anomalies(history), history.notes.clone()].concat(),
        check: rows.check,
        anomalies: history.anomalies.clone(),
        latency_ms: Latency {
            never_seen: latency.never_seen,
            ..Latency::default()
        },
        hops: hops::compute_hops(history, has_speed_figures),
        throughput: Throughput::default(),
        loads_per_s: None,
        writes: throughput::writes(history),
        passes: passes::compute_figures(history, rows.outcome),
        stages: Vec::new(),
        faults: faults::compute_impacts(history, has_speed_figures),
        pipeline: pipeline(history, rows.outcome),
        environment: setup.environment.clone(),
        settings: setup.settings.clone(),
        workload_digest: setup.workload_digest.clone(),
        setup: setup.clone(),
        recorded_workload: RecordedWorkload::from_history(history),
        started: setup.started,
        seconds: history.duration.as_secs_f64(),
        command: setup.command.clone(),
    };
    run.notes.extend(coverage::describe_filtered_out_sources(history));
    run.notes.extend(describe_aborted_run(history));
    run.notes.extend(checks_rows_only.then(|| ROWS_ONLY_REASON.to_owned()));
    if has_speed_figures {
        run.latency_ms = latency;
        run.throughput = throughput::overall(history);
        run.loads_per_s = throughput::loads_per_s(history);
        run.notes.extend(throughput::stand_in_limit(history, &run.throughput));
        run.notes
            .extend(throughput::describe_short_drain(history, &run.throughput));
        run.stages = throughput::stages(history);
    }
    run
}

fn describe_aborted_run(history: &History) -> Option<String> {
    let measurements = &history.measurements;
    (history.is_aborted && measurements.written_row_count > 0).then(|| {
        format!(
            "In the {} that were recorded, the loads wrote at least {} and the probe saw {}.",
            units::duration(history.duration),
            plural(measurements.written_row_count, "row"),
            plural(measurements.sample_count - measurements.unseen_count, "sample"),
        )
    })
}

fn pipeline(history: &History, outcome: Outcome) -> PipelineResult {
    let record = &history.pipeline;
    let has_cost_figures = outcome != Outcome::Unknown && !history.setup.checks_rows_only();
    PipelineResult {
        name: history.setup.pipeline.clone(),
        cpu_seconds: record.cpu.filter(|_| has_cost_figures).map(|cpu| cpu.as_secs_f64()),
        peak_rss_mb: record.peak_rss_bytes.filter(|_| has_cost_figures).map(megabytes),
        repairs: record.repairs,
        root_causes: record.root_causes.clone(),
    }
}

pub(crate) fn millis(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1e3
}

pub(crate) fn megabytes(bytes: u64) -> f64 {
    bytes as f64 / f64::from(1 << 20)
}
