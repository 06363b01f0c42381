//! One cell as the JSON value that Flink's formats read, and back.
//!
//! A value that its type cannot express, such as `infinity` in a date, is a string in the source's own spelling.

use std::borrow::Cow;
use std::io::Write;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};

use crate::model::time_zone::mark_repeated_wall_time;
use crate::model::{Cell, ColumnType, RowWriter};
use crate::sink::is_zero_date;

const MAX_DECIMAL_PRECISION: u16 = 38;
const DATE_LENGTH: usize = "YYYY-MM-DD".len();
const SECONDS_LENGTH: usize = "YYYY-MM-DD HH:MM:SS".len();

/// Flink's `timestamp-format.standard`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimestampFormat {
    Sql,
    Iso8601,
}

#[derive(Debug, Clone, Copy)]
pub struct CellType {
    pub kind: ColumnType,
    pub is_instant: bool,
    pub is_key: bool,
}

impl CellType {
    /// Whether `text` is a zero date, which is written as null outside a key.
    #[inline]
    pub fn is_written_as_null(self, text: &[u8]) -> bool {
        matches!(self.kind, ColumnType::Date | ColumnType::DateTime { .. }) && !self.is_key && is_zero_date(text)
    }

    /// An instant in `cell` must be wall time in UTC.
    #[inline]
    pub fn write_json(self, cell: Cell, format: TimestampFormat, out: &mut Vec<u8>) {
        let text = match cell {
            Cell::Value(text) if !self.is_written_as_null(text) => text,
            _ => return out.extend_from_slice(b"null"),
        };
        match self.kind {
            ColumnType::Boolean if text == b"1" => out.extend_from_slice(b"true"),
            ColumnType::Boolean if text == b"0" => out.extend_from_slice(b"false"),
            ColumnType::DateTime { .. } if is_wall_time(text, b' ') => self.write_wall_time(text, format, out),
            _ if self.is_number() && is_json_number(text) => out.extend_from_slice(text),
            _ => serde_json::to_writer(out, &String::from_utf8_lossy(text)).expect("a vector takes any bytes"),
        }
    }

    /// Appends the cell for the JSON text `json`, with an instant as wall time in `zone`. `None` if it is no cell.
    #[inline]
    pub(super) fn read_json(self, json: &str, zone: &TimeZone, row: &mut RowWriter) -> Option<()> {
        match json.as_bytes().first()? {
            b'n' => row.null(),
            b't' if self.kind == ColumnType::Boolean => row.value(b"1"),
            b'f' if self.kind == ColumnType::Boolean => row.value(b"0"),
            b'-' | b'0'..=b'9' if self.is_number() => row.value(json.as_bytes()),
            b'"' if matches!(self.kind, ColumnType::DateTime { .. }) => {
                row.value_with(|out| unquote(json).map(|text| self.read_wall_time(&text, zone, out)))?;
            }
            b'"' => row.value(unquote(json)?.as_bytes()),
            _ => return None,
        }
        Some(())
    }

    /// `text` is a cell as the sink has it.
    pub(super) fn convert_to_zone(self, text: &str, zone: &TimeZone) -> String {
        if !self.is_instant {
            return text.to_owned();
        }
        let mut out = Vec::new();
        self.read_wall_time(text, zone, &mut out);
        String::from_utf8_lossy(&out).into_owned()
    }

    /// A decimal that is too wide for Flink is text.
    pub fn is_number(self) -> bool {
        use ColumnType::{BigInt, Decimal, Double, Float, Int, SmallInt, TinyInt};
        match self.kind {
            TinyInt | SmallInt | Int | BigInt | Float | Double => true,
            Decimal { precision, .. } => precision <= MAX_DECIMAL_PRECISION,
            _ => false,
        }
    }

    fn write_wall_time(self, text: &[u8], format: TimestampFormat, out: &mut Vec<u8>) {
        out.push(b'"');
        out.extend_from_slice(&text[..DATE_LENGTH]);
        out.push(match format {
            TimestampFormat::Sql => b' ',
            TimestampFormat::Iso8601 => b'T',
        });
        out.extend_from_slice(&text[DATE_LENGTH + 1..]);
        if self.is_instant {
            out.push(b'Z');
        }
        out.push(b'"');
    }

    fn read_wall_time(self, text: &str, zone: &TimeZone, out: &mut Vec<u8>) {
        let wall_time = text.strip_suffix('Z').unwrap_or(text);
        if !is_wall_time(wall_time.as_bytes(), b' ') && !is_wall_time(wall_time.as_bytes(), b'T') {
            return out.extend_from_slice(text.as_bytes());
        }
        if self.is_instant
            && *zone != TimeZone::UTC
            && let Ok(utc_time) = wall_time.parse()
        {
            return self.write_in_zone(utc_time, &wall_time[SECONDS_LENGTH..], zone, out);
        }
        let start = out.len();
        out.extend_from_slice(wall_time.as_bytes());
        out[start + DATE_LENGTH] = b' ';
    }

    fn write_in_zone(self, utc_time: DateTime, fraction: &str, zone: &TimeZone, out: &mut Vec<u8>) {
        // Only the last day of the year 9999 is beyond a `Timestamp`.
        let instant = Offset::UTC.to_timestamp(utc_time).unwrap_or(Timestamp::MAX);
        let written = match utc_time.checked_add(zone.to_offset(instant).duration_since(Offset::UTC)) {
            Ok(wall_time) => write!(out, "{}{fraction}", wall_time.strftime("%Y-%m-%d %H:%M:%S")),
            Err(_) => write!(out, "{utc_time}Z (out of range)"),
        };
        written.expect("a vector takes any bytes");
        if self.is_key {
            mark_repeated_wall_time(out, zone, instant);
        }
    }
}

/// Whether `text` has the shape of a date and a time, with `separator` between them.
fn is_wall_time(text: &[u8], separator: u8) -> bool {
    let is_allowed = |byte: &u8| byte.is_ascii_digit() || b"-:.".contains(byte);
    text.len() >= SECONDS_LENGTH
        && text[DATE_LENGTH] == separator
        && text[..DATE_LENGTH].iter().all(is_allowed)
        && text[DATE_LENGTH + 1..].iter().all(is_allowed)
}

fn is_json_number(text: &[u8]) -> bool {
    let magnitude = text.strip_prefix(b"-").unwrap_or(text);
    let has_leading_zero = matches!(magnitude, [b'0', b'0'..=b'9', ..]);
    let mut rest = skip_digits(magnitude).filter(|_| !has_leading_zero);
    if let Some([b'.', fraction @ ..]) = rest {
        rest = skip_digits(fraction);
    }
    if let Some([b'e' | b'E', b'+' | b'-', exponent @ ..] | [b'e' | b'E', exponent @ ..]) = rest {
        rest = skip_digits(exponent);
    }
    rest.is_some_and(<[u8]>::is_empty)
}

/// `None` unless `text` starts with a digit.
fn skip_digits(text: &[u8]) -> Option<&[u8]> {
    let digit_count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (digit_count > 0).then(|| &text[digit_count..])
}

/// The content of `json` if that is a string.
#[inline]
pub fn unquote(json: &str) -> Option<Cow<'_, str>> {
    let content = json.strip_prefix('"')?.strip_suffix('"')?;
    if memchr::memchr(b'\\', content.as_bytes()).is_none() {
        return Some(Cow::Borrowed(content));
    }
    serde_json::from_str(json).ok().map(Cow::Owned)
}
