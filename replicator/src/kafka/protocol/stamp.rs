//! A message's position in its stream, and its kind.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::ProtocolError;
use crate::model::text;

const VERSION: &str = "1";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StreamId(pub u64);

impl fmt::Display for StreamId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// A change from the source's log.
    Log,
    /// The delete half of a key change. The next message of the stream is its insert.
    Move,
    /// What a read of the table found: a row of a snapshot or a repair, or the effect of a cascade.
    Read,
    /// A delete that a repair found. It may stand for a truncate that the log did not give.
    Sweep,
    /// One of the deletes that spell out the preceding `Truncate`, `Drop` or `Reset`.
    Purge,
    /// A schema under which no existing row changes, or the first schema of a table that is not copied.
    Schema,
    /// A schema after which every row is sent again and vanished ones are deleted, up to a `CopyEnd`.
    SchemaWithCopy,
    CopyEnd,
    Truncate,
    Drop,
    /// Every row is removed because the key has changed. A `SchemaWithCopy` follows.
    Reset,
}

const KIND_NAMES: [(Kind, &str); 11] = [
    (Kind::Log, "log"),
    (Kind::Move, "move"),
    (Kind::Read, "read"),
    (Kind::Sweep, "sweep"),
    (Kind::Purge, "purge"),
    (Kind::Schema, "schema"),
    (Kind::SchemaWithCopy, "schema-with-copy"),
    (Kind::CopyEnd, "copy-end"),
    (Kind::Truncate, "truncate"),
    (Kind::Drop, "drop"),
    (Kind::Reset, "reset"),
];

impl Kind {
    /// Whether the message has a value. The others are control records.
    pub fn is_row(self) -> bool {
        matches!(self, Self::Log | Self::Move | Self::Read | Self::Sweep | Self::Purge)
    }

    fn get_name(self) -> &'static str {
        let entry = KIND_NAMES.iter().find(|(kind, _)| *kind == self);
        entry.expect("every kind has a name").1
    }

    fn parse(text: &str) -> Option<Self> {
        Some(KIND_NAMES.iter().find(|(_, name)| *name == text)?.0)
    }
}

/// Written as `VERSION STREAM EPOCH SEQUENCE KIND COMMIT_MS`. A reader ignores any further fields.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub stream: StreamId,
    /// Rises each time the stream starts again with no knowledge of the rows that it sent before.
    pub epoch: u64,
    /// Counts the messages of an epoch from one.
    pub sequence: u64,
    pub kind: Kind,
    /// When the source committed the change, or when the row was read, in milliseconds since 1970. Zero if unknown.
    pub commit_ms: i64,
}

impl Stamp {
    pub fn parse(header: &[u8]) -> Result<Self, ProtocolError> {
        let describe_malformed = || ProtocolError("its `cdcbench` header is malformed".into());
        let header = str::from_utf8(header).map_err(|_| describe_malformed())?;
        let (version, fields) = header.split_once(' ').ok_or_else(describe_malformed)?;
        if version != VERSION {
            return Err(ProtocolError(format!(
                "its `cdcbench` header has version {version:.20}, and this release reads version {VERSION}"
            )));
        }
        Self::parse_fields(fields).ok_or_else(describe_malformed)
    }

    fn parse_fields(text: &str) -> Option<Self> {
        let mut fields = text.split(' ');
        Some(Self {
            stream: StreamId(u64::from_str_radix(fields.next()?, 16).ok()?),
            epoch: fields.next()?.parse().ok()?,
            sequence: fields.next()?.parse().ok()?,
            kind: Kind::parse(fields.next()?)?,
            commit_ms: fields.next()?.parse().ok()?,
        })
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        let mut stream = [0; 16];
        hex::encode_to_slice(self.stream.0.to_be_bytes(), &mut stream).expect("a byte takes two digits");
        out.extend_from_slice(VERSION.as_bytes());
        out.push(b' ');
        out.extend_from_slice(&stream);
        out.push(b' ');
        text::integer(out, self.epoch);
        out.push(b' ');
        text::integer(out, self.sequence);
        out.push(b' ');
        out.extend_from_slice(self.kind.get_name().as_bytes());
        out.push(b' ');
        text::integer(out, self.commit_ms);
    }
}
