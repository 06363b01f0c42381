//! Enumerates the values of a type, so that keys are distinct and can be decoded from the target's text.

use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::compare::{decode_bytes, decode_hex, parse_bool};
use super::{Kind, Size, push_fraction, push_padded};
use crate::engine::Engine;

/// A type with this many decimal digits holds a key number or a version as a plain number.
const NUMBER_DIGITS: u32 = 9;
const MAX_DIGITS: u32 = 18;
const UUID_PREFIX: &str = "00000000-0000-4000-8000-";
const UUID_DIGITS: u32 = 12;
/// Shorter strings use digits and lowercase letters, which are distinct in case-insensitive collations too.
const SHORT_STRING_RADIX: u32 = 36;
/// MySQL prints six significant digits of a FLOAT.
const FLOAT_COUNT: u64 = 999_999;

const FIRST_YEAR: u64 = 2020;
const YEAR_COUNT: u64 = 16;
/// Days 1 to 28 of each month of `YEAR_COUNT` years.
pub(super) const DATE_COUNT: u64 = YEAR_COUNT * 12 * 28;
pub(super) const SECONDS_PER_DAY: u64 = 24 * 60 * 60;
const MIN_MYSQL_YEAR: u64 = 1901;

impl Kind {
    /// The largest number that [`Self::push_number`] can write, or `None` if the type has too few digits.
    pub fn get_max_number(&self) -> Option<u64> {
        let get_max = |digit_count: usize| 10u64.pow(digit_count.min(MAX_DIGITS as usize) as u32) - 1;
        let max_number = match *self {
            Self::Int { max, .. } => max,
            Self::Decimal { whole_digits, .. } => get_max(whole_digits as usize),
            Self::Text { size, .. } => get_max(size.max_length),
            Self::Uuid => get_max(UUID_DIGITS as usize),
            _ => 0,
        };
        (max_number >= get_max(NUMBER_DIGITS as usize)).then_some(max_number)
    }

    /// Appends `number` so that [`read_number`] reads it. Only for a type with [`Self::get_max_number`].
    pub fn push_number(&self, out: &mut String, number: u64) {
        match *self {
            Self::Decimal { scale, .. } => {
                push_padded(out, number, 0);
                push_fraction(out, 0, scale);
            }
            Self::Text { size, .. } => push_padded(out, number, size.get_key_width()),
            Self::Uuid => {
                out.push_str(UUID_PREFIX);
                push_padded(out, number, UUID_DIGITS as usize);
            }
            _ => push_padded(out, number, 0),
        }
    }

    /// How many distinct values [`Self::push_ordinal`] can write.
    pub fn get_ordinal_count(&self) -> u64 {
        match self {
            Self::Int { min, max } => max.saturating_add(min.unsigned_abs()),
            Self::Decimal {
                whole_digits, scale, ..
            } => 10u64.pow(MAX_DIGITS.min(whole_digits + get_key_scale(*whole_digits, *scale))) - 1,
            Self::Float { .. } => FLOAT_COUNT,
            Self::Bool => 2,
            Self::Text { size, .. } | Self::Binary { size } => size.get_ordinal_count(),
            Self::Date => DATE_COUNT * ((9999 - FIRST_YEAR) / YEAR_COUNT),
            Self::DateTime { .. } => DATE_COUNT * SECONDS_PER_DAY,
            Self::Time { .. } => SECONDS_PER_DAY,
            Self::Year => 255,
            Self::Uuid => 10u64.pow(UUID_DIGITS) - 1,
            Self::Json => 10u64.pow(MAX_DIGITS),
            Self::Enum(labels) => labels.len() as u64,
        }
    }

    /// How many of the first ordinals are ordinary values.
    pub fn get_ordinary_ordinal_count(&self) -> u64 {
        self.get_ordinal_count().min(DATE_COUNT)
    }

