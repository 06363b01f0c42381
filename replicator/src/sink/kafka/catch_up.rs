//! Bringing the index up to date with a topic, by applying the committed messages that it lacks.
//!
//! After a crash those are the last transaction's. After the loss of the state directory they are all of them.

use std::ops::Range;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::index::{Index, IndexChanges, StoredRow, TopicState};
use super::label::Label;
use super::stream::{Continuity, StreamState};
use crate::kafka::protocol::{Kind, RowDecoder, Stamp, StreamId, StreamSchema};
use crate::model::Result;

const MAX_BATCH_BYTES: usize = 4 << 20;
/// A transaction's commit marker takes the offset after its last message.
const MARKER_OFFSET_COUNT: i64 = 1;

/// A message of any stream, as it was read from the topic.
#[derive(Clone, Serialize, Deserialize)]
pub struct SentMessage {
    pub stamp: Stamp,
    pub schema: Option<StreamSchema>,
    pub label: Option<Label>,
    pub value: String,
}

pub type VisitMessage<'a> = dyn FnMut(SentMessage) -> Result<()> + 'a;

pub trait TopicHistory {
    /// Visits the committed messages in one range of offsets for each partition, in any order.
    fn read(&self, topic: &str, ranges: &[Range<i64>], visit: &mut VisitMessage) -> Result<()>;
}

pub struct CatchUp<'a> {
    pub index: &'a Index,
    pub history: &'a dyn TopicHistory,
    pub cluster_id: Option<&'a str>,
    /// Whether this pipeline may write to a stream. Other pipelines may share its topics.
    pub is_own_stream: &'a dyn Fn(StreamId, &StreamSchema) -> bool,
}

impl CatchUp<'_> {
    /// `retained` has the offsets of each partition. No transaction may be open within them.
    pub fn run(&self, topic: &str, retained: &[Range<i64>]) -> Result<()> {
        let mut state = self.index.get_topic(topic)?;
        let is_cut_short =
            |(partition, offset): (usize, &i64)| retained.get(partition).map_or(0, |range| range.end) < *offset;
        let has_other_cluster = state.cluster_id.is_some() && state.cluster_id.as_deref() != self.cluster_id;
        if has_other_cluster || state.next_offsets.iter().enumerate().any(is_cut_short) {
            state = self.index.replace_streams(topic)?;
        }
        state.cluster_id = self.cluster_id.map(str::to_owned);
        state.next_offsets.resize(retained.len(), 0);
        let mut unread = Vec::new();
        for (range, next_offset) in retained.iter().zip(&state.next_offsets) {
            if range.start > next_offset + MARKER_OFFSET_COUNT {
                self.index.break_streams(topic)?;
            }
            let has_only_marker = range.end <= next_offset + MARKER_OFFSET_COUNT;
            let start = if has_only_marker {
                range.end
            } else {
                range.start.max(*next_offset)
            };
            unread.push(start..range.end);
        }
        if unread.iter().any(|range| !range.is_empty()) {
            self.replay(topic, &unread, &mut state)?;
        }
        state.next_offsets = retained.iter().map(|range| range.end).collect();
        self.index.commit(IndexChanges {
            topics: vec![(topic.to_owned(), state)],
            ..IndexChanges::default()
        })
    }

    /// The messages go through the spool, which puts those of all partitions in order with bounded memory.
    fn replay(&self, topic: &str, unread: &[Range<i64>], topic_state: &mut TopicState) -> Result<()> {
        let offset_count: i64 = unread.iter().map(|range| range.end - range.start).sum();
        tracing::info!("reading {offset_count} offsets of topic {topic}, to learn which rows it has been sent");
        self.index.clear_spool()?;
        self.history.read(topic, unread, &mut |message| {
            let stamp = message.stamp;
            let key = [stamp.stream.0, stamp.epoch, stamp.sequence].map(u64::to_be_bytes);
            self.index.add_to_spool(key.concat(), &message)
        })?;
        let mut messages = self.index.list_spooled::<SentMessage>().peekable();
        while let Some(first) = messages.next().transpose()? {
            let id = first.stamp.stream;
            let mut replay = StreamReplay {
                catch_up: self,
                topic,
                topic_state,
                state: self.index.get_stream(id)?,
                decoder: None,
                changes: IndexChanges::default(),
                byte_count: 0,
            };
            replay.apply(first)?;
            let is_same_stream = |next: &Result<SentMessage>| next.as_ref().is_ok_and(|next| next.stamp.stream == id);
            while let Some(message) = messages.next_if(is_same_stream) {
                replay.apply(message?)?;
            }
            replay.commit()?;
        }
        drop(messages);
        self.index.clear_spool()
    }
}

