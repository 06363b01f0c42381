//! The consumer: topic metadata, offsets, and a queue of messages for each partition. It joins no group.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::message::BorrowedMessage;
use rdkafka::{ClientContext, Offset, TopicPartitionList};
use tokio::sync::Notify;

use super::Settings;
use super::location::PartitionId;
use crate::kafka::{ErrorLog, REQUEST_TIMEOUT, build_config, describe_creation_error, run_blocking};
use crate::model::{Error, Result};

const FIRST_METADATA_TIMEOUT: Duration = Duration::from_secs(1);
/// For the queues of all partitions together.
const FETCH_BUDGET_KIB: usize = 64 << 10;
const MAX_QUEUE_KIB: usize = 2 << 10;
const MIN_QUEUE_KIB: usize = 32;

#[derive(Default)]
pub struct Context {
    errors: ErrorLog,
    /// librdkafka reports a new topic id only in its log, and goes on at the old offset.
    replaced_topic: Mutex<Option<String>>,
    /// `poll` returns `None` both for an empty queue and after a callback. This tells them apart.
    has_run_callback: AtomicBool,
}

impl ClientContext for Context {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        if message.contains(" changed id from ") && !message.contains(" from AAAAAAAAAAAAAAAAAAAAAA ") {
            *self.replaced_topic.lock() = Some(message.to_owned());
        }
        self.has_run_callback.store(true, Ordering::SeqCst);
        self.errors.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.errors.error(error, reason);
    }
}

impl ConsumerContext for Context {
    fn commit_callback(&self, _result: KafkaResult<()>, _offsets: &TopicPartitionList) {
        self.has_run_callback.store(true, Ordering::SeqCst);
    }
}

/// A consumer that is closed on a thread of its own, because closing blocks.
pub struct SharedConsumer<C: ConsumerContext + 'static>(Option<Arc<BaseConsumer<C>>>);

impl<C: ConsumerContext> SharedConsumer<C> {
    pub fn new(consumer: BaseConsumer<C>) -> Self {
        Self(Some(Arc::new(consumer)))
    }

    pub async fn run_blocking<T: Send + 'static>(
        &self,
        call: impl FnOnce(&BaseConsumer<C>) -> T + Send + 'static,
    ) -> T {
        let consumer = Arc::clone(self);
        run_blocking(move || call(&consumer)).await
    }
}

impl<C: ConsumerContext> Deref for SharedConsumer<C> {
    type Target = Arc<BaseConsumer<C>>;

    fn deref(&self) -> &Self::Target {
        self.0.as_ref().expect("only `drop` takes the consumer")
    }
}

impl<C: ConsumerContext> Drop for SharedConsumer<C> {
    fn drop(&mut self) {
        let consumer = self.0.take();
        std::thread::spawn(move || drop(consumer));
    }
}

pub struct Client {
    consumer: SharedConsumer<Context>,
    settings: Arc<Settings>,
    activity: Arc<Notify>,
    /// Topics that are read whether or not the options name them.
    added_topics: Mutex<BTreeSet<String>>,
}

/// The matching topics.
#[derive(Debug, Default)]
pub struct Topology {
    pub partitions: Vec<PartitionId>,
    pub is_any_leaderless: bool,
}

impl Client {
    /// `partition_count` is how many partitions it will read at once.
    pub fn new(settings: &Arc<Settings>, partition_count: usize) -> Result<Self> {
        let queue_kib = (FETCH_BUDGET_KIB / partition_count.max(1)).clamp(MIN_QUEUE_KIB, MAX_QUEUE_KIB);
        let defaults = [
            ("queued.max.messages.kbytes", &*queue_kib.to_string()),
            ("max.partition.fetch.bytes", &*(queue_kib * 1024 / 2).to_string()),
            ("fetch.max.bytes", "16777216"),
            // A partition whose queue was full waits this long, and then for the fetch of the idle ones.
            ("fetch.queue.backoff.ms", "2"),
            ("fetch.wait.max.ms", "10"),
            ("fetch.error.backoff.ms", "50"),
            // Above this, librdkafka would reconnect without end. `scan.message.max-bytes` is the limit that is reported.
            ("receive.message.max.bytes", "2147483647"),
            ("check.crcs", "true"),
            ("debug", "topic"),
        ];
        let mut consumer: BaseConsumer<Context> = build_config(&settings.kafka.client, &defaults)
            .set("group.id", &settings.kafka.group_id)
            .set("enable.auto.commit", "false")
            .set("auto.offset.reset", "error")
            .set("enable.partition.eof", "true")
            .set_log_level(RDKafkaLogLevel::Debug)
            .create_with_context(Context::default())
            .map_err(describe_creation_error)?;
        let activity = Arc::new(Notify::new());
        let notified = activity.clone();
        consumer.set_nonempty_callback(move || notified.notify_one());
        Ok(Self {
            consumer: SharedConsumer::new(consumer),
            settings: settings.clone(),
            activity,
            added_topics: Mutex::default(),
        })
    }

