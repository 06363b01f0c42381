//! One process of the private cluster, for a fault that names it.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use super::FlinkStage;
use super::cluster::Daemon;
use crate::model::Node;

pub(super) struct DaemonNode {
    pub stage: Arc<FlinkStage>,
    pub daemon: Daemon,
}

#[async_trait]
impl Node for DaemonNode {
    async fn start(&self) -> Result<()> {
        match self.daemon {
            Daemon::TaskManager => self.stage.get_private_cluster()?.taskmanager.start(),
            // The job ended with it, and is submitted again.
            Daemon::JobManager => self.stage.start().await,
        }
    }

    async fn stop(&self) -> Result<()> {
        self.kill().await
    }

    async fn kill(&self) -> Result<()> {
        self.stage.kill_daemons(&[self.daemon]).await
    }

    async fn pause(&self) -> Result<()> {
        self.stage.get_private_cluster()?.get_daemon(self.daemon).pause();
        Ok(())
    }

    async fn resume(&self) -> Result<()> {
        self.stage.get_private_cluster()?.get_daemon(self.daemon).resume();
        Ok(())
    }
}
