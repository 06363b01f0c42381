//! Exact numbers, held as a count of units of their last digit.

use std::fmt::Write;

use super::node::{Gap, Outcome};
use crate::model::ColumnType;

/// The most digits that a decimal has, here and in Doris.
pub const MOST: u16 = 38;

pub fn overflow() -> Gap {
    Gap::Fault("the result is too large for its type".into())
}

pub fn scale(kind: ColumnType) -> u16 {
    if let ColumnType::Decimal { scale, .. } = kind {
        scale
    } else {
        0
    }
}

/// How many digits can stand before the point.
pub fn whole(kind: ColumnType) -> u16 {
    match kind {
        ColumnType::Decimal { precision, scale } => precision - scale,
        ColumnType::Boolean | ColumnType::TinyInt => 3,
        ColumnType::SmallInt => 5,
        ColumnType::Int => 10,
        _ => 19,
    }
}

pub fn decimal(whole: u16, scale: u16) -> ColumnType {
    ColumnType::Decimal {
        precision: (whole + scale).clamp(1, MOST),
        scale,
    }
}

pub fn fits(value: i128, kind: ColumnType) -> bool {
    match kind {
        ColumnType::Decimal { precision, .. } => value.unsigned_abs() < unit(precision).unsigned_abs(),
        ColumnType::TinyInt => i8::try_from(value).is_ok(),
        ColumnType::SmallInt => i16::try_from(value).is_ok(),
        ColumnType::Int => i32::try_from(value).is_ok(),
        _ => i64::try_from(value).is_ok(),
    }
}

pub fn unit(digits: u16) -> i128 {
    10_i128.saturating_pow(digits.into())
}

pub fn shifted(value: i128, digits: u16) -> Outcome<i128> {
    value.checked_mul(unit(digits)).ok_or_else(overflow)
}

/// Drops digits, rounding a half away from zero.
pub fn rounded(value: i128, dropped: u16) -> i128 {
    let unit = unit(dropped);
    let rounds_up = (value % unit).unsigned_abs() * 2 >= unit.unsigned_abs();
    value / unit + if rounds_up { value.signum() } else { 0 }
}

/// Reads plain digits, cutting off those beyond `scale`.
pub fn parse(text: &str, scale: u16) -> Option<i128> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    if whole.len() + fraction.len() == 0 || !whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let fraction = fraction.bytes().chain(std::iter::repeat(b'0')).take(scale.into());
    let append = |value: i128, digit: u8| value.checked_mul(10)?.checked_add((digit - b'0').into());
    let value = whole.bytes().chain(fraction).try_fold(0, append)?;
    Some(if text.starts_with('-') { -value } else { value })
}

pub fn write(value: i128, scale: u16, out: &mut String) {
    let (mut buffer, scale) = (itoa::Buffer::new(), usize::from(scale));
    let digits = buffer.format(value.unsigned_abs());
    if value < 0 {
        out.push('-');
    }
    out.extend(std::iter::repeat_n('0', (scale + 1).saturating_sub(digits.len())));
    out.push_str(digits);
    if scale > 0 {
        out.insert(out.len() - scale, '.');
    }
}

/// Goes through text, since a division would round twice.
pub fn to_float(value: i128, scale: u16, spare: &mut String) -> f64 {
    if scale == 0 {
        return value as f64;
    }
    spare.clear();
    write(value, scale, spare);
    spare.parse().unwrap_or(f64::NAN)
}

/// The shortest digits that read back to a float of this kind, cut off at `scale`.
pub fn from_float(value: f64, kind: ColumnType, scale: u16, spare: &mut String) -> Option<i128> {
    spare.clear();
    if kind == ColumnType::Float {
        write!(spare, "{}", value as f32)
    } else {
        write!(spare, "{value}")
    }
    .ok()?;
    parse(spare, scale)
}
