//! How a table replicator's rows enter the load buffer, for each kind of sink.

use super::Output;
use crate::model::{Cell, KeyId};
use crate::sink::changelog::{EntryEncoder, Operation, RowCause};
use crate::sink::{Encoder, UnsupportedValue};

pub enum RowEncoder {
    /// A load has one row for each key.
    Doris(Encoder),
    /// A load has every change.
    Changelog(EntryEncoder),
}

impl RowEncoder {
    /// Whether the row lacks a cell that the sink needs.
    #[inline]
    pub(super) fn lacks(&self, cells: &[Cell]) -> bool {
        match self {
            Self::Doris(encoder) => encoder.lacks(cells),
            Self::Changelog(_) => cells.contains(&Cell::Absent),
        }
    }

    /// Returns how many zero dates became NULL.
    #[inline]
    pub(super) fn upsert(
        &self,
        key: KeyId,
        cells: &[Cell],
        cause: RowCause,
        out: &mut Output,
    ) -> Result<u64, UnsupportedValue> {
        match self {
            Self::Doris(encoder) => {
                let encode = |body: &mut Vec<u8>| encoder.upsert(cells, body);
                out.buffer.write(key, out.cursor.boundary(), out.committed_ms, encode)
            }
            Self::Changelog(encoder) => append_upsert(encoder, cells, cause, out),
        }
    }

    pub(super) fn delete(&self, key: KeyId, cells: &[Cell], cause: RowCause, out: &mut Output) {
        match self {
            Self::Doris(encoder) => {
                // Only a key fails to encode, and a key that Doris cannot hold is not in Doris.
                let encode = |body: &mut Vec<u8>| encoder.delete(cells, body);
                _ = out.buffer.write(key, out.cursor.boundary(), out.committed_ms, encode);
            }
            Self::Changelog(encoder) => append_entry(encoder, Operation::Delete(cause), cells, out),
        }
    }

    /// Whether an update's upsert must follow [`write_previous`](Self::write_previous).
    #[inline]
    pub(super) fn needs_previous(&self) -> bool {
        matches!(self, Self::Changelog(encoder) if encoder.needs_previous)
    }

    #[cold]
    pub(super) fn write_previous(&self, cells: &[Cell], out: &mut Output) {
        if let Self::Changelog(encoder) = self
            && !self.lacks(cells)
        {
            append_entry(encoder, Operation::Previous, cells, out);
        }
    }

    /// Fails as an upsert of the row would.
    pub(super) fn check_values(&self, cells: &[Cell]) -> Result<(), UnsupportedValue> {
        match self {
            Self::Doris(encoder) => encoder.upsert(cells, &mut Vec::new()).map(drop),
            Self::Changelog(encoder) => encoder.check_values(cells),
        }
    }

    /// The indexes of the cells that an upsert writes as NULL.
    pub(super) fn find_zero_dates(&self, cells: &[Cell]) -> Vec<usize> {
        match self {
            Self::Doris(encoder) => encoder.find_zero_dates(cells).collect(),
            Self::Changelog(encoder) => encoder.find_zero_dates(cells).collect(),
        }
    }
}

/// Not inlined, so that the path of a Doris row stays small.
#[inline(never)]
fn append_upsert(
    encoder: &EntryEncoder,
    cells: &[Cell],
    cause: RowCause,
    out: &mut Output,
) -> Result<u64, UnsupportedValue> {
    encoder.check_values(cells)?;
    append_entry(encoder, Operation::Upsert(cause), cells, out);
    Ok(encoder.find_zero_dates(cells).count() as u64)
}

pub fn append_entry(encoder: &EntryEncoder, operation: Operation, cells: &[Cell], out: &mut Output) {
    let commit_ms = out.committed_ms;
    let encode = |body: &mut Vec<u8>| encoder.write(operation, commit_ms, cells, body);
    out.buffer.append(out.cursor.boundary(), commit_ms, encode);
}
