//! A replicator that reads the topics `NAME.*`, and a producer of Debezium's messages for the table `NAME.t`.

use std::ops::{Deref, DerefMut};
use std::time::Instant;

use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{Consumer, StreamConsumer};
use rdkafka::producer::{FutureProducer, FutureRecord};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use crate::fixture::{POLL_INTERVAL, PipelineFixture, TIMEOUT};
use crate::support::{SourceKind, Up};

const MAX_MESSAGE_BYTES: &str = "8000000";

pub struct TopicFixture {
    pipeline: PipelineFixture<'static>,
    /// The topic that messages go to.
    pub topic: String,
    config: ClientConfig,
    admin: AdminClient<DefaultClientContext>,
}

impl TopicFixture {
    pub async fn create(name: &str, partition_count: i32) -> Self {
        let up = Up::get_shared_with_kafka();
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", up.url("kafka"));
        config.set("allow.auto.create.topics", "false");
        let fixture = Self {
            pipeline: PipelineFixture::create_on(up, SourceKind::Mariadb.engine(), name, "").await,
            topic: format!("{name}.t"),
            admin: config.create().unwrap(),
            config,
        };
        fixture.create_topic(&fixture.topic, partition_count).await;
        fixture.configure("", "", "");
        fixture
    }

    /// Writes `pipeline.yaml`. The options are one line each.
    pub fn configure(&self, source_option: &str, sink_option: &str, other_blocks: &str) {
        let name = &self.name;
        let text = format!(
            r"source:
  type: kafka
  properties.bootstrap.servers: {}
  properties.group.id: {name}
  topic-pattern: {name}\..*
  scan.topic-partition-discovery.interval: 100ms
  format: debezium-json
  schema.columns.{name}.\.*: id INT PRIMARY KEY, v INT, w INT DEFAULT 5, day DATE, a TEXT, b TEXT, c TEXT
  {source_option}
sink:
  type: doris
  fenodes: {}
  username: root
  table.create.properties.replication_num: 1
  sink.buffer-flush.interval: 50ms
  {sink_option}
{other_blocks}
",
            self.up.url("kafka"),
            self.up.url("doris_http"),
        );
        self.directory.write("pipeline.yaml", &text);
    }

    /// A change at the binlog offset `position`. `row` is its `before` for a delete, and otherwise its `after`.
    pub fn build_event(&self, op: &str, position: u64, row: Value) -> Value {
        let source = json!({
            "name": self.name, "db": self.name, "table": "t", "ts_ms": position, "file": "log.1", "pos": position + 4,
        });
        let row_member = if op == "d" { "before" } else { "after" };
        json!({row_member: row, "source": source, "op": op})
    }

    /// Sets the row `id` to the value `position`.
    pub async fn send_upsert(&self, partition: i32, position: u64, id: u64) {
        let event = self.build_event("u", position, json!({"id": id, "v": position}));
        self.send(partition, &event.to_string()).await;
    }

    /// Sends `sql` to the schema change topic, which the pipeline file does not name.
    pub async fn send_statement(&self, position: u64, sql: &str) {
        let source = self.build_event("c", position, Value::Null)["source"].take();
        let message = json!({"source": source, "databaseName": self.name, "ddl": sql});
        self.send_to(&self.name, 0, &message.to_string()).await;
    }

    pub async fn send(&self, partition: i32, value: &str) {
        self.send_to(&self.topic, partition, value).await;
    }

    async fn send_to(&self, topic: &str, partition: i32, value: &str) {
        // A new client knows of partitions and topics that were just made.
        let mut config = self.config.clone();
        config.set("message.max.bytes", MAX_MESSAGE_BYTES);
        let producer: FutureProducer = config.set("enable.idempotence", "true").create().unwrap();
        let record = FutureRecord::<(), _>::to(topic).partition(partition).payload(value);
        producer.send(record, TIMEOUT).await.unwrap();
    }

