//! Numbering and formatting the messages of one stream within one transaction.

use super::format::MessageFormatter;
use super::label::Label;
use super::stream::StreamState;
use crate::config::{KafkaSink, PartitionStrategy};
use crate::kafka::protocol::{Kind, LABEL_HEADER, SCHEMA_HEADER, STAMP_HEADER, Stamp};
use crate::model::{Result, Row};
use crate::sink::changelog::StreamName;

pub struct Message<'a> {
    pub topic: &'a str,
    /// `None` leaves it to the key's hash.
    pub partition: Option<i32>,
    pub key: &'a [u8],
    pub value: Option<&'a [u8]>,
    pub headers: &'a [(&'a str, &'a [u8])],
    /// The index of the load's entry that it stands for.
    pub entry_index: usize,
}

pub trait MessageOutput {
    fn send(&mut self, message: Message) -> Result<()>;
}

pub struct StreamWriter<'a> {
    sink: &'a KafkaSink,
    name: &'a StreamName,
    pub state: StreamState,
    formatter: MessageFormatter,
    has_sent_schema: bool,
    pub unsent_label: Option<Label>,
    pub commit_ms: i64,
    pub entry_index: usize,
    /// Holds the stamp, the key and the value of the current message.
    buffer: Vec<u8>,
}

impl<'a> StreamWriter<'a> {
    pub fn new(sink: &'a KafkaSink, name: &'a StreamName, state: StreamState) -> Self {
        Self {
            sink,
            name,
            formatter: MessageFormatter::new(sink, name, &state.schema),
            state,
            has_sent_schema: false,
            unsent_label: None,
            commit_ms: 0,
            entry_index: 0,
            buffer: Vec::new(),
        }
    }

    pub fn send(
        &mut self,
        kind: Kind,
        before: Option<Row>,
        after: Option<Row>,
        output: &mut dyn MessageOutput,
    ) -> Result<()> {
        self.state.advance(kind);
        let stamp = Stamp {
            stream: self.state.id,
            epoch: self.state.epoch,
            sequence: self.state.sequence,
            kind,
            commit_ms: self.commit_ms,
        };
        self.buffer.clear();
        stamp.write(&mut self.buffer);
        let key_start = self.buffer.len();
        self.formatter.write_key(after.or(before), &mut self.buffer);
        let value_start = self.buffer.len();
        if kind.is_row() {
            self.formatter.write_value(before, after, &mut self.buffer);
        }

        let needs_schema = !self.has_sent_schema || !kind.is_row();
        let schema = needs_schema.then(|| self.state.schema.format_header());
        self.has_sent_schema = true;
        let label = self.unsent_label.take();
        self.state.last_label = label.or(self.state.last_label);
        let label = label.map(|label| label.to_string());
        let mut headers = vec![(STAMP_HEADER, &self.buffer[..key_start])];
        headers.extend(schema.as_deref().map(|schema| (SCHEMA_HEADER, schema)));
        headers.extend(label.as_deref().map(|label| (LABEL_HEADER, label.as_bytes())));
        headers.extend(self.list_file_headers());

        let is_hashed = kind.is_row() && self.sink.partition_strategy == PartitionStrategy::HashByKey;
        output.send(Message {
            topic: &self.name.topic,
            partition: (!is_hashed).then_some(0),
            key: &self.buffer[key_start..value_start],
            value: kind.is_row().then(|| &self.buffer[value_start..]),
            headers: &headers,
            entry_index: self.entry_index,
        })
    }

    /// The headers that the pipeline file asks for.
    fn list_file_headers(&self) -> impl Iterator<Item = (&'a str, &'a [u8])> + use<'a> {
        let sink = self.sink;
        let table_id = &self.name.table_id;
        let table_headers = [
            ("namespace", table_id.namespace.as_deref().unwrap_or_default()),
            ("schemaName", table_id.schema_name.as_str()),
            ("tableName", table_id.table_name.as_str()),
        ];
        let custom_headers = sink.custom_headers.iter();
        table_headers
            .into_iter()
            .filter(|_| sink.adds_table_headers)
            .chain(custom_headers.map(|(name, value)| (name.as_str(), value.as_str())))
            .map(|(name, value)| (name, value.as_bytes()))
    }
}
