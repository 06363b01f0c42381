//! The pipeline file: Flink CDC's YAML as precise types.
//!
//! Every option is used, listed in [`Pipeline::ignored`], or refused by name.

mod declared_columns;
mod doris_sink;
mod kafka_client;
mod kafka_sink;
mod kafka_source;
mod pass_through;
mod pattern;
mod route;
mod schema_change;
mod sink;
mod source;
#[cfg(test)]
mod tests;
mod tls;
mod transform;

use std::path::Path;

use cdcbench_pipeline_config::units::{parse_choice, parse_time_zone};
pub use cdcbench_pipeline_config::variables::Variables;
use cdcbench_pipeline_config::variables::read_environment;
use cdcbench_pipeline_config::{
    Block, FLINK_ONLY, ParseError, ParseResult, Reader, Sections, parse_document, read_file,
};
pub use cdcbench_pipeline_config::{ConfigError, IgnoredOption, MAX_FILE_BYTES};
use jiff::Timestamp;
use jiff::tz::TimeZone;

pub use self::declared_columns::{DeclaredColumn, DeclaredTable};
pub use self::doris_sink::DorisSink;
pub use self::kafka_client::KafkaClient;
pub use self::kafka_sink::{KafkaSink, KeyFormat, NewTopics, PartitionStrategy};
pub use self::kafka_source::{DecimalMode, KafkaSource, MessageFormat, Risk, SecondSnapshot, Topics};
pub use self::pattern::{Selection, TablePattern, UnmatchedEntry};
pub use self::route::{Routes, Target};
pub use self::schema_change::{Behavior, ChangeKind, SchemaChanges};
pub use self::sink::{Destination, LoadRate, Sink};
pub use self::source::{Engine, Metadata, MySql, Offset, Postgres, Server, Source, Startup};
pub use self::transform::{Sql, Transform};

#[derive(Debug, Clone)]
pub struct Pipeline {
    pub name: Option<String>,
    pub source: Source,
    pub sink: Sink,
    pub routes: Routes,
    /// In file order; the first rule that matches a table applies.
    pub transforms: Vec<Transform>,
    pub schema_changes: SchemaChanges,
    /// The zone whose wall clock instants are stored in. UTC unless the file says otherwise.
    pub time_zone: TimeZone,
    /// `parallelism`, when the file gives it.
    pub parallelism: Option<usize>,
    /// Options that were accepted and have no effect here, in file order.
    pub ignored: Vec<IgnoredOption>,
}

impl Pipeline {
    /// Reads the file, taking `${NAME}` from the process environment.
    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        Self::parse(&read_file(path)?, path, &read_environment)
    }

    /// Parses the text of a pipeline file. `file` only names it in errors.
    pub fn parse(text: &str, file: &Path, variables: Variables) -> Result<Self, ConfigError> {
        Self::from_text(text, &Reader::new(variables)).map_err(|error| error.with_file(file))
    }

    fn from_text<'a>(text: &str, reader: &'a Reader<'a>) -> ParseResult<Self> {
        let sections = Sections::split(reader, parse_document(text)?)?;
        let Sections {
            source: mut source_block,
            sink: mut sink_block,
            pipeline: mut settings,
            routes,
            transforms,
        } = sections;

        let schema_changes = SchemaChanges::read(&mut settings, &mut source_block, &mut sink_block)?;
        source_block.ignore(&["scan.incremental.snapshot.metadata.release.enabled"], FLINK_ONLY);
        let source_line = source_block.line;
        let source = Source::read(source_block)?;
        let sink_line = sink_block.line;
        let sink = Sink::read(sink_block)?;
        check_dead_letter_topic(&sink, &source.engine).map_err(|message| ParseError::at(sink_line, message))?;
        let routes = Routes::read(routes, &mut settings, &source.engine)?;
        let transforms = transforms
            .into_iter()
            .map(Transform::read)
            .collect::<ParseResult<Vec<_>>>()?;
        if matches!(source.engine, Engine::MySql(_)) {
            check_two_part_ids(&source.tables, source_line, &transforms)?;
        }
        let name = settings.text("name")?;
        let parallelism = settings.number("parallelism", 1..=1024)?;
        let time_zone = match sink.destination {
            Destination::Doris(_) => settings.value("local-time-zone", parse_time_zone)?,
            Destination::Kafka(_) => {
                check_kafka_sink(&source.engine, &schema_changes)
                    .map_err(|message| ParseError::at(sink_line, message))?;
                check_zone_for_kafka(&mut settings, &transforms)?;
                None
            }
        };
        finish_settings(settings, &source.startup)?;

        let ignored = reader.take_ignored();
        Ok(Self {
            name,
            source,
            sink,
            routes,
            transforms,
            schema_changes,
            time_zone: time_zone.unwrap_or(TimeZone::UTC),
            parallelism,
            ignored,
        })
    }

    /// Equal for two files that send a source row to the same Doris tables or topics.
    pub fn describe_destination(&self) -> String {
        let servers = match &self.sink.destination {
            Destination::Doris(doris) => {
                let mut frontends: Vec<_> = doris.frontends.iter().map(ToString::to_string).collect();
                frontends.sort();
                frontends
            }
            Destination::Kafka(kafka) => kafka.describe_topics(),
        };
        let filters: Vec<_> = self
            .transforms
            .iter()
            .filter_map(|rule| Some(&rule.filter.as_ref()?.text))
            .collect();
        serde_json::json!([servers, self.routes.describe(), filters, self.sink.shard_name]).to_string()
    }

    /// The rule that applies to a table; `namespace` is a MySQL database or a PostgreSQL schema.
    pub fn transform_for(&self, namespace: &str, table: &str) -> Option<&Transform> {
        self.transforms
            .iter()
            .find(|rule| rule.tables.matches(namespace, table))
    }
}

