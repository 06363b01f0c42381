//! The settings of a run, sorted by the part of the script that takes them, and the default script's own.

use super::source_binder::build_settings;
use super::source_options::{
    DISCOVERY_INTERVAL, DISCOVERY_INTERVAL_KEY, OptionKind, PLUGIN_KEY, STARTUP_MODE_KEY, SourceKind,
};
use crate::engine::Engine;
use crate::input::BadInput;
use crate::stages::StageContext;
use crate::stages::adapter::Settings;
use crate::stages::flink::{FlinkSettings, is_portable_option};
use crate::stages::flink_cdc::WALL_CLOCK_CONVERSION_KEY;
use crate::stages::flink_doris::{self, DorisSinkOptions};
use crate::stages::overrides::BINDING_REASON;
use crate::stages::pipeline_file::Document;

pub(super) const SCHEMA_INCLUDE_KEY: &str = "debezium-json.schema-include";
pub(super) const TIME_ZONE_KEY: &str = "table.local-time-zone";
pub(super) const PARALLELISM_KEY: &str = "parallelism.default";
pub(super) const CHECKPOINT_INTERVAL_KEY: &str = "execution.checkpointing.interval";

/// The options of a pipeline file that the SQL connectors have too.
pub(super) const TRANSLATED_OPTIONS: &[&str] = &[
    "parallelism",
    "scan.incremental.snapshot.chunk.size",
    "scan.newly-added-table.enabled",
    "sink.buffer-flush.interval",
    "sink.buffer-flush.max-bytes",
    "sink.buffer-flush.max-rows",
    "sink.enable-2pc",
    "sink.enable.batch-mode",
    "sink.flush.queue-size",
    "sink.max-retries",
];
/// Flink's options for planning a query. None of them names a file or a host.
const PLANNER_PREFIXES: [&str; 2] = ["table.exec.", "table.optimizer."];
const SINK_PREFIXES: [&str; 3] = ["sink.", "doris.", "auto-redirect"];

pub(super) struct ScriptSettings {
    pub flink: FlinkSettings,
    /// From the scenario and `--set`, like the next two.
    pub session: Settings,
    pub source: Settings,
    pub sink: Settings,
    context: StageContext,
}

