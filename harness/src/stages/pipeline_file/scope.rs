//! Divides the options of a direct pipeline's file between a capture stage and an apply stage.

use cdcbench_pipeline_config::keys::{Connector, Section, SinkType};

use super::Overlay;
use super::keys::Block;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::stages) enum OptionScope {
    Capture,
    Apply,
    Both,
}

/// `key` is spelled as for `--set`. An unknown key is the apply stage's, which rejects it.
pub(in crate::stages) fn find_option_scope(key: &str) -> OptionScope {
    Block::locate(key.trim()).map_or(OptionScope::Apply, |(block, name)| get_scope(block, name))
}

fn get_scope(block: Block, key: &str) -> OptionScope {
    let is_source_option = |connector| Section::Source.get_value_type(key, Some(connector)).is_some();
    match (block, key) {
        (Block::Pipeline, "parallelism") => OptionScope::Both,
        (Block::Source, "tables" | "tables.exclude" | "heartbeat.interval" | "treat-tinyint1-as-boolean.enabled") => {
            OptionScope::Both
        }
        // These bear only on routes, transforms and schema changes.
        (Block::Source, "metadata.list" | "table-id.include-database" | "schema-change.enabled") => OptionScope::Apply,
        (Block::Source, "value.format") => OptionScope::Capture,
        (Block::Source, _) if is_source_option(Connector::Mysql) || is_source_option(Connector::Postgres) => {
            OptionScope::Capture
        }
        (Block::Sink, _) if SinkType::Doris.get_value_type(key).is_none() => OptionScope::Capture,
        _ => OptionScope::Apply,
    }
}

impl Overlay {
    /// The capture stage's part and the apply stage's, which has the routes and transforms.
    pub(in crate::stages) fn split_by_stage(&self) -> [Self; 2] {
        let capture = Self {
            route: None,
            transform: None,
            ..self.copy_without(OptionScope::Apply)
        };
        [capture, self.copy_without(OptionScope::Capture)]
    }

    fn copy_without(&self, scope: OptionScope) -> Self {
        let mut copy = self.clone();
        for block in Block::ALL {
            copy.block_mut(block).retain(|key, _| get_scope(block, key) != scope);
        }
        copy
    }
}
