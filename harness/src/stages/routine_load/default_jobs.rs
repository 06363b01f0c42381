//! The jobs of a run without a file of the user's. They read Debezium's envelope.

use super::NAME;
use super::job::{Job, JobPlan};
use super::keys::{INTERVAL_KEY, MERGE_TYPE_KEY, OFFSET_BEGINNING, START_KEY, TIME_ZONE_KEY};
use crate::engine::Engine;
use crate::input::BadInput;
use crate::model::{ColumnType, KafkaLink, MessageFeature, MessageFormat, SourceColumn, SourceTable};
use crate::stages::adapter::{BindRequest, SHARD_COLUMN, TargetTable, format_text};

const DEFAULTS: [(&str, &str); 6] = [
    ("format", "json"),
    // Otherwise a value that Doris cannot cast becomes NULL.
    ("strict_mode", "true"),
    ("num_as_string", "true"),
    (INTERVAL_KEY, "1"),
    (START_KEY, OFFSET_BEGINNING),
    (MERGE_TYPE_KEY, "MERGE"),
];
/// Doris prints an expression without backticks and parses it again, so expressions use only plain names.
const OPERATION_FIELD: &str = "_cdc_op";

pub(super) fn find_default(key: &str) -> Option<&'static str> {
    let default = DEFAULTS.iter().find(|(name, _)| *name == key);
    default.map(|(_, value)| *value)
}

pub(super) fn plan_jobs(request: &BindRequest, kafka: &KafkaLink) -> Result<JobPlan, BadInput> {
    let envelope = Envelope::from_link(kafka)?;
    let is_append_requested = request
        .requested
        .get(MERGE_TYPE_KEY)
        .is_some_and(|merge_type| merge_type.eq_ignore_ascii_case("APPEND"));
    let mut plan = JobPlan::default();
    for table in &request.tables {
        let has_key = table.list_key_columns().next().is_some();
        let has_shard_column = has_key && table.sources.len() > 1;
        for source in &table.sources {
            let mut mapping = ColumnMapping::new(envelope, has_key && !is_append_requested);
            for column in &source.columns {
                let is_key = table.list_key_columns().any(|key| key.source.name == column.name);
                mapping.add_column(column, is_key)?;
            }
            if has_shard_column {
                mapping.add_expression(SHARD_COLUMN, &format_text(&format_shard(source, request)));
            }
            let name = format!("load_{}", table.name.name);
            let mut job = Job::new(&name, &source.name, &table.name, mapping.format_clauses(), kafka);
            DEFAULTS.iter().for_each(|(key, value)| job.set_property(key, value));
            job.set_property(TIME_ZONE_KEY, &request.get_time_zone());
            job.set_property("jsonpaths", &serde_json::json!(mapping.paths).to_string());
            request
                .requested
                .iter()
                .for_each(|(key, value)| job.set_property(key, value));
            plan.deployment.jobs.push(job);
        }
        if !has_key {
            let name = request.binding.namespace.plain(&table.name.to_string());
            plan.notes.push(format!(
                "{name} has no key, so Routine Load appends its inserts and updates, and skips its deletes"
            ));
        }
        plan.tables_to_create.push(adapt_table(table));
    }
    Ok(plan)
}

fn format_shard(source: &SourceTable, request: &BindRequest) -> String {
    if request.context.source.has_nested_schemas() {
        format!("{}.{}", request.binding.namespace.main_database(), source.name)
    } else {
        source.name.to_string()
    }
}

/// The key is NOT NULL, so that a message without a row, such as a TRUNCATE, pauses the job.
fn adapt_table(table: &TargetTable) -> TargetTable {
    let mut table = table.with_shard_column();
    for column in table.columns.iter_mut().filter(|column| column.is_key) {
        column.is_nullable = false;
    }
    table
}

/// How the capture stage writes a change.
#[derive(Clone, Copy)]
struct Envelope {
    /// The JSON path of the object with `op`, `before` and `after`.
    root: &'static str,
    has_epoch_temporals: bool,
}

impl Envelope {
    fn from_link(kafka: &KafkaLink) -> Result<Self, BadInput> {
        let consumer = format!("the default configuration of {NAME}");
        if kafka.format != MessageFormat::DebeziumJson {
            return Err(BadInput(format!(
                "{consumer} reads only debezium-json: a Canal message holds an array of rows, and a JSON path gets \
                 either the first row or all rows without their operation"
            )));
        }
        kafka.require_feature(MessageFeature::PlainDecimals, &consumer)?;
        let has_schemas = kafka.has_feature(MessageFeature::Schemas);
        if !has_schemas {
            kafka.require_feature(MessageFeature::NoSchemas, &consumer)?;
        }
        let has_epoch_temporals = !kafka.has_feature(MessageFeature::TextTemporals);
        if has_epoch_temporals {
            kafka.require_feature(MessageFeature::EpochTemporals, &consumer)?;
        }
        Ok(Self {
            root: if has_schemas { "$.payload" } else { "$" },
            has_epoch_temporals,
        })
    }
}