pub(super) fn is_planner_option(key: &str) -> bool {
    PLANNER_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

fn is_sink_option(key: &str) -> bool {
    SINK_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

/// What `--set` calls an option that a script sets for its job. `None` if a run does not take it from a script.
pub(super) fn find_job_setting(key: &str) -> Option<String> {
    match key {
        PARALLELISM_KEY => Some("parallelism".to_owned()),
        "restart-strategy" => Some("flink.restart-strategy.type".to_owned()),
        _ if is_portable_option(key) => Some(format!("flink.{key}")),
        _ => None,
    }
}

/// `source_kinds` are the connectors that the stage may use. It is never empty.
pub(super) fn check_setting(name: &str, value: &str, source_kinds: &[SourceKind]) -> Result<(), BadInput> {
    if is_planner_option(name) {
        return Ok(());
    }
    if is_sink_option(name) {
        return flink_doris::check_setting(name, value);
    }
    let option_kinds = source_kinds.iter().map(|kind| kind.classify_option(name));
    match option_kinds.reduce(Result::or).transpose()? {
        Some(OptionKind::Binding) => Err(BadInput(format!("`{name}` cannot be set, because {BINDING_REASON}"))),
        _ => Ok(()),
    }
}

impl ScriptSettings {
    pub fn new(flink: FlinkSettings, requested: &Settings, document: &Document, context: StageContext) -> Self {
        let mut options = document.settings();
        options.retain(|key, _| TRANSLATED_OPTIONS.contains(&key.as_str()) && document.is_requested(key));
        options.remove("parallelism");
        options.extend(requested.clone());
        let (session, options): (Settings, Settings) = options.into_iter().partition(|(key, _)| is_planner_option(key));
        let (sink, source) = options.into_iter().partition(|(key, _)| is_sink_option(key));
        Self {
            flink,
            session,
            source,
            sink,
            context,
        }
    }

    pub fn get_parallelism(&self) -> u32 {
        self.flink.get_parallelism() as u32
    }

    /// Another connector's options are passed over, so that one command serves every source.
    pub fn list_source_options(&self, kind: SourceKind) -> Settings {
        let mut options = self.source.clone();
        options.retain(|key, _| kind.classify_option(key).is_ok());
        options
    }

    /// A note for each option that [`Self::list_source_options`] passes over.
    pub fn describe_unused_options(&self, kind: SourceKind) -> Vec<String> {
        let unused_keys = self.source.keys().filter(|key| kind.classify_option(key).is_err());
        let describe_key = |key| {
            format!(
                "`{key}` is left out, because the {} connector lacks it",
                kind.get_name()
            )
        };
        unused_keys.map(describe_key).collect()
    }

    pub fn list_default_session_options(&self) -> Settings {
        let mut options = build_settings([
            (TIME_ZONE_KEY, "UTC"),
            // Each key's changes stay in order, so the sink needs no copy of the table in Flink's state.
            ("table.exec.sink.upsert-materialize", "NONE"),
        ]);
        options.extend(self.session.clone());
        options
    }

    pub fn list_default_source_options(&self, kind: SourceKind) -> Settings {
        let mut options = match kind {
            SourceKind::MysqlCdc => build_settings([
                ("debezium.enable.time.adjuster", "false"),
                ("jdbc.properties.tinyInt1isBit", "false"),
            ]),
            SourceKind::PostgresCdc => build_settings([
                (PLUGIN_KEY, "pgoutput"),
                ("scan.incremental.snapshot.enabled", "true"),
                ("scan.include-partitioned-tables.enabled", "true"),
                (WALL_CLOCK_CONVERSION_KEY, "true"),
                ("debezium.include.unknown.datatypes", "true"),
                ("debezium.interval.handling.mode", "string"),
            ]),
            SourceKind::Kafka => build_settings([
                (STARTUP_MODE_KEY, "earliest-offset"),
                (DISCOVERY_INTERVAL_KEY, DISCOVERY_INTERVAL),
                ("properties.isolation.level", "read_committed"),
            ]),
        };
        if kind != SourceKind::Kafka {
            options.extend(build_settings([
                ("debezium.decimal.handling.mode", "string"),
                ("debezium.poll.interval.ms", "10"),
                ("scan.incremental.snapshot.chunk.size", "50000"),
            ]));
        }
        options.extend(self.list_trust_options(kind));
        options.extend(self.list_source_options(kind));
        options
    }

    /// Without TLS, the driver can log in to MySQL only by accepting the key that the server sends.
    pub fn list_trust_options(&self, kind: SourceKind) -> Settings {
        let is_needed =
            kind == SourceKind::MysqlCdc && self.context.source == Engine::Mysql && self.context.is_private_source;
        build_settings(is_needed.then_some(("jdbc.properties.allowPublicKeyRetrieval", "true")))
    }

    /// Two-phase commit, unless the run asks for batch mode or sets one of its limits.
    pub fn list_default_sink_options(&self) -> Settings {
        let has_batch_limit = self.sink.keys().any(|key| key.contains("flush"));
        let mut options = DorisSinkOptions(build_settings([
            ("sink.properties.format", "json"),
            ("sink.properties.read_json_by_line", "true"),
            // Otherwise Doris 4.1 drops the label of a chunked load.
            ("sink.properties.group_commit", "off_mode"),
            // Otherwise Doris stores NULL for a value that it cannot convert.
            ("sink.properties.strict_mode", "true"),
            ("sink.enable.batch-mode", if has_batch_limit { "true" } else { "false" }),
        ]));
        options.0.extend(self.sink.clone());
        let uses_two_phase_commit = !options.is_batch_mode();
        let mut options = options.0;
        let two_phase_commit = options.entry("sink.enable-2pc".to_owned());
        two_phase_commit.or_insert(uses_two_phase_commit.to_string());
        options.retain(|_, value| !value.is_empty());
        options
    }
}
