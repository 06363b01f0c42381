//! What existing rows hold in a column that was just added, worked out from the statement's DEFAULT.
//!
//! The default is turned into the value that a read would return, and rendered as one. That is done only for the
//! pairs of literal and type listed here, which every server reads alike. For any other the table is repaired.

use bigdecimal::{BigDecimal, RoundingMode};
use mysql_async::Value;

use super::binlog::big_endian;
use super::ddl::{Initial, Literal};
use super::literal::utf8;
use super::server::Server;
use super::table::{Column, Origin, Type, same_name};
use super::value::Format;
use crate::model::{Fill, Result};

const MAX_BYTES_PER_CHARACTER: usize = 4;

/// `zone` is the time zone of the session that ran the statement.
pub async fn of(server: &Server, column: &Column, format: &Format, with: &Initial, zone: Option<&str>) -> Result<Fill> {
    let data_type = &column.storage.data_type;
    let literal = match (with, data_type) {
        _ if column.origin != Origin::Written => return Ok(Fill::Unknown),
        (Initial::Computed, _) => return Ok(Fill::Unknown),
        (Initial::Constant(literal), _) => literal.clone(),
        (Initial::Implicit, _) if column.nullable => return Ok(Fill::Null),
        (Initial::Implicit, Type::Date | Type::DateTime(_) | Type::Timestamp(_)) => return Ok(Fill::Null),
        (Initial::Implicit, Type::Enum(labels)) => Literal::Text(labels.first().cloned().unwrap_or_default()),
        (Initial::Implicit, _) if data_type.has_charset() => Literal::Text(String::new()),
        (Initial::Implicit, _) => Literal::Number("0".to_owned()),
    };
    let value = match (format, &literal) {
        (Format::Char(encoding) | Format::Text(encoding), Literal::Text(text) | Literal::Number(text)) => {
            let is_encodable = column
                .storage
                .charset
                .as_ref()
                .is_some_and(|charset| encoding.can_hold(charset, text));
            let fits = is_encodable && has_room_for(data_type, text.chars().count(), MAX_BYTES_PER_CHARACTER);
            let is_verbatim = matches!(literal, Literal::Text(_)) || is_plain_integer(text);
            let text = if matches!(format, Format::Char(_)) {
                text.trim_end_matches(' ')
            } else {
                text
            };
            return Ok(constant((fits && is_verbatim).then(|| text.to_owned())));
        }
        (Format::Enum(labels, _), Literal::Text(text)) => return Ok(constant(label(labels, text).cloned())),
        (Format::Set(labels, _), Literal::Text(text)) => return Ok(constant(set(labels, text))),
        (_, Literal::Text(text) | Literal::Number(text)) => match cast(data_type, &literal, text, zone) {
            Some(_) if is_zero_date(data_type, text) => return Ok(Fill::Null),
            Some(sql) => evaluate(server, &sql, data_type).await?,
            None => from_text(format, data_type, &literal, text),
        },
        (_, Literal::Bytes(bytes)) => from_bytes(format, data_type, bytes),
    };
    let mut text = Vec::new();
    let rendered = value.is_some_and(|value| format.render_selected(&value, &mut text).is_ok());
    Ok(constant(String::from_utf8(text).ok().filter(|_| rendered)))
}

/// A replacement character marks text that could not be decoded.
fn constant(text: Option<String>) -> Fill {
    text.filter(|text| !text.contains(char::REPLACEMENT_CHARACTER))
        .map_or(Fill::Unknown, Fill::Constant)
}

fn is_plain_integer(text: &str) -> bool {
    text.parse::<i128>().is_ok_and(|number| number.to_string() == text)
}

fn label<'a>(labels: &'a [String], text: &str) -> Option<&'a String> {
    // Which of several similar labels the server picks depends on the column's collation.
    let mut similar = labels.iter().filter(|label| same_name(label, text));
    similar.next().filter(|_| similar.next().is_none())
}

fn has_room_for(data_type: &Type, length: usize, max_bytes_per_unit: usize) -> bool {
    match *data_type {
        Type::Char(max_length) | Type::VarChar(max_length) => length <= max_length as usize,
        Type::Text(length_bytes) => ((length * max_bytes_per_unit) as u64) < 1 << (8 * length_bytes),
        _ => false,
    }
}

fn is_zero_date(data_type: &Type, text: &str) -> bool {
    let has_date = matches!(data_type, Type::Date | Type::DateTime(_) | Type::Timestamp(_));
    has_date && text.starts_with("0000-00-00") && text.chars().all(|c| "0-:. ".contains(c))
}

/// Whether `text` is digits and the usual separators, with no UTC offset.
fn is_plain_temporal(text: &str) -> bool {
    let (head, tail) = text.split_once(':').unwrap_or((text, ""));
    let has_only = |part: &str, separators: &str| part.chars().all(|c| c.is_ascii_digit() || separators.contains(c));
    has_only(head, "-. T") && has_only(tail, ":.")
}

