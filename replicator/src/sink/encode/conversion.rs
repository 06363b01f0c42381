//! Checks values on their way into a column whose type does not hold every value of the source's type.
//!
//! A user's own table can have such a column, and so can any table whose type changes are not followed. Doris would
//! round or cut some of these values with no error, and fail the whole load on others.

use super::{document, is_real_day};
use crate::model::ColumnType;
use crate::sink::{DorisColumn, DorisType};

const DATE_LENGTH: usize = "2000-01-01".len();
const MIDNIGHT: &str = "00:00:00";

pub(super) struct Conversion {
    source_type: DorisType,
    /// Two spellings of one value, such as `1.5` and `1.50`, are two keys in a text column and one in Doris.
    requires_exact_spelling: bool,
}

impl Conversion {
    /// `None` if no value of `source` needs a check.
    pub fn find(source: ColumnType, target: &DorisColumn) -> Option<Self> {
        let source_type = DorisType::of(source, false);
        let is_text = matches!(source, ColumnType::Varchar { .. } | ColumnType::Text);
        let restricts_text = matches!(target.kind, DorisType::Char { .. }) || target.kind.is_json();
        let needs_check = restricts_text || !target.kind.tolerates(&source_type);
        needs_check.then_some(Self {
            source_type,
            requires_exact_spelling: is_text && target.is_key,
        })
    }

    /// Whether a column of type `target` stores `value` unchanged. The length of text is not checked.
    pub fn is_lossless(&self, value: &str, target: &DorisType) -> bool {
        match *target {
            DorisType::Boolean => matches!(value, "0" | "1"),
            DorisType::Integer { bytes } => self.fits_integer(value, bytes),
            DorisType::Decimal { precision, scale } => self.fits_decimal(value, precision, scale),
            DorisType::Float => value
                .parse::<f32>()
                .is_ok_and(|stored| self.is_same_number(value, &stored.to_string())),
            DorisType::Double => value
                .parse::<f64>()
                .is_ok_and(|stored| self.is_same_number(value, &stored.to_string())),
            DorisType::Date => self.fits_date(value),
            DorisType::DateTime { precision } => self.fits_date_time(value, precision),
            // A CHAR is padded with NUL bytes, and ends at the first.
            DorisType::Char { .. } => !value.contains('\0'),
            DorisType::Other(_) if target.is_json() => document::is_lossless(value),
            DorisType::Varchar { .. } | DorisType::String | DorisType::Other(_) => true,
        }
    }

    /// A type that Doris can change `target` to, and that stores `value` unchanged.
    pub fn find_wider_type(&self, value: &str, target: &DorisColumn) -> Option<DorisType> {
        let wider_type = target.kind.widened(&self.source_type)?;
        (!target.is_key && self.is_lossless(value, &wider_type)).then_some(wider_type)
    }

    fn fits_integer(&self, value: &str, bytes: u8) -> bool {
        let Some((whole, fraction)) = split_decimal(value) else {
            return false;
        };
        let max = i128::MAX >> (128 - 8 * u32::from(bytes));
        whole.parse().is_ok_and(|number| (-max - 1..=max).contains(&number)) && self.fits_fraction(fraction, 0)
    }

    fn fits_decimal(&self, value: &str, precision: u16, scale: u16) -> bool {
        let Some((whole, fraction)) = split_decimal(value) else {
            return false;
        };
        let whole_digits = whole.trim_start_matches(['-', '0']).len();
        whole_digits <= precision.saturating_sub(scale).into() && self.fits_fraction(fraction, scale.into())
    }

    fn fits_fraction(&self, fraction: &str, scale: usize) -> bool {
        if self.requires_exact_spelling {
            fraction.len() == scale
        } else {
            fraction.trim_end_matches('0').len() <= scale
        }
    }

    /// `stored` is the shortest text of the floating-point number that Doris would store.
    fn is_same_number(&self, value: &str, stored: &str) -> bool {
        if matches!(self.source_type, DorisType::Float | DorisType::Double) {
            return value.parse::<f64>().is_ok_and(|number| number.to_string() == stored);
        }
        let significant = split_decimal(value).map(|(whole, fraction)| (whole, fraction.trim_end_matches('0')));
        significant.is_some() && significant == split_decimal(stored)
    }

    fn fits_date(&self, value: &str) -> bool {
        match split_date_time(value) {
            Some(None) => true,
            Some(Some((time, fraction))) => {
                !self.requires_exact_spelling && time == MIDNIGHT && self.fits_fraction(fraction, 0)
            }
            None => false,
        }
    }

    fn fits_date_time(&self, value: &str, precision: u8) -> bool {
        match split_date_time(value) {
            Some(None) => !self.requires_exact_spelling,
            Some(Some((_, fraction))) => self.fits_fraction(fraction, precision.into()),
            None => false,
        }
    }
}

