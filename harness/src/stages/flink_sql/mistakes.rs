//! The mistakes that a script shows.

use cdcbench_pipeline_config::units::parse_duration;

use super::script::{Script, TableCopy, Value};
use super::settings::{CHECKPOINT_INTERVAL_KEY, PARALLELISM_KEY};
use super::shard_mistakes;
use super::source_options::{PLUGIN_KEY, SERVER_ID_KEY, STARTUP_MODE_KEY, SourceKind};
use super::table::{Column, ColumnKind, FlinkTable, find_fraction_digits};
use crate::input::BadInput;
use crate::stages::Mistake;
use crate::stages::doris_sql::{TableDefinition, TableModel};
use crate::stages::flink_doris::{CheckpointSettings, DorisSinkOptions};

const SKIPPED_OPERATIONS_KEY: &str = "debezium.skipped.operations";
/// Types of Doris and of the sources that Flink lacks, each with the one to use.
const FOREIGN_TYPES: [(&str, &str); 9] = [
    ("DATETIME", "TIMESTAMP"),
    ("DATETIMEV2", "TIMESTAMP"),
    ("DATEV2", "DATE"),
    ("DECIMALV3", "DECIMAL"),
    ("JSON", "STRING"),
    ("JSONB", "STRING"),
    ("LARGEINT", "STRING"),
    ("MEDIUMINT", "INT"),
    ("TEXT", "STRING"),
];
pub(super) const HINT_PROBLEM: &str = "a hint can replace any option of a table, so it is neither checked nor run; write \
                                       its options in the table's WITH list";
const FIXED_SCHEMA_ADVICE: &str = "a SQL job's columns are fixed when it is submitted, so a column that the source gains \
                                   never reaches Doris, and no error says so; change both tables and submit the job \
                                   again, or use a Flink CDC pipeline";

pub(super) fn find_mistakes(text: &str) -> Result<Vec<Mistake>, BadInput> {
    let script = Script::parse(text).map_err(BadInput)?;
    let mut mistakes = Vec::from_iter(list_statement_errors(&script).into_iter().map(Mistake::problem));
    let mut add_mistakes = |line: u64, found: Vec<Mistake>| {
        for mut mistake in found {
            mistake.text = format!("line {line}: {}", mistake.text);
            if !mistakes.contains(&mistake) {
                mistakes.push(mistake);
            }
        }
    };
    for source in script.list_sources() {
        add_mistakes(source.line, inspect_source(&script, source));
    }
    for sink in script.list_sinks() {
        add_mistakes(sink.line, inspect_sink(&script, sink));
    }
    for copy in script.list_copies() {
        add_mistakes(copy.line, shard_mistakes::inspect_merge(&script, &copy));
        add_mistakes(copy.line, inspect_fractions(&script, &copy));
        add_mistakes(copy.line, Vec::from_iter(inspect_key_changes(&script, &copy)));
    }
    for &line in &script.hinted_lines {
        add_mistakes(line as u64, vec![Mistake::note(HINT_PROBLEM)]);
    }
    for statement in &script.unsupported_statements {
        let keywords = &statement.keywords;
        let text = match keywords.as_str() {
            "ALTER TABLE" => format!("ALTER TABLE does not change a job that is running: {FIXED_SCHEMA_ADVICE}"),
            _ => format!("`{keywords}` is not checked, and a run rejects it"),
        };
        add_mistakes(statement.line, vec![Mistake::note(text)]);
    }
    mistakes.extend(script.doris_tables.iter().flat_map(TableDefinition::find_mistakes));
    if !script.session_options.contains_key(CHECKPOINT_INTERVAL_KEY) {
        mistakes.push(Mistake::note(format!(
            "the script sets no '{CHECKPOINT_INTERVAL_KEY}', and Flink takes no checkpoints by default: a restart begins \
             again, and outside batch mode nothing is committed; set it here or in the cluster's configuration"
        )));
    }
    Ok(mistakes)
}

