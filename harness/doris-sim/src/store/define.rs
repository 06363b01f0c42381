//! CREATE, DROP, TRUNCATE, and the ALTERs that move whole tables or nodes.

use std::sync::Arc;

use super::catalog::{Database, Entry, INFORMATION_SCHEMA, SYSTEM_DATABASES};
use super::create_statement::CreateStatement;
use super::query::Session;
use super::schema::Schema;
use super::table::Table;
use super::{State, Store};
use crate::error::{Outcome, require};
use crate::rpc::NodeName;
use crate::sql::{Alteration, Definition, SystemChange, TableBody, TableName};

impl Store {
    pub(super) fn define(self: &Arc<Self>, definition: Definition, session: &Session) -> Outcome<()> {
        match definition {
            Definition::CreateDatabase { name, if_not_exists } => {
                session.names().check_database(&name)?;
                let databases = &mut self.at_master()?.catalog.databases;
                let exists = databases.contains_key(&name) || name.eq_ignore_ascii_case(INFORMATION_SCHEMA);
                require!(
                    !exists || if_not_exists,
                    "Can't create database '{name}'; database exists"
                );
                if !exists {
                    databases.insert(
                        name,
                        Database {
                            id: self.next_id(),
                            ..Database::default()
                        },
                    );
                }
            }
            Definition::DropDatabase { name, if_exists } => {
                require!(
                    !SYSTEM_DATABASES.contains(&name.as_str()),
                    "Access denied for user '{}' to database '{name}'",
                    session.user
                );
                let catalog = &mut self.at_master()?.catalog;
                let dropped = catalog.databases.remove(&name);
                for table in dropped.iter().flat_map(|database| database.tables.keys()) {
                    catalog.record_name(&name, table);
                }
                require!(
                    dropped.is_some() || if_exists,
                    "Can't drop database '{name}'; database doesn't exist"
                );
            }
            Definition::CreateTable {
                name,
                if_not_exists,
                body,
            } => self.create_table(&name, if_not_exists, body, session)?,
            Definition::DropTable { name, if_exists, force } => {
                let (database, table) = session.resolve(&name)?;
                let catalog = &mut self.at_master()?.catalog;
                if !if_exists || catalog.database(database)?.tables.contains_key(table) {
                    let entry = catalog.entry(database, table)?;
                    if !force {
                        check_droppable(table, entry)?;
                        catalog.recycle_table(database, table)?;
                    }
                    catalog.database(database)?.tables.remove(table);
                    catalog.record_name(database, table);
                }
            }
            Definition::Truncate(name) => {
                let (database, table) = session.resolve(&name)?;
                let mut state = self.at_master()?;
                let existing = Arc::clone(&normal(&state, database, table)?.table);
                // Doris 2.1 and 3.1 keep a partition that was never written.
                if existing.get_versions().has_published_commit() {
                    self.install(&mut state, database, table, existing.schema())?;
                }
            }
            Definition::ChangePartitions(name, change) => {
                let (database, name) = session.resolve(&name)?;
                let table = Arc::clone(&normal(&*self.at_master()?, database, name)?.table);
                table.change_partitions(name, change)?;
            }
            Definition::AlterTable(name, alteration) => self.alter_table(&name, alteration, session)?,
            Definition::AlterSystem(change, nodes) => {
                let mut state = self.state();
                if matches!(change, SystemChange::DecommissionBackend) {
                    check_remaining_backends(&state, &nodes)?;
                }
                nodes
                    .into_iter()
                    .try_for_each(|node| state.cluster.change(change, node))?;
            }
        }
        Ok(())
    }

    fn create_table(&self, name: &TableName, if_not_exists: bool, body: TableBody, session: &Session) -> Outcome<()> {
        let (database, table) = session.resolve(name)?;
        session.names().check_table(table)?;
        let mut state = self.at_master()?;
        let schema = match body {
            TableBody::Spelled(spec) => Arc::new(Schema::new(*spec, session.names())?),
            TableBody::Like {
                model,
                includes_rollups,
            } => {
                let (database, table) = session.resolve(&model)?;
                let schema = state.catalog.entry(database, table)?.table.schema();
                Arc::new(
                    CreateStatement {
                        table,
                        schema: &schema,
                        includes_rollups,
                    }
                    .build_schema(session.names())?,
                )
            }
        };
        if state.catalog.database(database)?.tables.contains_key(table) {
            require!(if_not_exists, "Table '{table}' already exists");
            return Ok(());
        }
        self.install(&mut state, database, table, schema)
    }

