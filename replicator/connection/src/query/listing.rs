//! Asking a frontend over HTTP for the nodes of its cluster.

use std::collections::HashSet;
use std::time::Duration;

use reqwest::{Method, RequestBuilder, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use super::identity::parse_http_address;
use super::{LISTING_TIMEOUT, QueryConnectError, ResultSet};
use crate::{Address, ConnectError, HttpAddress, HttpClient, Tls, TlsError, format_causes, parse_redirect};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(4);
const MAX_STATEMENT_ATTEMPTS: usize = 5;
const STATEMENT_RETRY_DELAY: Duration = Duration::from_millis(200);

pub(super) struct NodeLister {
    http: HttpClient,
    user: String,
    password: SecretString,
}

enum Reply {
    /// The `data` of a frontend's envelope.
    Data(Value),
    /// The password is wrong, or the account lacks a privilege.
    Unauthorized(String),
    /// The frontend has failed the request.
    Failed(String),
    /// The frontend, or a proxy before it, does not serve the path.
    NotServed,
}

impl NodeLister {
    pub fn new(tls: &Tls, user: &str, password: &SecretString) -> Result<Self, TlsError> {
        let builder = reqwest::Client::builder()
            .timeout(REQUEST_TIMEOUT)
            .pool_max_idle_per_host(0);
        Ok(Self {
            http: HttpClient::new(tls, builder)?,
            user: user.to_owned(),
            password: password.clone(),
        })
    }

    /// The columns of `SHOW FRONTENDS`, or `None` if they are not available to this account.
    pub async fn list_frontends(&self, frontend: &HttpAddress) -> Result<Option<ResultSet>, QueryConnectError> {
        // From 3.1 on any account may ask this, whatever `enable_all_http_auth` says.
        let request = self
            .http
            .build_request(Method::GET, frontend, "/rest/v2/manager/node/frontends");
        match self.send(frontend, request).await? {
            Reply::Data(data) => return Ok(parse_result_set(&data["columnNames"], &data["rows"])),
            Reply::Failed(cause) => return Err(describe_outage(frontend, cause)),
            Reply::Unauthorized(_) | Reply::NotServed => {}
        }
        // 2.1 serves that to administrators only, but runs this for any account unless `enable_all_http_auth` is on.
        for _ in 0..MAX_STATEMENT_ATTEMPTS {
            let request =
                self.http
                    .build_request(Method::POST, frontend, "/api/query/default_cluster/information_schema");
            let request = request
                .json(&json!({"stmt": "SELECT * FROM frontends()"}))
                .timeout(LISTING_TIMEOUT);
            match self.send(frontend, request).await? {
                Reply::Data(data) => return Ok(parse_result_set(&data["meta"], &data["data"])),
                Reply::Unauthorized(_) | Reply::NotServed => break,
                // Other clients may occupy both of the frontend's threads for such statements.
                Reply::Failed(_) => tokio::time::sleep(STATEMENT_RETRY_DELAY).await,
            }
        }
        Ok(None)
    }

    /// The HTTP addresses of the backends, or `None` if they are not served. Any account may ask, so this also
    /// tests the password.
    pub async fn list_backends(&self, frontend: &HttpAddress) -> Result<Option<HashSet<Address>>, QueryConnectError> {
        let data = match self
            .send(
                frontend,
                self.http.build_request(Method::GET, frontend, "/api/backends"),
            )
            .await?
        {
            Reply::Data(data) => data,
            Reply::Unauthorized(cause) => {
                return Err(QueryConnectError::FrontendDenied {
                    frontend: frontend.clone(),
                    cause,
                });
            }
            Reply::Failed(cause) => return Err(describe_outage(frontend, cause)),
            Reply::NotServed => return Ok(None),
        };
        let Some(backends) = data["backends"].as_array() else {
            return Ok(None);
        };
        // `frontends()` runs on a backend, so it may list the port once one is up.
        if !backends.iter().any(|backend| backend["is_alive"] == true) {
            return Err(describe_outage(frontend, "no backend is alive".to_owned()));
        }
        Ok(Some(backends.iter().filter_map(parse_backend_address).collect()))
    }

    async fn send(&self, frontend: &HttpAddress, request: RequestBuilder) -> Result<Reply, QueryConnectError> {
        let request = request.basic_auth(&self.user, Some(self.password.expose_secret()));
        let response = HttpClient::send(request).await.map_err(|error| match error {
            ConnectError::Tls(error) => QueryConnectError::FrontendTls {
                frontend: frontend.clone(),
                error,
            },
            ConnectError::Other(error) => describe_outage(frontend, format_causes(&error)),
        })?;
        // With `enable_https`, a frontend's plain port answers only with a redirect to its HTTPS port.
        if let Some(target) = parse_redirect(&response).filter(|target| target.is_https() && !frontend.is_https()) {
            return Err(QueryConnectError::HttpsRequired {
                frontend: frontend.clone(),
                target,
            });
        }
        let status = response.status();
        let body = response.bytes().await;
        let body = body.map_err(|error| describe_outage(frontend, format_causes(&error.without_url())))?;
        Ok(parse_reply(status, &body))
    }
}

fn describe_outage(frontend: &HttpAddress, cause: String) -> QueryConnectError {
    QueryConnectError::FrontendUnavailable {
        frontend: frontend.clone(),
        cause,
    }
}

fn parse_reply(status: StatusCode, body: &[u8]) -> Reply {
    let mut envelope: Value = serde_json::from_slice(body).unwrap_or_default();
    let message = envelope["data"].as_str().or(envelope["msg"].as_str());
    let cause = message.map_or_else(|| format!("HTTP {status}"), str::to_owned);
    match envelope["code"].as_i64() {
        Some(0) => Reply::Data(envelope["data"].take()),
        Some(401) => Reply::Unauthorized(cause),
        Some(_) if cause.contains("Access denied") => Reply::Unauthorized(cause),
        Some(404) => Reply::NotServed,
        Some(_) => Reply::Failed(cause),
        None if status == StatusCode::UNAUTHORIZED => Reply::Unauthorized(cause),
        None if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => Reply::Failed(cause),
        None => Reply::NotServed,
    }
}

/// Each of `columns` is a name, or an object with a `name`.
fn parse_result_set(columns: &Value, rows: &Value) -> Option<ResultSet> {
    let parse_name = |column: &Value| column.as_str().or(column["name"].as_str()).map(str::to_owned);
    let parse_cell = |cell: &Value| match cell {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    };
    let parse_row = |row: &Value| Some(row.as_array()?.iter().map(parse_cell).collect());
    Some(ResultSet {
        column_names: columns.as_array()?.iter().map(parse_name).collect::<Option<_>>()?,
        rows: rows.as_array()?.iter().map(parse_row).collect::<Option<_>>()?,
    })
}

/// `backend` is an element of the answer to `/api/backends`.
pub fn parse_backend_address(backend: &Value) -> Option<Address> {
    let port = u16::try_from(backend["http_port"].as_u64()?).ok()?;
    Some(Address {
        host: backend["ip"].as_str()?.to_owned(),
        port,
    })
}

/// The query port of the listed frontend that most resembles `http_address`, which may be a proxy's.
pub(super) fn find_query_port(listing: &ResultSet, http_address: &Address) -> Option<u16> {
    let rank_frontend = |row: &Vec<Option<String>>| {
        let query_port = listing
            .cell(row, "QueryPort")?
            .parse::<u16>()
            .ok()
            .filter(|port| *port != 0)?;
        let listed = parse_http_address(listing, row)?;
        let is_connected = listing.cell(row, "CurrentConnected") == Some("Yes");
        let resemblance = (
            listed.port == http_address.port,
            listed.host == http_address.host,
            is_connected,
        );
        Some((resemblance, query_port))
    };
    let (_, query_port) = listing
        .rows
        .iter()
        .filter_map(rank_frontend)
        .max_by_key(|(resemblance, _)| *resemblance)?;
    Some(query_port)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_query_port_is_that_of_the_frontend_that_was_asked() {
        let columns = json!(["Host", "HttpPort", "QueryPort", "CurrentConnected"]);
        let rows = json!([
            ["a", "8030", "9031", "No"],
            ["b", "8030", "9032", "Yes"],
            ["a", "8130", "9033", "No"],
            ["down", "8030", "0", "No"],
        ]);
        let listing = parse_result_set(&columns, &rows).unwrap();

        for (asked, expected) in [
            ("a:8030", 9031),
            ("alias:8130", 9033),
            ("proxy:443", 9032),
            ("down:8030", 9032),
        ] {
            let address = Address::parse(asked, None).unwrap();
            assert_eq!(find_query_port(&listing, &address), Some(expected), "{asked}");
        }
    }
}
