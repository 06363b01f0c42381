//! Running totals that were sampled now and then.

use std::time::Duration;

use crate::history::{Emitter, History, Window};
use crate::stats::ratio;

pub(crate) struct Counter(Vec<(Duration, f64)>);

impl Counter {
    pub fn new(points: impl IntoIterator<Item = (Duration, f64)>) -> Self {
        Self(points.into_iter().collect())
    }

    pub fn loads(history: &History) -> Self {
        let counts = history.measurements.loads.iter();
        Self::new(counts.map(|count| (count.at, count.loads as f64)))
    }

    pub fn loaded_rows(history: &History) -> Self {
        let counts = history.measurements.loads.iter();
        Self::new(counts.filter_map(|count| Some((count.at, count.rows? as f64))))
    }

    pub fn cpu_seconds(history: &History, emitter: &Emitter) -> Self {
        let points = history.measurements.usage.get(emitter).into_iter().flatten();
        Self::new(points.map(|point| (point.at, point.cpu.as_secs_f64())))
    }

    pub fn until(mut self, end: Duration) -> Self {
        self.0.retain(|(at, _)| *at <= end);
        self
    }

    /// Each interval between samples, with its rise a second. A fall is a restart, and counts as no rise.
    fn intervals(&self) -> impl Iterator<Item = (Window, f64)> {
        self.0.windows(2).filter(|pair| pair[1].0 > pair[0].0).map(|pair| {
            let interval = Window {
                start: pair[0].0,
                end: pair[1].0,
            };
            (
                interval,
                (pair[1].1 - pair[0].1).max(0.0) / interval.length().as_secs_f64(),
            )
        })
    }

    /// The mean rise a second over the sampled part of `windows`.
    pub fn rate(&self, windows: &[Window]) -> Option<f64> {
        let (mut rise, mut seconds) = (0.0, 0.0);
        for (interval, rate) in self.intervals() {
            let shared = windows
                .iter()
                .map(|window| window.overlap(interval))
                .sum::<Duration>()
                .as_secs_f64();
            rise += rate * shared;
            seconds += shared;
        }
        ratio(rise, seconds)
    }

    pub fn rise(&self, window: Window) -> Option<f64> {
        self.rate(&[window]).map(|rate| rate * window.length().as_secs_f64())
    }

    /// The rise a second over time, in steps of at least `step`, as points for a chart.
    pub fn rates(&self, step: Duration) -> Vec<(f64, f64)> {
        let mut points = Vec::new();
        let (mut rise, mut span) = (0.0, Duration::ZERO);
        for (interval, rate) in self.intervals() {
            rise += rate * interval.length().as_secs_f64();
            span += interval.length();
            if span >= step {
                points.push(((interval.end - span / 2).as_secs_f64(), rise / span.as_secs_f64()));
                (rise, span) = (0.0, Duration::ZERO);
            }
        }
        points
    }
}
