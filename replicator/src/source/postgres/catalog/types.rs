//! PostgreSQL's types as the replicator's.

use postgres_protocol::escape::escape_identifier;
use xxhash_rust::xxh3::xxh3_64;

use super::rows::Details;
use crate::model::ColumnType;
use crate::source::postgres::pgoutput::DeclaredType;
use crate::source::postgres::table::{BaseType, Form};
use crate::source::postgres::value::Codec;
use crate::source::postgres::wire::{Failure, Outcome};

/// Lengths and precisions are stored with the size of a varlena header added.
const HEADER: i32 = 4;

pub fn form(details: &Details, declared: DeclaredType, in_key: bool) -> Outcome<Form> {
    let lookup = |oid| {
        details
            .types
            .get(&oid)
            .ok_or(Failure::Malformed("catalog, which lacks a column's type"))
    };
    let (mut base, DeclaredType { mut oid, mut modifier }) = (lookup(declared.oid)?, declared);
    let mut spellings: Vec<u64> = base.spellings.iter().map(|text| xxh3_64(text.as_bytes())).collect();
    spellings.sort_unstable();
    while let Some(inner) = base.domain_of {
        (base, oid, modifier) = (lookup(inner.oid)?, inner.oid, modifier.max(inner.modifier));
    }
    let (kind, codec) = match base.name.as_str() {
        name if base.schema == "pg_catalog" => built_in(name, modifier, details.money_scale),
        "hstore" if base.is_base => (ColumnType::Text, Codec::Hstore),
        _ => (ColumnType::Text, Codec::Verbatim),
    };
    let codec = if in_key { codec.adapt_to_key() } else { codec };
    let base = BaseType {
        oid,
        schema: escape_identifier(&base.schema),
        name: escape_identifier(&base.name),
    };
    Ok(Form {
        kind,
        codec,
        base,
        spellings,
    })
}

/// Maps a type of `pg_catalog` with the sizes that DDL puts in parentheses.
pub fn map_built_in_type(name: &str, size: Option<u32>, scale: Option<u32>, money_scale: u8) -> ColumnType {
    let modifier = match (name, size.map(u32::cast_signed)) {
        ("bit", None) => 1,
        (_, None) | ("numeric", Some(0)) => -1,
        ("numeric", Some(precision)) => (precision << 16 | scale.unwrap_or(0).cast_signed() & 0x7ff) + HEADER,
        ("varchar" | "bpchar", Some(length)) => length + HEADER,
        (_, Some(size)) => size,
    };
    built_in(name, modifier, money_scale).0
}

fn built_in(name: &str, modifier: i32, money_scale: u8) -> (ColumnType, Codec) {
    let date_time = ColumnType::DateTime {
        precision: u8::try_from(modifier).unwrap_or(6),
    };
    let verbatim = |kind| (kind, Codec::Verbatim);
    match name {
        "bool" => (ColumnType::Boolean, Codec::Boolean),
        "bit" if modifier == 1 => verbatim(ColumnType::Boolean),
        "bit" if modifier > 1 => (ColumnType::Text, Codec::Bits),
        "int2" => verbatim(ColumnType::SmallInt),
        "int4" => verbatim(ColumnType::Int),
        "int8" | "oid" => verbatim(ColumnType::BigInt),
        "float4" => verbatim(ColumnType::Float),
        "float8" => verbatim(ColumnType::Double),
        "numeric" if modifier >= HEADER => verbatim(decimal(modifier - HEADER)),
        "money" => (
            ColumnType::Decimal {
                precision: 38,
                scale: money_scale.into(),
            },
            Codec::Money { scale: money_scale },
        ),
        "date" => verbatim(ColumnType::Date),
        "timestamp" => verbatim(date_time),
        "timestamptz" => (date_time, Codec::Instant),
        "varchar" | "bpchar" if modifier > HEADER => verbatim(ColumnType::Varchar {
            chars: (modifier - HEADER).unsigned_abs(),
        }),
        "bytea" => (ColumnType::Text, Codec::Bytes),
        _ => verbatim(ColumnType::Text),
    }
}

/// The scale is eleven signed bits: it may be negative, or larger than the precision.
fn decimal(packed: i32) -> ColumnType {
    let (precision, scale) = (packed >> 16, ((packed & 0x7ff) ^ 1024) - 1024);
    let (whole, scale) = ((precision - scale).max(0), scale.max(0));
    ColumnType::Decimal {
        precision: (whole + scale) as u16,
        scale: scale as u16,
    }
}
