//! Decides which stages a setting is for.

use std::ops::RangeInclusive;

use super::pipeline_file::{OptionScope, find_option_scope};
use crate::model::NodeName;

#[derive(Clone)]
pub(super) struct SettingRouter {
    /// Each stage's name and its tool's, in the order that rows pass them. Never empty.
    pub stage_names: Vec<(NodeName, String)>,
    /// Whether the first stage writes to Kafka and has a pipeline file, so that it takes a part of that file's options.
    pub splits_pipeline_file: bool,
}

impl SettingRouter {
    /// The first word of `key` may name a stage or a tool. Otherwise it is an option of a pipeline file.
    pub fn select_stages(&self, key: &str) -> RangeInclusive<usize> {
        let prefix = key.trim().split('.').next().unwrap_or_default();
        let is_named = |(stage, tool): &(NodeName, String)| stage.as_str() == prefix || tool == prefix;
        if let Some(index) = self.stage_names.iter().position(is_named) {
            return index..=index;
        }
        let last_index = self.stage_names.len() - 1;
        match find_option_scope(key) {
            OptionScope::Capture if self.splits_pipeline_file => 0..=0,
            OptionScope::Both if self.splits_pipeline_file => 0..=last_index,
            _ => last_index..=last_index,
        }
    }
}
