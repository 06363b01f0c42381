//! A running environment: readiness, cluster membership and failover, the same for every provider.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures_util::future::try_join_all;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::kafka::KafkaServers;
use super::provider::{DorisNode, Provider, SourceNode};
use super::readiness::{await_broker, await_listening, await_node, await_source};
use super::s3::S3Server;
use super::{AccountPolicy, NodeId, Request, Role, ServerNode};
use crate::engine::{Address, Doris, Frontend, Row, Server, Session};
use crate::model::{NodeName, S3Bucket};
use crate::process::Usage;

const DECOMMISSION_WITHIN: Duration = Duration::from_secs(1800);

pub struct Environment {
    provider: Box<dyn Provider>,
    nodes: Mutex<Nodes>,
    kafka: OnceLock<KafkaServers>,
    s3: OnceLock<S3Server>,
}

#[derive(Default)]
struct Nodes {
    sources: Vec<SourceNode>,
    replica: Option<SourceNode>,
    doris: BTreeMap<NodeId, DorisNode>,
    frontends_made: u32,
    backends_made: u32,
}

impl Environment {
    pub(super) async fn up(provider: Box<dyn Provider>, request: &Request) -> Result<Self> {
        let env = Self {
            provider,
            nodes: Mutex::default(),
            kafka: OnceLock::new(),
            s3: OnceLock::new(),
        };
        tokio::try_join!(
            env.bring_up_sources(request),
            env.bring_up_doris(request),
            env.bring_up_kafka(request),
            env.start_s3(request)
        )?;
        Ok(env)
    }

    async fn start_s3(&self, request: &Request) -> Result<()> {
        if request.needs_s3 {
            let server = self.provider.start_s3().await?;
            self.s3.get_or_init(|| server);
        }
        Ok(())
    }

    async fn bring_up_kafka(&self, request: &Request) -> Result<()> {
        let Some(kafka_request) = request.kafka else {
            return Ok(());
        };
        let servers = self.provider.start_kafka(kafka_request, &request.cluster).await?;
        let servers = self.kafka.get_or_init(|| servers);
        let numbers = 1..=servers.brokers.len() as u32;
        try_join_all(numbers.map(|number| await_broker(servers, number))).await?;
        if let Some(class_list) = &servers.class_list {
            class_list.save();
        }
        Ok(())
    }

    async fn bring_up_sources(&self, request: &Request) -> Result<()> {
        let wanted = request
            .sources
            .iter()
            .flat_map(|&engine| (0..request.cluster.sources()).map(move |index| (engine, index)));
        let sources = try_join_all(wanted.map(async |(engine, index)| {
            let source = self.provider.source(engine, index).await?;
            await_source(&source).await.map(|_| source)
        }));
        let sources = sources.await?;
        if let Some(primary) = sources.first().filter(|_| request.cluster.replica_source) {
            let replica = self.provider.replica(&primary.server).await?;
            let mut session = await_source(&replica).await?;
            if !self.is_users() {
                let address = self.provider.between_nodes(&primary.server.address);
                session
                    .follow(&Server {
                        address,
                        ..primary.server.clone()
                    })
                    .await?;
            }
            self.nodes.lock().replica = Some(replica);
        }
        self.nodes.lock().sources = sources;
        Ok(())
    }

    async fn bring_up_doris(&self, request: &Request) -> Result<()> {
        for (role, count) in [
            (Role::Frontend, request.cluster.frontends),
            (Role::Backend, request.cluster.backends),
        ] {
            let found = self.provider.existing().map(|cluster| cluster.found(role));
            let wanted = count.map(|count| count.get() as usize).or(found).unwrap_or(1);
            for _ in 0..wanted.max(found.unwrap_or(0)) {
                self.add(role).await?;
            }
            for &spare in self.members(role)[wanted..].iter().rev() {
                self.remove(spare).await?;
            }
        }
        if !self.is_users() {
            // Doris writes its audit log by Stream Load, with a row for each of the probe's queries.
            let mut session = self.doris().connect().await?;
            session
                .execute("SET GLOBAL enable_audit_plugin = false")
                .await
                .context("cannot turn off the audit log")?;
        }
        Ok(())
    }

    /// The run's source, with its administrator's account. A failover changes its address.
    pub fn source(&self) -> Server {
        self.nodes.lock().sources[0].server.clone()
    }

    pub fn sources(&self) -> Vec<Server> {
        self.nodes
            .lock()
            .sources
            .iter()
            .map(|source| source.server.clone())
            .collect()
    }

    pub fn replica(&self) -> Option<Server> {
        self.nodes.lock().replica.as_ref().map(|replica| replica.server.clone())
    }

