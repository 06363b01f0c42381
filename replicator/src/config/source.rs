//! The `source` block.

use std::time::Duration;

use cdcbench_connection::{self as connection, Address, Endpoint, Tls};
use cdcbench_pipeline_config::keys::Connector;
use cdcbench_pipeline_config::units::{parse_choice, parse_duration, parse_number, split_items};
use cdcbench_pipeline_config::{Block, FLINK_ONLY, ParseError, ParseResult};
use jiff::Timestamp;
use secrecy::SecretString;

use super::kafka_source::KafkaSource;
use super::pass_through;
use super::pattern::{Selection, TablePattern};
use super::tls::read_source_tls;

const MYSQL_PORT: u16 = 3306;
const POSTGRES_PORT: u16 = 5432;
const DEFAULT_HEARTBEAT_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Debug, Clone)]
pub struct Source {
    pub engine: Engine,
    pub tables: Selection,
    pub startup: Startup,
    /// `metadata.list`: further columns that transforms may name.
    pub metadata: Vec<Metadata>,
    /// Rows in one snapshot chunk, when the file gives it.
    pub chunk_rows: Option<u64>,
    /// `connection.pool.size`: the most connections that copy tables at once, when the file gives it.
    pub max_connections: Option<usize>,
}

#[derive(Debug, Clone)]
pub struct Server {
    pub host: String,
    pub port: u16,
    pub username: String,
    pub password: SecretString,
    pub tls: Tls,
    pub connect_timeout: Duration,
    /// How often an idle source must show that it is alive. Never zero.
    pub heartbeat: Duration,
}

#[derive(Debug, Clone)]
pub enum Engine {
    /// MariaDB or MySQL; the server says which.
    MySql(MySql),
    Postgres(Postgres),
    Kafka(KafkaSource),
}

#[derive(Debug, Clone)]
pub struct MySql {
    pub server: Server,
    /// `server-id`, or the first of its range.
    pub server_id: Option<u32>,
    /// Off unless the file asks for it, because it turns 5 into true.
    pub tinyint1_as_boolean: bool,
}

#[derive(Debug, Clone)]
pub struct Postgres {
    pub server: Server,
    pub database: String,
    pub slot: String,
    /// `debezium.publication.name`; by default the slot's name.
    pub publication: String,
    /// False under `debezium.publication.autocreate.mode: disabled`.
    pub manages_publication: bool,
    /// Routes see `database.schema.table` rather than `schema.table`.
    pub ids_include_database: bool,
}

