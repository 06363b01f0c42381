//! Times of day and durations as `[-]HH:MM:SS.F`, and intervals as months and days before that.

use super::number::{split_digits, split_fraction, split_sign};
use super::{parse, put};

const SECOND: i128 = 1_000_000;
const DAY: i128 = 86_400 * SECOND;

/// `[-]S[.F]` in microseconds. Finer digits must be zeros.
fn seconds(text: &[u8]) -> Option<i128> {
    let (negative, rest) = split_sign(text);
    let (whole, rest) = split_digits(rest);
    let (fraction, rest) = split_fraction(rest);
    let fraction = super::trim_end(fraction, b'0');
    (rest.is_empty() && fraction.len() <= 6).then_some(())?;
    let micros = (0..6).fold(0, |micros, at| {
        micros * 10 + fraction.get(at).map_or(0, |digit| i128::from(digit - b'0'))
    });
    let magnitude = i128::from(parse::<u64>(whole)?) * SECOND + micros;
    Some(if negative { -magnitude } else { magnitude })
}

/// `[-]H:MM[:SS[.F]]` in microseconds.
pub(super) fn read_time(text: &[u8]) -> Option<i128> {
    let (negative, rest) = split_sign(text);
    let mut parts = rest.splitn(3, |&byte| byte == b':');
    let (hours, minutes) = (
        parse::<u64>(parts.next()?)?,
        parse::<u8>(parts.next()?).filter(|minutes| *minutes < 60)?,
    );
    let micros = parts
        .next()
        .map_or(Some(0), seconds)
        .filter(|micros| (0..60 * SECOND).contains(micros))?;
    let magnitude = (i128::from(hours) * 60 + i128::from(minutes)) * 60 * SECOND + micros;
    Some(if negative { -magnitude } else { magnitude })
}

fn write_micros(micros: i128, out: &mut Vec<u8>) -> Option<()> {
    let (sign, whole, fraction) = (
        if micros < 0 { "-" } else { "" },
        micros.abs() / SECOND,
        micros.abs() % SECOND,
    );
    put(
        out,
        format_args!("{sign}{:02}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60),
    )?;
    if fraction != 0 {
        put(out, format_args!(".{fraction:06}"))?;
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
    Some(())
}

/// A bare count is in units of `count_micros`.
pub(super) fn write_time(raw: &[u8], count_micros: i128, out: &mut Vec<u8>) -> Option<()> {
    write_micros(
        read_time(raw).or_else(|| Some(i128::from(parse::<i64>(raw)?) * count_micros))?,
        out,
    )
}

#[derive(Default)]
pub(super) struct Interval {
    months: i128,
    days: i128,
    micros: i128,
}

impl Interval {
    /// Reads a count of microseconds, ISO 8601, or PostgreSQL's own style.
    pub(super) fn read(text: &[u8]) -> Option<Self> {
        match (parse::<i64>(text), text.strip_prefix(b"P")) {
            (Some(micros), _) => Some(Self {
                micros: micros.into(),
                ..Self::default()
            }),
            (_, Some(rest)) => Self::read_iso(rest),
            _ => Self::read_words(text),
        }
    }

    fn read_iso(text: &[u8]) -> Option<Self> {
        let (mut interval, mut in_time) = (Self::default(), false);
        for part in text.split_inclusive(u8::is_ascii_uppercase) {
            let (unit, amount) = part.split_last()?;
            let count = || parse::<i64>(amount).map(i128::from);
            match (unit, in_time) {
                (b'T', false) if amount.is_empty() => in_time = true,
                (b'Y', false) => interval.months += count()? * 12,
                (b'M', false) => interval.months += count()?,
                (b'D', false) => interval.days += count()?,
                (b'H', true) => interval.micros += count()? * 3600 * SECOND,
                (b'M', true) => interval.micros += count()? * 60 * SECOND,
                (b'S', true) => interval.micros += seconds(amount)?,
                _ => return None,
            }
        }
        (!text.is_empty()).then_some(interval)
    }

    fn read_words(text: &[u8]) -> Option<Self> {
        let mut interval = Self::default();
        let mut words = text.split(|&byte| byte == b' ');
        while let Some(word) = words.next() {
            if let Some(micros) = read_time(word) {
                interval.micros += micros;
                continue;
            }
            let count = i128::from(parse::<i64>(word)?);
            match words.next()? {
                b"year" | b"years" => interval.months += count * 12,
                b"mon" | b"mons" => interval.months += count,
                b"day" | b"days" => interval.days += count,
                _ => return None,
            }
        }
        Some(interval)
    }

    /// Whether `flat` is this interval with a month taken as a twelfth of 365.25 days, in double precision.
    pub(super) fn averages_to(&self, flat: &Self) -> bool {
        let micros = self.months * (DAY * 36_525 / 1200) + self.days * DAY + self.micros;
        flat.months == 0 && flat.days == 0 && (micros - flat.micros).abs() <= 1 + (micros.abs() >> 50)
    }
}

pub(super) fn write_interval(raw: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let Interval { months, days, micros } = Interval::read(raw)?;
    for (count, unit) in [(months, "mons"), (days, "days")] {
        if count != 0 {
            put(out, format_args!("{count} {unit} "))?;
        }
    }
    write_micros(micros, out)
}
