//! The table of keys: which section has each option, and the type of its value.

use ValueType::{Choice, Connection, Count, Definitions, Duration, Flag, List, Size, Text};

/// A top-level key of a pipeline file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    Pipeline,
    Source,
    Sink,
    Route,
    Transform,
}

/// The family of a source's `type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Connector {
    Mysql,
    Postgres,
    /// Topics that hold another database's changes.
    Kafka,
}

/// A sink's `type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SinkType {
    Doris,
    Kafka,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueType {
    /// Text that identifies the user's own server, account or replication client.
    Connection,
    Text,
    Flag,
    Count,
    Duration,
    Size,
    Choice(&'static [&'static str]),
    List,
    /// Definitions of Java classes, as a map or a list of maps.
    Definitions,
}

impl Connector {
    /// The `type` by which Flink CDC knows it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Mysql => "mysql",
            Self::Postgres => "postgres",
            Self::Kafka => "kafka",
        }
    }

    /// Parses a source's `type`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let types = [
            ("mysql", Self::Mysql),
            ("mariadb", Self::Mysql),
            ("postgres", Self::Postgres),
            ("postgresql", Self::Postgres),
            ("kafka", Self::Kafka),
        ];
        crate::units::parse_choice(text, &types)
    }
}

impl SinkType {
    pub fn name(self) -> &'static str {
        match self {
            Self::Doris => "doris",
            Self::Kafka => "kafka",
        }
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        crate::units::parse_choice(text, &[Self::Doris, Self::Kafka].map(|sink| (sink.name(), sink)))
    }

    /// The type of `key`, or `None` if this sink has no such key.
    pub fn get_value_type(self, key: &str) -> Option<ValueType> {
        find_value_type(self.list_options(), key)
    }

    /// A name that ends in a dot stands for every key with that prefix.
    pub fn list_keys(self) -> impl Iterator<Item = &'static str> {
        self.list_options().map(|(name, _)| name)
    }

    fn list_options(self) -> impl Iterator<Item = (&'static str, ValueType)> {
        let tables: &[KeyTable] = match self {
            Self::Doris => &[ANY_SINK, DORIS, REFERENCE_SINK, REFERENCE_DORIS],
            Self::Kafka => &[ANY_SINK, KAFKA_SINK, REFERENCE_SINK, REFERENCE_KAFKA_SINK],
        };
        tables.iter().copied().flatten().copied()
    }
}

impl Section {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pipeline => "pipeline",
            Self::Source => "source",
            Self::Sink => "sink",
            Self::Route => "route",
            Self::Transform => "transform",
        }
    }

    /// The type of `key`, or `None` if it is unknown. Without a `connector`, the keys of all connectors are known.
    pub fn get_value_type(self, key: &str, connector: Option<Connector>) -> Option<ValueType> {
        find_value_type(self.list_options(connector), key)
    }

    /// A name that ends in a dot stands for every key with that prefix.
    pub fn list_keys(self, connector: Option<Connector>) -> impl Iterator<Item = &'static str> {
        self.list_options(connector).map(|(name, _)| name)
    }

    /// The keys that the reference replicator has and Flink CDC does not.
    pub fn list_reference_keys(self) -> impl Iterator<Item = &'static str> {
        let tables: &[KeyTable] = match self {
            Self::Sink => &[REFERENCE_SINK, REFERENCE_DORIS, REFERENCE_KAFKA_SINK],
            Self::Transform => &[REFERENCE_TRANSFORM],
            Self::Pipeline | Self::Source | Self::Route => &[],
        };
        tables.iter().copied().flatten().map(|(name, _)| *name)
    }

    fn list_options(self, connector: Option<Connector>) -> impl Iterator<Item = (&'static str, ValueType)> {
        let tables: &[KeyTable] = match (self, connector) {
            (Self::Pipeline, _) => &[PIPELINE],
            (Self::Source, None) => &[ANY_DATABASE, MYSQL, POSTGRES, KAFKA],
            (Self::Source, Some(Connector::Mysql)) => &[ANY_DATABASE, MYSQL],
            (Self::Source, Some(Connector::Postgres)) => &[ANY_DATABASE, POSTGRES],
            (Self::Source, Some(Connector::Kafka)) => &[KAFKA],
            (Self::Sink, _) => &[
                ANY_SINK,
                DORIS,
                KAFKA_SINK,
                REFERENCE_SINK,
                REFERENCE_DORIS,
                REFERENCE_KAFKA_SINK,
            ],
            (Self::Route, _) => &[ROUTE],
            (Self::Transform, _) => &[TRANSFORM, REFERENCE_TRANSFORM],
        };
        tables.iter().copied().flatten().copied()
    }
}

