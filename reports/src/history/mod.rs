//! The record of one run. The harness emits events and measurements and decides nothing; [`crate::judge`] does.
//!
//! Every `Duration` that names a time is an offset from the start of the run, on one monotonic clock.

mod check;
mod emitter;
mod event;
pub(crate) mod fold;
pub(crate) mod format1;
mod measurement;
mod offset;
mod pass;
mod setup;
mod timeline;
mod workload;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use check::*;
pub use emitter::*;
pub use event::*;
pub use fold::{Measurements, SamplePoint, UsagePoint};
pub use measurement::*;
pub use pass::*;
pub use setup::*;
pub use timeline::*;
pub(crate) use workload::RecordedWorkload;

/// The fold of one run's log. Its size follows the scenario's steps and faults, and not the number of measurements.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct History {
    pub setup: Setup,
    pub expect: Expectations,
    /// In order of their start.
    pub phases: Vec<Phase>,
    /// Empty until the run has ended.
    pub measurements: Measurements,
    /// Every declared fault, also those that never fired.
    pub faults: Vec<Fault>,
    /// The steps that an early end kept from running, such as `step 2 (sql)`.
    pub skipped_steps: Vec<String>,
    /// `None` if no stop is expected, the stop is due in the snapshot, or its step did not run.
    pub stop_trigger: Option<StopTrigger>,
    /// When the harness itself did not run, so that it neither wrote nor observed.
    pub harness_stalls: Vec<Window>,
    /// In order of time. A run passes only if the last was made at [`CheckTrigger::End`] or [`CheckTrigger::Stopped`].
    pub checks: Vec<Check>,
    /// The first ones of each kind.
    pub anomalies: Vec<Anomaly>,
    pub anomaly_counts: BTreeMap<AnomalyKind, u64>,
    /// Only a batch route has any.
    pub passes: PassTotals,
    pub pipeline: PipelineRecord,
    pub pipeline_end: Option<PipelineEnd>,
    /// An interrupt, a panic or a kill ended it, so what is recorded at a run's end is missing.
    pub is_aborted: bool,
    /// Failures of the harness or the environment, and interrupts. Any of them rules out a pass.
    pub harness_errors: Vec<String>,
    /// Remarks for the reader that have no bearing on the verdict.
    pub notes: Vec<String>,
    /// How long the whole run took.
    pub duration: Duration,
}

impl History {
    pub(crate) fn list_fault_windows(&self) -> impl Iterator<Item = Window> {
        self.faults.iter().filter_map(|fault| fault.window)
    }

    /// When a fault kept the source from taking writes, with overlaps merged.
    pub(crate) fn list_write_outages(&self) -> Vec<Window> {
        let hindering_faults = self.faults.iter().filter(|fault| fault.hinders_writes);
        let mut windows = Vec::from_iter(hindering_faults.filter_map(|fault| fault.window));
        windows.sort_by_key(|window| window.start);
        let mut outages: Vec<Window> = Vec::new();
        for window in windows {
            match outages.last_mut() {
                Some(outage) if window.start <= outage.end => outage.end = outage.end.max(window.end),
                _ => outages.push(window),
            }
        }
        outages
    }
}

/// What the pipeline cost, and what it said about itself.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PipelineRecord {
    /// CPU time of the whole process tree, over all restarts. `None` where it cannot be seen.
    pub cpu: Option<Duration>,
    pub peak_rss_bytes: Option<u64>,
    /// When it was found halted or in a restart loop, unasked.
    pub stopped_at: Option<Duration>,
    /// When its process was first seen to have failed. Recorded only if a stop is expected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub halted_at: Option<Duration>,
    /// The longest time for which it declares that it may hold a change back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_delay: Option<Duration>,
    /// Each distinct cause of failure, also those it recovered from.
    pub root_causes: Vec<String>,
    /// Times it copied rows again from the source. `None` if it does not say.
    pub repairs: Option<u64>,
    /// The distinct messages in its dead-letter topic. Recorded only if a number is expected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dead_letter_count: Option<u64>,
}

/// Something that must never be visible, even if the end state is right.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Anomaly {
    pub kind: AnomalyKind,
    pub at: Duration,
    pub table: String,
    pub key: String,
    /// What was seen, such as the two versions and the loads that carried them.
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AnomalyKind {
    WentBackwards,
    Resurrected,
    NeverCommitted,
    WrongValue,
    Emptied,
}

impl AnomalyKind {
    pub const ALL: [Self; 5] = [
        Self::WentBackwards,
        Self::Resurrected,
        Self::NeverCommitted,
        Self::WrongValue,
        Self::Emptied,
    ];

    /// The name by which `expect.allow` accepts it.
    pub fn name(self) -> &'static str {
        match self {
            Self::WentBackwards => "went-backwards",
            Self::Resurrected => "resurrected",
            Self::NeverCommitted => "never-committed",
            Self::WrongValue => "wrong-value",
            Self::Emptied => "emptied",
        }
    }
}
