//! DECIMAL, which is stored as big-endian groups of nine digits on either side of the point.

use crate::model::text;
use crate::source::mysql::binlog::{Malformed, Reader, big_endian};

const GROUP: usize = 9;
const BYTES_FOR_DIGITS: [usize; GROUP + 1] = [0, 1, 1, 2, 2, 3, 3, 4, 4, 4];
const NOT_A_DECIMAL: Malformed = Malformed("it is not a decimal number");

pub fn decimal_size(precision: u8, scale: u8) -> Option<usize> {
    let size = |digits: u8| usize::from(digits) / GROUP * 4 + BYTES_FOR_DIGITS[usize::from(digits) % GROUP];
    Some(size(precision.checked_sub(scale)?) + size(scale))
}

/// A negative number has every bit inverted, and the first bit of any number is inverted once more.
struct Groups<'a> {
    data: Reader<'a>,
    inverted: u32,
    sign_bit: u32,
    is_zero: bool,
}

impl Groups<'_> {
    #[inline]
    fn next(&mut self, digits: usize) -> Result<u32, Malformed> {
        let bytes = BYTES_FOR_DIGITS[digits];
        let flipped = (self.inverted ^ std::mem::take(&mut self.sign_bit)) >> (32 - 8 * bytes);
        let group = big_endian(self.data.take(bytes)?) as u32 ^ flipped;
        self.is_zero &= group == 0;
        Ok(group)
    }
}

#[inline]
pub fn render(out: &mut Vec<u8>, bytes: &[u8], precision: u8, scale: u8) -> Result<(), Malformed> {
    let mut whole = usize::from(precision.checked_sub(scale).ok_or(NOT_A_DECIMAL)?);
    let negative = bytes.first().ok_or(NOT_A_DECIMAL)? & 0x80 == 0;
    let inverted = if negative { u32::MAX } else { 0 };
    let mut groups = Groups {
        data: Reader(bytes),
        inverted,
        sign_bit: 1 << 31,
        is_zero: true,
    };
    let start = out.len();
    out.extend(negative.then_some(b'-'));
    while whole > 0 {
        let (digits, leads) = ((whole - 1) % GROUP + 1, groups.is_zero);
        match groups.next(digits)? {
            0 if leads => {}
            group if leads => text::integer(out, group),
            group => text::padded(out, group, digits),
        }
        whole -= digits;
    }
    out.extend(groups.is_zero.then_some(b'0'));
    out.extend((scale > 0).then_some(b'.'));
    for done in (0..usize::from(scale)).step_by(GROUP) {
        let digits = GROUP.min(usize::from(scale) - done);
        text::padded(out, groups.next(digits)?, digits);
    }
    if negative && groups.is_zero {
        out.remove(start);
    }
    Ok(())
}

/// Drops the padding of ZEROFILL and the sign of a negative zero.
#[inline]
pub fn normalize(out: &mut Vec<u8>, text: &[u8]) -> Result<(), Malformed> {
    let mut digits = text.strip_prefix(b"-").unwrap_or(text);
    if digits.is_empty() || !digits.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'.')) {
        return Err(NOT_A_DECIMAL);
    }
    if digits.len() < text.len() && digits.iter().any(|digit| *digit > b'0') {
        out.push(b'-');
    }
    while let [b'0', b'0'..=b'9', ..] = digits {
        digits = &digits[1..];
    }
    out.extend_from_slice(digits);
    Ok(())
}