    /// The target with the nodes that it has now, dead or alive.
    pub fn doris(&self) -> Doris {
        let mut doris = Doris {
            frontends: Vec::new(),
            backends: Vec::new(),
            account: self.provider.doris_account(),
            tls: self.provider.get_doris_tls(),
        };
        for DorisNode { http, query, .. } in self.nodes.lock().doris.values().cloned() {
            match query {
                Some(query) => doris.frontends.push(Frontend { query, http }),
                None => doris.backends.push(http),
            }
        }
        doris
    }

    /// Present if the request asked for Kafka.
    pub fn get_kafka(&self) -> Option<&KafkaServers> {
        self.kafka.get()
    }

    /// Present if the request asked for S3.
    pub fn get_s3_bucket(&self) -> Option<&S3Bucket> {
        self.s3.get().map(|server| &server.bucket)
    }

    /// Where the harness reaches an address that the cluster gives, as in a redirect.
    pub fn reach(&self, advertised: &Address) -> Address {
        self.provider.reach(advertised)
    }

    pub fn redirects_are_reachable(&self) -> bool {
        self.provider.redirects_are_reachable()
    }

    /// Whether the servers are the user's own, so that a run may add its databases to them and nothing else.
    pub fn is_users(&self) -> bool {
        self.provider.existing().is_some()
    }

    pub fn get_account_policy(&self) -> AccountPolicy {
        let chosen = self.provider.get_account_policy().cloned();
        chosen.unwrap_or_else(|| AccountPolicy::for_private_servers(self.nodes.lock().sources.len()))
    }

    /// The images and limits of containers.
    pub fn settings(&self) -> BTreeMap<String, String> {
        self.provider.settings()
    }

    /// For a pipeline that runs on Java, where [`super::Choice::has_java`].
    pub async fn provide_java(&self) -> Result<()> {
        self.provider.provide_java().await
    }

    /// The side door, when the target is doris-sim.
    pub fn sim(&self) -> Option<&doris_sim::Control> {
        self.provider.sim()
    }

    /// The FEs, BEs or brokers, oldest first, or the source.
    pub fn members(&self, role: Role) -> Vec<NodeId> {
        let broker_count = self.get_kafka().map_or(0, |kafka| kafka.brokers.len() as u32);
        let nodes = self.nodes.lock();
        let all = nodes
            .sources
            .first()
            .map(|_| NodeId::Source)
            .into_iter()
            .chain(nodes.doris.keys().copied())
            .chain((1..=broker_count).map(NodeId::Broker));
        all.filter(|id| id.role() == role).collect()
    }

    pub fn node(&self, id: NodeId) -> Result<Arc<dyn ServerNode>> {
        match id {
            NodeId::Source | NodeId::Replica => Ok(self.source_node(id)?.node),
            NodeId::Frontend(_) | NodeId::Backend(_) => Ok(self.doris_node(id)?.node),
            NodeId::Broker(number) => self.require_kafka()?.get_broker(number),
        }
    }

    fn require_kafka(&self) -> Result<&KafkaServers> {
        self.get_kafka().context("the environment has no Kafka")
    }

    fn source_node(&self, id: NodeId) -> Result<SourceNode> {
        let nodes = self.nodes.lock();
        let found = if id == NodeId::Source {
            nodes.sources.first()
        } else {
            nodes.replica.as_ref()
        };
        found.cloned().with_context(|| format!("there is no {id}"))
    }

    fn doris_node(&self, id: NodeId) -> Result<DorisNode> {
        self.nodes
            .lock()
            .doris
            .get(&id)
            .cloned()
            .with_context(|| format!("there is no {id}"))
    }

    /// Starts a node that was killed, and waits until it takes connections.
    pub async fn start(&self, id: NodeId) -> Result<()> {
        self.node(id)?.start().await?;
        match id {
            NodeId::Source | NodeId::Replica => await_source(&self.source_node(id)?).await.map(drop),
            NodeId::Frontend(_) | NodeId::Backend(_) => await_listening(id, &self.doris_node(id)?).await,
            NodeId::Broker(number) => await_broker(self.require_kafka()?, number).await,
        }
    }

