//! Applies the clauses of one statement to a definition, as the server does: all at once, not one by one.

use super::ddl::{Clause, ColumnSpec, Initial, Mode, Place, Unreadable};
use super::rewrite;
use super::table::{Charset, Column, Key, PRIMARY, Storage, Table, same_name};
use crate::model::{ColumnId, Fill};

#[derive(Debug)]
pub struct Altered {
    pub table: Table,
    /// The rows that were there may now read differently, or sort differently.
    pub rewritten: bool,
    pub added: Vec<(ColumnId, Initial)>,
    /// Old and new names of columns.
    pub renamed: Vec<(String, String)>,
}

pub fn apply(old: &Table, clauses: &[Clause], mode: Mode) -> Result<Altered, Unreadable> {
    let mut altered = Altered {
        table: old.clone(),
        rewritten: false,
        added: Vec::new(),
        renamed: Vec::new(),
    };
    altered.set_options(clauses);
    altered.change_in_place(old, clauses, mode)?;
    altered.add_and_move(old, clauses)?;
    altered.convert(clauses);
    altered.update_keys(old, clauses);
    altered.rewritten |= !rewrite::keeps_generated_values(old, &altered.table, clauses, mode);
    Ok(altered)
}

impl Altered {
    fn set_options(&mut self, clauses: &[Clause]) {
        for clause in clauses {
            match clause {
                Clause::DefaultCharset(charset) | Clause::ConvertTo(charset) => self.table.charset = charset.clone(),
                Clause::Versioning(versioned) => self.table.versioned = *versioned,
                Clause::MoveRows { .. } => self.rewritten = true,
                Clause::Engine(engine) => {
                    self.rewritten |= !self.table.engine.is_known_to_store_rows();
                    self.table.engine = engine.clone();
                }
                _ => {}
            }
        }
    }

    /// These clauses name columns as they were before the statement, so two can swap names.
    fn change_in_place(&mut self, old: &Table, clauses: &[Clause], mode: Mode) -> Result<(), Unreadable> {
        let mut dropped = Vec::new();
        for clause in clauses {
            let (Clause::DropColumn { name, if_exists }
            | Clause::RenameColumn {
                old: name, if_exists, ..
            }
            | Clause::ChangeColumn {
                old: name, if_exists, ..
            }) = clause
            else {
                continue;
            };
            match (old.index_of(name), clause) {
                (None, _) if *if_exists => {}
                (None, _) => return Err(Unreadable::new(format!("there is no column `{name}`"))),
                (Some(index), Clause::RenameColumn { new, .. }) => self.table.columns[index].name = new.clone(),
                (Some(index), Clause::ChangeColumn { spec, .. }) => self.redefine(old, index, spec, mode),
                (Some(index), _) => dropped.push(old.columns[index].id),
            }
        }
        let pairs = old.columns.iter().zip(&self.table.columns);
        self.renamed = pairs
            .filter(|(a, b)| a.name != b.name)
            .map(|(a, b)| (a.name.clone(), b.name.clone()))
            .collect();
        self.table.columns.retain(|column| !dropped.contains(&column.id));
        Ok(())
    }

    fn redefine(&mut self, old: &Table, index: usize, spec: &ColumnSpec, mode: Mode) {
        let was = &old.columns[index];
        let now = column(was.id, spec, &self.table.charset);
        self.rewritten |= !rewrite::keeps_column_values(old, index, spec, &now, mode);
        self.table.columns[index] = Column {
            fill: was.fill.clone(),
            ..now
        };
    }

