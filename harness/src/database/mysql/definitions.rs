//! The catalog of MariaDB and MySQL, which shows only what the account has a privilege on.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use cdcbench_checker::TableName;
use indexmap::IndexMap;

use super::ENGINE;
use crate::engine::{Row, Session};
use crate::introspect::{
    self, CatalogEntry, Column, ForeignKey, KeyPart, Partition, Partitioning, Storage, TableDefinition, UniqueKey,
    ValueSource, query_read_only,
};

const TABLE_NAMES: &str = "\
    SELECT table_schema, table_name FROM information_schema.tables
    WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')
      AND table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')";

// In these queries `?` is the database, and the first output is the table.
const TABLES: &str = "\
    SELECT table_name, engine, table_collation, table_type, table_rows, avg_row_length
    FROM information_schema.tables WHERE table_schema = ?";
const COLUMNS: &str = "\
    SELECT table_name, column_name, column_type, data_type, character_maximum_length, collation_name, is_nullable,
           column_default, extra, generation_expression
    FROM information_schema.columns WHERE table_schema = ? ORDER BY ordinal_position";
const UNIQUE_KEYS: &str = "\
    SELECT table_name, index_name, column_name, sub_part, seq_in_index
    FROM information_schema.statistics WHERE table_schema = ? AND non_unique = 0";
const FOREIGN_KEY_COLUMNS: &str = "\
    SELECT table_name, constraint_name, column_name, referenced_table_schema, referenced_table_name,
           referenced_column_name
    FROM information_schema.key_column_usage
    WHERE table_schema = ? AND referenced_table_name IS NOT NULL ORDER BY ordinal_position";
const PARTITIONS: &str = "\
    SELECT table_name, coalesce(subpartition_name, partition_name), partition_expression, subpartition_expression
    FROM information_schema.partitions
    WHERE table_schema = ? AND partition_name IS NOT NULL AND partition_method <> 'SYSTEM_TIME'";

pub async fn list_tables(session: &mut Session) -> Result<Vec<CatalogEntry>> {
    let rows = query_read_only(session, TABLE_NAMES).await?;
    let build_entry = |row: &Row| CatalogEntry {
        name: TableName::new(row.text(0), row.text(1)),
        ancestors: Vec::new(),
    };
    Ok(rows.iter().map(build_entry).collect())
}

pub async fn read_definitions(session: &mut Session, names: &[TableName]) -> Result<Vec<TableDefinition>> {
    let mut names_by_database = BTreeMap::<_, Vec<_>>::new();
    for name in names {
        names_by_database.entry(&name.schema).or_default().push(name);
    }
    let mut definitions = Vec::new();
    for (database, names) in names_by_database {
        let tables = query_by_table(session, TABLES, database).await?;
        let columns = query_by_table(session, COLUMNS, database).await?;
        let unique_keys = query_by_table(session, UNIQUE_KEYS, database).await?;
        let foreign_keys = query_by_table(session, FOREIGN_KEY_COLUMNS, database).await?;
        let partitions = query_by_table(session, PARTITIONS, database).await?;
        for name in names {
            let Some(table) = tables.get_rows(name).first() else {
                continue;
            };
            let statement = read_create_statement(session, name).await?;
            let build_column = |row| build_column(row, table.text(2), &statement);
            let columns: Vec<_> = columns.get_rows(name).iter().map(build_column).collect();
            definitions.push(TableDefinition {
                name: name.clone(),
                unique_keys: build_unique_keys(unique_keys.get_rows(name), &columns, &statement),
                foreign_keys: build_foreign_keys(foreign_keys.get_rows(name), &statement),
                partitioning: build_partitioning(partitions.get_rows(name), &columns),
                columns,
                storage: Storage::Mysql {
                    engine: table.text(1).to_owned(),
                    collation: table.text(2).to_owned(),
                    is_system_versioned: table.text(3) == "SYSTEM VERSIONED",
                },
                estimated_row_count: table.text(4).parse().unwrap_or(0),
                estimated_row_bytes: table.text(5).parse().unwrap_or(0),
            });
        }
    }
    Ok(definitions)
}

struct RowsByTable(HashMap<String, Vec<Row>>);

impl RowsByTable {
    fn get_rows(&self, table: &TableName) -> &[Row] {
        self.0.get(&table.name).map_or(&[], Vec::as_slice)
    }
}

async fn query_by_table(session: &mut Session, query: &str, database: &str) -> Result<RowsByTable> {
    let sql = query.replace('?', &session.engine().literal(database));
    let mut rows_by_table = HashMap::<_, Vec<_>>::new();
    for row in query_read_only(session, &sql).await? {
        rows_by_table.entry(row.text(0).to_owned()).or_default().push(row);
    }
    Ok(RowsByTable(rows_by_table))
}

/// It has the order of the keys, and what MariaDB's `information_schema` hides from an account with only SELECT: the
/// actions of foreign keys, and the checks that mark JSON columns.
async fn read_create_statement(session: &mut Session, table: &TableName) -> Result<String> {
    let sql = format!("SHOW CREATE TABLE {}", introspect::quote_table(session.engine(), table));
    let rows = query_read_only(session, &sql).await?;
    Ok(rows.first().map(|row| row.text(1).to_owned()).unwrap_or_default())
}

fn quote_name(name: &str) -> String {
    ENGINE.quote(name)
}

