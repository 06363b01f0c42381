//! A stage of a running pipeline, and what it reports about itself.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use super::Schedule;
use crate::model::{Node, NodeName};
use crate::process::Usage;

/// As a [`Node`], it stands for all its processes.
#[async_trait]
pub trait PipelineStage: Node {
    /// Waits until it is running or has given up; [`Self::fetch_status`] tells which. An error is not the stage's fault.
    async fn await_ready(&self) -> Result<()>;

    async fn fetch_status(&self) -> Status;

    /// Empty if it does not answer, or has no way to report.
    async fn fetch_metrics(&self) -> Vec<Metric> {
        Vec::new()
    }

    /// Over all its restarts. `None` if its processes cannot be observed.
    fn measure_usage(&self) -> Option<Usage>;

    fn get_version(&self) -> String;

    /// False if it is known to have no way to copy rows again, so that it need not report [`Metric::REPAIRS`].
    fn can_repair(&self) -> bool {
        true
    }

    /// Present if its delivery mode is [`crate::model::DeliveryMode::Scheduled`].
    fn get_schedule(&self) -> Option<Schedule> {
        None
    }

    /// One of the nodes that [`super::ToolDescription::inner_nodes`] lists.
    fn find_inner_node(self: Arc<Self>, _name: &NodeName) -> Option<Arc<dyn Node>> {
        None
    }

    /// Called once the snapshot is visible, so that a stage which saves its state only periodically can do so.
    async fn checkpoint_after_snapshot(&self) -> Result<()> {
        Ok(())
    }

    /// Restarts the count of failures that make a restart loop. Called once faults have healed, since restarting is
    /// the right response to a fault.
    fn reset_failure_count(&self) {}

    /// Called when a fault begins and when it ends, for a stage that an operator's tooling would restart after one.
    fn note_fault(&self) {}

    /// Ends it permanently. Its status, usage and metrics are read first.
    async fn shut_down(&self) -> Result<()> {
        self.kill().await
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    pub state: State,
    /// Each distinct cause of failure so far, also those it recovered from. They hold no password.
    pub root_causes: Vec<String>,
}

/// What the pipeline says of itself. Only rows show whether it makes progress.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Running,
    /// Not started yet, or ended by the harness.
    Down,
    /// It had a bounded job, and ended it without error.
    Finished,
    /// It ended with an error.
    Halted,
    /// It keeps failing for one reason. This can clear, and means nothing while a fault is active.
    RestartLoop,
    /// It runs, but its settings rule out further progress.
    Stalled,
}

impl State {
    /// Whether it has given up, unasked.
    pub fn has_stopped(self) -> bool {
        matches!(self, Self::Halted | Self::RestartLoop | Self::Stalled)
    }
}

/// One point of a series. Counts run on over restarts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Metric {
    pub name: &'static str,
    pub unit: &'static str,
    pub value: f64,
}

impl Metric {
    /// Times that it copied rows again from the source.
    pub const REPAIRS: &str = "repairs";

    pub const fn count(name: &'static str, value: f64) -> Self {
        Self {
            name,
            unit: "count",
            value,
        }
    }
}
