//! What `capacity` and `tune` ask of a pipeline.

use std::time::Duration;

use anyhow::Result;
use cdcbench_reports::study::trial::Pace;

use crate::run::RunSpec;

/// What an answer must hold, and how that is confirmed.
#[derive(Clone, Copy, Debug)]
pub struct Objective {
    pub p99: Duration,
    pub soak: Duration,
    /// Rows that the tables hold between them when a soak starts.
    pub preload: u64,
}

impl Objective {
    pub(super) fn pace(self, spec: &RunSpec) -> Result<Pace> {
        Ok(Pace {
            p99: self.p99,
            cycle: spec.prepare()?.example.contract.timer_period.unwrap_or_default(),
        })
    }
}
