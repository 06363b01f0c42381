//! Time zones as users write them.

use std::str::FromStr;

use jiff::tz::{Offset, TimeZone};

use crate::InputError;

/// The zone in which a column without one holds instants: `Asia/Shanghai`, `UTC`, `+08:00` or `GMT+8`.
#[derive(Clone, Debug)]
pub struct Zone(pub(crate) TimeZone);

impl Zone {
    /// `None` for a named zone other than UTC.
    pub fn find_fixed_offset_seconds(&self) -> Option<i32> {
        self.0.to_fixed_offset().ok().map(Offset::seconds)
    }
}

impl FromStr for Zone {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self, InputError> {
        let upper = text.trim().to_ascii_uppercase();
        let offset = ["UTC", "GMT", "UT", "Z"]
            .iter()
            .find_map(|name| upper.strip_prefix(name))
            .unwrap_or(&upper);
        let zone = if offset.is_empty() {
            Some(TimeZone::UTC)
        } else {
            fixed(offset).or_else(|| TimeZone::get(text.trim()).ok())
        };
        zone.map(Self).ok_or_else(|| {
            InputError(format!(
                "`{text}` is not a time zone such as UTC, Europe/Berlin or +08:00"
            ))
        })
    }
}

fn fixed(offset: &str) -> Option<TimeZone> {
    let (sign, digits) = offset
        .strip_prefix('+')
        .map(|digits| (1, digits))
        .or(offset.strip_prefix('-').map(|digits| (-1, digits)))?;
    let (hours, minutes) = digits
        .split_once(':')
        .or(digits.split_at_checked(2).filter(|_| digits.len() == 4))
        .unwrap_or((digits, "0"));
    let minutes = i32::from(hours.parse::<u8>().ok()?) * 60 + i32::from(minutes.parse::<u8>().ok()?);
    Offset::from_seconds(sign * minutes * 60).ok().map(TimeZone::fixed)
}
