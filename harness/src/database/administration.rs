//! Administration of a source server's databases, log and sessions.

use anyhow::{Context, Result};
use async_trait::async_trait;

use crate::engine::{Account, Session};

/// The size of a source's log.
#[derive(Clone, Copy, Debug)]
pub struct LogSize {
    pub retained_bytes: u64,
    /// Counted from an arbitrary start. With a binlog it falls when files are purged.
    pub written_bytes: u64,
}

pub struct LogFile {
    pub name: String,
    pub size_bytes: u64,
}

/// The server's counters of what one account has read.
pub struct ReadCounters {
    /// The server setting that turns them on, and its value.
    pub setting: (&'static str, &'static str),
    /// Makes them readable once they are on.
    pub setup_statement: Option<&'static str>,
    /// What a user's own server needs. It completes a sentence.
    pub requirement: &'static str,
    /// Takes the user in place of each `?`, and returns its rows and bytes. It fails or is empty if they are off.
    pub query: &'static str,
    /// Whether they leave out a cursor that is still open when its connection closes.
    pub misses_open_cursors: bool,
}

#[async_trait]
pub trait Administration: Sync {
    fn get_version_query(&self) -> &'static str;

    /// The server's zone, by name where it has one and else as an offset.
    async fn fetch_time_zone(&self, session: &mut Session) -> Result<String>;

    /// `owner` applies where a database has one.
    fn format_create_database(&self, name: &str, owner: &Account) -> String;

    /// Drops it, ending the sessions that are in it.
    async fn drop_database(&self, session: &mut Session, name: &str) -> Result<()>;

    /// The statements with which an operator drops the database and its slots.
    fn format_manual_drop(&self, database: &str) -> String;

    /// Starts a new log file.
    fn get_rotate_statement(&self) -> &'static str;

    /// Removes the log files before the current one that no reader or slot holds.
    async fn purge_rotated_files(&self, session: &mut Session) -> Result<()>;

    async fn fetch_log_size(&self, session: &mut Session) -> Result<LogSize>;

    /// The file that is being written. `None` where slots, and not an operator, decide which files stay.
    async fn fetch_current_log_file(&self, _session: &mut Session) -> Result<Option<LogFile>> {
        Ok(None)
    }

    /// `file_name` is one that [`Self::fetch_current_log_file`] returned.
    async fn purge_files_before(&self, _session: &mut Session, _file_name: &str) -> Result<()> {
        Ok(())
    }

    fn has_replication_slots(&self) -> bool {
        false
    }

    /// Drops the replication slots of `database`, ending their readers, and returns how many there were.
    async fn drop_slots(&self, _session: &mut Session, _database: &str) -> Result<usize> {
        Ok(0)
    }

    fn get_read_counters(&self) -> &'static ReadCounters;

    /// A query for the number of connections that `user` has open, replication included.
    fn format_connection_count(&self, user: &str) -> String;

    /// A query with one row for each running statement that matches the regular expression `pattern`.
    fn format_statement_search(&self, pattern: &str) -> String;

    /// A query that takes a lock for the rest of the session, and returns 1 if it did. An engine identifies the lock
    /// by `name` or by `number`.
    fn format_lock_attempt(&self, name: &str, number: u64) -> String;

    /// A query that returns 1 if no session holds that lock. It leaves nothing locked, since a pooler may keep the
    /// server's session open.
    fn format_lock_test(&self, name: &str, number: u64) -> String;
}

impl Session {
    pub async fn version(&mut self) -> Result<String> {
        Ok(self.value(self.get_database().get_version_query()).await?)
    }

    pub async fn time_zone(&mut self) -> Result<String> {
        self.get_database().fetch_time_zone(self).await
    }

    pub async fn create_database(&mut self, name: &str, owner: &Account) -> Result<()> {
        let sql = self.get_database().format_create_database(name, owner);
        Ok(self.execute(&sql).await?)
    }

    pub async fn drop_database(&mut self, name: &str) -> Result<()> {
        self.get_database().drop_database(self, name).await
    }

    pub async fn rotate_log(&mut self) -> Result<()> {
        Ok(self.execute(self.get_database().get_rotate_statement()).await?)
    }

    /// Rotates, and removes the older files that no reader or slot holds.
    pub async fn purge_log(&mut self) -> Result<()> {
        self.rotate_log().await?;
        self.get_database().purge_rotated_files(self).await
    }

    pub async fn drop_slots(&mut self, database: &str) -> Result<usize> {
        let dropped_count = self.get_database().drop_slots(self, database).await;
        dropped_count.with_context(|| format!("cannot drop the slots of {database}"))
    }

    pub async fn log_size(&mut self) -> Result<LogSize> {
        self.get_database().fetch_log_size(self).await
    }

    pub async fn connections_of(&mut self, user: &str) -> Result<u64> {
        let sql = self.get_database().format_connection_count(user);
        Ok(self.value(&sql).await?.parse()?)
    }
}
