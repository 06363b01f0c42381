//! Finding the rows that a cascade or a repair must ask the source about.

use hashbrown::HashSet;
use jiff::tz::TimeZone;

use super::index::Index;
use super::stream::StreamState;
use crate::model::{Cell, Error, KeyId, Result, Row, Rows, TableSchema};
use crate::sink::changelog::StreamLookup;

pub fn find_rows(index: &Index, lookup: &StreamLookup) -> Result<Rows> {
    let stream = index.get_stream(lookup.stream)?;
    let has_columns = |stream: &StreamState| {
        let mut columns = lookup.matched_columns.iter().flatten().chain(&lookup.returned_columns);
        columns.all(|column| *column < stream.schema.columns.len())
    };
    let stream = stream
        .filter(has_columns)
        .ok_or_else(|| Error::retry("the stream's schema changed during a lookup"))?;
    let filter = Filter::new(&stream, lookup);
    let after = lookup.after.as_ref().map(|bytes| {
        let columns = lookup.returned_columns.iter().copied().map(Some);
        let mut row = Rows::default();
        row.push_cells(spread_cells(&stream, columns, Row::from_bytes(bytes)));
        stream.build_row_key(row.iter().next().expect("a row was pushed"))
    });
    let mut found = Rows::default();
    let mut scratch = Rows::default();
    for entry in index.list_rows(stream.id, after) {
        if found.len() >= lookup.limit {
            break;
        }
        let (_, stored) = entry?;
        let row = stream.project(stored.get_schema_version(), stored.get_row(), &mut scratch);
        let cells = Vec::from_iter(row.cells());
        if cells.len() == stream.schema.columns.len() && filter.matches(&cells) {
            found.push_cells(lookup.returned_columns.iter().map(|column| cells[*column]));
        }
    }
    Ok(found)
}

/// Compares cells as keys are compared, so that the padding of a fraction does not count.
struct Filter {
    /// Its key is the matched columns.
    schema: TableSchema,
    values: HashSet<Option<KeyId>>,
}

impl Filter {
    fn new(stream: &StreamState, lookup: &StreamLookup) -> Self {
        let schema = TableSchema {
            key: lookup.matched_columns.iter().flatten().copied().collect(),
            ..stream.schema.to_table_schema(&TimeZone::UTC)
        };
        let hash_value = |value| {
            let cells = spread_cells(stream, lookup.matched_columns.iter().copied(), value);
            KeyId::of(&schema, &cells, 0)
        };
        Self {
            values: lookup.values.iter().map(hash_value).collect(),
            schema,
        }
    }

    fn matches(&self, cells: &[Cell]) -> bool {
        self.schema.key.is_empty() || self.values.contains(&KeyId::of(&self.schema, cells, 0))
    }
}

/// A whole row in which each of `columns` has the next cell of `partial_row`, and the others are absent.
fn spread_cells<'a>(
    stream: &StreamState,
    columns: impl Iterator<Item = Option<usize>>,
    partial_row: Row<'a>,
) -> Vec<Cell<'a>> {
    let mut cells = vec![Cell::Absent; stream.schema.columns.len()];
    for (column, cell) in columns.zip(partial_row.cells()) {
        if let Some(column) = column {
            cells[column] = cell;
        }
    }
    cells
}
