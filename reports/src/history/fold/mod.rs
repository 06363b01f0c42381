//! Folds a run's measurements into histograms, totals and series of a bounded size.
//!
//! What a measurement counts towards depends on the phases, faults and stalls around it, which are recorded when they
//! end. So the fold starts from a [`History`] that has all events of the run.

mod cost;
mod latency;
mod series;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::iter;
use std::rc::Rc;
use std::time::Duration;

pub use self::latency::SamplePoint;
pub(crate) use self::latency::{Distribution, LatencyHistograms, MIN_P99_SAMPLES};
use self::latency::{HopHistograms, UndisturbedLatencies};
use self::series::{BoundedSeries, TimePoint};
use crate::history::{
    Emitter, History, LatencySample, LoadCount, Measurement, MetricPoint, Phase, PhaseKind, ResourceSample, Series,
    Window, WriteTick,
};
use crate::stats::ratio;

/// About half an hour of the monitor's readings.
const MAX_SERIES_POINTS: usize = 8192;
const MAX_SAMPLE_POINTS: usize = 65_536;

/// Around a fault, each bucket of samples is this factor further from it than the previous one.
const FAULT_BUCKET_GROWTH: f64 = 1.1;
const MIN_FAULT_BUCKET: Duration = Duration::from_millis(100);
/// Beyond this distance from a fault, the ordinary buckets of a day's run are as fine.
const MAX_FAULT_DISTANCE: Duration = Duration::from_secs(300);

/// The totals and histograms count every measurement. The series are in order of time, and downsampled in a long run.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Measurements {
    /// Without those of snapshots, backlogs and warm-ups, which measure a queue's length and not latency.
    pub samples: Vec<SamplePoint>,
    pub usage: BTreeMap<Emitter, Vec<UsagePoint>>,
    pub loads: Vec<LoadCount>,
    pub series: Vec<Series>,
    /// Rows committed a second, with NaN before each load.
    pub(crate) write_rates: Vec<(Duration, f64)>,
    pub(crate) written_row_count: u64,
    pub(crate) late_start_count: u64,
    /// Of all samples, like `last_seen`, `unseen_count` and `first_unseen`.
    pub(crate) sample_count: u64,
    pub(crate) last_seen: Option<Duration>,
    pub(crate) unseen_count: u64,
    pub(crate) first_unseen: Option<LatencySample>,
    pub(crate) latency: LatencyHistograms,
    pub(crate) hops: HopHistograms,
    pub(crate) undisturbed: UndisturbedLatencies,
    /// The worst latency before the first fault or, if nothing was seen by then, the run's median.
    pub(crate) usual_lag: Duration,
    /// One for each of [`History::phases`].
    pub(crate) phases: Vec<PhaseTotals>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct UsagePoint {
    pub at: Duration,
    /// Cumulative.
    pub cpu: Duration,
    pub rss_bytes: u64,
}

/// The samples committed, and the ticks started, in one phase.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct PhaseTotals {
    pub latency: LatencyHistograms,
    /// Also of the samples that are not latency.
    pub write_times: Distribution,
    pub last_seen: Option<Duration>,
    /// The highest latency of the first half of [`Phase::get_write_window`].
    pub early_latency: Duration,
    /// Rows that fell due, and were not written, while a fault hindered writes.
    pub excused_row_count: u64,
}

#[derive(Clone, Copy)]
pub(crate) enum Resolution {
    Bounded,
    Full,
}

impl Resolution {
    fn get_capacity(self, max_points: usize) -> usize {
        match self {
            Self::Bounded => max_points,
            Self::Full => usize::MAX,
        }
    }
}

pub(crate) struct Fold {
    history: History,
    series_capacity: usize,
    phase_boundaries: Rc<[Duration]>,
    write_outages: Vec<Window>,
    first_fault_start: Option<Duration>,
    /// The highest latency that was seen before `first_fault_start`.
    fault_free_latency: Option<Duration>,
    last_tick_end: Duration,
    samples: BoundedSeries<SamplePoint>,
    usage: BTreeMap<Emitter, BoundedSeries<UsagePoint>>,
    loads: BoundedSeries<LoadCount>,
    write_rates: BoundedSeries<(Duration, f64)>,
    /// The points of each of [`Measurements::series`].
    metric_points: Vec<BoundedSeries<(Duration, f64)>>,
}

