//! From the server's text for a value to the replicator's. Reads and the stream both come through here.

use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::model::{RowWriter, text, time_zone};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Codec {
    Verbatim,
    Boolean,
    /// `bytea`, as base64.
    Bytes,
    /// `bit(n)`, as base64 of the little-endian number, like Flink CDC.
    Bits,
    /// `timestamptz`, as a wall clock.
    Instant,
    /// With as many decimals as the database's locale gives it.
    Money {
        scale: u8,
    },
    /// As a JSON object, like Flink CDC.
    Hstore,
    /// `timestamptz` in a key. Of two instants with one wall clock, the later is marked so that the sink rejects it.
    KeyInstant,
}

/// The zone in which instants are shown.
#[derive(Debug, Clone)]
pub struct Zone(Option<TimeZone>);

impl Zone {
    pub fn new(zone: &TimeZone) -> Self {
        Self((zone.to_fixed_offset().ok() != Some(Offset::UTC)).then(|| zone.clone()))
    }

    /// Why a table with the instant `column` in its key cannot be replicated in this zone, if that is so.
    pub fn describe_ambiguous_key(&self, column: &str) -> Option<String> {
        time_zone::describe_ambiguous_key(column, self.0.as_ref()?)
    }
}

impl Codec {
    /// The codec for a key column, whose text must stand for one value and be readable by the server.
    pub fn adapt_to_key(self) -> Self {
        match self {
            Self::Bits | Self::Hstore => Self::Verbatim,
            Self::Instant => Self::KeyInstant,
            other => other,
        }
    }

    /// Text that is not in the expected form, such as `infinity`, is passed on for the sink to refuse.
    #[inline]
    pub fn render(self, value: &[u8], zone: &Zone, row: &mut RowWriter) {
        match (self, value, &zone.0) {
            (Self::Verbatim, ..) => row.value(value),
            (Self::Boolean, ..) => row.value(if value == b"t" { b"1" } else { b"0" }),
            (Self::Instant | Self::KeyInstant, [utc @ .., b'+', b'0', b'0'], None) => row.value(utc),
            _ => row.value_with(|out| {
                let start = out.len();
                if self.convert(value, zone, out).is_none() {
                    out.truncate(start);
                    out.extend_from_slice(value);
                }
            }),
        }
    }

    fn convert(self, value: &[u8], zone: &Zone, out: &mut Vec<u8>) -> Option<()> {
        match self {
            Self::Verbatim | Self::Boolean => None,
            Self::Bytes => bytes(value.strip_prefix(br"\x")?, out),
            Self::Bits => bits(value, out),
            Self::Instant | Self::KeyInstant => {
                write_instant(
                    value.strip_suffix(b"+00")?,
                    zone.0.as_ref()?,
                    self == Self::KeyInstant,
                    out,
                );
                Some(())
            }
            Self::Money { scale } => money(value, scale, out),
            Self::Hstore => hstore(value, out),
        }
    }

    /// The inverse of [`render`](Self::render) for a key: text that the server reads back, or `None` if no value is
    /// rendered as `cell`.
    pub fn restore_key(self, cell: &str, zone: &Zone) -> Option<String> {
        use base64::Engine;
        match (self, &zone.0) {
            (Self::Bytes, _) => {
                let bytes = base64::engine::general_purpose::STANDARD.decode(cell).ok()?;
                Some(format!(r"\x{}", hex::encode(bytes)))
            }
            (Self::KeyInstant, Some(zone)) => restore_key_instant(cell, zone),
            _ => Some(cell.to_owned()),
        }
    }
}

fn restore_key_instant(cell: &str, zone: &TimeZone) -> Option<String> {
    if let Some((wall, offset)) = cell.strip_suffix(')').and_then(|marked| marked.split_once(" (UTC")) {
        return Some(format!("{wall}{offset}"));
    }
    let Ok(wall) = cell.parse::<DateTime>() else {
        return Some(cell.to_owned());
    };
    match zone.to_ambiguous_timestamp(wall).offset() {
        AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Fold { before: offset, .. } => {
            Some(format!("{cell}{offset}"))
        }
        AmbiguousOffset::Gap { .. } => None,
    }
}

/// A multiple of three, so that only the last piece is padded.
const BASE64_PIECE: usize = 768;

fn bytes(digits: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let mut piece = [0; BASE64_PIECE];
    for digits in digits.chunks(2 * BASE64_PIECE) {
        let piece = &mut piece[..digits.len() / 2];
        hex::decode_to_slice(digits, piece).ok()?;
        text::base64(out, piece);
    }
    Some(())
}

fn bits(digits: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let mut piece = [0; BASE64_PIECE];
    for digits in digits.rchunks(8 * BASE64_PIECE) {
        for (byte, digits) in piece.iter_mut().zip(digits.rchunks(8)) {
            *byte = u8::from_str_radix(str::from_utf8(digits).ok()?, 2).ok()?;
        }
        text::base64(out, &piece[..digits.len().div_ceil(8)]);
    }
    Some(())
}

/// An instant whose wall clock is out of range keeps its UTC digits, with a suffix that makes the sink reject it.
fn write_instant(utc: &[u8], zone: &TimeZone, is_key: bool, out: &mut Vec<u8>) {
    match write_wall_clock(utc, zone, out) {
        Some(instant) if is_key => time_zone::mark_repeated_wall_time(out, zone, instant),
        Some(_) => {}
        None => {
            out.extend_from_slice(utc);
            out.extend_from_slice(b" UTC");
        }
    }
}