fn check_dead_letter_topic(sink: &Sink, engine: &Engine) -> Result<(), &'static str> {
    let Some(topic) = &sink.dead_letter_topic else {
        return Ok(());
    };
    match engine {
        _ if sink.dead_letter_file.is_some() => {
            Err("give only one of `sink.dead-letter-file` and `sink.dead-letter-topic`")
        }
        Engine::Kafka(kafka) if kafka.topics.matches(topic) => {
            Err("`sink.dead-letter-topic` is among the topics that the source reads")
        }
        Engine::Kafka(_) => Ok(()),
        _ => Err("`sink.dead-letter-topic` needs `type: kafka` in the source, whose brokers it uses"),
    }
}

fn check_kafka_sink(engine: &Engine, schema_changes: &SchemaChanges) -> Result<(), &'static str> {
    if matches!(engine, Engine::Kafka(_)) {
        return Err("a Kafka sink needs a database as its source");
    }
    if schema_changes.skips(ChangeKind::AddColumn) {
        return Err(
            "a Kafka sink sends every column of a row, so it cannot ignore added ones; allow `add.column` \
                    with a `schema.change.behavior` other than `ignore`, and name the columns in a `projection`",
        );
    }
    Ok(())
}

/// Messages have instants in UTC, and a wall time of another zone may stand for two.
fn check_zone_for_kafka(settings: &mut Block, transforms: &[Transform]) -> ParseResult<()> {
    let Some(entry) = settings.take("local-time-zone").filter(|entry| !entry.is_null()) else {
        return Ok(());
    };
    let zone = settings.convert(&entry, |text| parse_time_zone(text.trim()))?;
    let is_utc = zone.to_offset(Timestamp::MIN).is_zero() && zone.following(Timestamp::MIN).next().is_none();
    if transforms.is_empty() {
        settings.note_ignored(&entry, "a Kafka sink writes instants in UTC");
    } else if !is_utc {
        return Err(entry.refusal("with a Kafka sink, transform rules see instants in UTC"));
    }
    Ok(())
}

fn check_two_part_ids(tables: &Selection, source_line: usize, transforms: &[Transform]) -> ParseResult<()> {
    let source_patterns = [(&tables.include, source_line), (&tables.exclude, source_line)];
    let transform_patterns = transforms.iter().map(|rule| (&rule.tables, rule.line));
    for (pattern, line) in source_patterns.into_iter().chain(transform_patterns) {
        pattern
            .check_two_part_ids()
            .map_err(|message| ParseError::at(line, message))?;
    }
    Ok(())
}

fn finish_settings(mut settings: Block, startup: &Startup) -> ParseResult<()> {
    settings.value("execution.runtime-mode", |mode| {
        let batch = parse_choice(mode, &[("STREAMING", false), ("BATCH", true)])?;
        if batch && *startup != Startup::Snapshot {
            return Err("it needs `scan.startup.mode: snapshot` in the source".into());
        }
        Ok(())
    })?;
    settings.refuse(
        &["user-defined-function", "model"],
        "it names Java classes, which only Flink can run",
    )?;
    settings.ignore(
        &[
            "operator.uid.prefix",
            "schema.operator.uid",
            "schema-operator.rpc-timeout",
        ],
        FLINK_ONLY,
    );
    settings.finish_leniently()
}
