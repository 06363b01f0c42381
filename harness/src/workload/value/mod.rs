//! The column types that can be generated, and their values as text.
//!
//! A value depends only on the number it is made from, so it can be computed again when the target is audited. Its
//! text is what a query prints, except that binary values are hexadecimal.

mod compare;
mod edge;
mod ordinal;
mod ordinary;

pub use ordinal::read_number;

use crate::engine::Engine;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Int {
        min: i64,
        max: u64,
    },
    Decimal {
        whole_digits: u32,
        scale: u32,
        is_signed: bool,
    },
    /// Magnitudes up to 10 to the power of `max_exponent` fit.
    Float {
        max_exponent: u32,
        is_signed: bool,
    },
    Bool,
    Text {
        size: Size,
        charset: Charset,
        is_unicode: bool,
    },
    Binary {
        size: Size,
    },
    Date,
    /// A pipeline converts a zoned value to its own time zone.
    DateTime {
        precision: u32,
        is_zoned: bool,
    },
    /// MySQL's TIME is a duration, which may be negative or longer than a day.
    Time {
        is_duration: bool,
    },
    Year,
    Uuid,
    Json,
    Enum(Vec<String>),
}

/// Lengths of a string, in characters for text and in bytes for binary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Size {
    /// The length of ordinary generated values.
    pub length: usize,
    pub max_length: usize,
    /// The server pads shorter values to `max_length`.
    pub is_padded: bool,
}

/// The characters that a text column can store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Charset {
    Ascii,
    Latin1,
    Chinese,
    /// Unicode's Basic Multilingual Plane, which has no emoji.
    BasicPlane,
    Unicode,
}

impl Charset {
    /// Characters from all of its range. The first takes the most bytes, not counting emoji.
    fn get_alphabet(self) -> [char; 8] {
        match self {
            Self::Ascii => ['~', 'A', 'Z', '_', '%', '#', 'a', 'z'],
            Self::Latin1 => ['ÿ', 'é', 'ß', 'ñ', 'Å', '£', 'a', 'ø'],
            Self::Chinese => ['中', '文', '山', '水', '日', '月', 'a', '人'],
            Self::BasicPlane => ['中', 'Ω', 'é', 'ß', 'ж', '文', 'a', 'ñ'],
            Self::Unicode => ['中', '😀', 'é', 'ß', 'ж', '文', 'a', 'ñ'],
        }
    }
}

impl Kind {
    /// Appends a literal of the text that `push_text` appends.
    pub fn push_literal(&self, sql: &mut String, engine: Engine, push_text: impl FnOnce(&mut String)) {
        let prefix = match self {
            Self::Int { .. } | Self::Decimal { .. } | Self::Float { .. } => return push_text(sql),
            Self::Bool if engine.get_dialect().has_numeric_booleans => return push_text(sql),
            Self::Binary { .. } => engine.get_dialect().binary_literal_prefix,
            _ => "'",
        };
        sql.push_str(prefix);
        let start = sql.len();
        push_text(sql);
        if self.is_free_text() && memchr::memchr2(b'\'', b'\\', &sql.as_bytes()[start..]).is_some() {
            let text = sql.split_off(start);
            sql.truncate(start - prefix.len());
            engine.push_literal(sql, &text);
        } else {
            sql.push('\'');
        }
    }

    /// Appends the text that `push_text` appends as a field of PostgreSQL's COPY.
    pub fn push_copy_field(&self, rows: &mut String, push_text: impl FnOnce(&mut String)) {
        if matches!(self, Self::Binary { .. }) {
            rows.push_str(r"\\x");
        }
        let start = rows.len();
        push_text(rows);
        let needs_escape = |byte: &u8| *byte == b'\\' || *byte < b' ';
        if self.is_free_text() && rows.as_bytes()[start..].iter().any(needs_escape) {
            let text = rows.split_off(start);
            rows.push_str(
                &text
                    .replace('\\', r"\\")
                    .replace('\t', r"\t")
                    .replace('\n', r"\n")
                    .replace('\r', r"\r"),
            );
        }
    }

    fn is_free_text(&self) -> bool {
        matches!(self, Self::Text { .. } | Self::Json | Self::Enum(_))
    }
}

/// One round of SplitMix64.
pub fn scramble(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}

fn push_repeated(out: &mut String, character: char, count: usize) {
    out.extend(std::iter::repeat_n(character, count));
}

fn push_padded(out: &mut String, number: u64, width: usize) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number);
    push_repeated(out, '0', width.saturating_sub(digits.len()));
    out.push_str(digits);
}

/// Appends a decimal point and `digit_count` digits taken from `bits`, or nothing if `digit_count` is 0.
fn push_fraction(out: &mut String, bits: u64, digit_count: u32) {
    if digit_count > 0 {
        out.push('.');
        push_padded(out, bits % 10u64.pow(digit_count.min(18)), digit_count as usize);
    }
}

#[cfg(test)]
mod tests;
