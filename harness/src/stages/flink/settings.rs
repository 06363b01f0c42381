//! The `flink.*` settings of a run, with the defaults of the private cluster.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Installation;
use super::configuration::{Configuration, read_flink_configuration};
use crate::input::BadInput;
use crate::model::Binding;
use crate::stages::pipeline_file::{Document, flink_size};

const CHECKPOINT_INTERVAL: &str = "flink.execution.checkpointing.interval";
const REST_ADDRESS: &str = "flink.rest.address";
const REST_PORT: &str = "flink.rest.port";
pub(super) const TASK_HEAP: &str = "flink.taskmanager.memory.task.heap.size";
pub(super) const JOBMANAGER_HEAP: &str = "flink.jobmanager.memory.heap.size";
pub(super) const SAVEPOINT_DIRECTORY: &str = "flink.execution.checkpointing.savepoint-dir";
const DEPRECATED_SAVEPOINT_DIRECTORY: &str = "flink.state.savepoints.dir";
const PARALLELISM: &str = "parallelism";

/// The settings of the user's cluster that a result records.
const RECORDED_PREFIXES: [&str; 5] = [
    "execution.checkpointing.",
    "state.savepoints.",
    "restart-strategy",
    "pipeline.",
    "rest.port",
];
/// The settings that a cluster reads when it starts, and a job cannot change.
const STARTUP_PREFIXES: [&str; 5] = [
    "env.java.",
    "heartbeat.",
    "jobmanager.memory.",
    "pekko.",
    "taskmanager.",
];

/// The options of a job that name no file or host.
const PORTABLE_PREFIXES: [&str; 13] = [
    "execution.buffer-timeout.",
    "execution.checkpointing.aligned-checkpoint-timeout",
    "execution.checkpointing.interval",
    "execution.checkpointing.max-concurrent-checkpoints",
    "execution.checkpointing.min-pause",
    "execution.checkpointing.mode",
    "execution.checkpointing.timeout",
    "execution.checkpointing.tolerable-failed-checkpoints",
    "execution.checkpointing.unaligned.enabled",
    "pipeline.max-parallelism",
    "pipeline.object-reuse",
    "pipeline.operator-chaining.enabled",
    "restart-strategy.",
];

/// For a job on the private cluster, which has no `conf/` of the user's.
const JOB_DEFAULTS: &[(&str, &str)] = &[
    (CHECKPOINT_INTERVAL, "10s"),
    ("flink.pipeline.object-reuse", "true"),
    ("flink.restart-strategy.type", "fixed-delay"),
    ("flink.restart-strategy.fixed-delay.delay", "1s"),
    ("flink.restart-strategy.fixed-delay.attempts", "1000000"),
];

const CLUSTER_DEFAULTS: &[(&str, &str)] = &[
    (TASK_HEAP, "2gb"),
    (JOBMANAGER_HEAP, "1gb"),
    // A dead TaskManager is found by its refused heartbeats. A timeout would make every hold a restart.
    ("flink.heartbeat.interval", "500ms"),
    ("flink.heartbeat.timeout", "24h"),
    ("flink.execution.checkpointing.timeout", "24h"),
];

/// The `flink.*` settings and the `parallelism` of a pipeline file, with every default applied.
#[derive(Clone)]
pub struct FlinkSettings(Document);

/// What a job can do only at a checkpoint.
#[derive(Clone, Copy)]
pub struct CheckpointUse {
    /// Flink CDC's parallel readers go from the snapshot to the log.
    pub ends_snapshot: bool,
    /// A Doris sink outside batch mode commits.
    pub ends_load: bool,
}

impl FlinkSettings {
    /// For a tool with a format of its own. Each of `job_defaults`, which are spelled as for `--set`, applies unless the
    /// scenario or `--set` gives its key.
    pub fn resolve(
        installation: &Installation,
        document: &Document,
        job_defaults: &[(&str, &str)],
    ) -> Result<Self, BadInput> {
        let mut document = document.clone();
        for &(key, value) in job_defaults {
            if !Self::is_given(&document, key) {
                document.set(key, value)?;
            }
        }
        configure_cluster(installation, &mut document, Configuration::new())?;
        Ok(Self(document))
    }

