//! A run's accounts, and their grants on its databases.

use anyhow::Result;
use async_trait::async_trait;
use secrecy::ExposeSecret;

use super::{ENGINE, Flavor, grants};
use crate::database::{AccountManagement, GrantReview, SchemaGrantees};
use crate::engine::{Account, Server, Session};

#[async_trait]
impl AccountManagement for Flavor {
    async fn create_pipeline_account(&self, session: &mut Session, account: &Account) -> Result<()> {
        create_user(session, account).await?;
        let grantee = format_grantee(&account.user);
        let sql = format!("GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {grantee}");
        Ok(session.execute(&sql).await?)
    }

    async fn create_script_account(&self, session: &mut Session, account: &Account, _pipeline: &Account) -> Result<()> {
        create_user(session, account).await
    }

    async fn grant_on_prefix(&self, session: &mut Session, prefix: &str, grantees: SchemaGrantees<'_>) -> Result<()> {
        if grants::has_grant_wildcards(session).await? {
            let pattern = format!("{}%", prefix.replace('_', r"\_"));
            self.grant_on_pattern(session, &pattern, grantees).await?;
        }
        Ok(())
    }

    async fn grant_on_database(&self, session: &mut Session, name: &str, grantees: SchemaGrantees<'_>) -> Result<()> {
        if !grants::has_grant_wildcards(session).await? {
            self.grant_on_pattern(session, name, grantees).await?;
        }
        Ok(())
    }

    async fn is_administrator(&self, session: &mut Session) -> Result<bool> {
        let grants = session.query("SHOW GRANTS").await?;
        let mut global_grants = grants.iter().filter_map(|grant| grant.text(0).split_once(" ON *.* "));
        // MySQL spells out ALL PRIVILEGES.
        Ok(global_grants.any(|(privileges, _)| {
            privileges.contains("ALL PRIVILEGES") || privileges.contains("SUPER") && privileges.contains("DROP,")
        }))
    }

    async fn drop_account(&self, session: &mut Session, user: &str) -> Result<bool> {
        let sql = format!("DROP USER IF EXISTS {}", format_grantee(user));
        match session.execute(&sql).await {
            // An account that does not exist gives a note.
            Ok(()) => Ok(session.query("SHOW WARNINGS").await?.is_empty()),
            Err(error) if error.is_denial() => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    async fn review_grants(&self, server: &Server) -> Result<GrantReview> {
        grants::review_grants(server, *self).await
    }
}

impl Flavor {
    async fn grant_on_pattern(self, session: &mut Session, pattern: &str, grantees: SchemaGrantees<'_>) -> Result<()> {
        let format_grant = |privileges: &str, account: &Account| {
            format!(
                "GRANT {privileges} ON {}.* TO {}",
                ENGINE.quote(pattern),
                format_grantee(&account.user)
            )
        };
        session.execute(&format_grant("SELECT", grantees.pipeline)).await?;
        if let Some(script) = grantees.script {
            let privileges = grants::list_script_privileges(self).join(", ");
            session.execute(&format_grant(&privileges, script)).await?;
        }
        Ok(())
    }
}

async fn create_user(session: &mut Session, account: &Account) -> Result<()> {
    let password = ENGINE.literal(account.password.expose_secret());
    let sql = format!("CREATE USER {} IDENTIFIED BY {password}", format_grantee(&account.user));
    Ok(session.execute(&sql).await?)
}

fn format_grantee(user: &str) -> String {
    format!("{}@'%'", ENGINE.quote(user))
}