/// Why Flink would reject the script's statements. Each starts with its line.
pub(super) fn list_statement_errors(script: &Script) -> Vec<String> {
    let mut errors = Vec::new();
    for table in script.list_tables() {
        for column in table
            .columns
            .iter()
            .filter(|column| column.kind != ColumnKind::Computed)
        {
            let foreign_type = FOREIGN_TYPES.iter().find(|(name, _)| *name == column.type_name);
            errors.extend(foreign_type.map(|(name, replacement)| {
                let (line, column) = (table.line, &column.name);
                format!("line {line}: `{column}` has the type {name}, which Flink rejects; write {replacement}")
            }));
        }
    }
    // A catalog can declare tables that the script does not.
    let is_undeclared = |name: &&String| {
        script.unsupported_statements.is_empty() && script.find_table(name).is_none() && !script.has_view(name)
    };
    for insert in &script.inserts {
        let source_names = insert
            .selections
            .iter()
            .flatten()
            .map(|selection| &selection.source_name);
        for name in source_names.chain([&insert.sink_name]).filter(is_undeclared) {
            errors.push(format!(
                "line {}: Flink rejects this INSERT, because no CREATE TABLE with a 'connector' declares `{name}`; declare \
                 it, or correct the name",
                insert.line
            ));
        }
    }
    for copy in script.list_copies() {
        let (value_count, column_count) = (copy.values.len(), copy.sink_columns.len());
        if value_count != column_count {
            errors.push(format!(
                "line {}: Flink rejects this INSERT, because it gives {value_count} values for {column_count} columns of \
                 `{}`; make the two lists agree",
                copy.line, copy.sink.name
            ));
        }
    }
    errors
}

fn is_schema_change_option(key: &str) -> bool {
    let key = key.replace(['-', '_'], ".");
    (key.contains("schema.change") || key.contains("schema.evolution")) && !key.contains("online")
}

fn describe_schema_change_option(key: &str) -> Mistake {
    Mistake::problem(format!(
        "'{key}' does not make the job follow DDL: {FIXED_SCHEMA_ADVICE}"
    ))
}

fn inspect_source(script: &Script, source: &FlinkTable) -> Vec<Mistake> {
    let Some(kind) = source.get_source_kind() else {
        return Vec::new();
    };
    let mut mistakes = shard_mistakes::inspect_pattern(source);
    for key in source.options.keys() {
        if is_schema_change_option(key) {
            mistakes.push(describe_schema_change_option(key));
        } else if key.ends_with("ignore-parse-errors") && source.has_option_value(key, "true") {
            mistakes.push(Mistake::problem(format!(
                "with '{key}', a message that cannot be read is dropped with no error, and so is a TRUNCATE or an update \
                 without its old row; remove the option"
            )));
        } else if let Err(error) = kind.classify_option(key)
            && kind != SourceKind::Kafka
        {
            mistakes.push(Mistake::problem(format!("Flink rejects the {error}")));
        }
    }
    if source.has_option_value(STARTUP_MODE_KEY, "latest-offset") {
        mistakes.push(Mistake::note(format!(
            "with '{STARTUP_MODE_KEY}' = 'latest-offset', earlier rows never reach Doris; load them in another way, or \
             start from the beginning"
        )));
    }
    let skipped_operations = source.get_option(SKIPPED_OPERATIONS_KEY).unwrap_or_default();
    let mut skipped_operations = skipped_operations.split(',').map(str::trim);
    if skipped_operations.any(|operation| ["c", "u", "d"].contains(&operation)) {
        mistakes.push(Mistake::problem(format!(
            "the changes that '{SKIPPED_OPERATIONS_KEY}' lists never reach Doris; remove the option"
        )));
    }
    if kind == SourceKind::PostgresCdc && source.get_option(PLUGIN_KEY).is_none() {
        mistakes.push(Mistake::note(format!(
            "'{PLUGIN_KEY}' defaults to decoderbufs, which PostgreSQL does not include; set it to pgoutput"
        )));
    }
    mistakes.extend(inspect_server_ids(script, source));
    mistakes
}

fn inspect_server_ids(script: &Script, source: &FlinkTable) -> Option<Mistake> {
    let (first_id, last_id) = source.find_server_ids()?;
    let overlaps = |other: &&FlinkTable| {
        other.get_option("hostname") == source.get_option("hostname")
            && other.get_option("port") == source.get_option("port")
            && other
                .find_server_ids()
                .is_some_and(|(first, last)| first <= last_id && first_id <= last)
    };
    let mut earlier_sources = script.list_sources().take_while(|other| other.name != source.name);
    if let Some(other) = earlier_sources.find(overlaps) {
        return Some(Mistake::problem(format!(
            "its '{SERVER_ID_KEY}' overlaps that of `{}`, so the server keeps disconnecting one of them; give each table a \
             range of its own",
            other.name
        )));
    }
    let id_count = last_id.saturating_sub(first_id).saturating_add(1);
    let parallelism = script.session_options.get(PARALLELISM_KEY);
    let advice = "a reader without an id takes one outside the range or fails the job, so widen the range";
    match parallelism.and_then(|text| text.trim().parse::<u32>().ok()) {
        Some(parallelism) if parallelism > id_count => Some(Mistake::problem(format!(
            "'{SERVER_ID_KEY}' has {id_count} ids, too few for the parallelism of {parallelism}; {advice}"
        ))),
        Some(_) => None,
        None => Some(Mistake::note(format!(
            "'{SERVER_ID_KEY}' has {id_count} ids, too few for a parallelism above {id_count}; {advice}, or set \
             '{PARALLELISM_KEY}'"
        ))),
    }
}

