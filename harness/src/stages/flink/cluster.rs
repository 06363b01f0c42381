//! A private session cluster: one JobManager and one TaskManager, each a plain Java process on loopback.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::settings::{JOBMANAGER_HEAP, TASK_HEAP};
use super::{Deployment, FlinkSettings, Installation, jvm};
use crate::engine::Address;
use crate::process::Supervisor;
use crate::stages::managed::Managed;
use crate::stages::write_private;

const FRAMEWORK_HEAP_MIB: u64 = 128;

const FIXED_OPTIONS: &[(&str, &str)] = &[
    ("jobmanager.rpc.address", "127.0.0.1"),
    ("jobmanager.bind-host", "127.0.0.1"),
    ("taskmanager.host", "127.0.0.1"),
    ("taskmanager.bind-host", "127.0.0.1"),
    ("rest.address", "127.0.0.1"),
    ("rest.bind-address", "127.0.0.1"),
    ("web.submit.enable", "false"),
    ("web.exception-history-size", "64"),
    ("web.refresh-interval", "200"),
    ("metrics.fetcher.update-interval", "1000"),
    // Flink's start scripts would work these out.
    ("taskmanager.memory.framework.heap.size", "128mb"),
    ("taskmanager.memory.framework.off-heap.size", "128mb"),
    ("taskmanager.memory.task.off-heap.size", "0b"),
    ("taskmanager.memory.managed.size", "128mb"),
    ("taskmanager.memory.network.min", "64mb"),
    ("taskmanager.memory.network.max", "64mb"),
    ("taskmanager.memory.jvm-metaspace.size", "256mb"),
    ("taskmanager.memory.jvm-overhead.min", "192mb"),
    ("taskmanager.memory.jvm-overhead.max", "192mb"),
    // All three JVMs start at once, and keep trying until the JobManager answers.
    ("cluster.registration.error-delay", "100"),
    ("cluster.registration.refused-registration-delay", "100"),
    ("pekko.retry-gate-closed-for", "50"),
    ("rest.retry.delay", "100"),
    ("rest.retry.max-attempts", "3000"),
    ("slotmanager.requirement-check.delay", "0"),
    // An exception of the job's own classes breaks the RPC connection, and a restart then waits for this timeout.
    ("pekko.ask.timeout", "20s"),
    // Neither may expire while the cluster is held.
    ("taskmanager.registration.timeout", "24h"),
    ("taskmanager.slot.timeout", "1h"),
];

/// A process of the private cluster.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Daemon {
    JobManager,
    TaskManager,
}

impl Daemon {
    pub const ALL: [Self; 2] = [Self::TaskManager, Self::JobManager];

    pub fn get_name(self) -> &'static str {
        match self {
            Self::JobManager => "jobmanager",
            Self::TaskManager => "taskmanager",
        }
    }

    fn get_main_class(self) -> &'static str {
        match self {
            Self::JobManager => "org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint",
            Self::TaskManager => "org.apache.flink.runtime.taskexecutor.TaskManagerRunner",
        }
    }

    fn list_jvm_options(self, settings: &FlinkSettings) -> Result<Vec<String>> {
        let (mut options, heap_mib) = match self {
            Self::JobManager => {
                let options = Vec::from(jvm::LIGHT_JVM.map(str::to_owned));
                (options, settings.get_heap_mebibytes(JOBMANAGER_HEAP)?)
            }
            Self::TaskManager => {
                let heap_mib = settings.get_heap_mebibytes(TASK_HEAP)? + FRAMEWORK_HEAP_MIB;
                (
                    vec!["-XX:+UseParallelGC".to_owned(), format!("-Xms{heap_mib}m")],
                    heap_mib,
                )
            }
        };
        let read_options = |scope| shlex::split(&settings.get_value(&format!("flink.env.java.opts.{scope}"))?);
        let requested_options = Vec::from_iter(["all", self.get_name()].into_iter().filter_map(read_options).flatten());
        // A JVM rejects two collectors.
        let is_collector = |option: &String| option.starts_with("-XX:+Use") && option.ends_with("GC");
        if requested_options.iter().any(is_collector) {
            options.retain(|option| !is_collector(option));
        }
        options.push(format!("-Xmx{heap_mib}m"));
        options.extend(requested_options);
        Ok(options)
    }
}

