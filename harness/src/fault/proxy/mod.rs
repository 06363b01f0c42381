//! In-process TCP proxies on the pipeline's links to the source, to Kafka and to Doris.

mod breakpoint;
mod doris;
mod http;
mod kafka;
mod link;
mod log_stream;
mod query_port;
mod rewrite;
mod source;
mod statement;
mod tamper;

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, ToSocketAddrs};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

pub(super) use breakpoint::{Breakpoint, PausedConnection};
pub(super) use doris::LateLoad;
use kafka::BrokerLink;
pub(super) use link::{DisconnectMode, Impairment, Link};
pub use tamper::{Load, Tamper, Tampered};

use crate::database::Protocol;
use crate::engine::{Address, Engine, Frontend};
use crate::env::kafka::ProxiedListener;

const CHUNK_BYTES: usize = 64 << 10;

/// What the proxies stand in front of.
pub struct Upstreams {
    pub engine: Engine,
    /// As the harness reaches it.
    pub source: Address,
    /// As the harness reaches them.
    pub frontends: Vec<Frontend>,
    pub broker_listeners: Vec<ProxiedListener>,
    /// An address of this host that the pipeline can reach.
    pub listen: IpAddr,
    /// From an address that Doris announces to the one at which the harness reaches that node.
    pub reach: Box<dyn Fn(Address) -> Address + Send + Sync>,
    pub tamper: Option<Tamper>,
}

impl Upstreams {
    /// For a pipeline on this host, and a Doris whose announced addresses can be reached.
    pub fn new(engine: Engine, source: Address, frontends: Vec<Frontend>) -> Self {
        let (listen, reach) = (Ipv4Addr::LOCALHOST.into(), Box::new(std::convert::identity));
        Self {
            engine,
            source,
            frontends,
            broker_listeners: Vec::new(),
            listen,
            reach,
            tamper: None,
        }
    }
}

/// The running proxies. Dropping this closes every port and connection.
pub struct Links {
    pub(super) proxy: Arc<Proxy>,
    source: Address,
    frontends: Vec<Frontend>,
    _stop: DropGuard,
}

impl Links {
    pub fn start(upstreams: Upstreams) -> io::Result<Self> {
        let stop = CancellationToken::new();
        let create_broker_link = |listener: &ProxiedListener| BrokerLink {
            listener: listener.clone(),
            link: Link::default(),
        };
        let proxy = Arc::new(Proxy {
            source: Link::default(),
            doris: Link::default(),
            broker_links: upstreams.broker_listeners.iter().map(create_broker_link).collect(),
            breakpoints: Breakpoints::default(),
            committed: watch::Sender::default(),
            loads_begun: AtomicU64::new(0),
            source_encrypted: AtomicBool::new(false),
            query_port_encrypted: AtomicBool::new(false),
            protocol: upstreams.engine.get_dialect().protocol,
            routes: Mutex::new(Routes {
                source: upstreams.source.clone(),
                doris: HashMap::new(),
                added: Vec::new(),
            }),
            upstreams,
            stop: stop.clone(),
        });
        let _stop = stop.drop_guard();
        let source = proxy.listen(Destination::Source)?;
        for (index, listener) in proxy.upstreams.broker_listeners.iter().enumerate() {
            let Address { host, port } = &listener.advertised;
            proxy.listen_at((host.as_str(), *port), Destination::Broker(index))?;
        }
        let mut frontends = Vec::new();
        for Frontend { query, http } in proxy.upstreams.frontends.clone() {
            frontends.push(Frontend {
                query: proxy.listen(Destination::QueryPort(query))?,
                http: proxy.front(http)?,
            });
        }
        Ok(Self {
            proxy,
            source,
            frontends,
            _stop,
        })
    }

    /// Where the pipeline finds the source. It stays the same through a failover.
    pub fn source(&self) -> &Address {
        &self.source
    }

    /// Where the pipeline finds the FEs.
    pub fn frontends(&self) -> &[Frontend] {
        &self.frontends
    }

    /// Where a pipeline that loads straight into BEs finds the one that the harness reaches at `http`.
    pub fn backend(&self, http: Address) -> io::Result<Address> {
        self.proxy.front(http)
    }
}

/// The points at which a fault can wait for the pipeline.
#[derive(Default)]
pub(super) struct Breakpoints {
    /// The pipeline has been sent a row change, and not yet its commit.
    pub mid_transaction: Breakpoint<PausedConnection>,
    /// A load is about to reach a BE, and is not the first.
    pub later_load: Breakpoint<PausedConnection>,
    /// A load has committed, and the pipeline has not been told.
    pub load_reply: Breakpoint<PausedConnection>,
    /// Doris has answered a schema change, and the pipeline has not been told.
    pub ddl_reply: Breakpoint<PausedConnection>,
    /// The pipeline has sent a load's body, and the BE has none of it.
    pub load_body: Breakpoint<LateLoad>,
}

struct Routes {
    source: Address,
    /// The port that stands for each Doris node.
    doris: HashMap<Address, Address>,
    /// FEs that joined after the pipeline was given its addresses.
    added: Vec<Frontend>,
}

#[derive(Clone)]
enum Destination {
    Source,
    /// An FE's HTTP port.
    Frontend(Address),
    /// An FE's MySQL port.
    QueryPort(Address),
    Backend(Address),
    /// An index into [`Proxy::broker_links`].
    Broker(usize),
}

