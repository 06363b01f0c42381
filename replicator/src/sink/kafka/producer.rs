//! The transactional producer. Its calls block, and after any failure it is replaced.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer, ProducerContext, ThreadedProducer};
use rdkafka::{ClientContext, Message as _};

use super::stream_writer::{Message, MessageOutput};
use crate::config::KafkaSink;
use crate::kafka::{ErrorLog, REQUEST_TIMEOUT, build_config, describe_creation_error};
use crate::model::{Error, Result};

/// The default of `properties.batch.size`.
const BATCH_BYTES: usize = 256 << 10;
/// librdkafka's own limit would also reject any single message that is larger.
const MAX_UNACKNOWLEDGED_BYTES: usize = 16 << 20;
const POLL_INTERVAL: Duration = Duration::from_micros(300);
/// A message's opaque number has its entry's index in the low half, and its write's in the high one.
const WRITE_INDEX_SHIFT: u32 = usize::BITS / 2;

/// What the broker rejected for its size.
#[derive(Debug, Clone, Copy)]
pub enum SizeRejection {
    /// It was alone in its batch.
    Message(OversizedMessage),
    /// Each of its messages may fit. The next producer must send batches of at most this many bytes.
    Batch { max_batch_bytes: usize },
}

#[derive(Debug, Clone, Copy)]
pub struct OversizedMessage {
    pub write_index: usize,
    pub entry_index: usize,
    pub byte_count: usize,
}

#[derive(Default)]
struct Context {
    errors: ErrorLog,
    reports: Mutex<DeliveryReports>,
    unacknowledged_bytes: AtomicUsize,
}

#[derive(Default)]
struct DeliveryReports {
    /// By topic and partition.
    next_offsets: HashMap<String, Vec<i64>>,
    first_failure: Option<(String, KafkaError)>,
    /// The largest message among those that were rejected for the size of their batch.
    oversized: Option<OversizedMessage>,
    oversized_batch_bytes: usize,
}

impl DeliveryReports {
    fn record_offset(&mut self, topic: &str, partition: usize, offset: i64) {
        let offsets = match self.next_offsets.get_mut(topic) {
            Some(offsets) => offsets,
            None => self.next_offsets.entry(topic.to_owned()).or_default(),
        };
        offsets.resize(offsets.len().max(partition + 1), 0);
        offsets[partition] = offsets[partition].max(offset + 1);
    }

    fn record_failure(&mut self, topic: &str, error: &KafkaError, opaque: usize, byte_count: usize) {
        self.first_failure
            .get_or_insert_with(|| (topic.to_owned(), error.clone()));
        let is_oversized = matches!(
            error.rdkafka_error_code(),
            Some(RDKafkaErrorCode::MessageSizeTooLarge | RDKafkaErrorCode::MessageBatchTooLarge)
        );
        if !is_oversized {
            return;
        }
        self.oversized_batch_bytes += byte_count;
        if self.oversized.is_none_or(|largest| largest.byte_count < byte_count) {
            self.oversized = Some(OversizedMessage {
                write_index: opaque >> WRITE_INDEX_SHIFT,
                entry_index: opaque & ((1 << WRITE_INDEX_SHIFT) - 1),
                byte_count,
            });
        }
    }
}

impl ClientContext for Context {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.errors.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.errors.error(error, reason);
    }
}

impl ProducerContext for Context {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, opaque: usize) {
        let (Ok(message) | Err((_, message))) = result;
        let byte_count = message.key_len() + message.payload_len();
        let mut reports = self.reports.lock();
        match result {
            Ok(_) => reports.record_offset(message.topic(), message.partition() as usize, message.offset()),
            Err((error, _)) => reports.record_failure(message.topic(), error, opaque, byte_count),
        }
        self.unacknowledged_bytes.fetch_sub(byte_count, Ordering::Relaxed);
    }
}

pub struct TransactionalProducer {
    producer: ThreadedProducer<Context>,
    bootstrap_servers: String,
    batch_bytes: usize,
    /// The index within the transaction of the write whose messages are being sent.
    pub write_index: usize,
}

