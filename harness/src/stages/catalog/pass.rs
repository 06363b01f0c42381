//! One pass of INSERTs.

use anyhow::{Context, Result};
use async_trait::async_trait;
use cdcbench_checker::TableName;
use tokio::sync::OnceCell;

use crate::engine::{Engine, Session};
use crate::model::{Binding, DorisLink};
use crate::stages::adapter::{format_name, format_text};
use crate::stages::doris_sql::{SqlProperties, format_properties, format_script, mask_secrets};
use crate::stages::pass_script::{BoundScript, BoundStep, execute_statement};
use crate::stages::schedule::{PassRunner, Schedule, TableCopy, TableRefresher, connect_to_doris};

pub(super) struct CatalogRunner;

pub(super) struct CatalogPass {
    doris: DorisLink,
    catalog_name: String,
    properties: SqlProperties,
    script: BoundScript<BoundInsert>,
    /// Present for the default configuration.
    refresher: Option<TableRefresher>,
    /// Set once a pass of this deployment has created the catalog.
    catalog_creation: OnceCell<()>,
}

pub(super) struct BoundInsert {
    pub source: TableName,
    pub statement: String,
}

#[async_trait]
impl PassRunner for CatalogRunner {
    type Deployment = CatalogPass;

    async fn run_pass(&self, pass: &CatalogPass, schedule: &Schedule) -> Result<()> {
        let mut session = connect_to_doris(&pass.doris).await?;
        let creation = pass
            .catalog_creation
            .get_or_try_init(|| pass.create_catalog(&mut session));
        creation.await?;
        for assignment in pass.script.format_assignments() {
            execute_statement(&mut session, &assignment).await?;
        }
        match &pass.refresher {
            Some(refresher) => {
                let copies = refresher.prepare_tables().await?;
                for insert in pass.build_inserts(&copies) {
                    insert.execute(&mut session).await?;
                }
                refresher.publish_tables(&copies, schedule).await
            }
            None => pass.run_steps(&mut session, schedule).await,
        }
    }

    fn get_version(&self) -> String {
        "Doris's JDBC catalog".to_owned()
    }
}

impl CatalogPass {
    pub fn new(
        binding: &Binding,
        properties: SqlProperties,
        script: BoundScript<BoundInsert>,
        refresher: Option<TableRefresher>,
    ) -> Self {
        Self {
            doris: binding.doris.clone(),
            catalog_name: binding.namespace.format_catalog_name(),
            properties,
            script,
            refresher,
            catalog_creation: OnceCell::new(),
        }
    }

    /// The catalog and the statements of one pass, with the password masked.
    pub fn format_script(&self) -> String {
        let mut statements = vec![self.format_creation(&mask_secrets(&self.properties))];
        statements.extend(self.script.format_statements(|insert| insert.statement.clone()));
        let copies = self.refresher.as_ref().map(TableRefresher::preview_copies);
        let inserts = self.build_inserts(&copies.unwrap_or_default());
        statements.extend(inserts.into_iter().map(|insert| insert.statement));
        format_script(&statements)
    }

    fn format_creation(&self, properties: &SqlProperties) -> String {
        let name = Engine::Mysql.quote(&self.catalog_name);
        format!("CREATE CATALOG {name} PROPERTIES {}", format_properties(properties))
    }

    /// An earlier deployment's catalog can have other properties.
    async fn create_catalog(&self, session: &mut Session) -> Result<()> {
        let name = Engine::Mysql.quote(&self.catalog_name);
        execute_statement(session, &format!("DROP CATALOG IF EXISTS {name}")).await?;
        let result = session.execute(&self.format_creation(&self.properties)).await;
        result.context("CREATE CATALOG failed in Doris")
    }

    /// The table function `query` has the source convert each value, and uses no definition that Doris has cached.
    fn build_inserts(&self, copies: &[TableCopy]) -> Vec<BoundInsert> {
        let mut inserts = Vec::new();
        for copy in copies {
            let columns = copy.table.columns.iter();
            let column_names = Vec::from_iter(columns.map(|column| Engine::Mysql.quote(&column.source.name)));
            for query in &copy.queries {
                let statement = format!(
                    "INSERT INTO {} ({})\nSELECT * FROM query('catalog' = {}, 'query' = {})",
                    format_name(&copy.destination),
                    column_names.join(", "),
                    format_text(&self.catalog_name),
                    format_text(&query.format_select(&copy.table))
                );
                let source = query.table.name.clone();
                inserts.push(BoundInsert { source, statement });
            }
        }
        inserts
    }

    async fn run_steps(&self, session: &mut Session, schedule: &Schedule) -> Result<()> {
        for step in &self.script.steps {
            match step {
                BoundStep::Statement(statement) => execute_statement(session, statement).await?,
                BoundStep::Load(insert) => {
                    insert.execute(session).await?;
                    schedule.wait_at_breakpoint().await;
                }
            }
        }
        Ok(())
    }
}

impl BoundInsert {
    async fn execute(&self, session: &mut Session) -> Result<()> {
        let result = session.execute(&self.statement).await;
        result.with_context(|| format!("the INSERT that reads {} failed in Doris", self.source))
    }
}
