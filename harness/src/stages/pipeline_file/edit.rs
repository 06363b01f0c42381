//! Changes values in the user's file and nothing else: comments, order, quotes and line endings stay.

use std::path::Path;

use cdcbench_pipeline_config::keys::ValueType;
use cdcbench_pipeline_config::secret::{MASK, may_contain_secret};
use cdcbench_pipeline_config::variables::read_environment;
use cdcbench_pipeline_config::yaml::{Entry, Node, NodeKind};
use cdcbench_pipeline_config::{ParseResult, Reader, Sections, parse_document};

use super::Document;
use super::keys::Block;
use crate::input::{self, BadInput};

/// A file after [`edit`]. Nothing has been written yet.
pub struct Edited {
    pub text: String,
    /// A unified diff that shows no secret.
    pub diff: String,
    /// The changes that no pipeline file can hold, such as `flink.*`.
    pub outside: Vec<(String, String)>,
}

/// Applies changes, keyed as for [`Document::set`], to the text of the file at `path`.
pub fn edit(path: &Path, changes: &[(String, String)]) -> Result<Edited, BadInput> {
    let origin = path.display().to_string();
    let before = input::read_text(path)?;
    let mut expected = Document::parse(&before, &origin)?;
    let (mut text, mut outside) = (before.clone(), Vec::new());
    for (key, value) in changes {
        let old = expected.get(key);
        expected.set(key, value)?;
        match Block::locate(key) {
            Some(_) if expected.get(key) == old => {}
            // As it was tested, since Flink CDC reads neither `1.5s` nor `10mb`.
            Some((block, name)) => {
                let tested = expected.get(key);
                text = set_option(&text, block, name, tested.as_deref().unwrap_or(value).trim())
                    .map_err(|error| BadInput::from_parse_error(error, &origin))?;
            }
            None => outside.push((key.clone(), value.clone())),
        }
    }
    // An anchor or a merge key can make one value serve two places.
    if !Document::parse(&text, &origin).is_ok_and(|edited| edited.file == expected.file) {
        return Err(BadInput(format!(
            "{origin}: cannot change these values without changing others; edit it by hand"
        )));
    }
    let diff = diff(&before, &text, &origin);
    if std::fs::read(path).is_ok_and(|bytes| bytes.starts_with("\u{feff}".as_bytes())) {
        text.insert(0, '\u{feff}');
    }
    Ok(Edited { text, diff, outside })
}

/// `text` with the option replaced or added.
fn set_option(text: &str, block: Block, key: &str, value: &str) -> ParseResult<String> {
    let document = parse_document(text)?;
    let mut text = text.to_owned();
    // A list's value is JSON, which is also YAML.
    let is_list = block.get_value_type(key) == Some(ValueType::List);
    let format_value = |old_start| {
        if is_list {
            value.to_owned()
        } else {
            scalar(value, old_start)
        }
    };
    if let Some(old_value) = find_value(&document, block, key)? {
        let separator = if old_value.span.is_empty() { " " } else { "" };
        let new_value = format_value(text[old_value.span.clone()].chars().next());
        text.replace_range(old_value.span, &format!("{separator}{new_value}"));
        return Ok(text);
    }
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let option = format!("{key}: {}", format_value(None));
    match document.get(block.name()).map(|options| &options.kind) {
        Some(NodeKind::Map(entries)) if let Some(first_entry) = entries.first() => {
            insert_beside(&mut text, first_entry, &option, newline);
        }
        _ => {
            let separator = if text.ends_with('\n') { "" } else { newline };
            text += &format!("{separator}{}:{newline}  {option}{newline}", block.name());
        }
    }
    Ok(text)
}

fn find_value(document: &Node, block: Block, key: &str) -> ParseResult<Option<Node>> {
    let reader = Reader::new(&read_environment);
    let sections = Sections::split(&reader, document.clone())?;
    let options = match block {
        Block::Source => sections.source,
        Block::Sink => sections.sink,
        Block::Pipeline => sections.pipeline,
    };
    Ok(options.get(key).map(|entry| entry.value.clone()))
}

/// Adds `option` to the map that starts with `first_entry`, in that map's style.
fn insert_beside(text: &mut String, first_entry: &Entry, option: &str, newline: &str) {
    let preceding_text = &text[..first_entry.offset];
    let is_flow_style = preceding_text.trim_end().ends_with('{');
    let indentation = preceding_text.rsplit('\n').next().unwrap_or_default().to_owned();
    if is_flow_style {
        text.insert_str(first_entry.offset, &format!("{option}, "));
    } else if matches!(first_entry.value.kind, NodeKind::Text(_)) {
        let value_end = first_entry.value.span.end;
        let line_end = text[value_end..]
            .find(newline)
            .map_or(text.len(), |length| value_end + length);
        text.insert_str(line_end, &format!("{newline}{indentation}{option}"));
    } else {
        text.insert_str(first_entry.offset, &format!("{option}{newline}{indentation}"));
    }
}

/// `value` as YAML, in the quotes that the old one began with, if any.
fn scalar(value: &str, old_start: Option<char>) -> String {
    let is_plain =
        value.starts_with(char::is_alphanumeric) && value.chars().all(|c| c.is_alphanumeric() || "._-/ ".contains(c));
    match old_start {
        Some('"') => serde_json::Value::from(value).to_string(),
        start if is_plain && start != Some('\'') => value.to_owned(),
        _ => format!("'{}'", value.replace('\'', "''")),
    }
}

fn diff(before: &str, after: &str, origin: &str) -> String {
    let diff = similar::TextDiff::from_lines(before, after)
        .unified_diff()
        .context_radius(0)
        .header(origin, origin)
        .to_string();
    // In flow style a changed line can hold a password too.
    let shown = |(number, line): (usize, &str)| match number > 1 && may_contain_secret(line) {
        true => format!("{} {MASK}\n", &line[..1]),
        false => format!("{line}\n"),
    };
    diff.lines().enumerate().map(shown).collect()
}
