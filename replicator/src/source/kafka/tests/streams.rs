//! The messages of `sink.type: kafka`.

use std::sync::Arc;

use futures_util::FutureExt;
use serde_json::{Value, json};

use super::fixture::build_settings;
use crate::kafka::protocol::{Kind, Stamp, StreamId};
use crate::model::{Position, Result};
use crate::source::kafka::Settings;
use crate::source::kafka::location::{Location, PartitionId};
use crate::source::kafka::state::SavedState;
use crate::source::kafka::streams::{StampedMessage, Turn, apply_message};
use crate::txn::{ChangeWriter, Event, Record};

struct StreamConsumer {
    settings: Arc<Settings>,
    state: SavedState,
}

fn build_message(epoch: u64, sequence: u64, kind: Kind) -> StampedMessage {
    let name = json!({"database": "shop", "schema": null, "table": "t"});
    let schema = json!({
        "name": name, "lineage": 1, "key": [0], "unique_keys": [],
        "columns": [{"id": 1, "name": "id", "type": "int", "is_instant": false, "fill": "null"}],
        "origin": {
            "pipeline_id": "", "source_address": "", "source_table": name, "next_column_id": 2,
            "former_column_names": [], "keeps_history": false,
        },
    });
    let value = match kind {
        Kind::Sweep | Kind::Purge => json!({"before": {"id": sequence}, "after": null, "op": "d"}),
        _ => json!({"before": null, "after": {"id": sequence}, "op": "c"}),
    };
    StampedMessage {
        stamp: Stamp {
            stream: StreamId(1),
            epoch,
            sequence,
            kind,
            commit_ms: 0,
        },
        timestamp_ms: 0,
        schema_header: (!kind.is_row()).then(|| schema.to_string().into_bytes()),
        key: None,
        value: kind.is_row().then(|| value.to_string().into_bytes()),
    }
}

impl StreamConsumer {
    fn new(option: &str) -> Self {
        Self {
            settings: build_settings(&format!("value.format: debezium-json\n  {option}")),
            state: SavedState::default(),
        }
    }

    /// Applies the message after a restart, and describes what it wrote.
    fn receive(&mut self, message: &StampedMessage) -> Result<String> {
        self.state = SavedState::decode(&self.state.encode())?;
        self.state.streams.apply_settings(&self.settings);
        let (mut writer, mut reader) = ChangeWriter::new(Position::default(), std::env::temp_dir());
        let location = Location {
            partition: &PartitionId::new("topic", 0),
            offset: 0,
        };
        apply_message(message, location, &mut self.state, &self.settings, &mut writer)?;
        writer.commit(location.build_row_span(), 0)?;
        writer.flush().now_or_never().unwrap()?;
        let batch = reader.next().now_or_never().unwrap()?.unwrap();
        Ok(Vec::from_iter(batch.records().filter_map(describe_record)).join(" "))
    }
}

fn describe_record(record: Record) -> Option<String> {
    Some(match record {
        Record::Begin(_) | Record::End => return None,
        Record::Row(_, image, _) => format!("{image:?}"),
        Record::Event(Event::Copy(_, stage)) => format!("{stage:?}"),
        Record::Event(Event::DeleteCause(_, cause)) => format!("By{cause:?}"),
        Record::Event(event) => format!("{event:?}").split('(').next()?.to_owned(),
    })
}

#[test]
fn each_kind_of_message_becomes_its_events() {
    let steps = [
        (Kind::SchemaWithCopy, "Declare Announce Begin(Initial)"),
        (Kind::Read, "Insert"),
        (Kind::CopyEnd, "End"),
        (Kind::Schema, "Declare"),
        (Kind::SchemaWithCopy, "Declare Announce Begin(Repair)"),
        (Kind::Sweep, "BySweep Delete"),
        (Kind::Truncate, "ByTruncate Truncate"),
        (Kind::Purge, "ByTruncate Delete"),
        (Kind::Reset, ""),
        (Kind::Purge, ""),
        (Kind::SchemaWithCopy, "Declare Announce Begin(Replace)"),
        (Kind::Drop, "Drop"),
        (Kind::Purge, ""),
        (Kind::SchemaWithCopy, "Declare Announce Begin(Initial)"),
    ];
    let mut consumer = StreamConsumer::new("");
    for (sequence, (kind, expected)) in (1..).zip(steps) {
        assert_eq!(
            consumer.receive(&build_message(1, sequence, kind)).unwrap(),
            expected,
            "message {sequence}"
        );
    }
    assert_eq!(consumer.state.streams.list_running_copies().len(), 1);
}

