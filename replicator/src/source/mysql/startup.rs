//! Finds the place in the log that a startup mode names.

use mysql_async::binlog::events::{BinlogEventHeader, PreviousGtidsEvent};
use mysql_common::packets::Tag;
use uuid::Uuid;

use super::binlog::Event;
use super::dump::{Dump, Request};
use super::server::Server;
use crate::config::{Offset, Startup};
use crate::model::{Error, Position, Result, Span};

const ROTATE: u8 = 4;
const PREVIOUS_GTIDS: u8 = 35;

/// None for the end of the log.
pub async fn place(server: &Server, server_id: u32, mode: &Startup) -> Result<Option<Position>> {
    let files = async || -> Result<Vec<String>> { Ok(server.session().await?.list_log_files().await?) };
    let oldest = async || -> Result<String> { Ok(files().await?.into_iter().next().unwrap_or_default()) };
    Ok(Some(match mode {
        Startup::Initial | Startup::Snapshot | Startup::Latest | Startup::Committed => return Ok(None),
        Startup::Earliest => scan(server, server_id, &oldest().await?, |_, begins| begins).await?,
        Startup::Timestamp(time) => {
            let is_late = |header: &BinlogEventHeader| i64::from(header.timestamp()) >= time.as_second();
            scan(server, server_id, &oldest().await?, |header, begins| {
                begins && is_late(header)
            })
            .await?
        }
        Startup::Specific(Offset::File { name, position }) => {
            if !files().await?.contains(name) {
                let remedy = "set `scan.startup.specific-offset.file` to a name that SHOW BINARY LOGS lists";
                return Err(Error::stop(format!("the source has no binlog file {name}"), remedy));
            }
            let ends_file = |header: &BinlogEventHeader| header.event_type_raw() == ROTATE && header.log_pos() > 0;
            scan(server, server_id, name, |header, _| {
                u64::from(header.log_pos()) > *position || ends_file(header)
            })
            .await?
        }
        Startup::Specific(Offset::GtidSet(text)) => server.session().await?.parse_position(text).ok_or_else(|| {
            let remedy = "write `scan.startup.specific-offset.gtid-set` as gtid_binlog_pos or gtid_executed shows it";
            Error::stop(format!("`{text}` is not a GTID position of this server"), remedy)
        })?,
    }))
}

/// The transactions that are complete before the first event that `stops`, which is told whether one begins there.
async fn scan(
    server: &Server,
    server_id: u32,
    file: &str,
    stops: impl Fn(&BinlogEventHeader, bool) -> bool,
) -> Result<Position> {
    let mut dump = Dump::open(server, server_id, Request::ScanFile(file)).await?;
    let (mut position, mut open, mut bytes) = (Position::default(), None, Vec::new());
    while let Some(envelope) = dump
        .read_with_timeout(&mut bytes, server.config.connect_timeout)
        .await?
    {
        let header = envelope.header;
        match envelope.read(&bytes)? {
            Event::GtidList(earlier) => position.merge(&earlier),
            _ if header.event_type_raw() == PREVIOUS_GTIDS => {
                position.merge(&collect_previous_gtids(&envelope.parse_with_driver(&bytes)?, server))
            }
            Event::Begin(group) if !stops(&header, true) => {
                open.replace(group.txn).into_iter().for_each(|txn| position.add(txn));
            }
            Event::Begin(_) => break,
            _ if !stops(&header, false) => {}
            Event::Query(_) | Event::TableMap { .. } | Event::Rows(_) | Event::Commit | Event::XaPrepare(_) => {
                return Ok(position);
            }
            _ if header.event_type_raw() == ROTATE => break,
            // Whether the open transaction is complete shows at the next event that is not bookkeeping.
            _ => {}
        }
    }
    open.into_iter().for_each(|txn| position.add(txn));
    Ok(position)
}

fn collect_previous_gtids(event: &PreviousGtidsEvent, server: &Server) -> Position {
    let spans = event.sids().iter().flat_map(|sid| {
        let origin = server
            .tags
            .origin(Uuid::from_bytes(sid.uuid()), sid.tag().map(Tag::as_str));
        sid.intervals().iter().map(move |range| Span {
            origin,
            first: range.start(),
            last: range.end() - 1,
        })
    });
    spans.collect()
}
