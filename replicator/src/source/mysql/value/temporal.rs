//! Dates and times, in the present storage formats and the older ones.

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

use super::logged::signed;
use crate::model::{text, time_zone};
use crate::source::mysql::binlog::{Malformed, Reader, big_endian, little_endian};

const MICROS: u64 = 1_000_000;
const NOT_AN_INSTANT: Malformed = Malformed("it is not a timestamp");

/// A date and time that need not exist: any part of the date can be zero.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Civil {
    pub year: u32,
    pub month: u32,
    pub day: u32,
    pub hour: u32,
    pub minute: u32,
    pub second: u32,
    pub micros: u32,
}

impl Civil {
    /// From the bit fields that MySQL 5.6 introduced.
    #[inline]
    pub fn unpack(packed: u64, micros: u32) -> Self {
        let field = |shift: u32, bits: u32| (packed >> shift & ((1 << bits) - 1)) as u32;
        let (year, month) = (field(22, 17) / 13, field(22, 17) % 13);
        Self {
            year,
            month,
            day: field(17, 5),
            hour: field(12, 5),
            minute: field(6, 6),
            second: field(0, 6),
            micros,
        }
    }

    #[inline]
    pub fn render(self, out: &mut Vec<u8>, digits: u8) {
        text::date(out, self.year, self.month, self.day);
        out.push(b' ');
        text::clock(out, self.hour, self.minute, self.second, self.micros, digits);
    }

    pub fn in_utc(self) -> Result<Instant, Malformed> {
        if self == Self::default() {
            return Ok(Instant(0));
        }
        let [month, day, hour, minute, second] =
            [self.month, self.day, self.hour, self.minute, self.second].map(|n| n as i8);
        let wall = jiff::civil::DateTime::new(self.year as i16, month, day, hour, minute, second, 0);
        let instant = wall
            .and_then(|wall| Offset::UTC.to_timestamp(wall))
            .map_err(|_| NOT_AN_INSTANT)?;
        Ok(Instant(instant.as_microsecond() + i64::from(self.micros)))
    }
}

/// Microseconds since 1970. Zero itself is the zero date.
#[derive(Clone, Copy)]
pub struct Instant(i64);

impl Instant {
    #[inline]
    pub fn render(self, out: &mut Vec<u8>, digits: u8, zone: &TimeZone) -> Result<(), Malformed> {
        match self.0 {
            0 => Civil::default().render(out, digits),
            micros => text::instant(
                out,
                Timestamp::from_microsecond(micros).map_err(|_| NOT_AN_INSTANT)?,
                zone,
                digits,
            ),
        }
        Ok(())
    }

    pub fn render_key(self, out: &mut Vec<u8>, digits: u8, zone: &TimeZone) -> Result<(), Malformed> {
        self.render(out, digits, zone)?;
        let instant = Timestamp::from_microsecond(self.0).map_err(|_| NOT_AN_INSTANT)?;
        time_zone::mark_repeated_wall_time(out, zone, instant);
        Ok(())
    }
}

pub struct Duration {
    pub negative: bool,
    pub hours: u32,
    pub minutes: u32,
    pub seconds: u32,
    pub micros: u32,
}

impl Duration {
    pub fn unpack(negative: bool, packed: u64, micros: u32) -> Self {
        let [hours, minutes, seconds] = [packed >> 12 & 0x3FF, packed >> 6 & 0x3F, packed & 0x3F].map(|n| n as u32);
        Self {
            negative,
            hours,
            minutes,
            seconds,
            micros,
        }
    }

    pub fn render(self, out: &mut Vec<u8>, digits: u8) {
        let is_zero = [self.hours, self.minutes, self.seconds, self.micros] == [0; 4];
        out.extend((self.negative && !is_zero).then_some(b'-'));
        text::clock(out, self.hours, self.minutes, self.seconds, self.micros, digits);
    }
}

/// Each byte of a fraction holds two more digits.
#[inline]
fn micros(fraction: u64, bytes: usize) -> u32 {
    (fraction as u32).wrapping_mul([0, 10_000, 100, 1][bytes.min(3)])
}

#[inline]
pub fn date(out: &mut Vec<u8>, packed: u32) {
    text::date(out, packed >> 9, packed >> 5 & 15, packed & 31);
}

#[inline]
pub fn datetime(bytes: &[u8]) -> Result<Civil, Malformed> {
    let mut data = Reader(bytes);
    let packed = big_endian(data.take(5)?);
    Ok(Civil::unpack(packed, micros(big_endian(data.0), data.0.len())))
}

#[inline]
pub fn timestamp(bytes: &[u8]) -> Result<Instant, Malformed> {
    let mut data = Reader(bytes);
    let seconds = u32::from_be_bytes(data.array()?);
    Ok(Instant(
        i64::from(seconds) * MICROS as i64 + i64::from(micros(big_endian(data.0), data.0.len())),
    ))
}

/// The whole value, fraction included, is one signed number with an offset.
pub fn time(bytes: &[u8]) -> Duration {
    let fraction_bytes = bytes.len().clamp(3, 6) - 3;
    let fraction_bits = 8 * fraction_bytes;
    let value = (big_endian(bytes) as i64).wrapping_sub(0x80_0000 << fraction_bits);
    let size = value.unsigned_abs();
    Duration::unpack(
        value < 0,
        size >> fraction_bits,
        micros(size & ((1 << fraction_bits) - 1), fraction_bytes),
    )
}

/// The microseconds in one unit of the last digit.
fn unit(digits: u8) -> u64 {
    10_u64.pow(6 - u32::from(digits.min(6)))
}

/// Takes the lowest place off a number in mixed bases.
fn place(value: &mut u64, base: u64) -> u32 {
    let lowest = *value % base;
    *value /= base;
    lowest as u32
}

pub fn old_time(bytes: &[u8], digits: u8) -> Duration {
    const SECONDS_OF_OFFSET: i64 = 839 * 3600;
    let (value, bases) = match digits {
        0 => (signed(bytes), [1, 100, 100]),
        _ => {
            let micros = big_endian(bytes).wrapping_mul(unit(digits)) as i64;
            (micros.wrapping_sub(SECONDS_OF_OFFSET * MICROS as i64), [MICROS, 60, 60])
        }
    };
    let mut size = value.unsigned_abs();
    let [micros, seconds, minutes] = bases.map(|base| place(&mut size, base));
    Duration {
        negative: value < 0,
        hours: size as u32,
        minutes,
        seconds,
        micros,
    }
}

pub fn old_datetime(bytes: &[u8], digits: u8) -> Civil {
    let (mut value, bases) = match digits {
        0 => (little_endian(bytes), [1, 100, 100, 100, 100, 100]),
        _ => (
            big_endian(bytes).wrapping_mul(unit(digits)),
            [MICROS, 60, 60, 24, 32, 13],
        ),
    };
    let [micros, second, minute, hour, day, month] = bases.map(|base| place(&mut value, base));
    Civil {
        year: value as u32,
        month,
        day,
        hour,
        minute,
        second,
        micros,
    }
}

pub fn old_timestamp(bytes: &[u8], digits: u8) -> Result<Instant, Malformed> {
    let mut data = Reader(bytes);
    let seconds = data.array().map(if digits == 0 {
        u32::from_le_bytes
    } else {
        u32::from_be_bytes
    })?;
    let micros = u64::from(big_endian(data.0) as u32) * unit(digits);
    Ok(Instant((u64::from(seconds) * MICROS + micros) as i64))
}
