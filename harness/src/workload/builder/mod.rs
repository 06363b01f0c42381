//! Decides how the columns of a database's tables are generated, so that unique indexes and foreign keys hold.

mod alternate_keys;
mod draft;

use std::collections::HashSet;
use std::sync::Arc;

use super::encoding::Parent;
use super::numbering::KeyCounters;
use super::schema::{ForeignKey, TableDefinition};
use super::value::Kind;
use super::{SourceDatabase, Table};
use crate::engine::Engine;
use crate::input::BadInput;
use crate::scenario;
use draft::Draft;

/// A table of the scenario, as the source defines it.
pub struct TableRequest<'a> {
    pub spec: &'a scenario::Table,
    pub name: String,
    pub definition: TableDefinition,
}

#[derive(Clone, Copy)]
pub struct BuildOptions<'a> {
    pub database: &'a SourceDatabase,
    pub engine: Engine,
    pub seed: u64,
    /// No version of the run is higher.
    pub max_version: u64,
}

pub struct BuiltTables {
    /// In the order of the requests.
    pub tables: Vec<Table>,
    /// The names of the tables that generated foreign keys refer to.
    pub parent_names: HashSet<String>,
    pub notes: Vec<String>,
}

/// `existing` are the tables of the same database that are already generated.
pub fn build_tables(
    requests: Vec<TableRequest>,
    existing: &[Arc<Table>],
    options: BuildOptions,
    counters: &mut KeyCounters,
) -> Result<BuiltTables, BadInput> {
    let mut pending: Vec<_> = requests.into_iter().enumerate().collect();
    let mut parents = Parents {
        tables: existing.to_vec(),
        referenced_names: HashSet::new(),
    };
    let mut notes = Vec::new();

    // A foreign key in a unique index needs its parent's keys first. The other foreign keys may form cycles.
    let mut drafts = Vec::new();
    while !pending.is_empty() {
        let is_pending = |name: &str| pending.iter().any(|(_, request)| request.name == name);
        let ready = pending
            .iter()
            .position(|(_, request)| !request.list_indexed_parents().any(is_pending));
        let (position, request) = pending.remove(ready.unwrap_or(0));
        let mut draft = Draft::new(request, options, counters)?;
        draft.encode_unique_indexes(&mut parents)?;
        notes.extend(draft.allocate_initial_keys(counters)?);
        parents.tables.push(Arc::new(draft.table.clone()));
        drafts.push((position, draft));
    }
    drafts.sort_by_key(|(position, _)| *position);

    let tables = drafts
        .into_iter()
        .map(|(_, draft)| draft.finish(&mut parents, options.max_version))
        .collect();
    Ok(BuiltTables {
        tables,
        parent_names: parents.referenced_names,
        notes,
    })
}

impl TableRequest<'_> {
    /// The other tables that foreign keys in unique indexes refer to.
    fn list_indexed_parents(&self) -> impl Iterator<Item = &str> {
        let TableDefinition {
            unique_indexes,
            foreign_keys,
            ..
        } = &self.definition;
        let is_indexed = |column: &String| {
            unique_indexes.iter().any(|index| index.columns.contains(column))
                || alternate_keys::list_columns(self.spec).any(|name| name == column)
        };
        let indexed = foreign_keys
            .iter()
            .filter(move |foreign_key| foreign_key.columns.iter().any(is_indexed));
        indexed
            .filter_map(|foreign_key| foreign_key.parent.as_deref())
            .filter(|parent| *parent != self.name)
    }
}

/// The tables whose keys are decided, so that foreign keys can refer to them.
struct Parents {
    tables: Vec<Arc<Table>>,
    referenced_names: HashSet<String>,
}

impl Parents {
    /// Makes the columns of `child` at `child_columns` take their values from the parent of `foreign_key`. `None` if
    /// the parent has no generated rows or the referenced columns are not one of its encodings.
    fn link(&mut self, foreign_key: &ForeignKey, child: &mut Table, child_columns: &[usize]) -> Option<Parent> {
        let parent_name = foreign_key.parent.as_ref()?;
        let parent = self
            .tables
            .iter()
            .find(|table| table.name.name == *parent_name && table.initial_keys.count > 0)?;
        let find_column = |name: &String| parent.columns.iter().position(|column| column.name == *name);
        let parent_columns: Vec<_> = foreign_key
            .parent_columns
            .iter()
            .map(find_column)
            .collect::<Option<_>>()?;
        let mut sorted_columns = parent_columns.clone();
        sorted_columns.sort_unstable();
        let mut encoding = parent
            .encodings
            .iter()
            .find(|encoding| encoding.list_columns() == sorted_columns)?
            .clone();

        let pairs: Vec<_> = parent_columns.into_iter().zip(child_columns.iter().copied()).collect();
        if !pairs
            .iter()
            .all(|&(from, to)| can_store_keys(&child.columns[to].kind, &parent.columns[from].kind))
        {
            return None;
        }
        for &(from, to) in &pairs {
            child.columns[to].kind = parent.columns[from].kind.clone();
        }
        encoding.map_columns(&|column| {
            pairs
                .iter()
                .find(|(from, _)| *from == column)
                .map_or(column, |(_, to)| *to)
        });
        self.referenced_names.insert(parent_name.clone());
        Some(Parent {
            initial_keys: parent.initial_keys,
            encoding,
        })
    }
}

fn can_store_keys(child: &Kind, parent: &Kind) -> bool {
    match (child, parent) {
        (
            Kind::Text { size, .. } | Kind::Binary { size },
            Kind::Text { size: key, .. } | Kind::Binary { size: key },
        ) => size.max_length >= key.get_key_width(),
        _ => true,
    }
}
