//! The options of the source connectors: Flink CDC 3.7's for SQL, and Kafka's.

use super::table::FlinkTable;
use crate::engine::Engine;
use crate::input::BadInput;
use crate::stages::flink::Connector;

pub(super) const DATABASE_KEY: &str = "database-name";
pub(super) const SCHEMA_KEY: &str = "schema-name";
pub(super) const TABLE_KEY: &str = "table-name";
pub(super) const SERVER_ID_KEY: &str = "server-id";
pub(super) const STARTUP_MODE_KEY: &str = "scan.startup.mode";
pub(super) const PLUGIN_KEY: &str = "decoding.plugin.name";
pub(super) const DISCOVERY_INTERVAL_KEY: &str = "scan.topic-partition-discovery.interval";
/// A topic may not exist until its table has a row. If a discovery takes longer than this, the connector assigns its
/// partitions twice and reads them again.
pub(super) const DISCOVERY_INTERVAL: &str = "10s";

/// These identify a server, an account, a client, a position or the tables. A name that ends with a dot is a prefix.
const DATABASE_BINDINGS: &[&str] = &["hostname", "port", "username", "password", DATABASE_KEY, TABLE_KEY];
const MYSQL_BINDINGS: &[&str] = &[
    SERVER_ID_KEY,
    "server-time-zone",
    "scan.startup.specific-offset.",
    "scan.startup.timestamp-millis",
];
const POSTGRES_BINDINGS: &[&str] = &[SCHEMA_KEY, "slot.name", "debezium.slot.name", "debezium.publication."];
const KAFKA_BINDINGS: &[&str] = &[
    "topic",
    "topic-pattern",
    "properties.bootstrap.servers",
    "properties.client.id.prefix",
    "properties.group.id",
    "properties.sasl.",
    "properties.security.",
    "properties.ssl.",
    "scan.startup.specific-offsets",
    "scan.startup.timestamp-millis",
    "canal-json.database.include",
];

const DATABASE_OPTIONS: &[&str] = &[
    "chunk-key.even-distribution.factor.lower-bound",
    "chunk-key.even-distribution.factor.upper-bound",
    "chunk-meta.group.size",
    "connect.max-retries",
    "connect.timeout",
    "connection.pool.size",
    "scan.incremental.close-idle-reader.enabled",
    "scan.incremental.snapshot.backfill.skip",
    "scan.incremental.snapshot.chunk.key-column",
    "scan.incremental.snapshot.chunk.size",
    "scan.incremental.snapshot.enabled",
    "scan.incremental.snapshot.metadata.release.enabled",
    "scan.incremental.snapshot.unbounded-chunk-first.enabled",
    "scan.newly-added-table.enabled",
    "scan.read-changelog-as-append-only.enabled",
    "scan.snapshot.fetch.size",
    STARTUP_MODE_KEY,
];
const MYSQL_OPTIONS: &[&str] = &[
    "heartbeat.interval",
    "scan.parse.online.schema.changes.enabled",
    "use.legacy.json.format",
];
const POSTGRES_OPTIONS: &[&str] = &[
    "changelog-mode",
    PLUGIN_KEY,
    "heartbeat.interval.ms",
    "scan.include-partitioned-tables.enabled",
    "scan.lsn-commit.checkpoints-num-delay",
    "scan.pre-epoch-timestamp.wall-clock-conversion.enabled",
];
const KAFKA_OPTIONS: &[&str] = &[
    "canal-json.ignore-parse-errors",
    "canal-json.table.include",
    "canal-json.timestamp-format.standard",
    "debezium-json.ignore-parse-errors",
    "debezium-json.schema-include",
    "debezium-json.timestamp-format.standard",
    "format",
    "properties.auto.offset.reset",
    "properties.isolation.level",
    "scan.parallelism",
    STARTUP_MODE_KEY,
    DISCOVERY_INTERVAL_KEY,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SourceKind {
    MysqlCdc,
    PostgresCdc,
    Kafka,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum OptionKind {
    /// The run has its own value.
    Binding,
    /// It means the same on the run's servers.
    Portable,
    /// It is passed to Debezium or to a client library, and may name a server.
    Property,
}

impl SourceKind {
    pub const ALL: [Self; 3] = [Self::MysqlCdc, Self::PostgresCdc, Self::Kafka];

    pub fn parse(connector: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.get_name() == connector)
    }

    /// The connector that reads `engine` itself.
    pub fn from_engine(engine: Engine) -> Self {
        if engine.has_nested_schemas() {
            Self::PostgresCdc
        } else {
            Self::MysqlCdc
        }
    }

    pub fn get_name(self) -> &'static str {
        match self {
            Self::MysqlCdc => "mysql-cdc",
            Self::PostgresCdc => "postgres-cdc",
            Self::Kafka => "kafka",
        }
    }

    pub fn get_connector(self) -> Connector {
        match self {
            Self::MysqlCdc => Connector::MysqlCdc,
            Self::PostgresCdc => Connector::PostgresCdc,
            Self::Kafka => Connector::Kafka,
        }
    }

    /// Fails if the connector would reject `key`.
    pub fn classify_option(self, key: &str) -> Result<OptionKind, BadInput> {
        let (bindings, options, property_prefixes) = match self {
            Self::MysqlCdc => (
                [DATABASE_BINDINGS, MYSQL_BINDINGS].concat(),
                [DATABASE_OPTIONS, MYSQL_OPTIONS].concat(),
                &["debezium.", "jdbc.properties."][..],
            ),
            Self::PostgresCdc => (
                [DATABASE_BINDINGS, POSTGRES_BINDINGS].concat(),
                [DATABASE_OPTIONS, POSTGRES_OPTIONS].concat(),
                &["debezium."][..],
            ),
            Self::Kafka => (KAFKA_BINDINGS.to_vec(), KAFKA_OPTIONS.to_vec(), &["properties."][..]),
        };
        let name = key.strip_prefix("value.").filter(|_| self == Self::Kafka);
        let name = name.unwrap_or(key);
        let is_match = |known: &&str| name == *known || (known.ends_with('.') && name.starts_with(known));
        if bindings.iter().any(is_match) {
            Ok(OptionKind::Binding)
        } else if options.iter().any(is_match) {
            Ok(OptionKind::Portable)
        } else if property_prefixes.iter().any(is_match) {
            Ok(OptionKind::Property)
        } else {
            let subject = format!("{} option", self.get_name());
            Err(BadInput::unknown(&subject, key, bindings.into_iter().chain(options)))
        }
    }
}

