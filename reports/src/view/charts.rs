//! The charts of one run.

use std::time::Duration;

use super::distinct;
use crate::history::fold::Distribution;
use crate::history::{Emitter, EmitterRole, History, Op, Series};
use crate::judge::counter::Counter;
use crate::judge::lag::Lag;
use crate::judge::{megabytes, millis};
use crate::page::{Axis, Chart, Mark, Plot};
use crate::{Outcome, Run};

/// Each has the same colour in every report, also when another was not measured.
const ROLE_TOTALS: [Emitter; 4] = [Emitter::PIPELINE, Emitter::SOURCE, Emitter::TARGET, Emitter::HARNESS];

pub(crate) fn build_charts(run: &Run, history: &History) -> Vec<Chart> {
    if run.checks_rows_only {
        return Vec::new();
    }
    let measurements = &history.measurements;
    let nodes = Vec::from_iter(
        measurements
            .usage
            .keys()
            .filter(|emitter| emitter.node.is_some())
            .cloned(),
    );
    let timeline = Timeline::of(history);
    let mut charts = Vec::new();
    // Percentiles are figures. What happened when is evidence, and is shown for any run.
    if run.outcome == Outcome::Consistent {
        charts.push(percentiles(history));
    }
    charts.extend([
        timeline.latency(),
        timeline.throughput(),
        timeline.lag(),
        timeline.loads(),
        timeline.build_cpu_chart("CPU", &ROLE_TOTALS),
        timeline.build_memory_chart("Memory", &ROLE_TOTALS),
        timeline.build_cpu_chart("CPU by node", &nodes),
        timeline.build_memory_chart("Memory by node", &nodes),
    ]);
    let series_groups = distinct(&measurements.series, |series| (&series.emitter, &series.unit));
    for (emitter, unit) in series_groups {
        charts.push(timeline.series(emitter, unit));
    }
    charts
}

fn percentiles(history: &History) -> Chart {
    let curve = |name: &str, distribution: &Distribution| {
        let max_nines = (distribution.len().max(10) as f64).log10();
        let steps = (0..=100).map(|step| max_nines * f64::from(step) / 100.0);
        Plot::new(
            name,
            Mark::Line,
            steps.filter_map(|nines| Some((nines, distribution.get_millis_at(1.0 - 0.1f64.powf(nines + 1e-9))?))),
        )
    };
    let measurements = &history.measurements;
    let mut plots = vec![
        curve("from commit", &measurements.latency.from_commit),
        curve("from due time", &measurements.latency.from_due),
    ];
    if let [capture, apply] = history.setup.stages.as_slice() {
        plots.push(curve(capture, &measurements.hops.to_kafka));
        plots.push(curve(apply, &measurements.hops.from_kafka));
    }
    Chart::new("Latency by percentile", "ms", Axis::Nines, plots)
}

/// Charts over time, which share one axis and the shading of faults.
struct Timeline<'a> {
    history: &'a History,
    from: Duration,
    to: Duration,
}

impl<'a> Timeline<'a> {
    fn of(history: &'a History) -> Self {
        let from = history.phases.iter().map(|phase| phase.start).min().unwrap_or_default();
        let ends = history.phases.iter().map(|phase| phase.end);
        let to = ends
            .chain(history.measurements.last_seen)
            // The phase that was under way has no record.
            .chain(history.is_aborted.then_some(history.duration))
            .max()
            .unwrap_or(history.duration);
        Self {
            history,
            from,
            to: to.max(from),
        }
    }

    fn chart(&self, title: &str, unit: &str, plots: Vec<Plot>) -> Chart {
        let axis = Axis::Seconds {
            from: self.from.as_secs_f64(),
            to: self.to.as_secs_f64(),
        };
        let windows = self.history.list_fault_windows();
        let faults = windows
            .map(|window| (window.start.as_secs_f64(), window.end.as_secs_f64()))
            .collect();
        Chart {
            faults,
            ..Chart::new(title, unit, axis, plots)
        }
    }