    /// Appends the value at the zero-based position `ordinal`. Numbers start at 1.
    pub fn push_ordinal(&self, out: &mut String, ordinal: u64) {
        match self {
            Self::Int { max, .. } if ordinal >= *max => {
                out.push('-');
                push_padded(out, ordinal - max + 1, 0);
            }
            Self::Int { .. } | Self::Float { .. } | Self::Uuid | Self::Json => self.push_number(out, ordinal + 1),
            Self::Decimal {
                whole_digits, scale, ..
            } => {
                let key_scale = get_key_scale(*whole_digits, *scale);
                if key_scale == 0 {
                    return self.push_number(out, ordinal + 1);
                }
                push_padded(out, (ordinal + 1) / 10u64.pow(key_scale), 0);
                push_fraction(out, ordinal + 1, key_scale);
            }
            Self::Bool => push_padded(out, ordinal, 0),
            Self::Text { size, .. } => size.push_ordinal(out, ordinal),
            Self::Binary { size } => {
                let mut text = String::new();
                size.push_ordinal(&mut text, ordinal);
                for byte in text.bytes() {
                    let _ = write!(out, "{byte:02x}");
                }
            }
            Self::Date => push_date(out, ordinal),
            Self::DateTime { .. } => {
                push_date(out, ordinal % DATE_COUNT);
                out.push(' ');
                push_time(out, ordinal / DATE_COUNT);
            }
            Self::Time { .. } => push_time(out, ordinal),
            Self::Year => push_padded(out, MIN_MYSQL_YEAR + (FIRST_YEAR - MIN_MYSQL_YEAR + ordinal) % 255, 0),
            Self::Enum(labels) => out.push_str(&labels[ordinal as usize]),
        }
    }

    /// The inverse of [`Self::push_ordinal`], for a value as the target prints it.
    pub fn read_ordinal(&self, text: &str) -> Option<u64> {
        let ordinal = match self {
            Self::Int { max, .. } => match text.strip_prefix('-') {
                Some(magnitude) => max.checked_add(read_number(magnitude)?.checked_sub(1)?)?,
                None => read_number(text)?.checked_sub(1)?,
            },
            Self::Float { .. } | Self::Uuid | Self::Json => read_number(text)?.checked_sub(1)?,
            Self::Decimal {
                whole_digits, scale, ..
            } => {
                let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
                let key_scale = get_key_scale(*whole_digits, *scale) as usize;
                read_number(&format!("{whole}{fraction:0<key_scale$.key_scale$}"))?.checked_sub(1)?
            }
            Self::Bool => parse_bool(text)?.into(),
            Self::Text { size, .. } => size.read_ordinal(text.trim_end())?,
            Self::Binary { size } => decode_bytes(text)
                .filter(|bytes| bytes.len() == size.get_key_width())
                .find_map(|bytes| size.read_ordinal(str::from_utf8(&bytes).ok()?))?,
            Self::Date => read_date(text)?,
            Self::DateTime { .. } => read_date(text)? + DATE_COUNT * read_time(text.get(11..)?)?,
            Self::Time { .. } => read_time(text)?,
            Self::Year => (read_number(text)?.checked_sub(MIN_MYSQL_YEAR)? + 255 - (FIRST_YEAR - MIN_MYSQL_YEAR)) % 255,
            Self::Enum(labels) => labels.iter().position(|label| label == text)? as u64,
        };
        (ordinal < self.get_ordinal_count()).then_some(ordinal)
    }

    /// Whether [`Self::push_target_literals`] covers every form in which pipelines store the type.
    pub fn is_searchable(&self) -> bool {
        !matches!(
            self,
            Self::DateTime { is_zoned: true, .. } | Self::Time { .. } | Self::Json
        )
    }

