//! Checks a batch route. One whole pass that began after the last write must leave the rows equal.

use std::time::{Duration, Instant};

use anyhow::Result;
use cdcbench_checker::NotCompared;
use cdcbench_reports::history::CheckTrigger;
use tokio::time::sleep;

use super::convergence::Convergence;
use super::{Checks, StepResult};
use crate::observe::IngestCursor;
use crate::run::Run;
use crate::stages::{PassProgress, Schedule, ScheduleGuard};

const POLL_PERIOD: Duration = Duration::from_millis(20);
/// Doris can acknowledge a load shortly before its rows are visible.
const PUBLISH_TIMEOUT: Duration = Duration::from_secs(2);
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

impl Run<'_> {
    /// Whether the idle timeout has passed with no load, and with no pass beginning or ending.
    pub(in crate::run) fn is_schedule_stuck(&self, schedule: &Schedule, ingest: &IngestCursor) -> bool {
        let load_time = ingest.get_last_load_time();
        let progress_time = load_time.max(schedule.get_last_activity_time().unwrap_or(load_time));
        self.compute_idle_time(progress_time) > self.get_idle_timeout()
    }
}

impl Checks<'_> {
    /// Call it after each step that may have written to the source or the target.
    pub fn note_end_of_writes(&self) {
        self.last_write_time.set(Instant::now());
    }

    /// Since when there has been no write and no fault.
    fn get_quiet_time(&self) -> Instant {
        let recorder = self.run.recorder;
        let last_fault_end = recorder.read(|history| {
            let fault_ends = history.faults.iter().filter_map(|fault| Some(fault.window?.end));
            fault_ends.max().unwrap_or_default()
        });
        self.last_write_time.get().max(recorder.origin + last_fault_end)
    }

    /// Keeps the pass after the quiet one from changing the tables during the check. `None` for any other pipeline.
    pub(super) fn hold_schedule(&self) -> Option<ScheduleGuard> {
        let schedule = self.run.pipeline.find_schedule()?;
        Some(schedule.hold_after(self.get_quiet_time()))
    }

    /// The run's last check. The pass after a right one must be right too, since it can load into the table that an
    /// earlier pass swapped out.
    pub(super) async fn verify_last_passes(&self) -> StepResult {
        let schedule_hold = self.hold_schedule();
        let convergence = Box::pin(self.wait_for_convergence()).await?;
        if !matches!(convergence, Convergence::Settled(_)) {
            return self.conclude(convergence.into(), CheckTrigger::End).await;
        }
        self.note_end_of_writes();
        drop(schedule_hold);
        self.verify(CheckTrigger::End).await
    }

    /// The caller must have called [`Self::hold_schedule`].
    pub(super) async fn compare_after_quiet_pass(&self, schedule: &Schedule) -> Result<Convergence> {
        let run = self.run;
        run.progress
            .update("waiting for a pass that begins after the last write");
        let quiet_time = self.get_quiet_time();
        let mut ingest = run.ingest.open_cursor().await;
        loop {
            ingest.poll().await;
            match schedule.get_progress(quiet_time) {
                PassProgress::Completed => return self.compare_final_rows().await,
                PassProgress::KeepsFailing => return Ok(Convergence::PipelineStopped),
                PassProgress::Pending if run.is_schedule_stuck(schedule, &ingest) => {
                    run.recorder
                        .note("A pass neither ended nor loaded rows within `expect.settle`.".to_owned());
                    return Ok(Convergence::TimedOut(self.compare().await?));
                }
                PassProgress::Pending => sleep(POLL_PERIOD.max(run.ingest.get_poll_period())).await,
            }
        }
    }

    /// Only a server that could not be read is waited for long, since no more rows are due.
    async fn compare_final_rows(&self) -> Result<Convergence> {
        let start_time = Instant::now();
        loop {
            let elapsed_time = start_time.elapsed();
            let report = self.compare().await?;
            let was_all_read = report.not_compared.iter().all(NotCompared::is_permanent);
            if report.is_settled() {
                return Ok(Convergence::Settled(report));
            }
            if was_all_read && elapsed_time >= PUBLISH_TIMEOUT {
                let note = "The rows were compared after a whole pass that began after the last write.";
                self.run.recorder.note(note.to_owned());
                return Ok(Convergence::Diverged(report));
            }
            if elapsed_time > self.run.get_idle_timeout() {
                return Ok(Convergence::TimedOut(report));
            }
            sleep(RETRY_INTERVAL).await;
        }
    }
}
