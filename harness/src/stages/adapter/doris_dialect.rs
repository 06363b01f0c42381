//! Doris's lexical rules. They are MySQL's, except that `--` needs no space after it and `/*!` starts a plain comment.

use std::any::TypeId;

use sqlparser::dialect::{Dialect, MySqlDialect};

/// Only for the tokenizer.
#[derive(Debug)]
pub(super) struct DorisDialect;

impl Dialect for DorisDialect {
    fn dialect(&self) -> TypeId {
        TypeId::of::<MySqlDialect>()
    }

    fn is_identifier_start(&self, character: char) -> bool {
        MySqlDialect {}.is_identifier_start(character)
    }

    fn is_identifier_part(&self, character: char) -> bool {
        MySqlDialect {}.is_identifier_part(character)
    }

    fn is_delimited_identifier_start(&self, character: char) -> bool {
        character == '`'
    }

    fn supports_string_literal_backslash_escape(&self) -> bool {
        true
    }

    fn ignores_wildcard_escapes(&self) -> bool {
        true
    }

    fn supports_numeric_prefix(&self) -> bool {
        true
    }

    fn supports_literal_prefix_in_qualified_name(&self) -> bool {
        true
    }

    fn supports_hash_comment(&self) -> bool {
        true
    }
}