/// Returns the instant. Writes nothing if it fails.
fn write_wall_clock(utc: &[u8], zone: &TimeZone, out: &mut Vec<u8>) -> Option<Timestamp> {
    let utc = jiff::fmt::temporal::DateTimeParser::new().parse_datetime(utc).ok()?;
    // `Timestamp` ends a day before the calendar does, and 9999-12-31 is a common stand-in for "never".
    let instant = Offset::UTC.to_timestamp(utc).unwrap_or(Timestamp::MAX);
    let offset = zone.to_offset(instant);
    let wall = utc
        .checked_add(SignedDuration::from_secs(offset.seconds().into()))
        .ok()?;
    let part = |value: i8| u32::from(value.unsigned_abs());
    text::date(out, wall.year().try_into().ok()?, part(wall.month()), part(wall.day()));
    out.push(b' ');
    let micros = wall.subsec_nanosecond().unsigned_abs() / 1000;
    text::clock(
        out,
        part(wall.hour()),
        part(wall.minute()),
        part(wall.second()),
        micros,
        if micros == 0 { 0 } else { 6 },
    );
    let zeros = if micros == 0 {
        0
    } else {
        out.iter().rev().take_while(|digit| **digit == b'0').count()
    };
    out.truncate(out.len() - zeros);
    Some(instant)
}

/// Symbols and separators vary with the locale; the digits and the signs of a debt do not.
fn money(value: &[u8], scale: u8, out: &mut Vec<u8>) -> Option<()> {
    if value.iter().any(|byte| b"-(".contains(byte)) {
        out.push(b'-');
    }
    let start = out.len();
    out.extend(value.iter().filter(|byte| byte.is_ascii_digit()));
    let whole = (out.len() - start).checked_sub(scale.into())?;
    if scale > 0 {
        out.insert(start + whole, b'.');
    }
    Some(())
}

/// `"a"=>"1", "b"=>NULL`. Inside quotes only `"` and `\` are escaped, and as JSON escapes them.
fn hstore(value: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let (mut quoted, mut bytes) = (false, value.iter().copied());
    out.push(b'{');
    while let Some(byte) = bytes.next() {
        match (quoted, byte) {
            (_, b'"') => {
                quoted = !quoted;
                out.push(byte);
            }
            (true, b'\\') => out.extend([byte, bytes.next()?]),
            (true, ..b' ') => out.extend([
                b'\\',
                b'u',
                b'0',
                b'0',
                b'0' + (byte >> 4),
                b"0123456789abcdef"[usize::from(byte & 15)],
            ]),
            (true, _) => out.push(byte),
            (false, b'=') => out.push(b':'),
            (false, b'>' | b' ') => {}
            (false, _) => out.push(byte.to_ascii_lowercase()),
        }
    }
    out.push(b'}');
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Cell, Rows};

    fn rendered(codec: Codec, value: &str, zone: &str) -> String {
        let mut rows = Rows::default();
        codec.render(
            value.as_bytes(),
            &Zone::new(&TimeZone::get(zone).unwrap()),
            &mut rows.push(),
        );
        let Some(Cell::Value(text)) = rows.iter().next().unwrap().cells().next() else {
            panic!("no value")
        };
        String::from_utf8(text.to_vec()).unwrap()
    }

    #[test]
    fn values_take_the_forms_that_flink_cdc_gives_them() {
        let cases = [
            (Codec::Bytes, r"\x00ff10", "AP8Q"),
            (Codec::Bytes, r"\x", ""),
            (Codec::Bits, "1000000001", "AQI="),
            (
                Codec::Money { scale: 2 },
                "-$92,233,720,368,547,758.08",
                "-92233720368547758.08",
            ),
            (Codec::Money { scale: 2 }, "(1.000,05 €)", "-1000.05"),
            (Codec::Money { scale: 0 }, "￥1,200", "1200"),
            (
                Codec::Hstore,
                "\"a=>\\\"\"=>\"\n\", \"N\"=>NULL",
                r#"{"a=>\"":"\u000a","N":null}"#,
            ),
            (Codec::Hstore, "", "{}"),
        ];
        for (codec, value, expected) in cases {
            assert_eq!(rendered(codec, value, "UTC"), expected);
        }
    }

    #[test]
    fn an_instant_is_a_wall_clock_in_the_pipelines_zone_or_else_passed_on() {
        let cases = [
            ("2024-11-03 05:30:00.12+00", "UTC", "2024-11-03 05:30:00.12"),
            (
                "2024-11-03 05:30:00.12+00",
                "America/New_York",
                "2024-11-03 01:30:00.12",
            ),
            ("9999-12-31 00:00:00+00", "Asia/Shanghai", "9999-12-31 08:00:00"),
            ("9999-12-31 23:00:00+00", "Asia/Shanghai", "9999-12-31 23:00:00 UTC"),
            ("0044-03-15 00:00:00+00 BC", "UTC", "0044-03-15 00:00:00+00 BC"),
            ("infinity", "Asia/Shanghai", "infinity"),
        ];
        for (value, zone, expected) in cases {
            assert_eq!(rendered(Codec::Instant, value, zone), expected);
        }
    }

    #[test]
    fn each_pass_of_a_repeated_hour_is_restored_to_its_own_instant() {
        let zone = Zone::new(&TimeZone::get("Asia/Shanghai").unwrap());
        let cases = [
            ("1991-09-14 16:30:00+00", "1991-09-15 01:30:00+09"),
            ("1991-09-14 17:30:00+00", "1991-09-15 01:30:00+08"),
        ];
        for (value, expected) in cases {
            let cell = rendered(Codec::KeyInstant, value, "Asia/Shanghai");
            assert_eq!(Codec::KeyInstant.restore_key(&cell, &zone).unwrap(), expected);
        }
    }
}
