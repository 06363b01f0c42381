//! Typed access to the options of a pipeline file that is in memory. Options that nobody asks for are not checked.

use std::fmt::Display;

use cdcbench_checker::abbreviate;
use cdcbench_pipeline_config::{Block, Reader, Sections};
use serde_json::Value;

use crate::input::BadInput;

pub(super) struct OptionBlocks<'a> {
    pub source: OptionBlock<'a>,
    pub sink: OptionBlock<'a>,
    pub pipeline: OptionBlock<'a>,
    pub routes: Vec<OptionBlock<'a>>,
    pub transforms: Vec<OptionBlock<'a>>,
}

impl<'a> OptionBlocks<'a> {
    pub fn split(reader: &'a Reader<'a>, document: &Value) -> Result<Self, BadInput> {
        let sections = Sections::split_partial(reader, document.into()).map_err(|error| BadInput(error.message))?;
        Ok(Self {
            source: OptionBlock::new("source", sections.source),
            sink: OptionBlock::new("sink", sections.sink),
            pipeline: OptionBlock::new("pipeline", sections.pipeline),
            routes: number_rules("route", sections.routes),
            transforms: number_rules("transform", sections.transforms),
        })
    }
}

fn number_rules<'a>(section_name: &str, rules: Vec<Block<'a>>) -> Vec<OptionBlock<'a>> {
    let numbered_rules = rules.into_iter().zip(1..);
    numbered_rules
        .map(|(options, number)| OptionBlock::new(format!("{section_name} {number}"), options))
        .collect()
}

/// A document in memory has no line numbers, so errors name the block's `location`.
pub(super) struct OptionBlock<'a> {
    location: String,
    options: Block<'a>,
}

impl<'a> OptionBlock<'a> {
    fn new(location: impl Into<String>, options: Block<'a>) -> Self {
        Self {
            location: location.into(),
            options,
        }
    }

    pub fn list_keys(&self) -> impl Iterator<Item = &str> {
        self.options.entries().map(|entry| entry.key.as_str())
    }

    pub fn build_error(&self, message: impl Display) -> BadInput {
        BadInput(format!("{}: {message}", self.location))
    }

    /// Parses the untrimmed value of `key`. An empty value counts as absent.
    fn parse_value<T>(&self, key: &str, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<Option<T>, BadInput> {
        let Some(entry) = self.options.get(key) else {
            return Ok(None);
        };
        let value = self.options.convert(entry, |text| match text {
            "" => Ok(None),
            _ => parse(text).map(Some),
        });
        value.map_err(|error| self.build_error(error.message))
    }

    pub fn get_untrimmed_text(&self, key: &str) -> Result<Option<String>, BadInput> {
        self.parse_value(key, parse_text)
    }

    pub fn parse_optional<T, E: Display>(
        &self,
        key: &str,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<Option<T>, BadInput> {
        self.parse_value(key, |text| {
            parse(text.trim()).map_err(|cause| abbreviate(&cause.to_string()))
        })
    }

    pub fn parse_required<T, E: Display>(
        &self,
        key: &str,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<T, BadInput> {
        self.parse_optional(key, parse)?
            .ok_or_else(|| self.build_error(format_args!("`{key}` is missing")))
    }
}

pub(super) fn parse_text(text: &str) -> Result<String, String> {
    Ok(text.into())
}
