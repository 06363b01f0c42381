//! Databases, their tables, and where each tablet's replicas are.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::alter::Job;
use super::cluster::Cluster;
use super::name_history::NameHistories;
use super::recycle_bin::RecycleBin;
use super::table::Table;
use super::transactions::TransactionTable;
use crate::error::{Outcome, doris_error, require};
use crate::rpc::NodeName;

pub const INFORMATION_SCHEMA: &str = "information_schema";

/// Doris's own databases. They have no tables here.
pub const SYSTEM_DATABASES: [&str; 2] = ["__internal_schema", MYSQL_DATABASE];
pub const MYSQL_DATABASE: &str = "mysql";

pub struct Catalog {
    pub recycle_bin: RecycleBin,
    pub databases: BTreeMap<String, Database>,
    pub name_histories: NameHistories,
    /// The tables that no name refers to, until their rows are removed.
    pub dropped_tables: Vec<Arc<Table>>,
}

#[derive(Default)]
pub struct Database {
    pub id: u64,
    pub tables: BTreeMap<String, Entry>,
    pub transactions: TransactionTable,
    pub jobs: Vec<Job>,
}

pub struct Entry {
    pub table: Arc<Table>,
    /// For each tablet, the BEs that hold it. Only availability depends on this: rows are kept once.
    pub tablets: Vec<Vec<u64>>,
    /// Every load with rows adds one to every tablet. Fractional, as compaction works at a rate.
    pub versions: f64,
    pub altering: bool,
}

impl Entry {
    pub fn new(table: Table, cluster: &Cluster) -> Outcome<Self> {
        let schema = table.schema();
        let available = cluster.available_backends();
        require!(
            schema.replicas <= available.len(),
            "replication num should be less than the number of available backends. replication num is {}, \
             available backend num is {}",
            schema.replicas,
            available.len()
        );
        let buckets = schema.count_buckets()? as usize;
        let place = |bucket: usize| {
            (bucket..bucket + schema.replicas)
                .map(|at| available[at % available.len()].id)
                .collect()
        };
        Ok(Self {
            tablets: (0..buckets).map(place).collect(),
            table: Arc::new(table),
            versions: 1.0,
            altering: false,
        })
    }

    fn fewest_replicas(&self, cluster: &Cluster) -> usize {
        let reachable = cluster.reachable_backends();
        let count = |replicas: &Vec<u64>| replicas.iter().filter(|id| reachable.contains(id)).count();
        self.tablets.iter().map(count).min().unwrap_or(0)
    }

    pub fn check_readable(&self, cluster: &Cluster) -> Outcome<()> {
        require!(
            self.fewest_replicas(cluster) > 0,
            "tablet {} has no queryable replicas",
            self.table.id
        );
        Ok(())
    }

    pub fn check_writable(&self, cluster: &Cluster) -> Outcome<()> {
        let alive = self.fewest_replicas(cluster);
        let majority = self.tablets[0].len() / 2 + 1;
        require!(
            alive >= majority,
            "tablet {} alive replica num {alive} < load required replica num {majority}",
            self.table.id
        );
        Ok(())
    }
}

impl Database {
    /// A load follows its table through renames, but not through TRUNCATE or DROP.
    pub fn entry_by_id(&mut self, id: u64) -> Outcome<&mut Entry> {
        let found = self.tables.values_mut().find(|entry| entry.table.id == id);
        found.ok_or_else(|| doris_error!("table not found, tableId={id}: it was dropped, replaced or truncated"))
    }
}

impl Catalog {
    pub fn new() -> Self {
        let system_databases = SYSTEM_DATABASES.into_iter().zip(1..);
        let databases = system_databases.map(|(name, id)| {
            (
                name.to_owned(),
                Database {
                    id,
                    ..Database::default()
                },
            )
        });
        Self {
            recycle_bin: RecycleBin::default(),
            databases: databases.collect(),
            name_histories: NameHistories::default(),
            dropped_tables: Vec::new(),
        }
    }

