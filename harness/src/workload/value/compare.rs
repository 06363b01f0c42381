//! Compares a generated value with the text that the target prints for it.

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::Kind;

/// A FLOAT has about seven significant digits, and MySQL prints six.
const FLOAT_TOLERANCE: f64 = 1e-5;

impl Kind {
    /// Whether `found` is a rendering of `written`. `None` if that depends on how the pipeline converts the type.
    pub fn is_same_value(&self, written: &str, found: &str) -> Option<bool> {
        if written == found {
            return Some(true);
        }
        match self {
            Self::Int { .. } | Self::Year => Some(written.parse::<i128>().ok() == found.parse().ok()),
            Self::Decimal { .. } => Some(trim_fraction(written) == trim_fraction(found)),
            Self::Float { .. } => {
                let expected: f64 = written.parse().ok()?;
                let is_close = |actual: f64| (actual - expected).abs() <= expected.abs() * FLOAT_TOLERANCE;
                Some(found.parse().is_ok_and(is_close))
            }
            Self::Bool => Some(parse_bool(written)? == parse_bool(found)?),
            Self::Text { size, .. } => Some(size.is_padded && written.trim_end() == found.trim_end_matches(' ')),
            // Raw bytes that are not UTF-8 were replaced when the row was read.
            Self::Binary { .. } if found.contains(char::REPLACEMENT_CHARACTER) => None,
            Self::Binary { .. } => {
                let expected = decode_hex(written)?;
                Some(decode_bytes(found).any(|bytes| bytes == expected))
            }
            Self::Date | Self::Enum(_) => Some(false),
            Self::DateTime { is_zoned, .. } => {
                let is_same = trim_fraction(written) == trim_fraction(found);
                (is_same || !is_zoned).then_some(is_same)
            }
            Self::Time { .. } => {
                let has_seconds = found.matches(':').count() == 2;
                has_seconds.then(|| written == trim_fraction(found))
            }
            Self::Uuid => Some(written.eq_ignore_ascii_case(found)),
            Self::Json => {
                let parse = |text| serde_json::from_str::<serde_json::Value>(text).ok();
                Some(parse(written) == parse(found))
            }
        }
    }
}

fn trim_fraction(value: &str) -> &str {
    if value.contains('.') {
        value.trim_end_matches('0').trim_end_matches('.')
    } else {
        value
    }
}

pub(super) fn parse_bool(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "true" => Some(true),
        "0" | "f" | "false" => Some(false),
        _ => None,
    }
}

/// The bytes that `text` may stand for: itself, Base64, or hexadecimal after `\x`.
pub(super) fn decode_bytes(text: &str) -> impl Iterator<Item = Vec<u8>> {
    let raw = Some(text.as_bytes().to_vec());
    [
        raw,
        BASE64_STANDARD.decode(text).ok(),
        text.strip_prefix(r"\x").and_then(decode_hex),
    ]
    .into_iter()
    .flatten()
}

pub(super) fn decode_hex(digits: &str) -> Option<Vec<u8>> {
    (0..digits.len())
        .step_by(2)
        .map(|start| u8::from_str_radix(digits.get(start..start + 2)?, 16).ok())
        .collect()
}
