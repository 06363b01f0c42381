//! One block of options. Each option is removed as it is read, so the remaining ones are unknown.

use std::cell::RefCell;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use indexmap::IndexMap;
use secrecy::SecretString;

use crate::keys::Section;
use crate::secret::{self, may_contain_secret};
use crate::variables::{Variables, expand_variables};
use crate::yaml::{Entry, Node, NodeKind};
use crate::{IgnoredOption, ParseError, ParseResult, find_nearest, units};

pub const FLINK_ONLY: &str = "it only means something on Flink";
/// The most bytes of a key or a value that an error quotes.
const MAX_QUOTED_BYTES: usize = 120;
/// The similarity, from 0 to 1, above which an unknown key is reported in place of a missing one.
const MISSPELLING_SIMILARITY: f64 = 0.88;

/// The state that all blocks of one file share.
pub struct Reader<'a> {
    variables: Variables<'a>,
    ignored_options: RefCell<Vec<IgnoredOption>>,
    requested_keys: RefCell<Vec<(Section, &'static str)>>,
}

impl<'a> Reader<'a> {
    pub fn new(variables: Variables<'a>) -> Self {
        Self {
            variables,
            ignored_options: RefCell::default(),
            requested_keys: RefCell::default(),
        }
    }

    /// In file order.
    pub fn take_ignored(&self) -> Vec<IgnoredOption> {
        let mut options = self.ignored_options.take();
        options.sort_by_key(|option| option.line);
        options
    }

    /// Every key and prefix that was looked up, present or not, for comparison with the table of keys.
    pub fn take_requested_keys(&self) -> Vec<(Section, &'static str)> {
        self.requested_keys.take()
    }
}

impl Entry {
    /// The error for an option that is known and not supported.
    pub fn refusal(&self, reason: &str) -> ParseError {
        ParseError::at(
            self.line,
            format!("`{}` is not supported: {reason}", self.get_printable_key()),
        )
    }

    /// The value as typed, with variables unexpanded. A YAML list is equivalent to a comma-separated one.
    pub fn get_text(&self) -> ParseResult<String> {
        let key = self.get_printable_key();
        match &self.value.kind {
            NodeKind::Text(text) => Ok(text.clone()),
            NodeKind::Null => Ok(String::new()),
            NodeKind::List(items) if !may_contain_secret(key) => join_items(items, key),
            _ => Err(ParseError::at(
                self.line,
                format!("`{key}` takes one value; put it in quotes"),
            )),
        }
    }

    /// The error for a value that does not parse. It quotes the value unless that may be secret.
    pub fn describe_invalid_value(&self, cause: &str) -> ParseError {
        let key = self.get_printable_key();
        let text = self.get_text().unwrap_or_default();
        if may_contain_secret(key) || may_contain_secret(&text) {
            return ParseError::at(self.line, format!("`{key}` is not valid: {cause}"));
        }
        let quoted_text = &text[..text.floor_char_boundary(MAX_QUOTED_BYTES)];
        ParseError::at(self.line, format!("`{key}: {quoted_text}` is not valid: {cause}"))
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value.kind, NodeKind::Null)
    }

    /// The key up to its first separator, because `password:x` without a space parses as one key.
    pub fn get_printable_key(&self) -> &str {
        let end = self.key.find([':', '=', ' ']).unwrap_or(self.key.len());
        &self.key[..self.key.floor_char_boundary(end.min(MAX_QUOTED_BYTES))]
    }
}

/// A section, or one rule of a section, with nested maps flattened into dotted keys.
pub struct Block<'a> {
    reader: &'a Reader<'a>,
    /// `None` at the top level of the file.
    section: Option<Section>,
    pub line: usize,
    entries: IndexMap<String, Entry>,
    known_keys: Vec<&'static str>,
}

impl<'a> Block<'a> {
    fn new(reader: &'a Reader<'a>, section: Option<Section>, line: usize) -> Self {
        Self {
            reader,
            section,
            line,
            entries: IndexMap::new(),
            known_keys: Vec::new(),
        }
    }

    pub(crate) fn from_root(reader: &'a Reader<'a>, node: Node) -> ParseResult<Self> {
        let NodeKind::Map(entries) = node.kind else {
            return Err(ParseError::at(
                node.line,
                "a pipeline file is a map with the keys `source` and `sink`",
            ));
        };
        let mut root = Self::new(reader, None, node.line);
        for entry in entries {
            root.insert(entry)?;
        }
        Ok(root)
    }

    pub(crate) fn from_section(reader: &'a Reader<'a>, section: Section, entry: Option<Entry>) -> ParseResult<Self> {
        match entry {
            Some(entry) => Self::from_node(reader, section, entry.line, entry.value),
            None => Ok(Self::new(reader, Some(section), 1)),
        }
    }

