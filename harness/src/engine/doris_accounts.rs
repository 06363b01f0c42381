//! The accounts that a run creates in Doris.
//!
//! Doris has no wildcard in the database name of a grant, so each database is granted by name.

use anyhow::Result;
use cdcbench_connection::HttpClient;
use reqwest::Method;
use secrecy::ExposeSecret;

use super::{Account, Doris, Engine, Row, Session, SqlError};

/// What a pipeline needs on a database. With CREATE_PRIV among them, the database need not exist yet.
pub const DORIS_WRITE_PRIVILEGES: [&str; 5] = ["SELECT_PRIV", "LOAD_PRIV", "ALTER_PRIV", "CREATE_PRIV", "DROP_PRIV"];

fn format_identity(user: &str) -> String {
    format!("{}@'%'", Engine::Mysql.literal(user))
}

impl Doris {
    /// Creates `account` with no privilege on any database.
    pub async fn create_account(&self, account: &Account) -> Result<()> {
        let mut session = self.connect().await?;
        let identity = format_identity(&account.user);
        let password = Engine::Mysql.literal(account.password.expose_secret());
        session
            .execute(&format!("CREATE USER {identity} IDENTIFIED BY {password}"))
            .await?;
        for resource in list_required_resources(&mut session).await? {
            session
                .execute(&format!("GRANT USAGE_PRIV ON {resource} TO {identity}"))
                .await?;
        }
        Ok(())
    }

    pub async fn grant_writes(&self, account: &Account, databases: &[String]) -> Result<(), SqlError> {
        let mut session = self.connect().await?;
        let privileges = DORIS_WRITE_PRIVILEGES.join(", ");
        let identity = format_identity(&account.user);
        for database in databases {
            let database = Engine::Mysql.quote(database);
            session
                .execute(&format!("GRANT {privileges} ON internal.{database}.* TO {identity}"))
                .await?;
        }
        Ok(())
    }

    /// Lets `account` create, read and drop the one external catalog `name`, which need not exist yet.
    pub async fn grant_catalog(&self, account: &Account, name: &str) -> Result<(), SqlError> {
        let identity = format_identity(&account.user);
        let catalog = Engine::Mysql.quote(name);
        let statement = format!("GRANT SELECT_PRIV, CREATE_PRIV, DROP_PRIV ON {catalog}.*.* TO {identity}");
        self.connect().await?.execute(&statement).await
    }

    /// Lets `account` read every database. SELECT_PRIV alone cannot be granted on one that does not exist yet.
    pub async fn grant_reads(&self, account: &Account) -> Result<(), SqlError> {
        let identity = format_identity(&account.user);
        self.connect()
            .await?
            .execute(&format!("GRANT SELECT_PRIV ON internal.*.* TO {identity}"))
            .await
    }

    /// Returns false if there was no such account, or if this account may not manage others and so made none.
    pub async fn drop_account(&self, user: &str) -> Result<bool, SqlError> {
        match self
            .connect()
            .await?
            .execute(&format!("DROP USER {}", format_identity(user)))
            .await
        {
            Ok(()) => Ok(true),
            Err(error) if error.is_denial() || error.to_string().contains("does not exist") => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Whether the FE keeps SQL over HTTP from `account`, as `enable_all_http_auth` makes Doris 3.1 and 4.1 do.
    pub async fn denies_http_sql(&self, account: &Account) -> Result<bool> {
        let frontend = self.tls.locate_frontend(&self.frontends[0].http);
        let request = self
            .tls
            .build_http_client()?
            .build_request(Method::POST, &frontend, "/api/query/default_cluster/information_schema")
            .basic_auth(&account.user, Some(account.password.expose_secret()))
            .timeout(std::time::Duration::from_secs(10))
            .json(&serde_json::json!({"stmt": "SELECT 1"}));
        // Any other failure is not about this account.
        let Ok(response) = HttpClient::send(request).await else {
            return Ok(false);
        };
        Ok(response.text().await.is_ok_and(|reply| reply.contains("Admin_priv")))
    }
}

/// With separated storage, an account needs USAGE_PRIV on a compute group and on the storage vaults.
async fn list_required_resources(session: &mut Session) -> Result<Vec<String>, SqlError> {
    let mut resources = Vec::new();
    for group in query_if_supported(session, "SHOW COMPUTE GROUPS").await? {
        if group
            .get("IsCurrent")
            .is_some_and(|value| value.eq_ignore_ascii_case("true"))
        {
            resources.push(format!("COMPUTE GROUP {}", Engine::Mysql.literal(group.text(0))));
        }
    }
    for vault in query_if_supported(session, "SHOW STORAGE VAULT").await? {
        resources.push(format!("STORAGE VAULT {}", Engine::Mysql.literal(vault.text(0))));
    }
    Ok(resources)
}

/// A cluster that rejects the statement has none of what it lists.
pub(super) async fn query_if_supported(session: &mut Session, sql: &str) -> Result<Vec<Row>, SqlError> {
    match session.query(sql).await {
        Err(SqlError::Refused { .. }) => Ok(Vec::new()),
        outcome => outcome,
    }
}
