//! The settings that `--set datax.NAME` takes, and where each belongs in a job.

use serde_json::Value;

use super::NAME;
use super::file::{JobFile, format_value};
use crate::input::BadInput;
use crate::stages::adapter::Settings;
use crate::stages::schedule::ScheduleOptions;

pub(super) const CHANNEL: &str = "channel";
pub(super) const HEAP: &str = "heapMb";
const LOAD_PROPERTY_PREFIX: &str = "loadProps.";

/// The headers of a Stream Load that a job may set. None names a server or an account.
pub(super) const LOAD_PROPERTIES: &[&str] = &[
    "column_separator",
    "columns",
    "delete",
    "enclose",
    "escape",
    "exec_mem_limit",
    "format",
    "function_column.sequence_col",
    "fuzzy_parse",
    "hidden_columns",
    "jsonpaths",
    "line_delimiter",
    "max_filter_ratio",
    "merge_type",
    "num_as_string",
    "partial_columns",
    "partitions",
    "read_json_by_line",
    "strict_mode",
    "strip_outer_array",
    "timeout",
    "timezone",
    "trim_double_quotes",
    "where",
];

/// Where the default job departs from DataX's defaults.
const DEFAULT_JOB_SETTINGS: [(&str, &str); 4] = [
    // DataX notices the end of each item of `job.content` only at this interval.
    ("sleepInterval", "50"),
    // Its CSV escapes nothing.
    ("loadProps.format", "json"),
    ("loadProps.strip_outer_array", "true"),
    ("loadProps.strict_mode", "true"),
];

struct NumberSetting {
    name: &'static str,
    location: Location,
    tool_default: u64,
}

#[derive(Clone, Copy)]
enum Location {
    /// The keys that lead to the object that holds it.
    Job(&'static [&'static str]),
    /// Among the parameters of each writer.
    Writer,
    Jvm,
}

const fn define_number(name: &'static str, location: Location, tool_default: u64) -> NumberSetting {
    NumberSetting {
        name,
        location,
        tool_default,
    }
}

const NUMBER_SETTINGS: &[NumberSetting] = &[
    define_number(CHANNEL, Location::Job(&["job", "setting", "speed"]), 1),
    define_number("sleepInterval", Location::Job(&["core", "container", "job"]), 10_000),
    define_number("maxBatchRows", Location::Writer, 500_000),
    define_number("batchSize", Location::Writer, 90 << 20),
    define_number("flushInterval", Location::Writer, 30_000),
    define_number("flushQueueLength", Location::Writer, 1),
    define_number(HEAP, Location::Jvm, 1024),
];

fn find_number_setting(name: &str) -> Option<&'static NumberSetting> {
    NUMBER_SETTINGS.iter().find(|setting| setting.name == name)
}

pub(super) fn check_setting(name: &str, value: &str, has_file: bool) -> Result<(), BadInput> {
    let reject = |reason: &str| Err(BadInput(format!("`{NAME}.{name}: {value}` is not valid: {reason}")));
    if let Some(property) = name.strip_prefix(LOAD_PROPERTY_PREFIX) {
        if !LOAD_PROPERTIES.contains(&property) {
            return Err(BadInput::unknown(
                "load property",
                property,
                LOAD_PROPERTIES.iter().copied(),
            ));
        }
        if value.contains(char::is_control) {
            return reject("it becomes an HTTP header, so write a control character as an escape such as \\x01");
        }
        return Ok(());
    }
    if find_number_setting(name).is_none() {
        let number_names = NUMBER_SETTINGS.iter().map(|setting| setting.name);
        let schedule_names = ScheduleOptions::list_names(has_file).iter().copied();
        let names = schedule_names.chain(number_names).chain(["loadProps.NAME"]);
        return Err(BadInput::unknown("setting of datax", name, names));
    }
    match value.parse::<i32>() {
        Ok(1..) => Ok(()),
        _ => reject(&format!("give a whole number from 1 to {}", i32::MAX)),
    }
}

/// Without those of the schedule. A file's are those of its first writer.
pub(super) fn list_effective_settings(file: Option<&JobFile>, requested: &Settings) -> Settings {
    let format_default = |setting: &NumberSetting| (setting.name.to_owned(), setting.tool_default.to_string());
    let mut settings = Settings::from_iter(NUMBER_SETTINGS.iter().map(format_default));
    match file {
        Some(file) => settings.extend(read_settings(&file.document)),
        None => settings.extend(DEFAULT_JOB_SETTINGS.map(|(name, value)| (name.to_owned(), value.to_owned()))),
    }
    let is_tool_setting = |name: &str| !ScheduleOptions::list_names(false).contains(&name);
    settings.extend(requested.clone().into_iter().filter(|(name, _)| is_tool_setting(name)));
    settings
}

pub(super) fn read_settings(job: &Value) -> Settings {
    let writer = &job["job"]["content"][0]["writer"]["parameter"];
    let mut settings = Settings::new();
    for setting in NUMBER_SETTINGS {
        let parent = match setting.location {
            Location::Job(keys) => keys.iter().fold(job, |object, key| &object[key]),
            Location::Writer => writer,
            Location::Jvm => continue,
        };
        if let Some(value) = parent.get(setting.name) {
            settings.insert(setting.name.to_owned(), format_value(value));
        }
    }
    for (name, value) in writer["loadProps"].as_object().into_iter().flatten() {
        if LOAD_PROPERTIES.contains(&name.as_str()) {
            settings.insert(format!("{LOAD_PROPERTY_PREFIX}{name}"), format_value(value));
        }
    }
    settings
}

/// `job` is one that the harness built. Settings that are not part of a job are skipped.
pub(super) fn apply_settings(job: &mut Value, settings: &Settings) {
    for (name, text) in settings {
        if let Some(property) = name.strip_prefix(LOAD_PROPERTY_PREFIX) {
            for writer in list_writer_parameters(job) {
                writer["loadProps"][property] = text.as_str().into();
            }
            continue;
        }
        let Some((setting, number)) = find_number_setting(name).zip(text.parse::<u64>().ok()) else {
            continue;
        };
        match setting.location {
            Location::Job(keys) => keys.iter().fold(&mut *job, |object, key| &mut object[key])[name] = number.into(),
            Location::Writer => list_writer_parameters(job).for_each(|writer| writer[name] = number.into()),
            Location::Jvm => {}
        }
    }
}

fn list_writer_parameters(job: &mut Value) -> impl Iterator<Item = &mut Value> {
    let items = job["job"]["content"].as_array_mut().into_iter().flatten();
    items.map(|item| &mut item["writer"]["parameter"])
}