    /// Must precede the removal of the table that `name` refers to, unless that is forced.
    pub fn recycle_table(&mut self, database: &str, name: &str) -> Outcome<()> {
        let table_id = self.entry(database, name)?.table.id;
        let database_id = self.database(database)?.id;
        self.recycle_bin.add_table(database_id, table_id, name);
        Ok(())
    }

    pub fn database(&mut self, name: &str) -> Outcome<&mut Database> {
        self.databases
            .get_mut(name)
            .ok_or_else(|| doris_error!("Unknown database '{name}'"))
    }

    pub fn entry(&self, database: &str, table: &str) -> Outcome<&Entry> {
        let tables = &self
            .databases
            .get(database)
            .ok_or_else(|| doris_error!("Unknown database '{database}'"))?
            .tables;
        tables.get(table).ok_or_else(|| doris_error!("Unknown table '{table}'"))
    }

    /// Must follow every change of the table that a name refers to.
    pub fn record_name(&mut self, database: &str, name: &str) {
        let table = self.entry(database, name).ok().map(|entry| Arc::clone(&entry.table));
        let Some(previous) = self.name_histories.assign(database, name, table) else {
            return;
        };
        let is_dropped = self.entries().all(|entry| entry.table.id != previous.id);
        if is_dropped {
            self.dropped_tables.push(previous);
        }
    }

    /// The proper spelling of a database that a session may use.
    pub fn usable(&mut self, name: &str) -> Outcome<String> {
        if name.eq_ignore_ascii_case(INFORMATION_SCHEMA) {
            return Ok(INFORMATION_SCHEMA.to_owned());
        }
        self.database(name).map(|_| name.to_owned())
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.databases.values().flat_map(|database| database.tables.values())
    }

    fn entries_mut(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.databases
            .values_mut()
            .flat_map(|database| database.tables.values_mut())
    }

    pub fn tables(&self) -> Vec<Arc<Table>> {
        self.entries().map(|entry| Arc::clone(&entry.table)).collect()
    }

    /// The version count of each tablet on a BE.
    pub fn versions_on(&self, backend: u64) -> impl Iterator<Item = u64> {
        self.entries().flat_map(move |entry| {
            entry
                .tablets
                .iter()
                .filter(move |replicas| replicas.contains(&backend))
                .map(|_| entry.versions.ceil() as u64)
        })
    }

    pub fn forget_prepared(&mut self) {
        self.databases
            .values_mut()
            .for_each(|database| database.transactions.forget_prepared());
    }

    pub fn abort_coordinated_by(&mut self, backend: NodeName) {
        self.databases
            .values_mut()
            .for_each(|database| database.transactions.abort_coordinated_by(backend));
    }

    pub fn compact(&mut self, versions: f64) {
        for entry in self
            .entries_mut()
            .filter(|entry| entry.versions > 1.0 && entry.table.schema().compacts())
        {
            entry.versions = (entry.versions - versions).max(1.0);
        }
    }

    /// Copies replicas off decommissioned and dropped BEs, and lets an emptied BE leave.
    pub fn move_replicas(&mut self, cluster: &mut Cluster) {
        let staying: Vec<_> = cluster
            .backends
            .iter()
            .filter(|backend| !backend.decommissioned)
            .map(|backend| backend.id)
            .collect();
        let reachable = cluster.reachable_backends();
        for (turn, replicas) in self.entries_mut().flat_map(|entry| &mut entry.tablets).enumerate() {
            let Some(leaving) = replicas.iter().position(|id| !staying.contains(id)) else {
                continue;
            };
            let spare: Vec<_> = staying
                .iter()
                .filter(|id| reachable.contains(id) && !replicas.contains(id))
                .collect();
            if !spare.is_empty() && replicas.iter().any(|id| reachable.contains(id)) {
                replicas[leaving] = *spare[turn % spare.len()];
            }
        }
        cluster.backends.retain(|backend| {
            !backend.decommissioned
                || self.versions_on(backend.id).next().is_some()
                || self.databases.values().any(|database| {
                    database
                        .transactions
                        .open()
                        .any(|(_, txn)| txn.coordinator == Some(backend.name))
                })
        });
    }
}
