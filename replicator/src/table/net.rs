//! The net effect of a transaction on a table whose key may be shared until the commit.
//!
//! Change by change, a swap of two keys would delete the row that had just moved in.

use indexmap::IndexMap;

use crate::model::{Cell, Row, RowWriter};

const MAX_BYTES: usize = 16 << 20;
const BYTES_PER_ENTRY: usize = 64;

#[derive(Default)]
pub(super) struct NetChanges {
    /// How many more copies of each whole row the table has than it had.
    counts: IndexMap<Vec<u8>, i64>,
    bytes: usize,
}

impl NetChanges {
    pub fn add(&mut self, cells: &[Cell], copies: i64) {
        if self.is_overflowing() {
            return;
        }
        let mut bytes = Vec::new();
        let mut row = RowWriter::new(&mut bytes);
        cells.iter().for_each(|cell| row.cell(*cell));
        drop(row);
        self.bytes += bytes.len() + BYTES_PER_ENTRY;
        *self.counts.entry(bytes).or_default() += copies;
    }

    /// Changes were left out, so the table must be repaired instead.
    pub fn is_overflowing(&self) -> bool {
        self.bytes > MAX_BYTES
    }

    pub fn removed(&self) -> impl Iterator<Item = Row<'_>> {
        self.rows(-1)
    }

    pub fn added(&self) -> impl Iterator<Item = Row<'_>> {
        self.rows(1)
    }

    fn rows(&self, sign: i64) -> impl Iterator<Item = Row<'_>> {
        let changed = self.counts.iter().filter(move |(_, count)| count.signum() == sign);
        changed.filter_map(|(bytes, _)| Some(Row::split(bytes)?.0))
    }
}
