//! Splits a statement into tokens the way the server that logged it did.

use super::{Dialect, Unreadable};
use crate::source::mysql::server::Flavor;

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    /// A keyword or a bare name.
    Word(String),
    /// A name in quotes, which is never a keyword.
    Quoted(String),
    Text(String),
    Number(String),
    /// A hexadecimal or bit literal.
    Bytes(Vec<u8>),
    Symbol(char),
}

pub struct Lexer<'a> {
    rest: &'a str,
    dialect: Dialect,
    in_executed_comment: bool,
    /// What follows `name.` is a name even if it starts with a digit.
    after_name: bool,
}

impl<'a> Lexer<'a> {
    pub fn new(sql: &'a str, dialect: Dialect) -> Self {
        Self {
            rest: sql,
            dialect,
            in_executed_comment: false,
            after_name: false,
        }
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest;
        taken
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn skip_past(&mut self, end: &str) {
        self.rest = self.rest.split_once(end).map_or("", |(_, rest)| rest);
    }

    /// The server blanks the `!` of a versioned comment that it skipped, so any that is left was executed.
    fn skip_blanks(&mut self) {
        loop {
            self.rest = self.rest.trim_start_matches(is_blank);
            if self.eat("/*!") || (self.dialect.flavor == Flavor::MariaDb && self.eat("/*M!")) {
                let digits = count_digits(self.rest);
                self.take(if digits >= 5 { digits.min(6) } else { 0 });
                self.in_executed_comment = true;
            } else if self.in_executed_comment && self.eat("*/") {
                self.in_executed_comment = false;
            } else if self.eat("/*") {
                self.skip_past("*/");
            } else if self.rest.starts_with('#') || self.at_dash_comment() {
                self.skip_past("\n");
            } else {
                return;
            }
        }
    }

    fn at_dash_comment(&self) -> bool {
        self.rest
            .strip_prefix("--")
            .is_some_and(|rest| rest.chars().next().is_none_or(is_blank))
    }

    fn quoted(&mut self, quote: char, escapes: bool) -> Result<String, Unreadable> {
        let mut text = String::new();
        let mut chars = self.rest.chars();
        chars.next();
        while let Some(c) = chars.next() {
            if c == quote && !chars.as_str().starts_with(quote) {
                self.rest = chars.as_str();
                return Ok(text);
            } else if c == quote {
                text.extend(chars.next());
            } else if c == '\\' && escapes {
                push_escaped(&mut text, chars.next().unwrap_or('\\'));
            } else {
                text.push(c);
            }
        }
        Err(Unreadable::new("a quote is never closed"))
    }

    fn word_or_number(&mut self, is_name: bool) -> Result<Token, Unreadable> {
        let word_length = self.rest.find(|c| !is_word(c)).unwrap_or(self.rest.len());
        let number_length = if is_name { 0 } else { number_length(self.rest) };
        if number_length >= word_length {
            return Ok(Token::Number(self.take(number_length).to_owned()));
        }
        let word = self.take(word_length);
        let literal = match word {
            _ if is_name => None,
            "x" | "X" if self.rest.starts_with('\'') => unpack_digits(&self.quoted('\'', false)?, 4),
            "b" | "B" if self.rest.starts_with('\'') => unpack_digits(&self.quoted('\'', false)?, 1),
            "0x" | "0b" => None,
            _ => (word.strip_prefix("0x").and_then(|digits| unpack_digits(digits, 4)))
                .or_else(|| word.strip_prefix("0b").and_then(|digits| unpack_digits(digits, 1))),
        };
        Ok(literal.map_or_else(|| Token::Word(word.to_owned()), Token::Bytes))
    }

    fn token(&mut self, first: char, is_name: bool) -> Result<Token, Unreadable> {
        match first {
            '`' => self.quoted('`', false).map(Token::Quoted),
            '"' if self.dialect.ansi_quotes => self.quoted('"', false).map(Token::Quoted),
            '"' | '\'' => self.quoted(first, !self.dialect.no_backslash_escapes).map(Token::Text),
            '.' if !is_name && number_length(self.rest) > 0 => self.word_or_number(false),
            _ if is_word(first) => self.word_or_number(is_name),
            _ => {
                self.take(first.len_utf8());
                Ok(Token::Symbol(first))
            }
        }
    }
}

impl Iterator for Lexer<'_> {
    type Item = Result<Token, Unreadable>;

    fn next(&mut self) -> Option<Self::Item> {
        let before = self.rest.len();
        self.skip_blanks();
        let is_name = self.after_name && self.rest.len() == before;
        let token = self.token(self.rest.chars().next()?, is_name);
        self.after_name = match &token {
            Ok(Token::Word(_) | Token::Quoted(_)) => self.rest.starts_with('.'),
            Ok(Token::Symbol('.')) => is_name,
            _ => false,
        };
        if token.is_err() {
            self.rest = "";
        }
        Some(token)
    }
}

fn is_blank(c: char) -> bool {
    c == ' ' || c.is_ascii_control()
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '$' || !c.is_ascii()
}

fn count_digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

fn number_length(text: &str) -> usize {
    let mut length = count_digits(text);
    if let Some(fraction) = text[length..].strip_prefix('.')
        && length + count_digits(fraction) > 0
    {
        length += 1 + count_digits(fraction);
    }
    if let Some(exponent) = text[length..].strip_prefix(['e', 'E']).filter(|_| length > 0) {
        let unsigned = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
        if count_digits(unsigned) > 0 {
            length = text.len() - unsigned.len() + count_digits(unsigned);
        }
    }
    length
}

/// Packs digits of `bits` bits each into big-endian bytes.
fn unpack_digits(digits: &str, bits: usize) -> Option<Vec<u8>> {
    let bytes = digits.as_bytes().rchunks(8 / bits).rev();
    bytes
        .map(|byte| u8::from_str_radix(str::from_utf8(byte).ok()?, 1 << bits).ok())
        .collect()
}

fn push_escaped(text: &mut String, escaped: char) {
    match escaped {
        '0' => text.push('\0'),
        'b' => text.push('\u{8}'),
        'n' => text.push('\n'),
        'r' => text.push('\r'),
        't' => text.push('\t'),
        'Z' => text.push('\u{1a}'),
        '%' | '_' => text.extend(['\\', escaped]),
        _ => text.push(escaped),
    }
}
