//! Connections to the query port of a Doris cluster, which speaks the MySQL protocol.
//!
//! The port comes from `jdbc-url`. Without that option a frontend is asked for it over HTTP, and 9030 is tried if the
//! account may not ask. Behind a proxy or a container's port mapping that port can belong to another server, so each
//! address is compared once with what HTTP says about the cluster.

mod error;
mod identity;
mod listing;
mod result_set;

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use mysql_async::{Conn, OptsBuilder};
use secrecy::SecretString;
use tokio::sync::Mutex;
use tokio::time::timeout;

pub use error::{QueryConnectError, QueryPort, QueryPortOrigin};
use identity::ClusterIdentity;
use listing::NodeLister;
pub use listing::parse_backend_address;
pub use result_set::ResultSet;

use crate::{Address, DorisAddresses, Endpoint, Engine, HttpAddress, TlsError, mysql};

/// Assignments with which a session reads what the master has published, and nothing cached. A release that rejects
/// one of the variables lacks the feature too.
pub const FRESH_READ_SETTINGS: [&str; 5] = [
    "enable_sql_cache = false",
    "enable_query_cache = false",
    "enable_strong_consistency_read = true",
    // With separated storage, a frontend otherwise learns of new versions up to 20 s late.
    "cloud_partition_version_cache_ttl_ms = 0",
    "cloud_table_version_cache_ttl_ms = 0",
];

const LOGIN_TIMEOUT: Duration = Duration::from_secs(4);
/// For the statements that list a cluster's nodes.
const LISTING_TIMEOUT: Duration = Duration::from_secs(10);
const TCP_KEEPALIVE: Duration = Duration::from_secs(30);
const MAX_PACKET_BYTES: usize = 1 << 30;
const WAIT_TIMEOUT_SECONDS: usize = 60;

pub struct QueryConnection {
    pub connection: Conn,
    pub address: Address,
    /// [`QueryConnector::get_generation`] when the connection was opened.
    pub generation: usize,
}

pub struct QueryConnector {
    addresses: DorisAddresses,
    user: String,
    password: SecretString,
    lister: NodeLister,
    generation: AtomicUsize,
    /// The ports that have passed the comparison with the cluster of `fenodes`, by the index of their frontend. It is
    /// locked during a comparison, since a frontend runs only two statements at once over HTTP.
    confirmed_ports: Mutex<HashMap<usize, QueryPort>>,
}

impl QueryConnector {
    /// `addresses` must have at least one frontend.
    pub fn new(addresses: DorisAddresses, user: &str, password: &SecretString) -> Result<Self, TlsError> {
        Ok(Self {
            lister: NodeLister::new(&addresses.http_tls, user, password)?,
            addresses,
            user: user.to_owned(),
            password: password.clone(),
            generation: AtomicUsize::new(0),
            confirmed_ports: Mutex::default(),
        })
    }

    /// The number of failovers so far, which selects the frontend of the next connection.
    pub fn get_generation(&self) -> usize {
        self.generation.load(Relaxed)
    }

    /// Moves to the next frontend. Connections of one `generation` that fail together move once.
    pub fn fail_over(&self, generation: usize) {
        let _ = self
            .generation
            .compare_exchange(generation, generation + 1, Relaxed, Relaxed);
    }

    /// Tries each frontend once, starting with the one that last worked.
    pub async fn connect(&self) -> Result<QueryConnection, QueryConnectError> {
        let mut remaining_count = self.count_frontends();
        let mut unreachable_port = None;
        loop {
            let generation = self.get_generation();
            let error = match self.connect_to_frontend(generation).await {
                Ok(connection) => return Ok(connection),
                Err(error) if error.is_permanent() => return Err(error),
                Err(error) => error,
            };
            self.fail_over(generation);
            remaining_count -= 1;
            if remaining_count == 0 {
                return Err(unreachable_port.unwrap_or(error));
            }
            // This says more than a later frontend that is down.
            if matches!(error, QueryConnectError::Unreachable { .. }) {
                unreachable_port = Some(error);
            }
        }
    }

    fn count_frontends(&self) -> usize {
        match self.addresses.query_addresses.len() {
            0 => self.addresses.frontends.len(),
            count => count,
        }
    }

