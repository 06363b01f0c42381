//! Detects spellings that this project reads and Flink CDC does not.
//!
//! A run's copy of the file is normalized, so without this check Flink CDC would pass on a file that it rejects.

use cdcbench_pipeline_config::keys::{Section, ValueType};
use cdcbench_pipeline_config::yaml::{Node, NodeKind};
use serde_json::Value;

use super::Overlay;
use super::document::text;
use super::keys::Block;

/// Advice on the first such spelling in `document`, which was normalized to `file`.
pub(super) fn find_incompatibility(document: &Node, file: &Overlay) -> Option<String> {
    for block in Block::ALL {
        for (key, normalized) in file.block(block) {
            let Some(value_type) = block.get_value_type(key) else {
                continue;
            };
            let node = document.get(block.name()).and_then(|options| options.get(key));
            if !is_compatible(node, value_type, normalized) {
                return Some(format!(
                    "write `{key}` in `{}` on one line, {}",
                    block.name(),
                    describe_form(value_type, normalized)
                ));
            }
        }
    }
    [Section::Route, Section::Transform]
        .into_iter()
        .find_map(|section| find_in_rules(document, section))
}

/// `node` is `None` if the key was spelled as nested maps.
fn is_compatible(node: Option<&Node>, value_type: ValueType, normalized: &Value) -> bool {
    match (node.map(|node| &node.kind), value_type) {
        (_, ValueType::Definitions) | (Some(NodeKind::Null), _) => true,
        (None | Some(NodeKind::Map(_)), _) => false,
        (Some(NodeKind::List(_)), _) => value_type == ValueType::List,
        (Some(NodeKind::Text(_)), ValueType::List) => false,
        (Some(NodeKind::Text(typed)), ValueType::Flag | ValueType::Count | ValueType::Choice(_)) => {
            typed.trim().eq_ignore_ascii_case(&text(normalized))
        }
        (Some(NodeKind::Text(_)), _) => true,
    }
}

fn describe_form(value_type: ValueType, normalized: &Value) -> String {
    match value_type {
        ValueType::Connection | ValueType::Text => "with a dotted key and a single value".to_owned(),
        _ => format!("with the value `{}`", text(normalized)),
    }
}

fn find_in_rules(document: &Node, section: Section) -> Option<String> {
    let rules = match &document.get(section.name())?.kind {
        NodeKind::List(rules) => rules,
        NodeKind::Map(_) => return Some(format!("start each rule under `{}` with a dash", section.name())),
        NodeKind::Null | NodeKind::Text(_) => return None,
    };
    let is_list = |key: &&str| {
        let mut values = rules.iter().filter_map(|rule| rule.get(key));
        values.any(|value| matches!(value.kind, NodeKind::List(_)))
    };
    let key = section.list_keys(None).find(is_list)?;
    Some(format!(
        "write `{key}` in `{}` as a single value, with commas between its items",
        section.name()
    ))
}
