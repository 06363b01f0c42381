//! Folds latency samples into histograms.

use std::time::Duration;

use hdrhistogram::Histogram;

use crate::history::{LatencySample, Op, Window};

/// With fewer samples, the 99th percentile is just the maximum.
pub(crate) const MIN_P99_SAMPLES: u64 = 100;

/// What lag and the charts need of a sample.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct SamplePoint {
    pub op: Op,
    pub committed: Duration,
    pub first_seen: Option<Duration>,
}

impl SamplePoint {
    pub fn get_latency(&self) -> Option<Duration> {
        Some(self.first_seen?.saturating_sub(self.committed))
    }
}

impl LatencySample {
    pub(super) fn to_point(&self) -> SamplePoint {
        SamplePoint {
            op: self.op,
            committed: self.committed,
            first_seen: self.first_seen,
        }
    }

    pub(super) fn get_write_time(&self) -> Duration {
        self.committed.saturating_sub(self.due)
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct LatencyHistograms {
    pub from_commit: Distribution,
    pub from_due: Distribution,
    /// The spans in which the rows became visible.
    pub brackets: Distribution,
    pub write_times: Distribution,
    pub never_seen_count: u64,
}

impl LatencyHistograms {
    pub(super) fn add(&mut self, sample: &LatencySample) {
        self.write_times.add(sample.get_write_time());
        let Some(first_seen) = sample.first_seen else {
            self.never_seen_count += 1;
            return;
        };
        let bracket_start = sample.last_miss.unwrap_or_default().max(sample.committed);
        self.from_commit.add(first_seen.saturating_sub(sample.committed));
        self.from_due
            .add(first_seen.saturating_sub(sample.due.min(sample.committed)));
        self.brackets.add(first_seen.saturating_sub(bracket_start));
    }
}

/// The two parts of each sample that both probes saw. They add up to its latency.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct HopHistograms {
    pub to_kafka: Distribution,
    pub from_kafka: Distribution,
}

impl HopHistograms {
    pub(super) fn add(&mut self, sample: &LatencySample) {
        let Some((reached_kafka, first_seen)) = sample.reached_kafka.zip(sample.first_seen) else {
            return;
        };
        // The record was in Kafka before the row was in the target, even if the Kafka probe read it later.
        let handoff_time = reached_kafka.min(first_seen).max(sample.committed);
        self.to_kafka.add(handoff_time - sample.committed);
        self.from_kafka.add(first_seen.saturating_sub(handoff_time));
    }
}

/// The latencies of the samples that no stall of the harness delayed.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct UndisturbedLatencies {
    pub distribution: Distribution,
    /// The first `MIN_P99_SAMPLES` of them.
    pub first_values: Vec<Duration>,
    /// The longest stall that delayed another sample.
    pub longest_stall: Option<Window>,
}

impl UndisturbedLatencies {
    pub(super) fn add(&mut self, sample: &LatencySample, stalls: &[Window]) {
        let Some(first_seen) = sample.first_seen else { return };
        let in_flight = Window {
            start: sample.due,
            end: first_seen,
        };
        if let Some(stall) = stalls.iter().find(|stall| !stall.overlap(in_flight).is_zero()) {
            let candidates = self.longest_stall.into_iter().chain([*stall]);
            self.longest_stall = candidates.max_by_key(|stall| stall.length());
            return;
        }
        let latency = first_seen.saturating_sub(sample.committed);
        self.distribution.add(latency);
        if self.distribution.len() <= MIN_P99_SAMPLES {
            self.first_values.push(latency);
        }
    }
}

/// Durations to three significant digits.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Distribution {
    /// Allocated for the first value, since most phases have none.
    micros: Option<Histogram<u64>>,
    /// Kept exactly, because the histogram rounds up.
    max_micros: u64,
}

impl Distribution {
    pub(super) fn add(&mut self, duration: Duration) {
        let value = duration.as_micros().min(u128::from(u64::MAX >> 2)) as u64;
        self.micros
            .get_or_insert_with(|| Histogram::new(3).expect("three digits is a valid precision"))
            .record(value)
            .expect("the histogram grows to hold the value");
        self.max_micros = self.max_micros.max(value);
    }

    pub fn len(&self) -> u64 {
        self.micros.as_ref().map_or(0, Histogram::len)
    }

    pub fn get_duration_at(&self, quantile: f64) -> Option<Duration> {
        let micros = self.micros.as_ref()?.value_at_quantile(quantile);
        Some(Duration::from_micros(micros.min(self.max_micros)))
    }
}
