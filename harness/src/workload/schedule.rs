//! When the rows of a load fall due. It has no clock, so a stalled writer cannot move it.

use std::time::Duration;

use crate::scenario::Load;

/// A rate that changes evenly within each of its stretches.
pub struct Schedule {
    stretches: Vec<Stretch>,
}

struct Stretch {
    start: f64,
    length: f64,
    rows_before: f64,
    rate: f64,
    slope: f64,
}

impl Stretch {
    fn rows_by(&self, at: f64) -> f64 {
        let elapsed = (at - self.start).clamp(0.0, self.length);
        self.rows_before + elapsed * (self.rate + self.slope * elapsed / 2.0)
    }
}

impl Schedule {
    pub fn new(load: &Load) -> Self {
        let length = load.length.0.as_secs_f64();
        let slope = (load.to.unwrap_or(load.rate).0 - load.rate.0) / length;
        let mut stretches: Vec<Stretch> = Vec::new();
        let mut start = 0.0;
        while start < length {
            let (wanted, rate, slope) = match load.burst {
                Some(burst) if stretches.len() % 2 == 1 => (burst.length.0.as_secs_f64(), burst.rate.0, 0.0),
                Some(burst) => (
                    (burst.every.0 - burst.length.0).as_secs_f64(),
                    load.rate.0 + slope * start,
                    slope,
                ),
                None => (length, load.rate.0, slope),
            };
            let rows_before = stretches.last().map_or(0.0, |last| last.rows_by(start));
            stretches.push(Stretch {
                start,
                length: wanted.min(length - start),
                rows_before,
                rate,
                slope,
            });
            start += wanted;
        }
        Self { stretches }
    }

    /// At least one.
    pub fn rows(&self) -> u64 {
        self.rows_by(Duration::MAX).max(1)
    }

    /// Rows that have fallen due by then.
    pub fn rows_by(&self, at: Duration) -> u64 {
        let at = at.as_secs_f64();
        self.last_where(|stretch| stretch.start <= at).rows_by(at).round() as u64
    }

    /// When `rows` rows have fallen due.
    pub fn due(&self, rows: f64) -> Duration {
        let Stretch {
            start,
            length,
            rows_before,
            rate,
            slope,
        } = *self.last_where(|one| one.rows_before <= rows);
        let rows = rows - rows_before;
        // The root of rate·t + slope·t²/2 = rows, in the form that is stable when the slope is zero.
        let elapsed = 2.0 * rows / (rate + (rate * rate + 2.0 * slope * rows).max(0.0).sqrt());
        Duration::from_secs_f64(start + elapsed.min(length))
    }

    fn last_where(&self, reached: impl Fn(&Stretch) -> bool) -> &Stretch {
        &self.stretches[self.stretches.partition_point(reached).saturating_sub(1)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schedule(yaml: &str) -> Schedule {
        Schedule::new(&crate::input::parse_yaml(yaml, "load").unwrap())
    }

    #[test]
    fn a_steady_rate_spreads_rows_evenly() {
        let steady = schedule("{rate: 200, for: 10s}");
        assert_eq!((steady.rows(), steady.due(500.0)), (2000, Duration::from_millis(2500)));
    }

    #[test]
    fn a_ramp_holds_the_area_under_it() {
        let ramp = schedule("{rate: 100, to: 300, for: 10s}");
        assert_eq!((ramp.rows(), ramp.rows_by(Duration::from_secs(5))), (2000, 750));
        assert_eq!(ramp.due(750.0), Duration::from_secs(5));
    }

    #[test]
    fn bursts_end_each_period() {
        let bursty = schedule("{rate: 10, for: 10s, burst: {rate: 1000, every: 5s, for: 1s}}");
        assert_eq!((bursty.rows_by(Duration::from_secs(4)), bursty.rows()), (40, 2080));
        assert_eq!(bursty.due(540.0), Duration::from_millis(4500));
    }
}
