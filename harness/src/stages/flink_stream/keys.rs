//! The keys of the job's properties file, by what a run does with each.

use cdcbench_pipeline_config::units::parse_duration;

use super::NAME;
use crate::input::BadInput;
use crate::stages::adapter::Settings;
use crate::stages::overrides::BINDING_REASON;
use crate::stages::pipeline_file::is_portable_property;
use crate::stages::{flink, flink_doris};

pub(super) const CHECKPOINT_INTERVAL: &str = "flink.execution.checkpointing.interval";
pub(super) const DEAD_LETTER_TOPIC: &str = "sink.dead-letter-topic";
const DISCOVERY_INTERVAL: &str = "scan.topic-partition-discovery.interval";
pub(super) const START_TIME: &str = "scan.startup.timestamp-millis";
pub(super) const TABLE_PROPERTY_PREFIX: &str = "table.create.properties.";
const KAFKA_PREFIX: &str = "properties.";

/// The options of a pipeline file that the job has too, besides those that every adapted tool takes.
pub(super) const TRANSLATED_OPTIONS: &[&str] = &[
    "parallelism",
    DEAD_LETTER_TOPIC,
    "sink.buffer-count",
    "sink.buffer-flush.interval",
    "sink.buffer-flush.max-bytes",
    "sink.buffer-flush.max-rows",
    "sink.buffer-size",
    "sink.enable-2pc",
    "sink.enable-delete",
    "sink.enable.batch-mode",
    "sink.flush.queue-size",
    "sink.max-retries",
];
/// The connector's options that the job passes on, besides the translated ones and the headers.
const OTHER_SINK_KEYS: &[&str] = &[
    "auto-redirect",
    "benodes",
    "doris.request.connect.timeout",
    "doris.request.read.timeout",
    "doris.request.retries",
    "fenodes",
    "password",
    "sink.ignore.commit-error",
    "sink.label-prefix",
    "username",
];
const PIPELINE_KEYS: &[&str] = &[
    "local-time-zone",
    "parallelism",
    "route-mode",
    DEAD_LETTER_TOPIC,
    "tables",
    "tables.exclude",
];
const BINDING_KEYS: &[&str] = &[START_TIME, "server-time-zone", "topic", "topic-pattern", "value.format"];
const REQUIRED_KEYS: [&str; 3] = ["fenodes", "properties.bootstrap.servers", "username"];
const KAFKA_BINDING_PREFIXES: [&str; 6] = ["bootstrap.", "client.id", "group.", "sasl.", "security.", "ssl."];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum KeyKind {
    /// It is meant for the Doris connector.
    Sink,
    /// A pipeline file has the same option, so a scenario can replace it.
    Pipeline,
    Route,
    /// A setting of Flink that holds on any cluster.
    Flink,
    /// A setting of the Kafka source that holds on any brokers.
    Source,
    /// It identifies a server, an account or a topic, or follows from them.
    Binding,
    /// It may refer to the user's servers.
    Foreign,
    Unknown,
}

pub(super) fn classify_key(key: &str, value: &str) -> KeyKind {
    let has_prefix = |prefixes: &[&str]| prefixes.iter().any(|prefix| key.starts_with(prefix));
    if let Some(name) = key.strip_prefix(KAFKA_PREFIX) {
        return classify_kafka_property(name, value);
    }
    match key {
        DISCOVERY_INTERVAL => KeyKind::Source,
        _ if BINDING_KEYS.contains(&key) || has_prefix(&["table.create.properties.replication_"]) => KeyKind::Binding,
        _ if PIPELINE_KEYS.contains(&key) || has_prefix(&[TABLE_PROPERTY_PREFIX]) => KeyKind::Pipeline,
        _ if parse_route_name(key).is_some() => KeyKind::Route,
        _ if key.strip_prefix("flink.").is_some_and(flink::is_portable_option) => KeyKind::Flink,
        _ if has_prefix(&["flink."]) => KeyKind::Foreign,
        _ if OTHER_SINK_KEYS.contains(&key)
            || has_prefix(&["sink.", "doris.", "jdbc", "request.", "table.identifier"]) =>
        {
            KeyKind::Sink
        }
        _ => KeyKind::Unknown,
    }
}

