//! What each kind of fault implements, and what parsing its entry yields.

use std::any::Any;
use std::fmt;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;

use super::active::Claim;
use super::capabilities::{FaultCapabilities, FaultRequirements};
use super::execution::FaultExecution;
use super::link::LinkName;
use super::node::FaultTarget;
use super::syntax::{Arguments, KeyDefinition};
use super::trigger::Trigger;
use crate::env::{Capability, Cluster, Role};
use crate::input::BadInput;

/// The syntax of one kind of fault. The parser, the JSON Schema and the workload digest all follow from its keys.
pub(super) struct FaultKind {
    /// The key that selects this kind.
    pub key: KeyDefinition,
    /// The option keys that it introduces. `at`, `when`, `for` and `times` are shared.
    pub options: &'static [KeyDefinition],
    /// Takes each argument that it uses. An argument that is left over is reported as an error.
    pub parse: fn(&mut Arguments) -> Result<Entry, BadInput>,
}

/// One fault with its arguments. `Display` gives its name in results and error messages.
#[async_trait]
pub(super) trait Fault: Any + fmt::Debug + fmt::Display + Send + Sync {
    /// The node that it needs exclusively. It does not fire unless that node is running.
    fn get_node(&self) -> Option<&FaultTarget> {
        None
    }

    /// The link that it acts on, which must then exist and be proxied.
    fn get_link(&self) -> Option<&LinkName> {
        None
    }

    /// The resource that it needs exclusively, if it has no node.
    fn get_claim(&self) -> Option<Claim> {
        None
    }

    /// The role of the server that it adds to the cluster.
    fn get_added_role(&self) -> Option<Role> {
        None
    }

    /// What the run must set up for it, apart from a proxy on its link.
    fn get_requirements(&self) -> FaultRequirements {
        FaultRequirements::default()
    }

    /// Whether the source cannot take writes at its usual rate while the fault is active.
    fn hinders_writes(&self) -> bool {
        self.get_node() == Some(&FaultTarget::SOURCE)
    }

    /// Fails if the environment, the source engine or the pipeline cannot undergo it.
    fn check_support(&self, _capabilities: &FaultCapabilities) -> Result<(), BadInput> {
        Ok(())
    }

    /// Fails if it conflicts with the scenario's other faults.
    fn check_plan(&self, _plan: &FaultPlan) -> Result<(), BadInput> {
        Ok(())
    }

    /// Fails if it would block a snapshot or a drain, which ends only when its rows are visible.
    fn check_completion(&self, _trigger: Trigger) -> Result<(), BadInput> {
        Ok(())
    }

    /// Injects the fault and undoes it. Calls [`FaultExecution::record_fired`] only if the fault took effect.
    async fn inject(&self, execution: &mut FaultExecution<'_>) -> Result<()>;
}

impl FaultCapabilities<'_> {
    pub(super) fn check_fault(&self, fault: &dyn Fault) -> Result<(), BadInput> {
        if fault.get_link().is_some_and(LinkName::is_kafka_link) {
            self.check_kafka()?;
            self.check_environment(Capability::ProxyKafka)?;
        }
        fault.check_support(self)
    }
}

/// All of a scenario's faults, and the cluster that it starts with.
pub(super) struct FaultPlan<'a> {
    pub faults: Vec<&'a dyn Fault>,
    pub cluster: &'a Cluster,
}

impl FaultPlan<'_> {
    /// The faults of type `F`.
    pub fn list_faults<F: Fault>(&self) -> impl Iterator<Item = &F> {
        self.faults
            .iter()
            .filter_map(|&fault| (fault as &dyn Any).downcast_ref())
    }

    /// The servers of `role` that a fault can ever name.
    pub fn count_servers(&self, role: Role) -> usize {
        let initial_count = match role {
            Role::Source => None,
            Role::Frontend => self.cluster.frontends,
            Role::Backend => self.cluster.backends,
            Role::Broker => self.cluster.brokers,
        };
        let additions = self.faults.iter().filter(|fault| fault.get_added_role() == Some(role));
        initial_count.map_or(1, NonZeroU32::get) as usize + additions.count()
    }
}

/// The meaning of one entry of `during:` or `during_snapshot:`.
#[derive(Clone, Debug)]
pub(super) enum Entry {
    Single(ScheduledFault),
    Random(RandomFaults),
}

#[derive(Clone, Debug)]
pub(super) struct ScheduledFault {
    pub trigger: Trigger,
    pub fault: Arc<dyn Fault>,
}

impl fmt::Display for ScheduledFault {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.trigger.when {
            Some(phase) => write!(formatter, "{} ({phase})", self.fault),
            None => write!(formatter, "{}", self.fault),
        }
    }
}

/// Faults to be drawn from the run's seed.
#[derive(Clone, Copy, Debug)]
pub(super) struct RandomFaults {
    pub count: u32,
    /// The offset in the step of the interval over which they are spread.
    pub start: Duration,
    pub length: Duration,
    pub includes_ddl: bool,
}

impl Arguments {
    /// Takes `at` and `when` as the trigger of `fault`.
    pub fn schedule_fault(&mut self, fault: impl Fault) -> Entry {
        Entry::Single(ScheduledFault {
            trigger: self.take_trigger(),
            fault: Arc::new(fault),
        })
    }
}
