//! One form for each value, whichever server and type it came from.
//!
//! Writing a value in its domain's form never merges two values that the source tells apart. Whatever would is left
//! to `explain`, which sees both cells and must name what it forgives.

mod array;
mod binary;
mod clock;
mod explain;
mod geometry;
mod json;
mod moment;
mod number;
mod rounding;

use std::io::Write;

use jiff::tz::TimeZone;

use self::moment::RepeatedTime;
use crate::Tolerance;
use crate::kind::Kind;
use crate::row::{self, Cell};
pub(crate) use explain::Explanation;
pub(crate) use rounding::Rounding;

/// What holds for every column of a comparison.
#[derive(Clone)]
pub(crate) struct Setting {
    pub(crate) zone: TimeZone,
    pub(crate) rounding: Rounding,
    /// The source holds copies, so its text may be the rendering of a richer type.
    pub(crate) source_is_copy: bool,
    /// Debezium counts PostgreSQL's coarse times in milliseconds, and MySQL's in microseconds.
    pub(crate) source_is_postgres: bool,
}

/// How one pair of columns is compared.
#[derive(Clone)]
pub(crate) struct Rule {
    /// The type whose form both sides are written in: nearly always the source's.
    domain: Kind,
    source: Kind,
    target: Kind,
    setting: Setting,
    is_key: bool,
}

fn put(out: &mut Vec<u8>, text: std::fmt::Arguments<'_>) -> Option<()> {
    out.write_fmt(text).ok()
}

fn parse<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}

fn trim_end(text: &[u8], byte: u8) -> &[u8] {
    &text[..text.iter().rposition(|&other| other != byte).map_or(0, |last| last + 1)]
}

impl Rule {
    pub(crate) fn new(source: Kind, target: Kind, setting: &Setting) -> Self {
        let domain = match (source, target) {
            (Kind::Text, Kind::Json) => target,
            (Kind::Text | Kind::Padded, _) if setting.source_is_copy && !target.is_text() => target,
            (Kind::Date | Kind::DateTime { .. }, Kind::Instant { .. }) => source.widen(target),
            _ => source,
        };
        Self {
            domain,
            source,
            target,
            setting: setting.clone(),
            is_key: false,
        }
    }

    /// Rows are matched by key before anything is explained, so a key must stand for one value.
    pub(crate) fn for_key(self) -> Self {
        Self { is_key: true, ..self }
    }

    /// Appends a cell for the text that a server sent for a column of `kind`.
    #[inline]
    pub(crate) fn push(&self, kind: Kind, raw: Option<&[u8]>, row: &mut Vec<u8>) {
        row::push(row, raw, |raw, out| self.write(kind, raw, out));
    }

    #[inline]
    fn write(&self, kind: Kind, raw: &[u8], out: &mut Vec<u8>) -> Option<()> {
        match self.domain {
            Kind::Text if matches!(kind, Kind::Bytes { .. }) => binary::write_bytes(kind, raw, out),
            Kind::Text | Kind::Padded | Kind::ObjectName | Kind::Unreadable => {
                let padded = self.domain == Kind::Padded || kind == Kind::Padded;
                out.extend_from_slice(if padded { trim_end(raw, b' ') } else { raw });
                Some(())
            }
            Kind::Boolean | Kind::Integer | Kind::Decimal { .. } => match kind {
                Kind::Bits { packed, .. } => binary::write_bits_as_number(raw, packed, out),
                _ => number::write(raw, out),
            },
            Kind::Float { .. } | Kind::Double => {
                let value = number::parse_float(raw, matches!(kind, Kind::Float { .. }))?;
                number::write_float(
                    if self.is_key {
                        self.normalize_float_key(value)
                    } else {
                        value
                    },
                    out,
                );
                Some(())
            }
            Kind::Bytes { .. } => binary::write_bytes(kind, raw, out),
            Kind::Bits { width, .. } => binary::write_bits(kind, width, raw, out),
            Kind::Date | Kind::DateTime { .. } | Kind::Instant { .. } => {
                let repeated_time = if self.is_key {
                    RepeatedTime::FirstInstant
                } else {
                    RepeatedTime::Verbatim
                };
                moment::write(self.domain, kind, raw, &self.setting.zone, repeated_time, out)
            }
            Kind::Time { digits } => clock::write_time(
                raw,
                if self.setting.source_is_postgres && digits <= 3 {
                    1000
                } else {
                    1
                },
                out,
            ),
            Kind::Interval => clock::write_interval(raw, out),
            Kind::Json => json::write(raw, json::Numbers::Exact, out),
            Kind::Hstore => array::write_hstore(raw, out),
            Kind::Array { numeric } => array::write(raw, numeric, out),
            Kind::Geometry { .. } => geometry::write(kind, raw, out),
        }
    }

