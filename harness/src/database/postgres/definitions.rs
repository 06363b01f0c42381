//! PostgreSQL's catalog, which shows every table to every account.

use std::collections::HashMap;

use anyhow::Result;
use cdcbench_checker::TableName;

use super::ENGINE;
use crate::engine::Session;
use crate::introspect::{CatalogEntry, TableDefinition, ValueSource, query_read_only};

const TABLES: &str = "\
    SELECT n.nspname, c.relname,
           (SELECT coalesce(json_agg(json_build_array(pn.nspname, p.relname)), '[]')
            FROM pg_partition_ancestors(c.oid) a JOIN pg_class p ON p.oid = a.relid AND p.oid <> c.oid
            JOIN pg_namespace pn ON pn.oid = p.relnamespace)
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p') AND n.nspname !~ '^(pg_|information_schema$)'";
const DEFINITIONS: &str = include_str!("definitions.sql");

pub async fn list_tables(session: &mut Session) -> Result<Vec<CatalogEntry>> {
    let mut entries = Vec::new();
    for row in query_read_only(session, TABLES).await? {
        let name = TableName::new(row.text(0), row.text(1));
        let ancestors: Vec<(String, String)> = serde_json::from_str(row.text(2))?;
        let ancestors = ancestors
            .into_iter()
            .map(|(schema, name)| TableName { schema, name })
            .collect();
        entries.push(CatalogEntry { name, ancestors });
    }
    Ok(entries)
}

pub async fn read_definitions(session: &mut Session, names: &[TableName]) -> Result<Vec<TableDefinition>> {
    let sql = DEFINITIONS.replace(":table_names", &ENGINE.literal(&serde_json::to_string(names)?));
    let mut definitions = Vec::new();
    for row in query_read_only(session, &sql).await? {
        let mut definition: TableDefinition = serde_json::from_str(row.text(0))?;
        let defaults: HashMap<String, String> = serde_json::from_str(row.text(1))?;
        for column in &mut definition.columns {
            if let Some(expression) = defaults.get(&column.name) {
                column.value_source = ValueSource::classify_default(expression, &column.base_type);
            }
        }
        definitions.push(definition);
    }
    Ok(definitions)
}
