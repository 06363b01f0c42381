//! From a file to its sections.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::keys::Section;
use crate::yaml::{self, Node};
use crate::{Block, ConfigError, ParseError, ParseResult, Reader};

/// The largest pipeline file that is read.
pub const MAX_FILE_BYTES: u64 = 4 << 20;

const NO_BREAK_SPACE: char = '\u{a0}';

/// The text of a pipeline file, without its byte-order mark.
pub fn read_file(path: &Path) -> Result<String, ConfigError> {
    let build_error = |message: String| ConfigError {
        file: path.to_owned(),
        line: None,
        message,
    };
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| build_error(format!("cannot be read: {error}")))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(build_error(format!(
            "is larger than the limit of {} MiB",
            MAX_FILE_BYTES >> 20
        )));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        return Err(build_error("is not UTF-8 text; save it as UTF-8".into()));
    }
    Ok(text.into_owned())
}

/// Parses the text of a pipeline file. Offsets in the tree count from after a byte-order mark.
pub fn parse_document(text: &str) -> ParseResult<Node> {
    let text = text.trim_start_matches('\u{feff}');
    for (index, line) in text.lines().enumerate() {
        if let Some(message) = describe_paste_artifact(line) {
            return Err(ParseError::at(index + 1, message));
        }
    }
    yaml::parse_tree(text)
}

/// Detects what a web page or a chat adds to copied text, which YAML would report as a different error.
fn describe_paste_artifact(line: &str) -> Option<&'static str> {
    if line.starts_with("```") {
        return Some("this is a Markdown code fence; remove it and the one at the end");
    }
    let content = line.trim_start_matches([' ', '-']);
    let is_after_key = content
        .split_once(':')
        .is_some_and(|(key, value)| !key.contains(['#', ' ', '"', '\'']) && value.starts_with(NO_BREAK_SPACE));
    if content.starts_with(NO_BREAK_SPACE) || is_after_key {
        return Some("this line has a no-break space where YAML needs a plain one; retype its spaces");
    }
    None
}

/// The top level of a pipeline file. An absent section is empty.
pub struct Sections<'a> {
    pub source: Block<'a>,
    pub sink: Block<'a>,
    pub pipeline: Block<'a>,
    pub routes: Vec<Block<'a>>,
    pub transforms: Vec<Block<'a>>,
}

impl<'a> Sections<'a> {
    /// Splits a whole file, which must have `source` and `sink`.
    pub fn split(reader: &'a Reader<'a>, document: Node) -> ParseResult<Self> {
        let line = document.line;
        let missing_section = [Section::Source, Section::Sink]
            .into_iter()
            .find(|s| document.get(s.name()).is_none());
        // An unknown key is reported first, since it may be the missing section misspelled.
        let sections = Self::split_partial(reader, document)?;
        match missing_section {
            Some(section) => Err(ParseError::at(line, format!("the file needs `{}`", section.name()))),
            None => Ok(sections),
        }
    }

    /// Splits any part of a file.
    pub fn split_partial(reader: &'a Reader<'a>, document: Node) -> ParseResult<Self> {
        let mut root = Block::from_root(reader, document)?;
        let source = root.take(Section::Source.name());
        let sink = root.take(Section::Sink.name());
        let routes = root.take(Section::Route.name());
        let transforms = root.take(Section::Transform.name());
        let pipeline = root.take(Section::Pipeline.name());
        root.finish()?;
        Ok(Self {
            source: Block::from_section(reader, Section::Source, source)?,
            sink: Block::from_section(reader, Section::Sink, sink)?,
            pipeline: Block::from_section(reader, Section::Pipeline, pipeline)?,
            routes: Block::from_rules(reader, Section::Route, routes)?,
            transforms: Block::from_rules(reader, Section::Transform, transforms)?,
        })
    }
}
