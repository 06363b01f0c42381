//! One run of `capacity` or `tune`, held against what is asked of it.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::trend::settled_quarters;
use crate::history::{Emitter, History, Series, Window};
use crate::judge::ROWS_ONLY_REASON;
use crate::judge::counter::Counter;
use crate::judge::lag::Lag;
use crate::judge::objective::check_latency_p99;
use crate::metric::Metric;
use crate::page::{Block, Cell, units};
use crate::result::Rule;
use crate::stats::ratio;
use crate::{Outcome, Run, Verdict, judge};

/// Lag that grows by more than this share of the time that passes is a growing backlog.
const MAX_LAG_GROWTH: f64 = 0.03;

/// What a trial must show. Each asks for right rows and no anomaly.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Demand {
    Survive,
    /// The latency objective, with no growing backlog.
    Hold(Pace),
    /// The same, and a target whose compaction keeps up.
    Endure(Pace),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Pace {
    pub p99: Duration,
    /// The longest timer by which the pipeline holds rows back, or zero if none is known.
    pub cycle: Duration,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    /// What it was for, such as `soak`.
    pub purpose: String,
    /// Its own results, relative to the study's.
    #[serde(rename = "folder")]
    pub directory: String,
    pub seed: u64,
    /// Rows a second that were asked for.
    pub rate: Option<f64>,
    pub miss: Option<Miss>,
    pub figures: BTreeMap<Metric, f64>,
    /// The least difference in each figure that means anything.
    pub grains: BTreeMap<Metric, f64>,
    pub evidence: Evidence,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Miss {
    pub kind: MissKind,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MissKind {
    /// Wrong rows or an anomaly.
    Wrong,
    /// Any other failure of the run, such as a stop.
    Failed,
    Backlog,
    Latency,
    Compaction,
    /// The pipeline kept up with what was written, which was less than asked.
    Generator,
    Unmeasured,
}

/// How busy each part was under the load.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub written_rows_per_s: Option<f64>,
    pub harness_cores: Option<f64>,
    pub source_cores: Option<f64>,
    pub pipeline_cores: Option<f64>,
    pub target_cores: Option<f64>,
    /// The pipeline's `parallelism`: how many cores it can be expected to fill.
    pub parallelism: f64,
    pub backends: Option<u32>,
    /// The share of the time in which the target had a load under way.
    pub target_busy: Option<f64>,
    pub log_bytes_per_row: Option<f64>,
}

impl Trial {
    pub fn assess(purpose: &str, directory: &str, history: &History, demand: Demand) -> Self {
        let run = judge(history);
        let window = longest_load(history);
        Self {
            purpose: purpose.to_owned(),
            directory: directory.to_owned(),
            seed: run.seed,
            rate: run.writes.requested_rows_per_s,
            miss: miss(history, &run, window, demand),
            figures: Metric::ALL
                .into_iter()
                .filter_map(|metric| Some((metric, metric.of(&run)?)))
                .collect(),
            grains: Metric::ALL.map(|metric| (metric, metric.grain(&run))).into(),
            evidence: evidence(history, &run, window),
        }
    }

    pub fn held(&self) -> bool {
        self.miss.is_none()
    }

    pub fn missed_by(&self, kind: MissKind) -> bool {
        self.miss.as_ref().is_some_and(|miss| miss.kind == kind)
    }

    pub fn figure(&self, metric: Metric) -> Option<f64> {
        self.figures.get(&metric).copied()
    }

    /// `held`, or why not.
    pub fn result(&self) -> Cell {
        match &self.miss {
            None => Cell::judged(Verdict::Pass, "held"),
            Some(Miss {
                kind: MissKind::Generator | MissKind::Unmeasured,
                text,
            }) => Cell::judged(Verdict::Inconclusive, text),
            Some(Miss { text, .. }) => Cell::judged(Verdict::Fail, text),
        }
    }
}

/// Each trial with the name of the point that it tried.
pub(super) fn table<'a>(trials: impl Iterator<Item = (String, &'a Trial)>) -> Block {
    let rows = trials.map(|(point, trial)| {
        let figure = |metric: Metric| Cell::maybe(trial.figure(metric), |value| metric.show(value));
        let rate = Cell::maybe(trial.rate, units::rows_per_s);
        let directory = trial.directory.as_str().into();
        vec![
            point.into(),
            trial.purpose.as_str().into(),
            rate,
            figure(Metric::LatencyP99),
            figure(Metric::Loads),
            trial.result(),
            directory,
        ]
    });
    Block::table(["point", "trial", "rate", "p99", "loads", "result", "directory"], rows)
}

