//! A physical standby.

use anyhow::Result;
use async_trait::async_trait;

use super::Postgres;
use crate::database::{CatchUpQueries, Replication};
use crate::engine::{Server, Session};

#[async_trait]
impl Replication for Postgres {
    /// A standby starts from a base backup, which already names its primary.
    async fn follow_primary(&self, _replica: &mut Session, _primary: &Server) -> Result<()> {
        Ok(())
    }

    async fn stop_following(&self, replica: &mut Session) -> Result<()> {
        replica.execute("ALTER SYSTEM SET primary_conninfo = ''").await?;
        Ok(replica.execute("SELECT pg_reload_conf()").await?)
    }

    async fn block_unreplicated_commits(&self, primary: &mut Session) -> Result<()> {
        primary
            .execute("ALTER SYSTEM SET synchronous_standby_names = 'walreceiver'")
            .await?;
        Ok(primary.execute("SELECT pg_reload_conf(), pg_sleep(0.2)").await?)
    }

    fn get_catch_up_queries(&self) -> CatchUpQueries {
        CatchUpQueries {
            position: "SELECT pg_current_wal_flush_lsn()",
            has_reached: "SELECT (pg_last_wal_receive_lsn() >= ?)::int",
        }
    }

    async fn promote_replica(&self, replica: &mut Session) -> Result<()> {
        Ok(replica.execute("SELECT pg_promote()").await?)
    }
}
