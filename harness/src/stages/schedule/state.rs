//! The state that a scheduled stage shares with the run's checks, observer and faults.

use std::time::{Duration, Instant};

use cdcbench_reports::history::PassOutcome;
use tokio::sync::watch;

/// Passes keep failing once this many in a row have, over at least [`MIN_FAILURE_TIME`].
const MIN_FAILURE_COUNT: usize = 3;
/// A server that has just been restarted can reject requests for a few seconds.
const MIN_FAILURE_TIME: Duration = Duration::from_secs(8);

/// A pass that has ended.
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    pub started_at: Instant,
    pub ended_at: Instant,
    pub outcome: PassOutcome,
}

/// What became of the passes that began at or after some time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PassProgress {
    Pending,
    /// The latest of them has completed, and no other is running.
    Completed,
    KeepsFailing,
}

#[derive(Clone, Default)]
pub struct Schedule(watch::Sender<ScheduleState>);

#[derive(Default)]
struct ScheduleState {
    running_since: Option<Instant>,
    last_pass: Option<Pass>,
    last_completed_pass: Option<Pass>,
    /// The passes that failed since then.
    failed_passes: Vec<Pass>,
    has_observer: bool,
    /// The observer has not yet taken its readings for `last_pass`.
    is_observation_due: bool,
    /// See [`Schedule::hold_after`].
    hold_time: Option<Instant>,
    armed_breakpoint_count: usize,
    is_at_breakpoint: bool,
}

/// Undoes a change to the schedule when it is dropped.
#[must_use]
pub struct ScheduleGuard {
    schedule: Schedule,
    undo: fn(&mut ScheduleState),
}

impl Drop for ScheduleGuard {
    fn drop(&mut self) {
        self.schedule.0.send_modify(self.undo);
    }
}

impl ScheduleState {
    fn keeps_failing(&self, since: Instant) -> bool {
        let first_index = self.failed_passes.partition_point(|pass| pass.started_at < since);
        let failures = &self.failed_passes[first_index..];
        let [first, .., last] = failures else { return false };
        failures.len() >= MIN_FAILURE_COUNT && last.ended_at - first.started_at >= MIN_FAILURE_TIME
    }

    fn is_idle(&self) -> bool {
        self.running_since.is_none() && !self.is_observation_due
    }

    fn get_progress(&self, since: Instant) -> PassProgress {
        match self.last_pass.filter(|pass| self.is_idle() && pass.started_at >= since) {
            Some(pass) if pass.outcome == PassOutcome::Completed => PassProgress::Completed,
            Some(_) if self.keeps_failing(since) => PassProgress::KeepsFailing,
            _ => PassProgress::Pending,
        }
    }

    fn may_start_pass(&self) -> bool {
        let is_held = self
            .hold_time
            .is_some_and(|time| self.get_progress(time) != PassProgress::Pending);
        self.is_idle() && !is_held
    }
}

impl Schedule {
    pub fn get_progress(&self, since: Instant) -> PassProgress {
        self.0.borrow().get_progress(since)
    }

    /// Whether the passes that began at or after `since` keep failing, even if another is running.
    pub fn keeps_failing(&self, since: Instant) -> bool {
        self.0.borrow().keeps_failing(since)
    }

    pub fn get_last_completed_pass(&self) -> Option<Pass> {
        self.0.borrow().last_completed_pass
    }

    /// When a pass last began or ended.
    pub fn get_last_activity_time(&self) -> Option<Instant> {
        let state = self.0.borrow();
        state.running_since.or(state.last_pass.map(|pass| pass.ended_at))
    }

    /// Whether a pass is running, or the last one did not complete.
    pub fn has_unfinished_pass(&self) -> bool {
        let state = self.0.borrow();
        let was_interrupted = state
            .last_pass
            .is_some_and(|pass| pass.outcome != PassOutcome::Completed);
        state.running_since.is_some() || was_interrupted
    }

    /// Lets passes start only while their progress since `time` is pending, so that a check overlaps none.
    pub fn hold_after(&self, time: Instant) -> ScheduleGuard {
        self.0.send_modify(|state| state.hold_time = Some(time));
        self.create_guard(|state| state.hold_time = None)
    }

    /// Makes each pass wait until the one before it is [marked as observed](Self::mark_observed).
    pub fn attach_observer(&self) -> ScheduleGuard {
        self.0.send_modify(|state| state.has_observer = true);
        self.create_guard(|state| {
            state.has_observer = false;
            state.is_observation_due = false;
        })
    }

