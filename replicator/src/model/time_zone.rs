//! Keeps instants in a key apart. Where a time zone sets its clock back, two instants have one wall time.

use std::io::Write;

use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, TimeZone};

/// The remediation for a table that [`describe_ambiguous_key`] rejects.
pub const AMBIGUOUS_KEY_REMEDIATION: &str =
    "set `local-time-zone` to UTC or a fixed offset, or leave the table out with `tables.exclude`";

/// Whether the UTC offset of `zone` changes after `now`.
pub fn has_future_transitions(zone: &TimeZone, now: Timestamp) -> bool {
    let current_offset = zone.to_offset(now);
    zone.following(now)
        .any(|transition| transition.offset() != current_offset)
}

/// Why a table with the instant `column` in its key cannot be replicated under `zone`, if that is so.
pub fn describe_ambiguous_key(column: &str, zone: &TimeZone) -> Option<String> {
    let zone_name = zone.iana_name().unwrap_or("of the pipeline");
    has_future_transitions(zone, Timestamp::now()).then(|| {
        format!(
            "key column `{column}` holds instants, and `local-time-zone` {zone_name} repeats wall times when its \
             clock is set back, which would merge rows"
        )
    })
}

/// Whether an earlier instant has the same wall time in `zone`.
#[inline]
pub fn is_repeated_wall_time(zone: &TimeZone, instant: Timestamp) -> bool {
    let offset = zone.to_offset(instant);
    let ambiguity = zone.to_ambiguous_timestamp(offset.to_datetime(instant)).offset();
    matches!(ambiguity, AmbiguousOffset::Fold { after, .. } if after == offset)
}

/// Call after writing the wall time of a key's `instant` to `out`. If that wall time is repeated, this appends the
/// UTC offset in parentheses, which makes it a value that the sink rejects.
#[inline]
pub fn mark_repeated_wall_time(out: &mut Vec<u8>, zone: &TimeZone, instant: Timestamp) {
    if is_repeated_wall_time(zone, instant) {
        write!(out, " (UTC{})", zone.to_offset(instant)).expect("writing to a vector cannot fail");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get_mark(zone: &str, instant: &str) -> String {
        let mut out = Vec::new();
        mark_repeated_wall_time(&mut out, &TimeZone::get(zone).unwrap(), instant.parse().unwrap());
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn only_zones_that_still_change_their_offset_have_future_transitions() {
        let now = "2025-01-01T00:00:00Z".parse().unwrap();
        let has_transitions = |zone| has_future_transitions(&TimeZone::get(zone).unwrap(), now);

        assert_eq!(
            ["Europe/Berlin", "Asia/Shanghai", "UTC"].map(has_transitions),
            [true, false, false]
        );
    }

    #[test]
    fn only_the_second_pass_of_a_repeated_hour_is_marked() {
        assert_eq!(get_mark("Asia/Shanghai", "1991-09-14T16:59:59Z"), "");
        assert_eq!(get_mark("Asia/Shanghai", "1991-09-14T17:00:00Z"), " (UTC+08)");
        assert_eq!(get_mark("Asia/Shanghai", "1991-09-14T17:59:59Z"), " (UTC+08)");
        assert_eq!(get_mark("Asia/Shanghai", "1991-09-14T18:00:00Z"), "");
    }
}
