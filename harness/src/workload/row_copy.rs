//! Inserts one row into a table that the generator does not write: a copy of an existing row, under a new key.
//!
//! A copy satisfies the table's constraints, and holds only values that the pipeline has already delivered.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result};
use cdcbench_checker::TableName;

use super::schema::{ColumnDefinition, TableDefinition, read_tables};
use super::value::Kind;
use crate::engine::{Engine, Session};

/// The scenario's own sessions may still hold locks.
const INSERT_TIMEOUT: Duration = Duration::from_secs(5);

/// Far from small keys and from each type's maximum. A key that the scenario has deleted could hide a lost delete.
const FIRST_NEW_KEY: u64 = 20_000_017;

#[derive(Default)]
pub struct RowCopier {
    /// By schema and table name.
    definitions: HashMap<String, HashMap<String, TableDefinition>>,
    /// Each row gets another key, so that shards can merge.
    row_count: u64,
}

impl RowCopier {
    /// `is_target_key` tells the columns in which a new value gives a new row in the target.
    pub async fn insert_copy(
        &mut self,
        mut session: Session,
        table: &TableName,
        is_target_key: impl Fn(&str) -> bool,
    ) -> Result<()> {
        if !self.definitions.contains_key(&table.schema) {
            self.definitions
                .insert(table.schema.clone(), read_tables(&mut session, &table.schema).await?);
        }
        let definition = self.definitions[&table.schema]
            .get(&table.name)
            .context("the table is gone")?;
        let new_values =
            choose_new_values(definition, is_target_key, self.row_count).context("no key column takes a new value")?;
        self.row_count += 1;

        let engine = session.engine();
        let quoted_table = format!("{}.{}", engine.quote(&table.schema), engine.quote(&table.name));
        let insert = async {
            session.execute("BEGIN").await?;
            let is_empty = session
                .query(&format!("SELECT 1 FROM {quoted_table} LIMIT 1"))
                .await?
                .is_empty();
            session
                .execute(&build_insert(engine, &quoted_table, definition, &new_values, is_empty))
                .await
        };
        // The commit is a statement of its own, so that an insert which timed out cannot take effect later.
        tokio::time::timeout(INSERT_TIMEOUT, insert).await??;
        Ok(session.execute("COMMIT").await?)
    }
}

struct NewValue<'a> {
    column: &'a str,
    literal: String,
}

/// A new value for one column of the target's key, and for one column of each unique index.
fn choose_new_values(
    definition: &TableDefinition,
    is_target_key: impl Fn(&str) -> bool,
    index: u64,
) -> Option<Vec<NewValue<'_>>> {
    let is_foreign_key = |column: &ColumnDefinition| {
        definition
            .foreign_keys
            .iter()
            .any(|key| key.columns.contains(&column.name))
    };
    let choose = |is_eligible: &dyn Fn(&ColumnDefinition) -> bool| {
        let mut columns = definition
            .columns
            .iter()
            .filter(|column| is_eligible(column) && !is_foreign_key(column));
        columns.find_map(|column| {
            Some(NewValue {
                column: &column.name,
                literal: format_new_key(column, index)?,
            })
        })
    };
    let mut new_values = vec![choose(&|column| is_target_key(&column.name))?];
    for unique_index in &definition.unique_indexes {
        let has_new_value = new_values
            .iter()
            .any(|value| unique_index.columns.iter().any(|name| name == value.column));
        if !has_new_value {
            new_values.extend(choose(&|column| unique_index.columns.contains(&column.name)));
        }
    }
    Some(new_values)
}

/// `None` for a type that is too small to have a value which is unlikely to have been used.
fn format_new_key(column: &ColumnDefinition, index: u64) -> Option<String> {
    let key = FIRST_NEW_KEY + index;
    let digit_count = key.ilog10() + 1;
    match column.kind.as_ref()? {
        Kind::Int { max, .. } if *max >= key => Some(key.to_string()),
        Kind::Int { max, .. } if *max >= i16::MAX as u64 => Some((max / 8 * 7 + index).to_string()),
        Kind::Decimal { whole_digits, .. } if *whole_digits >= digit_count => Some(key.to_string()),
        Kind::Text { size, .. } if size.max_length >= digit_count as usize => Some(format!("'{key}'")),
        Kind::Uuid => Some(format!("'00000000-0000-4000-8000-{key:012}'")),
        _ => None,
    }
}

/// An empty table has no row to copy, so its other columns get their defaults, or a zero where they need a value.
fn build_insert(
    engine: Engine,
    quoted_table: &str,
    definition: &TableDefinition,
    new_values: &[NewValue],
    is_empty: bool,
) -> String {
    let mut names = Vec::new();
    let mut values = Vec::new();
    for column in &definition.columns {
        let name = engine.quote(&column.name);
        let needs_value = !column.is_nullable && column.default.is_none();
        let value = match new_values.iter().find(|value| value.column == column.name) {
            Some(value) => value.literal.clone(),
            None if !is_empty => name.clone(),
            None if needs_value => format_zero(column).to_owned(),
            None => continue,
        };
        names.push(name);
        values.push(value);
    }
    let names = names.join(", ");
    let values = values.join(", ");
    let overriding = engine.get_dialect().identity_override;
    let from = if is_empty {
        String::new()
    } else {
        format!(" FROM {quoted_table} LIMIT 1")
    };
    format!("INSERT INTO {quoted_table} ({names}) {overriding}SELECT {values}{from}")
}

fn format_zero(column: &ColumnDefinition) -> &'static str {
    match column.kind {
        Some(Kind::Date | Kind::DateTime { .. }) => "'2000-01-01'",
        _ => "'0'",
    }
}