    /// The rules under `route` or `transform`. A single rule may lack its dash.
    pub(crate) fn from_rules(reader: &'a Reader<'a>, section: Section, entry: Option<Entry>) -> ParseResult<Vec<Self>> {
        let Some(Entry { value, .. }) = entry else {
            return Ok(Vec::new());
        };
        let rules = match value.kind {
            NodeKind::Null => Vec::new(),
            NodeKind::List(rules) => rules,
            NodeKind::Text(_) | NodeKind::Map(_) => vec![value],
        };
        rules
            .into_iter()
            .map(|rule| Self::from_node(reader, section, rule.line, rule))
            .collect()
    }

    fn from_node(reader: &'a Reader<'a>, section: Section, line: usize, node: Node) -> ParseResult<Self> {
        let mut block = Self::new(reader, Some(section), line);
        match node.kind {
            NodeKind::Map(entries) => block.insert_flattened("", entries)?,
            NodeKind::Null => {}
            NodeKind::Text(_) | NodeKind::List(_) => {
                let message = format!("`{}` must hold indented `option: value` lines", section.name());
                return Err(ParseError::at(line, message));
            }
        }
        Ok(block)
    }

    fn insert_flattened(&mut self, prefix: &str, entries: Vec<Entry>) -> ParseResult<()> {
        for mut entry in entries {
            entry.key.insert_str(0, prefix);
            match entry.value.kind {
                // An unquoted password in braces parses as a map, and must not become part of a key.
                NodeKind::Map(nested_entries) if !may_contain_secret(&entry.key) => {
                    self.insert_flattened(&format!("{}.", entry.key), nested_entries)?;
                }
                _ => self.insert(entry)?,
            }
        }
        Ok(())
    }

    fn insert(&mut self, entry: Entry) -> ParseResult<()> {
        if let Some(first) = self.entries.get(&entry.key) {
            let message = format!(
                "`{}` is given twice, here and on line {}",
                entry.get_printable_key(),
                first.line
            );
            return Err(ParseError::at(entry.line, message));
        }
        self.entries.insert(entry.key.clone(), entry);
        Ok(())
    }

