//! Key bytes that sort as their values do, NULL first.

use super::Type;

const NULL: u8 = 0;
/// Starts every value, so it sorts after NULL and before them all.
pub const PRESENT: u8 = 1;
/// After some whole columns of a key, sorts past every key that starts with them.
pub const PAST: u8 = 0xFF;

/// Keys from `start` up to `end`, or the one key `start`.
#[derive(Debug, PartialEq)]
pub struct KeyRange {
    pub start: Vec<u8>,
    pub end: Vec<u8>,
    pub single: bool,
}

pub fn push(ty: Type, value: Option<&[u8]>, key: &mut Vec<u8>) {
    let Some(text) = value else { return key.push(NULL) };
    key.push(PRESENT);
    match ty {
        Type::Boolean | Type::Integer { bits: ..=64 } => {
            key.extend_from_slice(&(units(text) as u64 ^ (1 << 63)).to_be_bytes());
        }
        Type::Integer { .. } | Type::Decimal { .. } => key.extend_from_slice(&(units(text) ^ (1 << 127)).to_be_bytes()),
        Type::Date | Type::DateTime { .. } => key.extend_from_slice(text),
        _ => {
            let mut rest = text;
            while let Some(nul) = memchr::memchr(0, rest) {
                key.extend_from_slice(&rest[..=nul]);
                key.push(1);
                rest = &rest[nul + 1..];
            }
            key.extend_from_slice(rest);
            key.extend_from_slice(&[0, 0]);
        }
    }
}

/// A printed number without its point, in two's complement.
fn units(text: &[u8]) -> u128 {
    let mut units = 0_u128;
    let mut at = 0;
    while at < text.len() {
        if text[at] >= b'0' {
            units = units * 10 + (text[at] - b'0') as u128;
        }
        at += 1;
    }
    if text[0] == b'-' { units.wrapping_neg() } else { units }
}