    /// Makes `topic` part of the topology, if it exists.
    pub fn add_topic(&self, topic: &str) {
        self.added_topics.lock().insert(topic.to_owned());
    }

    /// Returns once a queue that was empty may have an event.
    pub async fn wait_for_activity(&self) {
        self.activity.notified().await;
    }

    pub async fn fetch_topology(&self) -> Result<Topology> {
        // A rejected login shows only as a timeout, so the first wait is short.
        let mut outcome = self.request_topology(FIRST_METADATA_TIMEOUT).await;
        if outcome.is_err() {
            self.check_events()?;
            outcome = self.request_topology(REQUEST_TIMEOUT).await;
        }
        outcome.map_err(|error| self.describe_failure("list topics", &error))
    }

    /// For each partition, the offset that `query` stands for: its beginning, its end, or the first at a timestamp.
    pub async fn list_offsets(&self, partitions: &[PartitionId], query: Offset) -> Result<BTreeMap<PartitionId, i64>> {
        let request = |consumer: &BaseConsumer<Context>, list| consumer.offsets_for_times(list, REQUEST_TIMEOUT);
        let offsets = self.request_offsets(partitions, query, request).await;
        offsets.map_err(|error| self.describe_failure("list offsets", &error))
    }

    /// Leaves out the partitions for which the group has none.
    pub async fn fetch_group_offsets(&self, partitions: &[PartitionId]) -> Result<BTreeMap<PartitionId, i64>> {
        let request = |consumer: &BaseConsumer<Context>, list| consumer.committed_offsets(list, REQUEST_TIMEOUT);
        let offsets = self.request_offsets(partitions, Offset::Invalid, request).await;
        offsets.map_err(|error| self.describe_failure("fetch the group's offsets", &error))
    }

    /// For tools that show a group's lag. Nothing depends on its success.
    pub fn publish_offsets<'a>(&self, offsets: impl Iterator<Item = (&'a PartitionId, i64)>) {
        let list = build_list(offsets.map(|(partition, offset)| (partition, Offset::Offset(offset))));
        if let Err(error) = list.and_then(|list| self.consumer.commit(&list, CommitMode::Async)) {
            tracing::debug!("cannot commit offsets to the group: {error}");
        }
    }

    /// The offset after each partition's last polled message, and after any transaction markers that follow it.
    pub fn list_polled_offsets(&self) -> BTreeMap<PartitionId, i64> {
        let offsets = self.consumer.position().and_then(|list| read_offsets(&list));
        offsets.unwrap_or_default()
    }

    pub fn open_partition(&self, partition: &PartitionId, offset: i64) -> Result<PartitionReader> {
        let action = format!("read {partition}");
        let queue = self.consumer.split_partition_queue(&partition.topic, partition.index);
        let mut queue = queue.ok_or_else(|| Error::retry(format_args!("Kafka: cannot {action}")))?;
        let may_have_events = Arc::new(AtomicBool::new(true));
        let flag = may_have_events.clone();
        let activity = self.activity.clone();
        queue.set_nonempty_callback(move || {
            flag.store(true, Ordering::SeqCst);
            activity.notify_one();
        });
        build_list([(partition, Offset::Offset(offset))].into_iter())
            .and_then(|list| self.consumer.incremental_assign(&list))
            .map_err(|error| self.describe_failure(&action, &error))?;
        Ok(PartitionReader {
            queue,
            may_have_events,
            consumer: SharedConsumer(Some(Arc::clone(&self.consumer))),
            action,
        })
    }

    /// Serves the events that belong to no partition. Fails on those that need a new session or a person.
    pub fn check_events(&self) -> Result<()> {
        loop {
            let event = self.consumer.poll(Duration::ZERO);
            let has_run_callback = self.consumer.context().has_run_callback.swap(false, Ordering::SeqCst);
            match event {
                None if has_run_callback => {}
                None => break,
                Some(Ok(_)) => return Err(Error::retry("Kafka: a message arrived outside its partition's queue")),
                Some(Err(error)) => {
                    let failure = self.consumer.context().errors.classify("read", &error);
                    if !failure.is_retry() || is_fatal_to_session(&error) {
                        return Err(failure);
                    }
                }
            }
        }
        match self.consumer.context().replaced_topic.lock().take() {
            Some(message) => Err(Error::retry(format_args!("Kafka: a topic was replaced: {message}"))),
            None => Ok(()),
        }
    }

    fn describe_failure(&self, action: &str, error: &KafkaError) -> Error {
        _ = self.check_events();
        let action = format!("{action} at {}", self.settings.kafka.client.bootstrap_servers);
        self.consumer.context().errors.classify(&action, error)
    }

    async fn request_topology(&self, timeout: Duration) -> KafkaResult<Topology> {
        let settings = self.settings.clone();
        let added_topics = self.added_topics.lock().clone();
        let request = move |consumer: &BaseConsumer<Context>| {
            let metadata = consumer.fetch_metadata(None, timeout)?;
            let mut topology = Topology::default();
            for topic in metadata
                .topics()
                .iter()
                .filter(|topic| settings.kafka.topics.matches(topic.name()) || added_topics.contains(topic.name()))
            {
                for partition in topic.partitions() {
                    topology.partitions.push(PartitionId::new(topic.name(), partition.id()));
                    topology.is_any_leaderless |= partition.leader() < 0;
                }
            }
            topology.partitions.sort();
            Ok(topology)
        };
        self.consumer.run_blocking(request).await
    }

    async fn request_offsets(
        &self,
        partitions: &[PartitionId],
        query: Offset,
        request: fn(&BaseConsumer<Context>, TopicPartitionList) -> KafkaResult<TopicPartitionList>,
    ) -> KafkaResult<BTreeMap<PartitionId, i64>> {
        if partitions.is_empty() {
            return Ok(BTreeMap::new());
        }
        let list = build_list(partitions.iter().map(|partition| (partition, query)))?;
        self.consumer
            .run_blocking(move |consumer| read_offsets(&request(consumer, list)?))
            .await
    }
}