fn longest_load(history: &History) -> Window {
    let loads = history
        .load_phases()
        .filter(|(phase, _)| !phase.warm_up)
        .map(|(phase, _)| phase.window());
    loads.max_by_key(|window| window.length()).unwrap_or_default()
}

fn miss(history: &History, run: &Run, window: Window, demand: Demand) -> Option<Miss> {
    let reason = |kind, of: fn(Rule, Verdict) -> bool| {
        let found = run.reasons.iter().find(|reason| of(reason.rule, reason.verdict));
        found.map(|reason| Miss {
            kind,
            text: reason.text.clone(),
        })
    };
    reason(MissKind::Wrong, |rule, _| matches!(rule, Rule::Rows | Rule::Anomaly))
        .or_else(|| reason(MissKind::Failed, |_, verdict| verdict == Verdict::Fail))
        .or_else(|| reason(MissKind::Unmeasured, |rule, _| rule != Rule::Rate))
        .or_else(|| {
            (run.outcome != Outcome::Consistent).then(|| Miss {
                kind: MissKind::Failed,
                text: "the pipeline stopped".to_owned(),
            })
        })
        .or_else(|| match demand {
            Demand::Survive => None,
            _ if run.checks_rows_only => Some(Miss {
                kind: MissKind::Unmeasured,
                text: ROWS_ONLY_REASON.to_owned(),
            }),
            Demand::Hold(pace) => too_slow(history, window, pace),
            Demand::Endure(pace) => piling_up(history, window).or_else(|| too_slow(history, window, pace)),
        })
        .or_else(|| reason(MissKind::Generator, |rule, _| rule == Rule::Rate))
}

fn too_slow(history: &History, window: Window, pace: Pace) -> Option<Miss> {
    if let Some(growth) = lag_growth(history, window, pace).filter(|growth| *growth > MAX_LAG_GROWTH) {
        return Some(Miss {
            kind: MissKind::Backlog,
            text: format!("lag grew by {} a second", units::seconds(growth)),
        });
    }
    let reason = check_latency_p99(history, pace.p99)?;
    let kind = if reason.verdict == Verdict::Fail {
        MissKind::Latency
    } else {
        MissKind::Unmeasured
    };
    Some(Miss {
        kind,
        text: reason.text,
    })
}

/// Seconds of lag gained a second. A pipeline that is 10% too slow gains about 0.1.
///
/// Lag, and not latency: once the load and its faults end, the last changes can arrive fast however long the queue was.
fn lag_growth(history: &History, window: Window, pace: Pace) -> Option<f64> {
    let lag = Lag::of(history);
    let moments = (0..2000).map(|step| window.start + window.length() * step / 2000);
    let points: Vec<_> = moments.filter_map(|at| Some((at, lag.at(at)?.as_secs_f64()))).collect();
    let [early, _, late] = settled_quarters(&points, window)?;
    // A quarter that is shorter than the cycle can miss its trough, and a short trial's jitter is no trend.
    let noise = pace.cycle.saturating_sub(window.length() / 4) + pace.p99 / 50;
    let rise = late.rise_since(early);
    ratio(rise, window.length().as_secs_f64() / 2.0).filter(|_| rise > noise.as_secs_f64())
}

