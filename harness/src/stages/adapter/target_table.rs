//! The Doris tables that a plan fills, with the columns that hold their sources' values.

use std::fmt;

use cdcbench_checker::{Plan, TableName};

use crate::model::{ColumnType, SourceColumn, SourceTable};

/// The key column in which a merged table holds each row's source table. The checker knows it by this name.
pub const SHARD_COLUMN: &str = "_cdc_shard";
const SHARD_COLUMN_LENGTH: u32 = 192;

const MAX_VARCHAR_BYTES: u32 = 65_533;
const MAX_BYTES_PER_CHARACTER: u32 = 4;
const MAX_DECIMAL_PRECISION: u32 = 38;

#[derive(Clone, Debug)]
pub struct TargetTable {
    pub name: TableName,
    /// Several if shards are merged. Never empty.
    pub sources: Vec<SourceTable>,
    /// Those of all sources. The first source's key comes first.
    pub columns: Vec<TargetColumn>,
}

#[derive(Clone, Debug)]
pub struct TargetColumn {
    /// From the first source table that has it.
    pub source: SourceColumn,
    pub doris_type: DorisType,
    pub is_key: bool,
    pub is_nullable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DorisType {
    Boolean,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    LargeInt,
    Float,
    Double,
    Decimal { precision: u32, scale: u32 },
    Date,
    DateTime { precision: u32 },
    Varchar { byte_count: u32 },
    String,
}

pub fn plan_tables(plan: &Plan, source_tables: &[SourceTable]) -> Vec<TargetTable> {
    let mut tables: Vec<TargetTable> = Vec::new();
    for source in source_tables {
        for mapping in plan.list_mappings(&source.name) {
            match tables.iter_mut().find(|table| table.name == mapping.target) {
                Some(table) => table.add_source(source),
                None => tables.push(TargetTable::new(mapping.target, source)),
            }
        }
    }
    tables
}

impl TargetTable {
    pub fn new(name: TableName, source: &SourceTable) -> Self {
        let find_column = |name: &String| source.columns.iter().find(|column| column.name == *name);
        let key_columns = source.key.iter().filter_map(find_column);
        let mut table = Self {
            name,
            sources: Vec::new(),
            columns: key_columns.map(|column| TargetColumn::new(column, true)).collect(),
        };
        table.add_source(source);
        table
    }

    /// A column whose Doris type differs between sources becomes text.
    fn add_source(&mut self, source: &SourceTable) {
        for column in &source.columns {
            let added = TargetColumn::new(column, false);
            match self.columns.iter_mut().find(|known| known.source.name == column.name) {
                Some(known) if known.doris_type != added.doris_type => known.doris_type = DorisType::String,
                Some(_) => {}
                None => self.columns.push(added),
            }
        }
        self.sources.push(source.clone());
    }

    /// Shards may hold the same keys, so the key of a merged table gets each row's origin.
    pub fn with_shard_column(&self) -> Self {
        let mut table = self.clone();
        let key_length = table.list_key_columns().count();
        if table.sources.len() > 1 && key_length > 0 {
            let source = SourceColumn {
                name: SHARD_COLUMN.to_owned(),
                column_type: ColumnType::Text {
                    max_length: Some(SHARD_COLUMN_LENGTH),
                },
                base_type: "varchar".to_owned(),
                is_nullable: false,
            };
            table.columns.insert(key_length, TargetColumn::new(&source, true));
        }
        table
    }

    pub fn list_key_columns(&self) -> impl Iterator<Item = &TargetColumn> {
        self.columns.iter().filter(|column| column.is_key)
    }
}

impl TargetColumn {
    pub fn new(source: &SourceColumn, is_key: bool) -> Self {
        Self {
            source: source.clone(),
            doris_type: DorisType::from_source(source.column_type),
            is_key,
            is_nullable: true,
        }
    }
}

impl DorisType {
    /// The narrowest type that holds every value.
    fn from_source(column_type: ColumnType) -> Self {
        match column_type {
            ColumnType::Boolean | ColumnType::Bits { bit_count: 1 } => Self::Boolean,
            ColumnType::Integer { bit_count, is_signed } => match bit_count + u32::from(!is_signed) {
                ..=8 => Self::TinyInt,
                9..=16 => Self::SmallInt,
                17..=32 => Self::Int,
                33..=64 => Self::BigInt,
                _ => Self::LargeInt,
            },
            ColumnType::Year => Self::Int,
            ColumnType::Float => Self::Float,
            ColumnType::Double => Self::Double,
            ColumnType::Decimal { precision, scale } if precision <= MAX_DECIMAL_PRECISION => {
                Self::Decimal { precision, scale }
            }
            ColumnType::Date => Self::Date,
            ColumnType::DateTime { precision } | ColumnType::Instant { precision } => Self::DateTime { precision },
            ColumnType::Text {
                max_length: Some(length),
            } if length <= MAX_VARCHAR_BYTES / MAX_BYTES_PER_CHARACTER => Self::Varchar {
                byte_count: length.max(1) * MAX_BYTES_PER_CHARACTER,
            },
            _ => Self::String,
        }
    }

    /// Doris takes no floating-point or `STRING` column in a key.
    pub(super) fn to_key_type(self) -> Self {
        match self {
            Self::Float | Self::Double | Self::String => Self::Varchar {
                byte_count: MAX_VARCHAR_BYTES,
            },
            other => other,
        }
    }
}

impl fmt::Display for DorisType {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Boolean => formatter.write_str("BOOLEAN"),
            Self::TinyInt => formatter.write_str("TINYINT"),
            Self::SmallInt => formatter.write_str("SMALLINT"),
            Self::Int => formatter.write_str("INT"),
            Self::BigInt => formatter.write_str("BIGINT"),
            Self::LargeInt => formatter.write_str("LARGEINT"),
            Self::Float => formatter.write_str("FLOAT"),
            Self::Double => formatter.write_str("DOUBLE"),
            Self::Decimal { precision, scale } => write!(formatter, "DECIMAL({precision}, {scale})"),
            Self::Date => formatter.write_str("DATE"),
            Self::DateTime { precision } => write!(formatter, "DATETIME({precision})"),
            Self::Varchar { byte_count } => write!(formatter, "VARCHAR({byte_count})"),
            Self::String => formatter.write_str("STRING"),
        }
    }
}
