//! Renders values as cells. The log and a read hand over different bytes, and must end in the same text.

mod address;
mod decimal;
mod encoding;
mod geometry;
mod json;
mod logged;
mod selected;
mod temporal;

use std::sync::Arc;

pub use decimal::decimal_size;
pub use encoding::{Code, Encoding};
pub use geometry::render as render_geometry;
use jiff::tz::TimeZone;
pub use json::JsonStyle;
pub use logged::Packing;

use super::binlog::{Malformed, little_endian};
use super::table::{Type, UNKNOWN_LABEL};
use crate::model::{ColumnType, text};

/// How one column is rendered.
#[derive(Clone, Debug)]
pub enum Format {
    Signed,
    Unsigned,
    /// Anything but zero is 1.
    Boolean,
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    /// Base64 of the little-endian bytes.
    Bits,
    Year,
    Date,
    Time(u8),
    DateTime(u8),
    Timestamp(u8, TimeZone),
    /// A TIMESTAMP in a key, under a time zone that may have repeated an hour.
    KeyTimestamp(u8, TimeZone),
    /// Trailing spaces are padding.
    Char(Encoding),
    Text(Encoding),
    /// Padded with zero bytes to this length.
    Binary(usize),
    Enum(Arc<[String]>, Encoding),
    Set(Arc<[String]>, Encoding),
    Json(JsonStyle),
    Geometry,
    Uuid,
    Inet4,
    Inet6,
}

impl Format {
    /// `encoding` is None for a string of bytes. `kind` is the type that the column is declared as.
    pub fn new(
        data_type: &Type,
        encoding: Option<Encoding>,
        kind: ColumnType,
        zone: &TimeZone,
        json_style: JsonStyle,
    ) -> Self {
        match (data_type, encoding) {
            _ if kind == ColumnType::Boolean => Self::Boolean,
            (Type::Integer { unsigned: true, .. }, _) => Self::Unsigned,
            (Type::Flag | Type::Integer { .. }, _) => Self::Signed,
            (Type::Float { .. }, _) => Self::Float,
            (Type::Double { .. }, _) => Self::Double,
            (&Type::Decimal { precision, scale }, _) => Self::Decimal { precision, scale },
            (Type::Bit(_), _) => Self::Bits,
            (Type::Year, _) => Self::Year,
            (Type::Date, _) => Self::Date,
            (&Type::Time(digits), _) => Self::Time(digits),
            (&Type::DateTime(digits), _) => Self::DateTime(digits),
            (&Type::Timestamp(digits), _) => Self::Timestamp(digits, zone.clone()),
            (Type::Char(_), Some(encoding)) => Self::Char(encoding),
            (&Type::Char(length), None) => Self::Binary(length.min(255) as usize),
            (Type::VarChar(_) | Type::Text(_), Some(encoding)) => Self::Text(encoding),
            (Type::VarChar(_) | Type::Text(_), None) | (Type::Vector(_), _) => Self::Binary(0),
            (Type::Enum(labels), encoding) => Self::Enum(labels[..].into(), encoding.unwrap_or(Encoding::Utf8)),
            (Type::Set(labels), encoding) => Self::Set(labels[..].into(), encoding.unwrap_or(Encoding::Utf8)),
            (Type::Json, _) => Self::Json(json_style),
            (Type::Geometry, _) => Self::Geometry,
            (Type::Uuid, _) => Self::Uuid,
            (Type::Inet4, _) => Self::Inet4,
            (Type::Inet6, _) => Self::Inet6,
        }
    }

    /// The format for a key column, which never renders two values alike.
    pub fn restrict_to_keys(self) -> Self {
        match self {
            Self::Timestamp(digits, zone) if zone.to_fixed_offset().is_err() => Self::KeyTimestamp(digits, zone),
            Self::Char(encoding) => Self::Char(encoding.restrict_to_keys()),
            Self::Text(encoding) => Self::Text(encoding.restrict_to_keys()),
            other => other,
        }
    }

    /// Whether some values cannot be told from the log.
    pub fn has_unknown_labels(&self) -> bool {
        let (Self::Enum(labels, _) | Self::Set(labels, _)) = self else {
            return false;
        };
        labels.iter().any(|label| label == UNKNOWN_LABEL)
    }

    /// Whether this logged value is one of them.
    pub fn is_unknown(&self, bytes: &[u8]) -> bool {
        let number = little_endian(bytes);
        match self {
            Self::Enum(labels, _) => logged::enum_label(labels, number) == Ok(UNKNOWN_LABEL),
            Self::Set(labels, _) => logged::set_labels(labels, number).any(|label| label == UNKNOWN_LABEL),
            _ => false,
        }
    }
}

/// MariaDB logs a negative zero and then reads it as zero, so there is only one.
#[inline]
fn float<F: ryu::Float + Default + PartialEq>(out: &mut Vec<u8>, value: F) {
    text::float(out, if value == F::default() { F::default() } else { value });
}

fn fixed_text(out: &mut Vec<u8>, bytes: &[u8], encoding: &Encoding) -> Result<(), Malformed> {
    let start = out.len();
    encoding.decode(bytes, out)?;
    while out.len() > start && out.pop_if(|byte| *byte == b' ').is_some() {}
    Ok(())
}

fn binary(out: &mut Vec<u8>, bytes: &[u8], length: usize) {
    let mut padded = [0; 255];
    if bytes.len() < length {
        padded[..bytes.len()].copy_from_slice(bytes);
        text::base64(out, &padded[..length]);
    } else {
        text::base64(out, bytes);
    }
}

fn bits(out: &mut Vec<u8>, big_endian: &[u8]) {
    let little = super::binlog::big_endian(big_endian).to_le_bytes();
    text::base64(out, &little[..big_endian.len().min(8)]);
}
