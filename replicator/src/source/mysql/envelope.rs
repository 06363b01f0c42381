//! An event as the server sent it, which is read only if its checksum holds.

use std::fmt::Display;

use mysql_async::binlog::events::{BinlogEventHeader, FormatDescriptionEvent, GtidEvent};
use mysql_common::binlog::consts::BinlogVersion;
use mysql_common::binlog::{BinlogCtx, BinlogEvent};
use mysql_common::io::ParseBuf;
use mysql_common::packets::Tag;

use super::binlog::{Event, Group, Malformed};
use super::gtid::Tags;
use crate::model::{Error, Result, Span};

pub const CHECKSUM_BYTES: usize = 4;
pub const WRONG_CHECKSUM: Malformed = Malformed("its checksum is wrong");

const TAGGED_GTID: u8 = 42;

/// What follows the body of an event.
#[derive(Clone, Copy, PartialEq)]
pub enum Trailer {
    None,
    Checksum,
}

/// What is needed to read an event, beside its bytes.
pub struct Envelope {
    pub header: BinlogEventHeader,
    checksum: Option<u32>,
    /// A MySQL GTID with a tag is in a format that is left to the driver.
    tagged: Option<Box<Group>>,
}

impl Envelope {
    /// Takes the trailer off the event that lies in `bytes` from `start` on.
    #[inline]
    pub fn open(bytes: &mut Vec<u8>, start: usize, trailer: Trailer, tags: &Tags) -> Result<Self> {
        let header = parse_header(&bytes[start..])?;
        let mut envelope = Self {
            header,
            checksum: None,
            tagged: None,
        };
        // Rotations, format descriptions and heartbeats are made up or edited by the sender, and hold no data.
        if trailer == Trailer::Checksum && !matches!(header.event_type_raw(), 4 | 15 | 27 | 41) {
            let body = &bytes[start + BinlogEventHeader::LEN..];
            let checksum = body
                .last_chunk()
                .ok_or_else(|| reject_event(&header, &WRONG_CHECKSUM))?;
            envelope.checksum = Some(u32::from_le_bytes(*checksum));
            bytes.truncate(bytes.len() - CHECKSUM_BYTES);
        }
        if header.event_type_raw() == TAGGED_GTID {
            let gtid = envelope.parse_with_driver(&bytes[start..])?;
            envelope.tagged = Some(Box::new(build_tagged_group(&gtid, tags)));
        }
        Ok(envelope)
    }

    pub fn logged_at_ms(&self) -> i64 {
        i64::from(self.header.timestamp()) * 1000
    }

    /// For a heartbeat, the offset in its file that the server has sent the binlog up to.
    pub fn get_heartbeat_offset(&self) -> Option<u32> {
        matches!(self.header.event_type_raw(), 27 | 41).then(|| self.header.log_pos())
    }

    #[inline]
    pub fn read<'a>(&self, bytes: &'a [u8]) -> Result<Event<'a>> {
        let header = &self.header;
        if self.checksum.is_some_and(|stated| stated != crc32fast::hash(bytes)) {
            return Err(reject_event(header, &WRONG_CHECKSUM));
        }
        if let Some(group) = &self.tagged {
            return Ok(Event::Begin(**group));
        }
        let data = &bytes[BinlogEventHeader::LEN..];
        match Event::parse(header.event_type_raw(), header.flags_raw(), header.server_id(), data) {
            Ok(Event::AnonymousBegin) => Err(Error::stop(
                "the binlog holds a transaction with no GTID",
                "set gtid_mode=ON, and start with --start-over to copy every table again",
            )),
            parsed => parsed.map_err(|why| reject_event(header, &why)),
        }
    }

    pub fn parse_with_driver<'a, T: BinlogEvent<'a>>(&self, bytes: &'a [u8]) -> Result<T> {
        static FORMAT: std::sync::LazyLock<FormatDescriptionEvent> =
            std::sync::LazyLock::new(|| FormatDescriptionEvent::new(BinlogVersion::Version4));
        let context = BinlogCtx::new(bytes.len(), &FORMAT, self.header.event_type_raw());
        ParseBuf(&bytes[BinlogEventHeader::LEN..])
            .parse(context)
            .map_err(|error| reject_event(&self.header, &error))
    }
}

#[inline]
pub fn parse_header(bytes: &[u8]) -> Result<BinlogEventHeader> {
    ParseBuf(bytes)
        .parse(())
        .map_err(|_| Error::retry("the source sent a binlog event that is shorter than its header"))
}

pub fn reject_event(header: &BinlogEventHeader, why: &dyn Display) -> Error {
    let (kind, end) = (header.event_type_raw(), header.log_pos());
    Error::stop(
        format!("the binlog event of type {kind} that ends at offset {end} cannot be read: {why}"),
        "start again if the network damaged it, or else start with --start-over to copy every table again",
    )
}

fn build_tagged_group(gtid: &GtidEvent, tags: &Tags) -> Group {
    let origin = tags.origin(uuid::Uuid::from_bytes(gtid.sid()), gtid.tag().map(Tag::as_str));
    Group {
        txn: Span::one(origin, gtid.gno()),
        is_transaction: false,
        is_void: false,
        committed_at_ms: (gtid.immediate_commit_timestamp() / 1000) as i64,
        original_commit_us: gtid.original_commit_timestamp(),
    }
}
