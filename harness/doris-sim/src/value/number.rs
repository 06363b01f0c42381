//! Casts from text to the numeric types.

use std::cmp::Ordering;
use std::fmt::{Display, LowerExp};
use std::io::Write;
use std::str::FromStr;

use super::{Type, skip_digits};

/// `[sign] digits [. digits] rest`
struct Parts<'a> {
    negative: bool,
    whole: &'a [u8],
    fraction: &'a [u8],
    rest: &'a [u8],
}

impl<'a> Parts<'a> {
    fn of(text: &'a [u8]) -> Option<Self> {
        let start = usize::from(matches!(text, [b'-' | b'+', ..]));
        let point = skip_digits(text, start);
        let first = point + usize::from(text.get(point) == Some(&b'.'));
        let end = skip_digits(text, first);
        let (whole, fraction) = (&text[start..point], &text[first..end]);
        (whole.len() + fraction.len() > 0).then(|| Self {
            negative: text[0] == b'-',
            whole,
            fraction,
            rest: &text[end..],
        })
    }

    fn digit(&self, index: i64) -> u8 {
        let Ok(index) = usize::try_from(index) else { return 0 };
        self.whole
            .get(index)
            .or_else(|| self.fraction.get(index - self.whole.len()))
            .map_or(0, |digit| digit - b'0')
    }

    fn is_zero(&self) -> bool {
        self.whole.iter().chain(self.fraction).all(|digit| *digit == b'0')
    }
}

/// Whether `text` is already as it would be printed, with at most `whole` digits before the point.
fn is_printed(text: &[u8], whole: usize, scale: usize) -> bool {
    let start = if let [b'-', b'1'..=b'9', ..] = text { 1 } else { 0 };
    let point = skip_digits(text, start);
    let digits = point - start;
    let whole_fits = digits >= 1 && digits <= whole && (digits == 1 || text[start] != b'0');
    match scale {
        0 => whole_fits && point == text.len(),
        _ => {
            whole_fits
                && point + 1 + scale == text.len()
                && text[point] == b'.'
                && skip_digits(text, point + 1) == text.len()
        }
    }
}

pub fn boolean(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let text = text.trim_ascii();
    let is = |digit: &[u8], word: &[u8]| text == digit || text.eq_ignore_ascii_case(word);
    out.push(if is(b"1", b"true") {
        b'1'
    } else {
        is(b"0", b"false").then_some(b'0')?
    });
    Some(())
}

pub fn integer(text: &[u8], bits: u8, out: &mut Vec<u8>) -> Option<()> {
    let digits_that_always_fit = (bits as usize - 1) * 3 / 10;
    if is_printed(text, digits_that_always_fit, 0) {
        out.extend_from_slice(text);
        return Some(());
    }
    let parts = Parts::of(text.trim_ascii()).filter(|parts| parts.rest.is_empty())?;
    let magnitude = parts.whole.iter().try_fold(0_u128, |sum, digit| {
        sum.checked_mul(10)?.checked_add((digit - b'0').into())
    })?;
    if magnitude >= (1 << (bits - 1)) + u128::from(parts.negative) {
        return None;
    }
    write!(out, "{}{magnitude}", sign(parts.negative, magnitude)).ok()
}

pub fn decimal(text: &[u8], precision: usize, scale: usize, out: &mut Vec<u8>) -> Option<()> {
    if is_printed(text, precision - scale, scale) {
        out.extend_from_slice(text);
        return Some(());
    }
    let parts = Parts::of(text.trim_ascii())?;
    let exponent: i16 = match parts.rest {
        [] => 0,
        [b'e' | b'E', exponent @ ..] => str::from_utf8(exponent).ok()?.parse().ok()?,
        _ => return None,
    };
    let kept = (parts.whole.len() + scale) as i64 + i64::from(exponent);
    let units = (0..kept).try_fold(0_u128, |sum, index| {
        sum.checked_mul(10)?.checked_add(parts.digit(index).into())
    })?;
    let units = units.saturating_add((parts.digit(kept) >= 5).into());
    if units >= 10_u128.pow(precision as u32) {
        return None;
    }
    let one = 10_u128.pow(scale as u32);
    write!(out, "{}{}", sign(parts.negative, units), units / one).ok()?;
    if scale > 0 {
        write!(out, ".{:0scale$}", units % one).ok()?;
    }
    Some(())
}

