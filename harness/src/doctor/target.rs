//! Findings about the target: can its nodes be reached as the file asks, and are there enough BEs.

use std::time::Duration;

use cdcbench_connection::{
    self as connection, ConnectError, DorisOptions, HttpAddress, HttpClient, QueryConnectError, Scheme, TlsError,
    parse_backend_address, parse_redirect,
};
use cdcbench_replicator::config::DorisSink;
use reqwest::Method;
use secrecy::ExposeSecret;
use serde_json::Value;
use tokio::time::timeout;

use super::Finding;
use crate::engine::Address;

const TIMEOUT: Duration = Duration::from_secs(5);

/// The BEs that an FE lists are expected to serve `backend_scheme`, or else that FE's scheme. `reach` gives the
/// address at which one that the cluster names is found from here.
pub async fn check(
    sink: &DorisSink,
    backend_scheme: Option<Scheme>,
    reach: &dyn Fn(Address) -> Address,
) -> Vec<Finding> {
    let client = match HttpClient::new(&sink.http_tls, reqwest::Client::builder().timeout(TIMEOUT)) {
        Ok(client) => client,
        Err(error) => return vec![describe_https_error("Doris", &error)],
    };
    let (frontend_scheme, live_backends) = match list_live_backends(&client, sink).await {
        Ok(listing) => listing,
        Err(finding) => return vec![finding],
    };
    if live_backends.is_empty() {
        return vec![Finding::problem("no BE is alive; start one, and see SHOW BACKENDS")];
    }
    let mut findings = Vec::from_iter(check_replica_count(sink, live_backends.len()));
    let scheme = backend_scheme.unwrap_or(frontend_scheme);
    let backends = if sink.backends.is_empty() {
        live_backends
            .into_iter()
            .map(|address| HttpAddress {
                scheme,
                address: (&reach(address)).into(),
            })
            .collect()
    } else {
        sink.backends.clone()
    };
    for backend in &backends {
        findings.extend(check_backend(&client, backend).await);
    }
    if sink.query_addresses.is_empty() {
        findings.extend(check_query_port(sink).await);
    }
    for address in &sink.query_addresses {
        findings.extend(
            check_query_port(&DorisSink {
                query_addresses: vec![address.clone()],
                ..sink.clone()
            })
            .await,
        );
    }
    findings
}

fn check_replica_count(sink: &DorisSink, live_count: usize) -> Option<Finding> {
    let (_, replicas) = sink
        .table_properties
        .iter()
        .find(|(name, _)| name == "replication_num")?;
    let replica_count = replicas.parse::<usize>().ok().filter(|count| *count > live_count)?;
    Some(Finding::problem(format!(
        "tables need {replica_count} replicas, but {live_count} BE(s) are alive; add BEs, or lower `replication_num`"
    )))
}

async fn check_backend(client: &HttpClient, backend: &HttpAddress) -> Option<Finding> {
    match timeout(TIMEOUT, client.open_stream(backend)).await {
        Ok(Ok(_)) => None,
        Ok(Err(ConnectError::Tls(TlsError::NotOffered))) => Some(Finding::problem(format!(
            "the BE at {backend} does not offer TLS; list an https:// address for each BE in `benodes`, or send rows \
             and the password unencrypted with `benodes: http://{}` in a pipeline file or `plain_backends: true` in an \
             environment file",
            backend.address
        ))),
        Ok(Err(ConnectError::Tls(error))) => Some(describe_https_error(&format!("the BE at {backend}"), &error)),
        Ok(Err(ConnectError::Other(_))) | Err(_) => Some(Finding::problem(format!(
            "loads go to the BE at {backend}, which cannot be reached from here; give addresses that can be, as \
             `benodes` in a pipeline file or `reach` in an environment file"
        ))),
    }
}

/// Finds the MySQL port and logs in, as the replicator does.
async fn check_query_port(sink: &DorisSink) -> Option<Finding> {
    let connector = match sink.build_query_connector() {
        Ok(connector) => connector,
        Err(error) => return Some(describe_https_error("Doris", &error)),
    };
    let message = match connector.connect().await.err()? {
        QueryConnectError::Tls { port, error } => {
            let remediation = error.describe_remediation(
                "`sslMode=DISABLED` in `jdbc-url`, or in an environment file's `query_tls`",
                "`sslrootcert` of `jdbc-url`, or of an environment file's `query_tls`",
            );
            format!("{port}: {error}; {remediation}")
        }
        error => error.to_string(),
    };
    Some(Finding::problem(message))
}

fn describe_https_error(subject: &str, error: &TlsError) -> Finding {
    let roots_option = format!(
        "`{}`, or an environment file's `ca_certificate`",
        DorisOptions::CA_CERTIFICATE_KEY
    );
    let remediation = error.describe_remediation("`http://` before its address", &roots_option);
    Finding::problem(format!("{subject}: {error}; {remediation}"))
}

/// Also returns the scheme of the FE that answered.
async fn list_live_backends(client: &HttpClient, sink: &DorisSink) -> Result<(Scheme, Vec<Address>), Finding> {
    let describe_failure = |cause: String| {
        Finding::problem(format!(
            "{cause}; check the FEs' HTTP addresses, the user and the password"
        ))
    };
    let mut failure = describe_failure("no FE is named".to_owned());
    for frontend in &sink.frontends {
        let request = client
            .build_request(Method::GET, frontend, "/api/backends?is_alive=true")
            .basic_auth(&sink.username, Some(sink.password.expose_secret()));
        let reply = match HttpClient::send(request).await {
            Ok(response) => {
                if let Some(target) = parse_redirect(&response).filter(HttpAddress::is_https) {
                    return Err(Finding::problem(format!(
                        "the FE at {frontend} redirects; list {target} instead"
                    )));
                }
                response.json::<Value>().await.ok()
            }
            Err(ConnectError::Tls(error)) => {
                return Err(describe_https_error(&format!("the FE at {frontend}"), &error));
            }
            Err(ConnectError::Other(_)) => None,
        };
        let Some(reply) = reply else {
            failure = describe_failure(format!("the FE at {frontend} does not answer"));
            continue;
        };
        let Some(backends) = reply["data"]["backends"].as_array() else {
            return Err(describe_failure(format!(
                "the FE at {frontend} answered {}",
                reply["msg"]
            )));
        };
        let addresses = backends.iter().filter_map(parse_backend_address);
        let convert_address = |connection::Address { host, port }| Address { host, port };
        return Ok((frontend.scheme, addresses.map(convert_address).collect()));
    }
    Err(failure)
}
