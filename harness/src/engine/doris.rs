//! The target cluster, as its administrator sees it.

use std::time::Duration;

use anyhow::{Context, Result};
use cdcbench_connection::{self as connection, HttpAddress, HttpClient};
use cdcbench_reports::history::Target;
use reqwest::{Method, RequestBuilder};

use super::{Account, Address, DorisTls, Engine, Session, SqlError};

const METRICS_WITHIN: Duration = Duration::from_secs(1);
const NEXT_FRONTEND_AFTER: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub struct Frontend {
    pub query: Address,
    pub http: Address,
}

/// Addresses are as seen from the harness.
#[derive(Clone, Debug)]
pub struct Doris {
    /// Never empty.
    pub frontends: Vec<Frontend>,
    /// The HTTP address of each BE.
    pub backends: Vec<Address>,
    pub account: Account,
    pub tls: DorisTls,
}

impl Doris {
    /// A session on the first FE that answers, reading what the master has published and nothing cached.
    pub async fn connect(&self) -> Result<Session, SqlError> {
        let mut failure = SqlError::Lost("no FE answered".into());
        for frontend in &self.frontends {
            let tls = self.tls.query.clone();
            let endpoint = self
                .account
                .build_endpoint(connection::Engine::Doris, &frontend.query, tls);
            let opening = Session::open(Engine::Mysql, &endpoint);
            match tokio::time::timeout(NEXT_FRONTEND_AFTER, opening).await {
                Ok(Ok(session)) => return Self::configure(session).await,
                Ok(Err(error)) => failure = error,
                Err(_) => {}
            }
        }
        Err(failure)
    }

    async fn configure(mut session: Session) -> Result<Session, SqlError> {
        for setting in connection::FRESH_READ_SETTINGS {
            // A release that refuses a variable lacks the feature too.
            if let Err(lost @ SqlError::Lost(_)) = session.execute(&format!("SET {setting}")).await {
                return Err(lost);
            }
        }
        Ok(session)
    }

    /// The URL of the first FE. It holds the password.
    pub fn url(&self, database: &str) -> String {
        self.account.url(
            connection::Engine::Doris,
            &self.frontends[0].query,
            database,
            &self.tls.query,
        )
    }

    /// The URL of the first FE that takes a connection, or else of the first.
    pub async fn live_url(&self) -> String {
        let mut live = &self.frontends[0];
        for frontend in self.frontends.iter().filter(|_| self.frontends.len() > 1) {
            if (Self {
                frontends: vec![frontend.clone()],
                ..self.clone()
            })
            .connect()
            .await
            .is_ok()
            {
                live = frontend;
                break;
            }
        }
        self.account
            .url(connection::Engine::Doris, &live.query, "", &self.tls.query)
    }

    /// What the target says it is, and its version.
    pub async fn identify(&self) -> Result<(Target, String)> {
        let frontends = self.connect().await?.query("SHOW FRONTENDS").await?;
        let version = frontends
            .iter()
            .find_map(|row| row.get("Version"))
            .context("SHOW FRONTENDS gave no version")?;
        Ok((
            if version.contains("doris-sim") {
                Target::DorisSim
            } else {
                Target::Doris
            },
            version.to_owned(),
        ))
    }
}

/// One reading of a Prometheus endpoint.
pub struct Metrics(String);

impl Metrics {
    pub async fn fetch(client: &reqwest::Client, node: &Address) -> Result<Self> {
        Self::send_request(client.get(format!("http://{node}/metrics"))).await
    }

    pub async fn fetch_from_doris(client: &HttpClient, node: HttpAddress) -> Result<Self> {
        Self::send_request(client.build_request(Method::GET, &node, "/metrics")).await
    }

    async fn send_request(request: RequestBuilder) -> Result<Self> {
        let reply = request.timeout(METRICS_WITHIN).send().await?;
        Ok(Self(reply.error_for_status()?.text().await?))
    }

    /// The values of the metric `name` whose labels hold the text `label`.
    pub fn values<'a>(&'a self, name: &'a str, label: &'a str) -> impl Iterator<Item = f64> + 'a {
        self.0.lines().filter_map(move |line| {
            let (labels, value) = line.strip_prefix(name)?.rsplit_once(' ')?;
            let whole_name = labels.is_empty() || labels.starts_with('{');
            (whole_name && labels.contains(label)).then(|| value.parse().ok())?
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_metric_is_found_by_its_whole_name_and_a_label() {
        let metrics = Metrics("txn{type=\"begin\"} 9\ntxn{type=\"success\"} 7\ntxn_total 3\nup 1\n".into());
        assert_eq!(metrics.values("txn", "type=\"success\"").collect::<Vec<_>>(), [7.0]);
        assert_eq!(metrics.values("txn", "").count(), 2);
        assert_eq!(metrics.values("up", "").collect::<Vec<_>>(), [1.0]);
    }
}
