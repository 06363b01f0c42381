//! Controls a stage's connectors: through its worker's process if the stage has one, or else through the REST API.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Map, Value};
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::connector::{Connectors, Health};
use super::security::{Variables, read_variables};
use super::worker::Worker;
use super::{ConnectorKind, Deployment, FLUSH_INTERVAL_KEY, Properties, WORKER_NODE, format_reference};
use crate::env::kafka::ConnectClient;
use crate::model::{Binding, ConnectCluster, Node, NodeName};
use crate::process::{Supervisor, Usage};
use crate::stages::{PipelineStage, READY_TIMEOUT, State, Status};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// Kafka's default, which the user's own workers are assumed to have.
const DEFAULT_FLUSH_INTERVAL: Duration = Duration::from_secs(60);
const FLUSH_MARGIN: Duration = Duration::from_secs(20);

pub struct ConnectStage {
    /// Such as `Debezium`.
    product_name: &'static str,
    kind: ConnectorKind,
    connectors: Arc<Connectors>,
    /// `None` on the user's own Connect cluster.
    worker: Option<Worker>,
    deployment: Mutex<Deployment>,
    variables: Variables,
    /// Present from a start until the stage is ended.
    submission: Mutex<Option<AbortOnDropHandle<()>>>,
    /// Whether the connector was paused through the REST API.
    is_paused: AtomicBool,
}

impl ConnectStage {
    pub fn new(
        product_name: &'static str,
        kind: ConnectorKind,
        supervisor: &Supervisor,
        binding: &Binding,
        deployment: Deployment,
    ) -> Result<Self> {
        let kafka = binding.kafka.as_ref().context("the run has no Kafka")?;
        let variables = read_variables(binding, &kafka.security)?;
        let (worker, endpoint) = match kafka.connect.as_ref().context("the run has no Kafka Connect")? {
            ConnectCluster::External(endpoint) => (None, endpoint.clone()),
            ConnectCluster::Private(installation) => {
                let worker = Worker::new(supervisor, installation, kafka, &kind, &variables)?;
                let endpoint = worker.get_endpoint()?;
                (Some(worker), endpoint)
            }
        };
        Ok(Self {
            product_name,
            kind,
            connectors: Arc::new(Connectors::new(ConnectClient::new(&endpoint)?)),
            worker,
            deployment: Mutex::new(deployment),
            variables,
            submission: Mutex::default(),
            is_paused: AtomicBool::new(false),
        })
    }

    /// Takes effect at the next start.
    pub fn redeploy(&self, deployment: Deployment) {
        *self.deployment.lock() = deployment;
    }

    /// The user's workers do not have the run's variables.
    fn resolve_references(&self, connectors: &mut [Properties]) {
        for (name, secret) in &self.variables {
            let reference = format_reference(name);
            let values = connectors.iter_mut().flat_map(Properties::values_mut);
            for value in values.filter(|value| **value == reference) {
                value.clone_from(secret);
            }
        }
    }

    fn is_started(&self) -> bool {
        self.submission.lock().is_some()
    }

    /// `None` while the REST API can tell more.
    fn check_process_state(&self) -> Option<State> {
        if !self.is_started() {
            return Some(State::Down);
        }
        let jvm = &self.worker.as_ref()?.jvm;
        match jvm.state() {
            State::Down => Some(State::Down),
            State::Running => (!jvm.is_awake()).then_some(State::Running),
            _ => {
                let cause = jvm.cause("the Connect worker", find_last_error);
                self.connectors.causes.add(&cause);
                Some(State::Halted)
            }
        }
    }

    async fn check_state(&self) -> State {
        if let Some(state) = self.check_process_state() {
            return state;
        }
        match self.connectors.check_health().await {
            Health::Starting(_) | Health::Running => State::Running,
            Health::Rejected => State::RestartLoop,
            Health::Failed => State::Halted,
        }
    }

    fn get_flush_interval(&self) -> Duration {
        let deployment = self.deployment.lock();
        let setting = deployment
            .worker
            .get(FLUSH_INTERVAL_KEY)
            .filter(|_| self.worker.is_some());
        let milliseconds = setting.and_then(|value| value.parse().ok());
        milliseconds.map_or(DEFAULT_FLUSH_INTERVAL, Duration::from_millis)
    }
}

fn find_last_error(log: &str) -> Option<String> {
    let is_error = |line: &&str| !line.starts_with('\t') && (line.contains("Exception") || line.contains("Error"));
    let line = log.lines().rev().find(is_error)?;
    Some(line.trim_start_matches("Caused by: ").to_owned())
}

/// Debezium repeats the whole snapshot if it restarts from such an offset.
fn is_inside_snapshot(offset: &Map<String, Value>) -> bool {
    let has_completed = offset.get("snapshot_completed") == Some(&Value::Bool(true));
    offset.contains_key("snapshot") && !has_completed
}