#[test]
fn a_new_epoch_replaces_the_rows_and_makes_the_old_one_a_repeat() {
    let mut consumer = StreamConsumer::new("");
    consumer.receive(&build_message(1, 1, Kind::SchemaWithCopy)).unwrap();
    assert_eq!(
        consumer.state.find_turn(&build_message(2, 2, Kind::Read)),
        Turn::AfterGap
    );

    let events = consumer.receive(&build_message(2, 1, Kind::SchemaWithCopy)).unwrap();
    assert_eq!(events, "Declare Announce Begin(Replace)");
    assert_eq!(consumer.receive(&build_message(1, 2, Kind::Log)).unwrap(), "");
}

#[test]
fn a_gap_is_a_stop_unless_accepted() {
    let receive_with_gap = |option| {
        let mut consumer = StreamConsumer::new(option);
        consumer.receive(&build_message(1, 1, Kind::Schema))?;
        consumer.receive(&build_message(1, 3, Kind::Log))
    };

    let error = receive_with_gap("").unwrap_err().to_string();
    assert!(error.contains("number 3 of its table's stream"), "{error}");
    assert_eq!(receive_with_gap("scan.accept: missed-rows").unwrap(), "Insert");
}

#[test]
fn a_start_in_mid_topic_begins_at_the_first_schema() {
    let mut first_of_transaction = build_message(1, 8, Kind::Log);
    first_of_transaction.schema_header = build_message(1, 1, Kind::Schema).schema_header;
    let mut consumer = StreamConsumer::new("");
    assert_eq!(consumer.state.find_turn(&first_of_transaction), Turn::AfterGap);
    consumer.state.is_partial = true;

    assert_eq!(consumer.receive(&build_message(1, 7, Kind::Log)).unwrap(), "");
    assert_eq!(consumer.receive(&first_of_transaction).unwrap(), "Declare Insert");
}

#[test]
fn a_table_that_moves_to_another_stream_is_replaced_by_its_copy() {
    let mut moved_copy = build_message(1, 1, Kind::SchemaWithCopy);
    moved_copy.stamp.stream = StreamId(2);
    moved_copy.timestamp_ms = 5;
    let mut return_without_copy = build_message(1, 3, Kind::Schema);
    return_without_copy.timestamp_ms = 9;
    let mut consumer = StreamConsumer::new("");
    consumer.receive(&build_message(1, 1, Kind::SchemaWithCopy)).unwrap();

    assert_eq!(
        consumer.receive(&moved_copy).unwrap(),
        "Declare Announce Begin(Replace)"
    );
    assert_eq!(consumer.receive(&build_message(1, 2, Kind::Truncate)).unwrap(), "");
    let error = consumer.receive(&return_without_copy).unwrap_err().to_string();
    assert!(error.contains("with no copy of its rows"), "{error}");
}

#[test]
fn tables_of_one_name_from_two_servers_are_a_stop() {
    let mut consumer = StreamConsumer::new("");
    let mut message = build_message(1, 1, Kind::SchemaWithCopy);
    consumer.receive(&message).unwrap();
    let mut schema: Value = serde_json::from_slice(&message.schema_header.unwrap()).unwrap();
    schema["origin"]["source_address"] = "other".into();
    message.schema_header = Some(schema.to_string().into_bytes());
    message.stamp.stream = StreamId(2);

    let error = consumer.receive(&message).unwrap_err().to_string();
    assert!(error.contains("another source's table of this name"), "{error}");
}
