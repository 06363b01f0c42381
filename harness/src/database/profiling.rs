//! What `profile` needs of an engine: to count its writes, and to write its tables' DDL again.

use anyhow::Result;
use async_trait::async_trait;
use futures_util::future::LocalBoxFuture;

use crate::engine::{Server, Session};
use crate::introspect::{ForeignKey, TableDefinition, UniqueKey};
use crate::workload::profile::{Activity, Scope};

#[async_trait(?Send)]
pub trait Profiling {
    /// Counts the writes to `tables` until `stop` completes, and changes nothing. `session` is open on `server`.
    async fn watch_activity(
        &self,
        server: &Server,
        session: &mut Session,
        scope: &Scope<'_>,
        tables: &[TableDefinition],
        stop: LocalBoxFuture<'_, ()>,
    ) -> Result<Activity>;

    /// The statements that create the types which one schema's `tables` use.
    fn format_types(&self, _tables: &[TableDefinition]) -> String {
        String::new()
    }

    /// CREATE TABLE without foreign keys. What it leaves out goes to `notes`.
    fn format_table(&self, table: &TableDefinition, notes: &mut Vec<String>) -> String;

    /// The statements for `table` that run once every table exists, other than those for foreign keys.
    fn format_alterations(&self, _table: &TableDefinition) -> String {
        String::new()
    }

    /// Whether `foreign_key` can refer to its parent through `unique_key`.
    fn can_reference(&self, foreign_key: &ForeignKey, unique_key: &UniqueKey) -> bool;
}
