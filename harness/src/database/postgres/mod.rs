//! PostgreSQL.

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
mod publication;
mod replication;

use super::{Database, Dialect, Engine, Protocol, SchemaLayout};

const ENGINE: Engine = Engine::Postgres;

pub struct Postgres;

impl Database for Postgres {
    fn get_name(&self) -> &'static str {
        "postgres"
    }

    fn get_dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn matches_version(&self, _version: &str) -> bool {
        true
    }

    fn get_fallback_engine(&self) -> Option<Engine> {
        None
    }
}

const SET_FULL_REPLICA_IDENTITY: &str = "\
    DO $$ DECLARE t regclass; BEGIN
      FOR t IN SELECT oid FROM pg_class WHERE relkind IN ('r', 'p') AND relreplident = 'd' AND relowner = current_user::regrole
      LOOP EXECUTE format('ALTER TABLE %s REPLICA IDENTITY FULL', t); END LOOP;
    END $$";

const DIALECT: Dialect = Dialect {
    protocol: Protocol::Postgres,
    schema_layout: SchemaLayout::Nested {
        default_schema: "public",
        format_schema_selection: |owner, schema| format!("SET ROLE {owner}; SET search_path = {schema}, public"),
    },
    default_database: Some("postgres"),

    has_backslash_escapes: false,
    has_numeric_booleans: false,
    binary_literal_prefix: "'\\x",
    returns_raw_bytes: false,
    datetime_type: "TIMESTAMP(3)",
    long_text_type: "TEXT",

    identity_override: "OVERRIDING SYSTEM VALUE ",
    has_copy: true,
    has_table_inheritance: true,
    format_widening_clause: |column| format!("ALTER COLUMN {column} TYPE BIGINT"),

    configure_session: "SET standard_conforming_strings = on; SET TimeZone = 'UTC'",
    // A pooler would hand a session's settings to its next client.
    has_transaction_settings: true,
    begin_read_only: "BEGIN READ ONLY; SET LOCAL standard_conforming_strings = on; SET LOCAL TimeZone = 'UTC'",
    configure_observer: "SET lock_timeout = '1s'",
    enable_foreign_key_checks: "SET session_replication_role = origin",
    // This also turns triggers off, and only a superuser may do it.
    disable_foreign_key_checks: "SET session_replication_role = replica",
    log_whole_old_rows: Some(SET_FULL_REPLICA_IDENTITY),
    publication: Some(publication::PUBLICATION_SQL),
};
