//! A node gets only a share of the time. It is paused and resumed many times a second, which needs no privileges.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::Result;
use async_trait::async_trait;
use futures_util::FutureExt;
use tokio::time::sleep;

use crate::env::Capability;
use crate::fault::active::ActiveNodeFault;
use crate::fault::capabilities::FaultCapabilities;
use crate::fault::definition::{Fault, FaultKind};
use crate::fault::execution::FaultExecution;
use crate::fault::node::FaultTarget;
use crate::fault::syntax::Key;
use crate::fault::trigger::{FOR, FaultDuration};
use crate::input::{BadInput, Scalar};
use crate::stages::NodeAction;

const PERIOD: Duration = Duration::from_millis(50);

const THROTTLE: Key<FaultTarget> =
    Key::from_text("throttle", "Lets a node run for only the share of the time in `cpu`.");
const CPU: Key<Scalar> = Key::from_text("cpu", "From 1% to 99%.");

pub(super) const KIND: FaultKind = FaultKind {
    key: THROTTLE.definition,
    options: &[CPU.definition],
    parse: |arguments| {
        let fault = Throttle {
            node: arguments.take_subject(&THROTTLE),
            percent: parse_percent(&arguments.take_required(&CPU, "10%")?.0)?,
            duration: arguments.take_duration(&FOR),
        };
        Ok(arguments.schedule_fault(fault))
    },
};

fn parse_percent(text: &str) -> Result<u8, BadInput> {
    let number = text.trim().trim_end_matches('%').trim_end().parse().ok();
    number
        .filter(|number| (1..100).contains(number))
        .ok_or_else(|| BadInput(format!("`cpu: {text}` is not a whole percentage from 1% to 99%")))
}

#[derive(Debug)]
pub(super) struct Throttle {
    pub node: FaultTarget,
    pub percent: u8,
    pub duration: FaultDuration,
}

impl fmt::Display for Throttle {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "throttle {} to {}%", self.node, self.percent)
    }
}

#[async_trait]
impl Fault for Throttle {
    fn get_node(&self) -> Option<&FaultTarget> {
        Some(&self.node)
    }

    fn check_support(&self, capabilities: &FaultCapabilities) -> Result<(), BadInput> {
        capabilities.check_node(&self.node, NodeAction::Pause, Capability::Throttle)
    }

    async fn inject(&self, execution: &mut FaultExecution<'_>) -> Result<()> {
        let active_faults = execution.active_faults;
        let pause = ActiveNodeFault::Paused(self.node.clone());
        let mut duty_cycle = DutyCycle::new(self.percent);
        let start = execution.read_clock();
        let start_instant = Instant::now();
        let mut has_paused = false;
        let mut end = Box::pin(execution.wait_for_duration(self.duration));
        // The end is polled only while the node runs, so that no pause or resume is cancelled half-way.
        while (&mut end).now_or_never().is_none() {
            let resume_instant = Instant::now();
            sleep(duty_cycle.compute_run_time()).await;
            duty_cycle.total_run_time += resume_instant.elapsed();
            active_faults.apply_node_fault(&pause).await?;
            has_paused = true;
            sleep(duty_cycle.compute_pause_time(start_instant.elapsed())).await;
            active_faults.undo_node_fault(&pause).await?;
        }
        drop(end);
        if has_paused {
            execution.record_fired(start);
        }
        Ok(())
    }
}

/// Keeps the total share right, however late the timers are.
struct DutyCycle {
    share: f64,
    total_run_time: Duration,
}

impl DutyCycle {
    fn new(percent: u8) -> Self {
        Self {
            share: f64::from(percent) / 100.0,
            total_run_time: Duration::ZERO,
        }
    }

    fn compute_run_time(&self) -> Duration {
        PERIOD.mul_f64(self.share)
    }

    fn compute_pause_time(&self, elapsed: Duration) -> Duration {
        self.total_run_time.div_f64(self.share).saturating_sub(elapsed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn late_timers_do_not_change_the_share() {
        let timer_delay = Duration::from_millis(3);
        let mut duty_cycle = DutyCycle::new(10);
        let mut elapsed = Duration::ZERO;

        for _ in 0..100 {
            duty_cycle.total_run_time += duty_cycle.compute_run_time() + timer_delay;
            elapsed += duty_cycle.compute_run_time() + timer_delay;
            elapsed += duty_cycle.compute_pause_time(elapsed) + timer_delay;
        }

        assert!((duty_cycle.total_run_time.div_duration_f64(elapsed) - 0.1).abs() < 0.001);
    }
}
