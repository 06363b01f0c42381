//! Reads Canal's log. Canal retries for ever and never exits, so only its log tells of a failure.

use jiff::Timestamp;

use crate::stages::kafka_connect::summarize_trace;

pub(super) const LOGBACK_SETTINGS: &str = include_str!("logback.xml");

#[derive(Debug, PartialEq, Eq)]
pub(super) struct LogEvent {
    pub time: Timestamp,
    pub kind: EventKind,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum EventKind {
    /// From now on it misses no change.
    FoundPosition,
    /// It will try again to read the source, or to send a batch.
    FailedAttempt { cause: String },
    /// It will not try again.
    FailedStart { cause: String },
}

/// `log` may start in the middle of an event.
pub(super) fn parse_events(log: &str) -> Vec<LogEvent> {
    log.strip_prefix('@')
        .unwrap_or(log)
        .split("\n@")
        .filter_map(parse_event)
        .collect()
}

fn parse_event(text: &str) -> Option<LogEvent> {
    let (header, trace) = text.split_once('\n').unwrap_or((text, ""));
    let [time, level, logger, message] = Vec::from_iter(header.splitn(4, ' '))[..] else {
        return None;
    };
    let cause = summarize_trace(if trace.is_empty() { message } else { trace });
    let kind = match (level, logger) {
        ("WARN", _) if message.contains("find start position successfully") => EventKind::FoundPosition,
        ("ERROR", "CanalLauncher") => EventKind::FailedStart { cause },
        ("ERROR", "CanalKafkaProducer" | "CanalMQStarter") => EventKind::FailedAttempt { cause },
        ("ERROR", _) if message.starts_with("dump address") => EventKind::FailedAttempt { cause },
        _ => return None,
    };
    Some(LogEvent {
        time: time.parse().ok()?,
        kind,
    })
}
