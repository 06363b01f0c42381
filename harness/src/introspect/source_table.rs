//! Reduces a table's definition to what the configuration of a tool depends on.

use super::{Column, TableDefinition};
use crate::database::Protocol;
use crate::engine::Engine;
use crate::model::{ColumnType, SourceColumn, SourceTable};

const POSTGRES_DEFAULT_PRECISION: u32 = 6;
const GEOMETRY_TYPES: [&str; 9] = [
    "geometry",
    "point",
    "linestring",
    "polygon",
    "multipoint",
    "multilinestring",
    "multipolygon",
    "geometrycollection",
    "geomcollection",
];

impl TableDefinition {
    pub fn to_source_table(&self, engine: Engine) -> SourceTable {
        let convert_column = |column: &Column| SourceColumn {
            name: column.name.clone(),
            column_type: classify_type(column, engine.get_dialect().protocol),
            base_type: column.replaced_type.as_ref().unwrap_or(&column.base_type).clone(),
            is_nullable: column.is_nullable,
        };
        SourceTable {
            name: self.name.clone(),
            is_inheritable: self.is_inheritable(engine),
            columns: self.columns.iter().map(convert_column).collect(),
            key: self.find_row_key().iter().map(|column| column.name.clone()).collect(),
        }
    }
}

fn classify_type(column: &Column, protocol: Protocol) -> ColumnType {
    let is_mysql = protocol == Protocol::Mysql;
    let arguments = parse_arguments(&column.type_name);
    let first_argument = arguments.first().copied();
    let precision = first_argument.unwrap_or(if is_mysql { 0 } else { POSTGRES_DEFAULT_PRECISION });
    let build_integer = |bit_count| ColumnType::Integer {
        bit_count,
        is_signed: !column.type_name.contains("unsigned"),
    };
    match column.base_type.as_str() {
        _ if column.replaced_type.is_some() => ColumnType::Other,
        "bool" => ColumnType::Boolean,
        "tinyint" => build_integer(8),
        "smallint" | "int2" => build_integer(16),
        "mediumint" => build_integer(24),
        "int" | "int4" => build_integer(32),
        "bigint" | "int8" => build_integer(64),
        "float" | "float4" => ColumnType::Float,
        "double" | "float8" => ColumnType::Double,
        "decimal" | "numeric" => match arguments[..] {
            [precision, scale] if scale <= precision => ColumnType::Decimal { precision, scale },
            _ => ColumnType::UnboundedDecimal,
        },
        "date" => ColumnType::Date,
        "timestamp" if is_mysql => ColumnType::Instant { precision },
        "timestamptz" => ColumnType::Instant { precision },
        "datetime" | "timestamp" => ColumnType::DateTime { precision },
        "time" => ColumnType::Time { precision },
        "year" => ColumnType::Year,
        "char" | "bpchar" | "varchar" => ColumnType::Text {
            max_length: first_argument,
        },
        "tinytext" | "text" | "mediumtext" | "longtext" => ColumnType::Text { max_length: None },
        "json" | "jsonb" => ColumnType::Json,
        "enum" => ColumnType::Enum,
        "set" => ColumnType::Set,
        "binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" | "bytea" => ColumnType::Binary,
        "bit" => ColumnType::Bits {
            bit_count: first_argument.unwrap_or(1),
        },
        "uuid" => ColumnType::Uuid,
        name if is_mysql && GEOMETRY_TYPES.contains(&name) => ColumnType::Geometry,
        _ => ColumnType::Other,
    }
}

/// The numbers in `decimal(9,2) unsigned`. Empty unless all are non-negative integers.
fn parse_arguments(type_name: &str) -> Vec<u32> {
    let list = type_name.split(['(', ')']).nth(1).unwrap_or_default();
    let arguments: Option<Vec<u32>> = list.split(',').map(|text| text.trim().parse().ok()).collect();
    arguments.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn classify(base_type: &str, type_name: &str, protocol: Protocol) -> ColumnType {
        let column = Column {
            base_type: base_type.into(),
            type_name: type_name.into(),
            ..Column::default()
        };
        classify_type(&column, protocol)
    }

    #[test]
    fn a_timestamp_has_each_engines_meaning_and_default_precision() {
        assert_eq!(
            classify("timestamp", "timestamp", Protocol::Mysql),
            ColumnType::Instant { precision: 0 }
        );
        assert_eq!(
            classify("timestamp", "timestamp without time zone", Protocol::Postgres),
            ColumnType::DateTime { precision: 6 }
        );
    }

    #[test]
    fn a_decimal_with_a_negative_scale_is_unbounded() {
        assert_eq!(
            classify("numeric", "numeric(5,-2)", Protocol::Postgres),
            ColumnType::UnboundedDecimal
        );
        assert_eq!(
            classify("decimal", "decimal(9,2) unsigned", Protocol::Mysql),
            ColumnType::Decimal { precision: 9, scale: 2 }
        );
    }
}
