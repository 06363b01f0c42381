//! What the replicator says about itself: metrics and health.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use cdcbench_pipeline_config::secret::redact;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use serde::Serialize;

use crate::model::{Backoff, Error, Result};

/// How long something may keep failing before the replicator counts as blocked.
const GRACE: Duration = Duration::from_secs(5);
/// How long the replicator may wait for one answer before it counts as blocked.
const MAX_INACTIVITY: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Status {
    pub changes: Counter,
    pub loads: Counter,
    pub loaded_rows: Counter,
    pub loaded_bytes: Counter,
    pub load_retries: Counter,
    pub reconnects: Counter,
    pub copied_rows: Counter,
    pub repairs: Counter,
    pub reread_rows: Counter,
    pub schema_changes: Counter,
    pub zero_dates: Counter,
    pub dead_letters: Counter,
    pub repeated_changes: Counter,
    progress: Mutex<Progress>,
    last_activity: Mutex<Option<Instant>>,
    failures: Mutex<BTreeMap<String, (Instant, String)>>,
}

/// Published by the running session a few times a second.
#[derive(Debug, Clone, Default)]
pub struct Progress {
    pub lag: Lag,
    pub tables: usize,
    pub copying: usize,
    pub buffered_bytes: usize,
    pub read_position: String,
    pub saved_position: String,
}

#[derive(Debug, Clone, Copy, Default)]
pub enum Lag {
    #[default]
    Unknown,
    /// Doris lacks a change that was `age` old at `seen`.
    Behind { age: Duration, seen: Instant },
    /// All that was read is loaded, and the last of it came `age` late. The source must be heard again by `until`.
    Level { age: Duration, until: Instant },
}

impl Lag {
    fn at(self, now: Instant) -> Option<Duration> {
        match self {
            Self::Unknown => None,
            Self::Behind { age, seen: since } | Self::Level { age, until: since } => {
                Some(age + now.saturating_duration_since(since))
            }
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Starting,
    Copying,
    Streaming,
    Idle,
    Blocked,
}

#[derive(Debug, Serialize)]
pub struct Health {
    pub state: State,
    pub lag_seconds: Option<f64>,
    pub problems: Vec<String>,
    pub tables: usize,
    pub tables_copying: usize,
    pub read_position: String,
    pub saved_position: String,
}

impl Status {
    pub fn publish(&self, progress: Progress) {
        *self.progress.lock() = progress;
        self.record_activity();
    }

    /// Without this, any wait that reports no trouble of its own shows in the health.
    pub fn record_activity(&self) {
        *self.last_activity.lock() = Some(Instant::now());
    }

    /// Starts watching a piece of work that is retried.
    pub fn track_retries(self: &Arc<Self>, work: String) -> RetryState {
        RetryState {
            status: self.clone(),
            work,
            backoff: Backoff::default(),
            is_listed: false,
        }
    }

    pub fn health(&self) -> Health {
        let progress = self.progress.lock().clone();
        let failures = self.failures.lock();
        let lasting = failures.iter().filter(|(_, (since, _))| since.elapsed() >= GRACE);
        let mut problems: Vec<String> = lasting
            .map(|(work, (_, cause))| redact(&format!("{work}: {cause}")))
            .collect();
        let inactivity = self
            .last_activity
            .lock()
            .map_or(Duration::ZERO, |since| since.elapsed());
        if problems.is_empty() && inactivity >= MAX_INACTIVITY {
            problems.push(format!(
                "the replicator has waited for the source or Doris for {} s",
                inactivity.as_secs()
            ));
        }
        let state = match progress.lag {
            _ if !problems.is_empty() => State::Blocked,
            _ if progress.copying > 0 => State::Copying,
            Lag::Unknown => State::Starting,
            Lag::Behind { .. } => State::Streaming,
            Lag::Level { .. } => State::Idle,
        };
        let lag = progress.lag.at(Instant::now()).filter(|_| progress.copying == 0);
        Health {
            state,
            lag_seconds: lag.map(|lag| lag.as_secs_f64()),
            problems,
            tables: progress.tables,
            tables_copying: progress.copying,
            read_position: progress.read_position,
            saved_position: progress.saved_position,
        }
    }

    /// Every metric, in the OpenMetrics text format.
    pub fn metrics(&self) -> String {
        let mut registry = Registry::with_prefix("cdcbench");
        for (name, help, counter) in self.counters() {
            registry.register(name, help, counter.clone());
        }
        let (health, buffered) = (self.health(), self.progress.lock().buffered_bytes);
        for (name, help, value) in [
            (
                "lag_seconds",
                "Age of the oldest change that Doris lacks",
                health.lag_seconds.unwrap_or(f64::NAN),
            ),
            (
                "blocked",
                "1 while something has kept failing",
                f64::from(health.state == State::Blocked),
            ),
            ("tables", "Tables replicated", health.tables as f64),
            (
                "tables_copying",
                "Tables being copied or repaired",
                health.tables_copying as f64,
            ),
            ("buffered_bytes", "Bytes of loads waiting or in flight", buffered as f64),
        ] {
            let gauge = Gauge::<f64, AtomicU64>::default();
            gauge.set(value);
            registry.register(name, help, gauge);
        }
        let positions = Family::<[(&str, String); 2], Gauge>::default();
        let bare = |position: String| position.replace(['"', '\\', '\n'], "");
        positions
            .get_or_create(&[
                ("read", bare(health.read_position)),
                ("saved", bare(health.saved_position)),
            ])
            .set(1);
        registry.register("position", "The positions read and saved, as labels", positions);
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry).expect("a string takes any text");
        text
    }

    fn counters(&self) -> [(&'static str, &'static str, &Counter); 13] {
        [
            ("changes", "Row changes read from the log", &self.changes),
            ("loads", "Loads made visible", &self.loads),
            ("loaded_rows", "Rows in those loads", &self.loaded_rows),
            ("loaded_bytes", "Bytes in those loads", &self.loaded_bytes),
            (
                "load_retries",
                "Attempts at a load that had to be repeated",
                &self.load_retries,
            ),
            ("reconnects", "Times the source was opened again", &self.reconnects),
            ("copied_rows", "Rows read by snapshots and repairs", &self.copied_rows),
            (
                "repairs",
                "Tables copied again because rows changed with no row events",
                &self.repairs,
            ),
            ("reread_rows", "Rows read again by key", &self.reread_rows),
            (
                "schema_changes",
                "Statements that changed a Doris table",
                &self.schema_changes,
            ),
            ("zero_dates", "All-zero dates stored as NULL", &self.zero_dates),
            (
                "dead_letters",
                "Rows set aside in the dead-letter file",
                &self.dead_letters,
            ),
            (
                "repeated_changes",
                "Changes that a Kafka producer sent again, and that were skipped",
                &self.repeated_changes,
            ),
        ]
    }
}

/// The failures of one piece of work. They show in the log, and in the health until this is dropped.
pub struct RetryState {
    status: Arc<Status>,
    work: String,
    backoff: Backoff,
    is_listed: bool,
}

impl RetryState {
    pub fn note(&mut self, cause: impl Display) {
        self.is_listed = true;
        let mut failures = self.status.failures.lock();
        failures
            .entry(self.work.clone())
            .or_insert((Instant::now(), String::new()))
            .1 = cause.to_string();
    }

