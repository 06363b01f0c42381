//! What a job loads, and the limits of its tasks.

use std::time::Duration;

use super::Properties;
use super::source::KafkaSource;
use crate::error::{DorisError, Outcome, doris_error, require};
use crate::sql::{Expression, LoadColumn};
use crate::store::input::{LoadOptions, MergeType};

const MIN_TASK_TIMEOUT: Duration = Duration::from_secs(60);
const INTERVALS_PER_TIMEOUT: u32 = 10;
const MAX_CONCURRENT_TASKS: u64 = 256;

/// Each integer property with its default, its range, and Doris's words for a value outside that.
#[rustfmt::skip]
const INTEGER_PROPERTIES: [(&str, u64, [u64; 2], &str); 7] = [
    ("desired_concurrent_number", MAX_CONCURRENT_TASKS, [1, u64::MAX], "must be greater than 0"),
    ("max_error_number", 0, [0, u64::MAX], "should >= 0"),
    ("max_batch_interval", 60, [1, u32::MAX as u64], "should >= 1"),
    ("max_batch_rows", 20_000_000, [200_000, u64::MAX], "should > 200000"),
    ("max_batch_size", 1 << 30, [100 << 20, 10 << 30], "should between 100MB and 10GB"),
    ("exec_mem_limit", 2 << 30, [0, u64::MAX], "must be greater than 0"),
    ("send_batch_parallelism", 1, [1, u64::MAX], "must be greater than 0"),
];
/// ALTER takes every other property.
const CREATION_ONLY_PROPERTIES: &str =
    "format exec_mem_limit send_batch_parallelism load_to_single_tablet partial_update_new_key_behavior";
const OTHER_PROPERTIES: &str = "max_filter_ratio strict_mode timezone partial_columns unique_key_update_mode \
    workload_group jsonpaths json_root strip_outer_array num_as_string fuzzy_parse enclose escape empty_field_as_null";

#[derive(Clone, Default)]
pub struct LoadClauses {
    /// The word after WITH.
    pub merge_type: &'static str,
    pub column_separator: Option<String>,
    pub columns: Vec<LoadColumn>,
    pub preceding_filter: Option<Expression>,
    pub filter: Option<Expression>,
    pub delete_condition: Option<Expression>,
    pub sequence_field: Option<String>,
    pub partitions: Vec<String>,
}

pub struct Definition {
    pub clauses: LoadClauses,
    /// With the defaults of those that the statement lacks.
    pub properties: Properties,
    pub source: KafkaSource,
    pub options: LoadOptions,
    pub limits: TaskLimits,
}

#[derive(Clone, Copy)]
pub struct TaskLimits {
    pub max_task_count: usize,
    pub interval: Duration,
    pub max_row_count: u64,
    pub max_byte_count: u64,
    pub max_error_count: u64,
    pub max_error_ratio: f64,
}

fn is_listed(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|listed| listed == name)
}

fn is_known_property(name: &str) -> bool {
    let is_integer = INTEGER_PROPERTIES.iter().any(|(known, ..)| *known == name);
    is_integer || is_listed(CREATION_ONLY_PROPERTIES, name) || is_listed(OTHER_PROPERTIES, name)
}

pub fn check_alterable(properties: &Properties) -> Outcome<()> {
    for name in properties.keys() {
        let is_alterable = is_known_property(name) && !is_listed(CREATION_ONLY_PROPERTIES, name);
        require!(is_alterable, "{name} is invalid property");
    }
    Ok(())
}

impl Definition {
    pub fn new(clauses: LoadClauses, mut properties: Properties, source: KafkaSource) -> Outcome<Self> {
        for name in properties.keys() {
            require!(is_known_property(name), "{name} is invalid property");
        }
        reject_unimplemented(&properties)?;
        let limits = TaskLimits::read(&mut properties)?;
        // Doris reads any other word as false.
        let strict_mode = properties.entry("strict_mode".into()).or_default();
        *strict_mode = strict_mode.eq_ignore_ascii_case("true").to_string();
        properties.entry("format".into()).or_insert("csv".into());

        let merge_type = match (clauses.merge_type, clauses.delete_condition.clone()) {
            ("MERGE", Some(condition)) => MergeType::Merge(condition),
            ("MERGE", None) => return Err(doris_error!("Excepted DELETE ON clause when merge type is MERGE.")),
            (_, Some(_)) => {
                return Err(doris_error!(
                    "not support DELETE ON clause when merge type is not MERGE."
                ));
            }
            ("DELETE", None) => MergeType::Delete,
            (_, None) => MergeType::Append,
        };
        let options = LoadOptions {
            columns: clauses.columns.clone(),
            preceding_filter: clauses.preceding_filter.clone(),
            filter: clauses.filter.clone(),
            merge_type,
            sequence_field: clauses.sequence_field.clone(),
            partitions: clauses.partitions.clone(),
            // A task commits whatever its error rows, and the job pauses afterwards.
            max_filter_ratio: 1.0,
            ..LoadOptions::from_properties(&properties)?
        };
        Ok(Self {
            clauses,
            properties,
            source,
            options,
            limits,
        })
    }

    /// Under the names of Stream Load's headers.
    pub fn list_format_properties(&self) -> Properties {
        let mut properties = self.properties.clone();
        let separator = self.clauses.column_separator.clone();
        properties.extend(separator.map(|separator| ("column_separator".to_owned(), separator)));
        properties
    }
}

fn reject_unimplemented(properties: &Properties) -> Outcome<()> {
    for (name, value) in properties {
        let is_implemented = match name.as_str() {
            "format" => ["csv", "json"].contains(&value.to_lowercase().as_str()),
            "fuzzy_parse" | "empty_field_as_null" => !value.eq_ignore_ascii_case("true"),
            "workload_group" => value.is_empty() || value == "normal",
            _ => true,
        };
        if !is_implemented {
            return Err(DorisError::not_implemented(format_args!(
                "{name} = {value} in Routine Load"
            )));
        }
    }
    Ok(())
}

impl TaskLimits {
    /// Also adds the defaults to `properties`.
    fn read(properties: &mut Properties) -> Outcome<Self> {
        let mut values = [0_u64; INTEGER_PROPERTIES.len()];
        for (value, (name, default, [min, max], complaint)) in values.iter_mut().zip(INTEGER_PROPERTIES) {
            let text = properties.entry(name.into()).or_insert(default.to_string());
            let number = text.parse::<u64>().ok().filter(|number| (min..=max).contains(number));
            *value = number.ok_or_else(|| doris_error!("{name} {complaint}"))?;
        }
        let [
            task_count,
            max_error_count,
            interval_seconds,
            max_row_count,
            max_byte_count,
            ..,
        ] = values;
        let ratio_text = properties.entry("max_filter_ratio".into()).or_insert("1.0".into());
        let ratio = ratio_text
            .parse::<f64>()
            .ok()
            .filter(|ratio| (0.0..=1.0).contains(ratio));
        Ok(Self {
            max_task_count: task_count.min(MAX_CONCURRENT_TASKS) as usize,
            interval: Duration::from_secs(interval_seconds),
            max_row_count,
            max_byte_count,
            max_error_count,
            max_error_ratio: ratio.ok_or_else(|| doris_error!("max_filter_ratio should between 0 and 1"))?,
        })
    }

    pub fn get_timeout(&self) -> Duration {
        MIN_TASK_TIMEOUT.max(self.interval * INTERVALS_PER_TIMEOUT)
    }
}
