//! The `sink` block of a capture stage, which writes to the run's topics in place of Doris.

use std::path::Path;

use cdcbench_pipeline_config::keys::SinkType;

use super::Document;
use super::keys::Block;
use crate::input::BadInput;
use crate::model::{KafkaClient, KafkaLink, MessageFeature, MessageFormat};
use crate::stages::KafkaOutput;

pub(super) const PARTITIONS_KEY: &str = "sink.topic.partitions";
const SCHEMAS_KEY: &str = "debezium-json.include-schema.enabled";
const FORMAT_KEY: &str = "value.format";
/// An update holds its row twice, and Kafka's limit is 1 MiB.
const MAX_MESSAGE_BYTES: u32 = 64 << 20;

/// Whether `path` is a pipeline file with a Kafka sink.
pub(in crate::stages) fn has_kafka_sink(path: &Path) -> bool {
    Document::read(path).is_ok_and(|document| document.writes_kafka())
}

impl Document {
    /// Whether it is a capture stage's.
    pub fn writes_kafka(&self) -> bool {
        self.sink_type == SinkType::Kafka
    }

    /// Makes it the file of a capture stage.
    pub(super) fn produce_to_kafka(&mut self) {
        self.sink_type = SinkType::Kafka;
        if self.is_users() {
            let mut keys = Vec::from_iter(self.file.sink.keys().cloned());
            keys.retain(|key| SinkType::Kafka.get_value_type(key).is_none());
            for key in keys {
                self.remove_option(Block::Sink, &key, "the apply stage loads Doris");
            }
            self.put(Block::Sink, "type", SinkType::Kafka.name());
            return;
        }
        self.file.pipeline.shift_remove("schema.change.behavior");
        self.file.sink.clear();
        self.put(Block::Sink, "type", SinkType::Kafka.name());
        self.put(Block::Sink, "partition.strategy", "hash-by-key");
        self.put(
            Block::Sink,
            "sink.topic.properties.max.message.bytes",
            MAX_MESSAGE_BYTES,
        );
    }

    pub(super) fn request_features(&mut self, features: &[MessageFeature]) {
        if features.contains(&MessageFeature::Schemas) && self.writes_kafka() && !self.is_users() {
            self.put(Block::Sink, SCHEMAS_KEY, true);
        }
    }

    pub(super) fn describe_output(&self) -> KafkaOutput {
        let is_canal = self.has_effective_value(FORMAT_KEY, MessageFormat::CanalJson.get_name());
        let routes = self.file.route.iter().flatten();
        let routed_databases = routes.filter_map(|route| route.sink_table.trim().rsplit('.').nth(1));
        let has_schemas = self
            .get(SCHEMAS_KEY)
            .is_some_and(|flag| flag.eq_ignore_ascii_case("true"));
        let features = [
            if has_schemas {
                MessageFeature::Schemas
            } else {
                MessageFeature::NoSchemas
            },
            MessageFeature::PlainDecimals,
            MessageFeature::TextTemporals,
            MessageFeature::OneRowPerMessage,
        ];
        KafkaOutput {
            features: features.into(),
            format: if is_canal {
                MessageFormat::CanalJson
            } else {
                MessageFormat::DebeziumJson
            },
            partition_count: self.get(PARTITIONS_KEY).and_then(|count| count.parse().ok()),
            routed_databases: routed_databases.map(str::to_owned).collect(),
        }
    }

    pub(super) fn connect_kafka_sink(&mut self, kafka: &KafkaLink) -> Result<(), BadInput> {
        self.connect_kafka_client(Block::Sink, kafka, KafkaClient::Capture);
        self.put(Block::Sink, "properties.transactional.id", kafka.build_name("capture"));
        self.put(Block::Sink, FORMAT_KEY, kafka.format.get_name());
        self.put(Block::Sink, "sink.topic-prefix", format!("{}.", kafka.prefix));
        self.put(Block::Sink, "sink.topic.replication-factor", kafka.replication_factor);
        let partition_count = kafka.partition_count.to_string();
        self.impose(PARTITIONS_KEY, &partition_count, "`kafka.partitions` gives it")
    }
}
