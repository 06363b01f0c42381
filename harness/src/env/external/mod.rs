//! The user's own servers. A run adds uniquely named databases and accounts to them, and touches nothing else.

mod access;
mod commanded;
mod file;
mod kafka;
mod kafka_entry;
pub mod leftovers;
mod marker;
mod run_lock;
mod s3_entry;
mod tls;
pub mod unclaimed;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::kafka::{KafkaRequest, KafkaServers};
use super::provider::{DorisNode, Provider, Resizing, SourceNode};
use super::s3::S3Server;
use super::{AccountPolicy, Cluster, Request, Role};
use crate::engine::{Account, Address, DorisTls, Engine, Server};
use crate::input::BadInput;
use crate::process::{Entry, Supervisor};
use commanded::{Commanded, Shell};
pub use file::EnvironmentFile;

const JOIN_WITHIN: Duration = Duration::from_secs(1800);

pub struct External {
    file: Arc<EnvironmentFile>,
    supervisor: Arc<Supervisor>,
    shell: Shell,
    /// How many FEs and BEs the cluster had before the run.
    found: [usize; 2],
    /// The members that the run has been given and has not removed.
    given: Mutex<Vec<(Role, Address)>>,
    account_policy: AccountPolicy,
    _run_locks: Vec<AbortOnDropHandle<()>>,
}

/// Takes the run's lock on each source, records the command that cleans up, and then creates the run's markers.
async fn claim_servers(
    file: &EnvironmentFile,
    supervisor: &Supervisor,
    request: &Request,
) -> Result<Vec<AbortOnDropHandle<()>>> {
    let run_id = supervisor.run_id();
    let servers = file.list_servers(request);
    let mut run_locks = Vec::new();
    for server in &servers {
        let address = &server.address;
        let abandoned = leftovers::abandoned_runs(server)
            .await
            .with_context(|| format!("cannot use {address}"))?;
        if !abandoned.is_empty() {
            let names = abandoned.join(", ");
            let path = file.path.display();
            tracing::warn!("earlier runs left {names} on {address}; `cdcbench clean --env {path}` removes them");
        }
        run_locks.push(run_lock::hold_run_lock(server.clone(), run_id).await?);
    }

    let binary = supervisor
        .binary()
        .to_str()
        .context("the program's path is not UTF-8")?;
    let path = file.path.to_str().context("the environment file's path is not UTF-8")?;
    let command = [binary, "clean", "--env", path, "--run", run_id];
    supervisor
        .ledger()
        .record(&Entry::Cleanup(command.map(str::to_owned).into()))?;

    for server in &servers {
        marker::create_marker(&mut server.connect(None).await?, run_id).await?;
    }
    marker::create_marker(&mut file.doris().connect().await?, run_id).await?;
    Ok(run_locks)
}

impl External {
    pub async fn start(file: &Arc<EnvironmentFile>, supervisor: &Arc<Supervisor>, request: &Request) -> Result<Self> {
        let account_policy = file.choose_accounts(request).await?;
        let run_locks = claim_servers(file, supervisor, request).await?;

        let shell = Shell::new(supervisor, file.path.parent().context("a file has a folder")?);
        let mut this = Self {
            file: file.clone(),
            supervisor: supervisor.clone(),
            shell,
            found: [0; 2],
            given: Mutex::default(),
            account_policy,
            _run_locks: run_locks,
        };
        for (role, wanted) in [
            (Role::Frontend, request.cluster.frontends),
            (Role::Backend, request.cluster.backends),
        ] {
            let found = role.members_of(&file.doris()).await?.len();
            this.found[usize::from(role == Role::Backend)] = found;
            if wanted.is_some_and(|wanted| wanted.get() as usize != found) && file.commands(role)[0].scale.is_none() {
                let key = if role == Role::Backend { "backends" } else { "frontends" };
                let remedy = format!("give a `scale` command, or `--set cluster.{key}={found}`");
                return Err(BadInput(format!(
                    "{}: the scenario wants another number of {key} than {found}; {remedy}",
                    file.name()
                ))
                .into());
            }
        }
        Ok(this)
    }

    async fn scale(&self, role: Role, count: usize) -> Result<()> {
        let command = self.file.commands(role)[0]
            .scale
            .as_deref()
            .context("the environment file has no `scale` command")?;
        self.shell.at_the_end(
            command,
            &[("COUNT", self.found[usize::from(role == Role::Backend)].to_string())],
        )?;
        self.shell.run(command, &[("COUNT", count.to_string())]).await
    }

