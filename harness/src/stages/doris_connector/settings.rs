//! The settings of the connector and its worker, apart from servers and tables.

use std::time::Duration;

use super::file::SinkFile;
use super::keys::{
    COMPRESSION_KEY, FLUSH_TIME_KEY, SCHEMAS_KEY, TIME_ZONE_KEY, check_verifiable, find_removal_reason, is_binding_key,
};
use crate::input::BadInput;
use crate::stages::adapter::Settings;
use crate::stages::edited_properties::{EditedProperties, collect_properties};
use crate::stages::kafka_connect::{FLUSH_INTERVAL_KEY, JSON_CONVERTER, Properties, WORKER_DEFAULTS, WORKER_PREFIX};
use crate::stages::pipeline_file::Document;

const INTERVAL_OPTION: &str = "sink.buffer-flush.interval";
const ROWS_OPTION: &str = "sink.buffer-flush.max-rows";
const PARALLELISM_OPTION: &str = "parallelism";
pub(super) const TRANSLATED_OPTIONS: [&str; 3] = [INTERVAL_OPTION, ROWS_OPTION, PARALLELISM_OPTION];

const DEFAULT_FLUSH_SECONDS: u64 = 120;

/// For a run with no file of the user's.
const CONNECTOR_DEFAULTS: [(&str, &str); 9] = [
    ("converter.mode", "debezium_ingestion"),
    ("value.converter", JSON_CONVERTER),
    (SCHEMAS_KEY, "true"),
    ("value.converter.replace.null.with.default", "false"),
    ("enable.delete", "true"),
    ("debezium.schema.evolution", "basic"),
    ("sink.properties.strict_mode", "true"),
    (FLUSH_TIME_KEY, "1"),
    // A retry discards the buffer whose load failed. A task that fails starts again from its committed offsets.
    ("max.retries", "0"),
];

const CONSUMER_DEFAULTS: [(&str, &str); 4] = [
    // The capture stage creates each topic at its first row, with the run's partitions and message size.
    ("consumer.allow.auto.create.topics", "false"),
    ("consumer.metadata.max.age.ms", "500"),
    // A restarted worker gets its partitions only once the session of the killed one has expired.
    ("consumer.session.timeout.ms", "10000"),
    ("consumer.isolation.level", "read_committed"),
];

/// The connector's properties without their bindings.
pub(super) fn edit_properties(
    file: Option<&SinkFile>,
    requested: &Settings,
    document: &Document,
) -> Result<EditedProperties, BadInput> {
    let properties = file.map_or_else(|| list_defaults(document), |file| file.properties.clone());
    let mut connector_settings = translate_options(document);
    connector_settings.extend(requested.clone());
    connector_settings.retain(|key, _| !key.starts_with(WORKER_PREFIX));
    let compression = connector_settings
        .get(COMPRESSION_KEY)
        .or(properties.get(COMPRESSION_KEY));
    let is_compression_off = compression.is_some_and(String::is_empty);
    let mut edited = EditedProperties::new(properties, &connector_settings);
    check_verifiable(&edited.properties).map_err(|error| match file {
        Some(file) => BadInput(format!("{}: {error}", file.origin)),
        None => error,
    })?;
    edited.remove_foreign_properties(is_binding_key, find_removal_reason);
    // It is the only property for which an empty value differs from none.
    if is_compression_off {
        edited.insert(COMPRESSION_KEY, "");
    }
    Ok(edited)
}

fn list_defaults(document: &Document) -> Properties {
    let mut properties = collect_properties(CONNECTOR_DEFAULTS);
    // The connector writes an instant with its offset, and Doris converts that to the load's zone.
    let time_zone = document.get("local-time-zone").unwrap_or_else(|| "UTC".to_owned());
    properties.insert("database.time_zone".into(), time_zone.clone());
    properties.insert(TIME_ZONE_KEY.into(), time_zone);
    properties
}

fn translate_options(document: &Document) -> Properties {
    let mut properties = Properties::new();
    for (option, key) in [(ROWS_OPTION, "buffer.count.records"), (PARALLELISM_OPTION, "tasks.max")] {
        if let Some(value) = document.get(option).filter(|_| document.is_requested(option)) {
            properties.insert(key.into(), value);
        }
    }
    let interval = document.get_duration(INTERVAL_OPTION);
    if let Some(interval) = interval.filter(|_| document.is_requested(INTERVAL_OPTION)) {
        let seconds = interval.as_millis().div_ceil(1000).max(1);
        properties.insert(FLUSH_TIME_KEY.into(), seconds.to_string());
    }
    properties
}

pub(super) fn list_worker_settings(requested: &Settings) -> Properties {
    let mut settings = collect_properties(WORKER_DEFAULTS.into_iter().chain(CONSUMER_DEFAULTS));
    for (key, value) in requested {
        if let Some(worker_key) = key.strip_prefix(WORKER_PREFIX) {
            settings.insert(worker_key.to_owned(), value.clone());
        }
    }
    settings.retain(|_, value| !value.is_empty());
    settings
}

/// The connector's timer, and the worker's, which ends a poll of idle topics so that the first can run.
pub(super) fn read_timers(connector: &Properties, worker: &Properties) -> Option<[Duration; 2]> {
    const DEFAULT_COMMIT_MILLISECONDS: u64 = 60_000;
    let parse_number = |value: Option<&String>, default: u64| value.map_or(Some(default), |text| text.parse().ok());
    let flush_seconds = parse_number(connector.get(FLUSH_TIME_KEY), DEFAULT_FLUSH_SECONDS)?;
    let commit_milliseconds = parse_number(worker.get(FLUSH_INTERVAL_KEY), DEFAULT_COMMIT_MILLISECONDS)?;
    Some([
        Duration::from_secs(flush_seconds),
        Duration::from_millis(commit_milliseconds),
    ])
}
