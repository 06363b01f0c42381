//! The column defaults that an FE accepts. It parses them with Java's parsers, which are stricter than a load's casts.

use super::names::count_java_chars;
use crate::error::{Outcome, doris_error, require};
use crate::sql::DefaultValue;
use crate::value::Type;

const MAX_FRACTION_DIGITS: usize = 6;

pub fn check_default(ty: Type, default: &DefaultValue) -> Outcome<()> {
    require!(
        ty != Type::Json,
        "Json or Variant type column default value just support null"
    );
    match (default, ty) {
        (DefaultValue::Text(text), _) => check_literal(ty, text),
        (DefaultValue::CurrentTimestamp { precision }, Type::DateTime { scale }) => {
            require!(
                precision.is_none_or(|precision| precision <= scale.into()),
                "default value precision: {default} can not be greater than type precision: {ty}"
            );
            Ok(())
        }
        (DefaultValue::CurrentTimestamp { .. }, _) => Err(doris_error!(
            "Types other than DATETIME and DATETIMEV2 cannot use current_timestamp as the default value"
        )),
        (DefaultValue::CurrentDate, Type::Date) => Ok(()),
        (DefaultValue::CurrentDate, _) => Err(doris_error!(
            "Types other than DATE and DATEV2 cannot use current_date as the default value"
        )),
    }
}

fn check_literal(ty: Type, text: &str) -> Outcome<()> {
    match ty {
        Type::Boolean => {
            let is_valid = matches!(text.trim().to_lowercase().as_str(), "true" | "false" | "1" | "0");
            require!(is_valid, "Invalid BOOLEAN literal: {text}");
        }
        Type::Integer { bits } => {
            let value: i128 = text
                .parse()
                .map_err(|_| doris_error!("Invalid number format: {text}"))?;
            let maximum = i128::MAX >> (128 - bits);
            require!(
                (-maximum - 1..=maximum).contains(&value),
                "Number out of range[{text}]. type: {ty}"
            );
        }
        Type::Float => {
            let value = parse_double(text)?;
            require!(
                f64::from(value as f32) == value,
                "Default value will loose precision: {text}"
            );
        }
        Type::Double => _ = parse_double(text)?,
        Type::Decimal { precision, scale } => {
            let (actual_precision, actual_scale) =
                measure_decimal(text).ok_or_else(|| doris_error!("Invalid floating-point literal: {text}"))?;
            require!(
                actual_precision <= precision.into() && actual_scale <= scale.into(),
                "Invalid precision and scale - expect ({precision}, {scale}), but ({actual_precision}, {actual_scale})"
            );
        }
        Type::Date | Type::DateTime { .. } => check_date(ty, text)?,
        Type::Char { .. } | Type::Varchar { .. } | Type::String | Type::Json => {
            let fits = ty.length().is_none_or(|length| count_java_chars(text) <= length);
            require!(fits, "Default value is too long: {text}");
        }
    }
    Ok(())
}

fn parse_double(text: &str) -> Outcome<f64> {
    let trimmed = text.trim();
    let magnitude = trimmed.trim_start_matches(['+', '-']);
    // Rust also reads `inf`, and these two words in any letter case.
    let is_java_syntax = !magnitude.starts_with(char::is_alphabetic) || matches!(magnitude, "NaN" | "Infinity");
    trimmed
        .parse()
        .ok()
        .filter(|_| is_java_syntax)
        .ok_or_else(|| doris_error!("Invalid floating-point literal: {text}"))
}

/// The precision and scale of `text` as a Java `BigDecimal`.
fn measure_decimal(text: &str) -> Option<(usize, i64)> {
    let magnitude = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (mantissa, exponent) = magnitude.split_once(['e', 'E']).unwrap_or((magnitude, "0"));
    let exponent: i32 = exponent.parse().ok()?;
    let (integer, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [integer, fraction].concat();
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let precision = digits.trim_start_matches('0').len().max(1);
    Some((precision, fraction.len() as i64 - i64::from(exponent)))
}

fn check_date(ty: Type, text: &str) -> Outcome<()> {
    if let Some(zone_start) = text.find(|character: char| character.is_uppercase() && character != 'T')
        && !text.starts_with(|character: char| character.is_ascii_digit())
    {
        let (date, zone) = text.split_at(text.rfind('_').map_or(zone_start, |index| index + 1));
        return Err(doris_error!(
            "date literal [{date}] is invalid: Unknown time-zone ID: {zone}"
        ));
    }
    let has_time = text.contains([' ', 'T']);
    let lacks_time = !has_time && text.contains('-');
    let fraction = text.rsplit_once('.').map_or("", |(_, fraction)| fraction);
    let is_valid = match ty {
        Type::Date => !has_time,
        Type::DateTime { scale: 0 } if lacks_time => false,
        _ => !text.contains('T') && fraction.bytes().take_while(u8::is_ascii_digit).count() <= MAX_FRACTION_DIGITS,
    };
    // The FE does not round the fraction to the column's scale.
    let exists = Type::DateTime { scale: 6 }.value_of(text.as_bytes()).is_some();
    require!(
        is_valid && exists,
        "date literal [{text}] is invalid: Invalid date value: {text}"
    );
    Ok(())
}
