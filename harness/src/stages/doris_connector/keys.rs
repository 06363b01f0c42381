//! What a run does with each property of the connector.

use super::NAME;
use crate::input::BadInput;
use crate::stages::edited_properties::PROVIDER_REASON;
use crate::stages::kafka_connect::{
    CLASS_KEY, CONVERTER_KEYS, JSON_CONVERTER, Properties, WORKER_PREFIX, is_reserved_worker_key,
};

pub(super) const DATABASE_KEY: &str = "doris.database";
pub(super) const MAP_KEY: &str = "doris.topic2table.map";
pub(super) const SCHEMAS_KEY: &str = "value.converter.schemas.enable";
pub(super) const FLUSH_TIME_KEY: &str = "buffer.flush.time";
pub(super) const COMPRESSION_KEY: &str = "sink.properties.compress_type";
pub(super) const GROUP_COMMIT_KEY: &str = "sink.properties.group_commit";
pub(super) const TIME_ZONE_KEY: &str = "sink.properties.timezone";

/// Those whose values name no server, path, class or topic.
pub(super) const TUNING_KEYS: [&str; 48] = [
    "auto.redirect",
    "behavior.on.null.values",
    "buffer.count.records",
    "buffer.flush.time",
    "buffer.size.bytes",
    "consumer.override.auto.offset.reset",
    "consumer.override.fetch.max.bytes",
    "consumer.override.fetch.min.bytes",
    "consumer.override.isolation.level",
    "consumer.override.max.partition.fetch.bytes",
    "consumer.override.max.poll.interval.ms",
    "consumer.override.max.poll.records",
    "consumer.override.session.timeout.ms",
    "converter.mode",
    "database.time_zone",
    "debezium.schema.evolution",
    "delivery.guarantee",
    "enable.2pc",
    "enable.combine.flush",
    "enable.delete",
    "errors.deadletterqueue.context.headers.enable",
    "errors.log.enable",
    "errors.tolerance",
    "jmx",
    "key.converter.replace.null.with.default",
    "key.converter.schemas.enable",
    "max.retries",
    "request.connect.timeout.ms",
    "request.read.timeout.ms",
    "retry.interval.ms",
    "sink.properties.columns",
    "sink.properties.compress_type",
    "sink.properties.delete",
    "sink.properties.format",
    "sink.properties.group_commit",
    "sink.properties.json_root",
    "sink.properties.jsonpaths",
    "sink.properties.max_filter_ratio",
    "sink.properties.merge_type",
    "sink.properties.partial_columns",
    "sink.properties.read_json_by_line",
    "sink.properties.strict_mode",
    "sink.properties.timeout",
    "sink.properties.timezone",
    "sink.properties.where",
    "tasks.max",
    "value.converter.replace.null.with.default",
    "value.converter.schemas.enable",
];

/// Whether a property names or secures a server, an account, a topic or a consumer.
pub(super) fn is_binding_key(key: &str) -> bool {
    const KEYS: [&str; 5] = ["name", CLASS_KEY, "topics", "topics.regex", "label.prefix"];
    const PREFIXES: [&str; 7] = [
        "doris.",
        "errors.deadletterqueue.topic.",
        "consumer.override.bootstrap.",
        "consumer.override.group.",
        "consumer.override.sasl.",
        "consumer.override.security.",
        "consumer.override.ssl.",
    ];
    KEYS.contains(&key) || PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

/// Why a property of the user's file that is no binding is left out, if it is.
pub(super) fn find_removal_reason(key: &str, value: &str) -> Option<&'static str> {
    if value.contains("${") {
        Some(PROVIDER_REASON)
    } else if TUNING_KEYS.contains(&key) || is_restricted_key(key) || is_load_option(key) {
        None
    } else {
        Some("it may refer to the file's own servers")
    }
}

/// Whether the property becomes a header of each load that says nothing of a server or an account.
fn is_load_option(key: &str) -> bool {
    const CONNECTION_WORDS: [&str; 6] = ["auth", "cloud_cluster", "compute_group", "host", "password", "token"];
    let header = key.strip_prefix("sink.properties.");
    header.is_some_and(|header| !CONNECTION_WORDS.iter().any(|word| header.contains(word)))
}

/// Checks a `--set doris-connector.key=value`.
pub(super) fn check_setting(key: &str, value: &str) -> Result<(), BadInput> {
    let worker_key = key.strip_prefix(WORKER_PREFIX);
    if is_binding_key(key) || worker_key.is_some_and(is_reserved_worker_key) {
        return Err(BadInput(format!(
            "`{NAME}.{key}` cannot be set: the run fills it in from its own environment"
        )));
    }
    let is_removal = value.is_empty() && is_load_option(key);
    if worker_key.is_some() || TUNING_KEYS.contains(&key) || is_restricted_key(key) || is_removal {
        return check_value(key, value)
            .map_err(|expected| BadInput(format!("`{NAME}.{key}: {value}` is not valid: give {expected}")));
    }
    Err(BadInput::unknown(&format!("option of {NAME}"), key, TUNING_KEYS))
}

/// The error says which values the connector takes. An empty value removes the property.
pub(super) fn check_value(key: &str, value: &str) -> Result<(), String> {
    let choices: &[&str] = match key {
        _ if value.is_empty() || value.contains("${") => return Ok(()),
        "buffer.count.records" | "buffer.flush.time" | "buffer.size.bytes" | "tasks.max" => {
            return check_number(value, 1);
        }
        "max.retries" | "retry.interval.ms" => return check_number(value, 0),
        "auto.redirect" | "enable.2pc" | "enable.combine.flush" | "enable.delete" => &["true", "false"],
        "converter.mode" => &["normal", "debezium_ingestion"],
        "debezium.schema.evolution" => &["none", "basic"],
        "delivery.guarantee" => &["at_least_once", "exactly_once"],
        _ => return Ok(()),
    };
    let is_choice = choices.iter().any(|choice| choice.eq_ignore_ascii_case(value));
    if is_choice { Ok(()) } else { Err(choices.join(" or ")) }
}

fn check_number(value: &str, minimum: u32) -> Result<(), String> {
    match value.parse::<u32>() {
        Ok(number) if number >= minimum => Ok(()),
        _ => Err(format!("a whole number of at least {minimum}")),
    }
}

/// Whether a run takes the property only with certain values, or not at all.
fn is_restricted_key(key: &str) -> bool {
    CONVERTER_KEYS.contains(&key) || ["transforms", "load.model", "record.tablename.field"].contains(&key)
}

/// Rejects a property with which the rows in Doris could not be checked against the source's.
pub(super) fn check_verifiable(properties: &Properties) -> Result<(), BadInput> {
    const STRING_CONVERTER: &str = "org.apache.kafka.connect.storage.StringConverter";
    for (key, value) in properties {
        let reason = match key.as_str() {
            _ if CONVERTER_KEYS.contains(&key.as_str()) && value != JSON_CONVERTER && value != STRING_CONVERTER => {
                "a run's messages are JSON"
            }
            "transforms" => "a transform changes the messages in ways that the check cannot follow",
            "load.model" if !value.eq_ignore_ascii_case("stream_load") => "it needs the file's own object store",
            "record.tablename.field" => "each message would choose its own table",
            _ => continue,
        };
        return Err(BadInput(format!(
            "`{key}` cannot be tested, because {reason}; `--set {NAME}.{key}=` leaves it out"
        )));
    }
    Ok(())
}
