//! The steps of a default pass that are the same for every tool: what precedes the loads, and what follows them.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use anyhow::{Context, Result};
use cdcbench_checker::{Plan, TableName};
use parking_lot::Mutex;
use tokio::time::timeout;

use super::sessions::build_source_server;
use super::{RefreshMode, Schedule, ScheduleOptions, SourceQuery, connect_to_doris};
use crate::engine::{Engine, Row, Session};
use crate::input::BadInput;
use crate::introspect::{list_run_tables, read_source_tables};
use crate::model::Binding;
use crate::stages::adapter::{BindRequest, TargetTable, format_creations, format_name, plan_tables};
use crate::stages::pipeline_file::{Document, read_plan};

const STAGING_PREFIX: &str = "cdcbench_staging_";
/// A fault can leave a connection silent for good.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(30);

/// The loads that refresh one Doris table.
#[derive(Clone, Debug)]
pub struct TableCopy {
    pub table: TargetTable,
    /// The table to load, which is `table` itself or a staging table with its columns.
    pub destination: TableName,
    /// One for each source table.
    pub queries: Vec<SourceQuery>,
}

pub struct TableRefresher {
    binding: Binding,
    document: Document,
    plan: Plan,
    time_zone: String,
    options: ScheduleOptions,
    /// For the source's tables as they were at the deployment.
    deployed_copies: Vec<TableCopy>,
    /// The tables whose definition has differed from the deployed one in any pass.
    altered_tables: Mutex<HashSet<TableName>>,
}

impl TableRefresher {
    pub fn new(request: &BindRequest, options: &ScheduleOptions) -> Result<Self, BadInput> {
        let mut refresher = Self {
            binding: request.binding.clone(),
            document: request.document.clone(),
            plan: read_plan(&request.document.to_effective_value())?,
            time_zone: request.get_time_zone(),
            options: *options,
            deployed_copies: Vec::new(),
            altered_tables: Mutex::default(),
        };
        refresher.deployed_copies = refresher.build_copies(request.tables.clone(), 0)?;
        Ok(refresher)
    }

    /// What a pass loads while the source's tables are as they were at the deployment.
    pub fn preview_copies(&self) -> Vec<TableCopy> {
        self.deployed_copies.clone()
    }

    pub fn list_notes(&self) -> Vec<String> {
        let note = "The harness generates each pass from the source's current tables and columns. The tool itself \
                    follows no schema change.";
        Vec::from_iter(self.options.follows_schema.then(|| note.to_owned()))
    }

    /// Makes the destinations ready for a pass's loads.
    pub async fn prepare_tables(&self) -> Result<Vec<TableCopy>> {
        let tables = if self.options.follows_schema {
            let tables = timeout(STATEMENT_TIMEOUT, self.read_current_tables()).await;
            tables?.context("cannot read the source's catalog")?
        } else {
            self.deployed_copies.iter().map(|copy| copy.table.clone()).collect()
        };
        // A new name keeps a late load of a killed pass out of this one's tables.
        let copies = self.build_copies(tables, rand::random())?;
        match self.options.refresh_mode {
            RefreshMode::Swap => self.create_staging_tables(&copies).await?,
            RefreshMode::Truncate => {
                let mut session = connect_to_doris(&self.binding.doris).await?;
                for copy in &copies {
                    let statement = format!("TRUNCATE TABLE {}", format_name(&copy.destination));
                    run_statement(&mut session, &statement).await?;
                }
            }
            RefreshMode::Upsert => {}
        }
        Ok(copies)
    }

    /// Ends a pass whose loads have all succeeded.
    pub async fn publish_tables(&self, copies: &[TableCopy], schedule: &Schedule) -> Result<()> {
        schedule.wait_at_breakpoint().await;
        if self.options.refresh_mode != RefreshMode::Swap {
            return Ok(());
        }
        let mut session = connect_to_doris(&self.binding.doris).await?;
        let existing_tables = list_doris_tables(&mut session, copies).await?;
        for TableCopy { table, destination, .. } in copies {
            let statement = if existing_tables.contains(&table.name) {
                let staging_name = Engine::Mysql.quote(&destination.name);
                format!(
                    "ALTER TABLE {} REPLACE WITH TABLE {staging_name} PROPERTIES ('swap' = 'true')",
                    format_name(&table.name)
                )
            } else {
                let table_name = Engine::Mysql.quote(&table.name.name);
                format!("ALTER TABLE {} RENAME {table_name}", format_name(destination))
            };
            run_statement(&mut session, &statement).await?;
        }
        drop_staging_tables(&mut session, copies).await
    }

