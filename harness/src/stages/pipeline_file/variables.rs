//! Expands the `${NAME}` references that decide what a run does. Those of connections and secrets stay as they are.

use cdcbench_pipeline_config::keys::ValueType;
use cdcbench_pipeline_config::variables::{expand_variables, read_environment};
use serde_json::Value;

use super::keys::{Block, normalize_file_value};
use super::rebind::is_portable;
use super::{Document, Overlay};
use crate::input::BadInput;

/// The harness does not interpret these options, and any of them may hold a secret.
const PASS_THROUGH_PREFIXES: [&str; 3] = ["debezium.", "jdbc.properties.", "sink.properties."];

impl Document {
    /// Call it after every `set`. A second call changes nothing.
    pub fn expand_variables(&mut self) -> Result<(), BadInput> {
        if let Some(original) = &mut self.original {
            original
                .file
                .expand_variables()
                .map_err(|error| BadInput(format!("{}: {error}", original.name)))?;
        }
        self.file.expand_variables()
    }

    /// A valid value for a variable of the user's file that a run does not need, such as a production host's.
    pub fn make_placeholder(&self, variable: &str) -> String {
        let reference = format!("${{{variable}}}");
        let blocks = self
            .original
            .iter()
            .flat_map(|original| Block::ALL.map(|block| original.file.block(block)));
        let key = blocks
            .flatten()
            .find(|(_, value)| value.as_str() == Some(&reference))
            .map(|(key, _)| key.as_str());
        let is_optional = |key: &str| {
            ["benodes", "jdbc", "doris."]
                .iter()
                .any(|prefix| key.starts_with(prefix))
        };
        match key {
            Some("properties.bootstrap.servers") => "kafka.invalid:9092",
            Some("properties.security.protocol") => "SASL_SSL",
            Some("properties.sasl.mechanism") => "PLAIN",
            Some("fenodes") => "doris.invalid:8030",
            Some(key) if is_optional(key) => "",
            // Valid as a name, a port, an id and an offset.
            _ => "1",
        }
        .to_owned()
    }
}

impl Overlay {
    fn expand_variables(&mut self) -> Result<(), BadInput> {
        // No tool expands the other sections, where `${` can be part of an expression.
        for block in [Block::Source, Block::Sink] {
            for (key, value) in self
                .block_mut(block)
                .iter_mut()
                .filter(|(key, _)| is_interpreted(block, key))
            {
                expand_option(key, block.get_value_type(key).unwrap_or(ValueType::Text), value)?;
            }
        }
        Ok(())
    }
}

fn is_interpreted(block: Block, key: &str) -> bool {
    let is_pass_through = PASS_THROUGH_PREFIXES.iter().any(|prefix| key.starts_with(prefix));
    let is_connection = block.get_value_type(key) == Some(ValueType::Connection);
    !is_pass_through && !is_connection && key != "name" && is_portable(block, key, "")
}

fn expand_option(key: &str, value_type: ValueType, value: &mut Value) -> Result<(), BadInput> {
    match value {
        Value::Array(items) => items
            .iter_mut()
            .try_for_each(|item| expand_option(key, ValueType::Text, item)),
        Value::String(text) if text.contains("${") => {
            let describe_error = |cause| BadInput(format!("`{key}` is not valid: {cause}"));
            let expanded = expand_variables(text, &read_environment).map_err(describe_error)?;
            // The pipeline and the checker expand the copy again.
            let escaped = expanded.replace("${", "$${");
            *value = normalize_file_value(value_type, &escaped).map_err(describe_error)?;
            Ok(())
        }
        _ => Ok(()),
    }
}
