//! Finds out when sampled changes arrive at a point of the pipeline's path.

mod coverage;
mod doris;
mod kafka;
mod lookup;

use std::time::Instant;

use anyhow::Result;
pub use coverage::list_table_writes;
pub(super) use doris::DorisProbe;
pub(super) use kafka::KafkaProbe;
pub use kafka::{KafkaTopics, add_kafka_evidence};
pub(super) use lookup::{Routes, TargetRow, build_routes};

use super::anomaly::Seen;
use crate::workload::SampledChange;

/// A change that the probes look for.
pub(super) struct Sample {
    pub change: SampledChange,
    pub target_row: TargetRow,
}

/// What a probe found under a sample's key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Observation {
    /// Whether the row shows the change, or a later one.
    pub has_arrived: bool,
    /// The change had arrived by this time, or else had not arrived before it.
    pub time: Instant,
    pub row: Seen,
}

pub(super) trait Probe {
    /// One entry for each of `samples`, which is `None` if the probe cannot tell now.
    async fn poll_samples(&mut self, samples: &[&Sample]) -> Result<Vec<Option<Observation>>>;
}
