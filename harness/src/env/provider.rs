//! The seam between [`super::Environment`] and whatever makes its servers.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail};
use async_trait::async_trait;

use super::kafka::{KafkaRequest, KafkaServers};
use super::s3::S3Server;
use super::{AccountPolicy, Cluster, Role, ServerNode};
use crate::engine::{Account, Address, DorisTls, Engine, Server};
use crate::process::Usage;

#[derive(Clone)]
pub struct SourceNode {
    /// With the administrator's account.
    pub server: Server,
    pub node: Arc<dyn ServerNode>,
}

#[derive(Clone)]
pub struct DorisNode {
    /// How `ALTER SYSTEM` names it: its own host, with its edit-log or heartbeat port.
    pub registered: Address,
    /// From the harness.
    pub http: Address,
    /// An FE's SQL port, from the harness.
    pub query: Option<Address>,
    pub node: Arc<dyn ServerNode>,
}

/// Names the node and its log. `index` counts the servers of one engine from 0.
pub fn source_name(engine: Engine, index: usize) -> String {
    if index == 0 {
        engine.to_string()
    } else {
        format!("{engine}-{}", index + 1)
    }
}

pub fn new_administrator(engine: Engine) -> Account {
    Account::throwaway(engine.get_database().get_distribution().administrator)
}

/// Launches servers. They need not be ready, or members of the cluster, when a call returns.
#[async_trait]
pub trait Provider: Send + Sync {
    /// `index` counts the servers of one engine from 0.
    async fn source(&self, engine: Engine, index: usize) -> Result<SourceNode>;
    /// A second server for `primary`, which is ready. On PostgreSQL it is a standby already.
    async fn replica(&self, primary: &Server) -> Result<SourceNode>;
    async fn frontend(&self, number: u32) -> Result<DorisNode>;
    async fn backend(&self, number: u32) -> Result<DorisNode>;
    fn doris_account(&self) -> Account;
    async fn start_kafka(&self, request: KafkaRequest, cluster: &Cluster) -> Result<KafkaServers>;

    async fn start_s3(&self) -> Result<S3Server> {
        bail!("this environment has no S3 server")
    }

    /// `None` if the run started the servers.
    fn get_account_policy(&self) -> Option<&AccountPolicy> {
        None
    }

    fn get_doris_tls(&self) -> DorisTls {
        DorisTls::default()
    }

    /// Where the harness reaches an address that the cluster gives for one of its own nodes.
    fn reach(&self, advertised: &Address) -> Address {
        advertised.clone()
    }

    /// Where another node reaches one that the harness has at this address.
    fn between_nodes(&self, reached: &Address) -> Address {
        reached.clone()
    }

    /// False where the harness cannot follow an FE's redirect, so that pipelines must be given the BEs' addresses.
    fn redirects_are_reachable(&self) -> bool {
        true
    }

    /// Present if the servers were there before the run, and are their owner's to configure.
    fn existing(&self) -> Option<&dyn Resizing> {
        None
    }

    fn sim(&self) -> Option<&doris_sim::Control> {
        None
    }

    /// What the target uses besides its FEs and BEs.
    fn storage_usage(&self) -> Option<Usage> {
        None
    }

    /// Puts `bin/java` in the run's scratch folder `java`, if it can.
    async fn provide_java(&self) -> Result<()> {
        Ok(())
    }

    /// Its own settings that bear on a result.
    fn settings(&self) -> BTreeMap<String, String> {
        BTreeMap::new()
    }
}

/// A cluster whose membership its owner's tools manage.
#[async_trait]
pub trait Resizing: Send + Sync {
    /// How many FEs or BEs it had before the run.
    fn found(&self, role: Role) -> usize;
    async fn shrink(&self, role: Role, newest: &DorisNode) -> Result<()>;
}
