//! Counts the loads that the run's own tables have received, without reading their rows.
//!
//! The counters of a BE cover every writer of the cluster, Doris's own audit log among them, so they are not used.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use cdcbench_reports::history::{LoadCount, Measurement};
use parking_lot::Mutex;

use super::Recorder;
use crate::engine::{Engine, Row, Session, SqlError};
use crate::env::Environment;

const SIM_POLL_PERIOD: Duration = Duration::from_millis(5);
const MIN_SQL_POLL_PERIOD: Duration = Duration::from_millis(100);
const QUERY_TIMEOUT: Duration = Duration::from_secs(3);
/// The `VisibleVersion` of a partition that has had no load.
const INITIAL_VERSION: u64 = 1;

#[derive(Clone, Copy)]
struct Totals {
    load_count: u64,
    /// Only the run's private doris-sim counts rows.
    row_count: Option<u64>,
    last_load_time: Instant,
    poll_period: Duration,
}

pub struct IngestCounters {
    env: Arc<Environment>,
    database_prefix: String,
    totals: Mutex<Totals>,
    /// Held for a whole reading, so that readings are applied in order.
    versions: tokio::sync::Mutex<PartitionVersions>,
}

impl IngestCounters {
    /// Counts loads into the databases whose names start with `database_prefix`.
    pub fn new(env: &Arc<Environment>, database_prefix: &str) -> Self {
        let is_private = env.sim().is_some();
        let totals = Totals {
            load_count: 0,
            row_count: is_private.then_some(0),
            last_load_time: Instant::now(),
            poll_period: if is_private {
                SIM_POLL_PERIOD
            } else {
                MIN_SQL_POLL_PERIOD
            },
        };
        let database_prefix = database_prefix.to_owned();
        Self {
            env: env.clone(),
            database_prefix,
            totals: Mutex::new(totals),
            versions: Default::default(),
        }
    }

    /// Adds a reading to the history. A failed one adds nothing, so that a rate which was not measured is not 0.
    pub async fn record(&self, recorder: &Recorder) {
        if self.refresh().await.is_ok() {
            let totals = *self.totals.lock();
            let count = LoadCount {
                at: recorder.now(),
                loads: totals.load_count,
                rows: totals.row_count,
            };
            recorder.measure(Measurement::Loads(count));
        }
    }

    /// Starts counting from now.
    pub async fn open_cursor(&self) -> IngestCursor<'_> {
        let totals = self.read_totals().await;
        IngestCursor {
            counters: self,
            opened_at: Instant::now(),
            initial: totals,
            latest: totals,
        }
    }

    /// The rows that the run's tables hold now. It costs the target a query of each table.
    pub async fn count_stored_rows(&self) -> Result<u64> {
        let mut session = self.env.doris().connect().await?;
        let results = query_each_table(&mut session, &self.database_prefix, "SELECT COUNT(*)").await?;
        Ok(results
            .iter()
            .flatten()
            .filter_map(|row| row.text(0).parse::<u64>().ok())
            .sum())
    }

    /// A pause between polls that does not burden the target.
    pub fn get_poll_period(&self) -> Duration {
        self.totals.lock().poll_period
    }

    /// The last known totals, if the target does not answer.
    async fn read_totals(&self) -> Totals {
        let _ = self.refresh().await;
        *self.totals.lock()
    }

    async fn refresh(&self) -> Result<()> {
        let mut versions = self.versions.lock().await;
        if let Some(sim) = self.env.sim() {
            let reading = sim.totals().await?;
            let mut totals = self.totals.lock();
            if Some(reading.rows) > totals.row_count {
                let age = Duration::from_millis(reading.ms_since_last_commit.unwrap_or(0));
                totals.last_load_time = Instant::now() - age;
            }
            totals.load_count = reading.loads;
            totals.row_count = Some(reading.rows);
            return Ok(());
        }
        let start_time = Instant::now();
        let new_load_count = versions.count_new_loads(&self.env, &self.database_prefix).await?;
        let mut totals = self.totals.lock();
        totals.load_count += new_load_count;
        // A reading takes one statement for each table, and must not occupy the FE.
        totals.poll_period = MIN_SQL_POLL_PERIOD.max(2 * start_time.elapsed());
        if new_load_count > 0 {
            totals.last_load_time = Instant::now();
        }
        Ok(())
    }
}

