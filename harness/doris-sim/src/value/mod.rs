//! Column types, and values kept as the text that SELECT prints for them.
//!
//! The casts index bytes in plain loops, which stay fast in the unoptimised build that tests run.

mod json;
pub mod key;
mod number;
pub mod row;
pub mod time;

use std::cmp::Ordering;
use std::fmt;

use jiff::tz::TimeZone;

pub use number::{add, is_plain_number, parse_unscaled, to_float};

pub const MAX_DECIMAL_PRECISION: u8 = 38;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Boolean,
    Integer { bits: u8 },
    Float,
    Double,
    Decimal { precision: u8, scale: u8 },
    Date,
    DateTime { scale: u8 },
    Char { bytes: u32 },
    Varchar { bytes: u32 },
    String,
    Json,
}

impl Type {
    pub const TINYINT: Self = Self::Integer { bits: 8 };
    pub const BIGINT: Self = Self::Integer { bits: 64 };
    pub const VARCHAR: Self = Self::Varchar { bytes: 65_533 };

    /// The widest DECIMAL with this scale.
    pub fn from_decimal_scale(scale: u8) -> Self {
        Self::Decimal {
            precision: MAX_DECIMAL_PRECISION,
            scale,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Boolean => "boolean",
            Self::Integer { bits: 8 } => "tinyint",
            Self::Integer { bits: 16 } => "smallint",
            Self::Integer { bits: 32 } => "int",
            Self::Integer { bits: 64 } => "bigint",
            Self::Integer { .. } => "largeint",
            Self::Float => "float",
            Self::Double => "double",
            Self::Decimal { .. } => "decimal",
            Self::Date => "date",
            Self::DateTime { .. } => "datetime",
            Self::Char { .. } => "char",
            Self::Varchar { .. } => "varchar",
            Self::String => "text",
            Self::Json => "json",
        }
    }

    pub fn is_text(self) -> bool {
        matches!(self, Self::Char { .. } | Self::Varchar { .. } | Self::String)
    }

    pub fn is_time(self) -> bool {
        matches!(self, Self::Date | Self::DateTime { .. })
    }

    /// The declared length of a CHAR or VARCHAR.
    pub fn length(self) -> Option<usize> {
        match self {
            Self::Char { bytes } | Self::Varchar { bytes } => Some(bytes as usize),
            _ => None,
        }
    }

    /// Casts as leniently as a load does, appending the value's text. Lengths are not checked.
    /// `zone` is what a time with an offset is converted to.
    pub fn cast(self, text: &[u8], zone: &TimeZone, out: &mut Vec<u8>) -> Option<()> {
        match self {
            Self::Boolean => number::boolean(text, out),
            Self::Integer { bits } => number::integer(text, bits, out),
            Self::Float => number::float::<f32>(text, out),
            Self::Double => number::float::<f64>(text, out),
            Self::Decimal { precision, scale } => number::decimal(text, precision.into(), scale.into(), out),
            Self::Date => time::cast(text, None, zone, out),
            Self::DateTime { scale } => time::cast(text, Some(scale), zone, out),
            Self::Json => json::compact(text, out),
            // A CHAR is padded with NULs, and read back up to the first.
            Self::Char { .. } => text
                .split(|byte| *byte == 0)
                .next()
                .map(|text| out.extend_from_slice(text)),
            Self::Varchar { .. } | Self::String => {
                out.extend_from_slice(text);
                Some(())
            }
        }
    }

    /// As [`Self::cast`], with what a BE's parser does to the fields of a stream load.
    pub fn cast_field(self, text: &[u8], zone: &TimeZone, out: &mut Vec<u8>) -> Option<()> {
        match self {
            Self::Float => number::print_float(number::parse_float_field(text)? as f32, out),
            Self::Double => number::print_float(number::parse_float_field(text)?, out),
            Self::Decimal { precision, scale } => number::cast_decimal_field(text, precision.into(), scale.into(), out),
            _ => self.cast(text, zone, out),
        }
    }

    /// What a schema change to this type makes of a stored value of `old_type`.
    pub fn convert_value(self, old_type: Self, text: &[u8]) -> Option<Vec<u8>> {
        if (old_type, self) != (Self::Float, Self::Double) {
            return self.value_of(text);
        }
        // The bits are widened, so 0.1 becomes 0.10000000149011612.
        let stored: f32 = str::from_utf8(text).ok()?.parse().ok()?;
        let mut value = Vec::new();
        number::print_float(f64::from(stored), &mut value)?;
        Some(value)
    }

