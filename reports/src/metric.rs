//! The figures by which runs are compared.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::page::units;
use crate::result::Run;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    LatencyP50,
    LatencyP99,
    Throughput,
    Loads,
    Cpu,
    Memory,
}

impl Metric {
    pub const ALL: [Self; 6] = [
        Self::LatencyP50,
        Self::LatencyP99,
        Self::Throughput,
        Self::Loads,
        Self::Cpu,
        Self::Memory,
    ];

    pub fn of(self, run: &Run) -> Option<f64> {
        match self {
            Self::LatencyP50 => run.latency_ms.from_commit.p50,
            Self::LatencyP99 => run.latency_ms.from_commit.p99,
            Self::Throughput => run.throughput.rows_per_s,
            Self::Loads => run.loads_per_s,
            Self::Cpu => run.throughput.cpu_seconds_per_million,
            Self::Memory => run.pipeline.peak_rss_mb,
        }
    }

    /// The least difference in this figure of `run` that can be measured and could matter.
    pub fn grain(self, run: &Run) -> f64 {
        match self {
            // Not the probe's resolution: that averages out over the samples, and a busy machine would stretch it
            // until a real slowdown passed.
            Self::LatencyP50 | Self::LatencyP99 => 1.0,
            Self::Throughput => 1e-3,
            // One load more or less, at the edge of the measured time.
            Self::Loads => 1.0 / run.throughput.seconds.max(1.0),
            // The kernel accounts CPU in ticks of 10 ms, at both ends and for two modes.
            Self::Cpu => 0.04 * 1e6 / run.throughput.rows.max(1) as f64,
            Self::Memory => 4.0,
        }
    }

    pub fn more_is_better(self) -> bool {
        self == Self::Throughput
    }

    pub fn unit(self) -> &'static str {
        match self {
            Self::LatencyP50 | Self::LatencyP99 => "ms",
            Self::Throughput => "rows/s",
            Self::Loads => "a second",
            Self::Cpu => "s",
            Self::Memory => "MB",
        }
    }

    /// The value, in the unit that suits its size.
    pub fn show(self, value: f64) -> String {
        match self {
            Self::LatencyP50 | Self::LatencyP99 => units::millis(value),
            Self::Throughput => units::rows_per_s(value),
            Self::Loads => format!("{}/s", units::number(value)),
            Self::Cpu => format!("{} s", units::number(value)),
            Self::Memory => units::megabytes(value),
        }
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::LatencyP50 => "median latency",
            Self::LatencyP99 => "p99 latency",
            Self::Throughput => "throughput",
            Self::Loads => "loads",
            Self::Cpu => "CPU per million rows",
            Self::Memory => "peak memory",
        })
    }
}
