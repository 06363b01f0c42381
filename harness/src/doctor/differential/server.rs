//! Sends a sequence's statements to one server, and removes what they created.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use cdcbench_replicator::sink::{DorisTable, LoadColumns, sql};
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Value};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::HeaderValue;
use reqwest::{Method, StatusCode};
use tokio::time::{sleep, timeout};

use super::answer::{Answer, Cells};
use super::redaction::{Redactor, redact_cell};
use super::statement::{DATABASE_PREFIX, Request, Sequence, Statement};
use crate::doctor::conformance::Client;
use crate::engine::{Address, Doris, Session, SqlError};

/// For one statement, with the job that it starts.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_CONNECT_RETRIES: usize = 10;
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const LOAD_HEADERS: [(&str, &str); 8] = [
    ("expect", "100-continue"),
    ("content-length", "0"),
    ("format", "json"),
    ("read_json_by_line", "true"),
    ("strict_mode", "true"),
    ("max_filter_ratio", "0"),
    ("group_commit", "off_mode"),
    ("timezone", "+00:00"),
];

pub struct Server {
    client: Client,
    /// Stands for [`DATABASE_PREFIX`] on this server. The run's cleanup finds databases by it.
    database_prefix: String,
    redactor: Redactor,
}

impl Server {
    pub async fn open(doris: &Doris, run_id: &str) -> Result<Self> {
        let client = Client::create(doris, &format!("cdcbench_{run_id}")).await?;
        // Each sequence creates a database of its own.
        client.drop_database().await?;
        Ok(Self {
            client,
            database_prefix: format!("cdcbench_{run_id}_"),
            redactor: Redactor::fetch(doris).await?,
        })
    }

    pub async fn connect<'a>(&'a self, sequence: &'a Sequence) -> Result<Connection<'a>> {
        let link = self
            .open_session()
            .await?
            .into_mysql()
            .context("Doris uses the MySQL protocol")?;
        Ok(Connection {
            server: self,
            database: &sequence.database,
            link,
        })
    }

    /// Drops the sequence's database. Returns false if its dropped tables may remain in the recycle bin.
    pub async fn clean_up(&self, sequence: &Sequence) -> Result<bool> {
        let database = self.insert_run_id(&sequence.database);
        let mut session = self.open_session().await?;
        if !session
            .query("SHOW DATABASES")
            .await?
            .iter()
            .any(|row| row.text(0) == database)
        {
            return Ok(true);
        }
        let mut is_purged = true;
        if sequence
            .statements
            .iter()
            .any(|statement| statement.kind.fills_recycle_bin())
        {
            is_purged = super::recycle_bin::purge(&mut session, &database).await?;
        }
        let drop_database = format!("DROP DATABASE {} FORCE", sql::name(&database));
        session
            .execute(&drop_database)
            .await
            .with_context(|| format!("cannot drop database {database}"))?;
        Ok(is_purged)
    }

    /// A busy FE can be too slow for one login, which must not end a long test.
    async fn open_session(&self) -> Result<Session, SqlError> {
        for _ in 0..MAX_CONNECT_RETRIES {
            match self.client.doris.connect().await {
                Err(SqlError::Lost(_)) => sleep(POLL_INTERVAL).await,
                outcome => return outcome,
            }
        }
        self.client.doris.connect().await
    }

    fn insert_run_id(&self, text: &str) -> String {
        text.replace(DATABASE_PREFIX, &self.database_prefix)
    }

    fn remove_run_id(&self, text: &str) -> String {
        text.replace(&self.database_prefix, DATABASE_PREFIX)
    }

    fn build_rejection(&self, message: &str) -> Answer {
        Answer::Rejected {
            message: self.redactor.redact_message(&self.remove_run_id(message)),
        }
    }

