//! Creating the sink's topics, and reading back what they hold. The calls block.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset, TopicPartitionList};

use super::catch_up::{SentMessage, TopicHistory, VisitMessage};
use super::label::Label;
use crate::config::KafkaSink;
use crate::kafka::protocol::{LABEL_HEADER, SCHEMA_HEADER, STAMP_HEADER, Stamp, StreamSchema, find_header};
use crate::kafka::{ErrorLog, REQUEST_TIMEOUT, build_config, describe_creation_error};
use crate::model::{Error, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// Leaves the number of partitions or replicas to the broker.
const BROKER_DEFAULT: i32 = -1;

/// One value for each partition of each topic.
type ByPartition<T> = BTreeMap<String, Vec<T>>;

pub struct TopicClient<'a> {
    sink: &'a KafkaSink,
    /// It reads only committed messages, and sees each partition end at its first open transaction.
    consumer: BaseConsumer<ErrorLog>,
}

impl<'a> TopicClient<'a> {
    /// librdkafka needs a `group_id`, although the client joins no group and commits nothing.
    pub fn new(sink: &'a KafkaSink, group_id: &str) -> Result<Self> {
        let defaults = [
            ("fetch.wait.max.ms", "10"),
            ("fetch.queue.backoff.ms", "2"),
            ("queued.max.messages.kbytes", "16384"),
            ("receive.message.max.bytes", "2147483647"),
        ];
        let consumer = build_config(&sink.client, &defaults)
            .set("group.id", group_id)
            .set("enable.auto.commit", "false")
            .set("auto.offset.reset", "error")
            .set("enable.partition.eof", "true")
            .create_with_context(ErrorLog::default())
            .map_err(describe_creation_error)?;
        Ok(Self { sink, consumer })
    }

    /// Closing blocks, so it gets a thread of its own.
    pub fn close(self) {
        let consumer = self.consumer;
        std::thread::spawn(move || drop(consumer));
    }

    /// Every topic, with its number of partitions.
    pub fn list_topics(&self) -> Result<BTreeMap<String, usize>> {
        let metadata = self.consumer.fetch_metadata(None, REQUEST_TIMEOUT);
        let metadata = metadata.map_err(|error| self.describe_failure("list topics", &error))?;
        let topics = metadata.topics().iter();
        Ok(topics
            .map(|topic| (topic.name().to_owned(), topic.partitions().len()))
            .collect())
    }

    /// It is known once topics have been listed. `None` if the brokers have none.
    pub fn fetch_cluster_id(&self) -> Option<String> {
        self.consumer.client().fetch_cluster_id(REQUEST_TIMEOUT)
    }

    /// Creates the missing ones among `topics`, and returns the offsets that each partition holds, once no
    /// transaction is open within them.
    pub fn open_topics(&self, topics: &BTreeSet<String>) -> Result<ByPartition<Range<i64>>> {
        let existing = self.list_topics()?;
        let missing = Vec::from_iter(topics.iter().filter(|topic| !existing.contains_key(*topic)));
        if !missing.is_empty() {
            self.create_topics(&missing)?;
        }
        let uncommitted_reader: BaseConsumer<ErrorLog> = build_config(&self.sink.client, &[])
            .set("isolation.level", "read_uncommitted")
            .create_with_context(ErrorLog::default())
            .map_err(describe_creation_error)?;
        // A new topic takes a moment to be listed, and to get its leaders.
        let end_offsets = retry_until_timeout(|| {
            let mut partition_counts = self.list_topics()?;
            partition_counts.retain(|topic, count| topics.contains(topic) && *count > 0);
            if let Some(topic) = topics.iter().find(|topic| !partition_counts.contains_key(*topic)) {
                return Err(Error::retry(format_args!("Kafka does not list topic {topic}")));
            }
            let partitions = partition_counts.iter().map(|(topic, count)| (topic.as_str(), *count));
            self.list_offsets(&uncommitted_reader, partitions, Offset::End)
        })?;
        let partitions = || end_offsets.iter().map(|(topic, ends)| (topic.as_str(), ends.len()));
        retry_until_timeout(|| {
            let stable_offsets = self.list_offsets(&self.consumer, partitions(), Offset::End)?;
            check_transactions_have_ended(&stable_offsets, &end_offsets)
        })?;
        let start_offsets = self.list_offsets(&self.consumer, partitions(), Offset::Beginning)?;
        let build_ranges = |(topic, starts): (String, Vec<i64>)| {
            let ranges = starts.iter().zip(&end_offsets[&topic]).map(|(start, end)| *start..*end);
            let ranges = ranges.collect();
            (topic, ranges)
        };
        Ok(start_offsets.into_iter().map(build_ranges).collect())
    }

