//! Latency figures from histograms.

use super::millis;
use crate::history::fold::{Distribution, LatencyHistograms};
use crate::result::{Latency, Percentiles};

impl LatencyHistograms {
    pub fn compute_figures(&self) -> Latency {
        Latency {
            from_commit: self.from_commit.compute_percentiles(),
            samples: self.from_commit.len(),
            never_seen: self.never_seen_count,
            resolution: self.brackets.get_millis_at(0.5),
            resolution_p99: self.brackets.get_millis_at(0.99),
            from_due: self.from_due.compute_percentiles(),
            write: self.write_times.compute_percentiles(),
        }
    }
}

impl Distribution {
    pub fn get_millis_at(&self, quantile: f64) -> Option<f64> {
        self.get_duration_at(quantile).map(millis)
    }

    pub fn compute_percentiles(&self) -> Percentiles {
        Percentiles {
            p50: self.get_millis_at(0.5),
            p90: self.get_millis_at(0.9),
            p99: self.get_millis_at(0.99),
            max: self.get_millis_at(1.0),
        }
    }
}
