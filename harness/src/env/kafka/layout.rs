//! The listeners and settings of a private cluster, whether its brokers are processes or containers.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::broker::{BrokerSettings, Listener, choose_replication_factor, create_cluster_id};
use super::{KafkaCluster, KafkaRequest, KafkaServers, ProxiedListener};
use crate::engine::Address;
use crate::env::ServerNode;
use crate::model::{ConnectCluster, KafkaClient, KafkaSecurity};
use crate::process::Supervisor;

/// The addresses that are reserved for one broker.
pub struct BrokerHost {
    pub controller: Address,
    /// Where the other brokers reach it, if they cannot use the harness's address for it.
    pub internal: Option<Address>,
    /// As many as [`KafkaRequest::count_client_ports`].
    pub client_ports: Vec<ClientPort>,
}

pub struct ClientPort {
    pub bound: Address,
    /// Where the harness reaches it.
    pub published: Address,
}

impl KafkaRequest {
    /// Of each broker: one for the harness, and one for each stage whose link is proxied.
    pub fn count_client_ports(&self) -> u16 {
        1 + self.list_proxied_clients().count() as u16
    }

    fn list_proxied_clients(&self) -> impl Iterator<Item = KafkaClient> {
        KafkaClient::ALL.into_iter().filter(|_| self.is_proxied)
    }
}

pub struct ClusterLayout {
    pub cluster_id: String,
    /// The `server.properties` of each broker, apart from `log.dirs`.
    pub broker_properties: Vec<BTreeMap<&'static str, String>>,
    direct_addresses: Vec<Address>,
    proxied_listeners: Vec<ProxiedListener>,
}

impl ClusterLayout {
    /// `supervisor` reserves the addresses of the proxies.
    pub fn create(supervisor: &Supervisor, request: KafkaRequest, hosts: &[BrokerHost]) -> Result<Self> {
        let mut layout = Self {
            cluster_id: create_cluster_id(),
            broker_properties: Vec::new(),
            direct_addresses: Vec::new(),
            proxied_listeners: Vec::new(),
        };
        let controller_addresses = Vec::from_iter(hosts.iter().map(|host| host.controller.clone()));
        for (number, host) in (1..).zip(hosts) {
            let settings = BrokerSettings {
                number,
                partition_count: request.partition_count,
                listeners: &layout.add_listeners(supervisor, request, number, host)?,
                controller_addresses: &controller_addresses,
            };
            layout.broker_properties.push(settings.list_properties());
        }
        Ok(layout)
    }

    fn add_listeners(
        &mut self,
        supervisor: &Supervisor,
        request: KafkaRequest,
        broker_number: u32,
        host: &BrokerHost,
    ) -> Result<Vec<Listener>> {
        let mut listeners = Vec::new();
        if let Some(address) = &host.internal {
            listeners.push(Listener::new("INTERNAL", address, address));
        }
        let (direct_port, proxied_ports) = host.client_ports.split_first().context("a broker needs a port")?;
        listeners.push(Listener::new("DIRECT", &direct_port.bound, &direct_port.published));
        self.direct_addresses.push(direct_port.published.clone());
        for (client, port) in request.list_proxied_clients().zip(proxied_ports) {
            let advertised = Address::from(supervisor.free_address()?);
            let name = client.get_stage_name().as_str().to_uppercase();
            listeners.push(Listener::new(&name, &port.bound, &advertised));
            self.proxied_listeners.push(ProxiedListener {
                broker_number,
                client,
                advertised,
                upstream: port.published.clone(),
            });
        }
        Ok(listeners)
    }

    /// `brokers` run with [`Self::broker_properties`], in that order.
    pub fn into_servers(self, brokers: Vec<Arc<dyn ServerNode>>, connect: Option<ConnectCluster>) -> KafkaServers {
        let broker_count = NonZeroU32::new(brokers.len() as u32).unwrap_or(NonZeroU32::MIN);
        KafkaServers {
            cluster: KafkaCluster {
                brokers: self.direct_addresses,
                security: KafkaSecurity::default(),
            },
            brokers,
            class_list: None,
            proxied_listeners: self.proxied_listeners,
            replication_factor: choose_replication_factor(broker_count),
            connect,
        }
    }
}
