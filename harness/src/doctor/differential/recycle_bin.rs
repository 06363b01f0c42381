//! Doris keeps dropped, replaced and truncated tables for a day, even after `DROP DATABASE ... FORCE`.

use crate::engine::{Session, SqlError};

/// Erases what the recycle bin holds of `database`. Returns false if the server rejects that, as it does without
/// ADMIN_PRIV.
pub async fn purge(session: &mut Session, database: &str) -> Result<bool, SqlError> {
    match erase_entries(session, database).await {
        Ok(()) => Ok(true),
        Err(SqlError::Refused { .. }) => Ok(false),
        Err(error) => Err(error),
    }
}

async fn erase_entries(session: &mut Session, database: &str) -> Result<(), SqlError> {
    let databases = session.query("SHOW PROC '/dbs'").await?;
    let row = databases.iter().find(|row| row.get("DbName") == Some(database));
    let Some(id) = row.and_then(|row| row.get("DbId")) else {
        return Ok(());
    };
    let entries = session.query("SHOW CATALOG RECYCLE BIN").await?;
    if entries.iter().any(|entry| entry.get("DbId") == Some(id)) {
        session
            .execute(&format!("DROP CATALOG RECYCLE BIN WHERE 'DbId' = {id}"))
            .await?;
    }
    Ok(())
}