    /// Whether the scenario or `--set` gives `key`, in a `document` that has no defaults of the cluster yet.
    pub fn is_given(document: &Document, key: &str) -> bool {
        match key {
            PARALLELISM => document.is_requested(key),
            _ => document.get(key).is_some(),
        }
    }

    /// `document` has been through [`configure_cluster`].
    pub fn from_configured(document: &Document) -> Self {
        Self(document.clone())
    }

    pub fn get_document(&self) -> &Document {
        &self.0
    }

    /// By the keys that `--set` takes, with secrets masked.
    pub fn list_settings(&self) -> BTreeMap<String, String> {
        let mut settings = self.0.settings();
        settings.retain(|key, _| key.starts_with("flink.") || key == PARALLELISM);
        settings
    }

    pub fn list_notes(&self) -> Vec<String> {
        let mut notes = self.0.list_notes();
        notes.retain(|note| note.contains("flink."));
        notes
    }

    /// The effective value of `key`, which starts with `flink.`.
    pub fn get_value(&self, key: &str) -> Option<String> {
        self.0.get_effective(key)
    }

    pub fn get_parallelism(&self) -> u64 {
        self.0.parallelism()
    }

    pub fn is_external_cluster(&self) -> bool {
        is_external_cluster(&self.0)
    }

    /// `HOST:PORT`. `None` for the private cluster.
    pub(super) fn find_external_address(&self) -> Option<String> {
        let host = self.0.get(REST_ADDRESS)?;
        let port = self.get_value(REST_PORT).unwrap_or_else(|| "8081".to_owned());
        Some(format!("{host}:{port}"))
    }

    pub fn has_checkpoints(&self) -> bool {
        self.get_value(CHECKPOINT_INTERVAL)
            .is_some_and(|interval| interval != "0s")
    }

    /// `None` if checkpoints are off.
    pub fn find_checkpoint_interval(&self) -> Option<Duration> {
        self.0
            .get_duration(CHECKPOINT_INTERVAL)
            .filter(|interval| !interval.is_zero())
    }

    /// The shortest time between the end of a checkpoint and the start of the next.
    pub fn get_min_pause(&self) -> Duration {
        let min_pause = self.0.get_duration("flink.execution.checkpointing.min-pause");
        min_pause.unwrap_or_default()
    }

    /// See [`super::Deployment::stall_reason`].
    pub fn find_stall_reason(&self, checkpoint_use: CheckpointUse) -> Option<String> {
        let reason = if self.has_checkpoints() {
            return None;
        } else if checkpoint_use.ends_snapshot && self.get_parallelism() > 1 {
            "the job is RUNNING but never leaves its snapshot: with parallelism above 1 it reads the log only after a \
             checkpoint, and checkpoints are off"
        } else if checkpoint_use.ends_load {
            "the job is RUNNING but commits nothing: outside batch mode a load ends at a checkpoint, and checkpoints are off"
        } else {
            return None;
        };
        Some(format!(
            "{reason}; set execution.checkpointing.interval in Flink's configuration"
        ))
    }

    pub(super) fn find_savepoint_directory(&self) -> Option<String> {
        let keys = [SAVEPOINT_DIRECTORY, DEPRECATED_SAVEPOINT_DIRECTORY];
        keys.into_iter().find_map(|key| self.get_value(key))
    }

    pub(super) fn get_heap_mebibytes(&self, key: &str) -> Result<u64, BadInput> {
        parse_heap_mebibytes(&self.0, key)
    }

    /// The settings that the run gives, as Flink spells them.
    pub(super) fn list_flink_options(&self) -> BTreeMap<String, String> {
        let mut options = self.0.outside("flink");
        if !self.has_checkpoints() {
            options.remove("execution.checkpointing.interval");
        }
        if !self.is_external_cluster() {
            let retention = options.entry("execution.checkpointing.externalized-checkpoint-retention".into());
            retention.or_insert("RETAIN_ON_CANCELLATION".into());
        }
        options
    }
}

