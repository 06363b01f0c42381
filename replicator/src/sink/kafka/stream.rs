//! What the sink knows of one stream. Sending a message and reading it back change it in the same way. No I/O.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::label::Label;
use crate::kafka::protocol::{Kind, StreamColumn, StreamId, StreamSchema};
use crate::model::{Cell, ColumnType, Fill, Row, RowWriter, Rows};
use crate::sink::changelog::{StreamDescription, find_predecessor_index};

/// A longer key is stored as its hash.
const MAX_KEY_BYTES: usize = 256;
const STREAM_ID_BYTES: usize = size_of::<u64>();
/// No cell of a key starts with this byte, which stands for an absent one.
const HASHED_KEY_TAG: u8 = 255;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Continuity {
    /// The index holds exactly the rows that the stream has sent and not deleted.
    Intact,
    /// Messages are gone that the index lacks, so consumers may hold rows that it does not know.
    Broken,
    /// The topic was deleted or cut short, so it must be filled again.
    Replaced,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StreamState {
    pub id: StreamId,
    pub epoch: u64,
    /// Of the last message.
    pub sequence: u64,
    pub schema: StreamSchema,
    pub continuity: Continuity,
    /// The sequence number of the last schema record. Each stored row has the one under which it was sent.
    pub schema_version: u64,
    /// A row with an older schema version has not been sent since the last copy began.
    pub copy_version: u64,
    pub is_copying: bool,
    pub is_partial: bool,
    pub is_dropped: bool,
    /// Every stored row has been removed, and is still to be sent as a delete.
    pub is_purging: bool,
    /// Some stored rows may be older than `copy_version`.
    pub needs_resend: bool,
    /// How far the purge or the resend has got.
    pub last_scanned_key: Option<Vec<u8>>,
    pub last_label: Option<Label>,
    /// For each earlier schema version, where each of today's cells comes from.
    projections: BTreeMap<u64, Vec<CellSource>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
enum CellSource {
    Column(usize),
    Constant(String),
    Null,
}

impl StreamState {
    /// A stream whose first record is still to be applied.
    pub fn new(id: StreamId, epoch: u64, schema: StreamSchema) -> Self {
        Self {
            id,
            epoch,
            sequence: 0,
            schema,
            continuity: Continuity::Intact,
            schema_version: 0,
            copy_version: 0,
            is_copying: false,
            is_partial: false,
            is_dropped: false,
            is_purging: false,
            needs_resend: false,
            last_scanned_key: None,
            last_label: None,
            projections: BTreeMap::new(),
        }
    }

    /// `None` if the stream must start again as a new one.
    pub fn describe(self) -> Option<StreamDescription> {
        (self.continuity != Continuity::Replaced).then(|| StreamDescription {
            schema: self.schema,
            is_intact: self.continuity == Continuity::Intact,
            is_dropped: self.is_dropped,
            is_copying: self.is_copying,
            needs_resend: self.needs_resend,
            is_partial: self.is_partial,
            last_load: self
                .last_label
                .map(|label| (label.get_pipeline_id(), label.attempt_number)),
        })
    }

    /// Counts the next message. A schema record's [`set_schema`](Self::set_schema) must come first.
    pub fn advance(&mut self, kind: Kind) {
        self.sequence += 1;
        match kind {
            Kind::Log | Kind::Move | Kind::Read | Kind::Sweep => self.is_purging = false,
            Kind::Purge => {}
            Kind::Schema | Kind::SchemaWithCopy => {
                self.schema_version = self.sequence;
                self.is_partial |= kind == Kind::Schema && (self.sequence == 1 || self.is_dropped);
                self.is_dropped = false;
                self.is_purging = false;
                if kind == Kind::SchemaWithCopy {
                    self.copy_version = self.sequence;
                    self.is_copying = true;
                    self.needs_resend = self.sequence > 1;
                    self.last_scanned_key = None;
                }
            }
            Kind::CopyEnd => {
                self.is_copying = false;
                self.needs_resend = false;
                self.is_partial = false;
            }
            Kind::Truncate | Kind::Drop | Kind::Reset => {
                self.is_purging = true;
                self.needs_resend = false;
                self.last_scanned_key = None;
                self.is_partial = false;
                self.is_dropped = kind == Kind::Drop;
                self.is_copying &= kind != Kind::Drop;
            }
        }
    }

    pub fn set_schema(&mut self, schema: StreamSchema) {
        let old = &self.schema;
        let identity = (0..old.columns.len()).map(CellSource::Column).collect();
        self.projections.insert(self.schema_version, identity);
        for sources in self.projections.values_mut() {
            let find_source = |column: &StreamColumn| match (find_predecessor_index(old, column), &column.fill) {
                (Some(index), _) if can_hold_text(column.kind, old.columns[index].kind) => sources[index].clone(),
                (None, Fill::Constant(text)) => CellSource::Constant(text.clone()),
                _ => CellSource::Null,
            };
            *sources = schema.columns.iter().map(find_source).collect();
        }
        self.schema = schema;
    }

    /// To be called once a purge or a resend has passed every stored row.
    pub fn end_scan(&mut self) {
        self.is_purging = false;
        self.needs_resend = false;
        self.projections.retain(|version, _| *version >= self.copy_version);
    }

    /// Gives `row`, which was sent under `schema_version`, today's columns.
    pub fn project<'a>(&self, schema_version: u64, row: Row<'a>, scratch: &'a mut Rows) -> Row<'a> {
        let Some(sources) = self.projections.get(&schema_version) else {
            return row;
        };
        let cells = Vec::from_iter(row.cells());
        scratch.clear();
        scratch.push_cells(sources.iter().map(|source| match source {
            CellSource::Column(index) => cells[*index],
            CellSource::Constant(text) => Cell::Value(text.as_bytes()),
            CellSource::Null => Cell::Null,
        }));
        scratch.iter().next().expect("a row was pushed")
    }

    pub fn list_key_cells<'a>(&self, row: Row<'a>) -> impl Iterator<Item = Cell<'a>> {
        let get_cell = move |index: &usize| row.cells().nth(*index).unwrap_or(Cell::Absent);
        self.schema.key.iter().map(get_cell)
    }

    /// The key of `row` in the index.
    pub fn build_row_key(&self, row: Row) -> Vec<u8> {
        let mut cells = Vec::new();
        let mut writer = RowWriter::new(&mut cells);
        self.list_key_cells(row).for_each(|cell| writer.cell(cell));
        drop(writer);
        let cells = Row::split(&cells).expect("a row was written").0.bytes();
        let mut key = Vec::with_capacity(STREAM_ID_BYTES + cells.len().min(MAX_KEY_BYTES));
        key.extend_from_slice(&self.id.0.to_be_bytes());
        if cells.len() <= MAX_KEY_BYTES {
            key.extend_from_slice(cells);
        } else {
            key.push(HASHED_KEY_TAG);
            key.extend_from_slice(&xxh3_128(cells).to_be_bytes());
        }
        key
    }
}

/// Whether a reader of a column of type `new` can parse the text of an `old` value.
fn can_hold_text(new: ColumnType, old: ColumnType) -> bool {
    use ColumnType::{BigInt, Decimal, Double, Float, Int, SmallInt, Text, TinyInt, Varchar};
    match (old, new) {
        (_, Varchar { .. } | Text) => true,
        (TinyInt | SmallInt | Int | BigInt, TinyInt | SmallInt | Int | BigInt) => true,
        (TinyInt | SmallInt | Int | BigInt | Float | Double | Decimal { .. }, Float | Double | Decimal { .. }) => true,
        _ => std::mem::discriminant(&old) == std::mem::discriminant(&new),
    }
}
