//! The options of `sink.type: kafka`.

use cdcbench_pipeline_config::units::{parse_choice, parse_flag};
use cdcbench_pipeline_config::{Block, ParseResult};

use super::kafka_source::parse_topic;
use super::{KafkaClient, MessageFormat, TablePattern};
use crate::kafka::protocol::{STAMP_HEADER, TimestampFormat};

/// Properties of Java's producer that librdkafka lacks, or that a transactional producer decides itself.
const JAVA_PROPERTIES: &[&str] = &[
    "properties.buffer.memory",
    "properties.key.serializer",
    "properties.max.block.ms",
    "properties.max.in.flight.requests.per.connection",
    "properties.max.request.size",
    "properties.retries",
    "properties.value.serializer",
];

#[derive(Debug, Clone)]
pub struct KafkaSink {
    pub client: KafkaClient,
    pub transactional_id: Option<String>,
    /// The topic of every table.
    pub topic: Option<String>,
    /// In file order; the first pattern that matches a target gives its topic.
    pub topic_mapping: Vec<(TablePattern, String)>,
    /// Precedes the table id in the name of any other topic.
    pub topic_prefix: String,
    pub new_topics: NewTopics,
    pub partition_strategy: PartitionStrategy,
    pub key_format: KeyFormat,
    pub key_timestamp_format: TimestampFormat,
    pub value_format: MessageFormat,
    pub value_timestamp_format: TimestampFormat,
    pub includes_schema: bool,
    pub adds_table_headers: bool,
    pub custom_headers: Vec<(String, String)>,
}

