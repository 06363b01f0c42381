//! Dates and times, from a count since 1970 or from text. Each function returns `None` for a value of another form.
//!
//! A value outside the years 0 to 9999, such as PostgreSQL's `infinity`, is passed on for the sink to reject.

use jiff::civil::{DateTime, date};
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::encoding::RenderContext;
use super::json::unquote;
use crate::model::{text, time_zone};

const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);
const SECONDS_PER_DAY: i64 = 86_400;
const MAX_DIGIT_COUNT: u8 = 6;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimeUnit {
    Millisecond,
    Microsecond,
    Nanosecond,
}

impl TimeUnit {
    fn parse_count(self, json: &str) -> Option<SignedDuration> {
        let count = json.parse().ok()?;
        Some(match self {
            Self::Millisecond => SignedDuration::from_millis(count),
            Self::Microsecond => SignedDuration::from_micros(count),
            Self::Nanosecond => SignedDuration::from_nanos(count),
        })
    }
}

pub fn write_date(out: &mut Vec<u8>, json: &str) -> Option<()> {
    if let Some(text) = unquote(json) {
        out.extend_from_slice(text.trim_end_matches('Z').as_bytes());
        return Some(());
    }
    let day_count = i64::from(json.parse::<i32>().ok()?);
    match add_in_range(EPOCH, SignedDuration::from_secs(day_count * SECONDS_PER_DAY)) {
        Some(midnight) => write_day(out, midnight),
        None => write_out_of_range(out, json),
    }
    Some(())
}

pub fn write_date_time(out: &mut Vec<u8>, json: &str, unit: TimeUnit) -> Option<()> {
    if let Some(text) = unquote(json) {
        out.extend_from_slice(text.trim_end_matches('Z').replacen('T', " ", 1).as_bytes());
        return Some(());
    }
    match add_in_range(EPOCH, unit.parse_count(json)?) {
        Some(wall_time) => write_wall_time(out, wall_time),
        None => write_out_of_range(out, json),
    }
    Some(())
}

/// `text_zone` applies to a text with no UTC offset.
pub fn write_instant(
    out: &mut Vec<u8>,
    json: &str,
    text_zone: Option<&TimeZone>,
    context: RenderContext,
) -> Option<()> {
    let text = unquote(json)?;
    let Ok(pieces) = Pieces::parse(&*text) else {
        // A zero date or an infinity.
        out.extend_from_slice(text.as_bytes());
        return Some(());
    };
    let local_time = pieces.date().to_datetime(pieces.time()?);
    let text_offset = match pieces.to_numeric_offset() {
        Some(offset) => offset,
        // Keeping the text is exact even in an hour that the zone repeats.
        None if text_zone? == context.zone => return write_date_time(out, json, TimeUnit::Microsecond),
        None => text_zone?.to_offset(text_zone?.to_ambiguous_timestamp(local_time).unambiguous().ok()?),
    };
    // `Timestamp` ends a day before the calendar does, and 9999-12-31 is a common stand-in for "never".
    let instant = text_offset.to_timestamp(local_time).unwrap_or(Timestamp::MAX);
    let target_offset: Offset = context.zone.to_offset(instant);
    match add_in_range(local_time, target_offset.duration_since(text_offset)) {
        Some(wall_time) => write_wall_time(out, wall_time),
        None => write_out_of_range(out, &text),
    }
    if context.is_key {
        time_zone::mark_repeated_wall_time(out, context.zone, instant);
    }
    Some(())
}

/// With no `digit_count`, trailing zeros of the fraction are left out.
pub fn write_time(out: &mut Vec<u8>, json: &str, unit: TimeUnit, digit_count: Option<u8>) -> Option<()> {
    if let Some(text) = unquote(json) {
        out.extend_from_slice(text.trim_end_matches('Z').as_bytes());
        return Some(());
    }
    let time = unit.parse_count(json)?;
    if time.is_negative() {
        out.push(b'-');
    }
    write_clock(out, time, digit_count)
}

/// Writes the magnitude of `time`.
pub fn write_clock(out: &mut Vec<u8>, time: SignedDuration, digit_count: Option<u8>) -> Option<()> {
    let seconds = time.as_secs().unsigned_abs();
    let hours = u32::try_from(seconds / 3600).ok()?;
    let microseconds = time.subsec_micros().unsigned_abs();
    let digit_count = digit_count.unwrap_or_else(|| count_significant_digits(microseconds));
    text::clock(
        out,
        hours,
        (seconds / 60 % 60) as u32,
        (seconds % 60) as u32,
        microseconds,
        digit_count,
    );
    Some(())
}

fn add_in_range(start: DateTime, duration: SignedDuration) -> Option<DateTime> {
    start.checked_add(duration).ok().filter(|sum| sum.year() >= 0)
}

fn write_out_of_range(out: &mut Vec<u8>, text: &str) {
    out.extend_from_slice(format!("{text} (out of range)").as_bytes());
}

fn write_day(out: &mut Vec<u8>, wall_time: DateTime) {
    let year = wall_time.year().unsigned_abs().into();
    text::date(out, year, widen(wall_time.month()), widen(wall_time.day()));
}

fn write_wall_time(out: &mut Vec<u8>, wall_time: DateTime) {
    write_day(out, wall_time);
    out.push(b' ');
    let microseconds = wall_time.subsec_nanosecond().unsigned_abs() / 1000;
    text::clock(
        out,
        widen(wall_time.hour()),
        widen(wall_time.minute()),
        widen(wall_time.second()),
        microseconds,
        count_significant_digits(microseconds),
    );
}

fn widen(part: i8) -> u32 {
    part.unsigned_abs().into()
}

fn count_significant_digits(microseconds: u32) -> u8 {
    let is_enough = |digit_count: &u8| microseconds.is_multiple_of(10_u32.pow((MAX_DIGIT_COUNT - digit_count).into()));
    (0..MAX_DIGIT_COUNT).find(is_enough).unwrap_or(MAX_DIGIT_COUNT)
}
