//! How the connections to a Doris cluster are encrypted.

use cdcbench_connection::{self as connection, DorisOptions, HttpAddress, HttpClient, Scheme, Tls, TlsError};

use super::Address;

/// The default is plain HTTP, with TLS on the MySQL port if the server offers it.
#[derive(Clone, Debug, Default)]
pub struct DorisTls {
    pub frontend_scheme: Scheme,
    pub backend_scheme: Scheme,
    /// For HTTPS.
    pub http: Tls,
    /// For the MySQL protocol.
    pub query: Tls,
}

impl DorisTls {
    pub fn uses_https(&self) -> bool {
        self.frontend_scheme == Scheme::Https
    }

    pub fn locate_frontend(&self, address: &Address) -> HttpAddress {
        HttpAddress {
            scheme: self.frontend_scheme,
            address: address.into(),
        }
    }

    pub fn locate_backend(&self, address: &Address) -> HttpAddress {
        HttpAddress {
            scheme: self.backend_scheme,
            address: address.into(),
        }
    }

    pub fn build_http_client(&self) -> Result<HttpClient, TlsError> {
        HttpClient::new(&self.http, reqwest::Client::builder())
    }

    /// The value of `fenodes`.
    pub fn format_frontends(&self, frontends: &[Address]) -> String {
        self.format_nodes(frontends.iter().map(|address| self.locate_frontend(address)))
    }

    /// The value of `benodes`.
    pub fn format_backends(&self, backends: &[Address]) -> String {
        self.format_nodes(backends.iter().map(|address| self.locate_backend(address)))
    }

    /// A plain cluster's addresses have no scheme, which Flink CDC would reject.
    fn format_nodes(&self, nodes: impl Iterator<Item = HttpAddress>) -> String {
        let format_node = |node: HttpAddress| {
            if self.uses_https() {
                node.to_string()
            } else {
                node.address.to_string()
            }
        };
        Vec::from_iter(nodes.map(format_node)).join(",")
    }

    /// The options of a pipeline file's `sink` that reach these nodes with these settings.
    pub fn list_sink_options(
        &self,
        frontends: &[Address],
        backends: &[Address],
        query_addresses: &[Address],
    ) -> Vec<(&'static str, String)> {
        let mut options = vec![("fenodes", self.format_frontends(frontends))];
        if !backends.is_empty() {
            options.push(("benodes", self.format_backends(backends)));
        }
        if !query_addresses.is_empty() {
            let authorities = Vec::from_iter(query_addresses.iter().map(Address::to_string)).join(",");
            let parameters = self.query.to_url_query(connection::Engine::Doris);
            options.push(("jdbc-url", format!("jdbc:mysql://{authorities}{parameters}")));
        }
        if let Some(roots) = self.http.roots.as_ref().filter(|_| self.uses_https()) {
            options.push((DorisOptions::CA_CERTIFICATE_KEY, roots.display().to_string()));
        }
        options
    }
}
