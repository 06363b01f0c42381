//! A run's roles. They own its database, and so need no grant on it.

use anyhow::Result;
use async_trait::async_trait;
use secrecy::ExposeSecret;

use super::{ENGINE, Postgres, grants};
use crate::database::{AccountManagement, GrantReview};
use crate::engine::{Account, Server, Session};

#[async_trait]
impl AccountManagement for Postgres {
    async fn create_pipeline_account(&self, session: &mut Session, account: &Account) -> Result<()> {
        create_role(session, account).await?;
        let sql = format!("ALTER ROLE {} REPLICATION", ENGINE.quote(&account.user));
        Ok(session.execute(&sql).await?)
    }

    async fn create_script_account(&self, session: &mut Session, account: &Account, pipeline: &Account) -> Result<()> {
        create_role(session, account).await?;
        // Only an owner may publish a table.
        let sql = format!(
            "GRANT {} TO {}",
            ENGINE.quote(&account.user),
            ENGINE.quote(&pipeline.user)
        );
        Ok(session.execute(&sql).await?)
    }

    async fn is_administrator(&self, session: &mut Session) -> Result<bool> {
        Ok(session.value("SHOW is_superuser").await? == "on")
    }

    async fn drop_account(&self, session: &mut Session, user: &str) -> Result<bool> {
        let roles_query = format!("SELECT 1 FROM pg_roles WHERE rolname = {}", ENGINE.literal(user));
        let exists = !session.query(&roles_query).await?.is_empty();
        if exists {
            session
                .execute(&format!("DROP ROLE IF EXISTS {}", ENGINE.quote(user)))
                .await?;
        }
        Ok(exists)
    }

    async fn review_grants(&self, server: &Server) -> Result<GrantReview> {
        grants::review_grants(server).await
    }
}

async fn create_role(session: &mut Session, account: &Account) -> Result<()> {
    let role = ENGINE.quote(&account.user);
    let password = ENGINE.literal(account.password.expose_secret());
    let sql = format!("CREATE ROLE {role} LOGIN PASSWORD {password} ROLE CURRENT_USER");
    Ok(session.execute(&sql).await?)
}
