//! The running servers, pipeline and proxies that faults act on.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::capabilities::FaultCapabilities;
use super::link::LinkName;
use super::node::FaultTarget;
use super::proxy::{Link, Links, Proxy};
use crate::env::Environment;
use crate::model::{KafkaLink, Node};
use crate::stages::{Pipeline, State};

/// What faults act on.
pub struct FaultContext<'a> {
    pub env: &'a Environment,
    pub pipeline: &'a Pipeline,
    /// Present if [`super::FaultRequirements::links`] said so.
    pub links: Option<&'a Links>,
    /// The first source server's topics and group, if the pipeline has Kafka.
    pub kafka: Option<&'a KafkaLink>,
    pub capabilities: FaultCapabilities<'a>,
    /// The zero of the history's clock.
    pub origin: std::time::Instant,
    pub seed: u64,
    /// The run's source database.
    pub database: String,
    /// The generated tables, as SQL in that database names them. Random schema changes are made on these.
    pub tables: Vec<String>,
}

impl FaultContext<'_> {
    pub(super) fn get_proxy(&self) -> Result<&Proxy> {
        Ok(&self.links.context("the pipeline's links are not proxied")?.proxy)
    }

    /// The proxied links that `name` stands for. There is at least one.
    pub(super) fn find_links(&self, name: &LinkName) -> Result<Vec<&Link>> {
        let proxy = self.get_proxy()?;
        if name.is_from_source() {
            return Ok(vec![&proxy.source]);
        }
        if name.is_to_doris() {
            return Ok(vec![&proxy.doris]);
        }
        let broker_links = proxy
            .broker_links
            .iter()
            .filter(|each| name.includes_listener(&each.listener));
        let links = Vec::from_iter(broker_links.map(|each| &each.link));
        ensure!(!links.is_empty(), "the link `{name}` is not proxied");
        Ok(links)
    }

    pub(super) fn find_node(&self, node: &FaultTarget) -> Result<Arc<dyn Node>> {
        match node {
            FaultTarget::Pipeline(name) => self.pipeline.find_node(name),
            FaultTarget::Server(id) => Ok(self.env.node(*id)?),
        }
    }

    pub(super) async fn is_node_running(&self, node: &FaultTarget) -> Result<bool> {
        Ok(match node {
            FaultTarget::Pipeline(name) => {
                let state = self.pipeline.fetch_node_state(name).await;
                !matches!(state, State::Down | State::Finished | State::Halted)
            }
            FaultTarget::Server(id) => self.env.node(*id)?.read_exit_log().await.is_none(),
        })
    }

    /// A server is also awaited until it accepts connections.
    pub(super) async fn start_node(&self, node: &FaultTarget) -> Result<()> {
        match node {
            FaultTarget::Pipeline(name) => self.pipeline.find_node(name)?.start().await,
            FaultTarget::Server(id) => self.env.start(*id).await,
        }
    }
}
