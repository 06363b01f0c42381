//! What is saved with the position.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::change::ProducerId;
use super::completeness::Completeness;
use super::evolution::SchemaTracker;
use super::location::PartitionId;
use super::order::TableOrder;
use super::statements::Producer;
use super::streams::Streams;
use crate::model::{Error, Result, TableName};
use crate::source::mysql::definitions::Cascade;

/// Names the source and the version of its format.
const HEADER: &[u8] = b"kafka\x01";

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SavedState {
    /// `topic` or `topic-pattern`, as of the last start.
    pub subscription: String,
    pub partitions: BTreeMap<PartitionId, SavedPartition>,
    pub tables: BTreeMap<TableName, TableState>,
    /// The tables that `sink.type: kafka` writes. They are not in `tables`.
    pub streams: Streams,
    pub producers: BTreeMap<ProducerId, Producer>,
    /// Tables whose messages were skipped, because they were not selected.
    pub skipped_tables: BTreeSet<TableName>,
    /// Messages from before the first start were left out, so a table can have rows that no message has shown.
    pub is_partial: bool,
    /// When the first start was, in milliseconds since 1970.
    pub started_at_ms: i64,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct SavedPartition {
    pub next_offset: i64,
    pub last_message: Option<MessageStamp>,
}

/// Identifies a message, to tell whether a partition is still the log that was read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct MessageStamp {
    pub offset: i64,
    hash: u64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct TableState {
    pub schema: SchemaTracker,
    pub order: TableOrder,
    pub completeness: Completeness,
    /// A cache of what a change to the table's rows sets off.
    #[serde(skip)]
    pub cascades: Option<Vec<Cascade>>,
}

impl SavedPartition {
    pub fn new(next_offset: i64) -> Self {
        Self {
            next_offset,
            last_message: None,
        }
    }
}

impl MessageStamp {
    pub fn new(offset: i64, timestamp_ms: i64, value: &[u8]) -> Self {
        // A message's start is often its schema, and its end is what differs.
        const HASHED_BYTES: usize = 128;
        let tail = &value[value.len().saturating_sub(HASHED_BYTES)..];
        Self {
            offset,
            hash: xxh3_64(tail) ^ timestamp_ms.cast_unsigned(),
        }
    }
}

impl TableState {
    /// Forgets the positions of the old log.
    pub fn switch_log(&mut self) {
        self.order = TableOrder::default();
        self.schema.switch_log();
        self.completeness.switch_log();
    }
}

impl SavedState {
    /// The state of a table in one producer's log. Another producer's table of the same name is another table.
    pub fn get_table_mut(&mut self, producer: ProducerId, name: &TableName) -> &mut TableState {
        let known_table = self.tables.get_mut(name);
        match known_table.filter(|table| table.order.get_producer().is_none_or(|known| known == producer)) {
            Some(table) => table,
            None => self.producers.entry(producer).or_default().get_unseen_table_mut(name),
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = HEADER.to_vec();
        postcard::to_extend(self, &mut bytes).expect("the state is plain data");
        bytes
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let decoded = bytes
            .strip_prefix(HEADER)
            .and_then(|body| postcard::from_bytes(body).ok());
        let mut state: Self = decoded.ok_or_else(|| {
            Error::stop(
                "the saved state is of another kind of source, or of a newer release",
                "give a new state directory",
            )
        })?;
        state
            .tables
            .values_mut()
            .for_each(|table| table.order.mark_windows_incomplete());
        Ok(state)
    }
}
