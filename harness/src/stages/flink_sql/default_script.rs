//! The script for a run with no file of the user's: one `INSERT` for each Doris table, all in one job.

use cdcbench_checker::TableName;

use super::NAME;
use super::column_types::{
    ColumnConversion, adapt_doris_type, convert_database_column, convert_message_column, format_sink_type,
};
use super::job_script::{JobScript, JobStatement, quote_name, quote_text};
use super::settings::ScriptSettings;
use super::source_binder::{SourceBinder, build_settings};
use super::source_options::{SourceKind, TablePattern, format_alternatives};
use super::table::{DORIS_CONNECTOR, TABLE_IDENTIFIER_KEY};
use super::{BoundScript, settings};
use crate::input::BadInput;
use crate::model::{KafkaLink, MessageFeature, MessageFormat, SourceTable};
use crate::stages::adapter::{BindRequest, SHARD_COLUMN, Settings, TargetColumn, TargetTable};
use crate::stages::flink_doris::DorisSinkOptions;

struct ScriptBuilder<'a> {
    request: &'a BindRequest<'a>,
    settings: &'a ScriptSettings,
    binder: SourceBinder<'a>,
    script: JobScript,
}

pub(super) fn build_script(request: &BindRequest, settings: &ScriptSettings) -> Result<BoundScript, BadInput> {
    if let Some(kafka) = &request.binding.kafka {
        check_features(kafka)?;
    }
    let sink = DorisSinkOptions(list_sink_options(request, settings));
    let sink = sink.rebind(request.binding, &Settings::new())?.options;
    let mut builder = ScriptBuilder {
        request,
        settings,
        binder: SourceBinder::new(request.binding),
        script: JobScript::default(),
    };
    builder.script.session_options = settings.list_default_session_options();
    let mut tables = Vec::from_iter(request.tables.iter().map(TargetTable::with_shard_column));
    if let Some(kafka) = &request.binding.kafka {
        for column in tables.iter_mut().flat_map(|table| &mut table.columns) {
            adapt_doris_type(column, kafka);
        }
    }
    for table in &tables {
        builder.add_table(table, &sink)?;
    }
    Ok(BoundScript {
        script: builder.script,
        sinks: vec![sink],
        tables_to_create: tables,
        ..BoundScript::default()
    })
}

fn check_features(kafka: &KafkaLink) -> Result<(), BadInput> {
    let consumer = format!("the default configuration of {NAME}");
    let alternatives = [
        [MessageFeature::NoSchemas, MessageFeature::Schemas],
        [MessageFeature::TextTemporals, MessageFeature::EpochTemporals],
    ];
    for [preferred, other] in alternatives {
        if !kafka.has_feature(preferred) {
            kafka.require_feature(other, &consumer)?;
        }
    }
    kafka.require_feature(MessageFeature::PlainDecimals, &consumer)
}

fn list_sink_options(request: &BindRequest, settings: &ScriptSettings) -> Settings {
    let mut options = build_settings([("sink.properties.timezone", request.get_time_zone())]);
    let kafka = request.binding.kafka.as_ref();
    if kafka.is_some_and(|kafka| kafka.format == MessageFormat::CanalJson) {
        // Canal writes a change of key as one update.
        options.insert("sink.ignore.update-before".into(), "false".into());
    }
    options.extend(settings.list_default_sink_options());
    options
}

