//! Delivering a load so that no copy of it can commit after its successor.
//!
//! Each attempt has a fresh label, which is on disk before any of the body is sent. An attempt in doubt is settled,
//! by aborting its label, before anything else is sent to that table.

mod rejection;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use cdcbench_connection::HttpAddress;
use http::{HeaderMap, HeaderName, HeaderValue, header};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::time::{sleep, timeout};

use super::client::{self, LabelState, PROMPT, RequestError};
use super::doris_error::{DorisError, ErrorKind, RetryBudget};
use super::upload::{self, Begun};
use super::{Client, DorisTable, LoadColumns};
use crate::config;
use crate::model::{Backoff, CauseKind, Error, Result};
use crate::status::{RetryState, Status};

/// How long the first attempt may take to be answered. It doubles after each attempt that ran out of time.
const FIRST_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_TIMEOUT: Duration = Duration::from_secs(640);
const SLOWEST_BYTES_PER_SECOND: usize = 2 << 20;
/// A change of master also forgets a label, so one sighting does not prove a proxy.
const PROXY_SIGHTINGS: u32 = 5;

pub struct Load {
    pub table: DorisTable,
    pub columns: LoadColumns,
    pub body: Bytes,
    pub rows: usize,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Delivery {
    /// Doris asked for fewer loads along the way.
    pub pushed_back: bool,
}

/// What became of a label. Either way it can no longer commit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Visible,
    /// Aborted, never begun, or committed so long ago that Doris has forgotten it.
    NotVisible,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Reply {
    status: String,
    message: String,
    label: String,
    number_loaded_rows: usize,
    #[serde(rename = "ErrorURL")]
    error_url: String,
}

/// What the attempts at one load have learned.
struct Attempts {
    reply_timeout: Duration,
    proxy_sightings: u32,
    delivery: Delivery,
}

pub struct Loader {
    client: Arc<Client>,
    status: Arc<Status>,
    label_prefix: String,
    users_headers: HeaderMap,
    /// Addresses whose `100 Continue` is known to come from a backend.
    direct: Mutex<HashSet<HttpAddress>>,
}

impl Loader {
    pub fn new(client: Arc<Client>, config: &config::DorisSink, status: Arc<Status>) -> Self {
        let header = |(name, value): &(String, String)| Some((name.try_into().ok()?, value.try_into().ok()?));
        Self {
            client,
            status,
            label_prefix: config.label_prefix.clone().unwrap_or_else(|| "cdcbench".into()),
            users_headers: config
                .load_headers
                .iter()
                .filter_map(header)
                .collect::<Vec<(HeaderName, _)>>()
                .into_iter()
                .collect(),
            direct: Mutex::default(),
        }
    }

    /// Returns once the rows are visible, or with a stop. `record` must make a label durable.
    pub async fn deliver<F>(&self, load: &Load, record: impl Fn(String) -> F) -> Result<Delivery>
    where
        F: Future<Output = Result<()>>,
    {
        let reply_timeout = FIRST_TIMEOUT + Duration::from_secs((load.body.len() / SLOWEST_BYTES_PER_SECOND) as u64);
        let mut attempts = Attempts {
            reply_timeout,
            proxy_sightings: 0,
            delivery: Delivery::default(),
        };
        let mut retry_state = self.status.track_retries(format!("loading {}", load.table));
        let mut budget = RetryBudget::default();
        let describe_stop = |error: &DorisError| rejection::describe_load_stop(&load.table, error);
        loop {
            let label = format!("{}_{}", self.label_prefix, uuid::Uuid::new_v4().simple());
            match self.attempt(load, &label, record(label.clone()), &mut attempts).await {
                Ok(()) => return Ok(attempts.delivery),
                Err(error) => {
                    retry_state
                        .wait(rejection::apply_budget(error, &mut budget, describe_stop))
                        .await?
                }
            }
            self.status.load_retries.inc();
        }
    }

    /// Returns once the label can no longer commit.
    pub async fn resolve_label(&self, database: &str, label: &str) -> Result<Outcome> {
        let mut retry_state = self.status.track_retries(format!("settling load {label}"));
        let mut budget = RetryBudget::default();
        let describe_stop = |error: &DorisError| rejection::describe_settlement_stop(label, error);
        let mut polls = Backoff::default();
        let mut is_fenced = false;
        loop {
            match self.poll(database, label, &mut is_fenced).await {
                Ok(Some(outcome)) => return Ok(outcome),
                Ok(None) => pause(&mut polls, &mut retry_state).await,
                Err(error) => {
                    retry_state
                        .wait(rejection::apply_budget(error, &mut budget, describe_stop))
                        .await?
                }
            }
        }
    }

