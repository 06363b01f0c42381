//! Compares source and target again and again, until waiting can change nothing.

use std::time::{Duration, Instant};

use anyhow::Result;
use cdcbench_checker::Report;

use super::{Checks, HaltDetector};
use crate::observe::IngestCursor;
use crate::run::Run;

const DEFAULT_SETTLE_TIMEOUT: Duration = Duration::from_secs(45);
/// A pipeline that keeps loading without ever becoming equal gets this many idle timeouts in all.
const MAX_TIMEOUT_MULTIPLE: u32 = 40;
const MIN_PAUSE: Duration = Duration::from_millis(50);
/// A pause ends early once rows have arrived and then ceased to for this long, or for a quarter of the pause.
const MAX_LULL: Duration = Duration::from_secs(1);

pub enum Convergence {
    /// Whatever can be compared is equal.
    Settled(Report),
    /// A batch route has completed a pass that should have made them equal.
    Diverged(Report),
    TimedOut(Report),
    PipelineStopped,
}

impl Run<'_> {
    /// How long the target may stay unequal with no progress. The pipeline's declared delay is not held against it.
    pub(in crate::run) fn get_idle_timeout(&self) -> Duration {
        let settle_timeout = self
            .prepared
            .scenario
            .expect
            .settle
            .map_or(DEFAULT_SETTLE_TIMEOUT, |span| span.0);
        settle_timeout + self.contract.borrow().get_max_delay().unwrap_or_default()
    }

    /// The time since `last_progress_time`, or since the end of a later stall of the harness.
    pub(in crate::run) fn compute_idle_time(&self, last_progress_time: Instant) -> Duration {
        let last_stall = self.recorder.read(|history| history.harness_stalls.last().copied());
        let resumed_at = self.recorder.origin + last_stall.unwrap_or_default().end;
        last_progress_time.max(resumed_at).elapsed()
    }
}

pub struct ConvergenceWait<'a> {
    checks: &'a Checks<'a>,
    ingest: IngestCursor<'a>,
    halt_detector: HaltDetector,
    /// Fewer wrong rows than ever before are progress too, which counts where loads cannot be measured.
    min_wrong_count: u64,
    last_improvement_time: Instant,
}

impl<'a> ConvergenceWait<'a> {
    pub async fn start(checks: &'a Checks<'a>) -> Self {
        Self {
            checks,
            ingest: checks.run.ingest.open_cursor().await,
            halt_detector: HaltDetector::default(),
            min_wrong_count: u64::MAX,
            last_improvement_time: Instant::now(),
        }
    }

    /// Compares until `is_settled` accepts a report, the pipeline has stopped, or the timeout has passed.
    pub async fn wait_until(mut self, is_settled: impl AsyncFn(&Report) -> bool) -> Result<Convergence> {
        let run = self.checks.run;
        loop {
            self.ingest.poll().await;
            // Only a comparison that began after the timeout can show that the rows never came.
            let began_after_timeout = self.has_timed_out();
            let start_time = Instant::now();
            let report = self.checks.compare().await?;
            let comparison_time = start_time.elapsed();
            self.note_wrong_count(&report);

            if is_settled(&report).await {
                let has_stopped = self.watch_for_halt(Duration::ZERO).await;
                return Ok(if has_stopped {
                    Convergence::PipelineStopped
                } else {
                    Convergence::Settled(report)
                });
            }
            let pause = if began_after_timeout {
                Duration::ZERO
            } else {
                self.compute_pause(comparison_time)
            };
            if self.pause_until_lull(pause).await {
                return Ok(Convergence::PipelineStopped);
            }
            if began_after_timeout && self.has_timed_out() {
                return Ok(Convergence::TimedOut(report));
            }
            run.progress
                .update(&format!("waiting for {} rows to come right", report.totals().wrong()));
        }
    }

    /// Lets `duration` pass, and longer while a stop is in doubt. Returns whether the pipeline has stopped.
    pub async fn watch_for_halt(&mut self, duration: Duration) -> bool {
        let deadline = Instant::now() + duration;
        let mut has_stopped = self
            .halt_detector
            .poll_now(&self.checks.run.pipeline, self.get_idle_time())
            .await;
        while !has_stopped && (Instant::now() < deadline || self.halt_detector.is_undecided(self.get_idle_time())) {
            has_stopped = self.sleep_and_poll().await;
        }
        has_stopped
    }

    /// Lets `max_pause` pass, or less once rows have arrived and ceased to. Returns whether the pipeline has stopped.
    async fn pause_until_lull(&mut self, max_pause: Duration) -> bool {
        let deadline = Instant::now() + max_pause;
        let min_lull = (max_pause / 4).min(MAX_LULL);
        let previous_load_time = self.ingest.get_last_load_time();
        self.ingest.poll().await;
        let mut has_stopped = self
            .halt_detector
            .poll_now(&self.checks.run.pipeline, self.get_idle_time())
            .await;
        while !has_stopped && Instant::now() < deadline {
            let last_load_time = self.ingest.get_last_load_time();
            if last_load_time > previous_load_time && last_load_time.elapsed() > min_lull {
                break;
            }
            has_stopped = self.sleep_and_poll().await;
        }
        has_stopped
    }

    /// Returns whether the pipeline has stopped.
    async fn sleep_and_poll(&mut self) -> bool {
        let run = self.checks.run;
        tokio::time::sleep(4 * run.ingest.get_poll_period()).await;
        self.ingest.poll().await;
        self.halt_detector.poll(&run.pipeline, self.get_idle_time()).await
    }

    /// Backs off, so that comparing takes little CPU from the pipeline.
    fn compute_pause(&self, comparison_time: Duration) -> Duration {
        let backoff = (4 * comparison_time).max(self.ingest.opened_at.elapsed() / 10);
        let time_left = self.checks.run.get_idle_timeout().saturating_sub(self.get_idle_time());
        backoff.min(time_left).max(MIN_PAUSE)
    }

    fn note_wrong_count(&mut self, report: &Report) {
        let wrong_count = report.totals().wrong();
        if report.not_compared.is_empty() && wrong_count < self.min_wrong_count {
            self.min_wrong_count = wrong_count;
            self.last_improvement_time = Instant::now();
        }
    }

    fn get_idle_time(&self) -> Duration {
        self.checks
            .run
            .compute_idle_time(self.ingest.get_last_load_time().max(self.last_improvement_time))
    }

    fn has_timed_out(&self) -> bool {
        let timeout = self.checks.run.get_idle_timeout();
        self.get_idle_time() > timeout || self.ingest.opened_at.elapsed() > MAX_TIMEOUT_MULTIPLE * timeout
    }
}
