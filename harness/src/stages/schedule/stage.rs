//! The stage that runs a batch tool's passes, as a job scheduler would. Passes never overlap.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use async_trait::async_trait;
use cdcbench_pipeline_config::secret::redact;
use cdcbench_reports::history::PassOutcome;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{sleep_until, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::Schedule;
use crate::model::Node;
use crate::process::Usage;
use crate::stages::managed::Causes;
use crate::stages::{PipelineStage, STOP_TIMEOUT, State, Status};

/// How a tool runs one pass.
#[async_trait]
pub trait PassRunner: Send + Sync + 'static {
    type Deployment: Send + Sync + 'static;

    /// The future is dropped at a kill, and is not polled during a pause. An error is the cause of a failed pass.
    async fn run_pass(&self, deployment: &Self::Deployment, schedule: &Schedule) -> Result<()>;

    /// Ends the work that a dropped pass has left running, such as a process.
    async fn kill_pass(&self) {}

    /// Suspends the work that runs outside the pass's future.
    fn pause_pass(&self) {}

    fn resume_pass(&self) {}

    fn measure_usage(&self) -> Option<Usage> {
        None
    }

    fn get_version(&self) -> String;
}

pub struct ScheduledDeployment<PassDeployment> {
    pub interval: Duration,
    pub pass: PassDeployment,
}

pub struct ScheduledStage<R: PassRunner> {
    scheduler: Arc<Scheduler<R>>,
    deployment: Mutex<Arc<ScheduledDeployment<R::Deployment>>>,
    /// Present while the stage is started.
    task: Mutex<Option<AbortOnDropHandle<()>>>,
    /// The passes that failed before this time do not make a restart loop.
    failure_reset_time: Mutex<Instant>,
}

/// What the stage shares with its task.
struct Scheduler<R> {
    runner: R,
    schedule: Schedule,
    is_paused: watch::Sender<bool>,
    causes: Causes,
}

impl<R: PassRunner> ScheduledStage<R> {
    pub fn new(runner: R, deployment: ScheduledDeployment<R::Deployment>) -> Arc<Self> {
        let scheduler = Scheduler {
            runner,
            schedule: Schedule::default(),
            is_paused: watch::Sender::new(false),
            causes: Causes::default(),
        };
        Arc::new(Self {
            scheduler: Arc::new(scheduler),
            deployment: Mutex::new(Arc::new(deployment)),
            task: Mutex::default(),
            failure_reset_time: Mutex::new(Instant::now()),
        })
    }

    /// It takes effect at the next start.
    pub fn redeploy(&self, deployment: ScheduledDeployment<R::Deployment>) {
        *self.deployment.lock() = Arc::new(deployment);
    }
}

impl<R: PassRunner> Scheduler<R> {
    /// The first pass is due at once.
    async fn run_passes(&self, deployment: &ScheduledDeployment<R::Deployment>) {
        loop {
            let start_time = self.run_unless_paused(self.schedule.begin_pass()).await;
            let pass = self.runner.run_pass(&deployment.pass, &self.schedule);
            match self.run_unless_paused(pass).await {
                Ok(()) => self.schedule.end_pass(PassOutcome::Completed),
                Err(error) => {
                    self.causes.add(&redact(&format!("{error:#}")));
                    self.schedule.end_pass(PassOutcome::Failed);
                }
            }
            sleep_until((start_time + deployment.interval).into()).await;
        }
    }

    /// Polls `future` only while the stage is not paused.
    async fn run_unless_paused<T>(&self, future: impl Future<Output = T>) -> T {
        let mut future = pin!(future);
        let mut pause_changes = self.is_paused.subscribe();
        loop {
            let is_paused = *pause_changes.borrow_and_update();
            tokio::select! {
                biased;
                _ = pause_changes.changed() => {}
                output = &mut future, if !is_paused => return output,
            }
        }
    }
}

#[async_trait]
impl<R: PassRunner> Node for ScheduledStage<R> {
    async fn start(&self) -> Result<()> {
        let mut task = self.task.lock();
        if task.is_none() {
            let scheduler = self.scheduler.clone();
            let deployment = self.deployment.lock().clone();
            scheduler.is_paused.send_replace(false);
            let passes = async move { scheduler.run_passes(&deployment).await };
            *task = Some(AbortOnDropHandle::new(tokio::spawn(passes)));
        }
        Ok(())
    }

    async fn stop(&self) -> Result<()> {
        self.resume().await?;
        // A pass that takes longer is killed.
        let _ = timeout(STOP_TIMEOUT, self.scheduler.schedule.wait_for_pass_end()).await;
        self.kill().await
    }

    async fn kill(&self) -> Result<()> {
        let Some(task) = self.task.lock().take() else {
            return Ok(());
        };
        task.abort();
        // The run's task scope reports a panic.
        let _ = task.await;
        self.scheduler.runner.kill_pass().await;
        self.scheduler.schedule.end_pass(PassOutcome::Killed);
        Ok(())
    }

    async fn pause(&self) -> Result<()> {
        self.scheduler.is_paused.send_replace(true);
        self.scheduler.runner.pause_pass();
        Ok(())
    }

    async fn resume(&self) -> Result<()> {
        self.scheduler.runner.resume_pass();
        self.scheduler.is_paused.send_replace(false);
        Ok(())
    }
}

#[async_trait]
impl<R: PassRunner> PipelineStage for ScheduledStage<R> {
    async fn await_ready(&self) -> Result<()> {
        Ok(())
    }

    async fn fetch_status(&self) -> Status {
        let is_started = self.task.lock().is_some();
        let keeps_failing = self.scheduler.schedule.keeps_failing(*self.failure_reset_time.lock());
        let state = if !is_started {
            State::Down
        } else if keeps_failing {
            State::RestartLoop
        } else {
            State::Running
        };
        Status {
            state,
            root_causes: self.scheduler.causes.list(),
        }
    }

    fn measure_usage(&self) -> Option<Usage> {
        self.scheduler.runner.measure_usage()
    }

    fn get_version(&self) -> String {
        self.scheduler.runner.get_version()
    }

    /// Every pass copies every row, and none is a repair.
    fn can_repair(&self) -> bool {
        false
    }

    fn get_schedule(&self) -> Option<Schedule> {
        Some(self.scheduler.schedule.clone())
    }

    fn reset_failure_count(&self) {
        *self.failure_reset_time.lock() = Instant::now();
    }
}
