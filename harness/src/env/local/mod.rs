//! Private server processes from the installed binaries, with doris-sim as the target.

mod binaries;
mod server;
mod template;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use cdcbench_connection::Scheme;
use doris_sim::Control;

use super::kafka::{KafkaRequest, KafkaServers, start_private_brokers};
use super::provider::{DorisNode, Provider, SourceNode};
use super::s3::{S3Server, start_seaweedfs};
use super::{Cluster, Request, SimTls};
use crate::engine::{Account, DorisTls, Engine, Server};
use crate::process::{Launch, Process, Supervisor, Usage};
pub use binaries::Binaries;
pub(super) use binaries::{find_program, list_program_directories};
pub use server::LocalServer;

impl SimTls {
    fn list_arguments(&self) -> [String; 2] {
        [
            format!("--tls-certificate={}", self.certificate.display()),
            format!("--tls-key={}", self.key.display()),
        ]
    }
}

pub struct Local {
    tls: Option<SimTls>,
    supervisor: Arc<Supervisor>,
    settings: BTreeMap<String, String>,
    store: Process,
    store_address: SocketAddr,
    control: Control,
}

impl Local {
    pub async fn start(supervisor: Arc<Supervisor>, request: &Request) -> Result<Self> {
        let store_address = supervisor.free_address()?;
        let mut launch = Launch::new("doris-sim-store", supervisor.binary())
            .args(["doris-sim", "store", "--listen", &store_address.to_string(), "--dir"])
            .arg(supervisor.scratch("doris-sim")?)
            .env("DORIS_SIM_PASSWORD", "");
        if let Some(limit) = request.cluster.max_versions {
            launch = launch.arg(format!("--max-versions={limit}"));
        }
        let (store, control) = (supervisor.spawn(launch)?, Control::new(store_address));
        store
            .await_ready(Duration::from_secs(60), async || Ok(control.totals().await?))
            .await?;
        Ok(Self {
            tls: request.sim_tls.clone(),
            supervisor,
            settings: request.source_settings.clone(),
            store,
            store_address,
            control,
        })
    }

    /// An FE or BE, still to be given the ports of its kind.
    fn sim_node(&self, kind: &str, number: u32, http: SocketAddr) -> Launch {
        Launch::new(format!("doris-sim-{kind}{number}"), self.supervisor.binary())
            .args(["doris-sim", kind])
            .args([
                format!("--store={}", self.store_address),
                format!("--host={}", http.ip()),
                format!("--http-port={}", http.port()),
            ])
    }
}

#[async_trait]
impl Provider for Local {
    async fn source(&self, engine: Engine, index: usize) -> Result<SourceNode> {
        LocalServer::new(&self.supervisor, engine, index, &self.settings, None)?
            .launch()
            .await
    }

    async fn replica(&self, primary: &Server) -> Result<SourceNode> {
        LocalServer::new(&self.supervisor, primary.engine, 0, &self.settings, Some(primary))?
            .launch()
            .await
    }

    async fn frontend(&self, number: u32) -> Result<DorisNode> {
        let free = || self.supervisor.free_address();
        let (http, query, edit_log) = (free()?, free()?, free()?);
        let ports = [
            format!("--query-port={}", query.port()),
            format!("--edit-log-port={}", edit_log.port()),
        ];
        let tls_arguments = self.tls.iter().flat_map(SimTls::list_arguments);
        let node = Arc::new(
            self.supervisor
                .spawn(self.sim_node("fe", number, http).args(ports).args(tls_arguments))?,
        );
        Ok(DorisNode {
            registered: edit_log.into(),
            http: http.into(),
            query: Some(query.into()),
            node,
        })
    }

    async fn backend(&self, number: u32) -> Result<DorisNode> {
        let (http, heartbeat) = (self.supervisor.free_address()?, self.supervisor.free_address()?);
        let launch = self
            .sim_node("be", number, http)
            .arg(format!("--heartbeat-port={}", heartbeat.port()));
        let tls = self.tls.iter().filter(|tls| tls.backend_scheme == Scheme::Https);
        let node = Arc::new(
            self.supervisor
                .spawn(launch.args(tls.flat_map(SimTls::list_arguments)))?,
        );
        Ok(DorisNode {
            registered: heartbeat.into(),
            http: http.into(),
            query: None,
            node,
        })
    }

    async fn start_kafka(&self, request: KafkaRequest, cluster: &Cluster) -> Result<KafkaServers> {
        start_private_brokers(&self.supervisor, request, cluster).await
    }

    async fn start_s3(&self) -> Result<S3Server> {
        start_seaweedfs(&self.supervisor).await
    }

    fn doris_account(&self) -> Account {
        Account {
            user: "root".into(),
            password: "".into(),
        }
    }

    fn get_doris_tls(&self) -> DorisTls {
        let Some(tls) = &self.tls else {
            return DorisTls::default();
        };
        DorisTls {
            frontend_scheme: Scheme::Https,
            backend_scheme: tls.backend_scheme,
            ..DorisTls::default()
        }
    }

    fn sim(&self) -> Option<&Control> {
        Some(&self.control)
    }

    fn storage_usage(&self) -> Option<Usage> {
        Some(self.store.usage())
    }
}
