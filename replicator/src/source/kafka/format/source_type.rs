//! A database's type names, mapped by the code that maps them for that database as a source.

use std::sync::Arc;

use super::encoding::Encoding;
use super::temporal::TimeUnit;
use crate::config::{DecimalMode, KafkaSource};
use crate::model::ColumnType;
use crate::source::mysql::definitions::{self, Storage, Type};
use crate::source::postgres;

/// Debezium's default for `money.fraction.digits`.
const MONEY_SCALE: u8 = 2;
/// The JDBC driver reports a type without a length as one of a length above this.
const MAX_POSTGRES_LENGTH: u32 = 10_485_760;
const MAX_POSTGRES_PRECISION: u32 = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    MySql,
    Postgres,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SourceType {
    pub kind: ColumnType,
    pub class: TypeClass,
}

/// What `kind` does not say about the form of a value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TypeClass {
    Plain,
    /// MySQL's `TINYINT(1)`.
    Flag,
    UnsignedBigInt,
    Instant,
    /// `unit` is Debezium's default. With no `digit_count`, trailing zeros are left out.
    Time {
        unit: TimeUnit,
        digit_count: Option<u8>,
    },
    ZonedTime,
    Interval,
    Bytes {
        padded_length: usize,
    },
    Bits(u32),
    VaryingBits,
    UnconstrainedNumeric,
    MySqlJson,
    Geometry,
    Enum(Arc<[String]>),
    Set(Arc<[String]>),
    Array(Box<SourceType>),
}

impl SourceType {
    /// A type as DDL spells it. `None` for one that is not built in.
    pub fn parse(dialect: Dialect, text: &str) -> Option<Self> {
        match dialect {
            Dialect::MySql => Self::parse_mysql(text),
            Dialect::Postgres => Self::parse_postgres(&text.to_ascii_lowercase()),
        }
    }

