//! Runs the Flink job, and the private cluster if there is one.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use cdcbench_pipeline_config::secret;
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use super::cluster::{Cluster, Daemon};
use super::daemon_node::DaemonNode;
use super::job::{Job, JobCounters};
use super::settings::SAVEPOINT_DIRECTORY;
use super::{Deployment, Installation, Submission, health, jvm, rest, version};
use crate::engine::{Address, http_client};
use crate::model::{Node, NodeName};
use crate::process::{Supervisor, Usage};
use crate::stages::last_resort::LastResort;
use crate::stages::managed::Causes;
use crate::stages::{Metric, PipelineStage, READY_TIMEOUT, STOP_TIMEOUT, State, Status};

pub struct FlinkStage {
    supervisor: Arc<Supervisor>,
    installation: Arc<Installation>,
    java_version: String,
    deployment: Mutex<Deployment>,
    directory: PathBuf,
    /// `None` on the user's cluster.
    cluster: Option<Cluster>,
    rest_address: Address,
    client: reqwest::Client,
    /// Every submission, oldest first.
    jobs: Mutex<Vec<Arc<Job>>>,
    causes: Causes,
    last_resort: LastResort,
}

impl FlinkStage {
    pub fn new(supervisor: &Arc<Supervisor>, installation: &Arc<Installation>, deployment: Deployment) -> Result<Self> {
        let java_version = version::query_java_version(&installation.find_java(supervisor)?)?;
        let directory = supervisor.scratch("pipeline")?;
        let (cluster, rest_address) = match deployment.settings.find_external_address() {
            Some(address) => (None, address.parse()?),
            None => {
                let cluster = Cluster::new(supervisor, installation, &directory, &deployment)?;
                let rest_address = cluster.rest_address.clone();
                (Some(cluster), rest_address)
            }
        };
        Ok(Self {
            supervisor: supervisor.clone(),
            installation: installation.clone(),
            java_version,
            deployment: Mutex::new(deployment),
            directory,
            cluster,
            rest_address,
            client: http_client()?,
            jobs: Mutex::default(),
            causes: Causes::default(),
            last_resort: LastResort::new(supervisor)?,
        })
    }

    pub fn get_deployment(&self) -> Deployment {
        self.deployment.lock().clone()
    }

    /// Replaces what the next submission runs.
    pub fn redeploy(&self, deployment: Deployment) -> Result<()> {
        if let Some(cluster) = &self.cluster {
            cluster.write_configuration(&deployment.settings)?;
        }
        *self.deployment.lock() = deployment;
        Ok(())
    }

    pub(super) fn get_private_cluster(&self) -> Result<&Cluster> {
        self.cluster
            .as_ref()
            .context("a job on your own Flink cluster cannot be held, paused or killed")
    }

    /// The job that is meant to be running.
    fn get_job(&self) -> Option<Arc<Job>> {
        self.jobs.lock().last().filter(|job| !job.is_retired()).cloned()
    }

    fn is_awake(&self) -> bool {
        self.cluster
            .as_ref()
            .is_none_or(|cluster| cluster.jobmanager.is_awake())
    }

    fn submit_job(&self) -> Result<()> {
        let deployment = self.get_deployment();
        let job_id = uuid::Uuid::new_v4().simple().to_string();
        let parallelism = deployment.settings.get_parallelism();
        let mut options = BTreeMap::from([
            ("$internal.pipeline.job-id".to_owned(), job_id.clone()),
            ("parallelism.default".to_owned(), parallelism.to_string()),
        ]);
        let (flink_home, restore_path) = match &self.cluster {
            Some(cluster) => (cluster.home.as_path(), cluster.find_newest_state()),
            None => {
                self.cancel_if_killed(&job_id)?;
                options.extend(deployment.settings.list_flink_options());
                let restore_path = self.jobs.lock().iter().rev().find_map(|job| job.get_saved_state());
                (self.installation.get_home(), restore_path)
            }
        };
        let command = deployment.submitter.prepare_client(&Submission {
            directory: &self.directory,
            settings: &deployment.settings,
            restore_path: restore_path.as_deref(),
            flink_home,
            options,
        })?;

        let java = self.installation.find_java(&self.supervisor)?;
        let mut class_path = self.installation.list_class_path(&deployment.connectors);
        class_path.extend(command.class_path);
        let mut launch = jvm::build_launch("flink-submit", &java, &self.directory)?
            .args(jvm::LIGHT_JVM)
            .env("FLINK_CONF_DIR", flink_home.join("conf"))
            .arg("-cp")
            .arg(std::env::join_paths(class_path)?)
            .arg(command.main_class)
            .args(command.arguments);
        for (name, value) in command.environment {
            launch = launch.env(name, value);
        }
        let client = self.supervisor.prepare(launch);
        let api = rest::JobApi::new(&self.client, &self.rest_address, &job_id);
        let job = Job::submit(client, command.find_failure, api, deployment.stall_reason)?;
        self.jobs.lock().push(Arc::new(job));
        Ok(())
    }

