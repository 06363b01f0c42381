//! Short HTTP requests to the frontends: the state of a label, its abort, and the way to a backend.

mod path;
mod redirect;
mod reply;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use cdcbench_connection::{ConnectError, HttpAddress, HttpClient, Stream, TlsError, format_causes, parse_redirect};
use http::{HeaderMap, HeaderValue, Method, header};
use reqwest::{RequestBuilder, Response};
use secrecy::ExposeSecret;
use serde::Deserialize;
use url::Url;

use super::DorisTable;
use super::doris_error::{DorisError, ErrorKind};
use super::sql_pool::SqlPool;
use super::upload::{self, Begun};
use crate::config;
use crate::model::{Error, Result};
pub(super) use path::build_load_path;
pub(super) use reply::{RequestError, format_reply};

/// How long a node may take over a request that costs it nothing.
pub(super) const PROMPT: Duration = Duration::from_secs(4);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(super) enum LabelState {
    Unknown,
    Prepare,
    Precommitted,
    Committed,
    Visible,
    Aborted,
}

pub struct Client {
    http: HttpClient,
    config: config::DorisSink,
    pub(super) sql: SqlPool,
    /// Moves on when the current frontend fails.
    frontend: AtomicUsize,
    /// Moves on with every request.
    backend: AtomicUsize,
    pub(super) authorization: HeaderValue,
}

impl Client {
    pub fn new(config: &config::DorisSink) -> Result<Self> {
        let credentials = STANDARD.encode(format!("{}:{}", config.username, config.password.expose_secret()));
        let mut authorization = HeaderValue::try_from(format!("Basic {credentials}")).expect("base64 is ASCII");
        authorization.set_sensitive(true);
        let builder = reqwest::Client::builder()
            .connect_timeout(PROMPT)
            .pool_idle_timeout(Duration::from_secs(20));
        let http = HttpClient::new(&config.http_tls, builder).map_err(|error| describe_https_error("Doris", &error))?;
        Ok(Self {
            http,
            sql: SqlPool::new(config)?,
            config: config.clone(),
            frontend: AtomicUsize::new(0),
            backend: AtomicUsize::new(0),
            authorization,
        })
    }

    pub(super) async fn label_state(&self, database: &str, label: &str) -> Result<LabelState, RequestError> {
        let add_label = |request: RequestBuilder| request.query(&[("label", label)]);
        let reply = read_reply(self.ask_master(&path::build_state_path(database), add_label).await?).await?;
        let parse_state = |data| serde_json::from_value(data).map_err(|_| DorisError::new(&reply, database));
        match reply::parse_envelope(&reply, database).and_then(parse_state) {
            Ok(state) => Ok(state),
            Err(error) if matches!(error.kind, ErrorKind::UnknownLabel | ErrorKind::UnknownTable) => {
                Ok(LabelState::Unknown)
            }
            Err(error) => {
                self.leave_frontend();
                Err(error.into())
            }
        }
    }

    /// Succeeds if the master has aborted the load, or has no open load with `label`. With separated storage it
    /// succeeds whatever happened, so only [`Self::label_state`] tells the outcome.
    pub(super) async fn abort(&self, database: &str, label: &str) -> Result<(), RequestError> {
        let mut headers = HeaderMap::new();
        headers.insert("label", HeaderValue::try_from(label).expect("a label is ASCII"));
        headers.insert("txn_operation", HeaderValue::from_static("abort"));
        let backend = self
            .choose_backend(&path::build_abort_redirect_path(database), &headers)
            .await?;
        headers.insert(header::AUTHORIZATION, self.authorization.clone());
        let request = async {
            let socket = self.connect_to_backend(&backend).await?;
            match upload::begin(socket, &backend.address, &path::build_abort_path(database), headers, 0).await? {
                Begun::Reply(reply) => Ok(reply),
                Begun::Continue(upload) => upload.finish(Bytes::new()).await,
            }
        };
        let describe_timeout = |_| Error::retry(format_args!("backend {backend}: no reply to an abort"));
        let reply = tokio::time::timeout(PROMPT, request)
            .await
            .map_err(describe_timeout)??;
        let Err(error) = reply::parse_envelope(&reply, database) else {
            return Ok(());
        };
        // A name that a proxy has encoded on the way is unknown too, and proves nothing.
        let is_database_gone =
            error.kind == ErrorKind::UnknownTable && error.message.ends_with(&format!("={database}"));
        if error.kind == ErrorKind::UnknownLabel || is_database_gone {
            Ok(())
        } else {
            Err(error.into())
        }
    }

    /// The backend for the next load.
    pub(super) async fn backend_for(
        &self,
        table: &DorisTable,
        headers: &HeaderMap,
    ) -> Result<HttpAddress, RequestError> {
        self.choose_backend(&path::build_load_redirect_path(table), headers)
            .await
    }

