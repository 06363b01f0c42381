//! Doris's CSV, which has no quoting or escaping unless the headers ask for it.

use super::properties::LoadProperties;
use super::rows::{Builder, Field, Fields};
use crate::error::{Outcome, doris_error, require};

pub struct Csv {
    separator: Vec<u8>,
    delimiter: Vec<u8>,
    enclose: Option<u8>,
    escape: Option<u8>,
    trim_double_quotes: bool,
    empty_is_null: bool,
    header_lines: usize,
}

impl Csv {
    pub fn of(properties: &impl LoadProperties, header_lines: usize) -> Outcome<Self> {
        let byte = |name: &str| match properties.get_text(name).map(str::as_bytes) {
            None => Ok(None),
            Some(&[byte]) => Ok(Some(byte)),
            Some(_) => Err(doris_error!("[INVALID_ARGUMENT]{name} must be single-char")),
        };
        Ok(Self {
            separator: separator(properties.get_text("column_separator").unwrap_or("\t"))?,
            delimiter: separator(properties.get_text("line_delimiter").unwrap_or("\n"))?,
            enclose: byte("enclose")?,
            escape: byte("escape")?,
            trim_double_quotes: properties.has_value("trim_double_quotes", "true"),
            empty_is_null: properties.has_value("empty_field_as_null", "true"),
            header_lines,
        })
    }

    pub fn has_one_row_per_line(&self) -> bool {
        self.delimiter == b"\n" && self.enclose.is_none() && self.header_lines == 0
    }

    pub fn read(&self, body: &[u8], rows: &mut Builder<'_>) {
        let mut rest = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        let mut fields = Fields::default();
        let mut lines = 0;
        let expected = rows.plan.fields.len();
        while !rest.is_empty() {
            let line = &rest[..self.split_line(rest, &mut fields)];
            rest = rest.get(line.len() + self.delimiter.len()..).unwrap_or_default();
            lines += 1;
            if line.is_empty() || lines <= self.header_lines {
                continue;
            }
            if str::from_utf8(line).is_err() {
                rows.reject(line, "Invalid file encoding: all CSV files must be UTF-8 encoded");
            } else if fields.spans.len() != expected {
                rows.reject(
                    line,
                    &format!(
                        "Column count mismatch: expected {expected}, but found {}",
                        fields.spans.len()
                    ),
                );
            } else {
                rows.add(line, &fields);
            }
        }
    }

    /// Splits the first line of `text`, and returns its length. A CR before the newline stays in
    /// the last field, as it does on older servers.
    fn split_line(&self, text: &[u8], fields: &mut Fields) -> usize {
        fields.clear();
        let mut start = 0;
        loop {
            let mut end = self.past_enclosure(text, start);
            let last = loop {
                let Some(skipped) = memchr::memchr2(self.separator[0], self.delimiter[0], &text[end..]) else {
                    end = text.len();
                    break true;
                };
                end += skipped;
                if text[end..].starts_with(&self.delimiter) {
                    break true;
                }
                if text[end..].starts_with(&self.separator) {
                    break false;
                }
                end += 1;
            };
            let field = self.field(text, start, end, fields);
            fields.spans.push(field);
            if last {
                return end;
            }
            start = end + self.separator.len();
        }
    }

    fn past_enclosure(&self, text: &[u8], start: usize) -> usize {
        if self.enclose.is_none() || text.get(start).copied() != self.enclose {
            return start;
        }
        let mut at = start + 1;
        while at < text.len() && Some(text[at]) != self.enclose {
            at += 1 + usize::from(Some(text[at]) == self.escape);
        }
        text.len().min(at + 1)
    }

    fn field(&self, text: &[u8], mut start: usize, mut end: usize, fields: &mut Fields) -> Field {
        if let [b'\\', b'N'] = text[start..end] {
            return Field::Null;
        }
        if start == end && self.empty_is_null {
            return Field::Null;
        }
        // An enclosing double quote is kept unless `trim_double_quotes` is set too.
        let quote = |byte| {
            if byte == b'"' {
                self.trim_double_quotes
            } else {
                Some(byte) == self.enclose
            }
        };
        if end - start >= 2 && text[start] == text[end - 1] && quote(text[start]) {
            (start, end) = (start + 1, end - 1);
        }
        let Some(escape) = self.escape.filter(|escape| text[start..end].contains(escape)) else {
            return Field::InLine(start, end);
        };
        let first = fields.unescaped.len();
        while start < end {
            start += usize::from(text[start] == escape && start + 1 < end);
            fields.unescaped.push(text[start]);
            start += 1;
        }
        Field::Unescaped(first, fields.unescaped.len())
    }
}

/// All hex, as in `\x01\x02`, or text with `\t`, `\n`, `\r` and `\\`.
fn separator(text: &str) -> Outcome<Vec<u8>> {
    if text.starts_with("\\x") || text.starts_with("\\X") {
        let digits = text.to_lowercase().replace("\\x", "");
        let byte = |at| {
            digits
                .get(at..at + 2)
                .and_then(|pair| u8::from_str_radix(pair, 16).ok())
                .filter(u8::is_ascii)
        };
        let bytes: Option<Vec<_>> = (0..digits.len()).step_by(2).map(byte).collect();
        let bytes = bytes.unwrap_or_default();
        require!(!bytes.is_empty(), "Invalid separator '{text}': hex format error");
        return Ok(bytes);
    }
    let expand = |part: &str| part.replace("\\t", "\t").replace("\\n", "\n").replace("\\r", "\r");
    Ok(text
        .split("\\\\")
        .map(expand)
        .collect::<Vec<_>>()
        .join("\\")
        .into_bytes())
}
