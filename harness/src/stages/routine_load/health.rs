//! Turns the statuses of the jobs into the state of the stage.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::job_status::{JobState, JobStatus};
use crate::stages::{Metric, State};

/// Doris resumes a paused job after 10 s and then after 20 s, and one that still fails is in a loop.
const MAX_FAILURE_TIME: Duration = Duration::from_secs(32);

#[derive(Default)]
pub(super) struct Health {
    /// By job id.
    jobs: HashMap<u64, JobHealth>,
    /// Doris rejects a statement, which is sent again in each round.
    pub has_rejected_statement: bool,
}

struct JobHealth {
    status: JobStatus,
    /// The count of aborted tasks when a task was last seen to commit.
    forgiven_abort_count: u64,
    failing_since: Option<Instant>,
}

impl JobHealth {
    fn is_failing(&self) -> bool {
        let has_new_abort = self.status.counters.aborted_task_num > self.forgiven_abort_count;
        match self.status.state {
            JobState::NeedSchedule | JobState::Running => has_new_abort,
            _ => true,
        }
    }
}

impl Health {
    /// Takes the statuses of all current jobs, and returns those that are failing.
    pub fn update_jobs(&mut self, statuses: impl Iterator<Item = JobStatus>) -> Vec<JobStatus> {
        let mut previous_jobs = std::mem::take(&mut self.jobs);
        let mut failures = Vec::new();
        for status in statuses {
            let commit_count = status.counters.committed_task_num;
            let previous = previous_jobs.remove(&status.id);
            let unchanged = previous.filter(|job| job.status.counters.committed_task_num == commit_count);
            let mut job = match unchanged {
                Some(job) => JobHealth { status, ..job },
                None => JobHealth {
                    forgiven_abort_count: status.counters.aborted_task_num,
                    failing_since: None,
                    status,
                },
            };
            job.failing_since = job.is_failing().then(|| job.failing_since.unwrap_or_else(Instant::now));
            failures.extend(job.is_failing().then(|| job.status.clone()));
            self.jobs.insert(job.status.id, job);
        }
        failures
    }

    pub fn reset_failure_times(&mut self) {
        self.jobs.values_mut().for_each(|job| job.failing_since = None);
    }

    pub fn has_job_in(&self, state: JobState) -> bool {
        self.jobs.values().any(|job| job.status.state == state)
    }

    /// For a stage that should be running.
    pub fn get_state(&self) -> State {
        let mut failure_times = self.jobs.values().filter_map(|job| job.failing_since);
        let keeps_failing = failure_times.any(|since| since.elapsed() > MAX_FAILURE_TIME);
        if self.has_job_in(JobState::PausedByError) || self.has_job_in(JobState::Ended) {
            State::Halted
        } else if self.has_job_in(JobState::PausedByUser) {
            State::Stalled
        } else if keeps_failing || self.has_rejected_statement {
            State::RestartLoop
        } else {
            State::Running
        }
    }

    pub fn list_metrics(&self) -> Vec<Metric> {
        let add_up = |name, read: fn(&JobStatus) -> u64| {
            let total: u64 = self.jobs.values().map(|job| read(&job.status)).sum();
            Metric::count(name, total as f64)
        };
        let lag = add_up("lag", |status| status.lag);
        vec![
            add_up("committed tasks", |status| status.counters.committed_task_num),
            add_up("aborted tasks", |status| status.counters.aborted_task_num),
            add_up("error rows", |status| status.counters.error_rows),
            Metric { unit: "offsets", ..lag },
        ]
    }
}
