//! Makes the copy of a user's script that a run submits.

use std::collections::BTreeSet;

use cdcbench_checker::TableName;
use cdcbench_reports::history::{Override, OverrideKind};
use indexmap::IndexSet;

use super::BoundScript;
use super::doris_table::plan_target;
use super::job_script::{JobStatement, quote_name};
use super::script::{Declaration, Script};
use super::settings::{ScriptSettings, TIME_ZONE_KEY, find_job_setting, is_planner_option};
use super::source_binder::SourceBinder;
use super::source_options::{
    DISCOVERY_INTERVAL, DISCOVERY_INTERVAL_KEY, OptionKind, PLUGIN_KEY, STARTUP_MODE_KEY, SourceKind, TablePattern,
    format_alternatives, matches_name,
};
use super::table::{DORIS_CONNECTOR, FlinkTable, TABLE_IDENTIFIER_KEY};
use crate::input::BadInput;
use crate::model::KafkaLink;
use crate::stages::adapter::{BindRequest, Settings};
use crate::stages::edited_properties::FOREIGN_REASON;
use crate::stages::flink::FlinkSettings;
use crate::stages::flink_doris::DorisSinkOptions;
use crate::stages::overrides::{BINDING_REASON, REQUESTED_REASON, build_override};
use crate::stages::pipeline_file::is_portable_property;

const LABEL_PREFIX_KEY: &str = "sink.label-prefix";
const POSITION_MODES: [&str; 4] = ["specific-offset", "specific-offsets", "timestamp", "committed-offset"];

struct Rebinder<'a> {
    script: &'a Script,
    request: &'a BindRequest<'a>,
    settings: &'a ScriptSettings,
    binder: SourceBinder<'a>,
    /// The file's, so that sinks share a prefix in the run if they do in the file.
    label_prefixes: IndexSet<Option<&'a str>>,
    bound: BoundScript,
}

pub(super) fn rebind_script(
    script: &Script,
    request: &BindRequest,
    settings: &ScriptSettings,
) -> Result<BoundScript, BadInput> {
    let mut rebinder = Rebinder {
        script,
        request,
        settings,
        binder: SourceBinder::new(request.binding),
        label_prefixes: IndexSet::new(),
        bound: BoundScript::default(),
    };
    rebinder.rebind_session_options();
    for declaration in &script.declarations {
        let statement = rebinder.rebind_declaration(declaration)?;
        rebinder.bound.script.statements.push(statement);
    }
    let mut bound = rebinder.bound;
    bound.script.inserts = script.inserts.iter().map(|insert| insert.text.clone()).collect();
    for statement in &script.skipped_statements {
        let key = format!("{} (line {})", statement.keywords, statement.line);
        let reason = "a run submits only the job, with the connectors in FLINK_HOME/lib";
        let skipped = build_override(&key, [None, None], OverrideKind::Behavior, reason);
        bound.overrides.push(skipped);
    }
    if script.inserts.len() > 1 {
        let note = "the script's INSERT statements run as one statement set, and so as one job";
        bound.notes.push(note.to_owned());
    }
    Ok(bound)
}

impl<'a> Rebinder<'a> {
    fn rebind_session_options(&mut self) {
        let file_options = &self.script.session_options;
        let mut options = file_options.clone();
        options.retain(|key, _| is_planner_option(key));
        options.extend(self.settings.session.clone());
        options.insert(TIME_ZONE_KEY.into(), self.request.get_time_zone());
        let flink_settings = self.settings.flink.list_settings();
        for (key, file_value) in file_options {
            let run_value = match find_job_setting(key) {
                Some(setting) if FlinkSettings::is_given(self.request.document, &setting) => {
                    flink_settings.get(&setting)
                }
                Some(_) => continue,
                None => options.get(key),
            };
            let (kind, reason) = match run_value {
                Some(value) if value == file_value => continue,
                Some(_) if key == TIME_ZONE_KEY => (OverrideKind::Behavior, "rows are checked in `local-time-zone`"),
                Some(_) => (OverrideKind::Requested, REQUESTED_REASON),
                None => (OverrideKind::Behavior, "the run's cluster and client have their own"),
            };
            let values = [Some(file_value.clone()), run_value.cloned()];
            self.bound.overrides.push(build_override(key, values, kind, reason));
        }
        self.bound.script.session_options = options;
    }