pub(super) struct Cluster {
    pub jobmanager: Managed,
    pub taskmanager: Managed,
    pub rest_address: Address,
    /// Holds `conf/`, so it serves as the client's Flink home.
    pub home: PathBuf,
    rpc_port: u16,
}

impl Cluster {
    pub fn new(
        supervisor: &Supervisor,
        installation: &Installation,
        home: &Path,
        deployment: &Deployment,
    ) -> Result<Self> {
        let settings = &deployment.settings;
        let java = installation.find_java(supervisor)?;
        let class_path = std::env::join_paths(installation.list_class_path(&deployment.connectors))?;
        let conf_directory = supervisor.scratch("pipeline/conf")?;
        let prepare_daemon = |daemon: Daemon| -> Result<Managed> {
            let launch = jvm::build_launch(&format!("flink-{}", daemon.get_name()), &java, home)?
                .args(daemon.list_jvm_options(settings)?)
                .env("FLINK_PLUGINS_DIR", installation.get_home().join("plugins"))
                .arg("-cp")
                .arg(&class_path)
                .args([daemon.get_main_class(), "--configDir"])
                .arg(&conf_directory);
            Ok(Managed::new(supervisor.prepare(launch)))
        };
        let cluster = Self {
            jobmanager: prepare_daemon(Daemon::JobManager)?,
            taskmanager: prepare_daemon(Daemon::TaskManager)?,
            rest_address: supervisor.free_address()?.into(),
            home: home.to_owned(),
            rpc_port: supervisor.free_address()?.port(),
        };
        cluster.write_configuration(settings)?;
        Ok(cluster)
    }

    pub fn write_configuration(&self, settings: &FlinkSettings) -> Result<()> {
        let cores = std::thread::available_parallelism()?.get();
        let state = format!("file://{}", self.get_state_directory().display());
        let mut config: BTreeMap<String, String> = FIXED_OPTIONS
            .iter()
            .map(|&(key, value)| (key.into(), value.into()))
            .collect();
        config.extend(
            [
                ("jobmanager.rpc.port", self.rpc_port.to_string()),
                ("rest.port", self.rest_address.port.to_string()),
                ("taskmanager.cpu.cores", cores.to_string()),
                // Spare slots let a redeployed job have a higher parallelism.
                (
                    "taskmanager.numberOfTaskSlots",
                    settings.get_parallelism().max(16).to_string(),
                ),
                ("execution.checkpointing.dir", state.clone()),
                ("execution.checkpointing.savepoint-dir", format!("{state}/savepoints")),
            ]
            .map(|(key, value)| (key.to_owned(), value)),
        );
        config.extend(settings.list_flink_options());
        config.retain(|key, _| !key.starts_with("env.java."));
        let lines = config
            .into_iter()
            .map(|(key, value)| format!("{}: {}\n", quote_text(key), quote_text(value)));
        write_private(&self.home.join("conf/config.yaml"), &lines.collect::<String>())
    }

    fn get_state_directory(&self) -> PathBuf {
        self.home.join("state")
    }

    pub fn get_daemon(&self, daemon: Daemon) -> &Managed {
        match daemon {
            Daemon::JobManager => &self.jobmanager,
            Daemon::TaskManager => &self.taskmanager,
        }
    }

    /// The newest complete checkpoint or savepoint of any job. A killed JobManager may have made one after it was
    /// last asked, so this goes by the files.
    pub fn find_newest_state(&self) -> Option<String> {
        let children = |dir: PathBuf| dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let completed = |dir: PathBuf| Some((dir.join("_metadata").metadata().ok()?.modified().ok()?, dir));
        let (_, newest) = children(self.get_state_directory())
            .flat_map(children)
            .filter_map(completed)
            .max()?;
        Some(format!("file://{}", newest.display()))
    }
}

/// JSON's strings are YAML's too.
fn quote_text(text: String) -> String {
    serde_json::Value::from(text).to_string()
}
