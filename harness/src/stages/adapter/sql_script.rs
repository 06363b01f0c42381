//! A user's SQL as tokens, so that its names and properties can be read and replaced while the rest stays as written.

use std::ops::Range;

use indexmap::IndexMap;
use sqlparser::dialect::{Dialect, GenericDialect};
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};

use super::doris_dialect::DorisDialect;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SqlDialect {
    /// A string takes either quote, and backslash escapes.
    Doris,
    /// A backslash is an ordinary character.
    Flink,
}

/// Comments and white space are no tokens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SqlToken {
    Word(String),
    QuotedName(String),
    /// A string's value, without its quotes and escapes.
    Text(String),
    Number(String),
    Symbol(String),
}

impl SqlToken {
    pub fn is_keyword(&self, keyword: &str) -> bool {
        matches!(self, Self::Word(word) if word.eq_ignore_ascii_case(keyword))
    }

    pub fn is_symbol(&self, expected: &str) -> bool {
        matches!(self, Self::Symbol(symbol) if symbol == expected)
    }

    pub fn get_name(&self) -> Option<&str> {
        match self {
            Self::Word(name) | Self::QuotedName(name) => Some(name),
            _ => None,
        }
    }
}

/// Every index and range that its methods take or return counts tokens.
#[derive(Clone, Debug)]
pub struct SqlStatement {
    /// Counted from 1.
    pub line: u64,
    /// Never empty.
    pub tokens: Vec<SqlToken>,
    /// From the first token to the last.
    text: String,
    /// The bytes of each token in `text`.
    spans: Vec<Range<usize>>,
}

/// Splits `script` at each semicolon.
pub fn parse_script(script: &str, dialect: SqlDialect) -> Result<Vec<SqlStatement>, String> {
    let dialect: &dyn Dialect = match dialect {
        SqlDialect::Doris => &DorisDialect,
        SqlDialect::Flink => &GenericDialect,
    };
    let tokens = Tokenizer::new(dialect, script).tokenize_with_location();
    let mut tokens = tokens.map_err(|error| format!("not valid SQL: {error}"))?;
    tokens.retain(|located| !matches!(located.token, Token::Whitespace(_)));

    let mut offsets = OffsetCursor::new(script);
    let mut statements = Vec::new();
    for group in tokens.split(|located| located.token == Token::SemiColon) {
        let Some(first) = group.first() else { continue };
        let start = offsets.advance_to(first.span.start);
        let mut spans = Vec::new();
        for TokenWithSpan { span, .. } in group {
            let token_start = offsets.advance_to(span.start) - start;
            spans.push(token_start..offsets.advance_to(span.end) - start);
        }
        statements.push(SqlStatement {
            line: first.span.start.line,
            tokens: group.iter().map(|located| convert_token(&located.token)).collect(),
            text: script[start..offsets.offset].to_owned(),
            spans,
        });
    }
    Ok(statements)
}

fn convert_token(token: &Token) -> SqlToken {
    match token {
        Token::Word(word) if word.quote_style.is_some() => SqlToken::QuotedName(word.value.clone()),
        Token::Word(word) => SqlToken::Word(word.value.clone()),
        Token::SingleQuotedString(text) | Token::DoubleQuotedString(text) => SqlToken::Text(text.clone()),
        Token::Number(..) => SqlToken::Number(token.to_string()),
        _ => SqlToken::Symbol(token.to_string()),
    }
}

/// Converts ascending lines and columns into byte offsets.
struct OffsetCursor<'a> {
    script: &'a str,
    offset: usize,
    location: Location,
}

impl<'a> OffsetCursor<'a> {
    fn new(script: &'a str) -> Self {
        Self {
            script,
            offset: 0,
            location: Location::new(1, 1),
        }
    }

    fn advance_to(&mut self, location: Location) -> usize {
        let mut characters = self.script[self.offset..].chars();
        while self.location < location
            && let Some(character) = characters.next()
        {
            self.offset += character.len_utf8();
            self.location = match character {
                '\n' => Location::new(self.location.line + 1, 1),
                _ => Location::new(self.location.line, self.location.column + 1),
            };
        }
        self.offset
    }
}

impl SqlStatement {
    pub fn starts_with(&self, keywords: &[&str]) -> bool {
        self.has_keywords_at(0, keywords)
    }

    pub fn has_keywords_at(&self, index: usize, keywords: &[&str]) -> bool {
        let is_at = |(token_index, keyword): (usize, &&str)| {
            self.tokens
                .get(token_index)
                .is_some_and(|token| token.is_keyword(keyword))
        };
        (index..).zip(keywords).all(is_at)
    }

    pub fn has_symbol_at(&self, index: usize, symbol: &str) -> bool {
        self.tokens.get(index).is_some_and(|token| token.is_symbol(symbol))
    }

    /// The index after the first occurrence of `keywords` outside all parentheses.
    pub fn find_keywords(&self, keywords: &[&str]) -> Option<usize> {
        self.find_keywords_in(0..self.tokens.len(), keywords)
    }

    /// As [`Self::find_keywords`], within `range`.
    pub fn find_keywords_in(&self, range: Range<usize>, keywords: &[&str]) -> Option<usize> {
        let mut indexes = self.list_outer_indexes(range).into_iter();
        let index = indexes.find(|&index| self.has_keywords_at(index, keywords))?;
        Some(index + keywords.len())
    }