impl Fold {
    pub fn new(mut history: History, resolution: Resolution) -> Self {
        history.measurements.phases = vec![PhaseTotals::default(); history.phases.len()];
        let series_capacity = resolution.get_capacity(MAX_SERIES_POINTS);
        let phase_edges = history.phases.iter().flat_map(|phase| [phase.start, phase.end]);
        let phase_boundaries = sort_boundaries(phase_edges.clone());
        let sample_boundaries = sort_boundaries(phase_edges.chain(list_fault_boundaries(&history)));
        let get_latency = |point: &SamplePoint| point.get_latency().unwrap_or(Duration::MAX).as_secs_f64();
        Self {
            series_capacity,
            write_outages: history.list_write_outages(),
            first_fault_start: history.list_fault_windows().map(|window| window.start).min(),
            fault_free_latency: None,
            last_tick_end: Duration::ZERO,
            samples: BoundedSeries::new(
                resolution.get_capacity(MAX_SAMPLE_POINTS),
                sample_boundaries,
                get_latency,
            ),
            usage: BTreeMap::new(),
            loads: BoundedSeries::new(series_capacity, phase_boundaries.clone(), |_| 0.0),
            write_rates: BoundedSeries::new(series_capacity, phase_boundaries.clone(), |point| point.1),
            metric_points: Vec::new(),
            phase_boundaries,
            history,
        }
    }

    pub fn add(&mut self, measurement: Measurement) {
        // A killed run has no recorded duration.
        if self.history.is_aborted {
            self.history.duration = self.history.duration.max(measurement.get_time());
        }
        match measurement {
            Measurement::Sample(sample) => self.add_sample(sample),
            Measurement::Writes(tick) => self.add_tick(&tick),
            Measurement::Usage(usage) => self.add_usage(usage),
            Measurement::Loads(count) => self.loads.push(count),
            Measurement::Point(point) => self.add_metric_point(point),
        }
    }

    pub fn finish(mut self) -> History {
        let measurements = &mut self.history.measurements;
        let has_all_samples = !self.samples.is_downsampled();
        measurements.samples = self.samples.into_points();
        measurements.usual_lag = self
            .fault_free_latency
            .or_else(|| compute_median_latency(measurements, has_all_samples))
            .unwrap_or_default();
        measurements.loads = self.loads.into_points();
        measurements.write_rates = self.write_rates.into_points();
        for (emitter, series) in self.usage {
            measurements.usage.insert(emitter, series.into_points());
        }
        for (series, points) in measurements.series.iter_mut().zip(self.metric_points) {
            series.points = points.into_points();
        }
        cost::withdraw_if_unobserved(&mut self.history);
        self.history
    }

    fn add_sample(&mut self, sample: LatencySample) {
        let history = &mut self.history;
        let measurements = &mut history.measurements;
        let point = sample.to_point();
        let is_latency = !history.phases.iter().any(|phase| excludes_sample(phase, &sample));
        if is_latency {
            self.samples.push(point);
            measurements.latency.add(&sample);
            measurements.hops.add(&sample);
            measurements.undisturbed.add(&sample, &history.harness_stalls);
            if sample.first_seen < self.first_fault_start {
                self.fault_free_latency = self.fault_free_latency.max(point.get_latency());
            }
        }
        for (phase, totals) in history.phases.iter().zip(&mut measurements.phases) {
            if phase.window().contains(sample.committed) {
                totals.write_times.add(sample.get_write_time());
                if is_latency {
                    totals.add_latency(phase, &sample);
                }
            }
        }
        measurements.sample_count += 1;
        measurements.last_seen = measurements.last_seen.max(sample.first_seen);
        if sample.first_seen.is_none() {
            measurements.unseen_count += 1;
            let candidates = measurements.first_unseen.take().into_iter().chain([sample]);
            measurements.first_unseen = candidates.min_by_key(|sample| sample.committed);
        }
    }

    fn add_tick(&mut self, tick: &WriteTick) {
        let measurements = &mut self.history.measurements;
        measurements.written_row_count += tick.committed_rows;
        measurements.late_start_count += tick.late_starts;
        let window = Window {
            start: tick.start,
            end: tick.end,
        };
        let is_hindered = self
            .write_outages
            .iter()
            .any(|outage| !outage.overlap(window).is_zero());
        for (phase, totals) in self.history.phases.iter().zip(&mut measurements.phases) {
            if is_hindered && (phase.start..phase.end).contains(&tick.start) {
                totals.excused_row_count += tick.requested_rows.saturating_sub(tick.committed_rows);
            }
        }
        if tick.start > self.last_tick_end {
            self.write_rates.push((tick.start, f64::NAN));
        }
        if let Some(rate) = ratio(tick.committed_rows as f64, window.length().as_secs_f64()) {
            self.write_rates.push((window.get_midpoint(), rate));
        }
        self.last_tick_end = tick.end;
    }

