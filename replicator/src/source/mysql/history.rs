//! The definitions of the tables as of one place in the log, and what each statement does to them. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::alter::{self, rename_columns};
use super::ddl::{Clause, Creation, Initial, Mode, Statement, Unreadable};
use super::table::{Charset, ForeignKey, Name, Table};
use crate::model::{ColumnId, Position};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// The replicated tables, and those whose changes cascade into them.
    pub tables: BTreeMap<Name, Arc<Table>>,
    /// Tables that changed in a way that could not be followed. Their rows are passed over, and any definition in
    /// `tables` is only the last one declared, until the catalog settles the matter.
    pub doubted: BTreeSet<Name>,
    pub database_charsets: BTreeMap<String, Charset>,
    pub server_charset: Charset,
    /// After a start in the past: the later place whose definitions stand in for the earlier ones.
    pub borrowed_from: Option<Position>,
}

/// What a statement did besides changing definitions.
#[derive(Debug, Default)]
pub struct Effects {
    /// Every name whose meaning may have changed.
    pub touched: BTreeSet<Name>,
    pub rewritten: BTreeSet<Name>,
    pub added: Vec<(Name, ColumnId, Initial)>,
}

/// The circumstances of a statement.
pub struct Occasion<'a> {
    pub is_replicated: &'a dyn Fn(&Name) -> bool,
    /// Differs between transactions, and is the same whenever the log is read.
    pub lineage: u64,
    pub mode: Mode,
}

impl History {
    pub fn doubt_all(&mut self) {
        self.doubted.extend(self.tables.keys().cloned());
    }

    /// The definition that this table's rows can be read with.
    pub fn trusted(&self, name: &Name) -> Option<&Arc<Table>> {
        self.tables.get(name).filter(|_| !self.doubted.contains(name))
    }

    /// The foreign keys through which a change to `parent` changes other rows, each with the table that holds it.
    pub fn children<'a>(&'a self, parent: &'a Name) -> impl Iterator<Item = (&'a Name, &'a Table, &'a ForeignKey)> {
        let tables = self.tables.iter();
        let keys = tables.flat_map(|(name, table)| table.foreign_keys.iter().map(move |key| (name, &**table, key)));
        keys.filter(move |(_, _, key)| key.parent == *parent)
    }

    /// Tables that a foreign key leads to and that have no definition here.
    pub fn missing_parents(&self) -> BTreeSet<Name> {
        let parents = self
            .tables
            .values()
            .flat_map(|table| &table.foreign_keys)
            .map(|key| &key.parent);
        parents
            .filter(|parent| !self.tables.contains_key(parent))
            .cloned()
            .collect()
    }

    pub fn follows(&self, name: &Name, is_replicated: &dyn Fn(&Name) -> bool) -> bool {
        self.tables.contains_key(name) || is_replicated(name) || self.children(name).next().is_some()
    }

    pub fn apply(&mut self, statement: &Statement, occasion: &Occasion) -> Effects {
        let mut edit = Edit {
            before: self.tables.clone(),
            history: self,
            occasion,
            effects: Effects::default(),
        };
        edit.statement(statement);
        let Edit { before, effects, .. } = edit;
        for name in &self.doubted {
            if let Some(declared) = before.get(name) {
                self.tables.insert(name.clone(), declared.clone());
            }
        }
        effects
    }
}

struct Edit<'a> {
    history: &'a mut History,
    before: BTreeMap<Name, Arc<Table>>,
    occasion: &'a Occasion<'a>,
    effects: Effects,
}

