//! Observes what the scenario's SQL, and whatever it sets off, does to the source's tables.
//!
//! A generated table has a checksum before each SQL step and after each statement, while the workload is idle. Every
//! table has a storage id, which changes when it is truncated, dropped, renamed or rebuilt.

mod queries;
mod row_counts;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use cdcbench_checker::TableName;
use parking_lot::Mutex;
use queries::Checksum;
use tokio::time::timeout;

use crate::engine::{Session, SqlError};
use crate::env::Environment;
use crate::model::Namespace;
use crate::scenario::{Action, Scenario};
use crate::workload::{Table, WorkloadState};

const QUERY_TIMEOUT: Duration = Duration::from_secs(30);
/// Checksums stop after this many rows in one run, so that long scripts on large tables stay fast.
const MAX_SCANNED_ROWS: u64 = 20_000_000;
/// What a query costs besides its rows, counted in rows.
const QUERY_COST_ROWS: u64 = 500;

/// Who wrote the generated columns of a table. A later variant overrides an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Authorship {
    /// Only the workload.
    Exclusive,
    /// Something else may have, for this reason.
    Uncertain(&'static str),
    /// Something else has.
    Shared,
}

pub struct SourceWatch {
    env: Arc<Environment>,
    namespace: Namespace,
    workload_state: Arc<WorkloadState>,
    /// Without SQL in the scenario there is nothing to observe.
    has_sql: bool,
    has_concurrent_sql: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    authorships: HashMap<TableName, Authorship>,
    checksums: HashMap<TableName, Checksum>,
    /// Tables whose checksum query failed, and is not repeated.
    unreadable: HashSet<TableName>,
    scanned_rows: u64,
    /// Tables to which a delete could cascade at some time.
    cascade_targets: HashSet<TableName>,
    /// The first id that each table was seen with, by source server.
    storage_ids: HashMap<usize, HashMap<TableName, String>>,
    replaced: HashSet<TableName>,
    /// Whether a reading of storage ids has failed, so that a replacement may have been missed.
    has_missed_storage_ids: bool,
    is_running_sql: bool,
}

/// What may have happened at the source since the previous observation.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Activity {
    Workload,
    Sql,
}

impl SourceWatch {
    pub fn new(
        env: &Arc<Environment>,
        namespace: &Namespace,
        workload_state: &Arc<WorkloadState>,
        scenario: &Scenario,
    ) -> Self {
        let mut actions = scenario.steps.iter().map(|step| &step.action);
        Self {
            env: env.clone(),
            namespace: namespace.clone(),
            workload_state: workload_state.clone(),
            has_sql: scenario.setup_sql().chain(scenario.live_sql()).next().is_some(),
            has_concurrent_sql: actions
                .any(|action| matches!(action, Action::Load(load) if !load.alongside.is_empty())),
            state: Mutex::default(),
        }
    }

    /// Call it before SQL runs, while the workload is idle.
    pub async fn begin_sql(&self) {
        self.state.lock().is_running_sql = true;
        self.observe(Activity::Workload).await;
    }

    /// Call it after each statement whose effect the pipeline can see.
    pub async fn observe_sql(&self) {
        self.observe(Activity::Sql).await;
    }

    /// Call it after the last statement, once every generated table exists.
    pub async fn end_sql(&self) {
        for server in self.list_servers() {
            let tables = self.list_generated_tables(server);
            if tables.is_empty() {
                continue;
            }
            let reason = match self.read_catalog(server, queries::read_indirect_writers).await {
                Some(writers) => {
                    self.state
                        .lock()
                        .cascade_targets
                        .extend(writers.cascade_targets.iter().cloned());
                    writers.explain_writes(&tables)
                }
                None => Some("the source's catalog could not be read"),
            };
            let authorship = reason.map_or(Authorship::Exclusive, Authorship::Uncertain);
            for table in &tables {
                self.state.lock().raise_authorship(&table.name, authorship);
            }
        }
        self.state.lock().is_running_sql = false;
    }

    /// Finds tables that were replaced by SQL beside a load, or by a scheduled event.
    pub async fn refresh_storage_ids(&self) {
        for server in self.list_servers() {
            self.observe_storage_ids(server, Activity::Workload).await;
        }
    }

    pub fn get_authorship(&self, table: &TableName) -> Authorship {
        let observed = self
            .state
            .lock()
            .authorships
            .get(table)
            .copied()
            .unwrap_or(Authorship::Exclusive);
        if self.has_concurrent_sql {
            observed.max(Authorship::Uncertain("SQL ran alongside a load"))
        } else {
            observed
        }
    }

    pub fn is_exclusive(&self, table: &TableName) -> bool {
        self.get_authorship(table) == Authorship::Exclusive
    }

    /// While this holds, the target may show a statement's effect that has not been observed at the source yet.
    pub fn is_running_sql(&self) -> bool {
        self.state.lock().is_running_sql
    }

    /// Whether the table is known not to have been truncated, dropped, renamed or rebuilt.
    pub fn is_storage_intact(&self, table: &TableName) -> bool {
        let state = self.state.lock();
        let is_known = state.storage_ids.values().any(|ids| ids.contains_key(table)) && !state.has_missed_storage_ids;
        !self.has_sql || (is_known && !state.replaced.contains(table))
    }

