//! Checked reading of bytes.

use std::io::Read;

use flate2::bufread::{DeflateDecoder, ZlibDecoder};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub &'static str);

const CUT_SHORT: Malformed = Malformed("it ends too soon");

#[derive(Clone, Copy)]
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn take(&mut self, length: usize) -> Result<&'a [u8], Malformed> {
        let (taken, rest) = self.0.split_at_checked(length).ok_or(CUT_SHORT)?;
        self.0 = rest;
        Ok(taken)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let (taken, rest) = self.0.split_first_chunk().ok_or(CUT_SHORT)?;
        self.0 = rest;
        Ok(*taken)
    }

    #[inline]
    pub fn u8(&mut self) -> Result<u8, Malformed> {
        self.array().map(u8::from_le_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32, Malformed> {
        self.array().map(u32::from_le_bytes)
    }

    /// A little-endian number of up to eight bytes.
    #[inline]
    pub fn uint(&mut self, bytes: usize) -> Result<u64, Malformed> {
        self.take(bytes).map(little_endian)
    }

    /// Bytes that follow their own length, which takes `prefix` bytes.
    #[inline]
    pub fn prefixed(&mut self, prefix: usize) -> Result<&'a [u8], Malformed> {
        let length = self.uint(prefix)?;
        self.take(length as usize)
    }

    /// The protocol's integer of one to nine bytes.
    pub fn packed(&mut self) -> Result<usize, Malformed> {
        let value = match self.u8()? {
            252 => self.uint(2)?,
            253 => self.uint(3)?,
            254 => self.uint(8)?,
            small => small.into(),
        };
        Ok(value as usize)
    }
}

#[inline]
pub fn little_endian(bytes: &[u8]) -> u64 {
    match *bytes {
        [a] => a.into(),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        _ => bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)),
    }
}

#[inline]
pub fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// MariaDB's compressed form of events and columns: a header byte, the true length, and a deflate stream.
pub fn inflate(bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Malformed> {
    const ZLIB: u8 = 0x80;
    const NO_WRAPPER: u8 = 0x08;
    let mut reader = Reader(bytes);
    let header = reader.u8()?;
    if header & 0xF0 != ZLIB {
        return Err(Malformed("it is compressed by an unknown method"));
    }
    let length = big_endian(reader.take(usize::from(header & 7))?);
    out.clear();
    let read = match header & NO_WRAPPER {
        0 => ZlibDecoder::new(reader.0).take(length + 1).read_to_end(out),
        _ => DeflateDecoder::new(reader.0).take(length + 1).read_to_end(out),
    };
    match read {
        Ok(read) if read as u64 == length => Ok(()),
        _ => Err(Malformed("its compressed data is damaged")),
    }
}
