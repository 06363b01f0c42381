//! The cast from text to JSON, with the limits of releases before 4.0.

use std::io::Write;

use serde::de::IgnoredAny;

/// A key's length is stored in one byte, and wraps around.
const KEY_LENGTH_MODULUS: usize = 256;
const MAX_DEPTH: usize = 100;
/// The significant digits with which a double is printed.
const DOUBLE_DIGITS: i32 = 15;

/// Drops whitespace and keeps key order. A number is a 64-bit integer or a double.
pub fn compact(mut text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    serde_json::from_slice::<IgnoredAny>(text).ok()?;
    let mut depth = 0;
    while let Some(&first) = text.first() {
        let mut length = 1;
        match first {
            b'"' => {
                while text[length] != b'"' {
                    length += 1 + usize::from(text[length] == b'\\');
                }
                length += 1;
                let is_key = text[length..].trim_ascii_start().starts_with(b":");
                print_string(
                    &text[..length],
                    if is_key { KEY_LENGTH_MODULUS } else { usize::MAX },
                    out,
                )?;
            }
            b'-' | b'0'..=b'9' => {
                length = text
                    .iter()
                    .take_while(|byte| matches!(byte, b'-' | b'+' | b'.' | b'e' | b'E' | b'0'..=b'9'))
                    .count();
                print_number(str::from_utf8(&text[..length]).ok()?, out)?;
            }
            b'[' | b'{' if depth == MAX_DEPTH => return None,
            b'[' | b'{' => {
                depth += 1;
                out.push(first);
            }
            b']' | b'}' => {
                depth -= 1;
                out.push(first);
            }
            b' ' | b'\t' | b'\n' | b'\r' => {}
            _ => out.push(first),
        }
        text = &text[length..];
    }
    Some(())
}

/// A string is printed up to its first NUL.
fn print_string(token: &[u8], length_modulus: usize, out: &mut Vec<u8>) -> Option<()> {
    if !token.contains(&b'\\') && token.len() < length_modulus {
        out.extend_from_slice(token);
        return Some(());
    }
    let text: String = serde_json::from_slice(token).ok()?;
    let stored = String::from_utf8_lossy(&text.as_bytes()[..text.len() % length_modulus]);
    serde_json::to_writer(out, stored.split('\0').next()?).ok()
}

fn print_number(token: &str, out: &mut Vec<u8>) -> Option<()> {
    if token.contains(['.', 'e', 'E']) {
        return print_double(token.parse().ok().filter(|value: &f64| value.is_finite())?, out);
    }
    let integer = token
        .parse::<i64>()
        .map(i128::from)
        .or_else(|_| token.parse::<u64>().map(i128::from))
        .ok()?;
    write!(out, "{integer}").ok()
}

/// As C's `%.15g` does.
fn print_double(value: f64, out: &mut Vec<u8>) -> Option<()> {
    let scientific = format!("{value:.*e}", DOUBLE_DIGITS as usize - 1);
    let (mantissa, exponent) = scientific.split_once('e')?;
    let exponent: i32 = exponent.parse().ok()?;
    if (-4..DOUBLE_DIGITS).contains(&exponent) {
        write!(out, "{}", scientific.parse::<f64>().ok()?).ok()
    } else {
        write!(
            out,
            "{}e{exponent:+03}",
            mantissa.trim_end_matches('0').trim_end_matches('.')
        )
        .ok()
    }
}