/// What has been loaded since [`IngestCounters::open_cursor`].
pub struct IngestCursor<'a> {
    counters: &'a IngestCounters,
    pub opened_at: Instant,
    initial: Totals,
    latest: Totals,
}

impl IngestCursor<'_> {
    /// Returns whether rows have arrived since the last poll.
    pub async fn poll(&mut self) -> bool {
        let previous_load_time = self.latest.last_load_time;
        self.latest = self.counters.read_totals().await;
        self.latest.last_load_time != previous_load_time
    }

    pub fn has_received_rows(&self) -> bool {
        self.latest.last_load_time != self.initial.last_load_time
    }

    pub fn get_row_count(&self) -> Option<u64> {
        Some(self.latest.row_count? - self.initial.row_count?)
    }

    /// When rows last arrived, or when the cursor was opened.
    pub fn get_last_load_time(&self) -> Instant {
        self.latest.last_load_time.max(self.opened_at)
    }
}

/// Each load raises the `VisibleVersion` of the partitions that it writes by one.
#[derive(Default)]
struct PartitionVersions {
    session: Option<Session>,
    /// By `PartitionId`, which a rename keeps and a truncate replaces.
    versions: HashMap<String, u64>,
}

impl PartitionVersions {
    async fn count_new_loads(&mut self, env: &Environment, database_prefix: &str) -> Result<u64> {
        let mut session = match self.session.take() {
            Some(session) => session,
            None => env.doris().connect().await?,
        };
        let tables = query_each_table(&mut session, database_prefix, "SHOW PARTITIONS").await?;
        self.session = Some(session);
        // One load can write several partitions, so a table counts by the partition that rose most.
        let mut load_count = 0;
        for partitions in &tables {
            load_count += partitions
                .iter()
                .filter_map(|partition| self.update_version(partition))
                .max()
                .unwrap_or(0);
        }
        Ok(load_count)
    }

    /// Returns by how much the version of `partition` has risen.
    fn update_version(&mut self, partition: &Row) -> Option<u64> {
        let version: u64 = partition.get("VisibleVersion")?.parse().ok()?;
        let known_version = self
            .versions
            .entry(partition.get("PartitionId")?.to_owned())
            .or_insert(INITIAL_VERSION);
        let increase = version.saturating_sub(*known_version);
        *known_version += increase;
        Some(increase)
    }
}

/// The result of `statement FROM table` for each table of the databases whose names start with `database_prefix`.
async fn query_each_table(session: &mut Session, database_prefix: &str, statement: &str) -> Result<Vec<Vec<Row>>> {
    let mut query = async |sql: &str| {
        tokio::time::timeout(QUERY_TIMEOUT, session.query(sql))
            .await
            .context("the target did not answer")
    };
    let mut results = Vec::new();
    let mut rejected_count = 0;
    for database in query("SHOW DATABASES")
        .await??
        .iter()
        .filter(|row| row.text(0).starts_with(database_prefix))
    {
        let database = Engine::Mysql.quote(database.text(0));
        for table in query(&format!("SHOW TABLES FROM {database}")).await?? {
            let table = Engine::Mysql.quote(table.text(0));
            match query(&format!("{statement} FROM {database}.{table}")).await? {
                Ok(rows) => results.push(rows),
                // It is a view, or has just been dropped.
                Err(SqlError::Refused { .. }) => rejected_count += 1,
                Err(error) => return Err(error.into()),
            }
        }
    }
    ensure!(
        rejected_count == 0 || !results.is_empty(),
        "the target rejects {statement}"
    );
    Ok(results)
}
