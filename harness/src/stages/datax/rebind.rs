//! Builds the run's copy of the user's job. It gets only the keys that are listed here, so it names no other server.

use cdcbench_checker::TableName;
use cdcbench_reports::history::{Override, OverrideKind};
use serde_json::{Value, json};

use super::connections::{Connections, ReaderPlugin};
use super::file::{JobFile, JobItem, ReaderConnection, format_value, list_entries, list_texts};
use super::settings::{LOAD_PROPERTIES, apply_settings, read_settings};
use super::statements::{WriterAction, WriterStatement};
use crate::input::BadInput;
use crate::introspect::quote_table;
use crate::stages::adapter::{BindRequest, TargetTable};
use crate::stages::overrides::{BINDING_REASON, REQUESTED_REASON, build_override};

const LEFT_OUT_REASON: &str = "it may refer to the file's own servers, or DataX does not read it";
const JOB_KEYS: &[&str] = &[
    "common.column.dateFormat",
    "common.column.datetimeFormat",
    "common.column.encoding",
    "common.column.extraFormats",
    "common.column.timeFormat",
    "common.column.timeZone",
    "core.container.job.sleepInterval",
    "core.container.taskGroup.channel",
    "core.transport.channel.byteCapacity",
    "core.transport.channel.capacity",
    "core.transport.channel.speed.byte",
    "core.transport.channel.speed.record",
    "job.setting.errorLimit.percentage",
    "job.setting.errorLimit.record",
    "job.setting.speed.byte",
    "job.setting.speed.channel",
    "job.setting.speed.record",
];
const READER_KEYS: &[&str] = &[
    "column",
    "driverVersion",
    "fetchSize",
    "mandatoryEncoding",
    "splitFactor",
    "splitPk",
    "where",
];
pub(super) const WRITER_KEYS: &[&str] = &[
    "batchSize",
    "column",
    "flushInterval",
    "flushQueueLength",
    "maxBatchRows",
];
pub(super) const CONNECTION_KEYS: &[&str] = &["connection", "labelPrefix", "loadUrl", "password", "username"];
/// These are rebuilt from their parsed form.
pub(super) const REBUILT_WRITER_KEYS: &[&str] = &["loadProps", "postSql", "preSql"];
const URL_PARAMETERS: &[&str] = &[
    "characterEncoding",
    "connectionTimeZone",
    "connectTimeout",
    "currentSchema",
    "forceConnectionTimeZoneToSession",
    "serverTimezone",
    "socketTimeout",
    "tinyInt1isBit",
    "useCursorFetch",
    "useUnicode",
    "yearIsDateType",
    "zeroDateTimeBehavior",
];

pub(super) struct ReboundJob {
    pub job: Value,
    pub overrides: Vec<Override>,
    pub notes: Vec<String>,
    /// Those that the job loads and swaps in, and does not create.
    pub staging_tables: Vec<TargetTable>,
}

struct Rebinder<'a> {
    request: &'a BindRequest<'a>,
    connections: &'a Connections,
    overrides: Vec<Override>,
}

pub(super) fn rebind_job(
    file: &JobFile,
    request: &BindRequest,
    connections: &Connections,
) -> Result<ReboundJob, BadInput> {
    let mut rebinder = Rebinder {
        request,
        connections,
        overrides: Vec::new(),
    };
    let mut job = json!({});
    rebinder.copy_job_keys(&file.document, &[], &mut job);
    let documents = list_entries(&file.document["job"]["content"]);
    let mut items = Vec::new();
    for (item, document) in file.items.iter().zip(documents) {
        let reader = rebinder.rebind_reader(item, &document["reader"]["parameter"]);
        let writer = rebinder.rebind_writer(item, &document["writer"]["parameter"]);
        items.push(json!({"reader": reader, "writer": writer}));
    }
    job["job"]["content"] = items.into();
    apply_settings(&mut job, request.requested);
    if let Some(name) = find_variable_name(&job.to_string()) {
        return Err(BadInput(format!(
            "{}: the run has no value for the variable `${{{name}}}`; write its value in the file",
            file.origin
        )));
    }
    let file_settings = read_settings(&file.document);
    for (name, value) in request
        .requested
        .iter()
        .filter(|(name, _)| file_settings.contains_key(*name))
    {
        let values = [Some(file_settings[name].clone()), Some(value.clone())];
        rebinder.add_override(name, values, OverrideKind::Requested, REQUESTED_REASON);
    }
    Ok(ReboundJob {
        job,
        overrides: rebinder.overrides,
        notes: describe_unloaded_columns(file, request),
        staging_tables: list_staging_tables(file, request),
    })
}

