//! The records of the change stream, as flat bytes that can be cut back to a savepoint or written to disk.
//!
//! Each is a kind byte, a table id, a length and a payload. They never outlive the process.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::{ColumnId, Row, RowWriter, Rows, Span, TableSchema};

const BEGIN: u8 = 4;
const END: u8 = 5;
const EVENT: u8 = 6;
const HEADER_LEN: usize = 9;
const COMMIT_LEN: usize = 41;
pub(super) const BEGIN_LEN: usize = HEADER_LEN + COMMIT_LEN;

/// Stands for a table's name within one session.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TableId(pub(crate) u32);

/// The part that a row plays in a change. Every image has a cell for each column of the declared schema.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Image {
    /// A row with an absent cell is read from the source again.
    Insert = 0,
    /// Cells outside the replica identity are absent. If the key is among them, the row is looked up in Doris by
    /// the cells that are present.
    Delete = 1,
    /// The row before an update, given like a `Delete`. Its `After` must follow at once. Leave it out only when
    /// neither key nor replica identity changed.
    Before = 2,
    /// The row after an update. An absent cell is one that did not change: it is taken from `Before`, or else the
    /// row is read from the source again. So a cell that may have changed unseen, such as a generated column that
    /// is not logged, must be absent from both.
    After = 3,
}

/// Rows that changed with no row events, and are to be read from the source again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Repair {
    /// Any row may have changed, appeared or gone.
    Table,
    /// The rows that held one of `values` in `columns` may have changed or gone, under the same key: the children
    /// of a cascade. Values are compared as bytes, so under a collation that folds them, repair the table.
    Matching { columns: Vec<ColumnId>, values: Rows },
}

/// A stage of a copy that a source writes into its stream, since it cannot be asked for one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum CopyStage {
    /// In the transaction that declares the schema: every row of the table will be written again.
    Announce,
    /// In the next transaction, before the first row.
    Begin(CopyScope),
    End,
}

/// What a copy does about the rows that the table had before.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum CopyScope {
    /// The stream has written none.
    Initial,
    /// It follows a change of columns that keeps their values, so a row that it shows as unchanged may be skipped.
    Resend,
    /// It writes them again, and deletes those that are gone.
    Repair,
    /// It knows nothing of them, so they must be removed.
    Replace,
}

/// Why a source deletes a row whose delete was not in the database's log.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum DeleteCause {
    /// A read of the table did not find the row.
    Sweep,
    /// The table was truncated. On the truncate itself, it says that such a delete follows for each row.
    Truncate,
}

/// Anything that is not a row. These are rare, and may allocate.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Event {
    Declare(TableId, Arc<TableSchema>),
    Drop(TableId),
    Truncate(TableId),
    /// Rows of the table were truncated, and a repair stands in for that.
    UnappliedTruncate(TableId),
    Repair(TableId, Repair),
    Copy(TableId, CopyStage),
    /// Follows a declaration: the source keeps rows in this table that the database has deleted.
    History(TableId),
    /// Applies to what follows for the table in this transaction.
    DeleteCause(TableId, DeleteCause),
    /// The source's own state, as of the end of this transaction.
    State(Vec<u8>),
    /// The source cannot be resumed from after this transaction until the matching `Release`.
    Hold(Vec<u8>),
    Release(Vec<u8>),
    /// This transaction commits changes that were logged before the stream began.
    Unseen,
    /// A message that the source could not read, as JSON.
    DeadLetter(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Commit {
    pub txn: Span,
    /// By the source's clock, in milliseconds since 1970; zero if unknown.
    pub at_ms: i64,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Record<'a> {
    /// Opens a transaction, or with `None`, a group of events that have no place in the log.
    Begin(Option<Commit>),
    Row(TableId, Image, Row<'a>),
    Event(Event),
    End,
}

#[inline]
fn header(out: &mut Vec<u8>, kind: u8, table: u32) {
    let [a, b, c, d] = table.to_le_bytes();
    out.extend_from_slice(&[kind, a, b, c, d]);
}

#[inline]
pub(super) fn row(out: &mut Vec<u8>, table: TableId, image: Image) -> RowWriter<'_> {
    header(out, image as u8, table.0);
    RowWriter::new(out)
}

pub(super) fn event(out: &mut Vec<u8>, event: &Event) {
    let payload = postcard::to_vec(event).expect("an event is plain data");
    header(out, EVENT, 0);
    out.extend_from_slice(&(payload.len() as u32).to_le_bytes());
    out.extend_from_slice(&payload);
}

pub(super) fn begin(commit: Option<Commit>) -> [u8; BEGIN_LEN] {
    let mut record = [0; BEGIN_LEN];
    record[0] = BEGIN;
    record[5] = COMMIT_LEN as u8;
    if let Some(Commit { txn, at_ms }) = commit {
        let payload = &mut record[HEADER_LEN..];
        payload[0] = 1;
        payload[1..17].copy_from_slice(&txn.origin.to_le_bytes());
        payload[17..25].copy_from_slice(&txn.first.to_le_bytes());
        payload[25..33].copy_from_slice(&txn.last.to_le_bytes());
        payload[33..].copy_from_slice(&at_ms.to_le_bytes());
    }
    record
}

pub(super) const END_RECORD: [u8; HEADER_LEN] = [END, 0, 0, 0, 0, 0, 0, 0, 0];

fn commit(payload: &[u8]) -> Option<Commit> {
    let (origin, rest) = payload.strip_prefix(&[1])?.split_first_chunk()?;
    let (first, rest) = rest.split_first_chunk()?;
    let (last, at_ms) = rest.split_first_chunk()?;
    let (origin, first, last) = (
        u128::from_le_bytes(*origin),
        u64::from_le_bytes(*first),
        u64::from_le_bytes(*last),
    );
    Some(Commit {
        txn: Span { origin, first, last },
        at_ms: i64::from_le_bytes(*at_ms.first_chunk()?),
    })
}

#[inline]
fn split(bytes: &[u8]) -> Option<(u8, TableId, Row<'_>, &[u8])> {
    let (&[kind, a, b, c, d], rest) = bytes.split_first_chunk()?;
    let (payload, rest) = Row::split(rest)?;
    Some((kind, TableId(u32::from_le_bytes([a, b, c, d])), payload, rest))
}

/// How many leading bytes are whole records, with no update cut in half.
pub(super) fn whole_len(bytes: &[u8]) -> usize {
    let (mut rest, mut len) = (bytes, 0);
    while let Some((kind, _, _, after)) = split(rest) {
        rest = after;
        if kind != Image::Before as u8 {
            len = bytes.len() - rest.len();
        }
    }
    len
}

pub struct Records<'a>(pub(super) &'a [u8]);

impl<'a> Iterator for Records<'a> {
    type Item = Record<'a>;

    #[inline]
    fn next(&mut self) -> Option<Record<'a>> {
        let (kind, table, payload, rest) = split(self.0)?;
        self.0 = rest;
        Some(match kind {
            BEGIN => Record::Begin(commit(payload.bytes())),
            END => Record::End,
            EVENT => Record::Event(postcard::from_bytes(payload.bytes()).expect("this process wrote the event")),
            image => {
                let images = [Image::Insert, Image::Delete, Image::Before, Image::After];
                Record::Row(table, images[usize::from(image)], payload)
            }
        })
    }
}
