//! YAML as a tree of text with positions.
//!
//! Scalars stay as typed, so `password: 007` is three characters, and `no` is a boolean only where one is expected.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, ScanError, StrInput};

use crate::secret::may_contain_secret;
use crate::{ParseError, ParseResult};

const MAX_DEPTH: usize = 16;
/// The limits on a document with its aliases expanded.
const MAX_TEXT_BYTES: usize = 16 << 20;
const MAX_NODES: usize = 250_000;
const QUOTING_ADVICE: &str = "put a value that starts with one of ! & * % @ ` { [ or holds `: ` in quotes";

#[derive(Debug, Clone)]
pub struct Node {
    pub line: usize,
    /// Byte offsets in the text. A collection's range is exact only in flow style.
    pub span: Range<usize>,
    pub kind: NodeKind,
}

#[derive(Debug, Clone)]
pub enum NodeKind {
    Null,
    Text(String),
    List(Vec<Node>),
    Map(Vec<Entry>),
}

/// One key of a map, with its value.
#[derive(Debug, Clone)]
pub struct Entry {
    pub key: String,
    pub line: usize,
    /// The byte offset of the key in the text.
    pub offset: usize,
    pub value: Node,
}

impl Node {
    /// The value of `key`, if this node is a map that has it.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let NodeKind::Map(entries) = &self.kind else {
            return None;
        };
        entries.iter().find(|entry| entry.key == key).map(|entry| &entry.value)
    }

    fn compute_depth(&self) -> usize {
        let max_child_depth = match &self.kind {
            NodeKind::Null | NodeKind::Text(_) => None,
            NodeKind::List(items) => items.iter().map(Node::compute_depth).max(),
            NodeKind::Map(entries) => entries.iter().map(|entry| entry.value.compute_depth()).max(),
        };
        max_child_depth.map_or(0, |depth| depth + 1)
    }
}

/// A document that was built in memory. Its positions are all 0.
impl From<&Value> for Node {
    fn from(value: &Value) -> Self {
        let build_entry = |(key, value): (&String, &Value)| Entry {
            key: key.clone(),
            line: 0,
            offset: 0,
            value: value.into(),
        };
        let kind = match value {
            Value::Null => NodeKind::Null,
            Value::String(text) => NodeKind::Text(text.clone()),
            Value::Bool(_) | Value::Number(_) => NodeKind::Text(value.to_string()),
            Value::Array(items) => NodeKind::List(items.iter().map(Node::from).collect()),
            Value::Object(members) => NodeKind::Map(members.iter().map(build_entry).collect()),
        };
        Self {
            line: 0,
            span: 0..0,
            kind,
        }
    }
}

/// Parses the only document in `text`, with its aliases and merge keys resolved.
pub fn parse_tree(text: &str) -> ParseResult<Node> {
    let mut builder = TreeBuilder {
        text,
        parser: Parser::new_from_str(text),
        anchors: HashMap::new(),
        size: TreeSize::default(),
    };
    let mut root = None;
    loop {
        let token = builder.read_token()?;
        if matches!(token.event, Event::StreamEnd { .. }) {
            return root.ok_or_else(|| ParseError::at(1, "the file is empty"));
        }
        let node = builder.build_node(token, 0)?;
        if matches!(node.kind, NodeKind::Null) {
            continue;
        }
        if root.is_some() {
            return Err(ParseError::at(
                node.line,
                "a second YAML document starts here; a file holds one pipeline",
            ));
        }
        root = Some(node);
    }
}

#[derive(Debug, Clone, Copy, Default)]
struct TreeSize {
    node_count: usize,
    text_bytes: usize,
}

/// A parser event that starts a node or ends a collection, with its position.
struct Token<'a> {
    event: Event<'a>,
    line: usize,
    span: Range<usize>,
}

struct TreeBuilder<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, (Node, TreeSize)>,
    /// The size of what has been built so far.
    size: TreeSize,
}

