//! Values as row events hold them.

use super::{Format, address, binary, bits, decimal, fixed_text, float, geometry, json, temporal};
use crate::model::text;
use crate::source::mysql::binlog::{Malformed, Reader, inflate, little_endian};

/// What only the table map says about a column's bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Packing {
    Plain,
    Compressed,
    /// A time type as stored before MySQL 5.6, or with fractions, by MariaDB 5.3.
    OldTemporal,
}

impl Format {
    /// `scratch` is room for a value that must be inflated first.
    #[inline]
    pub fn render_logged(
        &self,
        packing: Packing,
        bytes: &[u8],
        scratch: &mut Vec<u8>,
        out: &mut Vec<u8>,
    ) -> Result<(), Malformed> {
        match (packing, bytes) {
            (Packing::Plain, _) | (Packing::Compressed, []) => self.render_plain(bytes, out),
            (Packing::Compressed, [0, stored @ ..]) => self.render_plain(stored, out),
            (Packing::Compressed, _) => inflate(bytes, scratch).and_then(|()| self.render_plain(scratch, out)),
            (Packing::OldTemporal, _) => self.render_old_temporal(bytes, out),
        }
    }

    #[inline]
    fn render_plain(&self, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Malformed> {
        match self {
            Self::Signed => text::integer(out, signed(bytes)),
            Self::Unsigned => text::integer(out, little_endian(bytes)),
            Self::Boolean => out.push(if little_endian(bytes) == 0 { b'0' } else { b'1' }),
            Self::Float => float(out, f32::from_le_bytes(Reader(bytes).array()?)),
            Self::Double => float(out, f64::from_le_bytes(Reader(bytes).array()?)),
            Self::Decimal { precision, scale } => decimal::render(out, bytes, *precision, *scale)?,
            Self::Bits => bits(out, bytes),
            Self::Year => text::integer(
                out,
                Reader(bytes)
                    .u8()
                    .map(|y| if y == 0 { 0 } else { 1900 + u16::from(y) })?,
            ),
            Self::Date => temporal::date(out, little_endian(bytes) as u32),
            Self::Time(digits) => temporal::time(bytes).render(out, *digits),
            Self::DateTime(digits) => temporal::datetime(bytes)?.render(out, *digits),
            Self::Timestamp(digits, zone) => temporal::timestamp(bytes)?.render(out, *digits, zone)?,
            Self::KeyTimestamp(digits, zone) => temporal::timestamp(bytes)?.render_key(out, *digits, zone)?,
            Self::Char(encoding) => fixed_text(out, bytes, encoding)?,
            Self::Text(encoding) => encoding.decode(bytes, out)?,
            Self::Binary(length) => binary(out, bytes, *length),
            Self::Enum(labels, _) => out.extend_from_slice(enum_label(labels, little_endian(bytes))?.as_bytes()),
            Self::Set(labels, _) => set(out, labels, little_endian(bytes))?,
            Self::Json(style) => json::render(out, bytes, *style)?,
            Self::Geometry => geometry::render(out, bytes)?,
            Self::Uuid => address::uuid(out, bytes),
            Self::Inet4 => address::inet4(out, bytes),
            Self::Inet6 => address::inet6(out, bytes),
        }
        Ok(())
    }

    fn render_old_temporal(&self, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Malformed> {
        match self {
            Self::Time(digits) => temporal::old_time(bytes, *digits).render(out, *digits),
            Self::DateTime(digits) => temporal::old_datetime(bytes, *digits).render(out, *digits),
            Self::Timestamp(digits, zone) => temporal::old_timestamp(bytes, *digits)?.render(out, *digits, zone)?,
            Self::KeyTimestamp(digits, zone) => {
                temporal::old_timestamp(bytes, *digits)?.render_key(out, *digits, zone)?
            }
            _ => self.render_plain(bytes, out)?,
        }
        Ok(())
    }
}

#[inline]
pub(super) fn signed(bytes: &[u8]) -> i64 {
    let unused = 64 - 8 * bytes.len().clamp(1, 8);
    (little_endian(bytes) << unused) as i64 >> unused
}

const NO_SUCH_LABEL: Malformed = Malformed("it names a label that the column does not have");

/// Zero is the empty string that stands in for a value which was not in the list.
pub(super) fn enum_label(labels: &[String], number: u64) -> Result<&str, Malformed> {
    let Some(index) = number.checked_sub(1) else {
        return Ok("");
    };
    labels.get(index as usize).map(String::as_str).ok_or(NO_SUCH_LABEL)
}

pub(super) fn set_labels(labels: &[String], mask: u64) -> impl Iterator<Item = &str> {
    labels
        .iter()
        .zip(0..64)
        .filter(move |(_, bit)| mask >> bit & 1 == 1)
        .map(|(label, _)| label.as_str())
}

fn set(out: &mut Vec<u8>, labels: &[String], mask: u64) -> Result<(), Malformed> {
    if labels.len() < 64 && mask >> labels.len() != 0 {
        return Err(NO_SUCH_LABEL);
    }
    let start = out.len();
    for label in set_labels(labels, mask) {
        if out.len() > start {
            out.push(b',');
        }
        out.extend_from_slice(label.as_bytes());
    }
    Ok(())
}
