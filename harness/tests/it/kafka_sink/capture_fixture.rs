//! A replicator that writes to Kafka, and a reader of its topics.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, DerefMut};
use std::time::Instant;

use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{Consumer, StreamConsumer};
use rdkafka::error::KafkaError;
use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use serde_json::Value;

use crate::fixture::{POLL_INTERVAL, PipelineFixture, TIMEOUT};
use crate::support::{SourceKind, Up};

/// Spreads each table over three partitions.
pub const HASHED: &str = "partition.strategy: hash-by-key\nsink.topic.partitions: 3";

pub struct CaptureFixture {
    pipeline: PipelineFixture<'static>,
    /// The topic that is read. At first it is that of the table `t`.
    pub topic: String,
    config: ClientConfig,
    admin: AdminClient<DefaultClientContext>,
}

#[derive(Debug, Clone)]
pub struct SentMessage {
    pub partition: i32,
    pub key: String,
    pub value: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub stream: String,
    pub epoch: u64,
    pub sequence: u64,
    pub kind: String,
}

impl CaptureFixture {
    /// With MariaDB as the source. `name` must be unique among the tests.
    pub async fn create(name: &str, setup_sql: &str, sink_options: &str) -> Self {
        let up = Up::get_shared_with_kafka();
        let pipeline = PipelineFixture::create_on(up, SourceKind::Mariadb.engine(), name, setup_sql).await;
        Self::wrap(pipeline, sink_options)
    }

    pub fn wrap(pipeline: PipelineFixture<'static>, sink_options: &str) -> Self {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", Up::get_shared_with_kafka().url("kafka"));
        let fixture = Self {
            topic: format!("{}.t", pipeline.name),
            pipeline,
            admin: config.create().unwrap(),
            config,
        };
        fixture.configure("", sink_options, "");
        fixture
    }

    /// Writes `pipeline.yaml`. The options are one a line.
    pub fn configure(&self, source_options: &str, sink_options: &str, other_blocks: &str) {
        self.pipeline.configure(source_options, "", "");
        let doris_file = std::fs::read_to_string(self.directory.path().join("pipeline.yaml")).unwrap();
        let (source, _) = doris_file.split_once("\nsink:").unwrap();
        let brokers = Up::get_shared_with_kafka().url("kafka");
        let options = sink_options.replace('\n', "\n  ");
        let sink = format!("sink:\n  type: kafka\n  properties.bootstrap.servers: PLAINTEXT://{brokers}\n  {options}");
        self.directory
            .write("pipeline.yaml", &format!("{source}\n{sink}\n{other_blocks}\n"));
    }

    /// The topic's committed messages, in the order of their streams.
    pub async fn read_messages(&self) -> Vec<SentMessage> {
        let mut unfinished = BTreeSet::from_iter(0..self.count_partitions());
        let mut messages = Vec::new();
        if unfinished.is_empty() {
            return messages;
        }
        let consumer: StreamConsumer = (self.config.clone())
            .set("group.id", &self.topic)
            .set("enable.auto.commit", "false")
            .set("enable.partition.eof", "true")
            .set("fetch.wait.max.ms", "10")
            .create()
            .unwrap();
        consumer.assign(&self.list_partitions(Offset::Beginning)).unwrap();
        while !unfinished.is_empty() {
            match tokio::time::timeout(TIMEOUT, consumer.recv()).await.unwrap() {
                Ok(message) => messages.push(SentMessage::parse(&message)),
                Err(KafkaError::PartitionEOF(partition)) => drop(unfinished.remove(&partition)),
                Err(error) => panic!("cannot read {}: {error}", self.topic),
            }
        }
        messages.sort_by_key(|message| (message.stream.clone(), message.epoch, message.sequence));
        messages
    }

