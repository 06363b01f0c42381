//! What the rows of `jobs()` say about the stage.

use std::time::{Duration, Instant};

use crate::stages::State;

/// Doris resumes a failed job by itself, after 10 s at first and then after 20 s.
const MAX_FAILURE_TIME: Duration = Duration::from_secs(45);
/// Doris does not resume a job whose error has one of these.
const PERMANENT_ERRORS: [&str; 4] = [
    "Encountered unqualified data",
    "Insert has filtered data in strict mode",
    "parse number fail",
    "too many filtered",
];

pub(super) struct JobStatus {
    pub name: String,
    /// Such as `RUNNING`.
    pub status: String,
    /// Doris clears it when a task succeeds.
    pub error_message: String,
}

#[derive(Default)]
pub(super) struct JobHealth {
    first_failure_time: Option<Instant>,
}

impl JobHealth {
    /// `jobs` are those of the stage, which has created `expected_count` and paused none.
    pub fn judge_jobs(&mut self, jobs: &[JobStatus], expected_count: usize, now: Instant) -> State {
        let has_error = jobs.iter().any(|job| !job.error_message.is_empty());
        self.first_failure_time = has_error.then(|| self.first_failure_time.unwrap_or(now));
        let keeps_failing = self
            .first_failure_time
            .is_some_and(|time| now - time >= MAX_FAILURE_TIME);
        let is_paused = |job: &JobStatus| job.status == "PAUSED";
        let has_given_up = |job: &JobStatus| {
            let is_permanent = PERMANENT_ERRORS.iter().any(|error| job.error_message.contains(error));
            job.status == "STOPPED" || (is_paused(job) && is_permanent)
        };

        if jobs.len() < expected_count || jobs.iter().any(has_given_up) {
            State::Halted
        } else if keeps_failing && jobs.iter().any(is_paused) {
            State::RestartLoop
        } else if jobs.iter().all(|job| job.status == "FINISHED") {
            State::Finished
        } else {
            State::Running
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_jobs(status: &str, error_message: &str) -> [JobStatus; 1] {
        [JobStatus {
            name: "job".to_owned(),
            status: status.to_owned(),
            error_message: error_message.to_owned(),
        }]
    }

    #[test]
    fn a_paused_job_has_stopped_only_once_its_retries_have_failed_too() {
        let mut health = JobHealth::default();
        let start_time = Instant::now();
        let later_time = start_time + MAX_FAILURE_TIME;
        let failed_jobs = build_jobs("PAUSED", "Failed to fetch meta");

        assert_eq!(health.judge_jobs(&failed_jobs, 1, start_time), State::Running);
        assert_eq!(health.judge_jobs(&failed_jobs, 1, later_time), State::RestartLoop);
        assert_eq!(
            health.judge_jobs(&build_jobs("RUNNING", ""), 1, later_time),
            State::Running
        );
        assert_eq!(health.judge_jobs(&failed_jobs, 1, later_time), State::Running);
    }

    #[test]
    fn filtered_rows_and_a_missing_job_halt_the_stage() {
        let mut health = JobHealth::default();
        let filtered_jobs = build_jobs("PAUSED", "too many filtered rows exceeded max_filter_ratio 0.0");

        assert_eq!(health.judge_jobs(&filtered_jobs, 1, Instant::now()), State::Halted);
        assert_eq!(health.judge_jobs(&[], 1, Instant::now()), State::Halted);
    }
}
