//! Waits that grow with each failure.

use std::time::Duration;

const FIRST: Duration = Duration::from_millis(20);
const LONGEST: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    pub fn next_wait(&mut self) -> Duration {
        self.failures += 1;
        (FIRST * (1 << (self.failures - 1).min(10))).min(LONGEST)
    }

    pub fn failures(&self) -> u32 {
        self.failures
    }

    /// A long outage is logged at growing intervals.
    pub fn is_worth_logging(&self) -> bool {
        self.failures.is_power_of_two() || self.failures.is_multiple_of(32)
    }
}
