//! Makes the copy of the job's properties that a run submits. It names no server but the run's own.

use cdcbench_pipeline_config::units::parse_duration;
use cdcbench_reports::history::{Override, OverrideKind, Rule};

use super::NAME;
use super::job_file::{
    JobFile, Route, TABLE_PLACEHOLDER, add_job_defaults, list_requested_properties, list_routes, select_properties,
};
use super::keys::{DEAD_LETTER_TOPIC, KeyKind, START_TIME, TABLE_PROPERTY_PREFIX, classify_key};
use crate::input::BadInput;
use crate::model::{Binding, KafkaClient, KafkaLink, MessageFeature, MessageFormat};
use crate::stages::adapter::{BindRequest, Settings};
use crate::stages::flink_doris::DorisSinkOptions;
use crate::stages::overrides::{BINDING_REASON, REQUESTED_REASON, build_override};
use crate::stages::pipeline_file::{Document, split_pattern};

const RENAMED_REASON: &str = "the run has its own databases, or the scenario gives it";

pub(super) struct ReboundJob {
    pub properties: Settings,
    pub sink: DorisSinkOptions,
    pub overrides: Vec<Override>,
    pub notes: Vec<String>,
}

impl JobFile {
    /// `flink_settings` are the run's. The cluster has them, so the copy does not.
    pub fn rebind(&self, request: &BindRequest, flink_settings: &Settings) -> Result<ReboundJob, BadInput> {
        let kafka = find_supported_kafka(request)?;
        let requested = list_requested_properties(request.requested, request.document);
        let file_sink = DorisSinkOptions(select_properties(&self.properties, KeyKind::Sink));
        let sink = file_sink.rebind(request.binding, &select_properties(&requested, KeyKind::Sink))?;
        let routes = Vec::from_iter(request.document.read_semantics().routes.iter().map(convert_rule));

        let mut properties = select_properties(&self.apply_settings(&requested), KeyKind::Source);
        properties.extend(list_source_properties(kafka, request.binding));
        properties.extend(list_pipeline_properties(request.document, kafka));
        properties.extend(sink.options.0.clone());
        for (number, route) in (1..).zip(&routes) {
            properties.insert(format!("route.{number:03}.source-table"), route.source_table.clone());
            properties.insert(format!("route.{number:03}.sink-table"), route.sink_table.clone());
        }

        let mut overrides = Vec::new();
        if self.is_users() {
            let run_values = Settings::from_iter(properties.clone().into_iter().chain(flink_settings.clone()));
            overrides.extend(self.find_overrides(&run_values, &requested, request.binding));
            overrides.extend(compare_routes(
                &list_routes(&self.properties)?,
                &routes,
                request.binding,
            ));
            overrides.extend(sink.overrides);
        }
        let sink = add_job_defaults(sink.options.0);
        let notes = sink.inspect_unused_batch_options().map(|mistake| mistake.text);
        Ok(ReboundJob {
            properties,
            sink,
            overrides,
            notes: Vec::from_iter(notes),
        })
    }

    /// Compares the run's values with the file's, so that no edit can go unlisted.
    fn find_overrides(&self, run_values: &Settings, requested: &Settings, binding: &Binding) -> Vec<Override> {
        let compare_property = |key: &String| {
            let file_value = self.properties.get(key);
            let run_value = run_values.get(key);
            let is_equivalent = is_equivalent_value(file_value?, run_value);
            let is_only_prefixed = run_value.is_some_and(|value| Some(&binding.namespace.plain(value)) == file_value);
            let (kind, reason) = match classify_key(key, file_value?) {
                _ if is_equivalent => return None,
                KeyKind::Sink | KeyKind::Route | KeyKind::Unknown => return None,
                _ if requested.contains_key(key) => (OverrideKind::Requested, REQUESTED_REASON),
                _ if key == START_TIME => (OverrideKind::Behavior, "the run's topics are read from their start"),
                _ if key == "value.format" => (OverrideKind::Behavior, "the capture stage decides it"),
                KeyKind::Binding => (OverrideKind::Binding, BINDING_REASON),
                KeyKind::Pipeline if is_only_prefixed || key == DEAD_LETTER_TOPIC => {
                    (OverrideKind::Binding, BINDING_REASON)
                }
                KeyKind::Pipeline if key.starts_with("tables") => (OverrideKind::Behavior, RENAMED_REASON),
                KeyKind::Pipeline | KeyKind::Flink | KeyKind::Source => (OverrideKind::Requested, REQUESTED_REASON),
                KeyKind::Foreign => (OverrideKind::Behavior, "it may refer to the file's own servers"),
            };
            Some(build_override(
                key,
                [file_value.cloned(), run_value.cloned()],
                kind,
                reason,
            ))
        };
        self.properties.keys().filter_map(compare_property).collect()
    }
}

