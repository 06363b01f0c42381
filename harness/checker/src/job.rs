//! Lines up the columns of a target table with those of its source queries.

use std::sync::Arc;

use crate::ambiguity_query::AmbiguityQuery;
use crate::kind::Kind;
use crate::layout::{Compared, Layout, Marker};
use crate::plan::{Output, SHARD_COLUMN, SourceQuery};
use crate::read_error::ReadError;
use crate::select::Select;
use crate::server::{Server, Table, find_name};
use crate::value::{Rule, Setting};
use crate::{ColumnDefinition, SchemaChange, SchemaDifference};

pub(crate) struct Job {
    pub(crate) layout: Arc<Layout>,
    /// Each with its server's index among the sources.
    pub(crate) sources: Vec<(usize, Select)>,
    pub(crate) target: Select,
    /// Only some of the sources keep deleted rows, so a row that only the target has may be kept or extra.
    pub(crate) has_mixed_deletes: bool,
    pub(crate) ambiguity_queries: Vec<AmbiguityQuery>,
    pub(crate) column_definitions: Vec<ColumnDefinition>,
}

/// Which target rows need a partner in the source.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RowScope {
    /// All but those that the file keeps after their deletion.
    Live,
    All,
}

/// For each query, which of its outputs maps to each column of the target.
pub(crate) struct Alignment<'a> {
    queries: &'a [SourceQuery],
    target: &'a Table,
    outputs: Vec<Vec<Option<&'a Output>>>,
    /// Positions in the target.
    key: Vec<usize>,
}

impl<'a> Alignment<'a> {
    pub(crate) fn new(queries: &'a [SourceQuery], target: &'a Table) -> Self {
        let outputs: Vec<_> = queries.iter().map(|query| align_outputs(query, target)).collect();
        let key = queries
            .first()
            .zip(outputs.first())
            .and_then(|(query, placed)| find_key(query, placed, target));
        Self {
            queries,
            target,
            outputs,
            key: key.unwrap_or_default(),
        }
    }

