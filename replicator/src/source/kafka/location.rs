//! Partitions and offsets, and their form as a [`Position`].
//!
//! Each partition is one origin. The message at offset `n` is two transactions: `2n + 1` declares its schema if that
//! is new, and `2n + 2` holds its rows. So a schema change is durable before any row that needs it.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::model::{MessageLocation, Origin, Position, Span};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PartitionId {
    /// First, so that comparisons rarely reach `topic`.
    origin: Origin,
    pub topic: Arc<str>,
    pub index: i32,
}

#[derive(Debug, Clone, Copy)]
pub struct Location<'a> {
    pub partition: &'a PartitionId,
    pub offset: i64,
}

impl PartitionId {
    pub fn new(topic: &str, index: i32) -> Self {
        Self {
            origin: Origin::from(xxh3_64(topic.as_bytes())) << 32 | Origin::from(index.cast_unsigned()),
            topic: topic.into(),
            index,
        }
    }

    pub fn get_origin(&self) -> Origin {
        self.origin
    }

    /// Every message below `next_offset`.
    pub fn build_span_before(&self, next_offset: i64) -> Span {
        Span::through(self.origin, next_offset.cast_unsigned() * 2)
    }

    /// The lowest offset of this partition that `position` holds no part of.
    pub fn get_next_offset(&self, position: &Position) -> i64 {
        position.last(self.origin).map_or(0, convert_to_next_offset)
    }
}

/// The offset after the message that the transaction `number` belongs to.
pub fn convert_to_next_offset(number: u64) -> i64 {
    number.div_ceil(2).cast_signed()
}

impl Location<'_> {
    pub fn build_schema_span(self) -> Span {
        Span::through(self.partition.origin, self.offset.cast_unsigned() * 2 + 1)
    }

    pub fn build_row_span(self) -> Span {
        self.partition.build_span_before(self.offset + 1)
    }

    pub fn to_owned_location(self) -> MessageLocation {
        MessageLocation {
            topic: self.partition.topic.to_string(),
            partition: self.partition.index,
            offset: self.offset,
        }
    }
}

impl fmt::Display for PartitionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "topic {}, partition {}", self.topic, self.index)
    }
}

impl fmt::Display for Location<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_owned_location().fmt(f)
    }
}
