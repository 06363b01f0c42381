//! How a column's JSON values become the text that its [`ColumnType`] states.

use std::borrow::Cow;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::tz::TimeZone;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::json::{self, Text, strip_quotes};
use super::source_type::Dialect;
use super::temporal::{self, TimeUnit};
use super::{DecodeError, DecodeResult, number, postgres_text};
use crate::model::{ColumnType, text};
use crate::source::mysql::definitions;

const DECLARE_AS_TEXT: &str = "declare the column as TEXT under `schema.columns` to store the message's own text";

#[derive(Debug, Clone)]
pub enum Encoding {
    Boolean,
    Integer {
        min: i64,
        max: i64,
    },
    /// Digits, or base64 of the number's bytes.
    UnsignedBigInt,
    Float,
    Double,
    DecimalDigits,
    /// Base64 of the unscaled value, with this scale.
    UnscaledDecimal(u32),
    /// A JSON number is read. A string could be either of the two forms above.
    AmbiguousDecimal,
    VariableScaleDecimal,
    Date,
    DateTime(TimeUnit),
    /// The zone is that of a text with no UTC offset.
    Instant(Option<TimeZone>),
    Time {
        unit: TimeUnit,
        digit_count: Option<u8>,
    },
    ZonedTime,
    Interval,
    Text,
    MySqlJson,
    /// Bytes, padded with zeros to this length.
    Base64(usize),
    /// Base64 of UTF-8 text.
    Base64Text,
    /// One character for each byte, padded with zeros to this length.
    Latin1Bytes(usize),
    /// One character for each byte of UTF-8 text.
    Latin1Text,
    /// Base64 of the little-endian bytes of this many bits.
    Bits(u32),
    /// The number that this many bits make.
    BitNumber(u32),
    Geometry(Dialect),
    Latin1Geometry,
    Point,
    /// The label's number, from one.
    EnumIndex(Arc<[String]>),
    SetMask(Arc<[String]>),
    Array(Box<Encoding>),
    /// A string's content, or any other value's JSON text.
    Unconverted,
    /// Any value but null is an error, with this cause.
    Unsupported(&'static str),
}

/// What the text of a value depends on, besides its encoding.
#[derive(Clone, Copy)]
pub struct RenderContext<'a> {
    pub zone: &'a TimeZone,
    pub is_key: bool,
}

#[derive(Deserialize)]
struct Geometry<'a> {
    #[serde(borrow)]
    wkb: Text<'a>,
    srid: Option<u32>,
    /// Present for PostgreSQL's own shapes, such as a box, which Debezium converts to another geometry.
    extensions: Option<IgnoredAny>,
}

impl Encoding {
    /// For a type whose values are written as JSON's own, or as the text that SQL gives them.
    pub fn for_plain_type(kind: ColumnType) -> Self {
        let integer = |bit_count: u32| Self::Integer {
            min: i64::MIN >> (64 - bit_count),
            max: i64::MAX >> (64 - bit_count),
        };
        match kind {
            ColumnType::Boolean => Self::Boolean,
            ColumnType::TinyInt => integer(8),
            ColumnType::SmallInt => integer(16),
            ColumnType::Int => integer(32),
            ColumnType::BigInt => integer(64),
            ColumnType::Float => Self::Float,
            ColumnType::Double => Self::Double,
            ColumnType::Decimal { .. } => Self::DecimalDigits,
            ColumnType::Date => Self::Date,
            ColumnType::DateTime { .. } => Self::DateTime(TimeUnit::Microsecond),
            ColumnType::Varchar { .. } | ColumnType::Text => Self::Text,
        }
    }

    /// Appends the text of `json`, which is not null.
    #[inline]
    pub fn render(&self, json: &str, context: RenderContext, out: &mut Vec<u8>) -> DecodeResult<()> {
        self.convert(json, context, out)
            .ok_or_else(|| self.describe_failure(json))
    }