    fn fed(&self, column: usize) -> impl Iterator<Item = &'a Output> {
        self.outputs.iter().filter_map(move |placed| placed[column])
    }

    fn is_skipped(&self, column: usize) -> bool {
        let name = &self.target.columns[column].name;
        self.queries
            .iter()
            .any(|query| find_name(query.skipped.iter().map(|skipped| skipped.name.as_str()), name).is_some())
    }

    pub(crate) fn unreadable(&self) -> impl Iterator<Item = &'a str> {
        (0..self.target.columns.len())
            .filter(|&at| self.is_unreadable(at))
            .map(|at| self.target.columns[at].name.as_str())
    }

    fn is_unreadable(&self, column: usize) -> bool {
        self.fed(column)
            .any(|output| [output.kind, self.target.columns[column].kind].contains(&Kind::Unreadable))
    }

    /// The target's columns that are compared, key first, and how many are the key.
    pub(crate) fn order(&self) -> (Vec<usize>, usize) {
        let is_compared =
            |&at: &usize| self.fed(at).next().is_some() && !self.is_skipped(at) && !self.is_unreadable(at);
        let key: &[usize] = if self.key.iter().all(is_compared) {
            &self.key
        } else {
            &[]
        };
        let rest = (0..self.target.columns.len())
            .filter(|at| !key.contains(at))
            .filter(is_compared);
        (key.iter().copied().chain(rest).collect(), key.len())
    }

    /// The names of the target's columns that no query fills.
    pub(crate) fn list_unfed_columns(&self) -> impl Iterator<Item = &'a str> {
        (0..self.target.columns.len())
            .filter(|&index| self.fed(index).next().is_none() && !self.is_skipped(index))
            .map(|index| self.target.columns[index].name.as_str())
    }

    pub(crate) fn differences(&self) -> Vec<SchemaDifference> {
        let table = &self.target.name;
        let difference = |kind, column: Option<&String>, detail| SchemaDifference {
            kind,
            table: table.clone(),
            column: column.cloned(),
            detail,
        };
        let mut found: Vec<SchemaDifference> = Vec::new();
        for (query, placed) in self.queries.iter().zip(&self.outputs) {
            let unplaced = query
                .outputs
                .iter()
                .filter(|output| !placed.iter().flatten().any(|other| other.name == output.name));
            let skipped = query
                .skipped
                .iter()
                .map(|skipped| &skipped.name)
                .filter(|name| self.target.position(name).is_none());
            for name in unplaced.map(|output| &output.name).chain(skipped) {
                if !found.iter().any(|earlier| earlier.column.as_ref() == Some(name)) {
                    let detail = format!("column {name} of {} is missing from {table}", query.table);
                    found.push(difference(SchemaChange::MissingColumn, Some(name), detail));
                }
            }
        }
        let columns = || self.target.columns.iter().enumerate();
        if columns().any(|(at, column)| column.in_key != self.key.contains(&at)) {
            let names = |keep: &dyn Fn(usize) -> bool| {
                let names: Vec<_> = columns()
                    .filter(|&(at, _)| keep(at))
                    .map(|(_, column)| column.name.as_str())
                    .collect();
                if names.is_empty() {
                    "no key".to_owned()
                } else {
                    format!("the key ({})", names.join(", "))
                }
            };
            let theirs = names(&|at| self.target.columns[at].in_key);
            let ours = names(&|at| self.key.contains(&at));
            let detail = format!("{table} has {theirs}, and its source has {ours}");
            found.push(difference(SchemaChange::DifferentKey, None, detail));
        }
        found
    }

    pub(crate) fn layout(&self, setting: &Setting) -> Layout {
        let (order, key_columns) = self.order();
        let compared = |at: usize| {
            let column = &self.target.columns[at];
            let source = self
                .fed(at)
                .map(|output| output.kind)
                .reduce(Kind::widen)
                .unwrap_or(column.kind);
            let rule = Rule::new(source, column.kind, setting);
            let rule = if self.key.contains(&at) { rule.for_key() } else { rule };
            Compared {
                name: column.name.clone(),
                rule,
                marker: None,
            }
        };
        Layout {
            columns: order.into_iter().map(compared).collect(),
            key_columns,
            keeps_deleted_rows: false,
        }
    }

    /// `None` if the two sides share no column.
    pub(crate) async fn build_job(
        &self,
        setting: &Setting,
        sources: &mut [Server],
        scope: RowScope,
    ) -> Result<Option<Job>, ReadError> {
        let (order, _) = self.order();
        if order.is_empty() {
            return Ok(None);
        }
        let mut layout = self.layout(setting);
        let skips_marked_rows = scope == RowScope::Live && self.queries.iter().any(|query| query.soft_delete);
        for (compared, &at) in layout.columns.iter_mut().zip(&order) {
            let mut fed = self
                .queries
                .iter()
                .zip(&self.outputs)
                .filter_map(|(query, placed)| Some((query.server, placed[at]?)));
            if let Some((server, output)) = fed.find(|(_, output)| output.by_event.is_some()) {
                compared.marker = Some(marker(output, &compared.rule, skips_marked_rows, &mut sources[server]).await?);
            }
        }
        let marks_deletes = layout
            .columns
            .iter()
            .flat_map(|column| &column.marker)
            .any(|marker| !marker.deleted.is_empty());
        let keeps_unmarked_rows = |query: &SourceQuery| {
            if query.soft_delete {
                !marks_deletes
            } else {
                query.ignores_deletes
            }
        };
        layout.keeps_deleted_rows = scope == RowScope::Live && self.queries.iter().any(keeps_unmarked_rows);
        let has_mixed_deletes = layout.keeps_deleted_rows && !self.queries.iter().all(keeps_unmarked_rows);

        let mut source_selects = Vec::new();
        let mut ambiguity_queries = Vec::new();
        for (query, placed) in self.queries.iter().zip(&self.outputs) {
            let outputs: Vec<_> = order.iter().map(|&index| placed[index]).collect();
            let select = build_source_select(query, &outputs);
            ambiguity_queries.extend(AmbiguityQuery::list(query, &outputs, &select));
            source_selects.push((query.server, select));
        }
        let columns = order
            .iter()
            .map(|&at| &self.target.columns[at])
            .map(|column| (column.sql.clone(), column.kind));
        Ok(Some(Job {
            layout: Arc::new(layout),
            sources: source_selects,
            target: Select {
                table: self.target.name.clone(),
                from: self.target.from.clone(),
                columns: columns.collect(),
                filter: None,
            },
            has_mixed_deletes,
            ambiguity_queries,
            column_definitions: self.list_column_definitions(),
        }))
    }

    fn list_column_definitions(&self) -> Vec<ColumnDefinition> {
        let mut definitions = Vec::new();
        for query in self.queries {
            let outputs = query.outputs.iter().map(|output| (&output.name, &output.expression));
            let skipped = query.skipped.iter().map(|skipped| (&skipped.name, &skipped.expression));
            for (name, expression) in outputs.chain(skipped) {
                let target_column = self.target.position(name).map(|index| &self.target.columns[index]);
                definitions.push(ColumnDefinition {
                    column: target_column.map_or(name, |column| &column.name).clone(),
                    source: query.table.clone(),
                    expression: expression.clone(),
                    target_type: target_column.map(|column| column.declared_type.clone()),
                });
            }
        }
        definitions
    }
}

