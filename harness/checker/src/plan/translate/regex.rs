//! Regular expressions, which each server matches by rules of its own.

use std::ops::RangeInclusive;

use sqlparser::ast::{Expr, Value};

use super::{Obstacle, Translator};

/// Whether these match non-ASCII characters differs between Java, the replicator and the servers.
const CHARACTER_CLASSES: [&str; 11] = [
    r"\d", r"\D", r"\s", r"\S", r"\w", r"\W", r"\b", r"\B", r"\p", r"\P", "(?i",
];

impl Translator<'_> {
    /// SQL that is true if the checker's own `regex` is found in `text`.
    pub(super) fn match_regex(&self, text: &str, regex: &str) -> Result<String, Obstacle> {
        self.require_unicode_regex()?;
        Ok(format!(
            "({text} {} {})",
            self.either("REGEXP", "~"),
            self.site.engine.quote_text(regex)
        ))
    }

    pub(super) fn match_non_ascii(&self, text: &str) -> Result<String, Obstacle> {
        self.match_regex(text, r"[^\x00-\x7f]")
    }

    /// SQL that is true if `text` has a character in one of `ranges`.
    pub(super) fn match_characters(&self, text: &str, ranges: &[RangeInclusive<char>]) -> Result<String, Obstacle> {
        let escape = |character: &char| {
            let code_point = u32::from(*character);
            self.either(format!(r"\x{{{code_point:x}}}"), format!(r"\U{code_point:08x}"))
        };
        let class: String = ranges
            .iter()
            .map(|range| format!("{}-{}", escape(range.start()), escape(range.end())))
            .collect();
        self.match_regex(text, &format!("[{class}]"))
    }

    /// SQL for the user's `pattern`, which is to be searched for in `text`.
    pub(super) fn translate_regex(&self, text: &str, pattern: &Expr) -> Result<String, Obstacle> {
        self.require_unicode_regex()?;
        let constant = match pattern {
            Expr::Value(literal) if let Value::SingleQuotedString(regex) = &literal.value => Some(regex.as_str()),
            _ => None,
        };
        if constant.is_none_or(|regex| CHARACTER_CLASSES.iter().any(|class| regex.contains(class))) {
            let reason = "non-ASCII text, for which character classes differ between the source and Java";
            self.note_ambiguity(self.match_non_ascii(text)?, reason);
        }
        if constant.is_none_or(|regex| regex.contains(['.', '$'])) {
            let reason = "a line break, at which `.` and `$` differ between the source and Java";
            self.note_ambiguity(self.match_regex(text, r"[\n\r]")?, reason);
        }
        match constant {
            Some(regex) => Ok(self
                .text_literal(&self.either(regex.to_owned(), rewrite_word_boundaries(regex)))?
                .sql),
            None => self.text(pattern),
        }
    }

    fn require_unicode_regex(&self) -> Result<(), Obstacle> {
        if self.site.has_unicode_regex {
            return Ok(());
        }
        Err(Obstacle::Untranslatable(
            "an expression that needs the regular expressions of MySQL 8".to_owned(),
        ))
    }
}

pub(super) fn matches_empty_text(regex: &str) -> bool {
    fancy_regex::Regex::new(regex).is_ok_and(|regex| regex.is_match("").unwrap_or(true))
}

/// In PostgreSQL `\b` is a backspace, and a word boundary is `\y`.
fn rewrite_word_boundaries(regex: &str) -> String {
    let parts: Vec<_> = regex
        .split(r"\\")
        .map(|part| part.replace(r"\b", r"\y").replace(r"\B", r"\Y"))
        .collect();
    parts.join(r"\\")
}
