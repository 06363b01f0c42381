//! A cursor over SQL tokens.

use sqlparser::dialect::MySqlDialect;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};

use super::{Literal, TableName};
use crate::error::{DorisError, Outcome, doris_error};

/// Words that Doris reserves and that tables or columns are often called, so that a client which
/// forgets its backticks fails here too.
const RESERVED: &str = "add all alter and as asc between by case column create database default delete desc \
    distinct drop from function group having in index insert interval into is join key keys left like limit load \
    match not null on or order partition range read right role row rows schemas select set show system table to \
    union unique update use using values when where with write";

pub struct Tokens<'a> {
    text: &'a str,
    tokens: Vec<TokenWithSpan>,
    /// The index of the next token.
    position: usize,
    /// How many names and literals have been read.
    pub operand_count: usize,
}

impl<'a> Tokens<'a> {
    /// Reads the whole of `text` with `read`.
    pub fn parse<T>(text: &'a str, read: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        let mut tokens = Tokenizer::new(&MySqlDialect {}, text)
            .tokenize_with_location()
            .map_err(|error| {
                doris_error!(
                    "\nno viable alternative at input: {}{}\n",
                    error.message,
                    format_location(error.location)
                )
            })?;
        tokens.retain(|next| !matches!(next.token, Token::Whitespace(_)));
        let mut tokens = Self {
            text,
            tokens,
            position: 0,
            operand_count: 0,
        };
        let parsed = read(&mut tokens)?;
        while tokens.eat(&Token::SemiColon) {}
        if tokens.get_next().is_none() {
            Ok(parsed)
        } else {
            Err(tokens.unexpected("<EOF>"))
        }
    }

    /// Runs `parse`, and returns to the current token if its result is `None`.
    pub fn try_parse<T>(&mut self, parse: impl FnOnce(&mut Self) -> Outcome<Option<T>>) -> Outcome<Option<T>> {
        let start = self.position;
        let parsed = parse(self)?;
        if parsed.is_none() {
            self.position = start;
        }
        Ok(parsed)
    }

    fn get_next(&self) -> Option<&TokenWithSpan> {
        self.tokens.get(self.position)
    }

    /// A syntax error as Doris 3.1 and 4.1 word it. The parser cannot tell one from SQL that only Doris knows.
    pub fn unexpected(&self, expected: &str) -> DorisError {
        let found = self
            .get_next()
            .map_or("<EOF>".to_owned(), |next| next.token.to_string());
        let location = self
            .get_next()
            .map(|next| format_location(next.span.start))
            .unwrap_or_default();
        doris_error!(
            "\nmismatched input '{found}' expecting {expected}{location}\n\
             If Doris accepts this statement, it is not implemented in doris-sim"
        )
    }

    pub fn peek(&self, ahead: usize) -> &Token {
        self.tokens
            .get(self.position + ahead)
            .map_or(&Token::EOF, |next| &next.token)
    }

    pub fn eat(&mut self, token: &Token) -> bool {
        let is_next = self.get_next().is_some_and(|next| next.token == *token);
        self.position += usize::from(is_next);
        is_next
    }

    fn take_operand(&mut self) -> Option<Token> {
        let token = self.get_next()?.token.clone();
        self.operand_count += 1;
        self.position += 1;
        Some(token)
    }

    pub fn expect(&mut self, token: &Token) -> Outcome<()> {
        if self.eat(token) {
            Ok(())
        } else {
            Err(self.unexpected(&format!("'{token}'")))
        }
    }

    /// Takes all of these space-separated keywords, or none.
    pub fn words(&mut self, words: &str) -> bool {
        let mut count = 0;
        let found = words.split(' ').all(|wanted| {
            count += 1;
            matches!(self.peek(count - 1), Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(wanted))
        });
        if found {
            self.position += count;
        }
        found
    }

    pub fn expect_words(&mut self, words: &str) -> Outcome<()> {
        if self.words(words) {
            Ok(())
        } else {
            Err(self.unexpected(words))
        }
    }