    fn list_servers(&self) -> std::ops::Range<usize> {
        0..if self.has_sql { self.env.sources().len() } else { 0 }
    }

    fn list_generated_tables(&self, server: usize) -> Vec<Arc<Table>> {
        self.workload_state
            .list_tables()
            .into_iter()
            .filter(|table| table.server == server)
            .collect()
    }

    async fn observe(&self, activity: Activity) {
        for server in self.list_servers() {
            self.observe_storage_ids(server, activity).await;
            let mut session = None;
            for table in self.list_generated_tables(server) {
                if self.state.lock().needs_checksum(&table.name) {
                    let checksum = self.read_table(&mut session, &table, queries::read_checksum).await;
                    self.state.lock().record_checksum(&table.name, checksum, activity);
                }
            }
        }
    }

    async fn observe_storage_ids(&self, server: usize, activity: Activity) {
        // They serve the audit of doris-sim's commits, and a user's account may lack the privilege to read them.
        if self.env.sim().is_none() {
            return;
        }
        let current_ids = self.read_catalog(server, queries::read_storage_ids).await;
        let mut state = self.state.lock();
        let Some(current_ids) = current_ids else {
            state.has_missed_storage_ids = true;
            return;
        };
        let State {
            storage_ids, replaced, ..
        } = &mut *state;
        let first_ids = storage_ids.entry(server).or_default();
        let changed = first_ids
            .iter()
            .filter(|(table, id)| current_ids.get(*table) != Some(*id));
        replaced.extend(changed.map(|(table, _)| table.clone()));

        // SQL beside a load can create a table and truncate it between two observations.
        let hides_new_tables = self.has_concurrent_sql && activity == Activity::Workload;
        let generated: HashSet<_> = self
            .workload_state
            .list_tables()
            .iter()
            .map(|table| table.name.clone())
            .collect();
        for (table, id) in current_ids {
            if hides_new_tables && !first_ids.contains_key(&table) && !generated.contains(&table) {
                replaced.insert(table.clone());
            }
            first_ids.entry(table).or_insert(id);
        }
    }

    /// `None` if the query fails.
    async fn read_catalog<T>(
        &self,
        server: usize,
        read: impl AsyncFnOnce(&mut Session, &str) -> Result<T, SqlError>,
    ) -> Option<T> {
        let query = async { read(&mut self.connect(server).await?, &self.namespace.prefix).await };
        timeout(QUERY_TIMEOUT, query).await.ok()?.ok()
    }

    /// `idle_session` keeps the connection for the next table, unless the query fails.
    async fn read_table<T>(
        &self,
        idle_session: &mut Option<Session>,
        table: &Table,
        read: impl AsyncFnOnce(&mut Session, &Table) -> Result<T, SqlError>,
    ) -> Result<T, SqlError> {
        let query = async {
            let mut session = match idle_session.take() {
                Some(session) => session,
                None => self.connect(table.server).await?,
            };
            let value = read(&mut session, table).await?;
            *idle_session = Some(session);
            Ok(value)
        };
        let timed_out = || Err(SqlError::Lost(format!("no reply within {QUERY_TIMEOUT:?}")));
        timeout(QUERY_TIMEOUT, query).await.unwrap_or_else(|_| timed_out())
    }

    async fn connect(&self, server: usize) -> Result<Session, SqlError> {
        let server = self.env.sources().swap_remove(server);
        let database = self.namespace.main_database();
        let mut session = server.connect_to_run(&database).await?;
        queries::configure_session(&mut session).await?;
        Ok(session)
    }
}

impl State {
    fn raise_authorship(&mut self, table: &TableName, authorship: Authorship) {
        let current = self.authorships.entry(table.clone()).or_insert(authorship);
        *current = authorship.max(*current);
    }

    fn needs_checksum(&self, table: &TableName) -> bool {
        self.authorships.get(table) != Some(&Authorship::Shared) && !self.unreadable.contains(table)
    }

    fn record_checksum(&mut self, table: &TableName, checksum: Result<Checksum, SqlError>, activity: Activity) {
        let checksum = match checksum {
            Ok(checksum) => checksum,
            Err(error) if queries::is_undefined_object(&error) => {
                return self.raise_authorship(table, Authorship::Shared);
            }
            Err(_) => return self.stop_checksums(table, "the table could not be read between two statements"),
        };
        self.scanned_rows += checksum.row_count + QUERY_COST_ROWS;
        if let Some(previous) = self.checksums.get(table).filter(|_| activity == Activity::Sql) {
            if !previous.has_same_rows(&checksum) {
                self.raise_authorship(table, Authorship::Shared);
            } else if *previous != checksum {
                self.raise_authorship(table, Authorship::Uncertain("a statement rewrote rows of the table"));
            }
        }
        self.checksums.insert(table.clone(), checksum);
        if self.scanned_rows > MAX_SCANNED_ROWS {
            self.stop_checksums(table, "the table is too large to read after each statement");
        }
    }

    fn stop_checksums(&mut self, table: &TableName, reason: &'static str) {
        self.unreadable.insert(table.clone());
        self.raise_authorship(table, Authorship::Uncertain(reason));
    }
}
