//! The run's accounts in Doris, and the databases that they can write.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use tokio::sync::Mutex;

use crate::engine::{Account, AccountPurpose, Doris, Engine, Session};
use crate::env::{Environment, OwnAccounts};
use crate::model::Namespace;

/// Follows the run's prefix in the name of a database that a pipeline may use for tables of its own.
const SCRATCH_DATABASE: &str = "scratch";
/// A fault may have taken the master FE down.
const GRANT_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Target {
    pub pipeline_account: Account,
    pub query_account: Account,
    /// For `target_sql`.
    script_account: Account,
    env: Arc<Environment>,
    namespace: Namespace,
    /// The databases that `pipeline_account` can write. `None` if it is the environment's own account.
    granted_databases: Option<Mutex<BTreeSet<String>>>,
}

impl Target {
    pub async fn create(env: &Arc<Environment>, run_name: &str, namespace: &Namespace) -> Result<Self> {
        let doris = env.doris();
        let mut target = Self {
            pipeline_account: doris.account.clone(),
            query_account: doris.account.clone(),
            script_account: doris.account.clone(),
            env: env.clone(),
            namespace: namespace.clone(),
            granted_databases: None,
        };
        let own_accounts = env.get_account_policy().target;
        if own_accounts == OwnAccounts::None {
            return Ok(target);
        }

        target.query_account = Account::throwaway(AccountPurpose::Query.format_user(run_name));
        doris.create_account(&target.query_account).await?;
        doris.grant_reads(&target.query_account).await?;

        let writer = Account::throwaway(AccountPurpose::Pipeline.format_user(run_name));
        doris.create_account(&writer).await?;
        if env.is_users() && doris.denies_http_sql(&writer).await? {
            if own_accounts == OwnAccounts::Pipeline {
                return Ok(target);
            }
            bail!(
                "the FE takes SQL over HTTP only from administrators, so a pipeline cannot be confined; set \
                 `enable_all_http_auth = false` in fe.conf, or `disposable: true` in the environment file"
            );
        }
        if own_accounts == OwnAccounts::All {
            target.script_account = writer.clone();
        }
        target.pipeline_account = writer;
        target.granted_databases = Some(Mutex::default());
        let scratch_database = format!("{}{SCRATCH_DATABASE}", namespace.prefix);
        target
            .grant_databases([namespace.main_database(), scratch_database].into())
            .await?;
        Ok(target)
    }

    /// Lets the pipeline create and write those of `databases` that have the run's prefix.
    pub async fn grant_databases(&self, databases: BTreeSet<String>) -> Result<()> {
        let Some(granted) = &self.granted_databases else {
            return Ok(());
        };
        let mut granted = granted.lock().await;
        let is_new = |name: &String| name.starts_with(&self.namespace.prefix) && !granted.contains(name);
        let new_databases = Vec::from_iter(databases.into_iter().filter(is_new));
        if new_databases.is_empty() {
            return Ok(());
        }
        let deadline = Instant::now() + GRANT_TIMEOUT;
        while let Err(error) = self
            .env
            .doris()
            .grant_writes(&self.pipeline_account, &new_databases)
            .await
        {
            if error.is_denial() || Instant::now() > deadline {
                return Err(error).context("cannot grant the pipeline its databases in the target");
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        granted.extend(new_databases);
        Ok(())
    }

    /// Lets the pipeline create and read the run's external catalog.
    pub async fn grant_catalog(&self) -> Result<()> {
        if self.granted_databases.is_none() {
            return Ok(());
        }
        let name = self.namespace.format_catalog_name();
        let result = self.env.doris().grant_catalog(&self.pipeline_account, &name).await;
        result.context(
            "cannot grant the pipeline its catalog; the environment's account needs SELECT_PRIV, CREATE_PRIV, \
             DROP_PRIV and GRANT_PRIV on *.*.*",
        )
    }

    /// Runs [`crate::stages::BoundPipeline::target_statements`] as the pipeline's account.
    pub async fn create_tables(&self, statements: &[String]) -> Result<()> {
        if statements.is_empty() {
            return Ok(());
        }
        let doris = Doris {
            account: self.pipeline_account.clone(),
            ..self.env.doris()
        };
        let mut session = doris.connect().await?;
        for statement in statements {
            let result = session.execute(statement).await;
            result.with_context(|| format!("cannot create the pipeline's tables with `{statement}`"))?;
        }
        Ok(())
    }

    /// A session for `target_sql`, in the run's main database.
    pub async fn open_script_session(&self) -> Result<Session> {
        let doris = Doris {
            account: self.script_account.clone(),
            ..self.env.doris()
        };
        let mut session = doris.connect().await?;
        let database = Engine::Mysql.quote(&self.namespace.main_database());
        session
            .execute(&format!("CREATE DATABASE IF NOT EXISTS {database}"))
            .await?;
        session.execute(&format!("USE {database}")).await?;
        Ok(session)
    }
}
