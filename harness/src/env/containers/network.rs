//! A run's private network. Doris knows its nodes by literal address, so each container's is fixed.

use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result, ensure};
use testcontainers::bollard::Docker;
use testcontainers::bollard::models::{
    EndpointIpamConfig, EndpointSettings, Ipam, IpamConfig, NetworkConnectRequest, NetworkCreateRequest,
    NetworkDisconnectRequest,
};

use super::leftovers::Labels;

const ATTEMPTS: usize = 5;
/// Fixed addresses are the hosts below this one. The engine hands out the rest.
const FIRST_DYNAMIC: u32 = 128;

pub struct Network {
    docker: Docker,
    pub name: String,
    /// Of a /24, which is what the Doris images assume.
    base: u32,
    next_host: AtomicU32,
}

impl Network {
    pub async fn create(docker: &Docker, name: String, labels: &Labels) -> Result<Self> {
        let request = NetworkCreateRequest {
            name: name.clone(),
            labels: Some(labels.clone()),
            ..Default::default()
        };
        let mut attempt = 1;
        loop {
            let base = free_subnet(docker, &request)
                .await
                .context("cannot create a Docker network")?;
            let host = |number: u32| Ipv4Addr::from(base + number);
            let addresses = IpamConfig {
                subnet: Some(format!("{}/24", host(0))),
                gateway: Some(host(1).to_string()),
                ip_range: Some(format!("{}/25", host(FIRST_DYNAMIC))),
                auxiliary_addresses: None,
            };
            let ipam = Some(Ipam {
                config: Some(vec![addresses]),
                ..Default::default()
            });
            match docker
                .create_network(NetworkCreateRequest {
                    ipam,
                    ..request.clone()
                })
                .await
            {
                Ok(_) => {
                    return Ok(Self {
                        docker: docker.clone(),
                        name,
                        base,
                        next_host: AtomicU32::new(2),
                    });
                }
                // Another run may have taken the subnet in between.
                Err(_) if attempt < ATTEMPTS => attempt += 1,
                Err(error) => return Err(error).context("cannot create a Docker network"),
            }
        }
    }

    pub fn next_address(&self) -> Result<Ipv4Addr> {
        let host = self.next_host.fetch_add(1, Ordering::Relaxed);
        ensure!(
            host < FIRST_DYNAMIC,
            "a run can start at most {} containers",
            FIRST_DYNAMIC - 2
        );
        Ok((self.base + host).into())
    }

    /// Gives a container of this network its address, which it then keeps through restarts.
    pub async fn fix(&self, container: &str, address: Ipv4Addr) -> Result<()> {
        let leave = NetworkDisconnectRequest {
            container: container.into(),
            force: None,
        };
        self.docker.disconnect_network(&self.name, leave).await?;
        let ipam_config = Some(EndpointIpamConfig {
            ipv4_address: Some(address.to_string()),
            ..Default::default()
        });
        let endpoint_config = Some(EndpointSettings {
            ipam_config,
            ..Default::default()
        });
        let join = NetworkConnectRequest {
            container: container.into(),
            endpoint_config,
        };
        Ok(self.docker.connect_network(&self.name, join).await?)
    }
}

/// The engine fixes addresses only in a subnet that was asked for, but knows best which are free. So it is left to
/// choose one for a network that is removed again.
async fn free_subnet(docker: &Docker, request: &NetworkCreateRequest) -> Result<u32> {
    docker.create_network(request.clone()).await?;
    let network = docker.inspect_network(&request.name, None).await?;
    docker.remove_network(&request.name).await?;
    let pools = network.ipam.and_then(|ipam| ipam.config).unwrap_or_default();
    let base = pools.iter().find_map(|pool| first_24(pool.subnet.as_deref()?));
    base.context("the engine's `default-address-pools` must give IPv4 subnets of /24 or larger")
}

fn first_24(subnet: &str) -> Option<u32> {
    let (base, bits) = subnet.split_once('/')?;
    (bits.parse::<u8>().ok()? <= 24).then_some(base.parse::<Ipv4Addr>().ok()?.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_ipv4_subnet_with_room_for_a_24_is_used() {
        assert_eq!(first_24("172.18.0.0/16"), Some(0xAC12_0000));
        assert_eq!(["10.0.0.32/27", "fd00::/8"].map(first_24), [None, None]);
    }
}
