//! The queries behind a table's [`Work`]: schema changes, truncates, drops, and reads of rejected rows.
//!
//! A task has its table to itself, and the table's later changes wait in a backlog, so a task may take any time.
//! The decisions are [`TargetTable`]'s. A task may be dropped at any await, which has the effect of a crash.

mod changelog;
mod evolve;
mod overwrite_check;
mod reconcile;
mod rejected_rows;
mod removal;
mod signing;
mod source_queries;
mod steps;
mod stream_copy;
mod table_check;
mod table_size;

use std::sync::Arc;

use tokio::time::Instant;

pub use self::changelog::check_saved_streams;
pub use self::source_queries::SourceQueries;
pub use self::table_check::check_saved_tables;
pub use self::table_size::estimate_table_size;
use crate::lease::LeaseValidity;
use crate::model::{Result, TableSchema};
use crate::sink::{Sink, SinkTarget, TableCatalog};
use crate::table::{Cursor, TableLoad, TargetTable, Work};
use crate::txn::CopyScope;

/// `C` is the sink's catalog: the definitions of its tables, or its streams.
struct TableTask<'a, C = &'a dyn TableCatalog> {
    table: &'a mut TargetTable,
    /// Where the table is in the stream.
    cursor: &'a Cursor,
    source: &'a SourceQueries,
    sink: &'a dyn Sink,
    catalog: C,
    lease: &'a LeaseValidity,
}

/// What each kind of sink does in its own way. Each `usize` is the index of a table replicator.
trait TargetOperations {
    /// `schema` is the declared one, after any transform rule.
    async fn follow_replicated_schema(&mut self, index: usize, schema: Arc<TableSchema>) -> Result<()>;

    /// Says whether the truncate was counted, as it must be when it is saved as done.
    async fn truncate_source_table(&mut self, index: usize) -> Result<bool>;

    async fn drop_source_table(&mut self, index: usize) -> Result<()>;

    /// The source table is no longer replicated, and its rows stay.
    async fn forget_source_table(&mut self, index: usize) -> Result<()>;

    async fn promote_rebuilt_table(&mut self) -> Result<()>;

    async fn begin_streamed_copy(&mut self, _index: usize, _scope: CopyScope) -> Result<()> {
        unreachable!("only a Kafka source has copies in its stream, and its sink is Doris")
    }
}

/// `table` must have no load in flight.
pub async fn run_work(
    work: Work,
    table: &mut TargetTable,
    cursor: &Cursor,
    source: &SourceQueries,
    sink: &dyn Sink,
    lease: &LeaseValidity,
) -> Result<()> {
    let task = TableTask {
        table,
        cursor,
        source,
        sink,
        catalog: (),
        lease,
    };
    match sink.get_target() {
        SinkTarget::Tables(catalog) => task.with_catalog(catalog).run(work).await,
        SinkTarget::Changelog(changelog) => task.with_catalog(changelog).run(work).await,
    }
}

impl TargetOperations for TableTask<'_> {
    async fn follow_replicated_schema(&mut self, index: usize, schema: Arc<TableSchema>) -> Result<()> {
        let is_bound = self.table.bind_if_unchanged(index, &schema);
        if is_bound {
            return Ok(());
        }
        self.flush_buffer().await?;
        self.fit(index, schema).await
    }

    async fn truncate_source_table(&mut self, index: usize) -> Result<bool> {
        self.truncate(index).await
    }

    async fn drop_source_table(&mut self, index: usize) -> Result<()> {
        self.drop_replicator(index).await
    }

    async fn forget_source_table(&mut self, index: usize) -> Result<()> {
        self.forget_replicator(index).await
    }

    async fn promote_rebuilt_table(&mut self) -> Result<()> {
        self.promote_staging_table().await
    }

    async fn begin_streamed_copy(&mut self, index: usize, scope: CopyScope) -> Result<()> {
        self.begin_copy(index, scope).await
    }
}

impl<C> TableTask<'_, C>
where
    Self: TargetOperations,
{
    async fn run(mut self, work: Work) -> Result<()> {
        match work {
            Work::Reconcile(index) => self.reconcile(index).await,
            Work::ResolveRejectedRows(index) => self.resolve_rejected_rows(index).await,
            Work::Truncate(index) => self.follow_truncate(index).await,
            Work::BeginCopy(index, scope) => self.begin_streamed_copy(index, scope).await,
            Work::PromoteStagingTable => self.promote_rebuilt_table().await,
        }
    }

    async fn follow_truncate(&mut self, index: usize) -> Result<()> {
        self.reconcile(index).await?;
        let is_counted = self.truncate_source_table(index).await?;
        if !is_counted {
            self.table.count_truncate(index, self.cursor);
        }
        Ok(())
    }
}

impl<'a, C> TableTask<'a, C> {
    fn with_catalog<D>(self, catalog: D) -> TableTask<'a, D> {
        TableTask {
            table: self.table,
            cursor: self.cursor,
            source: self.source,
            sink: self.sink,
            catalog,
            lease: self.lease,
        }
    }

    /// Returns once all that the table has buffered is visible.
    async fn flush_buffer(&mut self) -> Result<()> {
        if let Some(load) = TableLoad::start(self.table, self.cursor, Instant::now()) {
            load.deliver(self.sink, self.lease).await?;
            load.finish(self.table);
        }
        Ok(())
    }
}
