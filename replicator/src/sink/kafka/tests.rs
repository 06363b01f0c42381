//! The index and the messages agree, whatever is lost between a commit and the index's update.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use proptest::prelude::*;
use serde_json::Value;
use tempfile::TempDir;
use xxhash_rust::xxh3::xxh3_64;

use super::catch_up::{CatchUp, SentMessage, TopicHistory, VisitMessage};
use super::index::Index;
use super::label::Label;
use super::lookup::find_rows;
use super::stream::{Continuity, StreamState};
use super::stream_writer::{Message, MessageOutput};
use super::transaction::{Transaction, Write};
use crate::config::Pipeline;
use crate::kafka::protocol::{LABEL_HEADER, SCHEMA_HEADER, STAMP_HEADER, Stamp, StreamOrigin, StreamSchema};
use crate::model::testing::{cells, rows, schema};
use crate::model::{ColumnType, Fill, PipelineId, Result, Rows, TableSchema};
use crate::sink::DorisTable;
use crate::sink::changelog::{
    Control, CopyNeed, EntryEncoder, Operation, RowCause, SchemaChange, StreamLookup, StreamName,
};

const PIPELINE: &str = r"
source: {type: mysql, hostname: source, username: cdc, tables: 'shop.\.*'}
sink: {type: kafka, properties.bootstrap.servers: 'kafka:9092', partition.strategy: hash-by-key}
";
const PARTITION_COUNT: usize = 3;

/// `None` is a commit marker.
#[derive(Default)]
struct MemoryTopic([Vec<Option<SentMessage>>; PARTITION_COUNT]);

impl MessageOutput for MemoryTopic {
    fn send(&mut self, message: Message) -> Result<()> {
        let find_header = |name| Some(message.headers.iter().find(|(key, _)| *key == name)?.1);
        let hashed_partition = xxh3_64(message.key) as usize % PARTITION_COUNT;
        let partition = message.partition.map_or(hashed_partition, |index| index as usize);
        self.0[partition].push(Some(SentMessage {
            stamp: Stamp::parse(find_header(STAMP_HEADER).unwrap()).unwrap(),
            schema: find_header(SCHEMA_HEADER).map(|header| StreamSchema::parse(header).unwrap()),
            label: find_header(LABEL_HEADER).map(|header| Label::parse(str::from_utf8(header).unwrap()).unwrap()),
            value: String::from_utf8(message.value.unwrap_or_default().to_vec()).unwrap(),
        }));
        Ok(())
    }
}

impl TopicHistory for MemoryTopic {
    fn read(&self, _topic: &str, ranges: &[Range<i64>], visit: &mut VisitMessage) -> Result<()> {
        for (messages, range) in self.0.iter().zip(ranges) {
            let unread = &messages[range.start as usize..range.end as usize];
            unread.iter().flatten().cloned().try_for_each(&mut *visit)?;
        }
        Ok(())
    }
}

struct Fixture {
    pipeline: Pipeline,
    name: Arc<StreamName>,
    table: TableSchema,
    topic: MemoryTopic,
    index: Index,
    directory: TempDir,
    /// The process dies after the next commit, before the index is updated.
    crashes_after_commit: bool,
}

impl Fixture {
    fn new() -> Self {
        let pipeline = Pipeline::parse(PIPELINE, Path::new("pipeline.yaml"), &|_| None).unwrap();
        let table = schema(&[(1, "id", ColumnType::Int), (2, "v", ColumnType::Int)]);
        let target = DorisTable {
            database: "shop".into(),
            table: "t".into(),
        };
        let directory = TempDir::new().unwrap();
        let mut fixture = Self {
            name: Arc::new(StreamName::new(&pipeline, &table.name, &target)),
            pipeline,
            table: table.clone(),
            topic: MemoryTopic::default(),
            index: Index::open(directory.path()).unwrap(),
            directory,
            crashes_after_commit: false,
        };
        fixture.follow_schema(table);
        fixture
    }

    fn get_stream(&self) -> StreamState {
        self.index.get_stream(self.name.id).unwrap().unwrap()
    }

