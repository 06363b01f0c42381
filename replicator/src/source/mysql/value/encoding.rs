//! Character sets.
//!
//! The servers' legacy character sets differ from the web's in places, and several have no decoder outside them.
//! So each is decoded with a table that the server itself supplies, and text reads as any client would see it.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use crate::source::mysql::binlog::{Malformed, Reader, big_endian};
use crate::source::mysql::table::Charset;

const NOT_UNICODE: Malformed = Malformed("it holds bytes that stand for no Unicode character");

const NOT_REVERSIBLE: Malformed =
    Malformed("it is in the key and has a character with no Unicode form of its own, so two keys could become one");

/// One character of a legacy character set.
#[derive(Clone, Copy)]
pub struct Code {
    /// One to three bytes, as a big-endian number.
    pub bytes: u32,
    pub character: char,
    /// The server converts `character` back to these bytes. That is true of at most one code for each character.
    pub is_reversible: bool,
}

#[derive(Clone, Debug)]
pub enum Encoding {
    Utf8,
    Utf16BigEndian,
    Utf16LittleEndian,
    Utf32,
    Table(Arc<CodeTable>),
}

#[derive(Debug)]
pub struct CodeTable {
    /// Each sequence of one to three bytes, as a big-endian number.
    chars: HashMap<u32, char>,
    repertoire: HashSet<char>,
    keeps_ascii: bool,
    /// GB18030's four-byte sequences are too many to list, and follow a rule.
    has_quads: bool,
    /// The table of the reversible codes only. None in that table itself.
    for_keys: Option<Arc<CodeTable>>,
}

impl Encoding {
    pub fn unicode(charset: &Charset) -> Option<Self> {
        match charset.name() {
            "utf8mb3" | "utf8mb4" => Some(Self::Utf8),
            "ucs2" | "utf16" => Some(Self::Utf16BigEndian),
            "utf16le" => Some(Self::Utf16LittleEndian),
            "utf32" => Some(Self::Utf32),
            _ => None,
        }
    }

    pub fn table(charset: &Charset, codes: Vec<Code>) -> Self {
        let reversible_codes = codes.iter().filter(|code| code.is_reversible);
        let for_keys = Some(Arc::new(CodeTable::new(charset, reversible_codes)));
        Self::Table(Arc::new(CodeTable {
            for_keys,
            ..CodeTable::new(charset, codes.iter())
        }))
    }

    /// The encoding that rejects whatever would make its conversion many-to-one.
    pub fn restrict_to_keys(self) -> Self {
        match &self {
            Self::Table(table) => table.for_keys.clone().map_or(self, Self::Table),
            _ => self,
        }
    }

    /// Whether a column of `charset`, which this decodes, could hold `text`.
    pub fn can_hold(&self, charset: &Charset, text: &str) -> bool {
        match self {
            _ if charset.is_full_unicode() => true,
            Self::Table(table) => text.chars().all(|c| table.repertoire.contains(&c)),
            _ => text.chars().all(|c| c.len_utf16() == 1),
        }
    }

    /// Appends `bytes` as UTF-8.
    #[inline]
    pub fn decode(&self, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Malformed> {
        match self {
            Self::Utf8 if bytes.is_ascii() || str::from_utf8(bytes).is_ok() => out.extend_from_slice(bytes),
            Self::Utf8 => return Err(NOT_UNICODE),
            Self::Table(table) if table.keeps_ascii && bytes.is_ascii() => out.extend_from_slice(bytes),
            Self::Table(table) => table.decode(Reader(bytes), out)?,
            Self::Utf16BigEndian => utf16(bytes, u16::from_be_bytes, out)?,
            Self::Utf16LittleEndian => utf16(bytes, u16::from_le_bytes, out)?,
            Self::Utf32 => {
                for unit in units(bytes)? {
                    push(out, char::from_u32(u32::from_be_bytes(*unit)).ok_or(NOT_UNICODE)?);
                }
            }
        }
        Ok(())
    }
}

impl CodeTable {
    fn new<'a>(charset: &Charset, codes: impl Iterator<Item = &'a Code>) -> Self {
        let chars: HashMap<_, _> = codes.map(|code| (code.bytes, code.character)).collect();
        Self {
            repertoire: chars.values().copied().collect(),
            keeps_ascii: (0..128).all(|code| chars.get(&code).copied() == char::from_u32(code)),
            has_quads: charset.name() == "gb18030",
            for_keys: None,
            chars,
        }
    }

    fn decode(&self, mut data: Reader, out: &mut Vec<u8>) -> Result<(), Malformed> {
        let is_for_keys = self.for_keys.is_none();
        let unknown_code = if is_for_keys { NOT_REVERSIBLE } else { NOT_UNICODE };
        while let Some(&first) = data.0.first() {
            if self.has_quads && matches!(data.0, [0x81..=0xFE, b'0'..=b'9', ..]) {
                let text = encoding_rs::GB18030.decode_without_bom_handling_and_without_replacement(data.take(4)?);
                let text = text.ok_or(NOT_UNICODE)?;
                if is_for_keys && text.chars().any(|c| self.repertoire.contains(&c)) {
                    return Err(NOT_REVERSIBLE);
                }
                out.extend_from_slice(text.as_bytes());
                continue;
            }
            let longest = if first.is_ascii() { 1 } else { data.0.len().min(3) };
            let known = |length| Some((length, *self.chars.get(&(big_endian(&data.0[..length]) as u32))?));
            let (length, c) = (1..=longest).rev().find_map(known).ok_or(unknown_code)?;
            data.take(length)?;
            push(out, c);
        }
        Ok(())
    }
}

fn units<const N: usize>(bytes: &[u8]) -> Result<&[[u8; N]], Malformed> {
    let (units, rest) = bytes.as_chunks();
    if rest.is_empty() { Ok(units) } else { Err(NOT_UNICODE) }
}

fn utf16(bytes: &[u8], read: fn([u8; 2]) -> u16, out: &mut Vec<u8>) -> Result<(), Malformed> {
    for c in char::decode_utf16(units(bytes)?.iter().copied().map(read)) {
        push(out, c.map_err(|_| NOT_UNICODE)?);
    }
    Ok(())
}

fn push(out: &mut Vec<u8>, c: char) {
    out.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
}
