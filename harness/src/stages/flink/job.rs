//! One submission of a job to a Flink cluster.

use std::time::Instant;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::time::timeout;

use super::health::{self, Health};
use super::rest::{JobApi, Phase};
use crate::process::Process;
use crate::stages::managed::Managed;
use crate::stages::{Metric, STOP_TIMEOUT, State};

pub(super) struct Job {
    pub api: JobApi,
    /// It exits once the cluster has the job.
    client: Managed,
    /// See [`super::ClientCommand::find_failure`].
    find_client_failure: fn(&str) -> Option<String>,
    /// See [`super::Deployment::stall_reason`].
    stall_reason: Option<String>,
    observations: Mutex<Observations>,
}

#[derive(Default)]
struct Observations {
    health: Health,
    counters: JobCounters,
    has_run: bool,
    has_ended: bool,
    is_retired: bool,
    last_failure: Option<String>,
    source_vertex: Option<String>,
    saved_state: Option<String>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct JobCounters {
    pub checkpoints: u64,
    pub failed_checkpoints: u64,
    pub failures: u64,
}

impl Job {
    pub fn submit(
        client: Process,
        find_client_failure: fn(&str) -> Option<String>,
        api: JobApi,
        stall_reason: Option<String>,
    ) -> Result<Self> {
        let client = Managed::new(client);
        client.start()?;
        Ok(Self {
            api,
            client,
            find_client_failure,
            stall_reason,
            observations: Mutex::default(),
        })
    }

    /// Whether it has been seen with all its tasks running.
    pub fn has_run(&self) -> bool {
        self.observations.lock().has_run
    }

    /// Whether all its tasks were running when it was last observed.
    pub fn is_running(&self) -> bool {
        self.observations.lock().source_vertex.is_some()
    }

    /// Whether it has been seen to end by itself.
    pub fn has_ended(&self) -> bool {
        self.observations.lock().has_ended
    }

    /// Whether the harness has ended it.
    pub fn is_retired(&self) -> bool {
        self.observations.lock().is_retired
    }

    pub async fn retire(&self) {
        self.observations.lock().is_retired = true;
        self.client.kill().await;
    }

    pub fn reset_failure_count(&self) {
        self.observations.lock().health.reset_failures();
    }

    pub fn get_last_failure(&self) -> Option<String> {
        self.observations.lock().last_failure.clone()
    }

    pub fn get_counters(&self) -> JobCounters {
        self.observations.lock().counters
    }

    /// Its savepoint, or else the last checkpoint seen.
    pub fn get_saved_state(&self) -> Option<String> {
        self.observations.lock().saved_state.clone()
    }

    /// Passes each new cause of failure to `record_cause`. A cluster that does not answer counts as running.
    pub async fn observe(&self, record_cause: &(dyn Fn(&str) + Sync)) -> State {
        match self.client.state() {
            State::Finished if self.has_run() || !self.api.is_unknown_job().await => {}
            // Flink's SQL client exits with status 0 even if a statement fails.
            State::Finished | State::Halted => {
                record_cause(&self.client.cause("Flink's client", self.find_client_failure));
                self.observations.lock().has_ended = true;
                return State::Halted;
            }
            state => return state,
        }
        let (Ok(details), Ok(failures)) = (self.api.fetch_details().await, self.api.fetch_failures().await) else {
            return State::Running;
        };
        let now = Instant::now();
        let mut observations = self.observations.lock();
        for failure in failures {
            let cause = health::find_root_cause(&failure.stacktrace);
            if observations.health.record_failure(failure.timestamp, &cause, now) {
                observations.counters.failures += 1;
                record_cause(&cause);
                observations.last_failure = Some(cause);
            }
        }
        let source = details.vertices.first().filter(|_| details.is_running());
        observations.has_run |= source.is_some();
        observations.has_ended = details.has_ended();
        observations.source_vertex = source.map(|source| source.id.clone());
        let is_stalled = source.is_some_and(|source| observations.health.is_stalled(source.metrics.records_out, now));
        match (details.state, &self.stall_reason) {
            _ if observations.is_retired => State::Down,
            (Phase::Finished, _) => State::Finished,
            (Phase::Failed, _) => State::Halted,
            (Phase::Canceled, _) => {
                record_cause("the job was cancelled from outside the run");
                State::Halted
            }
            _ if observations.health.is_looping(now) => State::RestartLoop,
            (_, Some(reason)) if is_stalled => {
                record_cause(reason);
                State::Stalled
            }
            _ => State::Running,
        }
    }

    /// Also brings the counters of checkpoints up to date.
    pub async fn fetch_gauges(&self) -> Vec<Metric> {
        let mut gauges = Vec::new();
        if let Ok(checkpoints) = self.api.fetch_checkpoints().await {
            let mut observations = self.observations.lock();
            (
                observations.counters.checkpoints,
                observations.counters.failed_checkpoints,
            ) = (checkpoints.completed, checkpoints.failed);
            observations.saved_state = checkpoints.latest_path.or(observations.saved_state.take());
            gauges.extend(checkpoints.latest_millis.map(|value| Metric {
                name: "checkpoint duration",
                unit: "ms",
                value,
            }));
        }
        let source = self.observations.lock().source_vertex.clone();
        if let Some(source) = source {
            gauges.extend(self.api.fetch_backpressure(&source).await.map(|value| Metric {
                name: "backpressure",
                unit: "%",
                value,
            }));
        }
        gauges
    }

    /// Fails if the job takes no savepoint, as one that is failing cannot. It is then still to be cancelled.
    pub async fn stop_with_savepoint(&self, directory: Option<&str>) -> Result<()> {
        self.fetch_gauges().await;
        self.observations.lock().is_retired = true;
        let stop = timeout(STOP_TIMEOUT, self.api.stop_with_savepoint(directory));
        let savepoint = stop
            .await
            .with_context(|| format!("no savepoint after {STOP_TIMEOUT:?}"))??;
        self.observations.lock().saved_state = Some(savepoint);
        Ok(())
    }

    pub async fn cancel(&self) -> Result<()> {
        // Killed half-way, the client might leave a job that begins after it was cancelled.
        let exit = timeout(STOP_TIMEOUT, self.client.process.wait()).await;
        self.retire().await;
        match exit {
            Ok(Some(exit)) if !exit.success() || self.api.is_unknown_job().await => Ok(()),
            _ => timeout(2 * STOP_TIMEOUT, self.api.cancel()).await?,
        }
    }
}
