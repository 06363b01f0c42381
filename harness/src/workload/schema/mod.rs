//! Reads table definitions from the source, so that presets and the user's own tables are generated alike.

mod types;

use std::collections::HashMap;
use std::sync::LazyLock;

use anyhow::Result;
use cdcbench_checker::TableName;
use indexmap::IndexMap;
use regex::Regex;

use super::value::Kind;
use crate::engine::{Row, Session};

/// `NEW.column = ...`, `NEW.column := ...` or `INTO NEW.column` in the body of a trigger.
static TRIGGER_ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    let column = r#"new\s*\.\s*(`[^`]+`|"[^"]+"|\w+)"#;
    Regex::new(&format!(r"(?i)\b{column}\s*:?=|\binto\s+(?:strict\s+)?{column}")).expect("the pattern is valid")
});
static CURRENT_TIME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)now\(|curdate\(|sysdate\(|current_date|(_|local)timestamp").expect("the pattern is valid")
});
static IDENTIFIER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"`[^`]+`|"[^"]+"|\w+"#).expect("the pattern is valid"));
static LITERAL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"'((?:[^']|'')*)'|(-?[\d.]+)").expect("the pattern is valid"));

#[derive(Clone, Default)]
pub struct TableDefinition {
    /// Without generated columns, which an INSERT may not set.
    pub columns: Vec<ColumnDefinition>,
    pub unique_indexes: Vec<UniqueIndex>,
    pub foreign_keys: Vec<ForeignKey>,
}

#[derive(Clone)]
pub struct ColumnDefinition {
    pub name: String,
    /// `None` for a type that cannot be generated.
    pub kind: Option<Kind>,
    pub is_nullable: bool,
    pub default: Option<ColumnDefault>,
    /// A trigger or `ON UPDATE` assigns it.
    pub is_assigned_by_server: bool,
    /// A check, a partition bound or an expression depends on it, and may reject an edge value.
    pub is_constrained: bool,
    /// If the table is partitioned by it, values that its partitions accept, sorted.
    pub partition_values: Vec<String>,
    /// The largest value in the rows that `setup` inserted, where that was read.
    pub max_value: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ColumnDefault {
    /// `AUTO_INCREMENT`, an identity or a serial.
    Sequence,
    CurrentTime,
    Other,
}

#[derive(Clone, Default)]
pub struct UniqueIndex {
    pub is_primary: bool,
    pub columns: Vec<String>,
}

#[derive(Clone, Default)]
pub struct ForeignKey {
    pub columns: Vec<String>,
    /// `None` if the parent is in another database or schema.
    pub parent: Option<String>,
    pub parent_columns: Vec<String>,
    /// `ON DELETE CASCADE` or `SET NULL`.
    pub cascades: bool,
}

/// Every table of a database, or of a PostgreSQL schema, by name.
pub async fn read_tables(session: &mut Session, schema: &str) -> Result<HashMap<String, TableDefinition>> {
    let engine = session.engine();
    let queries = engine.get_database().get_generator_queries();
    let mut query = async |sql: &str| session.query(&sql.replace('?', &engine.literal(schema))).await;

    let mut tables: HashMap<String, TableDefinition> = HashMap::new();
    for row in query(queries.columns).await? {
        tables
            .entry(get_text(&row, "table_name").to_owned())
            .or_default()
            .columns
            .push(parse_column(&row));
    }
    add_unique_indexes(&mut tables, &query(queries.unique_indexes).await?);
    add_foreign_keys(&mut tables, &query(queries.foreign_keys).await?);
    let mut expressions = query(queries.expressions).await?;
    // MySQL 5.7 has neither check constraints nor their catalog table.
    expressions.extend(query(queries.checks).await.unwrap_or_default());
    for row in &expressions {
        if let Some(table) = tables.get_mut(row.text(0)) {
            table.mark_constrained(row.text(1));
        }
    }
    for row in query(queries.partition_bounds).await? {
        if let Some(column) = tables
            .get_mut(row.text(0))
            .and_then(|table| table.find_column(row.text(1)))
        {
            let literals = LITERAL
                .captures_iter(row.text(2))
                .filter_map(|found| found.get(1).or(found.get(2)));
            column
                .partition_values
                .extend(literals.map(|literal| literal.as_str().replace("''", "'")));
            column.partition_values.sort();
        }
    }
    for row in query(queries.triggers).await? {
        if let Some(table) = tables.get_mut(row.text(0)) {
            table.mark_assigned(row.text(1), row.text(2));
        }
    }
    Ok(tables)
}

impl TableDefinition {
    /// Reads `max_value` of the numeric columns in unique indexes, so that generated keys can start above it.
    pub async fn read_max_values(&mut self, session: &mut Session, table: &TableName) -> Result<()> {
        let engine = session.engine();
        let quoted_table = format!("{}.{}", engine.quote(&table.schema), engine.quote(&table.name));
        for column in &mut self.columns {
            let is_numeric = matches!(column.kind, Some(Kind::Int { .. } | Kind::Decimal { .. }));
            if is_numeric
                && self
                    .unique_indexes
                    .iter()
                    .any(|index| index.columns.contains(&column.name))
            {
                let sql = format!("SELECT max({}) FROM {quoted_table}", engine.quote(&column.name));
                column.max_value = Some(session.value(&sql).await?);
            }
        }
        Ok(())
    }