    /// Records a retry and says how long to wait. A stop is handed back.
    pub fn fail(&mut self, error: Error) -> Result<Duration> {
        let Error::Retry(cause) = error else { return Err(error) };
        let wait = self.backoff.next_wait();
        if self.backoff.is_worth_logging() {
            tracing::warn!(
                "{}: {cause}; trying again (failure {})",
                self.work,
                self.backoff.failures()
            );
        }
        self.note(cause);
        Ok(wait)
    }

    pub async fn wait(&mut self, error: Error) -> Result<()> {
        tokio::time::sleep(self.fail(error)?).await;
        Ok(())
    }

    pub fn failures(&self) -> u32 {
        self.backoff.failures()
    }

    /// The work is going well again.
    pub fn clear(&mut self) {
        if std::mem::take(&mut self.is_listed) {
            self.backoff = Backoff::default();
            self.status.failures.lock().remove(&self.work);
        }
    }
}

impl Drop for RetryState {
    fn drop(&mut self) {
        self.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lag_stays_level_while_idle_and_grows_when_blocked_or_cut_off() {
        let (now, second) = (Instant::now(), Duration::from_secs(1));
        let idle = Lag::Level {
            age: Duration::ZERO,
            until: now + second * 5,
        };
        let blocked = Lag::Behind { age: second, seen: now };

        assert_eq!(idle.at(now + second * 4), Some(Duration::ZERO));
        assert_eq!(idle.at(now + second * 60), Some(second * 55));
        assert_eq!(blocked.at(now + second * 60), Some(second * 61));
    }

    #[test]
    fn a_wait_that_reports_nothing_blocks_the_health_until_the_next_activity() {
        let status = Status::default();
        *status.last_activity.lock() = Instant::now().checked_sub(MAX_INACTIVITY);
        assert_eq!(status.health().state, State::Blocked);

        status.record_activity();
        assert_eq!(status.health().state, State::Starting);
    }

    #[test]
    fn lag_is_unknown_during_a_copy() {
        let status = Status::default();
        let lag = Lag::Level {
            age: Duration::ZERO,
            until: Instant::now(),
        };
        status.publish(Progress {
            lag,
            copying: 1,
            ..Progress::default()
        });

        assert!(status.metrics().contains("cdcbench_lag_seconds NaN"));
        assert_eq!(status.health().state, State::Copying);
    }
}
