//! Steps through a statement's tokens.

use super::lexer::Token;
use super::{Dialect, Unreadable};
use crate::source::mysql::table::Name;

pub type Parsed<T> = Result<T, Unreadable>;

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    tokens: &'a [Token],
    /// The database of names that do not give one.
    pub database: &'a str,
    pub dialect: Dialect,
}

impl<'a> Cursor<'a> {
    pub fn new(tokens: &'a [Token], database: &'a str, dialect: Dialect) -> Self {
        Self {
            tokens,
            database,
            dialect,
        }
    }

    pub fn peek(&self) -> Option<&'a Token> {
        self.tokens.first()
    }

    pub fn advance(&mut self) -> Option<&'a Token> {
        self.tokens.split_off_first()
    }

    pub fn count_tokens(&self) -> usize {
        self.tokens.len()
    }

    pub fn is_done(&self) -> bool {
        self.tokens.is_empty()
    }

    pub fn unexpected<T>(&self, wanted: &str) -> Parsed<T> {
        Err(Unreadable::new(match self.peek() {
            Some(Token::Word(found) | Token::Quoted(found)) => format!("expected {wanted} at `{found}`"),
            _ => format!("expected {wanted}"),
        }))
    }

    /// Consumes `phrase`, keywords with a space between them, if all of it comes next.
    pub fn eat(&mut self, phrase: &str) -> bool {
        let mut ahead = *self;
        let found = phrase
            .split(' ')
            .all(|keyword| matches!(ahead.advance(), Some(Token::Word(word)) if word.eq_ignore_ascii_case(keyword)));
        if found {
            *self = ahead;
        }
        found
    }

    pub fn eat_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.eat(phrase))
    }

    pub fn at_any(&self, phrases: &[&str]) -> bool {
        { *self }.eat_any(phrases)
    }

    pub fn at_symbol(&self, symbol: char) -> bool {
        self.peek() == Some(&Token::Symbol(symbol))
    }

    pub fn eat_symbol(&mut self, symbol: char) -> bool {
        self.at_symbol(symbol) && self.advance().is_some()
    }

    pub fn expect(&mut self, phrase: &str) -> Parsed<()> {
        if self.eat(phrase) {
            Ok(())
        } else {
            self.unexpected(phrase)
        }
    }

    pub fn identifier(&mut self) -> Parsed<String> {
        let Some(Token::Word(name) | Token::Quoted(name) | Token::Text(name)) = self.peek() else {
            return self.unexpected("a name");
        };
        self.advance();
        Ok(name.clone())
    }

    pub fn database_name(&mut self) -> Parsed<String> {
        self.identifier().map(|name| self.dialect.fold(&name))
    }

    pub fn table_name(&mut self) -> Parsed<Name> {
        self.eat_symbol('.');
        let first = self.database_name()?;
        Ok(if self.eat_symbol('.') {
            Name {
                database: first,
                table: self.database_name()?,
            }
        } else {
            Name {
                database: self.dialect.fold(self.database),
                table: first,
            }
        })
    }

    pub fn number(&mut self) -> Parsed<u32> {
        match self.advance() {
            Some(Token::Number(digits)) => digits.parse().or_else(|_| self.unexpected("a whole number")),
            _ => self.unexpected("a number"),
        }
    }

    /// The value of an option, which may follow an equals sign.
    pub fn option_value(&mut self) -> Parsed<String> {
        self.eat_symbol('=');
        Ok(self.identifier()?.to_ascii_lowercase())
    }

    /// Consumes one token, or a whole group in parentheses.
    pub fn skip(&mut self) {
        let mut depth = 0_usize;
        while let Some(token) = self.advance() {
            match token {
                Token::Symbol('(') => depth += 1,
                Token::Symbol(')') => depth = depth.saturating_sub(1),
                _ => {}
            }
            if depth == 0 {
                return;
            }
        }
    }

    /// Consumes everything up to and including `phrase`, looking only outside parentheses.
    pub fn skip_past(&mut self, phrase: &str) -> bool {
        while !self.is_done() {
            if self.eat(phrase) {
                return true;
            }
            self.skip();
        }
        false
    }

    /// Consumes a group in parentheses and returns its inside.
    pub fn group(&mut self) -> Parsed<Self> {
        let start = *self;
        self.skip();
        match &start.tokens[..start.tokens.len() - self.tokens.len()] {
            [Token::Symbol('('), inside @ .., Token::Symbol(')')] => Ok(Self {
                tokens: inside,
                ..start
            }),
            _ => start.unexpected("parentheses"),
        }
    }

    /// Consumes the rest, split at the commas outside parentheses.
    pub fn items(mut self) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let start = self;
            while !self.is_done() && !self.at_symbol(',') {
                self.skip();
            }
            let tokens = &start.tokens[..start.tokens.len() - self.tokens.len()];
            self.advance();
            (!start.is_done()).then_some(Self { tokens, ..start })
        })
    }

    /// Whether `keyword` comes anywhere in the rest, at any depth.
    pub fn mentions(&self, keyword: &str) -> bool {
        self.tokens
            .iter()
            .any(|token| matches!(token, Token::Word(word) if word.eq_ignore_ascii_case(keyword)))
    }

    /// Everything in the rest that could be the name of a table.
    pub fn possible_tables(mut self) -> Vec<Name> {
        let mut names = Vec::new();
        while !self.is_done() {
            match self.peek() {
                Some(Token::Word(_) | Token::Quoted(_)) => names.extend(self.table_name().ok()),
                _ => drop(self.advance()),
            }
        }
        names
    }
}
