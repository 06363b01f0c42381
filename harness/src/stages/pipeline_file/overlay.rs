//! A pipeline file, or a part of one, checked against the table of keys and normalized.

use cdcbench_pipeline_config::keys::{Section, SinkType, ValueType};
use cdcbench_pipeline_config::variables::read_environment;
use cdcbench_pipeline_config::yaml::{Entry, Node, NodeKind};
use cdcbench_pipeline_config::{self as syntax, ParseError, ParseResult, Reader, Sections, find_nearest};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::keys::{Block, Connector, normalize_file_value};

pub(super) type Options = Map<String, Value>;

/// Any part of a pipeline file. Laid over another, it replaces options one by one, and lists of rules whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Overlay {
    pub(super) source: Options,
    pub(super) sink: Options,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) transform: Option<Vec<Transform>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) route: Option<Vec<Route>>,
    pub(super) pipeline: Options,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Route {
    pub source_table: String,
    pub sink_table: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replace_symbol: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Transform {
    pub source_table: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub projection: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filter: Option<String>,
    /// The options that the harness passes on unread.
    #[serde(flatten)]
    pub other_options: Options,
}

impl Overlay {
    /// Reads a whole pipeline file, and returns it with its source's connector. An option that is unknown or has an
    /// invalid value is left out, and its error is added to `option_errors`.
    pub(super) fn read_file(document: &Node, option_errors: &mut Vec<ParseError>) -> ParseResult<(Self, Connector)> {
        let reader = Reader::new(&read_environment);
        let sections = Sections::split(&reader, document.clone())?;
        let source_type = sections.source.require("type", sections.source.get("type"))?;
        let connector = sections
            .source
            .convert(source_type, |text| Connector::parse(text.trim()))?;
        let mut file = Self::read_sections(document, &sections, Some(connector), option_errors)?;
        if connector != Connector::Kafka {
            sections.source.require("tables", file.source.get("tables"))?;
        }
        sections.sink.require("type", file.sink.get("type"))?;
        file.source.insert("type".into(), connector.name().into());
        Ok((file, connector))
    }

    /// Reads a part of a pipeline file, which may have the options of both connectors.
    pub fn read_partial(document: &Node) -> ParseResult<Self> {
        if matches!(document.kind, NodeKind::Null) {
            return Ok(Self::default());
        }
        let reader = Reader::new(&read_environment);
        let sections = Sections::split_partial(&reader, document.clone())?;
        let mut option_errors = Vec::new();
        let overlay = Self::read_sections(document, &sections, None, &mut option_errors)?;
        option_errors.into_iter().next().map_or(Ok(overlay), Err)
    }

    /// Skips an overlay inside a file that serde reads. The caller then fills it with [`Self::read_partial`].
    pub fn skip<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        IgnoredAny::deserialize(deserializer).map(|_| Self::default())
    }

    fn read_sections(
        document: &Node,
        sections: &Sections,
        connector: Option<Connector>,
        option_errors: &mut Vec<ParseError>,
    ) -> ParseResult<Self> {
        let routes = sections.routes.iter().map(Route::read).collect::<ParseResult<_>>()?;
        let transforms = sections
            .transforms
            .iter()
            .map(Transform::read)
            .collect::<ParseResult<_>>()?;
        // An empty list replaces the rules of the file below, and an absent one keeps them.
        let is_given = |section: Section| {
            document
                .get(section.name())
                .is_some_and(|rules| !matches!(rules.kind, NodeKind::Null))
        };
        Ok(Self {
            source: collect_options(&sections.source, Section::Source, connector, option_errors),
            sink: collect_sink_options(&sections.sink, option_errors),
            transform: is_given(Section::Transform).then_some(transforms),
            route: is_given(Section::Route).then_some(routes),
            pipeline: collect_pipeline_options(&sections.pipeline, option_errors),
        })
    }

    pub(super) fn block(&self, block: Block) -> &Options {
        match block {
            Block::Pipeline => &self.pipeline,
            Block::Source => &self.source,
            Block::Sink => &self.sink,
        }
    }

    pub(super) fn block_mut(&mut self, block: Block) -> &mut Options {
        match block {
            Block::Pipeline => &mut self.pipeline,
            Block::Source => &mut self.source,
            Block::Sink => &mut self.sink,
        }
    }
}