    /// Puts an empty table under a name.
    fn install(&self, state: &mut State, database: &str, table: &str, schema: Arc<Schema>) -> Outcome<()> {
        let entry = Entry::new(Table::new(self.next_id(), schema, &self.storage), &state.cluster)?;
        state.catalog.database(database)?.tables.insert(table.to_owned(), entry);
        state.catalog.record_name(database, table);
        Ok(())
    }

    fn alter_table(self: &Arc<Self>, name: &TableName, alteration: Alteration, session: &Session) -> Outcome<()> {
        let (database, name) = session.resolve(name)?;
        let table = Arc::clone(&self.state().catalog.entry(database, name)?.table);
        table.apply_spooled();
        let mut state = self.at_master()?;
        let table = Arc::clone(&normal(&state, database, name)?.table);
        let mut schema = Schema::clone(&table.schema());
        match alteration {
            Alteration::Columns(changes) => {
                let cost = schema.change_columns(changes, session.names())?;
                return self.start_job(&mut state, (database, name), table, schema, cost);
            }
            Alteration::RenameColumn { from, to } => schema.rename_column(&from, to, session.names())?,
            Alteration::Comment(comment) => schema.comment = comment,
            Alteration::AddRollup(rollup) => schema.add_rollup(rollup)?,
            Alteration::Rename(new_name) => {
                session.names().check_table(&new_name)?;
                let tables = &mut state.catalog.database(database)?.tables;
                require!(
                    !tables.contains_key(&new_name),
                    "Table name[{new_name}] is already used"
                );
                let entry = tables.remove(name);
                tables.extend(entry.map(|entry| (new_name.clone(), entry)));
                state.catalog.record_name(database, name);
                state.catalog.record_name(database, &new_name);
            }
            Alteration::Replace { with, swap } => {
                // Doris checks the state of the replaced table only.
                state.catalog.entry(database, &with)?;
                require!(with != name, "Table[{name}] cannot replace itself");
                if !swap {
                    state.catalog.recycle_table(database, name)?;
                }
                let tables = &mut state.catalog.database(database)?.tables;
                let old = tables.remove(&with).and_then(|new| tables.insert(name.to_owned(), new));
                tables.extend(old.filter(|_| swap).map(|old| (with.clone(), old)));
                state.catalog.record_name(database, name);
                state.catalog.record_name(database, &with);
            }
        }
        table.set_schema(schema);
        Ok(())
    }
}

/// The BEs that stay after a decommission of `leaving` must be able to hold every table's replicas.
fn check_remaining_backends(state: &State, leaving: &[NodeName]) -> Outcome<()> {
    let available = state.cluster.available_backends();
    let remaining_count = available
        .iter()
        .filter(|backend| !leaving.contains(&backend.name))
        .count();
    let replica_count = state
        .catalog
        .entries()
        .map(|entry| entry.table.schema().replicas)
        .max()
        .unwrap_or(0);
    require!(
        replica_count <= remaining_count,
        "After decommission, partition's replication allocation {{ tag.location.default: {replica_count} }} > \
         available backend num {remaining_count}, otherwise need to decrease the partition's replication num."
    );
    Ok(())
}

fn check_droppable(table: &str, entry: &Entry) -> Outcome<()> {
    const FORCE_HINT: &str = "If you want to forcibly drop(cannot be recovered), please use \"DROP table FORCE\".";
    require!(
        !entry.table.get_versions().has_unpublished_commit(),
        "There are still some transactions in the COMMITTED state waiting to be completed. \
         The table [{table}] cannot be dropped. {FORCE_HINT}"
    );
    require!(
        !entry.altering,
        "The table [{table}]'s state is SCHEMA_CHANGE, cannot be dropped. \
         please cancel the operation on olap table firstly. {FORCE_HINT}"
    );
    Ok(())
}

fn normal<'a>(state: &'a State, database: &str, table: &str) -> Outcome<&'a Entry> {
    let entry = state.catalog.entry(database, table)?;
    require!(
        !entry.altering,
        "Table[{table}]'s state(SCHEMA_CHANGE) is not NORMAL. Do not allow doing ALTER ops"
    );
    Ok(entry)
}