    fn add_usage(&mut self, usage: ResourceSample) {
        let get_rss = |point: &UsagePoint| point.rss_bytes as f64;
        let create_series = || BoundedSeries::new(self.series_capacity, self.phase_boundaries.clone(), get_rss);
        self.usage
            .entry(usage.emitter)
            .or_insert_with(create_series)
            .push(UsagePoint {
                at: usage.at,
                cpu: usage.cpu,
                rss_bytes: usage.rss_bytes,
            });
    }

    fn add_metric_point(&mut self, point: MetricPoint) {
        let all_series = &mut self.history.measurements.series;
        let index = all_series
            .iter()
            .position(|series| series.emitter == point.emitter && series.name == point.name)
            .unwrap_or(all_series.len());
        if index == all_series.len() {
            // `capacity` counts the share of these points that are above zero, which keeping peaks would raise.
            let get_height: fn(&(Duration, f64)) -> f64 = match point.name.as_str() {
                Series::LOADS_IN_FLIGHT => |_| 0.0,
                _ => |point| point.1,
            };
            let boundaries = self.phase_boundaries.clone();
            self.metric_points
                .push(BoundedSeries::new(self.series_capacity, boundaries, get_height));
            all_series.push(Series {
                emitter: point.emitter,
                name: point.name,
                unit: point.unit,
                points: Vec::new(),
            });
        }
        self.metric_points[index].push((point.at, point.value));
    }
}

impl PhaseTotals {
    fn add_latency(&mut self, phase: &Phase, sample: &LatencySample) {
        self.latency.add(sample);
        self.last_seen = self.last_seen.max(sample.first_seen);
        if sample.committed <= phase.get_write_window().get_midpoint() {
            let latency = sample.to_point().get_latency().unwrap_or_default();
            self.early_latency = self.early_latency.max(latency);
        }
    }
}

fn excludes_sample(phase: &Phase, sample: &LatencySample) -> bool {
    let has_queue = matches!(
        phase.kind,
        PhaseKind::Snapshot(_) | PhaseKind::Backlog | PhaseKind::Drain(_)
    );
    (has_queue || phase.warm_up) && (phase.start..phase.end).contains(&sample.committed)
}

fn compute_median_latency(measurements: &Measurements, has_all_samples: bool) -> Option<Duration> {
    if !has_all_samples {
        return measurements.latency.from_commit.get_duration_at(0.5);
    }
    let mut latencies = Vec::from_iter(measurements.samples.iter().filter_map(SamplePoint::get_latency));
    latencies.sort();
    latencies.get(latencies.len() / 2).copied()
}

fn sort_boundaries(times: impl Iterator<Item = Duration>) -> Rc<[Duration]> {
    let mut boundaries = Vec::from_iter(times);
    boundaries.sort();
    boundaries.into()
}

/// Buckets that widen with the distance from the start or end of a fault, so that its figures keep their precision.
fn list_fault_boundaries(history: &History) -> Vec<Duration> {
    let fault_edges = sort_boundaries(
        history
            .list_fault_windows()
            .flat_map(|window| [window.start, window.end]),
    );
    let widen = |distance: &Duration| Some(distance.mul_f64(FAULT_BUCKET_GROWTH).max(*distance + MIN_FAULT_BUCKET));
    let mut boundaries = Vec::new();
    for (index, edge) in fault_edges.iter().enumerate() {
        let gap = fault_edges.get(index + 1).map_or(Duration::MAX, |next| *next - *edge);
        let max_distance = gap.min(MAX_FAULT_DISTANCE);
        let distances = iter::successors(Some(Duration::ZERO), widen).take_while(|distance| *distance <= max_distance);
        boundaries.extend(distances.map(|distance| edge.saturating_add(distance)));
    }
    boundaries
}

impl TimePoint for SamplePoint {
    fn get_time(&self) -> Duration {
        self.committed
    }
}

impl TimePoint for UsagePoint {
    fn get_time(&self) -> Duration {
        self.at
    }
}

impl TimePoint for LoadCount {
    fn get_time(&self) -> Duration {
        self.at
    }
}
