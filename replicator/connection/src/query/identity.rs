//! Whether the server at a query port is the cluster that answers over HTTP.

use std::collections::HashSet;

use mysql_async::Conn;

use super::{QueryConnectError, QueryPort, ResultSet};
use crate::Address;

const DORIS_HANDSHAKE_VERSION: (u16, u16, u16) = (5, 7, 99);

/// Nodes that HTTP has listed. Nodes come and go, so one in common identifies the cluster.
pub(super) enum ClusterIdentity {
    /// The names of the frontends, each of which holds a UUID.
    Frontends(HashSet<String>),
    /// The HTTP addresses of the backends, for an account that may not list the frontends.
    Backends(HashSet<Address>),
}

impl ClusterIdentity {
    pub fn from_frontends(listing: &ResultSet) -> Self {
        Self::Frontends(
            listing
                .rows
                .iter()
                .filter_map(|row| listing.cell(row, "Name"))
                .map(str::to_owned)
                .collect(),
        )
    }

    /// Doris 2.1 shows its nodes only to an administrator, but lets any account call the table functions.
    fn list_statements(&self) -> [&'static str; 2] {
        match self {
            Self::Frontends(_) => ["SHOW FRONTENDS", "SELECT * FROM frontends()"],
            Self::Backends(_) => ["SHOW BACKENDS", "SELECT * FROM backends()"],
        }
    }

    fn shares_node_with(&self, listing: &ResultSet) -> bool {
        listing.rows.iter().any(|row| match self {
            Self::Frontends(names) => listing.cell(row, "Name").is_some_and(|name| names.contains(name)),
            Self::Backends(addresses) => parse_http_address(listing, row).is_some_and(|node| addresses.contains(&node)),
        })
    }
}

pub(super) fn parse_http_address(listing: &ResultSet, row: &[Option<String>]) -> Option<Address> {
    Some(Address {
        host: listing.cell(row, "Host")?.to_owned(),
        port: listing.cell(row, "HttpPort")?.parse().ok()?,
    })
}

/// Without an `identity`, any Doris passes.
pub(super) async fn check_server(
    connection: &mut Conn,
    port: &QueryPort,
    identity: Option<&ClusterIdentity>,
) -> Result<(), QueryConnectError> {
    let reject = |cause| {
        Err(QueryConnectError::OtherServer {
            port: port.clone(),
            cause,
        })
    };
    if connection.server_version() != DORIS_HANDSHAKE_VERSION {
        // A proxy for the MySQL protocol greets with a version of its own.
        let result = fetch_unless_refused(connection, port, "SELECT @@version_comment").await?;
        let comment = result.as_ref().and_then(ResultSet::get_scalar).unwrap_or_default();
        if !comment.to_lowercase().contains("doris") {
            return reject("the server is not Doris");
        }
    }
    let Some(identity) = identity else { return Ok(()) };
    for statement in identity.list_statements() {
        if let Some(listing) = fetch_unless_refused(connection, port, statement).await? {
            return if identity.shares_node_with(&listing) {
                Ok(())
            } else {
                reject("it lists other nodes")
            };
        }
    }
    // The table functions run on a backend, so this may be an outage.
    Err(QueryConnectError::Unreachable {
        port: port.clone(),
        cause: "it lists no nodes".to_owned(),
    })
}

async fn fetch_unless_refused(
    connection: &mut Conn,
    port: &QueryPort,
    statement: &str,
) -> Result<Option<ResultSet>, QueryConnectError> {
    match ResultSet::fetch(connection, statement).await {
        Ok(result) => Ok(Some(result)),
        Err(mysql_async::Error::Server(_)) => Ok(None),
        Err(error) => Err(QueryConnectError::Unreachable {
            port: port.clone(),
            cause: error.to_string(),
        }),
    }
}
