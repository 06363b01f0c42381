//! Brokers as processes of the run.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::cache::build_once;
use super::class_archive::{ClassList, get_runtime_cache};
use super::installation::{obtain_connect, obtain_runtime};
use super::{
    BrokerHost, ClientPort, ClusterLayout, JvmDefaults, KafkaRequest, KafkaServers, format_properties, prepare_jvm,
};
use crate::engine::Address;
use crate::env::{Cluster, NodeId, ServerNode};
use crate::model::{ConnectCluster, KafkaRuntime};
use crate::process::Supervisor;

const MAIN_CLASS: &str = "kafka.Kafka";
/// A broker is not under test, and its optimizing compiler would take CPU time from the pipeline that is.
const JVM_DEFAULTS: JvmDefaults = JvmDefaults {
    max_heap: "1g",
    performance_options: "-XX:+UseG1GC -XX:TieredStopAtLevel=1",
};
const SETTINGS_FILE: &str = "server.properties";
const DATA_DIRECTORY: &str = "data";

/// Launches the brokers, without waiting for them.
pub async fn start_private_brokers(
    supervisor: &Supervisor,
    request: KafkaRequest,
    cluster: &Cluster,
) -> Result<KafkaServers> {
    let runtime = obtain_runtime(supervisor).await?;
    let mut connect = None;
    if request.needs_connect {
        connect = Some(ConnectCluster::Private(obtain_connect(supervisor).await?));
    }
    let hosts = (0..cluster.get_broker_count().get()).map(|_| reserve_host(supervisor, request));
    let layout = ClusterLayout::create(supervisor, request, &hosts.collect::<Result<Vec<_>>>()?)?;

    let mut brokers: Vec<Arc<dyn ServerNode>> = Vec::new();
    let mut class_list = None;
    for (number, mut properties) in (1..).zip(layout.broker_properties.clone()) {
        let name = NodeId::Broker(number).to_string();
        let directory = supervisor.scratch(&name)?;
        properties.insert("log.dirs", directory.join(DATA_DIRECTORY).display().to_string());
        fs::write(directory.join(SETTINGS_FILE), format_properties(properties))?;
        format_data_directory(supervisor, &runtime, &directory, &layout.cluster_id, number).await?;
        let launch = prepare_jvm(&runtime, &name, &directory, JVM_DEFAULTS, MAIN_CLASS)?;
        class_list = ClassList::locate(&runtime, MAIN_CLASS, &directory);
        brokers.push(Arc::new(supervisor.spawn(launch.arg(SETTINGS_FILE))?));
    }
    Ok(KafkaServers {
        class_list,
        ..layout.into_servers(brokers, connect)
    })
}

fn reserve_host(supervisor: &Supervisor, request: KafkaRequest) -> Result<BrokerHost> {
    let mut client_ports = Vec::new();
    for _ in 0..request.count_client_ports() {
        let address = Address::from(supervisor.free_address()?);
        client_ports.push(ClientPort {
            bound: address.clone(),
            published: address,
        });
    }
    Ok(BrokerHost {
        controller: supervisor.free_address()?.into(),
        internal: None,
        client_ports,
    })
}

/// Formatting costs a JVM start, so the first result is kept as a template. Only `meta.properties` names the node.
async fn format_data_directory(
    supervisor: &Supervisor,
    runtime: &KafkaRuntime,
    broker_directory: &Path,
    cluster_id: &str,
    number: u32,
) -> Result<()> {
    let data_directory = broker_directory.join(DATA_DIRECTORY);
    let template = get_runtime_cache(runtime)?.join("data-template");
    build_once(&template, async |staging_directory| {
        let launch = prepare_jvm(
            runtime,
            "kafka-format",
            broker_directory,
            JVM_DEFAULTS,
            "kafka.tools.StorageTool",
        )?;
        let arguments = ["format", "--cluster-id", cluster_id, "--config", SETTINGS_FILE];
        supervisor.run(launch.args(arguments)).await?;
        copy_directory(&data_directory, &staging_directory)
    })
    .await?;
    copy_directory(&template, &data_directory)?;
    let node_id = number.to_string();
    let identity = [("version", "1"), ("cluster.id", cluster_id), ("node.id", &node_id)];
    Ok(fs::write(
        data_directory.join("meta.properties"),
        format_properties(identity),
    )?)
}

fn copy_directory(source: &Path, destination: &Path) -> Result<()> {
    fs::create_dir_all(destination)?;
    for entry in fs::read_dir(source)? {
        let entry = entry?;
        let entry_destination = destination.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            copy_directory(&entry.path(), &entry_destination)?;
        } else {
            fs::copy(entry.path(), entry_destination)?;
        }
    }
    Ok(())
}
