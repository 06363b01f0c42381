//! What a run must set up for its faults, and what its environment and pipeline support.

use super::node::FaultTarget;
use crate::engine::Engine;
use crate::env::{self, Capability, Role};
use crate::input::BadInput;
use crate::stages::{NodeAction, PipelineConfig};

/// What must be set up for a list of faults.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FaultRequirements {
    /// The pipeline must be bound to [`super::Links`].
    pub links: bool,
    /// Each stage's links to the brokers should be proxied too, if the environment can do that.
    pub kafka_links: bool,
    pub replica_source: bool,
    /// There must be generated tables, for random schema changes.
    pub generated_tables: bool,
}

/// The choices that decide which faults can be injected.
#[derive(Clone, Copy)]
pub struct FaultCapabilities<'a> {
    pub env: &'a env::Choice,
    pub pipeline: &'a PipelineConfig,
    pub engine: Engine,
}

impl FaultCapabilities<'_> {
    pub(super) fn check_kafka(&self) -> Result<(), BadInput> {
        if self.pipeline.has_kafka() {
            return Ok(());
        }
        Err(BadInput::new(
            "the pipeline has no Kafka; use one that does, such as `--pipeline debezium+reference`",
        ))
    }

    /// `action` is required of a stage, and `capability` of the environment for a server.
    pub(super) fn check_node(
        &self,
        node: &FaultTarget,
        action: NodeAction,
        capability: fn(Role) -> Capability,
    ) -> Result<(), BadInput> {
        match node {
            FaultTarget::Pipeline(name) => self.pipeline.check_action(name, action),
            FaultTarget::Server(id) => {
                if id.role() == Role::Broker {
                    self.check_kafka()?;
                }
                self.check_environment(capability(id.role()))
            }
        }
    }

    pub(super) fn check_environment(&self, capability: Capability) -> Result<(), BadInput> {
        if self.env.can(capability) {
            return Ok(());
        }
        let remediation = match capability {
            Capability::DisturbSource | Capability::FailOver => "; an environment file must say `disposable: true`",
            _ => "",
        };
        Err(BadInput(format!(
            "the environment `{}` has no way to do that{remediation}",
            self.env.name()
        )))
    }
}