/// Before release 4.0, text after a nonzero number is ignored, and a whole part that is too long gives the type's limit.
pub fn cast_decimal_field(text: &[u8], precision: usize, scale: usize, out: &mut Vec<u8>) -> Option<()> {
    if decimal(text, precision, scale, out).is_some() {
        return Some(());
    }
    let text = text.trim_ascii();
    let parts = Parts::of(text).filter(|parts| !parts.is_zero())?;
    let has_exponent = matches!(parts.rest, [b'e' | b'E', ..]);
    let number = if has_exponent {
        text
    } else {
        &text[..text.len() - parts.rest.len()]
    };
    let whole_digits = precision - scale;
    if to_float(number)?.abs() < 10_f64.powi(whole_digits as i32) {
        return decimal(number, precision, scale, out);
    }
    let limit = format!(
        "{}{}.{}",
        sign(parts.negative, 1),
        "9".repeat(whole_digits),
        "9".repeat(scale)
    );
    decimal(limit.as_bytes(), precision, scale, out)
}

fn sign(negative: bool, magnitude: u128) -> &'static str {
    if negative && magnitude > 0 { "-" } else { "" }
}

pub fn float<F>(text: &[u8], out: &mut Vec<u8>) -> Option<()>
where
    F: FromStr + Display + LowerExp + Into<f64> + Copy,
{
    print_float(str::from_utf8(text.trim_ascii()).ok()?.parse::<F>().ok()?, out)
}

/// A BE parses a FLOAT as a double too. Releases before 4.0 reject NaN and the infinities, and later ones turn a
/// number that is too large into an infinity.
pub fn parse_float_field(text: &[u8]) -> Option<f64> {
    to_float(text).filter(|value| value.is_finite() || text.iter().any(u8::is_ascii_digit))
}

pub fn print_float(value: impl Display + LowerExp + Into<f64> + Copy, out: &mut Vec<u8>) -> Option<()> {
    let wide: f64 = value.into();
    if wide.is_infinite() {
        return write!(out, "{}Infinity", if wide < 0.0 { "-" } else { "" }).ok();
    }
    if wide.is_nan() || wide == 0.0 || (1e-4..1e16).contains(&wide.abs()) {
        return write!(out, "{value}").ok();
    }
    write!(out, "{value:e}").ok()?;
    let e = memchr::memrchr(b'e', out)? + 1;
    let exponent: i32 = str::from_utf8(&out[e..]).ok()?.parse().ok()?;
    out.truncate(e);
    write!(out, "{exponent:+03}").ok()
}

pub fn to_float(text: &[u8]) -> Option<f64> {
    str::from_utf8(text.trim_ascii()).ok()?.parse().ok()
}

/// A printed integer or DECIMAL, without its point.
pub fn parse_unscaled(text: &[u8]) -> Option<i128> {
    str::from_utf8(text).ok()?.replace('.', "").parse().ok()
}

/// Adds two values of `ty`. An integer wraps around, and a DECIMAL that overflows is NULL.
pub fn add(ty: Type, left: &[u8], right: &[u8]) -> Option<Vec<u8>> {
    let add_unscaled = || Some(parse_unscaled(left)?.wrapping_add(parse_unscaled(right)?));
    let sum = match ty {
        Type::Integer { bits } => ((add_unscaled()? << (128 - bits)) >> (128 - bits)).to_string(),
        Type::Decimal { scale, .. } => format!("{}e-{scale}", add_unscaled()?),
        _ => (to_float(left)? + to_float(right)?).to_string(),
    };
    ty.value_of(sum.as_bytes())
}

/// Whether `text` is a number with no exponent, which can be compared exactly.
pub fn is_plain_number(text: &[u8]) -> bool {
    Parts::of(text).is_some_and(|parts| parts.rest.is_empty())
}

/// Orders two plain numbers.
pub fn compare(a: &[u8], b: &[u8]) -> Ordering {
    let (Some(a), Some(b)) = (Parts::of(a), Parts::of(b)) else {
        return a.cmp(b);
    };
    let (a_below_zero, b_below_zero) = (a.negative && !a.is_zero(), b.negative && !b.is_zero());
    if a_below_zero != b_below_zero {
        return b_below_zero.cmp(&a_below_zero);
    }
    let (a_point, b_point) = (a.whole.len() as i64, b.whole.len() as i64);
    let places = -a_point.max(b_point)..a.fraction.len().max(b.fraction.len()) as i64;
    let mut orders = places.map(|place| a.digit(a_point + place).cmp(&b.digit(b_point + place)));
    let order = orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal);
    if a_below_zero { order.reverse() } else { order }
}
