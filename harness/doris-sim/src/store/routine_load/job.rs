//! A job's state, progress and statistics, as the master FE keeps them.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Offsets;
use super::definition::Definition;
use crate::error::{Outcome, require};
use crate::value::time;

/// How often Doris looks for new partitions and for jobs to resume.
pub const SCHEDULER_INTERVAL: Duration = Duration::from_secs(10);
const MAX_RESUME_BACKOFF: Duration = Duration::from_secs(300);
/// The backoff starts anew after this long without an automatic resume.
const RESUME_PERIOD: Duration = Duration::from_secs(600);
/// Error rows are counted over this many times `max_batch_rows`.
const BATCHES_PER_ERROR_WINDOW: u64 = 10;
const MAX_ERROR_LOG_URLS: usize = 3;

#[derive(Clone, PartialEq)]
pub enum JobState {
    NeedSchedule,
    Running,
    Paused(Reason),
    Stopped,
    Cancelled(Reason),
}

#[derive(Clone, PartialEq)]
pub struct Reason {
    pub code: ReasonCode,
    pub message: String,
}

/// The values are Doris's.
#[derive(Clone, Copy, PartialEq)]
pub enum ReasonCode {
    Internal = 2,
    Partitions = 4,
    Database = 5,
    Table = 6,
    ManualPause = 100,
    TooManyErrorRows = 102,
    CreateTasks = 103,
    CannotResume = 105,
}

pub struct Job {
    pub id: u64,
    pub name: String,
    pub database: String,
    pub database_id: u64,
    pub table: String,
    pub table_id: u64,
    pub user: String,
    pub comment: String,
    pub definition: Arc<Definition>,
    /// The statement listed the partitions, so the job looks for no others.
    pub has_fixed_partitions: bool,
    pub create_time: String,
    pub offsets: Offsets,
    pub status: JobStatus,
}

/// What changes while a job runs, apart from its offsets.
pub struct JobStatus {
    pub state: JobState,
    /// Rises with each change of state. Only a task of the current generation may commit.
    pub generation: u64,
    state_change: Instant,
    pub state_change_time: String,
    pub task_count: usize,
    /// The end of each partition, when a task last asked.
    pub end_offsets: Offsets,
    pub statistics: Statistics,
    pub error_log_urls: VecDeque<String>,
    pub other_message: String,
    /// The time of the last automatic resume, and their number since the backoff started.
    auto_resume: Option<(Instant, u32)>,
}

#[derive(Default)]
pub struct Statistics {
    pub rows: RowCounts,
    /// Since the error window began.
    pub window_rows: RowCounts,
    pub byte_count: u64,
    pub committed_task_count: u64,
    pub aborted_task_count: u64,
}

#[derive(Clone, Copy, Default)]
pub struct RowCounts {
    pub total: u64,
    pub errors: u64,
    pub unselected: u64,
}

impl RowCounts {
    fn add_counts(&mut self, other: Self) {
        self.total += other.total;
        self.errors += other.errors;
        self.unselected += other.unselected;
    }
}

impl ReasonCode {
    pub fn with_message(self, message: impl fmt::Display) -> Reason {
        Reason {
            code: self,
            message: message.to_string(),
        }
    }
}

impl JobState {
    pub fn get_name(&self) -> &'static str {
        match self {
            Self::NeedSchedule => "NEED_SCHEDULE",
            Self::Running => "RUNNING",
            Self::Paused(_) => "PAUSED",
            Self::Stopped => "STOPPED",
            Self::Cancelled(_) => "CANCELLED",
        }
    }

    pub fn is_final(&self) -> bool {
        matches!(self, Self::Stopped | Self::Cancelled(_))
    }

    pub fn is_paused(&self) -> bool {
        matches!(self, Self::Paused(_))
    }
}

impl JobStatus {
    pub fn new() -> Self {
        Self {
            state: JobState::NeedSchedule,
            generation: 0,
            state_change: Instant::now(),
            state_change_time: time::now(),
            task_count: 0,
            end_offsets: Offsets::new(),
            statistics: Statistics::default(),
            error_log_urls: VecDeque::new(),
            other_message: String::new(),
            auto_resume: None,
        }
    }

    /// Ends every task.
    pub fn set_state(&mut self, state: JobState) {
        self.state = state;
        self.generation += 1;
        self.state_change = Instant::now();
        self.state_change_time = time::now();
        self.task_count = 0;
    }

    pub fn set_state_for_user(&mut self, state: JobState) -> Outcome<()> {
        require!(
            !(self.state.is_paused() && state.is_paused()),
            "Could not transform PAUSED to PAUSED"
        );
        if state == JobState::NeedSchedule {
            self.auto_resume = None;
        }
        self.set_state(state);
        Ok(())
    }

    pub fn resume_if_due(&mut self) {
        let JobState::Paused(reason) = &self.state else { return };
        let needs_user = matches!(
            reason.code,
            ReasonCode::ManualPause | ReasonCode::TooManyErrorRows | ReasonCode::CannotResume
        );
        if needs_user || self.state_change.elapsed() < SCHEDULER_INTERVAL {
            return;
        }
        let recent_resume = self.auto_resume.filter(|(time, _)| time.elapsed() < RESUME_PERIOD);
        let resume_count = recent_resume.map_or(0, |(_, count)| count);
        let backoff = MAX_RESUME_BACKOFF.min(SCHEDULER_INTERVAL * 2_u32.saturating_pow(resume_count));
        if recent_resume.is_none_or(|(time, _)| time.elapsed() > backoff) {
            self.other_message = reason.message.clone();
            self.auto_resume = Some((Instant::now(), resume_count + 1));
            self.set_state(JobState::NeedSchedule);
        }
    }

    pub fn record_abort(&mut self, reason: &str) {
        self.statistics.aborted_task_count += 1;
        self.other_message = format!("{}:{reason}", time::now());
    }

    pub fn add_error_log_url(&mut self, url: String) {
        if self.error_log_urls.len() == MAX_ERROR_LOG_URLS {
            self.error_log_urls.pop_front();
        }
        self.error_log_urls.push_back(url);
    }
}

impl Job {
    /// The offsets pass the error rows too, so a job that pauses for them does not read them again.
    pub fn record_commit(&mut self, next_offsets: Offsets, rows: RowCounts, byte_count: u64) {
        for (partition, offset) in next_offsets {
            self.offsets.insert(partition, offset);
            let end_offset = self.status.end_offsets.entry(partition).or_default();
            *end_offset = offset.max(*end_offset);
        }
        let statistics = &mut self.status.statistics;
        statistics.rows.add_counts(rows);
        statistics.window_rows.add_counts(rows);
        statistics.byte_count += byte_count;
        statistics.committed_task_count += 1;

        let limits = self.definition.limits;
        let RowCounts { total, errors, .. } = statistics.window_rows;
        let has_too_many_errors =
            errors > limits.max_error_count || errors as f64 > limits.max_error_ratio * total as f64;
        if has_too_many_errors || total > limits.max_row_count.saturating_mul(BATCHES_PER_ERROR_WINDOW) {
            statistics.window_rows = RowCounts::default();
        }
        if has_too_many_errors {
            self.status
                .set_state(JobState::Paused(ReasonCode::TooManyErrorRows.with_message(
                "current error rows is more than max_error_number or the max_filter_ratio is more than the value set",
            )));
        }
    }
}
