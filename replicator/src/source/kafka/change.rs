//! A decoded message, in terms that every format shares.

use std::sync::Arc;

use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use crate::model::{Cell, ColumnType, Fill, Row, RowWriter, TableName};
use crate::source::mysql::definitions::Statement;

#[derive(Debug)]
pub enum Decoded {
    Change(Change),
    Statement(Box<LoggedStatement>),
}

/// DDL from a binlog. It may concern any number of tables, selected or not.
#[derive(Debug)]
pub struct LoggedStatement {
    pub statement: Statement,
    pub provenance: Provenance,
    pub commit_ms: i64,
    /// A hash of the text.
    pub text_hash: u64,
}

#[derive(Debug)]
pub struct Change {
    pub table: Arc<TableName>,
    pub provenance: Provenance,
    /// By the database's clock, in milliseconds since 1970; zero if unknown.
    pub commit_ms: i64,
    pub action: Action,
}

#[derive(Debug)]
pub enum Action {
    Rows { shape: Arc<Shape>, rows: Vec<RowChange> },
    Truncate,
    Drop,
}

/// What a message says about its place in the database's history.
#[derive(Debug, Clone, Copy)]
pub enum Provenance {
    Log(LogPosition),
    /// Canal gives a statement's start time, in `commit_ms`, and no position.
    Batch(BatchStamp),
    /// A row of an incremental snapshot, which was current when it was sent.
    Reread,
    Unknown,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct LogPosition {
    /// Rises in commit order.
    pub commit: u64,
    /// Rises within one `commit`, and over the changes of one row.
    pub version: u64,
    pub is_snapshot: bool,
    pub commit_accuracy: CommitAccuracy,
    pub producer: ProducerId,
    pub gtid: Option<Gtid>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum CommitAccuracy {
    /// Equal each time the change is sent.
    #[default]
    Exact,
    /// A restarted producer may send this transaction again with the `commit` of the transaction before it.
    PerTransaction { transaction_id: u64 },
    /// The producer has not seen a commit yet.
    Estimated,
}

/// A MySQL or MariaDB transaction's identity, which is the same in every replica's log.
#[derive(Debug, Clone, Copy)]
pub struct Gtid {
    /// A hash of the server that wrote the transaction.
    pub server: u64,
    /// Zero if the server has no GTIDs.
    pub number: u64,
}

#[derive(Debug, Clone, Copy)]
pub struct BatchStamp {
    /// Differs between two attempts to send the same changes.
    pub attempt: u64,
    /// A hash of the GTID text, if there is one.
    pub transaction: u64,
}

/// A hash of a Debezium connector's name, or zero for messages that have no log position.
pub type ProducerId = u64;

/// Orders the changes of one log, across partitions.
pub type Rank = u128;

impl LogPosition {
    pub fn get_rank(&self) -> Rank {
        Rank::from(self.commit) << 64 | Rank::from(self.version)
    }
}

impl Provenance {
    pub fn get_position(&self) -> Option<&LogPosition> {
        match self {
            Self::Log(position) => Some(position),
            Self::Batch(_) | Self::Reread | Self::Unknown => None,
        }
    }

    pub fn get_producer(&self) -> ProducerId {
        self.get_position().map_or(0, |position| position.producer)
    }

    pub fn is_snapshot(&self) -> bool {
        self.get_position().is_some_and(|position| position.is_snapshot)
    }

    /// `None` if the message is not ordered with those of other partitions.
    pub fn get_rank(&self, commit_ms: i64) -> Option<Rank> {
        match self {
            Self::Log(position) => Some(position.get_rank()),
            Self::Batch(_) => Some(commit_ms.unsigned_abs().into()),
            Self::Reread | Self::Unknown => None,
        }
    }
}

impl Decoded {
    /// What the message itself says of `table`. Debezium's statements are not among a table's messages.
    pub fn into_change_of(self, table: &TableName) -> Option<Change> {
        match self {
            Self::Change(change) => (*change.table == *table).then_some(change),
            Self::Statement(logged) => {
                let Statement::DropTables(names) = &logged.statement else {
                    return None;
                };
                let is_dropped = names.contains(&table.into()) && logged.provenance.get_position().is_none();
                is_dropped.then(|| logged.build_drop(table))
            }
        }
    }
}

impl LoggedStatement {
    pub fn get_rank(&self) -> Option<Rank> {
        self.provenance.get_rank(self.commit_ms)
    }

    pub fn build_drop(&self, table: &TableName) -> Change {
        Change {
            table: Arc::new(table.clone()),
            provenance: self.provenance,
            commit_ms: self.commit_ms,
            action: Action::Drop,
        }
    }
}

impl Change {
    pub fn get_rank(&self) -> Option<Rank> {
        self.provenance.get_rank(self.commit_ms)
    }

    pub fn count_bytes(&self) -> usize {
        let Action::Rows { rows, .. } = &self.action else {
            return 0;
        };
        let images = rows.iter().flat_map(|row| row.before.iter().chain(&row.after));
        images.map(|image| image.0.len()).sum()
    }
}

/// The columns of a message's rows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Shape {
    pub columns: Vec<ShapeColumn>,
    /// Indexes into `columns`. Never empty.
    pub key: Vec<usize>,
}

impl Shape {
    pub fn find_index(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.name == name)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ShapeColumn {
    pub name: String,
    pub kind: ColumnType,
    pub fill: Fill,
}

/// An insert has no `before`, a delete has no `after`, and an update may have no `before`.
#[derive(Debug)]
pub struct RowChange {
    pub before: Option<RowImage>,
    pub after: Option<RowImage>,
    pub is_insert: bool,
    /// Debezium sends an update of the key as this delete and an insert.
    pub is_key_change: bool,
}

impl RowChange {
    pub fn get_newest_image(&self) -> &RowImage {
        let image = self.after.as_ref().or(self.before.as_ref());
        image.expect("the decoder rejects a change with no row")
    }
}

/// One row, as a [`RowWriter`] wrote it.
#[derive(Debug)]
pub struct RowImage(Vec<u8>);

pub type KeyHash = u128;

impl RowImage {
    pub fn build<E>(capacity: usize, write: impl FnOnce(&mut RowWriter) -> Result<(), E>) -> Result<Self, E> {
        let mut bytes = Vec::with_capacity(capacity);
        write(&mut RowWriter::new(&mut bytes))?;
        Ok(Self(bytes))
    }

    pub fn from_cells<'a>(cells: impl Iterator<Item = Cell<'a>>) -> Self {
        let mut bytes = Vec::new();
        let mut writer = RowWriter::new(&mut bytes);
        cells.for_each(|cell| writer.cell(cell));
        drop(writer);
        Self(bytes)
    }

    pub fn as_row(&self) -> Row<'_> {
        Row::split(&self.0).expect("a RowWriter wrote the bytes").0
    }

    pub fn get_cell(&self, index: usize) -> Cell<'_> {
        self.as_row().cells().nth(index).unwrap_or(Cell::Absent)
    }

    pub fn hash_key(&self, shape: &Shape) -> KeyHash {
        shape.key.iter().fold(0, |hash, &index| match self.get_cell(index) {
            Cell::Value(text) => xxh3_128_with_seed(text, hash as u64) ^ hash.rotate_left(64),
            Cell::Null | Cell::Absent => hash.rotate_left(1),
        })
    }

    /// Zero for a row that does not exist.
    pub fn hash_content(image: Option<&Self>) -> u64 {
        image.map_or(0, |image| xxh3_64(&image.0))
    }
}
