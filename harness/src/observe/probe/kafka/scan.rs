//! Reads partitions from their beginning up to where they end now.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rdkafka::consumer::Consumer as _;
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message as _, Offset};
use tokio_util::sync::CancellationToken;

use super::POLL_TIMEOUT;
use super::topics::{KafkaTopics, Partition, TopicConsumer, TopicFilter, build_assignment};
use crate::model::KafkaLink;

const IDLE_TIMEOUT: Duration = Duration::from_secs(20);
const SCAN_TIMEOUT: Duration = Duration::from_secs(600);

pub(super) trait RecordVisitor: Send + 'static {
    fn visit_record(&mut self, record: &BorrowedMessage);

    /// Retention has removed the first records of a partition.
    fn note_removed_records(&mut self) {}
}

/// The distinct payloads. A consumer may repeat a dead letter after a crash.
#[derive(Default)]
struct PayloadHashes(HashSet<u64>);

impl RecordVisitor for PayloadHashes {
    fn visit_record(&mut self, record: &BorrowedMessage) {
        let payload = record.payload().unwrap_or_default();
        self.0.insert(xxhash_rust::xxh3::xxh3_64(payload));
    }
}

impl KafkaTopics {
    pub async fn count_dead_letters(&self) -> Result<u64> {
        let is_dead_letter_topic = |link: &KafkaLink, topic: &str| topic == link.get_dead_letter_topic();
        let hashes = self.scan_topics(is_dead_letter_topic, PayloadHashes::default()).await?;
        Ok(hashes.0.len() as u64)
    }

    pub(super) async fn scan_topics<V: RecordVisitor>(&self, filter: TopicFilter, mut visitor: V) -> Result<V> {
        let topics = self.clone();
        let stop = CancellationToken::new();
        let _stop_guard = stop.clone().drop_guard();
        tokio::task::spawn_blocking(move || topics.read_to_end(filter, &mut visitor, &stop).map(|()| visitor)).await?
    }

    fn read_to_end(
        &self,
        filter: TopicFilter,
        visitor: &mut impl RecordVisitor,
        stop: &CancellationToken,
    ) -> Result<()> {
        let consumer = self.create_consumer()?;
        let mut end_offsets = HashMap::new();
        for partition in self.list_partitions(&consumer, filter)? {
            let offsets = partition.fetch_offsets(&consumer)?;
            if offsets.start > 0 {
                visitor.note_removed_records();
            }
            if !offsets.is_empty() {
                end_offsets.insert(partition, offsets.end);
            }
        }
        consumer.assign(&build_assignment(end_offsets.keys())?)?;

        let start_time = Instant::now();
        let mut last_record_time = start_time;
        while !end_offsets.is_empty() {
            let has_time_left = last_record_time.elapsed() < IDLE_TIMEOUT && start_time.elapsed() < SCAN_TIMEOUT;
            let unread_count = end_offsets.len();
            ensure!(
                has_time_left && !stop.is_cancelled(),
                "{unread_count} partitions were not read to their end in time"
            );
            let Some(Ok(record)) = consumer.poll(POLL_TIMEOUT) else {
                remove_finished_partitions(&consumer, &mut end_offsets)?;
                continue;
            };
            last_record_time = Instant::now();
            visitor.visit_record(&record);
            let partition = Partition {
                topic: record.topic().to_owned(),
                id: record.partition(),
            };
            let end_offset = end_offsets.get(&partition);
            if end_offset.is_some_and(|end| record.offset() + 1 >= *end) {
                end_offsets.remove(&partition);
            }
        }
        Ok(())
    }
}

/// A partition may end in a transaction's marker, which the consumer passes without returning a record.
fn remove_finished_partitions(consumer: &TopicConsumer, end_offsets: &mut HashMap<Partition, i64>) -> Result<()> {
    let positions = consumer.position()?;
    end_offsets.retain(|partition, end_offset| {
        let position = positions
            .find_partition(&partition.topic, partition.id)
            .map(|entry| entry.offset());
        !matches!(position, Some(Offset::Offset(offset)) if offset >= *end_offset)
    });
    Ok(())
}
