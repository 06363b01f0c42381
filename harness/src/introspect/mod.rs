//! Reads table definitions and key samples from a user's live source, for `profile`, `doctor` and a tool's configuration.
//! It changes nothing.

mod definition;
mod disjoint_sets;
pub mod overlap;
mod run_tables;
mod source_table;

use anyhow::Result;
use cdcbench_checker::TableName;

pub use self::definition::{
    Column, ForeignKey, KeyPart, Partition, Partitioning, ReplicaIdentity, Storage, TableDefinition, TypeFamily,
    UniqueKey, ValueSource,
};
pub use self::disjoint_sets::DisjointSets;
pub use self::run_tables::{list_run_tables, read_source_tables};
use crate::engine::{Engine, Row, Session, SqlError};

/// The server cancels a query on a user's table after this time.
const QUERY_TIMEOUT_MS: u32 = 10_000;

/// A table that the catalog shows to the account.
pub struct CatalogEntry {
    pub name: TableName,
    /// For a PostgreSQL partition, the partitioned tables above it.
    pub ancestors: Vec<TableName>,
}

pub async fn list_tables(session: &mut Session) -> Result<Vec<CatalogEntry>> {
    let mut entries = session.get_database().list_tables(session).await?;
    entries.sort_by(|first, second| first.name.cmp(&second.name));
    Ok(entries)
}

/// The tables that `is_selected` accepts. A partition counts only if no table above it does.
pub fn select_tables(entries: &[CatalogEntry], is_selected: &dyn Fn(&TableName) -> bool) -> Vec<TableName> {
    let selected = entries
        .iter()
        .filter(|entry| is_selected(&entry.name) && !entry.ancestors.iter().any(is_selected));
    selected.map(|entry| entry.name.clone()).collect()
}

/// Returns the definitions in the order of their names. A table that was dropped meanwhile is left out.
pub async fn read_definitions(session: &mut Session, names: &[TableName]) -> Result<Vec<TableDefinition>> {
    let mut definitions = session.get_database().read_definitions(session, names).await?;
    definitions.sort_by(|first, second| first.name.cmp(&second.name));
    Ok(definitions)
}

/// Runs `SELECT {clauses}` with a timeout. Each query has a read-only transaction of its own, so that no table stays
/// locked against DDL.
pub async fn run_select(session: &mut Session, clauses: &str) -> Result<Vec<Row>, SqlError> {
    let sql = session.get_database().format_bounded_select(clauses, QUERY_TIMEOUT_MS);
    query_read_only(session, &sql).await
}

pub async fn query_read_only(session: &mut Session, sql: &str) -> Result<Vec<Row>, SqlError> {
    session.begin_read_only().await?;
    let rows = session.query(sql).await;
    session.execute("ROLLBACK").await?;
    rows
}

/// Whether the account may read every row and column of `table`. One that does not exist counts as readable, unless
/// the server will not even say that.
pub async fn is_readable(session: &mut Session, table: &TableName) -> Result<bool, SqlError> {
    /// The SQLSTATEs of MariaDB and MySQL, and of PostgreSQL.
    const ACCESS_DENIED: [&str; 2] = ["42000", "42501"];
    const NO_SUCH_TABLE: [&str; 2] = ["42S02", "42P01"];
    let clauses = format!("* FROM {} LIMIT 0", quote_table(session.engine(), table));
    match run_select(session, &clauses).await {
        Ok(_) => Ok(true),
        Err(SqlError::Refused { state, .. }) if ACCESS_DENIED.contains(&state.as_str()) => Ok(false),
        Err(SqlError::Refused { state, .. }) if NO_SUCH_TABLE.contains(&state.as_str()) => Ok(true),
        Err(error) => Err(error),
    }
}

pub fn quote_table(engine: Engine, table: &TableName) -> String {
    format!("{}.{}", engine.quote(&table.schema), engine.quote(&table.name))
}
