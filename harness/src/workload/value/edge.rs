//! Edge values: the ones that pipelines get wrong, within what both the column and Doris can store.

use std::fmt::Write;

use super::{Charset, Kind, Size, push_fraction, push_padded, push_repeated, scramble};

const DORIS_MAX_DECIMAL_DIGITS: u32 = 38;
/// A longer column is never filled completely, because that would dominate the row size.
const MAX_FILLED_LENGTH: usize = 1000;

const TEXTS: [&str; 7] = ["", "", " a ", "NULL", r#"it's "a", b"#, r"a\b\", "a\tb\nc"];
const DATES: [&str; 5] = ["1000-01-01", "1969-12-31", "1970-01-01", "2024-02-29", "9999-12-31"];
const DATE_TIMES: [&str; 5] = [
    "1000-01-01 00:00:00",
    "1969-12-31 23:59:59",
    "1970-01-01 00:00:00",
    "2024-02-29 23:59:59",
    "9999-12-31 23:59:59",
];
/// The range of MySQL's TIMESTAMP. Doris can store these in any time zone.
const ZONED_DATE_TIMES: [&str; 3] = ["1970-01-01 00:00:01", "2024-02-29 23:59:59", "2038-01-19 03:14:07"];
const TIMES: [&str; 2] = ["00:00:00", "23:59:59"];
const DURATIONS: [&str; 4] = ["00:00:00", "23:59:59", "-838:59:59", "838:59:59"];
const UUIDS: [&str; 2] = [
    "00000000-0000-0000-0000-000000000000",
    "ffffffff-ffff-ffff-ffff-ffffffffffff",
];
const JSON_DOCUMENTS: [&str; 4] = ["{}", "[]", r#"{"a": null, "b": [-1, ""]}"#, r#"{"a": "it's \"b\"\n"}"#];

impl Kind {
    pub fn push_edge(&self, out: &mut String, bits: u64) {
        match *self {
            Self::Int { min, max } => push_integer(out, bits, min, max),
            Self::Decimal {
                whole_digits,
                scale,
                is_signed,
            } => {
                if is_signed && !bits.is_multiple_of(3) && select_decimal(bits) != DecimalEdge::Zero {
                    out.push('-');
                }
                push_decimal_magnitude(out, bits, whole_digits, scale);
            }
            Self::Float {
                max_exponent,
                is_signed,
            } => push_float(out, bits, max_exponent, is_signed),
            Self::Text { size, charset, .. } => push_text(out, bits, size, charset),
            Self::Binary { size } => push_binary(out, bits, size),
            Self::Date => out.push_str(select(&DATES, bits)),
            Self::DateTime { precision, is_zoned } => {
                let seconds = select(if is_zoned { &ZONED_DATE_TIMES } else { &DATE_TIMES }, bits);
                out.push_str(seconds);
                push_repeated_fraction(out, if seconds.ends_with("59") { '9' } else { '0' }, precision);
            }
            Self::Time { is_duration } => out.push_str(select(if is_duration { &DURATIONS } else { &TIMES }, bits)),
            Self::Year => out.push_str(select(&["1901", "2155"], bits)),
            Self::Uuid => out.push_str(select(&UUIDS, bits)),
            Self::Json => out.push_str(select(&JSON_DOCUMENTS, bits)),
            Self::Bool | Self::Enum(_) => self.push_ordinary(out, bits),
        }
    }
}

fn select<'a>(texts: &[&'a str], bits: u64) -> &'a str {
    texts[(bits % texts.len() as u64) as usize]
}

fn push_repeated_fraction(out: &mut String, digit: char, digit_count: u32) {
    if digit_count > 0 {
        out.push('.');
        push_repeated(out, digit, digit_count as usize);
    }
}

fn push_integer(out: &mut String, bits: u64, min: i64, max: u64) {
    let number = match bits % 5 {
        0 => return push_padded(out, max, 0),
        1 => min,
        2 => 0,
        3 => min.max(-1),
        _ => min.max(-((scramble(bits) % 999_999) as i64)),
    };
    out.push_str(itoa::Buffer::new().format(number));
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum DecimalEdge {
    Zero,
    Smallest,
    Largest,
    Ordinary,
}

fn select_decimal(bits: u64) -> DecimalEdge {
    [
        DecimalEdge::Zero,
        DecimalEdge::Smallest,
        DecimalEdge::Largest,
        DecimalEdge::Ordinary,
    ][(bits % 4) as usize]
}

fn push_decimal_magnitude(out: &mut String, bits: u64, whole_digits: u32, scale: u32) {
    let (whole, fraction) = match select_decimal(bits) {
        DecimalEdge::Zero => (0, 0),
        DecimalEdge::Smallest => (u64::from(scale == 0), 1),
        // Odd digits keep it from being a negative zero.
        DecimalEdge::Ordinary => ((scramble(bits) | 1) % 10u64.pow(whole_digits.min(5)), (bits >> 8) | 1),
        DecimalEdge::Largest => {
            match whole_digits.min(DORIS_MAX_DECIMAL_DIGITS.saturating_sub(scale)) {
                0 => out.push('0'),
                digit_count => push_repeated(out, '9', digit_count as usize),
            }
            return push_repeated_fraction(out, '9', scale);
        }
    };
    push_padded(out, whole, 0);
    push_fraction(out, fraction, scale);
}

fn push_float(out: &mut String, bits: u64, max_exponent: u32, is_signed: bool) {
    let sign = if is_signed && !bits.is_multiple_of(3) { "-" } else { "" };
    let _ = match bits % 4 {
        0 => write!(out, "0"),
        1 => write!(out, "{sign}1e{max_exponent}"),
        2 => write!(out, "{sign}1e-{max_exponent}"),
        _ => write!(out, "{sign}0.1"),
    };
}

fn push_text(out: &mut String, bits: u64, size: Size, charset: Charset) {
    let alphabet = charset.get_alphabet();
    match bits % 4 {
        0 if size.max_length <= MAX_FILLED_LENGTH && bits.is_multiple_of(3) => {
            push_repeated(out, alphabet[0], size.max_length);
        }
        0 => out.extend(alphabet.iter().take(size.max_length)),
        _ => out.extend(select(&TEXTS, bits).chars().take(size.max_length)),
    }
}

fn push_binary(out: &mut String, bits: u64, size: Size) {
    match bits % 3 {
        0 if !size.is_padded => {}
        1 => push_repeated(out, 'f', 2 * size.length),
        _ => push_repeated(out, '0', 2 * size.length),
    }
}
