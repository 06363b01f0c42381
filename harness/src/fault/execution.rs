//! The state of one fault while it runs, and the waits that it is built from.

use std::time::Duration;

use anyhow::{Result, ensure};
use cdcbench_reports::history::Window;
use futures_util::future::OptionFuture;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::active::{ActiveFaults, Claim, ClaimGuard};
use super::context::FaultContext;
use super::proxy::PausedConnection;
use super::trigger::{FaultDuration, Phase};
use crate::env::Role;
use crate::stages::{Schedule, ScheduleGuard};

/// How long after its step a declared fault waits for traffic. It is longer than Flink CDC's default flush takes.
const DECLARED_TRAFFIC_TIMEOUT: Duration = Duration::from_secs(20);
/// How long a drawn fault waits for traffic.
const DRAWN_TRAFFIC_TIMEOUT: Duration = Duration::from_secs(2);
/// How long the second load of a snapshot is paused for the first to commit. Some writers commit them together.
const FIRST_LOAD_TIMEOUT: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// The state of the step that faults run concurrently with.
#[derive(Default)]
pub(super) struct StepState {
    pub start_time: watch::Sender<Option<Instant>>,
    pub ended: CancellationToken,
}

#[derive(Clone, Copy)]
pub(super) enum FaultOrigin {
    Declared,
    Drawn,
}

pub(super) struct FaultOutcome {
    /// `None` if the fault did not fire.
    pub window: Option<Window>,
    /// Whether it was injected and undone without error.
    pub result: Result<()>,
}

pub(super) struct FaultExecution<'a> {
    pub active_faults: &'a ActiveFaults<'a>,
    step: &'a StepState,
    origin: FaultOrigin,
    /// The step does not begin while this is held.
    start_barrier: Option<mpsc::Sender<()>>,
    /// Keeps the pipeline at the trigger's phase, on its connection to a server of this role.
    paused_connection: Option<(Role, PausedConnection)>,
    /// Keeps a batch route in the middle of a pass.
    paused_pass: Option<ScheduleGuard>,
    fired_at: Option<Duration>,
}

impl<'a> FaultExecution<'a> {
    pub fn new(
        active_faults: &'a ActiveFaults,
        step: &'a StepState,
        origin: FaultOrigin,
        start_barrier: Option<mpsc::Sender<()>>,
    ) -> Self {
        Self {
            active_faults,
            step,
            origin,
            start_barrier,
            paused_connection: None,
            paused_pass: None,
            fired_at: None,
        }
    }

    pub fn into_outcome(self, result: Result<()>) -> FaultOutcome {
        let end = self.read_clock();
        FaultOutcome {
            window: self.fired_at.map(|start| Window { start, end }),
            result,
        }
    }

    /// Waits until `offset` from the start of the step. Returns false if the step ended first.
    pub async fn wait_for_offset(&mut self, offset: Duration) -> bool {
        if offset.is_zero() {
            return true;
        }
        self.release_holds();
        let _ = self.step.start_time.subscribe().wait_for(Option::is_some).await;
        let due_time = self.step.start_time.borrow().unwrap_or_else(Instant::now) + offset;
        self.step.ended.run_until_cancelled(sleep_until(due_time)).await;
        Instant::now() >= due_time
    }

