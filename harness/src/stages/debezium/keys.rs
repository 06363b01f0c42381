//! What a run does with each property of a connector.

use crate::input::BadInput;
use crate::stages::edited_properties::{FOREIGN_REASON, PROVIDER_REASON};
use crate::stages::kafka_connect::{CLASS_KEY, CONVERTER_KEYS, JSON_CONVERTER, Properties, list_items};
use crate::stages::pipeline_file::is_portable_property;

pub(super) const PARTITIONS_KEY: &str = "topic.creation.default.partitions";

/// Common properties whose values name no server.
const TUNING_KEYS: [&str; 41] = [
    "bigint.unsigned.handling.mode",
    "binary.handling.mode",
    "column.propagate.source.type",
    "database.exclude.list",
    "database.include.list",
    "datatype.propagate.source.type",
    "decimal.handling.mode",
    "errors.max.retries",
    "errors.tolerance",
    "header.converter",
    "heartbeat.interval.ms",
    "include.schema.changes",
    "include.unknown.datatypes",
    "key.converter",
    "key.converter.schemas.enable",
    "max.batch.size",
    "max.queue.size",
    "max.queue.size.in.bytes",
    "poll.interval.ms",
    "producer.override.acks",
    "producer.override.batch.size",
    "producer.override.compression.type",
    "producer.override.linger.ms",
    "producer.override.max.request.size",
    "provide.transaction.metadata",
    "replica.identity.autoset.values",
    "schema.exclude.list",
    "schema.include.list",
    "skipped.operations",
    "snapshot.fetch.size",
    "snapshot.max.threads",
    "snapshot.mode",
    "table.exclude.list",
    "table.include.list",
    "time.precision.mode",
    "tombstones.on.delete",
    "topic.creation.default.cleanup.policy",
    "topic.creation.default.compression.type",
    "value.converter",
    "value.converter.decimal.format",
    "value.converter.schemas.enable",
];

/// Whether a property names or secures a server, an account, a topic or a replication client.
pub(super) fn is_binding_key(key: &str) -> bool {
    const KEYS: [&str; 11] = [
        "name",
        CLASS_KEY,
        "database.hostname",
        "database.port",
        "database.dbname",
        "database.url",
        "slot.name",
        "publication.name",
        "offsets.storage.topic",
        "schema.history.internal",
        "topic.creation.default.replication.factor",
    ];
    const PREFIXES: [&str; 9] = [
        "database.server.",
        "database.ssl",
        "database.history",
        "driver.ssl",
        "schema.history.internal.admin.",
        "schema.history.internal.consumer.",
        "schema.history.internal.producer.",
        "schema.history.internal.file.",
        "schema.history.internal.kafka.topic",
    ];
    const SUFFIXES: [&str; 4] = ["bootstrap.servers", ".user", ".password", "security.protocol"];
    let names_topic = key.starts_with("topic.") && !key.starts_with("topic.creation.");
    let secures_client = key.contains(".override.") && (key.contains(".ssl.") || key.contains(".sasl."));
    KEYS.contains(&key)
        || PREFIXES.iter().any(|prefix| key.starts_with(prefix))
        || SUFFIXES.iter().any(|suffix| key.ends_with(suffix))
        || names_topic
        || secures_client
}

/// Why a property of the user's file that is no binding is left out, if it is.
pub(super) fn find_removal_reason(key: &str, value: &str) -> Option<&'static str> {
    let is_topic_group = key.starts_with("topic.creation.") && !key.starts_with("topic.creation.default.");
    if key.starts_with("transforms") || key.starts_with("predicates") || is_topic_group {
        Some("the run names its own topics")
    } else if value.contains("${") {
        Some(PROVIDER_REASON)
    } else if TUNING_KEYS.contains(&key) || is_portable_property(key, value) {
        None
    } else {
        Some(FOREIGN_REASON)
    }
}

/// Checks a `--set debezium.KEY`.
pub(super) fn check_settable(key: &str) -> Result<(), BadInput> {
    if key == PARTITIONS_KEY {
        return Err(BadInput(format!("set `kafka.partitions` in place of `debezium.{key}`")));
    }
    if is_binding_key(key) {
        return Err(BadInput(format!(
            "`debezium.{key}` cannot be set: the run fills it in from its own environment"
        )));
    }
    // Debezium ignores a property that it does not know, and has too many to list.
    let is_misspelling = |known_key: &&&str| strsim::damerau_levenshtein(key, known_key) == 1;
    match TUNING_KEYS.iter().find(is_misspelling) {
        Some(known_key) if !TUNING_KEYS.contains(&key) => Err(BadInput(format!(
            "unknown option `debezium.{key}`; the nearest is `debezium.{known_key}`"
        ))),
        _ => Ok(()),
    }
}

/// Rejects a property with which the rows in Doris could not be checked against the source's.
pub(super) fn check_verifiable(properties: &Properties) -> Result<(), BadInput> {
    for (key, value) in properties.iter().filter(|(_, value)| !value.is_empty()) {
        if let Some(reason) = find_rejection_reason(key, value, properties) {
            return Err(BadInput(format!(
                "`{key}` cannot be tested, because {reason}; `--set debezium.{key}=` leaves it out"
            )));
        }
    }
    Ok(())
}

fn find_rejection_reason(key: &str, value: &str, properties: &Properties) -> Option<&'static str> {
    const COLUMN_EDITS: [&str; 4] = ["column.include.", "column.exclude.", "column.mask.", "column.truncate."];
    match key {
        _ if COLUMN_EDITS.iter().any(|prefix| key.starts_with(prefix)) => {
            Some("it changes columns that the check reads from the source")
        }
        _ if CONVERTER_KEYS.contains(&key) && value != JSON_CONVERTER => {
            Some("a run reads only JsonConverter's messages")
        }
        "transforms" if !list_items(value).all(|alias| is_topic_router(alias, properties)) => Some(
            "a transform that does more than name topics changes the messages in ways that the check cannot follow",
        ),
        "converters" | "post.processors" => Some("it runs code whose results cannot be checked"),
        "message.key.columns" => Some("the check identifies rows by their primary keys"),
        "snapshot.include.collection.list" | "snapshot.select.statement.overrides" => {
            Some("it leaves rows out of the snapshot")
        }
        "snapshot.mode" if value.eq_ignore_ascii_case("initial_only") => Some("the connector would deliver no change"),
        "skipped.operations" if list_items(value).any(|operation| ["c", "u", "d"].contains(&operation)) => {
            Some("it leaves row changes out")
        }
        _ => None,
    }
}

fn is_topic_router(alias: &str, properties: &Properties) -> bool {
    const ROUTERS: [&str; 3] = ["RegexRouter", "ByLogicalTableRouter", "ToLogicalTopicRouter"];
    let class = properties.get(&format!("transforms.{alias}.type"));
    class.is_some_and(|class| ROUTERS.iter().any(|router| class.ends_with(router)))
}
