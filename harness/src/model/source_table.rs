//! A source table, described alike for every engine.

use cdcbench_checker::TableName;

#[derive(Clone, Debug)]
pub struct SourceTable {
    pub name: TableName,
    pub columns: Vec<SourceColumn>,
    /// The names of the columns that identify a row. Empty for a table without a key.
    pub key: Vec<String>,
    /// Whether other tables can inherit from it. A query then reads their rows too, unless it says `ONLY`.
    pub is_inheritable: bool,
}

#[derive(Clone, Debug)]
pub struct SourceColumn {
    pub name: String,
    pub column_type: ColumnType,
    /// The catalog's name for the type with no length, such as `mediumint` or `timestamptz`.
    pub base_type: String,
    pub is_nullable: bool,
}

/// A `precision` of a temporal type counts the digits of a second's fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnType {
    /// PostgreSQL's `boolean`. MySQL's is an integer of 8 bits.
    Boolean,
    Integer {
        bit_count: u32,
        is_signed: bool,
    },
    Float,
    Double,
    Decimal {
        precision: u32,
        scale: u32,
    },
    /// PostgreSQL's `numeric` with no precision, or with a scale outside it.
    UnboundedDecimal,
    Date,
    DateTime {
        precision: u32,
    },
    /// MySQL's `TIMESTAMP`, and PostgreSQL's `timestamptz`.
    Instant {
        precision: u32,
    },
    Time {
        precision: u32,
    },
    Year,
    /// `max_length` is in characters, and is present for `CHAR(n)` and `VARCHAR(n)`.
    Text {
        max_length: Option<u32>,
    },
    Json,
    Enum,
    Set,
    Binary,
    Bits {
        bit_count: u32,
    },
    Uuid,
    Geometry,
    /// Such as an array, a range or an interval.
    Other,
}
