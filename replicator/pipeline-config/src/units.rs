//! Parsers of single values. An error says what was expected, and does not repeat the value.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo};

use crate::find_nearest;

const MAX_DURATION: Duration = Duration::from_secs(365 * 24 * 3600);

/// One of a few names. Case is ignored, and `-`, `_` and space are equivalent.
pub fn parse_choice<T: Clone>(text: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let normalize = |name: &str| name.to_lowercase().replace(['_', ' '], "-");
    if let Some((_, value)) = choices.iter().find(|(name, _)| normalize(name) == normalize(text)) {
        return Ok(value.clone());
    }
    let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
    match find_nearest(text, names.iter().copied()) {
        Some(name) => Err(format!("did you mean `{name}`? The choices are {}", names.join(", "))),
        None => Err(format!("expected one of {}", names.join(", "))),
    }
}

pub fn parse_flag(text: &str) -> Result<bool, String> {
    match text.to_lowercase().as_str() {
        "true" | "yes" | "on" => Ok(true),
        "false" | "no" | "off" => Ok(false),
        _ => Err("expected true or false".into()),
    }
}

pub fn parse_number<T: FromStr + PartialOrd + Display>(text: &str, range: RangeInclusive<T>) -> Result<T, String> {
    match text.replace('_', "").parse() {
        Ok(number) if range.contains(&number) => Ok(number),
        _ => Err(format!(
            "expected a whole number from {} to {}",
            range.start(),
            range.end()
        )),
    }
}

/// The non-empty items of a list. Flink separates them with commas in some options and semicolons in others.
pub fn split_items(text: &str) -> impl Iterator<Item = &str> {
    text.split([',', ';']).map(str::trim).filter(|item| !item.is_empty())
}

/// A number without a unit is milliseconds, as in Flink.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let duration = match text.parse::<u64>() {
        Ok(milliseconds) => Some(Duration::from_millis(milliseconds)),
        Err(_) => parse_duration_with_units(&text.to_lowercase()),
    };
    match duration {
        Some(duration) if duration <= MAX_DURATION => Ok(duration),
        _ => Err("expected a time such as 100ms, 10s or 5min".into()),
    }
}

fn parse_duration_with_units(text: &str) -> Option<Duration> {
    let span: Span = text.parse().ok()?;
    let signed_duration = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
    signed_duration.try_into().ok()
}

/// A number of bytes above zero, with Flink's binary units: `10mb` is 10 MiB.
pub fn parse_size(text: &str) -> Result<usize, String> {
    let describe_error = || "expected a size such as 10485760 or 10mb".to_owned();
    let text = text.to_lowercase().replace('_', "");
    let unit_start = text.find(char::is_alphabetic).unwrap_or(text.len());
    let (count, unit) = text.split_at(unit_start);
    let unit_bytes: u32 = match unit {
        "" | "b" | "bytes" => 1,
        "k" | "kb" | "kib" => 1 << 10,
        "m" | "mb" | "mib" => 1 << 20,
        "g" | "gb" | "gib" => 1 << 30,
        _ => return Err(describe_error()),
    };
    let count: f64 = count.trim().parse().map_err(|_| describe_error())?;
    let bytes = count * f64::from(unit_bytes);
    let is_fraction_of_byte = unit_bytes == 1 && count.fract() != 0.0;
    if is_fraction_of_byte || !(1.0..usize::MAX as f64).contains(&bytes) {
        return Err(describe_error());
    }
    Ok(bytes as usize)
}

/// A zone name, or an offset as Java spells it (`+08:00`, `UTC+8`, `GMT-05:30`).
pub fn parse_time_zone(text: &str) -> Result<TimeZone, String> {
    let offset = ["UTC", "GMT"]
        .iter()
        .find_map(|prefix| text.strip_prefix(prefix))
        .unwrap_or(text);
    let name = match offset.split_at_checked(1) {
        Some((sign @ ("+" | "-"), magnitude)) => {
            let (hours, minutes) = magnitude.split_once(':').unwrap_or((magnitude, "00"));
            format!("{sign}{hours:0>2}:{minutes}")
        }
        None | Some(("Z", "")) => return Ok(TimeZone::UTC),
        Some(_) => text.to_owned(),
    };
    DateTimeParser::new()
        .parse_time_zone(&name)
        .map_err(|_| describe_unknown_time_zone(text))
}

fn describe_unknown_time_zone(text: &str) -> String {
    let names: Vec<String> = jiff::tz::db().available().map(|name| name.to_string()).collect();
    match find_nearest(text, names.iter().map(String::as_str)) {
        Some(name) => format!("did you mean `{name}`?"),
        None => "expected a zone such as UTC, Europe/Berlin or +08:00".into(),
    }
}