    /// Rates are averaged over about a second, or less in a run of only a few.
    fn rates(&self, counter: Counter) -> Vec<(f64, f64)> {
        counter.rates(((self.to - self.from) / 10).min(Duration::from_millis(950)))
    }

    fn format_name(&self, emitter: &Emitter) -> String {
        match (&emitter.node, emitter.role) {
            (Some(node), _) => node.clone(),
            (None, EmitterRole::Target) => self.history.setup.environment.target.to_string(),
            (None, role) => role.to_string(),
        }
    }

    fn latency(&self) -> Chart {
        let plots = [
            (Op::Insert, "inserts"),
            (Op::Update, "updates"),
            (Op::Delete, "deletes"),
        ]
        .map(|(op, name)| {
            let samples = self
                .history
                .measurements
                .samples
                .iter()
                .filter(|sample| sample.op == op);
            let points =
                samples.filter_map(|sample| Some((sample.committed.as_secs_f64(), millis(sample.get_latency()?))));
            Plot::new(name, Mark::Dots, points)
        });
        self.chart("Latency by time of commit", "ms", plots.into())
    }

    fn lag(&self) -> Chart {
        let lag = Lag::of(self.history);
        let steps = if self.history.measurements.sample_count == 0 {
            0
        } else {
            1500
        };
        let times = (0..steps).map(|step| self.from + (self.to - self.from) * step / steps);
        let points = times.map(|at| (at.as_secs_f64(), lag.at(at).map_or(f64::NAN, millis)));
        self.chart(
            "Lag",
            "ms",
            vec![Plot::new(
                "age of the oldest change not yet visible; unknown in a gap",
                Mark::Line,
                points,
            )],
        )
    }

    fn throughput(&self) -> Chart {
        let written = convert_to_seconds(&self.history.measurements.write_rates);
        let loaded = self.rates(Counter::loaded_rows(self.history));
        let plots = vec![
            Plot::new(
                format!("loaded into {}", self.format_name(&Emitter::TARGET)),
                Mark::Line,
                loaded,
            ),
            Plot::new("written to the source", Mark::Line, written),
        ];
        self.chart("Throughput", "rows/s", plots)
    }

    fn loads(&self) -> Chart {
        let name = format!("committed by {}", self.format_name(&Emitter::TARGET));
        self.chart(
            "Loads",
            "a second",
            vec![Plot::new(name, Mark::Line, self.rates(Counter::loads(self.history)))],
        )
    }

    fn build_cpu_chart(&self, title: &str, emitters: &[Emitter]) -> Chart {
        let plots = emitters.iter().map(|emitter| {
            let cores = self.rates(Counter::cpu_seconds(self.history, emitter));
            Plot::new(self.format_name(emitter), Mark::Line, cores)
        });
        self.chart(title, "cores", plots.collect())
    }

    fn build_memory_chart(&self, title: &str, emitters: &[Emitter]) -> Chart {
        let plots = emitters.iter().map(|emitter| {
            let usage = self.history.measurements.usage.get(emitter).into_iter().flatten();
            let points = usage.map(|point| (point.at.as_secs_f64(), megabytes(point.rss_bytes)));
            Plot::new(self.format_name(emitter), Mark::Line, points)
        });
        self.chart(title, "MB", plots.collect())
    }

    fn series(&self, emitter: &Emitter, unit: &str) -> Chart {
        let is_charted = |series: &&Series| series.emitter == *emitter && series.unit == unit;
        let charted_series = self.history.measurements.series.iter().filter(is_charted);
        let plots =
            charted_series.map(|series| Plot::new(&series.name, Mark::Line, convert_to_seconds(&series.points)));
        self.chart(
            &format!("Metrics from {}", self.format_name(emitter)),
            unit,
            plots.collect(),
        )
    }
}

fn convert_to_seconds(points: &[(Duration, f64)]) -> impl Iterator<Item = (f64, f64)> {
    points.iter().map(|(at, value)| (at.as_secs_f64(), *value))
}
