//! Reads the statements in a binary log, and the output of `SHOW CREATE TABLE`.
//!
//! Only statements that the server accepted arrive here, so nothing is validated, and whatever has no bearing on
//! rows is skipped. What is not understood is reported as such, and the table is then read from the catalog.

mod clause;
mod column;
mod cursor;
mod data_type;
mod lexer;
mod option;
mod statement;
#[cfg(test)]
mod tests;
mod write;

pub use clause::Clause;
pub use column::{ColumnSpec, Initial, Literal, Place};
pub use statement::{Creation, Statement, creates_table_from_query, parse};
pub use write::{WriteNames, find_write_names};

use super::server::Flavor;

/// The session settings that change what a statement means.
#[derive(Clone, Copy, Debug)]
pub struct Dialect {
    pub flavor: Flavor,
    pub ansi_quotes: bool,
    pub no_backslash_escapes: bool,
    pub real_as_float: bool,
    /// `sql_mode=ORACLE` and its kin give type names other meanings.
    pub foreign_types: bool,
    pub mode: Mode,
    /// With `explicit_defaults_for_timestamp` off, a bare TIMESTAMP is NOT NULL and may default to the present.
    pub legacy_timestamps: bool,
    /// `lower_case_table_names` is on.
    pub folds_names: bool,
}

/// The session settings that change what a statement does to stored values.
#[derive(Clone, Copy, Debug)]
pub struct Mode {
    /// A value that does not fit fails the statement instead of being changed.
    pub is_strict: bool,
    /// Strings are stored as they are written, and copied as they are stored.
    pub has_plain_strings: bool,
    /// The server consulted the session's time zone.
    pub uses_time_zone: bool,
}

impl Mode {
    pub const STRICT: Self = Self {
        is_strict: true,
        has_plain_strings: true,
        uses_time_zone: false,
    };
}

impl Dialect {
    /// The dialect of an empty `sql_mode`.
    pub fn plain(flavor: Flavor, folds_names: bool) -> Self {
        Self {
            flavor,
            ansi_quotes: false,
            no_backslash_escapes: false,
            real_as_float: false,
            foreign_types: false,
            mode: Mode {
                is_strict: false,
                ..Mode::STRICT
            },
            legacy_timestamps: false,
            folds_names,
        }
    }

    pub fn with_sql_mode(self, mode: u64) -> Self {
        let has = |bit: u32| mode >> bit & 1 == 1;
        // Bit 31 is PAD_CHAR_TO_FULL_LENGTH, and MariaDB's bit 32 is EMPTY_STRING_IS_NULL.
        let string_neutral_bits: u64 = match self.flavor {
            Flavor::MariaDb => 0x6_7FFF_FFFF,
            Flavor::MySql => 0x1_7FFF_FFFF,
        };
        let has_plain_strings = mode & !string_neutral_bits == 0;
        Self {
            real_as_float: has(0),
            ansi_quotes: has(2),
            foreign_types: self.flavor == Flavor::MariaDb && (has(9) || has(12)),
            no_backslash_escapes: has(20),
            mode: Mode {
                is_strict: has(21) || has(22),
                has_plain_strings,
                ..self.mode
            },
            ..self
        }
    }

    /// The name of a database or table as the server compares it.
    pub fn fold(&self, name: &str) -> String {
        if self.folds_names {
            name.to_lowercase()
        } else {
            name.to_owned()
        }
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Unreadable(String);

impl Unreadable {
    pub fn new(why: impl Into<String>) -> Self {
        Self(why.into())
    }
}
