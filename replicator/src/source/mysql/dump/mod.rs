//! Requests the binlog and reads its events.
//!
//! The driver holds a compressed transaction in memory twice, so this connection speaks the protocol itself.

mod login;
mod payload;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use mysql_async::binlog::events::BinlogEventHeader;
use mysql_async::{GnoInterval, Sid};
use mysql_common::constants::Command;
use mysql_common::packets::binlog_request::BinlogRequest;
use mysql_common::packets::{BinlogDumpFlags, ComRegisterSlave, Tag};

use self::payload::Payload;
use self::wire::{OK_MARKER, Wire, reject_packet, serialize};
use super::connect::Failure;
use super::envelope::{self, Envelope, Trailer};
use super::gtid::{self, Tags};
use super::instance::{self, MAX_CONNECT_ATTEMPTS};
use super::preflight::describe_missing_privilege;
use super::server::{Flavor, Server};
use crate::model::{Error, Position, Result, Span};

const FIRST_EVENT_OFFSET: u64 = 4;
const END_MARKER: u8 = 0xFE;
const FORMAT_DESCRIPTION: u8 = 15;
const TRANSACTION_PAYLOAD: u8 = 40;

#[derive(Clone, Copy)]
pub enum Request<'a> {
    /// Everything after a position, and all that is yet to come.
    Follow(&'a Position),
    /// From a position to the present end of the log.
    ScanAfter(&'a Position),
    /// From the start of a file to the present end of the log.
    ScanFile(&'a str),
}

pub struct Dump {
    wire: Wire,
    tags: Arc<Tags>,
    /// As the current file's format description states it.
    has_checksums: bool,
    payload: Option<Box<Payload>>,
}

impl Dump {
    pub async fn open(server: &Server, server_id: u32, request: Request<'_>) -> Result<Self> {
        let flavor = server.session().await?.flavor();
        let settings = build_settings(server, flavor, request);
        for _ in 0..MAX_CONNECT_ATTEMPTS {
            let mut wire = login::connect(&server.config).await?;
            let requesting = async {
                wire.execute(&[&[Command::COM_QUERY as u8], settings.as_bytes()].concat())
                    .await?;
                wire.execute(&serialize(&ComRegisterSlave::new(server_id))).await?;
                wire.send_command(&build_command(server, server_id, flavor, request))
                    .await
            };
            match tokio::time::timeout(server.config.connect_timeout, requesting).await {
                Ok(Ok(())) => {
                    return Ok(Self {
                        wire,
                        tags: server.tags.clone(),
                        has_checksums: false,
                        payload: None,
                    });
                }
                Ok(Err(failure)) if instance::is_guard_failure(&failure) => {}
                // MariaDB words this as it does a wrong password.
                Ok(Err(failure)) if failure.is_denied() => {
                    return Err(Error::Stop(describe_missing_privilege("REPLICATION SLAVE")));
                }
                Ok(Err(failure)) => return Err(failure.into()),
                Err(_) => return Err(Failure::Silence.into()),
            }
        }
        Err(server.explain_misrouting().await)
    }

    /// Replaces the contents of `bytes` with the next event. None at the end of a scan.
    pub async fn read_with_timeout(&mut self, bytes: &mut Vec<u8>, timeout: Duration) -> Result<Option<Envelope>> {
        bytes.clear();
        tokio::time::timeout(timeout, self.read_event(bytes))
            .await
            .map_err(|_| Failure::Silence)?
    }

    /// Appends the next event to `bytes`. None at the end of a scan. If it is cancelled, the dump must be dropped.
    #[inline]
    pub async fn read_event(&mut self, bytes: &mut Vec<u8>) -> Result<Option<Envelope>> {
        let start = bytes.len();
        let trailer = loop {
            if let Some(payload) = &mut self.payload {
                bytes.extend_from_slice(payload.read_event(&mut self.wire).await?);
                self.payload.take_if(|payload| payload.is_exhausted());
                break Trailer::None;
            }
            match self.wire.start_packet().await? {
                OK_MARKER => {}
                END_MARKER => return Ok(None),
                marker => return Err(reject_packet(vec![marker]).into()),
            }
            self.wire.read_up_to(BinlogEventHeader::LEN, bytes).await?;
            let header = envelope::parse_header(&bytes[start..])?;
            if header.event_type_raw() == TRANSACTION_PAYLOAD {
                let payload = Payload::start(&mut self.wire, header, &bytes[start..], self.has_checksums).await?;
                self.payload = Some(Box::new(payload));
                bytes.truncate(start);
                continue;
            }
            self.wire.read_rest(bytes).await?;
            if header.event_type_raw() == FORMAT_DESCRIPTION {
                self.has_checksums = announces_checksums(&bytes[start..]);
            }
            break if self.has_checksums {
                Trailer::Checksum
            } else {
                Trailer::None
            };
        };
        Envelope::open(bytes, start, trailer, &self.tags).map(Some)
    }

    /// Takes in what has arrived, and returns whether `read_event` can go on without waiting for a new transaction.
    #[inline]
    pub fn try_prefetch(&mut self) -> Result<bool> {
        Ok(self.payload.is_some() || self.wire.try_buffer_packet()?)
    }
}

/// A format description ends in the checksum algorithm and a checksum of its own.
fn announces_checksums(format_description: &[u8]) -> bool {
    const CRC32: u8 = 1;
    matches!(format_description, [.., CRC32, _, _, _, _])
}

fn build_settings(server: &Server, flavor: Flavor, request: Request) -> String {
    let heartbeat = server.config.heartbeat.as_nanos();
    let guard = server.get_guard();
    // The server must wait for as long as Doris is behind; the timeout is the longest that it allows.
    let mut settings = format!(
        "SET @is_same_server = {guard}, net_write_timeout = 31536000, @master_heartbeat_period = {heartbeat}, \
         @source_heartbeat_period = {heartbeat}, @master_binlog_checksum = 'ALL', @source_binlog_checksum = 'ALL', \
         @mariadb_slave_capability = 4"
    );
    if let (Request::Follow(position) | Request::ScanAfter(position), Flavor::MariaDb) = (request, flavor) {
        settings += &format!(", @slave_connect_state = '{}'", gtid::write_mariadb(position));
    }
    settings
}

fn build_command(server: &Server, server_id: u32, flavor: Flavor, request: Request) -> Vec<u8> {
    let flags = match request {
        Request::Follow(_) => BinlogDumpFlags::empty(),
        Request::ScanAfter(_) | Request::ScanFile(_) => BinlogDumpFlags::BINLOG_DUMP_NON_BLOCK,
    };
    let command = BinlogRequest::new(server_id)
        .with_pos(FIRST_EVENT_OFFSET)
        .with_flags(flags);
    let command = match (request, flavor) {
        (Request::ScanFile(file), _) => command.with_filename(file.as_bytes()),
        (Request::Follow(position) | Request::ScanAfter(position), Flavor::MySql) => command
            .with_use_gtid(true)
            .with_sids(build_sids(&server.tags, position)),
        (_, Flavor::MariaDb) => command,
    };
    serialize(&command.as_cmd())
}

fn build_sids(tags: &Tags, position: &Position) -> Vec<Sid<'static>> {
    let build_sid = |spans: &[Span]| {
        let (uuid, tag) = tags.name(spans[0].origin);
        let intervals = spans
            .iter()
            .map(|span| GnoInterval::new(span.first, span.last.saturating_add(1)));
        let sid = Sid::new(uuid.into_bytes()).with_intervals(intervals.collect());
        match tag.and_then(|tag| Tag::new(tag).ok()) {
            Some(tag) => sid.with_tag(tag),
            None => sid,
        }
    };
    let mut sids: Vec<_> = position
        .spans()
        .chunk_by(|a, b| a.origin == b.origin)
        .map(build_sid)
        .collect();
    sids.sort_by_key(|sid| (sid.uuid(), sid.tag().map(ToString::to_string)));
    sids
}
