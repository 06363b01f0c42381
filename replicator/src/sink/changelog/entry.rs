//! The body of a load for a changelog: entries in the order of their changes. They never outlive the process.

use super::StreamDescription;
use crate::kafka::protocol::{CellType, StreamId};
use crate::model::{Cell, Row, RowWriter};
use crate::sink::UnsupportedValue;

/// How the replicator learned of a row's change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RowCause {
    Log,
    /// The log moved the row to the key of the preceding upsert.
    KeyChange,
    Read,
    Sweep,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Upsert(RowCause),
    Delete(RowCause),
    /// The row as the log had it before the next upsert.
    Previous,
    Truncate,
    CopyEnd,
}

/// An operation is stored as its index here.
const OPERATIONS: [Operation; 9] = [
    Operation::Upsert(RowCause::Log),
    Operation::Upsert(RowCause::Read),
    Operation::Delete(RowCause::Log),
    Operation::Delete(RowCause::KeyChange),
    Operation::Delete(RowCause::Read),
    Operation::Delete(RowCause::Sweep),
    Operation::Previous,
    Operation::Truncate,
    Operation::CopyEnd,
];

#[derive(Debug, Clone, Copy)]
pub struct Entry<'a> {
    pub operation: Operation,
    pub stream: StreamId,
    pub commit_ms: i64,
    pub row: Row<'a>,
    /// The whole entry, as it is stored.
    pub bytes: &'a [u8],
}

pub fn list_entries(mut body: &[u8]) -> impl Iterator<Item = Entry<'_>> {
    std::iter::from_fn(move || {
        let (operation, rest) = body.split_first()?;
        let (stream, rest) = rest.split_first_chunk()?;
        let (commit_ms, rest) = rest.split_first_chunk()?;
        let (row, rest) = Row::split(rest)?;
        Some(Entry {
            operation: OPERATIONS[usize::from(*operation)],
            stream: StreamId(u64::from_le_bytes(*stream)),
            commit_ms: i64::from_le_bytes(*commit_ms),
            row,
            bytes: body.split_off(..body.len() - rest.len())?,
        })
    })
}

/// Writes the entries of one stream, while it has one schema.
pub struct EntryEncoder {
    stream: StreamId,
    cell_types: Vec<CellType>,
    /// The sink may lack a row's last version, so an update must come with the log's.
    pub needs_previous: bool,
    /// The stream has announced a copy, and its end has not been written.
    pub is_copy_open: bool,
    /// That copy cannot end until the sink has sent its older rows again.
    pub needs_resend: bool,
}

impl EntryEncoder {
    pub fn new(stream: StreamId, description: &StreamDescription) -> Self {
        Self {
            stream,
            cell_types: description.schema.list_cell_types().collect(),
            needs_previous: description.is_partial,
            is_copy_open: description.is_copying,
            needs_resend: description.needs_resend,
        }
    }

    pub fn write(&self, operation: Operation, commit_ms: i64, cells: &[Cell], out: &mut Vec<u8>) {
        let code = OPERATIONS.iter().position(|known| *known == operation);
        out.push(code.expect("only a delete is a key change or a sweep") as u8);
        out.extend_from_slice(&self.stream.0.to_le_bytes());
        out.extend_from_slice(&commit_ms.to_le_bytes());
        let mut row = RowWriter::new(out);
        cells.iter().for_each(|cell| row.cell(*cell));
    }

    /// Fails on a value that JSON cannot hold.
    pub fn check_values(&self, cells: &[Cell]) -> Result<(), UnsupportedValue> {
        let is_malformed = |cell: &Cell| matches!(cell, Cell::Value(text) if str::from_utf8(text).is_err());
        let Some(column) = cells.iter().position(is_malformed) else {
            return Ok(());
        };
        Err(UnsupportedValue {
            column,
            reason: "the value is not UTF-8 text".into(),
            remediation: None,
            is_optional: true,
        })
    }

    /// The indexes of the cells that are sent as null.
    pub fn find_zero_dates(&self, cells: &[Cell]) -> impl Iterator<Item = usize> {
        (0..cells.len()).filter(
            move |&index| matches!(cells[index], Cell::Value(text) if self.cell_types[index].is_written_as_null(text)),
        )
    }
}
