//! Watches a live database, changing nothing, and describes it as a scenario. No row's values are kept.

mod alternate_keys;
pub mod ddl;
mod describe;
mod generator_limits;
mod key_sequence;
mod scope;
mod skew;
mod transaction_sizes;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use cdcbench_checker::{Plan, TableName};
use cdcbench_reports::history::RowCounts;

use self::key_sequence::TableSequences;
pub use self::scope::Scope;
pub use self::skew::{MIN_UPDATE_COUNT, UpdateSpread};
pub use self::transaction_sizes::{Totals, TransactionSizes};
use crate::engine::{Engine, Server, Session};
use crate::introspect::{self, TableDefinition};

/// Rows are counted up to here, which is more than a SMALLINT key holds. Above it the server's estimate is used.
const MAX_COUNTED_ROWS: u64 = 70_000;

pub struct Profile {
    engine: Engine,
    tables: Vec<TableDefinition>,
    row_counts: BTreeMap<TableName, u64>,
    /// For the tables that a route could merge with another.
    key_sequences: BTreeMap<TableName, TableSequences>,
    activity: Activity,
    /// What could not be seen.
    notes: Vec<String>,
}

/// What was written while the database was watched.
#[derive(Default)]
pub struct Activity {
    pub duration: Duration,
    pub changes: BTreeMap<TableName, RowCounts>,
    pub update_spreads: BTreeMap<TableName, UpdateSpread>,
    pub transaction_sizes: TransactionSizes,
    /// Log events whose rows could not all be counted.
    pub uncounted_events: u64,
}

impl Profile {
    /// Watches the tables that `plan` selects, or else those of `database`, until `stop` completes.
    pub async fn capture(
        server: &Server,
        database: Option<&str>,
        plan: Option<&Plan>,
        stop: impl Future<Output = ()>,
    ) -> Result<Self> {
        let scope = Scope::new(server.engine, database, plan);
        let mut session = server.connect(database).await?;
        let engine = session.detect_engine().await?;
        let initial_tables = scope.read_tables(&mut session).await?;
        let activity = engine
            .get_database()
            .watch_activity(server, &mut session, &scope, &initial_tables, Box::pin(stop))
            .await?;

        // A pooler in session mode may have no second server connection to give.
        drop(session);
        // The first session may have timed out, and tables may have been made, changed or dropped.
        let mut session = server.connect(database).await?;
        let mut tables = scope.read_tables(&mut session).await?;
        generator_limits::remove_unneeded_keys(&mut tables);
        scope::reject_unreadable_tables(&mut session, activity.changes.keys()).await?;
        let mut row_counts = BTreeMap::new();
        for table in &tables {
            row_counts.insert(table.name.clone(), count_rows(&mut session, table).await?);
        }
        let mut notes = scope::describe_partial_grants(&mut session, &tables).await?;
        if let Some(plan) = plan {
            let table_names = Vec::from_iter(row_counts.keys().cloned());
            notes.extend(plan.find_unused_rules(&table_names).iter().map(ToString::to_string));
        }
        let key_sequences =
            key_sequence::choose_sequences(&mut session, &tables, &row_counts, &scope, &mut notes).await?;
        Ok(Self {
            engine,
            tables,
            row_counts,
            key_sequences,
            activity,
            notes,
        })
    }
}

async fn count_rows(session: &mut Session, table: &TableDefinition) -> Result<u64> {
    let source = table.format_source(session.engine());
    let clauses = format!("count(*) FROM (SELECT 1 FROM {source} LIMIT {MAX_COUNTED_ROWS}) counted");
    let row_count = query_count(session, &clauses)
        .await
        .with_context(|| format!("cannot count {}", table.name))?;
    Ok(if row_count < MAX_COUNTED_ROWS {
        row_count
    } else {
        row_count.max(table.estimated_row_count)
    })
}

pub async fn query_count(session: &mut Session, clauses: &str) -> Result<u64> {
    let rows = introspect::run_select(session, clauses).await?;
    Ok(rows.first().context("the query returned no row")?.text(0).parse()?)
}