    /// The next member that the run does not have yet. If there is none, the cluster grows by one.
    async fn next(&self, role: Role) -> Result<DorisNode> {
        let index = self.given.lock().iter().filter(|(kind, _)| *kind == role).count();
        if role.members_of(&self.file.doris()).await?.len() <= index {
            self.scale(role, index + 1).await?;
        }
        let deadline = tokio::time::Instant::now() + JOIN_WITHIN;
        while tokio::time::Instant::now() < deadline {
            let mut listed = role
                .members_of(&self.file.doris())
                .await
                .unwrap_or_default()
                .into_iter();
            let fresh = listed.find(|(address, _)| !self.given.lock().contains(&(role, address.clone())));
            // A BE's HTTP port is unknown until its first heartbeat.
            if let Some((port, registered)) =
                fresh.and_then(|(address, row)| Some((row.get("HttpPort")?.parse().ok()?, address)))
            {
                self.given.lock().push((role, registered.clone()));
                return Ok(self.member(
                    role,
                    index,
                    Address {
                        port,
                        ..registered.clone()
                    },
                    registered,
                ));
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
        bail!("no new node joined the cluster within {JOIN_WITHIN:?} of the `scale` command")
    }

    fn member(&self, role: Role, index: usize, own_http: Address, registered: Address) -> DorisNode {
        let node = Arc::new(Commanded::new(
            &self.shell,
            self.file.commands(role)[0],
            index,
            &registered.host,
        ));
        if role == Role::Backend {
            return DorisNode {
                registered,
                http: self.reach(&own_http),
                query: None,
                node,
            };
        }
        let entry = &self.file.doris.frontends[index % self.file.doris.frontends.len()];
        DorisNode {
            registered,
            http: entry.http.get_address(),
            query: Some(entry.query.clone()),
            node,
        }
    }
}

#[async_trait]
impl Provider for External {
    async fn source(&self, engine: Engine, index: usize) -> Result<SourceNode> {
        let entry = self
            .file
            .sources_of(engine)
            .nth(index)
            .context("the file lists no such source")?;
        let node = Arc::new(Commanded::new(&self.shell, &entry.commands, 0, &entry.address.host));
        Ok(SourceNode {
            server: entry.server(),
            node,
        })
    }

    async fn replica(&self, primary: &Server) -> Result<SourceNode> {
        let entry = self
            .file
            .sources_of(primary.engine)
            .next()
            .context("the file lists no such source")?;
        let address = entry.replica.clone().context("the source has no `replica`")?;
        let node = Arc::new(Commanded::new(&self.shell, &entry.commands, 1, &address.host));
        Ok(SourceNode {
            server: Server {
                address,
                ..primary.clone()
            },
            node,
        })
    }

    async fn frontend(&self, _number: u32) -> Result<DorisNode> {
        self.next(Role::Frontend).await
    }

    async fn backend(&self, _number: u32) -> Result<DorisNode> {
        self.next(Role::Backend).await
    }

    async fn start_kafka(&self, request: KafkaRequest, cluster: &Cluster) -> Result<KafkaServers> {
        let kafka = self.file.kafka.as_ref().zip(self.file.get_kafka_endpoints());
        let (entry, endpoints) = kafka.context("the file has no `kafka`")?;
        endpoints
            .connect_to_servers(entry, &self.shell, &self.supervisor, request, cluster)
            .await
    }

    async fn start_s3(&self) -> Result<S3Server> {
        Ok(S3Server {
            bucket: self.file.get_s3_bucket().context("the file has no `s3`")?.clone(),
            _process: None,
        })
    }

    fn doris_account(&self) -> Account {
        self.file.doris().account
    }

    fn get_account_policy(&self) -> Option<&AccountPolicy> {
        Some(&self.account_policy)
    }

    fn get_doris_tls(&self) -> DorisTls {
        self.file.doris().tls
    }

    fn reach(&self, advertised: &Address) -> Address {
        self.file.doris.reach.get(advertised).unwrap_or(advertised).clone()
    }

    fn redirects_are_reachable(&self) -> bool {
        self.file.doris.reach.is_empty() && !self.file.doris.plain_backends
    }

    fn existing(&self) -> Option<&dyn Resizing> {
        Some(self)
    }
}

#[async_trait]
impl Resizing for External {
    fn found(&self, role: Role) -> usize {
        self.found[usize::from(role == Role::Backend)]
    }

    async fn shrink(&self, role: Role, newest: &DorisNode) -> Result<()> {
        self.given
            .lock()
            .retain(|given| *given != (role, newest.registered.clone()));
        let count = self.given.lock().iter().filter(|(kind, _)| *kind == role).count();
        self.scale(role, count).await
    }
}