fn build_column(row: &Row, table_collation: &str, create_statement: &str) -> Column {
    let name = row.text(1);
    let extra = row.text(8).to_lowercase();
    let mut column = Column {
        name: name.to_owned(),
        type_name: row.text(2).to_owned(),
        base_type: row.text(3).to_owned(),
        max_length: row.text(4).parse().ok(),
        collation: row.values[5].clone().filter(|collation| collation != table_collation),
        is_nullable: row.text(6) == "YES",
        is_invisible: extra.contains("invisible"),
        value_source: classify_value_source(row, &extra),
        is_set_on_update: extra.contains("on update"),
        ..Column::default()
    };
    // MariaDB's JSON is a LONGTEXT with this check.
    let json_check = format!("CHECK (json_valid({}))", quote_name(name));
    if column.base_type == "longtext" && create_statement.contains(&json_check) {
        column.type_name = "json".to_owned();
        column.base_type = "json".to_owned();
        column.collation = None;
    }
    column
}

fn classify_value_source(row: &Row, extra: &str) -> ValueSource {
    // MariaDB prints the word NULL for a nullable column with no default.
    let default = row.values[7].as_deref().filter(|default| *default != "NULL");
    match (row.text(9), default) {
        ("ROW START", _) => ValueSource::RowStart,
        ("ROW END", _) => ValueSource::RowEnd,
        _ if extra.contains("stored generated") => ValueSource::Stored,
        _ if extra.contains("virtual generated") => ValueSource::Virtual,
        _ if extra.contains("auto_increment") => ValueSource::Sequence,
        // Only one column may be AUTO_INCREMENT, so a MariaDB sequence cannot be written as that.
        (_, Some(default)) if default.starts_with("nextval(") => ValueSource::OtherDefault,
        (_, Some(default)) => ValueSource::classify_default(default, row.text(3)),
        (_, None) => ValueSource::NoDefault,
    }
}

/// Groups the rows of one table by their second output, which names an index or a constraint.
fn group_by_name(rows: &[Row]) -> IndexMap<&str, Vec<&Row>> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for row in rows {
        groups.entry(row.text(1)).or_default().push(row);
    }
    groups
}

fn build_unique_keys(rows: &[Row], columns: &[Column], create_statement: &str) -> Vec<UniqueKey> {
    let mut indexes = group_by_name(rows);
    // A part with no column is an expression.
    indexes.retain(|_, parts| parts.iter().all(|part| part.values[2].is_some()));
    // The primary key is not found by this text, and so sorts first.
    indexes.sort_by_cached_key(|name, _| create_statement.find(&format!("UNIQUE KEY {} (", quote_name(name))));

    // The server itself adds the row end of a system-versioned table to each key.
    let is_declared = |part: &&Row| {
        columns
            .iter()
            .any(|column| column.name == part.text(2) && column.value_source != ValueSource::RowEnd)
    };
    let build_part = |part: &Row| KeyPart {
        column: part.text(2).to_owned(),
        prefix_length: part.text(3).parse().ok(),
    };
    let mut keys = Vec::new();
    for (name, mut parts) in indexes {
        parts.sort_by_key(|part| part.text(4).parse::<u32>().ok());
        let parts = parts.into_iter().filter(is_declared).map(build_part).collect();
        keys.push(UniqueKey {
            parts,
            is_primary: name == "PRIMARY",
            ..UniqueKey::default()
        });
    }
    keys
}

fn build_foreign_keys(rows: &[Row], create_statement: &str) -> Vec<ForeignKey> {
    let build_foreign_key = |(name, parts): (&str, Vec<&Row>)| {
        let opening = format!("CONSTRAINT {} FOREIGN KEY", quote_name(name));
        let clause = create_statement
            .lines()
            .find(|line| line.trim_start().starts_with(&opening))
            .unwrap_or_default();
        ForeignKey {
            columns: parts.iter().map(|part| part.text(2).to_owned()).collect(),
            parent: TableName::new(parts[0].text(3), parts[0].text(4)),
            parent_columns: parts.iter().map(|part| part.text(5).to_owned()).collect(),
            on_delete: find_action(clause, "DELETE").to_owned(),
            on_update: find_action(clause, "UPDATE").to_owned(),
        }
    };
    group_by_name(rows).into_iter().map(build_foreign_key).collect()
}

/// The action for `event` in a FOREIGN KEY clause. To InnoDB, NO ACTION is RESTRICT.
fn find_action(clause: &str, event: &str) -> &'static str {
    let actions = clause.rsplit(')').next().unwrap_or_default();
    let is_named = |action: &&str| actions.contains(&format!("ON {event} {action}"));
    ["CASCADE", "SET NULL"].into_iter().find(is_named).unwrap_or("RESTRICT")
}

fn build_partitioning(rows: &[Row], columns: &[Column]) -> Option<Partitioning> {
    let first = rows.first()?;
    let expressions = format!("{} {}", first.text(2), first.text(3));
    let key_columns = columns
        .iter()
        .filter(|column| expressions.contains(&quote_name(&column.name)));
    let build_partition = |row: &Row| Partition {
        name: row.text(1).to_owned(),
        has_full_identity: false,
    };
    Some(Partitioning {
        columns: key_columns.map(|column| column.name.clone()).collect(),
        partitions: rows.iter().map(build_partition).collect(),
    })
}