    /// Applies the tolerances that `explain` gives to a float outside the key.
    fn normalize_float_key(&self, value: f64) -> f64 {
        let single = f64::from(value as f32);
        match self.domain {
            _ if value == 0.0 => 0.0,
            Kind::Float { scale }
                if number::list_widened_values(single, scale).any(|row_history| row_history == value) =>
            {
                single
            }
            _ => value,
        }
    }

    /// The difference of form that the two types call for, whatever the values.
    pub(crate) fn tolerance(&self) -> Option<Tolerance> {
        let is_instant = |kind| matches!(kind, Kind::Instant { .. });
        match self.domain {
            Kind::Json => Some(Tolerance::JsonForm),
            Kind::Padded => Some(Tolerance::CharPadding),
            _ if self.source == self.target => None,
            Kind::Text | Kind::ObjectName | Kind::Unreadable => {
                (self.target == Kind::Padded).then_some(Tolerance::CharPadding)
            }
            Kind::Boolean | Kind::Integer | Kind::Decimal { .. } | Kind::Float { .. } | Kind::Double => {
                Some(Tolerance::NumberForm)
            }
            Kind::Bytes { .. } if matches!((self.source, self.target), (Kind::Bytes { .. }, Kind::Bytes { .. })) => {
                None
            }
            Kind::Bytes { .. } | Kind::Bits { .. } => Some(Tolerance::BinaryAsText),
            Kind::Instant { .. } if is_instant(self.source) != is_instant(self.target) => Some(Tolerance::TimeZone),
            Kind::Date | Kind::DateTime { .. } | Kind::Instant { .. } | Kind::Time { .. } | Kind::Interval => {
                Some(Tolerance::TimeForm)
            }
            Kind::Hstore | Kind::Array { .. } | Kind::Geometry { .. } => Some(Tolerance::AsJson),
        }
    }

    /// A literal that finds this value on both servers, if one surely does.
    pub(crate) fn literal(&self, cell: Cell<'_>) -> Option<String> {
        let Cell::Value(value) = cell else { return None };
        let text = str::from_utf8(value).ok()?;
        let is_plain = |byte: u8| byte.is_ascii_graphic() && byte != b'\\' && byte != b'\'';
        match (self.source, self.target) {
            (Kind::Integer, Kind::Integer | Kind::Decimal { .. }) => text.parse::<i128>().ok().map(|_| text.into()),
            (Kind::Text, Kind::Text) => text.bytes().all(is_plain).then(|| format!("'{text}'")),
            _ => None,
        }
    }

    /// The cell as a person reads it. `None` is NULL.
    pub(crate) fn show(&self, cell: Cell<'_>) -> Option<String> {
        let hex = |bytes| format!("0x{}", hex::encode(bytes));
        Some(match (cell, self.domain) {
            (Cell::Null, _) => return None,
            (Cell::Value(bytes), Kind::Bytes { .. }) => hex(bytes),
            (Cell::Value(bytes), Kind::Float { .. } | Kind::Double) => {
                number::show_float(bytes, self.domain != Kind::Double)
            }
            (Cell::Value(bytes) | Cell::Verbatim(bytes), _) => {
                str::from_utf8(bytes).map_or_else(|_| hex(bytes), String::from)
            }
        })
    }
}

#[cfg(test)]
mod tests;
