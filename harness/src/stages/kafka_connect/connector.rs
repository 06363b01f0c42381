//! A stage's connectors on a Connect cluster: their submission, their restarts, and what the cluster says of them.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use anyhow::Result;
use cdcbench_pipeline_config::secret::redact;
use parking_lot::Mutex;
use reqwest::StatusCode;
use serde_json::{Map, Value};
use tokio::time::sleep;

use super::{CLASS_KEY, Properties};
use crate::env::kafka::{ConnectClient, ConnectRejection};
use crate::stages::managed::Causes;

const UNREACHABLE_RETRY_INTERVAL: Duration = Duration::from_millis(100);
const REJECTED_RETRY_INTERVAL: Duration = Duration::from_secs(1);
/// A fault's effect can outlast it, as when the FE still redirects to a BE that was killed.
const RESTARTS_PER_FAULT: u32 = 3;
const RESTART_INTERVAL: Duration = Duration::from_secs(2);

pub(super) struct Connectors {
    pub client: ConnectClient,
    pub causes: Causes,
    /// Of the plugin and of Connect, once it has been submitted.
    pub versions: OnceLock<[String; 2]>,
    submission: Mutex<Submission>,
    remaining_restart_count: AtomicU32,
}

#[derive(Clone, Default)]
enum Submission {
    #[default]
    NotSent,
    Pending {
        last_error: String,
    },
    Rejected,
    Accepted {
        names: Vec<String>,
    },
}

pub(super) enum Health {
    /// With why it is not known to run.
    Starting(String),
    /// Connect found its configuration invalid, which it also does while the source is down.
    Rejected,
    Running,
    Failed,
}

impl Connectors {
    pub fn new(client: ConnectClient) -> Self {
        Self {
            client,
            causes: Causes::default(),
            versions: OnceLock::new(),
            submission: Mutex::default(),
            remaining_restart_count: AtomicU32::new(0),
        }
    }

    /// Call it before [`Self::submit`] is spawned.
    pub fn reset_submission(&self) {
        *self.submission.lock() = Submission::NotSent;
    }

    /// Empty until Connect has accepted them.
    pub fn list_accepted_names(&self) -> Vec<String> {
        match &*self.submission.lock() {
            Submission::Accepted { names } => names.clone(),
            _ => Vec::new(),
        }
    }

    /// Repeats the requests until Connect accepts them.
    pub async fn submit(&self, connectors: &[Properties]) {
        while let Err(error) = self.try_submit(connectors).await {
            let rejection = error.downcast_ref::<ConnectRejection>();
            if let Some(rejection) = rejection.filter(|rejection| rejection.status == StatusCode::BAD_REQUEST) {
                self.causes.add(&redact(&rejection.message));
                *self.submission.lock() = Submission::Rejected;
                sleep(REJECTED_RETRY_INTERVAL).await;
            } else {
                let last_error = format!("{error:#}");
                *self.submission.lock() = Submission::Pending { last_error };
                sleep(UNREACHABLE_RETRY_INTERVAL).await;
            }
        }
        let names = connectors.iter().map(|connector| connector["name"].clone()).collect();
        *self.submission.lock() = Submission::Accepted { names };
    }

    async fn try_submit(&self, connectors: &[Properties]) -> Result<()> {
        if self.versions.get().is_none() {
            let plugins = self.client.list_plugins().await?;
            let plugin = plugins
                .into_iter()
                .find(|plugin| plugin.class == connectors[0][CLASS_KEY]);
            let plugin_version = plugin.and_then(|plugin| plugin.version).unwrap_or("unknown".into());
            let connect_version = self.client.fetch_version().await?;
            self.versions.get_or_init(|| [plugin_version, connect_version]);
        }
        for connector in connectors {
            self.client.put_config(&connector["name"], connector).await?;
            self.client.resume_connector(&connector["name"]).await?;
        }
        Ok(())
    }

    /// Connect never restarts a failed task, but an operator's tooling does. Call it when a fault begins or ends.
    pub fn allow_restarts(&self) {
        self.remaining_restart_count
            .store(RESTARTS_PER_FAULT, Ordering::Relaxed);
    }

    fn can_restart(&self) -> bool {
        self.remaining_restart_count.load(Ordering::Relaxed) > 0
    }

    /// Never returns.
    pub async fn restart_tasks_after_faults(&self) {
        loop {
            sleep(RESTART_INTERVAL).await;
            let has_failed = self.can_restart() && matches!(self.fetch_health().await, Health::Failed);
            if has_failed && self.restart_failed_tasks().await.is_ok() {
                self.remaining_restart_count.fetch_sub(1, Ordering::Relaxed);
            }
        }
    }

    pub async fn restart_failed_tasks(&self) -> Result<()> {
        for name in self.list_accepted_names() {
            self.client.restart_failed_tasks(&name).await?;
        }
        Ok(())
    }

    pub async fn fetch_offsets(&self) -> Result<Vec<Map<String, Value>>> {
        let mut offsets = Vec::new();
        for name in self.list_accepted_names() {
            offsets.extend(self.client.fetch_offsets(&name).await?);
        }
        Ok(offsets)
    }

    /// Adds a failure to [`Self::causes`]. A task that will be restarted counts as starting.
    pub async fn check_health(&self) -> Health {
        // Read first, since the last restart may come between the request and its answer.
        let can_restart = self.can_restart();
        match self.fetch_health().await {
            Health::Failed if can_restart => Health::Starting("a failed task awaits its restart".into()),
            health => health,
        }
    }

    async fn fetch_health(&self) -> Health {
        let submission = self.submission.lock().clone();
        let names = match submission {
            Submission::NotSent => return Health::Starting("Kafka Connect has not answered".into()),
            Submission::Pending { last_error } => return Health::Starting(last_error),
            Submission::Rejected => return Health::Rejected,
            Submission::Accepted { names } => names,
        };
        let mut health = Health::Running;
        for name in names {
            match &self.client.fetch_status(&name).await {
                Ok(status) if let Some(trace) = status.find_failure() => {
                    self.causes.add(&redact(&summarize_trace(trace)));
                    return Health::Failed;
                }
                Ok(status) if status.is_running() => {}
                Ok(_) => health = Health::Starting(format!("the connector {name} has no running task")),
                Err(error) => health = Health::Starting(format!("{error:#}")),
            }
        }
        health
    }
}

/// The first line of a Java stack trace, and its innermost cause.
pub fn summarize_trace(trace: &str) -> String {
    let first_line = trace.lines().next().unwrap_or_default();
    match trace.lines().rev().find_map(|line| line.strip_prefix("Caused by: ")) {
        Some(root_cause) if !first_line.contains(root_cause) => format!("{first_line}; caused by {root_cause}"),
        _ => first_line.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trace_is_summarized_by_its_first_line_and_root_cause() {
        let trace = "a.ConnectException: stopped\n\tat a.B.c(B.java:1)\nCaused by: a.Middle: m\nCaused by: a.Root: r\n\t... 5 more";
        assert_eq!(
            summarize_trace(trace),
            "a.ConnectException: stopped; caused by a.Root: r"
        );
        assert_eq!(summarize_trace("a.Only: o\n\tat a.B.c(B.java:1)"), "a.Only: o");
    }
}