/// Whether a run takes the Flink option `name` from a user's file.
pub fn is_portable_option(name: &str) -> bool {
    PORTABLE_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

fn is_external_cluster(document: &Document) -> bool {
    document.get(REST_ADDRESS).is_some()
}

/// Fails if the job's processes cannot be paused or killed.
pub fn check_action(document: &Document) -> Result<(), BadInput> {
    if is_external_cluster(document) {
        return Err(BadInput::new(
            "a job on your own Flink cluster cannot be held, paused or killed; leave out `flink.rest.address` to use a \
             private cluster",
        ));
    }
    Ok(())
}

/// Checks the `flink.*` settings, and adds the cluster's defaults to the tool's own `tool_defaults`.
pub fn configure_cluster(
    installation: &Installation,
    document: &mut Document,
    mut tool_defaults: Configuration,
) -> Result<(), BadInput> {
    if is_external_cluster(document) {
        tool_defaults.extend(list_external_settings(installation, document)?);
    } else {
        configure_private_cluster(document)?;
    }
    document.set_tool_defaults(tool_defaults);
    if !(1..=u64::from(Binding::SERVER_IDS)).contains(&document.parallelism()) {
        return Err(BadInput(format!(
            "`{PARALLELISM}` must be from 1 to {}",
            Binding::SERVER_IDS
        )));
    }
    for key in [TASK_HEAP, JOBMANAGER_HEAP] {
        parse_heap_mebibytes(document, key)?;
    }
    match document.secret_outside().filter(|_| is_external_cluster(document)) {
        Some(key) => Err(BadInput(format!(
            "`{key}` would show among process arguments; put it in FLINK_HOME's conf/"
        ))),
        None => Ok(()),
    }
}

/// The settings in `FLINK_HOME/conf` that the result records or `document` replaces, by their `flink.*` keys.
fn list_external_settings(installation: &Installation, document: &mut Document) -> Result<Configuration, BadInput> {
    let requested_settings = document.outside("flink");
    for key in requested_settings
        .keys()
        .filter(|key| STARTUP_PREFIXES.iter().any(|prefix| key.starts_with(prefix)))
    {
        document.add_note(format!(
            "`flink.{key}` has no effect, because your cluster read it when it started"
        ));
    }
    let mut settings = Configuration::new();
    for (key, value) in read_flink_configuration(installation.get_home())? {
        if requested_settings.contains_key(&key) || RECORDED_PREFIXES.iter().any(|prefix| key.starts_with(prefix)) {
            settings.insert(format!("flink.{key}"), value);
        }
    }
    if settings.contains_key(CHECKPOINT_INTERVAL) && document.has_effective_value(CHECKPOINT_INTERVAL, "0s") {
        return Err(BadInput(format!(
            "`{CHECKPOINT_INTERVAL}` cannot be turned off while FLINK_HOME/conf sets it; remove it there"
        )));
    }
    Ok(settings)
}

fn configure_private_cluster(document: &mut Document) -> Result<(), BadInput> {
    if document.get(REST_PORT).is_some() {
        return Err(BadInput::new(
            "`flink.rest.port` needs `flink.rest.address`; the private cluster picks its own port",
        ));
    }
    let added_settings = JOB_DEFAULTS.iter().filter(|(key, _)| document.get(key).is_none());
    let added_settings: Vec<_> = added_settings.map(|(key, value)| format!("{key}={value}")).collect();
    if document.is_users() && !added_settings.is_empty() {
        let list = added_settings.join(", ");
        document.add_note(format!(
            "the private cluster does not read FLINK_HOME/conf; unless --set, it uses {list}"
        ));
    }
    JOB_DEFAULTS
        .iter()
        .chain(CLUSTER_DEFAULTS)
        .try_for_each(|(key, value)| document.set_default(key, value))
}

fn parse_heap_mebibytes(document: &Document, key: &str) -> Result<u64, BadInput> {
    match document.get(key).map(|text| (flink_size(&text), text)) {
        None => Ok(0),
        Some((Ok(bytes @ 0x10_0000..), _)) => Ok(bytes >> 20),
        Some((_, text)) => Err(BadInput(format!(
            "{key}: `{text}` is not a heap size; write it as in 512mb or 2gb"
        ))),
    }
}