/// How missing topics are created. `None` leaves it to the broker.
#[derive(Debug, Clone)]
pub struct NewTopics {
    pub partition_count: Option<i32>,
    pub replication_factor: Option<i32>,
    pub properties: Vec<(String, String)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PartitionStrategy {
    AllToZero,
    HashByKey,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KeyFormat {
    Json,
    Csv,
}

impl KafkaSink {
    pub(super) fn read(block: &mut Block) -> ParseResult<Self> {
        let transactional_id = block.text("properties.transactional.id")?;
        block.ignore(JAVA_PROPERTIES, "the replicator manages batches and retries itself");
        let guarantees = [("exactly-once", ()), ("at-least-once", ()), ("none", ())];
        block.value("sink.delivery-guarantee", |text| parse_choice(text, &guarantees))?;
        let value_format = block
            .value("value.format", parse_value_format)?
            .unwrap_or(MessageFormat::DebeziumJson);
        let includes_schema = block.value("debezium-json.include-schema.enabled", |text| {
            let is_enabled = parse_flag(text)?;
            if is_enabled && value_format != MessageFormat::DebeziumJson {
                return Err("it needs `value.format: debezium-json`".into());
            }
            Ok(is_enabled)
        })?;
        let value_prefix = match value_format {
            MessageFormat::DebeziumJson => "debezium-json.",
            MessageFormat::CanalJson => "canal-json.",
        };
        Ok(Self {
            client: KafkaClient::read(block)?,
            transactional_id,
            topic: block.value("topic", parse_topic)?,
            topic_mapping: block
                .value("sink.tableId-to-topic.mapping", parse_topic_mapping)?
                .unwrap_or_default(),
            topic_prefix: block.value("sink.topic-prefix", parse_topic)?.unwrap_or_default(),
            new_topics: NewTopics::read(block)?,
            partition_strategy: block
                .value("partition.strategy", parse_partition_strategy)?
                .unwrap_or(PartitionStrategy::AllToZero),
            key_format: block.value("key.format", parse_key_format)?.unwrap_or(KeyFormat::Json),
            key_timestamp_format: read_json_options(block, "json.")?,
            value_format,
            value_timestamp_format: read_json_options(block, value_prefix)?,
            includes_schema: includes_schema.unwrap_or(false),
            adds_table_headers: block.flag("sink.add-tableId-to-header-enabled")?.unwrap_or(false),
            custom_headers: block.value("sink.custom-header", parse_headers)?.unwrap_or_default(),
        })
    }

    /// Equal for two files that send a target table to the same topic.
    pub(super) fn describe_topics(&self) -> Vec<String> {
        let format_rule = |(pattern, topic): &(TablePattern, String)| format!("{}:{topic}", pattern.as_str());
        let mut parts = vec![self.client.bootstrap_servers.clone(), self.topic_prefix.clone()];
        parts.extend(self.topic.clone());
        parts.extend(self.topic_mapping.iter().map(format_rule));
        parts
    }
}

impl NewTopics {
    fn read(block: &mut Block) -> ParseResult<Self> {
        Ok(Self {
            partition_count: block.number("sink.topic.partitions", 1..=10_000)?,
            replication_factor: block.number("sink.topic.replication-factor", 1..=100)?,
            properties: block.take_prefixed_texts("sink.topic.properties.")?,
        })
    }
}

/// Reads the options that Flink's JSON formats share.
fn read_json_options(block: &mut Block, prefix: &'static str) -> ParseResult<TimestampFormat> {
    let mut timestamp_format = TimestampFormat::Sql;
    for (name, entry) in block.take_prefixed(prefix) {
        match name.as_str() {
            "timestamp-format.standard" => {
                let formats = [("SQL", TimestampFormat::Sql), ("ISO-8601", TimestampFormat::Iso8601)];
                timestamp_format = block.convert(&entry, |text| parse_choice(text.trim(), &formats))?;
            }
            "encode.ignore-null-fields" => {
                if block.convert(&entry, |text| parse_flag(text.trim()))? {
                    return Err(entry.refusal("every row has all of its columns"));
                }
            }
            "encode.decimal-as-plain-number" => block.note_ignored(&entry, "a decimal never has an exponent"),
            "map-null-key.mode" | "map-null-key.literal" => block.note_ignored(&entry, "no column is a map"),
            _ => return Err(block.describe_unknown_key(&entry, None)),
        }
    }
    Ok(timestamp_format)
}

fn parse_value_format(text: &str) -> Result<MessageFormat, String> {
    let formats = [
        ("debezium-json", MessageFormat::DebeziumJson),
        ("canal-json", MessageFormat::CanalJson),
    ];
    parse_choice(text, &formats)
}

fn parse_key_format(text: &str) -> Result<KeyFormat, String> {
    parse_choice(text, &[("json", KeyFormat::Json), ("csv", KeyFormat::Csv)])
}

fn parse_partition_strategy(text: &str) -> Result<PartitionStrategy, String> {
    let strategies = [
        ("all-to-zero", PartitionStrategy::AllToZero),
        ("hash-by-key", PartitionStrategy::HashByKey),
    ];
    parse_choice(text, &strategies)
}

fn parse_topic_mapping(text: &str) -> Result<Vec<(TablePattern, String)>, String> {
    let parse_rule = |rule: &str| {
        let (pattern, topic) = rule
            .rsplit_once(':')
            .ok_or("expected tables:topic, with semicolons between such pairs")?;
        Ok((TablePattern::parse(pattern.trim())?, parse_topic(topic.trim())?))
    };
    text.split_terminator(';').map(parse_rule).collect()
}

/// Flink CDC's manual separates the pairs with commas, and its code with semicolons.
fn parse_headers(text: &str) -> Result<Vec<(String, String)>, String> {
    let is_comma_separated = !text.contains(';') && text.matches(':').count() > 1;
    let separator = if is_comma_separated { ',' } else { ';' };
    let parse_pair = |pair: &str| {
        let (name, value) = pair
            .split_once(':')
            .ok_or("expected name:value, with semicolons between such pairs")?;
        if name.trim().starts_with(STAMP_HEADER) {
            return Err(format!(
                "names that start with `{STAMP_HEADER}` are the replicator's own"
            ));
        }
        Ok((name.trim().to_owned(), value.trim().to_owned()))
    };
    text.split_terminator(separator).map(parse_pair).collect()
}
