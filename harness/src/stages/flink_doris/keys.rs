//! The connector's options, with their types and defaults.

use std::time::Duration;

use cdcbench_pipeline_config::units::{parse_duration, parse_size};

use crate::input::BadInput;

pub(super) const BATCH_MODE: &str = "sink.enable.batch-mode";
pub(super) const BUFFER_COUNT: &str = "sink.buffer-count";
pub(super) const BUFFER_SIZE: &str = "sink.buffer-size";
pub(super) const ENABLE_DELETE: &str = "sink.enable-delete";
pub(super) const FLUSH_INTERVAL: &str = "sink.buffer-flush.interval";
pub(super) const FLUSH_MAX_BYTES: &str = "sink.buffer-flush.max-bytes";
pub(super) const FLUSH_MAX_ROWS: &str = "sink.buffer-flush.max-rows";
pub(super) const FLUSH_QUEUE_SIZE: &str = "sink.flush.queue-size";
pub(super) const IGNORE_COMMIT_ERROR: &str = "sink.ignore.commit-error";
pub(super) const LABEL_PREFIX: &str = "sink.label-prefix";
pub(super) const TABLE_IDENTIFIER: &str = "table.identifier";
pub(super) const TWO_PHASE_COMMIT: &str = "sink.enable-2pc";
pub(super) const WRITE_MODE: &str = "sink.write-mode";
/// The rest of such a key is the name of a Stream Load header.
pub(super) const HEADER_PREFIX: &str = "sink.properties.";

#[derive(Clone, Copy)]
enum ValueType {
    Flag,
    Count { min: u32 },
    Size { min_bytes: usize },
    Duration { min: Duration },
    Choice(&'static [&'static str]),
}

const ANY_DURATION: ValueType = ValueType::Duration { min: Duration::ZERO };
const WRITE_MODES: ValueType = ValueType::Choice(&["stream_load", "stream_load_batch", "copy", "tvf"]);

/// The options that cannot name a server, each with its type and default.
const PORTABLE_OPTIONS: &[(&str, ValueType, Option<&str>)] = &[
    ("auto-redirect", ValueType::Flag, None),
    ("doris.request.connect.timeout", ANY_DURATION, None),
    ("doris.request.read.timeout", ANY_DURATION, None),
    ("doris.request.retries", ValueType::Count { min: 0 }, None),
    (BATCH_MODE, ValueType::Flag, Some("false")),
    (BUFFER_COUNT, ValueType::Count { min: 2 }, Some("3")),
    (BUFFER_SIZE, ValueType::Size { min_bytes: 1 }, Some("1mb")),
    ("sink.check-interval", ANY_DURATION, None),
    (ENABLE_DELETE, ValueType::Flag, Some("true")),
    (
        FLUSH_INTERVAL,
        ValueType::Duration {
            min: Duration::from_secs(1),
        },
        Some("10s"),
    ),
    (FLUSH_MAX_BYTES, ValueType::Size { min_bytes: 10 << 20 }, Some("100mb")),
    (FLUSH_MAX_ROWS, ValueType::Count { min: 10_000 }, Some("500000")),
    (FLUSH_QUEUE_SIZE, ValueType::Count { min: 1 }, Some("2")),
    ("sink.http-utf8-charset", ValueType::Flag, None),
    (IGNORE_COMMIT_ERROR, ValueType::Flag, Some("false")),
    ("sink.ignore.update-before", ValueType::Flag, None),
    ("sink.max-retries", ValueType::Count { min: 0 }, Some("3")),
    ("sink.parallelism", ValueType::Count { min: 1 }, None),
    ("sink.use-cache", ValueType::Flag, None),
    // Its default depends on the table's model.
    (TWO_PHASE_COMMIT, ValueType::Flag, None),
    (WRITE_MODE, WRITE_MODES, None),
];

/// These identify a server, an account or a client.
const BINDING_OPTIONS: &[&str] = &[
    "benodes",
    "doris.enable.tls",
    "doris.tls.ca-certificate-path",
    "doris.tls.excluded-protocols",
    "doris.tls.skip-hostname-verification",
    "fenodes",
    "jdbc-url",
    "password",
    LABEL_PREFIX,
    "sink.s3.access-key",
    "sink.s3.bucket",
    "sink.s3.endpoint",
    "sink.s3.external-id",
    "sink.s3.path-style-access",
    "sink.s3.prefix",
    "sink.s3.region",
    "sink.s3.role-arn",
    "sink.s3.secret-key",
    TABLE_IDENTIFIER,
    "username",
];

/// A sink accepts these and does not use them.
const READER_OPTIONS: &[&str] = &[
    "doris.batch.size",
    "doris.deserialize.arrow.async",
    "doris.deserialize.queue.size",
    "doris.exec.mem.limit",
    "doris.filter.query",
    "doris.read.field",
    "doris.request.query.timeout",
    "doris.request.tablet.size",
    "doris.thrift.max.message.size",
    "lookup.cache.max-rows",
    "lookup.cache.ttl",
    "lookup.jdbc.async",
    "lookup.jdbc.read.batch.queue-size",
    "lookup.jdbc.read.batch.size",
    "lookup.jdbc.read.thread-size",
    "lookup.max-retries",
    "scan.parallelism",
    "source.changelog.consumer-id",
    "source.changelog.increment-type",
    "source.changelog.offset-table",
    "source.changelog.poll-interval",
    "source.changelog.visible-wait-timeout",
    "source.flight-sql-port",
    "source.scan.mode",
    "source.scan.timestamp",
    "source.use-flight-sql",
    "source.use-old-api",
];