    fn rebind_declaration(&mut self, declaration: &'a Declaration) -> Result<JobStatement, BadInput> {
        let table = match declaration {
            Declaration::Table(table) => table,
            Declaration::View { text, .. } => return Ok(JobStatement::Text(text.clone())),
            Declaration::Database { name, is_selected } => {
                let mut text = format!("CREATE DATABASE IF NOT EXISTS {}", quote_name(name));
                if *is_selected {
                    text += &format!(";\nUSE {}", quote_name(name));
                }
                return Ok(JobStatement::Text(text));
            }
        };
        let (connector, rebound) = match table.get_source_kind() {
            Some(kind) => (kind.get_name(), self.rebind_source(table, kind)),
            None => (DORIS_CONNECTOR, self.rebind_sink(table)),
        };
        let (options, overrides) = rebound.map_err(|error| BadInput(format!("line {}: {error}", table.line)))?;
        for mut entry in overrides {
            entry.key = format!("{}.{}", table.name, entry.key);
            self.bound.overrides.push(entry);
        }
        Ok(JobStatement::Table {
            head: table.head.clone(),
            connector,
            options,
        })
    }

    fn rebind_sink(&mut self, table: &'a FlinkTable) -> Result<(Settings, Vec<Override>), BadInput> {
        let target = table.find_target();
        let target = target.ok_or_else(|| BadInput(format!("'{TABLE_IDENTIFIER_KEY}' must be DATABASE.TABLE")))?;
        let target = self.request.rebind_target_name(&target);
        let binding = self.request.binding;
        let mut sink = DorisSinkOptions(table.options.clone()).rebind(binding, &self.settings.sink)?;
        let (prefix_index, _) = self.label_prefixes.insert_full(table.get_option(LABEL_PREFIX_KEY));
        let options = &mut sink.options.0;
        options.insert(TABLE_IDENTIFIER_KEY.into(), target.to_string());
        options.insert(
            LABEL_PREFIX_KEY.into(),
            format!("{}_{prefix_index}", binding.label_prefix),
        );

        if let Some(definition) = self.script.find_doris_table(table) {
            let statements = definition.rebind(self.request, &mut self.bound.overrides)?;
            self.bound.target_statements.extend(statements);
        } else if let Some(planned) = self.request.find_table(&target) {
            self.bound.tables_to_create.push(plan_target(table, planned));
        }
        self.bound.sinks.push(sink.options.clone());
        Ok((sink.options.0, sink.overrides))
    }

    fn rebind_source(&mut self, table: &FlinkTable, kind: SourceKind) -> Result<(Settings, Vec<Override>), BadInput> {
        let mut options = Settings::new();
        for (key, value) in &table.options {
            let is_kept = match kind.classify_option(key)? {
                OptionKind::Binding => false,
                OptionKind::Portable => true,
                OptionKind::Property => {
                    reject_row_filter(key)?;
                    is_portable_property(key, value)
                }
            };
            options.extend(is_kept.then(|| (key.clone(), value.clone())));
        }
        if let Some(mode) = options.get_mut(STARTUP_MODE_KEY)
            && POSITION_MODES.contains(&mode.to_lowercase().as_str())
        {
            *mode = if kind == SourceKind::Kafka {
                "earliest-offset"
            } else {
                "initial"
            }
            .to_owned();
        }
        let request = self.request;
        let connection = match &request.binding.kafka {
            Some(kafka) => {
                options
                    .entry(DISCOVERY_INTERVAL_KEY.into())
                    .or_insert(DISCOVERY_INTERVAL.into());
                self.bind_topics(table, kafka)?
            }
            None => {
                if kind == SourceKind::PostgresCdc {
                    options.insert(PLUGIN_KEY.into(), "pgoutput".into());
                }
                self.bind_database(table)?
            }
        };
        let requested = self.settings.list_source_options(kind);
        let added_options = [self.settings.list_trust_options(kind), requested.clone()];
        options.extend(added_options.into_iter().flatten().chain(connection.clone()));

        let mut overrides = Vec::new();
        if let Some(pattern) = table.find_table_pattern().filter(|_| self.substitutes_databases()) {
            let values = [
                Some(pattern.schema),
                Some(request.binding.namespace.databases.join(",")),
            ];
            let reason = "the scenario does not have that database";
            overrides.push(build_override("database", values, OverrideKind::Behavior, reason));
        }
        for key in BTreeSet::from_iter(table.options.keys().chain(options.keys())) {
            let values = [table.options.get(key).cloned(), options.get(key).cloned()];
            let is_binding = connection.contains_key(key) || kind.classify_option(key)? == OptionKind::Binding;
            let (override_kind, reason) = match key.as_str() {
                _ if requested.contains_key(key) => (OverrideKind::Requested, REQUESTED_REASON),
                _ if values[0] == values[1] || (is_binding && values[0].is_none()) => continue,
                _ if is_binding => (OverrideKind::Binding, BINDING_REASON),
                STARTUP_MODE_KEY => (OverrideKind::Behavior, "it is a position in another server"),
                DISCOVERY_INTERVAL_KEY => (OverrideKind::Behavior, "the run's topics may not exist yet"),
                _ if values[1].is_some() => (OverrideKind::Behavior, "the run's source needs it"),
                _ => (OverrideKind::Behavior, FOREIGN_REASON),
            };
            overrides.push(build_override(key, values, override_kind, reason));
        }
        Ok((options, overrides))
    }

