//! Points in the log, and which transactions a query can see.
//!
//! The two do not move together: a commit is logged, and may be streamed, before it is visible. With a synchronous
//! standby the gap can last for minutes.

use std::fmt;
use std::str::FromStr;

use super::wire::{Connection, Failure, Outcome};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Lsn(pub u64);

impl fmt::Display for Lsn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:X}/{:X}", self.0 >> 32, self.0 as u32)
    }
}

impl FromStr for Lsn {
    type Err = Failure;

    fn from_str(text: &str) -> Outcome<Self> {
        let half = |digits| u32::from_str_radix(digits, 16).ok().map(u64::from);
        let parsed = text
            .split_once('/')
            .and_then(|(high, low)| Some(half(high)? << 32 | half(low)?));
        parsed.map(Self).ok_or(Failure::Malformed("log position"))
    }
}

impl Lsn {
    /// Only flushed log is streamed, and an idle server may leave its last records unflushed for a long time.
    pub async fn flush(self, connection: &mut Connection) -> Outcome<()> {
        let sql =
            format!("SELECT pg_logical_emit_message(true, 'cdcbench', '') WHERE pg_current_wal_flush_lsn() < '{self}'");
        connection.query(&sql).await.map(drop)
    }
}

/// A transaction's number as the stream gives it, without its epoch.
pub type Xid = u32;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Snapshot {
    /// Every transaction before this one has ended.
    pub xmin: u64,
    xmax: u64,
    running: Vec<Xid>,
}

impl Snapshot {
    /// Whether a transaction that is known to have committed is visible.
    pub fn sees(&self, xid: Xid) -> bool {
        (xid.wrapping_sub(self.xmax as Xid) as i32) < 0 && !self.running.contains(&xid)
    }
}

impl FromStr for Snapshot {
    type Err = Failure;

    fn from_str(text: &str) -> Outcome<Self> {
        let numbers = text.split([':', ',']).filter(|part| !part.is_empty()).map(str::parse);
        match numbers.collect::<Result<Vec<u64>, _>>().as_deref() {
            Ok([xmin, xmax, running @ ..]) => Ok(Self {
                xmin: *xmin,
                xmax: *xmax,
                running: running.iter().map(|xid| *xid as Xid).collect(),
            }),
            _ => Err(Failure::Malformed("snapshot")),
        }
    }
}

/// Where a repeatable-read transaction stands.
#[derive(Debug, Clone, Default)]
pub struct View {
    pub snapshot: Snapshot,
    /// At or after the commit of everything that the snapshot sees.
    pub lsn: Lsn,
    /// After every transaction that had written anything by `lsn`.
    pub next_xid: u64,
}

impl View {
    /// Runs `begin`, which must not take a snapshot, and then takes one.
    pub async fn take(connection: &mut Connection, begin: &str) -> Outcome<Self> {
        // `age` counts from the next transaction id, and does not use one up.
        let sql = format!(
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {begin}; \
             SELECT s, pg_current_wal_insert_lsn(), age(pg_snapshot_xmax(s)::xid) FROM pg_current_snapshot() s"
        );
        let [snapshot, lsn, age] = connection.row(&sql).await?;
        let snapshot: Snapshot = snapshot.parse()?;
        let age = age.parse().map_err(|_| Failure::Malformed("transaction age"))?;
        Ok(Self {
            next_xid: snapshot.xmax.saturating_add_signed(age),
            lsn: lsn.parse()?,
            snapshot,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_snapshot_sees_neither_running_nor_later_transactions_across_a_wraparound() {
        let epoch = 1u64 << 32;
        let snapshot: Snapshot = format!("{}:{}:{},{}", epoch - 2, epoch + 5, epoch - 2, epoch + 3)
            .parse()
            .unwrap();

        let seen = [u32::MAX - 2, u32::MAX - 1, u32::MAX, 3, 4, 5].map(|xid| snapshot.sees(xid));
        assert_eq!(seen, [true, false, true, false, true, false]);
    }

    #[test]
    fn a_position_is_written_as_the_server_writes_it() {
        assert_eq!("1A/F0".parse::<Lsn>().unwrap(), Lsn(0x1A_0000_00F0));
        assert_eq!(Lsn(0x1A_0000_00F0).to_string(), "1A/F0");
    }
}
