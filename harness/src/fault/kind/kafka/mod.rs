//! What happens to topics and consumer groups. These faults act only on those of the run.

mod client;
mod group;
mod topics;

use std::fmt;
use std::num::NonZeroU16;

use anyhow::Result;
use async_trait::async_trait;
use client::RunClient;

use crate::database::Protocol;
use crate::env::Capability;
use crate::fault::active::{ActiveNodeFault, Claim};
use crate::fault::capabilities::FaultCapabilities;
use crate::fault::definition::{Fault, FaultKind};
use crate::fault::execution::FaultExecution;
use crate::fault::node::FaultTarget;
use crate::fault::syntax::{Key, define_keywords};
use crate::fault::trigger::{FOR, FaultDuration, Trigger};
use crate::input::BadInput;
use crate::model::KafkaClient;
use crate::stages::NodeAction;

const KAFKA: Key<KafkaFault> = Key::from_text("kafka", "Acts on the run's topics or consumer group.");
const PARTITIONS: Key<NonZeroU16> = Key::from_integer("partitions", "The new number of partitions of each topic.");

pub(super) const KIND: FaultKind = FaultKind {
    key: KAFKA.definition,
    options: &[PARTITIONS.definition],
    parse: |arguments| {
        let action = match arguments.take_subject(&KAFKA) {
            KafkaFault::Rebalance => Action::Rebalance(arguments.take_duration(&FOR)),
            KafkaFault::EvictConsumer => Action::EvictConsumer,
            KafkaFault::AddPartitions => Action::AddPartitions(arguments.take_required(&PARTITIONS, "6")?),
            KafkaFault::ExpireRecords => Action::ExpireRecords(arguments.take_duration(&FOR)),
            KafkaFault::Poison => Action::Poison,
            KafkaFault::RewindOffsets => Action::RewindOffsets,
            KafkaFault::DeleteSchemaHistory => Action::DeleteSchemaHistory,
        };
        Ok(arguments.schedule_fault(KafkaOperation::new(action)))
    },
};

define_keywords! {
    /// What happens to the run's topics or consumer group.
    enum KafkaFault {
        /// Another consumer joins the group, and leaves after `for`.
        Rebalance,
        /// The consumer is paused until its group has evicted it.
        EvictConsumer,
        /// Each topic of rows grows to `partitions`.
        AddPartitions,
        /// The consumer is stopped, and records that it has not read are deleted.
        ExpireRecords,
        /// A message of malformed JSON is written to a topic of rows.
        Poison,
        /// The consumer is stopped, and its group's offsets are set to the earliest records.
        RewindOffsets,
        /// Debezium is stopped, and its schema history topic is deleted.
        DeleteSchemaHistory,
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Action {
    Rebalance(FaultDuration),
    EvictConsumer,
    AddPartitions(NonZeroU16),
    ExpireRecords(FaultDuration),
    Poison,
    RewindOffsets,
    DeleteSchemaHistory,
}

#[derive(Debug)]
pub(super) struct KafkaOperation {
    action: Action,
    /// The stage that is stopped or paused during the action.
    interrupted_stage: Option<FaultTarget>,
}

impl KafkaOperation {
    pub fn new(action: Action) -> Self {
        let interrupted_client = match action {
            Action::EvictConsumer | Action::ExpireRecords(_) | Action::RewindOffsets => Some(KafkaClient::Apply),
            Action::DeleteSchemaHistory => Some(KafkaClient::Capture),
            Action::Rebalance(_) | Action::AddPartitions(_) | Action::Poison => None,
        };
        Self {
            action,
            interrupted_stage: interrupted_client.map(FaultTarget::for_stage),
        }
    }

    fn pauses_stage(&self) -> bool {
        matches!(self.action, Action::EvictConsumer)
    }

    /// Returns whether the action took effect.
    async fn run_action(&self, execution: &mut FaultExecution<'_>) -> Result<bool> {
        let client = RunClient::new(execution.get_context())?;
        match self.action {
            Action::Rebalance(duration) => group::force_rebalance(execution, &client, duration).await,
            Action::EvictConsumer => group::wait_for_eviction(execution, &client).await,
            Action::AddPartitions(count) => topics::add_partitions(execution, &client, count).await,
            Action::ExpireRecords(duration) => topics::expire_records(execution, &client, duration).await,
            Action::Poison => topics::produce_poison(execution, &client).await,
            Action::RewindOffsets => client.call(group::rewind_offsets).await,
            Action::DeleteSchemaHistory => client.call(topics::delete_schema_history).await,
        }
    }
}

impl fmt::Display for KafkaOperation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let keyword = match self.action {
            Action::Rebalance(_) => KafkaFault::Rebalance,
            Action::EvictConsumer => KafkaFault::EvictConsumer,
            Action::AddPartitions(_) => KafkaFault::AddPartitions,
            Action::ExpireRecords(_) => KafkaFault::ExpireRecords,
            Action::Poison => KafkaFault::Poison,
            Action::RewindOffsets => KafkaFault::RewindOffsets,
            Action::DeleteSchemaHistory => KafkaFault::DeleteSchemaHistory,
        };
        write!(formatter, "kafka {keyword}")
    }
}

