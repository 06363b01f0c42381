//! PostgreSQL 13 to 18 as a source: pgoutput for the rows, and the catalog for all that pgoutput leaves out.

mod catalog;
mod context;
mod continuity;
mod decoder;
mod encoding;
#[cfg(test)]
mod fuzz;
mod inspect;
mod lock;
mod open;
mod ownership;
mod pgoutput;
mod point;
mod preflight;
mod publication;
mod read;
mod select;
mod shape;
mod size;
mod slot;
mod state;
mod stream;
mod survey;
mod table;
mod teardown;
mod tracker;
mod value;
mod watcher;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

pub(super) use self::catalog::map_built_in_type;
use self::context::Context;
use self::point::Lsn;
use super::{Bound, Chunk, Inspection, Limit, LockConnection, OpenRequest, Opened, Selection, Source};
use crate::config::{Engine, Pipeline};
use crate::model::{Position, Result, TableName, TableSchema};

pub struct Postgres(Arc<Context>);

impl Postgres {
    /// # Panics
    /// If the pipeline's source is of another engine.
    pub fn new(pipeline: &Pipeline) -> Self {
        let Engine::Postgres(settings) = &pipeline.source.engine else {
            panic!("the source is not PostgreSQL")
        };
        Self(Arc::new(Context::new(pipeline, settings)))
    }
}

#[async_trait]
impl Source for Postgres {
    async fn inspect(&self) -> Result<Inspection> {
        inspect::inspect(&self.0).await
    }

    async fn inspect_start(&self, request: OpenRequest) -> Result<Inspection> {
        inspect::inspect_start(&self.0, &request).await
    }

    async fn list_tables(&self) -> Result<Vec<TableName>> {
        inspect::list_tables(&self.0).await
    }

    async fn connect_for_locks(&self, idle_timeout: Duration) -> Result<Box<dyn LockConnection>> {
        Ok(Box::new(
            lock::PostgresLockConnection::connect(&self.0, idle_timeout).await?,
        ))
    }

    async fn open(&self, request: OpenRequest) -> Result<Opened> {
        open::open(&self.0, request).await
    }

    async fn tear_down(&self, request: OpenRequest) -> Result<Vec<String>> {
        teardown::tear_down(&self.0, request).await
    }

    /// What an earlier slot delivered does not count: every table is read again when the slot is replaced.
    async fn holds(&self, position: &Position) -> Result<bool> {
        let mut connection = self.0.connection().await?;
        let [end] = connection.row("SELECT pg_current_wal_insert_lsn()").await?;
        self.0.keep(connection);
        let log = self.0.through(end.parse()?);
        Ok(position.last(log.origin).is_none_or(|last| last <= log.last))
    }

    /// The read sees all that the stream has decoded so far, which includes `after`.
    async fn read(&self, table: &TableSchema, selection: &Selection, limit: Limit, _after: &Position) -> Result<Chunk> {
        read::read(&self.0, &self.0.declared(table)?, selection, limit).await
    }

    async fn split(&self, table: &TableSchema, parts: usize) -> Result<Vec<Bound>> {
        Ok(read::split(&self.0, &self.0.declared(table)?.table, parts).await?)
    }

    async fn estimate_size(&self, table: &TableSchema) -> Result<Option<u64>> {
        Ok(size::estimate_size(&self.0, &table.name).await?)
    }

    fn describe(&self, position: &Position) -> String {
        Lsn(position.spans().last().map_or(0, |newest| newest.last)).to_string()
    }
}
