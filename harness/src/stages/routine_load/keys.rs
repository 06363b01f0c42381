//! The properties of a job, their limits in Doris, and which of them a run can set.

use super::NAME;
use crate::input::BadInput;

pub(super) const INTERVAL_KEY: &str = "max_batch_interval";
pub(super) const DEFAULT_INTERVAL_SECONDS: u32 = 60;
pub(super) const TIME_ZONE_KEY: &str = "timezone";
pub(super) const BROKERS_KEY: &str = "kafka_broker_list";
pub(super) const TOPIC_KEY: &str = "kafka_topic";
pub(super) const PARTITIONS_KEY: &str = "kafka_partitions";
pub(super) const OFFSETS_KEY: &str = "kafka_offsets";
pub(super) const START_KEY: &str = "property.kafka_default_offsets";
/// Doris accepts it without the prefix too, and then ignores it.
pub(super) const IGNORED_START_KEY: &str = "kafka_default_offsets";
pub(super) const GROUP_KEY: &str = "property.group.id";
pub(super) const OFFSET_BEGINNING: &str = "OFFSET_BEGINNING";
pub(super) const OFFSET_END: &str = "OFFSET_END";
/// It stands for the `WITH` clause of the default jobs.
pub(super) const MERGE_TYPE_KEY: &str = "merge_type";
/// Starts a property that Doris passes to librdkafka.
pub(super) const CLIENT_PREFIX: &str = "property.";

#[derive(Clone, Copy)]
enum Limit {
    AtLeast(i64),
    Between(i64, i64),
    Ratio,
    OneOf(&'static [&'static str]),
}

const FLAG: Limit = Limit::OneOf(&["true", "false"]);

/// The properties that `--set` takes.
const SETTINGS: [(&str, Limit); 15] = [
    ("desired_concurrent_number", Limit::AtLeast(1)),
    ("exec_mem_limit", Limit::AtLeast(0)),
    (INTERVAL_KEY, Limit::Between(1, i32::MAX as i64)),
    ("max_batch_rows", Limit::AtLeast(200_000)),
    ("max_batch_size", Limit::Between(100 << 20, 10 << 30)),
    ("max_error_number", Limit::AtLeast(0)),
    ("max_filter_ratio", Limit::Ratio),
    ("num_as_string", FLAG),
    ("send_batch_parallelism", Limit::AtLeast(1)),
    ("strict_mode", FLAG),
    (MERGE_TYPE_KEY, Limit::OneOf(&["MERGE", "APPEND"])),
    (START_KEY, Limit::OneOf(&[OFFSET_BEGINNING])),
    ("property.fetch.min.bytes", Limit::Between(1, 100_000_000)),
    ("property.max.partition.fetch.bytes", Limit::Between(1, 1_000_000_000)),
    (
        "property.isolation.level",
        Limit::OneOf(&["read_committed", "read_uncommitted"]),
    ),
];

/// The other job properties that name nothing outside the statement.
const FORMAT_KEYS: [&str; 13] = [
    "empty_field_as_null",
    "enclose",
    "escape",
    "format",
    "fuzzy_parse",
    "json_root",
    "jsonpaths",
    "load_to_single_tablet",
    "partial_columns",
    "partial_update_new_key_behavior",
    "strip_outer_array",
    TIME_ZONE_KEY,
    "unique_key_update_mode",
];

const SOURCE_KEYS: [&str; 9] = [
    BROKERS_KEY,
    TOPIC_KEY,
    PARTITIONS_KEY,
    OFFSETS_KEY,
    IGNORED_START_KEY,
    "kafka_table_name_location",
    "kafka_table_name_format",
    "kafka_text_table_name_field_index",
    "kafka_text_table_name_field_delimiter",
];

impl Limit {
    /// The error follows "must be".
    fn check_value(self, value: &str) -> Result<(), String> {
        let is_integer_in = |min, max| value.parse::<i64>().is_ok_and(|number| (min..=max).contains(&number));
        let (is_valid, expectation) = match self {
            Self::AtLeast(min) => (is_integer_in(min, i64::MAX), format!("an integer of at least {min}")),
            Self::Between(min, max) => (is_integer_in(min, max), format!("an integer from {min} to {max}")),
            Self::Ratio => (
                value.parse::<f64>().is_ok_and(|ratio| (0.0..=1.0).contains(&ratio)),
                "a number from 0 to 1".to_owned(),
            ),
            Self::OneOf(choices) => (
                choices.iter().any(|choice| choice.eq_ignore_ascii_case(value)),
                format!("`{}`", choices.join("` or `")),
            ),
        };
        if is_valid { Ok(()) } else { Err(expectation) }
    }
}

fn find_limit(key: &str) -> Option<Limit> {
    let setting = SETTINGS.iter().find(|(name, _)| *name == key);
    setting.map(|(_, limit)| *limit)
}

pub(super) fn list_setting_names() -> impl Iterator<Item = &'static str> {
    SETTINGS.iter().map(|(name, _)| *name)
}

/// Whether a run keeps this property of a user's job.
pub(super) fn is_portable(key: &str) -> bool {
    FORMAT_KEYS.contains(&key) || find_limit(key).is_some()
}

pub(super) fn check_setting(name: &str, value: &str, has_users_file: bool) -> Result<(), BadInput> {
    let problem = match find_limit(name) {
        None if name == TIME_ZONE_KEY => "cannot be set; set `local-time-zone`, in which the rows are checked".into(),
        None => {
            return Err(BadInput::unknown(
                &format!("setting of {NAME}"),
                name,
                list_setting_names(),
            ));
        }
        Some(_) if name == MERGE_TYPE_KEY && has_users_file => "cannot be set; edit the file's WITH clause".into(),
        Some(limit) => match limit.check_value(value) {
            Ok(()) => return Ok(()),
            Err(expectation) => format!("must be {expectation}, but is `{value}`"),
        },
    };
    Err(BadInput(format!("`{NAME}.{name}` {problem}")))
}

/// The error says what is wrong with a key or a value of `PROPERTIES`.
pub(super) fn check_job_property(key: &str, value: &str) -> Result<(), String> {
    let settings = list_setting_names().filter(|name| *name != MERGE_TYPE_KEY && !name.starts_with(CLIENT_PREFIX));
    let known_keys = Vec::from_iter(settings.chain(FORMAT_KEYS).chain(["workload_group"]));
    if !known_keys.contains(&key) {
        return Err(BadInput::unknown("property", key, known_keys).0);
    }
    let outcome = find_limit(key).map_or(Ok(()), |limit| limit.check_value(value));
    outcome.map_err(|expectation| format!("`{key}` must be {expectation}, but is `{value}`"))
}

/// The error says what is wrong with a key of `FROM KAFKA`.
pub(super) fn check_source_key(key: &str) -> Result<(), String> {
    if SOURCE_KEYS.contains(&key) || key.starts_with(CLIENT_PREFIX) || key.starts_with("aws.") {
        return Ok(());
    }
    let client_key = key.trim_start_matches("kafka_").replace('_', ".");
    Err(format!(
        "`{key}` is an invalid Kafka property; a setting of the Kafka client is written `{CLIENT_PREFIX}{client_key}`"
    ))
}