    fn follow_schema(&mut self, table: TableSchema) {
        let stream = self.index.get_stream(self.name.id).unwrap();
        let origin = StreamOrigin {
            pipeline_id: String::new(),
            source_address: String::new(),
            source_table: table.name.clone(),
            next_column_id: 0,
            former_column_names: Default::default(),
            keeps_history: false,
        };
        let change = SchemaChange {
            published: stream.as_ref().map(|stream| &stream.schema),
            is_dropped: false,
            baseline: Some(&self.table),
            new: &table,
            holds_instants: &|_| false,
        };
        let plan = change.plan(table.name.clone(), origin);
        let record = Control::Schema {
            schema: Box::new(plan.schema),
            starts_copy: plan.copy_need != CopyNeed::None,
        };
        self.commit(&Write::Control(self.name.clone(), record));
        self.table = table;
    }

    fn load(&mut self, entries: &[(Operation, &str)]) {
        let encoder = EntryEncoder::new(self.name.id, &self.get_stream().describe().unwrap());
        let mut body = Vec::new();
        for (operation, row) in entries {
            encoder.write(*operation, 0, &cells(row), &mut body);
        }
        self.commit(&Write::Load {
            body: body.into(),
            label: Label::generate(PipelineId(1), 1),
            streams: vec![self.name.clone()],
        });
    }

    fn commit(&mut self, write: &Write) {
        let mut transaction = Transaction::new(self.pipeline.sink.get_kafka().unwrap(), &self.index);
        transaction.add(write, &mut self.topic).unwrap();
        let mut next_offsets = vec![0; PARTITION_COUNT];
        for (messages, next_offset) in self.topic.0.iter_mut().zip(&mut next_offsets) {
            if messages.last().is_some_and(Option::is_some) {
                *next_offset = messages.len() as i64;
                messages.push(None);
            }
        }
        if std::mem::take(&mut self.crashes_after_commit) {
            return self.catch_up(0);
        }
        let next_offsets = HashMap::from([(self.name.topic.clone(), next_offsets)]);
        transaction.finish(next_offsets).unwrap();
    }

    fn catch_up(&self, first_retained_offset: i64) {
        let end_offsets = self.topic.0.iter().map(|messages| messages.len() as i64);
        let retained = Vec::from_iter(end_offsets.map(|end| first_retained_offset.min(end)..end));
        let catch_up = CatchUp {
            index: &self.index,
            history: &self.topic,
            cluster_id: None,
            is_own_stream: &|_, _| true,
        };
        catch_up.run(&self.name.topic, &retained).unwrap();
    }

    fn lose_index(&mut self) {
        let directory = TempDir::new().unwrap();
        self.index = Index::open(directory.path()).unwrap();
        self.directory = directory;
    }

    fn look_up(&self, matched: Option<(usize, &str)>, after: Option<&str>, limit: usize) -> Rows {
        let lookup = StreamLookup {
            stream: self.name.id,
            returned_columns: vec![0],
            matched_columns: matched.iter().map(|(column, _)| Some(*column)).collect(),
            values: rows(matched.map(|(_, value)| value).as_slice()),
            after: after.map(|key| rows(&[key]).iter().next().unwrap().bytes().to_vec()),
            limit,
        };
        find_rows(&self.index, &lookup).unwrap()
    }

    /// The value of `v` by `id`, as a consumer has it. Each `before` must be the last `after`.
    fn consume_topic(&self) -> BTreeMap<i64, i64> {
        let mut messages = Vec::from_iter(self.topic.0.iter().flatten().flatten());
        messages.sort_by_key(|message| message.stamp.sequence);
        let mut table = BTreeMap::new();
        for (sequence, message) in (1..).zip(messages) {
            assert_eq!(message.stamp.sequence, sequence);
            let value: Value = serde_json::from_str(&message.value).unwrap_or_default();
            let get_row = |member| value[member]["id"].as_i64().zip(value[member]["v"].as_i64());
            if let Some((id, v)) = get_row("before") {
                assert_eq!(table.remove(&id), Some(v));
            }
            if let Some((id, v)) = get_row("after") {
                assert_eq!(table.insert(id, v), None);
            }
        }
        table
    }
}

