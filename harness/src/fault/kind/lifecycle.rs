//! A node is killed, restarted or paused, and runs again.

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;

use crate::env::Capability;
use crate::fault::active::ActiveNodeFault;
use crate::fault::capabilities::FaultCapabilities;
use crate::fault::definition::{Fault, FaultKind};
use crate::fault::execution::FaultExecution;
use crate::fault::node::FaultTarget;
use crate::fault::syntax::Key;
use crate::fault::trigger::{FOR, FaultDuration, Trigger};
use crate::input::{BadInput, Span};
use crate::stages::NodeAction;

const KILL: Key<FaultTarget> = Key::from_text(
    "kill",
    "Kills a node with no warning. It starts again after `restart_after`, or when the step ends.",
);
const RESTART_AFTER: Key<Span> =
    Key::from_text("restart_after", "How long a killed node stays down.").with_step_scaling();
const RESTART: Key<FaultTarget> = Key::from_text("restart", "Stops a node in good order and starts it again.");
const PAUSE: Key<FaultTarget> = Key::from_text("pause", "Freezes a node.");

pub(super) const KILL_KIND: FaultKind = FaultKind {
    key: KILL.definition,
    options: &[RESTART_AFTER.definition],
    parse: |arguments| {
        if arguments.contains(&FOR.definition) {
            return Err(BadInput::new("`for` does not go with `kill`; write `restart_after`"));
        }
        let node = arguments.take_subject(&KILL);
        let downtime = arguments.take_duration(&RESTART_AFTER);
        Ok(arguments.schedule_fault(Kill { node, downtime }))
    },
};

pub(super) const RESTART_KIND: FaultKind = FaultKind {
    key: RESTART.definition,
    options: &[],
    parse: |arguments| {
        let node = arguments.take_subject(&RESTART);
        Ok(arguments.schedule_fault(Restart { node }))
    },
};

pub(super) const PAUSE_KIND: FaultKind = FaultKind {
    key: PAUSE.definition,
    options: &[],
    parse: |arguments| {
        let node = arguments.take_subject(&PAUSE);
        let duration = arguments.take_duration(&FOR);
        Ok(arguments.schedule_fault(Pause { node, duration }))
    },
};

#[derive(Debug)]
pub(super) struct Kill {
    pub node: FaultTarget,
    pub downtime: FaultDuration,
}

impl fmt::Display for Kill {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "kill {}", self.node)
    }
}

#[async_trait]
impl Fault for Kill {
    fn get_node(&self) -> Option<&FaultTarget> {
        Some(&self.node)
    }

    fn check_support(&self, capabilities: &FaultCapabilities) -> Result<(), BadInput> {
        capabilities.check_node(&self.node, NodeAction::Kill, Capability::Kill)
    }

    fn check_completion(&self, _trigger: Trigger) -> Result<(), BadInput> {
        if self.node.is_indispensable() {
            self.downtime.require_limit(RESTART_AFTER.definition.name)?;
        }
        Ok(())
    }

    async fn inject(&self, execution: &mut FaultExecution<'_>) -> Result<()> {
        interrupt_node(execution, ActiveNodeFault::Killed(self.node.clone()), self.downtime).await
    }
}

#[derive(Debug)]
pub(super) struct Restart {
    pub node: FaultTarget,
}

impl fmt::Display for Restart {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "restart {}", self.node)
    }
}

#[async_trait]
impl Fault for Restart {
    fn get_node(&self) -> Option<&FaultTarget> {
        Some(&self.node)
    }

    fn check_support(&self, capabilities: &FaultCapabilities) -> Result<(), BadInput> {
        capabilities.check_node(&self.node, NodeAction::Kill, Capability::Kill)
    }

    async fn inject(&self, execution: &mut FaultExecution<'_>) -> Result<()> {
        // A graceful stop finishes the work in progress, which a paused connection would block.
        execution.release_holds();
        let node_fault = ActiveNodeFault::Stopped(self.node.clone());
        interrupt_node(execution, node_fault, FaultDuration::For(Duration::ZERO)).await
    }
}

#[derive(Debug)]
pub(super) struct Pause {
    pub node: FaultTarget,
    pub duration: FaultDuration,
}

impl fmt::Display for Pause {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "pause {}", self.node)
    }
}

#[async_trait]
impl Fault for Pause {
    fn get_node(&self) -> Option<&FaultTarget> {
        Some(&self.node)
    }

    fn check_support(&self, capabilities: &FaultCapabilities) -> Result<(), BadInput> {
        capabilities.check_node(&self.node, NodeAction::Pause, Capability::Pause)
    }

    fn check_completion(&self, trigger: Trigger) -> Result<(), BadInput> {
        if matches!(self.node, FaultTarget::Pipeline(_)) && trigger == Trigger::default() {
            return Err(BadInput::new(
                "this step begins by letting the pipeline run; give it `at` or `when`",
            ));
        }
        if self.node.is_indispensable() {
            self.duration.require_limit(FOR.definition.name)?;
        }
        Ok(())
    }

    async fn inject(&self, execution: &mut FaultExecution<'_>) -> Result<()> {
        interrupt_node(execution, ActiveNodeFault::Paused(self.node.clone()), self.duration).await
    }
}

async fn interrupt_node(
    execution: &mut FaultExecution<'_>,
    node_fault: ActiveNodeFault,
    duration: FaultDuration,
) -> Result<()> {
    let start = execution.read_clock();
    execution.active_faults.apply_node_fault(&node_fault).await?;
    execution.record_fired(start);
    if let ActiveNodeFault::Killed(FaultTarget::Server(id)) = node_fault {
        execution.reset_paused_connection(id.role());
    }
    execution.wait_for_duration(duration).await;
    execution.active_faults.undo_node_fault(&node_fault).await
}
