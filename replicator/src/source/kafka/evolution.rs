//! A table's schema, from the shapes of its messages and from the statements that come between them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::change::{Rank, RowChange, RowImage, Shape, ShapeColumn};
use super::conflict::UnloggedChange;
use super::fill_check::FillCheck;
use super::order::Recency;
use crate::model::{Cell, Column, ColumnId, ColumnType, Fill, TableName, TableSchema};
use crate::source::mysql::definitions::same_name;

/// The `native` of a column that has its type from a statement. A message may give a less exact one.
const TYPED_BY_STATEMENT: &str = "statement";

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SchemaTracker {
    schema: Option<Arc<TableSchema>>,
    /// The names that columns had before they were dropped or renamed.
    former_names: BTreeMap<String, ColumnId>,
    /// The rank of the last statement that changed the names of the columns.
    altered_at: Option<Rank>,
    fill_checks: Vec<FillCheck>,
    /// The last shape that was found equal to `schema`.
    #[serde(skip)]
    current_shape: Option<Arc<Shape>>,
}

/// How a message's shape relates to the table's schema.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    Same,
    Newer,
    Older,
}

/// A shape that is newer than the table's schema.
pub struct NewShape<'a> {
    pub table: &'a TableName,
    pub shape: &'a Shape,
    pub accepts_unknown_values: bool,
}

/// What one statement does to a table's columns. Old names are those from before the statement.
#[derive(Debug, Default)]
pub struct ColumnEdits {
    pub dropped: Vec<String>,
    /// Old and new names of the columns that are renamed or redefined.
    pub changed: Vec<(String, String)>,
    pub added: Vec<ShapeColumn>,
}

/// The result of [`ColumnEdits`].
pub struct Altered {
    pub schema: Arc<TableSchema>,
    /// A name that another column had, so that rows from before the statement would be misread.
    pub reused_name: Option<String>,
}

impl SchemaTracker {
    pub fn get_schema(&self) -> Option<&Arc<TableSchema>> {
        self.schema.as_ref()
    }

    pub fn switch_log(&mut self) {
        self.altered_at = None;
    }

    pub fn compare(&mut self, shape: &Arc<Shape>, recency: Recency, rank: Option<Rank>) -> Fit {
        if self
            .current_shape
            .as_ref()
            .is_some_and(|current| Arc::ptr_eq(current, shape))
        {
            return Fit::Same;
        }
        let Some(schema) = &self.schema else {
            return Fit::Newer;
        };
        let has_same_count = schema.columns.len() == shape.columns.len();
        let is_same_column = |(known, column): (&Column, &ShapeColumn)| {
            known.name == column.name && (known.kind == column.kind || known.native == TYPED_BY_STATEMENT)
        };
        if has_same_count && schema.key == shape.key && schema.columns.iter().zip(&shape.columns).all(is_same_column) {
            self.current_shape = Some(shape.clone());
            return Fit::Same;
        }
        let is_known = |column: &ShapeColumn| find_column(schema, &column.name).is_some();
        let is_unseen = |column: &ShapeColumn| !is_known(column) && !self.former_names.contains_key(&column.name);
        let has_other_names = !has_same_count || !shape.columns.iter().all(is_known);
        let may_precede_statement = has_other_names && rank.is_some() && rank <= self.altered_at;
        match recency {
            Recency::Newest if !may_precede_statement => Fit::Newer,
            Recency::Newest | Recency::Unknown if shape.columns.iter().any(is_unseen) => Fit::Newer,
            Recency::Newest | Recency::Unknown | Recency::Older => Fit::Older,
        }
    }

    pub fn adopt(&mut self, new: &NewShape) -> Result<Arc<TableSchema>, UnloggedChange> {
        let columns = match self.schema.clone() {
            Some(old) => self.evolve_columns(&old, new)?,
            None => new.shape.columns.iter().fold(Vec::new(), |mut columns, column| {
                let id = generate_id(&column.name, 0, &columns);
                columns.push(build_column(column, id, column.fill.clone()));
                columns
            }),
        };
        Ok(self.replace_schema(TableSchema {
            name: new.table.clone(),
            lineage: 0,
            columns,
            key: new.shape.key.clone(),
            deferrable_key: false,
            unique_keys: Vec::new(),
            rejection: None,
        }))
    }

