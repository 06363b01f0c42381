//! Brokers from the `apache/kafka` image, and the Connect installation of an image of Debezium's.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;

use super::launch::Launcher;
use super::recipe::Recipe;
use super::{Kind, at};
use crate::env::kafka::{
    BrokerHost, ClientPort, ClusterLayout, KafkaRequest, KafkaServers, build_runtime, find_supported_java,
    obtain_connect,
};
use crate::env::{Cluster, NodeId, ServerNode};
use crate::model::{ConnectCluster, ConnectInstallation};

const INTERNAL_PORT: u16 = 9092;
const CONTROLLER_PORT: u16 = 9093;
/// The listeners that are published take this port and those after it.
const FIRST_PUBLISHED_PORT: u16 = 9094;
const DATA_DIRECTORY: &str = "/var/lib/kafka/data";

fn list_published_ports(request: KafkaRequest) -> Range<u16> {
    FIRST_PUBLISHED_PORT..FIRST_PUBLISHED_PORT + request.count_client_ports()
}

impl Launcher {
    /// Launches the brokers, without waiting for them.
    pub(super) async fn launch_brokers(&self, request: KafkaRequest, cluster: &Cluster) -> Result<KafkaServers> {
        let mut connect = None;
        if request.needs_connect {
            connect = Some(ConnectCluster::Private(self.obtain_connect().await?));
        }
        let ips = (0..cluster.get_broker_count().get()).map(|_| self.network.next_address());
        let ips: Vec<_> = ips.collect::<Result<_>>()?;
        let hosts = ips.iter().map(|ip| self.reserve_broker_host(*ip, request));
        let layout = ClusterLayout::create(&self.supervisor, request, &hosts.collect::<Result<Vec<_>>>()?)?;

        let mut brokers: Vec<Arc<dyn ServerNode>> = Vec::new();
        for ((number, ip), properties) in (1..).zip(ips).zip(&layout.broker_properties) {
            let recipe = self.build_broker_recipe(request, &layout.cluster_id, properties)?;
            brokers.push(self.launch(&NodeId::Broker(number).to_string(), ip, recipe).await?);
        }
        Ok(layout.into_servers(brokers, connect))
    }

    fn reserve_broker_host(&self, ip: Ipv4Addr, request: KafkaRequest) -> Result<BrokerHost> {
        let mut client_ports = Vec::new();
        for port in list_published_ports(request) {
            client_ports.push(ClientPort {
                bound: at(ip, port),
                published: self.reserve_published_port(ip, port)?,
            });
        }
        Ok(BrokerHost {
            controller: at(ip, CONTROLLER_PORT),
            internal: Some(at(ip, INTERNAL_PORT)),
            client_ports,
        })
    }

    fn build_broker_recipe(
        &self,
        request: KafkaRequest,
        cluster_id: &str,
        properties: &BTreeMap<&str, String>,
    ) -> Result<Recipe> {
        let mut recipe = Recipe::new(Kind::Broker, &Vec::from_iter(list_published_ports(request)));
        let heap_mib = (self.settings.shape(Kind::Broker).memory_bytes / 2) >> 20;
        recipe.variables = vec![
            ("CLUSTER_ID", cluster_id.to_owned()),
            ("KAFKA_LOG_DIRS", DATA_DIRECTORY.to_owned()),
            ("KAFKA_HEAP_OPTS", format!("-Xmx{heap_mib}m")),
        ];
        for (key, value) in properties {
            let variable = format!("KAFKA_{}", key.to_uppercase().replace('.', "_"));
            let command = format!("export {variable}={}", shlex::try_quote(value)?);
            recipe.prelude.push(command);
        }
        Ok(recipe)
    }

    /// The worker runs on the host, so that the harness kills, pauses and measures it like any pipeline's process.
    async fn obtain_connect(&self) -> Result<ConnectInstallation> {
        let Some(image) = &self.settings.connect_image else {
            return obtain_connect(&self.supervisor).await;
        };
        let java = match find_supported_java() {
            Ok(java) => java,
            Err(_) => self.provide_java().await?,
        };
        let home = self.copy_home_from_image(image, "KAFKA_HOME", "kafka-home").await?;
        Ok(ConnectInstallation {
            runtime: build_runtime(java, &home)?,
            plugin_directory: home.join("connect"),
        })
    }
}
