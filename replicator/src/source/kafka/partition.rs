//! One partition's decoded messages, waiting for their turn.

use std::collections::VecDeque;
use std::time::Instant;

use rdkafka::Message;
use rdkafka::message::BorrowedMessage;

use super::change::{Decoded, Provenance};
use super::client::{Client, PartitionEvent, PartitionReader};
use super::format::{DecodeError, Decoder, RawMessage};
use super::location::PartitionId;
use super::merge::{HOLD_BACK, Head};
use super::rejected::RejectedMessage;
use super::start::describe_replaced_partition;
use super::state::{MessageStamp, SavedPartition, SavedState};
use super::streams::StampedMessage;
use crate::kafka::protocol::{SCHEMA_HEADER, STAMP_HEADER, Stamp, find_header};
use crate::model::Result;

const NEW_KEY_HEADER: &str = "__debezium.newkey";
const MAX_BUFFERED_MESSAGES: usize = 512;
const MAX_BUFFERED_BYTES: usize = 128 << 10;

pub struct PartitionBuffer {
    pub id: PartitionId,
    /// As of the last message that was taken.
    pub progress: SavedPartition,
    reader: PartitionReader,
    /// The last message of the previous session, which is read again to check that the log is the same.
    expected_message: Option<MessageStamp>,
    messages: VecDeque<BufferedMessage>,
    buffered_bytes: usize,
    is_at_end: bool,
}

pub struct BufferedMessage {
    pub stamp: MessageStamp,
    pub content: Content,
    pub received_at: Instant,
}

pub enum Content {
    Decoded(Decoded),
    Stamped(StampedMessage),
    Rejected(Box<RejectedMessage>),
    Irrelevant,
}

impl PartitionBuffer {
    pub fn open(client: &Client, id: PartitionId, progress: SavedPartition) -> Result<Self> {
        let first_offset = progress.last_message.map_or(progress.next_offset, |stamp| stamp.offset);
        Ok(Self {
            reader: client.open_partition(&id, first_offset)?,
            id,
            progress,
            expected_message: progress.last_message,
            messages: VecDeque::new(),
            buffered_bytes: 0,
            is_at_end: false,
        })
    }

    /// Decodes what has been fetched, as far as there is room.
    pub fn fill(&mut self, decoder: &mut Decoder, now: Instant) -> Result<()> {
        while !self.is_full() {
            let message = match self.reader.poll()? {
                Some(PartitionEvent::Message(message)) => message,
                Some(PartitionEvent::End) => {
                    self.is_at_end = true;
                    continue;
                }
                None => break,
            };
            self.is_at_end = false;
            let timestamp_ms = message.timestamp().to_millis().unwrap_or(0);
            let stamp = MessageStamp::new(message.offset(), timestamp_ms, message.payload().unwrap_or_default());
            // Compaction may have removed the expected message.
            let expected = self
                .expected_message
                .take()
                .filter(|expected| expected.offset == stamp.offset);
            if expected.is_some_and(|expected| expected != stamp) {
                let evidence = format!("offset {} holds another message than it did", stamp.offset);
                return Err(describe_replaced_partition(&self.id, &evidence));
            }
            if stamp.offset >= self.progress.next_offset {
                let content = decode(decoder, &message);
                self.buffered_bytes += content.count_bytes();
                self.messages.push_back(BufferedMessage {
                    stamp,
                    content,
                    received_at: now,
                });
            }
        }
        Ok(())
    }

    /// Messages from the offset `limit` on are not offered.
    pub fn get_head(&self, limit: i64, state: &SavedState) -> Head {
        if self.has_reached(limit) {
            return Head::AtEnd;
        }
        let Some(message) = self.messages.front() else {
            return Head::Fetching;
        };
        let rank = match &message.content {
            Content::Decoded(Decoded::Change(change)) => change.get_rank(),
            Content::Decoded(Decoded::Statement(statement)) => statement.get_rank(),
            Content::Stamped(stamped) => return state.find_turn(stamped).build_head(stamped, message.received_at),
            Content::Rejected(_) | Content::Irrelevant => None,
        };
        let due_at = if self.is_full() {
            message.received_at
        } else {
            message.received_at + HOLD_BACK
        };
        Head::Message { rank, due_at }
    }

    pub fn peek_message(&self) -> Option<&BufferedMessage> {
        self.messages.front()
    }

    /// Whether no message below the offset `limit` remains.
    pub fn has_reached(&self, limit: i64) -> bool {
        match self.messages.front() {
            Some(message) => message.stamp.offset >= limit,
            None => self.is_at_end || self.progress.next_offset >= limit,
        }
    }

    pub fn is_drained(&self) -> bool {
        self.has_reached(i64::MAX)
    }

    pub fn take_message(&mut self) -> BufferedMessage {
        let message = self.messages.pop_front().expect("the head was a message");
        self.buffered_bytes -= message.content.count_bytes();
        self.progress = SavedPartition {
            next_offset: message.stamp.offset + 1,
            last_message: Some(message.stamp),
        };
        message
    }

    fn is_full(&self) -> bool {
        self.messages.len() >= MAX_BUFFERED_MESSAGES || self.buffered_bytes >= MAX_BUFFERED_BYTES
    }
}

impl Content {
    pub fn get_provenance(&self) -> Option<&Provenance> {
        match self {
            Self::Decoded(Decoded::Change(change)) => Some(&change.provenance),
            Self::Decoded(Decoded::Statement(statement)) => Some(&statement.provenance),
            Self::Stamped(_) | Self::Rejected(_) | Self::Irrelevant => None,
        }
    }

    pub fn is_statement(&self) -> bool {
        matches!(self, Self::Decoded(Decoded::Statement(_)))
    }

    fn count_bytes(&self) -> usize {
        match self {
            Self::Decoded(Decoded::Change(change)) => change.count_bytes(),
            Self::Stamped(message) => message.count_bytes(),
            Self::Rejected(message) => message.count_bytes(),
            Self::Decoded(Decoded::Statement(_)) | Self::Irrelevant => 0,
        }
    }
}

pub fn decode(decoder: &mut Decoder, message: &BorrowedMessage) -> Content {
    let raw_message = RawMessage {
        key: message.key(),
        value: message.payload(),
        has_new_key: find_header(message, NEW_KEY_HEADER).is_some(),
    };
    let content = match find_header(message, STAMP_HEADER) {
        Some(header) => decode_stamped(header, message).map(Content::Stamped),
        None => decoder
            .decode(raw_message)
            .map(|decoded| decoded.map_or(Content::Irrelevant, Content::Decoded)),
    };
    content.unwrap_or_else(|error| Content::Rejected(Box::new(RejectedMessage::new(raw_message, error))))
}

fn decode_stamped(stamp_header: &[u8], message: &BorrowedMessage) -> Result<StampedMessage, DecodeError> {
    Ok(StampedMessage {
        stamp: Stamp::parse(stamp_header)?,
        timestamp_ms: message.timestamp().to_millis().unwrap_or(0),
        schema_header: find_header(message, SCHEMA_HEADER).map(<[u8]>::to_vec),
        key: message.key().map(<[u8]>::to_vec),
        value: message.payload().map(<[u8]>::to_vec),
    })
}
