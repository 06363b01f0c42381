//! The settings that meet a latency objective with the fewest loads.

mod render;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::trial::{MissKind, Trial};
use crate::Verdict;
use crate::judge::millis;
use crate::metric::Metric;
use crate::page::units;
use crate::result::assignments;
use crate::stats::{median, range};

/// Figures within this share of each other are the same for a team's purposes.
const SAME: f64 = 0.1;

const TRADE_OFFS: [Metric; 4] = [Metric::LatencyP99, Metric::Throughput, Metric::Loads, Metric::Cpu];

/// One point of the grid.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub settings: BTreeMap<String, String>,
    pub sweep: Vec<Trial>,
    /// On fresh seeds, under faults and in a soak, until one missed.
    pub confirmation: Vec<Trial>,
    /// Every one of those was made, and held.
    pub confirmed: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tune {
    pub p99_ms: f64,
    pub recommended: Option<BTreeMap<String, String>>,
    /// Varied settings whose values made no difference beyond noise.
    pub no_difference: Vec<String>,
    pub points: Vec<Point>,
    pub edit: Option<Edit>,
    /// Why the study ended early.
    pub cut_short: Option<String>,
}

/// The recommendation, as a change to the user's file.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    pub file: String,
    pub written: bool,
    /// The values were not found on Doris, which is why they were not written.
    #[serde(default)]
    pub is_from_stand_in: bool,
    pub diff: String,
    /// Recommended settings that no pipeline file holds.
    pub elsewhere: BTreeMap<String, String>,
}

impl Point {
    pub fn name(&self) -> String {
        assignments(&self.settings)
    }

    fn trials(&self) -> impl Iterator<Item = &Trial> {
        self.sweep.iter().chain(&self.confirmation)
    }

    fn first_miss(&self) -> Option<&Trial> {
        self.trials()
            .find(|trial| trial.missed_by(MissKind::Wrong))
            .or(self.trials().find(|trial| !trial.held()))
    }

    fn values(&self, metric: Metric) -> impl Iterator<Item = f64> {
        self.sweep.iter().filter_map(move |trial| trial.figure(metric))
    }

    /// It is still a candidate, but cannot be ranked.
    fn has_uncounted_loads(&self) -> bool {
        self.first_miss().is_none() && self.sweep.iter().any(|trial| trial.figure(Metric::Loads).is_none())
    }

    fn typical(&self, metric: Metric) -> Option<f64> {
        median(self.values(metric))
    }

    /// Whether the repeats of the two points lie apart, by enough to matter.
    fn differs(&self, other: &Self, metric: Metric) -> bool {
        let grain = median(self.sweep.iter().filter_map(|trial| trial.grains.get(&metric).copied())).unwrap_or(0.0);
        match (range(self.values(metric)), range(other.values(metric))) {
            (Some((low_a, high_a)), Some((low_b, high_b))) => {
                let (a, b) = (
                    self.typical(metric).unwrap_or(0.0),
                    other.typical(metric).unwrap_or(0.0),
                );
                (high_a < low_b || high_b < low_a) && (a - b).abs() > (a.min(b) * SAME).max(grain)
            }
            (a, b) => a.is_some() != b.is_some(),
        }
    }
}

/// The index of the best point that has not missed yet: of those with the fewest loads, give or take noise, the
/// one with the least latency. `None` if such a point's loads were not counted, since it may have the fewest.
pub fn favourite(points: &[Point]) -> Option<usize> {
    if points.iter().any(Point::has_uncounted_loads) {
        return None;
    }
    let standing = points
        .iter()
        .enumerate()
        .filter(|(_, point)| point.first_miss().is_none() && point.typical(Metric::Loads).is_some());
    let by = |metric| {
        move |a: &(usize, &Point), b: &(usize, &Point)| {
            a.1.typical(metric)
                .unwrap_or(f64::MAX)
                .total_cmp(&b.1.typical(metric).unwrap_or(f64::MAX))
        }
    };
    let (_, fewest) = standing.clone().min_by(by(Metric::Loads))?;
    let as_few =
        |point: &Point| point.typical(Metric::Loads) <= fewest.typical(Metric::Loads).map(|loads| loads * (1.0 + SAME));
    standing
        .filter(|(_, point)| as_few(point))
        .min_by(by(Metric::LatencyP99))
        .map(|(index, _)| index)
}

impl Tune {
    pub fn conclude(p99: Duration, points: Vec<Point>, cut_short: Option<String>) -> Self {
        let keys = points
            .first()
            .map(|point| point.settings.keys().cloned().collect::<Vec<_>>())
            .unwrap_or_default();
        let recommended = points
            .iter()
            .find(|point| point.confirmed && point.first_miss().is_none());
        Self {
            p99_ms: millis(p99),
            recommended: recommended.map(|point| point.settings.clone()),
            no_difference: keys
                .into_iter()
                .filter(|key| cut_short.is_none() && makes_no_difference(key, &points))
                .collect(),
            points,
            edit: None,
            cut_short,
        }
    }

    pub(crate) fn decision(&self) -> (Verdict, String) {
        let objective = format!("a p99 of {}", units::millis(self.p99_ms));
        let untested = |point: &Point| {
            point
                .first_miss()
                .is_none_or(|trial| trial.missed_by(MissKind::Generator) || trial.missed_by(MissKind::Unmeasured))
        };
        let uncounted = self.points.iter().find(|point| point.has_uncounted_loads());
        match (&self.recommended, &self.cut_short) {
            (Some(settings), _) => (
                Verdict::Pass,
                format!(
                    "Use {}: it holds {objective} with the fewest loads.",
                    assignments(settings)
                ),
            ),
            (None, Some(why)) => (Verdict::Inconclusive, format!("The sweep did not finish: {why}.")),
            (None, None) if let Some(point) = uncounted => (
                Verdict::Inconclusive,
                format!(
                    "The loads of {} were not measured, so the setting with the fewest is unknown.",
                    point.name()
                ),
            ),
            (None, None) if self.points.iter().any(untested) => (
                Verdict::Inconclusive,
                format!("No setting was shown to hold {objective}, and not all could be measured."),
            ),
            (None, None) => (Verdict::Fail, format!("No setting holds {objective}.")),
        }
    }
}

/// Compares every two points that differ in `key` alone.
fn makes_no_difference(key: &str, points: &[Point]) -> bool {
    let siblings = |a: &Point, b: &Point| {
        a.settings
            .iter()
            .all(|(name, value)| (b.settings.get(name) == Some(value)) != (name == key))
    };
    let pairs: Vec<_> = points
        .iter()
        .flat_map(|a| points.iter().map(move |b| (a, b)))
        .filter(|(a, b)| siblings(a, b))
        .collect();
    let alike = |(a, b): &(&Point, &Point)| {
        TRADE_OFFS
            .iter()
            .all(|metric| a.typical(*metric).is_some() && !a.differs(b, *metric))
    };
    !pairs.is_empty() && pairs.iter().all(alike)
}
