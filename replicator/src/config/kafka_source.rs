//! The options of `source.type: kafka`.

use std::time::Duration;

use cdcbench_pipeline_config::units::{parse_choice, parse_duration, parse_size, parse_time_zone, split_items};
use cdcbench_pipeline_config::{Block, ParseError, ParseResult};
use fancy_regex::Regex;
use jiff::tz::TimeZone;

use super::declared_columns::DeclaredTable;
use super::kafka_client::KafkaClient;
use super::pass_through;
use super::pattern::TablePattern;

const DEFAULT_DISCOVERY_INTERVAL: Duration = Duration::from_secs(1);
const MIN_DISCOVERY_INTERVAL: Duration = Duration::from_millis(10);
const DEFAULT_MAX_MESSAGE_BYTES: usize = 64 << 20;

#[derive(Debug, Clone)]
pub struct KafkaSource {
    pub client: KafkaClient,
    pub group_id: String,
    pub topics: Topics,
    pub discovery_interval: Duration,
    pub max_message_bytes: usize,
    pub format: MessageFormat,
    /// `schema.columns.*`, in file order. The first entry that matches a table applies.
    pub declared_tables: Vec<DeclaredTable>,
    /// What a string means in a decimal column of a Debezium message without a schema.
    pub decimal_mode: Option<DecimalMode>,
    /// The zone in which Canal writes TIMESTAMP values.
    pub server_time_zone: Option<TimeZone>,
    pub tinyint1_as_boolean: bool,
    /// The first part of table ids, under `table-id.include-database`.
    pub id_database: Option<String>,
    pub second_snapshot: SecondSnapshot,
    pub accepted_risks: Vec<Risk>,
}

#[derive(Debug, Clone)]
pub enum Topics {
    Names(Vec<String>),
    Pattern(Regex),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MessageFormat {
    DebeziumJson,
    CanalJson,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DecimalMode {
    /// Base64 of the unscaled value.
    Precise,
    Digits,
}

/// What a snapshot means for a table that already has rows. A message does not say whether it covers the whole table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SecondSnapshot {
    Stop,
    Upsert,
    Replace,
}

/// A case in which the topic cannot support a guarantee. Each is a stop unless `scan.accept` lists it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Risk {
    /// A change that may be a repeat is applied, so a row can go back until the producer has caught up.
    Repeats,
    /// Rows that Doris already has keep their values, or get NULL, where a schema change has altered them.
    UnknownValues,
    /// Doris keeps or lacks the rows that came or went with no messages.
    MissedRows,
    /// Foreign keys are taken to change no row that the topics leave out.
    Cascades,
    /// Positions of another log are taken as newer than all before them.
    LogSwitch,
}

impl Topics {
    pub fn matches(&self, topic: &str) -> bool {
        match self {
            Self::Names(names) => names.iter().any(|name| name == topic),
            // Kafka's own topics start with two underscores.
            Self::Pattern(pattern) => !topic.starts_with("__") && pattern.is_match(topic).unwrap_or(true),
        }
    }

    /// Equal for equal options.
    pub fn describe(&self) -> String {
        match self {
            Self::Names(names) => names.join(";"),
            Self::Pattern(pattern) => pattern.as_str().to_owned(),
        }
    }

    fn read(block: &mut Block) -> ParseResult<Self> {
        let names = block.value("topic", |text| {
            split_items(&text.replace(';', ",")).map(parse_topic).collect()
        })?;
        let pattern = block.value("topic-pattern", |text| {
            // Alone first: an unbalanced `a)|(b` would compile inside the anchoring group.
            let anchored = Regex::new(text).and_then(|_| Regex::new(&format!("^(?:{text})$")));
            anchored.map_err(|error| error.to_string())
        })?;
        match (names.filter(|names: &Vec<String>| !names.is_empty()), pattern) {
            (Some(names), None) => Ok(Self::Names(names)),
            (None, Some(pattern)) => Ok(Self::Pattern(pattern)),
            _ => Err(ParseError::at(
                block.line,
                "`source` needs exactly one of `topic` and `topic-pattern`",
            )),
        }
    }
}

impl KafkaSource {
    pub fn accepts(&self, risk: Risk) -> bool {
        self.accepted_risks.contains(&risk)
    }