    /// The value that `text` stands for, if it is of this type and fits.
    pub fn value_of(self, text: &[u8]) -> Option<Vec<u8>> {
        let mut value = Vec::new();
        self.cast(text, &TimeZone::UTC, &mut value)?;
        self.length()
            .is_none_or(|length| value.len() <= length)
            .then_some(value)
    }

    /// Orders two values of this type's family; their scales may differ.
    pub fn compare(self, a: &[u8], b: &[u8]) -> Ordering {
        match self {
            Self::Boolean | Self::Integer { .. } | Self::Decimal { .. } => number::compare(a, b),
            Self::Float | Self::Double => {
                let (a, b) = (to_float(a).unwrap_or(f64::NAN), to_float(b).unwrap_or(f64::NAN));
                a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
            }
            Self::Date | Self::DateTime { .. } => time::compare(a, b),
            Self::Char { .. } | Self::Varchar { .. } | Self::String | Self::Json => a.cmp(b),
        }
    }

    /// As [`Self::compare`], with NULL lowest.
    pub fn compare_nullable(self, a: Option<&[u8]>, b: Option<&[u8]>) -> Ordering {
        match (a, b) {
            (Some(a), Some(b)) => self.compare(a, b),
            _ => a.is_some().cmp(&b.is_some()),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        match self {
            Self::Decimal { precision, scale } => write!(f, "({precision},{scale})"),
            Self::DateTime { scale: scale @ 1.. } => write!(f, "({scale})"),
            Self::Char { bytes } | Self::Varchar { bytes } => write!(f, "({bytes})"),
            _ => Ok(()),
        }
    }
}

/// The first `count` characters of `text`, or all of it if it is not UTF-8.
pub fn take_characters(text: &[u8], count: usize) -> &[u8] {
    let cut = str::from_utf8(text)
        .ok()
        .and_then(|text| text.char_indices().nth(count));
    cut.map_or(text, |(end, _)| &text[..end])
}

/// The end of the run of digits that starts at `at`.
pub fn skip_digits(text: &[u8], mut at: usize) -> usize {
    while at < text.len() && text[at].is_ascii_digit() {
        at += 1;
    }
    at
}

#[cfg(test)]
mod tests {
    use super::*;

    fn casts(ty: Type, cases: &[(&str, Option<&str>)]) {
        for (input, expected) in cases {
            let value = ty
                .value_of(input.as_bytes())
                .map(|value| String::from_utf8(value).unwrap());
            assert_eq!(value.as_deref(), *expected, "{input} as {ty}");
        }
    }

    #[test]
    fn integers_drop_fractions_and_fail_past_their_width() {
        let cases = [
            ("127", Some("127")),
            ("128", None),
            ("-128", Some("-128")),
            (" +012.9 ", Some("12")),
        ];
        casts(Type::TINYINT, &cases);
        casts(
            Type::BIGINT,
            &[
                ("-0", Some("0")),
                ("1e3", None),
                ("", None),
                ("-", None),
                ("9223372036854775808", None),
            ],
        );
        let lowest = i128::MIN.to_string();
        casts(
            Type::Integer { bits: 128 },
            &[(&lowest, Some(&lowest)), (&lowest[1..], None)],
        );
    }

    #[test]
    fn decimals_round_half_up_and_fail_when_the_integer_part_overflows() {
        let ty = Type::Decimal { precision: 5, scale: 2 };
        casts(
            ty,
            &[
                ("1.005", Some("1.01")),
                ("-1.005", Some("-1.01")),
                ("999.995", None),
                ("1000.00", None),
            ],
        );
        casts(
            ty,
            &[
                ("0E-8", Some("0.00")),
                ("1.5e2", Some("150.00")),
                ("5e-3", Some("0.01")),
                ("5e-4", Some("0.00")),
            ],
        );
        casts(
            ty,
            &[
                ("-0.00", Some("0.00")),
                (".5", Some("0.50")),
                ("NaN", None),
                (".", None),
                ("1e999999999", None),
            ],
        );
        let nines = "9".repeat(38);
        casts(
            Type::Decimal {
                precision: 38,
                scale: 0,
            },
            &[(&nines, Some(&nines)), (&format!("{nines}.5"), None)],
        );
    }