/// A run spells durations and flags in its own way.
fn is_equivalent_value(file_value: &str, run_value: Option<&String>) -> bool {
    run_value.is_some_and(|run_value| {
        let is_same_duration =
            parse_duration(file_value).is_ok_and(|duration| parse_duration(run_value) == Ok(duration));
        is_same_duration || file_value.eq_ignore_ascii_case(run_value)
    })
}

fn find_supported_kafka<'a>(request: &BindRequest<'a>) -> Result<&'a KafkaLink, BadInput> {
    let binding = request.binding;
    let kafka = binding.kafka.as_ref();
    let kafka = kafka.ok_or_else(|| BadInput(format!("{NAME} needs Kafka, which this run does not have")))?;
    if kafka.format == MessageFormat::DebeziumJson {
        kafka.require_feature(MessageFeature::Schemas, NAME)?;
    }
    let unsupported = if kafka.security.tls.is_some() || kafka.security.sasl.is_some() {
        "brokers that need TLS or SASL"
    } else if binding.server_index.is_some() {
        "several source servers"
    } else if !request.document.read_semantics().transforms.is_empty() {
        "a `transform`"
    } else if request
        .document
        .has_effective_value("table-id.include-database", "true")
    {
        "`table-id.include-database`"
    } else {
        return Ok(kafka);
    };
    Err(BadInput(format!("{NAME} cannot be run with {unsupported}")))
}

fn list_source_properties(kafka: &KafkaLink, binding: &Binding) -> [(String, String); 5] {
    let properties = [
        (
            "properties.bootstrap.servers",
            kafka.format_bootstrap_servers(KafkaClient::Apply),
        ),
        ("properties.group.id", kafka.get_group_id()),
        ("server-time-zone", binding.source.time_zone.clone()),
        ("topic-pattern", kafka.get_topic_pattern()),
        ("value.format", kafka.format.get_name().to_owned()),
    ];
    properties.map(|(key, value)| (key.to_owned(), value))
}

/// `document` has the file's values, under the scenario's, in the run's names.
fn list_pipeline_properties(document: &Document, kafka: &KafkaLink) -> Settings {
    let mut properties = document.settings();
    properties
        .retain(|key, _| key.starts_with(TABLE_PROPERTY_PREFIX) || key == "local-time-zone" || key == "route-mode");
    for key in ["tables", "tables.exclude"] {
        properties.extend(
            document
                .get(key)
                .map(|pattern| (key.to_owned(), remove_catalog_names(&pattern))),
        );
    }
    if document.get(DEAD_LETTER_TOPIC).is_some() {
        properties.insert(DEAD_LETTER_TOPIC.to_owned(), kafka.get_dead_letter_topic());
    }
    properties
}

/// The job names a PostgreSQL table by its schema, without its database.
fn remove_catalog_names(pattern: &str) -> String {
    let shorten_entry = |entry| match split_pattern(entry, &['.'])[..] {
        [_, schema, table] => format!("{schema}.{table}"),
        _ => String::from(entry),
    };
    Vec::from_iter(split_pattern(pattern, &[',']).into_iter().map(shorten_entry)).join(",")
}

fn convert_rule(rule: &Rule) -> Route {
    let get_value = |key: &str| rule.get(key).cloned().unwrap_or_default();
    let sink_table = get_value("sink-table");
    Route {
        source_table: get_value("source-table"),
        sink_table: match rule.get("replace-symbol") {
            Some(symbol) => sink_table.replace(symbol, TABLE_PLACEHOLDER),
            None => sink_table,
        },
    }
}

fn compare_routes(file_routes: &[Route], run_routes: &[Route], binding: &Binding) -> Option<Override> {
    let format_route = |route: &Route| format!("{} -> {}", route.source_table, route.sink_table);
    let format_routes = |routes: &[Route]| Vec::from_iter(routes.iter().map(format_route)).join("; ");
    let file_value = Some(format_routes(file_routes)).filter(|text| !text.is_empty())?;
    let run_value = format_routes(run_routes);
    // From PostgreSQL, the run appends routes for the tables that the file's do not match.
    let (kind, reason) = if binding.namespace.plain(&run_value).starts_with(&file_value) {
        (OverrideKind::Binding, BINDING_REASON)
    } else {
        (OverrideKind::Behavior, RENAMED_REASON)
    };
    Some(build_override(
        "route",
        [Some(file_value), Some(run_value)],
        kind,
        reason,
    ))
}
