//! A connector's configuration as users keep it: Connect's JSON, or a properties file.

use cdcbench_pipeline_config::secret::register_setting;
use serde_json::{Value, json};

use super::{JSON_CONVERTER, Properties, parse_properties};
use crate::input::BadInput;
use crate::stages::Mistake;
use crate::stages::edited_properties::{has_value, mask_secrets};

pub const CLASS_KEY: &str = "connector.class";
pub const CONVERTER_KEYS: [&str; 2] = ["key.converter", "value.converter"];

/// The result has [`CLASS_KEY`]. Its secrets are masked in all output from now on.
pub fn parse_connector_file(text: &str) -> Result<Properties, BadInput> {
    let parsed = if text.trim_start().starts_with(['{', '[', '/']) {
        parse_json(text)
    } else {
        parse_properties(text)
    };
    let mut properties = parsed.map_err(BadInput)?;
    trim_and_register_values(&mut properties);
    if !properties.contains_key(CLASS_KEY) {
        return Err(BadInput(format!("`{CLASS_KEY}` is missing")));
    }
    Ok(properties)
}

/// Connect and Canal trim every value.
pub fn trim_and_register_values(properties: &mut Properties) {
    for (key, value) in properties {
        *value = value.trim().to_owned();
        register_setting(key, value);
    }
}

/// Reads the body of `POST /connectors`, or that of `PUT /connectors/NAME/config`.
fn parse_json(text: &str) -> Result<Properties, String> {
    let document: Value = serde_json::from_str(text).map_err(|error| format!("not valid JSON: {error}"))?;
    let config = document.get("config").unwrap_or(&document);
    let config = config.as_object().ok_or("expected one JSON object of properties")?;
    let mut properties = Properties::new();
    for (key, value) in config {
        let text = match value {
            Value::Null => continue,
            Value::String(text) => text.clone(),
            Value::Bool(_) | Value::Number(_) => value.to_string(),
            Value::Array(_) | Value::Object(_) => return Err(format!("the value of `{key}` must be a string")),
        };
        properties.insert(key.clone(), text);
    }
    Ok(properties)
}

/// The body of `POST /connectors`, with secrets masked.
pub fn format_connector(properties: &Properties) -> String {
    let body = json!({"name": properties["name"], "config": mask_secrets(properties)});
    format!("{body:#}\n")
}

/// The items of a comma-separated value.
pub fn list_items(value: &str) -> impl Iterator<Item = &str> {
    value.split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// The mistakes that any connector can have in how Connect converts its messages.
pub fn find_converter_mistakes(properties: &Properties) -> Vec<Mistake> {
    const NULL_KEY: &str = "value.converter.replace.null.with.default";
    let mut mistakes = Vec::new();
    let keeps_nulls = has_value(properties, NULL_KEY, "false");
    match properties.get("value.converter") {
        Some(class) if class == JSON_CONVERTER && !keeps_nulls => mistakes.push(Mistake::problem(format!(
            "JsonConverter turns NULL into the column's default; set `{NULL_KEY}=false`"
        ))),
        None => mistakes.push(Mistake::note(format!(
            "without `value.converter`, the worker's converter and its settings apply, and JsonConverter turns NULL \
             into the column's default; name the converter, and set `{NULL_KEY}=false`"
        ))),
        Some(_) => {}
    }
    let has_dead_letter_topic = properties.contains_key("errors.deadletterqueue.topic.name");
    if has_value(properties, "errors.tolerance", "all") && !has_dead_letter_topic {
        mistakes.push(Mistake::problem(
            "`errors.tolerance=all` drops each message that cannot be converted, and keeps no copy; use `none`",
        ));
    }
    mistakes
}