    pub async fn read_first_message(&self, topic: &str) -> Value {
        let consumer: StreamConsumer = self.config.clone().set("group.id", topic).create().unwrap();
        consumer.assign(&build_offset_list(topic, Offset::Beginning)).unwrap();
        let message = tokio::time::timeout(TIMEOUT, consumer.recv()).await.unwrap().unwrap();
        serde_json::from_slice(message.payload().unwrap()).unwrap()
    }

    /// Keeps a plain consumer in `group`. The topic must have a message, which shows that it has joined.
    pub async fn join_group(&self, group: &str) -> AbortOnDropHandle<()> {
        let mut config = self.config.clone();
        config.set("group.id", group);
        config.set("auto.offset.reset", "earliest");
        config.set("heartbeat.interval.ms", "200");
        let consumer: StreamConsumer = config.create().unwrap();
        consumer.subscribe(&[&self.topic]).unwrap();
        tokio::time::timeout(TIMEOUT, consumer.recv()).await.unwrap().unwrap();
        AbortOnDropHandle::new(tokio::spawn(async move {
            loop {
                _ = consumer.recv().await;
            }
        }))
    }

    pub async fn create_topic(&self, topic: &str, partition_count: i32) {
        let request = NewTopic::new(topic, partition_count, TopicReplication::Fixed(1));
        let request = request.set("max.message.bytes", MAX_MESSAGE_BYTES);
        let results = self
            .admin
            .create_topics([&request], &AdminOptions::new())
            .await
            .unwrap();
        results[0].as_ref().unwrap();
        self.wait_for_partition_count(topic, partition_count as usize).await;
    }

    pub async fn recreate_topic(&self) {
        self.delete_topic().await;
        self.create_topic(&self.topic, 1).await;
    }

    pub async fn delete_topic(&self) {
        let results = self
            .admin
            .delete_topics(&[&self.topic], &AdminOptions::new())
            .await
            .unwrap();
        results[0].as_ref().unwrap();
        self.wait_for_partition_count(&self.topic, 0).await;
    }

    pub async fn grow_topic(&self, partition_count: usize) {
        let request = NewPartitions::new(&self.topic, partition_count);
        let results = self
            .admin
            .create_partitions([&request], &AdminOptions::new())
            .await
            .unwrap();
        results[0].as_ref().unwrap();
        self.wait_for_partition_count(&self.topic, partition_count).await;
    }

    /// Does to partition 0 what retention does.
    pub async fn delete_records_before(&self, offset: i64) {
        let offsets = build_offset_list(&self.topic, Offset::Offset(offset));
        let result = self.admin.delete_records(&offsets, &AdminOptions::new()).await.unwrap();
        result.elements()[0].error().unwrap();
    }

    /// Waits until the replicator's group has an offset for partition 0.
    pub async fn wait_for_committed_offset(&self) {
        let consumer: StreamConsumer = self.config.clone().set("group.id", &self.name).create().unwrap();
        let started = Instant::now();
        loop {
            let committed = consumer.committed_offsets(build_offset_list(&self.topic, Offset::Invalid), TIMEOUT);
            if committed.is_ok_and(|list| matches!(list.elements()[0].offset(), Offset::Offset(_))) {
                return;
            }
            assert!(started.elapsed() < TIMEOUT, "group {} has no offset", self.name);
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    async fn wait_for_partition_count(&self, topic: &str, expected: usize) {
        let started = Instant::now();
        loop {
            let count = {
                let metadata = self.admin.inner().fetch_metadata(None, TIMEOUT).unwrap();
                let matching = metadata.topics().iter().filter(|listed| listed.name() == topic);
                matching.map(|listed| listed.partitions().len()).sum::<usize>()
            };
            if count == expected {
                return;
            }
            assert!(started.elapsed() < TIMEOUT, "{topic} has {count} partitions");
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}

impl Deref for TopicFixture {
    type Target = PipelineFixture<'static>;

    fn deref(&self) -> &Self::Target {
        &self.pipeline
    }
}

impl DerefMut for TopicFixture {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.pipeline
    }
}

fn build_offset_list(topic: &str, offset: Offset) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    list.add_partition_offset(topic, 0, offset).unwrap();
    list
}