    /// `is_fenced` is set once an abort of `label` has succeeded.
    async fn poll(&self, database: &str, label: &str, is_fenced: &mut bool) -> Result<Option<Outcome>, RequestError> {
        match self.client.label_state(database, label).await? {
            LabelState::Visible => return Ok(Some(Outcome::Visible)),
            LabelState::Aborted => return Ok(Some(Outcome::NotVisible)),
            // A deposed master also knows nothing. The abort goes by a backend, which talks to the real one. With
            // separated storage the abort proves nothing, but every frontend reads the state from the meta service.
            LabelState::Unknown if *is_fenced => return Ok(Some(Outcome::NotVisible)),
            LabelState::Committed => {}
            LabelState::Unknown | LabelState::Prepare | LabelState::Precommitted => {
                self.client.abort(database, label).await?;
                *is_fenced = true;
            }
        }
        Ok(None)
    }

    /// After any error but a stop, this attempt can no longer commit.
    async fn attempt(
        &self,
        load: &Load,
        label: &str,
        recorded: impl Future<Output = Result<()>>,
        attempts: &mut Attempts,
    ) -> Result<(), RequestError> {
        let (begun, recorded) = tokio::join!(self.begin(load, label, attempts), recorded);
        recorded?;
        let (backend, upload) = begun?;
        let failure = match timeout(attempts.reply_timeout, upload.finish(load.body.clone())).await {
            Ok(Ok(reply)) => match self.judge(load, label, &backend, &reply, attempts).await {
                Ok(()) => return Ok(()),
                Err(RequestError::Failed(error)) if !error.is_retry() => return Err(error.into()),
                Err(failure) => failure,
            },
            Ok(Err(error)) => at(&backend, error),
            Err(_) => {
                let waited = attempts.reply_timeout;
                attempts.reply_timeout = (waited * 2).min(MAX_TIMEOUT);
                at(&backend, format_args!("no reply in {} s", waited.as_secs()))
            }
        };
        match self.resolve_label(&load.table.database, label).await? {
            Outcome::Visible => Ok(()),
            Outcome::NotVisible => Err(failure),
        }
    }

    /// Gets as far as `100 Continue`. No body has been sent, so a failure here leaves nothing in doubt.
    async fn begin(
        &self,
        load: &Load,
        label: &str,
        attempts: &mut Attempts,
    ) -> Result<(HttpAddress, upload::Upload), RequestError> {
        let backend = self.client.backend_for(&load.table, &self.users_headers).await?;
        let path = client::build_load_path(&load.table);
        let headers = self.headers(load, label, attempts);
        let wait = PROMPT.max(attempts.reply_timeout / 4);
        let send_headers = async {
            let socket = self.client.connect_to_backend(&backend).await?;
            let begun = upload::begin(socket, &backend.address, &path, headers, load.body.len()).await;
            begun.map_err(|error| at(&backend, error))
        };
        let Ok(begun) = timeout(wait, send_headers).await else {
            attempts.reply_timeout = (attempts.reply_timeout + PROMPT).min(MAX_TIMEOUT);
            self.abandon(load, label);
            return Err(at(&backend, "no answer to the request's headers"));
        };
        match begun.inspect_err(|_| self.abandon(load, label))? {
            Begun::Continue(upload) => {
                self.check_direct(load, label, &backend, attempts)
                    .await
                    .inspect_err(|_| self.abandon(load, label))?;
                Ok((backend, upload))
            }
            Begun::Reply(reply) => {
                self.judge(load, label, &backend, &reply, attempts).await?;
                Err(at(&backend, "success before any row was sent"))
            }
        }
    }

    /// An attempt with no body cannot commit, but while its label is open it blocks schema changes.
    fn abandon(&self, load: &Load, label: &str) {
        let client = self.client.clone();
        let database = load.table.database.clone();
        let label = label.to_owned();
        tokio::spawn(async move {
            if let Err(RequestError::Refused(error)) = client.abort(&database, &label).await {
                tracing::warn!("Doris refused the abort of load {label}: {error}");
            }
        });
    }