fn parse_integer(data_type: &Type, text: &str) -> Option<Value> {
    let (bytes, is_unsigned) = data_type.as_integer()?;
    let value_count = 1_i128 << (8 * bytes);
    let range = if is_unsigned {
        0..value_count
    } else {
        -value_count / 2..value_count / 2
    };
    let number = text.parse::<i128>().ok().filter(|number| range.contains(number))?;
    Some(i64::try_from(number).map_or(Value::UInt(number as u64), Value::Int))
}

fn set(labels: &[String], text: &str) -> Option<String> {
    let members = text
        .split(',')
        .filter(|member| !member.is_empty())
        .map(|member| label(labels, member));
    let members = members.collect::<Option<Vec<_>>>()?;
    Some(
        labels
            .iter()
            .filter(|label| members.contains(label))
            .cloned()
            .collect::<Vec<_>>()
            .join(","),
    )
}

fn from_text(format: &Format, data_type: &Type, literal: &Literal, text: &str) -> Option<Value> {
    let is_number = matches!(literal, Literal::Number(_));
    let places = if text.contains(['e', 'E']) {
        usize::MAX
    } else {
        text.split_once('.').map_or(0, |(_, f)| f.len())
    };
    let is_exact = |scale: Option<u8>| scale.is_none_or(|scale| places <= scale.into());
    match *data_type {
        Type::Flag | Type::Integer { .. } => parse_integer(data_type, text),
        Type::Year => text
            .parse()
            .ok()
            .filter(|year| *year > 1900 || (*year == 0 && is_number))
            .map(Value::Int),
        Type::Bit(_) if is_number => from_bytes(format, data_type, &text.parse::<u64>().ok()?.to_be_bytes()),
        Type::Float { scale } if is_exact(scale) => Some(Value::Float(text.parse::<f64>().ok()? as f32)),
        Type::Double { scale } if is_exact(scale) => text.parse().ok().map(Value::Double),
        Type::Decimal { scale, .. } if places != usize::MAX => {
            let rounded = text
                .parse::<BigDecimal>()
                .ok()?
                .with_scale_round(scale.into(), RoundingMode::HalfUp);
            Some(rounded.to_plain_string().into())
        }
        _ if text.is_ascii() && (!is_number || is_plain_integer(text)) && data_type.has_charset() => {
            from_bytes(format, data_type, text.as_bytes())
        }
        _ => None,
    }
}

fn from_bytes(format: &Format, data_type: &Type, bytes: &[u8]) -> Option<Value> {
    match (data_type, format) {
        (Type::Bit(bits), _) => Some(big_endian(bytes).to_be_bytes()[8 - usize::from(bits.div_ceil(8))..].into()),
        (_, Format::Binary(_)) if has_room_for(data_type, bytes.len(), 1) => Some(bytes.into()),
        _ => None,
    }
}

/// For the types whose many spellings only the server knows.
fn cast(data_type: &Type, literal: &Literal, text: &str, zone: Option<&str>) -> Option<String> {
    let value = if matches!(literal, Literal::Number(_)) {
        text.to_owned()
    } else {
        utf8(text)
    };
    let name = match data_type {
        Type::Date | Type::Time(_) | Type::DateTime(_) | Type::Timestamp(_) if !is_plain_temporal(text) => return None,
        Type::Date => "DATE",
        Type::Time(_) => "TIME(6)",
        Type::DateTime(_) => "DATETIME(6)",
        Type::Timestamp(_) => {
            let zone = zone.map_or("NULL".to_owned(), utf8);
            return Some(format!("CAST(CONVERT_TZ({value}, {zone}, '+00:00') AS DATETIME(6))"));
        }
        Type::Json if matches!(literal, Literal::Text(_)) => "JSON",
        Type::Uuid => "UUID",
        Type::Inet4 => "INET4",
        Type::Inet6 => "INET6",
        _ => return None,
    };
    Some(format!("CAST({value} AS {name})"))
}

async fn evaluate(server: &Server, expression: &str, data_type: &Type) -> Result<Option<Value>> {
    let mut value = None;
    let sql = format!("SELECT {expression}");
    match server
        .session()
        .await?
        .select(&sql, |row| value = row.unwrap().pop())
        .await
    {
        Err(failure) if failure.code().is_none() => return Err(failure.into()),
        _ => {}
    }
    // Whether further digits are rounded or cut depends on the server and its mode.
    Ok(value.filter(|value| match (value, data_type) {
        (Value::Date(.., micros) | Value::Time(.., micros), Type::Time(n) | Type::DateTime(n) | Type::Timestamp(n)) => {
            micros.is_multiple_of(10_u32.pow(6 - u32::from(*n)))
        }
        _ => true,
    }))
}
