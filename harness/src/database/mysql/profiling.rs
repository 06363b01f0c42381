//! What `profile` reads and writes.

use anyhow::Result;
use async_trait::async_trait;
use futures_util::future::LocalBoxFuture;

use super::{Flavor, activity, create_table};
use crate::database::Profiling;
use crate::engine::{Server, Session};
use crate::introspect::{ForeignKey, TableDefinition, UniqueKey};
use crate::workload::profile::{Activity, Scope};

#[async_trait(?Send)]
impl Profiling for Flavor {
    async fn watch_activity(
        &self,
        server: &Server,
        _session: &mut Session,
        scope: &Scope<'_>,
        tables: &[TableDefinition],
        stop: LocalBoxFuture<'_, ()>,
    ) -> Result<Activity> {
        activity::watch(server, *self, scope, tables, stop).await
    }

    fn format_table(&self, table: &TableDefinition, notes: &mut Vec<String>) -> String {
        create_table::format_table(table, notes)
    }

    fn can_reference(&self, foreign_key: &ForeignKey, unique_key: &UniqueKey) -> bool {
        unique_key.list_columns().eq(&foreign_key.parent_columns)
    }
}