    /// `None` if `json` is not of this encoding.
    pub fn convert(&self, json: &str, context: RenderContext, out: &mut Vec<u8>) -> Option<()> {
        match self {
            Self::Boolean => out.push(if number::parse_integer(json)? == 0 { b'0' } else { b'1' }),
            Self::Integer { min, max } => {
                text::integer(
                    out,
                    number::parse_integer(json).filter(|value| (min..=max).contains(&value))?,
                );
            }
            Self::UnsignedBigInt => number::write_unsigned(out, json)?,
            Self::Float => text::float(out, strip_quotes(json).parse::<f32>().ok()?),
            Self::Double => text::float(out, strip_quotes(json).parse::<f64>().ok()?),
            Self::DecimalDigits => number::write_digits(out, strip_quotes(json))?,
            Self::UnscaledDecimal(scale) if json.starts_with('"') => number::write_unscaled(out, json, *scale)?,
            Self::UnscaledDecimal(_) | Self::AmbiguousDecimal => number::write_digits(out, json)?,
            Self::VariableScaleDecimal => number::write_variable_scale(out, json)?,
            Self::Date => temporal::write_date(out, json)?,
            Self::DateTime(unit) => temporal::write_date_time(out, json, *unit)?,
            Self::Instant(text_zone) => temporal::write_instant(out, json, text_zone.as_ref(), context)?,
            Self::Time { unit, digit_count } => temporal::write_time(out, json, *unit, *digit_count)?,
            Self::ZonedTime => postgres_text::write_zoned_time(out, &json::unquote(json)?),
            Self::Interval => postgres_text::write_interval(out, &json::unquote(json)?)?,
            Self::Text => out.extend_from_slice(json::unquote(json)?.as_bytes()),
            Self::MySqlJson => json::write_with_mysql_spacing(out, &json::unquote(json)?),
            Self::Base64(length) => write_padded(out, decode_base64(json)?, *length),
            Self::Base64Text => out.extend_from_slice(String::from_utf8(decode_base64(json)?).ok()?.as_bytes()),
            Self::Latin1Bytes(length) => write_padded(out, decode_latin1(json)?, *length),
            Self::Latin1Text => out.extend_from_slice(String::from_utf8(decode_latin1(json)?).ok()?.as_bytes()),
            Self::Bits(bit_count) => write_padded(out, decode_base64(json)?, count_bytes(*bit_count)?),
            Self::BitNumber(bit_count) => {
                text::base64(out, parse_mask(json)?.to_le_bytes().get(..count_bytes(*bit_count)?)?);
            }
            Self::Geometry(dialect) => write_geometry(out, json, *dialect)?,
            Self::Latin1Geometry => definitions::write_geometry(out, &decode_latin1(json)?)?,
            Self::Point => postgres_text::write_point(out, json)?,
            Self::EnumIndex(labels) => match strip_quotes(json).parse::<usize>().ok()? {
                // MySQL stores an invalid label as the empty string.
                0 => {}
                number => out.extend_from_slice(labels.get(number - 1)?.as_bytes()),
            },
            Self::SetMask(labels) => write_set(out, parse_mask(json)?, labels)?,
            Self::Array(item) => postgres_text::write_array(out, json, item)?,
            Self::Unconverted => out.extend_from_slice(json::unquote(json).unwrap_or(Cow::Borrowed(json)).as_bytes()),
            Self::Unsupported(_) => return None,
        }
        Some(())
    }

    #[cold]
    fn describe_failure(&self, json: &str) -> DecodeError {
        match self {
            Self::AmbiguousDecimal => DecodeError::with_remedy(
                "without a schema, a decimal in quotes can be digits or base64",
                "set `debezium-json.decimal.handling.mode` to the connector's `decimal.handling.mode`",
            ),
            Self::UnsignedBigInt if json.starts_with('-') => DecodeError::new(
                "an unsigned value has overflowed (the connector needs `bigint.unsigned.handling.mode=precise`)",
            ),
            Self::Instant(None) if json.starts_with('"') => DecodeError::with_remedy(
                "the instant has no UTC offset",
                "with `canal-json`, set `server-time-zone` to the time zone of Canal's JVM",
            ),
            Self::Geometry(Dialect::Postgres) if json.contains("\"type\"") => DecodeError::with_remedy(
                "Debezium has converted a box, lseg, path or polygon to another geometry",
                DECLARE_AS_TEXT,
            ),
            Self::Unsupported(cause) => DecodeError::with_remedy(*cause, DECLARE_AS_TEXT),
            _ => DecodeError::new("the value does not have the form of the column's type"),
        }
    }
}

pub fn decode_base64(json: &str) -> Option<Vec<u8>> {
    STANDARD.decode(&*json::unquote(json)?).ok()
}

fn decode_latin1(json: &str) -> Option<Vec<u8>> {
    json::unquote(json)?
        .chars()
        .map(|character| u8::try_from(character).ok())
        .collect()
}

/// `None` above the longest bit string that a database allows.
fn count_bytes(bit_count: u32) -> Option<usize> {
    const MAX_BIT_COUNT: u32 = 83_886_080;
    (bit_count <= MAX_BIT_COUNT).then(|| bit_count.div_ceil(8) as usize)
}

/// Java writes a mask with its highest bit set as a negative number.
fn parse_mask(json: &str) -> Option<u64> {
    let digits = strip_quotes(json);
    digits
        .parse()
        .ok()
        .or_else(|| digits.parse().ok().map(i64::cast_unsigned))
}

fn write_padded(out: &mut Vec<u8>, mut bytes: Vec<u8>, min_length: usize) {
    bytes.resize(bytes.len().max(min_length), 0);
    text::base64(out, &bytes);
}

fn write_set(out: &mut Vec<u8>, mask: u64, labels: &[String]) -> Option<()> {
    let indexes = (0..u64::BITS as usize).filter(|index| mask >> index & 1 == 1);
    let members: Option<Vec<&str>> = indexes.map(|index| labels.get(index).map(String::as_str)).collect();
    out.extend_from_slice(members?.join(",").as_bytes());
    Some(())
}

fn write_geometry(out: &mut Vec<u8>, json: &str, dialect: Dialect) -> Option<()> {
    let geometry: Geometry = serde_json::from_str(json).ok()?;
    let wkb = STANDARD.decode(&*geometry.wkb).ok()?;
    if geometry.extensions.is_some() {
        return None;
    }
    if dialect == Dialect::Postgres {
        out.extend_from_slice(hex::encode_upper(wkb).as_bytes());
        return Some(());
    }
    let srid = geometry.srid.unwrap_or(0).to_le_bytes();
    definitions::write_geometry(out, &[&srid[..], &wkb].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_postgis_value_is_written_and_a_converted_box_is_rejected() {
        let write = |json: &str| {
            let mut out = Vec::new();
            write_geometry(&mut out, json, Dialect::Postgres).map(|()| out)
        };

        assert_eq!(write(r#"{"wkb": "AQ==", "extensions": null}"#).unwrap(), b"01");
        assert_eq!(write(r#"{"wkb": "AQ==", "extensions": {"type": "box"}}"#), None);
    }
}
