//! The queries by which the source is observed.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use cdcbench_checker::TableName;

use crate::engine::{Row, Session, SqlError};
use crate::workload::Table;

/// Covers the columns that the generator writes, so that the scenario may add and fill others.
#[derive(PartialEq, Eq)]
pub struct Checksum {
    pub row_count: u64,
    value_hash: String,
    /// PostgreSQL's sum of `xmin`, which also changes if a row gets its old values back.
    transaction_sum: String,
}

impl Checksum {
    pub fn has_same_rows(&self, other: &Self) -> bool {
        self.row_count == other.row_count && self.value_hash == other.value_hash
    }
}

/// The scenario's session may hold locks until its next statement, and its open transactions count where they can be seen.
pub async fn configure_session(session: &mut Session) -> Result<(), SqlError> {
    session.configure_for_harness().await?;
    session.execute(session.engine().get_dialect().configure_observer).await
}

pub async fn read_checksum(session: &mut Session, table: &Table) -> Result<Checksum, SqlError> {
    let engine = session.engine();
    let columns = Vec::from_iter(table.column_names().map(|name| engine.quote(name)));
    let sums = engine.get_database().format_checksums(&columns);
    let rows = session
        .query(&format!("SELECT COUNT(*), {sums} FROM {}", table.quoted))
        .await?;
    let get_text = |index| rows.first().map_or("", |row| row.text(index)).to_owned();
    Ok(Checksum {
        row_count: get_text(0).parse().unwrap_or(0),
        value_hash: get_text(1),
        transaction_sum: get_text(2),
    })
}

/// `None` if the reply holds no number.
pub async fn read_row_count(session: &mut Session, table: &Table) -> Result<Option<u64>, SqlError> {
    let rows = session.query(&format!("SELECT COUNT(*) FROM {}", table.quoted)).await?;
    Ok(rows.first().and_then(|row| row.text(0).parse().ok()))
}

/// Whether the query named a table or a column that does not exist.
pub fn is_undefined_object(error: &SqlError) -> bool {
    const SQLSTATES: [&str; 4] = ["42S02", "42S22", "42P01", "42703"];
    matches!(error, SqlError::Refused { state, .. } if SQLSTATES.contains(&state.as_str()))
}

pub async fn read_storage_ids(session: &mut Session, prefix: &str) -> Result<HashMap<TableName, String>, SqlError> {
    session.get_database().read_storage_ids(session, prefix).await
}

/// What can change rows in answer to the workload's writes, or by itself. The generator accounts for cascades.
#[derive(Default)]
pub struct IndirectWriters {
    /// Tables with a trigger or a rule.
    triggering_tables: HashSet<TableName>,
    has_scheduled_event: bool,
    /// Tables with a foreign key that is `ON DELETE CASCADE`.
    pub cascade_targets: HashSet<TableName>,
}

impl IndirectWriters {
    /// Why any of `generated_tables` may get other writes during a load.
    pub fn explain_writes(&self, generated_tables: &[Arc<Table>]) -> Option<&'static str> {
        if generated_tables
            .iter()
            .any(|generated| self.triggering_tables.contains(&generated.name))
        {
            Some("a generated table has a trigger")
        } else {
            self.has_scheduled_event.then_some("the source has a scheduled event")
        }
    }
}

pub async fn read_indirect_writers(session: &mut Session, prefix: &str) -> Result<IndirectWriters, SqlError> {
    let engine = session.engine();
    let queries = engine.get_database().get_catalog_queries().indirect_writers;
    let mut writers = IndirectWriters::default();
    for query in queries {
        for row in session.query(&query.replace('?', &engine.literal(prefix))).await? {
            match row.text(2) {
                "trigger" => writers.triggering_tables.extend([read_table_name(&row)]),
                "cascade" => writers.cascade_targets.extend([read_table_name(&row)]),
                _ => writers.has_scheduled_event = true,
            }
        }
    }
    Ok(writers)
}

fn read_table_name(row: &Row) -> TableName {
    TableName::new(row.text(0), row.text(1))
}
