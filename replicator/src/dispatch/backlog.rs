//! The inputs that one table has yet to take, with its own position in the stream.
//!
//! Only transactions that concern the table are kept. Each starts with an entry that has the stream's position, and
//! ends where the next begins. An entry is a four-byte length, a tag and a payload, and never outlives the process.

use std::path::Path;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::{Cell, Result, Row, RowWriter};
use crate::table::{Cursor, InputOutcome, RowChange, TableInput, TargetTable, Work};
use crate::txn::SpillFile;

const LENGTH_BYTES: usize = 4;
/// A change's tag is a union of these three.
const HAS_OLD: u8 = 1;
const HAS_NEW: u8 = 2;
const IS_INSERT: u8 = 4;
const BEGIN: u8 = 8;
const EVENT: u8 = 16;
/// How much a backlog may grow when its replay begins.
const INITIAL_CREDIT_BYTES: isize = 1 << 20;

pub(super) struct Backlog {
    /// Its boundary stays where the table left the stream, so the saved position cannot pass any entry.
    cursor: Cursor,
    entries: SpillFile,
    /// Entries that were read from `entries`. Those before `chunk_offset` have been replayed.
    chunk: Vec<u8>,
    chunk_offset: usize,
    /// The serial number of the last transaction that has been begun, in `entries` or before them.
    last_serial: u64,
    /// During a replay: how many bytes may still be added. Each byte replayed earns half a byte, so the replay ends.
    credit_bytes: isize,
    /// When the oldest transaction that the table has not finished committed, in milliseconds since 1970.
    oldest_commit_ms: Option<i64>,
}

impl Backlog {
    pub fn new(stream: &Cursor, directory: Arc<Path>) -> Self {
        Self {
            cursor: stream.clone(),
            entries: SpillFile::new(directory, measure_entries),
            chunk: Vec::new(),
            chunk_offset: 0,
            last_serial: stream.serial(),
            credit_bytes: INITIAL_CREDIT_BYTES,
            oldest_commit_ms: stream.is_open().then(|| stream.get_commit_ms()),
        }
    }

    pub fn get_cursor(&self) -> &Cursor {
        &self.cursor
    }

    pub fn get_file(&self) -> &SpillFile {
        &self.entries
    }

    pub fn get_oldest_commit_ms(&self) -> Option<i64> {
        self.oldest_commit_ms
    }

    pub fn is_empty(&self) -> bool {
        self.chunk.is_empty() && self.entries.is_empty()
    }

    pub fn has_credit(&self) -> bool {
        self.credit_bytes > 0
    }

    pub fn reset_credit(&mut self) {
        self.credit_bytes = INITIAL_CREDIT_BYTES;
    }

    /// `input` belongs to the transaction that is open in `stream`.
    pub fn push(&mut self, input: TableInput, stream: &Cursor) {
        let buffer = self.entries.get_write_buffer();
        let previous_len = buffer.len();
        if self.last_serial != stream.serial() {
            self.last_serial = stream.serial();
            self.oldest_commit_ms.get_or_insert(stream.get_commit_ms());
            write_serialized(buffer, BEGIN, &stream.get_open_transaction());
        }
        match input {
            TableInput::Change(index, change) => write_change(buffer, index, change),
            TableInput::Event(event) => write_serialized(buffer, EVENT, event),
        }
        self.credit_bytes -= (buffer.len() - previous_len) as isize;
    }

    pub fn poll_flush(&mut self, context: &mut Context<'_>) -> Poll<Result<()>> {
        self.entries.poll_flush(context)
    }

    /// Ready once [`Self::replay`] can make progress.
    pub fn poll_chunk(&mut self, context: &mut Context<'_>) -> Poll<Result<()>> {
        if self.chunk.is_empty() {
            self.chunk = ready!(self.entries.poll_read(context))?.unwrap_or_default();
        }
        Poll::Ready(Ok(()))
    }

    /// Applies the entries that have been read, up to the first that needs work.
    pub fn replay(&mut self, table: &mut TargetTable, stream: &Cursor) -> Result<Option<Work>> {
        let previous_offset = self.chunk_offset;
        let work = self.replay_chunk(table)?;
        self.credit_bytes += ((self.chunk_offset - previous_offset) / 2) as isize;
        if self.chunk_offset == self.chunk.len() {
            self.chunk = Vec::new();
            self.chunk_offset = 0;
        }
        let may_continue_in_stream = stream.is_open() && stream.serial() == self.cursor.serial();
        if work.is_some() || !self.is_empty() || may_continue_in_stream {
            return Ok(work);
        }
        finish_transaction(table, &mut self.cursor)
    }