    pub fn at_name(&self) -> bool {
        matches!(self.peek(0), Token::Word(word) if word.quote_style.is_some()
            || !RESERVED.split(' ').any(|reserved| word.value.eq_ignore_ascii_case(reserved)))
    }

    pub fn name(&mut self) -> Outcome<String> {
        match if self.at_name() { self.take_operand() } else { None } {
            Some(Token::Word(word)) => Ok(word.value),
            _ => Err(self.unexpected("a name")),
        }
    }

    pub fn table_name(&mut self) -> Outcome<TableName> {
        let first = self.name()?;
        if self.eat(&Token::Period) {
            Ok(TableName {
                database: Some(first),
                table: self.name()?,
            })
        } else {
            Ok(TableName {
                database: None,
                table: first,
            })
        }
    }

    pub fn at_string(&self) -> bool {
        matches!(
            self.peek(0),
            Token::SingleQuotedString(_) | Token::DoubleQuotedString(_)
        )
    }

    pub fn string(&mut self) -> Outcome<String> {
        match if self.at_string() { self.take_operand() } else { None } {
            Some(Token::SingleQuotedString(text) | Token::DoubleQuotedString(text)) => Ok(text),
            _ => Err(self.unexpected("a quoted string")),
        }
    }

    /// The text between a string's quotes, with its escapes as they were written.
    pub fn read_raw_string(&mut self) -> Outcome<String> {
        let Some(span) = self.get_next().filter(|_| self.at_string()).map(|next| next.span) else {
            return Err(self.unexpected("a quoted string"));
        };
        self.take_operand();
        Ok(self.text[self.find_offset(span.start) + 1..self.find_offset(span.end) - 1].to_owned())
    }

    /// The byte offset of a location, whose line and column count from 1.
    fn find_offset(&self, Location { line, column }: Location) -> usize {
        let line_start: usize = self
            .text
            .split_inclusive('\n')
            .take(line as usize - 1)
            .map(str::len)
            .sum();
        let preceding = self.text[line_start..].chars().take(column as usize - 1);
        line_start + preceding.map(char::len_utf8).sum::<usize>()
    }

    fn digits(&mut self) -> Option<String> {
        if !matches!(self.peek(0), Token::Number(..)) {
            return None;
        }
        match self.take_operand()? {
            Token::Number(digits, _) => Some(digits),
            _ => None,
        }
    }

    pub fn count(&mut self) -> Outcome<u64> {
        self.digits()
            .and_then(|digits| digits.parse().ok())
            .ok_or_else(|| self.unexpected("a whole number"))
    }

    pub fn literal(&mut self) -> Outcome<Option<Literal>> {
        Ok(Some(if let Some(digits) = self.digits() {
            Literal::Number(digits)
        } else if self.at_string() {
            Literal::Text(self.string()?)
        } else if self.eat(&Token::Minus) {
            Literal::Number(format!(
                "-{}",
                self.digits().ok_or_else(|| self.unexpected("a number"))?
            ))
        } else if self.words("NULL") {
            Literal::Null
        } else if self.words("TRUE") {
            Literal::Number("1".into())
        } else if self.words("FALSE") {
            Literal::Number("0".into())
        } else {
            return Ok(None);
        }))
    }

    pub fn expect_literal(&mut self) -> Outcome<Literal> {
        self.literal()?.ok_or_else(|| self.unexpected("a literal"))
    }

    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Outcome<T>) -> Outcome<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(&Token::Comma) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn bracketed<T>(&mut self, item: impl FnMut(&mut Self) -> Outcome<T>) -> Outcome<Vec<T>> {
        self.expect(&Token::LParen)?;
        let items = self.list(item)?;
        self.expect(&Token::RParen)?;
        Ok(items)
    }

    /// Reads a clause if it starts with these keywords.
    pub fn after<T>(&mut self, words: &str, clause: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<Option<T>> {
        self.words(words).then(|| clause(self)).transpose()
    }
}

fn format_location(Location { line, column }: Location) -> String {
    format!("(line {line}, pos {})", column.saturating_sub(1))
}
