//! How the default script reads each source column, and what it gives the Doris sink.
//!
//! The sink writes dates and timestamps through `java.sql`, which moves those before 1582, and writes bytes as their
//! address. So all of those reach it as text.

use super::job_script::{quote_name, quote_text};
use crate::model::{ColumnType, KafkaLink, MessageFeature};
use crate::stages::adapter::{DorisType, TargetColumn};

const TEXT_TYPE: &str = "STRING";
const MAX_MILLISECOND_PRECISION: u32 = 3;

pub(super) struct ColumnConversion {
    /// The column's type in the source table.
    pub source_type: String,
    /// Gives a value of [`format_sink_type`].
    pub expression: String,
}

pub(super) fn format_sink_type(column: &TargetColumn) -> String {
    match column.doris_type {
        DorisType::LargeInt => "DECIMAL(20, 0)".to_owned(),
        DorisType::Date | DorisType::DateTime { .. } | DorisType::Varchar { .. } => TEXT_TYPE.to_owned(),
        // Flink spells the others as Doris does.
        other => other.to_string(),
    }
}

/// For `mysql-cdc` and `postgres-cdc`. An instant stays ISO 8601 text, which Doris converts to the load's zone.
pub(super) fn convert_database_column(column: &TargetColumn) -> ColumnConversion {
    let name = quote_name(&column.source.name);
    let (source_type, expression) = match (column.source.column_type, column.source.base_type.as_str()) {
        (ColumnType::Date, _) => ("DATE", format!("CAST({name} AS STRING)")),
        (ColumnType::DateTime { .. }, _) => ("TIMESTAMP(6)", format!("CAST({name} AS STRING)")),
        (ColumnType::Binary | ColumnType::Bits { bit_count: 2.. }, _) | (ColumnType::Other, "varbit") => {
            ("BYTES", format!("TO_BASE64({name})"))
        }
        (ColumnType::Other, "array") => ("ARRAY<STRING>", format!("JSON_STRING({name})")),
        (ColumnType::Other, "point") => (
            "ROW<x DOUBLE, y DOUBLE>",
            format!("CONCAT('(', CAST({name}.x AS STRING), ',', CAST({name}.y AS STRING), ')')"),
        ),
        (ColumnType::Other, "oid") => (TEXT_TYPE, name),
        // Debezium gives text for the types that it knows, and the bytes of their text for the others.
        (ColumnType::Other, _) => ("BYTES", format!("DECODE({name}, 'UTF-8')")),
        _ => return keep_column(column),
    };
    ColumnConversion {
        source_type: source_type.to_owned(),
        expression,
    }
}

/// `source_zone` is the time zone of the source server.
pub(super) fn convert_message_column(column: &TargetColumn, kafka: &KafkaLink, source_zone: &str) -> ColumnConversion {
    let name = quote_name(&column.source.name);
    let has_canal_values = kafka.has_feature(MessageFeature::CanalValues);
    let has_epoch_temporals = kafka.has_feature(MessageFeature::EpochTemporals);
    let (source_type, expression) = match column.source.column_type {
        ColumnType::Date if has_epoch_temporals => (
            "INT",
            format!("CAST(TIMESTAMPADD(DAY, {name}, DATE '1970-01-01') AS STRING)"),
        ),
        ColumnType::DateTime { precision } if has_epoch_temporals => ("BIGINT", format_epoch_count(&name, precision)),
        ColumnType::Instant { .. } if has_canal_values => {
            (TEXT_TYPE, format!("CONCAT({name}, {})", quote_text(source_zone)))
        }
        ColumnType::Binary if has_canal_values => (TEXT_TYPE, format!("TO_BASE64(ENCODE({name}, 'ISO-8859-1'))")),
        // Canal writes `1`, which Flink's JSON formats read as false.
        ColumnType::Bits { bit_count: 1 } => (TEXT_TYPE, format!("CAST({name} AS BOOLEAN)")),
        _ => return keep_column(column),
    };
    ColumnConversion {
        source_type: source_type.to_owned(),
        expression,
    }
}

/// Canal writes a string of bits as its number.
pub(super) fn adapt_doris_type(column: &mut TargetColumn, kafka: &KafkaLink) {
    let has_several_bits = matches!(column.source.column_type, ColumnType::Bits { bit_count: 2.. });
    if has_several_bits && kafka.has_feature(MessageFeature::CanalValues) {
        column.doris_type = DorisType::LargeInt;
    }
}

fn keep_column(column: &TargetColumn) -> ColumnConversion {
    ColumnConversion {
        source_type: format_sink_type(column),
        expression: quote_name(&column.source.name),
    }
}

/// Formats Debezium's count since 1970. Flink's own conversion stops at milliseconds. The session's zone must be UTC.
fn format_epoch_count(count: &str, precision: u32) -> String {
    let digit_count = if precision <= MAX_MILLISECOND_PRECISION { 3 } else { 6 };
    let unit = 10_u64.pow(digit_count);
    // MOD takes the sign of a count before 1970.
    let fraction = format!("MOD(MOD({count}, {unit}) + {unit}, {unit})");
    let seconds = format!("CAST(TO_TIMESTAMP_LTZ(({count} - {fraction}) / {unit}, 0) AS TIMESTAMP(0))");
    format!("CONCAT(CAST({seconds} AS STRING), '.', LPAD(CAST({fraction} AS STRING), {digit_count}, '0'))")
}