    fn cancel_if_killed(&self, job_id: &str) -> Result<()> {
        // Without any, Flink's script asks for a security manager, which Java 24 and later reject. With verification
        // on, Java 25 cannot load Flink's client unless Hadoop is installed.
        const JAVA_OPTIONS: &str =
            "-XX:+IgnoreUnrecognizedVMOptions -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote";
        let variables = [
            ("FLINK_HOME", self.installation.get_home().display().to_string()),
            ("FLINK_LOG_DIR", self.directory.display().to_string()),
            ("FLINK_ENV_JAVA_OPTS", JAVA_OPTIONS.to_owned()),
        ];
        let variables = variables.map(|(name, value)| (name.to_owned(), value));
        let cluster = self.rest_address.to_string();
        let script = format!(
            "\"$FLINK_HOME/bin/flink\" cancel -m {} {job_id}",
            shlex::try_quote(&cluster)?
        );
        self.last_resort.arm(&variables, &script)
    }

    pub(super) async fn kill_daemons(&self, daemons: &[Daemon]) -> Result<()> {
        let cluster = self.get_private_cluster()?;
        if let Some(job) = self.get_job().filter(|_| daemons.contains(&Daemon::JobManager)) {
            job.retire().await;
        }
        join_all(daemons.iter().map(|&daemon| cluster.get_daemon(daemon).kill())).await;
        Ok(())
    }

    fn record_cause(&self, cause: &str) {
        // The JobManager can find that a task has stopped before the task reports why.
        let cluster = self
            .cluster
            .as_ref()
            .filter(|_| cause.contains("TaskNotRunningException"));
        let log = cluster.map(|cluster| cluster.taskmanager.process.log_tail(usize::MAX));
        let task_failure = log.and_then(|log| health::find_task_failure(&log));
        self.causes
            .add(&secret::redact(task_failure.as_deref().unwrap_or(cause)));
    }

    async fn observe_state(&self) -> State {
        let record_cause = |cause: &str| self.record_cause(cause);
        let daemons = self
            .cluster
            .iter()
            .flat_map(|cluster| Daemon::ALL.map(|daemon| (daemon, cluster.get_daemon(daemon))));
        for (daemon, node) in daemons {
            if matches!(node.state(), State::Halted | State::Finished) {
                let name = format!("Flink's {}", daemon.get_name());
                record_cause(&node.cause(&name, health::find_daemon_failure));
                return State::Halted;
            }
        }
        match self.get_job() {
            Some(job) if self.is_awake() => job.observe(&record_cause).await,
            Some(_) => State::Running,
            None => State::Down,
        }
    }
}

#[async_trait]
impl Node for FlinkStage {
    async fn start(&self) -> Result<()> {
        let submitter = self.deployment.lock().submitter.clone();
        submitter.prepare_job().await?;
        if let Some(cluster) = &self.cluster {
            if !cluster.jobmanager.process.is_running() {
                // Without high availability the job went with its JobManager. The TaskManager would find that out
                // only by the heartbeat timeout, and run its old tasks beside the new ones until then.
                self.kill().await?;
            }
            cluster.jobmanager.start()?;
            cluster.taskmanager.start()?;
        }
        match self.get_job() {
            Some(job) if !job.has_ended() => Ok(()),
            _ => self.submit_job(),
        }
    }

    async fn kill(&self) -> Result<()> {
        self.kill_daemons(&Daemon::ALL).await
    }

    async fn pause(&self) -> Result<()> {
        let cluster = self.get_private_cluster()?;
        Daemon::ALL
            .into_iter()
            .for_each(|daemon| cluster.get_daemon(daemon).pause());
        Ok(())
    }

    async fn resume(&self) -> Result<()> {
        if let Some(cluster) = &self.cluster {
            Daemon::ALL
                .into_iter()
                .for_each(|daemon| cluster.get_daemon(daemon).resume());
        }
        Ok(())
    }

