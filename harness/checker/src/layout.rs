//! The columns that one table is compared by, and the turning of a server's rows into them.

use std::collections::HashSet;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use crate::kind::Kind;
use crate::read_error::ReadError;
use crate::row::{self, Cell};
use crate::value::{Explanation, Rule};

const BATCH_BYTES: usize = 128 << 10;

/// Key columns come first.
#[derive(Default)]
pub(crate) struct Layout {
    pub(crate) columns: Vec<Compared>,
    pub(crate) key_columns: usize,
    /// A row that only the target has may be one that the source deleted.
    pub(crate) keeps_deleted_rows: bool,
}

pub(crate) struct Compared {
    pub(crate) name: String,
    pub(crate) rule: Rule,
    pub(crate) marker: Option<Marker>,
}

/// The cells of a column that is computed from the kind of change that wrote the row.
pub(crate) struct Marker {
    pub(crate) inserted: Vec<u8>,
    pub(crate) updated: Vec<u8>,
    /// Empty unless deletes are soft and this column tells them.
    pub(crate) deleted: Vec<Vec<u8>>,
}

/// A column whose two cells are not the same bytes.
pub(crate) struct Disagreement<'a> {
    pub(crate) column: usize,
    pub(crate) source: Cell<'a>,
    pub(crate) target: Cell<'a>,
    pub(crate) explanation: Option<Explanation>,
}

impl Layout {
    pub(crate) fn is_keyed(&self) -> bool {
        self.key_columns > 0
    }

    /// What tells the row from others: its key, or else all of it.
    pub(crate) fn identity<'a>(&self, row: &'a [u8]) -> &'a [u8] {
        if self.is_keyed() {
            row::prefix(row, self.key_columns)
        } else {
            row
        }
    }

    pub(crate) fn identity_hash(&self, row: &[u8]) -> u64 {
        xxh3_64(self.identity(row))
    }

    /// The same for any two rows that a loss or tolerance could reconcile.
    pub(crate) fn likeness_hash(&self, row: &[u8], scratch: &mut Vec<u8>) -> u64 {
        scratch.clear();
        for (column, cell) in self.columns.iter().zip(row::cells(row)) {
            column.rule.write_likeness(cell, scratch);
        }
        xxh3_64(scratch)
    }

    pub(crate) fn disagreements<'a>(
        &'a self,
        source: &'a [u8],
        target: &'a [u8],
    ) -> impl Iterator<Item = Disagreement<'a>> {
        row::cells(source)
            .zip(row::cells(target))
            .enumerate()
            .filter(|(_, (source, target))| source != target)
            .map(|(column, (source, target))| Disagreement {
                column,
                source,
                target,
                explanation: self.columns[column].rule.explain(source, target),
            })
    }
}

#[derive(Default)]
pub(crate) struct Batch {
    bytes: Vec<u8>,
    ends: Vec<RowEnd>,
}

struct RowEnd {
    offset: usize,
    hash: u64,
    identity: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct HashedRow<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) hash: u64,
    /// Rows that must meet share it.
    pub(crate) group: u64,
}

impl<'a> HashedRow<'a> {
    pub(crate) fn new(bytes: &'a [u8], group: u64) -> Self {
        Self {
            bytes,
            hash: xxh3_64(bytes),
            group,
        }
    }
}

impl Batch {
    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = HashedRow<'_>> {
        self.ends.iter().scan(0, |start, end| {
            let bytes = &self.bytes[std::mem::replace(start, end.offset)..end.offset];
            Some(HashedRow {
                bytes,
                hash: end.hash,
                group: end.identity,
            })
        })
    }
}

/// Takes the cells of one query, whose columns are the layout's.
pub(crate) struct Encoder {
    layout: Arc<Layout>,
    kinds: Vec<Kind>,
    /// Keeps only the rows with these identities.
    only: Option<Arc<HashSet<u64>>>,
    batch: Batch,
    row_start: usize,
    column: usize,
    soft_deleted: bool,
    /// Counted toward a full batch, so that a scan that keeps little still shows signs of life.
    dropped_bytes: usize,
}

impl Encoder {
    pub(crate) fn new(layout: Arc<Layout>, kinds: Vec<Kind>, only: Option<Arc<HashSet<u64>>>) -> Self {
        Self {
            layout,
            kinds,
            only,
            batch: Batch::default(),
            row_start: 0,
            column: 0,
            soft_deleted: false,
            dropped_bytes: 0,
        }
    }

    #[inline]
    pub(crate) fn cell(&mut self, raw: Option<&[u8]>) {
        let index = self.column;
        self.column += 1;
        let (Some(column), Some(&kind)) = (self.layout.columns.get(index), self.kinds.get(index)) else {
            return;
        };
        let bytes = &mut self.batch.bytes;
        let start = bytes.len();
        column.rule.push(kind, raw, bytes);
        if let Some(marker) = &column.marker {
            if bytes[start..] == marker.updated {
                bytes.truncate(start);
                bytes.extend_from_slice(&marker.inserted);
            }
            self.soft_deleted |= marker.deleted.iter().any(|deleted| bytes[start..] == *deleted);
        }
    }

    pub(crate) fn end_row(&mut self) -> Result<(), ReadError> {
        if std::mem::take(&mut self.column) != self.layout.columns.len() {
            return Err(ReadError::Shape);
        }
        let row = &self.batch.bytes[self.row_start..];
        let identity = self.layout.identity_hash(row);
        if std::mem::take(&mut self.soft_deleted) || self.only.as_ref().is_some_and(|only| !only.contains(&identity)) {
            self.dropped_bytes += row.len();
            self.batch.bytes.truncate(self.row_start);
        } else {
            self.row_start = self.batch.bytes.len();
            self.batch.ends.push(RowEnd {
                offset: self.row_start,
                hash: xxh3_64(row),
                identity,
            });
        }
        Ok(())
    }

    pub(crate) fn is_full(&self) -> bool {
        self.batch.bytes.len() + self.dropped_bytes >= BATCH_BYTES
    }

    pub(crate) fn take(&mut self) -> Batch {
        let next = if self.is_full() {
            Batch {
                bytes: Vec::with_capacity(BATCH_BYTES + 4096),
                ends: Vec::with_capacity(self.batch.len() + 64),
            }
        } else {
            Batch::default()
        };
        (self.row_start, self.dropped_bytes) = (0, 0);
        std::mem::replace(&mut self.batch, next)
    }
}
