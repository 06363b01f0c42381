//! The names that every release accepts for a new database, table or column.

use std::sync::LazyLock;

use regex::Regex;

use crate::error::{Outcome, require};

const MAX_DATABASE_NAME_LENGTH: usize = 64;
const MAX_TABLE_NAME_LENGTH: usize = 64;
const MAX_COLUMN_NAME_LENGTH: usize = 256;
const RESERVED_COLUMN_PREFIXES: [&str; 3] = ["__DORIS_", "mv_", "mva_"];
/// What Java's `\s` matches.
const WHITESPACE: &str = " \t\n\x0B\x0C\r";

/// The letters that a session allows in new names, by its `enable_unicode_name_support`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Names {
    Ascii,
    Unicode,
}

impl Names {
    pub fn check_database(self, name: &str) -> Outcome<()> {
        let is_valid = self.is_identifier(name) && count_java_chars(name) <= MAX_DATABASE_NAME_LENGTH;
        require!(is_valid, "Incorrect database name '{name}'");
        Ok(())
    }

    pub fn check_table(self, name: &str) -> Outcome<()> {
        let letters = self.get_letter_class();
        require!(
            self.is_identifier(name),
            "Incorrect table name '{name}'. Table name regex is '^[{letters}][{letters}0-9\\-_]*$'"
        );
        let length = count_java_chars(name);
        require!(
            length <= MAX_TABLE_NAME_LENGTH,
            "Table name length exceeds limit, the length of table name '{name}' is {length} which is greater than \
             the configuration 'table_name_length_limit' ({MAX_TABLE_NAME_LENGTH})."
        );
        Ok(())
    }

    pub fn check_column(self, name: &str) -> Outcome<()> {
        let letters = self.get_letter_class();
        require!(
            self.is_column_name(name),
            "Incorrect column name '{name}'. Column regex is '^[.{letters}0-9_+\\-/?@#$%^&*\"\\s,:]{{1,256}}$'"
        );
        for prefix in RESERVED_COLUMN_PREFIXES {
            let has_prefix = name
                .get(..prefix.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(prefix));
            require!(
                !has_prefix,
                "Incorrect column name {name}, column name can't start with '{prefix}'"
            );
        }
        Ok(())
    }

    fn is_identifier(self, name: &str) -> bool {
        name.starts_with(|first| self.is_letter(first))
            && name
                .chars()
                .all(|character| self.is_alphanumeric(character) || "_-".contains(character))
    }

    /// Doris 2.1 restricts the first character, and allows less punctuation with Unicode names than without.
    /// Doris 4.1 rejects trailing whitespace.
    fn is_column_name(self, name: &str) -> bool {
        let is_space = |character| WHITESPACE.contains(character);
        let is_allowed_first = |character| {
            let is_ascii_only = character == '/' || is_space(character);
            self.is_alphanumeric(character) || "_@".contains(character) || (self == Self::Ascii && is_ascii_only)
        };
        let is_allowed = |character| {
            let is_ascii_only = "\":".contains(character) || is_space(character);
            self.is_alphanumeric(character)
                || "_.+,-/?@#$%^&*".contains(character)
                || (self == Self::Ascii && is_ascii_only)
        };
        name.starts_with(is_allowed_first)
            && name.chars().all(is_allowed)
            && !name.ends_with(is_space)
            && name.chars().count() <= MAX_COLUMN_NAME_LENGTH
    }

    fn is_alphanumeric(self, character: char) -> bool {
        character.is_ascii_digit() || self.is_letter(character)
    }

    /// `char::is_alphabetic` would also accept combining vowel signs and letter-like numerals.
    fn is_letter(self, character: char) -> bool {
        static LETTER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\p{L}").expect("the pattern is valid"));
        if character.is_ascii() {
            return character.is_ascii_alphabetic();
        }
        self == Self::Unicode && LETTER.is_match(character.encode_utf8(&mut [0; 4]))
    }

    fn get_letter_class(self) -> &'static str {
        match self {
            Self::Ascii => "a-zA-Z",
            Self::Unicode => r"a-zA-Z\p{L}",
        }
    }
}

/// The length of `text` as a Java string.
pub fn count_java_chars(text: &str) -> usize {
    text.encode_utf16().count()
}