pub(super) struct Proxy {
    pub source: Link,
    pub doris: Link,
    pub broker_links: Vec<BrokerLink>,
    pub breakpoints: Breakpoints,
    /// Loads that BEs have reported committed, by the path that names their table.
    pub committed: watch::Sender<HashMap<String, u64>>,
    loads_begun: AtomicU64,
    source_encrypted: AtomicBool,
    query_port_encrypted: AtomicBool,
    protocol: Protocol,
    routes: Mutex<Routes>,
    upstreams: Upstreams,
    stop: CancellationToken,
}

impl Proxy {
    /// False once the pipeline has used TLS to the source.
    pub fn sees_transactions(&self) -> bool {
        !self.source_encrypted.load(Ordering::Relaxed)
    }

    /// False once the pipeline has used TLS to Doris's MySQL port.
    pub fn sees_statements(&self) -> bool {
        !self.query_port_encrypted.load(Ordering::Relaxed)
    }

    /// Sends new source connections to another server.
    pub fn repoint_source(&self, server: Address) {
        self.routes.lock().source = server;
    }

    /// Gives a new FE its share of new connections, as a load balancer would. A running pipeline cannot be told of it.
    pub fn add_frontend(&self, frontend: Frontend) {
        self.routes.lock().added.push(frontend);
    }

    pub fn remove_frontend(&self, frontend: &Frontend) {
        self.routes.lock().added.retain(|added| added.http != frontend.http);
    }

    /// The port that stands for a Doris node, opened when it is first needed.
    fn front(self: &Arc<Self>, node: Address) -> io::Result<Address> {
        let mut routes = self.routes.lock();
        if let Some(front) = routes.doris.get(&node) {
            return Ok(front.clone());
        }
        let is_frontend = self
            .upstreams
            .frontends
            .iter()
            .chain(&routes.added)
            .any(|frontend| frontend.http == node);
        let destination = if is_frontend {
            Destination::Frontend
        } else {
            Destination::Backend
        };
        let front = self.listen(destination(node.clone()))?;
        routes.doris.insert(node, front.clone());
        Ok(front)
    }

    fn listen(self: &Arc<Self>, destination: Destination) -> io::Result<Address> {
        self.listen_at((self.upstreams.listen, 0), destination)
    }

    fn listen_at(self: &Arc<Self>, address: impl ToSocketAddrs, destination: Destination) -> io::Result<Address> {
        let listener = std::net::TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?.into();
        self.spawn(Arc::clone(self).accept(TcpListener::from_std(listener)?, destination));
        Ok(address)
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(task));
    }

    async fn accept(self: Arc<Self>, listener: TcpListener, destination: Destination) {
        for turn in 0..=usize::MAX {
            match listener.accept().await {
                Ok((client, _)) => self.spawn(Arc::clone(&self).serve(client, destination.clone(), turn)),
                Err(error) => {
                    tracing::warn!("the proxy cannot accept a connection: {error}");
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
            }
        }
    }

    async fn serve(self: Arc<Self>, mut client: TcpStream, destination: Destination, turn: usize) {
        let link = match destination {
            Destination::Source => &self.source,
            Destination::Frontend(_) | Destination::QueryPort(_) | Destination::Backend(_) => &self.doris,
            Destination::Broker(index) => &self.broker_links[index].link,
        };
        let mut disconnect_requests = link.join();
        let relay = async {
            link.passable().await;
            let outcome = self.relay(&mut client, &destination, turn).await;
            link.passable().await;
            outcome
        };
        // A disconnect has priority, so that a connection paused at a breakpoint sends nothing more.
        let disconnect_mode = tokio::select! {
            biased;
            mode = disconnect_requests.recv() => Some(mode.unwrap_or(DisconnectMode::Reset)),
            outcome = relay => outcome.err().map(|_| DisconnectMode::Reset),
        };
        drop(disconnect_requests);
        match disconnect_mode {
            Some(DisconnectMode::Reset) => drop(client.set_zero_linger()),
            Some(DisconnectMode::Strand) => drop(tokio::io::copy(&mut client, &mut tokio::io::sink()).await),
            None => {}
        }
    }

    async fn relay(self: &Arc<Self>, client: &mut TcpStream, to: &Destination, turn: usize) -> io::Result<()> {
        client.set_nodelay(true)?;
        match to {
            Destination::Source => {
                let server = self.routes.lock().source.clone();
                source::relay(self, client, &mut connect(&server).await?).await
            }
            Destination::Frontend(own) => {
                // A port that a redirect named stands for that FE alone.
                let is_balanced = self.upstreams.frontends.iter().any(|frontend| frontend.http == *own);
                let added = self.select_added_frontend(turn).filter(|_| is_balanced);
                doris::relay(self, client, added.as_ref().map_or(own, |added| &added.http), false).await
            }
            Destination::QueryPort(own) => {
                let added = self.select_added_frontend(turn);
                let mut server = connect(added.as_ref().map_or(own, |added| &added.query)).await?;
                query_port::relay(self, client, &mut server).await
            }
            Destination::Backend(backend) => doris::relay(self, client, backend, true).await,
            Destination::Broker(index) => self.broker_links[*index].relay(client).await,
        }
    }

    /// A port's connections go in turn to each added FE, and then, with `None`, to its own.
    fn select_added_frontend(&self, turn: usize) -> Option<Frontend> {
        let added = &self.routes.lock().added;
        added.get(turn % (added.len() + 1)).cloned()
    }

    fn is_first_load(&self) -> bool {
        self.loads_begun.fetch_add(1, Ordering::Relaxed) == 0
    }
}

async fn connect(server: &Address) -> io::Result<TcpStream> {
    let stream = TcpStream::connect((server.host.as_str(), server.port)).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

#[cfg(test)]
mod tests;