impl ScriptBuilder<'_> {
    fn add_table(&mut self, table: &TargetTable, sink: &DorisSinkOptions) -> Result<(), BadInput> {
        let request = self.request;
        let mut selections = Vec::new();
        match &request.binding.kafka {
            Some(kafka) => {
                for source in &table.sources {
                    selections.push(self.add_topic_source(table, source, kafka));
                }
            }
            None => {
                for sources in group_sources(table, &request.binding.source.tables) {
                    selections.push(self.add_database_source(table, sources)?);
                }
            }
        }
        let format_column = |column| format!("{} {}", quote_column(column), format_sink_type(column));
        let columns = Vec::from_iter(table.columns.iter().map(format_column));
        let key = Vec::from_iter(table.list_key_columns().map(quote_column));
        let mut options = sink.0.clone();
        options.insert(TABLE_IDENTIFIER_KEY.into(), table.name.to_string());
        let sink_name = self.declare_table("sink", columns, &key, DORIS_CONNECTOR, options);
        let query = selections.join("\nUNION ALL\n");
        self.script.inserts.push(format!("INSERT INTO {sink_name}\n{query}"));
        Ok(())
    }

    /// Returns the `SELECT` that reads it.
    fn add_database_source(&mut self, table: &TargetTable, sources: &[SourceTable]) -> Result<String, BadInput> {
        let kind = SourceKind::from_engine(self.request.binding.source.engine);
        let pattern = TablePattern {
            schema: format_alternatives(sources.iter().map(|source| &source.name.schema)),
            table: format_alternatives(sources.iter().map(|source| &source.name.name)),
        };
        let mut options = self.settings.list_default_source_options(kind);
        options.extend(self.binder.bind_database(&pattern, self.settings.get_parallelism())?);
        let key = Vec::from_iter(sources[0].key.iter().map(|name| quote_name(name)));
        if let Some(column) = sources[0].columns.first().filter(|_| key.is_empty()) {
            options.insert("scan.incremental.snapshot.chunk.key-column".into(), column.name.clone());
        }

        let metadata_keys: &[&str] = match kind {
            SourceKind::PostgresCdc => &["database_name", "schema_name", "table_name"],
            _ => &["database_name", "table_name"],
        };
        let origin_columns = Vec::from_iter(metadata_keys.iter().map(|key| format!("_cdc_{key}")));
        let shard = format!("CONCAT_WS('.', {})", origin_columns.join(", "));
        let (mut columns, values) = convert_columns(table, &shard, convert_database_column);
        if values.contains(&shard) {
            let format_metadata = |key| format!("_cdc_{key} STRING METADATA FROM '{key}' VIRTUAL");
            columns.extend(metadata_keys.iter().map(format_metadata));
        }
        let source_name = self.declare_table("source", columns, &key, kind.get_name(), options);
        Ok(format!("SELECT {} FROM {source_name}", values.join(", ")))
    }

    /// Returns the `SELECT` that reads it.
    fn add_topic_source(&mut self, table: &TargetTable, source: &SourceTable, kafka: &KafkaLink) -> String {
        let binding = self.request.binding;
        let mut options = build_settings([("format", kafka.format.get_name())]);
        if kafka.has_feature(MessageFeature::Schemas) {
            options.insert(settings::SCHEMA_INCLUDE_KEY.into(), "true".into());
        }
        options.extend(self.settings.list_default_source_options(SourceKind::Kafka));
        options.extend(self.binder.bind_topics(kafka, &[&source.name]));

        let shard = if binding.source.engine.has_nested_schemas() {
            format!("{}.{}", binding.namespace.main_database(), source.name)
        } else {
            source.name.to_string()
        };
        let convert_column = |column: &TargetColumn| convert_message_column(column, kafka, &binding.source.time_zone);
        let (columns, values) = convert_columns(table, &quote_text(&shard), convert_column);
        let source_name = self.declare_table("source", columns, &[], SourceKind::Kafka.get_name(), options);
        format!("SELECT {} FROM {source_name}", values.join(", "))
    }

    /// Returns its name.
    fn declare_table(
        &mut self,
        name_prefix: &str,
        mut items: Vec<String>,
        key: &[String],
        connector: &'static str,
        options: Settings,
    ) -> String {
        let name = format!("{name_prefix}_{}", self.script.statements.len() + 1);
        if !key.is_empty() {
            items.push(format!("PRIMARY KEY ({}) NOT ENFORCED", key.join(", ")));
        }
        self.script.statements.push(JobStatement::Table {
            head: format!("CREATE TABLE {name} (\n  {}\n)", items.join(",\n  ")),
            connector,
            options,
        });
        name
    }
}

fn quote_column(column: &TargetColumn) -> String {
    quote_name(&column.source.name)
}

/// The columns of a source table, and a value for each column of `table`. One that a shard lacks is read as NULL.
fn convert_columns(
    table: &TargetTable,
    shard_expression: &str,
    convert_column: impl Fn(&TargetColumn) -> ColumnConversion,
) -> (Vec<String>, Vec<String>) {
    let mut source_columns = Vec::new();
    let mut values = Vec::new();
    for column in &table.columns {
        if column.source.name == SHARD_COLUMN && table.sources.len() > 1 {
            values.push(shard_expression.to_owned());
        } else {
            let conversion = convert_column(column);
            source_columns.push(format!("{} {}", quote_column(column), conversion.source_type));
            values.push(conversion.expression);
        }
    }
    (source_columns, values)
}

/// Each group reads the log through a connection of its own, so shards share one unless its patterns would match
/// another of `all_tables`.
fn group_sources<'a>(table: &'a TargetTable, all_tables: &[TableName]) -> Vec<&'a [SourceTable]> {
    let has_source = |is_match: &dyn Fn(&TableName) -> bool| table.sources.iter().any(|source| is_match(&source.name));
    let is_matched_wrongly = |other: &TableName| {
        has_source(&|name| name.schema == other.schema)
            && has_source(&|name| name.name == other.name)
            && !has_source(&|name| name == other)
    };
    if all_tables.iter().any(is_matched_wrongly) {
        table.sources.chunks(1).collect()
    } else {
        vec![table.sources.as_slice()]
    }
}
