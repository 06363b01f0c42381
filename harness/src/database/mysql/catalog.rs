//! Queries of `information_schema`.

use std::collections::HashMap;

use anyhow::Result;
use async_trait::async_trait;
use cdcbench_checker::TableName;

use super::{ENGINE, Flavor, definitions, generator_queries};
use crate::database::{Catalog, CatalogQueries, GeneratorQueries};
use crate::engine::{Session, SqlError};
use crate::introspect::{CatalogEntry, TableDefinition};

const QUERIES: CatalogQueries = CatalogQueries {
    databases: "SHOW DATABASES",
    run_tables: "SELECT table_schema, table_name FROM information_schema.tables \
        WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED') AND INSTR(table_schema, ?) = 1",
    // Other runs may share the server, so the databases of every run are excluded.
    outside_tables: Some(
        "SELECT table_schema, table_name, create_time FROM information_schema.tables \
         WHERE table_schema NOT IN ('information_schema', 'performance_schema', 'sys') \
         AND table_schema NOT REGEXP '^cdcbench_[0-9a-f]{10}_' AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')",
    ),
    indirect_writers: &[
        "SELECT constraint_schema, table_name, 'cascade' FROM information_schema.referential_constraints
         WHERE delete_rule = 'CASCADE' AND INSTR(constraint_schema, ?) = 1",
        "SELECT event_object_schema, event_object_table, 'trigger' FROM information_schema.triggers
         WHERE INSTR(event_object_schema, ?) = 1",
        "SELECT event_schema, event_name, 'event' FROM information_schema.events WHERE INSTR(event_schema, ?) = 1",
    ],
    column_types: "\
        SELECT table_schema, table_name, column_name, IF(data_type = 'time' AND datetime_precision > 3, 'time(6)', data_type), 0, 1
        FROM information_schema.columns ORDER BY 1, 2, ordinal_position",
    hides_tables: true,
};

#[async_trait]
impl Catalog for Flavor {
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
        prefix: &str,
    ) -> Result<HashMap<TableName, String>, SqlError> {
        // Only MySQL 8 and later run the comment.
        let view = session
            .value("SELECT IF(FALSE /*!80000 OR TRUE */, 'innodb_tables', 'innodb_sys_tables')")
            .await?;
        let prefix = ENGINE.literal(prefix);
        let sql =
            format!("SELECT name, table_id FROM information_schema.{view} WHERE INSTR(name, {prefix}) = 1 ORDER BY 2");
        let mut ids: HashMap<_, String> = HashMap::new();
        for row in session.query(&sql).await? {
            if let Some(table) = parse_innodb_name(row.text(0)) {
                ids.entry(table).or_default().extend([row.text(1), " "]);
            }
        }
        Ok(ids)
    }

    fn format_bounded_select(&self, clauses: &str, timeout_ms: u32) -> String {
        // MariaDB reads the first comment, and MySQL the second.
        format!(
            "/*M! SET STATEMENT max_statement_time = {} FOR */ SELECT /*+ MAX_EXECUTION_TIME({timeout_ms}) */ {clauses}",
            timeout_ms / 1000
        )
    }

    fn format_checksums(&self, quoted_columns: &[String]) -> String {
        let hashes = Vec::from_iter(
            quoted_columns
                .iter()
                .map(|column| format!("IFNULL(CRC32({column}), -1)")),
        );
        format!("SUM(CRC32(CONCAT_WS(',', {}))), NULL", hashes.join(", "))
    }
}

/// Reads `database/table#p#partition`. `None` for a name with one of the short escapes of non-ASCII letters.
fn parse_innodb_name(name: &str) -> Option<TableName> {
    let (database, table) = name.split('#').next()?.split_once('/')?;
    Some(TableName::new(decode_file_name(database)?, decode_file_name(table)?))
}

/// Replaces each `@` and four hexadecimal digits by that character.
fn decode_file_name(encoded: &str) -> Option<String> {
    let mut parts = encoded.split('@');
    let mut name = parts.next()?.to_owned();
    for part in parts {
        let (digits, rest) = part.split_at_checked(4)?;
        name.push(char::from_u32(u32::from_str_radix(digits, 16).ok()?)?);
        name.push_str(rest);
    }
    Some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_innodb_name_loses_its_escapes_and_its_partition() {
        assert_eq!(
            parse_innodb_name("shop/order@002ditems#P#p0"),
            Some(TableName::new("shop", "order-items"))
        );
        assert_eq!(parse_innodb_name("shop/caf@0p"), None);
    }
}
