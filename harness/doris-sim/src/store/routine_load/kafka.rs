//! A job's connections to Kafka, which go only to loopback addresses.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{ClientConfig, ClientContext, Message, Offset, TopicPartitionList};

use super::Offsets;
use super::definition::TaskLimits;
use super::source::{KafkaSource, Position};
use crate::error::{DorisError, Outcome, doris_error, require};

/// Doris finds these words in the reason for which a task aborted.
pub const OFFSET_OUT_OF_RANGE: &str = "Offset out of range";

const METADATA_TIMEOUT: Duration = Duration::from_secs(5);
const OFFSET_TIMEOUT: Duration = Duration::from_secs(60);
const POLL_TIMEOUT: Duration = Duration::from_millis(100);

struct DebugLog;

impl ClientContext for DebugLog {
    fn log(&self, _level: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!("Kafka client: {facility} {message}");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        tracing::debug!("Kafka client: {error}: {reason}");
    }
}

impl ConsumerContext for DebugLog {}

impl From<KafkaError> for DorisError {
    fn from(error: KafkaError) -> Self {
        Self(format!("[INTERNAL_ERROR]{error}"))
    }
}

/// A topic whose brokers are all known to be at loopback addresses.
pub struct Topic {
    name: String,
    pub partitions: Vec<i32>,
    config: ClientConfig,
    client: BaseConsumer<DebugLog>,
}

/// Reads the partitions of one task after another.
pub struct TopicReader {
    topic: String,
    consumer: BaseConsumer<DebugLog>,
}

pub struct Consumption {
    pub next_offsets: Offsets,
    pub byte_count: u64,
    /// It ended at the end of its partitions, and at no limit.
    pub has_reached_end: bool,
}

fn check_loopback(host: &str) -> Outcome<()> {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    if host == "localhost" || address.is_ok_and(|address| address.is_loopback()) {
        return Ok(());
    }
    Err(DorisError::not_implemented(format_args!(
        "Routine Load from the broker {host}, which is not at a loopback address,"
    )))
}

impl Topic {
    pub fn open(source: &KafkaSource) -> Outcome<Self> {
        for broker in source.brokers.split(',') {
            let address = broker.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
            check_loopback(address.map_or(broker, |(host, _)| host))?;
        }
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &source.brokers);
        config.set("enable.partition.eof", "true");
        config.set("enable.auto.commit", "false");
        config.set("auto.offset.reset", "error");
        // A task's first fetch waits for the last one of the task before it.
        config.set("fetch.wait.max.ms", "50");
        for (name, value) in source.list_client_properties() {
            config.set(name, value);
        }
        // A client with a group would connect to its coordinator before the brokers' addresses are checked.
        let client: BaseConsumer<DebugLog> = config.clone().remove("group.id").create_with_context(DebugLog)?;
        let name = source.topic.clone();
        let describe_error = |cause: &dyn std::fmt::Display| {
            doris_error!("Failed to get all partitions of kafka topic: {name} error: {cause}")
        };
        let metadata = client.fetch_metadata(Some(&name), METADATA_TIMEOUT);
        let metadata = metadata.map_err(|error| describe_error(&error))?;
        for broker in metadata.brokers() {
            check_loopback(broker.host())?;
        }
        let mut partitions = Vec::new();
        for topic in metadata.topics() {
            if let Some(error) = topic.error() {
                return Err(describe_error(&RDKafkaErrorCode::from(error)));
            }
            partitions.extend(topic.partitions().iter().map(|partition| partition.id()));
        }
        require!(!partitions.is_empty(), "no partition in this topic");
        Ok(Self {
            name,
            partitions,
            config,
            client,
        })
    }

    pub fn resolve_positions(&self, positions: &[(i32, Position)]) -> Outcome<Offsets> {
        let mut offsets = Offsets::new();
        for &(partition, position) in positions {
            require!(
                self.partitions.contains(&partition),
                "there is a custom kafka partition {partition} which is invalid for topic {}",
                self.name
            );
            let (start, end) = self.client.fetch_watermarks(&self.name, partition, OFFSET_TIMEOUT)?;
            let offset = match position {
                Position::Beginning => start,
                Position::End => end,
                Position::Offset(offset) => offset,
                Position::Time(time) => self.find_offset_at(partition, time)?.unwrap_or(end),
            };
            offsets.insert(partition, offset);
        }
        Ok(offsets)
    }

    /// `None` if every message is older than `time`.
    fn find_offset_at(&self, partition: i32, time: i64) -> Outcome<Option<i64>> {
        let times = build_partition_list(&self.name, &[(partition, time)].into())?;
        let offsets = self.client.offsets_for_times(times, OFFSET_TIMEOUT)?;
        Ok(read_offset(&offsets, &self.name, partition))
    }

    pub fn create_reader(&self) -> Outcome<TopicReader> {
        Ok(TopicReader {
            topic: self.name.clone(),
            consumer: self.config.create_with_context(DebugLog)?,
        })
    }
}

