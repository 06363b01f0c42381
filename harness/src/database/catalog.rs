//! What the harness reads from a source's catalog.

use std::collections::HashMap;

use anyhow::Result;
use async_trait::async_trait;
use cdcbench_checker::TableName;

use crate::engine::{Session, SqlError};
use crate::introspect::{CatalogEntry, TableDefinition};

#[async_trait]
pub trait Catalog: Sync {
    fn get_catalog_queries(&self) -> &'static CatalogQueries;

    fn get_generator_queries(&self) -> &'static GeneratorQueries;

    /// Every table that the catalog shows to the account.
    async fn list_tables(&self, session: &mut Session) -> Result<Vec<CatalogEntry>>;

    /// A table that was dropped meanwhile is left out.
    async fn read_definitions(&self, session: &mut Session, names: &[TableName]) -> Result<Vec<TableDefinition>>;

    /// For each table of the run whose databases start with `prefix`, an id that changes when the table is recreated or
    /// truncated. A partitioned table has the ids of all its partitions. A table whose id cannot be found is left out.
    async fn read_storage_ids(
        &self,
        session: &mut Session,
        prefix: &str,
    ) -> Result<HashMap<TableName, String>, SqlError>;

    /// `SELECT {clauses}`, which the server cancels after `timeout_ms`, and which omits no row in silence.
    fn format_bounded_select(&self, clauses: &str, timeout_ms: u32) -> String;

    /// Two aggregates over a table: a hash of `quoted_columns`, and a sum that also changes if a row gets its old
    /// values back, or NULL.
    fn format_checksums(&self, quoted_columns: &[String]) -> String;
}

/// `?` stands for the prefix of a run's databases.
pub struct CatalogQueries {
    /// The name of each server database.
    pub databases: &'static str,
    /// The schema and name of each table of the run. A partition counts as part of its root table.
    pub run_tables: &'static str,
    /// The schema, name and creation time of each table that belongs to no run. `None` if a session cannot leave the
    /// run's database.
    pub outside_tables: Option<&'static str>,
    /// A schema, a name, and `trigger`, `cascade` or `event`, for all that changes the run's rows by itself.
    pub indirect_writers: &'static [&'static str],
    /// For each column on the server: schema, table, column, type, whether its default is an expression, and whether
    /// the table's updates carry the old row.
    pub column_types: &'static str,
    /// Whether the catalog hides the tables on which the account has no privilege.
    pub hides_tables: bool,
}

/// What the generator must know of a schema, for whose name `?` stands.
pub struct GeneratorQueries {
    pub columns: &'static str,
    /// One row for each column of an index. The primary key is named `PRIMARY`.
    pub unique_indexes: &'static str,
    /// One row for each column of a foreign key.
    pub foreign_keys: &'static str,
    /// A table, and the expression of a generated column, a partitioning or an index.
    pub expressions: &'static str,
    /// A table, the column that it is partitioned by, and the list or the lower bound of one partition.
    pub partition_bounds: &'static str,
    /// A table, and the condition of a constraint.
    pub checks: &'static str,
    /// A table, and the body and arguments of a trigger that runs before a row is written.
    pub triggers: &'static str,
}