    /// Appends Doris literals, separated by commas, for each form in which the target may store the value.
    pub fn push_target_literals(&self, sql: &mut String, ordinal: u64) {
        if !matches!(self, Self::Binary { .. }) {
            return self.push_literal(sql, Engine::Mysql, |out| self.push_ordinal(out, ordinal));
        }
        let mut hex = String::new();
        self.push_ordinal(&mut hex, ordinal);
        let bytes = decode_hex(&hex).unwrap_or_default();
        let _ = write!(
            sql,
            r"'{}','\\x{hex}','{}'",
            BASE64_STANDARD.encode(&bytes),
            String::from_utf8_lossy(&bytes)
        );
    }
}

impl Size {
    /// The length of a key or a version in a string of this size.
    pub fn get_key_width(self) -> usize {
        if self.is_padded || self.is_short() {
            self.max_length
        } else {
            self.length.min(20)
        }
    }

    fn is_short(self) -> bool {
        self.max_length < NUMBER_DIGITS as usize
    }

    fn get_ordinal_count(self) -> u64 {
        if self.is_short() {
            u64::from(SHORT_STRING_RADIX).pow(self.max_length as u32)
        } else {
            10u64.pow(self.max_length.min(MAX_DIGITS as usize) as u32) - 1
        }
    }

    fn push_ordinal(self, out: &mut String, ordinal: u64) {
        if !self.is_short() {
            return push_padded(out, ordinal + 1, self.get_key_width());
        }
        let radix = u64::from(SHORT_STRING_RADIX);
        for exponent in (0..self.max_length as u32).rev() {
            out.extend(char::from_digit(
                (ordinal / radix.pow(exponent) % radix) as u32,
                SHORT_STRING_RADIX,
            ));
        }
    }

    fn read_ordinal(self, text: &str) -> Option<u64> {
        if self.is_short() {
            u64::from_str_radix(text, SHORT_STRING_RADIX).ok()
        } else {
            read_number(text)?.checked_sub(1)
        }
    }
}

/// The inverse of [`Kind::push_number`], for a value as the target prints it.
pub fn read_number(text: &str) -> Option<u64> {
    let digits = text.strip_prefix(UUID_PREFIX).unwrap_or(text);
    digits.split('.').next()?.trim_end().parse().ok()
}

/// How many fractional digits a decimal key uses. One with enough whole digits uses none.
fn get_key_scale(whole_digits: u32, scale: u32) -> u32 {
    if whole_digits >= NUMBER_DIGITS {
        0
    } else {
        scale.min(NUMBER_DIGITS)
    }
}

/// The year varies fastest, so that consecutive ordinals fall in different partitions.
pub(super) fn push_date(out: &mut String, ordinal: u64) {
    push_padded(
        out,
        FIRST_YEAR + ordinal % YEAR_COUNT + ordinal / DATE_COUNT * YEAR_COUNT,
        4,
    );
    out.push('-');
    push_padded(out, 1 + ordinal / YEAR_COUNT % 12, 2);
    out.push('-');
    push_padded(out, 1 + ordinal / YEAR_COUNT / 12 % 28, 2);
}

fn read_date(text: &str) -> Option<u64> {
    let year = read_number(text.get(..4)?)?.checked_sub(FIRST_YEAR)?;
    let month = read_number(text.get(5..7)?)?.checked_sub(1)?;
    let day = read_number(text.get(8..10)?)?.checked_sub(1).filter(|day| *day < 28)?;
    Some(year % YEAR_COUNT + YEAR_COUNT * (month + 12 * day) + year / YEAR_COUNT * DATE_COUNT)
}

pub(super) fn push_time(out: &mut String, seconds: u64) {
    push_padded(out, seconds / 3600, 2);
    out.push(':');
    push_padded(out, seconds / 60 % 60, 2);
    out.push(':');
    push_padded(out, seconds % 60, 2);
}

fn read_time(text: &str) -> Option<u64> {
    let hours = read_number(text.get(..2)?)?;
    let minutes = read_number(text.get(3..5)?)?;
    let seconds = read_number(text.get(6..8)?)?;
    Some(hours * 3600 + minutes * 60 + seconds)
}
