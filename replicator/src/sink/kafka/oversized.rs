//! A row whose message the broker rejects for its size.

use serde_json::{Map, Value, json};

use super::producer::OversizedMessage;
use super::stream::StreamState;
use crate::model::{CauseKind, Cell, Error, Row};
use crate::sink::changelog::{Entry, Operation};

const REMEDIATION: &str = "raise the topic's `max.message.bytes` and start again";

/// The stop for a message of `topic` that stands for no entry of a load.
pub fn describe_oversized_message(topic: &str, message: OversizedMessage) -> Error {
    Error::stop(format_args!("Kafka: {}", format_reason(topic, message)), REMEDIATION)
}

pub struct OversizedRow<'a> {
    pub topic: &'a str,
    pub stream: &'a StreamState,
    pub entry: Entry<'a>,
    pub message: OversizedMessage,
}

impl OversizedRow<'_> {
    /// A delete must arrive.
    pub fn can_be_set_aside(&self) -> bool {
        matches!(self.entry.operation, Operation::Upsert(_))
    }

    pub fn build_dead_letter(&self) -> Value {
        let columns = &self.stream.schema.columns;
        let cells = || columns.iter().zip(self.entry.row.cells());
        let largest_cell = cells().max_by_key(|(_, cell)| get_text(*cell).map(<[u8]>::len));
        let row = Map::from_iter(cells().map(|(column, cell)| (column.name.clone(), convert_to_json(cell))));
        json!({
            "format": 1,
            "table": self.stream.schema.origin.source_table.to_string(),
            "column": largest_cell.map(|(column, _)| &column.name),
            "reason": format_reason(self.topic, self.message),
            "row": row,
        })
    }

    pub fn build_error(&self) -> Error {
        let cause = format!(
            "the row with {}: {}",
            self.describe_key(self.entry.row),
            format_reason(self.topic, self.message)
        );
        let alternative = if self.can_be_set_aside() {
            ", or name a `sink.dead-letter-file` for such rows"
        } else {
            ""
        };
        Error::table(
            &self.stream.schema.origin.source_table,
            CauseKind::UnsupportedValue,
            cause,
            format_args!("{REMEDIATION}{alternative}"),
        )
    }

    fn describe_key(&self, row: Row) -> String {
        let schema = &self.stream.schema;
        let describe_cell = |(index, cell): (&usize, Cell)| {
            let text = convert_to_json(cell).to_string();
            format!("{}={text:.80}", schema.columns[*index].name)
        };
        let cells = schema.key.iter().zip(self.stream.list_key_cells(row));
        Vec::from_iter(cells.map(describe_cell)).join(", ")
    }
}

fn format_reason(topic: &str, message: OversizedMessage) -> String {
    format!(
        "a message of {} bytes is too large for topic {topic}",
        message.byte_count
    )
}

fn get_text(cell: Cell<'_>) -> Option<&[u8]> {
    match cell {
        Cell::Value(text) => Some(text),
        Cell::Null | Cell::Absent => None,
    }
}

fn convert_to_json(cell: Cell) -> Value {
    get_text(cell).map(String::from_utf8_lossy).into()
}
