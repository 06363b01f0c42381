//! The settings that Flink CDC gets unless told otherwise.

use super::Installation;
use crate::engine::Engine;
use crate::input::BadInput;
use crate::stages::flink::{
    CheckpointUse, Configuration, FlinkSettings, Release, configure_cluster, read_yaml_configuration,
};
use crate::stages::pipeline_file::{Connector, Document, LENIENT_EXCLUSIONS};

const SCHEMA_CHANGE_BEHAVIOR: &str = "schema.change.behavior";
const PUBLICATION_MODE: &str = "debezium.publication.autocreate.mode";
/// Unless it is true, a PostgreSQL snapshot moves a timestamp before 1582 by several days. Flink CDC 3.6 lacks the
/// option, and ignores it under this prefix.
pub const WALL_CLOCK_CONVERSION_KEY: &str = "debezium.scan.pre-epoch-timestamp.wall-clock-conversion.enabled";

/// The options of Flink CDC's global configuration that a run depends on.
const GLOBAL_KEYS: [&str; 5] = [
    "parallelism",
    SCHEMA_CHANGE_BEHAVIOR,
    "local-time-zone",
    "route-mode",
    "execution.runtime-mode",
];

/// The best settings found for it. A user's own file gets none of these.
const TUNED: &[(&str, &str)] = &[
    ("debezium.poll.interval.ms", "10"),
    ("scan.incremental.snapshot.chunk.size", "50000"),
    ("scan.parse.online.schema.changes.enabled", "true"),
    ("treat-tinyint1-as-boolean.enabled", "false"),
];

pub(super) fn adapt(installation: &Installation, document: &mut Document) -> Result<(), BadInput> {
    installation.check_connectors(document.connector())?;
    document.check_flink_syntax()?;
    document.drop_reference_options();
    if document.get("table.create.buckets").is_some() && installation.get_release() <= Release::CDC_3_7 {
        let version = installation.describe_version();
        return Err(BadInput(format!(
            "{version} has no `table.create.buckets`, which `cluster.buckets` sets"
        )));
    }
    let tool_defaults = list_pipeline_defaults(installation, document)?;
    let has_time_zone = document.get("local-time-zone").is_some() || tool_defaults.contains_key("local-time-zone");
    if !has_time_zone {
        document.impose(
            "local-time-zone",
            "UTC",
            "Flink CDC would take the zone of the JVM that submits the job",
        )?;
    }
    configure_cluster(&installation.flink, document, tool_defaults)?;
    if !document.is_users() {
        TUNED
            .iter()
            .try_for_each(|(key, value)| document.set_default(key, value))?;
    }
    if !document.is_users() && document.connector() == Connector::Postgres {
        document.set_default(WALL_CLOCK_CONVERSION_KEY, "true")?;
    }
    // It refuses its two ways of finding new tables together.
    if !document.is_users() && document.get("scan.newly-added-table.enabled").is_none() {
        document.set_default("scan.binlog.newly-added-table.enabled", "true")?;
    }
    if document.connector() == Connector::Postgres && !document.is_requested(PUBLICATION_MODE) {
        document.impose(
            PUBLICATION_MODE,
            "filtered",
            "the run's account is no superuser, so it cannot publish all tables",
        )?;
    }
    Ok(())
}

/// The values that Flink CDC, launched from this installation, gives the options that a pipeline file lacks.
fn list_pipeline_defaults(installation: &Installation, document: &mut Document) -> Result<Configuration, BadInput> {
    let follows_schema_changes = if document.connector() == Connector::Postgres {
        "false"
    } else {
        "true"
    };
    let built_in_defaults = [
        ("parallelism", "1"),
        (SCHEMA_CHANGE_BEHAVIOR, "lenient"),
        ("schema-change.enabled", follows_schema_changes),
        ("sink.buffer-flush.interval", "10s"),
    ];
    let mut defaults: Configuration = built_in_defaults.map(|(key, value)| (key.into(), value.into())).into();
    if document.get(SCHEMA_CHANGE_BEHAVIOR).is_none() {
        // The launcher derives these from the built-in default, before it merges its global configuration.
        defaults.insert("exclude.schema.changes".into(), LENIENT_EXCLUSIONS.into());
    }
    let Some(path) = installation.find_global_configuration() else {
        return Ok(defaults);
    };
    for (key, value) in read_yaml_configuration(&path)? {
        if GLOBAL_KEYS.contains(&key.as_str()) && document.get(&key).is_none() {
            document.add_note(format!(
                "Flink CDC takes `{key}: {value}` from FLINK_CDC_HOME/conf/flink-cdc.yaml"
            ));
            defaults.insert(key, value);
        }
    }
    Ok(defaults)
}

/// Without TLS, its driver can log in to MySQL only by taking the server's word for its key.
pub(super) fn trust_source(engine: Engine, document: &mut Document) -> Result<(), BadInput> {
    match engine {
        Engine::Mysql => document.set_default("jdbc.properties.allowPublicKeyRetrieval", "true"),
        _ => Ok(()),
    }
}

/// Why a job with these settings must stall while its state is RUNNING.
pub(super) fn find_stall_reason(document: &Document) -> Option<String> {
    let startup_mode = document.get_effective("scan.startup.mode");
    let checkpoint_use = CheckpointUse {
        ends_snapshot: startup_mode.is_none_or(|mode| mode == "initial"),
        ends_load: document.has_effective_value("sink.enable.batch-mode", "false"),
    };
    let reason = FlinkSettings::from_configured(document).find_stall_reason(checkpoint_use);
    reason.filter(|_| !document.has_effective_value("execution.runtime-mode", "BATCH"))
}