/// A job's `COLUMNS` and `jsonpaths`.
struct ColumnMapping {
    envelope: Envelope,
    applies_deletes: bool,
    /// One for each of `paths`.
    fields: Vec<String>,
    paths: Vec<String>,
    expressions: Vec<String>,
}

impl ColumnMapping {
    fn new(envelope: Envelope, applies_deletes: bool) -> Self {
        Self {
            envelope,
            applies_deletes,
            fields: vec![OPERATION_FIELD.to_owned()],
            paths: vec![format!("{}.op", envelope.root)],
            expressions: Vec::new(),
        }
    }

    fn add_column(&mut self, column: &SourceColumn, is_key: bool) -> Result<(), BadInput> {
        let member = format_member(&column.name)?;
        let unit = EpochUnit::from_type(column.column_type).filter(|_| self.envelope.has_epoch_temporals);
        let needs_before = is_key && self.applies_deletes;
        if unit.is_none() && !needs_before {
            // Strict mode checks only a column that is read directly.
            self.add_field(Engine::Mysql.quote(&column.name), "after", &member);
            return Ok(());
        }
        let mut value = self.add_temporary_field("after", &member);
        if needs_before {
            let old_value = self.add_temporary_field("before", &member);
            value = format!("if({OPERATION_FIELD} = 'd', {old_value}, {value})");
        }
        if let Some(unit) = unit {
            value = unit.format_conversion(&value);
        }
        self.add_expression(&column.name, &value);
        Ok(())
    }

    fn add_field(&mut self, name: String, image: &str, member: &str) {
        self.fields.push(name);
        self.paths.push(format!("{}.{image}.{member}", self.envelope.root));
    }

    /// Returns its name.
    fn add_temporary_field(&mut self, image: &str, member: &str) -> String {
        let name = format!("_cdc_{image}_{}", self.fields.len());
        self.add_field(name.clone(), image, member);
        name
    }

    fn add_expression(&mut self, column: &str, expression: &str) {
        self.expressions
            .push(format!("{} = {expression}", Engine::Mysql.quote(column)));
    }

    fn format_clauses(&self) -> String {
        let items = [&self.fields[..], &self.expressions].concat();
        let columns = format!("COLUMNS (\n  {}\n)", items.join(",\n  "));
        if self.applies_deletes {
            format!("WITH MERGE\n{columns},\nDELETE ON {OPERATION_FIELD} = 'd'")
        } else {
            format!("WITH APPEND\n{columns},\nPRECEDING FILTER {OPERATION_FIELD} IN ('r', 'c', 'u')")
        }
    }
}

/// A column's name as one step of a JSON path.
fn format_member(name: &str) -> Result<String, BadInput> {
    if name.contains(['"', '\\', '[', ']']) {
        return Err(BadInput(format!(
            "{NAME} cannot read the column `{name}`, because a JSON path of Doris cannot hold its name"
        )));
    }
    Ok(if name.contains('.') {
        format!("\"{name}\"")
    } else {
        name.to_owned()
    })
}

/// What Debezium counts since 1970.
#[derive(Clone, Copy)]
enum EpochUnit {
    Day,
    Fraction { count_per_second: u64 },
}

impl EpochUnit {
    fn from_type(column_type: ColumnType) -> Option<Self> {
        let count_per_second = match column_type {
            ColumnType::Date => return Some(Self::Day),
            ColumnType::DateTime { precision: ..=3 } => 1000,
            ColumnType::DateTime { .. } => 1_000_000,
            _ => return None,
        };
        Some(Self::Fraction { count_per_second })
    }

    /// `from_millisecond` takes no time before 1970 and applies the job's zone, and the functions that add take an INT.
    fn format_conversion(self, value: &str) -> String {
        let Self::Fraction { count_per_second } = self else {
            return format!("days_add(CAST('1970-01-01' AS DATE), CAST({value} AS INT))");
        };
        let count = format!("CAST({value} AS BIGINT)");
        let count_per_day = count_per_second * 86_400;
        let days = format!("CAST({count} DIV {count_per_day} AS INT)");
        let seconds = format!("CAST(({count} % {count_per_day}) DIV {count_per_second} AS INT)");
        let microseconds_per_count = 1_000_000 / count_per_second;
        let microseconds = format!("CAST(({count} % {count_per_second}) * {microseconds_per_count} AS INT)");
        let midnight = format!("days_add(CAST('1970-01-01 00:00:00' AS DATETIME(6)), {days})");
        format!("microseconds_add(seconds_add({midnight}, {seconds}), {microseconds})")
    }
}
