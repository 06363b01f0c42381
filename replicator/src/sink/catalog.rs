//! Reading and changing Doris's tables. Every call waits out an outage, and fails only with a stop.

mod attempt;
mod describe;
mod execute;
mod keys;

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::{
    AuthorizedStep, Client, ColumnAttributes, DorisTable, Layout, Lookup, Release, Signature, Step, TableCatalog,
    TableDefinition, TableDescription, client, plan, sql,
};
use crate::config::Pipeline;
use crate::model::Result;
use crate::status::Status;
use attempt::{Attempt, AttemptHistory};

#[derive(Clone)]
pub struct Catalog {
    client: Arc<Client>,
    status: Arc<Status>,
    /// The tables whose last call of [`Self::keys`] failed.
    failed_lookups: Arc<Mutex<HashMap<DorisTable, AttemptHistory>>>,
}

impl Catalog {
    pub fn new(client: Arc<Client>, status: Arc<Status>) -> Self {
        Self {
            client,
            status,
            failed_lookups: Arc::default(),
        }
    }

    /// The statement that [`execute`](TableCatalog::execute) would send now.
    pub async fn build_statement(&self, step: &Step, release: Release) -> Result<String> {
        self.retry_with_backoff(&step.table, async |attempt| {
            attempt.build_statement(step, release).await
        })
        .await
    }
}

#[async_trait(?Send)]
impl TableCatalog for Catalog {
    async fn describe(&self, table: &DorisTable) -> Result<Option<TableDescription>> {
        self.retry_with_backoff(table, async |attempt| {
            let Some(layout) = attempt.describe(table).await? else {
                return Ok(None);
            };
            let definition = attempt.fetch_create_statement(table).await?;
            Ok(Some(TableDescription::new(
                layout,
                &definition,
                attempt.fetch_partition_versions(table).await?,
            )))
        })
        .await
    }

    async fn fetch_definition(&self, table: &DorisTable) -> Result<TableDefinition> {
        self.retry_with_backoff(table, async |attempt| attempt.fetch_definition(table).await)
            .await
    }

    async fn fetch_release(&self) -> Result<Release> {
        let query = async |attempt: &mut Attempt<'_>| attempt.query("SELECT @@version_comment").await;
        let result = self.retry_with_backoff(&"Doris", query).await?;
        Ok(Release::parse(result.get_scalar().unwrap_or_default()))
    }

    async fn has_rows(&self, lookup: &Lookup) -> Result<bool> {
        let keys = self
            .retry_with_backoff(&lookup.table, async |attempt| attempt.fetch_keys(lookup).await)
            .await?;
        Ok(!keys.is_empty())
    }

    async fn sign(&self, table: &DorisTable, signature: &Signature) -> Result<()> {
        let statement = format!(
            "ALTER TABLE {} MODIFY COMMENT {}",
            sql::table(table),
            sql::text(&signature.to_string())
        );
        self.retry_with_backoff(table, async |attempt| attempt.define(&statement).await)
            .await
    }

    async fn create(
        &self,
        table: &DorisTable,
        layout: &Layout,
        signature: &Signature,
        pipeline: &Pipeline,
        estimated_bytes: Option<u64>,
    ) -> Result<()> {
        let statement = plan::create_table(table, layout, signature, pipeline, estimated_bytes);
        tracing::info!("{statement}");
        self.retry_with_backoff(table, async |attempt| {
            // An account that may only create tables must not be asked to create their database.
            let database = sql::text(&table.database);
            let find = format!("SELECT SCHEMA_NAME FROM information_schema.schemata WHERE SCHEMA_NAME = {database}");
            if attempt.query(&find).await?.rows.is_empty() {
                attempt.define(&plan::create_database(table)).await?;
            }
            attempt.define(&statement).await
        })
        .await
    }

    async fn execute(
        &self,
        step: &AuthorizedStep<'_>,
        release: Release,
        check_permission: &dyn Fn() -> Result<()>,
    ) -> Result<()> {
        let step = step.get_step();
        let statement = step.format_statement(release, &ColumnAttributes::default());
        tracing::info!("{statement}");
        let mut retry_state = self.status.track_retries(format!("changing {}", step.table));
        retry_state.note(format_args!(
            "its changes wait until Doris has finished `{}`",
            client::excerpt(&statement)
        ));
        self.retry_with_backoff(&step.table, async |attempt| {
            match attempt.execute(step, release, check_permission).await {
                Err(error) => check_permission().map_or_else(|denial| Ok(Err(denial)), |()| Err(error)),
                done => Ok(done),
            }
        })
        .await?
    }
}