fn find_variable_name(job_text: &str) -> Option<&str> {
    let (_, remainder) = job_text.split_once("${")?;
    remainder.split(['}', '"']).next()
}

impl Rebinder<'_> {
    fn add_override(&mut self, key: &str, values: [Option<String>; 2], kind: OverrideKind, reason: &str) {
        if self.overrides.iter().all(|known| known.key != key) {
            self.overrides.push(build_override(key, values, kind, reason));
        }
    }

    /// The value of an object or an array is not shown, since it can hold a password.
    fn record_omission(&mut self, key: &str, value: &Value) {
        let is_scalar = !value.is_object() && !value.is_array();
        let shown_value = if is_scalar {
            format_value(value)
        } else {
            "...".to_owned()
        };
        self.add_override(key, [Some(shown_value), None], OverrideKind::Behavior, LEFT_OUT_REASON);
    }

    /// Copies what lies outside `job.content`. `path` leads to `value`.
    fn copy_job_keys(&mut self, value: &Value, path: &[&str], job: &mut Value) {
        let key = path.join(".");
        let is_plain_path = path.iter().all(|part| !part.contains('.'));
        if is_plain_path && JOB_KEYS.contains(&key.as_str()) {
            *path.iter().fold(job, |object, part| &mut object[part]) = value.clone();
        } else if let Some(object) = value.as_object() {
            for (name, child) in object {
                self.copy_job_keys(child, &[path, &[name.as_str()]].concat(), job);
            }
        } else if key != "job.content" {
            self.record_omission(&key, value);
        }
    }

    /// Copies `kept_keys` from the file's `parameters` to those of `plugin`.
    fn copy_parameters(&mut self, role: &str, parameters: &Value, kept_keys: &[&str], plugin: &mut Value) {
        for (name, value) in parameters.as_object().into_iter().flatten() {
            let key = format!("{role}.{name}");
            let is_rebuilt = role == "writer" && REBUILT_WRITER_KEYS.contains(&name.as_str());
            if kept_keys.contains(&name.as_str()) {
                plugin["parameter"][name] = value.clone();
            } else if CONNECTION_KEYS.contains(&name.as_str()) {
                self.add_override(&key, [None, None], OverrideKind::Binding, BINDING_REASON);
            } else if !is_rebuilt {
                self.record_omission(&key, value);
            }
        }
    }

    fn rebind_reader(&mut self, item: &JobItem, parameters: &Value) -> Value {
        let rebind = |connection| self.rebind_connection(item.plugin, connection);
        let connections = item.connections.iter().map(rebind).collect();
        let mut reader = self.connections.build_reader(item.plugin, connections);
        self.copy_parameters("reader", parameters, READER_KEYS, &mut reader);
        reader
    }

    fn rebind_connection(&mut self, plugin: ReaderPlugin, connection: &ReaderConnection) -> Value {
        let mut parameters = Vec::new();
        for (name, value) in &connection.url.parameters {
            if URL_PARAMETERS.contains(&name.as_str()) {
                parameters.push(format!("{name}={value}"));
            } else {
                self.record_omission(&format!("reader.jdbcUrl.{name}"), &value.as_str().into());
            }
        }
        let database = self.request.binding.namespace.main_database();
        let url = self.connections.format_source_url(plugin, &database, parameters);
        if connection.queries.is_empty() {
            let tables = Vec::from_iter(connection.tables.iter().map(|table| self.format_source_table(table)));
            return json!({"jdbcUrl": [url], "table": tables});
        }
        let queries = connection.queries.iter();
        let queries = Vec::from_iter(queries.map(|query| query.format_rebound(self.format_source_table(&query.table))));
        json!({"jdbcUrl": [url], "querySql": queries})
    }

    /// The run's own database stands in for one that the scenario does not have, unless the scenario names its own.
    fn format_source_table(&self, table: &TableName) -> String {
        let binding = self.request.binding;
        let namespace = &binding.namespace;
        let schema = if binding.source.engine.has_nested_schemas() {
            table.schema.clone()
        } else if namespace.declared {
            format!("{}{}", namespace.prefix, table.schema)
        } else {
            namespace.main_database()
        };
        quote_table(binding.source.engine, &TableName::new(schema, &table.name))
    }

    fn rebind_writer(&mut self, item: &JobItem, parameters: &Value) -> Value {
        let request = self.request;
        let loaded_table = request.rebind_target_name(&item.loaded_table);
        let mut writer = self.connections.build_writer(&loaded_table);
        self.copy_parameters("writer", parameters, WRITER_KEYS, &mut writer);
        for (name, value) in parameters["loadProps"].as_object().into_iter().flatten() {
            if LOAD_PROPERTIES.contains(&name.as_str()) {
                writer["parameter"]["loadProps"][name] = value.clone();
            } else {
                self.record_omission(&format!("writer.loadProps.{name}"), value);
            }
        }
        let format_statement =
            |statement: &WriterStatement| statement.format_rebound(|name| request.rebind_target_name(name));
        for (key, statements) in [("preSql", &item.pre_statements), ("postSql", &item.post_statements)] {
            if !statements.is_empty() {
                writer["parameter"][key] = statements.iter().map(format_statement).collect();
            }
        }
        writer
    }
}