impl<'a> TreeBuilder<'a> {
    fn read_token(&mut self) -> ParseResult<Token<'a>> {
        loop {
            match self.parser.next_event() {
                Some(Ok((event, span))) if is_structural(&event) => {
                    return Ok(Token {
                        event,
                        line: span.start.line(),
                        span: span.byte_range().unwrap_or_default(),
                    });
                }
                Some(Ok(_)) => {}
                Some(Err(error)) => return Err(self.describe_scan_error(&error)),
                None => return Err(ParseError::at(self.text.lines().count(), "the file ends too early")),
            }
        }
    }

    /// The parser's message can quote the line, so it is omitted if the line may contain a secret.
    fn describe_scan_error(&self, error: &ScanError) -> ParseError {
        let line = error.marker().line();
        let line_text = self.text.lines().nth(line.saturating_sub(1));
        if line_text.is_some_and(may_contain_secret) {
            return ParseError::at(
                line,
                format!("not valid YAML; check the indentation, and {QUOTING_ADVICE}"),
            );
        }
        ParseError::at(line, format!("not valid YAML: {}", error.info()))
    }

    fn add_size(&mut self, added: TreeSize, depth: usize, line: usize) -> ParseResult<()> {
        self.size.node_count += added.node_count;
        self.size.text_bytes += added.text_bytes;
        if depth > MAX_DEPTH {
            return Err(ParseError::at(
                line,
                format!("nested deeper than the limit of {MAX_DEPTH} levels"),
            ));
        }
        if self.size.node_count > MAX_NODES || self.size.text_bytes > MAX_TEXT_BYTES {
            let limits = format!("{MAX_NODES} values or {} MiB", MAX_TEXT_BYTES >> 20);
            return Err(ParseError::at(
                line,
                format!("with aliases expanded, the file passes the limit of {limits}"),
            ));
        }
        Ok(())
    }

    fn build_node(&mut self, token: Token<'a>, depth: usize) -> ParseResult<Node> {
        let Token { event, line, mut span } = token;
        let size_before = self.size;
        let anchor = event.anchor_id();
        let text_bytes = event.scalar().map_or(0, |(text, _)| text.len());
        self.add_size(
            TreeSize {
                node_count: 1,
                text_bytes,
            },
            depth,
            line,
        )?;

        // An unquoted password that starts with `&` or `!` parses as one of these.
        let is_empty_anchor = anchor.is_some() && event.scalar().is_some_and(|(text, style)| is_null(text, style));
        let has_custom_tag = event.tag().is_some_and(|tag| !tag.is_yaml_core_schema());
        if is_empty_anchor || has_custom_tag {
            return Err(ParseError::at(
                line,
                format!("YAML reads this value as a tag or an anchor; {QUOTING_ADVICE}"),
            ));
        }

        let kind = match event {
            Event::Scalar { value, style, .. } if is_null(&value, style) => NodeKind::Null,
            Event::Scalar { value, .. } => NodeKind::Text(value.into_owned()),
            Event::SequenceStart { .. } => NodeKind::List(self.build_list(depth + 1, &mut span)?),
            Event::MappingStart { .. } => NodeKind::Map(self.build_map(depth + 1, &mut span)?),
            alias => {
                return Ok(Node {
                    span,
                    ..self.resolve_alias(alias.alias_id(), line, depth)?
                });
            }
        };
        let node = Node { line, span, kind };
        if let Some(anchor) = anchor {
            let size = TreeSize {
                node_count: self.size.node_count - size_before.node_count,
                text_bytes: self.size.text_bytes - size_before.text_bytes,
            };
            self.anchors.insert(anchor, (node.clone(), size));
        }
        Ok(node)
    }

    fn resolve_alias(&mut self, anchor: Option<usize>, line: usize, depth: usize) -> ParseResult<Node> {
        let Some((node, size)) = anchor.and_then(|anchor| self.anchors.get(&anchor)).cloned() else {
            return Err(ParseError::at(
                line,
                format!("this alias has no finished anchor; {QUOTING_ADVICE}"),
            ));
        };
        self.add_size(size, depth + node.compute_depth(), line)?;
        Ok(node)
    }

    /// Extends `span` to the end of the list.
    fn build_list(&mut self, depth: usize, span: &mut Range<usize>) -> ParseResult<Vec<Node>> {
        let mut items = Vec::new();
        loop {
            let token = self.read_token()?;
            if matches!(token.event, Event::SequenceEnd { .. }) {
                span.end = token.span.end;
                return Ok(items);
            }
            items.push(self.build_node(token, depth)?);
        }
    }

    /// Extends `span` to the end of the map.
    fn build_map(&mut self, depth: usize, span: &mut Range<usize>) -> ParseResult<Vec<Entry>> {
        let mut entries = Vec::new();
        let mut merged_entries = Vec::new();
        loop {
            let token = self.read_token()?;
            if matches!(token.event, Event::MappingEnd { .. }) {
                span.end = token.span.end;
                break;
            }
            let entry = self.build_entry(token, depth)?;
            if entry.key == "<<" {
                collect_merged_entries(entry.value, &mut merged_entries)?;
            } else {
                entries.push(entry);
            }
        }
        // The map's own keys override merged ones, and an earlier merged map overrides a later one.
        let mut keys: HashSet<String> = entries.iter().map(|entry| entry.key.clone()).collect();
        for entry in merged_entries {
            let is_new_key = keys.insert(entry.key.clone());
            if is_new_key {
                entries.push(entry);
            }
        }
        Ok(entries)
    }

    fn build_entry(&mut self, key_token: Token<'a>, depth: usize) -> ParseResult<Entry> {
        let line = key_token.line;
        let offset = key_token.span.start;
        let NodeKind::Text(key) = self.build_node(key_token, depth)?.kind else {
            return Err(ParseError::at(line, format!("a key must be a name; {QUOTING_ADVICE}")));
        };
        let value_token = self.read_token()?;
        let value = self.build_node(value_token, depth)?;
        Ok(Entry {
            key,
            line,
            offset,
            value,
        })
    }
}

fn collect_merged_entries(value: Node, merged_entries: &mut Vec<Entry>) -> ParseResult<()> {
    match value.kind {
        NodeKind::Map(entries) => merged_entries.extend(entries),
        NodeKind::List(maps) => {
            for map in maps {
                collect_merged_entries(map, merged_entries)?;
            }
        }
        NodeKind::Null | NodeKind::Text(_) => return Err(ParseError::at(value.line, "`<<` merges only maps")),
    }
    Ok(())
}

fn is_structural(event: &Event) -> bool {
    event.is_node()
        || matches!(
            event,
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } | Event::StreamEnd { .. }
        )
}

fn is_null(text: &str, style: ScalarStyle) -> bool {
    matches!(style, ScalarStyle::Plain { .. }) && matches!(text, "" | "~" | "null" | "Null" | "NULL")
}
