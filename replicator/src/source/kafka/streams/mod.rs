//! Messages that `sink.type: kafka` has written. Their [headers](crate::kafka::protocol) give an exact order and exact
//! schemas, so nothing is inferred. No I/O.

mod claim;
mod sequence;
mod table_stream;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::claim::{Claim, claim_table};
pub use self::sequence::Turn;
use self::table_stream::TableStream;
use super::Settings;
use super::format::{DecodeError, RawMessage};
use super::location::Location;
use super::rejected::RejectedMessage;
use super::state::SavedState;
use crate::kafka::protocol::{ProtocolError, Stamp, StreamId, StreamSchema};
use crate::model::{Error, Result, TableName, TableSchema};
use crate::source::ChangeWriter;

/// A message whose value can be decoded only in its turn, with the schema that its stream has then.
pub struct StampedMessage {
    pub stamp: Stamp,
    pub timestamp_ms: i64,
    pub schema_header: Option<Vec<u8>>,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Streams(BTreeMap<StreamId, StreamState>);

#[derive(Debug, Serialize, Deserialize)]
struct StreamState {
    topic: Arc<str>,
    epoch: u64,
    last_sequence: u64,
    last_timestamp_ms: i64,
    /// `None` until a message has had a schema, and while another stream writes the table.
    table: Option<TableStream>,
}

/// What became of a message.
pub enum Outcome {
    Applied,
    Repeated,
    Rejected(Box<RejectedMessage>),
}

impl StampedMessage {
    pub fn count_bytes(&self) -> usize {
        [&self.schema_header, &self.key, &self.value]
            .into_iter()
            .flatten()
            .map(Vec::len)
            .sum()
    }

    fn reject(&self, error: DecodeError) -> Outcome {
        let message = RawMessage {
            key: self.key.as_deref(),
            value: self.value.as_deref(),
            has_new_key: false,
        };
        Outcome::Rejected(Box::new(RejectedMessage::new(message, error)))
    }
}

impl From<ProtocolError> for DecodeError {
    fn from(error: ProtocolError) -> Self {
        Self {
            cause: error.0,
            remedy: None,
        }
    }
}

impl Streams {
    /// The topic and the schema of each table that is declared.
    pub fn list_tables(&self) -> impl Iterator<Item = (&Arc<str>, &Arc<TableSchema>)> {
        self.0
            .values()
            .filter_map(|stream| Some((&stream.topic, stream.table.as_ref()?.get_declared_schema()?)))
    }

    pub fn list_running_copies(&self) -> Vec<TableName> {
        let tables = self.0.values().filter_map(|stream| stream.table.as_ref());
        let copied = tables
            .filter(|table| table.is_copying())
            .filter_map(TableStream::get_declared_schema);
        copied.map(|schema| schema.name.clone()).collect()
    }

    /// To be called at each start, since the options may have changed. Returns the tables that are no longer selected.
    pub fn apply_settings(&mut self, settings: &Settings) -> Vec<TableName> {
        let tables = self.0.values_mut().filter_map(|stream| stream.table.as_mut());
        tables.filter_map(|table| table.apply_settings(settings)).collect()
    }
}

/// Writes one message, except for its last commit.
pub fn apply_message(
    message: &StampedMessage,
    location: Location,
    state: &mut SavedState,
    settings: &Settings,
    writer: &mut ChangeWriter,
) -> Result<Outcome> {
    let stamp = &message.stamp;
    match state.find_turn(message) {
        Turn::Repeat => return Ok(Outcome::Repeated),
        Turn::AfterGap => {
            let sequence = stamp.sequence;
            settings.report_loss(&format!(
                "the message at {location} is number {sequence} of its table's stream, and no partition has the one before"
            ))?;
        }
        Turn::Next | Turn::First { .. } => {}
    }
    let stream = state.streams.0.entry(stamp.stream).or_insert_with(|| StreamState {
        topic: location.partition.topic.clone(),
        epoch: stamp.epoch,
        last_sequence: 0,
        last_timestamp_ms: 0,
        table: None,
    });
    let is_new_epoch = stream.epoch != stamp.epoch;
    stream.epoch = stamp.epoch;
    stream.last_sequence = stamp.sequence;
    stream.last_timestamp_ms = message.timestamp_ms;
    if let Some(table) = stream.table.as_mut().filter(|_| is_new_epoch) {
        table.forget_rows();
    }
    let needs_schema = !stamp.kind.is_row() || stream.table.is_none();
    if let Some(header) = message.schema_header.as_deref().filter(|_| needs_schema) {
        adopt_schema(header, message, location, state, settings)?;
    }
    // After a start in mid-topic, a stream begins with its first whole Kafka transaction.
    let Some(table) = state
        .streams
        .0
        .get_mut(&stamp.stream)
        .and_then(|stream| stream.table.as_mut())
    else {
        return Ok(Outcome::Applied);
    };
    table.write(message, location, settings, writer)
}

fn adopt_schema(
    header: &[u8],
    message: &StampedMessage,
    location: Location,
    state: &mut SavedState,
    settings: &Settings,
) -> Result<()> {
    let schema = StreamSchema::parse(header).map_err(|error| {
        let remedy = "read the topic with the release that wrote it";
        Error::stop(format_args!("cannot apply the message at {location}: {error}"), remedy)
    })?;
    let mut claim = Claim::Uncontested;
    if settings.is_selected(&schema.name) {
        claim = claim_table(&schema, message, location, state, settings)?;
    } else {
        state.skipped_tables.insert(schema.name.clone());
    }
    if claim == Claim::Superseded {
        return Ok(());
    }
    let stream = state
        .streams
        .0
        .get_mut(&message.stamp.stream)
        .expect("the caller has added the stream");
    let table = match &mut stream.table {
        Some(table) => {
            table.set_schema(schema, settings);
            table
        }
        empty @ None => empty.insert(TableStream::new(schema, settings)),
    };
    if claim == Claim::TakenOver {
        table.forget_rows();
    }
    Ok(())
}
