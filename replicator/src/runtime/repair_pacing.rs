//! Keeping a table that needs repair after repair from occupying the source. No I/O.

use std::time::Duration;

use tokio::time::Instant;
const MAX_PAUSE: Duration = Duration::from_secs(60);
/// A pass that begins this long after its pause has ended starts a new series.
const QUIET_PERIOD: Duration = Duration::from_secs(60);

/// The passes over one table. Each in a series waits longer than the one before, in proportion to what a pass takes.
#[derive(Debug, Clone, Copy)]
pub struct RepairPacing {
    /// The passes of this series before the latest.
    earlier_pass_count: u32,
    pass_started_at: Instant,
    last_read_at: Instant,
}

impl RepairPacing {
    pub fn new(now: Instant) -> Self {
        Self {
            earlier_pass_count: 0,
            pass_started_at: now,
            last_read_at: now,
        }
    }

    pub fn get_next_start(&self) -> Instant {
        let pass_duration = self.last_read_at - self.pass_started_at;
        self.last_read_at + pass_duration.saturating_mul(self.earlier_pass_count).min(MAX_PAUSE)
    }

    pub fn record_pass_start(&mut self, now: Instant) {
        let is_same_series = now < self.get_next_start() + QUIET_PERIOD;
        let earlier_pass_count = if is_same_series { self.earlier_pass_count + 1 } else { 0 };
        *self = Self {
            earlier_pass_count,
            ..Self::new(now)
        };
    }

    pub fn record_read(&mut self, now: Instant) {
        self.last_read_at = now;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_grows_with_each_pass_up_to_a_limit_and_ends_after_a_quiet_period() {
        let pass_duration = Duration::from_secs(25);
        let mut now = Instant::now();
        let mut pacing = RepairPacing::new(now);
        let mut pauses = Vec::new();
        for delay in [0, 0, 0, 61, 0] {
            now += pass_duration;
            pacing.record_read(now);
            pauses.push((pacing.get_next_start() - now).as_secs());
            now = pacing.get_next_start() + Duration::from_secs(delay);
            pacing.record_pass_start(now);
        }

        assert_eq!(pauses, [0, 25, 50, 60, 0]);
    }
}
