//! A replica that follows by GTID.

use anyhow::Result;
use async_trait::async_trait;
use secrecy::ExposeSecret;

use super::{ENGINE, Flavor};
use crate::database::{CatchUpQueries, Replication};
use crate::engine::{Server, Session};

#[async_trait]
impl Replication for Flavor {
    async fn follow_primary(&self, replica: &mut Session, primary: &Server) -> Result<()> {
        let host = ENGINE.literal(&primary.address.host);
        let port = primary.address.port;
        let user = ENGINE.literal(&primary.account.user);
        let password = ENGINE.literal(primary.account.password.expose_secret());
        let sql = match self {
            Self::Mariadb => format!(
                "CHANGE MASTER TO MASTER_HOST={host}, MASTER_PORT={port}, MASTER_USER={user}, \
                 MASTER_PASSWORD={password}, MASTER_USE_GTID=slave_pos, MASTER_CONNECT_RETRY=1; START REPLICA"
            ),
            Self::Mysql if self.has_only_old_syntax(replica).await? => format!(
                "CHANGE MASTER TO MASTER_HOST={host}, MASTER_PORT={port}, MASTER_USER={user}, \
                 MASTER_PASSWORD={password}, MASTER_AUTO_POSITION=1 /*!80000 , GET_MASTER_PUBLIC_KEY=1 */, \
                 MASTER_CONNECT_RETRY=1, MASTER_RETRY_COUNT=1000; START SLAVE"
            ),
            Self::Mysql => format!(
                "CHANGE REPLICATION SOURCE TO SOURCE_HOST={host}, SOURCE_PORT={port}, SOURCE_USER={user}, \
                 SOURCE_PASSWORD={password}, SOURCE_AUTO_POSITION=1, GET_SOURCE_PUBLIC_KEY=1, \
                 SOURCE_CONNECT_RETRY=1, SOURCE_RETRY_COUNT=1000; START REPLICA"
            ),
        };
        Ok(replica.execute(&sql).await?)
    }

    async fn stop_following(&self, replica: &mut Session) -> Result<()> {
        let keyword = self.fetch_replica_keyword(replica).await?;
        Ok(replica.execute(&format!("STOP {keyword}")).await?)
    }

    async fn block_unreplicated_commits(&self, primary: &mut Session) -> Result<()> {
        Ok(primary.execute("FLUSH TABLES WITH READ LOCK").await?)
    }

    fn get_catch_up_queries(&self) -> CatchUpQueries {
        match self {
            Self::Mariadb => CatchUpQueries {
                position: "SELECT @@gtid_binlog_pos",
                has_reached: "SELECT MASTER_GTID_WAIT(?, 0.01) = 0",
            },
            Self::Mysql => CatchUpQueries {
                position: "SELECT @@gtid_executed",
                has_reached: "SELECT GTID_SUBSET(?, @@gtid_executed)",
            },
        }
    }

    async fn promote_replica(&self, replica: &mut Session) -> Result<()> {
        let keyword = self.fetch_replica_keyword(replica).await?;
        Ok(replica.execute(&format!("STOP {keyword}; RESET {keyword} ALL")).await?)
    }
}

impl Flavor {
    async fn fetch_replica_keyword(self, session: &mut Session) -> Result<&'static str> {
        let has_only_old_syntax = self.has_only_old_syntax(session).await?;
        Ok(if has_only_old_syntax { "SLAVE" } else { "REPLICA" })
    }

    /// Whether this is a MySQL server before 8.0.23, which knows only the keywords MASTER and SLAVE.
    async fn has_only_old_syntax(self, session: &mut Session) -> Result<bool> {
        Ok(self == Self::Mysql && session.value("SELECT 0 /*!80023 + 1 */").await? == "0")
    }
}