    fn find_column(&mut self, identifier: &str) -> Option<&mut ColumnDefinition> {
        let name = identifier.trim_matches(['`', '"']);
        self.columns
            .iter_mut()
            .find(|column| column.name.eq_ignore_ascii_case(name))
    }

    fn mark_constrained(&mut self, expression: &str) {
        for identifier in IDENTIFIER.find_iter(expression) {
            if let Some(column) = self.find_column(identifier.as_str()) {
                column.is_constrained = true;
            }
        }
    }

    /// Generic trigger functions, such as PostgreSQL's `moddatetime`, take the column's name in their `arguments`.
    fn mark_assigned(&mut self, body: &str, arguments: &str) {
        let assigned = TRIGGER_ASSIGNMENT
            .captures_iter(body)
            .filter_map(|found| found.get(1).or(found.get(2)));
        for identifier in assigned.chain(IDENTIFIER.find_iter(arguments)) {
            if let Some(column) = self.find_column(identifier.as_str()) {
                column.is_assigned_by_server = true;
            }
        }
    }
}

fn get_text<'a>(row: &'a Row, column: &str) -> &'a str {
    row.get(column).unwrap_or_default()
}

fn parse_column(row: &Row) -> ColumnDefinition {
    let kind = types::parse_kind(row);
    let extra = get_text(row, "extra").to_lowercase();
    let is_temporal = matches!(kind, Some(Kind::Date | Kind::DateTime { .. }));
    let default = match row.get("column_default") {
        _ if extra.contains("auto_increment") => Some(ColumnDefault::Sequence),
        Some(expression) if expression.starts_with("nextval(") => Some(ColumnDefault::Sequence),
        Some(expression) if is_temporal && CURRENT_TIME.is_match(expression) => Some(ColumnDefault::CurrentTime),
        Some(_) => Some(ColumnDefault::Other),
        None => None,
    };
    ColumnDefinition {
        name: get_text(row, "column_name").to_owned(),
        kind,
        is_nullable: get_text(row, "is_nullable") == "YES",
        default,
        is_assigned_by_server: extra.contains("on update"),
        is_constrained: get_text(row, "is_constrained") == "1",
        partition_values: Vec::new(),
        max_value: None,
    }
}

fn add_unique_indexes(tables: &mut HashMap<String, TableDefinition>, rows: &[Row]) {
    let mut indexes: IndexMap<_, UniqueIndex> = IndexMap::new();
    for row in rows {
        let table_name = get_text(row, "table_name");
        let index_name = get_text(row, "index_name");
        let column_name = get_text(row, "column_name");
        let index = indexes.entry((table_name, index_name)).or_default();
        index.is_primary = index_name == "PRIMARY";
        index.columns.push(column_name.to_owned());

        let Some(table) = tables.get_mut(table_name) else {
            continue;
        };
        table.mark_constrained(get_text(row, "expression"));
        if let Ok(prefix_length) = get_text(row, "sub_part").parse::<usize>()
            && let Some(column) = table.find_column(column_name)
            && let Some(Kind::Text { size, .. } | Kind::Binary { size }) = &mut column.kind
        {
            size.max_length = size.max_length.min(prefix_length);
            size.length = size.length.min(prefix_length);
        }
    }
    for ((table_name, _), index) in indexes {
        if let Some(table) = tables.get_mut(table_name) {
            table.unique_indexes.push(index);
        }
    }
}

fn add_foreign_keys(tables: &mut HashMap<String, TableDefinition>, rows: &[Row]) {
    let mut foreign_keys: IndexMap<_, ForeignKey> = IndexMap::new();
    for row in rows {
        let name = (get_text(row, "table_name"), get_text(row, "constraint_name"));
        let foreign_key = foreign_keys.entry(name).or_default();
        foreign_key.columns.push(get_text(row, "column_name").to_owned());
        foreign_key.parent = row.get("parent_table").map(str::to_owned);
        foreign_key
            .parent_columns
            .push(get_text(row, "parent_column").to_owned());
        foreign_key.cascades = get_text(row, "cascades") == "1";
    }
    for ((table_name, _), foreign_key) in foreign_keys {
        if let Some(table) = tables.get_mut(table_name) {
            table.foreign_keys.push(foreign_key);
        }
    }
}
