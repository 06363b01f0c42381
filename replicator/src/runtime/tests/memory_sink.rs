//! A sink that panics when a row goes back to an older version, or has a column that its table lacks.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Map, Value};
use tokio::sync::watch;

use super::memory_source::{Operation, TableContents};
use super::suspension_points::SuspensionPoints;
use crate::config::Pipeline;
use crate::model::testing::cells;
use crate::model::{Result, Rows};
use crate::sink::{
    Action, AuthorizedStep, Delivery, DorisTable, KeyLookup, Layout, Load, Lookup, Outcome, RecordLabel, Release,
    Signature, Sink, SinkTarget, Step, TableCatalog, TableDefinition, TableDescription, TableModel,
};

const RETRY_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct MemorySink {
    /// Schema changes of this table wait.
    pub held_table: watch::Sender<Option<&'static str>>,
    /// Loads into this table fail, and are repeated.
    pub rejecting_table: Mutex<Option<&'static str>>,
    points: Arc<SuspensionPoints>,
    database: Mutex<Database>,
}

#[derive(Default)]
struct Database {
    tables: HashMap<String, Table>,
    /// For each table and id, the version that is visible and those that may still follow it. `None` is no row.
    allowed_versions: HashMap<(String, u32), Vec<Option<u32>>>,
    visible_labels: HashSet<String>,
    last_id: u64,
}

struct Table {
    description: TableDescription,
    versions: BTreeMap<u32, u32>,
}

impl MemorySink {
    pub fn new(points: Arc<SuspensionPoints>) -> Self {
        Self {
            points,
            ..Self::default()
        }
    }

    /// Lets the sink show what the source has committed.
    pub fn allow_operation(&self, operation: Operation) {
        let allowed_versions = &mut self.database.lock().allowed_versions;
        let (table, id, version) = match operation {
            Operation::Put(table, id, version) => (table, id, Some(version)),
            Operation::Delete(table, id) => (table, id, None),
            Operation::Truncate(table) => {
                let rows = allowed_versions.iter_mut().filter(|((name, _), _)| name == table);
                return rows.for_each(|(_, versions)| versions.push(None));
            }
            Operation::AddColumn(_) | Operation::RequestRepair(_) | Operation::Corrupt(_) => return,
        };
        allowed_versions
            .entry((table.into(), id))
            .or_insert(vec![None])
            .push(version);
    }

    pub fn get_contents(&self, table: &str) -> Option<TableContents> {
        let database = self.database.lock();
        let table = database.tables.get(table)?;
        Some(TableContents {
            versions: table.versions.clone(),
            added_column_count: table.description.layout.columns.len() - 3,
        })
    }

    /// Runs `operation` between a request and its reply.
    async fn send_request<T>(&self, operation: impl FnOnce(&mut Database) -> T) -> Result<T> {
        self.points.suspend().await;
        let result = operation(&mut self.database.lock());
        self.points.suspend().await;
        Ok(result)
    }

    async fn wait_until_released(&self, table: &DorisTable) {
        let mut held_table = self.held_table.subscribe();
        held_table
            .wait_for(|held| *held != Some(table.table.as_str()))
            .await
            .unwrap();
    }
}

impl Database {
    fn generate_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    fn create_table(&mut self, name: &str, layout: Layout, signature: Option<Signature>) {
        let partition_versions = [(self.generate_id(), 1)].into();
        let description = TableDescription {
            layout,
            model: TableModel::UniqueKey,
            signature,
            partition_versions,
        };
        self.tables.entry(name.into()).or_insert(Table {
            description,
            versions: BTreeMap::new(),
        });
    }

    fn show_version(&mut self, table: &str, id: u32, version: Option<u32>) {
        let allowed = self.allowed_versions.get_mut(&(table.into(), id)).unwrap();
        let index = allowed.iter().position(|later| *later == version);
        allowed.drain(..index.unwrap_or_else(|| panic!("row {id} of {table} went back to {version:?}")));
    }

    fn commit_load(&mut self, load: &Load, label: String) {
        let name = &load.table.table;
        for row in serde_json::Deserializer::from_slice(&load.body).into_iter::<Map<String, Value>>() {
            let row = row.unwrap();
            let parse_cell = |column: &str| Some(row.get(column)?.as_str()?.parse::<u32>().unwrap());
            let id = parse_cell("id").unwrap();
            let version = parse_cell("version");
            self.show_version(name, id, version);
            let table = self.tables.get_mut(name).unwrap();
            for column in row.keys().filter(|column| !column.starts_with("__")) {
                assert!(
                    table.description.layout.column(column).is_some(),
                    "{name} lacks column {column}"
                );
            }
            match version {
                Some(version) => table.versions.insert(id, version),
                None => table.versions.remove(&id),
            };
        }
        let partitions = &mut self.tables.get_mut(name).unwrap().description.partition_versions;
        partitions.values_mut().for_each(|version| *version += 1);
        self.visible_labels.insert(label);
    }

