//! Foreign-key actions, which change rows without logging them. No I/O.

use std::collections::BTreeSet;

use super::binlog::{Change, Field, Verb};
use super::history::History;
use super::table::{ForeignKey, Name, Reaction, Table, same_name};
use crate::model::ColumnId;

/// What one foreign key does when a row of its parent is deleted, or updated.
#[derive(Debug, PartialEq)]
pub struct Cascade {
    pub verb: Verb,
    pub child: Name,
    /// The referenced columns, if the parent's definition is known.
    pub parent_columns: Option<Vec<usize>>,
    /// The child's columns, if its rows can be found by comparing those as bytes.
    pub child_columns: Option<Vec<ColumnId>>,
    /// The tables that the change can go on to. Which of their rows it reaches cannot be told from the log.
    pub beyond: BTreeSet<Name>,
}

impl Cascade {
    /// The parent's row as it was, if `change` sets this off.
    pub fn trigger<'a>(&self, change: Change<'a>) -> Option<&'a [Field<'a>]> {
        let columns = self.parent_columns.as_deref().unwrap_or_default();
        let before = match change {
            Change::Delete(before) if self.verb == Verb::Delete => before,
            Change::Update { before, after } if self.verb == Verb::Update => {
                let changed = |&column: &usize| after[column] != Field::Absent && after[column] != before[column];
                (columns.is_empty() || columns.iter().any(changed)).then_some(before)?
            }
            _ => return None,
        };
        columns
            .iter()
            .all(|&column| before[column] != Field::Null)
            .then_some(before)
    }
}

pub fn from(history: &History, parent: &Name) -> Vec<Cascade> {
    let mut cascades = Vec::new();
    for (child, table, key) in history.children(parent) {
        for (verb, reaction) in [(Verb::Delete, key.on_delete), (Verb::Update, key.on_update)] {
            let Some(reaction) = reaction else { continue };
            let deletes = (verb, reaction) == (Verb::Delete, Reaction::Cascade);
            let known = history
                .trusted(parent)
                .and_then(|known| Some((known, known.indexes_of(&key.parent_columns)?)));
            let mut beyond = BTreeSet::new();
            follow(
                history,
                child,
                (!deletes).then_some(&key.columns),
                &mut BTreeSet::new(),
                &mut beyond,
            );
            cascades.push(Cascade {
                verb,
                child: child.clone(),
                child_columns: known
                    .as_ref()
                    .and_then(|(parent, at)| comparable(parent, at, table, key, deletes)),
                parent_columns: known.map(|(_, columns)| columns),
                beyond,
            });
        }
    }
    cascades
}

fn comparable(
    parent: &Table,
    referenced: &[usize],
    child: &Table,
    key: &ForeignKey,
    deletes: bool,
) -> Option<Vec<ColumnId>> {
    let columns = child.indexes_of(&key.columns)?;
    let alike = columns.iter().zip(referenced).all(|(&ours, &theirs)| {
        let (ours, theirs) = (&child.columns[ours].storage, &parent.columns[theirs].storage);
        ours == theirs && !ours.is_collated()
    });
    let keeps_keys = deletes || child.identity().iter().all(|column| !columns.contains(column));
    (alike && keeps_keys).then(|| columns.iter().map(|&index| child.columns[index].id).collect())
}

/// Adds what deleting rows of `table` reaches, or with `updated`, changing those columns.
fn follow<'a>(
    history: &'a History,
    table: &'a Name,
    updated: Option<&'a Vec<String>>,
    visited: &mut BTreeSet<(&'a Name, Option<&'a Vec<String>>)>,
    reached: &mut BTreeSet<Name>,
) {
    if !visited.insert((table, updated)) {
        return;
    }
    for (child, _, key) in history.children(table) {
        let is_referenced = |column: &String| key.parent_columns.iter().any(|name| same_name(name, column));
        let reaction = match updated {
            None => key.on_delete,
            Some(columns) => key.on_update.filter(|_| columns.iter().any(is_referenced)),
        };
        if let Some(reaction) = reaction {
            reached.insert(child.clone());
            let deletes = updated.is_none() && reaction == Reaction::Cascade;
            follow(history, child, (!deletes).then_some(&key.columns), visited, reached);
        }
    }
}
