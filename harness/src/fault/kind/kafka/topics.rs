//! Faults on the run's topics. Each returns whether it took effect.

use std::collections::BTreeMap;
use std::num::NonZeroU16;

use anyhow::{Context, Result, bail, ensure};
use rdkafka::admin::NewPartitions;
use rdkafka::producer::{FutureProducer, FutureRecord};
use rdkafka::types::RDKafkaErrorCode;
use rdkafka::{Offset, TopicPartitionList};

use super::client::{POLL_INTERVAL, PartitionId, RETRY_TIMEOUT, RunClient, Watermarks};
use crate::env::kafka::QuietContext;
use crate::fault::execution::FaultExecution;
use crate::fault::trigger::FaultDuration;

/// A change event that ends in the middle of a value.
const POISON_PAYLOAD: &str = r#"{"before":null,"after":{"id":"#;

/// It takes effect when a producer writes to a new partition, which needs a refresh of its metadata.
pub async fn add_partitions(execution: &mut FaultExecution<'_>, client: &RunClient, count: NonZeroU16) -> Result<bool> {
    let old_counts = wait_for_row_topics(execution, client).await?;
    let count = usize::from(count.get());
    if old_counts.values().all(|old_count| *old_count >= count) {
        return Ok(false);
    }
    client.call(move |client| grow_topics(client, count)).await?;
    let is_new = |(topic, partition): &PartitionId| {
        let old_count = old_counts.get(topic);
        old_count.is_some_and(|old_count| *partition as usize >= *old_count)
    };
    let has_used_new_partition = || async {
        let watermarks = client.call(RunClient::fetch_watermarks).await?;
        Ok(watermarks.iter().any(|(id, offsets)| is_new(id) && offsets.high > 0))
    };
    execution.poll_at_interval(POLL_INTERVAL, has_used_new_partition).await
}

/// Succeeds only once the brokers' metadata shows `count` partitions for each topic.
fn grow_topics(client: &RunClient, count: usize) -> Result<()> {
    let mut partition_counts = client.fetch_partition_counts()?;
    partition_counts.retain(|_, current_count| *current_count < count);
    if partition_counts.is_empty() {
        return Ok(());
    }
    let requests = Vec::from_iter(partition_counts.keys().map(|topic| NewPartitions::new(topic, count)));
    let results =
        client.run_admin_request(async |admin, options| admin.create_partitions(&requests, options).await)??;
    bail!("the topics do not have {count} partitions yet; the request to add them returned {results:?}")
}

/// The consumer is stopped, so it cannot have read a record that arrives from now on.
pub async fn expire_records(
    execution: &mut FaultExecution<'_>,
    client: &RunClient,
    duration: FaultDuration,
) -> Result<bool> {
    let initial_count = count_records(&client.call(RunClient::fetch_watermarks).await?);
    execution.wait_for_duration(duration).await;
    let has_new_records = || async {
        let watermarks = client.call(RunClient::fetch_watermarks).await?;
        Ok(count_records(&watermarks) > initial_count)
    };
    let has_unread_records = execution.poll_at_interval(POLL_INTERVAL, has_new_records).await?;
    if has_unread_records {
        client.call(delete_all_records).await?;
    }
    Ok(has_unread_records)
}

/// Deleted records count too.
fn count_records(watermarks: &BTreeMap<PartitionId, Watermarks>) -> i64 {
    watermarks.values().map(|offsets| offsets.high).sum()
}

fn delete_all_records(client: &RunClient) -> Result<()> {
    let mut offsets = TopicPartitionList::new();
    for ((topic, partition), watermarks) in client.fetch_watermarks()? {
        offsets.add_partition_offset(&topic, partition, Offset::Offset(watermarks.high))?;
    }
    let results = client.run_admin_request(async |admin, options| admin.delete_records(&offsets, options).await)??;
    for result in results.elements() {
        let topic = result.topic();
        let partition = result.partition();
        result
            .error()
            .with_context(|| format!("cannot delete the records of topic {topic}, partition {partition}"))?;
    }
    Ok(())
}

/// Writes to partition 0 of the topic whose name sorts first.
pub async fn produce_poison(execution: &mut FaultExecution<'_>, client: &RunClient) -> Result<bool> {
    let Some((topic, _)) = wait_for_row_topics(execution, client).await?.pop_first() else {
        return Ok(false);
    };
    let mut config = client.cluster.create_client_config();
    config.set("enable.idempotence", "true");
    config.set("message.timeout.ms", RETRY_TIMEOUT.as_millis().to_string());
    let producer: FutureProducer<QuietContext> = config.create_with_context(QuietContext)?;
    let record = FutureRecord::<(), _>::to(&topic).partition(0).payload(POISON_PAYLOAD);
    let delivery = producer.send(record, RETRY_TIMEOUT).await;
    // Dropping a producer joins its thread.
    tokio::task::spawn_blocking(|| drop(producer)).await?;
    delivery
        .map_err(|(error, _message)| error)
        .with_context(|| format!("cannot write to topic {topic}"))?;
    Ok(true)
}

pub fn delete_schema_history(client: &RunClient) -> Result<bool> {
    let topic = client.link.get_schema_history_topic();
    let results = client.run_admin_request(async |admin, options| admin.delete_topics(&[&topic], options).await)??;
    ensure!(
        results.len() == 1,
        "expected 1 result for topic {topic}, got {results:?}"
    );
    match &results[0] {
        Ok(_) => Ok(true),
        Err((_, RDKafkaErrorCode::UnknownTopicOrPartition)) => Ok(false),
        Err((_, code)) => bail!("cannot delete topic {topic}: {code}"),
    }
}

/// Returns each topic's partition count. The result is empty if no topic appeared.
async fn wait_for_row_topics(
    execution: &mut FaultExecution<'_>,
    client: &RunClient,
) -> Result<BTreeMap<String, usize>> {
    let has_row_topic = || async { Ok(!client.call(RunClient::fetch_partition_counts).await?.is_empty()) };
    execution.poll_at_interval(POLL_INTERVAL, has_row_topic).await?;
    client.call(RunClient::fetch_partition_counts).await
}
