//! Integers and decimals. Each function returns `None` for a value of another form.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::BigInt;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::encoding::decode_base64;
use super::json::strip_quotes;
use crate::model::text;

/// The most digits on either side of PostgreSQL's decimal point. It bounds what an exponent can expand to.
const MAX_SCALE: i64 = 131_072;
/// Debezium reads PostgreSQL's eleven-bit scale as unsigned, so a negative one arrives as a number above this.
const MAX_DECLARED_SCALE: u32 = 1023;

#[derive(Deserialize)]
struct VariableScaleDecimal<'a> {
    scale: i64,
    #[serde(borrow)]
    value: &'a RawValue,
}

#[inline]
pub fn parse_integer(json: &str) -> Option<i64> {
    match strip_quotes(json) {
        "true" => Some(1),
        "false" => Some(0),
        digits => digits.parse().ok(),
    }
}

pub fn write_unsigned(out: &mut Vec<u8>, json: &str) -> Option<()> {
    if json.starts_with('"') {
        return write_unscaled(out, json, 0);
    }
    text::integer(out, json.parse::<u64>().ok()?);
    Some(())
}

/// Writes a decimal without an exponent. NaN and the infinities are passed on for the sink to reject.
pub fn write_digits(out: &mut Vec<u8>, digits: &str) -> Option<()> {
    let is_integer = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let magnitude = digits.strip_prefix('-').unwrap_or(digits);
    let (whole, fraction) = magnitude.split_once('.').unwrap_or((magnitude, "0"));
    let text = match digits {
        _ if is_integer(whole) && is_integer(fraction) => digits,
        "NAN" | "NaN" => "NaN",
        "POSITIVE_INFINITY" | "Infinity" => "Infinity",
        "NEGATIVE_INFINITY" | "-Infinity" => "-Infinity",
        _ => return write_big_decimal(out, &digits.parse().ok()?),
    };
    out.extend_from_slice(text.as_bytes());
    Some(())
}

/// `json` is base64 of a big-endian two's complement.
pub fn write_unscaled(out: &mut Vec<u8>, json: &str, scale: u32) -> Option<()> {
    if scale <= MAX_DECLARED_SCALE
        && let Some(unscaled) = decode_small_integer(json)
    {
        write_scaled(out, unscaled, scale as usize);
        return Some(());
    }
    let bytes = decode_base64(json).filter(|bytes| !bytes.is_empty())?;
    let decimal = BigDecimal::new(BigInt::from_signed_bytes_be(&bytes), scale.into());
    if scale > MAX_DECLARED_SCALE && i64::from(scale) <= MAX_SCALE {
        return write_big_decimal(out, &decimal.normalized());
    }
    write_big_decimal(out, &decimal)
}

/// Also reads the forms that other values of `decimal.handling.mode` give.
pub fn write_variable_scale(out: &mut Vec<u8>, json: &str) -> Option<()> {
    if !json.starts_with('{') {
        return write_digits(out, strip_quotes(json));
    }
    let decimal: VariableScaleDecimal = serde_json::from_str(json).ok()?;
    let unscaled = BigInt::from_signed_bytes_be(&decode_base64(decimal.value.get())?);
    write_big_decimal(out, &BigDecimal::new(unscaled, decimal.scale))
}

fn decode_small_integer(json: &str) -> Option<i128> {
    let mut buffer = [0; size_of::<i128>()];
    let length = STANDARD.decode_slice(strip_quotes(json), &mut buffer).ok()?;
    let (first, rest) = buffer[..length].split_first()?;
    let signed_start = i128::from(first.cast_signed());
    Some(
        rest.iter()
            .fold(signed_start, |value, byte| value << 8 | i128::from(*byte)),
    )
}

fn write_scaled(out: &mut Vec<u8>, unscaled: i128, scale: usize) {
    if unscaled < 0 {
        out.push(b'-');
    }
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(unscaled.unsigned_abs()).as_bytes();
    out.resize(out.len() + (scale + 1).saturating_sub(digits.len()), b'0');
    out.extend_from_slice(digits);
    if scale > 0 {
        out.insert(out.len() - scale, b'.');
    }
}

fn write_big_decimal(out: &mut Vec<u8>, decimal: &BigDecimal) -> Option<()> {
    if !(-MAX_SCALE..=MAX_SCALE).contains(&decimal.fractional_digit_count()) {
        return None;
    }
    out.extend_from_slice(decimal.to_plain_string().as_bytes());
    Some(())
}