    fn execute_step(&mut self, step: &Step) {
        let name = &step.table.table;
        match &step.action {
            Action::AddColumn(column) => {
                let layout = &mut self.tables.get_mut(name).unwrap().description.layout;
                if layout.column(&column.name).is_none() {
                    layout.columns.push(column.clone());
                }
            }
            Action::CreateLike(model) => {
                let model = self.tables[&model.table].description.clone();
                self.create_table(name, model.layout, model.signature);
            }
            Action::Replace(replaced) => {
                if let Some(empty_table) = self.tables.remove(name) {
                    let old_table = self.tables.insert(replaced.table.clone(), empty_table).unwrap();
                    old_table
                        .versions
                        .into_keys()
                        .for_each(|id| self.show_version(&replaced.table, id, None));
                }
            }
            Action::DropTable => _ = self.tables.remove(name),
            other => unreachable!("no operation of the source needs {other:?}"),
        }
    }
}

#[async_trait]
impl Sink for MemorySink {
    async fn deliver(&self, load: &Load, record_label: &RecordLabel<'_>) -> Result<Delivery> {
        loop {
            let label = self.database.lock().generate_id().to_string();
            record_label(label.clone()).await?;
            let is_rejected = *self.rejecting_table.lock() == Some(load.table.table.as_str());
            if !is_rejected {
                self.send_request(|database| database.commit_load(load, label)).await?;
                return Ok(Delivery::default());
            }
            tokio::time::sleep(RETRY_INTERVAL).await;
        }
    }

    /// Doris forgets labels, so every other one is forgotten here.
    async fn resolve_label(&self, _table: &DorisTable, label: &str) -> Result<Outcome> {
        let is_remembered = self.points.get_count().is_multiple_of(2);
        let is_visible = self
            .send_request(|database| database.visible_labels.contains(label))
            .await?;
        Ok(if is_visible && is_remembered {
            Outcome::Visible
        } else {
            Outcome::NotVisible
        })
    }

    async fn fetch_keys(&self, lookup: KeyLookup) -> Result<Rows> {
        let KeyLookup::Table(lookup) = lookup else {
            unreachable!("this sink has tables");
        };
        self.send_request(|database| {
            let mut keys = Rows::default();
            for id in database.tables[&lookup.table.table].versions.keys().take(lookup.limit) {
                keys.push_cells(cells(&id.to_string()));
            }
            keys
        })
        .await
    }

    fn get_target(&self) -> SinkTarget<'_> {
        SinkTarget::Tables(self)
    }
}

#[async_trait(?Send)]
impl TableCatalog for MemorySink {
    async fn fetch_release(&self) -> Result<Release> {
        self.send_request(|_| Release::Unknown).await
    }

    async fn describe(&self, table: &DorisTable) -> Result<Option<TableDescription>> {
        self.send_request(|database| Some(database.tables.get(&table.table)?.description.clone()))
            .await
    }

    async fn fetch_definition(&self, _table: &DorisTable) -> Result<TableDefinition> {
        unreachable!("no operation of the source needs a rebuild")
    }

    /// A filter asks about a column that the source does not feed, and none has values.
    async fn has_rows(&self, lookup: &Lookup) -> Result<bool> {
        Ok(lookup.filter.is_none() && !self.fetch_keys(KeyLookup::Table(lookup.clone())).await?.is_empty())
    }

    async fn create(
        &self,
        table: &DorisTable,
        layout: &Layout,
        signature: &Signature,
        _pipeline: &Pipeline,
        _estimated_bytes: Option<u64>,
    ) -> Result<()> {
        self.wait_until_released(table).await;
        self.send_request(|database| database.create_table(&table.table, layout.clone(), Some(signature.clone())))
            .await
    }

    async fn sign(&self, table: &DorisTable, signature: &Signature) -> Result<()> {
        self.send_request(|database| {
            database.tables.get_mut(&table.table).unwrap().description.signature = Some(signature.clone());
        })
        .await
    }

    async fn execute(
        &self,
        step: &AuthorizedStep<'_>,
        _release: Release,
        check_permission: &dyn Fn() -> Result<()>,
    ) -> Result<()> {
        let step = step.get_step();
        self.wait_until_released(&step.table).await;
        check_permission()?;
        self.send_request(|database| database.execute_step(step)).await
    }
}
