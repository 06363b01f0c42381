//! Named locks, which the server releases when their connection closes or falls silent.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use mysql_async::Conn;
use mysql_async::prelude::Queryable;

use super::Shared;
use super::connect::Failure;
use crate::model::Result;
use crate::source::{ConnectionId, LockConnection, LockKey};

pub struct MySqlLockConnection {
    connection: Conn,
}

impl MySqlLockConnection {
    pub async fn connect(shared: &Arc<Shared>, idle_timeout: Duration) -> Result<Self> {
        let mut connection = shared.server.session().await?.into_conn();
        let statement = format!("SET SESSION wait_timeout = {}", idle_timeout.as_secs());
        connection.query_drop(statement).await.map_err(Failure::from)?;
        Ok(Self { connection })
    }

    async fn query_number(&mut self, sql: String) -> Result<Option<u64>> {
        let row: Option<Option<u64>> = self.connection.query_first(sql).await.map_err(Failure::from)?;
        Ok(row.flatten())
    }
}

fn quote_lock_name(key: LockKey) -> String {
    format!("'cdcbench_{:016x}'", key.0)
}

#[async_trait]
impl LockConnection for MySqlLockConnection {
    async fn fetch_id(&mut self) -> Result<ConnectionId> {
        Ok(ConnectionId(
            self.query_number("SELECT CONNECTION_ID()".into())
                .await?
                .unwrap_or_default(),
        ))
    }

    async fn try_lock(&mut self, key: LockKey) -> Result<bool> {
        Ok(self
            .query_number(format!("SELECT GET_LOCK({}, 0)", quote_lock_name(key)))
            .await?
            == Some(1))
    }

    async fn find_holder(&mut self, key: LockKey) -> Result<Option<ConnectionId>> {
        Ok(self
            .query_number(format!("SELECT IS_USED_LOCK({})", quote_lock_name(key)))
            .await?
            .map(ConnectionId))
    }

    async fn terminate(&mut self, id: ConnectionId) -> Result<()> {
        match self.connection.query_drop(format!("KILL {}", id.0)).await {
            // The server's error means that the connection has closed meanwhile, or must be left to its timeout.
            Ok(()) | Err(mysql_async::Error::Server(_)) => Ok(()),
            Err(error) => Err(Failure::from(error).into()),
        }
    }
}