#[derive(Debug, Clone)]
enum Step {
    Upsert(RowCause, i64, i64),
    Delete(i64),
    Truncate,
    AddColumn,
    Resend,
    CrashAfterCommit,
    LoseIndex,
}

fn generate_step() -> impl Strategy<Value = Step> {
    let cause = prop_oneof![Just(RowCause::Log), Just(RowCause::Read)];
    prop_oneof![
        20 => (cause, 0..8i64, 0..3i64).prop_map(|(cause, id, v)| Step::Upsert(cause, id, v)),
        6 => (0..8i64).prop_map(Step::Delete),
        1 => Just(Step::Truncate),
        2 => Just(Step::AddColumn),
        2 => Just(Step::Resend),
        6 => Just(Step::CrashAfterCommit),
        1 => Just(Step::LoseIndex),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 8, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_consumer_and_the_index_end_with_the_sources_rows(steps in prop::collection::vec(generate_step(), 80)) {
        let mut fixture = Fixture::new();
        let mut expected = BTreeMap::new();
        for step in steps {
            let padding = ",0".repeat(fixture.table.columns.len() - 2);
            match step {
                Step::Upsert(cause, id, v) => {
                    fixture.load(&[(Operation::Upsert(cause), &format!("{id},{v}{padding}"))]);
                    expected.insert(id, v);
                }
                Step::Delete(id) => {
                    fixture.load(&[(Operation::Delete(RowCause::Log), &format!("{id},?{padding}"))]);
                    expected.remove(&id);
                }
                Step::Truncate => {
                    fixture.load(&[(Operation::Truncate, "")]);
                    fixture.commit(&Write::Page(fixture.name.clone()));
                    expected.clear();
                }
                Step::AddColumn => {
                    let mut table = fixture.table.clone();
                    let id = table.columns.len() as u32 + 1;
                    table.columns.extend(schema(&[(id, &format!("c{id}"), ColumnType::Int)]).columns);
                    table.columns.last_mut().unwrap().fill = Fill::Constant("0".into());
                    fixture.follow_schema(table);
                }
                Step::Resend => fixture.commit(&Write::Page(fixture.name.clone())),
                Step::CrashAfterCommit => fixture.crashes_after_commit = true,
                Step::LoseIndex => {
                    fixture.lose_index();
                    fixture.catch_up(0);
                }
            }
        }

        let keys = Vec::from_iter(expected.keys().map(i64::to_string));
        prop_assert_eq!(fixture.look_up(None, None, 100), rows(&Vec::from_iter(keys.iter().map(String::as_str))));
        prop_assert_eq!(fixture.consume_topic(), expected);
    }
}

#[test]
fn a_lookup_pages_through_matching_rows_and_sees_the_default_of_an_added_column() {
    let mut fixture = Fixture::new();
    fixture.load(&["1,7", "2,8", "3,7", "10,7"].map(|row| (Operation::Upsert(RowCause::Log), row)));
    let decimal = ColumnType::Decimal { precision: 5, scale: 2 };
    let mut table = schema(&[(1, "id", ColumnType::Int), (3, "w", decimal), (2, "v", ColumnType::Int)]);
    table.columns[1].fill = Fill::Constant("1.50".into());
    fixture.follow_schema(table);

    assert_eq!(fixture.look_up(Some((2, "7")), None, 2), rows(&["1", "3"]));
    assert_eq!(fixture.look_up(Some((2, "7")), Some("3"), 2), rows(&["10"]));
    assert_eq!(fixture.look_up(Some((1, "1.5")), Some("2"), 9), rows(&["3", "10"]));
}

#[test]
fn expired_messages_break_a_stream_only_if_the_index_lacks_them() {
    let mut fixture = Fixture::new();
    for row in ["1,1", "1,2", "2,1", "3,1"] {
        fixture.load(&[(Operation::Upsert(RowCause::Log), row)]);
    }

    fixture.catch_up(i64::MAX);
    assert_eq!(fixture.get_stream().continuity, Continuity::Intact);
    fixture.lose_index();
    fixture.catch_up(1);
    assert_eq!(fixture.get_stream().continuity, Continuity::Broken);
}
