//! Casts from text to DATE and DATETIME.

use std::cmp::Ordering;

use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::skip_digits;

/// Year, month, day, hour, minute, second.
type Fields = [u32; 6];

/// The cluster's clock, which is on UTC.
pub fn now() -> String {
    Timestamp::now().strftime("%Y-%m-%d %H:%M:%S").to_string()
}

pub fn now_ms() -> String {
    Timestamp::now().strftime("%Y-%m-%d %H:%M:%S%.3f").to_string()
}

/// `Z`, `+hh[:mm]` or a name.
pub fn zone(text: &str) -> Option<TimeZone> {
    let (sign, digits) = match text.as_bytes() {
        [b'Z' | b'z'] | b"UTC" | b"Etc/UTC" => return Some(TimeZone::UTC),
        [b'+', digits @ ..] => (1, digits),
        [b'-', digits @ ..] => (-1, digits),
        _ => return TimeZone::get(text).ok(),
    };
    let (hours, minutes): (&[u8], &[u8]) = match digits {
        [_] | [_, _] => (digits, b"00"),
        [hours @ .., b':', _, _] | [hours @ .., _, _] => (hours, &digits[digits.len() - 2..]),
        [] => return None,
    };
    if !matches!(hours, [b'0'..=b'9'] | [b'0'..=b'9', b'0'..=b'9']) || !matches!(minutes, b"00" | b"30" | b"45") {
        return None;
    }
    let minutes = number(hours, 0, hours.len()) * 60 + number(minutes, 0, 2);
    Offset::from_seconds(sign * 60 * minutes as i32)
        .ok()
        .filter(|_| minutes <= 14 * 60)
        .map(TimeZone::fixed)
}

/// To a DATE when `scale` is `None`.
pub fn cast(text: &[u8], scale: Option<u8>, target: &TimeZone, out: &mut Vec<u8>) -> Option<()> {
    let text = text.trim_ascii();
    let (mut fields, mut at) = read_fields(text)?;
    let mut fraction = 0;
    let mut carry = false;
    if at < text.len() && text[at] == b'.' {
        let end = skip_digits(text, at + 1);
        if let Some(scale) = scale {
            fraction = round(&text[at + 1..end], scale as usize);
            carry = fraction == 10_u32.pow(scale as u32);
        }
        at = end;
    }
    let mut shift = i64::from(carry);
    if at < text.len() {
        shift += get_zone_shift(
            civil(fields)?,
            &zone(str::from_utf8(text[at..].trim_ascii()).ok()?)?,
            target,
        );
    }
    if shift != 0 {
        fields = shifted(fields, shift)?;
    }
    print(fields, fraction, scale, out);
    Some(())
}

fn read_fields(text: &[u8]) -> Option<(Fields, usize)> {
    let mut fields = [0; 6];
    let mut at = skip_digits(text, 0);
    let mut count = 1;
    match at {
        4 => fields[0] = number(text, 0, 4),
        2 => fields[0] = (number(text, 0, 2) + 30) % 100 + 1970,
        8 | 14 => {
            fields[0] = number(text, 0, 4);
            while 2 + 2 * count < at {
                fields[count] = number(text, 2 + 2 * count, 4 + 2 * count);
                count += 1;
            }
        }
        _ => return None,
    }
    while at < text.len()
        && matches!(
            (count, text[at]),
            (1 | 2, b'-' | b'/') | (3, b' ' | b'T') | (4 | 5, b':')
        )
    {
        let end = skip_digits(text, at + 1);
        if !matches!(end - at, 2 | 3) {
            return None;
        }
        fields[count] = number(text, at + 1, end);
        (at, count) = (end, count + 1);
    }
    let [year, month, day, hour, minute, second] = fields;
    let valid = day >= 1 && day <= days_in(year, month) && hour < 24 && minute < 60 && second < 60;
    valid.then_some((fields, at))
}

fn days_in(year: u32, month: u32) -> u32 {
    match month {
        1 | 3 | 5 | 7 | 8 | 10 | 12 => 31,
        4 | 6 | 9 | 11 => 30,
        // Doris does not count year 0 as a leap year.
        2 if year > 0 && year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400)) => 29,
        2 => 28,
        _ => 0,
    }
}

fn number(text: &[u8], mut at: usize, end: usize) -> u32 {
    let mut value = 0;
    while at < end {
        value = value * 10 + (text[at] - b'0') as u32;
        at += 1;
    }
    value
}

fn round(digits: &[u8], scale: usize) -> u32 {
    if digits.len() > scale {
        number(digits, 0, scale) + u32::from(digits[scale] >= b'5')
    } else {
        number(digits, 0, digits.len()) * 10_u32.pow((scale - digits.len()) as u32)
    }
}

fn civil([year, month, day, hour, minute, second]: Fields) -> Option<DateTime> {
    DateTime::new(
        year as i16,
        month as i8,
        day as i8,
        hour as i8,
        minute as i8,
        second as i8,
        0,
    )
    .ok()
}

/// The seconds to add to `time` to convert it from one zone to another.
pub fn get_zone_shift(time: DateTime, from: &TimeZone, to: &TimeZone) -> i64 {
    // jiff's instants end a day before Doris's dates do.
    let instant = from.to_timestamp(time).unwrap_or(Timestamp::MAX);
    (to.to_offset(instant).seconds() - from.to_offset(instant).seconds()).into()
}

fn shifted(fields: Fields, seconds: i64) -> Option<Fields> {
    let time = civil(fields)?.checked_add(SignedDuration::from_secs(seconds)).ok()?;
    let [month, day, hour, minute, second] =
        [time.month(), time.day(), time.hour(), time.minute(), time.second()].map(|field| field as u32);
    Some([time.year().try_into().ok()?, month, day, hour, minute, second])
}

fn print(fields: Fields, fraction: u32, scale: Option<u8>, out: &mut Vec<u8>) {
    let mut text = *b"0000-00-00 00:00:00.000000";
    let mut put = |start: usize, mut end: usize, mut value: u32| {
        while end > start {
            end -= 1;
            text[end] = b'0' + (value % 10) as u8;
            value /= 10;
        }
    };
    put(0, 4, fields[0]);
    put(5, 7, fields[1]);
    put(8, 10, fields[2]);
    put(11, 13, fields[3]);
    put(14, 16, fields[4]);
    put(17, 19, fields[5]);
    let length = match scale {
        None => 10,
        Some(0) => 19,
        Some(scale) => 20 + scale as usize,
    };
    // A fraction that carried is a power of ten, whose last digits are the zeros wanted here.
    put(20, length, fraction);
    out.extend_from_slice(&text[..length]);
}

/// Orders two printed dates or times of any scale.
pub fn compare(a: &[u8], b: &[u8]) -> Ordering {
    let shared = a.len().min(b.len());
    let is_later = |text: &[u8]| text[shared..].iter().any(|byte| matches!(byte, b'1'..=b'9'));
    a[..shared]
        .cmp(&b[..shared])
        .then_with(|| is_later(a).cmp(&is_later(b)))
}