    async fn check_direct(
        &self,
        load: &Load,
        label: &str,
        backend: &HttpAddress,
        attempts: &mut Attempts,
    ) -> Result<(), RequestError> {
        if self.direct.lock().contains(backend) {
            return Ok(());
        }
        let state = self.client.label_state(&load.table.database, label).await?;
        if state == LabelState::Prepare {
            self.direct.lock().insert(backend.clone());
            return Ok(());
        }
        attempts.proxy_sightings += u32::from(state == LabelState::Unknown);
        let cause = format!("{backend} said `100 Continue` for a load that Doris had not begun");
        if attempts.proxy_sightings < PROXY_SIGHTINGS {
            return Err(Error::retry(cause).into());
        }
        let remedy = "a proxy answers in the backend's place, so a late load could not be fenced off; \
                      name the backends in `benodes`, or make the proxy pass TCP through";
        Err(Error::table(&load.table, CauseKind::RejectedLoad, cause, remedy).into())
    }

    fn headers(&self, load: &Load, label: &str, attempts: &Attempts) -> HeaderMap {
        let mut headers = self.users_headers.clone();
        headers.insert(header::AUTHORIZATION, self.client.authorization.clone());
        let seconds = (attempts.reply_timeout * 3).as_secs().to_string();
        for (name, value) in [
            ("label", label),
            ("format", "json"),
            ("read_json_by_line", "true"),
            ("strict_mode", "true"),
            ("max_filter_ratio", "0"),
            ("group_commit", "off_mode"),
            ("timezone", "+00:00"),
            ("timeout", &seconds),
            load.columns.get_header(),
        ] {
            headers.insert(
                name,
                HeaderValue::from_bytes(value.as_bytes()).expect("no value has a control character"),
            );
        }
        headers
    }

    async fn judge(
        &self,
        load: &Load,
        label: &str,
        backend: &HttpAddress,
        text: &str,
        attempts: &mut Attempts,
    ) -> Result<(), RequestError> {
        let reply: Reply = serde_json::from_str(text).unwrap_or_default();
        let is_committed = matches!(reply.status.as_str(), "Success" | "Publish Timeout");
        if is_committed && (reply.label != label || reply.number_loaded_rows != load.rows) {
            let (loaded, sent) = (reply.number_loaded_rows, load.rows);
            let cause = format!(
                "Doris took {loaded} of {sent} rows of load {label}, as `{}`",
                reply.label
            );
            let remedy = "remove the proxy or option that altered the load, then start with --copy-again DB.TABLE for \
                          each source table of this one";
            return Err(Error::table(&load.table, CauseKind::RejectedLoad, cause, remedy).into());
        }
        if reply.status == "Success" {
            return Ok(());
        }
        let message = if reply.message.is_empty() { text } else { &reply.message };
        if is_committed {
            attempts.delivery.pushed_back = true;
            return Err(at(backend, client::excerpt(message)));
        }
        let (_, columns) = load.columns.get_header();
        let error = DorisError::new(message, &format!("{} {columns}", load.table));
        attempts.delivery.pushed_back |= error.kind == ErrorKind::Overloaded;
        match error.kind {
            ErrorKind::RejectedRows => {
                let error_log = self
                    .client
                    .error_log(backend, &reply.error_url)
                    .await
                    .unwrap_or_default();
                Err(rejection::describe_row_stop(&load.table, &error, &error_log).into())
            }
            // A backend talks to the master, so no lagging frontend is the cause.
            ErrorKind::UnknownTable => Err(rejection::describe_load_stop(&load.table, &error).into()),
            _ => Err(DorisError {
                message: format!("backend {backend}: {message}"),
                ..error
            }
            .into()),
        }
    }
}

/// Waits between two polls of a label that is still open or not yet visible.
async fn pause(polls: &mut Backoff, retry_state: &mut RetryState) {
    const AT_ONCE: u32 = 1;
    let wait = polls.next_wait().min(Duration::from_millis(250));
    if polls.failures() > AT_ONCE {
        retry_state.note("Doris has not finished with it");
        sleep(wait).await;
    }
}

fn at(backend: &HttpAddress, cause: impl std::fmt::Display) -> RequestError {
    Error::retry(format_args!("backend {backend}: {cause}")).into()
}
