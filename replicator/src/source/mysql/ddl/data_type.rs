//! Type names, with all their synonyms.

use super::Unreadable;
use super::cursor::{Cursor, Parsed};
use super::lexer::Token;
use crate::source::mysql::server::Flavor;
use crate::source::mysql::table::{Charset, Type, UNKNOWN_LABEL};

const DEFAULT_VECTOR_DIMENSIONS: u32 = 2048;

pub struct ParsedType {
    pub data_type: Type,
    /// Set if the type's name implies one.
    pub charset: Option<Charset>,
    /// The type holds fewer values than `data_type` says, as `DECIMAL UNSIGNED` and `FLOAT(5,2)` do.
    pub has_unrecorded_limits: bool,
}

impl ParsedType {
    fn new(data_type: Type, charset: Option<Charset>) -> Self {
        Self {
            data_type,
            charset,
            has_unrecorded_limits: false,
        }
    }
}

pub fn parse(sql: &mut Cursor) -> Parsed<ParsedType> {
    if sql.dialect.foreign_types {
        return Err(Unreadable::new("sql_mode gives type names another meaning"));
    }
    let national = sql.eat("NATIONAL") || sql.at_any(&["NCHAR", "NVARCHAR"]);
    let name = name(sql)?;
    if name == "enum" || name == "set" {
        let labels = sql.group()?.items().map(label).collect::<Parsed<_>>()?;
        return Ok(ParsedType::new(
            if name == "enum" {
                Type::Enum(labels)
            } else {
                Type::Set(labels)
            },
            None,
        ));
    }
    let mut sizes = Vec::new();
    if sql.at_symbol('(') {
        sizes = sql
            .group()?
            .items()
            .map(|mut size| size.number())
            .collect::<Parsed<_>>()?;
    }
    let mut unsigned = false;
    while sql.at_any(&["UNSIGNED", "ZEROFILL", "SIGNED"]) {
        unsigned |= !sql.at_any(&["SIGNED"]);
        sql.skip();
    }
    if name == "json" && sql.dialect.flavor == Flavor::MariaDb {
        return Ok(ParsedType::new(Type::Text(4), Some(Charset::named("utf8mb4"))));
    }
    if let Some(text) = string(&name, sizes.first().copied()) {
        return Ok(ParsedType::new(text, implied_charset(sql, &name, national)));
    }
    let known = number(&name, &sizes, unsigned).or_else(|| other(&name, sizes.first().copied()));
    let data_type = known.ok_or_else(|| Unreadable::new(format!("the type {name} is not supported")))?;
    let has_unrecorded_limits = match data_type {
        Type::Float { scale } | Type::Double { scale } => unsigned || scale.is_some(),
        Type::Decimal { .. } => unsigned,
        _ => false,
    };
    Ok(ParsedType {
        data_type,
        charset: None,
        has_unrecorded_limits,
    })
}

/// The usual spelling of the type's name.
fn name(sql: &mut Cursor) -> Parsed<String> {
    let varying = [
        "CHAR VARYING",
        "CHARACTER VARYING",
        "NCHAR VARYING",
        "NCHAR VARCHAR",
        "NVARCHAR",
        "VARCHARACTER",
    ];
    let long = ["LONG VARCHAR", "LONG CHAR VARYING", "LONG CHARACTER VARYING", "LONG"];
    let real = if sql.dialect.real_as_float { "float" } else { "double" };
    let synonyms: [(&[&str], &str); 6] = [
        (&varying, "varchar"),
        (&["CHARACTER", "NCHAR"], "char"),
        (&["LONG VARBINARY"], "mediumblob"),
        (&long, "mediumtext"),
        (&["DOUBLE PRECISION"], "double"),
        (&["REAL"], real),
    ];
    match synonyms.iter().find(|(spellings, _)| sql.eat_any(spellings)) {
        Some((_, name)) => Ok((*name).to_owned()),
        None => Ok(sql.identifier()?.to_ascii_lowercase()),
    }
}

fn label(sql: Cursor) -> Parsed<String> {
    match sql.peek() {
        Some(Token::Text(label)) => Ok(label.trim_end_matches(' ').to_owned()),
        Some(Token::Bytes(_)) => Ok(UNKNOWN_LABEL.to_owned()),
        _ => sql.unexpected("a label in quotes"),
    }
}

fn implied_charset(sql: &mut Cursor, name: &str, national: bool) -> Option<Charset> {
    sql.eat("BINARY");
    if name.ends_with("binary") || name.ends_with("blob") || sql.eat("BYTE") {
        Some(Charset::named("binary"))
    } else if sql.eat("ASCII") {
        Some(Charset::named("latin1"))
    } else if sql.eat("UNICODE") {
        Some(Charset::named("ucs2"))
    } else {
        national.then(|| Charset::named("utf8mb3"))
    }
}

fn string(name: &str, length: Option<u32>) -> Option<Type> {
    Some(match name {
        "char" | "binary" => Type::Char(length.unwrap_or(1)),
        "varchar" | "varbinary" => Type::VarChar(length?),
        "tinytext" | "tinyblob" => Type::Text(1),
        "text" | "blob" => Type::Text(length.filter(|&n| n > 0).map_or(2, |n| (n.ilog2() / 8 + 1) as u8)),
        "mediumtext" | "mediumblob" => Type::Text(3),
        "longtext" | "longblob" => Type::Text(4),
        _ => return None,
    })
}

fn number(name: &str, sizes: &[u32], unsigned: bool) -> Option<Type> {
    let integer = |bytes| Type::Integer { bytes, unsigned };
    let size = |index: usize| sizes.get(index).and_then(|&size| u8::try_from(size).ok());
    Some(match name {
        "bool" | "boolean" => Type::Flag,
        "tinyint" | "int1" if sizes == [1] && !unsigned => Type::Flag,
        "tinyint" | "int1" => integer(1),
        "smallint" | "int2" => integer(2),
        "mediumint" | "middleint" | "int3" => integer(3),
        "int" | "integer" | "int4" => integer(4),
        "bigint" | "int8" => integer(8),
        "serial" => Type::Integer {
            bytes: 8,
            unsigned: true,
        },
        "decimal" | "dec" | "numeric" | "fixed" => Type::Decimal {
            precision: size(0).filter(|&p| p > 0).unwrap_or(10),
            scale: size(1).unwrap_or(0),
        },
        "float" | "float4" if matches!(sizes, [bits] if *bits > 24) => Type::Double { scale: None },
        "float" | "float4" => Type::Float { scale: size(1) },
        "double" | "float8" => Type::Double { scale: size(1) },
        "bit" => Type::Bit(size(0).unwrap_or(1).clamp(1, 64)),
        _ => return None,
    })
}

fn other(name: &str, size: Option<u32>) -> Option<Type> {
    let digits = size.unwrap_or(0).min(6) as u8;
    Some(match name {
        "year" => Type::Year,
        "date" => Type::Date,
        "time" => Type::Time(digits),
        "datetime" => Type::DateTime(digits),
        "timestamp" => Type::Timestamp(digits),
        "json" => Type::Json,
        "vector" => Type::Vector(size.unwrap_or(DEFAULT_VECTOR_DIMENSIONS)),
        "uuid" => Type::Uuid,
        "inet4" => Type::Inet4,
        "inet6" => Type::Inet6,
        "geometry" | "point" | "linestring" | "polygon" | "multipoint" | "multilinestring" | "multipolygon"
        | "geometrycollection" | "geomcollection" => Type::Geometry,
        _ => return None,
    })
}
