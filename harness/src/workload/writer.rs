//! One connection that carries out transactions, each exactly once, whatever happens to the source.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::generator::Transaction;
use super::statements::{self, Request};
use crate::engine::{Session, SqlError};
use crate::env::Environment;
use crate::observe::Recorder;

/// How long the source may be unavailable before the run gives up.
const RETRY_TIMEOUT: Duration = Duration::from_secs(120);
const RETRY_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Acknowledged,
    /// A reply was lost, and the source settled it later, so the moment of the commit is not known.
    Settled,
}

pub struct Writer {
    env: Arc<Environment>,
    database: String,
    recorder: Recorder,
    /// By source server.
    sessions: HashMap<usize, Session>,
    /// The servers whose sessions have foreign key checks turned off.
    unchecked_servers: HashSet<usize>,
    /// The labels of the tables whose generated rows have violated a foreign key.
    unchecked_tables: HashSet<String>,
}

impl Writer {
    pub fn new(env: Arc<Environment>, database: &str, recorder: Recorder) -> Self {
        Self {
            env,
            database: database.to_owned(),
            recorder,
            sessions: HashMap::new(),
            unchecked_servers: HashSet::new(),
            unchecked_tables: HashSet::new(),
        }
    }

    pub async fn connect(&mut self, server: usize) -> Result<&mut Session, SqlError> {
        let session = match self.sessions.remove(&server) {
            Some(session) => session,
            None => self.open(server).await?,
        };
        Ok(self.sessions.entry(server).or_insert(session))
    }

    /// Rolls back whatever the session had begun. Returns whether there was one.
    pub fn disconnect(&mut self, server: usize) -> bool {
        self.unchecked_servers.remove(&server);
        self.sessions.remove(&server).is_some()
    }

    async fn open(&self, server: usize) -> Result<Session, SqlError> {
        let server = self.env.sources().swap_remove(server);
        let mut session = server.connect_to_run(&self.database).await?;
        session.configure_for_harness().await?;
        Ok(session)
    }

    pub async fn write(&mut self, transaction: &Transaction) -> Result<Outcome> {
        let label = &transaction.table.label;
        let mut outcome = Outcome::Acknowledged;
        let mut failing_since = None;
        loop {
            let Err(error) = self.attempt(transaction, outcome).await else {
                return Ok(outcome);
            };
            let was_connected = self.disconnect(transaction.table.server);
            match &error {
                SqlError::Lost(_) if was_connected => outcome = Outcome::Settled,
                SqlError::Lost(_) => {}
                error if is_transient(error) => {}
                error if is_foreign_key_violation(error) && self.checks_foreign_keys(transaction) => {
                    self.unchecked_tables.insert(label.clone());
                    self.recorder.note(format!(
                        "{label} was written without foreign key checks or cascades: generated rows violated one."
                    ));
                    continue;
                }
                _ => bail!("the source refused a generated write to {label}: {error}"),
            }
            if failing_since.get_or_insert_with(Instant::now).elapsed() > RETRY_TIMEOUT {
                return Err(error).with_context(|| format!("the source took no write for {RETRY_TIMEOUT:?}"));
            }
            tokio::time::sleep(RETRY_INTERVAL).await;
        }
    }

    /// In a cycle of foreign keys, some initial rows precede their parents.
    fn checks_foreign_keys(&self, transaction: &Transaction) -> bool {
        let is_initial_child = transaction.version == 0 && !transaction.table.parent_names.is_empty();
        !is_initial_child && !self.unchecked_tables.contains(&transaction.table.label)
    }

    async fn set_foreign_key_checks(&mut self, server: usize, is_enabled: bool) -> Result<(), SqlError> {
        let is_changed = if is_enabled {
            self.unchecked_servers.remove(&server)
        } else {
            self.unchecked_servers.insert(server)
        };
        if !is_changed {
            return Ok(());
        }
        let session = self.connect(server).await?;
        let dialect = session.engine().get_dialect();
        let sql = if is_enabled {
            dialect.enable_foreign_key_checks
        } else {
            dialect.disable_foreign_key_checks
        };
        match session.execute(sql).await {
            Err(lost @ SqlError::Lost(_)) => Err(lost),
            _ => Ok(()),
        }
    }

    async fn attempt(&mut self, transaction: &Transaction, previous_outcome: Outcome) -> Result<(), SqlError> {
        let server = transaction.table.server;
        self.set_foreign_key_checks(server, self.checks_foreign_keys(transaction))
            .await?;
        let session = self.connect(server).await?;
        let engine = session.engine();
        if previous_outcome == Outcome::Settled
            && let Some(query) = statements::build_commit_check(transaction, engine)
            && !session.query(&query).await?.is_empty()
        {
            return Ok(());
        }
        for request in statements::build_requests(transaction, engine) {
            match request {
                Request::Sql(sql) => session.execute(&sql).await?,
                Request::Copy { sql, rows } => session.copy_in(&sql, rows.into()).await?,
            }
        }
        Ok(())
    }
}

/// Deadlocks, lock timeouts, interrupted statements and tables caught in the middle of DDL.
fn is_transient(error: &SqlError) -> bool {
    let SqlError::Refused { state, message } = error else {
        return false;
    };
    let by_message = ["Lock wait timeout", "definition has changed"]
        .iter()
        .any(|words| message.contains(words));
    state.starts_with("40") || ["55P03", "57014", "70100"].contains(&state.as_str()) || by_message
}

fn is_foreign_key_violation(error: &SqlError) -> bool {
    let SqlError::Refused { state, message } = error else {
        return false;
    };
    ["23001", "23503"].contains(&state.as_str()) || message.contains("a foreign key constraint fails")
}
