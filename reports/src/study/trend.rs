//! Whether a quantity that rises and falls in cycles, as lag and compaction do, is drifting upwards.

use std::time::Duration;

use crate::history::Window;
use crate::stats::{median, range};

/// The lowest and the median value of a stretch of time.
#[derive(Debug, Clone, Copy)]
pub(super) struct Level {
    pub trough: f64,
    pub median: f64,
}

/// The levels of the last three quarters of `window`. The first is left out: everything rises from an idle start.
pub(super) fn settled_quarters(points: &[(Duration, f64)], window: Window) -> Option<[Level; 3]> {
    let level = |quarter: u32| {
        let start = window.start + window.length() * quarter / 4;
        let span = Window {
            start,
            end: start + window.length() / 4,
        };
        let values = points
            .iter()
            .filter(|(at, _)| span.contains(*at))
            .map(|(_, value)| *value);
        Some(Level {
            trough: range(values.clone())?.0,
            median: median(values)?,
        })
    };
    Some([level(1)?, level(2)?, level(3)?])
}

impl Level {
    /// How far both troughs and medians have risen since `earlier`. A cycle's phase moves only one of them.
    pub fn rise_since(self, earlier: Self) -> f64 {
        (self.trough - earlier.trough).min(self.median - earlier.median)
    }
}