    /// Asks the FE for its redirect, as a writer does, and then sends the load to the BE that is known to be in reach.
    async fn load(&self, table: &DorisTable, columns: &LoadColumns) -> Result<Answer> {
        let database = self.insert_run_id(&table.database);
        let path = format!(
            "/api/{}/{}/_stream_load",
            encode_segment(&database),
            encode_segment(&table.table)
        );
        let (header_name, header_value) = columns.get_header();
        let header_value = HeaderValue::from_bytes(header_value.as_bytes())?;
        let send = |node: &Address| {
            let request = self
                .client
                .request(Method::PUT, node, &path)
                .header(header_name, &header_value);
            Client::send(
                LOAD_HEADERS
                    .into_iter()
                    .fold(request, |request, (name, value)| request.header(name, value)),
            )
        };
        let redirect = send(self.client.frontend()).await?;
        if redirect.status != StatusCode::TEMPORARY_REDIRECT {
            return Ok(self.build_rejection(&format!("the FE answered HTTP {}: {}", redirect.status, redirect.body)));
        }
        let reply = send(&self.client.backend).await?;
        Ok(match (reply.body["Status"].as_str(), reply.body["Message"].as_str()) {
            (Some("Success" | "Publish Timeout"), _) => Answer::NO_RESULT,
            (_, Some(message)) => self.build_rejection(message),
            (_, None) => self.build_rejection(&format!("the BE answered HTTP {}: {}", reply.status, reply.body)),
        })
    }
}

fn encode_segment(name: &str) -> String {
    utf8_percent_encode(name, NON_ALPHANUMERIC)
        .to_string()
        .replace("%5F", "_")
        .replace("%2D", "-")
}

/// Doris reports a job as finished a moment before its table accepts another change.
fn is_table_busy(error: &SqlError) -> bool {
    let message = error.to_string();
    message.contains("is not NORMAL") || message.contains("SCHEMA_CHANGE")
}

pub struct Connection<'a> {
    server: &'a Server,
    /// As generated, without the run's id.
    database: &'a str,
    link: Conn,
}

impl Connection<'_> {
    /// Fails if the server gives no answer, or denies the account, since neither says anything about the statement.
    pub async fn execute(&mut self, statement: &Statement) -> Result<Answer> {
        let outcome = timeout(STATEMENT_TIMEOUT, self.execute_without_timeout(statement)).await;
        let answer = outcome
            .with_context(|| format!("no answer within {STATEMENT_TIMEOUT:?}"))
            .flatten();
        answer.with_context(|| format!("cannot compare `{}`", statement.request))
    }

    async fn execute_without_timeout(&mut self, statement: &Statement) -> Result<Answer> {
        let sql = match &statement.request {
            Request::Sql(sql) => sql,
            Request::Load { table, columns } => return self.server.load(table, columns).await,
        };
        let mut outcome = self.query(sql).await;
        while outcome.as_ref().is_err_and(is_table_busy) {
            sleep(POLL_INTERVAL).await;
            outcome = self.query(sql).await;
        }
        match outcome {
            Ok(_) if statement.kind.changes_column() => self.wait_for_jobs().await,
            Ok((columns, rows)) => Ok(Answer::from_result(statement.kind, self.database, columns, rows)),
            Err(error @ SqlError::Refused { .. }) if !error.is_denial() => {
                Ok(self.server.build_rejection(&error.to_string()))
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Returns the names of the result's columns, which an empty result has too, and its rows.
    async fn query(&mut self, sql: &str) -> Result<(Vec<String>, Vec<Cells>), SqlError> {
        let server = self.server;
        let mut result = self.link.query_iter(server.insert_run_id(sql)).await?;
        let columns = result
            .columns_ref()
            .iter()
            .map(|column| server.remove_run_id(&column.name_str()))
            .collect();
        let convert_value = |value| match value {
            Value::Bytes(bytes) => Some(redact_cell(&server.remove_run_id(&String::from_utf8_lossy(&bytes)))),
            _ => None,
        };
        let rows = result
            .map(|row| row.unwrap().into_iter().map(convert_value).collect())
            .await?;
        Ok((columns, rows))
    }

    /// A schema change counts as rejected if its job is cancelled. That ends the sequence, so no older job can be.
    async fn wait_for_jobs(&mut self) -> Result<Answer> {
        let sql = format!("SHOW ALTER TABLE COLUMN FROM {}", sql::name(self.database));
        loop {
            let (columns, jobs) = self.query(&sql).await?;
            let find_index = |name| columns.iter().position(|column| column == name);
            let (Some(state_index), Some(message_index)) = (find_index("State"), find_index("Msg")) else {
                bail!("the result of `{sql}` lacks State or Msg");
            };
            if let Some(job) = jobs.iter().find(|job| job[state_index].as_deref() == Some("CANCELLED")) {
                let message = job[message_index].as_deref().unwrap_or_default();
                return Ok(self
                    .server
                    .build_rejection(&format!("the job was cancelled: {message}")));
            }
            if jobs.iter().all(|job| job[state_index].as_deref() == Some("FINISHED")) {
                return Ok(Answer::NO_RESULT);
            }
            sleep(POLL_INTERVAL).await;
        }
    }
}
