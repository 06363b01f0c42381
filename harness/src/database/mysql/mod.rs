//! MariaDB and MySQL.

mod accounts;
mod activity;
mod administration;
mod catalog;
mod create_table;
mod definitions;
mod deployment;
mod generator_queries;
mod grants;
mod placeholder;
mod profiling;
mod replication;

use super::{Database, Dialect, Engine, Protocol, SchemaLayout};

/// Both flavors quote alike.
const ENGINE: Engine = Engine::Mysql;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flavor {
    Mariadb,
    Mysql,
}

impl Database for Flavor {
    fn get_name(&self) -> &'static str {
        match self {
            Self::Mariadb => "mariadb",
            Self::Mysql => "mysql",
        }
    }

    fn get_dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn matches_version(&self, version: &str) -> bool {
        version.contains("MariaDB") == (*self == Self::Mariadb)
    }

    fn get_fallback_engine(&self) -> Option<Engine> {
        (*self == Self::Mysql).then_some(Engine::Mariadb)
    }
}

const DIALECT: Dialect = Dialect {
    protocol: Protocol::Mysql,
    schema_layout: SchemaLayout::Flat,
    default_database: None,

    has_backslash_escapes: true,
    has_numeric_booleans: true,
    binary_literal_prefix: "X'",
    returns_raw_bytes: true,
    datetime_type: "DATETIME(3)",
    long_text_type: "MEDIUMTEXT",

    identity_override: "",
    has_copy: false,
    has_table_inheritance: false,
    format_widening_clause: |column| format!("MODIFY COLUMN {column} BIGINT DEFAULT 9"),

    configure_session: "SET NAMES utf8mb4; \
        SET time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO'; \
        SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
    has_transaction_settings: false,
    begin_read_only: "START TRANSACTION READ ONLY",
    configure_observer: "SET lock_wait_timeout = 1; SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED",
    enable_foreign_key_checks: "SET foreign_key_checks = 1",
    disable_foreign_key_checks: "SET foreign_key_checks = 0",
    log_whole_old_rows: None,
    publication: None,
};
