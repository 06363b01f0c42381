//! Which FEs and BEs belong to the cluster, which are running, and who is master.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use crate::error::{Outcome, doris_error, require};
use crate::rpc::{NodeName, Process, Role};
use crate::sql::{FrontendRole, SystemChange};
use crate::value::time;

/// Several missed heartbeats: the process is taken to be paused.
const SILENT_AFTER: Duration = Duration::from_millis(500);

pub struct Cluster {
    dead_after: Duration,
    processes: HashMap<(Role, NodeName), Presence>,
    pub frontends: Vec<(NodeName, FrontendRole)>,
    pub backends: Vec<Backend>,
    pub master: Option<NodeName>,
    next_backend_id: u64,
    turn: usize,
}

pub struct Presence {
    pub process: Process,
    pub started: String,
    life: u64,
    last_heard: Instant,
    running: bool,
}

pub struct Backend {
    pub id: u64,
    pub name: NodeName,
    pub decommissioned: bool,
}

pub enum Leadership {
    Answering,
    Silent,
    Lost,
}

impl Cluster {
    pub fn new(dead_after: Duration) -> Self {
        let frontends = Vec::new();
        let backends = Vec::new();
        Self {
            dead_after,
            processes: HashMap::new(),
            frontends,
            backends,
            master: None,
            next_backend_id: 10_001,
            turn: 0,
        }
    }

    /// Notes a process that has started. Returns whether it is the master, starting afresh.
    pub fn join(&mut self, process: Process, life: u64) -> bool {
        let presence = Presence {
            process,
            started: time::now(),
            life,
            last_heard: Instant::now(),
            running: true,
        };
        self.processes.insert((process.role, process.name), presence);
        if process.role == Role::Frontend && self.master.is_none() {
            self.frontends.push((process.name, FrontendRole::Follower));
            self.master = Some(process.name);
        }
        process.role == Role::Frontend && self.master == Some(process.name)
    }

    pub fn heard(&mut self, process: &Process, life: u64, running: bool) {
        if let Some(presence) = self
            .processes
            .get_mut(&(process.role, process.name))
            .filter(|known| known.life == life)
        {
            presence.running = running;
            presence.last_heard = Instant::now();
        }
    }

    pub fn presence(&self, role: Role, name: NodeName) -> Option<&Presence> {
        self.processes.get(&(role, name))
    }

    pub fn http_address(&self, role: Role, name: NodeName) -> Option<SocketAddr> {
        self.presence(role, name)
            .map(|presence| SocketAddr::new(name.ip(), presence.process.http_port))
    }

    /// The scheme of the node that listens for HTTP at `address`.
    pub fn get_http_scheme(&self, address: SocketAddr) -> &'static str {
        let serves_https = self.processes.values().any(|Presence { process, .. }| {
            process.serves_https && SocketAddr::new(process.name.ip(), process.http_port) == address
        });
        if serves_https { "https" } else { "http" }
    }

    /// As the master believes: a killed node stays alive until it has missed a heartbeat.
    pub fn is_alive(&self, role: Role, name: NodeName) -> bool {
        self.presence(role, name)
            .is_some_and(|presence| presence.last_heard.elapsed() < self.dead_after)
    }

    fn is_reachable(&self, role: Role, name: NodeName) -> bool {
        self.presence(role, name)
            .is_some_and(|presence| presence.running && presence.last_heard.elapsed() < self.dead_after)
    }

    /// Whether the BE's process is neither killed nor paused, whatever the master believes.
    pub fn is_backend_responsive(&self, name: NodeName) -> bool {
        self.presence(Role::Backend, name)
            .is_some_and(|presence| presence.running && presence.last_heard.elapsed() <= SILENT_AFTER)
    }

    pub fn backend(&self, name: NodeName) -> Option<&Backend> {
        self.backends.iter().find(|backend| backend.name == name)
    }

    pub fn has_frontend(&self, name: NodeName) -> bool {
        self.frontends.iter().any(|(member, _)| *member == name)
    }

    /// The BEs whose replicas can be read and written now.
    pub fn reachable_backends(&self) -> Vec<u64> {
        self.backends
            .iter()
            .filter(|backend| self.is_reachable(Role::Backend, backend.name))
            .map(|backend| backend.id)
            .collect()
    }

    /// The BEs that may be given new replicas and loads.
    pub fn available_backends(&self) -> Vec<&Backend> {
        self.backends
            .iter()
            .filter(|backend| !backend.decommissioned && self.is_alive(Role::Backend, backend.name))
            .collect()
    }

    pub fn next_coordinator(&mut self) -> Option<SocketAddr> {
        self.turn += 1;
        let available = self.available_backends();
        self.http_address(
            Role::Backend,
            available.get(self.turn.checked_rem(available.len())?)?.name,
        )
    }

    /// Followers that have ever run. One that was added but has not started has no vote yet.
    fn voters(&self) -> impl Iterator<Item = NodeName> {
        let followers = self
            .frontends
            .iter()
            .filter(|(_, role)| *role == FrontendRole::Follower);
        followers
            .map(|(name, _)| *name)
            .filter(|name| self.presence(Role::Frontend, *name).is_some())
    }

    fn has_quorum(&self) -> bool {
        self.voters()
            .filter(|name| self.is_reachable(Role::Frontend, *name))
            .count()
            * 2
            > self.voters().count()
    }

    pub fn leadership(&self) -> Leadership {
        match self.master.and_then(|master| self.presence(Role::Frontend, master)) {
            Some(master) if master.running && master.last_heard.elapsed() > SILENT_AFTER => Leadership::Silent,
            Some(master) if master.running && self.has_quorum() => Leadership::Answering,
            _ => Leadership::Lost,
        }
    }

    /// Replaces a dead master if a majority of followers can. Returns whether it did.
    pub fn elect(&mut self) -> bool {
        let due = self.master.is_some_and(|master| !self.is_alive(Role::Frontend, master)) && self.has_quorum();
        if due {
            let elected = self.voters().find(|name| self.is_reachable(Role::Frontend, *name));
            self.master = elected.or(self.master);
        }
        due
    }

    pub fn change(&mut self, change: SystemChange, name: NodeName) -> Outcome<()> {
        let backend = self.backends.iter().position(|backend| backend.name == name);
        let known = backend.ok_or_else(|| doris_error!("Backend does not exist[{name}]"));
        match change {
            SystemChange::AddBackend => {
                require!(backend.is_none(), "Same backend already exists[{name}]");
                self.backends.push(Backend {
                    id: self.next_backend_id,
                    name,
                    decommissioned: false,
                });
                self.next_backend_id += 1;
            }
            SystemChange::DecommissionBackend => self.backends[known?].decommissioned = true,
            SystemChange::DropBackend => _ = self.backends.remove(known?),
            SystemChange::AddFrontend(role) => {
                require!(!self.has_frontend(name), "frontend already exists {name}");
                self.frontends.push((name, role));
            }
            SystemChange::DropFrontend(role) => {
                require!(self.master != Some(name), "can not drop current master node.");
                require!(
                    self.frontends.contains(&(name, role)),
                    "frontend does not exist[{name}] as {role:?}"
                );
                self.frontends.retain(|(member, _)| *member != name);
            }
        }
        Ok(())
    }
}
