//! Attributes lag to faults. Lag that more than one fault could have caused is charged to none of the later ones.

use std::time::Duration;

use super::lag::{Lag, Recovery};
use super::millis;
use crate::history::{Fault, History, Window};
use crate::result::FaultImpact;

/// Lag of more than this multiple of the usual lag is a backlog.
const BACKLOG_FACTOR: u32 = 2;

pub(super) fn compute_impacts(history: &History, has_speed_figures: bool) -> Vec<FaultImpact> {
    let fired = history.faults.iter().enumerate().filter_map(|(index, fault)| {
        Some(FiredFault {
            index,
            name: &fault.name,
            window: fault.window?,
        })
    });
    let attribution = Attribution {
        lag: Lag::of(history),
        faults: fired.collect(),
    };
    let mut impacts: Vec<_> = history.faults.iter().map(describe_window).collect();
    if has_speed_figures {
        for fault in &attribution.faults {
            attribution.add_lag(fault, &mut impacts[fault.index]);
        }
    }
    impacts
}

fn describe_window(fault: &Fault) -> FaultImpact {
    FaultImpact {
        name: fault.name.clone(),
        fired: fault.window.is_some(),
        start_s: fault.window.map(|window| window.start.as_secs_f64()),
        end_s: fault.window.map(|window| window.end.as_secs_f64()),
        ..FaultImpact::default()
    }
}

struct FiredFault<'a> {
    /// In [`History::faults`].
    index: usize,
    name: &'a str,
    window: Window,
}

struct Attribution<'a> {
    lag: Lag,
    faults: Vec<FiredFault<'a>>,
}

impl Attribution<'_> {
    fn add_lag(&self, fault: &FiredFault, impact: &mut FaultImpact) {
        let earlier_causes = self.find_earlier_causes(fault);
        if !earlier_causes.is_empty() {
            impact.overlaps = earlier_causes.iter().map(|cause| cause.name.to_owned()).collect();
            return;
        }
        let next_cause = self.find_next_cause(fault);
        let cutoff = next_cause.map_or(Duration::MAX, |next| next.window.start);
        let Some(Recovery { peak_lag, catch_up }) = self.lag.compute_recovery(fault.window, cutoff) else {
            return;
        };
        impact.peak_lag_ms = Some(millis(peak_lag));
        impact.catch_up_ms = catch_up.map(millis);
        if catch_up.is_none() {
            impact.overlaps.extend(next_cause.map(|next| next.name.to_owned()));
        }
    }

    /// The faults that began no later than `fault`, and may account for the lag that follows its start.
    fn find_earlier_causes(&self, fault: &FiredFault) -> Vec<&FiredFault<'_>> {
        let start = fault.window.start;
        let inherited_lag = self.lag.at(start).unwrap_or_default();
        let has_backlog = inherited_lag > BACKLOG_FACTOR * self.lag.usual;
        let earlier = self
            .faults
            .iter()
            .filter(|other| other.index != fault.index && other.window.start <= start);
        // With no backlog, an active fault has proved harmless, unless it has only just begun.
        let may_be_harmful = |other: &&FiredFault| has_backlog || start - other.window.start <= self.lag.usual;
        let active: Vec<_> = earlier
            .clone()
            .filter(|other| other.window.end >= start)
            .filter(may_be_harmful)
            .collect();
        if !active.is_empty() || !has_backlog {
            return active;
        }
        let recovery = self.lag.compute_recovery(fault.window, Duration::MAX);
        let adds_most_lag = recovery.is_some_and(|recovery| recovery.peak_lag > 2 * inherited_lag);
        if adds_most_lag {
            Vec::new()
        } else {
            Vec::from_iter(earlier.max_by_key(|other| other.window.end))
        }
    }

    /// The first later fault that has lag of its own, or that begins during `fault` and outlasts it.
    fn find_next_cause(&self, fault: &FiredFault) -> Option<&FiredFault<'_>> {
        let outlasts =
            |other: &FiredFault| fault.window.contains(other.window.start) && other.window.end > fault.window.end;
        let mut later: Vec<_> = self
            .faults
            .iter()
            .filter(|other| other.window.start > fault.window.start)
            .collect();
        later.sort_by_key(|other| other.window.start);
        later
            .into_iter()
            .find(|other| outlasts(other) || self.find_earlier_causes(other).is_empty())
    }
}
