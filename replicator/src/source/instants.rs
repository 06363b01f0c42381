//! Telling instants from wall times, which a column's type does not.

use super::mysql;
use crate::model::{Column, ColumnType};

/// The PostgreSQL source notes a type by its quoted name.
const POSTGRES_INSTANT_TYPE: &str = r#""timestamptz""#;

/// Whether `column`, as a database source declared it, is a `TIMESTAMP` of MySQL or a `timestamptz` of PostgreSQL.
pub fn holds_instants(column: &Column) -> bool {
    let is_date_time = matches!(column.kind, ColumnType::DateTime { .. });
    is_date_time && (column.native == POSTGRES_INSTANT_TYPE || mysql::is_timestamp(column))
}