    /// Waits until the topic has no gap in its sequence numbers and meets `condition`, and returns its messages.
    pub async fn wait_for_messages(&mut self, condition: impl Fn(&[SentMessage]) -> bool) -> Vec<SentMessage> {
        let started = Instant::now();
        loop {
            let may_change = started.elapsed() < TIMEOUT && self.is_running();
            let messages = self.read_messages().await;
            if has_no_gap(&messages) && condition(&messages) {
                return messages;
            }
            let summaries = Vec::from_iter(messages.iter().take(100).map(SentMessage::summarize));
            assert!(may_change, "{}: {summaries:#?}\n{}", self.topic, self.read_log());
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// Waits until the topic's last messages have these summaries.
    pub async fn wait_for_tail(&mut self, expected: &[&str]) -> Vec<SentMessage> {
        self.wait_for_messages(|messages| {
            let tail = &messages[messages.len().saturating_sub(expected.len())..];
            tail.iter().map(SentMessage::summarize).eq(expected.iter().copied())
        })
        .await
    }

    pub async fn add_partitions(&self, partition_count: usize) {
        let request = NewPartitions::new(&self.topic, partition_count);
        let results = self.admin.create_partitions([&request], &AdminOptions::new()).await;
        results.unwrap()[0].as_ref().unwrap();
    }

    /// Does to every partition what retention does.
    pub async fn delete_records(&self) {
        let offsets = self.list_partitions(Offset::End);
        let result = self.admin.delete_records(&offsets, &AdminOptions::new()).await.unwrap();
        result.elements().iter().for_each(|element| element.error().unwrap());
    }

    pub async fn delete_topic(&self) {
        let results = self.admin.delete_topics(&[&self.topic], &AdminOptions::new()).await;
        results.unwrap()[0].as_ref().unwrap();
        let started = Instant::now();
        while self.count_partitions() > 0 {
            assert!(started.elapsed() < TIMEOUT, "{} is still listed", self.topic);
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    fn count_partitions(&self) -> i32 {
        let metadata = self.admin.inner().fetch_metadata(None, TIMEOUT).unwrap();
        let topic = metadata.topics().iter().find(|topic| topic.name() == self.topic);
        topic.map_or(0, |topic| topic.partitions().len() as i32)
    }

    fn list_partitions(&self, offset: Offset) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        for partition in 0..self.count_partitions() {
            list.add_partition_offset(&self.topic, partition, offset).unwrap();
        }
        list
    }
}

impl Deref for CaptureFixture {
    type Target = PipelineFixture<'static>;

    fn deref(&self) -> &Self::Target {
        &self.pipeline
    }
}

impl DerefMut for CaptureFixture {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.pipeline
    }
}

impl SentMessage {
    fn parse(message: &BorrowedMessage) -> Self {
        let to_text = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).unwrap();
        let headers = message.headers().unwrap().iter();
        let headers =
            BTreeMap::from_iter(headers.map(|header| (header.key.to_owned(), to_text(header.value.unwrap()))));
        let stamp = Vec::from_iter(headers["cdcbench"].split(' ').map(str::to_owned));
        Self {
            partition: message.partition(),
            key: to_text(message.key().unwrap()),
            value: message.payload().map(to_text),
            headers,
            stream: stamp[1].clone(),
            epoch: stamp[2].parse().unwrap(),
            sequence: stamp[3].parse().unwrap(),
            kind: stamp[4].clone(),
        }
    }

    /// The value as JSON. That of a control record is null.
    pub fn parse_value(&self) -> Value {
        let value = self.value.as_deref().map(serde_json::from_str);
        value.transpose().unwrap().unwrap_or_default()
    }

    /// The kind, and for Debezium's format the cells before and after, such as `log 1,a > 1,b` or `log > 2,c`.
    pub fn summarize(&self) -> String {
        let value = self.parse_value();
        if value.is_null() {
            return self.kind.clone();
        }
        let format_row = |row: &Value| {
            let cells = row.as_object()?.values();
            let format_cell = |cell: &Value| format!("{:.40}", cell.to_string().trim_matches('"'));
            Some(format!(" {}", Vec::from_iter(cells.map(format_cell)).join(",")))
        };
        let before = format_row(&value["before"]).unwrap_or_default();
        let after = format_row(&value["after"]).unwrap_or_default();
        format!("{}{before} >{after}", self.kind)
    }
}

/// A commit reaches one partition after another, so a reader can see a gap for a moment.
fn has_no_gap(messages: &[SentMessage]) -> bool {
    let is_same_epoch = |a: &SentMessage, b: &SentMessage| a.stream == b.stream && a.epoch == b.epoch;
    messages.chunk_by(is_same_epoch).all(|epoch| {
        let sequences = epoch.iter().map(|message| message.sequence);
        sequences.eq(1..=epoch.len() as u64)
    })
}
