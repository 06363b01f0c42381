//! The jobs as one node. They have no process, so to kill, stop or pause the node is to pause them.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use parking_lot::Mutex;
use rdkafka::metadata::MetadataTopic;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use super::controller::JobController;
use super::health::Health;
use super::job::Deployment;
use super::job_status::{JobState, JobStatus};
use crate::engine::{SqlError, http_client};
use crate::env::kafka::KafkaCluster;
use crate::model::{DorisLink, KafkaLink, Node};
use crate::process::Usage;
use crate::stages::managed::Causes;
use crate::stages::{Metric, PipelineStage, READY_TIMEOUT, State, Status};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(2);
/// A fault may have taken the master FE down.
const PAUSE_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Intent {
    Down,
    Running,
    Held,
}

pub(in crate::stages) struct RoutineLoadStage {
    monitor: Arc<JobMonitor>,
    polling_task: Mutex<Option<AbortOnDropHandle<()>>>,
}

struct JobMonitor {
    kafka: KafkaCluster,
    controller: tokio::sync::Mutex<JobController>,
    deployment: Mutex<Arc<Deployment>>,
    intent: Mutex<Intent>,
    existing_topics: Mutex<BTreeSet<String>>,
    health: Mutex<Health>,
    causes: Causes,
}

impl RoutineLoadStage {
    pub(super) fn new(doris: &DorisLink, kafka: &KafkaLink, deployment: Deployment) -> Self {
        let monitor = JobMonitor {
            kafka: KafkaCluster {
                brokers: kafka.apply_brokers.clone(),
                security: kafka.security.clone(),
            },
            controller: JobController::new(doris.clone()).into(),
            deployment: Mutex::new(Arc::new(deployment)),
            intent: Mutex::new(Intent::Down),
            existing_topics: Mutex::default(),
            health: Mutex::default(),
            causes: Causes::default(),
        };
        Self {
            monitor: Arc::new(monitor),
            polling_task: Mutex::default(),
        }
    }

    pub(super) fn redeploy(&self, deployment: Deployment) {
        *self.monitor.deployment.lock() = Arc::new(deployment);
    }

    /// Returns whether the intent was `from`.
    fn change_intent(&self, from: Intent, to: Intent) -> bool {
        let mut intent = self.monitor.intent.lock();
        let is_expected = *intent == from;
        if is_expected {
            *intent = to;
        }
        is_expected
    }

    async fn wait_until_paused(&self) -> Result<()> {
        let deadline = Instant::now() + PAUSE_TIMEOUT;
        while let Err(error) = self.monitor.reconcile_jobs().await {
            if Instant::now() > deadline {
                return Err(error).context("cannot pause the Routine Load jobs");
            }
            sleep(POLL_INTERVAL).await;
        }
        Ok(())
    }
}