    pub async fn acquire_claim(&mut self, claim: Claim) -> ClaimGuard<'a> {
        if let Some(guard) = self.active_faults.try_acquire_claim(&claim) {
            return guard;
        }
        self.release_holds();
        self.active_faults.acquire_claim(claim).await
    }

    /// Returns false if the pipeline did not reach `phase`.
    pub async fn pause_at_phase(&mut self, phase: Phase) -> Result<bool> {
        let proxy = self.get_context().get_proxy()?;
        // A batch route reads no log, and its loads need not pass the proxy, so the middle of a pass counts too.
        let schedule = self.get_context().pipeline.find_schedule();
        let schedule = schedule.filter(|_| phase != Phase::DuringDdl);
        ensure!(
            phase != Phase::MidTransaction || schedule.is_some() || proxy.sees_transactions(),
            "the pipeline uses TLS to the source, which hides its transactions; turn TLS off, or leave out `when`"
        );
        let (peer_role, breakpoint) = match phase {
            Phase::MidSnapshot => (Role::Backend, &proxy.breakpoints.later_load),
            Phase::MidTransaction => (Role::Source, &proxy.breakpoints.mid_transaction),
            Phase::DuringDdl => (Role::Frontend, &proxy.breakpoints.ddl_reply),
            Phase::BeforeReply => (Role::Backend, &proxy.breakpoints.load_reply),
        };
        let connection_pause = breakpoint.arm();
        let pass_pause = OptionFuture::from(schedule.as_ref().map(Schedule::pause_at_breakpoint));
        let first_pause = async {
            tokio::select! {
                connection = connection_pause => (connection.ok(), None),
                Some(paused_pass) = pass_pause => (None, Some(paused_pass)),
            }
        };
        let (connection, paused_pass) = self.wait_for_traffic(first_pause).await.unwrap_or_default();
        let may_have_missed_ddl = phase == Phase::DuringDdl && connection.is_none() && !proxy.sees_statements();
        ensure!(
            !may_have_missed_ddl,
            "the pipeline uses TLS to Doris's MySQL port, which hides its statements; write \
             `query_tls: {{sslmode: disable}}` under `doris` in the environment file, or leave out `when`"
        );
        if phase == Phase::MidSnapshot && connection.is_some() {
            let mut committed = proxy.committed.subscribe();
            let _ = timeout(FIRST_LOAD_TIMEOUT, committed.wait_for(|loads| !loads.is_empty())).await;
        }
        self.paused_connection = connection.map(|connection| (peer_role, connection));
        self.paused_pass = paused_pass;
        Ok(self.paused_connection.is_some() || self.paused_pass.is_some())
    }

    pub fn get_context(&self) -> &'a FaultContext<'a> {
        &self.active_faults.context
    }

    /// The time on the history's clock, in whole milliseconds, so that an instantaneous fault is shown as such.
    pub fn read_clock(&self) -> Duration {
        Duration::from_millis(self.get_context().origin.elapsed().as_millis() as u64)
    }

    /// Records that the fault took effect at `time`. Only the first call counts.
    pub fn record_fired(&mut self, time: Duration) {
        self.fired_at.get_or_insert(time);
    }

    /// Resets the paused connection if its server has `killed_role`, since a killed server's data would be lost.
    pub fn reset_paused_connection(&mut self, killed_role: Role) {
        if let Some((_, connection)) = self.paused_connection.take_if(|(role, _)| *role == killed_role) {
            connection.reset();
        }
    }

    /// Lets the step begin, and the pipeline continue from the trigger's phase. Every wait does this.
    pub fn release_holds(&mut self) {
        self.start_barrier = None;
        self.resume_paused_connection();
    }

    pub fn resume_paused_connection(&mut self) {
        self.paused_connection = None;
        self.paused_pass = None;
    }

    pub async fn wait_for_duration(&mut self, duration: FaultDuration) {
        self.release_holds();
        match duration {
            FaultDuration::For(length) => sleep(length).await,
            FaultDuration::UntilStepEnds => self.step.ended.cancelled().await,
        }
    }

    /// Waits for an `event` that depends on the pipeline's traffic. Returns `None` on a timeout.
    pub async fn wait_for_traffic<T>(&mut self, event: impl Future<Output = T>) -> Option<T> {
        self.release_holds();
        let deadline = async {
            match self.origin {
                FaultOrigin::Declared => {
                    self.step.ended.cancelled().await;
                    sleep(DECLARED_TRAFFIC_TIMEOUT).await;
                }
                FaultOrigin::Drawn => {
                    // A broker or a Connect worker takes longer to restart than this timeout.
                    if self.get_context().kafka.is_some() {
                        self.active_faults.wait_for_recovery().await;
                    }
                    sleep(DRAWN_TRAFFIC_TIMEOUT).await;
                }
            }
        };
        tokio::select! {
            biased;
            output = event => Some(output),
            () = deadline => None,
        }
    }

    /// Calls `attempt` until it returns true, with the timeout of [`Self::wait_for_traffic`]. Returns whether it did.
    pub async fn poll_until<F: Future<Output = Result<bool>>>(&mut self, attempt: impl Fn() -> F) -> Result<bool> {
        self.poll_at_interval(POLL_INTERVAL, attempt).await
    }

    /// As [`Self::poll_until`], for an `attempt` that is costly.
    pub async fn poll_at_interval<F: Future<Output = Result<bool>>>(
        &mut self,
        interval: Duration,
        attempt: impl Fn() -> F,
    ) -> Result<bool> {
        // The first attempt is made while the step and the pipeline are still held.
        if attempt().await? {
            return Ok(true);
        }
        let retries = async move {
            loop {
                sleep(interval).await;
                if attempt().await? {
                    return Ok(true);
                }
            }
        };
        self.wait_for_traffic(retries).await.unwrap_or(Ok(false))
    }
}
