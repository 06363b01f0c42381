//! Reads failures and stalls out of what a job reports. No I/O.

use std::time::{Duration, Instant};

use crate::stages::managed::is_same_cause;

const MIN_LOOP_FAILURES: usize = 3;
const STALL_TIMEOUT: Duration = Duration::from_secs(10);

/// The innermost exception of a Java stack trace, with all lines of its message.
pub(super) fn find_root_cause(trace: &str) -> String {
    let innermost = trace.rsplit("\nCaused by: ").next().unwrap_or(trace);
    let message = innermost.lines().take_while(|line| !line.starts_with('\t'));
    let message = message.collect::<Vec<_>>().join(" ");
    message
        .trim_start_matches("org.apache.flink.util.SerializedThrowable: ")
        .trim()
        .to_owned()
}

/// The root cause of the exception that ended a Java program.
pub fn find_fatal_exception(log: &str) -> Option<String> {
    // `flink run` catches the exception, and prints it below the second of these.
    let markers = [
        "Exception in thread \"main\" ",
        "finished with the following exception:\n\n",
    ];
    let (_, trace) = markers.iter().find_map(|marker| log.rsplit_once(marker))?;
    Some(find_root_cause(trace))
}

/// Why a JobManager or a TaskManager exited, from the end of its log.
pub(super) fn find_daemon_failure(log: &str) -> Option<String> {
    // An error while a failed task is cleaned up ends the TaskManager, and would hide why the task failed.
    let fatal_error = log.rsplit_once("FATAL - exception in");
    match fatal_error.and_then(|(earlier_log, _)| find_task_failure(earlier_log)) {
        Some(cause) => Some(format!("the TaskManager exited after a task failed: {cause}")),
        None => log.contains("\nCaused by: ").then(|| find_root_cause(log)),
    }
}

/// The root cause of the last failure of a task in a TaskManager's log.
pub(super) fn find_task_failure(log: &str) -> Option<String> {
    let (_, rest) = log.rsplit_once("to FAILED with failure cause:")?;
    let starts_with_time = |line: &&str| line.starts_with(|character: char| character.is_ascii_digit());
    let lines = rest.trim_start().lines().take_while(|line| !starts_with_time(line));
    Some(find_root_cause(&Vec::from_iter(lines).join("\n")))
}

/// What has been seen of one job.
#[derive(Default)]
pub(super) struct Health {
    /// The cluster's time of the newest failure seen, in milliseconds.
    newest_failure: u64,
    /// The failures since the last that had another cause: their cause, and when each was seen.
    streak: Vec<(String, Instant)>,
    longest_gap: Duration,
    records_out: Option<(i64, Instant)>,
}

impl Health {
    /// Takes failures oldest first, and says whether this one is new.
    pub fn record_failure(&mut self, timestamp: u64, cause: &str, now: Instant) -> bool {
        if timestamp <= self.newest_failure {
            return false;
        }
        match self.streak.last() {
            Some((last, _)) if is_same_cause(last, cause) => {
                self.longest_gap = self
                    .longest_gap
                    .max(Duration::from_millis(timestamp - self.newest_failure));
            }
            _ => self.reset_failures(),
        }
        self.newest_failure = timestamp;
        self.streak.push((cause.to_owned(), now));
        true
    }

    pub fn reset_failures(&mut self) {
        self.streak.clear();
        self.longest_gap = Duration::ZERO;
    }

    /// A loop is over once twice its longest gap has passed without a failure.
    pub fn is_looping(&self, now: Instant) -> bool {
        let is_recent = |(_, seen): &(String, Instant)| now.duration_since(*seen) <= 2 * self.longest_gap;
        self.streak.len() >= MIN_LOOP_FAILURES && self.streak.last().is_some_and(is_recent)
    }

    /// Takes the source's count of records, and says whether it has long been the same.
    pub fn is_stalled(&mut self, records_out: i64, now: Instant) -> bool {
        self.records_out.take_if(|(count, _)| *count != records_out);
        let (_, since) = self.records_out.get_or_insert((records_out, now));
        now.duration_since(*since) >= STALL_TIMEOUT
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_root_cause_is_the_innermost_and_not_a_suppressed_one() {
        let trace = "a.Outer: wrapped\n\tat a.B.c(B.java:1)\nCaused by: a.Inner: ERROR: denied\n  Hint: grant it\n\
                     \tat a.B.d(B.java:2)\n\tSuppressed: a.Closing\n\tCaused by: a.Noise\n";
        assert_eq!(find_root_cause(trace), "a.Inner: ERROR: denied   Hint: grant it");
    }

    #[test]
    fn a_failed_cleanup_does_not_hide_why_the_task_failed() {
        let log = "10:00:00.000 WARN  Task Sink switched from RUNNING to FAILED with failure cause:\na.Outer: x\n\
                   Caused by: a.Inner: load failed\n\tat a.B.c(B.java:1)\n\
                   10:00:00.001 ERROR Task FATAL - exception in exception handler of task Sink\na.Fatal\n\
                   Caused by: java.lang.InterruptedException\n";
        let expected = "the TaskManager exited after a task failed: a.Inner: load failed";
        assert_eq!(find_daemon_failure(log).unwrap(), expected);
    }

    fn after_failures(causes: &[&str], now: Instant) -> Health {
        let mut health = Health::default();
        for (cause, second) in causes.iter().zip(1..) {
            assert!(health.record_failure(second * 1000, cause, now));
            assert!(!health.record_failure(second * 1000, cause, now));
        }
        health
    }

    #[test]
    fn three_failures_for_one_reason_are_a_loop_until_the_job_outlives_it() {
        let now = Instant::now();
        let health = after_failures(&["wide row 1", "wide row 2", "wide row 3"], now);
        assert!(health.is_looping(now + Duration::from_secs(1)));
        assert!(!health.is_looping(now + Duration::from_secs(3)));
    }

    #[test]
    fn failures_for_different_reasons_or_during_a_fault_are_no_loop() {
        let now = Instant::now();
        assert!(!after_failures(&["refused", "reset", "refused"], now).is_looping(now));
        let mut health = after_failures(&["refused", "refused", "refused"], now);
        health.reset_failures();
        assert!(!health.is_looping(now));
    }

    #[test]
    fn a_source_stands_still_only_while_its_count_does() {
        let (mut health, start) = (Health::default(), Instant::now());
        assert!(!health.is_stalled(5, start));
        assert!(!health.is_stalled(6, start + STALL_TIMEOUT));
        assert!(health.is_stalled(6, start + 2 * STALL_TIMEOUT));
    }
}
