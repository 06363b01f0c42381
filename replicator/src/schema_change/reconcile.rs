//! Following a source table's declaration, or suspending the table if the source has changed it again since.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{TableTask, TargetOperations};
use crate::model::{Column, Error, Result, RetryPolicy, TableName, TableSchema};
use crate::state::Alignment;
use crate::table::{Declared, planning};
use crate::transform;

/// A key is often added in the statement after the one that made the table.
const MIGRATION_GRACE_PERIOD: Duration = Duration::from_secs(3);
const MIGRATION_POLL_INTERVAL: Duration = Duration::from_millis(300);

impl<C> TableTask<'_, C>
where
    Self: TargetOperations,
{
    pub(super) async fn reconcile(&mut self, index: usize) -> Result<()> {
        self.table.stop_awaiting_declaration(index);
        // A table that was just made is looked at again: another replicator may have made it first.
        while self.table.replicators[index].needs_reconciliation() {
            match self.table.replicators[index].declared.clone() {
                Declared::Table(schema) | Declared::Suspended(schema) => self.reconcile_table(index, &schema).await?,
                Declared::Unknown => self.reconcile_undeclared(index).await?,
                Declared::Dropped => {
                    self.table.end_suspension(index);
                    self.drop_source_table(index).await?;
                }
            }
        }
        Ok(())
    }

    async fn reconcile_table(&mut self, index: usize, declared: &Arc<TableSchema>) -> Result<()> {
        if self.table.needs_confirmation(index) {
            self.table.replicators[index].lower_alignment(Alignment::ColumnsOnly);
            let current = self
                .fetch_current_schema(&declared.name, self.table.get_last_declaration_time())
                .await?;
            if !current.is_some_and(|current| has_same_columns(&current, declared)) {
                self.table.suspend(index, "its schema has changed again");
                return Ok(());
            }
        }
        if let Declared::Suspended(_) = self.table.replicators[index].declared {
            self.table.declare_to(index, Declared::Table(declared.clone()));
        }
        match self.follow_schema(index, declared).await {
            Ok(()) => self.table.end_suspension(index),
            Err(Error::Table(error))
                if error.retry_policy == RetryPolicy::OnSchemaChange && self.table.can_read_source() =>
            {
                let has_newer_schema = self.wait_for_newer_schema(index, declared).await?;
                if !has_newer_schema {
                    return Err(Error::Table(error));
                }
                self.table.suspend(index, &error.cause.description);
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    async fn follow_schema(&mut self, index: usize, declared: &Arc<TableSchema>) -> Result<()> {
        let Some(schema) = self.table.replicators[index].schema().cloned() else {
            return planning::as_replicated(&self.table.context.pipeline, declared).map(drop);
        };
        self.follow_replicated_schema(index, schema).await
    }

    /// The saved state has a table that the source's checkpoint lacks.
    async fn reconcile_undeclared(&mut self, index: usize) -> Result<()> {
        let replicator = &self.table.replicators[index];
        let name = replicator.table.clone();
        let pipeline = &self.table.context.pipeline;
        let is_selected = pipeline.source.tables.matches(name.get_namespace(), &name.table)
            && transform::targets(pipeline, &name).contains(&self.table.name);
        let is_tracked = replicator.get_baseline().is_some();
        if is_selected && !self.table.can_read_source() {
            // Such a source declares a table at its next change, and nothing can tell that the table is gone.
            self.table.replicators[index].await_declaration();
            self.table.stage_replicators();
            return Ok(());
        }
        if !is_selected || !is_tracked {
            self.table.end_suspension(index);
            return self.forget_source_table(index).await;
        }
        let inspection = self.source.inspect(self.table.get_last_declaration_time()).await?;
        if inspection.tables.iter().any(|table| table.name == name) {
            self.table.suspend(index, "it is newer than the saved position");
            return Ok(());
        }
        self.table.end_suspension(index);
        // A problem, such as a missing privilege, may hide a table that still exists.
        if inspection.findings.iter().any(|finding| finding.problem().is_some()) {
            return self.forget_source_table(index).await;
        }
        self.drop_source_table(index).await
    }

    /// Whether the source's table is gone, or no longer has the schema that could not be followed.
    async fn wait_for_newer_schema(&self, index: usize, declared: &TableSchema) -> Result<bool> {
        let is_unsupported = self.table.replicators[index].schema().is_none();
        let is_migrating = is_unsupported && self.cursor.serial() > 0;
        let grace_period = if is_migrating {
            MIGRATION_GRACE_PERIOD
        } else {
            Duration::ZERO
        };
        let deadline = Instant::now() + grace_period;
        loop {
            let Some(current) = self.fetch_current_schema(&declared.name, Some(Instant::now())).await? else {
                return Ok(true);
            };
            let is_corrected =
                is_unsupported && planning::as_replicated(&self.table.context.pipeline, &current).is_ok();
            if is_corrected || !has_same_columns(&current, declared) {
                return Ok(true);
            }
            if Instant::now() >= deadline {
                return Ok(false);
            }
            sleep(MIGRATION_POLL_INTERVAL).await;
        }
    }

    async fn fetch_current_schema(
        &self,
        name: &TableName,
        min_start: Option<Instant>,
    ) -> Result<Option<Arc<TableSchema>>> {
        let inspection = self.source.inspect(min_start).await?;
        Ok(inspection.tables.iter().find(|table| table.name == *name).cloned())
    }
}

/// An inspection has no column ids or lineage in common with the stream.
fn has_same_columns(a: &TableSchema, b: &TableSchema) -> bool {
    let is_same = |(a, b): (&Column, &Column)| a.name == b.name && a.kind == b.kind;
    a.key == b.key && a.columns.len() == b.columns.len() && a.columns.iter().zip(&b.columns).all(is_same)
}
