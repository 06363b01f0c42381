//! MySQL's binary JSON, rendered to the byte as its SELECT prints it.

use std::io::{Cursor, Write};

use super::logged::signed;
use super::temporal::{Civil, Duration};
use super::{Encoding, decimal};
use crate::model::text;
use crate::source::mysql::binlog::{Malformed, Reader};

const NOT_JSON: Malformed = Malformed("it is not a JSON document");
/// The server's own limit.
const MAX_DEPTH: usize = 100;

/// How a release prints the values on which releases differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JsonStyle {
    /// A whole double has no fraction, an opaque string is base64, and line breaks in base64 are not escaped.
    MySql5,
    /// Also that of later releases.
    MySql8,
}

pub fn render(out: &mut Vec<u8>, bytes: &[u8], style: JsonStyle) -> Result<(), Malformed> {
    // A NOT NULL column that was added to existing rows is empty, and reads as null.
    let (&kind, document) = bytes.split_first().unwrap_or((&4, &[0]));
    // Offsets that overlap could make a small document render without end.
    let limit = out.len() + 64 * bytes.len() + 512;
    Printer { out, limit, style }.value(kind, Reader(document), 0)
}

struct Printer<'a> {
    out: &'a mut Vec<u8>,
    limit: usize,
    style: JsonStyle,
}

impl Printer<'_> {
    fn put(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
    }

    fn value(&mut self, kind: u8, mut data: Reader, depth: usize) -> Result<(), Malformed> {
        match kind {
            _ if depth > MAX_DEPTH || self.out.len() > self.limit => return Err(NOT_JSON),
            0..=3 => self.container(kind, data.0, depth)?,
            4 => self.put(["null", "true", "false"].get(usize::from(data.u8()?)).ok_or(NOT_JSON)?),
            5 | 7 | 9 => text::integer(self.out, signed(data.take(1 << ((kind - 3) / 2))?)),
            6 | 8 | 10 => text::integer(self.out, data.uint(1 << ((kind - 4) / 2))?),
            11 => self.double(f64::from_le_bytes(data.array()?))?,
            12 => self.string(sized(&mut data)?)?,
            15 => self.opaque(data.u8()?, sized(&mut data)?)?,
            _ => return Err(NOT_JSON),
        }
        Ok(())
    }

    /// A count and a size, an entry for each key, an entry for each value, and then what the entries point to.
    fn container(&mut self, kind: u8, body: &[u8], depth: usize) -> Result<(), Malformed> {
        let (is_object, width) = (kind < 2, if kind.is_multiple_of(2) { 2 } else { 4 });
        let at = |offset: u64| body.get(offset as usize..).map(Reader).ok_or(NOT_JSON);
        let mut entries = Reader(body);
        let (count, _size) = (entries.uint(width)? as usize, entries.uint(width)?);
        let mut keys = Reader(entries.take(if is_object { count * (width + 2) } else { 0 })?);
        self.put(if is_object { "{" } else { "[" });
        for index in 0..count {
            self.put(if index > 0 { ", " } else { "" });
            if is_object {
                self.string(at(keys.uint(width)?)?.take(keys.uint(2)? as usize)?)?;
                self.put(": ");
            }
            let (kind, mut entry) = (entries.u8()?, Reader(entries.take(width)?));
            let is_inline = matches!((kind, width), (4..=6, _) | (7 | 8, 4));
            self.value(kind, if is_inline { entry } else { at(entry.uint(width)?)? }, depth + 1)?;
        }
        self.put(if is_object { "}" } else { "]" });
        Ok(())
    }

    fn string(&mut self, bytes: &[u8]) -> Result<(), Malformed> {
        match str::from_utf8(bytes) {
            Ok(text) => serde_json::to_writer(&mut *self.out, text).map_err(|_| NOT_JSON),
            Err(_) => Encoding::Utf8.decode(bytes, self.out),
        }
    }

    /// The shortest digits, in plain notation unless that takes more than fifteen places before or after them.
    fn double(&mut self, value: f64) -> Result<(), Malformed> {
        let mut buffer = Cursor::new([0; 32]);
        write!(buffer, "{value:e}").map_err(|_| NOT_JSON)?;
        let scientific = str::from_utf8(&buffer.get_ref()[..buffer.position() as usize]).map_err(|_| NOT_JSON)?;
        let (mantissa, exponent) = scientific.split_once('e').ok_or(NOT_JSON)?;
        let digits = mantissa.bytes().filter(u8::is_ascii_digit).count() as i32;
        let point = exponent.parse::<i32>().map_err(|_| NOT_JSON)? + 1;
        if point < -14 || (point > 15 && digits <= point) {
            self.put(scientific);
            return Ok(());
        }
        let has_zero_fraction = digits <= point && self.style == JsonStyle::MySql8;
        write!(self.out, "{value}{}", if has_zero_fraction { ".0" } else { "" }).map_err(|_| NOT_JSON)
    }

    /// A value of an SQL type, which only a function such as JSON_OBJECT can put in a document.
    fn opaque(&mut self, sql_type: u8, bytes: &[u8]) -> Result<(), Malformed> {
        let mut data = Reader(bytes);
        match sql_type {
            246 => {
                return data
                    .array()
                    .and_then(|[precision, scale]| decimal::render(self.out, data.0, precision, scale));
            }
            253 if self.style == JsonStyle::MySql8 => return self.string(bytes),
            _ => self.put("\""),
        }
        match sql_type {
            7 | 10..=12 => self.temporal(sql_type, i64::from_le_bytes(data.array()?)),
            _ => {
                write!(self.out, "base64:type{sql_type}:").map_err(|_| NOT_JSON)?;
                let line_break = if self.style == JsonStyle::MySql5 { "\n" } else { "\\n" };
                for (index, line) in bytes.chunks(57).enumerate() {
                    self.put(if index > 0 { line_break } else { "" });
                    text::base64(self.out, line);
                }
            }
        }
        self.put("\"");
        Ok(())
    }

    fn temporal(&mut self, sql_type: u8, packed: i64) {
        let (whole, micros) = (packed.unsigned_abs() >> 24, packed.unsigned_abs() as u32 & 0xFF_FFFF);
        let civil = Civil::unpack(whole, micros);
        match sql_type {
            10 => text::date(self.out, civil.year, civil.month, civil.day),
            11 => Duration::unpack(packed < 0, whole, micros).render(self.out, 6),
            _ => civil.render(self.out, 6),
        }
    }
}

/// Bytes that follow their length, which is given seven bits at a time.
fn sized<'a>(data: &mut Reader<'a>) -> Result<&'a [u8], Malformed> {
    let mut length = 0_u64;
    for shift in (0..35).step_by(7) {
        let byte = data.u8()?;
        length |= u64::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return data.take(length as usize);
        }
    }
    Err(NOT_JSON)
}
