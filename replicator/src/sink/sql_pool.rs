//! A pool of sessions on the frontends' MySQL port, which carry all of the replicator's SQL.

use std::time::Duration;

use cdcbench_connection::{FRESH_READ_SETTINGS, QueryConnectError, QueryConnection, QueryConnector, ResultSet};
use mysql_async::ServerError;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;

use super::client::describe_https_error;
use super::doris_error::DorisError;
use crate::config;
use crate::model::{Error, Result};

/// Doris allows an account 100 by default.
const MAX_CONNECTIONS: usize = 8;
/// Load balancers close idle connections, often without a packet to say so.
const MAX_IDLE_TIME: Duration = Duration::from_secs(20);
const SETTING_TIMEOUT: Duration = Duration::from_secs(4);
/// A starting frontend opens its HTTP port shortly before its MySQL port.
const INFERRED_PORT_TIMEOUT: Duration = Duration::from_secs(15);

/// Each overrides a global value that would change a statement or its result.
pub const SESSION_SETTINGS: [&str; 2] = [
    // NO_BACKSLASH_ESCAPES would change our literals.
    "sql_mode = ''",
    // Deleted rows would be found, and hidden columns described.
    "show_hidden_columns = false",
];

pub(super) struct SqlPool {
    connector: QueryConnector,
    permits: Semaphore,
    /// Each with the time of its last use, the most recent last.
    idle: Mutex<Vec<(QueryConnection, Instant)>>,
    port_state: Mutex<PortState>,
}

/// Tells a wrong query port, which is a stop, from an outage.
#[derive(Clone, Copy)]
enum PortState {
    Untested,
    /// Since then HTTP has answered, and the port that was inferred from it has not.
    UnreachableSince(Instant),
    Reached,
}

/// Statements that must reach one frontend, such as `SYNC` and the read that follows it, share a session.
pub(super) struct SqlSession<'a> {
    pool: &'a SqlPool,
    /// `None` while a statement runs, so that a connection whose statement was cancelled or lost is never used again.
    connection: Option<QueryConnection>,
    /// False once the session has changed a variable.
    is_reusable: bool,
    _permit: SemaphorePermit<'a>,
}

impl SqlPool {
    pub fn new(config: &config::DorisSink) -> Result<Self> {
        Ok(Self {
            connector: config
                .build_query_connector()
                .map_err(|error| describe_https_error("Doris", &error))?,
            permits: Semaphore::new(MAX_CONNECTIONS),
            idle: Mutex::default(),
            port_state: Mutex::new(PortState::Untested),
        })
    }

    pub async fn open_session(&self) -> Result<SqlSession<'_>> {
        let permit = self.permits.acquire().await.expect("the semaphore is never closed");
        let connection = match self.take_idle_connection() {
            Some(connection) => connection,
            None => self.connect().await?,
        };
        Ok(SqlSession {
            pool: self,
            connection: Some(connection),
            is_reusable: true,
            _permit: permit,
        })
    }

    fn take_idle_connection(&self) -> Option<QueryConnection> {
        let generation = self.connector.get_generation();
        let mut idle = self.idle.lock();
        idle.retain(|(connection, last_use)| connection.generation == generation && last_use.elapsed() < MAX_IDLE_TIME);
        idle.pop().map(|(connection, _)| connection)
    }

    async fn connect(&self) -> Result<QueryConnection> {
        let mut connection = self
            .connector
            .connect()
            .await
            .map_err(|error| self.record_connect_error(&error))?;
        *self.port_state.lock() = PortState::Reached;
        for setting in SESSION_SETTINGS.into_iter().chain(FRESH_READ_SETTINGS) {
            let answer = self
                .run_statement(&mut connection, &format!("SET {setting}"), SETTING_TIMEOUT)
                .await?;
            self.check_setting(answer, connection.generation)?;
        }
        Ok(connection)
    }

    /// A release that rejects a variable lacks the feature too, so only an outage is an error.
    fn check_setting(&self, answer: Result<ResultSet, ServerError>, generation: usize) -> Result<()> {
        match answer.map_err(|error| DorisError::from_sql_error(&error, "")) {
            Err(error) if error.kind.is_transient() => {
                self.connector.fail_over(generation);
                Err(Error::retry(format_args!("Doris refused a session setting: {error}")))
            }
            _ => Ok(()),
        }
    }

    fn record_connect_error(&self, error: &QueryConnectError) -> Error {
        let mut state = self.port_state.lock();
        *state = match (*state, error.is_inferred_port_unreachable()) {
            (PortState::Untested, true) => PortState::UnreachableSince(Instant::now()),
            (PortState::UnreachableSince(_), false) => PortState::Untested,
            (unchanged, _) => unchanged,
        };
        let is_wrong_port =
            matches!(*state, PortState::UnreachableSince(since) if since.elapsed() >= INFERRED_PORT_TIMEOUT);
        if error.is_permanent() || is_wrong_port {
            Error::Stop(error.to_string())
        } else {
            Error::retry(error)
        }
    }

    /// After an outer error, `connection` must be dropped.
    async fn run_statement(
        &self,
        connection: &mut QueryConnection,
        statement: &str,
        timeout: Duration,
    ) -> Result<Result<ResultSet, ServerError>> {
        let cause = match tokio::time::timeout(timeout, ResultSet::fetch(&mut connection.connection, statement)).await {
            Ok(Ok(result)) => return Ok(Ok(result)),
            Ok(Err(mysql_async::Error::Server(error))) => return Ok(Err(error)),
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("no reply in {} s", timeout.as_secs()),
        };
        self.connector.fail_over(connection.generation);
        Err(Error::retry(format_args!(
            "Doris's MySQL port at {}: {cause}",
            connection.address
        )))
    }
}

impl SqlSession<'_> {
    /// The inner error is Doris's answer. After an outer error the statement may have run, or may still run.
    pub async fn query(mut self, statement: &str, timeout: Duration) -> Result<(Self, Result<ResultSet, ServerError>)> {
        let mut connection = self.connection.take().expect("a failed statement consumes its session");
        let answer = self.pool.run_statement(&mut connection, statement, timeout).await?;
        self.connection = Some(connection);
        Ok((self, answer))
    }

    /// Before 4.0, names outside ASCII need this. Other sessions go without, since on 2.1 it forbids a space in a name.
    pub async fn enable_unicode_names(mut self) -> Result<Self> {
        self.is_reusable = false;
        let (session, _) = self
            .query("SET enable_unicode_name_support = true", SETTING_TIMEOUT)
            .await?;
        Ok(session)
    }

    /// Lets later sessions try another frontend.
    pub fn fail_over(&self) {
        if let Some(connection) = &self.connection {
            self.pool.connector.fail_over(connection.generation);
        }
    }
}

impl Drop for SqlSession<'_> {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take().filter(|_| self.is_reusable) {
            self.pool.idle.lock().push((connection, Instant::now()));
        }
    }
}
