//! PostgreSQL's writes, from the counters that it keeps anyway. This needs no slot.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use cdcbench_checker::TableName;
use cdcbench_reports::history::RowCounts;

use super::ENGINE;
use crate::engine::Session;
use crate::introspect::{self, TableDefinition};
use crate::workload::profile::{Activity, MIN_UPDATE_COUNT, Totals, TransactionSizes, UpdateSpread, query_count};

/// A backend publishes its counters at most this often.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// How much of a table is read to find the rows that changed.
const MAX_SAMPLE_BYTES: f64 = 64e6;

/// For each table in the JSON list `?`, its changes with those of its partitions, and then two counters. Only a
/// transaction that writes is given an id, but ids count for the whole server. Commits count for this database, but
/// include readers'.
const COUNTERS: &str = "\
    SELECT requested.schema, requested.name, sum(pg_stat_get_tuples_inserted(leaf.oid)),
           sum(pg_stat_get_tuples_updated(leaf.oid)), sum(pg_stat_get_tuples_deleted(leaf.oid)),
           (SELECT pg_snapshot_xmax(pg_current_snapshot())),
           (SELECT xact_commit FROM pg_stat_database WHERE datname = current_database())
    FROM json_to_recordset(?) requested (schema text, name text)
    LEFT JOIN pg_namespace n ON n.nspname = requested.schema::name
    LEFT JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = requested.name::name
    CROSS JOIN LATERAL (
        WITH RECURSIVE tree (oid) AS (
            SELECT c.oid UNION SELECT inhrelid FROM tree JOIN pg_inherits ON inhparent = tree.oid AND c.relkind = 'p')
        SELECT oid FROM tree
    ) leaf GROUP BY 1, 2";

#[derive(Default)]
struct Reading {
    changes: BTreeMap<TableName, RowCounts>,
    next_transaction_id: u64,
    commit_count: u64,
}

pub async fn watch(
    session: &mut Session,
    tables: &[TableDefinition],
    stop: impl Future<Output = ()>,
) -> Result<Activity> {
    let names: Vec<_> = tables.iter().map(|table| &table.name).collect();
    let counters_query = COUNTERS.replace('?', &ENGINE.literal(&serde_json::to_string(&names)?));
    let sql = format!("SET LOCAL jit = off; {counters_query}");
    let mut previous = read_counters(session, &sql).await?;
    let first_transaction_id = previous.next_transaction_id;
    let started = Instant::now();

    let mut activity = Activity::default();
    let mut intervals = Vec::new();
    let mut stop = std::pin::pin!(stop);
    let mut is_stopped = false;
    while !is_stopped {
        is_stopped = tokio::time::timeout(POLL_INTERVAL, &mut stop).await.is_ok();
        let current = read_counters(session, &sql).await?;
        intervals.push(add_interval(&mut activity.changes, &previous, &current));
        previous = current;
    }
    activity.duration = started.elapsed();
    let max_writer_count = previous.next_transaction_id.saturating_sub(first_transaction_id);
    activity.transaction_sizes = TransactionSizes::estimate(&intervals, max_writer_count);

    for table in tables {
        let changes = activity.changes.get(&table.name).copied().unwrap_or_default();
        let spread = measure_update_spread(session, table, changes, first_transaction_id).await;
        let spread = spread.with_context(|| format!("cannot sample the changed rows of {}", table.name))?;
        activity
            .update_spreads
            .extend(spread.map(|spread| (table.name.clone(), spread)));
    }
    Ok(activity)
}

async fn read_counters(session: &mut Session, sql: &str) -> Result<Reading> {
    let mut reading = Reading::default();
    for row in introspect::query_read_only(session, sql).await? {
        let get_number = |index| row.text(index).parse().unwrap_or(0);
        let counts = RowCounts {
            inserts: get_number(2),
            updates: get_number(3),
            deletes: get_number(4),
        };
        reading.changes.insert(TableName::new(row.text(0), row.text(1)), counts);
        reading.next_transaction_id = get_number(5);
        reading.commit_count = get_number(6);
    }
    Ok(reading)
}

/// Adds the growth of each table's counters to `changes`, and returns that of all tables.
fn add_interval(changes: &mut BTreeMap<TableName, RowCounts>, previous: &Reading, current: &Reading) -> Totals {
    let transaction_count = current.commit_count.saturating_sub(previous.commit_count);
    let mut row_count = 0;
    for (name, after) in &current.changes {
        let before = previous.changes.get(name).copied().unwrap_or_default();
        let counts = changes.entry(name.clone()).or_default();
        let earlier_total = counts.total();
        counts.inserts += after.inserts.saturating_sub(before.inserts);
        counts.updates += after.updates.saturating_sub(before.updates);
        counts.deletes += after.deletes.saturating_sub(before.deletes);
        row_count += counts.total() - earlier_total;
    }
    Totals {
        transaction_count,
        row_count,
    }
}

/// Counts the rows whose current version was written during the watch. Inserted and deleted rows count as if each had
/// been updated too, so keys may be hotter than the result says, but not colder.
async fn measure_update_spread(
    session: &mut Session,
    table: &TableDefinition,
    changes: RowCounts,
    first_transaction_id: u64,
) -> Result<Option<UpdateSpread>> {
    let table_bytes = table.estimated_row_count as f64 * table.estimated_row_bytes as f64;
    let sampled_share = (MAX_SAMPLE_BYTES / table_bytes).min(1.0);
    if changes.updates as f64 * sampled_share < MIN_UPDATE_COUNT as f64 {
        return Ok(None);
    }
    // A row holds the low 32 bits of its transaction's id.
    let clauses = format!(
        "count(*) FROM {} TABLESAMPLE SYSTEM ({}) WHERE age(xmin) BETWEEN 0 AND age('{}'::xid)",
        table.format_source(ENGINE),
        sampled_share * 100.0,
        first_transaction_id as u32
    );
    let changed_row_count = (query_count(session, &clauses).await? as f64 / sampled_share) as u64;
    Ok(Some(UpdateSpread {
        update_count: changes.updates,
        distinct_row_count: changed_row_count + changes.deletes,
    }))
}
