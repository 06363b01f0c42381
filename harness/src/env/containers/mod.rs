//! Servers in containers, from the official images unless the settings name others.

mod container;
pub mod docker;
mod image_files;
mod kafka;
mod launch;
pub mod leftovers;
mod network;
mod recipe;
mod settings;

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use futures_util::future::try_join_all;
use parking_lot::Mutex;

use super::kafka::{KafkaRequest, KafkaServers};
use super::provider::{DorisNode, Provider, SourceNode, new_administrator, source_name};
use super::readiness::await_node;
use super::{Capability, Cluster, Request, Role};
use crate::engine::{Account, Address, Doris, Engine, Frontend, Server};
use crate::input::BadInput;
use crate::process::{Supervisor, Usage};
use container::Container;
use docker::Publishing;
use launch::Launcher;
use recipe::{BE_HEARTBEAT, BE_HTTP, FE_EDIT_LOG, FE_HTTP, FE_QUERY, Recipe};
pub use settings::{Kind, Settings};

const STORE_PORT: u16 = 9000;

pub struct Containers {
    launcher: Launcher,
    request: Request,
    store: Option<Member>,
    frontends: Mutex<Vec<Member>>,
}

#[derive(Clone)]
struct Member {
    address: Ipv4Addr,
    container: Arc<Container>,
}

/// The engine pauses too slowly to give a node its share of every 50 ms, and the target is taken to be Doris.
pub fn can(capability: Capability) -> bool {
    !matches!(capability, Capability::Throttle(_) | Capability::ControlTarget)
}

pub fn check(settings: &Settings, request: &Request) -> Result<(), BadInput> {
    if request.cluster.max_versions.is_some() {
        return Err(BadInput::new(
            "`cluster.max_versions` is a setting of doris-sim; use `--env local`",
        ));
    }
    Publishing::find(settings).map(drop)
}

fn list_kinds(settings: &Settings, request: &Request) -> Vec<Kind> {
    let mut kinds = settings.kinds(&request.sources);
    kinds.extend(request.kafka.map(|_| Kind::Broker));
    kinds
}

fn at(address: Ipv4Addr, port: u16) -> Address {
    SocketAddr::from((address, port)).into()
}

impl Containers {
    pub async fn start(settings: &Arc<Settings>, supervisor: &Arc<Supervisor>, request: &Request) -> Result<Self> {
        let docker = docker::connect().await?;
        let images: Vec<_> = list_kinds(settings, request)
            .into_iter()
            .map(|kind| settings.shape(kind).image)
            .collect();
        try_join_all(images.iter().map(|image| docker::obtain(&docker, image))).await?;

        let launcher = Launcher::new(docker, settings, supervisor).await?;
        let mut store = None;
        if settings.has_store() {
            let (address, mut recipe) = (launcher.network.next_address()?, Recipe::new(Kind::Store, &[]));
            recipe.variables.push(store_variable(address));
            store = Some(Member {
                address,
                container: launcher.launch("doris-sim-store", address, recipe).await?,
            });
        }
        Ok(Self {
            launcher,
            request: request.clone(),
            store,
            frontends: Mutex::default(),
        })
    }

    async fn launch_source(
        &self,
        name: &str,
        engine: Engine,
        account: Account,
        primary: Option<&str>,
    ) -> Result<SourceNode> {
        let recipe = Recipe::source(engine, &account, &self.request.source_settings, primary);
        let (address, port) = (self.launcher.network.next_address()?, recipe.ports[0]);
        let node = self.launcher.launch(name, address, recipe).await?;
        Ok(SourceNode {
            server: Server {
                engine,
                address: self.reach(&at(address, port)),
                account,
                tls: None,
            },
            node,
        })
    }

    async fn launch_doris(&self, name: &str, address: Ipv4Addr, mut recipe: Recipe) -> Result<Arc<Container>> {
        if let Some(store) = &self.store {
            recipe.variables.push(store_variable(store.address));
            // A BE of doris-sim hands the store a load as a file, by its path.
            recipe.volumes_from = Some(store.container.name.clone());
        }
        self.launcher.launch(name, address, recipe).await
    }