fn inspect_sink(script: &Script, sink: &FlinkTable) -> Vec<Mistake> {
    let read_duration = |key: &str| parse_duration(script.session_options.get(key)?).ok();
    let checkpoints = CheckpointSettings {
        interval: read_duration(CHECKPOINT_INTERVAL_KEY),
        min_pause: read_duration("execution.checkpointing.min-pause").unwrap_or_default(),
    };
    let mut options = sink.options.clone();
    let schema_change_options = options.extract_if(.., |key, _| is_schema_change_option(key));
    let mut mistakes = Vec::from_iter(schema_change_options.map(|(key, _)| describe_schema_change_option(&key)));
    mistakes.extend(DorisSinkOptions(options).find_mistakes(checkpoints));

    let is_binary = |column: &&Column| ["BYTES", "BINARY", "VARBINARY"].contains(&column.type_name.as_str());
    mistakes.extend(sink.list_physical_columns().filter(is_binary).map(|column| {
        Mistake::problem(format!(
            "the Doris connector writes the bytes of `{}` as a Java object's address; declare it STRING, and select \
             TO_BASE64 of the value",
            column.name
        ))
    }));
    let doris_table = script.find_doris_table(sink);
    if doris_table.is_some_and(|table| table.model == TableModel::Duplicate) {
        mistakes.push(Mistake::problem(format!(
            "`{}` loads a DUPLICATE KEY table, so deleted rows stay, and an update adds a row; use UNIQUE KEY",
            sink.name
        )));
    }
    mistakes
}

fn inspect_fractions(script: &Script, copy: &TableCopy) -> Vec<Mistake> {
    let doris_columns = script
        .find_doris_table(copy.sink)
        .map(|table| &table.columns[..])
        .unwrap_or_default();
    let inspect_column = |(name, value): (&str, Value)| {
        let Value::Column(column) = value else { return None };
        let source_digits = column.find_fraction_digits()?;
        let sink_column = copy.sink.columns.iter().find(|column| column.name == name);
        let doris_column = doris_columns
            .iter()
            .find(|column| column.name.eq_ignore_ascii_case(name));
        let later_digits = [
            sink_column.and_then(Column::find_fraction_digits),
            doris_column.and_then(|column| find_fraction_digits(&column.type_name, column.type_argument)),
        ];
        let kept_digits = later_digits.into_iter().flatten().min()?;
        (kept_digits < source_digits).then(|| {
            Mistake::problem(format!(
                "`{name}` has {source_digits} digits of a second's fraction at the source, and keeps {kept_digits}; declare \
                 it TIMESTAMP({source_digits}) in the sink, and DATETIME({source_digits}) in Doris"
            ))
        })
    };
    copy.list_assignments().filter_map(inspect_column).collect()
}

/// By default the sink drops the old row of an update, which is right only while the key stays the same.
fn inspect_key_changes(script: &Script, copy: &TableCopy) -> Option<Mistake> {
    const KEY: &str = "sink.ignore.update-before";
    if !copy.sink.is_doris_sink() || copy.sink.has_option_value(KEY, "false") {
        return None;
    }
    let source_key = &copy.source.primary_key;
    let is_canal = copy.source.get_format_option("format") == Some("canal-json");
    let can_change = |(name, value): &(&str, Value)| match value {
        Value::Column(column) if column.kind == ColumnKind::Physical => {
            let is_outside_source_key = !source_key.is_empty() && !source_key.contains(&column.name);
            script.find_key(copy.sink).iter().any(|key| key == name) && (is_canal || is_outside_source_key)
        }
        _ => false,
    };
    let (name, _) = copy.list_assignments().find(can_change)?;
    Some(Mistake::note(format!(
        "an update that changes `{name}` leaves the row under its old key in Doris; set '{KEY}' = 'false'"
    )))
}
