//! The `sink` block, and the options in it that every sink has.

use std::path::PathBuf;
use std::time::Duration;

use cdcbench_pipeline_config::keys::SinkType;
use cdcbench_pipeline_config::units::{parse_duration, parse_size};
use cdcbench_pipeline_config::{Block, ParseResult};

use super::kafka_source::parse_topic;
use super::{DorisSink, KafkaSink};

#[derive(Debug, Clone)]
pub struct Sink {
    pub destination: Destination,
    /// False under `sink.enable-delete: false`: deleted rows stay in Doris.
    pub applies_deletes: bool,
    /// The shortest time between two loads of one table. May be zero.
    pub flush_interval: Duration,
    pub max_rows: usize,
    pub max_bytes: usize,
    pub load_rate: LoadRate,
    /// Rows that the sink cannot hold go here, instead of stopping the pipeline.
    pub dead_letter_file: Option<PathBuf>,
    /// Like `dead_letter_file`, on the brokers of a Kafka source.
    pub dead_letter_topic: Option<String>,
    /// Names this source server among several whose replicators feed the same tables.
    pub shard_name: Option<String>,
    /// No key is in two shards, so a merged table needs no shard column.
    pub shards_are_disjoint: bool,
}

#[derive(Debug, Clone)]
pub enum Destination {
    Doris(Box<DorisSink>),
    Kafka(Box<KafkaSink>),
}

/// The most loads a second, across all tables.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LoadRate {
    pub small: u32,
    pub large: u32,
}

impl LoadRate {
    /// A small load costs Doris little but overhead. Large ones are what a backlog over many tables is made of.
    pub const DEFAULT: Self = Self { small: 50, large: 250 };

    pub const fn flat(per_second: u32) -> Self {
        Self {
            small: per_second,
            large: per_second,
        }
    }
}

struct LoadDefaults {
    flush_interval: Duration,
    max_rows: usize,
    max_bytes: usize,
    load_rate: LoadRate,
}

const DORIS_DEFAULTS: LoadDefaults = LoadDefaults {
    flush_interval: Duration::from_secs(1),
    max_rows: 500_000,
    max_bytes: 24 << 20,
    load_rate: LoadRate::DEFAULT,
};

/// A Kafka transaction is cheap, and consumers see nothing of one until it ends.
const KAFKA_DEFAULTS: LoadDefaults = LoadDefaults {
    flush_interval: Duration::from_millis(20),
    max_rows: 20_000,
    max_bytes: 4 << 20,
    load_rate: LoadRate::flat(2000),
};

impl Sink {
    pub fn keeps_dead_letters(&self) -> bool {
        self.dead_letter_file.is_some() || self.dead_letter_topic.is_some()
    }

    pub fn get_doris(&self) -> Option<&DorisSink> {
        match &self.destination {
            Destination::Doris(doris) => Some(doris),
            Destination::Kafka(_) => None,
        }
    }

    pub fn get_kafka(&self) -> Option<&KafkaSink> {
        match &self.destination {
            Destination::Kafka(kafka) => Some(kafka),
            Destination::Doris(_) => None,
        }
    }

    pub(super) fn read(mut block: Block) -> ParseResult<Self> {
        let sink = match block.required("type", SinkType::parse)? {
            SinkType::Doris => {
                let destination = Destination::Doris(Box::new(DorisSink::read(&mut block)?));
                Self {
                    applies_deletes: block.flag("sink.enable-delete")?.unwrap_or(true),
                    dead_letter_topic: block.value("sink.dead-letter-topic", parse_topic)?,
                    ..Self::read_shared_options(&mut block, destination, &DORIS_DEFAULTS)?
                }
            }
            SinkType::Kafka => {
                let destination = Destination::Kafka(Box::new(KafkaSink::read(&mut block)?));
                Self::read_shared_options(&mut block, destination, &KAFKA_DEFAULTS)?
            }
        };
        block.take("name");
        block.finish()?;
        Ok(sink)
    }

    fn read_shared_options(block: &mut Block, destination: Destination, defaults: &LoadDefaults) -> ParseResult<Self> {
        Ok(Self {
            destination,
            applies_deletes: true,
            flush_interval: block
                .value("sink.buffer-flush.interval", parse_duration)?
                .unwrap_or(defaults.flush_interval),
            max_rows: block
                .number("sink.buffer-flush.max-rows", 1..=i32::MAX as usize)?
                .unwrap_or(defaults.max_rows),
            max_bytes: block
                .value("sink.buffer-flush.max-bytes", parse_size)?
                .unwrap_or(defaults.max_bytes),
            load_rate: block
                .number("sink.max-loads-per-second", 1..=100_000)?
                .map_or(defaults.load_rate, LoadRate::flat),
            dead_letter_file: block.text("sink.dead-letter-file")?.map(PathBuf::from),
            dead_letter_topic: None,
            shard_name: block.text("sink.shard-name")?,
            shards_are_disjoint: block.flag("sink.shards-are-disjoint")?.unwrap_or(false),
        })
    }
}
