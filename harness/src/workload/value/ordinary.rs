//! Ordinary values: small, non-negative, and dated 2020 to 2035.

use std::fmt::Write;

use super::ordinal::{DATE_COUNT, SECONDS_PER_DAY, push_date, push_time};
use super::{Kind, push_fraction, push_padded, scramble};

const LETTERS: &[u8; 32] = b"abcdefghijklmnopqrstuvwxyz234567";

impl Kind {
    pub fn push_ordinary(&self, out: &mut String, bits: u64) {
        match self {
            Self::Int { max, .. } => push_padded(out, bits % (max.min(&999_999) + 1), 0),
            Self::Decimal {
                whole_digits, scale, ..
            } => {
                push_padded(out, bits % 10u64.pow(*whole_digits.min(&5)), 0);
                push_fraction(out, bits >> 20, *scale);
            }
            // Quarters are exact in binary, so no engine rounds them.
            Self::Float { .. } => drop(write!(out, "{}", (bits % 400) as f64 / 4.0)),
            Self::Bool => push_padded(out, bits % 2, 0),
            Self::Text {
                size,
                is_unicode: false,
                ..
            } => {
                out.extend(
                    split_bits(bits, 5)
                        .take(size.length)
                        .map(|index| char::from(LETTERS[index])),
                );
            }
            Self::Text {
                size,
                charset,
                is_unicode: true,
            } => {
                let alphabet = charset.get_alphabet();
                out.extend(
                    split_bits(bits, 3)
                        .take(size.length.div_ceil(2))
                        .map(|index| alphabet[index]),
                );
            }
            Self::Binary { size } => push_hex(out, bits, 2 * size.length),
            Self::Date => push_date(out, bits % DATE_COUNT),
            Self::DateTime { precision, .. } => {
                push_date(out, bits % DATE_COUNT);
                out.push(' ');
                push_time(out, (bits >> 16) % SECONDS_PER_DAY);
                push_fraction(out, bits >> 36, *precision);
            }
            Self::Time { .. } => push_time(out, bits % SECONDS_PER_DAY),
            Self::Year => push_padded(out, 2020 + bits % 16, 0),
            Self::Uuid => {
                push_hex(out, bits, 8);
                out.push_str("-0000-4000-8000-");
                push_hex(out, scramble(bits), 12);
            }
            Self::Json => drop(write!(out, r#"{{"n": {}}}"#, bits % 1_000_000)),
            Self::Enum(labels) => out.push_str(&labels[bits as usize % labels.len()]),
        }
    }
}

/// An endless sequence of `width`-bit numbers that is seeded by `bits`.
fn split_bits(bits: u64, width: u32) -> impl Iterator<Item = usize> {
    let words = std::iter::successors(Some(bits), |&word| Some(scramble(word)));
    let mask = (1 << width) - 1;
    words.flat_map(move |word| (0..64 / width).map(move |index| (word >> (index * width)) as usize & mask))
}

fn push_hex(out: &mut String, bits: u64, digit_count: usize) {
    out.extend(
        split_bits(bits, 4)
            .take(digit_count)
            .map(|digit| char::from(b"0123456789abcdef"[digit])),
    );
}
