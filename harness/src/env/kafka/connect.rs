//! A client of Kafka Connect's REST API.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::{Certificate, Method, RequestBuilder, StatusCode};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tokio::time::{Instant, sleep};

use crate::model::ConnectEndpoint;

const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// Connect validates a configuration against the source before it answers, and gives up after 90 s itself.
const WRITE_TIMEOUT: Duration = Duration::from_secs(100);
const STOP_POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct ConnectClient {
    http: reqwest::Client,
    endpoint: ConnectEndpoint,
}

/// Connect answered with an error.
#[derive(Debug, thiserror::Error)]
#[error("Kafka Connect answered {status}: {message}")]
pub struct ConnectRejection {
    pub status: StatusCode,
    pub message: String,
}

#[derive(Deserialize)]
pub struct ConnectorStatus {
    connector: InstanceStatus,
    tasks: Vec<InstanceStatus>,
}

#[derive(Deserialize)]
struct InstanceStatus {
    state: String,
    trace: Option<String>,
}

#[derive(Deserialize)]
pub struct Plugin {
    pub class: String,
    pub version: Option<String>,
}

impl ConnectorStatus {
    fn list_instances(&self) -> impl Iterator<Item = &InstanceStatus> {
        self.tasks.iter().chain([&self.connector])
    }

    fn is_in_state(&self, state: &str) -> bool {
        self.list_instances().all(|instance| instance.state == state)
    }

    pub fn is_running(&self) -> bool {
        !self.tasks.is_empty() && self.is_in_state("RUNNING")
    }

    /// The stack trace of the connector or of a task, if one has failed.
    pub fn find_failure(&self) -> Option<&str> {
        let failed = self.list_instances().find(|instance| instance.state == "FAILED")?;
        Some(failed.trace.as_deref().unwrap_or("the connector failed with no trace"))
    }
}

impl ConnectClient {
    pub fn new(endpoint: &ConnectEndpoint) -> Result<Self> {
        crate::engine::enable_tls();
        let mut builder = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none());
        if let Some(path) = &endpoint.ca_certificate {
            let pem = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
            builder = builder.tls_certs_only(Certificate::from_pem_bundle(&pem)?);
        }
        Ok(Self {
            http: builder.build()?,
            endpoint: endpoint.clone(),
        })
    }

    fn build_request(&self, method: Method, path_segments: &[&str]) -> RequestBuilder {
        let mut url = self.endpoint.url.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(path_segments);
        }
        let timeout = if method == Method::GET {
            READ_TIMEOUT
        } else {
            WRITE_TIMEOUT
        };
        let request = self.http.request(method, url).timeout(timeout);
        match &self.endpoint.account {
            Some(account) => request.basic_auth(&account.user, Some(account.password.expose_secret())),
            None => request,
        }
    }

    async fn send(&self, request: RequestBuilder) -> Result<reqwest::Response> {
        let response = request.send().await;
        let response = response.with_context(|| format!("cannot reach Kafka Connect at {}", self.endpoint.url))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body: Value = response.json().await.unwrap_or_default();
        let message = body["message"].as_str().unwrap_or("no message").to_owned();
        Err(ConnectRejection { status, message }.into())
    }

    async fn fetch<T: DeserializeOwned>(&self, path_segments: &[&str]) -> Result<T> {
        let response = self.send(self.build_request(Method::GET, path_segments)).await?;
        Ok(response.json().await?)
    }

    async fn send_command(&self, method: Method, path_segments: &[&str]) -> Result<()> {
        self.send(self.build_request(method, path_segments)).await.map(drop)
    }

    pub async fn fetch_version(&self) -> Result<String> {
        let server: Value = self.fetch(&[]).await?;
        Ok(server["version"].as_str().unwrap_or("unknown").to_owned())
    }

    pub async fn list_plugins(&self) -> Result<Vec<Plugin>> {
        self.fetch(&["connector-plugins"]).await
    }

    pub async fn list_connectors(&self) -> Result<Vec<String>> {
        self.fetch(&["connectors"]).await
    }

    pub async fn fetch_status(&self, connector: &str) -> Result<ConnectorStatus> {
        self.fetch(&["connectors", connector, "status"]).await
    }

    /// The source offsets that the worker has saved.
    pub async fn fetch_offsets(&self, connector: &str) -> Result<Vec<Map<String, Value>>> {
        let answer: Value = self.fetch(&["connectors", connector, "offsets"]).await?;
        let entries = answer["offsets"].as_array().into_iter().flatten();
        Ok(entries
            .filter_map(|entry| entry["offset"].as_object().cloned())
            .collect())
    }

    /// Creates the connector, or replaces its configuration.
    pub async fn put_config(&self, connector: &str, properties: &BTreeMap<String, String>) -> Result<()> {
        let request = self.build_request(Method::PUT, &["connectors", connector, "config"]);
        self.send(request.json(properties)).await.map(drop)
    }

    pub async fn pause_connector(&self, connector: &str) -> Result<()> {
        self.send_command(Method::PUT, &["connectors", connector, "pause"])
            .await
    }

    /// Also starts a connector that is stopped.
    pub async fn resume_connector(&self, connector: &str) -> Result<()> {
        self.send_command(Method::PUT, &["connectors", connector, "resume"])
            .await
    }

    pub async fn restart_failed_tasks(&self, connector: &str) -> Result<()> {
        let request = self.build_request(Method::POST, &["connectors", connector, "restart"]);
        let query = [("includeTasks", "true"), ("onlyFailed", "true")];
        self.send(request.query(&query)).await.map(drop)
    }

    /// Returns once its tasks have ended, and so have left the source.
    pub async fn stop_connector(&self, connector: &str) -> Result<()> {
        self.send_command(Method::PUT, &["connectors", connector, "stop"])
            .await?;
        let deadline = Instant::now() + WRITE_TIMEOUT;
        while !self.fetch_status(connector).await?.is_in_state("STOPPED") {
            ensure!(
                Instant::now() < deadline,
                "the connector {connector} did not stop within {WRITE_TIMEOUT:?}"
            );
            sleep(STOP_POLL_INTERVAL).await;
        }
        Ok(())
    }

    /// Removes its offsets too, which would otherwise stay in the cluster's offsets topic.
    pub async fn delete_connector(&self, connector: &str) -> Result<()> {
        let offsets_removal = async {
            self.stop_connector(connector).await?;
            self.send_command(Method::DELETE, &["connectors", connector, "offsets"])
                .await
        };
        if let Err(error) = offsets_removal.await {
            tracing::warn!("cannot remove the offsets of the connector {connector}: {error:#}");
        }
        self.send_command(Method::DELETE, &["connectors", connector]).await
    }
}
