//! The highest rate that each shape of cluster holds, and the smallest shape that carries a planned peak.

mod limit;
mod render;
mod search;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use limit::{Limit, Part};
pub use search::{Bracket, Search};

use super::trial::{MissKind, Trial};
use crate::Verdict;
use crate::judge::millis;
use crate::metric::Metric;
use crate::page::units;
use crate::result::assignments;

/// Everything that was run on one shape.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Trials {
    /// The varied settings.
    pub settings: BTreeMap<String, String>,
    /// Each round of the search.
    pub rounds: Vec<Bracket>,
    pub search: Vec<Trial>,
    /// At falling rates, until one held.
    pub soaks: Vec<Trial>,
    /// A soak at the planned peak with one BE down.
    pub degraded: Option<Trial>,
    pub not_degraded: Option<NotDegraded>,
}

/// Why a shape that carries the peak was not tried with a BE down.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NotDegraded {
    OneBackend,
    /// The environment cannot kill a BE.
    Refused(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    /// The rate that held in every round and in a soak.
    pub rows_per_s: Option<f64>,
    /// The generator gave out first, so the shape holds at least that.
    pub lower_bound: bool,
    pub limit: Option<Limit>,
    /// A smaller shape that this one did not beat by more than the noise.
    pub no_better_than: Option<String>,
    #[serde(flatten)]
    pub trials: Trials,
}

#[derive(Debug, Clone, Copy)]
pub struct Goal {
    pub p99: Duration,
    /// Rows a second.
    pub peak: Option<u64>,
    pub outage: Duration,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Capacity {
    pub p99_ms: f64,
    pub peak: Option<u64>,
    /// Smallest first.
    pub shapes: Vec<Shape>,
    /// The smallest shape that carries the peak with one BE down.
    pub recommended: Option<String>,
    /// For that shape or, if there is none, the smallest that carries the peak with every BE up.
    pub plan: Option<Plan>,
    /// Why the study ended early.
    pub cut_short: Option<String>,
}

/// What a shape means at the planned peak.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub shape: String,
    /// Capacity over the peak.
    pub headroom: f64,
    pub pipeline_cores: Option<f64>,
    pub pipeline_rss_mb: Option<f64>,
    /// Whether those two are from a run at the peak, and not scaled from one at capacity.
    pub cost_measured: bool,
    pub outage_s: f64,
    /// This and the rest are extrapolated. `None` if there is no headroom to catch up with.
    pub catch_up_s: Option<f64>,
    pub retention_s: Option<f64>,
    pub retention_mb: Option<f64>,
}

impl Trials {
    pub fn name(&self) -> String {
        if self.settings.is_empty() {
            "the given shape".to_owned()
        } else {
            assignments(&self.settings)
        }
    }

    /// The highest rate that held in every round.
    pub fn searched_rate(&self) -> Option<u64> {
        self.rounds.iter().map(|round| round.held).min().flatten()
    }

    /// A shape that has once written a wrong row has no capacity.
    pub fn confirmed_rate(&self) -> Option<f64> {
        self.soaks
            .iter()
            .find(|soak| soak.held())?
            .rate
            .filter(|_| self.wrong().is_none())
    }

    pub fn carries(&self, peak: Option<u64>) -> bool {
        self.confirmed_rate()
            .zip(peak)
            .is_some_and(|(rate, peak)| rate.round() >= peak as f64)
    }

    pub fn wrong(&self) -> Option<&Trial> {
        self.all().find(|trial| trial.missed_by(MissKind::Wrong))
    }

    pub fn survives_a_lost_backend(&self) -> bool {
        self.confirmed_rate().is_some() && self.degraded.as_ref().is_some_and(Trial::held)
    }

    fn all(&self) -> impl Iterator<Item = &Trial> {
        self.search.iter().chain(&self.soaks).chain(&self.degraded)
    }

    /// The miss that shows the limit: a soak's, or else the search's at the lowest rate.
    fn telling_miss(&self) -> Option<&Trial> {
        let misses = self.search.iter().chain(&self.soaks).filter(|trial| !trial.held());
        let above = misses.filter(|trial| trial.rate > self.confirmed_rate());
        self.wrong()
            .or(above.min_by(|a, b| a.rate.unwrap_or(0.0).total_cmp(&b.rate.unwrap_or(0.0))))
    }

    /// The rate that no round reached.
    fn ceiling(&self) -> Option<u64> {
        self.rounds.iter().filter_map(|round| round.missed).max()
    }
}

impl Capacity {
    /// `shapes` are smallest first.
    pub fn conclude(goal: Goal, shapes: Vec<Trials>, cut_short: Option<String>) -> Self {
        let mut judged: Vec<Shape> = Vec::new();
        for trials in shapes {
            let limit = trials.telling_miss().and_then(Limit::of);
            let lower_bound = limit.as_ref().is_some_and(|limit| limit.part == Part::Generator);
            let rows_per_s = trials.confirmed_rate();
            let matched = judged
                .iter()
                .find(|smaller| rows_per_s.is_some_and(|rate| !lower_bound && smaller.reaches(rate)));
            let no_better_than = matched.map(|smaller| smaller.trials.name());
            judged.push(Shape {
                rows_per_s,
                lower_bound,
                limit,
                no_better_than,
                trials,
            });
        }
        let carriers = || judged.iter().filter(|shape| shape.trials.carries(goal.peak));
        let recommended = carriers().find(|shape| shape.trials.survives_a_lost_backend());
        Self {
            p99_ms: millis(goal.p99),
            peak: goal.peak,
            recommended: recommended.map(|shape| shape.trials.name()),
            plan: recommended
                .or(carriers().next())
                .and_then(|shape| Plan::of(shape, goal)),
            shapes: judged,
            cut_short,
        }
    }

