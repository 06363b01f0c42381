//! Numbers: exact ones as their shortest plain decimal, floats as the bits of a double.

use super::{parse, put, trim_end};

/// Beyond this many zeros a number is written with an exponent.
const MAX_ZEROS: i64 = 100;

#[inline]
pub(super) fn write(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    if matches!(text, [b'1'..=b'9', ..]) && text.len() < 64 {
        let (whole, rest) = split_digits(text);
        let plain = match rest {
            [] => Some(whole),
            [b'.', fraction @ ..] if fraction.iter().all(u8::is_ascii_digit) => {
                Some(trim_end(trim_end(text, b'0'), b'.'))
            }
            _ => None,
        };
        if let Some(plain) = plain {
            out.extend_from_slice(plain);
            return Some(());
        }
    }
    match text {
        b"t" | b"true" => out.push(b'1'),
        b"f" | b"false" => out.push(b'0'),
        b"NaN" | b"NAN" | b"nan" => out.extend_from_slice(b"NaN"),
        b"Infinity" | b"POSITIVE_INFINITY" | b"inf" => out.extend_from_slice(b"Infinity"),
        b"-Infinity" | b"NEGATIVE_INFINITY" | b"-inf" => out.extend_from_slice(b"-Infinity"),
        _ => return write_decimal(text, out),
    }
    Some(())
}

pub(super) fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(
        text.iter()
            .position(|byte| !byte.is_ascii_digit())
            .unwrap_or(text.len()),
    )
}

pub(super) fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    }
}

/// The digits after a leading point, if there is one, and what follows.
pub(super) fn split_fraction(text: &[u8]) -> (&[u8], &[u8]) {
    text.strip_prefix(b".").map_or((&[], text), split_digits)
}

fn write_decimal(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let (negative, rest) = split_sign(text);
    let (whole, rest) = split_digits(rest);
    let (fraction, rest) = split_fraction(rest);
    let exponent: i32 = match rest {
        _ if whole.is_empty() && fraction.is_empty() => return None,
        [] => 0,
        [b'e' | b'E', exponent @ ..] => parse(exponent)?,
        _ => return None,
    };
    let all = || whole.iter().chain(fraction).copied();
    let Some(leading) = all().position(|digit| digit != b'0') else {
        out.push(b'0');
        return Some(());
    };
    let count = whole.len() + fraction.len() - leading - all().rev().position(|digit| digit != b'0')?;
    let digits = || all().skip(leading).take(count);
    let zeros = |number: i64| std::iter::repeat_n(b'0', number as usize);
    let point = whole.len() as i64 - leading as i64 + i64::from(exponent);
    let trailing = point - count as i64;
    out.extend(negative.then_some(b'-'));
    if point < -MAX_ZEROS || trailing > MAX_ZEROS {
        out.extend(digits());
        put(out, format_args!("e{trailing}"))?;
    } else if point <= 0 {
        out.extend(b"0.".iter().copied().chain(zeros(-point)).chain(digits()));
    } else if trailing >= 0 {
        out.extend(digits().chain(zeros(trailing)));
    } else {
        out.extend(
            digits()
                .take(point as usize)
                .chain(*b".")
                .chain(digits().skip(point as usize)),
        );
    }
    Some(())
}

pub(super) fn parse_float(text: &[u8], single: bool) -> Option<f64> {
    let value = if single {
        f64::from(parse::<f32>(text)?)
    } else {
        parse::<f64>(text)?
    };
    let overflows = value.is_infinite() && text.iter().any(u8::is_ascii_digit);
    (!overflows).then_some(value)
}

pub(super) fn write_float(value: f64, out: &mut Vec<u8>) {
    out.extend_from_slice(&(if value.is_nan() { f64::NAN } else { value }).to_be_bytes());
}

/// The doubles that the decimal text of a 32-bit float is read as. `scale` is the d of MySQL's FLOAT(m,d).
pub(super) fn list_widened_values(single: f64, scale: Option<u8>) -> impl Iterator<Item = f64> {
    let shortest_text = format!("{:e}", single as f32);
    let scaled_text = scale.map(|scale| format!("{single:.*}", usize::from(scale)));
    std::iter::once(shortest_text)
        .chain(scaled_text)
        .filter_map(|text| text.parse().ok())
}

pub(super) fn read_float(bytes: &[u8]) -> Option<f64> {
    bytes.try_into().ok().map(f64::from_be_bytes)
}

pub(super) fn show_float(bytes: &[u8], single: bool) -> String {
    let value = read_float(bytes).unwrap_or(f64::NAN);
    if single && f64::from(value as f32) == value {
        format!("{:?}", value as f32)
    } else {
        format!("{value:?}")
    }
}
