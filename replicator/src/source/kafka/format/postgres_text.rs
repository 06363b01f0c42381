//! PostgreSQL's own text for values that Debezium has converted. Each function returns `None` for another form.

use jiff::SignedDuration;
use jiff::tz::TimeZone;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::encoding::{Encoding, RenderContext, decode_base64};
use super::temporal::write_clock;

#[derive(Deserialize)]
struct Point {
    x: f64,
    y: f64,
}

pub fn write_point(out: &mut Vec<u8>, json: &str) -> Option<()> {
    let point: Point = serde_json::from_str(json).ok()?;
    out.extend_from_slice(format!("({},{})", point.x, point.y).as_bytes());
    Some(())
}

/// Debezium converts the time to UTC, so the original offset is lost.
pub fn write_zoned_time(out: &mut Vec<u8>, text: &str) {
    out.extend_from_slice(text.replace('Z', "+00").as_bytes());
}

/// From `P1Y2M-3DT4H5M6.5S` to `1 year 2 mons -3 days +04:05:06.5`.
pub fn write_interval(out: &mut Vec<u8>, text: &str) -> Option<()> {
    let mut rest = text.strip_prefix('P')?;
    let mut take_field = |designator: &str| {
        let (field, tail) = rest.split_once(designator)?;
        rest = tail;
        Some(field)
    };
    let start = out.len();
    let mut follows_negative = false;
    let mut write_separator = |out: &mut Vec<u8>, is_negative: bool| {
        out.extend((out.len() > start).then_some(b' '));
        out.extend((follows_negative && !is_negative).then_some(b'+'));
        follows_negative = is_negative;
    };
    for (designator, unit) in [("Y", "year"), ("M", "mon"), ("DT", "day")] {
        let count: i64 = take_field(designator)?.parse().ok()?;
        if count != 0 {
            write_separator(out, count < 0);
            let plural = if count == 1 { "" } else { "s" };
            out.extend_from_slice(format!("{count} {unit}{plural}").as_bytes());
        }
    }
    let mut time = SignedDuration::ZERO;
    for (designator, microseconds_per_unit) in [("H", 3600e6), ("M", 60e6), ("S", 1e6)] {
        let count: f64 = take_field(designator)?.parse().ok()?;
        time = time.checked_add(SignedDuration::from_micros(
            (count * microseconds_per_unit).round() as i64
        ))?;
    }
    if time.is_zero() && out.len() > start {
        return Some(());
    }
    write_separator(out, time.is_negative());
    out.extend(time.is_negative().then_some(b'-'));
    write_clock(out, time, None)
}

pub fn write_array(out: &mut Vec<u8>, json: &str, item_encoding: &Encoding) -> Option<()> {
    let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
    out.push(b'{');
    for (index, item) in items.iter().enumerate() {
        out.extend((index > 0).then_some(b','));
        match item.get() {
            "null" => out.extend_from_slice(b"NULL"),
            item => write_array_item(out, &format_item(item, item_encoding)?),
        }
    }
    out.push(b'}');
    Some(())
}

/// Inside an array, the source passes on the server's text with no conversion.
fn format_item(json: &str, encoding: &Encoding) -> Option<Vec<u8>> {
    let context = RenderContext {
        zone: &TimeZone::UTC,
        is_key: false,
    };
    let mut text = Vec::new();
    encoding.convert(json, context, &mut text)?;
    match encoding {
        Encoding::Boolean => text = if text == b"1" { b"t" } else { b"f" }.to_vec(),
        Encoding::Base64(_) => text = format!(r"\x{}", hex::encode(decode_base64(json)?)).into_bytes(),
        Encoding::Instant(_) if text.last().is_some_and(u8::is_ascii_digit) => text.extend_from_slice(b"+00"),
        Encoding::Float | Encoding::Double if text.ends_with(b".0") => text.truncate(text.len() - 2),
        _ => {}
    }
    Some(text)
}

fn write_array_item(out: &mut Vec<u8>, text: &[u8]) {
    let is_special = |byte: &u8| b"{},\"\\ \t\n\r\x0b\x0c".contains(byte);
    let needs_quotes = text.is_empty() || text.eq_ignore_ascii_case(b"NULL") || text.iter().any(is_special);
    out.extend(needs_quotes.then_some(b'"'));
    for &byte in text {
        out.extend(matches!(byte, b'"' | b'\\').then_some(b'\\'));
        out.push(byte);
    }
    out.extend(needs_quotes.then_some(b'"'));
}
