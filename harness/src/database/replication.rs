//! A source's replica, and its promotion.

use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use tokio::time::{Instant, sleep};

use crate::engine::{Server, Session};

const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(30);

pub struct CatchUpQueries {
    /// Returns the primary's position.
    pub position: &'static str,
    /// Returns 1 on a replica that has reached the position `?`.
    pub has_reached: &'static str,
}

#[async_trait]
pub trait Replication: Sync {
    /// Makes a server that was launched as the replica of `primary` receive its changes.
    async fn follow_primary(&self, replica: &mut Session, primary: &Server) -> Result<()>;

    /// Stops the replica receiving changes, so that it falls behind.
    async fn stop_following(&self, replica: &mut Session) -> Result<()>;

    /// While the session lives, the primary acknowledges no further commit that its replica lacks.
    async fn block_unreplicated_commits(&self, primary: &mut Session) -> Result<()>;

    fn get_catch_up_queries(&self) -> CatchUpQueries;

    async fn promote_replica(&self, replica: &mut Session) -> Result<()>;
}

impl Session {
    pub async fn follow(&mut self, primary: &Server) -> Result<()> {
        self.get_database().follow_primary(self, primary).await
    }

    pub async fn stop_following(&mut self) -> Result<()> {
        self.get_database().stop_following(self).await
    }

    /// Returns once `replica` has all of this primary's commits. While this session lives, the primary acknowledges
    /// no commit that the replica lacks.
    pub async fn hand_over_to(&mut self, replica: &mut Session) -> Result<()> {
        let database = self.get_database();
        database.block_unreplicated_commits(self).await?;
        let queries = database.get_catch_up_queries();
        let position = self.value(queries.position).await?;
        let has_reached_query = queries.has_reached.replace('?', &self.engine().literal(&position));
        let deadline = Instant::now() + CATCH_UP_TIMEOUT;
        while replica.value(&has_reached_query).await? != "1" {
            ensure!(
                Instant::now() < deadline,
                "the replica did not catch up to {position} in {CATCH_UP_TIMEOUT:?}"
            );
            sleep(Duration::from_millis(10)).await;
        }
        Ok(())
    }

    pub async fn promote(&mut self) -> Result<()> {
        self.get_database().promote_replica(self).await
    }
}