impl TransactionalProducer {
    /// Returns once no earlier producer with `transactional_id` can commit, and its last transaction has ended.
    pub fn connect(sink: &KafkaSink, transactional_id: &str, max_batch_bytes: usize) -> Result<Self> {
        let defaults = [
            ("batch.size", &*BATCH_BYTES.to_string()),
            ("linger.ms", "2"),
            ("compression.type", "lz4"),
            // The topic's own limit decides.
            ("message.max.bytes", "1000000000"),
            ("queue.buffering.max.kbytes", "2147483647"),
            ("transaction.timeout.ms", "30000"),
            // The hash of Java's producer.
            ("partitioner", "murmur2_random"),
            ("topic.metadata.refresh.interval.ms", "5000"),
            ("topic.metadata.propagation.max.ms", "5000"),
            ("retry.backoff.ms", "10"),
            ("socket.nagle.disable", "true"),
        ];
        let mut config = build_config(&sink.client, &defaults);
        let requested_batch_bytes = config.get("batch.size").and_then(|text| text.parse().ok());
        let batch_bytes = requested_batch_bytes.unwrap_or(BATCH_BYTES).min(max_batch_bytes);
        let producer = config
            .set("batch.size", batch_bytes.to_string())
            .set("transactional.id", transactional_id)
            .set("allow.auto.create.topics", "false")
            .create_with_context(Context::default())
            .map_err(describe_creation_error)?;
        let connection = Self {
            producer,
            bootstrap_servers: sink.client.bootstrap_servers.clone(),
            batch_bytes,
            write_index: 0,
        };
        let action = format!("start transactions as {transactional_id}");
        let initialized = connection.producer.init_transactions(REQUEST_TIMEOUT);
        initialized.map_err(|error| connection.describe_failure(&action, &error))?;
        Ok(connection)
    }

    pub fn begin(&self) -> Result<()> {
        let begun = self.producer.begin_transaction();
        begun.map_err(|error| self.describe_failure("begin a transaction", &error))
    }

    /// Waits until every message is acknowledged, and returns the offsets that follow them, by topic and partition.
    pub fn flush(&self) -> Result<HashMap<String, Vec<i64>>> {
        // rdkafka's own flush looks only every 100 ms. Each message fails by the transaction's timeout.
        while self.producer.in_flight_count() > 0 {
            self.wait_for_deliveries()?;
        }
        self.check_deliveries()?;
        Ok(std::mem::take(&mut self.producer.context().reports.lock().next_offsets))
    }

    /// After an error, the transaction may still have committed.
    pub fn commit(&self) -> Result<()> {
        let committed = self.producer.commit_transaction(REQUEST_TIMEOUT);
        committed.map_err(|error| self.describe_failure("commit a transaction", &error))
    }

    /// Ends a failed transaction if the brokers can be reached, so that consumers do not wait for its timeout.
    /// Returns what it failed on, if that was too large.
    pub fn abort(self) -> Option<SizeRejection> {
        if let Err(error) = self.producer.abort_transaction(Duration::from_secs(1)) {
            tracing::debug!("cannot abort the Kafka transaction: {error}");
        }
        let reports = self.producer.context().reports.lock();
        let largest = reports.oversized?;
        if largest.byte_count >= self.batch_bytes {
            return Some(SizeRejection::Message(largest));
        }
        let max_batch_bytes = reports.oversized_batch_bytes.min(self.batch_bytes).div_ceil(2);
        Some(SizeRejection::Batch { max_batch_bytes })
    }

    /// After one message has failed, librdkafka holds back the others until they time out.
    fn wait_for_deliveries(&self) -> Result<()> {
        std::thread::sleep(POLL_INTERVAL);
        self.check_deliveries()
    }

    fn check_deliveries(&self) -> Result<()> {
        match &self.producer.context().reports.lock().first_failure {
            Some((topic, error)) => Err(self.describe_failure(&format!("write to topic {topic}"), error)),
            None => Ok(()),
        }
    }

    fn describe_failure(&self, action: &str, error: &KafkaError) -> Error {
        let action = format!("{action} at {}", self.bootstrap_servers);
        self.producer.context().errors.classify(&action, error)
    }
}

impl MessageOutput for TransactionalProducer {
    fn send(&mut self, message: Message) -> Result<()> {
        let add_header = |headers: OwnedHeaders, &(key, value): &(&str, &[u8])| {
            headers.insert(Header {
                key,
                value: Some(value),
            })
        };
        let headers = OwnedHeaders::new_with_capacity(message.headers.len());
        let opaque = self.write_index << WRITE_INDEX_SHIFT | message.entry_index;
        let mut record = BaseRecord::with_opaque_to(message.topic, opaque)
            .key(message.key)
            .headers(message.headers.iter().fold(headers, add_header));
        record.payload = message.value;
        record.partition = message.partition;
        let context = self.producer.context();
        while context.unacknowledged_bytes.load(Ordering::Relaxed) > MAX_UNACKNOWLEDGED_BYTES {
            self.wait_for_deliveries()?;
        }
        let byte_count = message.key.len() + message.value.map_or(0, <[u8]>::len);
        context.unacknowledged_bytes.fetch_add(byte_count, Ordering::Relaxed);
        while let Err((error, unsent)) = self.producer.send(record) {
            let is_queue_full = error.rdkafka_error_code() == Some(RDKafkaErrorCode::QueueFull);
            if !is_queue_full || self.producer.in_flight_count() == 0 {
                let mut reports = context.reports.lock();
                reports.record_failure(message.topic, &error, opaque, byte_count);
            }
            self.wait_for_deliveries()?;
            record = unsent;
        }
        Ok(())
    }
}
