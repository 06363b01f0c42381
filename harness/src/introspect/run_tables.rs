//! The tables of a run on one source server.

use anyhow::Result;
use cdcbench_checker::TableName;

use super::read_definitions;
use crate::engine::Server;
use crate::model::{Namespace, SourceTable};

/// The run's tables on `server`. A PostgreSQL partition counts as part of its root table.
pub async fn list_run_tables(server: &Server, namespace: &Namespace) -> Result<Vec<TableName>> {
    let query = server.engine.get_database().get_catalog_queries().run_tables;
    let sql = query.replace('?', &server.engine.literal(&namespace.prefix));
    let mut session = server.connect_to_run(&namespace.main_database()).await?;
    let rows = session.query(&sql).await?;
    let mut tables: Vec<_> = rows
        .iter()
        .map(|row| TableName::new(row.text(0), row.text(1)))
        .collect();
    tables.sort();
    Ok(tables)
}

pub async fn read_source_tables(
    server: &Server,
    namespace: &Namespace,
    names: &[TableName],
) -> Result<Vec<SourceTable>> {
    let mut session = server.connect_to_run(&namespace.main_database()).await?;
    let definitions = read_definitions(&mut session, names).await?;
    Ok(definitions
        .iter()
        .map(|definition| definition.to_source_table(server.engine))
        .collect())
}
