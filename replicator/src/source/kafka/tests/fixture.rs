//! A consumer of partitions in memory, and the table that its output makes.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::path::Path;
use std::sync::Arc;

use futures_util::FutureExt;
use serde_json::{Value, json};

use crate::config::{Engine, Pipeline};
use crate::model::{Cell, Position, Result, TableSchema};
use crate::source::kafka::Settings;
use crate::source::kafka::change::Decoded;
use crate::source::kafka::format::{Decoder, RawMessage};
use crate::source::kafka::history::History;
use crate::source::kafka::location::{Location, PartitionId};
use crate::source::kafka::processor::{MessageContext, Processor};
use crate::source::kafka::state::SavedState;
use crate::status::Status;
use crate::txn::{ChangeReader, ChangeWriter, Event, Image, Record};

pub const DEBEZIUM: &str = "value.format: debezium-json
  schema.columns.shop.t: id INT PRIMARY KEY, v INT, w INT DEFAULT 5, made DATETIME DEFAULT now()";

/// `options` are further lines of the `source` block.
pub fn build_settings(options: &str) -> Arc<Settings> {
    let text = format!(
        "source:
  type: kafka
  properties.bootstrap.servers: 127.0.0.1:1
  properties.group.id: group
  topic: topic
  {options}
sink: {{type: doris, fenodes: '127.0.0.1:1', username: root}}"
    );
    let pipeline = Pipeline::parse(&text, Path::new("pipeline.yaml"), &|_| None).unwrap();
    let Engine::Kafka(kafka) = pipeline.source.engine.clone() else {
        panic!("the source is not Kafka")
    };
    Arc::new(Settings { pipeline, kafka })
}

/// A MariaDB change of `shop.t` at the binlog offset `position`.
pub fn build_event(op: &str, position: u64, before: Value, after: Value) -> Value {
    let source = json!({
        "name": "connector", "db": "shop", "table": "t", "ts_ms": position,
        "server_id": 1, "gtid": format!("0-1-{position}"), "file": "binlog.000001", "pos": position + 4,
    });
    json!({"before": before, "after": after, "source": source, "op": op})
}

/// A streamed message of the schema change topic.
pub fn build_statement(position: u64, sql: &str) -> Value {
    let source = build_event("c", position, Value::Null, Value::Null)["source"].take();
    json!({"source": source, "databaseName": "shop", "ddl": sql})
}

pub struct Topic {
    decoder: Decoder,
    pub partitions: BTreeMap<i32, Vec<Vec<u8>>>,
    /// Retention has removed the offsets below this.
    pub first_offset: i64,
    pub scan_count: usize,
}

impl Topic {
    fn decode(&mut self, partition: i32, offset: i64) -> Option<Decoded> {
        let message = RawMessage {
            value: Some(&self.partitions[&partition][offset as usize]),
            ..RawMessage::default()
        };
        self.decoder.decode(message).unwrap()
    }
}

impl History for Topic {
    async fn scan(
        &mut self,
        partition: &PartitionId,
        offsets: Range<i64>,
        visit: &mut (dyn FnMut(Decoded) -> ControlFlow<()> + Send),
    ) -> Result<i64> {
        self.scan_count += 1;
        let retained = offsets.start.max(self.first_offset)..offsets.end;
        _ = retained
            .filter_map(|offset| self.decode(partition.index, offset))
            .try_for_each(visit);
        Ok(self.first_offset)
    }
}

pub struct Consumer {
    pub topic: Topic,
    pub status: Arc<Status>,
    /// The cells after the key, by key.
    pub rows: BTreeMap<String, String>,
    pub schema: Option<Arc<TableSchema>>,
    state: SavedState,
    processor: Processor,
    writer: ChangeWriter,
    reader: ChangeReader,
}

impl Consumer {
    pub fn new(options: &str) -> Self {
        let settings = build_settings(options);
        let status = Arc::new(Status::default());
        let (writer, reader) = ChangeWriter::new(Position::default(), std::env::temp_dir());
        Self {
            processor: Processor::new(settings.clone(), status.clone()),
            topic: Topic {
                decoder: Decoder::new(settings),
                partitions: BTreeMap::new(),
                first_offset: 0,
                scan_count: 0,
            },
            status,
            rows: BTreeMap::new(),
            schema: None,
            state: SavedState::default(),
            writer,
            reader,
        }
    }

    pub fn restart(&mut self) {
        self.state = SavedState::decode(&self.state.encode()).unwrap();
    }

    pub fn receive(&mut self, partition: i32, message: &Value) {
        self.try_receive(partition, message).unwrap();
    }

    #[track_caller]
    pub fn assert_stops(&mut self, partition: i32, message: &Value, expected: &str) {
        let error = self.try_receive(partition, message).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
        assert!(
            error.contains(&format!("topic topic, partition {partition}, offset ")),
            "{error}"
        );
    }

    pub fn format_columns(&self) -> String {
        let columns = &self.schema.as_ref().unwrap().columns;
        Vec::from_iter(columns.iter().map(|column| column.name.as_str())).join(" ")
    }

    pub fn format_rows(&self) -> String {
        Vec::from_iter(self.rows.iter().map(|(key, cells)| format!("{key}={cells}"))).join(" ")
    }

    fn try_receive(&mut self, partition: i32, message: &Value) -> Result<()> {
        let messages = self.topic.partitions.entry(partition).or_default();
        let location = Location {
            partition: &PartitionId::new("topic", partition),
            offset: messages.len() as i64,
        };
        messages.push(message.to_string().into_bytes());
        let Some(decoded) = self.topic.decode(partition, location.offset) else {
            return Ok(());
        };
        let context = MessageContext {
            state: &mut self.state,
            location,
            history: &mut self.topic,
            writer: &mut self.writer,
        };
        self.processor.process(decoded, context).now_or_never().unwrap()?;
        self.writer.flush().now_or_never().unwrap()?;
        let batch = self.reader.next().now_or_never().unwrap()?.unwrap();
        batch.records().for_each(|record| self.apply(record));
        Ok(())
    }

    fn apply(&mut self, record: Record) {
        match record {
            Record::Row(_, image, row) => {
                let mut cells = row.cells().map(|cell| match cell {
                    Cell::Value(text) => String::from_utf8_lossy(text).into_owned(),
                    other => format!("{other:?}"),
                });
                let key = cells.next().unwrap();
                match image {
                    Image::Delete | Image::Before => self.rows.remove(&key),
                    Image::Insert | Image::After => self.rows.insert(key, Vec::from_iter(cells).join(",")),
                };
            }
            Record::Event(Event::Truncate(_) | Event::Drop(_)) => self.rows.clear(),
            Record::Event(Event::Declare(_, schema)) => self.schema = Some(schema),
            _ => {}
        }
    }
}
