//! Starts a run's containers.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use testcontainers::bollard::Docker;
use testcontainers::bollard::models::{HostConfig, ImageConfig, Mount, MountType, MountVolumeOptions, PortBinding};
use testcontainers::core::ContainerPort;
use testcontainers::runners::AsyncRunner;
use testcontainers::{GenericImage, ImageExt};

use super::container::Container;
use super::docker::{self, Publishing};
use super::leftovers::{self, Labels};
use super::network::Network;
use super::recipe::Recipe;
use super::settings::{Settings, Shape};
use crate::engine::Address;
use crate::env::ServerNode;
use crate::process::Supervisor;

/// PostgreSQL's parallel queries need more than the engine's 64 MiB.
const SHARED_MEMORY: i64 = 1 << 30;

pub struct Launcher {
    pub(super) docker: Docker,
    pub(super) supervisor: Arc<Supervisor>,
    pub settings: Arc<Settings>,
    publishing: Publishing,
    pub(super) labels: Labels,
    pub network: Network,
    /// Each published port: its address on the private network, and from here.
    published: Mutex<Vec<(Address, Address)>>,
}

impl Launcher {
    pub async fn new(docker: Docker, settings: &Arc<Settings>, supervisor: &Arc<Supervisor>) -> Result<Self> {
        let (publishing, labels) = (Publishing::find(settings)?, leftovers::enrol(supervisor)?);
        let network = Network::create(&docker, format!("cdcbench-{}", supervisor.run_id()), &labels).await?;
        let (supervisor, settings) = (supervisor.clone(), settings.clone());
        Ok(Self {
            docker,
            supervisor,
            settings,
            publishing,
            labels,
            network,
            published: Mutex::default(),
        })
    }

    /// Where an address of the private network is reached from here.
    pub fn outside(&self, inside: &Address) -> Address {
        self.published
            .lock()
            .iter()
            .find(|pair| pair.0 == *inside)
            .map_or(inside, |pair| &pair.1)
            .clone()
    }

    pub fn inside(&self, outside: &Address) -> Address {
        self.published
            .lock()
            .iter()
            .find(|pair| pair.1 == *outside)
            .map_or(outside, |pair| &pair.0)
            .clone()
    }

    /// Starts `node` at `address`, without waiting for it to serve.
    pub async fn launch(&self, node: &str, address: Ipv4Addr, recipe: Recipe) -> Result<Arc<Container>> {
        let shape = self.settings.shape(recipe.kind);
        let image = docker::obtain(&self.docker, &shape.image).await?;
        let name = format!("{}-{node}", self.network.name);
        let host = HostConfig {
            port_bindings: Some(self.publish(address, &recipe.ports)?),
            mounts: Some(self.volumes(&name, &image)),
            volumes_from: recipe.volumes_from.clone().map(|other| vec![other]),
            ..limits(&shape)
        };
        let exposed = |image: GenericImage, &port: &u16| image.with_exposed_port(ContainerPort::Tcp(port));
        let mut request = (recipe
            .ports
            .iter()
            .fold(GenericImage::from(shape.image.clone()), exposed))
        .with_entrypoint("sh")
        .with_cmd(command(address, &recipe, image))
        .with_container_name(&name)
        .with_network(&self.network.name)
        .with_labels(self.labels.clone())
        .with_host_config_modifier(move |config| {
            *config = HostConfig {
                network_mode: config.network_mode.take(),
                ..host.clone()
            };
        });
        for (variable, value) in recipe.variables {
            request = request.with_env_var(variable, value);
        }
        for (path, text) in recipe.files {
            request = request.with_copy_to(path, text.to_owned());
        }
        let started = request
            .start()
            .await
            .with_context(|| format!("cannot start {node} from {}", shape.image))?;
        // Dropping it would remove the container. That is left to the ledger, which does it after a kill too.
        std::mem::forget(started);

        let container = Container::adopt(&self.docker, name, self.supervisor.logs().join(format!("{node}.log")))?;
        let fixed = self.network.fix(&container.name, address).await;
        if let Some(log) = container.read_exit_log().await {
            bail!("{node} ended while starting; its log ends:\n{log}");
        }
        fixed.with_context(|| format!("cannot give {node} the address {address}"))?;
        Ok(Arc::new(container))
    }

    /// Where a container's port will be reached from here. Ports that the engine chose would change at every start.
    pub fn reserve_published_port(&self, address: Ipv4Addr, port: u16) -> Result<Address> {
        let inside = Address::from(SocketAddr::from((address, port)));
        let mut published = self.published.lock();
        if let Some((_, outside)) = published.iter().find(|pair| pair.0 == inside) {
            return Ok(outside.clone());
        }
        let outside = Address {
            host: self.publishing.host.clone(),
            port: self.supervisor.free_address()?.port(),
        };
        published.push((inside, outside.clone()));
        Ok(outside)
    }

    fn publish(&self, address: Ipv4Addr, ports: &[u16]) -> Result<HashMap<String, Option<Vec<PortBinding>>>> {
        let mut bindings = HashMap::new();
        for &port in ports {
            let host_ip = Some(self.publishing.interface.to_string());
            let host_port = Some(self.reserve_published_port(address, port)?.port.to_string());
            bindings.insert(format!("{port}/tcp"), Some(vec![PortBinding { host_ip, host_port }]));
        }
        Ok(bindings)
    }

    /// The volumes that the image declares, which the engine would make without labels.
    fn volumes(&self, container: &str, image: &ImageConfig) -> Vec<Mount> {
        let volume = |(index, path): (usize, &String)| Mount {
            typ: Some(MountType::VOLUME),
            source: Some(format!("{container}-{index}")),
            target: Some(path.clone()),
            volume_options: Some(MountVolumeOptions {
                labels: Some(self.labels.clone()),
                ..Default::default()
            }),
            ..Default::default()
        };
        image.volumes.iter().flatten().enumerate().map(volume).collect()
    }
}

fn limits(shape: &Shape) -> HostConfig {
    let memory = Some(shape.memory_bytes as i64);
    let nano_cpus = shape.cpus.map(|cpus| (cpus * 1e9) as i64);
    // Memory and swap together, so no swap.
    HostConfig {
        memory,
        memory_swap: memory,
        nano_cpus,
        shm_size: Some(SHARED_MEMORY),
        ..Default::default()
    }
}

/// The arguments of `sh`. testcontainers cannot fix an address, so the image's entry point waits until that is done.
fn command(address: Ipv4Addr, recipe: &Recipe, image: ImageConfig) -> Vec<String> {
    // The default route is set last. Status 1 is "not yet"; any other ends the container.
    let connected = format!("grep -qwF {address} /proc/net/fib_trie && grep -qE '^[a-z0-9]+.0{{8}}' /proc/net/route");
    let wait = format!("until {connected}; do [ $? = 1 ]; sleep 0.1; done");
    let script = format!("{wait}\n{}\nexec \"$@\"", recipe.prelude.join("\n"));
    let arguments = if recipe.arguments.is_empty() {
        image.cmd.unwrap_or_default()
    } else {
        recipe.arguments.clone()
    };
    [
        vec!["-ec".into(), script, "sh".into()],
        image.entrypoint.unwrap_or_default(),
        arguments,
    ]
    .concat()
}