    fn create_topics(&self, names: &[&String]) -> Result<()> {
        let admin: AdminClient<ErrorLog> = build_config(&self.sink.client, &[])
            .create_with_context(ErrorLog::default())
            .map_err(describe_creation_error)?;
        let settings = &self.sink.new_topics;
        let properties = settings.properties.iter();
        let config = Vec::from_iter(properties.map(|(name, value)| (name.as_str(), value.as_str())));
        let topics = Vec::from_iter(names.iter().map(|name| NewTopic {
            name: name.as_str(),
            num_partitions: settings.partition_count.unwrap_or(BROKER_DEFAULT),
            replication: TopicReplication::Fixed(settings.replication_factor.unwrap_or(BROKER_DEFAULT)),
            config: config.clone(),
        }));
        let options = AdminOptions::new().request_timeout(Some(REQUEST_TIMEOUT));
        let mut creation = Box::pin(admin.create_topics(&topics, &options));
        let results = loop {
            match (&mut creation).now_or_never() {
                Some(results) => break results.map_err(|error| self.describe_failure("create topics", &error))?,
                None => std::thread::sleep(POLL_INTERVAL),
            }
        };
        for result in results {
            match result {
                Ok(topic) => tracing::info!("created topic {topic}"),
                Err((_, RDKafkaErrorCode::TopicAlreadyExists)) => {}
                Err((topic, code)) => return Err(describe_rejected_topic(&topic, code)),
            }
        }
        Ok(())
    }

    fn list_offsets<'t>(
        &self,
        consumer: &BaseConsumer<ErrorLog>,
        partition_counts: impl Iterator<Item = (&'t str, usize)>,
        query: Offset,
    ) -> Result<ByPartition<i64>> {
        let request_offsets = || -> KafkaResult<ByPartition<i64>> {
            let mut list = TopicPartitionList::new();
            let mut offsets = ByPartition::new();
            for (topic, count) in partition_counts {
                offsets.insert(topic.to_owned(), vec![0; count]);
                for partition in 0..count {
                    list.add_partition_offset(topic, partition as i32, query)?;
                }
            }
            for element in consumer.offsets_for_times(list, REQUEST_TIMEOUT)?.elements() {
                element.error()?;
                let (Offset::Offset(offset), Some(topic_offsets)) =
                    (element.offset(), offsets.get_mut(element.topic()))
                else {
                    return Err(KafkaError::OffsetFetch(RDKafkaErrorCode::OffsetNotAvailable));
                };
                topic_offsets[element.partition() as usize] = offset;
            }
            Ok(offsets)
        };
        request_offsets().map_err(|error| self.describe_failure("list offsets", &error))
    }

    fn describe_failure(&self, action: &str, error: &KafkaError) -> Error {
        // A rejected login is reported only as an event.
        while let Some(Err(_)) = self.consumer.poll(POLL_INTERVAL) {}
        let action = format!("{action} at {}", self.sink.client.bootstrap_servers);
        self.consumer.context().classify(&action, error)
    }
}