fn classify_kafka_property(name: &str, value: &str) -> KeyKind {
    if KAFKA_BINDING_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
        KeyKind::Binding
    } else if is_portable_property(name, value) {
        KeyKind::Source
    } else {
        KeyKind::Foreign
    }
}

/// The `NAME` of `route.NAME.source-table` and `route.NAME.sink-table`.
pub(super) fn parse_route_name(key: &str) -> Option<&str> {
    let rest = key.strip_prefix("route.")?;
    rest.strip_suffix(".source-table")
        .or_else(|| rest.strip_suffix(".sink-table"))
}

/// Fails if the job refuses the property. The Doris connector's own checks are left to [`flink_doris`].
fn check_property(key: &str, value: &str) -> Result<(), BadInput> {
    let is_passed_on =
        TRANSLATED_OPTIONS.contains(&key) || OTHER_SINK_KEYS.contains(&key) || key.starts_with("sink.properties.");
    let is_one_of = |choices: &[&str]| choices.iter().any(|choice| choice.eq_ignore_ascii_case(value));
    let problem = match (key, classify_key(key, value)) {
        (_, KeyKind::Unknown) => {
            let known_keys = [PIPELINE_KEYS, BINDING_KEYS, OTHER_SINK_KEYS, &[DISCOVERY_INTERVAL]].concat();
            return Err(BadInput::unknown("option", key, known_keys));
        }
        (_, KeyKind::Sink) if !is_passed_on && flink_doris::is_known_option(key) => {
            "is an option of the Doris connector that the job does not take; remove it"
        }
        ("sink.properties.format", _) if !is_one_of(&["json"]) => "must be json, which the job writes",
        ("value.format", _) if !is_one_of(&["debezium-json", "canal-json"]) => "must be debezium-json or canal-json",
        ("topic", _) if !value.split(';').all(is_topic_name) => "must be topic names that are separated by semicolons",
        ("topic-pattern", _) if fancy_regex::Regex::new(value).is_err() => "must be a regular expression",
        (START_TIME, _) if value.parse::<u64>().is_err() => "must be a number of milliseconds since 1970",
        (DISCOVERY_INTERVAL, _) if parse_duration(value).is_err() => "must be a duration, such as 1s",
        _ => return Ok(()),
    };
    Err(BadInput(format!("`{key}` {problem}")))
}

fn is_topic_name(text: &str) -> bool {
    let name = text.trim();
    !name.is_empty()
        && name
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || "._-".contains(character))
}

/// Every reason for which the job would refuse these properties.
pub(super) fn list_errors(properties: &Settings) -> Vec<BadInput> {
    let mut errors = Vec::from_iter(
        properties
            .iter()
            .filter_map(|(key, value)| check_property(key, value).err()),
    );
    let missing_keys = REQUIRED_KEYS.iter().filter(|key| !properties.contains_key(**key));
    errors.extend(missing_keys.map(|key| BadInput(format!("`{key}` is missing"))));
    if properties.contains_key("topic") == properties.contains_key("topic-pattern") {
        errors.push(BadInput::new("give either `topic` or `topic-pattern`"));
    }
    errors
}

/// For `--set flink-stream.KEY=VALUE`. An empty value removes the property.
pub(super) fn check_setting(key: &str, value: &str) -> Result<(), BadInput> {
    let reason = match classify_key(key, value) {
        KeyKind::Sink => {
            flink_doris::check_setting(key, value)?;
            return check_property(key, value);
        }
        KeyKind::Source | KeyKind::Foreign if value.is_empty() => return Ok(()),
        KeyKind::Source | KeyKind::Unknown => return check_property(key, value),
        KeyKind::Foreign if key.starts_with(KAFKA_PREFIX) => {
            "only numbers, flags and modes are passed to Kafka's client"
        }
        KeyKind::Pipeline | KeyKind::Flink | KeyKind::Foreign => "it is set without the tool's name",
        KeyKind::Route => "routes belong in the scenario's `pipeline` block",
        KeyKind::Binding => BINDING_REASON,
    };
    Err(BadInput(format!("`{NAME}.{key}` cannot be set, because {reason}")))
}
