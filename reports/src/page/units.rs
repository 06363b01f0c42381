//! Numbers as people read them.

use std::time::Duration;

/// `1,234,567`.
pub fn count(value: u64) -> String {
    match value {
        0..1000 => value.to_string(),
        _ => format!("{},{:03}", count(value / 1000), value % 1000),
    }
}

/// `1 row`, `2,000 rows`.
pub fn plural(value: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(value), if value == 1 { "" } else { "s" })
}

/// Three significant digits below 100, and every whole digit above.
pub fn number(value: f64) -> String {
    let decimals = match value {
        ..0.0 => return format!("-{}", number(-value)),
        99.95.. => return count(value.round() as u64),
        9.995.. => 1,
        0.9995.. => 2,
        _ => 3,
    };
    format!("{value:.decimals$}")
        .trim_end_matches('0')
        .trim_end_matches('.')
        .to_owned()
}

pub fn millis(value: f64) -> String {
    match value {
        ..999.5 => format!("{} ms", number(value)),
        ..120e3 => format!("{} s", number(value / 1e3)),
        ..7200e3 => format!("{} min", number(value / 60e3)),
        _ => format!("{} h", number(value / 3600e3)),
    }
}

pub fn seconds(value: f64) -> String {
    millis(value * 1e3)
}

pub fn duration(value: Duration) -> String {
    seconds(value.as_secs_f64())
}

pub fn megabytes(value: f64) -> String {
    if value < 1024.0 {
        format!("{} MB", number(value))
    } else {
        format!("{} GB", number(value / 1024.0))
    }
}

pub fn rows_per_s(value: f64) -> String {
    format!("{} rows/s", number(value))
}

/// `1 s to 2 s`, or one value if both ends read the same.
pub fn between((low, high): (f64, f64), show: impl Fn(f64) -> String) -> String {
    let (low, high) = (show(low), show(high));
    if low == high { low } else { format!("{low} to {high}") }
}

/// A ratio as a change: 1.25 is `+25%`.
pub fn change(ratio: f64) -> String {
    let percent = (ratio - 1.0) * 100.0;
    format!("{percent:+.*}%", usize::from(percent.abs() < 9.95))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_size_across_rounding_and_units() {
        let numbers = [0.0, 0.0123, 9.999, 10.0, 99.96, 100.0, 1_002_003.0].map(number);
        assert_eq!(numbers, ["0", "0.012", "10", "10", "100", "100", "1,002,003"]);
        assert_eq!(
            [0.5, 999.7, 2150.0, 150e3].map(millis),
            ["0.5 ms", "1 s", "2.15 s", "2.5 min"]
        );
        assert_eq!([1.25, 0.985].map(change), ["+25%", "-1.5%"]);
    }
}