fn build_partition_list(topic: &str, offsets: &Offsets) -> Outcome<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for (&partition, &offset) in offsets {
        list.add_partition_offset(topic, partition, Offset::Offset(offset))?;
    }
    Ok(list)
}

fn read_offset(list: &TopicPartitionList, topic: &str, partition: i32) -> Option<i64> {
    match list.find_partition(topic, partition)?.offset() {
        Offset::Offset(offset) => Some(offset),
        _ => None,
    }
}

impl TopicReader {
    pub fn fetch_end_offset(&self, partition: i32) -> Outcome<i64> {
        let (_, end) = self.consumer.fetch_watermarks(&self.topic, partition, OFFSET_TIMEOUT)?;
        Ok(end)
    }

    /// Passes each message that is not empty to `add_message`, until a limit or the end of every partition.
    pub fn consume(
        &self,
        offsets: &Offsets,
        limits: &TaskLimits,
        add_message: impl FnMut(&[u8]),
    ) -> Outcome<Consumption> {
        self.consumer.assign(&build_partition_list(&self.topic, offsets)?)?;
        let consumption = self.poll_messages(offsets, limits, add_message);
        self.consumer.unassign()?;
        consumption
    }

    fn poll_messages(
        &self,
        offsets: &Offsets,
        limits: &TaskLimits,
        mut add_message: impl FnMut(&[u8]),
    ) -> Outcome<Consumption> {
        let deadline = Instant::now() + limits.interval;
        let mut next_offsets = offsets.clone();
        let mut unfinished_partitions = BTreeSet::from_iter(offsets.keys().copied());
        let mut message_count = 0;
        let mut byte_count = 0;
        while !unfinished_partitions.is_empty() {
            let is_full = message_count >= limits.max_row_count || byte_count >= limits.max_byte_count;
            if is_full || Instant::now() >= deadline {
                break;
            }
            match self.consumer.poll(POLL_TIMEOUT) {
                None => {}
                Some(Ok(message)) => {
                    unfinished_partitions.insert(message.partition());
                    next_offsets.insert(message.partition(), message.offset() + 1);
                    if let Some(payload) = message.payload().filter(|payload| !payload.is_empty()) {
                        message_count += 1;
                        byte_count += payload.len() as u64;
                        add_message(payload);
                    }
                }
                Some(Err(KafkaError::PartitionEOF(partition))) => {
                    unfinished_partitions.remove(&partition);
                    // The last offsets may be a transaction's markers, which are no messages.
                    let position = read_offset(&self.consumer.position()?, &self.topic, partition);
                    let next_offset = next_offsets.entry(partition).or_default();
                    *next_offset = position.unwrap_or(0).max(*next_offset);
                }
                Some(Err(error)) => check_recoverable(error)?,
            }
        }
        Ok(Consumption {
            next_offsets,
            byte_count,
            has_reached_end: unfinished_partitions.is_empty(),
        })
    }
}

/// The client reconnects by itself.
fn check_recoverable(error: KafkaError) -> Outcome<()> {
    match error.rdkafka_error_code() {
        Some(RDKafkaErrorCode::BrokerTransportFailure | RDKafkaErrorCode::AllBrokersDown) => Ok(()),
        Some(RDKafkaErrorCode::AutoOffsetReset | RDKafkaErrorCode::OffsetOutOfRange) => {
            Err(doris_error!("[INTERNAL_ERROR]Broker: {OFFSET_OUT_OF_RANGE}"))
        }
        _ => Err(error.into()),
    }
}
