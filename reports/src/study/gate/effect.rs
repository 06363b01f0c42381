//! The change in one figure, and whether it is beyond noise.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Policy;
use crate::history::fold::MIN_P99_SAMPLES;
use crate::metric::Metric;
use crate::stats::{Ratio, compute_geometric_mean, median};
use crate::{Run, Verdict};

pub const MIN_REPEATS: usize = 3;
pub const MAX_REPEATS: usize = 50;

/// A figure with two modes, such as a drain of one flush interval or of two, can put three pairs of equal pipelines
/// apart with no spread in one gate of 64. With five pairs it is one of 1,024.
pub(super) const MIN_REPEATS_TO_END_ON_REGRESSION: usize = 5;

const MIN_MEDIAN_SAMPLES: u64 = 10;

/// The least relative standard deviation that a figure is taken to have.
const MIN_NOISE: f64 = 0.01;

/// The chance of passing a worsening of the minimum effect, and of a false alarm in a whole gate of saved runs.
const RISK: f64 = 0.05;

/// The chance of a false alarm in a whole live gate. It can afford less, since it adds pairs until it is sure.
const LIVE_ALARM_RISK: f64 = 0.01;

/// How often the same growing sample is judged.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Looks {
    Once,
    /// After each repeat, until there is a decision.
    Repeatedly,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    NoRegression,
    Inconclusive,
    Regression,
}

/// Ratios are of candidate to baseline.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Effect {
    pub metric: Metric,
    pub call: Call,
    pub baseline: Vec<f64>,
    pub candidate: Vec<f64>,
    /// A smaller value counts as this one.
    #[serde(default)]
    pub grain: f64,
    /// The ratio at which a change becomes a regression.
    pub limit: f64,
    /// The figure is so small against its grain that the limit is wider than the minimum effect.
    pub coarse: bool,
    /// `None` if there were too few repeats.
    pub ratio: Option<Interval>,
    pub pipeline_only: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    pub low: f64,
    pub estimate: f64,
    pub high: f64,
}

/// `None` if it was not measured, or is a percentile of too few samples.
pub(super) fn get_figure(metric: Metric, run: &Run) -> Option<f64> {
    metric
        .of(run)
        .filter(|_| get_min_samples(metric).is_none_or(|count| run.latency_ms.samples >= count))
}

/// `None` for a figure that is no percentile.
pub(super) fn get_min_samples(metric: Metric) -> Option<u64> {
    match metric {
        Metric::LatencyP50 => Some(MIN_MEDIAN_SAMPLES),
        Metric::LatencyP99 => Some(MIN_P99_SAMPLES),
        Metric::Throughput | Metric::Loads | Metric::Cpu | Metric::Memory => None,
    }
}

impl Effect {
    /// `None` unless both sides have the figure. `case_count` is how many sets of figures the gate judges.
    pub(super) fn measure(
        metric: Metric,
        baseline_runs: &[&Run],
        candidate_runs: &[&Run],
        policy: &Policy,
        case_count: usize,
    ) -> Option<Self> {
        let [baseline, candidate] = [baseline_runs, candidate_runs].map(|runs| {
            runs.iter()
                .filter_map(|run| get_figure(metric, run))
                .collect::<Vec<_>>()
        });
        if baseline.is_empty() || candidate.is_empty() {
            return None;
        }
        // The baseline's grain alone, so that a candidate cannot widen its own allowance.
        let grain = median(baseline_runs.iter().map(|run| metric.grain(run)))?;
        let [old_values, new_values] =
            [&baseline, &candidate].map(|values| values.iter().map(|value| value.max(grain)).collect::<Vec<_>>());
        let relative_grain = grain / compute_geometric_mean(old_values.iter().copied())?;
        // A tail rests on a few samples of each run, and is that much noisier.
        let min_effect = policy.min_effect * if metric == Metric::LatencyP99 { 2.0 } else { 1.0 };
        let limit = 1.0 + min_effect.max(relative_grain);

        // A small count can repeat exactly, yet be one more in the next run. Its spread is up to half a count.
        let is_count = matches!(metric, Metric::Loads | Metric::Cpu);
        let alarm_noise = if is_count {
            MIN_NOISE.max(relative_grain / 2.0)
        } else {
            MIN_NOISE
        };
        let test = Test {
            looks: policy.looks,
            figure_count: case_count * Metric::ALL.len(),
            alarm_noise,
        };
        let worsening = match metric.more_is_better() {
            true => test.estimate_ratio(&old_values, &new_values),
            false => test.estimate_ratio(&new_values, &old_values),
        };
        let call = match worsening {
            Some(Interval { high, .. }) if high < limit => Call::NoRegression,
            Some(Interval { low, estimate, .. }) if low > 1.0 && estimate >= limit => Call::Regression,
            _ => Call::Inconclusive,
        };
        Some(Self {
            metric,
            call,
            baseline,
            candidate,
            grain,
            limit: if metric.more_is_better() { limit.recip() } else { limit },
            coarse: relative_grain > min_effect,
            ratio: if metric.more_is_better() {
                worsening.map(Interval::inverse)
            } else {
                worsening
            },
            pipeline_only: metric == Metric::Throughput
                && candidate_runs.iter().any(|run| run.throughput.pipeline_only),
        })
    }
}

struct Test {
    looks: Looks,
    /// How many figures of the gate can raise an alarm.
    figure_count: usize,
    /// The least relative standard deviation behind the lower bound, which raises the alarm.
    alarm_noise: f64,
}

impl Test {
    /// The figures share the risk of an alarm (Bonferroni). A pass needs all of them, so each may take its whole risk.
    fn estimate_ratio(&self, over: &[f64], under: &[f64]) -> Option<Interval> {
        if over.len().min(under.len()) < MIN_REPEATS {
            return None;
        }
        let (pass_risk, alarm_risk) = match self.looks {
            Looks::Once => (RISK, RISK),
            // Pocock's boundary: `MAX_REPEATS` looks at a tenth of the risk each stay within the whole.
            Looks::Repeatedly => (RISK / 10.0, LIVE_ALARM_RISK / 10.0),
        };
        let low = Ratio::of(over, under, self.alarm_noise)?.at_least(alarm_risk / self.figure_count as f64);
        let ratio = Ratio::of(over, under, MIN_NOISE)?;
        // Bounded, because JSON has no infinity.
        let [low, high] = [low, ratio.at_most(pass_risk)].map(|bound| bound.clamp(1e-6, 1e6));
        Some(Interval {
            low,
            estimate: ratio.estimate(),
            high,
        })
    }
}

impl Interval {
    fn inverse(self) -> Self {
        Self {
            low: self.high.recip(),
            estimate: self.estimate.recip(),
            high: self.low.recip(),
        }
    }
}

impl Call {
    pub fn verdict(self) -> Verdict {
        match self {
            Self::NoRegression => Verdict::Pass,
            Self::Inconclusive => Verdict::Inconclusive,
            Self::Regression => Verdict::Fail,
        }
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoRegression => "no regression",
            Self::Inconclusive => "inconclusive",
            Self::Regression => "regression",
        })
    }
}
