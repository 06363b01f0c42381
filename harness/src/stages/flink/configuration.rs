//! Reads the `conf/` directories of the user's Flink and Flink CDC installations.

use std::collections::BTreeMap;
use std::path::Path;

use cdcbench_pipeline_config::read_file;
use cdcbench_pipeline_config::yaml::{Node, NodeKind, parse_tree};

use crate::input::BadInput;

/// Values by their full, dotted keys.
pub type Configuration = BTreeMap<String, String>;

/// The configuration with which the client submits a job. As in Flink 1.20, the legacy file has precedence.
pub(super) fn read_flink_configuration(flink_home: &Path) -> Result<Configuration, BadInput> {
    let legacy_path = flink_home.join("conf/flink-conf.yaml");
    if legacy_path.exists() {
        return Ok(parse_legacy_lines(&read_file(&legacy_path).map_err(BadInput::new)?));
    }
    read_yaml_configuration(&flink_home.join("conf/config.yaml"))
}

/// A missing file sets nothing.
pub fn read_yaml_configuration(path: &Path) -> Result<Configuration, BadInput> {
    let mut configuration = Configuration::new();
    if !path.exists() {
        return Ok(configuration);
    }
    let text = read_file(path).map_err(BadInput::new)?;
    let has_settings = text
        .lines()
        .map(str::trim)
        .any(|line| !line.is_empty() && !line.starts_with('#'));
    if has_settings {
        let tree = parse_tree(&text).map_err(|error| BadInput::new(error.with_file(path)))?;
        flatten_node("", &tree, &mut configuration);
    }
    Ok(configuration)
}

fn flatten_node(key: &str, node: &Node, configuration: &mut Configuration) {
    match &node.kind {
        NodeKind::Text(value) => {
            configuration.insert(key.to_owned(), value.clone());
        }
        NodeKind::Map(entries) => {
            for entry in entries {
                let child_key = if key.is_empty() {
                    entry.key.clone()
                } else {
                    format!("{key}.{}", entry.key)
                };
                flatten_node(&child_key, &entry.value, configuration);
            }
        }
        NodeKind::Null | NodeKind::List(_) => {}
    }
}

/// The legacy format is not YAML: each line is `key: value`, and a later line replaces an earlier one.
fn parse_legacy_lines(text: &str) -> Configuration {
    let lines = text.lines().filter_map(|line| line.split('#').next());
    let pairs = lines.filter_map(|line| line.split_once(": "));
    pairs
        .map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned()))
        .collect()
}