    /// Only the job ends; the cluster stays up, as in production.
    async fn stop(&self) -> Result<()> {
        self.resume().await?;
        self.await_ready().await?;
        let Some(job) = self.get_job() else { return Ok(()) };
        let is_external_cluster = self.cluster.is_none();
        let directory = self.deployment.lock().settings.find_savepoint_directory();
        let directory = directory.filter(|_| is_external_cluster);
        // The harness's own cluster retains a checkpoint to resume from, and a job that is failing is the tool's fault.
        let requires_savepoint = is_external_cluster && job.is_running();
        let savepoint = job.stop_with_savepoint(directory.as_deref()).await;
        job.cancel().await?;
        if requires_savepoint {
            savepoint.with_context(|| {
                format!("the Flink job took no savepoint to resume from; check `--set {SAVEPOINT_DIRECTORY}=URI`")
            })?;
        }
        Ok(())
    }
}

#[async_trait]
impl PipelineStage for FlinkStage {
    async fn await_ready(&self) -> Result<()> {
        let ready = async {
            while self.observe_state().await == State::Running && !self.get_job().is_some_and(|job| job.is_running()) {
                sleep(2 * rest::POLL_INTERVAL).await;
            }
        };
        timeout(READY_TIMEOUT, ready).await.with_context(|| {
            let cause = self
                .get_job()
                .and_then(|job| job.get_last_failure())
                .map(|cause| secret::redact(&cause));
            match cause {
                Some(cause) => format!("the Flink job failed, and had not restarted after {READY_TIMEOUT:?}: {cause}"),
                None => {
                    format!(
                        "the Flink job was not running after {READY_TIMEOUT:?}; check that {} has free slots",
                        self.rest_address
                    )
                }
            }
        })
    }

    /// A job in production has long had a checkpoint when a fault strikes. In a short run it might not.
    async fn checkpoint_after_snapshot(&self) -> Result<()> {
        let has_checkpoints = self.deployment.lock().settings.has_checkpoints();
        if let Some(job) = self.get_job().filter(|_| has_checkpoints && self.is_awake())
            && !matches!(timeout(STOP_TIMEOUT, job.api.trigger_checkpoint()).await, Ok(Ok(())))
        {
            tracing::debug!("Flink took no checkpoint after the snapshot");
        }
        Ok(())
    }

    async fn shut_down(&self) -> Result<()> {
        if self.cluster.is_some() {
            return self.kill().await;
        }
        if let Some(job) = self.get_job() {
            job.cancel()
                .await
                .with_context(|| format!("cannot cancel the job on {}", self.rest_address))?;
            self.last_resort.disarm();
        }
        Ok(())
    }

    async fn fetch_status(&self) -> Status {
        Status {
            state: self.observe_state().await,
            root_causes: self.causes.list(),
        }
    }

    fn find_inner_node(self: Arc<Self>, name: &NodeName) -> Option<Arc<dyn Node>> {
        let daemon = Daemon::ALL
            .into_iter()
            .find(|daemon| daemon.get_name() == name.as_str())?;
        Some(Arc::new(DaemonNode { stage: self, daemon }))
    }

    fn reset_failure_count(&self) {
        if let Some(job) = self.get_job() {
            job.reset_failure_count();
        }
    }

    fn measure_usage(&self) -> Option<Usage> {
        let cluster = self.cluster.as_ref()?;
        Some(
            Daemon::ALL
                .into_iter()
                .map(|daemon| cluster.get_daemon(daemon).process.usage())
                .sum(),
        )
    }

    async fn fetch_metrics(&self) -> Vec<Metric> {
        let Some(job) = self.get_job().filter(|job| job.has_run() && self.is_awake()) else {
            return Vec::new();
        };
        self.observe_state().await;
        let mut metrics = job.fetch_gauges().await;
        let job_counters: Vec<_> = self.jobs.lock().iter().map(|job| job.get_counters()).collect();
        let total = |count: fn(&JobCounters) -> u64| job_counters.iter().map(count).sum::<u64>() as f64;
        metrics.extend([
            Metric::count("checkpoints", total(|counters| counters.checkpoints)),
            Metric::count("failed checkpoints", total(|counters| counters.failed_checkpoints)),
            Metric::count("restarts", total(|counters| counters.failures + 1) - 1.0),
        ]);
        metrics
    }

    fn can_repair(&self) -> bool {
        false
    }

    fn get_version(&self) -> String {
        // The user's cluster has JVMs of its own, and only the client runs on this machine's.
        let java_role = if self.cluster.is_some() {
            "Java"
        } else {
            "submitted with Java"
        };
        let tool_version = self.deployment.lock().tool_version.clone();
        let flink_version = self.installation.get_version();
        format!(
            "{tool_version} on Flink {flink_version}, {java_role} {}",
            self.java_version
        )
    }
}