    /// Launches an FE or a BE, and waits until the cluster counts it as alive.
    pub async fn add(&self, role: Role) -> Result<NodeId> {
        let next = |made: &mut u32| {
            *made += 1;
            *made
        };
        let (id, member) = match role {
            Role::Frontend => {
                let number = next(&mut self.nodes.lock().frontends_made);
                (NodeId::Frontend(number), self.provider.frontend(number).await?)
            }
            Role::Backend => {
                let number = next(&mut self.nodes.lock().backends_made);
                (NodeId::Backend(number), self.provider.backend(number).await?)
            }
            Role::Source | Role::Broker => bail!("only FEs and BEs can be added"),
        };
        self.nodes.lock().doris.insert(id, member.clone());
        let joined = async || match self.listing(role, &member).await? {
            Some(row) if is_ready(&row) => Ok(()),
            Some(row) => bail!("not alive: {}", row.get("ErrMsg").unwrap_or_default()),
            None if self.is_users() => bail!("not in the cluster"),
            None => role
                .alter_system("ADD", &member.registered, &self.doris())
                .await
                .and(Err(anyhow!("only just added"))),
        };
        await_node(&id.to_string(), &*member.node, joined).await?;
        // The user's BEs need not be in reach of the harness, as long as the pipeline can load.
        if self.is_users() {
            Ok(id)
        } else {
            await_listening(id, &member).await.map(|()| id)
        }
    }

    /// Takes an FE or a BE out of the cluster as an operator would, a BE's data moving off it first.
    pub async fn remove(&self, id: NodeId) -> Result<()> {
        let (role, member) = (id.role(), self.doris_node(id)?);
        ensure!(self.members(role).len() > 1, "{id} is the last of its kind");
        match self.provider.existing() {
            Some(cluster) => {
                ensure!(
                    self.members(role).last() == Some(&id),
                    "a `scale` command can only remove the newest node, not {id}"
                );
                cluster.shrink(role, &member).await?;
            }
            None if role == Role::Backend => {
                role.alter_system("DECOMMISSION", &member.registered, &self.doris())
                    .await?
            }
            None => role.alter_system("DROP", &member.registered, &self.doris()).await?,
        }
        let deadline = Instant::now() + DECOMMISSION_WITHIN;
        while !matches!(self.listing(role, &member).await, Ok(None)) {
            ensure!(
                Instant::now() < deadline,
                "{id} is still in the cluster after {DECOMMISSION_WITHIN:?}"
            );
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        self.nodes.lock().doris.remove(&id);
        if self.is_users() {
            Ok(())
        } else {
            member.node.kill().await
        }
    }

    /// The cluster's own row for `member`.
    async fn listing(&self, role: Role, member: &DorisNode) -> Result<Option<Row>> {
        let members = role.members_of(&self.doris()).await?;
        Ok(members
            .into_iter()
            .find(|(address, _)| *address == member.registered)
            .map(|(_, row)| row))
    }

    /// Returns once the replica has every commit. While the session lives, the primary acknowledges none that it lacks.
    pub async fn hand_over(&self) -> Result<Session> {
        let (old, new) = (self.source_node(NodeId::Source)?, self.source_node(NodeId::Replica)?);
        let mut primary = old.server.connect(None).await?;
        primary.hand_over_to(&mut new.server.connect(None).await?).await?;
        Ok(primary)
    }

    /// Kills the primary and promotes its replica, with whatever commits that has.
    pub async fn fail_over(&self) -> Result<()> {
        let (old, new) = (self.source_node(NodeId::Source)?, self.source_node(NodeId::Replica)?);
        let mut replica = new.server.connect(None).await?;
        old.node.kill().await?;
        replica.promote().await?;
        let mut nodes = self.nodes.lock();
        (nodes.sources[0], nodes.replica) = (new, None);
        Ok(())
    }

    pub async fn source_usage(&self) -> Option<Usage> {
        self.node(NodeId::Source).ok()?.usage().await
    }

    /// Of each broker whose processes can be observed.
    pub async fn list_broker_usages(&self) -> Vec<(NodeName, Usage)> {
        let mut usages = Vec::new();
        for id in self.members(Role::Broker) {
            if let Ok(node) = self.node(id)
                && let Some(usage) = node.usage().await
            {
                usages.push((NodeName::new(&id.to_string()), usage));
            }
        }
        usages
    }

    /// Of all the target's nodes together.
    pub async fn target_usage(&self) -> Option<Usage> {
        let nodes: Vec<_> = self
            .nodes
            .lock()
            .doris
            .values()
            .map(|member| member.node.clone())
            .collect();
        let mut parts = Vec::from_iter(self.provider.storage_usage());
        for node in nodes {
            parts.push(node.usage().await?);
        }
        Some(parts.into_iter().sum())
    }
}

/// A BE is alive a moment before it has reported its disks, and cannot hold a table until it has.
fn is_ready(row: &Row) -> bool {
    let has_room = row
        .get("TotalCapacity")
        .is_none_or(|capacity| capacity.contains(|c| matches!(c, '1'..='9')));
    row.get("Alive") == Some("true") && has_room
}
