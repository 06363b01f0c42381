//! Values as a prepared SELECT returns them: floats exact, text in the column's own character set, instants in UTC.

use mysql_async::Value;

use super::temporal::{Civil, Duration};
use super::{Encoding, Format, binary, bits, decimal, fixed_text, float, geometry};
use crate::model::text;
use crate::source::mysql::binlog::{Malformed, big_endian};

impl Format {
    #[inline]
    pub fn render_selected(&self, value: &Value, out: &mut Vec<u8>) -> Result<(), Malformed> {
        match (self, value) {
            (_, Value::Bytes(bytes)) => self.render_bytes(bytes, out)?,
            (Self::Signed | Self::Unsigned | Self::Year, Value::Int(number)) => text::integer(out, *number),
            (Self::Unsigned, Value::UInt(number)) => text::integer(out, *number),
            (Self::Boolean, Value::Int(number)) => text::integer(out, u8::from(*number != 0)),
            (Self::Float, Value::Float(number)) => float(out, *number),
            (Self::Double, Value::Double(number)) => float(out, *number),
            (Self::Date, &Value::Date(year, month, day, ..)) => text::date(out, year.into(), month.into(), day.into()),
            (Self::DateTime(digits), _) => civil(value)?.render(out, *digits),
            (Self::Timestamp(digits, zone), _) => civil(value)?.in_utc()?.render(out, *digits, zone)?,
            (Self::KeyTimestamp(digits, zone), _) => civil(value)?.in_utc()?.render_key(out, *digits, zone)?,
            (Self::Time(digits), &Value::Time(negative, days, hours, minutes, seconds, micros)) => {
                let (hours, minutes, seconds) = (days * 24 + u32::from(hours), minutes.into(), seconds.into());
                Duration {
                    negative,
                    hours,
                    minutes,
                    seconds,
                    micros,
                }
                .render(out, *digits);
            }
            _ => return Err(ANOTHER_TYPE),
        }
        Ok(())
    }

    #[inline]
    fn render_bytes(&self, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Malformed> {
        match self {
            Self::Text(encoding) | Self::Enum(_, encoding) | Self::Set(_, encoding) => encoding.decode(bytes, out)?,
            Self::Char(encoding) => fixed_text(out, bytes, encoding)?,
            Self::Decimal { .. } => decimal::normalize(out, bytes)?,
            Self::Binary(length) => binary(out, bytes, *length),
            Self::Bits => bits(out, bytes),
            Self::Boolean => text::integer(out, u8::from(big_endian(bytes) != 0)),
            Self::Geometry => geometry::render(out, bytes)?,
            Self::Json(_) | Self::Uuid | Self::Inet4 | Self::Inet6 => Encoding::Utf8.decode(bytes, out)?,
            _ => return Err(ANOTHER_TYPE),
        }
        Ok(())
    }
}

const ANOTHER_TYPE: Malformed = Malformed("it is not of the column's type");

#[inline]
fn civil(value: &Value) -> Result<Civil, Malformed> {
    let &Value::Date(year, month, day, hour, minute, second, micros) = value else {
        return Err(ANOTHER_TYPE);
    };
    let [month, day, hour, minute, second] = [month, day, hour, minute, second].map(u32::from);
    Ok(Civil {
        year: year.into(),
        month,
        day,
        hour,
        minute,
        second,
        micros,
    })
}
