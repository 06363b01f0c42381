//! Tells a pipeline that has stopped from one that is recovering.

use std::time::{Duration, Instant};

use crate::stages::{Pipeline, State};

/// A restart loop or a stall can clear by itself, so it must last this long with no rows arriving.
const CONFIRMATION_TIME: Duration = Duration::from_secs(8);
const MIN_POLL_PERIOD: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct HaltDetector {
    last_poll_time: Option<Instant>,
    failing_since: Option<Instant>,
}

impl HaltDetector {
    /// Returns whether the pipeline has stopped. `idle_time` is how long no rows have arrived.
    pub async fn poll(&mut self, pipeline: &Pipeline, idle_time: Duration) -> bool {
        let is_due = self.last_poll_time.is_none_or(|time| time.elapsed() >= MIN_POLL_PERIOD);
        is_due && self.poll_now(pipeline, idle_time).await
    }

    pub async fn poll_now(&mut self, pipeline: &Pipeline, idle_time: Duration) -> bool {
        self.last_poll_time = Some(Instant::now());
        let state = pipeline.fetch_status().await.state;
        self.failing_since = state
            .has_stopped()
            .then(|| self.failing_since.unwrap_or_else(Instant::now));
        let is_confirmed = self
            .failing_since
            .is_some_and(|since| since.elapsed().min(idle_time) > CONFIRMATION_TIME);
        state == State::Halted || is_confirmed
    }

    /// Whether the pipeline is failing, and may yet turn out to have stopped.
    pub fn is_undecided(&self, idle_time: Duration) -> bool {
        self.failing_since.is_some() && idle_time < 2 * CONFIRMATION_TIME
    }
}
