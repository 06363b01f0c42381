//! The `source` block of an apply stage, which reads the run's topics in place of the database.
//!
//! The document keeps the connector of that database, since its tables have the same names in the topics.

use cdcbench_pipeline_config::keys::{Connector, Section};

use super::Document;
use super::keys::Block;
use crate::engine::Engine;
use crate::input::BadInput;
use crate::model::{KAFKA_PASSWORD_VARIABLE, KafkaClient, KafkaLink};

const STARTUP_MODE: &str = "scan.startup.mode";
const DEAD_LETTER_TOPIC: &str = "sink.dead-letter-topic";
const COLUMNS_PREFIX: &str = "schema.columns.";
const DISCOVERY_INTERVAL: &str = "scan.topic-partition-discovery.interval";

impl Document {
    /// Makes it the file of an apply stage whose topics hold the changes of `source`.
    pub(super) fn consume_from_kafka(&mut self, source: Engine) {
        self.reads_kafka = true;
        if !self.is_users() {
            // A capture stage creates each topic at its first row, which must not wait to be discovered.
            self.put(Block::Source, DISCOVERY_INTERVAL, "100ms");
        }
        if self.connector == Connector::Kafka {
            self.connector = source.into();
        }
    }

    /// Leaves only the options that a Kafka source has.
    pub(super) fn drop_database_options(&mut self) {
        const REASON: &str = "the capture stage reads the database";
        if self.has_effective_value(STARTUP_MODE, "initial") {
            self.remove_option(Block::Source, STARTUP_MODE, REASON);
        } else if !self.is_requested(STARTUP_MODE) && !self.has_effective_value(STARTUP_MODE, "earliest-offset") {
            self.remove_option(
                Block::Source,
                STARTUP_MODE,
                "the run's topics are read from their start",
            );
        }
        let keys = Vec::from_iter(self.file.source.keys().cloned());
        for key in keys {
            if Section::Source.get_value_type(&key, Some(Connector::Kafka)).is_none() {
                self.remove_option(Block::Source, &key, REASON);
            }
        }
    }

    /// Applies `rewrite` to the pattern that ends each key of declared columns.
    pub(super) fn move_declared_columns(
        &mut self,
        mut rewrite: impl FnMut(&str) -> Result<String, BadInput>,
    ) -> Result<(), BadInput> {
        for (mut key, value) in std::mem::take(&mut self.file.source) {
            if let Some(pattern) = key.strip_prefix(COLUMNS_PREFIX) {
                key = format!("{COLUMNS_PREFIX}{}", rewrite(pattern)?);
            }
            self.file.source.insert(key, value);
        }
        Ok(())
    }

    pub(super) fn connect_kafka_source(&mut self, kafka: &KafkaLink, source_time_zone: &str) {
        self.put(Block::Source, "type", Connector::Kafka.name());
        self.connect_kafka_client(Block::Source, kafka, KafkaClient::Apply);
        self.put(Block::Source, "properties.group.id", kafka.get_group_id());
        self.put(Block::Source, "topic-pattern", kafka.get_topic_pattern());
        self.put(Block::Source, "server-time-zone", source_time_zone);
        self.remove_option(Block::Source, "format", "the capture stage decides `value.format`");
        self.put(Block::Source, "value.format", kafka.format.get_name());
        if self.get(DEAD_LETTER_TOPIC).is_some() {
            self.put(Block::Sink, DEAD_LETTER_TOPIC, kafka.get_dead_letter_topic());
        }
    }

    /// Gives `block` the brokers and their security settings.
    pub(super) fn connect_kafka_client(&mut self, block: Block, kafka: &KafkaLink, client: KafkaClient) {
        let bootstrap_servers = kafka.format_bootstrap_servers(client);
        self.put(block, "properties.bootstrap.servers", bootstrap_servers);
        for (key, value) in kafka.security.list_client_properties() {
            self.put(block, &format!("properties.{key}"), value);
        }
        if kafka.security.sasl.is_some() {
            let reference = format!("${{{KAFKA_PASSWORD_VARIABLE}}}");
            self.put(block, "properties.sasl.password", reference);
        }
    }
}