    fn replay_chunk(&mut self, table: &mut TargetTable) -> Result<Option<Work>> {
        let mut old_cells = Vec::new();
        let mut new_cells = Vec::new();
        while let Some((entry, _)) = Row::split(&self.chunk[self.chunk_offset..]) {
            let (&tag, payload) = entry.bytes().split_first().expect("an entry has a tag");
            let outcome = match tag {
                BEGIN => match finish_transaction(table, &mut self.cursor)? {
                    Some(work) => InputOutcome::RetryAfter(work),
                    None => {
                        self.cursor.skip_to(deserialize(payload));
                        self.oldest_commit_ms = Some(self.cursor.get_commit_ms());
                        InputOutcome::Applied
                    }
                },
                EVENT => table.apply(TableInput::Event(&deserialize(payload)), &self.cursor)?,
                _ => table.apply(read_change(tag, payload, &mut old_cells, &mut new_cells), &self.cursor)?,
            };
            if let InputOutcome::RetryAfter(work) = outcome {
                return Ok(Some(work));
            }
            self.chunk_offset += LENGTH_BYTES + entry.bytes().len();
            if let InputOutcome::AppliedWith(work) = outcome {
                return Ok(Some(work));
            }
        }
        Ok(None)
    }
}

/// Ends the open transaction, if any. Returns work that must be done before the next one, and then this again.
fn finish_transaction(table: &mut TargetTable, cursor: &mut Cursor) -> Result<Option<Work>> {
    if cursor.is_open() {
        if let Some(work) = table.end_transaction(cursor)? {
            return Ok(Some(work));
        }
        cursor.end();
    }
    Ok(table.find_due_work(cursor))
}

fn write_entry(buffer: &mut Vec<u8>, tag: u8, write_payload: impl FnOnce(&mut Vec<u8>)) {
    let start = buffer.len();
    buffer.extend_from_slice(&[0; LENGTH_BYTES]);
    buffer.push(tag);
    write_payload(buffer);
    let len = u32::try_from(buffer.len() - start - LENGTH_BYTES).expect("no source sends a change of 4 GB");
    buffer[start..][..LENGTH_BYTES].copy_from_slice(&len.to_le_bytes());
}

fn write_serialized(buffer: &mut Vec<u8>, tag: u8, value: &impl Serialize) {
    let payload = postcard::to_vec(value).expect("an entry is plain data");
    write_entry(buffer, tag, |buffer| buffer.extend_from_slice(&payload));
}

fn deserialize<T: DeserializeOwned>(payload: &[u8]) -> T {
    postcard::from_bytes(payload).expect("this process wrote the entry")
}

fn write_change(buffer: &mut Vec<u8>, index: usize, change: RowChange) {
    let tag = (u8::from(change.old.is_some()) * HAS_OLD)
        | (u8::from(change.new.is_some()) * HAS_NEW)
        | (u8::from(change.is_insert) * IS_INSERT);
    write_entry(buffer, tag, |buffer| {
        buffer.extend_from_slice(&index.to_le_bytes());
        for cells in [change.old, change.new] {
            let mut row = RowWriter::new(buffer);
            cells.unwrap_or_default().iter().for_each(|cell| row.cell(*cell));
        }
    });
}

fn read_change<'a, 'chunk>(
    tag: u8,
    payload: &'chunk [u8],
    old_cells: &'a mut Vec<Cell<'chunk>>,
    new_cells: &'a mut Vec<Cell<'chunk>>,
) -> TableInput<'a> {
    let (index, mut rows) = payload.split_first_chunk().expect("a change has an index");
    for cells in [&mut *old_cells, &mut *new_cells] {
        let (row, rest) = Row::split(rows).expect("a change has two rows");
        cells.clear();
        cells.extend(row.cells());
        rows = rest;
    }
    let change = RowChange {
        old: (tag & HAS_OLD != 0).then_some(&old_cells[..]),
        new: (tag & HAS_NEW != 0).then_some(&new_cells[..]),
        is_insert: tag & IS_INSERT != 0,
    };
    TableInput::Change(usize::from_le_bytes(*index), change)
}

fn measure_entries(bytes: &[u8]) -> usize {
    let mut rest = bytes;
    while let Some((_, after)) = Row::split(rest) {
        rest = after;
    }
    bytes.len() - rest.len()
}