fn series<'a>(history: &'a History, name: &str) -> &'a [(Duration, f64)] {
    history
        .measurements
        .series
        .iter()
        .find(|series| series.name == name)
        .map_or(&[], |series| &series.points)
}

fn piling_up(history: &History, window: Window) -> Option<Miss> {
    let levels = [Series::VERSIONS, Series::COMPACTION_SCORE]
        .map(|name| Some((name, settled_quarters(series(history, name), window)?)));
    if levels.iter().all(Option::is_none) {
        return Some(Miss {
            kind: MissKind::Unmeasured,
            text: "the target's compaction was not sampled".to_owned(),
        });
    }
    let rising = levels.into_iter().flatten().find_map(|(name, [early, middle, late])| {
        let steadily = middle.rise_since(early) > 0.0 && late.rise_since(middle) > 0.0;
        let (from, to) = (units::number(early.median), units::number(late.median));
        (steadily && late.rise_since(early) > (early.median * 0.1).max(5.0))
            .then(|| format!("{name} kept rising, from {from} to {to}"))
    });
    // At the version limit the count stops rising, and loads are refused instead.
    let refused = || {
        let second_half = Window {
            start: window.start + window.length() / 2,
            ..window
        };
        let loads = Counter::new(series(history, Series::REJECTED_LOADS).iter().copied()).rise(second_half)?;
        (loads >= 2.0 && history.faults.is_empty())
            .then(|| format!("the target kept refusing loads: {loads:.0} in the second half"))
    };
    rising.or_else(refused).map(|text| Miss {
        kind: MissKind::Compaction,
        text,
    })
}

