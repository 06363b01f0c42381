//! Types and statements for a source that gets them as text in its messages, with no server to ask.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::binlog::Verb;
use super::ddl::{self, Dialect, Mode};
pub(crate) use super::ddl::{Clause, ColumnSpec, Initial, Literal, Statement};
use super::history::{History, Occasion};
pub(crate) use super::rewrite::keeps_added_default;
pub(crate) use super::server::Flavor;
use super::table::{Charset, Table};
pub(crate) use super::table::{Name, Storage, Type, same_name};
use super::{cascade, rewrite, schema, value};
use crate::model::{ColumnType, TableName};

/// The tables that a sequence of statements has defined. It can begin anywhere in the log.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Definitions(History);

/// What one foreign key does to other rows when a row of its parent changes.
#[derive(Debug)]
pub(crate) struct Cascade {
    pub trigger: CascadeTrigger,
    /// The child, and the tables that the change can go on to.
    pub tables: Vec<TableName>,
}

#[derive(Debug)]
pub(crate) enum CascadeTrigger {
    Delete,
    /// A change to one of these columns.
    Update(Vec<String>),
}

impl Default for Definitions {
    fn default() -> Self {
        Self(History {
            tables: BTreeMap::new(),
            doubted: BTreeSet::new(),
            database_charsets: BTreeMap::new(),
            server_charset: Charset::named("utf8mb4"),
            borrowed_from: None,
        })
    }
}

impl Definitions {
    pub fn apply(&mut self, statement: &Statement, is_replicated: &dyn Fn(&Name) -> bool) {
        let occasion = Occasion {
            is_replicated,
            lineage: 0,
            mode: Mode::STRICT,
        };
        self.0.apply(statement, &occasion);
        if let Statement::AlterTable { name, clauses } = statement
            && self.0.doubted.contains(name)
        {
            self.add_foreign_keys(name, clauses);
        }
    }

    /// Whether giving the column `old_name` the definition `spec` keeps its values. `None` if the table is unknown.
    pub fn keeps_values(&self, table: &Name, old_name: &str, spec: &ColumnSpec) -> Option<bool> {
        let table = self.0.trusted(table)?;
        let column = &table.columns[table.index_of(old_name)?];
        Some(rewrite::keeps_values_in_strict_mode(column, spec))
    }

    pub fn list_cascades(&self, parent: &Name) -> Vec<Cascade> {
        let convert = |cascade: cascade::Cascade| {
            let keys = self.0.children(parent).filter(|(child, ..)| **child == cascade.child);
            let referenced_columns = keys.flat_map(|(.., key)| key.parent_columns.clone());
            let trigger = if cascade.verb == Verb::Delete {
                CascadeTrigger::Delete
            } else {
                CascadeTrigger::Update(referenced_columns.collect())
            };
            let tables = std::iter::once(&cascade.child).chain(&cascade.beyond);
            Cascade {
                trigger,
                tables: tables.map(TableName::from).collect(),
            }
        };
        cascade::from(&self.0, parent).into_iter().map(convert).collect()
    }

    /// The tables whose changes cascade into `child`.
    pub fn list_parents(&self, child: &Name) -> impl Iterator<Item = &Name> {
        let keys = self
            .0
            .tables
            .get(child)
            .into_iter()
            .flat_map(|table| &table.foreign_keys);
        keys.map(|key| &key.parent)
    }

    /// For a table whose columns are unknown.
    fn add_foreign_keys(&mut self, name: &Name, clauses: &[Clause]) {
        for clause in clauses {
            if let Clause::AddForeignKey(key) = clause {
                let empty_table = Arc::new(Table::empty(self.0.server_charset.clone()));
                let table = self.0.tables.entry(name.clone()).or_insert(empty_table);
                Arc::make_mut(table).foreign_keys.push(key.clone());
            }
        }
    }
}

/// A message does not give the session's `sql_mode`, so `ANSI_QUOTES` is tried if the text makes no sense without it.
pub(crate) fn parse_statement(sql: &str, database: &str, flavor: Flavor) -> Statement {
    let dialect = Dialect {
        mode: Mode::STRICT,
        ..Dialect::plain(flavor, false)
    };
    let ansi_dialect = Dialect {
        ansi_quotes: true,
        ..dialect
    };
    match ddl::parse(sql, database, dialect) {
        Statement::Unclear { .. } => ddl::parse(sql, database, ansi_dialect),
        statement => statement,
    }
}

/// Parses the type of a column definition, such as `decimal(10,2) unsigned`.
pub(crate) fn parse_type(text: &str) -> Option<Storage> {
    let statement = parse_statement(&format!("ALTER TABLE d.t ADD c {text}"), "d", Flavor::MySql);
    let Statement::AlterTable { clauses, .. } = statement else {
        return None;
    };
    clauses.iter().find_map(|clause| match clause {
        Clause::AddColumn { spec, .. } => Some(get_storage(spec)),
        _ => None,
    })
}

pub(crate) fn get_storage(spec: &ColumnSpec) -> Storage {
    Storage {
        data_type: spec.data_type.clone(),
        charset: spec.charset.clone(),
    }
}

pub(crate) fn map_type(storage: &Storage) -> ColumnType {
    schema::kind(storage, false)
}

/// `bytes` is an SRID and well-known binary. `None` if it is no geometry.
pub(crate) fn write_geometry(out: &mut Vec<u8>, bytes: &[u8]) -> Option<()> {
    value::render_geometry(out, bytes).ok()
}
