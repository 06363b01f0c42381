//! Values as SQL literals. Text goes as hexadecimal, and all else is checked to be digits, so none can be misread.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, Offset};
use mysql_async::Value;

use super::binlog::{big_endian, little_endian};
use super::table::{Storage, Type};
use super::value::Format;

pub fn utf8(text: &str) -> String {
    format!("_utf8mb4 X'{}'", hex::encode(text))
}

fn plain(text: &str, punctuation: &str) -> Option<String> {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_hexdigit() || punctuation.contains(c));
    is_plain.then(|| text.to_owned())
}

fn quoted(text: &str) -> Option<String> {
    plain(text, "-:. ").map(|text| format!("'{text}'"))
}

fn number(text: &str) -> Option<String> {
    let digits = text.strip_prefix('-').unwrap_or(text).replacen('.', "", 1);
    (!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())).then(|| text.to_owned())
}

/// A value that a read returned, exactly.
pub fn of_selected(storage: &Storage, value: &Value) -> Option<String> {
    match (value, &storage.data_type, &storage.charset) {
        (Value::Bytes(bytes), _, Some(charset)) => Some(format!("_{} X'{}'", charset.name(), hex::encode(bytes))),
        (Value::Bytes(bytes), Type::Vector(_), _) => Some(format!("X'{}'", hex::encode(bytes))),
        (Value::Bytes(bytes), Type::Bit(_), _) => Some(big_endian(bytes).to_string()),
        (Value::Bytes(bytes), Type::Decimal { .. }, _) => number(str::from_utf8(bytes).ok()?),
        (Value::Bytes(bytes), Type::Uuid | Type::Inet4 | Type::Inet6, _) => quoted(str::from_utf8(bytes).ok()?),
        (Value::Bytes(_) | Value::NULL, ..) => None,
        (Value::Float(number), ..) => Some(format!("{:e}", f64::from(*number))),
        (Value::Double(number), ..) => Some(format!("{number:e}")),
        (&Value::Time(negative, days, hours, minutes, seconds, micros), ..) => {
            let (sign, hours) = (if negative { "-" } else { "" }, days * 24 + u32::from(hours));
            Some(format!("'{sign}{hours}:{minutes:02}:{seconds:02}.{micros:06}'"))
        }
        (Value::Int(_) | Value::UInt(_) | Value::Date(..), ..) => Some(value.as_sql(true)),
    }
}

/// Every stored value that is rendered as `cell`: none if the column cannot hold it, two for a repeated hour.
pub fn of_cell(storage: &Storage, format: &Format, cell: &[u8]) -> Vec<String> {
    let Ok(text) = str::from_utf8(cell) else {
        return Vec::new();
    };
    let literal = match format {
        Format::Signed | Format::Unsigned | Format::Boolean | Format::Decimal { .. } | Format::Year => number(text),
        Format::Float => text
            .parse()
            .ok()
            .filter(|n: &f32| n.is_finite())
            .map(|n| format!("{:e}", f64::from(n))),
        Format::Double => text
            .parse()
            .ok()
            .filter(|n: &f64| n.is_finite())
            .map(|n| format!("{n:e}")),
        Format::Bits => STANDARD
            .decode(text)
            .ok()
            .map(|bytes| little_endian(&bytes).to_string()),
        Format::Binary(_) => STANDARD
            .decode(text)
            .ok()
            .map(|bytes| format!("X'{}'", hex::encode(bytes))),
        Format::Date | Format::Time(_) | Format::DateTime(_) | Format::Uuid | Format::Inet4 | Format::Inet6 => {
            quoted(text)
        }
        Format::Timestamp(_, zone) | Format::KeyTimestamp(_, zone) => {
            let Ok(wall) = text.parse::<DateTime>() else {
                return quoted(text).into_iter().collect();
            };
            let offsets = match zone.to_ambiguous_timestamp(wall).offset() {
                AmbiguousOffset::Unambiguous { offset } => vec![offset],
                AmbiguousOffset::Fold { before, after } => vec![before, after],
                AmbiguousOffset::Gap { .. } => Vec::new(),
            };
            let instants = offsets.into_iter().filter_map(|offset| offset.to_timestamp(wall).ok());
            return instants
                .map(|instant| format!("'{:.6}'", Offset::UTC.to_datetime(instant)).replace('T', " "))
                .collect();
        }
        Format::Char(encoding) | Format::Text(encoding) | Format::Enum(_, encoding) | Format::Set(_, encoding) => {
            let charset = storage.charset.as_ref();
            charset
                .filter(|charset| charset.is_binary() || encoding.can_hold(charset, text))
                .map(|_| utf8(text))
        }
        Format::Json(_) | Format::Geometry => None,
    };
    literal.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use jiff::tz::TimeZone;

    use super::*;

    fn literals(data_type: Type, format: &Format, cell: &str) -> Vec<String> {
        of_cell(
            &Storage {
                data_type,
                charset: None,
            },
            format,
            cell.as_bytes(),
        )
    }

    #[test]
    fn a_wall_time_in_the_repeated_hour_names_both_instants() {
        let format = Format::Timestamp(0, TimeZone::posix("EST5EDT,M3.2.0,M11.1.0").unwrap());

        assert_eq!(
            literals(Type::Timestamp(0), &format, "2024-11-03 01:30:00"),
            ["'2024-11-03 05:30:00.000000'", "'2024-11-03 06:30:00.000000'"]
        );
    }

    #[test]
    fn text_in_the_place_of_a_number_or_a_date_matches_nothing() {
        assert!(literals(Type::Flag, &Format::Signed, "1 OR 1").is_empty());
        assert!(literals(Type::Date, &Format::Date, "2024-01-01' OR '").is_empty());
    }
}