fn evidence(history: &History, run: &Run, window: Window) -> Evidence {
    // The first quarter is left out, as queues are still filling.
    let window = Window {
        start: window.start + window.length() / 4,
        ..window
    };
    let cores = |emitter| Counter::cpu_seconds(history, &emitter).rate(&[window]);
    let in_flight = series(history, Series::LOADS_IN_FLIGHT)
        .iter()
        .filter(|(at, _)| window.contains(*at));
    let log_bytes_per_s = Counter::new(series(history, Series::LOG_WRITTEN).iter().copied()).rate(&[window]);
    let parallelism = run
        .settings
        .iter()
        .find(|(key, _)| key.rsplit('.').next() == Some("parallelism"));
    Evidence {
        written_rows_per_s: run.writes.rows_per_s,
        harness_cores: cores(Emitter::HARNESS),
        source_cores: cores(Emitter::SOURCE),
        pipeline_cores: cores(Emitter::PIPELINE),
        target_cores: cores(Emitter::TARGET),
        parallelism: parallelism.and_then(|(_, value)| value.parse().ok()).unwrap_or(1.0),
        backends: run
            .settings
            .get("cluster.backends")
            .and_then(|count| count.parse().ok()),
        target_busy: ratio(
            in_flight.clone().filter(|(_, loads)| *loads > 0.0).count() as f64,
            in_flight.count() as f64,
        ),
        log_bytes_per_row: log_bytes_per_s
            .zip(run.writes.rows_per_s)
            .and_then(|(bytes, rows)| ratio(bytes, rows)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::{healthy, ms, sample};
    use crate::history::format1::RawRun;

    const PACE: Pace = Pace {
        p99: Duration::from_secs(5),
        cycle: Duration::ZERO,
    };
    const HOLD: Demand = Demand::Hold(PACE);
    const ENDURE: Demand = Demand::Endure(PACE);

    /// A series's name, and its value at each quarter of a second.
    type Curve = (&'static str, fn(u64) -> u64);

    fn missed(history: &RawRun, demand: Demand) -> Option<MissKind> {
        Trial::assess("", "", &history.to_history(), demand)
            .miss
            .map(|miss| miss.kind)
    }

    fn with_latency(of: impl Fn(u64) -> u64) -> RawRun {
        RawRun {
            samples: (1000..11_000).step_by(20).map(|at| sample(at, of(at))).collect(),
            ..healthy()
        }
    }

    fn with_series(named: &[Curve]) -> RawRun {
        let series = |(name, of): &Curve| {
            let points = (0..48).map(|tick| (ms(tick * 250), of(tick) as f64)).collect();
            Series {
                emitter: Emitter::TARGET,
                name: (*name).into(),
                points,
                ..Series::default()
            }
        };
        RawRun {
            series: named.iter().map(series).collect(),
            ..healthy()
        }
    }

    #[test]
    fn a_backlog_that_grows_slowly_misses_though_its_p99_is_within_the_objective() {
        assert_eq!(missed(&with_latency(|at| 100 + at / 20), HOLD), Some(MissKind::Backlog));
    }

    #[test]
    fn a_backlog_that_clears_as_soon_as_the_load_ends_still_misses() {
        assert_eq!(
            missed(&with_latency(|at| (at / 2).min(11_100 - at)), HOLD),
            Some(MissKind::Backlog)
        );
    }

    #[test]
    fn a_flush_cycle_in_any_phase_is_not_a_growing_backlog() {
        for (period, phase) in [500, 1000, 2400, 4500]
            .into_iter()
            .flat_map(|period| (0..10).map(move |n| (period, period * n / 10)))
        {
            let history = with_latency(|at| 50 + period - (at + phase) % period);
            assert_eq!(
                missed(
                    &history,
                    Demand::Hold(Pace {
                        cycle: ms(period),
                        ..PACE
                    })
                ),
                None,
                "{period} {phase}"
            );
        }
    }

    #[test]
    fn a_point_with_wrong_or_unchecked_rows_never_holds() {
        let mut wrong = healthy();
        wrong.corrupt("1", "2");

        assert_eq!(missed(&wrong, Demand::Survive), Some(MissKind::Wrong));
        assert_eq!(
            missed(
                &RawRun {
                    checks: Vec::new(),
                    ..healthy()
                },
                Demand::Survive
            ),
            Some(MissKind::Unmeasured)
        );
    }

    #[test]
    fn a_p99_from_too_few_samples_is_not_measured() {
        let mut history = healthy();
        history.samples.truncate(4);
        let miss = Trial::assess("", "", &history.to_history(), HOLD).miss.unwrap();

        assert_eq!(miss.kind, MissKind::Unmeasured);
        assert!(
            miss.text.contains("p99 latency") && miss.text.contains("4 samples"),
            "{}",
            miss.text
        );
    }

    #[test]
    fn a_slow_generator_is_blamed_only_if_the_pipeline_kept_up() {
        let short = |mut history: RawRun| {
            history.load_mut().committed.inserts = 0;
            missed(&history, HOLD)
        };
        assert_eq!(short(healthy()), Some(MissKind::Generator));
        assert_eq!(short(with_latency(|at| at / 2)), Some(MissKind::Backlog));
    }

    #[test]
    fn a_soak_needs_compaction_that_is_seen_to_keep_up() {
        let soak = |named: &[Curve]| missed(&with_series(named), ENDURE);

        assert_eq!(soak(&[(Series::VERSIONS, |tick| tick % 8 * 10)]), None);
        assert_eq!(soak(&[(Series::COMPACTION_SCORE, |tick| tick.min(15) * 4)]), None);
        assert_eq!(
            soak(&[(Series::VERSIONS, |tick| tick % 8 * 10 + tick * 3)]),
            Some(MissKind::Compaction)
        );
        assert_eq!(
            soak(&[(Series::VERSIONS, |_| 50), (Series::REJECTED_LOADS, |tick| tick)]),
            Some(MissKind::Compaction)
        );
        assert_eq!(soak(&[]), Some(MissKind::Unmeasured));
    }
}
