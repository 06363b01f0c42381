//! Dates and timestamps as `YYYY-MM-DD HH:MM:SS.F`, with no trailing zero in the fraction and instants in UTC.

use jiff::SignedDuration;
use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, TimeZone};

use super::number::{split_digits, split_fraction};
use super::{parse, put, trim_end};
use crate::kind::Kind;

const MIDNIGHT: &[u8] = b"00:00:00";
pub(super) const EPOCH: DateTime = jiff::civil::datetime(1970, 1, 1, 0, 0, 0, 0);

/// How to read a local time that the zone repeats.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RepeatedTime {
    /// As no instant, which leaves it to be explained as a loss.
    Verbatim,
    /// A source row with the second instant is then missing.
    FirstInstant,
}

/// Kept as text, since MariaDB holds dates that no calendar has.
struct Parts<'a> {
    date: &'a [u8],
    time: &'a [u8],
    fraction: &'a [u8],
    offset_seconds: Option<i64>,
}

#[inline]
fn fits<const N: usize>(text: &[u8; N], pattern: &[u8; N]) -> bool {
    text.iter().zip(pattern).all(|(&byte, &wanted)| {
        if wanted == b'0' {
            byte.is_ascii_digit()
        } else {
            byte == wanted
        }
    })
}

#[inline]
fn split(text: &[u8]) -> Option<Parts<'_>> {
    let (date, rest) = text.split_first_chunk().filter(|(date, _)| fits(date, b"0000-00-00"))?;
    let (time, rest): (&[u8], _) = match rest {
        [] => (MIDNIGHT, rest),
        [b' ' | b'T', rest @ ..] => rest
            .split_first_chunk()
            .filter(|(time, _)| fits(time, b"00:00:00"))
            .map(|(time, rest)| (&time[..], rest))?,
        _ => return None,
    };
    let (fraction, rest) = split_fraction(rest);
    let offset_seconds = match rest {
        [] => None,
        b"Z" | b"+00" => Some(0),
        [b'+', offset @ ..] => Some(offset_seconds(offset)?),
        [b'-', offset @ ..] => Some(-offset_seconds(offset)?),
        _ => return None,
    };
    Some(Parts {
        date,
        time,
        fraction: trim_end(fraction, b'0'),
        offset_seconds,
    })
}

fn offset_seconds(text: &[u8]) -> Option<i64> {
    let mut units = [3600, 60, 1].into_iter();
    let part = |digits: &[u8]| Some(i64::from(parse::<u8>(digits).filter(|_| digits.len() == 2)?) * units.next()?);
    text.split(|&byte| byte == b':').map(part).sum()
}

impl Parts<'_> {
    fn on_calendar(&self) -> Option<DateTime> {
        let (date, time) = (self.date, self.time);
        let scale = 10_i32.pow(9_u32.checked_sub(self.fraction.len() as u32)?);
        let nanoseconds = if self.fraction.is_empty() {
            0
        } else {
            parse::<i32>(self.fraction)? * scale
        };
        let two = |text: &[u8], at: usize| ((text[at] - b'0') * 10 + text[at + 1] - b'0') as i8;
        let year = i16::from(two(date, 0)) * 100 + i16::from(two(date, 2));
        DateTime::new(
            year,
            two(date, 5),
            two(date, 8),
            two(time, 0),
            two(time, 3),
            two(time, 6),
            nanoseconds,
        )
        .ok()
    }

    fn write(&self, date_only: bool, out: &mut Vec<u8>) {
        out.extend_from_slice(self.date);
        if !(date_only && self.time == MIDNIGHT && self.fraction.is_empty()) {
            out.push(b' ');
            out.extend_from_slice(self.time);
            if !self.fraction.is_empty() {
                out.push(b'.');
                out.extend_from_slice(self.fraction);
            }
        }
    }
}