/// The signed whole part and the fraction of plain digits with no redundant sign or leading zero.
fn split_decimal(text: &str) -> Option<(&str, &str)> {
    let (whole, fraction) = split_fraction(text)?;
    let magnitude = whole.strip_prefix('-').unwrap_or(whole);
    let has_leading_zero = magnitude.len() > 1 && magnitude.starts_with('0');
    let is_negative_zero = whole == "-0" && fraction.bytes().all(|digit| digit == b'0');
    (is_digits(magnitude) && !has_leading_zero && !is_negative_zero).then_some((whole, fraction))
}

/// For a real date, its `HH:MM:SS` and fraction if it has a time.
fn split_date_time(text: &str) -> Option<Option<(&str, &str)>> {
    let (date, rest) = text.split_at_checked(DATE_LENGTH)?;
    if !date.split('-').all(is_digits) || is_real_day(date.as_bytes()) != Some(true) {
        return None;
    }
    if rest.is_empty() {
        return Some(None);
    }
    let (time, fraction) = split_fraction(rest.strip_prefix(' ')?)?;
    let is_valid = time
        .parse::<jiff::civil::Time>()
        .is_ok_and(|parsed| parsed.to_string() == time);
    is_valid.then_some(Some((time, fraction)))
}

fn split_fraction(text: &str) -> Option<(&str, &str)> {
    match text.split_once('.') {
        Some((whole, fraction)) => is_digits(fraction).then_some((whole, fraction)),
        None => Some((text, "")),
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    const MONEY: ColumnType = ColumnType::Decimal {
        precision: 30,
        scale: 4,
    };
    const MICROSECONDS: ColumnType = ColumnType::DateTime { precision: 6 };

    fn is_accepted(source: ColumnType, target_type: &str, is_key: bool, value: &str) -> bool {
        let kind = DorisType::parse(target_type);
        let target = DorisColumn {
            name: "c".into(),
            kind,
            is_key,
            nullable: true,
            default: None,
        };
        Conversion::find(source, &target).is_none_or(|conversion| conversion.is_lossless(value, &target.kind))
    }

    #[test]
    fn a_narrower_column_accepts_only_the_values_that_it_stores_unchanged() {
        for (source, target_type, lossless, lossy) in [
            (ColumnType::TinyInt, "BOOLEAN", "1", "2"),
            (ColumnType::Int, "TINYINT", "-128", "128"),
            (MONEY, "INT", "12.0000", "12.9000"),
            (MONEY, "DECIMAL(5,2)", "-999.9900", "1.0050"),
            (MONEY, "DECIMAL(5,2)", "-0.5000", "1000.0000"),
            (MONEY, "DOUBLE", "0.1000", "12345678901234567890.0001"),
            (ColumnType::BigInt, "DOUBLE", "9007199254740992", "9007199254740993"),
            (ColumnType::Double, "FLOAT", "1.5e3", "0.123456789"),
            (ColumnType::Double, "FLOAT", "NaN", "1e300"),
            (
                MICROSECONDS,
                "DATETIME(3)",
                "2024-01-01 10:00:00.123000",
                "2024-01-01 10:00:00.123400",
            ),
            (
                MICROSECONDS,
                "DATE",
                "2024-01-01 00:00:00.000000",
                "2024-01-01 00:00:01.000000",
            ),
            (ColumnType::Text, "INT", "7", "007"),
            (ColumnType::Text, "DATETIME", "2024-01-01", "2024-01-01 10:00:00+02"),
            (ColumnType::Text, "CHAR(5)", "a ", "a\0"),
            (ColumnType::Text, "JSON", "{\"a\": 1}", "{a"),
        ] {
            assert!(
                is_accepted(source, target_type, false, lossless),
                "{lossless} as {target_type}"
            );
            assert!(
                !is_accepted(source, target_type, false, lossy),
                "{lossy} as {target_type}"
            );
        }
    }

    #[test]
    fn a_text_key_is_accepted_in_one_spelling_of_each_value() {
        for (target_type, canonical, other) in [
            ("INT", "0", "-0"),
            ("INT", "1", "1.0"),
            ("DECIMAL(5,2)", "1.50", "1.5"),
            ("DATE", "2024-01-01", "2024-01-01 00:00:00"),
            ("DATETIME", "2024-01-01 00:00:00", "2024-01-01"),
        ] {
            assert!(
                is_accepted(ColumnType::Text, target_type, true, canonical),
                "{canonical} as {target_type}"
            );
            assert!(
                !is_accepted(ColumnType::Text, target_type, true, other),
                "{other} as {target_type}"
            );
        }
    }
}
