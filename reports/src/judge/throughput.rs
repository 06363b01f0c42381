//! Rows, loads and CPU over the phases that move rows.

use std::time::Duration;

use super::counter::Counter;
use super::coverage;
use crate::history::fold::PhaseTotals;
use crate::history::{Emitter, History, Load, Phase, PhaseKind, Target, Window};
use crate::page::units::{self, number};
use crate::result::{Latency, Stage, StageKind, Throughput, Writes};
use crate::stats::ratio;

/// A drain that lasts fewer flush intervals than this is flagged.
const MIN_DRAIN_FLUSHES: u32 = 3;

/// By how much a load's last latency may exceed its earlier ones without counting as a growing backlog.
const LATENCY_JITTER_FACTOR: f64 = 1.25;
const LATENCY_JITTER: Duration = Duration::from_millis(100);

/// A phase that moved rows, from its start until they were visible.
struct Work<'a> {
    phase: &'a Phase,
    totals: &'a PhaseTotals,
    kind: StageKind,
    rows: u64,
    window: Window,
    /// The end of the time that `rows` is divided by. For a load that the pipeline kept up with, it is the load's end.
    rate_end: Duration,
    pipeline_only: bool,
}

/// Of the drains if there are any, else of the loads, else of the snapshot.
pub(super) fn overall(history: &History) -> Throughput {
    let all = work(history);
    let of_kind = |kind| all.iter().filter(|work| work.kind == kind).collect::<Vec<_>>();
    let chosen = [StageKind::Drain, StageKind::Load, StageKind::Snapshot].map(of_kind);
    // The snapshot is no substitute for loads that gave the pipeline nothing to deliver.
    let has_discarded_load = history
        .load_phases()
        .any(|(_, load)| coverage::is_discarded(history, load));
    let is_usable = |work: &Work| work.kind != StageKind::Snapshot || !has_discarded_load;
    chosen
        .iter()
        .find(|work| work.iter().copied().any(is_usable))
        .map(|work| throughput(history, work))
        .unwrap_or_default()
}

/// Over the loads, where latency is measured; without any, over whatever moved rows.
pub(super) fn loads_per_s(history: &History) -> Option<f64> {
    let all = work(history);
    let under_load = all.iter().any(|work| work.kind == StageKind::Load);
    let chosen = all.iter().filter(|work| !under_load || work.kind == StageKind::Load);
    Counter::loads(history).rate(&chosen.map(|work| work.window).collect::<Vec<_>>())
}

pub(super) fn stages(history: &History) -> Vec<Stage> {
    let loads = Counter::loads(history);
    let stage = |work: &Work| Stage {
        name: work.phase.name.clone().unwrap_or_else(|| work.kind.to_string()),
        kind: work.kind,
        start_s: work.window.start.as_secs_f64(),
        latency_ms: Latency {
            // The source's own pace is known even while the target is behind, and is what a snapshot costs it.
            write: work.totals.write_times.compute_percentiles(),
            ..work.totals.latency.compute_figures()
        },
        throughput: throughput(history, &[work]),
        loads_per_s: loads.rate(&[work.window]),
    };
    work(history).iter().map(stage).collect()
}

pub(super) fn writes(history: &History) -> Writes {
    let mut writes = Writes {
        late_starts: history.measurements.late_start_count,
        ..Writes::default()
    };
    let (mut requested, mut planned, mut taken) = (0, Duration::ZERO, Duration::ZERO);
    for (phase, load) in history.load_phases().filter(|(phase, _)| !phase.warm_up) {
        writes.committed.inserts += load.committed.inserts;
        writes.committed.updates += load.committed.updates;
        writes.committed.deletes += load.committed.deletes;
        writes.rolled_back += load.rolled_back_rows;
        writes.indeterminate += load.indeterminate_rows;
        requested += load.requested_rows;
        planned += load.planned;
        taken += phase.window().length().max(load.planned);
    }
    writes.requested_rows_per_s = ratio(requested as f64, planned.as_secs_f64());
    writes.rows_per_s = ratio(writes.committed.total() as f64, taken.as_secs_f64());
    writes
}

impl History {
    pub(crate) fn load_phases(&self) -> impl Iterator<Item = (&Phase, &Load)> {
        self.phases.iter().filter_map(|phase| match &phase.kind {
            PhaseKind::Load(load) => Some((phase, load)),
            _ => None,
        })
    }
}

fn work(history: &History) -> Vec<Work<'_>> {
    let work = history
        .phases
        .iter()
        .zip(&history.measurements.phases)
        .filter(|(phase, _)| !phase.warm_up)
        .filter_map(|(phase, totals)| {
            let (kind, transfer) = match &phase.kind {
                PhaseKind::Snapshot(transfer) => (StageKind::Snapshot, transfer),
                PhaseKind::Drain(transfer) => (StageKind::Drain, transfer),
                PhaseKind::Load(load) if !coverage::is_discarded(history, load) => {
                    return Some(measure_load(history, phase, totals, load));
                }
                _ => return None,
            };
            let (rows, pipeline_only) = (transfer.rows, transfer.pipeline_only);
            transfer.finished.then(|| Work {
                phase,
                totals,
                kind,
                rows,
                window: phase.window(),
                rate_end: phase.end,
                pipeline_only,
            })
        });
    work.filter(|work| work.rows > 0).collect()
}

