//! What operators do to the source.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;

use crate::engine::Session;
use crate::env::Capability;
use crate::fault::capabilities::{FaultCapabilities, FaultRequirements};
use crate::fault::context::FaultContext;
use crate::fault::definition::{Fault, FaultKind, FaultPlan};
use crate::fault::execution::FaultExecution;
use crate::fault::node::FaultTarget;
use crate::fault::proxy::DisconnectMode;
use crate::fault::syntax::{Key, define_keywords};
use crate::fault::trigger::FaultDuration;
use crate::input::BadInput;

/// How long the replica receives nothing before it is promoted.
const REPLICA_LAG: Duration = Duration::from_secs(1);

const SOURCE: Key<SourceFault> = Key::from_text("source", "Acts on the source as an operator would.");

pub(super) const KIND: FaultKind = FaultKind {
    key: SOURCE.definition,
    options: &[],
    parse: |arguments| {
        let fault = arguments.take_subject(&SOURCE);
        Ok(arguments.schedule_fault(SourceOperation(fault)))
    },
};

define_keywords! {
    /// What an operator does to the source.
    enum SourceFault {
        RotateLog,
        PurgeLog,
        DropSlot,
        /// To a replica that has every commit.
        Failover,
        /// To a replica that lacks the commits made since the fault struck.
        FailoverBehind,
    }
}

#[derive(Debug)]
pub(super) struct SourceOperation(pub SourceFault);

impl SourceOperation {
    fn is_failover(&self) -> bool {
        matches!(self.0, SourceFault::Failover | SourceFault::FailoverBehind)
    }
}

impl fmt::Display for SourceOperation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "source {}", self.0)
    }
}

#[async_trait]
impl Fault for SourceOperation {
    fn get_node(&self) -> Option<&FaultTarget> {
        Some(&FaultTarget::SOURCE)
    }

    fn get_requirements(&self) -> FaultRequirements {
        // The proxy keeps the source's address the same through a failover.
        FaultRequirements {
            links: self.is_failover(),
            replica_source: self.is_failover(),
            ..FaultRequirements::default()
        }
    }

    fn hinders_writes(&self) -> bool {
        self.is_failover()
    }

    fn check_support(&self, capabilities: &FaultCapabilities) -> Result<(), BadInput> {
        let engine = capabilities.engine;
        if self.0 == SourceFault::DropSlot && !engine.get_database().has_replication_slots() {
            return Err(BadInput(format!("{engine} has no replication slots")));
        }
        capabilities.check_environment(if self.is_failover() {
            Capability::FailOver
        } else {
            Capability::DisturbSource
        })
    }

    fn check_plan(&self, plan: &FaultPlan) -> Result<(), BadInput> {
        let failover_count = plan.list_faults::<Self>().filter(|fault| fault.is_failover()).count();
        if self.is_failover() && failover_count > 1 {
            return Err(BadInput::new("the source has one replica, so a run can fail over once"));
        }
        Ok(())
    }

    async fn inject(&self, execution: &mut FaultExecution<'_>) -> Result<()> {
        let context = execution.get_context();
        let start = execution.read_clock();
        match self.0 {
            SourceFault::RotateLog => connect_to_source(context).await?.rotate_log().await?,
            SourceFault::PurgeLog => connect_to_source(context).await?.purge_log().await?,
            SourceFault::DropSlot => {
                let slot_count = connect_to_source(context).await?.drop_slots(&context.database).await?;
                if slot_count == 0 {
                    return Ok(());
                }
            }
            SourceFault::Failover => {
                let _commit_barrier = context.env.hand_over().await?;
                promote_replica(context).await?;
            }
            SourceFault::FailoverBehind => {
                let replica = context.env.replica().context("there is no replica")?;
                replica.connect(None).await?.stop_following().await?;
                execution.wait_for_duration(FaultDuration::For(REPLICA_LAG)).await;
                promote_replica(context).await?;
            }
        }
        execution.record_fired(start);
        Ok(())
    }
}

async fn connect_to_source(context: &FaultContext<'_>) -> Result<Session> {
    Ok(context.env.source().connect(None).await?)
}

async fn promote_replica(context: &FaultContext<'_>) -> Result<()> {
    let proxy = context.get_proxy()?;
    context.env.fail_over().await?;
    proxy.source.disconnect(DisconnectMode::Reset);
    proxy.repoint_source(context.env.source().address);
    Ok(())
}
