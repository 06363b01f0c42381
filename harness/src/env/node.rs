//! One server of an environment, and what can be done to it.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;

use crate::engine::{Address, Doris, Engine, Row};
use crate::model::Node;
use crate::process::{Process, Usage};

const STOP_WITHIN: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    Source,
    Frontend,
    Backend,
    Broker,
}

impl Role {
    /// The cluster's BEs or FEs, oldest first, each with the address by which `ALTER SYSTEM` names it.
    pub(super) async fn members_of(self, doris: &Doris) -> Result<Vec<(Address, Row)>> {
        let (sql, port) = match self {
            Self::Backend => ("SHOW BACKENDS", "HeartbeatPort"),
            Self::Frontend => ("SHOW FRONTENDS", "EditLogPort"),
            Self::Source | Self::Broker => return Ok(Vec::new()),
        };
        let rows = doris.connect().await.context("cannot reach an FE")?.query(sql).await?;
        let address = |row: &Row| {
            Some(Address {
                host: row.get("Host")?.to_owned(),
                port: row.get(port)?.parse().ok()?,
            })
        };
        Ok(rows.into_iter().filter_map(|row| Some((address(&row)?, row))).collect())
    }

    /// Runs `ALTER SYSTEM` with `verb` for the BE or FE at `address`.
    pub(super) async fn alter_system(self, verb: &str, address: &Address, doris: &Doris) -> Result<()> {
        let kind = if self == Self::Backend { "BACKEND" } else { "FOLLOWER" };
        let sql = format!(
            "ALTER SYSTEM {verb} {kind} {}",
            Engine::Mysql.literal(&address.to_string())
        );
        Ok(doris.connect().await?.execute(&sql).await?)
    }
}

/// FEs, BEs and brokers are numbered from 1 in the order they joined. A number is never used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum NodeId {
    /// Whichever source server is the primary now.
    Source,
    Replica,
    Frontend(u32),
    Backend(u32),
    Broker(u32),
}

impl NodeId {
    pub fn role(self) -> Role {
        match self {
            Self::Source | Self::Replica => Role::Source,
            Self::Frontend(_) => Role::Frontend,
            Self::Backend(_) => Role::Backend,
            Self::Broker(_) => Role::Broker,
        }
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Source => f.write_str("source"),
            Self::Replica => f.write_str("replica"),
            Self::Frontend(number) => write!(f, "fe{number}"),
            Self::Backend(number) => write!(f, "be{number}"),
            Self::Broker(number) => write!(f, "kafka{number}"),
        }
    }
}

/// A source, an FE, a BE or a broker. It keeps its addresses and data through a kill.
#[async_trait]
pub trait ServerNode: Node {
    /// The end of its log, if it is known not to be running.
    async fn read_exit_log(&self) -> Option<String>;
    /// `None` where its CPU and memory cannot be seen.
    async fn usage(&self) -> Option<Usage>;
}

#[async_trait]
impl Node for Process {
    async fn kill(&self) -> Result<()> {
        Process::kill(self).await;
        Ok(())
    }

    async fn stop(&self) -> Result<()> {
        Process::stop(self, STOP_WITHIN).await;
        Ok(())
    }

    async fn start(&self) -> Result<()> {
        Process::start(self)
    }

    async fn pause(&self) -> Result<()> {
        Process::pause(self);
        Ok(())
    }

    async fn resume(&self) -> Result<()> {
        Process::resume(self);
        Ok(())
    }
}

#[async_trait]
impl ServerNode for Process {
    async fn read_exit_log(&self) -> Option<String> {
        (!self.is_running()).then(|| self.log_tail(15))
    }

    async fn usage(&self) -> Option<Usage> {
        Some(Process::usage(self))
    }
}
