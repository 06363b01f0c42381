//! Functions of dates and times. An instant is held as wall time in the pipeline's zone.

use jiff::civil::{DateTime, date};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

use super::layout::{Layout, Parsing};
use super::node::{Code, Compiled, Gap, Node, Outcome, code, map};
use super::number;
use crate::model::{ColumnType, text};
use crate::sink::is_zero_date;

pub const DATE: &str = "yyyy-MM-dd";
pub const DATE_AND_TIME: &str = "yyyy-MM-dd HH:mm:ss";
const MILLISECONDS: ColumnType = ColumnType::DateTime { precision: 3 };
const MICROS_PER_SECOND: i64 = 1_000_000;

#[derive(Clone, Copy)]
pub enum Unit {
    Seconds(i64),
    Day,
    Month,
    Year,
}

impl Unit {
    pub fn named(name: &str) -> Compiled<Self> {
        Ok(match name.to_ascii_uppercase().as_str() {
            "SECOND" => Self::Seconds(1),
            "MINUTE" => Self::Seconds(60),
            "HOUR" => Self::Seconds(3600),
            "DAY" => Self::Day,
            "MONTH" => Self::Month,
            "YEAR" => Self::Year,
            _ => {
                return Err(format!(
                    "{name} is not one of SECOND, MINUTE, HOUR, DAY, MONTH and YEAR"
                ));
            }
        })
    }
}

fn out_of_range() -> Gap {
    Gap::Fault("the result is not a time in the years 0 to 9999".into())
}

/// An all-zero date is NULL, as it is in Doris. `None` for the likes of `infinity` and `2024-02-30`.
pub fn from_cell(text: &str) -> Option<Outcome<DateTime>> {
    let is_date = text.as_bytes().get(4) == Some(&b'-') && text.ends_with(|c: char| c.is_ascii_digit());
    match text.parse() {
        Ok(time) if is_date => Some(Ok(time)),
        _ => is_zero_date(text.as_bytes()).then_some(Err(Gap::Null)),
    }
}

pub fn to_cell(time: DateTime, kind: ColumnType, out: &mut Vec<u8>) -> Outcome<()> {
    let part = |value: i8| u32::from(value.unsigned_abs());
    text::date(
        out,
        u32::try_from(time.year()).map_err(|_| out_of_range())?,
        part(time.month()),
        part(time.day()),
    );
    if let ColumnType::DateTime { precision } = kind {
        let micros = time.subsec_nanosecond().unsigned_abs() / 1000;
        out.push(b' ');
        text::clock(
            out,
            part(time.hour()),
            part(time.minute()),
            part(time.second()),
            micros,
            precision,
        );
    }
    Ok(())
}

/// Microseconds since 1970. The last hours of 9999 are past the last instant that a zone can be asked about.
fn to_micros(time: DateTime, zone: &TimeZone) -> i64 {
    zone.to_timestamp(time)
        .map(|instant| instant.as_microsecond())
        .unwrap_or_else(|_| {
            let as_utc = time.duration_since(date(1970, 1, 1).at(0, 0, 0, 0)).as_micros() as i64;
            as_utc - i64::from(zone.to_offset(Timestamp::MAX).seconds()) * MICROS_PER_SECOND
        })
}

fn from_micros(micros: Option<i64>, zone: &TimeZone) -> Outcome<DateTime> {
    let instant = micros.and_then(|micros| Timestamp::from_microsecond(micros).ok());
    instant
        .map(|instant| zone.to_datetime(instant))
        .ok_or_else(out_of_range)
}

pub fn format(time: &Node, pattern: &str) -> Compiled {
    let (time, layout) = (time.time()?, Layout::new(pattern)?);
    Ok(Node::Text(code(move |frame| {
        let time = time(frame)?;
        frame.build(|_, out| {
            layout.write(time, out);
            Ok(())
        })
    })))
}

/// Text that does not follow the pattern is NULL.
fn read(text: &Node, pattern: &str, parsing: Parsing) -> Compiled<Code<DateTime>> {
    let (text, layout) = (text.text()?, Layout::for_reading(pattern)?);
    Ok(code(move |frame| {
        let piece = text(frame)?;
        layout.read(&frame.text[piece], parsing).ok_or(Gap::Null)
    }))
}

pub fn to_date(text: &Node, pattern: &str) -> Compiled {
    Ok(Node::Time(
        map(read(text, pattern, Parsing::Strict)?, |time| {
            Ok(time.date().at(0, 0, 0, 0))
        }),
        ColumnType::Date,
    ))
}

pub fn to_timestamp(text: &Node, pattern: &str) -> Compiled {
    Ok(Node::Time(read(text, pattern, Parsing::Lenient)?, MILLISECONDS))
}

pub fn to_unix(text: &Node, pattern: &str, zone: TimeZone) -> Compiled {
    let seconds = move |time| Ok((to_micros(time, &zone) / MICROS_PER_SECOND).into());
    Ok(Node::Exact(
        map(read(text, pattern, Parsing::Lenient)?, seconds),
        ColumnType::BigInt,
    ))
}

/// `places` is 0 for a count of seconds and 3 for one of milliseconds.
pub fn from_unix(count: &Node, places: &str, zone: TimeZone) -> Compiled {
    let micros = match places {
        "0" => MICROS_PER_SECOND,
        "3" => 1000,
        _ => return Err(format!("the precision of a count since 1970 is 0 or 3, not {places}")),
    };
    Ok(Node::Time(
        map(count.integer()?, move |count| {
            from_micros(count.checked_mul(micros), &zone)
        }),
        MILLISECONDS,
    ))
}

/// Hours and less are elapsed time; days and more move the calendar.
pub fn add(unit: Unit, count: &Node, time: &Node, zone: TimeZone) -> Compiled {
    let kind = if let kind @ ColumnType::DateTime { .. } = time.kind() {
        kind
    } else {
        MILLISECONDS
    };
    let (count, time) = (count.integer()?, time.time()?);
    let sum = code(move |frame| {
        let (count, time) = (count(frame)?, time(frame)?);
        let span = match unit {
            Unit::Seconds(seconds) => {
                let micros = count.checked_mul(seconds * MICROS_PER_SECOND);
                return from_micros(
                    micros.and_then(|micros| micros.checked_add(to_micros(time, &zone))),
                    &zone,
                );
            }
            Unit::Day => Span::new().try_days(count),
            Unit::Month => Span::new().try_months(count),
            Unit::Year => Span::new().try_years(count),
        };
        span.and_then(|span| time.checked_add(span)).map_err(|_| out_of_range())
    });
    Ok(Node::Time(sum, kind))
}

/// Months and years are counted by the calendar's pages: January 31 to February 1 is one month.
pub fn difference(unit: Unit, from: &Node, to: &Node, zone: TimeZone) -> Compiled {
    let (from, to) = (from.time()?, to.time()?);
    let difference = code(move |frame| {
        let (from, to) = (from(frame)?, to(frame)?);
        let elapsed = || (to_micros(to, &zone) - to_micros(from, &zone)) / MICROS_PER_SECOND;
        let years = i64::from(to.year() - from.year());
        Ok(i128::from(match unit {
            Unit::Seconds(seconds) => elapsed() / seconds,
            Unit::Day => elapsed() / 86_400,
            Unit::Month => years * 12 + i64::from(to.month() - from.month()),
            Unit::Year => years,
        }))
    });
    Ok(number::checked(difference, ColumnType::Int))
}