#[async_trait]
impl Node for ConnectStage {
    async fn start(&self) -> Result<()> {
        let state = self.check_state().await;
        let has_worker_ended = self
            .worker
            .as_ref()
            .is_some_and(|worker| !worker.jvm.process.is_running());
        if state != State::Down && !has_worker_ended {
            if state == State::Halted {
                self.connectors.restart_failed_tasks().await?;
            }
            return Ok(());
        }
        let mut deployment = self.deployment.lock().clone();
        match &self.worker {
            Some(worker) => worker.start(&deployment.worker)?,
            None => self.resolve_references(&mut deployment.connectors),
        }
        let connectors = self.connectors.clone();
        connectors.reset_submission();
        let task = tokio::spawn(async move {
            connectors.submit(&deployment.connectors).await;
            connectors.restart_tasks_after_faults().await;
        });
        *self.submission.lock() = Some(AbortOnDropHandle::new(task));
        Ok(())
    }

    async fn stop(&self) -> Result<()> {
        self.check_state().await;
        let was_started = self.submission.lock().take().is_some();
        self.is_paused.store(false, Ordering::Relaxed);
        match &self.worker {
            Some(worker) => worker.jvm.stop().await,
            None if was_started => {
                for name in self.connectors.list_accepted_names() {
                    self.connectors.client.stop_connector(&name).await?;
                }
            }
            None => {}
        }
        Ok(())
    }

    async fn kill(&self) -> Result<()> {
        let Some(worker) = &self.worker else {
            bail!("a connector on your own Connect cluster cannot be killed");
        };
        self.check_process_state();
        self.submission.lock().take();
        worker.kill().await
    }

    async fn pause(&self) -> Result<()> {
        if let Some(worker) = &self.worker {
            worker.jvm.pause();
        } else if self.is_started() {
            for name in self.connectors.list_accepted_names() {
                self.is_paused.store(true, Ordering::Relaxed);
                self.connectors.client.pause_connector(&name).await?;
            }
        }
        Ok(())
    }

    async fn resume(&self) -> Result<()> {
        if let Some(worker) = &self.worker {
            worker.jvm.resume();
        } else if self.is_paused.load(Ordering::Relaxed) {
            for name in self.connectors.list_accepted_names() {
                self.connectors.client.resume_connector(&name).await?;
            }
            self.is_paused.store(false, Ordering::Relaxed);
        }
        Ok(())
    }
}

#[async_trait]
impl PipelineStage for ConnectStage {
    async fn await_ready(&self) -> Result<()> {
        let deadline = Instant::now() + READY_TIMEOUT;
        while !matches!(self.check_process_state(), Some(State::Down | State::Halted)) {
            let Health::Starting(reason) = self.connectors.check_health().await else {
                break;
            };
            ensure!(
                Instant::now() < deadline,
                "{} was not running after {READY_TIMEOUT:?}: {reason}",
                self.product_name
            );
            sleep(POLL_INTERVAL).await;
        }
        Ok(())
    }

    async fn fetch_status(&self) -> Status {
        Status {
            state: self.check_state().await,
            root_causes: self.connectors.causes.list(),
        }
    }

    fn measure_usage(&self) -> Option<Usage> {
        self.worker.as_ref().map(|worker| worker.jvm.process.usage())
    }

    fn note_fault(&self) {
        self.connectors.allow_restarts();
    }

    fn can_repair(&self) -> bool {
        false
    }

    fn get_version(&self) -> String {
        let Some([reported_version, connect_version]) = self.connectors.versions.get() else {
            return self.product_name.to_owned();
        };
        let plugin_version = match &self.kind {
            ConnectorKind::Source => reported_version,
            ConnectorKind::Sink(plugin) => &plugin.jar.version,
        };
        let java_version = self.worker.as_ref().and_then(|worker| worker.java_version.as_ref());
        let java = java_version
            .map(|version| format!(", Java {version}"))
            .unwrap_or_default();
        format!(
            "{} {plugin_version} on Kafka Connect {connect_version}{java}",
            self.product_name
        )
    }

    fn find_inner_node(self: Arc<Self>, name: &NodeName) -> Option<Arc<dyn Node>> {
        let is_source = matches!(self.kind, ConnectorKind::Source);
        (is_source && name.as_str() == WORKER_NODE).then_some(self)
    }

    /// Connect cannot be told to save offsets. A connector that has sent nothing saves none, so the wait is bounded.
    async fn checkpoint_after_snapshot(&self) -> Result<()> {
        let deadline = Instant::now() + self.get_flush_interval() + FLUSH_MARGIN;
        while Instant::now() < deadline && self.check_state().await == State::Running {
            let offsets = self.connectors.fetch_offsets().await;
            if offsets.is_ok_and(|offsets| !offsets.is_empty() && !offsets.iter().any(is_inside_snapshot)) {
                if let Some(class_list) = self.worker.as_ref().and_then(|worker| worker.class_list.as_ref()) {
                    class_list.save();
                }
                break;
            }
            sleep(POLL_INTERVAL).await;
        }
        Ok(())
    }

    /// The environment removes a connector from the user's cluster.
    async fn shut_down(&self) -> Result<()> {
        if self.worker.is_some() {
            self.kill().await
        } else {
            self.stop().await
        }
    }
}