    /// `None` if the table has no schema, or the edits change none of it. An edit that a message's shape has shown
    /// already is left out. The edits must keep the key's columns.
    pub fn alter(&mut self, edits: &ColumnEdits, rank: Option<Rank>) -> Option<Altered> {
        let old = self.schema.clone()?;
        let mut columns = old.columns.clone();
        columns.retain(|column| !edits.dropped.iter().any(|name| same_name(name, &column.name)));
        for column in &mut columns {
            if let Some((_, new_name)) = edits.changed.iter().find(|(name, _)| same_name(name, &column.name)) {
                column.name.clone_from(new_name);
                column.native.clear();
            }
        }
        for added in &edits.added {
            if !columns.iter().any(|column| same_name(&column.name, &added.name)) {
                columns.push(self.build_added_column(added, &old, &columns, rank));
            }
        }
        if columns == old.columns {
            return None;
        }
        let is_reused = |column: &&Column| self.find_last_id(&old, &column.name).is_some_and(|id| id != column.id);
        let reused_name = columns.iter().find(is_reused).map(|column| column.name.clone());
        let find_new_index = |&index: &usize| columns.iter().position(|column| column.id == old.columns[index].id);
        let key = old.key.iter().filter_map(find_new_index).collect();
        self.altered_at = rank;
        let schema = self.replace_schema(TableSchema {
            columns,
            key,
            ..TableSchema::clone(&old)
        });
        Some(Altered { schema, reused_name })
    }

    /// Compares the old versions in logged rows with what a new column was assumed to hold.
    pub fn check_fills(&mut self, shape: &Shape, rows: &[RowChange]) -> Result<(), UnloggedChange> {
        if self.fill_checks.is_empty() {
            return Ok(());
        }
        let result = self
            .fill_checks
            .iter_mut()
            .try_for_each(|check| check.observe(shape, rows));
        self.fill_checks.retain(|check| !check.is_finished());
        result
    }

    /// Gives rows of an older shape the schema's columns. A column that they lack has the value that it was added with.
    pub fn project(
        &self,
        shape: &Shape,
        rows: &mut [RowChange],
        accepts_unknown_values: bool,
    ) -> Result<(), UnloggedChange> {
        let schema = self.schema.as_ref().expect("only a schema makes a shape older");
        let find_index = |column: &Column| {
            let is_former = |old: &ShapeColumn| self.former_names.get(&old.name) == Some(&column.id);
            shape
                .find_index(&column.name)
                .or_else(|| shape.columns.iter().position(is_former))
        };
        let is_unknown = |column: &&Column| column.fill == Fill::Unknown && find_index(column).is_none();
        if let Some(column) = schema
            .columns
            .iter()
            .find(is_unknown)
            .filter(|_| !accepts_unknown_values)
        {
            return Err(UnloggedChange::Values(format!(
                "the row is older than column `{}`",
                column.name
            )));
        }
        for image in rows
            .iter_mut()
            .flat_map(|row| row.before.iter_mut().chain(&mut row.after))
        {
            let cells = schema.columns.iter().map(|column| match find_index(column) {
                Some(index) => image.get_cell(index),
                None => convert_to_cell(&column.fill),
            });
            *image = RowImage::from_cells(cells);
        }
        Ok(())
    }

    fn replace_schema(&mut self, schema: TableSchema) -> Arc<TableSchema> {
        let schema = Arc::new(schema);
        let old_columns = self.schema.iter().flat_map(|old| &old.columns);
        self.former_names
            .extend(old_columns.map(|column| (column.name.clone(), column.id)));
        self.former_names.retain(|name, _| find_column(&schema, name).is_none());
        self.fill_checks.retain(|check| check.applies_to(&schema));
        self.schema = Some(schema.clone());
        self.current_shape = None;
        schema
    }

    /// The id of the column that has or last had `name`.
    fn find_last_id(&self, schema: &TableSchema, name: &str) -> Option<ColumnId> {
        let current_id = find_column(schema, name).map(|column| column.id);
        current_id.or_else(|| self.former_names.get(name).copied())
    }

    fn build_added_column(
        &self,
        added: &ShapeColumn,
        old: &TableSchema,
        others: &[Column],
        rank: Option<Rank>,
    ) -> Column {
        let is_reused = self.find_last_id(old, &added.name).is_some();
        let seed = rank.filter(|_| is_reused).unwrap_or(0) as u64;
        let id = generate_id(&added.name, seed, old.columns.iter().chain(others));
        // The caller has established that no row needs an unknown value, or that the risk is accepted.
        let fill = if added.fill == Fill::Unknown {
            Fill::Null
        } else {
            added.fill.clone()
        };
        Column {
            native: TYPED_BY_STATEMENT.into(),
            ..build_column(added, id, fill)
        }
    }