    /// The oldest FE that can take in a new node.
    async fn find_helper(&self) -> Result<Member> {
        let frontends = self.frontends.lock().clone();
        for frontend in &frontends {
            if frontend.container.is_active().await? {
                return Ok(frontend.clone());
            }
        }
        frontends.into_iter().next().context("the cluster has no FE")
    }

    fn locate_frontend(&self, address: Ipv4Addr) -> Frontend {
        Frontend {
            query: self.reach(&at(address, FE_QUERY)),
            http: self.reach(&at(address, FE_HTTP)),
        }
    }

    /// Can be repeated after a lost reply.
    async fn register_backend(&self, helper: &Member, backend: &Address) -> Result<()> {
        let doris = Doris {
            frontends: vec![self.locate_frontend(helper.address)],
            backends: Vec::new(),
            account: self.doris_account(),
            tls: self.get_doris_tls(),
        };
        let is_registered = Role::Backend
            .members_of(&doris)
            .await?
            .iter()
            .any(|(address, _)| address == backend);
        if is_registered {
            Ok(())
        } else {
            Role::Backend.alter_system("ADD", backend, &doris).await
        }
    }
}

fn store_variable(store: Ipv4Addr) -> (&'static str, String) {
    ("DORIS_SIM_STORE", at(store, STORE_PORT).to_string())
}

#[async_trait]
impl Provider for Containers {
    async fn source(&self, engine: Engine, index: usize) -> Result<SourceNode> {
        let name = source_name(engine, index);
        let account = new_administrator(engine);
        self.launch_source(&name, engine, account, None).await
    }

    async fn replica(&self, primary: &Server) -> Result<SourceNode> {
        let (name, host) = (
            format!("{}-replica", primary.engine),
            self.between_nodes(&primary.address).host,
        );
        self.launch_source(&name, primary.engine, primary.account.clone(), Some(&host))
            .await
    }

    async fn frontend(&self, number: u32) -> Result<DorisNode> {
        let address = self.launcher.network.next_address()?;
        let helper = if number == 1 {
            None
        } else {
            Some(self.find_helper().await?.address)
        };
        let recipe = Recipe::frontend(&self.launcher.settings.shape(Kind::Frontend), address, helper);
        let node = self.launch_doris(&format!("fe{number}"), address, recipe).await?;
        self.frontends.lock().push(Member {
            address,
            container: node.clone(),
        });
        let Frontend { query, http } = self.locate_frontend(address);
        Ok(DorisNode {
            registered: at(address, FE_EDIT_LOG),
            http,
            query: Some(query),
            node,
        })
    }

    async fn backend(&self, number: u32) -> Result<DorisNode> {
        let name = format!("be{number}");
        let address = self.launcher.network.next_address()?;
        let helper = self.find_helper().await?;
        let registered = at(address, BE_HEARTBEAT);
        // The image looks once whether its BE is registered, and fails if that happens between the look and its own try.
        await_node(&format!("the FE that adds {name}"), &*helper.container, || {
            self.register_backend(&helper, &registered)
        })
        .await?;
        let recipe = Recipe::backend(&self.launcher.settings.shape(Kind::Backend), address, helper.address);
        let node = self.launch_doris(&name, address, recipe).await?;
        let http = self.reach(&at(address, BE_HTTP));
        Ok(DorisNode {
            registered,
            http,
            query: None,
            node,
        })
    }

    async fn start_kafka(&self, request: KafkaRequest, cluster: &Cluster) -> Result<KafkaServers> {
        self.launcher.launch_brokers(request, cluster).await
    }

    fn doris_account(&self) -> Account {
        Account {
            user: "root".into(),
            password: "".into(),
        }
    }

    fn reach(&self, advertised: &Address) -> Address {
        self.launcher.outside(advertised)
    }

    fn between_nodes(&self, reached: &Address) -> Address {
        self.launcher.inside(reached)
    }

    fn redirects_are_reachable(&self) -> bool {
        false
    }

    fn storage_usage(&self) -> Option<Usage> {
        self.store.as_ref().map(|store| store.container.used())
    }

    async fn provide_java(&self) -> Result<()> {
        self.launcher.provide_java().await.map(drop)
    }

    fn settings(&self) -> BTreeMap<String, String> {
        let settings = &self.launcher.settings;
        settings.effective(&list_kinds(settings, &self.request))
    }
}