impl JobMonitor {
    async fn poll_forever(self: Arc<Self>) {
        loop {
            self.discover_topics().await;
            if let Err(error) = self.reconcile_jobs().await {
                tracing::debug!("cannot reconcile the Routine Load jobs: {error}");
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    async fn discover_topics(&self) {
        let deployment = self.deployment.lock().clone();
        let mut jobs = deployment.jobs.iter();
        if jobs.all(|job| self.existing_topics.lock().contains(&job.topic)) {
            return;
        }
        let Ok(metadata) = self.kafka.fetch_metadata(REQUEST_TIMEOUT).await else {
            return;
        };
        let is_readable = |topic: &&MetadataTopic| {
            topic.error().is_none() && topic.partitions().iter().all(|partition| partition.leader() >= 0)
        };
        let topics = metadata.topics().iter().filter(is_readable);
        self.existing_topics
            .lock()
            .extend(topics.map(|topic| topic.name().to_owned()));
    }

    async fn reconcile_jobs(&self) -> Result<(), SqlError> {
        let mut controller = self.controller.lock().await;
        let should_run = *self.intent.lock() == Intent::Running;
        let outcome = if should_run {
            let deployment = self.deployment.lock().clone();
            let topics = self.existing_topics.lock().clone();
            controller.run_jobs(&deployment, &topics).await
        } else {
            controller.pause_jobs().await
        };
        let is_rejected = should_run && matches!(outcome, Err(SqlError::Refused { .. }));
        if let Some(error) = outcome.as_ref().err().filter(|_| is_rejected) {
            self.causes
                .add(&format!("Doris rejects a statement of the stage: {error}"));
        }
        self.health.lock().has_rejected_statement = is_rejected;

        let mut statuses = outcome?;
        for (name, status) in &mut statuses {
            let is_first_halt = !self.health.lock().has_job_in(JobState::PausedByError);
            if status.state == JobState::PausedByUser && controller.has_paused(name) {
                status.state = JobState::NeedSchedule;
            } else if status.state == JobState::PausedByError && is_first_halt {
                // The cause must be known before the state says that the stage has halted.
                self.causes.add(&describe_halt(status).await);
            }
        }
        let mut health = self.health.lock();
        let failures = health.update_jobs(statuses.into_values());
        if !should_run {
            health.reset_failure_times();
        }
        let unreported = failures.iter().filter(|job| job.state != JobState::PausedByError);
        unreported.for_each(|job| self.causes.add(&describe_failure(job)));
        Ok(())
    }
}

fn describe_failure(job: &JobStatus) -> String {
    format!("Routine Load job {} {}", job.name, job.message)
}

/// Adds the first error row, if the BE that holds its log can be reached.
async fn describe_halt(job: &JobStatus) -> String {
    let fetch_first_line = async {
        let request = http_client().ok()?.get(job.error_log_url.as_ref()?);
        let response = request.timeout(REQUEST_TIMEOUT).send().await.ok()?;
        let log = response.error_for_status().ok()?.text().await.ok()?;
        log.lines().next().map(str::to_owned)
    };
    match fetch_first_line.await {
        Some(line) => format!("{}. {line}", describe_failure(job)),
        None => describe_failure(job),
    }
}

#[async_trait]
impl Node for RoutineLoadStage {
    async fn start(&self) -> Result<()> {
        self.change_intent(Intent::Down, Intent::Running);
        let start_polling = || AbortOnDropHandle::new(tokio::spawn(self.monitor.clone().poll_forever()));
        self.polling_task.lock().get_or_insert_with(start_polling);
        Ok(())
    }

    async fn stop(&self) -> Result<()> {
        self.kill().await
    }

    async fn kill(&self) -> Result<()> {
        *self.monitor.intent.lock() = Intent::Down;
        self.wait_until_paused().await
    }

    async fn pause(&self) -> Result<()> {
        if self.change_intent(Intent::Running, Intent::Held) {
            self.wait_until_paused().await?;
        }
        Ok(())
    }

    async fn resume(&self) -> Result<()> {
        if self.change_intent(Intent::Held, Intent::Running) {
            // A drain is timed from now. After an error, the polling task resumes the jobs.
            self.monitor.reconcile_jobs().await.ok();
        }
        Ok(())
    }
}

#[async_trait]
impl PipelineStage for RoutineLoadStage {
    async fn await_ready(&self) -> Result<()> {
        let deadline = Instant::now() + READY_TIMEOUT;
        while *self.monitor.intent.lock() == Intent::Running {
            let is_ready = match self.monitor.reconcile_jobs().await {
                Ok(()) => !self.monitor.health.lock().has_job_in(JobState::NeedSchedule),
                Err(SqlError::Refused { .. }) => true,
                Err(SqlError::Lost(_)) => false,
            };
            if is_ready {
                break;
            }
            ensure!(
                Instant::now() < deadline,
                "Doris did not schedule the Routine Load jobs in {READY_TIMEOUT:?}"
            );
            sleep(POLL_INTERVAL).await;
        }
        Ok(())
    }

    async fn fetch_status(&self) -> Status {
        let is_down = *self.monitor.intent.lock() == Intent::Down;
        Status {
            state: if is_down {
                State::Down
            } else {
                self.monitor.health.lock().get_state()
            },
            root_causes: self.monitor.causes.list(),
        }
    }

    async fn fetch_metrics(&self) -> Vec<Metric> {
        self.monitor.health.lock().list_metrics()
    }

    fn measure_usage(&self) -> Option<Usage> {
        None
    }

    fn get_version(&self) -> String {
        "the target's Routine Load".to_owned()
    }

    fn can_repair(&self) -> bool {
        false
    }

    fn reset_failure_count(&self) {
        self.monitor.health.lock().reset_failure_times();
    }

    async fn shut_down(&self) -> Result<()> {
        self.polling_task.lock().take();
        *self.monitor.intent.lock() = Intent::Down;
        // Dropping the run's databases cancels any job that this leaves.
        if let Err(error) = self.monitor.controller.lock().await.stop_jobs().await {
            tracing::debug!("cannot stop the Routine Load jobs: {error}");
        }
        Ok(())
    }
}
