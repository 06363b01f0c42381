//! The Kafka brokers of an environment, and the harness's own clients of them.

mod broker;
mod cache;
mod class_archive;
mod cluster;
mod connect;
mod installation;
mod jvm;
mod layout;
mod private;

use std::sync::Arc;

use anyhow::{Context, Result};
pub(super) use broker::choose_replication_factor;
pub use cache::{build_once, get_cache_path};
pub use class_archive::ClassList;
pub use cluster::{KafkaAdmin, KafkaCluster, QuietContext};
pub use connect::{ConnectClient, ConnectRejection};
pub use installation::obtain_connect;
pub(super) use installation::{build_runtime, check_installation, find_supported_java};
pub use jvm::{JvmDefaults, format_properties, prepare_jvm};
pub(super) use layout::{BrokerHost, ClientPort, ClusterLayout};
pub(super) use private::start_private_brokers;

pub use super::request::KafkaRequest;
use super::{NodeId, ServerNode};
use crate::engine::Address;
use crate::model::{ConnectCluster, KafkaClient};

/// A broker's listener for one stage. Clients follow the address that a broker advertises, so a proxy must listen there.
#[derive(Clone, Debug)]
pub struct ProxiedListener {
    /// From 1.
    pub broker_number: u32,
    pub client: KafkaClient,
    /// A reserved loopback address on which nothing listens yet.
    pub advertised: Address,
    /// Where the harness reaches the listener.
    pub upstream: Address,
}

pub struct KafkaServers {
    /// As the harness reaches it, without a proxy.
    pub cluster: KafkaCluster,
    /// `kafka1` first.
    pub(super) brokers: Vec<Arc<dyn ServerNode>>,
    /// Of a broker that is a process of the run.
    pub(super) class_list: Option<ClassList>,
    /// Empty unless [`KafkaRequest::is_proxied`].
    pub proxied_listeners: Vec<ProxiedListener>,
    /// For the topics that a run creates.
    pub replication_factor: u32,
    /// Present if [`KafkaRequest::needs_connect`].
    pub connect: Option<ConnectCluster>,
}

impl KafkaServers {
    pub(super) fn get_broker(&self, number: u32) -> Result<Arc<dyn ServerNode>> {
        let broker = number.checked_sub(1).and_then(|index| self.brokers.get(index as usize));
        broker
            .cloned()
            .with_context(|| format!("there is no {}", NodeId::Broker(number)))
    }

    /// The bootstrap servers of one stage.
    pub fn list_brokers(&self, client: KafkaClient) -> Vec<Address> {
        if self.proxied_listeners.is_empty() {
            return self.cluster.brokers.clone();
        }
        let listeners = self.proxied_listeners.iter();
        listeners
            .filter(|listener| listener.client == client)
            .map(|listener| listener.advertised.clone())
            .collect()
    }
}
