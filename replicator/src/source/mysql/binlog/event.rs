//! Tells events apart. One that is not known is an error, since it may hold rows.

use uuid::Uuid;

use super::bytes::{Malformed, Reader};
use super::query::{Framing, Query};
use super::rows::{RowsEvent, Verb};
use crate::model::{Position, Span};
use crate::source::mysql::gtid;

const IGNORABLE: u16 = 0x80;

/// The name of an XA transaction. The servers ignore its format number when they compare names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Xid(pub Vec<u8>);

impl Xid {
    pub fn new(global: &[u8], branch: &[u8]) -> Self {
        Self(format!("{}/{}", hex::encode(global), hex::encode(branch)).into_bytes())
    }
}

/// The events under one GTID.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Group {
    pub txn: Span,
    /// It runs to a commit, rather than ending with its first statement.
    pub is_transaction: bool,
    /// Its statement changes nothing: the start or the rollback of an ALTER that is logged in two phases.
    pub is_void: bool,
    /// Zero where the server does not log it.
    pub committed_at_ms: i64,
    /// The time of commit on the server that first ran it, in microseconds. Zero where the server does not log it.
    pub original_commit_us: u64,
}

#[derive(Debug)]
pub enum Event<'a> {
    Begin(Group),
    /// A MySQL transaction with no GTID.
    AnonymousBegin,
    Query(Query<'a>),
    TableMap {
        table_id: u64,
        map: &'a [u8],
    },
    Rows(RowsEvent<'a>),
    Commit,
    XaPrepare(Xid),
    /// The server made changes that it could not log.
    Incident,
    /// A file begins. After a crash, the one before it can end in half a transaction.
    FileStart,
    /// The transactions in earlier MariaDB files.
    GtidList(Position),
    Heartbeat,
    Irrelevant,
}

impl<'a> Event<'a> {
    pub fn parse(kind: u8, flags: u16, server_id: u32, data: &'a [u8]) -> Result<Self, Malformed> {
        let mut data = Reader(data);
        let verb = |first: u8| [Verb::Insert, Verb::Update, Verb::Delete][usize::from(kind - first)];
        Ok(match kind {
            2 => Self::Query(Query::parse(data, flags, Framing::Plain)?),
            18 => Self::Query(Query::parse(data, flags, Framing::LoadData)?),
            165 => Self::Query(Query::parse(data, flags, Framing::Compressed)?),
            15 => Self::FileStart,
            16 => Self::Commit,
            19 => Self::TableMap {
                table_id: data.uint(6)?,
                map: data.0,
            },
            23..=25 => Self::Rows(RowsEvent::version_1(data, verb(23))?),
            30..=32 => Self::Rows(RowsEvent::version_2(data, verb(30))?),
            39 => Self::Rows(RowsEvent::version_2(data, Verb::Update)?.with_partial_json()),
            166..=168 => Self::Rows(RowsEvent::version_1(data, verb(166))?.compressed()),
            169..=171 => Self::Rows(RowsEvent::version_2(data, verb(169))?.compressed()),
            26 => Self::Incident,
            27 | 41 => Self::Heartbeat,
            33 => Self::Begin(mysql_gtid(data)?),
            34 => Self::AnonymousBegin,
            38 => xa_prepare(data)?,
            162 => Self::Begin(mariadb_gtid(data, server_id)?),
            163 => Self::GtidList(gtid_list(data)?),
            172 => {
                return Err(Malformed(
                    "it is part of a row event larger than binlog_row_event_fragment_threshold",
                ));
            }
            // Rotation, shutdown, the context and the file blocks of statements, comments, and bookkeeping.
            3..=5 | 9 | 11 | 13 | 14 | 17 | 28 | 29 | 35..=37 | 160 | 161 | 164 => Self::Irrelevant,
            _ if flags & IGNORABLE != 0 => Self::Irrelevant,
            _ => return Err(Malformed("its type is not known")),
        })
    }
}

fn mysql_gtid(mut data: Reader) -> Result<Group, Malformed> {
    data.u8()?;
    let txn = Span::one(Uuid::from_bytes(data.array()?).as_u128(), data.uint(8)?);
    const LOGICAL_CLOCK_BYTES: usize = 17;
    const HAS_ORIGINAL_TIME: u64 = 1 << 55;
    let flagged_time = data.take(LOGICAL_CLOCK_BYTES).and_then(|_| data.uint(7)).unwrap_or(0);
    let commit_us = flagged_time & !HAS_ORIGINAL_TIME;
    let original_commit_us = if flagged_time & HAS_ORIGINAL_TIME == 0 {
        commit_us
    } else {
        data.uint(7)?
    };
    Ok(Group {
        txn,
        is_transaction: false,
        is_void: false,
        committed_at_ms: (commit_us / 1000) as i64,
        original_commit_us,
    })
}

fn mariadb_gtid(mut data: Reader, server_id: u32) -> Result<Group, Malformed> {
    const STANDALONE: u8 = 1;
    const HAS_COMMIT_ID: u8 = 2;
    const HAS_XID: u8 = 64 | 128;
    const ALTER_STARTS_OR_FAILS: u8 = 2 | 8;
    let (sequence, domain, flags) = (data.uint(8)?, data.u32()?, data.u8()?);
    data.take(if flags & HAS_COMMIT_ID != 0 { 8 } else { 0 })?;
    Ok(Group {
        txn: gtid::mariadb(domain, server_id, sequence),
        is_transaction: flags & STANDALONE == 0,
        is_void: flags & HAS_XID == 0 && data.u8().is_ok_and(|more| more & ALTER_STARTS_OR_FAILS != 0),
        committed_at_ms: 0,
        original_commit_us: 0,
    })
}

fn gtid_list(mut data: Reader) -> Result<Position, Malformed> {
    let count = data.u32()? & 0x0FFF_FFFF;
    (0..count)
        .map(|_| Ok(gtid::mariadb(data.u32()?, data.u32()?, data.uint(8)?)))
        .collect()
}

fn xa_prepare(mut data: Reader<'_>) -> Result<Event<'static>, Malformed> {
    let (one_phase, _format, global, branch) = (data.u8()?, data.u32()?, data.u32()?, data.u32()?);
    let xid = Xid::new(data.take(global as usize)?, data.take(branch as usize)?);
    Ok(if one_phase == 0 {
        Event::XaPrepare(xid)
    } else {
        Event::Commit
    })
}