    async fn connect_to_frontend(&self, generation: usize) -> Result<QueryConnection, QueryConnectError> {
        let index = generation % self.count_frontends();
        let mut confirmed_ports = self.confirmed_ports.lock().await;
        if let Some(port) = confirmed_ports.get(&index).cloned() {
            drop(confirmed_ports);
            return Ok(QueryConnection {
                connection: self.log_in(&port).await?,
                address: port.address,
                generation,
            });
        }
        let (port, identity) = match self.addresses.query_addresses.get(index) {
            Some(address) => {
                let port = QueryPort {
                    address: address.clone(),
                    origin: QueryPortOrigin::JdbcUrl,
                };
                (port, self.fetch_identity().await?)
            }
            None => {
                let has_reached_cluster = !confirmed_ports.is_empty();
                let (port, identity) = self
                    .discover_port(&self.addresses.frontends[index], has_reached_cluster)
                    .await?;
                (port, Some(identity))
            }
        };
        let mut connection = self.log_in(&port).await?;
        let check = identity::check_server(&mut connection, &port, identity.as_ref());
        timeout(LISTING_TIMEOUT, check)
            .await
            .map_err(|_| port.describe_timeout(LISTING_TIMEOUT))??;
        confirmed_ports.insert(index, port.clone());
        Ok(QueryConnection {
            connection,
            address: port.address,
            generation,
        })
    }

    /// The host is that of `frontend`, since the one that Doris lists is often unreachable from outside the cluster.
    async fn discover_port(
        &self,
        frontend: &HttpAddress,
        has_reached_cluster: bool,
    ) -> Result<(QueryPort, ClusterIdentity), QueryConnectError> {
        let build_port = |port, origin| QueryPort {
            address: Address {
                host: frontend.address.host.clone(),
                port,
            },
            origin,
        };
        if let Some(listing) = self.lister.list_frontends(frontend).await?
            && let Some(port) = listing::find_query_port(&listing, &frontend.address)
        {
            return Ok((
                build_port(port, QueryPortOrigin::Listed),
                ClusterIdentity::from_frontends(&listing),
            ));
        }
        // An inferred port is never used without nodes to compare.
        match self.lister.list_backends(frontend).await? {
            Some(backends) => {
                let port = build_port(Engine::Doris.get_default_port(), QueryPortOrigin::Default);
                Ok((port, ClusterIdentity::Backends(backends)))
            }
            // A proxy may answer so while the frontend behind it is down.
            None if has_reached_cluster => Err(QueryConnectError::FrontendUnavailable {
                frontend: frontend.clone(),
                cause: "it lists no nodes".to_owned(),
            }),
            None => Err(QueryConnectError::NotFrontend {
                frontend: frontend.clone(),
            }),
        }
    }

    /// `None` if no frontend lists the cluster. An address from `jdbc-url` is then taken on trust.
    async fn fetch_identity(&self) -> Result<Option<ClusterIdentity>, QueryConnectError> {
        for frontend in &self.addresses.frontends {
            match self.lister.list_frontends(frontend).await {
                Ok(listing) => return Ok(listing.as_ref().map(ClusterIdentity::from_frontends)),
                Err(error) if error.is_permanent() => return Err(error),
                Err(_) => {}
            }
        }
        Ok(None)
    }

    async fn log_in(&self, port: &QueryPort) -> Result<Conn, QueryConnectError> {
        let endpoint = Endpoint {
            engine: Engine::Doris,
            address: port.address.clone(),
            user: self.user.clone(),
            password: Some(self.password.clone()),
            database: None,
            tls: self.addresses.query_tls.clone(),
        };
        // An LDAP account logs in with its password in clear, which must not expose more than HTTP does.
        let uses_https = self.addresses.frontends.iter().any(HttpAddress::is_https);
        let allows_cleartext = endpoint.tls.is_required() || !uses_https;
        // With the first two given, the driver reads no variables, one of which Doris lacks.
        let options = OptsBuilder::default()
            .max_allowed_packet(Some(MAX_PACKET_BYTES))
            .wait_timeout(Some(WAIT_TIMEOUT_SECONDS))
            .tcp_keepalive(Some(TCP_KEEPALIVE))
            .enable_cleartext_plugin(allows_cleartext);
        let outcome = timeout(LOGIN_TIMEOUT, mysql::connect(&endpoint, options)).await;
        outcome
            .map_err(|_| port.describe_timeout(LOGIN_TIMEOUT))?
            .map_err(|error| port.describe_login_error(error))
    }
}