    #[test]
    fn floats_print_the_shortest_text_that_reads_back() {
        casts(
            Type::Double,
            &[
                ("1.0E10", Some("10000000000")),
                ("0.000015", Some("1.5e-05")),
                ("1e16", Some("1e+16")),
            ],
        );
        casts(
            Type::Double,
            &[
                ("-0.0", Some("-0")),
                ("-Infinity", Some("-Infinity")),
                ("NaN", Some("NaN")),
            ],
        );
        casts(
            Type::Float,
            &[("1234567", Some("1234567")), ("0.1", Some("0.1")), ("x", None)],
        );
    }

    #[test]
    fn impossible_dates_fail_and_fractions_carry() {
        casts(
            Type::Date,
            &[
                ("0000-00-00", None),
                ("2031-02-29", None),
                ("2032-2-29 10:00:00", Some("2032-02-29")),
            ],
        );
        casts(
            Type::Date,
            &[
                ("20310405", Some("2031-04-05")),
                ("10000-01-01", None),
                ("0000-01-01", Some("0000-01-01")),
            ],
        );
        let ty = Type::DateTime { scale: 0 };
        casts(
            ty,
            &[
                ("2031-12-31 23:59:59.5", Some("2032-01-01 00:00:00")),
                ("9999-12-31 23:59:59.5", None),
            ],
        );
        casts(
            ty,
            &[
                ("2031-01-01 24:00:00", None),
                ("2031-01-01 00:00:60", None),
                ("1700000000000", None),
            ],
        );
    }

    #[test]
    fn a_time_with_a_zone_is_converted() {
        let ty = Type::DateTime { scale: 1 };
        casts(
            ty,
            &[
                ("2031-01-01T05:45:00+05:45", Some("2031-01-01 00:00:00.0")),
                ("2031-01-01 00:00:00+05:20", None),
            ],
        );
        casts(
            ty,
            &[
                ("9999-12-31T23:59:59Z", Some("9999-12-31 23:59:59.0")),
                ("2031-01-01 00:00:00 Nowhere", None),
            ],
        );
    }

    #[test]
    fn json_loses_whitespace_and_prints_15_digits_of_a_double() {
        casts(
            Type::Json,
            &[(
                r#"{"b": 1.50, "a": ["\u00e9 x", null]}"#,
                Some(r#"{"b":1.5,"a":["é x",null]}"#),
            )],
        );
        casts(
            Type::Json,
            &[("0.12345678901234567890123", Some("0.123456789012346")), ("abc", None)],
        );
        casts(
            Type::Json,
            &[("[1e15,-1.5e-5,100.0,0.0]", Some("[1e+15,-1.5e-05,100,0]"))],
        );
        casts(
            Type::Json,
            &[
                ("18446744073709551615", Some("18446744073709551615")),
                ("18446744073709551616", None),
            ],
        );
        casts(
            Type::Json,
            &[(&format!(r#"{{"{}": 1}}"#, "k".repeat(258)), Some(r#"{"kk":1}"#))],
        );
        let nest = |depth| "[".repeat(depth) + &"]".repeat(depth);
        casts(Type::Json, &[(&nest(100), Some(&nest(100))), (&nest(101), None)]);
    }

    #[test]
    fn keys_sort_as_their_values_do() {
        let ascending: [(Type, &[&str]); 4] = [
            (Type::BIGINT, &["-10", "-9", "0", "9", "10"]),
            (
                Type::Decimal { precision: 9, scale: 2 },
                &["-10.00", "-0.50", "0.00", "0.05", "2.00"],
            ),
            (Type::VARCHAR, &["", "A", "a", "a\0", "a\0b", "a ", "ab"]),
            (Type::Date, &["0999-12-31", "2031-01-01"]),
        ];
        for (ty, values) in ascending {
            let values: Vec<_> = [None]
                .into_iter()
                .chain(values.iter().map(|value| Some(value.as_bytes())))
                .collect();
            for pair in values.windows(2) {
                let (mut low, mut high) = (Vec::new(), Vec::new());
                key::push(ty, pair[0], &mut low);
                low.push(key::PAST);
                key::push(ty, pair[1], &mut high);
                assert!(low < high, "{pair:?}");
                assert_eq!(ty.compare_nullable(pair[0], pair[1]), Ordering::Less, "{pair:?}");
            }
        }
    }
}
