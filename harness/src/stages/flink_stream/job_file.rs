//! The job's properties: the user's file, or the default.

use std::path::Path;

use cdcbench_pipeline_config::parse_document;
use serde_json::{Value, json};

use super::keys::{
    CHECKPOINT_INTERVAL, DEAD_LETTER_TOPIC, KeyKind, TABLE_PROPERTY_PREFIX, TRANSLATED_OPTIONS, classify_key,
    list_errors, parse_route_name,
};
use super::project_files;
use crate::input::{self, BadInput};
use crate::stages::adapter::{FileMapping, Settings};
use crate::stages::flink_doris::DorisSinkOptions;
use crate::stages::kafka_connect::{parse_properties, trim_and_register_values};
use crate::stages::pipeline_file::{Document, Overlay};

/// In a route's target, it stands for the source table's name.
pub(super) const TABLE_PLACEHOLDER: &str = "<>";

/// Two-phase commit makes rows visible at each checkpoint.
const DEFAULT_CHECKPOINT_INTERVAL: &str = "1s";

pub(super) struct JobFile {
    pub properties: Settings,
    /// The part that a pipeline file would hold. `None` for the default.
    overlay: Option<Overlay>,
}

pub(super) struct Route {
    pub source_table: String,
    pub sink_table: String,
}

impl JobFile {
    pub fn build_default() -> Self {
        Self {
            properties: Settings::from([(CHECKPOINT_INTERVAL.into(), DEFAULT_CHECKPOINT_INTERVAL.into())]),
            overlay: None,
        }
    }

    pub fn read(path: &Path) -> Result<Self, BadInput> {
        let text = input::read_text(path)?;
        Self::parse(&text).map_err(|error| BadInput(format!("{}: {error}", path.display())))
    }

    pub fn parse(text: &str) -> Result<Self, BadInput> {
        if project_files::recognizes(text) {
            return Err(BadInput::new(
                "give the job's properties file; a job of your own runs through a driver file",
            ));
        }
        let properties = parse_trimmed_properties(text)?;
        if let Some(error) = list_errors(&properties).into_iter().next() {
            return Err(error);
        }
        Ok(Self {
            overlay: Some(build_overlay(&properties)?),
            properties,
        })
    }

    pub fn is_users(&self) -> bool {
        self.overlay.is_some()
    }

    pub fn describe_mapping(&self) -> FileMapping {
        let overlay = self.overlay.clone().map(Box::new);
        overlay.map_or(FileMapping::NoFile, FileMapping::Overlay)
    }

    pub fn list_flink_settings(&self) -> Vec<(&str, &str)> {
        let properties = self
            .properties
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()));
        properties
            .filter(|(key, value)| classify_key(key, value) == KeyKind::Flink)
            .collect()
    }

    /// The settings of the source and the sink, with the job's and the connector's defaults.
    pub fn list_effective(&self, requested: &Settings, document: &Document) -> Settings {
        let properties = self.apply_settings(&list_requested_properties(requested, document));
        let sink = add_job_defaults(select_properties(&properties, KeyKind::Sink));
        let mut settings = select_properties(&properties, KeyKind::Source);
        settings.extend(sink.list_effective());
        settings
    }

    /// An empty value in `requested` removes the property.
    pub fn apply_settings(&self, requested: &Settings) -> Settings {
        let mut properties = self.properties.clone();
        properties.extend(requested.clone());
        properties.retain(|key, _| requested.get(key).is_none_or(|value| !value.is_empty()));
        properties
    }
}

pub(super) fn parse_trimmed_properties(text: &str) -> Result<Settings, BadInput> {
    let mut properties = parse_properties(text).map_err(BadInput)?;
    trim_and_register_values(&mut properties);
    Ok(properties)
}

pub(super) fn select_properties(properties: &Settings, kind: KeyKind) -> Settings {
    let mut selected = properties.clone();
    selected.retain(|key, value| classify_key(key, value) == kind);
    selected
}

/// Those of `flink-stream.*` settings, and the sink's options that were set as options of a pipeline file.
pub(super) fn list_requested_properties(requested: &Settings, document: &Document) -> Settings {
    let requested_options = TRANSLATED_OPTIONS.iter().filter(|key| document.is_requested(key));
    let options = requested_options.filter_map(|key| Some((key.to_string(), document.get(key)?)));
    let mut properties = select_properties(&options.collect(), KeyKind::Sink);
    properties.extend(requested.clone());
    properties
}

/// Where the job's defaults differ from the connector's.
pub(super) fn add_job_defaults(options: Settings) -> DorisSinkOptions {
    let mut sink = DorisSinkOptions(options);
    let uses_two_phase_commit = !sink.is_batch_mode();
    let defaults = [
        ("sink.enable-2pc", uses_two_phase_commit.to_string()),
        ("sink.properties.format", "json".to_owned()),
        ("sink.properties.group_commit", "off_mode".to_owned()),
        ("sink.properties.strict_mode", "true".to_owned()),
    ];
    for (key, value) in defaults {
        sink.0.entry(key.to_owned()).or_insert(value);
    }
    sink
}

/// In the order of their keys, as the job applies them.
pub(super) fn list_routes(properties: &Settings) -> Result<Vec<Route>, BadInput> {
    let get_value = |key: String| {
        let value = properties.get(&key).cloned();
        value.ok_or_else(|| BadInput(format!("`{key}` is missing")))
    };
    let mut names = Vec::from_iter(properties.keys().filter_map(|key| parse_route_name(key)));
    names.dedup();
    let mut routes = Vec::new();
    for name in names {
        routes.push(Route {
            source_table: get_value(format!("route.{name}.source-table"))?,
            sink_table: get_value(format!("route.{name}.sink-table"))?,
        });
    }
    Ok(routes)
}

pub(super) fn build_overlay(properties: &Settings) -> Result<Overlay, BadInput> {
    let mut blocks = json!({"source": {}, "sink": {}, "pipeline": {}});
    for (key, value) in select_properties(properties, KeyKind::Pipeline) {
        let block = match key.as_str() {
            "tables" | "tables.exclude" => "source",
            _ if key == DEAD_LETTER_TOPIC || key.starts_with(TABLE_PROPERTY_PREFIX) => "sink",
            _ => "pipeline",
        };
        blocks[block][&key] = value.into();
    }
    let routes = list_routes(properties)?;
    if !routes.is_empty() {
        blocks["route"] = routes.iter().map(format_route).collect();
    }
    let overlay = parse_document(&blocks.to_string()).and_then(|tree| Overlay::read_partial(&tree));
    overlay.map_err(|error| BadInput::from_parse_error(error, "its tables and routes"))
}

fn format_route(route: &Route) -> Value {
    let mut rule = json!({"source-table": route.source_table, "sink-table": route.sink_table});
    if route.sink_table.contains(TABLE_PLACEHOLDER) {
        rule["replace-symbol"] = TABLE_PLACEHOLDER.into();
    }
    rule
}
