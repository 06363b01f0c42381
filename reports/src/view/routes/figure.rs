//! The figures by which routes are compared. Each comes from one case, so that all routes did the same work.

use super::Correctness;
use crate::Run;
use crate::metric::Metric;
use crate::result::{Rule, StageKind};
use crate::stats::{median, range};
use crate::view::distinct;

/// One figure beats another if its worst repeat is better than the other's best by this factor.
const MIN_ADVANTAGE: f64 = 1.25;

pub(super) struct FigureColumn {
    pub metric: Metric,
    /// As [`Run::case`] names it.
    case: String,
    is_pipeline_only: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Spread {
    pub median: f64,
    low: f64,
    high: f64,
}

impl FigureColumn {
    /// Latency is that of the first case that has any. The costs are those of the first drain, or else of that case.
    pub fn select(runs: &[Run]) -> Vec<Self> {
        let latency_run = runs.iter().find(|run| Metric::LatencyP99.of(run).is_some());
        let drain_run = runs.iter().find(|run| run.throughput.of == Some(StageKind::Drain));
        let cost_run = drain_run.or(latency_run);
        let origins = [
            (Metric::LatencyP50, latency_run),
            (Metric::LatencyP99, latency_run),
            (Metric::Throughput, drain_run),
            (Metric::Cpu, cost_run),
            (Metric::Memory, cost_run),
        ];
        let build_column = |(metric, run): (Metric, Option<&Run>)| {
            Some(Self {
                metric,
                case: run?.case(),
                is_pipeline_only: metric == Metric::Throughput && run?.throughput.pipeline_only,
            })
        };
        origins.into_iter().filter_map(build_column).collect()
    }

    pub fn get_title(&self) -> &'static str {
        match self.metric {
            Metric::LatencyP50 => "median latency",
            Metric::LatencyP99 => "p99 latency",
            Metric::Throughput if self.is_pipeline_only => "pipeline-only drain rate",
            Metric::Throughput => "drain rate",
            Metric::Loads => "loads",
            Metric::Cpu => "CPU per million rows",
            Metric::Memory => "peak memory",
        }
    }

    /// `runs` are one route's. A run counts only if its rows were right and its load was written in full.
    pub fn measure(&self, runs: &[&Run]) -> Option<Spread> {
        let is_comparable = |run: &&&Run| {
            let has_missed_rate = run.reasons.iter().any(|reason| reason.rule == Rule::Rate);
            run.case() == self.case && Correctness::classify(run) == Correctness::Right && !has_missed_rate
        };
        let values = Vec::from_iter(runs.iter().filter(is_comparable).filter_map(|run| self.metric.of(run)));
        let (low, high) = range(values.iter().copied())?;
        Some(Spread {
            median: median(values)?,
            low,
            high,
        })
    }

    pub fn is_clearly_better(&self, first: Spread, second: Spread) -> bool {
        if self.metric.more_is_better() {
            first.low > second.high * MIN_ADVANTAGE
        } else {
            first.high * MIN_ADVANTAGE < second.low
        }
    }

    /// `None` if there is no column.
    pub fn describe_origins(columns: &[Self]) -> Option<String> {
        let describe_case = |case: &str| {
            let case_columns = columns.iter().filter(|column| column.case == case);
            let titles = Vec::from_iter(case_columns.map(Self::get_title));
            format!("{case} gives the {}", super::advice::join_words(&titles))
        };
        let cases = distinct(columns, |column| column.case.as_str());
        let origins = Vec::from_iter(cases.into_iter().map(describe_case)).join("; ");
        (!columns.is_empty()).then(|| {
            format!(
                "Figures are medians of the runs that were right and met their rate: {origins}. A route beats another \
                 if its worst run is at least {MIN_ADVANTAGE} times as good as the other's best."
            )
        })
    }
}
