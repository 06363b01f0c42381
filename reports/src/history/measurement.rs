//! The observations whose number grows with the length of a run. Only the log holds all of them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Emitter, offset};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measurement {
    Sample(LatencySample),
    Writes(WriteTick),
    Usage(ResourceSample),
    Loads(LoadCount),
    Point(MetricPoint),
}

impl Measurement {
    /// The latest time that it names.
    pub(crate) fn get_time(&self) -> Duration {
        match self {
            Self::Sample(sample) => sample.first_seen.unwrap_or(sample.committed),
            Self::Writes(tick) => tick.end,
            Self::Usage(usage) => usage.at,
            Self::Loads(count) => count.at,
            Self::Point(point) => point.at,
        }
    }
}

/// The generator's work in one short interval of a load.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct WriteTick {
    #[serde(with = "offset")]
    pub start: Duration,
    #[serde(with = "offset")]
    pub end: Duration,
    /// Rows that fell due in the interval.
    pub requested_rows: u64,
    pub committed_rows: u64,
    /// Transactions that began late.
    pub late_starts: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    #[default]
    Insert,
    Update,
    Delete,
}

/// One committed row change, followed into the target.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LatencySample {
    pub table: String,
    pub key: String,
    pub op: Op,
    #[serde(with = "offset")]
    pub due: Duration,
    /// When the source acknowledged the commit.
    #[serde(with = "offset")]
    pub committed: Duration,
    /// When the Kafka probe first read this version or a later one. `None` if it did not, or there is no Kafka.
    #[serde(default, with = "offset::optional", skip_serializing_if = "Option::is_none")]
    pub reached_kafka: Option<Duration>,
    /// When the last poll that missed it was sent. `None` if the first poll saw it.
    #[serde(with = "offset::optional")]
    pub last_miss: Option<Duration>,
    /// When the first poll that saw this version or a later one returned. `None` if none did.
    #[serde(with = "offset::optional")]
    pub first_seen: Option<Duration>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ResourceSample {
    #[serde(with = "offset")]
    pub at: Duration,
    #[serde(alias = "component")]
    pub emitter: Emitter,
    /// Cumulative, over restarts too.
    #[serde(with = "offset")]
    pub cpu: Duration,
    pub rss_bytes: u64,
}

/// Running totals of the loads into the run's tables. They may start above zero, and fall in older results.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LoadCount {
    #[serde(with = "offset")]
    pub at: Duration,
    pub loads: u64,
    /// Rows in those loads, where the target tells.
    pub rows: Option<u64>,
}

/// One value of the [`Series`] with this emitter and name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MetricPoint {
    #[serde(with = "offset")]
    pub at: Duration,
    pub emitter: Emitter,
    pub name: String,
    pub unit: String,
    /// Finite, since JSON has no other numbers.
    pub value: f64,
}

/// Any other metric over time. Series that share an emitter and a unit share a chart.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
pub struct Series {
    #[serde(alias = "component")]
    pub emitter: Emitter,
    pub name: String,
    pub unit: String,
    pub points: Vec<(Duration, f64)>,
}

/// The names of the series that `capacity` and `tune` read.
impl Series {
    /// Of the target: the highest compaction score of any BE.
    pub const COMPACTION_SCORE: &str = "compaction score";
    /// Of the target: the most versions in any tablet.
    pub const VERSIONS: &str = "tablet versions";
    /// Of the target: mean milliseconds that recent loads took.
    pub const LOAD_LATENCY: &str = "load latency";
    /// Of the target: loads that its BEs are receiving or writing.
    pub const LOADS_IN_FLIGHT: &str = "loads in flight";
    /// Of the target: cumulative loads that it refused or aborted.
    pub const REJECTED_LOADS: &str = "rejected loads";
    /// Of the source: bytes of log that it holds.
    pub const RETAINED_LOG: &str = "retained log";
    /// Of the source: cumulative bytes of log written.
    pub const LOG_WRITTEN: &str = "log written";
}