#[async_trait]
impl Fault for KafkaOperation {
    fn get_node(&self) -> Option<&FaultTarget> {
        self.interrupted_stage.as_ref()
    }

    fn get_claim(&self) -> Option<Claim> {
        Some(Claim::Resource(self.to_string()))
    }

    fn check_support(&self, capabilities: &FaultCapabilities) -> Result<(), BadInput> {
        capabilities.check_kafka()?;
        match &self.interrupted_stage {
            Some(stage) if self.pauses_stage() => {
                capabilities.check_node(stage, NodeAction::Pause, Capability::Pause)?
            }
            Some(stage) => capabilities.check_node(stage, NodeAction::Kill, Capability::Kill)?,
            None => {}
        }
        let current_count = capabilities.pipeline.get_partition_count().get();
        let reads_binlog = capabilities.engine.get_dialect().protocol == Protocol::Mysql;
        let has_schema_history = reads_binlog && capabilities.pipeline.has_tool("debezium");
        match self.action {
            Action::AddPartitions(count) if u32::from(count.get()) <= current_count => Err(BadInput(format!(
                "`partitions: {count}` must be more than `kafka.partitions`, which is {current_count}"
            ))),
            Action::DeleteSchemaHistory if !has_schema_history => Err(BadInput::new(
                "only Debezium has a schema history topic, and only for MariaDB and MySQL",
            )),
            _ => Ok(()),
        }
    }

    fn check_completion(&self, _trigger: Trigger) -> Result<(), BadInput> {
        match self.action {
            Action::Rebalance(duration) | Action::ExpireRecords(duration) => {
                duration.require_limit(FOR.definition.name)
            }
            _ => Ok(()),
        }
    }

    async fn inject(&self, execution: &mut FaultExecution<'_>) -> Result<()> {
        let start = execution.read_clock();
        let interruption = match self.interrupted_stage.clone() {
            Some(stage) if self.pauses_stage() => Some(ActiveNodeFault::Paused(stage)),
            Some(stage) => {
                // A graceful stop finishes the work in progress, which a paused connection would block.
                execution.resume_paused_connection();
                Some(ActiveNodeFault::Stopped(stage))
            }
            None => None,
        };
        if let Some(interruption) = &interruption {
            execution.active_faults.apply_node_fault(interruption).await?;
        }
        let has_taken_effect = self.run_action(execution).await;
        if matches!(has_taken_effect, Ok(true)) {
            execution.record_fired(start);
        }
        if let Some(interruption) = &interruption {
            execution.active_faults.undo_node_fault(interruption).await?;
        }
        has_taken_effect.map(drop)
    }
}