    pub(super) fn read(block: &mut Block, tables: &TablePattern) -> ParseResult<Self> {
        let group_id = block.text("properties.group.id")?;
        let snapshot_modes = [
            ("stop", SecondSnapshot::Stop),
            ("upsert", SecondSnapshot::Upsert),
            ("replace", SecondSnapshot::Replace),
        ];
        let decimal_modes = [
            ("precise", DecimalMode::Precise),
            ("string", DecimalMode::Digits),
            ("double", DecimalMode::Digits),
        ];
        read_flink_format_options(block)?;
        Ok(Self {
            group_id: block.require("properties.group.id", group_id)?,
            client: KafkaClient::read(block)?,
            topics: Topics::read(block)?,
            discovery_interval: block
                .value("scan.topic-partition-discovery.interval", parse_discovery_interval)?
                .unwrap_or(DEFAULT_DISCOVERY_INTERVAL),
            max_message_bytes: block
                .value("scan.message.max-bytes", parse_size)?
                .unwrap_or(DEFAULT_MAX_MESSAGE_BYTES),
            format: read_format(block)?,
            declared_tables: DeclaredTable::read_all(block)?,
            decimal_mode: block.value("debezium-json.decimal.handling.mode", |text| {
                parse_choice(text, &decimal_modes)
            })?,
            server_time_zone: block.value("server-time-zone", parse_time_zone)?,
            tinyint1_as_boolean: block.flag("treat-tinyint1-as-boolean.enabled")?.unwrap_or(false),
            id_database: read_id_database(block, tables)?,
            second_snapshot: block
                .value("scan.second-snapshot", |text| parse_choice(text, &snapshot_modes))?
                .unwrap_or(SecondSnapshot::Stop),
            accepted_risks: block.value("scan.accept", parse_risks)?.unwrap_or_default(),
        })
    }
}

pub(super) fn parse_topic(text: &str) -> Result<String, String> {
    let has_valid_characters = text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    if has_valid_characters && (1..=249).contains(&text.len()) {
        return Ok(text.to_owned());
    }
    Err("a topic's name has up to 249 letters, digits, dots, underscores and hyphens".into())
}

fn parse_discovery_interval(text: &str) -> Result<Duration, String> {
    let interval = parse_duration(text)?;
    if interval < MIN_DISCOVERY_INTERVAL {
        return Err("it must be at least 10ms; without discovery, the rows of new partitions would be lost".into());
    }
    Ok(interval)
}

fn parse_risks(text: &str) -> Result<Vec<Risk>, String> {
    let risks = [
        ("repeats", Risk::Repeats),
        ("unknown-values", Risk::UnknownValues),
        ("missed-rows", Risk::MissedRows),
        ("cascades", Risk::Cascades),
        ("log-switch", Risk::LogSwitch),
    ];
    split_items(text).map(|name| parse_choice(name, &risks)).collect()
}

fn read_format(block: &mut Block) -> ParseResult<MessageFormat> {
    let formats = [
        ("debezium-json", MessageFormat::DebeziumJson),
        ("canal-json", MessageFormat::CanalJson),
    ];
    let value_format = block.value("value.format", |text| parse_choice(text, &formats))?;
    let format = block.value("format", |text| parse_choice(text, &formats))?;
    block.require("value.format", value_format.or(format))
}

fn read_flink_format_options(block: &mut Block) -> ParseResult<()> {
    block.ignore(
        &["debezium-json.schema-include", "value.debezium-json.schema-include"],
        "each message shows whether it has a schema",
    );
    block.ignore(&["heartbeat.interval"], "the brokers are polled continuously");
    for key in ["debezium-json.ignore-parse-errors", "canal-json.ignore-parse-errors"] {
        if let Some(entry) = block.take(key) {
            let reason = "it loses rows silently; set `sink.dead-letter-file` instead";
            pass_through::only(block, &entry, &["false"], reason)?;
        }
    }
    Ok(())
}

fn read_id_database(block: &mut Block, tables: &TablePattern) -> ParseResult<Option<String>> {
    if block.flag("table-id.include-database")? != Some(true) {
        return Ok(None);
    }
    let database = tables.database().map_err(|cause| {
        ParseError::at(
            block.line,
            format!("`table-id.include-database` needs `tables`: {cause}"),
        )
    })?;
    Ok(Some(database))
}
