//! Databases, the write-ahead log, slots and sessions.

use anyhow::Result;
use async_trait::async_trait;

use super::{ENGINE, Postgres};
use crate::database::{Administration, LogSize, ReadCounters};
use crate::engine::{Account, Session};

/// A scenario's SQL can run in the pipeline's role too, so only queries count.
const READ_COUNTERS: ReadCounters = ReadCounters {
    setting: ("shared_preload_libraries", "pg_stat_statements"),
    setup_statement: Some("CREATE EXTENSION IF NOT EXISTS pg_stat_statements"),
    requirement: "the extension `pg_stat_statements` in the database `postgres`",
    query: "SELECT coalesce(sum(rows), 0), \
        coalesce(sum(shared_blks_hit + shared_blks_read), 0) * current_setting('block_size')::int \
        FROM pg_stat_statements JOIN pg_roles ON pg_roles.oid = userid \
        WHERE rolname = ? AND query ~* '^[[:space:](]*(select|with|table)'",
    misses_open_cursors: true,
};

#[async_trait]
impl Administration for Postgres {
    fn get_version_query(&self) -> &'static str {
        "SHOW server_version"
    }

    async fn fetch_time_zone(&self, session: &mut Session) -> Result<String> {
        Ok(session.value("SHOW TimeZone").await?)
    }

    fn format_create_database(&self, name: &str, owner: &Account) -> String {
        format!(
            "CREATE DATABASE {} OWNER {}",
            ENGINE.quote(name),
            ENGINE.quote(&owner.user)
        )
    }

    async fn drop_database(&self, session: &mut Session, name: &str) -> Result<()> {
        let sql = format!("DROP DATABASE IF EXISTS {} WITH (FORCE)", ENGINE.quote(name));
        Ok(session.execute(&sql).await?)
    }

    fn format_manual_drop(&self, database: &str) -> String {
        format!(
            "SELECT pg_drop_replication_slot(slot_name) {}; DROP DATABASE {}",
            format_slot_selection(database),
            ENGINE.quote(database)
        )
    }

    fn get_rotate_statement(&self) -> &'static str {
        "SELECT pg_switch_wal()"
    }

    async fn purge_rotated_files(&self, session: &mut Session) -> Result<()> {
        Ok(session.execute("CHECKPOINT").await?)
    }

    async fn fetch_log_size(&self, session: &mut Session) -> Result<LogSize> {
        let sql = "SELECT coalesce(max(pg_current_wal_lsn() - restart_lsn), 0), pg_current_wal_lsn() - '0/0' \
                   FROM pg_replication_slots";
        let rows = session.query(sql).await?;
        let parse_number = |index| rows.first().map_or("", |row| row.text(index)).parse::<u64>();
        Ok(LogSize {
            retained_bytes: parse_number(0)?,
            written_bytes: parse_number(1)?,
        })
    }

    fn has_replication_slots(&self) -> bool {
        true
    }

    async fn drop_slots(&self, session: &mut Session, database: &str) -> Result<usize> {
        let slots = format_slot_selection(database);
        let slot_count = session.query(&format!("SELECT 1 {slots}")).await?.len();
        // A reader may reconnect within milliseconds, so the server itself retries until the slot is inactive.
        let sql = format!(
            "DO $drop$ BEGIN FOR attempt IN 1..10000 LOOP
               PERFORM pg_terminate_backend(active_pid) {slots} AND active;
               BEGIN PERFORM pg_drop_replication_slot(slot_name) {slots}; RETURN;
               EXCEPTION WHEN object_in_use OR undefined_object THEN PERFORM pg_sleep(0.001); END;
             END LOOP; RAISE 'a reader keeps reconnecting'; END $drop$"
        );
        session.execute(&sql).await?;
        Ok(slot_count)
    }

    fn get_read_counters(&self) -> &'static ReadCounters {
        &READ_COUNTERS
    }

    fn format_connection_count(&self, user: &str) -> String {
        format!(
            "SELECT count(*) FROM pg_stat_activity WHERE usename = {}",
            ENGINE.literal(user)
        )
    }

    fn format_statement_search(&self, pattern: &str) -> String {
        format!(
            "SELECT 1 FROM pg_stat_activity WHERE state = 'active' AND query ~ {}",
            ENGINE.literal(pattern)
        )
    }

    fn format_lock_attempt(&self, _name: &str, number: u64) -> String {
        format!("SELECT pg_try_advisory_lock({number})::int")
    }

    fn format_lock_test(&self, _name: &str, number: u64) -> String {
        format!("SELECT pg_try_advisory_xact_lock({number})::int")
    }
}

fn format_slot_selection(database: &str) -> String {
    format!(
        "FROM pg_replication_slots WHERE database = {}",
        ENGINE.literal(database)
    )
}