struct StreamReplay<'a> {
    catch_up: &'a CatchUp<'a>,
    topic: &'a str,
    topic_state: &'a mut TopicState,
    state: Option<StreamState>,
    decoder: Option<RowDecoder>,
    changes: IndexChanges,
    byte_count: usize,
}

impl StreamReplay<'_> {
    fn apply(&mut self, message: SentMessage) -> Result<()> {
        let stamp = message.stamp;
        let last = self.state.as_ref().map(|state| (state.epoch, state.sequence));
        if Some((stamp.epoch, stamp.sequence)) <= last {
            return Ok(());
        }
        if last.is_none_or(|(epoch, _)| epoch != stamp.epoch) {
            self.start_epoch(&message)?;
        }
        let Some(state) = &mut self.state else {
            return Ok(());
        };
        state.last_label = message.label.or(state.last_label);
        let is_next = stamp.epoch == state.epoch && stamp.sequence == state.sequence + 1;
        if state.continuity == Continuity::Intact && is_next {
            self.apply_next(message);
        } else {
            state.continuity = Continuity::Broken;
            state.epoch = stamp.epoch;
            state.sequence = stamp.sequence;
        }
        if self.byte_count >= MAX_BATCH_BYTES {
            self.commit()?;
        }
        Ok(())
    }

    /// Does nothing if the message has no schema, or if the stream is another pipeline's.
    fn start_epoch(&mut self, message: &SentMessage) -> Result<()> {
        let id = message.stamp.stream;
        let is_own = |schema: &&StreamSchema| self.state.is_some() || (self.catch_up.is_own_stream)(id, schema);
        let Some(schema) = message.schema.as_ref().filter(is_own) else {
            return Ok(());
        };
        if let Some(state) = &mut self.state {
            state.continuity = Continuity::Broken;
        }
        self.commit()?;
        self.catch_up.index.remove_rows(id)?;
        self.topic_state.streams.insert(id);
        self.state = Some(StreamState::new(id, message.stamp.epoch, schema.clone()));
        Ok(())
    }

    fn apply_next(&mut self, message: SentMessage) {
        let state = self.state.as_mut().expect("a stream with a next message has a state");
        let kind = message.stamp.kind;
        if let (Kind::Schema | Kind::SchemaWithCopy, Some(schema)) = (kind, message.schema) {
            state.set_schema(schema);
            self.decoder = None;
        }
        state.advance(kind);
        if !kind.is_row() {
            return;
        }
        let decoder = self
            .decoder
            .get_or_insert_with(|| RowDecoder::new(&state.schema, TimeZone::UTC));
        let Ok(images) = decoder.decode(message.value.as_bytes()) else {
            state.continuity = Continuity::Broken;
            return;
        };
        self.byte_count += message.value.len();
        let is_delete = images.after.is_none();
        for row in images.after.or(images.before).iter().flat_map(|rows| rows.iter()) {
            let stored = (!is_delete).then(|| StoredRow::new(state.schema_version, row));
            self.changes.rows.insert(state.build_row_key(row), stored);
        }
    }

    fn commit(&mut self) -> Result<()> {
        let Some(state) = &self.state else {
            return Ok(());
        };
        let mut changes = std::mem::take(&mut self.changes);
        changes.streams.push(state.clone());
        changes.topics.push((self.topic.to_owned(), self.topic_state.clone()));
        self.byte_count = 0;
        self.catch_up.index.commit(changes)
    }
}
