//! Advisory locks, which the server releases when their connection closes or falls silent.

use std::time::Duration;

use async_trait::async_trait;

use super::Context;
use super::wire::{Connection, Purpose};
use crate::model::Result;
use crate::source::{ConnectionId, LockConnection, LockKey};

pub struct PostgresLockConnection {
    connection: Connection,
}

impl PostgresLockConnection {
    pub async fn connect(context: &Context, idle_timeout: Duration) -> Result<Self> {
        let mut connection = context.connector.connect(Purpose::Sql).await?;
        let timeout_ms = idle_timeout.as_millis();
        let sql = if has_idle_session_timeout(&connection) {
            format!("SET idle_session_timeout = {timeout_ms}")
        } else {
            format!("SET idle_in_transaction_session_timeout = {timeout_ms}; BEGIN READ ONLY")
        };
        connection.query(&sql).await?;
        Ok(Self { connection })
    }
}

/// Version 13 times out only a connection that is in a transaction, so there the connection stays in one. That
/// transaction has no id, and no snapshot between statements, so it holds back neither `VACUUM` nor a new slot.
fn has_idle_session_timeout(connection: &Connection) -> bool {
    connection.get_version() >= 14
}

#[async_trait]
impl LockConnection for PostgresLockConnection {
    async fn fetch_id(&mut self) -> Result<ConnectionId> {
        // Each heartbeat starts a new transaction, so that monitoring never sees a long one.
        let renewal = if has_idle_session_timeout(&self.connection) {
            ""
        } else {
            "COMMIT AND CHAIN; "
        };
        Ok(ConnectionId(
            self.connection
                .json(&format!("{renewal}SELECT pg_backend_pid()"))
                .await?,
        ))
    }

    async fn try_lock(&mut self, key: LockKey) -> Result<bool> {
        let sql = format!(
            "SELECT to_json(pg_try_advisory_lock('{}'::bigint))",
            key.0.cast_signed()
        );
        Ok(self.connection.json(&sql).await?)
    }

    async fn find_holder(&mut self, key: LockKey) -> Result<Option<ConnectionId>> {
        // `pg_locks` shows the two halves of a 64-bit key as `classid` and `objid`.
        let sql = format!(
            "SELECT coalesce(to_json(min(pid)), 'null') FROM pg_locks WHERE locktype = 'advisory' AND granted \
             AND classid = '{}' AND objid = '{}' AND objsubid = 1",
            key.0 >> 32,
            key.0 as u32,
        );
        Ok(self.connection.json::<Option<u64>>(&sql).await?.map(ConnectionId))
    }

    async fn terminate(&mut self, id: ConnectionId) -> Result<()> {
        self.connection
            .query(&format!("SELECT pg_terminate_backend({})", id.0))
            .await?;
        Ok(())
    }
}
