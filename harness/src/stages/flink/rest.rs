//! The part of Flink's REST API that concerns one job.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use reqwest::{RequestBuilder, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::health::find_root_cause;
use crate::engine::Address;

pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub(super) struct JobApi {
    client: reqwest::Client,
    url: String,
}

#[derive(Deserialize)]
pub(super) struct Details {
    pub state: Phase,
    /// In the order that rows pass them.
    pub vertices: Vec<Vertex>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(super) enum Phase {
    Running,
    Finished,
    Failed,
    Canceled,
    #[serde(other)]
    Changing,
}

#[derive(Deserialize)]
pub(super) struct Vertex {
    pub id: String,
    pub status: Phase,
    pub metrics: VertexMetrics,
}

#[derive(Deserialize)]
pub(super) struct VertexMetrics {
    #[serde(rename = "write-records")]
    pub records_out: i64,
}

impl Details {
    pub fn is_running(&self) -> bool {
        self.state == Phase::Running
            && self
                .vertices
                .iter()
                .all(|vertex| matches!(vertex.status, Phase::Running | Phase::Finished))
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.state, Phase::Finished | Phase::Failed | Phase::Canceled)
    }
}

#[derive(Deserialize)]
pub(super) struct Failure {
    /// Milliseconds, on the cluster's clock.
    pub timestamp: u64,
    pub stacktrace: String,
}

#[derive(Default)]
pub(super) struct Checkpoints {
    pub completed: u64,
    pub failed: u64,
    pub latest_millis: Option<f64>,
    pub latest_path: Option<String>,
}

impl JobApi {
    pub fn new(client: &reqwest::Client, cluster: &Address, job_id: &str) -> Self {
        Self {
            client: client.clone(),
            url: format!("http://{cluster}/jobs/{job_id}"),
        }
    }

    async fn send<T: DeserializeOwned>(request: RequestBuilder) -> Result<T> {
        let response = request.send().await?;
        let status = response.status();
        if !status.is_success() {
            let reply: Value = response.json().await.unwrap_or_default();
            bail!(
                "Flink answered HTTP {status}: {}",
                find_root_cause(reply["errors"][0].as_str().unwrap_or_default())
            );
        }
        Ok(response.json().await?)
    }

    async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        Self::send(self.client.get(format!("{}{path}", self.url))).await
    }

    pub async fn fetch_details(&self) -> Result<Details> {
        self.get("").await
    }

    /// Whether the cluster answers that it has no such job.
    pub async fn is_unknown_job(&self) -> bool {
        let response = self.client.get(&self.url).send().await;
        response.is_ok_and(|response| response.status() == StatusCode::NOT_FOUND)
    }

    /// Oldest first.
    pub async fn fetch_failures(&self) -> Result<Vec<Failure>> {
        let reply: Value = self.get("/exceptions?maxExceptions=64").await?;
        let mut failures = Vec::<Failure>::deserialize(&reply["exceptionHistory"]["entries"])?;
        failures.sort_by_key(|failure| failure.timestamp);
        Ok(failures)
    }

    pub async fn fetch_checkpoints(&self) -> Result<Checkpoints> {
        let reply: Value = self.get("/checkpoints").await?;
        let latest = &reply["latest"]["completed"];
        Ok(Checkpoints {
            completed: reply["counts"]["completed"].as_u64().unwrap_or_default(),
            failed: reply["counts"]["failed"].as_u64().unwrap_or_default(),
            latest_millis: latest["end_to_end_duration"].as_f64(),
            latest_path: latest["external_path"]
                .as_str()
                .filter(|path| path.contains(":/"))
                .map(str::to_owned),
        })
    }

    /// The percentage of its time that the vertex's worst subtask waits for those after it.
    pub async fn fetch_backpressure(&self, vertex_id: &str) -> Option<f64> {
        let path = format!("/vertices/{vertex_id}/subtasks/metrics?get=backPressuredTimeMsPerSecond");
        Some(self.get::<Value>(&path).await.ok()?[0]["max"].as_f64()? / 10.0)
    }

    pub async fn trigger_checkpoint(&self) -> Result<()> {
        self.run_operation("/checkpoints", json!({}), "/checkpoints")
            .await
            .map(drop)
    }

    /// Returns the savepoint's location. Without a `directory`, the cluster uses its own default, if it has one.
    pub async fn stop_with_savepoint(&self, directory: Option<&str>) -> Result<String> {
        let result = self
            .run_operation("/stop", json!({ "targetDirectory": directory }), "/savepoints")
            .await?;
        result["location"]
            .as_str()
            .map(str::to_owned)
            .context("Flink's reply has no `location`")
    }

    /// Has no timeout of its own.
    async fn run_operation(&self, trigger: &str, parameters: Value, results: &str) -> Result<Value> {
        let begun: Value = Self::send(self.client.post(format!("{}{trigger}", self.url)).json(&parameters)).await?;
        let path = format!("{results}/{}", begun["request-id"].as_str().unwrap_or_default());
        loop {
            let mut reply: Value = self.get(&path).await?;
            match (&reply["status"]["id"], reply["operation"].get("failure-cause")) {
                (_, Some(cause)) => bail!("{}", find_root_cause(cause["stack-trace"].as_str().unwrap_or_default())),
                (status, None) if status == "COMPLETED" => return Ok(reply["operation"].take()),
                _ => tokio::time::sleep(POLL_INTERVAL).await,
            }
        }
    }

    /// Returns once the job has ended. Has no timeout of its own.
    pub async fn cancel(&self) -> Result<()> {
        // A job that has ended refuses, so the reply says nothing.
        self.client.patch(format!("{}?mode=cancel", self.url)).send().await?;
        while !self.fetch_details().await?.has_ended() {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;
    use crate::engine::{enable_tls, http_client};

    #[tokio::test]
    async fn a_savepoint_request_names_its_directory_and_a_rejection_keeps_its_message() {
        enable_tls();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let api = JobApi::new(&http_client().unwrap(), &listener.local_addr().unwrap().into(), "job");
        let reject_request = async {
            let (mut stream, _) = listener.accept().await.unwrap();
            let mut request = Vec::new();
            while !request.ends_with(b"}") {
                request.push(stream.read_u8().await.unwrap());
            }
            let body = json!({"errors": ["RestHandlerException: no directory\n\tat Handler.handleRequest"]});
            stream
                .write_all(format!("HTTP/1.1 400 Bad Request\r\n\r\n{body}").as_bytes())
                .await
                .unwrap();
            String::from_utf8(request).unwrap()
        };

        let (outcome, request) = tokio::join!(api.stop_with_savepoint(Some("s3://state")), reject_request);

        assert!(request.ends_with(r#"{"targetDirectory":"s3://state"}"#), "{request}");
        let expected = "Flink answered HTTP 400 Bad Request: RestHandlerException: no directory";
        assert_eq!(outcome.unwrap_err().to_string(), expected);
    }
}
