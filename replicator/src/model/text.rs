//! Renderings that every source needs. Each appends to `out`, and so fits [`RowWriter::value_with`].
//!
//! [`RowWriter::value_with`]: super::RowWriter::value_with

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use jiff::tz::TimeZone;

#[inline]
pub fn integer(out: &mut Vec<u8>, value: impl itoa::Integer) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// The shortest digits that read back to `value`.
#[inline]
pub fn float(out: &mut Vec<u8>, value: impl ryu::Float) {
    out.extend_from_slice(match ryu::Buffer::new().format(value) {
        "inf" => b"Infinity",
        "-inf" => b"-Infinity",
        digits => digits.as_bytes(),
    });
}

/// The last `width` digits of `value`, with leading zeros.
#[inline]
pub fn padded(out: &mut Vec<u8>, mut value: u32, width: usize) {
    let start = out.len();
    out.resize(start + width, b'0');
    for digit in out[start..].iter_mut().rev() {
        *digit = b'0' + (value % 10) as u8;
        value /= 10;
    }
}

#[inline]
fn pair(value: u32) -> [u8; 2] {
    [b'0' + (value / 10 % 10) as u8, b'0' + (value % 10) as u8]
}

/// `YYYY-MM-DD`, whether or not there is such a day. The year is at most 9999.
#[inline]
pub fn date(out: &mut Vec<u8>, year: u32, month: u32, day: u32) {
    let ([a, b], [c, d], [e, f], [g, h]) = (pair(year / 100), pair(year), pair(month), pair(day));
    out.extend_from_slice(&[a, b, c, d, b'-', e, f, b'-', g, h]);
}

/// `HH:MM:SS`, then `precision` digits of fraction. The hours grow past two digits when they must.
#[inline]
pub fn clock(out: &mut Vec<u8>, hours: u32, minutes: u32, seconds: u32, micros: u32, precision: u8) {
    if hours > 99 {
        integer(out, hours / 100);
    }
    let ([a, b], [c, d], [e, f]) = (pair(hours), pair(minutes), pair(seconds));
    out.extend_from_slice(&[a, b, b':', c, d, b':', e, f]);
    if precision > 0 {
        let ([a, b], [c, d], [e, f]) = (pair(micros / 10_000), pair(micros / 100), pair(micros));
        out.extend_from_slice(&[b'.', a, b, c, d, e, f][..=usize::from(precision.min(6))]);
    }
}

/// An instant as wall time in `zone`.
pub fn instant(out: &mut Vec<u8>, instant: Timestamp, zone: &TimeZone, precision: u8) {
    let wall = zone.to_datetime(instant);
    let part = |value: i8| u32::from(value.unsigned_abs());
    if wall.year() < 0 {
        out.push(b'-');
    }
    date(
        out,
        wall.year().unsigned_abs().into(),
        part(wall.month()),
        part(wall.day()),
    );
    out.push(b' ');
    let micros = wall.subsec_nanosecond().unsigned_abs() / 1000;
    clock(
        out,
        part(wall.hour()),
        part(wall.minute()),
        part(wall.second()),
        micros,
        precision,
    );
}

pub fn base64(out: &mut Vec<u8>, bytes: &[u8]) {
    let start = out.len();
    out.resize(start + bytes.len().div_ceil(3) * 4, 0);
    STANDARD
        .encode_slice(bytes, &mut out[start..])
        .expect("room was made for the padded length");
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rendered(render: impl FnOnce(&mut Vec<u8>)) -> String {
        let mut out = Vec::new();
        render(&mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn a_clock_keeps_long_hours_and_the_stated_fraction() {
        assert_eq!(rendered(|out| clock(out, 838, 59, 9, 250_000, 2)), "838:59:09.25");
        assert_eq!(rendered(|out| clock(out, 1, 2, 3, 4, 6)), "01:02:03.000004");
    }

    #[test]
    fn an_instant_is_shown_in_the_given_zone() {
        let zone = TimeZone::fixed(jiff::tz::offset(8));
        let at = Timestamp::from_microsecond(-1).unwrap();

        assert_eq!(rendered(|out| instant(out, at, &zone, 6)), "1970-01-01 07:59:59.999999");
    }

    #[test]
    fn infinities_are_spelled_as_doris_reads_them() {
        assert_eq!(rendered(|out| float(out, f32::NEG_INFINITY)), "-Infinity");
    }
}
