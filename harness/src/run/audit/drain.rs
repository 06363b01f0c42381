//! Audits doris-sim's record of commits while a long run writes, so that doris-sim can delete it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result};
use cdcbench_checker::TableName;
use doris_sim::{Control, ControlError};
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::oracle::Feed;
use super::{AuditPlan, TargetColumns, list_feeds};
use crate::engine::{Engine, Session};
use crate::observe::Authorship;
use crate::observe::commit_audit::CommitAudit;
use crate::run::Run;

/// A load that writes less shares no CPU with the audit.
const MIN_DRAIN_BYTES_IN_LOAD: u64 = 64 << 20;
/// Lower, so that the next load starts with room to spare.
const MIN_DRAIN_BYTES_AT_CHECK: u64 = 16 << 20;
const MIN_DRAIN_INTERVAL: Duration = Duration::from_secs(1);
const DRAIN_INTERVAL_PER_TABLE: Duration = Duration::from_millis(10);
const QUERY_TIMEOUT: Duration = Duration::from_secs(3);

/// The audits of the parts of the record that doris-sim has deleted.
#[derive(Default)]
pub struct DrainedAudits {
    /// With the key columns that each was read by.
    audits: Mutex<HashMap<TableName, (CommitAudit, Vec<String>)>>,
    /// doris-sim's count of loaded bytes when the latest drain began.
    drained_bytes: AtomicU64,
}

impl DrainedAudits {
    /// Removes the audit of `target`, or starts one. A key is hashed in the order of its columns, so `columns` gets
    /// the order of the earlier parts.
    pub(super) fn take_audit(&self, target: &TableName, columns: &mut TargetColumns) -> CommitAudit {
        let (audit, earlier_key) = self.audits.lock().remove(target).unwrap_or_default();
        columns
            .key
            .sort_by_key(|name| earlier_key.iter().position(|earlier| earlier == name));
        audit
    }

    async fn count_undrained_bytes(&self, sim: &Control) -> Result<u64> {
        Ok(sim
            .totals()
            .await?
            .bytes
            .saturating_sub(self.drained_bytes.load(Relaxed)))
    }
}

/// Waits until the record is large, and then drains it in small parts. It is stopped through `load_end`, since a drain
/// that is dropped loses rows.
pub async fn drain_during_load(run: &Run<'_>, load_end: &CancellationToken) -> Result<()> {
    let Some(sim) = run.env.sim() else { return Ok(()) };
    let table_count = u32::try_from(run.workload_state.count_tables())?;
    let interval = MIN_DRAIN_INTERVAL.max(DRAIN_INTERVAL_PER_TABLE * table_count);
    let mut is_draining = false;
    while load_end.run_until_cancelled(sleep(interval)).await.is_some() {
        is_draining = is_draining || run.drained_audits.count_undrained_bytes(sim).await? >= MIN_DRAIN_BYTES_IN_LOAD;
        if is_draining {
            drain_tables(run, sim).await?;
        }
    }
    Ok(())
}

pub async fn drain_after_check(run: &Run<'_>) -> Result<()> {
    let Some(sim) = run.env.sim() else { return Ok(()) };
    if run.drained_audits.count_undrained_bytes(sim).await? >= MIN_DRAIN_BYTES_AT_CHECK {
        drain_tables(run, sim).await?;
    }
    Ok(())
}

/// A table that cannot be described now, as under a fault, is left for a later drain.
async fn drain_tables(run: &Run<'_>, sim: &Control) -> Result<()> {
    let loaded_bytes = sim.totals().await?.bytes;
    let Ok(Ok(mut session)) = timeout(QUERY_TIMEOUT, run.env.doris().connect()).await else {
        return Ok(());
    };
    for (target, feeds) in list_feeds(run) {
        let Ok(description) = timeout(QUERY_TIMEOUT, describe_table(&mut session, &target)).await else {
            return Ok(());
        };
        if let Ok(columns) = description {
            drain_table(run, sim, &target, &feeds, columns)
                .await
                .with_context(|| format!("cannot audit the commits to {target}"))?;
        }
    }
    run.drained_audits.drained_bytes.store(loaded_bytes, Relaxed);
    Ok(())
}

async fn describe_table(session: &mut Session, target: &TableName) -> Result<TargetColumns> {
    let database = Engine::Mysql.quote(&target.schema);
    let table = Engine::Mysql.quote(&target.name);
    let mut columns = TargetColumns::default();
    for row in session.query(&format!("DESC {database}.{table}")).await? {
        let name = row.text(0).to_owned();
        if row.get("Key") == Some("true") {
            columns.key.push(name.clone());
        }
        columns.all.push(name);
    }
    Ok(columns)
}

async fn drain_table(
    run: &Run<'_>,
    sim: &Control,
    target: &TableName,
    feeds: &[Feed],
    mut columns: TargetColumns,
) -> Result<()> {
    if !columns.identifies_rows(feeds) {
        return Ok(());
    }
    let mut audit = run.drained_audits.take_audit(target, &mut columns);
    let is_shared = |feed: &Feed| run.source_watch.get_authorship(&feed.table.name) == Authorship::Shared;
    let table = AuditPlan::new(run, target, feeds, &columns, feeds.iter().any(is_shared)).table;
    match sim.drain_commits(&target.schema, &target.name, &table.columns).await {
        Ok(commits) => audit = audit.read_commits(table, commits).await?,
        // The table has changed since it was described, and nothing was drained.
        Err(ControlError::Refused(_)) => {}
        Err(error) => return Err(error.into()),
    }
    let mut audits = run.drained_audits.audits.lock();
    audits.insert(target.clone(), (audit, columns.key));
    Ok(())
}
