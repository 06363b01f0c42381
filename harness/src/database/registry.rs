//! The source engines that a run can name.

use std::fmt;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Database, Dialect, Protocol, SchemaLayout, mysql, postgres};
use crate::engine::Session;

macro_rules! register_engines {
    ($($(#[$attribute:meta])* $variant:ident => $database:expr,)+) => {
        /// A kind of source database.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, clap::ValueEnum, Serialize, JsonSchema)]
        #[serde(rename_all = "lowercase")]
        pub enum Engine {
            $($(#[$attribute])* $variant,)+
        }

        impl Engine {
            pub const ALL: [Self; [$(stringify!($variant)),+].len()] = [$(Self::$variant),+];

            pub(crate) fn get_database(self) -> &'static dyn Database {
                match self {
                    $(Self::$variant => &$database,)+
                }
            }
        }
    };
}

register_engines! {
    Mariadb => mysql::Flavor::Mariadb,
    Mysql => mysql::Flavor::Mysql,
    #[value(alias = "postgresql", alias = "pg")]
    Postgres => postgres::Postgres,
}

impl Engine {
    pub fn name(self) -> &'static str {
        self.get_database().get_name()
    }

    pub(crate) fn get_dialect(self) -> &'static Dialect {
        self.get_database().get_dialect()
    }

    pub fn get_protocol(self) -> cdcbench_connection::Engine {
        match self.get_dialect().protocol {
            Protocol::Mysql => cdcbench_connection::Engine::MySql,
            Protocol::Postgres => cdcbench_connection::Engine::Postgres,
        }
    }

    /// An engine that can open a session on any server of `protocol`. [`Session::detect_engine`] gives the real one.
    pub fn find_by_protocol(protocol: cdcbench_connection::Engine) -> Option<Self> {
        Self::ALL.into_iter().find(|engine| engine.get_protocol() == protocol)
    }

    /// `name` as an identifier. Doris quotes as MySQL does.
    pub fn quote(self, name: &str) -> String {
        self.get_protocol().quote_name(name)
    }

    /// `text` as a string literal, in a session that [`Session::configure_for_harness`] has set up.
    pub fn literal(self, text: &str) -> String {
        let mut literal = String::with_capacity(text.len() + 2);
        self.push_literal(&mut literal, text);
        literal
    }

    pub fn push_literal(self, sql: &mut String, text: &str) {
        sql.push('\'');
        if memchr::memchr2(b'\'', b'\\', text.as_bytes()).is_none() {
            sql.push_str(text);
        } else if self.get_dialect().has_backslash_escapes {
            sql.push_str(&text.replace('\\', "\\\\").replace('\'', "''"));
        } else {
            sql.push_str(&text.replace('\'', "''"));
        }
        sql.push('\'');
    }

    /// Whether a scenario's databases are schemas within one server database.
    pub fn has_nested_schemas(self) -> bool {
        matches!(self.get_dialect().schema_layout, SchemaLayout::Nested { .. })
    }

    /// The database that a session must open to reach every table of a run whose own database is `main_database`.
    pub fn select_session_database(self, main_database: &str) -> Option<&str> {
        self.has_nested_schemas().then_some(main_database)
    }
}

impl Session {
    /// The engine that the server runs, among those of the session's protocol.
    pub async fn detect_engine(&mut self) -> Result<Engine> {
        let version = self.version().await?;
        let protocol = self.engine().get_protocol();
        Engine::ALL
            .into_iter()
            .find(|engine| engine.get_protocol() == protocol && engine.get_database().matches_version(&version))
            .with_context(|| format!("no supported engine has the version `{version}`"))
    }

    pub(crate) fn get_database(&self) -> &'static dyn Database {
        self.engine().get_database()
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl<'de> Deserialize<'de> for Engine {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::input::keyword(deserializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hostile_text_stays_text() {
        assert_eq!(Engine::Mariadb.quote("a`; DROP"), "`a``; DROP`");
        assert_eq!(Engine::Postgres.quote("a\"b"), "\"a\"\"b\"");
        assert_eq!(Engine::Mysql.literal(r"\'"), r"'\\'''");
        assert_eq!(Engine::Postgres.literal(r"\'"), r"'\'''");
    }

    #[test]
    fn each_engine_has_the_name_that_the_command_line_takes() {
        for engine in Engine::ALL {
            assert_eq!(clap::ValueEnum::from_str(engine.name(), false), Ok(engine));
        }
    }
}
