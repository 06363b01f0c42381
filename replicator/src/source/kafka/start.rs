//! The offset at which each partition is read, and whether the partition still has it.

use std::collections::{BTreeMap, BTreeSet};

use rdkafka::Offset;

use super::Settings;
use super::client::Client;
use super::conflict::RESYNC_REMEDY;
use super::location::PartitionId;
use super::state::{SavedPartition, SavedState};
use crate::config::Startup;
use crate::model::{Error, Position, Result, TableName};

/// The offsets that the brokers have.
pub struct Watermarks {
    low: BTreeMap<PartitionId, i64>,
    high: BTreeMap<PartitionId, i64>,
}

impl Watermarks {
    pub async fn fetch(client: &Client, partitions: &[PartitionId]) -> Result<Self> {
        Ok(Self {
            low: client.list_offsets(partitions, Offset::Beginning).await?,
            high: client.list_offsets(partitions, Offset::End).await?,
        })
    }

    pub fn get_low(&self, partition: &PartitionId) -> i64 {
        self.low.get(partition).copied().unwrap_or(0)
    }

    pub fn get_high(&self, partition: &PartitionId) -> i64 {
        self.high.get(partition).copied().unwrap_or(0)
    }
}

/// The offset at which a first start begins each partition.
pub async fn choose_first_offsets(
    client: &Client,
    partitions: &[PartitionId],
    watermarks: &Watermarks,
    startup: &Startup,
) -> Result<BTreeMap<PartitionId, SavedPartition>> {
    let (chosen, fallback) = match startup {
        Startup::Latest => (BTreeMap::new(), &watermarks.high),
        Startup::Timestamp(time) => {
            let query = Offset::Offset(time.as_millisecond());
            (client.list_offsets(partitions, query).await?, &watermarks.high)
        }
        Startup::Committed => (client.fetch_group_offsets(partitions).await?, &watermarks.low),
        _ => (BTreeMap::new(), &watermarks.low),
    };
    let choose = |partition: &PartitionId| {
        let next_offset = chosen.get(partition).or(fallback.get(partition)).copied().unwrap_or(0);
        (partition.clone(), SavedPartition::new(next_offset))
    };
    Ok(partitions.iter().map(choose).collect())
}

/// For a partition that is meant to be read from its first message, and begins at the offset `low`.
pub fn check_first_message_is_retained(partition: &PartitionId, low: i64, settings: &Settings) -> Result<()> {
    if low == 0 {
        return Ok(());
    }
    settings.report_loss(&format!(
        "{partition} begins at offset {low}, since retention has removed its first messages"
    ))
}

/// Adds the partitions that are new to `state`, and checks the others. `loaded` is what Doris may have beyond it.
pub fn check_offsets(
    state: &mut SavedState,
    settings: &Settings,
    partitions: &[PartitionId],
    watermarks: &Watermarks,
    loaded: &Position,
) -> Result<()> {
    let subscription = settings.kafka.topics.describe();
    let is_same_subscription = state.subscription == subscription;
    let known_topics = BTreeSet::from_iter(state.partitions.keys().map(|known| known.topic.clone()));
    for partition in partitions {
        let low = watermarks.get_low(partition);
        let high = watermarks.get_high(partition);
        let was_subscribed = is_same_subscription || known_topics.contains(&partition.topic);
        if !was_subscribed {
            check_first_message_is_retained(partition, low, settings)?;
            state.is_partial |= low > 0;
        }
        let first_offset = if was_subscribed { 0 } else { low };
        let saved = state
            .partitions
            .entry(partition.clone())
            .or_insert(SavedPartition::new(first_offset));
        let furthest_offset = saved.next_offset.max(partition.get_next_offset(loaded));
        if high < furthest_offset {
            let evidence = format!("it ends at offset {high}, and was read up to {furthest_offset}");
            return Err(describe_replaced_partition(partition, &evidence));
        }
        if low > saved.next_offset {
            let cause = format!(
                "{partition}: offsets {} to {} were removed before they were read, by retention or with the topic",
                saved.next_offset,
                low - 1
            );
            return Err(Error::stop(cause, RESYNC_REMEDY));
        }
        saved.last_message.take_if(|stamp| stamp.offset < low);
    }
    state.subscription = subscription;
    check_no_partition_is_missing(state, partitions)
}

pub fn describe_replaced_partition(partition: &PartitionId, evidence: &str) -> Error {
    let cause = format!("{partition}: the topic was deleted and created again, or has lost messages: {evidence}");
    Error::stop(cause, RESYNC_REMEDY)
}

/// A topic never loses a partition.
fn check_no_partition_is_missing(state: &SavedState, partitions: &[PartitionId]) -> Result<()> {
    for (known, saved) in &state.partitions {
        let is_missing = saved.next_offset > 0 && partitions.binary_search(known).is_err();
        if is_missing && partitions.iter().any(|partition| partition.topic == known.topic) {
            return Err(describe_replaced_partition(known, "the partition no longer exists"));
        }
    }
    Ok(())
}

/// Forgets the tables that are no longer selected. One that is selected again has missed its messages since.
pub fn apply_selection(state: &mut SavedState, settings: &Settings) -> Result<()> {
    let unselected = state.tables.extract_if(.., |name, _| !settings.is_selected(name));
    state.skipped_tables.extend(unselected.map(|(name, _)| name));
    state.skipped_tables.extend(state.streams.apply_settings(settings));
    for name in state.skipped_tables.extract_if(.., |name| settings.is_selected(name)) {
        settings.report_loss(&format!(
            "table {name} was not selected when its earlier messages were read"
        ))?;
        state.is_partial = true;
    }
    Ok(())
}

/// A partition that is gone, though a table that still exists depends on it. Nothing shows whether it had unread
/// messages.
pub fn find_deleted_partition<'a>(
    state: &'a SavedState,
    settings: &Settings,
    partitions: &[PartitionId],
) -> Option<(&'a TableName, &'a PartitionId)> {
    let is_missing = |partition: &&PartitionId| partitions.binary_search(partition).is_err();
    let existing_tables = state
        .tables
        .iter()
        .filter(|(_, table)| table.schema.get_schema().is_some());
    for (name, table) in existing_tables {
        let row_partitions = table.order.list_partitions().map(|(partition, _)| partition);
        let mut subscribed =
            Vec::from_iter(row_partitions.filter(|partition| settings.kafka.topics.matches(&partition.topic)));
        let producer = table.order.get_producer().and_then(|id| state.producers.get(&id));
        if let Some(topic) = producer.and_then(|producer| producer.statement_topic.as_deref())
            && !subscribed.is_empty()
        {
            subscribed.extend(state.partitions.keys().filter(|partition| *partition.topic == *topic));
        }
        if let Some(partition) = subscribed.into_iter().find(is_missing) {
            return Some((name, partition));
        }
    }
    let mut subscribed_streams = state
        .streams
        .list_tables()
        .filter(|(topic, _)| settings.kafka.topics.matches(topic));
    subscribed_streams.find_map(|(topic, schema)| {
        let mut known_partitions = state.partitions.keys().filter(|partition| partition.topic == *topic);
        Some((&schema.name, known_partitions.find(is_missing)?))
    })
}
