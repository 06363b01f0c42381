//! JSON records. Flat objects are scanned here, since each value's source text is what gets cast;
//! escapes and nested values go to serde_json.

use serde::de::IgnoredAny;

use super::json_path::{JsonPath, JsonValue};
use super::properties::LoadProperties;
use super::rows::{Builder, Field, Fields};
use crate::error::Outcome;
use crate::value::skip_digits;

const MALFORMED: &str = "Parse json data for JsonDoc failed";
const NO_MATCH: &str = "There is no column matching jsonpaths in the json file";
const ROOT_NOT_FOUND: &str = "Not found target filed, json_root matches nothing";

pub struct Json {
    pub by_line: bool,
    pub in_array: bool,
    root: Option<JsonPath>,
    /// One for each field, by position. Empty if fields are matched by name.
    paths: Vec<JsonPath>,
}

impl Json {
    pub fn from_properties(properties: &impl LoadProperties) -> Outcome<Self> {
        let paths = properties.get_text("jsonpaths").map(JsonPath::parse_list).transpose()?;
        Ok(Self {
            by_line: properties.has_value("read_json_by_line", "true"),
            in_array: properties.has_value("strip_outer_array", "true"),
            root: properties.get_text("json_root").map(JsonPath::parse).transpose()?,
            paths: paths.unwrap_or_default(),
        })
    }

    /// With neither option the body is one document, as on older servers.
    pub fn read(&self, mut body: &[u8], rows: &mut Builder<'_>) {
        let mut fields = Fields::default();
        while !body.is_empty() {
            let end = if self.by_line {
                memchr::memchr(b'\n', body)
            } else {
                None
            }
            .unwrap_or(body.len());
            self.read_document(body[..end].trim_ascii(), &mut fields, rows);
            body = &body[body.len().min(end + 1)..];
        }
    }

    fn read_document(&self, text: &[u8], fields: &mut Fields, rows: &mut Builder<'_>) {
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        if text.is_empty() {
            return;
        }
        let is_array = text.starts_with(b"[");
        if !is_array && !self.in_array && self.root.is_none() && self.paths.is_empty() {
            return read_record(text, fields, rows);
        }
        let Some(document) = JsonValue::parse(text) else {
            return rows.reject(text, MALFORMED);
        };
        // In a top-level array the root applies to each element, and only together with paths.
        let document_root = self.root.as_ref().filter(|_| !is_array);
        let element_root = self.root.as_ref().filter(|_| is_array && !self.paths.is_empty());
        let Some(value) = find_root(&document, document_root) else {
            return rows.reject(text, ROOT_NOT_FOUND);
        };
        let records = match (value.text.starts_with('['), self.in_array) {
            (true, true) => value.get_elements(),
            (false, false) => std::slice::from_ref(value),
            (true, false) => return rows.reject(text, "JSON data is array-object, `strip_outer_array` must be TRUE"),
            (false, true) => {
                return rows.reject(
                    text,
                    "JSON data is not an array-object, `strip_outer_array` must be FALSE",
                );
            }
        };
        for record in records {
            match find_root(record, element_root) {
                None => rows.reject(record.text.as_bytes(), ROOT_NOT_FOUND),
                Some(record) if self.paths.is_empty() => read_record(record.text.as_bytes(), fields, rows),
                Some(record) => self.read_paths(text, record, fields, rows),
            }
        }
    }

    /// A field whose path is absent or matches nothing takes its column's default.
    fn read_paths(&self, document: &[u8], record: &JsonValue<'_>, fields: &mut Fields, rows: &mut Builder<'_>) {
        let line = record.text.as_bytes();
        if !line.starts_with(b"{") {
            return rows.reject(line, "Not object item");
        }
        fields.clear();
        for index in 0..rows.plan.fields.len() {
            let field = match self.paths.get(index) {
                None => Some(Field::Missing),
                Some(path) if path.is_root() => Some(fields.keep(document)),
                Some(path) => match record.find_path(path) {
                    Some(value) => decode_value(value.text, fields),
                    None => Some(Field::Missing),
                },
            };
            let Some(field) = field else {
                return rows.reject(line, MALFORMED);
            };
            fields.spans.push(field);
        }
        if fields.spans.iter().all(|field| matches!(field, Field::Missing)) {
            return rows.reject(line, NO_MATCH);
        }
        rows.add(line, fields);
    }
}

fn find_root<'v, 'a>(value: &'v JsonValue<'a>, root: Option<&JsonPath>) -> Option<&'v JsonValue<'a>> {
    root.map_or(Some(value), |root| value.find_path(root))
}

/// Copies one JSON value to `fields`.
fn decode_value(text: &str, fields: &mut Fields) -> Option<Field> {
    let text = text.as_bytes();
    match (Scanner { text, at: 0 }).value(fields)? {
        Field::InLine(start, end) => Some(fields.keep(&text[start..end])),
        other => Some(other),
    }
}