fn find_value_type(mut options: impl Iterator<Item = (&'static str, ValueType)>, key: &str) -> Option<ValueType> {
    let (_, value_type) = options.find(|(name, _)| matches_key(name, key))?;
    Some(value_type)
}

fn matches_key(name: &str, key: &str) -> bool {
    let is_prefix = name.ends_with('.');
    if is_prefix {
        key.len() > name.len() && key.starts_with(name)
    } else {
        key == name
    }
}

type KeyTable = &'static [(&'static str, ValueType)];

const PIPELINE: KeyTable = &[
    ("name", Text),
    ("parallelism", Count),
    (
        "schema.change.behavior",
        Choice(&["lenient", "evolve", "try_evolve", "ignore", "exception"]),
    ),
    ("route-mode", Choice(&["ALL_MATCH", "FIRST_MATCH"])),
    ("local-time-zone", Text),
    ("execution.runtime-mode", Choice(&["STREAMING", "BATCH"])),
    ("operator.uid.prefix", Text),
    ("schema.operator.uid", Text),
    ("schema-operator.rpc-timeout", Duration),
    ("sink.partitioning.strategy", Text),
    ("transform.decimal.precision.mode", Text),
    ("transform.async-execution.enabled", Flag),
    ("transform.async-execution.timeout", Duration),
    ("transform.async-execution.capacity", Count),
    ("transform.async-execution.worker-threads", Count),
    ("user-defined-function", Definitions),
    ("model", Definitions),
];

const STARTUP_MODES: &[&str] = &[
    "initial",
    "snapshot",
    "latest-offset",
    "earliest-offset",
    "specific-offset",
    "timestamp",
    "committed-offset",
];

const ANY_DATABASE: KeyTable = &[
    ("type", Choice(&["mysql", "mariadb", "postgres", "postgresql"])),
    ("name", Text),
    ("hostname", Connection),
    ("port", Connection),
    ("username", Connection),
    ("password", Connection),
    ("server-time-zone", Connection),
    ("tables", Text),
    ("tables.exclude", Text),
    ("connect.timeout", Duration),
    ("connect.max-retries", Count),
    ("connection.pool.size", Count),
    ("heartbeat.interval", Duration),
    ("metadata.list", Text),
    ("schema-change.enabled", Flag),
    ("scan.startup.mode", Choice(STARTUP_MODES)),
    ("scan.snapshot.fetch.size", Count),
    ("scan.incremental.snapshot.chunk.size", Count),
    ("scan.incremental.snapshot.chunk.key-column", Text),
    ("scan.incremental.snapshot.backfill.skip", Flag),
    ("scan.incremental.snapshot.unbounded-chunk-first.enabled", Flag),
    ("scan.incremental.close-idle-reader.enabled", Flag),
    ("scan.newly-added-table.enabled", Flag),
    ("chunk-meta.group.size", Count),
    ("chunk-key.even-distribution.factor.upper-bound", Text),
    ("chunk-key.even-distribution.factor.lower-bound", Text),
    ("debezium.", Text),
    ("jdbc.properties.", Text),
];

const MYSQL: KeyTable = &[
    ("server-id", Connection),
    ("scan.startup.specific-offset.file", Text),
    ("scan.startup.specific-offset.pos", Count),
    ("scan.startup.specific-offset.gtid-set", Text),
    ("scan.startup.specific-offset.skip-events", Count),
    ("scan.startup.specific-offset.skip-rows", Count),
    ("scan.startup.timestamp-millis", Count),
    ("scan.incremental.snapshot.metadata.release.enabled", Flag),
    ("scan.binlog.newly-added-table.enabled", Flag),
    ("scan.parse.online.schema.changes.enabled", Flag),
    ("include-comments.enabled", Flag),
    ("treat-tinyint1-as-boolean.enabled", Flag),
    ("use.legacy.json.format", Flag),
];

const POSTGRES: KeyTable = &[
    ("slot.name", Connection),
    ("decoding.plugin.name", Text),
    ("table-id.include-database", Flag),
    ("scan.pre-epoch-timestamp.wall-clock-conversion.enabled", Flag),
    ("scan.lsn-commit.checkpoints-num-delay", Count),
];

