//! The accounts that a run creates on a source server, and the grants of the account that it is given.

use anyhow::Result;
use async_trait::async_trait;

use crate::engine::{Account, Server, Session};

/// What one of a run's accounts is for.
#[derive(Clone, Copy)]
pub enum AccountPurpose {
    Pipeline,
    /// The scenario's SQL at the source.
    Script,
    /// The scenario's `queries` in Doris.
    Query,
}

impl AccountPurpose {
    pub fn format_user(self, run_name: &str) -> String {
        match self {
            Self::Pipeline => run_name.to_owned(),
            Self::Script => format!("{run_name}_sql"),
            Self::Query => format!("{run_name}_read"),
        }
    }
}

/// The run's own accounts. The first reads its databases, and the second writes them.
#[derive(Clone, Copy)]
pub struct SchemaGrantees<'a> {
    pub pipeline: &'a Account,
    pub script: Option<&'a Account>,
}

/// How an account differs from what a run needs. Each entry is the SQL statement that removes the difference.
#[derive(Debug, Default)]
pub struct GrantReview {
    /// No run works without these.
    pub missing: Vec<String>,
    /// Empty if the account can create the run's accounts.
    pub missing_for_accounts: Vec<String>,
    /// Empty if the account itself can write only databases named `cdcbench_*`.
    pub excess: Vec<String>,
    /// What every account holds, so the run's own would not be confined either.
    pub public_excess: Vec<String>,
}

#[async_trait]
pub trait AccountManagement: Sync {
    /// Creates an account that may replicate, and is no superuser.
    async fn create_pipeline_account(&self, session: &mut Session, account: &Account) -> Result<()>;

    /// Creates an account with no server-wide privilege, whose tables `pipeline` can replicate.
    async fn create_script_account(&self, session: &mut Session, account: &Account, pipeline: &Account) -> Result<()>;

    /// Grants access to every database whose name starts with `prefix`, if grants take a pattern.
    async fn grant_on_prefix(
        &self,
        _session: &mut Session,
        _prefix: &str,
        _grantees: SchemaGrantees<'_>,
    ) -> Result<()> {
        Ok(())
    }

    /// Grants access to the database `name`, unless [`Self::grant_on_prefix`] or ownership gives it.
    async fn grant_on_database(
        &self,
        _session: &mut Session,
        _name: &str,
        _grantees: SchemaGrantees<'_>,
    ) -> Result<()> {
        Ok(())
    }

    /// Whether the session's account can write every database and change server settings.
    async fn is_administrator(&self, session: &mut Session) -> Result<bool>;

    /// Returns false if there was no such account, or if this session may not manage accounts and so made none.
    async fn drop_account(&self, session: &mut Session, user: &str) -> Result<bool>;

    /// Reviews the account of `server`, and changes nothing.
    async fn review_grants(&self, server: &Server) -> Result<GrantReview>;
}

impl Session {
    pub async fn create_pipeline_account(&mut self, account: &Account) -> Result<()> {
        self.get_database().create_pipeline_account(self, account).await
    }

    pub async fn is_administrator(&mut self) -> Result<bool> {
        self.get_database().is_administrator(self).await
    }

    pub async fn drop_account(&mut self, user: &str) -> Result<bool> {
        self.get_database().drop_account(self, user).await
    }
}