impl Route {
    fn read(block: &syntax::Block) -> ParseResult<Self> {
        let mut options = read_rule_options(block, Section::Route)?;
        Ok(Self {
            source_table: block.require("source-table", take_text(&mut options, "source-table"))?,
            sink_table: block.require("sink-table", take_text(&mut options, "sink-table"))?,
            replace_symbol: take_text(&mut options, "replace-symbol"),
            description: take_text(&mut options, "description"),
        })
    }
}

impl Transform {
    fn read(block: &syntax::Block) -> ParseResult<Self> {
        let mut options = read_rule_options(block, Section::Transform)?;
        Ok(Self {
            source_table: block.require("source-table", take_text(&mut options, "source-table"))?,
            projection: take_text(&mut options, "projection"),
            filter: take_text(&mut options, "filter"),
            other_options: options,
        })
    }
}

fn take_text(options: &mut Options, key: &str) -> Option<String> {
    match options.shift_remove(key) {
        Some(Value::String(text)) if !text.is_empty() => Some(text),
        _ => None,
    }
}

fn read_rule_options(block: &syntax::Block, section: Section) -> ParseResult<Options> {
    let mut errors = Vec::new();
    let options = collect_options(block, section, None, &mut errors);
    errors.into_iter().next().map_or(Ok(options), Err)
}

fn collect_options(
    block: &syntax::Block,
    section: Section,
    connector: Option<Connector>,
    errors: &mut Vec<ParseError>,
) -> Options {
    let mut options = Options::new();
    for entry in block.entries() {
        match section.get_value_type(&entry.key, connector) {
            Some(value_type) => errors.extend(insert_option(&mut options, entry, value_type).err()),
            None => {
                let suggestion = find_nearest(entry.get_printable_key(), section.list_keys(connector));
                errors.push(block.describe_unknown_key(entry, suggestion));
            }
        }
    }
    options
}

/// Without a `type`, the options of every sink are known.
fn collect_sink_options(block: &syntax::Block, errors: &mut Vec<ParseError>) -> Options {
    let mut options = collect_options(block, Section::Sink, None, errors);
    let Some(sink_type) = read_sink_type(&options) else {
        return options;
    };
    for entry in block.entries() {
        let is_of_other_sink = options.contains_key(&entry.key) && sink_type.get_value_type(&entry.key).is_none();
        if is_of_other_sink {
            options.shift_remove(&entry.key);
            errors.push(block.describe_unknown_key(entry, None));
        }
    }
    options
}

pub(super) fn read_sink_type(options: &Options) -> Option<SinkType> {
    SinkType::parse(options.get("type")?.as_str()?).ok()
}

/// Flink CDC ignores unknown keys under `pipeline`, so files in production have them. Only their names are kept.
fn collect_pipeline_options(block: &syntax::Block, errors: &mut Vec<ParseError>) -> Options {
    let mut options = Options::new();
    for entry in block.entries() {
        let first_segment = entry.key.split('.').next().unwrap_or_default();
        // No run executes definitions, and they can contain API keys.
        if Block::Pipeline.get_value_type(first_segment) == Some(ValueType::Definitions) {
            options.insert(first_segment.to_owned(), Value::Null);
        } else if let Some(value_type) = Block::Pipeline.get_value_type(&entry.key) {
            errors.extend(insert_option(&mut options, entry, value_type).err());
        } else {
            options.insert(entry.get_printable_key().to_owned(), Value::Null);
        }
    }
    options
}

fn insert_option(options: &mut Options, entry: &Entry, value_type: ValueType) -> ParseResult<()> {
    // An empty list differs from an absent one, and an empty password from none.
    let is_absent = entry.is_null() && !matches!(value_type, ValueType::List | ValueType::Connection);
    if !is_absent {
        let value = normalize_file_value(value_type, &entry.get_text()?);
        options.insert(
            entry.key.clone(),
            value.map_err(|cause| entry.describe_invalid_value(&cause))?,
        );
    }
    Ok(())
}