/// One partition's messages, from the offset that it was opened at.
pub struct PartitionReader {
    queue: PartitionQueue<Context>,
    may_have_events: Arc<AtomicBool>,
    /// After `queue`, so that the queue's own reference is never the last.
    consumer: SharedConsumer<Context>,
    action: String,
}

pub enum PartitionEvent<'a> {
    Message(BorrowedMessage<'a>),
    /// Every message that the broker had has been polled.
    End,
}

impl PartitionReader {
    /// `None` if nothing has been fetched. [`Client::wait_for_activity`] returns when that changes.
    pub fn poll(&self) -> Result<Option<PartitionEvent<'_>>> {
        if !self.may_have_events.swap(false, Ordering::SeqCst) {
            return Ok(None);
        }
        let Some(event) = self.queue.poll(Duration::ZERO) else {
            return Ok(None);
        };
        self.may_have_events.store(true, Ordering::SeqCst);
        match event {
            Ok(message) => Ok(Some(PartitionEvent::Message(message))),
            Err(KafkaError::PartitionEOF(_)) => Ok(Some(PartitionEvent::End)),
            // The next session compares its offsets with the partition's, and so finds the cause.
            Err(error) => Err(self.consumer.context().errors.classify(&self.action, &error)),
        }
    }
}

fn is_fatal_to_session(error: &KafkaError) -> bool {
    let code = error.rdkafka_error_code();
    matches!(error, KafkaError::MessageConsumptionFatal(_))
        || matches!(
            code,
            Some(RDKafkaErrorCode::AutoOffsetReset | RDKafkaErrorCode::UnknownTopicOrPartition)
        )
}

pub fn build_list<'a>(offsets: impl Iterator<Item = (&'a PartitionId, Offset)>) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for (partition, offset) in offsets {
        list.add_partition_offset(&partition.topic, partition.index, offset)?;
    }
    Ok(list)
}

/// Leaves out the partitions that have no offset.
fn read_offsets(list: &TopicPartitionList) -> KafkaResult<BTreeMap<PartitionId, i64>> {
    let mut offsets = BTreeMap::new();
    for element in list.elements() {
        element.error()?;
        if let Offset::Offset(offset) = element.offset() {
            offsets.insert(PartitionId::new(element.topic(), element.partition()), offset);
        }
    }
    Ok(offsets)
}
