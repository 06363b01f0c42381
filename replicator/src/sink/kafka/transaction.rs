//! The messages of one Kafka transaction, and the changes to the index that follow its commit.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use jiff::Timestamp;

use super::index::{Index, IndexChanges, StoredRow};
use super::label::Label;
use super::stream::{Continuity, StreamState};
use super::stream_writer::{MessageOutput, StreamWriter};
use crate::config::KafkaSink;
use crate::kafka::protocol::{Kind, StreamId};
use crate::model::{Error, Result, Row, Rows};
use crate::sink::changelog::{Control, Entry, Operation, RowCause, StreamName, list_entries};

/// One write of a purge or a resend scans about this much of the index.
const PAGE_BYTES: usize = 2 << 20;

/// What one request adds to a transaction.
#[derive(Clone)]
pub enum Write {
    Load {
        body: Bytes,
        label: Label,
        /// Every stream that `body` names.
        streams: Vec<Arc<StreamName>>,
    },
    Control(Arc<StreamName>, Control),
    /// The next page of the stream's purge, or else of its resend.
    Page(Arc<StreamName>),
}

#[derive(Debug)]
pub enum WriteError {
    /// The stream is no longer the one that the write was made for.
    StreamLost,
    Other(Error),
}

impl From<Error> for WriteError {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

/// Each stream may have only one write in a transaction. After an error, the transaction must be aborted.
pub struct Transaction<'a> {
    sink: &'a KafkaSink,
    index: &'a Index,
    changes: IndexChanges,
    /// Streams that have started an epoch, with their topics.
    new_streams: Vec<(String, StreamId)>,
}

impl<'a> Transaction<'a> {
    pub fn new(sink: &'a KafkaSink, index: &'a Index) -> Self {
        Self {
            sink,
            index,
            changes: IndexChanges::default(),
            new_streams: Vec::new(),
        }
    }

    pub fn add(&mut self, write: &Write, output: &mut dyn MessageOutput) -> Result<(), WriteError> {
        match write {
            Write::Load { body, label, streams } => self.add_load(body, *label, streams, output),
            Write::Control(name, record) => self.add_control(name, record, output),
            Write::Page(name) => self.add_page(name, output),
        }
    }

    /// Updates the index after Kafka's commit. `next_offsets` follow the last message in each partition, or are zero.
    pub fn finish(mut self, next_offsets: HashMap<String, Vec<i64>>) -> Result<()> {
        for (topic, offsets) in next_offsets {
            let mut state = self.index.get_topic(&topic)?;
            let partition_count = offsets.len().max(state.next_offsets.len());
            state.next_offsets.resize(partition_count, 0);
            for (saved_offset, offset) in state.next_offsets.iter_mut().zip(offsets) {
                *saved_offset = offset.max(*saved_offset);
            }
            let new_streams = self.new_streams.iter().filter(|(name, _)| *name == topic);
            state.streams.extend(new_streams.map(|(_, id)| *id));
            self.changes.topics.push((topic, state));
        }
        self.index.commit(self.changes)
    }

    fn add_load(
        &mut self,
        body: &[u8],
        label: Label,
        streams: &[Arc<StreamName>],
        output: &mut dyn MessageOutput,
    ) -> Result<(), WriteError> {
        let mut writers = HashMap::new();
        for name in streams {
            let mut writer = StreamWriter::new(self.sink, name, self.get_intact_stream(name)?);
            writer.unsent_label = Some(label);
            writers.insert(name.id, writer);
        }
        let mut entries = list_entries(body).enumerate().peekable();
        let mut previous = None;
        while let Some((entry_index, entry)) = entries.next() {
            let writer = writers.get_mut(&entry.stream).expect("a load lists its streams");
            writer.commit_ms = entry.commit_ms;
            let logged_before = previous
                .take()
                .filter(|previous: &Entry| previous.stream == entry.stream);
            // Consumers may have other unique keys, so a row leaves its old key before it takes the new one.
            if let Some(&(delete_index, delete)) = entries.peek()
                && self.is_key_change(&writer.state, &entry, &delete)?
            {
                entries.next();
                writer.entry_index = delete_index;
                self.delete(writer, Kind::Move, delete.row, output)?;
            }
            writer.entry_index = entry_index;
            match entry.operation {
                Operation::Upsert(cause) => {
                    let logged_before = logged_before.map(|entry| entry.row);
                    self.upsert(writer, choose_kind(cause), entry.row, logged_before, output)?;
                }
                Operation::Delete(cause) => self.delete(writer, choose_kind(cause), entry.row, output)?,
                Operation::Previous => previous = Some(entry),
                Operation::Truncate => writer.send(Kind::Truncate, None, None, output)?,
                Operation::CopyEnd => writer.send(Kind::CopyEnd, None, None, output)?,
            }
        }
        let states = writers.into_values().map(|writer| writer.state);
        self.changes.streams.extend(states);
        Ok(())
    }

    /// Whether the two entries move a row to a key that has none.
    fn is_key_change(&self, state: &StreamState, upsert: &Entry, delete: &Entry) -> Result<bool> {
        let is_pair = upsert.operation == Operation::Upsert(RowCause::Log)
            && delete.operation == Operation::Delete(RowCause::KeyChange)
            && upsert.stream == delete.stream;
        if !is_pair {
            return Ok(false);
        }
        let new_key = state.build_row_key(upsert.row);
        Ok(new_key != state.build_row_key(delete.row) && self.get_row(&new_key)?.is_none())
    }

