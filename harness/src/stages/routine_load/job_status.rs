//! One row of `SHOW ROUTINE LOAD`.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::job::Offsets;
use crate::engine::Row;

/// Doris's codes in `ReasonOfStateChanged`.
const MANUAL_PAUSE_CODE: u32 = 100;
const TOO_MANY_ERROR_ROWS_CODE: u32 = 102;
const CANNOT_RESUME_CODE: u32 = 105;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum JobState {
    NeedSchedule,
    Running,
    PausedByUser,
    /// Doris resumes it after a backoff.
    PausedTemporarily,
    /// It stays so until a person resumes it.
    PausedByError,
    /// Stopped or cancelled.
    Ended,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct JobCounters {
    pub error_rows: u64,
    pub committed_task_num: u64,
    pub aborted_task_num: u64,
}

#[derive(Clone)]
pub(super) struct JobStatus {
    pub id: u64,
    pub name: String,
    pub state: JobState,
    /// Why it is paused or has ended, or else why its last task failed. It may be empty.
    pub message: String,
    pub error_log_url: Option<String>,
    pub counters: JobCounters,
    pub offsets: Offsets,
    /// Unread offsets, over all partitions.
    pub lag: u64,
}

impl JobStatus {
    pub fn from_row(row: &Row) -> Self {
        let get_text = |column| row.get(column).unwrap_or_default();
        let (code, reason) = parse_reason(get_text("ReasonOfStateChanged"));
        let state = match (get_text("State"), code) {
            ("NEED_SCHEDULE", _) => JobState::NeedSchedule,
            ("RUNNING", _) => JobState::Running,
            ("PAUSED", Some(MANUAL_PAUSE_CODE)) => JobState::PausedByUser,
            ("PAUSED", Some(TOO_MANY_ERROR_ROWS_CODE | CANNOT_RESUME_CODE)) => JobState::PausedByError,
            ("PAUSED", _) => JobState::PausedTemporarily,
            _ => JobState::Ended,
        };
        let message = match state {
            JobState::NeedSchedule | JobState::Running => format!("aborted a task: {}", get_text("OtherMsg")),
            _ => format!("is {}: {reason}", get_text("State")),
        };
        let lags: BTreeMap<u32, i64> = serde_json::from_str(get_text("Lag")).unwrap_or_default();
        let last_url = get_text("ErrorLogUrls").rsplit(", ").next();
        Self {
            id: get_text("Id").parse().unwrap_or_default(),
            name: get_text("Name").to_owned(),
            state,
            message,
            error_log_url: last_url.filter(|url| !url.is_empty()).map(str::to_owned),
            counters: serde_json::from_str(get_text("Statistic")).unwrap_or_default(),
            offsets: parse_progress(get_text("Progress")),
            // Doris prints -1 for a partition whose end it has not fetched.
            lag: lags.values().filter_map(|lag| u64::try_from(*lag).ok()).sum(),
        }
    }
}

/// Splits `ErrorReason{code=errCode = 102, msg='TEXT'}`.
fn parse_reason(text: &str) -> (Option<u32>, &str) {
    let Some((head, message)) = text.split_once(", msg='") else {
        return (None, text);
    };
    let code = head.rsplit(' ').next().and_then(|digits| digits.parse().ok());
    (code, message.strip_suffix("'}").unwrap_or(message))
}

/// Doris prints the last offset that was consumed, or `OFFSET_ZERO` before the first.
fn parse_progress(json: &str) -> Offsets {
    let progress: BTreeMap<u32, String> = serde_json::from_str(json).unwrap_or_default();
    let read_next_offset = |last: &str| last.parse::<u64>().map_or(0, |offset| offset + 1);
    let entries = progress.iter();
    entries
        .map(|(partition, last)| (*partition, read_next_offset(last)))
        .collect()
}