    /// A type as Debezium reports it.
    pub fn from_parts(dialect: Dialect, name: &str, length: Option<u32>, scale: Option<u32>) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let sizes = Vec::from_iter(length.into_iter().chain(scale));
        if dialect == Dialect::Postgres {
            let is_temporal = name.starts_with("time");
            let sizes = if is_temporal { scale.as_slice() } else { &sizes };
            return Self::from_postgres_name(&name, sizes);
        }
        let modifier_start = [" unsigned", " zerofill", " signed", " binary"].map(|modifier| name.find(modifier));
        let (base, modifiers) = name.split_at(modifier_start.into_iter().flatten().min().unwrap_or(name.len()));
        let arguments = match (base, sizes.as_slice()) {
            ("enum" | "set", _) => "('')".to_owned(),
            (_, []) => String::new(),
            (_, [length]) => format!("({length})"),
            (_, [length, scale, ..]) => format!("({length},{scale})"),
        };
        Self::parse_mysql(&format!("{base}{arguments}{modifiers}"))
    }

    /// How Debezium writes the type under its default settings, for messages without a schema.
    pub fn choose_debezium_encoding(&self, settings: &KafkaSource) -> Encoding {
        match (&self.class, self.kind) {
            (TypeClass::UnsignedBigInt, _) => Encoding::UnsignedBigInt,
            (TypeClass::UnconstrainedNumeric, _) => Encoding::VariableScaleDecimal,
            (_, ColumnType::Decimal { scale, .. }) => match settings.decimal_mode {
                Some(DecimalMode::Precise) => Encoding::UnscaledDecimal(scale.into()),
                Some(DecimalMode::Digits) => Encoding::DecimalDigits,
                None => Encoding::AmbiguousDecimal,
            },
            (TypeClass::Instant, _) => Encoding::Instant(None),
            (_, ColumnType::DateTime { precision: ..=3 }) => Encoding::DateTime(TimeUnit::Millisecond),
            (&TypeClass::Time { unit, digit_count }, _) => Encoding::Time { unit, digit_count },
            (TypeClass::ZonedTime, _) => Encoding::ZonedTime,
            (TypeClass::Interval, _) => Encoding::Interval,
            (TypeClass::Bytes { padded_length }, _) => Encoding::Base64(*padded_length),
            (TypeClass::Bits(bit_count), _) => Encoding::Bits(*bit_count),
            (TypeClass::VaryingBits, _) => Encoding::Unsupported("the message does not give the value's length"),
            (TypeClass::MySqlJson, _) => Encoding::MySqlJson,
            (TypeClass::Geometry, _) => Encoding::Geometry(Dialect::MySql),
            (TypeClass::Array(item), _) => Encoding::Array(Box::new(item.choose_debezium_encoding(settings))),
            (_, kind) => Encoding::for_plain_type(kind),
        }
    }

    pub fn choose_canal_encoding(&self, settings: &KafkaSource) -> Encoding {
        match &self.class {
            TypeClass::Instant => Encoding::Instant(settings.server_time_zone.clone()),
            TypeClass::Bytes { padded_length } => Encoding::Latin1Bytes(*padded_length),
            TypeClass::Bits(bit_count) => Encoding::BitNumber(*bit_count),
            TypeClass::MySqlJson => Encoding::MySqlJson,
            TypeClass::Geometry => Encoding::Latin1Geometry,
            TypeClass::Enum(labels) => Encoding::EnumIndex(labels.clone()),
            TypeClass::Set(labels) => Encoding::SetMask(labels.clone()),
            _ => Encoding::for_plain_type(self.kind),
        }
    }

    fn parse_mysql(text: &str) -> Option<Self> {
        definitions::parse_type(text).as_ref().map(Self::from_mysql_storage)
    }

    pub fn from_mysql_storage(storage: &Storage) -> Self {
        let class = match &storage.data_type {
            Type::Flag => TypeClass::Flag,
            Type::Integer {
                bytes: 8,
                unsigned: true,
            } => TypeClass::UnsignedBigInt,
            Type::Timestamp(_) => TypeClass::Instant,
            Type::Time(digit_count) => TypeClass::Time {
                unit: TimeUnit::Microsecond,
                digit_count: Some(*digit_count),
            },
            Type::Bit(bit_count @ 2..) => TypeClass::Bits((*bit_count).into()),
            Type::Char(length) if storage.is_binary() => TypeClass::Bytes {
                padded_length: (*length).min(255) as usize,
            },
            Type::Vector(_) => TypeClass::Bytes { padded_length: 0 },
            _ if storage.is_binary() => TypeClass::Bytes { padded_length: 0 },
            Type::Json => TypeClass::MySqlJson,
            Type::Geometry => TypeClass::Geometry,
            Type::Enum(labels) => TypeClass::Enum(labels[..].into()),
            Type::Set(labels) => TypeClass::Set(labels[..].into()),
            _ => TypeClass::Plain,
        };
        Self {
            kind: definitions::map_type(storage),
            class,
        }
    }

    fn parse_postgres(text: &str) -> Option<Self> {
        if let Some(item) = text.strip_suffix("[]") {
            return Some(Self {
                kind: ColumnType::Text,
                class: TypeClass::Array(Box::new(Self::parse_postgres(item)?)),
            });
        }
        let (head, rest) = text.split_once('(').unwrap_or((text, ")"));
        let (arguments, tail) = rest.split_once(')')?;
        let sizes = Vec::from_iter(arguments.split(',').filter_map(|size| size.trim().parse().ok()));
        Self::from_postgres_name(&format!("{}{tail}", head.trim_end()), &sizes)
    }

    fn from_postgres_name(name: &str, sizes: &[u32]) -> Option<Self> {
        let name = find_postgres_catalog_name(name)?;
        let max_size = if name == "numeric" {
            MAX_POSTGRES_PRECISION
        } else {
            MAX_POSTGRES_LENGTH
        };
        let size = sizes.first().copied().filter(|size| *size <= max_size);
        let kind = postgres::map_built_in_type(name, size, sizes.get(1).copied(), MONEY_SCALE);
        let class = match (name, size) {
            ("timestamptz", _) => TypeClass::Instant,
            ("time", _) => TypeClass::Time {
                unit: if matches!(size, Some(..=3)) {
                    TimeUnit::Millisecond
                } else {
                    TimeUnit::Microsecond
                },
                digit_count: None,
            },
            ("timetz", _) => TypeClass::ZonedTime,
            ("interval", _) => TypeClass::Interval,
            ("bytea", _) => TypeClass::Bytes { padded_length: 0 },
            ("bit", Some(bit_count @ 2..)) => TypeClass::Bits(bit_count),
            ("varbit", _) => TypeClass::VaryingBits,
            ("numeric", None | Some(0)) => TypeClass::UnconstrainedNumeric,
            _ => TypeClass::Plain,
        };
        Some(Self { kind, class })
    }
}

fn find_postgres_catalog_name(name: &str) -> Option<&str> {
    Some(match name {
        "boolean" => "bool",
        "smallint" | "smallserial" => "int2",
        "int" | "integer" | "serial" => "int4",
        "bigint" | "bigserial" => "int8",
        "real" => "float4",
        "double precision" => "float8",
        "decimal" => "numeric",
        "char" | "character" => "bpchar",
        "character varying" => "varchar",
        "bit varying" => "varbit",
        "time without time zone" => "time",
        "time with time zone" => "timetz",
        "timestamp without time zone" => "timestamp",
        "timestamp with time zone" => "timestamptz",
        "bit" | "bool" | "bpchar" | "bytea" | "date" | "float4" | "float8" | "int2" | "int4" | "int8" | "interval"
        | "json" | "jsonb" | "money" | "numeric" | "oid" | "text" | "time" | "timestamp" | "timestamptz" | "timetz"
        | "uuid" | "varbit" | "varchar" => name,
        _ => return None,
    })
}