/// A pipeline that falls behind goes on working after the load ends, and that time is its cost too.
fn measure_load<'a>(history: &History, phase: &'a Phase, totals: &'a PhaseTotals, load: &Load) -> Work<'a> {
    let writes = phase.get_write_window();
    let window = Window {
        end: writes.end.max(totals.last_seen.unwrap_or_default()),
        ..writes
    };
    let kept_up = window.end - writes.end <= compute_steady_latency(history, totals.early_latency, writes);
    let rate_end = if kept_up { writes.end } else { window.end };
    Work {
        phase,
        totals,
        kind: StageKind::Load,
        rows: load.committed.total(),
        window,
        rate_end,
        pipeline_only: false,
    }
}

/// How long after `writes` their last rows may appear with no backlog: the declared delay, or about as long as rows
/// took in the first half. Under a growing backlog the last rows take twice that.
fn compute_steady_latency(history: &History, early_latency: Duration, writes: Window) -> Duration {
    // Rows that all arrive long after the load show no growth either.
    let observed = early_latency.mul_f64(LATENCY_JITTER_FACTOR).min(writes.length());
    observed.max(history.pipeline.max_delay.unwrap_or_default()) + LATENCY_JITTER
}

fn is_short_drain(history: &History, work: &Work) -> bool {
    let min_length = history.pipeline.max_delay.unwrap_or_default() * MIN_DRAIN_FLUSHES;
    work.kind == StageKind::Drain && work.window.length() < min_length
}

pub(super) fn describe_short_drain(history: &History, overall: &Throughput) -> Option<String> {
    let max_delay = history.pipeline.max_delay.filter(|_| overall.too_short)?;
    Some(format!(
        "A drain was shorter than {MIN_DRAIN_FLUSHES} flush intervals of {}, so its throughput depends on when the \
         last flush was due. Use a larger backlog.",
        units::duration(max_delay)
    ))
}

fn throughput(history: &History, work: &[&Work]) -> Throughput {
    let cpu = Counter::cpu_seconds(history, &Emitter::PIPELINE);
    let (mut seconds, mut cpu_seconds) = (0.0, Some(0.0));
    for (index, this) in work.iter().enumerate() {
        // One load's tail may run into the next load, and is then counted once.
        let next_start = work.get(index + 1).map_or(Duration::MAX, |next| next.window.start);
        let window = Window {
            start: this.window.start,
            end: this.window.end.min(next_start),
        };
        let used = match this.phase.pipeline_cpu {
            Some(exact) => Some(
                exact.as_secs_f64()
                    + cpu
                        .rise(Window {
                            start: this.phase.end,
                            ..window
                        })
                        .unwrap_or(0.0),
            ),
            None => cpu.rise(window),
        };
        seconds += this.rate_end.min(next_start).saturating_sub(window.start).as_secs_f64();
        cpu_seconds = cpu_seconds.zip(used).map(|(sum, used)| sum + used);
    }
    let rows: u64 = work.iter().map(|work| work.rows).sum();
    Throughput {
        rows_per_s: ratio(rows as f64, seconds),
        cpu_seconds_per_million: cpu_seconds.and_then(|cpu_seconds| ratio(cpu_seconds * 1e6, rows as f64)),
        rows,
        seconds,
        of: work.first().map(|work| work.kind),
        pipeline_only: work.iter().any(|work| work.pipeline_only),
        too_short: work.iter().any(|work| is_short_drain(history, work)),
    }
}

/// A part that uses this share of the cores it can use is saturated.
pub(crate) const SATURATED: f64 = 0.8;

/// Says so if doris-sim worked harder than the pipeline, and had no room to go faster, in a drain or a snapshot.
pub(super) fn stand_in_limit(history: &History, overall: &Throughput) -> Option<String> {
    let measured = overall.of.filter(|kind| *kind != StageKind::Load)?;
    let windows: Vec<_> = work(history)
        .iter()
        .filter(|work| work.kind == measured)
        .map(|work| work.window)
        .collect();
    // A sample that ends after the window would count the applying of spooled loads.
    let cores = |emitter: &Emitter| {
        Counter::cpu_seconds(history, emitter)
            .until(windows.last()?.end)
            .rate(&windows)
    };
    let (target, pipeline) = (cores(&Emitter::TARGET)?, cores(&Emitter::PIPELINE)?);
    // One of its processes takes every load, so about a core is all that it can be sure of.
    let was_the_limit = target >= SATURATED && target > pipeline;
    (was_the_limit && history.setup.environment.target == Target::DorisSim).then(|| {
        let (target, pipeline) = (number(target), number(pipeline));
        format!(
            "doris-sim was the limit of this {measured}: it used {target} cores, and the pipeline {pipeline}. \
             The throughput is a lower bound on the pipeline's."
        )
    })
}
