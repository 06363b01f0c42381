//! Reads the tables, columns and rows of a database, and compares the source's with Doris's.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use cdcbench::engine::{Engine, Row, Session};

/// Longer values are abbreviated in a failure message.
const MAX_PRINTED_CHARACTERS: usize = 40;

/// The SQL type of each column, by column name.
type Columns = BTreeMap<String, String>;
type Values = Vec<Option<String>>;

/// The columns of each table, by table name.
pub struct Schema(BTreeMap<String, Columns>);

impl Schema {
    /// Omits PostgreSQL's partitions, whose rows are replicated as the parent table's.
    pub async fn read_from_source(source: &mut Session, database: &str) -> Result<Self> {
        if source.engine() != Engine::Postgres {
            return Self::read_information_schema(source, database).await;
        }
        let query = format!(
            "SELECT relname, attname, atttypid::regtype FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid \
             WHERE relnamespace = '{database}'::regnamespace AND relkind IN ('r', 'p') AND NOT relispartition \
             AND attnum > 0 AND NOT attisdropped"
        );
        Ok(Self::from_rows(&source.query(&query).await?))
    }

    pub async fn read_information_schema(session: &mut Session, database: &str) -> Result<Self> {
        let query = format!(
            "SELECT table_name, column_name, data_type FROM information_schema.columns WHERE table_schema = '{database}'"
        );
        Ok(Self::from_rows(&session.query(&query).await?))
    }

    fn from_rows(rows: &[Row]) -> Self {
        let mut tables = BTreeMap::<String, Columns>::new();
        for row in rows {
            tables
                .entry(row.text(0).into())
                .or_default()
                .insert(row.text(1).into(), row.text(2).into());
        }
        Self(tables)
    }

    /// Compares table and column names. Types can differ, since Doris keeps the wider type of a narrowed column.
    pub async fn compare_with_doris(&self, doris: &mut Session, database: &str) -> Result<()> {
        let actual = Self::read_information_schema(doris, database).await?;
        let expected_tables = Vec::from_iter(self.0.keys());
        let actual_tables = Vec::from_iter(actual.0.keys());
        ensure!(
            actual_tables == expected_tables,
            "Doris has the tables {actual_tables:?}, not {expected_tables:?}"
        );
        for (table, columns) in &self.0 {
            let expected_names = Vec::from_iter(columns.keys());
            let actual_names = Vec::from_iter(actual.0[table].keys());
            ensure!(
                actual_names == expected_names,
                "the Doris table {table} has the columns {actual_names:?}, not {expected_names:?}"
            );
        }
        Ok(())
    }
}

/// The source's schema and rows at one time.
pub struct Snapshot {
    schema: Schema,
    rows_by_table: BTreeMap<String, Vec<Values>>,
}

impl Snapshot {
    pub async fn read_from_source(source: &mut Session, database: &str) -> Result<Self> {
        let schema = Schema::read_from_source(source, database).await?;
        let mut rows_by_table = BTreeMap::new();
        for (table, columns) in &schema.0 {
            rows_by_table.insert(table.clone(), read_sorted_rows(source, table, columns).await?);
        }
        Ok(Self { schema, rows_by_table })
    }

    pub async fn compare_with_doris(&self, doris: &mut Session, database: &str) -> Result<()> {
        self.schema.compare_with_doris(doris, database).await?;
        for (table, columns) in &self.schema.0 {
            let expected = &self.rows_by_table[table];
            let actual = read_sorted_rows(doris, table, columns).await?;
            ensure!(
                actual == *expected,
                "the table {table} {:?} differs\n  only in the source: {}\n  only in Doris: {}",
                Vec::from_iter(columns.keys()),
                format_difference(expected, &actual),
                format_difference(&actual, expected),
            );
        }
        Ok(())
    }
}

async fn read_sorted_rows(session: &mut Session, table: &str, source_columns: &Columns) -> Result<Vec<Values>> {
    let column_names: Vec<_> = source_columns.keys().map(String::as_str).collect();
    let query = format!("SELECT {} FROM {table}", column_names.join(", "));
    let mut rows = Vec::new();
    for row in session.query(&query).await? {
        let typed_values = row.values.iter().zip(source_columns.values());
        let values =
            typed_values.map(|(value, source_type)| Some(normalize_value(value.as_ref()?, source_type).into()));
        rows.push(values.collect());
    }
    rows.sort();
    Ok(rows)
}

/// Removes the zeros that a wider type adds to a number or a time. A string is unchanged.
fn normalize_value<'a>(value: &'a str, source_type: &str) -> &'a str {
    if matches!(source_type, "text" | "varchar" | "character varying") {
        return value;
    }
    let trimmed = if value.contains('.') {
        value.trim_end_matches('0').trim_end_matches('.')
    } else {
        value
    };
    trimmed.strip_suffix(" 00:00:00").unwrap_or(trimmed)
}

/// Formats the elements of `rows` that are not in `other_rows`.
fn format_difference(rows: &[Values], other_rows: &[Values]) -> String {
    let other_rows = BTreeSet::from_iter(other_rows);
    let format_value =
        |value: &Option<String>| format!("{:.MAX_PRINTED_CHARACTERS$}", value.as_deref().unwrap_or("NULL"));
    let format_row = |row: &Values| format!("({})", Vec::from_iter(row.iter().map(format_value)).join(", "));
    Vec::from_iter(rows.iter().filter(|row| !other_rows.contains(row)).map(format_row)).join(" ")
}

#[test]
fn normalization_removes_only_padding_zeros() {
    assert_eq!(normalize_value("100.000", "int"), "100");
    assert_eq!(normalize_value("100", "int"), "100");
    assert_eq!(
        normalize_value("2001-02-15 10:20:30.000", "datetime"),
        "2001-02-15 10:20:30"
    );
    assert_eq!(normalize_value("2001-02-15 00:00:00.000", "date"), "2001-02-15");
    assert_eq!(normalize_value("1.600", "varchar"), "1.600");
}
