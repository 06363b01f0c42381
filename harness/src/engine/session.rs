//! One SQL connection to any engine, with values as text.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use cdcbench_connection::{ConnectError, Endpoint, mysql, postgres};
use futures_util::stream::BoxStream;
use futures_util::{SinkExt, StreamExt, TryStreamExt};
use mysql_async::consts::StatusFlags;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, OptsBuilder, Value};
use tokio_postgres::{Client, SimpleQueryMessage, SimpleQueryRow};

use crate::database::{Engine, Protocol};

const CONNECT_WITHIN: Duration = Duration::from_secs(10);

/// A failed statement, sorted by what is known about its effect.
#[derive(Debug, thiserror::Error)]
pub enum SqlError {
    /// The server answered that it did not do it. `state` is the SQLSTATE.
    #[error("{message}")]
    Refused { state: String, message: String },
    /// The connection failed, so the statement may or may not have taken effect.
    #[error("connection lost: {0}")]
    Lost(String),
}

impl SqlError {
    /// Whether the server rolled the transaction back to end a deadlock or a serialization conflict.
    pub fn is_deadlock(&self) -> bool {
        matches!(self, Self::Refused { state, .. } if state == "40001" || state == "40P01")
    }

    /// Whether the account lacks a privilege. MySQL and Doris have no SQLSTATE of its own for that.
    pub fn is_denial(&self) -> bool {
        const INSUFFICIENT_PRIVILEGE: &str = "42501";
        const PHRASES: [&str; 4] = [
            "Access denied",
            "command denied",
            "Permission denied",
            "SUPER privilege",
        ];
        let Self::Refused { state, message } = self else {
            return false;
        };
        state == INSUFFICIENT_PRIVILEGE || PHRASES.iter().any(|phrase| message.contains(phrase))
    }
}

impl From<mysql_async::Error> for SqlError {
    fn from(error: mysql_async::Error) -> Self {
        /// Shutdown in progress, and MariaDB's connection killed.
        const GOING_AWAY: [u16; 2] = [1053, 1927];
        match error {
            mysql_async::Error::Server(e) if !GOING_AWAY.contains(&e.code) => Self::Refused {
                state: e.state,
                message: e.message,
            },
            other => Self::Lost(other.to_string()),
        }
    }
}

impl From<tokio_postgres::Error> for SqlError {
    fn from(error: tokio_postgres::Error) -> Self {
        match error.as_db_error() {
            // Class 57P: the server is stopping or starting.
            Some(e) if !e.code().code().starts_with("57P") => Self::Refused {
                state: e.code().code().to_owned(),
                message: e.message().to_owned(),
            },
            _ => Self::Lost(format!("{:#}", anyhow::Error::from(error))),
        }
    }
}

impl<E: Into<SqlError>> From<ConnectError<E>> for SqlError {
    fn from(error: ConnectError<E>) -> Self {
        /// The client is unable to establish the connection.
        const SQLSTATE: &str = "08001";
        match error {
            ConnectError::Tls(error) => {
                let remediation = error.describe_remediation("`sslmode` set to `disable`", "`sslrootcert`");
                Self::Refused {
                    state: SQLSTATE.to_owned(),
                    message: format!("{error}; {remediation}"),
                }
            }
            ConnectError::Other(error) => error.into(),
        }
    }
}

/// One result row. `None` is NULL.
#[derive(Clone, Debug)]
pub struct Row {
    names: Arc<[String]>,
    pub values: Vec<Option<String>>,
}

impl Row {
    /// The value at `index`; empty if it is NULL.
    pub fn text(&self, index: usize) -> &str {
        self.values.get(index).and_then(Option::as_deref).unwrap_or_default()
    }

    /// The value of the named column, in any letter case.
    pub fn get(&self, column: &str) -> Option<&str> {
        self.values[self.names.iter().position(|name| name.eq_ignore_ascii_case(column))?].as_deref()
    }
}

type RowStream<'a> = BoxStream<'a, Result<Vec<Option<String>>, SqlError>>;

fn read_mysql_values(row: mysql_async::Row) -> Vec<Option<String>> {
    let read_text = |value| match value {
        Value::Bytes(bytes) => Some(String::from_utf8_lossy(&bytes).into_owned()),
        _ => None,
    };
    row.unwrap().into_iter().map(read_text).collect()
}

fn read_postgres_values(row: &SimpleQueryRow) -> Vec<Option<String>> {
    (0..row.len()).map(|index| row.get(index).map(str::to_owned)).collect()
}

enum Link {
    Mysql(Conn),
    Postgres(Client),
}

pub struct Session {
    engine: Engine,
    link: Link,
}

impl Session {
    pub async fn open(engine: Engine, endpoint: &Endpoint) -> Result<Self, SqlError> {
        let link = async {
            match engine.get_dialect().protocol {
                Protocol::Postgres => Self::open_postgres(endpoint).await,
                Protocol::Mysql => Self::open_mysql(endpoint).await,
            }
        };
        let link = tokio::time::timeout(CONNECT_WITHIN, link).await;
        Ok(Self {
            engine,
            link: link.map_err(|_| SqlError::Lost(format!("{} did not answer", endpoint.address)))??,
        })
    }

    async fn open_mysql(endpoint: &Endpoint) -> Result<Link, SqlError> {
        // With these set the client asks for no variables, one of which Doris lacks.
        let options = OptsBuilder::default()
            .max_allowed_packet(Some(1 << 30))
            .wait_timeout(Some(28_800));
        Ok(Link::Mysql(mysql::connect(endpoint, options).await?))
    }