    /// The options that have not been taken, in file order.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values()
    }

    pub fn get(&self, key: &str) -> Option<&Entry> {
        self.entries.get(key)
    }

    pub fn take(&mut self, key: &'static str) -> Option<Entry> {
        self.record_request(key);
        self.entries.shift_remove(key)
    }

    /// Takes every option under a prefix such as `sink.properties.`, each with the rest of its key.
    pub fn take_prefixed(&mut self, prefix: &'static str) -> Vec<(String, Entry)> {
        self.record_request(prefix);
        let entries = self.entries.extract_if(.., |key, _| key.starts_with(prefix));
        entries
            .map(|(key, entry)| (key[prefix.len()..].to_owned(), entry))
            .collect()
    }

    /// Like [`take_prefixed`](Self::take_prefixed), with each option's untrimmed value.
    pub fn take_prefixed_texts(&mut self, prefix: &'static str) -> ParseResult<Vec<(String, String)>> {
        let entries = self.take_prefixed(prefix).into_iter();
        entries
            .map(|(name, entry)| Ok((name, self.convert(&entry, |text| Ok(text.to_owned()))?)))
            .collect()
    }

    fn record_request(&mut self, key: &'static str) {
        self.known_keys.push(key);
        if let Some(section) = self.section {
            self.reader.requested_keys.borrow_mut().push((section, key));
        }
    }

    /// Parses the untrimmed value of `entry`, and registers any secret in it. An error of `parse` must not quote it.
    pub fn convert<T>(&self, entry: &Entry, parse: impl FnOnce(&str) -> Result<T, String>) -> ParseResult<T> {
        let mut text = entry.get_text()?;
        // In the other sections, `${NAME}` could be part of an expression.
        if matches!(self.section, Some(Section::Source | Section::Sink)) {
            text =
                expand_variables(&text, self.reader.variables).map_err(|cause| entry.describe_invalid_value(&cause))?;
            secret::register_setting(&entry.key, &text);
        }
        parse(&text).map_err(|cause| entry.describe_invalid_value(&cause))
    }

    /// Takes and parses an option, with surrounding whitespace removed. One without a value counts as absent.
    pub fn value<T>(
        &mut self,
        key: &'static str,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> ParseResult<Option<T>> {
        match self.take(key) {
            Some(entry) if !entry.is_null() => self.convert(&entry, |text| parse(text.trim())).map(Some),
            _ => Ok(None),
        }
    }

    pub fn text(&mut self, key: &'static str) -> ParseResult<Option<String>> {
        let text = self.value(key, |text| Ok(text.to_owned()))?;
        Ok(text.filter(|text| !text.is_empty()))
    }

    /// The untrimmed value of `password`, which is empty if absent.
    pub fn password(&mut self) -> ParseResult<SecretString> {
        match self.take("password") {
            Some(entry) => self.convert(&entry, |text| Ok(text.into())),
            None => Ok(SecretString::default()),
        }
    }

    pub fn flag(&mut self, key: &'static str) -> ParseResult<Option<bool>> {
        self.value(key, units::parse_flag)
    }

    pub fn number<T>(&mut self, key: &'static str, range: RangeInclusive<T>) -> ParseResult<Option<T>>
    where
        T: FromStr + PartialOrd + Display,
    {
        self.value(key, |text| units::parse_number(text, range))
    }

    /// Turns an absent `value` into an error, which points at a misspelling of `key` if there is one.
    pub fn require<T>(&self, key: &str, value: Option<T>) -> ParseResult<T> {
        if let Some(value) = value {
            return Ok(value);
        }
        let nested_prefix = format!("{key}.");
        let is_misspelling = |entry: &&Entry| {
            let similarity = strsim::jaro_winkler(&entry.key.to_lowercase(), key);
            similarity > MISSPELLING_SIMILARITY && !entry.key.starts_with(&nested_prefix)
        };
        match self.entries().find(is_misspelling) {
            Some(entry) => Err(self.describe_unknown_key(entry, Some(key))),
            None => Err(ParseError::at(
                self.line,
                format!("{} needs `{key}`", self.format_title()),
            )),
        }
    }

    pub fn required<T>(&mut self, key: &'static str, parse: impl FnOnce(&str) -> Result<T, String>) -> ParseResult<T> {
        let value = self.value(key, parse)?;
        self.require(key, value)
    }

    pub fn ignore(&mut self, keys: &[&'static str], reason: &'static str) {
        for key in keys {
            if let Some(entry) = self.take(key) {
                self.note_ignored(&entry, reason);
            }
        }
    }

    pub fn note_ignored(&self, entry: &Entry, reason: &'static str) {
        let option = IgnoredOption {
            block: self.section.map_or("the file", Section::name).to_owned(),
            key: entry.get_printable_key().to_owned(),
            line: entry.line,
            reason,
        };
        self.reader.ignored_options.borrow_mut().push(option);
    }

    /// Fails if one of `keys`, or a key nested under one, is present.
    pub fn refuse(&mut self, keys: &[&'static str], reason: &str) -> ParseResult<()> {
        for key in keys {
            self.known_keys.push(key);
            let nested_prefix = format!("{key}.");
            let entry = self
                .get(key)
                .or_else(|| self.entries().find(|entry| entry.key.starts_with(&nested_prefix)));
            if let Some(entry) = entry {
                return Err(entry.refusal(reason));
            }
        }
        Ok(())
    }

    /// Fails if an option has not been taken.
    pub fn finish(&self) -> ParseResult<()> {
        let Some(entry) = self.entries().next() else {
            return Ok(());
        };
        let suggestion = find_nearest(entry.get_printable_key(), self.known_keys.iter().copied());
        Err(self.describe_unknown_key(entry, suggestion))
    }

    /// Ignores the remaining options, as Flink does under `pipeline`. Fails on one that resembles a known key.
    pub fn finish_leniently(self) -> ParseResult<()> {
        for entry in self.entries() {
            let key = entry.get_printable_key().to_lowercase();
            let is_similar = |known: &&str| known.starts_with(&key) || strsim::damerau_levenshtein(known, &key) <= 2;
            match self.known_keys.iter().copied().find(is_similar) {
                Some(suggestion) => return Err(self.describe_unknown_key(entry, Some(suggestion))),
                None => self.note_ignored(entry, FLINK_ONLY),
            }
        }
        Ok(())
    }

    pub fn describe_unknown_key(&self, entry: &Entry, suggestion: Option<&str>) -> ParseError {
        // The tail of `{password: a,b}` parses as a key without a value.
        if suggestion.is_none() && entry.is_null() {
            let message = "a word stands here without a value; put a value that holds a comma in quotes";
            return ParseError::at(entry.line, message);
        }
        let key = entry.get_printable_key();
        let hint = suggestion
            .map(|suggestion| format!("; did you mean `{suggestion}`?"))
            .unwrap_or_default();
        ParseError::at(
            entry.line,
            format!("unknown key `{key}` in {}{hint}", self.format_title()),
        )
    }

    fn format_title(&self) -> String {
        match self.section {
            Some(section) => format!("`{}`", section.name()),
            None => "the file".to_owned(),
        }
    }
}

fn join_items(items: &[Node], key: &str) -> ParseResult<String> {
    let mut texts = Vec::new();
    for item in items {
        let NodeKind::Text(text) = &item.kind else {
            return Err(ParseError::at(
                item.line,
                format!("each item of `{key}` must be one value"),
            ));
        };
        texts.push(text.as_str());
    }
    Ok(texts.join(","))
}