    /// FIRST and AFTER take effect in the order written, and name columns by their new names.
    fn add_and_move(&mut self, old: &Table, clauses: &[Clause]) -> Result<(), Unreadable> {
        for clause in clauses {
            match clause {
                Clause::AddColumn { spec, if_not_exists } => {
                    let taken = self.table.index_of(&spec.name).is_some();
                    if *if_not_exists && (taken || old.index_of(&spec.name).is_some()) {
                        continue;
                    } else if taken {
                        return Err(Unreadable::new(format!("there is a column `{}` already", spec.name)));
                    }
                    let id = self.table.next_column_id;
                    self.table.next_column_id += 1;
                    let keeps_default = rewrite::keeps_added_default(&spec.name, clauses);
                    self.added.push((
                        id,
                        if keeps_default {
                            spec.default.clone()
                        } else {
                            Initial::Computed
                        },
                    ));
                    self.place(column(id, spec, &self.table.charset), spec.place.as_ref())?;
                }
                Clause::ChangeColumn { old: name, spec, .. } if spec.place.is_some() => {
                    if let Some(index) = old.index_of(name).and(self.table.index_of(&spec.name)) {
                        let moved = self.table.columns.remove(index);
                        self.place(moved, spec.place.as_ref())?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn place(&mut self, column: Column, place: Option<&Place>) -> Result<(), Unreadable> {
        let index = match place {
            None => self.table.columns.len(),
            Some(Place::First) => 0,
            Some(Place::After(name)) => {
                1 + self
                    .table
                    .index_of(name)
                    .ok_or_else(|| Unreadable::new(format!("there is no column `{name}`")))?
            }
        };
        self.table.columns.insert(index, column);
        Ok(())
    }

    fn convert(&mut self, clauses: &[Clause]) {
        for clause in clauses {
            let Clause::ConvertTo(charset) = clause else { continue };
            for column in self
                .table
                .columns
                .iter_mut()
                .filter(|column| column.storage.is_collated())
            {
                column.storage.charset = Some(charset.clone());
                self.rewritten = true;
            }
        }
    }

    fn update_keys(&mut self, old: &Table, clauses: &[Clause]) {
        let table = &mut self.table;
        for key in &mut table.keys {
            // A column that was dropped leaves its keys.
            let id = |name: &String| old.index_of(name).map(|index| old.columns[index].id);
            let now = |id| {
                table
                    .columns
                    .iter()
                    .find(|column| column.id == id)
                    .map(|column| column.name.clone())
            };
            key.columns = key
                .columns
                .iter()
                .filter_map(|name| id(name).map_or(Some(name.clone()), now))
                .collect();
        }
        table.keys.retain(|key| !key.columns.is_empty());
        table
            .foreign_keys
            .iter_mut()
            .for_each(|key| rename_columns(&mut key.columns, &self.renamed));
        clauses.iter().for_each(|clause| remove_key(table, clause));
        clauses.iter().for_each(|clause| add_key(table, clause));
        let primary = table
            .keys
            .iter()
            .find(|key| key.name == PRIMARY)
            .and_then(|key| table.indexes_of(&key.columns));
        primary
            .into_iter()
            .flatten()
            .for_each(|index| table.columns[index].nullable = false);
    }
}

pub fn rename_columns(columns: &mut [String], renamed: &[(String, String)]) {
    for column in columns {
        if let Some((_, new)) = renamed.iter().find(|(old, _)| same_name(old, column)) {
            column.clone_from(new);
        }
    }
}

fn remove_key(table: &mut Table, clause: &Clause) {
    match clause {
        Clause::DropKey(name) => table.keys.retain(|key| !same_name(&key.name, name)),
        Clause::DropForeignKey(name) => {
            table
                .foreign_keys
                .retain(|key| !key.name.as_ref().is_some_and(|known| same_name(known, name)));
        }
        Clause::RenameKey { old, new } => {
            table
                .keys
                .iter_mut()
                .filter(|key| same_name(&key.name, old))
                .for_each(|key| key.name.clone_from(new));
        }
        _ => {}
    }
}

fn add_key(table: &mut Table, clause: &Clause) {
    let is_free = |name: &String| !table.keys.iter().any(|key| same_name(&key.name, name));
    match clause {
        Clause::AddKey {
            name: Some(name),
            columns,
        } if is_free(name) => {
            table.keys.push(Key {
                name: name.clone(),
                columns: columns.clone(),
            });
        }
        Clause::AddKey { name: None, columns } => {
            let first = columns.first().cloned().unwrap_or_default();
            let name = std::iter::once(first.clone())
                .chain((2..).map(|n| format!("{first}_{n}")))
                .find(is_free);
            table.keys.extend(name.map(|name| Key {
                name,
                columns: columns.clone(),
            }));
        }
        Clause::AddForeignKey(key) => table.foreign_keys.push(key.clone()),
        _ => {}
    }
}

fn column(id: ColumnId, spec: &ColumnSpec, table_charset: &Charset) -> Column {
    let charset = spec
        .data_type
        .has_charset()
        .then(|| spec.charset.as_ref().unwrap_or(table_charset).clone());
    Column {
        id,
        name: spec.name.clone(),
        storage: Storage {
            data_type: spec.data_type.clone(),
            charset,
        },
        nullable: spec.nullable,
        origin: spec.origin,
        fill: Fill::Unknown,
    }
}