/// Regular expressions for the whole names of the tables that a source reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct TablePattern {
    /// For a database, or a PostgreSQL schema.
    pub schema: String,
    pub table: String,
}

impl FlinkTable {
    /// An option of a Kafka table's value format, which may have the prefix `value.`.
    pub fn get_format_option(&self, key: &str) -> Option<&str> {
        self.get_option(key)
            .or_else(|| self.get_option(&format!("value.{key}")))
    }

    /// `None` if its options do not say which source tables it reads.
    pub fn find_table_pattern(&self) -> Option<TablePattern> {
        let (schema, table) = match self.get_source_kind()? {
            SourceKind::MysqlCdc => (self.get_option(DATABASE_KEY)?, self.get_option(TABLE_KEY)?),
            SourceKind::PostgresCdc => (self.get_option(SCHEMA_KEY)?, self.get_option(TABLE_KEY)?),
            SourceKind::Kafka => self.find_canal_filter().or_else(|| self.split_debezium_topic())?,
        };
        let strip_anchors = |pattern: &str| pattern.trim_start_matches('^').trim_end_matches('$').to_owned();
        Some(TablePattern {
            schema: strip_anchors(schema),
            table: strip_anchors(table),
        })
    }

    fn find_canal_filter(&self) -> Option<(&str, &str)> {
        let database = self.get_format_option("canal-json.database.include");
        database.zip(self.get_format_option("canal-json.table.include"))
    }

    /// Debezium names a topic `PREFIX.DATABASE.TABLE`.
    fn split_debezium_topic(&self) -> Option<(&str, &str)> {
        let is_debezium = self.get_format_option("format") == Some("debezium-json");
        let names = match (self.get_option("topic"), self.get_option("topic-pattern")) {
            (Some(topic), _) if !topic.contains(';') => Vec::from_iter(topic.split('.')),
            (_, Some(pattern)) => Vec::from_iter(pattern.split(r"\.")),
            _ => return None,
        };
        match names[..] {
            [_, schema, table] if is_debezium => Some((schema, table)),
            _ => None,
        }
    }

    /// The first and the last of its `server-id` range.
    pub fn find_server_ids(&self) -> Option<(u32, u32)> {
        let range = self.get_option(SERVER_ID_KEY)?;
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        first.trim().parse().ok().zip(last.trim().parse().ok())
    }
}

/// Whether `pattern` matches the whole of `name`. An invalid pattern matches nothing.
pub(super) fn matches_name(pattern: &str, name: &str) -> bool {
    let regex = fancy_regex::Regex::new(&format!("(?i)^(?:{pattern})$"));
    regex.is_ok_and(|regex| regex.is_match(name).unwrap_or(false))
}

/// A pattern for exactly these names.
pub(super) fn format_alternatives(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let escape = |name: &str| regex::escape(name).replace(',', r"\x2C");
    let patterns = indexmap::IndexSet::<String>::from_iter(names.into_iter().map(|name| escape(name.as_ref())));
    match Vec::from_iter(patterns).as_slice() {
        [pattern] => pattern.clone(),
        patterns => format!("({})", patterns.join("|")),
    }
}