/// `outputs` has an item for each compared column, which is `None` where the query lacks that column.
fn build_source_select(query: &SourceQuery, outputs: &[Option<&Output>]) -> Select {
    let build_column = |output: &Option<&Output>| match output {
        Some(output) => (output.sql.clone(), output.kind),
        None => ("NULL".to_owned(), Kind::Text),
    };
    Select {
        table: query.table.clone(),
        from: query.from.clone(),
        columns: outputs.iter().map(build_column).collect(),
        filter: query.filter.clone(),
    }
}

/// The target's positions of the query's key, and then of the shard column. `None` if there is no usable key.
fn find_key(query: &SourceQuery, placed: &[Option<&Output>], target: &Table) -> Option<Vec<usize>> {
    let find_position = |name: &String| {
        placed
            .iter()
            .position(|output| output.is_some_and(|output| output.name == *name))
    };
    let mut key: Vec<usize> = query.key.iter().map(find_position).collect::<Option<_>>()?;
    if let Some(shard_position) = query.shard.as_ref().and(target.position(SHARD_COLUMN))
        && !key.is_empty()
        && !key.contains(&shard_position)
    {
        key.push(shard_position);
    }
    Some(key)
}

/// Exact names are placed first, so that `a` and `A` never take each other's column.
fn align_outputs<'a>(query: &'a SourceQuery, target: &Table) -> Vec<Option<&'a Output>> {
    let mut placed = vec![None; target.columns.len()];
    let outputs = query.outputs.iter().chain(&query.shard);
    let mut found: Vec<_> = outputs
        .filter_map(|output| Some((target.position(&output.name)?, output)))
        .collect();
    found.sort_by_key(|(at, output)| target.columns[*at].name != output.name);
    for (at, output) in found {
        placed[at].get_or_insert(output);
    }
    placed
}

/// Asks the source what the column holds after each kind of change.
async fn marker(output: &Output, rule: &Rule, soft_delete: bool, source: &mut Server) -> Result<Marker, ReadError> {
    let sql = format!(
        "SELECT {}, {}",
        output.sql,
        output.by_event.iter().flatten().cloned().collect::<Vec<_>>().join(", ")
    );
    let values = source.rows(&sql).await?.pop().ok_or(ReadError::Shape)?;
    let mut cells = values.iter().map(|value| {
        let mut cell = Vec::new();
        rule.push(output.kind, value.as_deref(), &mut cell);
        cell
    });
    let (inserted, updated) = cells.next().zip(cells.next()).ok_or(ReadError::Shape)?;
    let deleted = cells
        .filter(|cell| soft_delete && *cell != inserted && *cell != updated)
        .collect();
    Ok(Marker {
        inserted,
        updated,
        deleted,
    })
}