impl TopicHistory for TopicClient<'_> {
    fn read(&self, topic: &str, ranges: &[Range<i64>], visit: &mut VisitMessage) -> Result<()> {
        let describe_failure = |error: KafkaError| self.describe_failure(&format!("read topic {topic}"), &error);
        let mut assignment = TopicPartitionList::new();
        let mut unfinished = BTreeSet::new();
        for (partition, range) in (0..).zip(ranges).filter(|(_, range)| !range.is_empty()) {
            assignment
                .add_partition_offset(topic, partition, Offset::Offset(range.start))
                .map_err(describe_failure)?;
            unfinished.insert(partition);
        }
        self.consumer.assign(&assignment).map_err(describe_failure)?;
        let mut deadline = Instant::now() + REQUEST_TIMEOUT;
        while !unfinished.is_empty() {
            match self.consumer.poll(POLL_INTERVAL) {
                Some(Ok(message)) if message.offset() >= ranges[message.partition() as usize].end => {
                    unfinished.remove(&message.partition());
                }
                Some(Ok(message)) => {
                    parse_message(&message).map_or(Ok(()), &mut *visit)?;
                    deadline = Instant::now() + REQUEST_TIMEOUT;
                }
                Some(Err(KafkaError::PartitionEOF(partition))) => drop(unfinished.remove(&partition)),
                Some(Err(KafkaError::MessageConsumption(RDKafkaErrorCode::GroupAuthorizationFailed))) => {}
                Some(Err(error)) => return Err(describe_failure(error)),
                None if Instant::now() < deadline => {}
                None => {
                    let timeout = KafkaError::MessageConsumption(RDKafkaErrorCode::OperationTimedOut);
                    return Err(describe_failure(timeout));
                }
            }
        }
        self.consumer.unassign().map_err(describe_failure)
    }
}

/// `None` for a message that no stream wrote. If a stream's message is damaged, its absence breaks the stream.
fn parse_message(message: &BorrowedMessage) -> Option<SentMessage> {
    let schema = find_header(message, SCHEMA_HEADER).map(StreamSchema::parse);
    let label = find_header(message, LABEL_HEADER).and_then(|label| Label::parse(str::from_utf8(label).ok()?));
    Some(SentMessage {
        stamp: Stamp::parse(find_header(message, STAMP_HEADER)?).ok()?,
        schema: schema.transpose().ok()?,
        label,
        value: str::from_utf8(message.payload().unwrap_or_default()).ok()?.to_owned(),
    })
}

fn check_transactions_have_ended(stable_offsets: &ByPartition<i64>, end_offsets: &ByPartition<i64>) -> Result<()> {
    for (topic, ends) in end_offsets {
        if stable_offsets[topic].iter().zip(ends).any(|(stable, end)| stable < end) {
            return Err(Error::retry(format_args!(
                "Kafka: topic {topic} has an open transaction of another producer, which must end or time out first"
            )));
        }
    }
    Ok(())
}

fn retry_until_timeout<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + REQUEST_TIMEOUT;
    loop {
        match attempt() {
            Err(error) if error.is_retry() && Instant::now() < deadline => std::thread::sleep(POLL_INTERVAL),
            result => return result,
        }
    }
}

fn describe_rejected_topic(topic: &str, code: RDKafkaErrorCode) -> Error {
    let cause = format!("Kafka: cannot create topic {topic}: {code}");
    match code {
        RDKafkaErrorCode::TopicAuthorizationFailed
        | RDKafkaErrorCode::ClusterAuthorizationFailed
        | RDKafkaErrorCode::PolicyViolation
        | RDKafkaErrorCode::InvalidConfig
        | RDKafkaErrorCode::InvalidPartitions
        | RDKafkaErrorCode::InvalidTopic => Error::stop(
            cause,
            "create it yourself, or correct its name, the `sink.topic.*` options or the account's ACLs",
        ),
        _ => Error::Retry(cause),
    }
}