    /// The run's range is as wide as the file's, so that one which is too narrow fails here too.
    fn bind_database(&mut self, table: &FlinkTable) -> Result<Settings, BadInput> {
        let pattern = self.rebind_pattern(table);
        let pattern = pattern.ok_or_else(|| BadInput::new("this table's options do not name the source's tables"))?;
        let parallelism = self.settings.get_parallelism();
        let id_count = table
            .find_server_ids()
            .map(|(first, last)| last.saturating_sub(first).saturating_add(1));
        self.binder
            .bind_database(&pattern, id_count.unwrap_or(parallelism).min(parallelism))
    }

    fn bind_topics(&mut self, table: &FlinkTable, kafka: &KafkaLink) -> Result<Settings, BadInput> {
        let format = kafka.format.get_name();
        if table.get_format_option("format") != Some(format) {
            return Err(BadInput(format!(
                "the capture stage writes {format}, so 'format' must be that"
            )));
        }
        let source = &self.request.binding.source;
        let tables: Vec<&TableName> = match self.rebind_pattern(table) {
            Some(pattern) => {
                let is_match = |name: &&TableName| {
                    matches_name(&pattern.schema, &name.schema) && matches_name(&pattern.table, &name.name)
                };
                source.tables.iter().filter(is_match).collect()
            }
            None if self.script.list_sources().count() == 1 => {
                let is_sink_target = |name: &TableName| {
                    let mut targets = self.script.list_sinks().filter_map(FlinkTable::find_target);
                    targets.any(|target| self.request.rebind_target_name(&target) == *name)
                };
                let targets = self.request.tables.iter().filter(|table| is_sink_target(&table.name));
                targets
                    .flat_map(|table| &table.sources)
                    .map(|source| &source.name)
                    .collect()
            }
            None => {
                return Err(BadInput::new(
                    "the script has several Kafka tables, and this one's options do not name its source table; write its \
                     'topic' as PREFIX.DATABASE.TABLE, or give 'canal-json.database.include' and \
                     'canal-json.table.include'",
                ));
            }
        };
        Ok(self.binder.bind_topics(kafka, &tables))
    }

    fn rebind_pattern(&self, table: &FlinkTable) -> Option<TablePattern> {
        let binding = self.request.binding;
        let mut pattern = table.find_table_pattern()?;
        if self.substitutes_databases() {
            pattern.schema = format_alternatives(binding.namespace.qualified());
        } else if !binding.source.engine.has_nested_schemas() {
            pattern.schema = format!("{}({})", binding.namespace.prefix, pattern.schema);
        }
        Some(pattern)
    }

    /// As for a pipeline file, the run's databases stand in for the script's if it names none of them.
    fn substitutes_databases(&self) -> bool {
        let binding = self.request.binding;
        let databases = &binding.namespace.databases;
        let is_in_run = |pattern: TablePattern| databases.iter().any(|name| matches_name(&pattern.schema, name));
        let mut patterns = self.script.list_sources().filter_map(FlinkTable::find_table_pattern);
        !binding.source.engine.has_nested_schemas() && !binding.namespace.declared && !patterns.any(is_in_run)
    }
}

/// Such a property names the user's own tables, and a copy without it could pass where the script loses data.
pub(super) fn reject_row_filter(key: &str) -> Result<(), BadInput> {
    const PREFIXES: [&str; 6] = [
        "debezium.column.include.list",
        "debezium.column.exclude.list",
        "debezium.column.mask.",
        "debezium.column.truncate.",
        "debezium.table.exclude.list",
        "debezium.snapshot.select.statement.overrides",
    ];
    if PREFIXES.iter().any(|prefix| key.starts_with(prefix)) {
        return Err(BadInput(format!(
            "'{key}' removes or changes data in a way that the run cannot check; do that in the INSERT instead"
        )));
    }
    Ok(())
}
