//! What `sink.type: kafka` adds to Flink CDC's messages, for a reader that must reproduce the source exactly. No I/O.
//!
//! Keys and values are Flink CDC's. All else is in headers, and in tombstones, which Flink's formats skip.
//! A *stream* holds the changes of one source table, numbered without gaps across the partitions of its topic.

mod cells;
mod rows;
mod schema;
mod stamp;
#[cfg(test)]
mod tests;

pub use self::cells::{CellType, TimestampFormat, unquote};
pub use self::rows::{RowDecoder, RowImages};
pub use self::schema::{StreamColumn, StreamOrigin, StreamSchema};
pub use self::stamp::{Kind, Stamp, StreamId};

/// Holds a [`Stamp`], on every message.
pub const STAMP_HEADER: &str = "cdcbench";
/// Holds a [`StreamSchema`], on every control record and on a stream's first message in each Kafka transaction.
pub const SCHEMA_HEADER: &str = "cdcbench.schema";
/// Holds the label of a load, on each stream's first message in that load. Only the sink reads it.
pub const LABEL_HEADER: &str = "cdcbench.label";

/// Why a header or a value cannot be read. It completes a sentence about the message.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ProtocolError(pub String);

/// The value of a message's header `name`.
pub fn find_header<'a>(message: &'a impl rdkafka::Message, name: &str) -> Option<&'a [u8]> {
    use rdkafka::message::Headers;
    message.headers()?.iter().find(|header| header.key == name)?.value
}
