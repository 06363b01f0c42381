//! Which tables a profile covers, and whether the account sees them all.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use cdcbench_checker::{Plan, TableName, TargetMapping};

use crate::engine::{Engine, Session};
use crate::input::BadInput;
use crate::introspect::{self, Column, TableDefinition};

pub enum Scope<'a> {
    Pipeline(&'a Plan),
    /// One database of MariaDB or MySQL.
    Database(&'a str),
    /// All that the connection reaches.
    Connection,
}

impl<'a> Scope<'a> {
    pub fn new(engine: Engine, database: Option<&'a str>, plan: Option<&'a Plan>) -> Self {
        match (plan, database) {
            (Some(plan), _) => Self::Pipeline(plan),
            (None, Some(database)) if !engine.has_nested_schemas() => Self::Database(database),
            (None, _) => Self::Connection,
        }
    }

    pub fn contains(&self, table: &TableName) -> bool {
        match self {
            Self::Pipeline(_) => !self.list_targets(table).is_empty(),
            Self::Database(database) => *database == table.schema,
            Self::Connection => true,
        }
    }

    /// Where the pipeline file sends `table`. Empty with no file.
    pub fn list_targets(&self, table: &TableName) -> Vec<TableName> {
        let Self::Pipeline(plan) = self else { return Vec::new() };
        plan.list_mappings(table)
            .into_iter()
            .map(|landing| landing.target)
            .collect()
    }

    /// For each target of `table`, the columns that the pipeline file's `primary-keys` names, if it names any.
    pub fn list_configured_keys<'t>(&self, table: &'t TableDefinition) -> Vec<Vec<&'t Column>> {
        let Self::Pipeline(plan) = self else { return Vec::new() };
        let list_columns = |landing: TargetMapping| {
            Vec::from_iter(
                table
                    .columns
                    .iter()
                    .filter(|column| landing.is_in_primary_keys(&column.name)),
            )
        };
        plan.list_mappings(&table.name)
            .into_iter()
            .map(list_columns)
            .filter(|columns| !columns.is_empty())
            .collect()
    }

    pub async fn read_tables(&self, session: &mut Session) -> Result<Vec<TableDefinition>> {
        let entries = introspect::list_tables(session).await?;
        if let Self::Pipeline(plan) = self {
            let visible_names: Vec<_> = entries.iter().map(|entry| entry.name.clone()).collect();
            reject_unmatched_entries(plan, &visible_names)?;
        }
        let names = introspect::select_tables(&entries, &|table| self.contains(table));
        if names.is_empty() {
            return Err(BadInput::new("no table is selected, or this account sees none of them").into());
        }
        reject_unreadable_tables(session, names.iter()).await?;
        introspect::read_definitions(session, &names).await
    }
}

fn reject_unmatched_entries(plan: &Plan, visible_names: &[TableName]) -> Result<(), BadInput> {
    let entries = plan.find_unmatched_entries(visible_names);
    if entries.is_empty() {
        return Ok(());
    }
    Err(BadInput(format!(
        "no table that this account sees matches `{}`; correct `tables`, or grant the account SELECT",
        entries.join("`, `")
    )))
}

/// A scenario without such a table could pass a pipeline file that fails on it.
pub async fn reject_unreadable_tables(session: &mut Session, tables: impl Iterator<Item = &TableName>) -> Result<()> {
    let mut unreadable_names = Vec::new();
    for table in tables {
        if !introspect::is_readable(session, table).await? {
            unreadable_names.push(table.to_string());
        }
    }
    ensure!(
        unreadable_names.is_empty(),
        "this account may not read all rows and columns of {}; grant it SELECT, or use a pipeline file whose \
         `tables.exclude` names them",
        unreadable_names.join(", ")
    );
    Ok(())
}

/// Notes each database in which the catalog may hide tables from the account.
pub async fn describe_partial_grants(session: &mut Session, tables: &[TableDefinition]) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    if !session.get_database().get_catalog_queries().hides_tables {
        return Ok(notes);
    }
    for database in BTreeSet::from_iter(tables.iter().map(|table| &table.name.schema)) {
        // Only an account with SELECT on the whole database is told that a table does not exist.
        if !introspect::is_readable(session, &TableName::new(database, "cdcbench_absent_table")).await? {
            notes.push(format!(
                "this account has SELECT on single tables of {database}, so the scenario lacks any other table there \
                 that was not written to"
            ));
        }
    }
    Ok(notes)
}
