//! The type and the initial value of a column that a statement adds.

use jiff::civil::{Date, DateTime, Time};

use super::encoding::{Encoding, RenderContext};
use super::layout::{ColumnRequest, find_declared_columns};
use super::source_type::{Dialect, SourceType, TypeClass};
use crate::model::{ColumnType, Fill, TableName};
use crate::source::kafka::Settings;
use crate::source::kafka::change::ShapeColumn;
use crate::source::mysql::definitions::{self, ColumnSpec, Initial, Literal, Type};

pub fn describe_added_column(table: &TableName, spec: &ColumnSpec, settings: &Settings) -> ShapeColumn {
    let declared_columns = find_declared_columns(table, settings);
    let request = ColumnRequest {
        name: &spec.name,
        is_key: false,
        declared: declared_columns.iter().find(|column| column.name == spec.name),
        table,
        settings,
    };
    let storage = definitions::get_storage(spec);
    let source_type = request
        .find_declared_type(Dialect::MySql)
        .unwrap_or_else(|| request.apply_options(SourceType::from_mysql_storage(&storage)));
    let fill = find_fill(spec, &source_type, settings).filter(|_| spec.is_written());
    ShapeColumn {
        name: spec.name.clone(),
        kind: source_type.kind,
        fill: fill.unwrap_or(Fill::Unknown),
    }
}

/// `None` unless the server stores the default as it is written.
fn find_fill(spec: &ColumnSpec, source_type: &SourceType, settings: &Settings) -> Option<Fill> {
    let has_date = matches!(source_type.kind, ColumnType::Date | ColumnType::DateTime { .. });
    let literal = match (&spec.default, &spec.data_type) {
        // A zero date is stored as NULL.
        (Initial::Implicit, _) if spec.nullable || has_date => return Some(Fill::Null),
        (Initial::Implicit, Type::Enum(labels)) => labels.first()?,
        (Initial::Implicit, data_type) if data_type.has_charset() => "",
        (Initial::Implicit, _) => "0",
        (Initial::Constant(Literal::Bytes(bytes)), Type::Bit(1)) if bytes.contains(&1) => "1",
        (Initial::Constant(Literal::Bytes(_)), Type::Bit(1)) => "0",
        (Initial::Constant(Literal::Number(text) | Literal::Text(text)), _) => text,
        (Initial::Constant(Literal::Bytes(_)) | Initial::Computed, _) => return None,
    };
    if has_date && literal.starts_with("0000-00-00") {
        return Some(Fill::Null);
    }
    if !is_stored_verbatim(literal, source_type) {
        return None;
    }
    let context = RenderContext {
        zone: &settings.pipeline.time_zone,
        is_key: false,
    };
    let mut text = Vec::new();
    Encoding::for_plain_type(source_type.kind).convert(&serde_json::to_string(literal).ok()?, context, &mut text)?;
    String::from_utf8(text).ok().map(Fill::Constant)
}

fn is_stored_verbatim(literal: &str, source_type: &SourceType) -> bool {
    match (&source_type.class, source_type.kind) {
        (TypeClass::Enum(labels), _) => labels.iter().any(|label| label == literal),
        (TypeClass::Set(labels), _) => literal.is_empty() || labels.iter().any(|label| label == literal),
        (TypeClass::Bytes { padded_length: 0 }, _) => literal.is_empty(),
        (TypeClass::MySqlJson, _) => matches!(literal, "{}" | "[]"),
        (TypeClass::Flag, ColumnType::Boolean) => matches!(literal, "0" | "1"),
        (TypeClass::Time { digit_count, .. }, _) => {
            let is_canonical = literal.parse::<Time>().is_ok_and(|time| time.to_string() == literal);
            is_canonical && *digit_count == Some(0) && !literal.contains('.')
        }
        (TypeClass::Plain, ColumnType::Date) => literal.parse::<Date>().is_ok_and(|date| date.to_string() == literal),
        (TypeClass::Plain, ColumnType::DateTime { .. }) => literal
            .parse::<DateTime>()
            .is_ok_and(|time| time.strftime("%F %T").to_string() == literal),
        (TypeClass::Plain, ColumnType::Decimal { scale, .. }) => {
            let fraction = literal.split_once('.').map_or("", |(_, fraction)| fraction);
            fraction.trim_end_matches('0').len() <= scale.into()
        }
        (TypeClass::Plain | TypeClass::Flag | TypeClass::UnsignedBigInt, _) => !literal.ends_with(' '),
        // A TIMESTAMP's default is in the session's time zone, which no message gives.
        _ => false,
    }
}
