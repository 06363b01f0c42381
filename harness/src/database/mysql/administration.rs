//! Databases, the binlog and sessions.

use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;

use super::{ENGINE, Flavor};
use crate::database::{Administration, LogFile, LogSize, ReadCounters};
use crate::engine::{Account, Session};

const MAX_PURGE_ATTEMPTS: usize = 30;

const MARIADB_READ_COUNTERS: ReadCounters = ReadCounters {
    setting: ("userstat", "ON"),
    setup_statement: None,
    requirement: "`userstat = ON`",
    query: "SELECT COALESCE(SUM(rows_read), 0), COALESCE(SUM(bytes_sent), 0) \
        FROM information_schema.user_statistics WHERE user = ? HAVING @@userstat",
    misses_open_cursors: false,
};

const MYSQL_READ_COUNTERS: ReadCounters = ReadCounters {
    setting: ("performance_schema", "ON"),
    setup_statement: None,
    requirement: "access to `performance_schema`",
    query: "SELECT \
        (SELECT COALESCE(SUM(sum_rows_examined), 0) \
         FROM performance_schema.events_statements_summary_by_user_by_event_name WHERE user = ?), \
        (SELECT COALESCE(SUM(CAST(variable_value AS UNSIGNED)), 0) \
         FROM performance_schema.status_by_user WHERE user = ? AND variable_name = 'Bytes_sent') \
        FROM DUAL WHERE @@performance_schema",
    misses_open_cursors: false,
};

#[async_trait]
impl Administration for Flavor {
    fn get_version_query(&self) -> &'static str {
        "SELECT VERSION()"
    }

    async fn fetch_time_zone(&self, session: &mut Session) -> Result<String> {
        let offset = "TIME_FORMAT(TIMEDIFF(NOW(), UTC_TIMESTAMP()), '%H:%i')";
        let sql = format!("SELECT IF(@@time_zone = 'SYSTEM', {offset}, @@time_zone)");
        let zone = session.value(&sql).await?;
        Ok(match zone.trim_start_matches('+') {
            "00:00" => "UTC".to_owned(),
            unsigned if unsigned.starts_with(|c: char| c.is_ascii_digit()) => format!("+{unsigned}"),
            _ => zone,
        })
    }

    fn format_create_database(&self, name: &str, _owner: &Account) -> String {
        format!("CREATE DATABASE {} CHARACTER SET utf8mb4", ENGINE.quote(name))
    }

    async fn drop_database(&self, session: &mut Session, name: &str) -> Result<()> {
        let sessions_query = format!(
            "SELECT id FROM information_schema.processlist WHERE db = {}",
            ENGINE.literal(name)
        );
        for row in session.query(&sessions_query).await? {
            // It may have ended by itself meanwhile.
            let _ = session.execute(&format!("KILL {}", row.text(0))).await;
        }
        let sql = format!(
            "SET foreign_key_checks = 0, lock_wait_timeout = 60; DROP DATABASE IF EXISTS {}",
            ENGINE.quote(name)
        );
        Ok(session.execute(&sql).await?)
    }

    fn format_manual_drop(&self, database: &str) -> String {
        format!("DROP DATABASE {}", ENGINE.quote(database))
    }

    fn get_rotate_statement(&self) -> &'static str {
        "FLUSH BINARY LOGS"
    }

    async fn purge_rotated_files(&self, session: &mut Session) -> Result<()> {
        // MariaDB keeps a file until its transactions are checkpointed, a moment after the rotation.
        for _ in 0..MAX_PURGE_ATTEMPTS {
            let files = session.query("SHOW BINARY LOGS").await?;
            let [_, .., newest] = files.as_slice() else { break };
            let sql = format!(
                "FLUSH ENGINE LOGS; PURGE BINARY LOGS TO {}",
                ENGINE.literal(newest.text(0))
            );
            session.execute(&sql).await?;
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    }

    async fn fetch_log_size(&self, session: &mut Session) -> Result<LogSize> {
        let mut total_bytes = 0;
        for file in session.query("SHOW BINARY LOGS").await? {
            total_bytes += file.text(1).parse::<u64>()?;
        }
        Ok(LogSize {
            retained_bytes: total_bytes,
            written_bytes: total_bytes,
        })
    }

    async fn fetch_current_log_file(&self, session: &mut Session) -> Result<Option<LogFile>> {
        let Some(file) = session.query("SHOW BINARY LOGS").await?.pop() else {
            return Ok(None);
        };
        Ok(Some(LogFile {
            name: file.text(0).to_owned(),
            size_bytes: file.text(1).parse()?,
        }))
    }

    async fn purge_files_before(&self, session: &mut Session, file_name: &str) -> Result<()> {
        let sql = format!("PURGE BINARY LOGS TO {}", ENGINE.literal(file_name));
        Ok(session.execute(&sql).await?)
    }

    fn get_read_counters(&self) -> &'static ReadCounters {
        match self {
            Self::Mariadb => &MARIADB_READ_COUNTERS,
            Self::Mysql => &MYSQL_READ_COUNTERS,
        }
    }

    fn format_connection_count(&self, user: &str) -> String {
        format!(
            "SELECT count(*) FROM information_schema.processlist WHERE user = {}",
            ENGINE.literal(user)
        )
    }

    fn format_statement_search(&self, pattern: &str) -> String {
        format!(
            "SELECT 1 FROM information_schema.processlist WHERE info REGEXP {}",
            ENGINE.literal(pattern)
        )
    }

    fn format_lock_attempt(&self, name: &str, _number: u64) -> String {
        format!("SELECT GET_LOCK({}, 0)", ENGINE.literal(name))
    }

    fn format_lock_test(&self, name: &str, _number: u64) -> String {
        format!("SELECT IS_FREE_LOCK({})", ENGINE.literal(name))
    }
}