    fn upsert(
        &mut self,
        writer: &mut StreamWriter,
        kind: Kind,
        row: Row,
        logged_before: Option<Row>,
        output: &mut dyn MessageOutput,
    ) -> Result<()> {
        let state = &writer.state;
        let key = state.build_row_key(row);
        let stored = self.get_row(&key)?;
        let mut scratch = Rows::default();
        let before = match &stored {
            Some(stored) => Some(state.project(stored.get_schema_version(), stored.get_row(), &mut scratch)),
            None => logged_before.filter(|before| state.is_partial && state.build_row_key(*before) == key),
        };
        let is_sent_since_copy_began = stored
            .as_ref()
            .is_some_and(|stored| stored.get_schema_version() >= state.copy_version);
        if kind == Kind::Read && is_sent_since_copy_began && before == Some(row) {
            return Ok(());
        }
        let stored_row = StoredRow::new(state.schema_version, row);
        self.changes.rows.insert(key, Some(stored_row));
        writer.send(kind, before, Some(row), output)
    }

    fn delete(
        &mut self,
        writer: &mut StreamWriter,
        kind: Kind,
        row: Row,
        output: &mut dyn MessageOutput,
    ) -> Result<()> {
        let key = writer.state.build_row_key(row);
        match self.get_row(&key)? {
            Some(stored) => self.delete_stored(writer, kind, key, &stored, output),
            None if writer.state.is_partial => writer.send(kind, Some(row), None, output),
            // No consumer has the row.
            None => Ok(()),
        }
    }

    fn delete_stored(
        &mut self,
        writer: &mut StreamWriter,
        kind: Kind,
        key: Vec<u8>,
        stored: &StoredRow,
        output: &mut dyn MessageOutput,
    ) -> Result<()> {
        let mut scratch = Rows::default();
        let before = writer
            .state
            .project(stored.get_schema_version(), stored.get_row(), &mut scratch);
        self.changes.rows.insert(key, None);
        writer.send(kind, Some(before), None, output)
    }

    fn add_control(
        &mut self,
        name: &StreamName,
        record: &Control,
        output: &mut dyn MessageOutput,
    ) -> Result<(), WriteError> {
        let (state, kind) = match record {
            Control::Schema { schema, starts_copy } => {
                let schema = (**schema).clone();
                let state = match self.index.get_stream(name.id)? {
                    Some(mut state) if state.continuity == Continuity::Intact => {
                        state.set_schema(schema);
                        state
                    }
                    lost_state => StreamState::new(name.id, self.start_epoch(name, lost_state)?, schema),
                };
                let kind = if *starts_copy {
                    Kind::SchemaWithCopy
                } else {
                    Kind::Schema
                };
                (state, kind)
            }
            Control::Drop => (self.get_intact_stream(name)?, Kind::Drop),
            Control::Reset => (self.get_intact_stream(name)?, Kind::Reset),
        };
        let mut writer = StreamWriter::new(self.sink, name, state);
        writer.send(kind, None, None, output)?;
        self.changes.streams.push(writer.state);
        Ok(())
    }

    /// Forgets the stream's rows, and returns the new epoch.
    fn start_epoch(&mut self, name: &StreamName, lost_state: Option<StreamState>) -> Result<u64> {
        self.index.remove_rows(name.id)?;
        self.new_streams.push((name.topic.clone(), name.id));
        let min_epoch = lost_state.map_or(0, |state| state.epoch + 1);
        Ok(Timestamp::now().as_millisecond().unsigned_abs().max(min_epoch))
    }

    fn add_page(&mut self, name: &StreamName, output: &mut dyn MessageOutput) -> Result<(), WriteError> {
        let mut writer = StreamWriter::new(self.sink, name, self.get_intact_stream(name)?);
        let index = self.index;
        let mut rows = index.list_rows(name.id, writer.state.last_scanned_key.clone());
        let mut byte_count = 0;
        while byte_count < PAGE_BYTES {
            let Some((key, stored)) = rows.next().transpose()? else {
                writer.state.end_scan();
                break;
            };
            byte_count += key.len() + stored.get_row().bytes().len();
            if writer.state.is_purging {
                self.delete_stored(&mut writer, Kind::Purge, key.to_vec(), &stored, output)?;
            } else if stored.get_schema_version() < writer.state.copy_version {
                self.resend_stored(&mut writer, key.to_vec(), &stored, output)?;
            }
            writer.state.last_scanned_key = Some(key.to_vec());
        }
        self.changes.streams.push(writer.state);
        Ok(())
    }

    fn resend_stored(
        &mut self,
        writer: &mut StreamWriter,
        key: Vec<u8>,
        stored: &StoredRow,
        output: &mut dyn MessageOutput,
    ) -> Result<()> {
        let state = &writer.state;
        let mut scratch = Rows::default();
        let row = state.project(stored.get_schema_version(), stored.get_row(), &mut scratch);
        self.changes
            .rows
            .insert(key, Some(StoredRow::new(state.schema_version, row)));
        writer.send(Kind::Read, Some(row), Some(row), output)
    }

    fn get_intact_stream(&self, name: &StreamName) -> Result<StreamState, WriteError> {
        let state = self.index.get_stream(name.id)?;
        state
            .filter(|state| state.continuity == Continuity::Intact)
            .ok_or(WriteError::StreamLost)
    }

    fn get_row(&self, key: &[u8]) -> Result<Option<StoredRow>> {
        match self.changes.rows.get(key) {
            Some(changed_row) => Ok(changed_row.clone()),
            None => self.index.get_row(key),
        }
    }
}

fn choose_kind(cause: RowCause) -> Kind {
    match cause {
        // The insert that a key change belongs to may have been put off, or set aside.
        RowCause::Log | RowCause::KeyChange => Kind::Log,
        RowCause::Read => Kind::Read,
        RowCause::Sweep => Kind::Sweep,
    }
}
