//! Detects a scenario's SQL that leaves the run's databases, and explains a statement that a server denies.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use cdcbench_checker::TableName;

use super::source_tables::can_name_tables;
use crate::engine::script::Statement;
use crate::engine::{Server, Session, SqlError};

const OUTSIDE_DATABASE_ADVICE: &str = "is outside the run's databases and would not be compared. Remove `CREATE \
    DATABASE`, `USE` and database qualifiers from the SQL; for several databases, list them under `databases` and give \
    each step its `database`";

/// The tables of a MySQL or MariaDB server that belong to no run, as they were before a script. On PostgreSQL a
/// session cannot leave the run's database.
pub struct OutsideTables {
    server: Server,
    query: &'static str,
    tables: BTreeSet<CreatedTable>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CreatedTable {
    name: TableName,
    /// Differs when a script drops and recreates the table that it left in an earlier run.
    create_time: String,
}

impl OutsideTables {
    /// `None` if `statements` cannot create such a table, or if a fault has taken `server` down.
    pub async fn take_snapshot(server: Server, statements: &[Statement]) -> Option<Self> {
        let query = server.engine.get_database().get_catalog_queries().outside_tables?;
        if !statements.iter().any(can_name_tables) {
            return None;
        }
        let tables = list_outside_tables(&server, query).await.ok()?;
        Some(Self { server, query, tables })
    }

    /// Fails if a table has appeared since the snapshot. `location` is that of the script.
    pub async fn check_unchanged(&self, location: &str) -> Result<()> {
        // A fault may have just taken the server down.
        let Ok(tables) = list_outside_tables(&self.server, self.query).await else {
            return Ok(());
        };
        if let Some(CreatedTable { name, .. }) = tables.difference(&self.tables).next() {
            bail!(
                "the script that starts at {location} created or altered table `{}`.`{}`, which \
                 {OUTSIDE_DATABASE_ADVICE}",
                name.schema,
                name.name
            );
        }
        Ok(())
    }
}

async fn list_outside_tables(server: &Server, query: &str) -> Result<BTreeSet<CreatedTable>, SqlError> {
    let rows = server.connect(None).await?.query(query).await?;
    let tables = rows.iter().map(|row| CreatedTable {
        name: TableName::new(row.text(0), row.text(1)),
        create_time: row.text(2).to_owned(),
    });
    Ok(tables.collect())
}

/// Fails if `statement`, which has just run in `session`, selected a database whose name lacks `run_prefix`.
pub async fn check_current_database(session: &mut Session, statement: &Statement, run_prefix: &str) -> Result<()> {
    let may_be_use = statement.starts_with("use") || statement.sql.starts_with("/*");
    if session.engine().has_nested_schemas() || !may_be_use {
        return Ok(());
    }
    // If a fault has ended the session, no further statement runs in it.
    let Ok(database) = session.value("SELECT DATABASE()").await else {
        return Ok(());
    };
    if !database.starts_with(run_prefix) {
        bail!("the statement selects database `{database}`, which {OUTSIDE_DATABASE_ADVICE}");
    }
    Ok(())
}

/// The remedy for a denied statement. `can_disposable_help` says that with `disposable: true` an administrator would
/// run it.
pub fn format_denial_advice(error: &SqlError, can_disposable_help: bool) -> String {
    const TRIGGER_SETTING: &str = "log_bin_trust_function_creators";
    if error.to_string().contains(TRIGGER_SETTING) {
        return format!("have an administrator run `SET GLOBAL {TRIGGER_SETTING} = ON` on the source");
    }
    let mut advice = "a scenario can write only the run's own databases, so keep its SQL inside them: name no other \
        database, and remove what needs a server-wide privilege"
        .to_owned();
    if can_disposable_help {
        advice.push_str(
            ". Only if nothing else depends on these servers, `disposable: true` in the environment file runs the \
             SQL as the file's account, which lets this statement change or drop your real databases",
        );
    }
    advice
}