    /// A connection of its own, for one load.
    pub(super) async fn connect_to_backend(&self, backend: &HttpAddress) -> Result<Box<dyn Stream>> {
        self.http.open_stream(backend).await.map_err(|error| match error {
            ConnectError::Tls(error) => describe_backend_tls_error(backend, &error),
            ConnectError::Other(error) => Error::retry(format_args!("backend {backend}: {error}")),
        })
    }

    /// The start of a backend's log of filtered rows. The host in `error_url` is often out of reach.
    pub(super) async fn error_log(&self, backend: &HttpAddress, error_url: &str) -> Option<String> {
        let file = Url::parse(error_url)
            .ok()?
            .query_pairs()
            .find(|(key, _)| key == "file")?
            .1
            .into_owned();
        let request = self
            .request(Method::GET, backend, "/api/_load_error_log")
            .query(&[("file", file)]);
        let start = request
            .send()
            .await
            .ok()?
            .error_for_status()
            .ok()?
            .chunk()
            .await
            .ok()??;
        Some(
            String::from_utf8_lossy(&start)
                .lines()
                .next()?
                .chars()
                .take(400)
                .collect(),
        )
    }

    /// Lets the next request try another frontend.
    fn leave_frontend(&self) {
        self.frontend.fetch_add(1, Relaxed);
    }

    /// A request with no body gets a frontend's redirect, and begins nothing.
    async fn choose_backend(&self, path: &str, headers: &HeaderMap) -> Result<HttpAddress, RequestError> {
        let backends = &self.config.backends;
        if !backends.is_empty() {
            return Ok(backends[self.backend.fetch_add(1, Relaxed) % backends.len()].clone());
        }
        let add_headers = |request: RequestBuilder| {
            request
                .header(header::EXPECT, "100-continue")
                .header(header::CONTENT_LENGTH, 0)
                .headers(headers.clone())
        };
        let (frontend, response) = self.to_frontend(Method::PUT, path, add_headers).await?;
        let backend = parse_redirect(&response);
        let reply = read_reply(response).await?;
        let Some(backend) = backend else {
            self.leave_frontend();
            let error = reply::parse_envelope(&reply, path).err();
            return Err(error.unwrap_or_else(|| DorisError::new(&reply, path)).into());
        };
        redirect::check_backend_scheme(frontend, &backend)?;
        Ok(backend)
    }

    /// Returns the frontend that answered, with its response.
    async fn to_frontend(
        &self,
        method: Method,
        path: &str,
        ask: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<(&HttpAddress, Response)> {
        let turn = self.frontend.load(Relaxed);
        let frontend = &self.config.frontends[turn % self.config.frontends.len()];
        let outcome = send(
            ask(self.request(method, frontend, path)),
            frontend,
            describe_frontend_tls_error,
        )
        .await;
        if outcome.is_err() {
            // Requests that fail together move on once.
            let _ = self.frontend.compare_exchange(turn, turn + 1, Relaxed, Relaxed);
        }
        Ok((frontend, outcome?))
    }

    fn request(&self, method: Method, node: &HttpAddress, path: &str) -> RequestBuilder {
        let request = self.http.build_request(method, node, path);
        request
            .header(header::AUTHORIZATION, self.authorization.clone())
            .timeout(PROMPT)
    }
}

/// One short line of a reply.
pub(super) fn excerpt(reply: &str) -> String {
    reply
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
        .chars()
        .take(600)
        .collect()
}

pub(super) fn describe_https_error(subject: impl std::fmt::Display, error: &TlsError) -> Error {
    Error::stop(format_args!("{subject}: {error}"), error.describe_https_remediation())
}

fn describe_frontend_tls_error(frontend: &HttpAddress, error: &TlsError) -> Error {
    Error::stop(
        format_args!("frontend {frontend}: {error}"),
        error.describe_frontend_remediation(),
    )
}

fn describe_backend_tls_error(backend: &HttpAddress, error: &TlsError) -> Error {
    let subject = format!("backend {backend}");
    match error {
        TlsError::NotOffered => Error::stop(
            format_args!("{subject}: {error}"),
            redirect::describe_plain_backend(&backend.address),
        ),
        _ => describe_https_error(subject, error),
    }
}

async fn send(
    request: RequestBuilder,
    node: &HttpAddress,
    describe_tls_error: fn(&HttpAddress, &TlsError) -> Error,
) -> Result<Response> {
    HttpClient::send(request).await.map_err(|error| match error {
        ConnectError::Tls(error) => describe_tls_error(node, &error),
        ConnectError::Other(error) => Error::retry(format_args!("Doris at {node}: {}", format_causes(&error))),
    })
}

async fn read_reply(response: Response) -> Result<String> {
    let status = response.status();
    let body = response.bytes().await;
    let body = body.map_err(|error| Error::retry(format_args!("Doris: {}", format_causes(&error.without_url()))))?;
    Ok(format_reply(status, &body))
}
