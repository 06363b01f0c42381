//! Sending statements, and repeating an operation until it succeeds or Doris refuses it for good.

use std::fmt::Display;
use std::time::Duration;

use cdcbench_connection::ResultSet;
use tokio::time::Instant;

use super::Catalog;
use crate::model::{CauseKind, Error, Result, TableRef};
use crate::sink::client;
use crate::sink::doris_error::{DorisError, ErrorKind, RetryBudget, RetryDecision};
use crate::sink::names::{COLUMN_REMEDIATION, TABLE_REMEDIATION};
use crate::sink::sql_pool::{SqlPool, SqlSession};

/// The first timeout of a statement, and its increase after each one that took that long.
const TIMEOUT_STEP: Duration = Duration::from_secs(10);

const STATEMENT_REMEDIATION: &str = "undo the change at the source, make it in Doris by hand, rename a column with a \
    transform's `projection`, route the table to another name, or leave it out with `tables.exclude`";

/// What one operation has learned from its failed attempts.
#[derive(Clone)]
pub(super) struct AttemptHistory {
    /// For each statement.
    timeout: Duration,
    budget: RetryBudget,
}

impl AttemptHistory {
    pub fn new(timeout: Duration) -> Self {
        Self {
            timeout,
            budget: RetryBudget::default(),
        }
    }
}

/// One attempt at an operation. Its statements share a session.
pub(super) struct Attempt<'a> {
    pool: &'a SqlPool,
    /// The table that errors name.
    subject: TableRef,
    session: Option<SqlSession<'a>>,
    state: &'a mut AttemptHistory,
}

impl Catalog {
    pub(super) async fn retry_with_backoff<T>(
        &self,
        subject: &impl Display,
        mut operation: impl AsyncFnMut(&mut Attempt) -> Result<T>,
    ) -> Result<T> {
        let mut state = AttemptHistory::new(TIMEOUT_STEP);
        let mut retry_state = self.status.track_retries(format!("preparing {subject}"));
        loop {
            let outcome = operation(&mut Attempt::new(&self.client.sql, subject, &mut state)).await;
            match outcome {
                Ok(value) => return Ok(value),
                Err(error) => retry_state.wait(error).await?,
            }
        }
    }
}

impl<'a> Attempt<'a> {
    pub fn new(pool: &'a SqlPool, subject: &impl Display, state: &'a mut AttemptHistory) -> Self {
        Self {
            pool,
            subject: TableRef::Target(subject.to_string()),
            session: None,
            state,
        }
    }

    /// The inner error is Doris's refusal, for [`Self::handle_refusal`].
    pub async fn send(&mut self, statement: &str) -> Result<Result<ResultSet, DorisError>> {
        let session = self.take_session().await?;
        let started = Instant::now();
        let outcome = session.query(statement, self.state.timeout).await;
        if started.elapsed() >= self.state.timeout {
            self.state.timeout += TIMEOUT_STEP;
        }
        let (session, answer) = outcome?;
        self.session = Some(session);
        Ok(answer.map_err(|error| DorisError::from_sql_error(&error, statement)))
    }

    pub async fn query(&mut self, statement: &str) -> Result<ResultSet> {
        self.send(statement)
            .await?
            .map_err(|error| self.handle_refusal(statement, &error))
    }

    /// Runs a statement that may make a name.
    pub async fn define(&mut self, statement: &str) -> Result<()> {
        self.allow_names_in(statement).await?;
        self.query(statement).await.map(drop)
    }

    /// Lets the rest of this attempt make the names that `sql` quotes, such as those that `CREATE TABLE LIKE` copies.
    pub async fn allow_names_in(&mut self, sql: &str) -> Result<()> {
        if has_non_ascii_name(sql) {
            self.session = Some(self.take_session().await?.enable_unicode_names().await?);
        }
        Ok(())
    }

    /// A frontend that is not the master may lag behind it.
    pub async fn sync(&mut self) -> Result<()> {
        self.query("SYNC").await.map(drop)
    }

    pub fn release_session(&mut self) {
        self.session = None;
    }

    async fn take_session(&mut self) -> Result<SqlSession<'a>> {
        match self.session.take() {
            Some(session) => Ok(session),
            None => self.pool.open_session().await,
        }
    }

    /// Returns a retry, or a stop. [`Error::Table`] means that Doris will not run `statement`.
    pub fn handle_refusal(&mut self, statement: &str, error: &DorisError) -> Error {
        let statement = client::excerpt(statement);
        let cause = format!("Doris refused `{statement}`: {error}");
        if self.state.budget.record_refusal(error.kind, Instant::now()) == RetryDecision::Retry {
            if let Some(session) = &self.session {
                session.fail_over();
            }
            return Error::retry(cause);
        }
        let remediation = match error.kind {
            ErrorKind::Denied => return error.describe_denial(format_args!("`{statement}`")),
            ErrorKind::InvalidColumnName => {
                return Error::table(
                    self.subject.clone(),
                    CauseKind::RejectedStatement,
                    error,
                    COLUMN_REMEDIATION,
                );
            }
            ErrorKind::InvalidTableName => {
                return Error::table(
                    self.subject.clone(),
                    CauseKind::RejectedStatement,
                    error,
                    TABLE_REMEDIATION,
                );
            }
            ErrorKind::TooFewBackends => "start more backends, or lower `table.create.properties.replication_num`",
            ErrorKind::UnknownTable => "start again, which creates the table and copies it",
            ErrorKind::BackendFailure => "correct what that backend's log reports, then start again",
            _ => STATEMENT_REMEDIATION,
        };
        Error::table(self.subject.clone(), CauseKind::RejectedStatement, cause, remediation)
    }
}

/// Whether `sql` has a character outside ASCII other than in a string literal.
fn has_non_ascii_name(sql: &str) -> bool {
    let mut open_quote = None;
    let mut characters = sql.chars();
    while let Some(character) = characters.next() {
        match (open_quote, character) {
            (None | Some('`'), _) if !character.is_ascii() => return true,
            (None, '`' | '\'' | '"') => open_quote = Some(character),
            (Some('\'' | '"'), '\\') => _ = characters.next(),
            _ if open_quote == Some(character) => open_quote = None,
            _ => {}
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_call_for_unicode_support() {
        assert!(has_non_ascii_name("ADD COLUMN `it's` INT DEFAULT '`', `größe` INT"));
        assert!(!has_non_ascii_name(r"ADD COLUMN `Order Date` INT DEFAULT 'a\'größe'"));
    }
}