fn read_record(text: &[u8], fields: &mut Fields, rows: &mut Builder<'_>) {
    fields.clear();
    fields.spans.resize(rows.plan.fields.len(), Field::Missing);
    let scanned = str::from_utf8(text)
        .ok()
        .and_then(|_| Scanner { text, at: 0 }.object(&rows.plan.fields, fields));
    match scanned {
        None => rows.reject(text, MALFORMED),
        Some(0) => rows.reject(text, NO_MATCH),
        Some(_) => rows.add(text, fields),
    }
}

struct Scanner<'a> {
    text: &'a [u8],
    at: usize,
}

impl Scanner<'_> {
    /// Fills in the fields whose names match exactly, and returns how many did.
    fn object(&mut self, names: &[String], fields: &mut Fields) -> Option<usize> {
        let mut matched = 0;
        let mut expected = 0;
        self.expect(b'{')?;
        let mut more = self.peek() != b'}';
        while more {
            let key = match self.string(fields)? {
                Field::InLine(start, end) => &self.text[start..end],
                Field::Unescaped(start, end) => &fields.unescaped[start..end],
                Field::Missing | Field::Null => return None,
            };
            let index = if expected < names.len() && names[expected].as_bytes() == key {
                Some(expected)
            } else {
                names.iter().position(|name| name.as_bytes() == key)
            };
            self.expect(b':')?;
            let value = self.value(fields)?;
            if let Some(index) = index
                && let first @ Field::Missing = &mut fields.spans[index]
            {
                *first = value;
                (matched, expected) = (matched + 1, index + 1);
            }
            more = self.peek() == b',';
            self.at += more as usize;
        }
        self.expect(b'}')?;
        // A BE reads one object, and checks of the rest only that it ends as an object does.
        self.text.ends_with(b"}").then_some(matched)
    }

    /// The next byte that is not a space, or 0 at the end.
    fn peek(&mut self) -> u8 {
        while self.at < self.text.len() {
            match self.text[self.at] {
                b' ' | b'\t' | b'\r' | b'\n' => self.at += 1,
                byte => return byte,
            }
        }
        0
    }

    fn expect(&mut self, byte: u8) -> Option<()> {
        if self.peek() != byte {
            return None;
        }
        self.at += 1;
        Some(())
    }

    fn word(&mut self, word: &[u8]) -> Option<()> {
        self.text[self.at..].starts_with(word).then(|| self.at += word.len())
    }

    fn value(&mut self, fields: &mut Fields) -> Option<Field> {
        match self.peek() {
            b'"' => self.string(fields),
            b'n' => self.word(b"null").map(|()| Field::Null),
            b't' => self.word(b"true").map(|()| fields.keep(b"1")),
            b'f' => self.word(b"false").map(|()| fields.keep(b"0")),
            b'{' | b'[' => {
                let start = self.at;
                let mut values = serde_json::Deserializer::from_slice(&self.text[start..]).into_iter::<IgnoredAny>();
                values.next()?.ok()?;
                self.at += values.byte_offset();
                Some(Field::InLine(start, self.at))
            }
            _ => self.number(),
        }
    }

    fn string(&mut self, fields: &mut Fields) -> Option<Field> {
        self.expect(b'"')?;
        let text = self.text;
        let start = self.at;
        let mut end = start;
        let mut escaped = false;
        while end < text.len() {
            match text[end] {
                b'"' if escaped => {
                    self.at = end + 1;
                    return serde_json::from_slice::<String>(&text[start - 1..=end])
                        .ok()
                        .map(|text| fields.keep(text.as_bytes()));
                }
                b'"' => {
                    self.at = end + 1;
                    return Some(Field::InLine(start, end));
                }
                b'\\' => (end, escaped) = (end + 2, true),
                ..b' ' => return None,
                _ => end += 1,
            }
        }
        None
    }

    fn number(&mut self) -> Option<Field> {
        let text = self.text;
        let start = self.at;
        let digits = |at: usize| match skip_digits(text, at) {
            end if end > at => Some(end),
            _ => None,
        };
        let first = start + matches!(text[start..], [b'-', ..]) as usize;
        let mut end = digits(first)?;
        if text[first] == b'0' && end > first + 1 {
            return None;
        }
        if let [b'.', ..] = text[end..] {
            end = digits(end + 1)?;
        }
        match text[end..] {
            [b'e' | b'E', b'+' | b'-', ..] => end = digits(end + 2)?,
            [b'e' | b'E', ..] => end = digits(end + 1)?,
            _ => {}
        }
        self.at = end;
        Some(Field::InLine(start, end))
    }
}