    /// The indexes in `range` that no parentheses within it enclose.
    fn list_outer_indexes(&self, range: Range<usize>) -> Vec<usize> {
        let mut depth = 0_usize;
        let mut indexes = Vec::new();
        for index in range {
            if depth == 0 {
                indexes.push(index);
            }
            if self.has_symbol_at(index, "(") {
                depth += 1;
            } else if self.has_symbol_at(index, ")") {
                depth = depth.saturating_sub(1);
            }
        }
        indexes
    }

    /// What stands between the parenthesis at `index` and the one that closes it.
    pub fn find_parenthesized(&self, index: usize) -> Option<Range<usize>> {
        if !self.has_symbol_at(index, "(") {
            return None;
        }
        let mut later_indexes = self.list_outer_indexes(index + 1..self.tokens.len()).into_iter();
        let end = later_indexes.find(|&index| self.has_symbol_at(index, ")"))?;
        Some(index + 1..end)
    }

    /// The items of a list that commas separate. None is empty.
    pub fn split_list(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let outer_indexes = self.list_outer_indexes(range.clone()).into_iter();
        let commas = outer_indexes.filter(|&index| self.has_symbol_at(index, ","));
        let mut items = Vec::new();
        let mut start = range.start;
        for end in commas.chain([range.end]) {
            if start < end {
                items.push(start..end);
            }
            start = end + 1;
        }
        items
    }

    /// The parts of the dotted name at `index`, and its range.
    pub fn read_name(&self, index: usize) -> Option<(Vec<String>, Range<usize>)> {
        let mut parts = vec![self.tokens.get(index)?.get_name()?.to_owned()];
        let mut end = index + 1;
        while self.has_symbol_at(end, ".") {
            parts.push(self.tokens.get(end + 1)?.get_name()?.to_owned());
            end += 2;
        }
        Some((parts, index..end))
    }

    /// Reads `'key' = 'value', ...`. The error quotes nothing, since a value may be a password.
    pub fn read_properties(&self, range: Range<usize>) -> Result<IndexMap<String, String>, String> {
        let mut properties = IndexMap::new();
        for (item_index, item) in self.split_list(range).into_iter().enumerate() {
            match &self.tokens[item] {
                [SqlToken::Text(key), equals, SqlToken::Text(value)] if equals.is_symbol("=") => {
                    properties.insert(key.clone(), value.clone());
                }
                _ => {
                    return Err(format!(
                        "line {}: property {} of a list in this statement is not 'key' = 'value'",
                        self.line,
                        item_index + 1
                    ));
                }
            }
        }
        Ok(properties)
    }

    /// As written. `range` must not be empty.
    pub fn get_text(&self, range: Range<usize>) -> &str {
        &self.text[self.spans[range.start].start..self.spans[range.end - 1].end]
    }

    /// The statement without its comments, with a text in place of each range. The ranges must not overlap. An empty
    /// one inserts before that token.
    pub fn replace_ranges(&self, mut replacements: Vec<(Range<usize>, String)>) -> String {
        replacements.sort_by_key(|(range, _)| (range.start, range.end));
        let mut result = String::new();
        let mut next_index = 0;
        for (range, text) in replacements {
            self.copy_tokens(next_index..range.start, &mut result);
            result.push_str(self.get_space_before(range.start));
            result.push_str(&text);
            next_index = range.end;
        }
        self.copy_tokens(next_index..self.tokens.len(), &mut result);
        result
    }

    fn copy_tokens(&self, range: Range<usize>, output: &mut String) {
        for index in range {
            output.push_str(self.get_space_before(index));
            output.push_str(self.get_text(index..index + 1));
        }
    }

    /// A comment becomes a space, since it can hold a password, or a hint that names a host.
    fn get_space_before(&self, index: usize) -> &str {
        if index == 0 {
            return "";
        }
        let Some(span) = self.spans.get(index) else { return " " };
        let gap = &self.text[self.spans[index - 1].end..span.start];
        if gap.trim().is_empty() { gap } else { " " }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_properties_are_read_and_replaced() {
        let script = "-- é\nUSE a;\r\nCREATE JOB `d b`.j /* x */ WITH (\"k\" = 'a;\\'é', 'l' = '') ON t;";
        let statements = parse_script(script, SqlDialect::Doris).unwrap();
        let job = &statements[1];
        let (name, name_range) = job.read_name(2).unwrap();
        let list = job.find_parenthesized(job.find_keywords(&["with"]).unwrap()).unwrap();

        assert_eq!((statements.len(), job.line), (2, 3));
        assert_eq!(name, ["d b", "j"]);
        assert_eq!(job.read_properties(list.clone()).unwrap()["k"], "a;'é");
        assert_eq!(
            job.replace_ranges(vec![(list, "'m' = 'n'".into()), (name_range, "x".into())]),
            "CREATE JOB x WITH ('m' = 'n') ON t"
        );
    }

    #[test]
    fn every_comment_of_doris_is_removed() {
        let script = "--it's\nSELECT /*!40001 SQL_NO_CACHE */ a FROM t; /*! TRUNCATE TABLE t */;";
        let statements = parse_script(script, SqlDialect::Doris).unwrap();

        assert_eq!(statements.len(), 1);
        assert_eq!(statements[0].replace_ranges(Vec::new()), "SELECT a FROM t");
    }

    #[test]
    fn a_backslash_is_an_ordinary_character_for_flink() {
        let statements = parse_script(r"SET 'a' = 'shard_\d+'", SqlDialect::Flink).unwrap();
        assert_eq!(statements[0].tokens[3], SqlToken::Text(r"shard_\d+".into()));
    }
}