/// The Stream Load headers that say how a body is read and applied.
const PORTABLE_HEADERS: &[&str] = &[
    "column_separator",
    "columns",
    "comment",
    "compress_type",
    "delete",
    "empty_field_as_null",
    "enable_profile",
    "enclose",
    "escape",
    "exec_mem_limit",
    "format",
    "function_column.sequence_col",
    "fuzzy_parse",
    "group_commit",
    "hidden_columns",
    "json_root",
    "jsonpaths",
    "line_delimiter",
    "load_stream_per_node",
    "load_to_single_tablet",
    "max_filter_ratio",
    "memtable_on_sink_node",
    "merge_type",
    "negative",
    "num_as_string",
    "partial_columns",
    "partial_update_new_key_behavior",
    "partitions",
    "read_json_by_line",
    "send_batch_parallelism",
    "skip_lines",
    "strict_mode",
    "strip_outer_array",
    "temporary_partitions",
    "time_zone",
    "timeout",
    "timezone",
    "trim_double_quotes",
    "unique_key_update_mode",
    "where",
];
/// These name a part of the user's cluster.
const BINDING_HEADERS: [&str; 2] = ["cloud_cluster", "compute_group"];
/// The connector sets these for each load, and an option would replace its value.
const MANAGED_HEADERS: [&str; 4] = ["label", "two_phase_commit", "txn_id", "txn_operation"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum KeyKind {
    Portable,
    Binding,
    Reader,
    ManagedHeader,
    UnknownHeader,
    Unknown,
}

pub(super) fn classify_key(key: &str) -> KeyKind {
    match key.strip_prefix(HEADER_PREFIX).map(str::to_lowercase).as_deref() {
        Some(header) if PORTABLE_HEADERS.contains(&header) => KeyKind::Portable,
        Some(header) if BINDING_HEADERS.contains(&header) => KeyKind::Binding,
        Some(header) if MANAGED_HEADERS.contains(&header) => KeyKind::ManagedHeader,
        Some(_) => KeyKind::UnknownHeader,
        None if find_value_type(key).is_some() => KeyKind::Portable,
        None if BINDING_OPTIONS.contains(&key) => KeyKind::Binding,
        None if READER_OPTIONS.contains(&key) => KeyKind::Reader,
        None => KeyKind::Unknown,
    }
}

pub(in crate::stages) fn is_known_option(key: &str) -> bool {
    classify_key(key) != KeyKind::Unknown
}

pub(super) fn is_portable(key: &str) -> bool {
    classify_key(key) == KeyKind::Portable
}

fn find_value_type(key: &str) -> Option<ValueType> {
    let (_, value_type, _) = PORTABLE_OPTIONS.iter().find(|(name, ..)| *name == key)?;
    Some(*value_type)
}

pub(super) fn find_default(key: &str) -> Option<&'static str> {
    let (.., default) = PORTABLE_OPTIONS.iter().find(|(name, ..)| *name == key)?;
    *default
}

pub(super) fn list_defaults() -> impl Iterator<Item = (String, String)> {
    let options = PORTABLE_OPTIONS.iter();
    options.filter_map(|(key, _, default)| Some((key.to_string(), (*default)?.to_owned())))
}

/// Fails if the connector refuses the key or the value.
pub(super) fn check_option(key: &str, value: &str) -> Result<(), BadInput> {
    if classify_key(key) == KeyKind::Unknown {
        return Err(describe_unknown_key(key));
    }
    let value = value.trim();
    match find_value_type(key) {
        Some(value_type) if !value_type.accepts(value) => Err(BadInput(format!(
            "the Doris connector refuses `{key}={value}`; give {}",
            value_type.describe()
        ))),
        _ => Ok(()),
    }
}

fn describe_unknown_key(key: &str) -> BadInput {
    let fix = if key.starts_with("jdbc.") {
        "it loads over HTTP and has no connection pool, so remove the option"
    } else if key.starts_with("request.timeout") {
        "its timeouts are `doris.request.connect.timeout`, `doris.request.read.timeout` and `sink.properties.timeout`"
    } else if key.starts_with("sink.batch.") {
        "batches are set by `sink.enable.batch-mode` and `sink.buffer-flush.*`"
    } else {
        let portable_keys = PORTABLE_OPTIONS.iter().map(|(name, ..)| *name);
        let known_keys = portable_keys.chain(BINDING_OPTIONS.iter().copied());
        return BadInput::unknown("Doris connector option", key, known_keys);
    };
    BadInput(format!("unknown Doris connector option `{key}`; {fix}"))
}

impl ValueType {
    fn accepts(self, value: &str) -> bool {
        let is_one_of = |choices: &[&str]| choices.iter().any(|choice| value.eq_ignore_ascii_case(choice));
        match self {
            Self::Flag => is_one_of(&["true", "false"]),
            Self::Choice(choices) => is_one_of(choices),
            Self::Count { min } => value.parse::<u32>().is_ok_and(|count| count >= min),
            // The connector casts a size to a Java `int`.
            Self::Size { min_bytes } => parse_size(value).is_ok_and(|bytes| (min_bytes..1 << 31).contains(&bytes)),
            Self::Duration { min } => parse_duration(value).is_ok_and(|duration| duration >= min),
        }
    }

    fn describe(self) -> String {
        match self {
            Self::Flag => "true or false".to_owned(),
            Self::Choice(choices) => format!("one of {}", choices.join(", ")),
            Self::Count { min } => format!("a whole number of at least {min}"),
            Self::Size { min_bytes } => format!("a size of at least {min_bytes} bytes and under 2gb"),
            Self::Duration { min } => format!("a duration of at least {}s", min.as_secs()),
        }
    }
}