    async fn open_postgres(endpoint: &Endpoint) -> Result<Link, SqlError> {
        let (client, connection) = postgres::connect(endpoint, "cdcbench").await?;
        tokio::spawn(connection);
        Ok(Link::Postgres(client))
    }

    /// The connection itself, unless it is PostgreSQL's.
    pub fn into_mysql(self) -> Option<Conn> {
        if let Link::Mysql(conn) = self.link {
            Some(conn)
        } else {
            None
        }
    }

    pub fn engine(&self) -> Engine {
        self.engine
    }

    /// Fixes the settings that generated SQL relies on, whatever the server's defaults.
    pub async fn configure_for_harness(&mut self) -> Result<(), SqlError> {
        self.execute(self.engine.get_dialect().configure_session).await
    }

    /// Begins a read-only transaction with the settings of [`Self::configure_for_harness`].
    pub async fn begin_read_only(&mut self) -> Result<(), SqlError> {
        let dialect = self.engine.get_dialect();
        if !dialect.has_transaction_settings {
            self.configure_for_harness().await?;
        }
        self.execute(dialect.begin_read_only).await
    }

    pub async fn is_alive(&mut self) -> bool {
        match &mut self.link {
            Link::Mysql(conn) => conn.ping().await.is_ok(),
            Link::Postgres(client) => !client.is_closed(),
        }
    }

    /// Runs one statement that changes rows, and repeats it if it loses a deadlock as a transaction of its own.
    pub async fn execute_with_deadlock_retry(&mut self, sql: &str) -> Result<(), SqlError> {
        const MAX_RETRIES: usize = 20;
        const IN_FAILED_TRANSACTION: &str = "25P02";
        // PostgreSQL rejects a retry inside a transaction. MySQL would run it without the statements before it.
        let can_retry = match &self.link {
            Link::Postgres(_) => true,
            Link::Mysql(conn) => conn.last_ok_packet().is_some_and(|packet| {
                let flags = packet.status_flags();
                flags.contains(StatusFlags::SERVER_STATUS_AUTOCOMMIT)
                    && !flags.contains(StatusFlags::SERVER_STATUS_IN_TRANS)
            }),
        };
        let mut outcome = self.execute(sql).await;
        for _ in 0..MAX_RETRIES {
            if !can_retry || !outcome.as_ref().is_err_and(SqlError::is_deadlock) {
                break;
            }
            match self.execute(sql).await {
                Err(SqlError::Refused { state, .. }) if state == IN_FAILED_TRANSACTION => break,
                retried => outcome = retried,
            }
        }
        outcome
    }

    /// Runs one or more statements, and drops their results.
    pub async fn execute(&mut self, sql: &str) -> Result<(), SqlError> {
        match &mut self.link {
            Link::Mysql(conn) => Ok(conn.query_drop(sql).await?),
            Link::Postgres(client) => Ok(client.batch_execute(sql).await?),
        }
    }

    pub async fn query(&mut self, sql: &str) -> Result<Vec<Row>, SqlError> {
        let mut shared: Option<Arc<[String]>> = None;
        let mut row = |names: &dyn Fn() -> Arc<[String]>, values| Row {
            names: shared.get_or_insert_with(names).clone(),
            values,
        };
        match &mut self.link {
            Link::Mysql(conn) => {
                let convert = |found: mysql_async::Row| {
                    let columns = found.columns();
                    let names = || columns.iter().map(|column| column.name_str().into_owned()).collect();
                    row(&names, read_mysql_values(found))
                };
                Ok(conn.query(sql).await?.into_iter().map(convert).collect())
            }
            Link::Postgres(client) => {
                let convert = |message| {
                    let SimpleQueryMessage::Row(found) = message else {
                        return None;
                    };
                    let names = || found.columns().iter().map(|column| column.name().to_owned()).collect();
                    Some(row(&names, read_postgres_values(&found)))
                };
                Ok(client
                    .simple_query(sql)
                    .await?
                    .into_iter()
                    .filter_map(convert)
                    .collect())
            }
        }
    }

    /// The values of each row as it arrives, for a result that may not fit in memory.
    pub async fn stream_rows<'a>(&'a mut self, sql: &'a str) -> Result<RowStream<'a>, SqlError> {
        match &mut self.link {
            Link::Mysql(conn) => {
                let rows = conn.query_stream::<mysql_async::Row, _>(sql).await?;
                Ok(rows.map_ok(read_mysql_values).err_into().boxed())
            }
            Link::Postgres(client) => {
                let read_message = |message| {
                    std::future::ready(Ok(match message {
                        SimpleQueryMessage::Row(row) => Some(read_postgres_values(&row)),
                        _ => None,
                    }))
                };
                let messages = client.simple_query_raw(sql).await?;
                Ok(messages.try_filter_map(read_message).err_into().boxed())
            }
        }
    }

    /// The first value of the first row; empty if there is none.
    pub async fn value(&mut self, sql: &str) -> Result<String, SqlError> {
        Ok(self
            .query(sql)
            .await?
            .first()
            .map(|row| row.text(0).to_owned())
            .unwrap_or_default())
    }

    /// Runs PostgreSQL's `COPY ... FROM STDIN` with `data` as its input.
    pub async fn copy_in(&mut self, sql: &str, data: Bytes) -> Result<(), SqlError> {
        let Link::Postgres(client) = &self.link else {
            return Err(SqlError::Refused {
                state: "0A000".into(),
                message: "COPY needs PostgreSQL".into(),
            });
        };
        let mut sink = std::pin::pin!(client.copy_in(sql).await?);
        sink.send(data).await?;
        sink.finish().await?;
        Ok(())
    }
}