/// A key comes before any prefix that also matches it.
const KAFKA: KeyTable = &[
    ("type", Choice(&["kafka"])),
    ("name", Text),
    ("topic", Connection),
    ("topic-pattern", Connection),
    ("properties.bootstrap.servers", Connection),
    ("properties.group.id", Connection),
    ("properties.security.protocol", Connection),
    ("properties.sasl.", Connection),
    ("properties.ssl.", Connection),
    ("properties.", Text),
    ("value.format", Choice(MESSAGE_FORMATS)),
    ("format", Choice(MESSAGE_FORMATS)),
    ("debezium-json.", Text),
    ("value.debezium-json.", Text),
    ("canal-json.", Text),
    ("schema.columns.", Text),
    ("server-time-zone", Connection),
    ("tables", Text),
    ("tables.exclude", Text),
    ("table-id.include-database", Flag),
    ("treat-tinyint1-as-boolean.enabled", Flag),
    ("heartbeat.interval", Duration),
    ("metadata.list", Text),
    ("schema-change.enabled", Flag),
    (
        "scan.startup.mode",
        Choice(&["earliest-offset", "latest-offset", "group-offsets", "timestamp"]),
    ),
    ("scan.startup.timestamp-millis", Count),
    ("scan.topic-partition-discovery.interval", Duration),
    ("scan.message.max-bytes", Size),
    ("scan.second-snapshot", Choice(&["stop", "upsert", "replace"])),
    ("scan.accept", Text),
];

const MESSAGE_FORMATS: &[&str] = &["debezium-json", "canal-json"];

const REFERENCE_SINK: KeyTable = &[
    ("sink.shard-name", Text),
    ("sink.shards-are-disjoint", Flag),
    ("sink.dead-letter-file", Text),
    ("sink.max-loads-per-second", Text),
];

const REFERENCE_DORIS: KeyTable = &[
    ("sink.dead-letter-topic", Text),
    ("sink.max-string-bytes", Text),
    ("sink.allow-sequence-column", Flag),
];

const REFERENCE_KAFKA_SINK: KeyTable = &[
    ("sink.topic-prefix", Connection),
    ("sink.topic.partitions", Count),
    ("sink.topic.replication-factor", Connection),
    ("sink.topic.properties.", Text),
];

const ANY_SINK: KeyTable = &[
    ("type", Choice(&["doris", "kafka"])),
    ("name", Text),
    ("include.schema.changes", List),
    ("exclude.schema.changes", List),
    ("sink.buffer-flush.interval", Duration),
    ("sink.buffer-flush.max-rows", Count),
    ("sink.buffer-flush.max-bytes", Size),
];

/// A key comes before any prefix that also matches it.
const KAFKA_SINK: KeyTable = &[
    ("topic", Connection),
    ("sink.tableId-to-topic.mapping", Connection),
    ("properties.bootstrap.servers", Connection),
    ("properties.transactional.id", Connection),
    ("properties.security.protocol", Connection),
    ("properties.sasl.", Connection),
    ("properties.ssl.", Connection),
    ("properties.", Text),
    ("partition.strategy", Choice(&["all-to-zero", "hash-by-key"])),
    ("key.format", Choice(&["json", "csv"])),
    ("value.format", Choice(MESSAGE_FORMATS)),
    ("sink.add-tableId-to-header-enabled", Flag),
    ("sink.custom-header", Text),
    (
        "sink.delivery-guarantee",
        Choice(&["exactly-once", "at-least-once", "none"]),
    ),
    ("debezium-json.include-schema.enabled", Flag),
    ("debezium-json.", Text),
    ("canal-json.", Text),
    ("json.", Text),
];

const DORIS: KeyTable = &[
    ("fenodes", Connection),
    ("benodes", Connection),
    ("jdbc-url", Connection),
    ("username", Connection),
    ("password", Connection),
    ("sink.label-prefix", Connection),
    ("doris.enable.tls", Connection),
    ("doris.tls.ca-certificate-path", Connection),
    ("doris.tls.skip-hostname-verification", Connection),
    ("doris.tls.excluded-protocols", Connection),
    ("existing-table.schema-expansion.mode", Text),
    ("auto-redirect", Flag),
    ("charset-encoding", Text),
    ("sink.enable-2pc", Flag),
    ("sink.enable-delete", Flag),
    ("sink.enable.batch-mode", Flag),
    ("sink.flush.queue-size", Count),
    ("sink.buffer-size", Size),
    ("sink.buffer-count", Count),
    ("sink.max-retries", Count),
    ("sink.check-interval", Text),
    ("sink.ignore.update-before", Flag),
    ("sink.use-cache", Flag),
    ("sink.properties.", Text),
    ("table.create.buckets", Count),
    ("table.create.properties.", Text),
    ("table.create.auto-partition.properties.", Text),
];

const ROUTE: KeyTable = &[
    ("source-table", Text),
    ("sink-table", Text),
    ("replace-symbol", Text),
    ("description", Text),
];

const TRANSFORM: KeyTable = &[
    ("source-table", Text),
    ("projection", Text),
    ("filter", Text),
    ("primary-keys", Text),
    ("partition-keys", Text),
    ("table-options", Text),
    ("table-options.delimiter", Text),
    ("converter-after-transform", Text),
    ("description", Text),
];

const REFERENCE_TRANSFORM: KeyTable = &[("primary-keys-are-unique", Flag)];
