//! The running jobs. They have no process of their own, so statements control and observe them.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use cdcbench_pipeline_config::secret::redact;
use parking_lot::Mutex;
use tokio::time::timeout;

use super::NAME;
use super::health::{JobHealth, JobStatus};
use super::job::Deployment;
use crate::engine::{Session, SqlError};
use crate::model::{DorisLink, Node};
use crate::process::Usage;
use crate::stages::adapter::format_text;
use crate::stages::doris_sql::SqlProperties;
use crate::stages::managed::Causes;
use crate::stages::schedule::connect_to_doris;
use crate::stages::{PipelineStage, State, Status};

const STATUS_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct JobStage {
    doris: DorisLink,
    deployment: Deployment,
    phase: Mutex<Phase>,
    health: Mutex<JobHealth>,
    causes: Causes,
}

/// What the harness last asked of the jobs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    NotCreated,
    /// Doris rejected a statement that creates them.
    Rejected,
    Running,
    Paused,
    Stopped,
}

impl JobStage {
    pub fn new(doris: DorisLink, deployment: Deployment) -> Self {
        Self {
            doris,
            deployment,
            phase: Mutex::new(Phase::NotCreated),
            health: Mutex::default(),
            causes: Causes::default(),
        }
    }

    /// CREATE JOB returns once Doris has created the tables and divided the snapshot.
    async fn create_jobs(&self) -> Result<Phase> {
        let mut session = connect_to_doris(&self.doris).await?;
        check_release(&session.value("SELECT @@version_comment").await?)?;
        for statement in self.deployment.list_statements(SqlProperties::clone) {
            match session.execute(&statement).await {
                Err(SqlError::Refused { message, .. }) => {
                    self.causes.add(&redact(&format!("Doris rejected the job: {message}")));
                    return Ok(Phase::Rejected);
                }
                result => result.context("cannot create the job")?,
            }
        }
        Ok(Phase::Running)
    }

    async fn fetch_jobs(&self, session: &mut Session) -> Result<Vec<JobStatus>> {
        let rows = session.list_doris_jobs(&self.deployment.name_prefix).await;
        let rows = rows.context("cannot list Doris's jobs")?;
        let jobs = rows.iter().map(|row| JobStatus {
            name: row.text(0).to_owned(),
            status: row.text(1).to_owned(),
            error_message: row.text(2).to_owned(),
        });
        Ok(jobs.collect())
    }

    /// Moves jobs that are in one of `old_phases` to `new_phase`.
    async fn change_phase(&self, old_phases: &[Phase], new_phase: Phase) -> Result<()> {
        let phase = *self.phase.lock();
        if !old_phases.contains(&phase) {
            return Ok(());
        }
        let resumes = new_phase == Phase::Running;
        if !resumes {
            *self.phase.lock() = new_phase;
        }
        let mut session = connect_to_doris(&self.doris).await?;
        for job in self.fetch_jobs(&mut session).await? {
            // Doris rejects a statement that leaves a job's status as it is.
            let verb = match job.status.as_str() {
                "PAUSED" if resumes => "RESUME",
                "PENDING" | "RUNNING" if !resumes => "PAUSE",
                _ => continue,
            };
            let statement = format!("{verb} JOB WHERE jobName = {}", format_text(&job.name));
            let result = session.execute(&statement).await;
            result.with_context(|| format!("`{statement}` failed in Doris"))?;
        }
        *self.phase.lock() = new_phase;
        Ok(())
    }

    async fn fetch_running_state(&self) -> State {
        let fetch = async { self.fetch_jobs(&mut connect_to_doris(&self.doris).await?).await };
        // An FE that does not answer says nothing about the jobs.
        let Ok(Ok(jobs)) = timeout(STATUS_TIMEOUT, fetch).await else {
            return State::Running;
        };
        if *self.phase.lock() != Phase::Running {
            return State::Running;
        }
        let expected_count = self.deployment.jobs.len();
        if jobs.len() < expected_count {
            self.causes.add("Doris no longer has the job");
        }
        for job in jobs.iter().filter(|job| !job.error_message.is_empty()) {
            self.causes.add(&redact(&job.error_message));
        }
        self.health.lock().judge_jobs(&jobs, expected_count, Instant::now())
    }
}

/// `version_comment` is as in `doris version doris-4.1.0-rc03`. A release that it does not name is tried.
fn check_release(version_comment: &str) -> Result<()> {
    let version = version_comment.rsplit_once("doris-").map_or("", |(_, version)| version);
    let mut numbers = version.split('.').map(|number| number.parse::<u32>().ok());
    let release = numbers.next().flatten().zip(numbers.next().flatten());
    ensure!(
        !version.starts_with("sim") && release.is_none_or(|release| release >= (4, 1)),
        "{NAME} needs real Doris 4.1 or later, and the target is {version_comment}"
    );
    Ok(())
}

#[async_trait]
impl Node for JobStage {
    async fn start(&self) -> Result<()> {
        if *self.phase.lock() != Phase::NotCreated {
            return self.change_phase(&[Phase::Stopped], Phase::Running).await;
        }
        let phase = self.create_jobs().await?;
        *self.phase.lock() = phase;
        Ok(())
    }

    async fn stop(&self) -> Result<()> {
        self.change_phase(&[Phase::Running, Phase::Paused], Phase::Stopped)
            .await
    }

    /// No scenario asks for it, since [`super::DorisJob`] rejects a kill.
    async fn kill(&self) -> Result<()> {
        self.stop().await
    }

    async fn pause(&self) -> Result<()> {
        self.change_phase(&[Phase::Running], Phase::Paused).await
    }

    async fn resume(&self) -> Result<()> {
        self.change_phase(&[Phase::Paused], Phase::Running).await
    }
}

#[async_trait]
impl PipelineStage for JobStage {
    async fn await_ready(&self) -> Result<()> {
        Ok(())
    }

    async fn fetch_status(&self) -> Status {
        let phase = *self.phase.lock();
        let state = match phase {
            Phase::NotCreated | Phase::Stopped => State::Down,
            Phase::Rejected => State::Halted,
            Phase::Paused => State::Running,
            Phase::Running => self.fetch_running_state().await,
        };
        Status {
            state,
            root_causes: self.causes.list(),
        }
    }

    /// Its cost is a part of Doris's.
    fn measure_usage(&self) -> Option<Usage> {
        None
    }

    fn get_version(&self) -> String {
        "Doris's streaming job".to_owned()
    }

    fn can_repair(&self) -> bool {
        false
    }

    fn reset_failure_count(&self) {
        *self.health.lock() = JobHealth::default();
    }

    /// The environment's cleanup drops the jobs, as it does after an interrupt.
    async fn shut_down(&self) -> Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_without_streaming_jobs_is_rejected() {
        assert!(check_release("doris version doris-4.1.0-rc03-Unknown").is_ok());
        assert!(check_release("doris version doris-4.0.6-rc01-Unknown").is_err());
        assert!(check_release("doris-sim-0.1.0").is_err());
    }
}
