//! Byte strings as their bytes, and bit strings as their digits.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{parse, put};
use crate::kind::Kind;

pub(super) fn write_bytes(kind: Kind, raw: &[u8], out: &mut Vec<u8>) -> Option<()> {
    if kind == (Kind::Bytes { packed: true }) {
        out.extend_from_slice(raw);
        return Some(());
    }
    match raw.strip_prefix(b"\\x") {
        Some(digits) => {
            let start = out.len();
            out.resize(start + digits.len() / 2, 0);
            hex::decode_to_slice(digits, &mut out[start..]).ok()
        }
        None => BASE64_STANDARD.decode_vec(raw, out).ok(),
    }
}

pub(super) fn write_bits_as_number(raw: &[u8], packed: bool, out: &mut Vec<u8>) -> Option<()> {
    let number = if packed {
        raw.iter().fold(0, |number, &byte| number << 8 | u128::from(byte))
    } else {
        u128::from_str_radix(str::from_utf8(raw).ok()?, 2).ok()?
    };
    put(out, format_args!("{number}"))
}

pub(super) fn write_bits(kind: Kind, width: Option<u32>, raw: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let packed = matches!(kind, Kind::Bits { packed: true, .. } | Kind::Bytes { packed: true });
    let are_digits = !packed && !kind.is_numeric() && raw.iter().all(|byte| matches!(byte, b'0' | b'1'));
    if are_digits && width.is_none_or(|width| raw.len() == width as usize) {
        out.extend_from_slice(raw);
        return Some(());
    }
    let start = out.len();
    match raw {
        _ if packed => out.extend(raw.iter().rev()),
        b"t" | b"true" => out.push(1),
        b"f" | b"false" => out.push(0),
        _ if kind.is_numeric() => out.extend(parse::<u128>(raw)?.to_le_bytes()),
        [b'\\', ..] => {
            write_bytes(kind, raw, out)?;
            out[start..].reverse();
        }
        _ => BASE64_STANDARD.decode_vec(raw, out).ok()?,
    }
    unpack(out, start, width? as usize)
}

/// Replaces the little-endian bytes from `start` on with `width` digits, unless a higher bit is set.
fn unpack(out: &mut Vec<u8>, start: usize, width: usize) -> Option<()> {
    let end = out.len();
    let is_set = |out: &[u8], bit: usize| {
        out[start..end]
            .get(bit / 8)
            .is_some_and(|byte| byte >> (bit % 8) & 1 == 1)
    };
    if (width..(end - start) * 8).any(|bit| is_set(out, bit)) {
        return None;
    }
    for bit in (0..width).rev() {
        out.push(b'0' + u8::from(is_set(out, bit)));
    }
    out.drain(start..end);
    Some(())
}
