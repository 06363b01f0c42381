//! The loads that all tables may start between them.

use std::time::Duration;

use tokio::time::Instant;

use crate::config::LoadRate;

const LARGE_LOAD_BYTES: usize = 64 << 10;
const MAX_IN_FLIGHT: f64 = 8.0;
const MAX_SLOWDOWN: f64 = 16.0;
const RECOVERY: f64 = 0.75;
/// What each step of slowdown adds to the time between one table's loads.
const SPACING: Duration = Duration::from_millis(200);

/// A token bucket that holds a second's worth of small loads, and shrinks while Doris pushes back.
pub struct LoadRateLimiter {
    per_second: f64,
    /// A small load takes one token, and a large one this many.
    large_cost: f64,
    tokens: f64,
    filled_at: Instant,
    slowdown: f64,
}

impl LoadRateLimiter {
    pub fn new(rate: LoadRate, now: Instant) -> Self {
        let per_second = f64::from(rate.small);
        let large_cost = per_second / f64::from(rate.large);
        Self {
            per_second,
            large_cost,
            tokens: per_second,
            filled_at: now,
            slowdown: 1.0,
        }
    }

    /// When the next load may start. `None` until one in flight has finished.
    pub fn get_next_start(&mut self, in_flight_count: usize, now: Instant) -> Option<Instant> {
        let rate = self.per_second / self.slowdown;
        self.tokens = (self.tokens + rate * (now - self.filled_at).as_secs_f64()).min(rate.max(1.0));
        self.filled_at = now;
        let has_slot = (in_flight_count as f64) < (MAX_IN_FLIGHT / self.slowdown).max(2.0);
        has_slot.then(|| now + Duration::from_secs_f64((1.0 - self.tokens).max(0.0) / rate))
    }

    pub fn record_start(&mut self, bytes: usize) {
        self.tokens -= if bytes >= LARGE_LOAD_BYTES {
            self.large_cost
        } else {
            1.0
        };
    }

    pub fn record_finish(&mut self, pushed_back: bool) {
        self.slowdown = (self.slowdown * if pushed_back { 2.0 } else { RECOVERY }).clamp(1.0, MAX_SLOWDOWN);
    }

    /// The least time between two loads of one table.
    pub fn get_interval(&self, configured: Duration) -> Duration {
        configured.max(SPACING.mul_f64(self.slowdown - 1.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loads_in_ten_seconds(rate: LoadRate, bytes: usize, pushed_back: bool) -> usize {
        let start = Instant::now();
        let mut rate_limiter = LoadRateLimiter::new(rate, start);
        let ticks = (0..10_000).map(|ms| start + Duration::from_millis(ms));
        ticks
            .filter(|&now| {
                let may_start = rate_limiter.get_next_start(0, now) == Some(now);
                if may_start {
                    rate_limiter.record_start(bytes);
                    rate_limiter.record_finish(pushed_back);
                }
                may_start
            })
            .count()
    }

    #[test]
    fn loads_stay_within_the_rate_and_one_burst() {
        for bytes in [1, LARGE_LOAD_BYTES] {
            assert!((210..=220).contains(&loads_in_ten_seconds(LoadRate::flat(20), bytes, false)));
        }
    }

    #[test]
    fn by_default_only_large_loads_may_go_faster() {
        assert!((540..=550).contains(&loads_in_ten_seconds(LoadRate::DEFAULT, LARGE_LOAD_BYTES - 1, false)));
        assert!((2700..=2750).contains(&loads_in_ten_seconds(LoadRate::DEFAULT, LARGE_LOAD_BYTES, false)));
    }

    #[test]
    fn pushback_slows_every_table() {
        assert!(loads_in_ten_seconds(LoadRate::flat(20), 1, true) < 25);
    }
}
