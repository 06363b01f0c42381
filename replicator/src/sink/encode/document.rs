//! The JSON documents that a JSON column of every Doris release stores unchanged.

use serde::de::IgnoredAny;

const MAX_KEY_BYTES: usize = 255;
const MAX_DEPTH: usize = 100;

/// Spacing and the spelling of strings and numbers may change.
pub(super) fn is_lossless(document: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(document).is_ok() && check_tokens(document).is_some()
}

/// `rest` is valid JSON.
fn check_tokens(mut rest: &str) -> Option<()> {
    let mut depth = 0;
    while let Some(first) = rest.bytes().next() {
        let length = match first {
            b'"' => check_string(rest)?,
            b'-' | b'0'..=b'9' => check_number(rest)?,
            b'[' | b'{' if depth == MAX_DEPTH => return None,
            b'[' | b'{' => {
                depth += 1;
                1
            }
            b']' | b'}' => {
                depth -= 1;
                1
            }
            _ => 1,
        };
        rest = &rest[length..];
    }
    Some(())
}

/// The length of the string that `text` starts with. Doris reads a string back only up to a NUL.
fn check_string(text: &str) -> Option<usize> {
    let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
    let string = strings.next()?.ok()?;
    let length = strings.byte_offset();
    let is_key = text[length..].trim_ascii_start().starts_with(':');
    let is_too_long = is_key && string.len() > MAX_KEY_BYTES;
    (!is_too_long && !string.contains('\0')).then_some(length)
}

/// The length of the number that `text` starts with. Doris stores a 64-bit integer or a double.
fn check_number(text: &str) -> Option<usize> {
    let number = text
        .split(|c| !matches!(c, '0'..='9' | '-' | '+' | '.' | 'e' | 'E'))
        .next()?;
    let is_exact = if number.contains(['.', 'e', 'E']) {
        let stored: f64 = number.parse().ok()?;
        stored.is_finite() && extract_significant_digits(number) == extract_significant_digits(&format!("{stored:e}"))
    } else {
        number.parse::<i64>().is_ok() || number.parse::<u64>().is_ok()
    };
    is_exact.then_some(number.len())
}

fn extract_significant_digits(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_document_is_lossless_up_to_each_limit() {
        let nest = |depth| "[".repeat(depth) + &"]".repeat(depth);
        let with_key = |length| format!(r#"{{"{0}" : "{0}{0}"}}"#, "k".repeat(length));
        for (lossless, lossy) in [
            (r#"{"é": [true, false, null]}"#, "{a"),
            ("[18446744073709551615]", "[18446744073709551616]"),
            ("-9223372036854775808", "-9223372036854775809"),
            ("[0.30000000000000004, 1.50, -0.0, 1E+2]", "0.12345678901234567890"),
            ("1e308", "1e309"),
            ("5e-324", "1e-400"),
            (r#"["\\u0000", "1e999"]"#, r#"["\u0000"]"#),
            (r#""\ud83d\ude00""#, r#""\ud83d""#),
            (nest(100).as_str(), nest(101).as_str()),
            (with_key(255).as_str(), with_key(256).as_str()),
        ] {
            assert!(is_lossless(lossless), "{lossless}");
            assert!(!is_lossless(lossy), "{lossy}");
        }
    }
}