#[inline]
pub(super) fn write(
    domain: Kind,
    kind: Kind,
    raw: &[u8],
    zone: &TimeZone,
    repeated_time: RepeatedTime,
    out: &mut Vec<u8>,
) -> Option<()> {
    let date_only = domain == Kind::Date;
    let Some(parts) = split(raw) else {
        return write_calendar(from_epoch_count(domain, raw)?, date_only, out);
    };
    let is_instant = |kind| matches!(kind, Kind::Instant { .. });
    let offset = match parts.offset_seconds {
        Some(offset) if offset != 0 && !is_instant(domain) => return None,
        Some(offset) => offset,
        None if is_instant(domain) && !is_instant(kind) && *zone != TimeZone::UTC => match parts.on_calendar() {
            Some(local) => find_offset(zone, local, repeated_time)?,
            None => 0,
        },
        None => 0,
    };
    if offset == 0 {
        parts.write(date_only, out);
        return Some(());
    }
    write_calendar(
        parts
            .on_calendar()?
            .checked_add(SignedDuration::from_secs(-offset))
            .ok()?,
        date_only,
        out,
    )
}

/// `None` for a local time that stands for no one instant.
fn find_offset(zone: &TimeZone, local: DateTime, repeated_time: RepeatedTime) -> Option<i64> {
    match zone.to_ambiguous_timestamp(local).offset() {
        AmbiguousOffset::Unambiguous { offset } => Some(offset.seconds().into()),
        AmbiguousOffset::Fold { before, .. } if repeated_time == RepeatedTime::FirstInstant => {
            Some(before.seconds().into())
        }
        _ => None,
    }
}

/// Debezium's counts: days for a date, and the coarser of milliseconds and microseconds that holds a timestamp.
fn from_epoch_count(domain: Kind, raw: &[u8]) -> Option<DateTime> {
    let count: i64 = parse(raw)?;
    let since = match domain.second_digits() {
        None => SignedDuration::from_secs(count.checked_mul(86_400)?),
        Some(..=3) => SignedDuration::from_millis(count),
        Some(_) => SignedDuration::from_micros(count),
    };
    EPOCH.checked_add(since).ok()
}

fn write_calendar(moment: DateTime, date_only: bool, out: &mut Vec<u8>) -> Option<()> {
    if date_only {
        put(out, format_args!("{}", moment.date()))
    } else {
        put(out, format_args!("{} {}", moment.date(), moment.time()))
    }
}

pub(super) fn read(text: &[u8]) -> Option<DateTime> {
    split(text)?.on_calendar()
}

/// `0000-00-00`, alone or with a time of all zeros.
pub(super) fn is_all_zero(text: &[u8]) -> bool {
    split(text).is_some_and(|parts| parts.date == b"0000-00-00" && parts.time == MIDNIGHT && parts.fraction.is_empty())
}

/// A zero date, a zero month or day, or a day that its month lacks.
pub(super) fn is_impossible(text: &[u8]) -> bool {
    split(text).is_some_and(|parts| parts.on_calendar().is_none())
}

/// The instants, in UTC, that a repeated local time may stand for.
pub(super) fn readings(zone: &TimeZone, local: &[u8]) -> Option<[DateTime; 2]> {
    let ambiguous = zone.to_ambiguous_timestamp(read(local)?);
    matches!(ambiguous.offset(), AmbiguousOffset::Fold { .. }).then_some(())?;
    Some([ambiguous.earlier().ok()?, ambiguous.later().ok()?].map(|instant| TimeZone::UTC.to_datetime(instant)))
}

/// Whether `target` is `source` with its year of 0 to 99 moved into 1970-2069.
pub(super) fn has_moved_century(source: &[u8], target: &[u8]) -> bool {
    let ((source_year, source_rest), (target_year, target_rest)) = (split_digits(source), split_digits(target));
    let moved = parse::<u16>(source_year)
        .filter(|year| *year < 100)
        .map(|year| year + if year < 70 { 2000 } else { 1900 });
    moved.is_some() && moved == parse(target_year) && source_rest == target_rest
}
