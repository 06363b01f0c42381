//! The run's accounts on one source server.

use anyhow::Result;

use crate::database::SchemaGrantees;
use crate::engine::{Account, AccountPurpose, Server};
use crate::env::OwnAccounts;
use crate::model::Namespace;

pub struct SourceAccounts {
    pub pipeline: Account,
    /// For the scenario's SQL. `None` if that runs as the environment's account.
    pub script: Option<Account>,
    own_accounts: OwnAccounts,
}

impl SourceAccounts {
    /// Where schemas are nested it also creates the run's one database, which the accounts own.
    pub async fn create(
        server: &Server,
        own_accounts: OwnAccounts,
        run_name: &str,
        namespace: &Namespace,
    ) -> Result<Self> {
        let mut admin = server.connect(None).await?;
        let database = server.engine.get_database();
        let mut accounts = Self {
            pipeline: server.account.clone(),
            script: None,
            own_accounts,
        };
        if own_accounts != OwnAccounts::None {
            accounts.pipeline = Account::throwaway(AccountPurpose::Pipeline.format_user(run_name));
            admin.create_pipeline_account(&accounts.pipeline).await?;
        }
        if own_accounts == OwnAccounts::All {
            let script = Account::throwaway(AccountPurpose::Script.format_user(run_name));
            database
                .create_script_account(&mut admin, &script, &accounts.pipeline)
                .await?;
            accounts.script = Some(script);
        }
        if server.engine.has_nested_schemas() {
            admin
                .create_database(&namespace.main_database(), accounts.get_owner())
                .await?;
        }
        if let Some(grantees) = accounts.get_grantees() {
            database
                .grant_on_prefix(&mut admin, &namespace.prefix, grantees)
                .await?;
        }
        Ok(accounts)
    }

    /// Owns the run's database and tables, where those have an owner.
    pub fn get_owner(&self) -> &Account {
        self.script.as_ref().unwrap_or(&self.pipeline)
    }

    /// Creates a server database that the accounts can use.
    pub async fn create_database(&self, server: &Server, name: &str) -> Result<()> {
        let mut admin = server.connect(None).await?;
        if let Some(grantees) = self.get_grantees() {
            server
                .engine
                .get_database()
                .grant_on_database(&mut admin, name, grantees)
                .await?;
        }
        admin.create_database(name, self.get_owner()).await
    }

    /// `None` if the run has no accounts of its own.
    fn get_grantees(&self) -> Option<SchemaGrantees<'_>> {
        let grantees = SchemaGrantees {
            pipeline: &self.pipeline,
            script: self.script.as_ref(),
        };
        (self.own_accounts != OwnAccounts::None).then_some(grantees)
    }
}