/// Where a pipeline with no saved state begins.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Startup {
    /// Copy the tables, then follow the log.
    Initial,
    /// Copy the tables, then stop.
    Snapshot,
    Latest,
    /// MySQL and Kafka.
    Earliest,
    /// MySQL only.
    Specific(Offset),
    /// MySQL and Kafka.
    Timestamp(Timestamp),
    /// Where PostgreSQL's existing slot stands, or Kafka's consumer group.
    Committed,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Offset {
    File { name: String, position: u64 },
    GtidSet(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Metadata {
    OpTs,
    TableName,
    DatabaseName,
    SchemaName,
}

impl Source {
    /// What identifies the source in the signature of a Doris table.
    pub fn describe_address(&self) -> String {
        match &self.engine {
            Engine::MySql(MySql { server, .. }) | Engine::Postgres(Postgres { server, .. }) => {
                format!("{}:{}", server.host, server.port)
            }
            Engine::Kafka(kafka) => kafka.client.bootstrap_servers.clone(),
        }
    }

    /// How often an idle source shows that it is alive.
    pub fn get_heartbeat_interval(&self) -> Duration {
        self.engine
            .get_server()
            .map_or(DEFAULT_HEARTBEAT_INTERVAL, |server| server.heartbeat)
    }

    pub(super) fn read(mut block: Block) -> ParseResult<Self> {
        let connector = block.required("type", Connector::parse)?;
        let (include, engine) = match connector {
            Connector::Mysql => {
                let options = MySql::read(&mut block)?;
                (block.required("tables", TablePattern::parse)?, Engine::MySql(options))
            }
            Connector::Postgres => {
                let server = Server::read(&mut block, POSTGRES_PORT)?;
                let (database, include) = block.required("tables", |text| {
                    let include = TablePattern::parse(text)?;
                    Ok((include.database()?, include))
                })?;
                (include, Engine::Postgres(Postgres::read(&mut block, server, database)?))
            }
            Connector::Kafka => {
                let include = block
                    .value("tables", TablePattern::parse)?
                    .unwrap_or_else(TablePattern::match_all);
                let options = KafkaSource::read(&mut block, &include)?;
                (include, Engine::Kafka(options))
            }
        };
        let optional_pattern = |text: &str| {
            if text.is_empty() {
                Ok(TablePattern::default())
            } else {
                TablePattern::parse(text)
            }
        };
        let exclude = block.value("tables.exclude", optional_pattern)?.unwrap_or_default();
        let mut source = Self {
            engine,
            tables: Selection { include, exclude },
            startup: Startup::read(&mut block, connector)?,
            metadata: block.value("metadata.list", metadata)?.unwrap_or_default(),
            chunk_rows: None,
            max_connections: None,
        };
        block.take("name");
        if connector != Connector::Kafka {
            source.chunk_rows = block.number("scan.incremental.snapshot.chunk.size", 1..=u64::from(u32::MAX))?;
            source.max_connections = block.number("connection.pool.size", 1..=10_000)?;
            ignore_the_rest(&mut block)?;
        }
        block.finish()?;
        Ok(source)
    }
}

impl Engine {
    /// `None` for Kafka.
    pub fn get_server(&self) -> Option<&Server> {
        match self {
            Self::MySql(MySql { server, .. }) | Self::Postgres(Postgres { server, .. }) => Some(server),
            Self::Kafka(_) => None,
        }
    }

    /// The first part of table ids, if they have three.
    pub fn get_id_database(&self) -> Option<&str> {
        match self {
            Self::MySql(_) => None,
            Self::Postgres(postgres) => postgres.ids_include_database.then_some(&postgres.database),
            Self::Kafka(kafka) => kafka.id_database.as_deref(),
        }
    }
}

fn ignore_the_rest(block: &mut Block) -> ParseResult<()> {
    block.ignore(
        &["connect.max-retries"],
        "a lost connection is retried until it is back",
    );
    block.ignore(
        &["server-time-zone"],
        "instants are read in UTC, whatever the server's zone",
    );
    block.ignore(
        &["scan.incremental.snapshot.backfill.skip"],
        "copied rows are always reconciled with the log",
    );
    block.ignore(
        &[
            "scan.newly-added-table.enabled",
            "scan.binlog.newly-added-table.enabled",
        ],
        "new tables that match are always copied and followed",
    );
    block.ignore(
        &[
            "scan.incremental.snapshot.chunk.key-column",
            "scan.incremental.snapshot.unbounded-chunk-first.enabled",
            "scan.snapshot.fetch.size",
            "chunk-key.even-distribution.factor.upper-bound",
            "chunk-key.even-distribution.factor.lower-bound",
        ],
        "the replicator plans its own chunks",
    );
    block.ignore(
        &["chunk-meta.group.size", "scan.incremental.close-idle-reader.enabled"],
        FLINK_ONLY,
    );
    pass_through::jdbc(block)?;
    pass_through::debezium(block)
}

impl Server {
    pub fn to_endpoint(&self, engine: connection::Engine) -> Endpoint {
        Endpoint {
            engine,
            address: Address {
                host: self.host.clone(),
                port: self.port,
            },
            user: self.username.clone(),
            password: Some(self.password.clone()),
            database: None,
            tls: self.tls.clone(),
        }
    }

    fn read(block: &mut Block, default_port: u16) -> ParseResult<Self> {
        let positive = |duration: &Duration| !duration.is_zero();
        let username = block.text("username")?;
        Ok(Self {
            host: block.required("hostname", host)?,
            port: block.number("port", 1..=u16::MAX)?.unwrap_or(default_port),
            username: block.require("username", username)?,
            password: block.password()?,
            tls: read_source_tls(block)?,
            connect_timeout: block
                .value("connect.timeout", parse_duration)?
                .filter(positive)
                .unwrap_or(Duration::from_secs(30)),
            heartbeat: block
                .value("heartbeat.interval", parse_duration)?
                .filter(positive)
                .unwrap_or(DEFAULT_HEARTBEAT_INTERVAL),
        })
    }
}

fn host(text: &str) -> Result<String, String> {
    let bare = text.trim_start_matches('[').trim_end_matches(']');
    let is_name = !bare.is_empty() && bare.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    if is_name || bare.parse::<std::net::IpAddr>().is_ok() {
        return Ok(bare.to_owned());
    }
    Err("expected a host name or address alone; the port goes in `port`".into())
}

impl MySql {
    fn read(block: &mut Block) -> ParseResult<Self> {
        let first_of_range = |text: &str| {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            let first = parse_number(first.trim(), 1..=u32::MAX)?;
            parse_number(last.trim(), first..=u32::MAX).map(|_| first)
        };
        block.ignore(&["use.legacy.json.format"], "it only changes the spacing of JSON text");
        block.ignore(&["include-comments.enabled"], "comments are not copied");
        block.ignore(
            &["scan.parse.online.schema.changes.enabled"],
            "shadow-table swaps are always followed",
        );
        Ok(Self {
            server: Server::read(block, MYSQL_PORT)?,
            server_id: block.value("server-id", first_of_range)?,
            tinyint1_as_boolean: block.flag("treat-tinyint1-as-boolean.enabled")?.unwrap_or(false),
        })
    }
}

impl Postgres {
    fn read(block: &mut Block, server: Server, database: String) -> ParseResult<Self> {
        let slot = block.required("slot.name", |text| {
            let allowed = text
                .bytes()
                .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
            let valid = allowed && (1..=63).contains(&text.len());
            valid
                .then(|| text.to_owned())
                .ok_or_else(|| "use up to 63 lower-case letters, digits and underscores".into())
        })?;
        let autocreate =
            |text: &str| parse_choice(text, &[("filtered", true), ("all_tables", true), ("disabled", false)]);
        block.value("decoding.plugin.name", |text| parse_choice(text, &[("pgoutput", ())]))?;
        block.ignore(&["scan.lsn-commit.checkpoints-num-delay"], FLINK_ONLY);
        Ok(Self {
            server,
            database,
            publication: block.text("debezium.publication.name")?.unwrap_or_else(|| slot.clone()),
            slot,
            manages_publication: block
                .value("debezium.publication.autocreate.mode", autocreate)?
                .unwrap_or(true),
            ids_include_database: block.flag("table-id.include-database")?.unwrap_or(false),
        })
    }
}

impl Startup {
    fn read(block: &mut Block, connector: Connector) -> ParseResult<Self> {
        let mut modes = vec![("latest-offset", Ok(Self::Latest))];
        match connector {
            Connector::Postgres => modes.push(("committed-offset", Ok(Self::Committed))),
            Connector::Kafka => modes.push(("group-offsets", Ok(Self::Committed))),
            Connector::Mysql => {
                let missing = "it needs `scan.startup.specific-offset.gtid-set`, or `.file` and `.pos`";
                modes.push((
                    "specific-offset",
                    Offset::read(block)?.map(Self::Specific).ok_or(missing),
                ));
            }
        }
        if connector != Connector::Postgres {
            let timestamp = block
                .value("scan.startup.timestamp-millis", parse_timestamp)?
                .map(Self::Timestamp);
            modes.push(("earliest-offset", Ok(Self::Earliest)));
            modes.push(("timestamp", timestamp.ok_or("it needs `scan.startup.timestamp-millis`")));
        }
        let mut default = Self::Earliest;
        if connector != Connector::Kafka {
            modes.splice(..0, [("initial", Ok(Self::Initial)), ("snapshot", Ok(Self::Snapshot))]);
            default = Self::Initial;
        }
        let mode = block.value("scan.startup.mode", |text| Ok(parse_choice(text, &modes)??))?;
        Ok(mode.unwrap_or(default))
    }
}

fn parse_timestamp(text: &str) -> Result<Timestamp, String> {
    let millis = parse_number(text, 0..=Timestamp::MAX.as_millisecond())?;
    Timestamp::from_millisecond(millis).map_err(|error| error.to_string())
}

impl Offset {
    fn read(block: &mut Block) -> ParseResult<Option<Self>> {
        for key in [
            "scan.startup.specific-offset.skip-events",
            "scan.startup.specific-offset.skip-rows",
        ] {
            if let Some(entry) = block.take(key) {
                pass_through::only(block, &entry, &["0"], "reading starts at a whole transaction")?;
            }
        }
        let name = block.text("scan.startup.specific-offset.file")?;
        let position = block.number("scan.startup.specific-offset.pos", 0..=u64::MAX)?;
        match (block.text("scan.startup.specific-offset.gtid-set")?, name, position) {
            (Some(set), ..) => Ok(Some(Self::GtidSet(set))),
            (None, Some(name), Some(position)) => Ok(Some(Self::File { name, position })),
            (None, None, None) => Ok(None),
            _ => Err(ParseError::at(
                block.line,
                "`scan.startup.specific-offset.file` and `.pos` must be given together",
            )),
        }
    }
}

fn metadata(text: &str) -> Result<Vec<Metadata>, String> {
    let names = [
        ("op_ts", Metadata::OpTs),
        ("table_name", Metadata::TableName),
        ("database_name", Metadata::DatabaseName),
        ("schema_name", Metadata::SchemaName),
    ];
    split_items(text).map(|name| parse_choice(name, &names)).collect()
}
