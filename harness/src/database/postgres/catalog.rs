//! Queries of `pg_catalog`. A session sees only its own database, so none needs a run's prefix.

use std::collections::HashMap;

use anyhow::Result;
use async_trait::async_trait;
use cdcbench_checker::TableName;

use super::{Postgres, definitions, generator_queries};
use crate::database::{Catalog, CatalogQueries, GeneratorQueries};
use crate::engine::{Session, SqlError};
use crate::introspect::{CatalogEntry, TableDefinition};

const QUERIES: CatalogQueries = CatalogQueries {
    databases: "SELECT datname FROM pg_database",
    run_tables: "SELECT nspname::text, relname::text FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace \
        WHERE relkind IN ('r', 'p') AND relpersistence <> 't' AND NOT relispartition \
        AND nspname NOT IN ('pg_catalog', 'information_schema')",
    outside_tables: None,
    indirect_writers: &["\
        SELECT nspname, relname, kind FROM (
            SELECT tgrelid, 'trigger' FROM pg_trigger WHERE NOT tgisinternal
            UNION SELECT pg_partition_root(tgrelid), 'trigger' FROM pg_trigger WHERE NOT tgisinternal
            UNION SELECT ev_class, 'trigger' FROM pg_rewrite WHERE ev_type <> '1'
            UNION SELECT coalesce(pg_partition_root(conrelid)::oid, conrelid), 'cascade' FROM pg_constraint
                  WHERE confdeltype = 'c'
        ) AS writers (table_oid, kind)
        JOIN pg_class c ON c.oid = table_oid JOIN pg_namespace n ON n.oid = relnamespace"],
    column_types: "\
        SELECT n.nspname, c.relname, a.attname,
               CASE WHEN t.typcategory = 'A' THEN 'array' WHEN t.typname = 'numeric' AND a.atttypmod < 0 THEN 'unbounded numeric'
                    ELSE t.typname END,
               coalesce(pg_get_expr(d.adbin, d.adrelid) ~ '[(:]' AND a.attgenerated = '', false)::int, (c.relreplident = 'f')::int
        FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped JOIN pg_type t ON t.oid = a.atttypid
        LEFT JOIN pg_attrdef d ON d.adrelid = c.oid AND d.adnum = a.attnum
        WHERE c.relkind = 'r' AND n.nspname NOT IN ('pg_catalog', 'information_schema') ORDER BY 1, 2, a.attnum",
    hides_tables: false,
};

const STORAGE_IDS: &str = "\
    SELECT nspname, relname, concat_ws(' ', c.oid, relfilenode,
           (SELECT string_agg(pg_relation_filenode(relid)::text, ' ' ORDER BY relid) FROM pg_partition_tree(c.oid)))
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p') AND nspname NOT IN ('pg_catalog', 'information_schema')";

#[async_trait]
impl Catalog for Postgres {
    fn get_catalog_queries(&self) -> &'static CatalogQueries {
        &QUERIES
    }

    fn get_generator_queries(&self) -> &'static GeneratorQueries {
        &generator_queries::QUERIES
    }

    async fn list_tables(&self, session: &mut Session) -> Result<Vec<CatalogEntry>> {
        definitions::list_tables(session).await
    }

    async fn read_definitions(&self, session: &mut Session, names: &[TableName]) -> Result<Vec<TableDefinition>> {
        definitions::read_definitions(session, names).await
    }

    async fn read_storage_ids(
        &self,
        session: &mut Session,
        _prefix: &str,
    ) -> Result<HashMap<TableName, String>, SqlError> {
        let rows = session.query(STORAGE_IDS).await?;
        let ids = rows
            .iter()
            .map(|row| (TableName::new(row.text(0), row.text(1)), row.text(2).to_owned()));
        Ok(ids.collect())
    }

    fn format_bounded_select(&self, clauses: &str, timeout_ms: u32) -> String {
        // Without `row_security`, a table whose policies would hide rows gives an error.
        format!("SET LOCAL statement_timeout = {timeout_ms}; SET LOCAL row_security = off; SELECT {clauses}")
    }

    fn format_checksums(&self, quoted_columns: &[String]) -> String {
        let row = quoted_columns.join(", ");
        format!("sum(hashtextextended(ROW({row})::text, 0)), sum(xmin::text::bigint)")
    }
}