    pub async fn wait_for_unobserved_pass(&self) -> Pass {
        self.wait_until(|state| state.is_observation_due).await;
        self.0.borrow().last_pass.expect("an observation is due after a pass")
    }

    pub fn mark_observed(&self) {
        self.0.send_modify(|state| state.is_observation_due = false);
    }

    /// Waits until a pass has loaded rows and is not finished. It stays there until the guard is dropped.
    pub fn pause_at_breakpoint(&self) -> impl Future<Output = ScheduleGuard> {
        self.0.send_modify(|state| state.armed_breakpoint_count += 1);
        let guard = self.create_guard(|state| state.armed_breakpoint_count -= 1);
        async move {
            self.wait_until(|state| state.is_at_breakpoint).await;
            guard
        }
    }

    /// A pass calls this after it has loaded rows. It returns at once unless a fault waits for that point.
    pub async fn wait_at_breakpoint(&self) {
        self.0
            .send_modify(|state| state.is_at_breakpoint = state.armed_breakpoint_count > 0);
        let _guard = self.create_guard(|state| state.is_at_breakpoint = false);
        self.wait_until(|state| state.armed_breakpoint_count == 0).await;
    }

    /// Waits until a pass may start, and returns its start time.
    pub(super) async fn begin_pass(&self) -> Instant {
        loop {
            self.wait_until(ScheduleState::may_start_pass).await;
            let now = Instant::now();
            let has_begun = self.0.send_if_modified(|state| {
                let may_start = state.may_start_pass();
                if may_start {
                    state.running_since = Some(now);
                }
                may_start
            });
            if has_begun {
                return now;
            }
        }
    }

    /// Does nothing if no pass is running.
    pub(super) fn end_pass(&self, outcome: PassOutcome) {
        self.0.send_modify(|state| {
            let Some(started_at) = state.running_since.take() else {
                return;
            };
            let pass = Pass {
                started_at,
                ended_at: Instant::now(),
                outcome,
            };
            match outcome {
                PassOutcome::Completed => {
                    state.last_completed_pass = Some(pass);
                    state.failed_passes.clear();
                }
                PassOutcome::Failed => state.failed_passes.push(pass),
                PassOutcome::Killed => {}
            }
            state.last_pass = Some(pass);
            state.is_observation_due = state.has_observer;
        });
    }

    pub(super) async fn wait_for_pass_end(&self) {
        self.wait_until(|state| state.running_since.is_none()).await;
    }

    async fn wait_until(&self, condition: fn(&ScheduleState) -> bool) {
        // It fails only without a sender, and `self` is one.
        let _ = self.0.subscribe().wait_for(condition).await;
    }

    fn create_guard(&self, undo: fn(&mut ScheduleState)) -> ScheduleGuard {
        ScheduleGuard {
            schedule: self.clone(),
            undo,
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn try_begin_pass(schedule: &Schedule) -> bool {
        schedule.begin_pass().now_or_never().is_some()
    }

    #[test]
    fn a_hold_admits_passes_until_one_that_began_after_it_has_completed() {
        let schedule = Schedule::default();
        assert!(try_begin_pass(&schedule));
        let hold_time = schedule.get_last_activity_time().unwrap() + Duration::from_nanos(1);
        let hold = schedule.hold_after(hold_time);

        for outcome in [PassOutcome::Completed, PassOutcome::Killed, PassOutcome::Failed] {
            schedule.end_pass(outcome);
            assert_eq!(schedule.get_progress(hold_time), PassProgress::Pending);
            assert!(try_begin_pass(&schedule));
        }
        schedule.end_pass(PassOutcome::Completed);

        assert_eq!(schedule.get_progress(hold_time), PassProgress::Completed);
        assert!(!try_begin_pass(&schedule));
        drop(hold);
        assert!(try_begin_pass(&schedule));
    }

    #[test]
    fn only_enough_failures_over_enough_time_are_persistent() {
        let start_time = Instant::now();
        let keeps_failing = |start_seconds: &[u64], since_second: u64| {
            let build_failure = |second: &u64| Pass {
                started_at: start_time + Duration::from_secs(*second),
                ended_at: start_time + Duration::from_secs(*second + 1),
                outcome: PassOutcome::Failed,
            };
            let state = ScheduleState {
                failed_passes: start_seconds.iter().map(build_failure).collect(),
                ..ScheduleState::default()
            };
            state.keeps_failing(start_time + Duration::from_secs(since_second))
        };

        assert!(keeps_failing(&[0, 10, 20], 0));
        assert!(!keeps_failing(&[0, 10, 20], 5));
        assert!(!keeps_failing(&[0, 1, 2, 3], 0));
    }
}