fn find_target_table<'a>(file: &JobFile, item: &JobItem, request: &'a BindRequest) -> Option<&'a TargetTable> {
    request.find_table(&request.rebind_target_name(file.find_final_table(&item.loaded_table)))
}

fn list_staging_tables(file: &JobFile, request: &BindRequest) -> Vec<TargetTable> {
    let mut tables = Vec::new();
    for item in &file.items {
        let is_staging = *file.find_final_table(&item.loaded_table) != item.loaded_table;
        let mut statements = file.items.iter().flat_map(|item| &item.pre_statements);
        let is_created = statements
            .any(|statement| statement.action == WriterAction::Create && statement.table == item.loaded_table);
        if let Some(target) = find_target_table(file, item, request).filter(|_| is_staging && !is_created) {
            tables.push(TargetTable {
                name: request.rebind_target_name(&item.loaded_table),
                ..target.clone()
            });
        }
    }
    tables
}

fn describe_unloaded_columns(file: &JobFile, request: &BindRequest) -> Vec<String> {
    let mut notes = Vec::new();
    for (item, document) in file.items.iter().zip(list_entries(&file.document["job"]["content"])) {
        let loaded_names = list_texts(&document["writer"]["parameter"]["column"]);
        let is_loaded = |name: &str| {
            let mut entries = loaded_names.iter().map(|entry| entry.trim_matches('`'));
            entries.any(|entry| entry == "*" || entry.eq_ignore_ascii_case(name))
        };
        let columns = find_target_table(file, item, request)
            .into_iter()
            .flat_map(|table| &table.columns);
        let names = columns.map(|column| column.source.name.as_str());
        let unloaded_names = Vec::from_iter(names.filter(|name| !is_loaded(name)));
        if !unloaded_names.is_empty() {
            notes.push(format!(
                "The job does not load {} into {}. Every column is expected, unless a `transform` in the scenario's \
                 `pipeline` block projects fewer.",
                unloaded_names.join(", "),
                item.loaded_table
            ));
        }
    }
    notes
}