    pub(crate) fn decision(&self) -> (Verdict, String) {
        let within = format!("a p99 of {}", units::millis(self.p99_ms));
        if let Some(shape) = self.shapes.iter().find(|shape| shape.trials.wrong().is_some()) {
            return (
                Verdict::Fail,
                format!("Rows went wrong on {}, so no size can be trusted.", shape.trials.name()),
            );
        }
        if let Some(why) = &self.cut_short {
            return (Verdict::Inconclusive, format!("The search did not finish: {why}."));
        }
        let best = self
            .shapes
            .iter()
            .filter(|shape| shape.no_better_than.is_none())
            .filter_map(|shape| Some((shape.rows_per_s?, shape)));
        let best = best.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, shape)| shape);
        match (
            self.peak.map(|peak| units::rows_per_s(peak as f64)),
            &self.recommended,
            best,
        ) {
            (Some(peak), Some(name), _) => (
                Verdict::Pass,
                format!("Use {name}: the smallest that carries {peak} within {within} with one BE down."),
            ),
            (None, _, Some(best)) => (
                Verdict::Pass,
                format!(
                    "Capacity is {} within {within}, on {}.",
                    best.rate_text(),
                    best.trials.name()
                ),
            ),
            (Some(peak), None, Some(_)) if self.shapes.iter().any(|shape| shape.is_untested_at(self.peak)) => (
                Verdict::Inconclusive,
                format!("No shape was shown to carry {peak} with one BE down: the harness could not test that far."),
            ),
            (Some(peak), None, Some(best)) => (
                Verdict::Fail,
                format!(
                    "No shape carries {peak} within {within} with one BE down; the best holds {} with all up.",
                    best.rate_text()
                ),
            ),
            (.., None) if self.shapes.iter().any(|shape| shape.lower_bound) => (
                Verdict::Inconclusive,
                "The generator could not hold any rate.".to_owned(),
            ),
            (.., None) => (Verdict::Fail, format!("No rate held {within} on any shape.")),
        }
    }
}

impl Shape {
    /// Whether `rate` lies within what this shape's own rounds spanned.
    fn reaches(&self, rate: f64) -> bool {
        let soak_agreed = self.trials.soaks.first().is_some_and(Trial::held);
        let ceiling = if soak_agreed {
            self.trials.ceiling().map(|rate| rate as f64)
        } else {
            self.rows_per_s
        };
        ceiling.is_some_and(|ceiling| rate <= ceiling)
    }

    /// The harness, and not the shape, is why the peak with a BE down was not shown.
    fn is_untested_at(&self, peak: Option<u64>) -> bool {
        match &self.trials.degraded {
            Some(trial) => trial.missed_by(MissKind::Generator),
            None if self.trials.carries(peak) => matches!(self.trials.not_degraded, Some(NotDegraded::Refused(_))),
            None => self.lower_bound,
        }
    }

    fn rate_text(&self) -> String {
        let at_least = if self.lower_bound { "at least " } else { "" };
        self.rows_per_s
            .map_or("-".to_owned(), |rate| format!("{at_least}{}", units::rows_per_s(rate)))
    }
}

impl Plan {
    fn of(shape: &Shape, goal: Goal) -> Option<Self> {
        let (capacity, peak) = (shape.rows_per_s?, goal.peak? as f64);
        let mut held = shape
            .trials
            .degraded
            .iter()
            .chain(&shape.trials.soaks)
            .chain(&shape.trials.search)
            .filter(|trial| trial.held());
        let at_peak = held
            .clone()
            .find(|trial| trial.rate.is_some_and(|rate| (rate / peak - 1.0).abs() < 0.01));
        let basis = at_peak.or(held.next())?;
        let outage_s = goal.outage.as_secs_f64();
        // Writes go on at the peak, so only the spare capacity works the backlog off.
        let catch_up_s = crate::stats::ratio(outage_s * peak, capacity - peak);
        let retention_s = catch_up_s.map(|catch_up_s| outage_s + catch_up_s);
        Some(Self {
            shape: shape.trials.name(),
            headroom: capacity / peak,
            pipeline_cores: basis
                .evidence
                .pipeline_cores
                .zip(basis.rate)
                .map(|(cores, rate)| cores * peak / rate),
            pipeline_rss_mb: basis.figure(Metric::Memory),
            cost_measured: at_peak.is_some(),
            outage_s,
            catch_up_s,
            retention_s,
            retention_mb: retention_s
                .zip(basis.evidence.log_bytes_per_row)
                .map(|(seconds, bytes)| seconds * peak * bytes / f64::from(1 << 20)),
        })
    }
}