    async fn read_current_tables(&self) -> Result<Vec<TargetTable>> {
        let server = build_source_server(&self.binding);
        let namespace = &self.binding.namespace;
        let names = list_run_tables(&server, namespace).await?;
        let source_tables = read_source_tables(&server, namespace, &names).await?;
        Ok(plan_tables(&self.plan, &source_tables))
    }

    fn build_copies(&self, tables: Vec<TargetTable>, pass_id: u32) -> Result<Vec<TableCopy>, BadInput> {
        let engine = self.binding.source.engine;
        let mut copies = Vec::new();
        for (index, table) in tables.into_iter().enumerate() {
            let mut destination = table.name.clone();
            if self.options.refresh_mode == RefreshMode::Swap {
                destination.name = format!("{STAGING_PREFIX}{pass_id:08x}_{index}");
            }
            let queries = table
                .sources
                .iter()
                .map(|source| SourceQuery::new(engine, source, &table, &self.time_zone))
                .collect::<Result<_, _>>()?;
            copies.push(TableCopy {
                table,
                destination,
                queries,
            });
        }
        Ok(copies)
    }

    async fn create_staging_tables(&self, copies: &[TableCopy]) -> Result<()> {
        let mut session = connect_to_doris(&self.binding.doris).await?;
        drop_staging_tables(&mut session, copies).await?;
        for copy in copies {
            for statement in self.format_staging_creation(copy) {
                run_statement(&mut session, &statement).await?;
            }
        }
        Ok(())
    }

    /// A table that the scenario created in Doris keeps its definition for as long as its source's is unchanged.
    fn format_staging_creation(&self, copy: &TableCopy) -> Vec<String> {
        let format_creation = |table: &TargetTable| format_creations(std::slice::from_ref(table), &self.document);
        let name = &copy.table.name;
        let deployed_copy = self.deployed_copies.iter().find(|other| other.table.name == *name);
        let deployed_creation = deployed_copy.map(|deployed| format_creation(&deployed.table));
        let mut altered_tables = self.altered_tables.lock();
        if deployed_creation != Some(format_creation(&copy.table)) {
            altered_tables.insert(name.clone());
        }
        if altered_tables.contains(name) {
            return format_creation(&TargetTable {
                name: copy.destination.clone(),
                ..copy.table.clone()
            });
        }
        let staging_name = format_name(&copy.destination);
        vec![format!("CREATE TABLE {staging_name} LIKE {}", format_name(name))]
    }
}

/// The tables in those databases of `copies` that exist.
async fn list_doris_tables(session: &mut Session, copies: &[TableCopy]) -> Result<BTreeSet<TableName>> {
    let mut tables = BTreeSet::new();
    for row in run_statement(session, "SHOW DATABASES").await? {
        let database = row.text(0);
        if copies.iter().any(|copy| copy.table.name.schema == database) {
            let statement = format!("SHOW TABLES FROM {}", Engine::Mysql.quote(database));
            let rows = run_statement(session, &statement).await?;
            tables.extend(rows.iter().map(|row| TableName::new(database, row.text(0))));
        }
    }
    Ok(tables)
}

/// They hold the rows that a swap replaced, or those of an unfinished pass. `FORCE` keeps them out of the recycle bin.
async fn drop_staging_tables(session: &mut Session, copies: &[TableCopy]) -> Result<()> {
    for table in list_doris_tables(session, copies).await? {
        if table.name.starts_with(STAGING_PREFIX) {
            let statement = format!("DROP TABLE IF EXISTS {} FORCE", format_name(&table));
            run_statement(session, &statement).await?;
        }
    }
    Ok(())
}

async fn run_statement(session: &mut Session, statement: &str) -> Result<Vec<Row>> {
    let result = timeout(STATEMENT_TIMEOUT, session.query(statement)).await;
    let result = result.with_context(|| format!("Doris did not answer `{statement}` within {STATEMENT_TIMEOUT:?}"))?;
    result.with_context(|| format!("`{statement}` failed in Doris"))
}
