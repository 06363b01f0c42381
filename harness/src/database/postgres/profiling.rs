//! What `profile` reads and writes.

use std::collections::BTreeSet;

use anyhow::Result;
use async_trait::async_trait;
use futures_util::future::LocalBoxFuture;

use super::{Postgres, activity, create_table};
use crate::database::Profiling;
use crate::engine::{Server, Session};
use crate::introspect::{ForeignKey, TableDefinition, UniqueKey};
use crate::workload::profile::{Activity, Scope};

#[async_trait(?Send)]
impl Profiling for Postgres {
    async fn watch_activity(
        &self,
        _server: &Server,
        session: &mut Session,
        _scope: &Scope<'_>,
        tables: &[TableDefinition],
        stop: LocalBoxFuture<'_, ()>,
    ) -> Result<Activity> {
        activity::watch(session, tables, stop).await
    }

    fn format_types(&self, tables: &[TableDefinition]) -> String {
        create_table::format_enum_types(tables)
    }

    fn format_table(&self, table: &TableDefinition, notes: &mut Vec<String>) -> String {
        create_table::format_table(table, notes)
    }

    fn format_alterations(&self, table: &TableDefinition) -> String {
        create_table::format_replica_identities(table)
    }

    fn can_reference(&self, foreign_key: &ForeignKey, unique_key: &UniqueKey) -> bool {
        BTreeSet::from_iter(unique_key.list_columns()) == BTreeSet::from_iter(&foreign_key.parent_columns)
    }
}
