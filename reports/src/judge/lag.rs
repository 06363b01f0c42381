//! Lag: the age of the oldest sampled change that is committed and not yet visible.

use std::time::Duration;

use crate::history::{History, PhaseKind, Window};

pub(crate) struct Lag {
    /// In commit order.
    changes: Vec<Change>,
    /// Snapshots and backlogs, when rows of unknown age are waiting.
    unknown: Vec<Window>,
    /// The most lag that is no sign of trouble.
    pub usual: Duration,
}

struct Change {
    committed: Duration,
    /// When this change and all before it were visible: `Duration::MAX` if never.
    all_visible: Duration,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Recovery {
    pub peak_lag: Duration,
    /// `None` if the cutoff came first.
    pub catch_up: Option<Duration>,
}

impl Lag {
    pub fn of(history: &History) -> Self {
        let mut all_visible = Duration::ZERO;
        let changes = history.measurements.samples.iter().map(|sample| {
            all_visible = all_visible.max(sample.first_seen.unwrap_or(Duration::MAX));
            Change {
                committed: sample.committed,
                all_visible,
            }
        });
        Self {
            changes: changes.collect(),
            unknown: unknown_windows(history),
            usual: history.measurements.usual_lag,
        }
    }

    pub fn at(&self, time: Duration) -> Option<Duration> {
        if self
            .unknown
            .iter()
            .any(|window| (window.start..window.end).contains(&time))
        {
            return None;
        }
        let oldest = self.changes.get(self.first_waiting(time));
        Some(oldest.map_or(Duration::ZERO, |change| time.saturating_sub(change.committed)))
    }

    /// The lag that `fault` caused before `cutoff`. `None` if no sampled change was in flight during the fault.
    pub fn compute_recovery(&self, fault: Window, cutoff: Duration) -> Option<Recovery> {
        let first = self.first_waiting(fault.start);
        // An instant fault, such as a reset, shows in the changes just after it.
        let last = self
            .changes
            .partition_point(|change| change.committed <= fault.end + self.usual)
            .checked_sub(1)?;
        if last < first {
            return None;
        }
        let mut peak_lag = Duration::ZERO;
        for (index, change) in self.changes.iter().enumerate().skip(first) {
            if change.all_visible == Duration::MAX {
                return None;
            }
            peak_lag = peak_lag.max(change.all_visible.min(cutoff).saturating_sub(change.committed));
            if change.all_visible > cutoff {
                return Some(Recovery {
                    peak_lag,
                    catch_up: None,
                });
            }
            if index >= last && self.at(change.all_visible).is_none_or(|lag| lag <= self.usual) {
                let caught_up_at = if peak_lag > self.usual {
                    change.all_visible
                } else {
                    fault.end
                };
                return Some(Recovery {
                    peak_lag,
                    catch_up: Some(caught_up_at.saturating_sub(fault.end)),
                });
            }
        }
        None
    }

    fn first_waiting(&self, time: Duration) -> usize {
        self.changes.partition_point(|change| change.all_visible <= time)
    }
}

fn unknown_windows(history: &History) -> Vec<Window> {
    let windows = history.phases.iter().filter_map(|phase| match &phase.kind {
        PhaseKind::Snapshot(snapshot) => Some(Window {
            start: Duration::ZERO,
            end: if snapshot.finished { phase.end } else { Duration::MAX },
        }),
        PhaseKind::Backlog | PhaseKind::Drain(_) => Some(phase.window()),
        _ => phase.warm_up.then(|| phase.window()),
    });
    windows.collect()
}