impl Edit<'_> {
    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::CreateTable {
                name,
                if_not_exists: true,
                ..
            } if self.before.contains_key(name) => {
                self.effects.touched.insert(name.clone());
            }
            Statement::CreateTable { name, creation, .. } => {
                let created = self.create(name, creation).map_err(|why| self.explain(name, &why));
                self.put(name, created.ok().map(Arc::new));
            }
            Statement::AlterTable { name, clauses } => self.alter(name, clauses),
            Statement::RenameTables(pairs) => pairs.iter().for_each(|(from, to)| self.rename(from, to)),
            Statement::DropTables(names) => names.iter().for_each(|name| drop(self.take(name))),
            Statement::DropDatabase(database) => self.drop_database(database),
            Statement::CreateDatabase {
                name,
                charset,
                or_replace,
            } => {
                if *or_replace {
                    self.drop_database(name);
                }
                let charset = charset.as_ref().unwrap_or(&self.history.server_charset).clone();
                self.history.database_charsets.entry(name.clone()).or_insert(charset);
            }
            Statement::AlterDatabase {
                name,
                charset: Some(charset),
            } => {
                self.history.database_charsets.insert(name.clone(), charset.clone());
            }
            Statement::Unclear { tables, why } => {
                for name in tables {
                    if self.before.contains_key(name) {
                        self.explain(name, why);
                    }
                    self.put(name, None);
                }
            }
            _ => {}
        }
    }

    fn explain(&self, name: &Name, why: &Unreadable) {
        if (self.occasion.is_replicated)(name) {
            tracing::info!("a statement on {name} cannot be followed ({why}); the table will be read from the source");
        }
    }

    /// Gives a name its definition, or with None, says that a table of unknown definition may have it.
    fn put(&mut self, name: &Name, table: Option<Arc<Table>>) {
        if !self.history.follows(name, self.occasion.is_replicated) {
            return;
        }
        self.effects.touched.insert(name.clone());
        if let Some(table) = table {
            self.history.doubted.remove(name);
            self.history.tables.insert(name.clone(), table);
        } else {
            self.history.doubted.insert(name.clone());
        }
    }

    fn take(&mut self, name: &Name) -> Option<Arc<Table>> {
        if self.history.follows(name, self.occasion.is_replicated) {
            self.effects.touched.insert(name.clone());
        }
        let doubted = self.history.doubted.remove(name);
        self.history
            .tables
            .remove(name)
            .filter(|_| !doubted && self.history.borrowed_from.is_none())
    }

    fn create(&self, name: &Name, creation: &Creation) -> Result<Table, Unreadable> {
        let table = match creation {
            Creation::Like(model) => {
                let model = self
                    .history
                    .trusted(model)
                    .ok_or(Unreadable::new("it copies an unknown table"))?;
                Table {
                    foreign_keys: Vec::new(),
                    ..Table::clone(model)
                }
            }
            Creation::Defined(clauses) => {
                let charset = self.history.database_charsets.get(&name.database);
                let empty = Table::empty(charset.unwrap_or(&self.history.server_charset).clone());
                alter::apply(&empty, clauses, Mode::STRICT)?.table
            }
        };
        Ok(Table {
            lineage: self.occasion.lineage,
            ..table
        })
    }

    fn alter(&mut self, name: &Name, clauses: &[Clause]) {
        let new_name = clauses.iter().rev().find_map(|clause| match clause {
            Clause::RenameTo(new) => Some(new),
            _ => None,
        });
        let old = self
            .history
            .trusted(name)
            .filter(|_| self.history.borrowed_from.is_none());
        match old.map(|old| alter::apply(old, clauses, self.occasion.mode)) {
            Some(Ok(altered)) => {
                let last_name = new_name.unwrap_or(name);
                self.effects
                    .rewritten
                    .extend(altered.rewritten.then(|| last_name.clone()));
                self.effects.added.extend(
                    altered
                        .added
                        .into_iter()
                        .map(|(id, with)| (last_name.clone(), id, with)),
                );
                self.put(name, Some(Arc::new(altered.table)));
                self.edit_references(name, |key| rename_columns(&mut key.parent_columns, &altered.renamed));
            }
            Some(Err(why)) => {
                self.explain(name, &why);
                self.put(name, None);
            }
            None => self.put(name, None),
        }
        if let Some(new_name) = new_name {
            self.rename(name, new_name);
        }
        for clause in clauses {
            if let Clause::MoveRows { other: Some(other) } = clause {
                self.put(other, None);
            }
        }
    }

    fn rename(&mut self, from: &Name, to: &Name) {
        let table = self.take(from);
        self.edit_references(from, |key| key.parent = to.clone());
        self.put(to, table);
    }

    fn edit_references(&mut self, parent: &Name, edit: impl Fn(&mut ForeignKey)) {
        for (name, table) in &mut self.history.tables {
            if table.foreign_keys.iter().any(|key| key.parent == *parent) {
                Arc::make_mut(table)
                    .foreign_keys
                    .iter_mut()
                    .filter(|key| key.parent == *parent)
                    .for_each(&edit);
                self.effects.touched.insert(name.clone());
            }
        }
    }

    fn drop_database(&mut self, database: &str) {
        self.history.database_charsets.remove(database);
        let names = self.history.tables.keys().chain(&self.history.doubted);
        let names: Vec<_> = names.filter(|name| name.database == database).cloned().collect();
        names.iter().for_each(|name| drop(self.take(name)));
    }
}
