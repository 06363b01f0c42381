//! Faults on the apply stage's consumer groups. Each returns whether it took effect.

use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext, Rebalance};
use rdkafka::error::KafkaError;
use rdkafka::{ClientContext, Offset, TopicPartitionList};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::client::{POLL_INTERVAL, REQUEST_TIMEOUT, RunClient};
use crate::env::kafka::QuietContext;
use crate::fault::execution::FaultExecution;
use crate::fault::trigger::FaultDuration;

/// A member that does not join again is evicted after its session timeout, which is 45 s by default.
const REBALANCE_TIMEOUT: Duration = Duration::from_secs(60);
const MEMBER_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// A group that has a member.
struct ActiveGroup {
    id: String,
    /// Its assignment strategy, which a new member must support.
    assignor: String,
}

/// Joins a group of the apply stage, stays for `duration` without committing, and leaves.
pub async fn force_rebalance(
    execution: &mut FaultExecution<'_>,
    client: &RunClient,
    duration: FaultDuration,
) -> Result<bool> {
    let has_active_group = || async { Ok(client.call(find_active_group).await?.is_some()) };
    execution.poll_at_interval(POLL_INTERVAL, has_active_group).await?;
    let group = client.call(find_active_group).await?;
    let topics = Vec::from_iter(client.call(RunClient::fetch_partition_counts).await?.into_keys());
    let Some(group) = group.filter(|_| !topics.is_empty()) else {
        return Ok(false);
    };
    let leave = CancellationToken::new();
    let leave_guard = leave.clone().drop_guard();
    let (assigned_sender, assigned) = oneshot::channel();
    let mut config = client.create_consumer_config(&group.id);
    config.set("partition.assignment.strategy", &group.assignor);
    let member = tokio::task::spawn_blocking(move || -> Result<()> {
        let consumer = config.create_with_context(MemberContext::new(assigned_sender))?;
        run_member(&consumer, &topics, &leave)
    });
    execution.release_holds();
    // The rebalance ends only when the stage has joined again, which it does at its next heartbeat.
    let has_rebalanced = matches!(timeout(REBALANCE_TIMEOUT, assigned).await, Ok(Ok(())));
    if has_rebalanced {
        execution.wait_for_duration(duration).await;
    }
    drop(leave_guard);
    member.await??;
    Ok(has_rebalanced)
}

/// The stage is paused, so it sends no heartbeat.
pub async fn wait_for_eviction(execution: &mut FaultExecution<'_>, client: &RunClient) -> Result<bool> {
    execution.release_holds();
    if client.call(find_active_group).await?.is_none() {
        return Ok(false);
    }
    let deadline = Instant::now() + REBALANCE_TIMEOUT;
    while Instant::now() < deadline {
        sleep(POLL_INTERVAL).await;
        if client.call(find_active_group).await?.is_none() {
            return Ok(true);
        }
    }
    Ok(false)
}

fn run_member(consumer: &BaseConsumer<MemberContext>, topics: &[String], leave: &CancellationToken) -> Result<()> {
    consumer.subscribe(&Vec::from_iter(topics.iter().map(String::as_str)))?;
    while !leave.is_cancelled() {
        // Records are discarded, and the client recovers from errors by itself.
        consumer.poll(MEMBER_POLL_INTERVAL);
    }
    Ok(())
}

/// Reports the first assignment, which marks the end of the rebalance.
struct MemberContext {
    assigned: Mutex<Option<oneshot::Sender<()>>>,
}

impl MemberContext {
    fn new(assigned: oneshot::Sender<()>) -> Self {
        Self {
            assigned: Mutex::new(Some(assigned)),
        }
    }
}

impl ClientContext for MemberContext {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        QuietContext.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        QuietContext.error(error, reason);
    }
}

impl ConsumerContext for MemberContext {
    fn post_rebalance(&self, _consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        if matches!(rebalance, Rebalance::Assign(_))
            && let Some(assigned) = self.assigned.lock().take()
        {
            let _ = assigned.send(());
        }
    }
}

/// A stage that assigns its own partitions may be a member of a second group, `GROUP-SUFFIX`, for a lease.
fn find_active_group(client: &RunClient) -> Result<Option<ActiveGroup>> {
    let stage_group_id = client.link.get_group_id();
    let belongs_to_stage = |id: &str| {
        let suffix = id.strip_prefix(&stage_group_id);
        suffix.is_some_and(|suffix| suffix.is_empty() || suffix.starts_with('-'))
    };
    let list = client.create_consumer()?.fetch_group_list(None, REQUEST_TIMEOUT)?;
    let active_groups = list.groups().iter().filter(|group| group.state() == "Stable");
    let group = active_groups
        .filter(|group| belongs_to_stage(group.name()))
        .min_by_key(|group| group.name());
    Ok(group.map(|group| ActiveGroup {
        id: group.name().to_owned(),
        assignor: group.protocol().to_owned(),
    }))
}

/// Sets each committed offset to the partition's earliest record. The group must have no member.
pub fn rewind_offsets(client: &RunClient) -> Result<bool> {
    let watermarks = client.fetch_watermarks()?;
    let mut partitions = TopicPartitionList::new();
    for (topic, partition) in watermarks.keys() {
        partitions.add_partition(topic, *partition);
    }
    if partitions.count() == 0 {
        return Ok(false);
    }
    let consumer = client.create_consumer()?;
    let mut rewound_offsets = TopicPartitionList::new();
    for ((topic, partition), committed) in consumer.committed_offsets(partitions, REQUEST_TIMEOUT)?.to_topic_map() {
        let earliest = watermarks[&(topic.clone(), partition)].low;
        if matches!(committed, Offset::Offset(offset) if offset > earliest) {
            rewound_offsets.add_partition_offset(&topic, partition, Offset::Offset(earliest))?;
        }
    }
    if rewound_offsets.count() == 0 {
        return Ok(false);
    }
    consumer.commit(&rewound_offsets, CommitMode::Sync)?;
    Ok(true)
}