    fn evolve_columns(&mut self, old: &TableSchema, new: &NewShape) -> Result<Vec<Column>, UnloggedChange> {
        let dropped_column = old
            .columns
            .iter()
            .find(|column| new.shape.find_index(&column.name).is_none());
        let mut columns = Vec::new();
        for column in &new.shape.columns {
            let evolved = match find_column(old, &column.name) {
                Some(predecessor) if predecessor.native == TYPED_BY_STATEMENT => predecessor.clone(),
                Some(predecessor) => {
                    let fill = check_conversion(predecessor, column.kind).map(|()| predecessor.fill.clone());
                    build_column(column, predecessor.id, new.resolve(fill)?)
                }
                None => {
                    let id = generate_id(&column.name, 0, old.columns.iter().chain(&columns));
                    let inferred_fill = infer_fill(column, dropped_column);
                    let is_inferred = inferred_fill.is_ok();
                    let added = build_column(column, id, new.resolve(inferred_fill)?);
                    self.fill_checks
                        .extend(is_inferred.then(|| FillCheck::new(added.clone())));
                    added
                }
            };
            columns.push(evolved);
        }
        Ok(columns)
    }
}

impl NewShape<'_> {
    fn resolve(&self, fill: Result<Fill, String>) -> Result<Fill, UnloggedChange> {
        match fill {
            Ok(fill) => Ok(fill),
            Err(change) if self.accepts_unknown_values => {
                tracing::warn!(
                    "table {}: {change}; existing rows may be wrong in that column",
                    self.table
                );
                Ok(Fill::Null)
            }
            Err(change) => Err(UnloggedChange::Values(change)),
        }
    }
}

/// An error describes the change that leaves the values unknown.
fn infer_fill(column: &ShapeColumn, dropped: Option<&Column>) -> Result<Fill, String> {
    let name = &column.name;
    if let Some(dropped) = dropped {
        return Err(format!(
            "column `{name}` appeared as `{}` disappeared, which may be a rename",
            dropped.name
        ));
    }
    if column.fill == Fill::Unknown {
        return Err(describe_unknown_fill(name));
    }
    Ok(column.fill.clone())
}

pub fn describe_unknown_fill(column_name: &str) -> String {
    format!("column `{column_name}` was added with no constant default")
}

pub fn describe_lossy_conversion(column_name: &str) -> String {
    format!("the type of column `{column_name}` changed in a way that can alter its values")
}

fn find_column<'a>(schema: &'a TableSchema, name: &str) -> Option<&'a Column> {
    schema.columns.iter().find(|column| column.name == name)
}

fn build_column(column: &ShapeColumn, id: ColumnId, fill: Fill) -> Column {
    Column {
        id,
        name: column.name.clone(),
        kind: column.kind,
        fill,
        native: String::new(),
    }
}

/// From the name, so that it does not depend on whether a replay meets the statement or a row first. `seed` tells
/// apart the columns that have had the name.
fn generate_id<'a>(name: &str, seed: u64, others: impl IntoIterator<Item = &'a Column>) -> ColumnId {
    let used_ids = BTreeSet::from_iter(others.into_iter().map(|column| column.id));
    let mut id = xxh3_64_with_seed(name.as_bytes(), seed) as ColumnId;
    while used_ids.contains(&id) {
        id = id.wrapping_add(1);
    }
    id
}

pub fn convert_to_cell(fill: &Fill) -> Cell<'_> {
    match fill {
        Fill::Constant(text) => Cell::Value(text.as_bytes()),
        Fill::Null | Fill::Unknown => Cell::Null,
    }
}

/// Fails unless the database keeps every value that it accepts in this change of type.
pub fn check_conversion(old: &Column, new_kind: ColumnType) -> Result<(), String> {
    use ColumnType::{BigInt, DateTime, Decimal, Int, SmallInt, Text, TinyInt, Varchar};
    let keeps_values = match (old.kind, new_kind) {
        (TinyInt | SmallInt | Int | BigInt, TinyInt | SmallInt | Int | BigInt | Decimal { .. })
        | (Varchar { .. } | Text, Varchar { .. } | Text) => true,
        (Decimal { scale: old, .. }, Decimal { scale: new, .. }) => old <= new,
        (DateTime { precision: old }, DateTime { precision: new }) => old <= new,
        (old, new) => old == new,
    };
    if keeps_values {
        return Ok(());
    }
    Err(describe_lossy_conversion(&old.name))
}
