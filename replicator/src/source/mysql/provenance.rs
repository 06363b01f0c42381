//! Evidence of the server that the saved state was made from, and its check at each start.

use serde::{Deserialize, Serialize};

use super::binlog::Event;
use super::dump::{Dump, Request};
use super::fingerprint::Fingerprint;
use super::instance::InstanceId;
use super::server::{Flavor, Server, Session};
use super::{gtid, unused_server_id};
use crate::model::{Error, Position, Result, Span};

/// Each attempt makes the server search a binlog file.
const MAX_ANCHOR_ATTEMPTS: usize = 4;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Provenance {
    pub instance: InstanceId,
    /// When the binlog file that was last read was created. It is the evidence while the server has no transactions.
    pub file_created_at_ms: Option<i64>,
    pub anchor: Option<Anchor>,
}

/// A recent transaction of the checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Anchor {
    pub txn: Span,
    pub fingerprint: Fingerprint,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    /// The server has the history that the checkpoint comes from.
    Proven,
    /// It is the same installation, but there was no transaction to record, and it has purged the other evidence.
    Unproven,
}

enum Lookup {
    Found(Fingerprint),
    /// The binlog goes back far enough, and has no such transaction or one without a fingerprint.
    Missing,
    Purged,
}

impl Provenance {
    /// Collects evidence from a server that is taken to be the origin of `position`.
    pub async fn collect(session: &mut Session<'_>, position: &Position, saved: Option<Self>) -> Result<Self> {
        let mut provenance = Self {
            instance: session.server.get_instance(),
            file_created_at_ms: None,
            anchor: None,
        };
        if let Some(saved) = saved {
            provenance = Self {
                instance: provenance.instance,
                ..saved
            };
        }
        if provenance.anchor.is_none() {
            provenance.anchor = find_anchor(session, position).await?;
        }
        Ok(provenance)
    }

    /// Call for a server that has run every GTID of `position`. Another server is a stop and not a repair, since a
    /// repair would replace the rows in Doris after a mere mistake in the address.
    pub async fn verify(&self, session: &mut Session<'_>, position: &Position) -> Result<Verdict> {
        let server = session.server;
        if let Some(anchor) = &self.anchor {
            match look_up_transaction(session, anchor.txn, position).await? {
                Lookup::Found(fingerprint) if fingerprint.matches(&anchor.fingerprint) => return Ok(Verdict::Proven),
                // The binlog starts after the anchor, so it either continues `position` or has a gap that is repaired.
                Lookup::Purged if self.instance == server.get_instance() => return Ok(Verdict::Proven),
                Lookup::Purged => {}
                Lookup::Found(_) | Lookup::Missing => {
                    let gtid = server.describe(&anchor.txn.into());
                    return Err(reject_server(format!(
                        "the source is not the server that the saved state was made from: its transaction {gtid} is \
                         not the one that was replicated"
                    )));
                }
            }
        }
        let gtids_have_uuids = session.flavor() == Flavor::MySql && !position.spans().is_empty();
        if gtids_have_uuids || self.is_file_retained(session, position).await? {
            Ok(Verdict::Proven)
        } else if self.instance == server.get_instance() {
            Ok(Verdict::Unproven)
        } else {
            Err(reject_server(
                "the source is not the server that the saved state was made from, and its binlog does not go back \
                 far enough to show that it is a replica of that server",
            ))
        }
    }

    async fn is_file_retained(&self, session: &mut Session<'_>, position: &Position) -> Result<bool> {
        let Some(expected_ms) = self.file_created_at_ms else {
            return Ok(false);
        };
        // Unrelated servers can rotate in the same second, but the file that was read starts at or before `position`.
        if session.has_purged_past(position).await? {
            return Ok(false);
        }
        for file in session.list_log_files().await? {
            match fetch_file_creation_ms(session.server, &file).await? {
                Some(created_at_ms) if created_at_ms >= expected_ms => return Ok(created_at_ms == expected_ms),
                _ => {}
            }
        }
        Ok(false)
    }
}

fn reject_server(cause: impl std::fmt::Display) -> Error {
    Error::stop(
        cause,
        "set `hostname` and `port` to that server or a replica of it, or start with --start-over to replace the rows \
         in Doris with this server's",
    )
}

async fn find_anchor(session: &mut Session<'_>, position: &Position) -> Result<Option<Anchor>> {
    let mut newest_transactions: Vec<_> = match session.flavor() {
        Flavor::MariaDb => gtid::newest_by_domain(position).spans().to_vec(),
        Flavor::MySql => position
            .spans()
            .iter()
            .map(|span| Span::one(span.origin, span.last))
            .collect(),
    };
    // The origin with the most transactions is the likeliest to have one in the retained files.
    newest_transactions.sort_by_key(|txn| std::cmp::Reverse(txn.last));
    for txn in newest_transactions
        .into_iter()
        .filter(|txn| txn.last > 0)
        .take(MAX_ANCHOR_ATTEMPTS)
    {
        match look_up_transaction(session, txn, position).await {
            Ok(Lookup::Found(fingerprint)) => return Ok(Some(Anchor { txn, fingerprint })),
            Err(error) if error.is_retry() => return Err(error),
            // The binlog before `position` need not be readable.
            _ => {}
        }
    }
    Ok(None)
}

/// Requests the binlog as a replica that lacks `txn` of `position` would, so the server finds it and sends it first.
async fn look_up_transaction(session: &mut Session<'_>, txn: Span, position: &Position) -> Result<Lookup> {
    let start = match session.flavor() {
        Flavor::MariaDb => gtid::rewind_domain(&session.position().await?, txn),
        Flavor::MySql => gtid::remove_transaction(position, txn),
    };
    if session.has_purged_past(&start).await? {
        return Ok(Lookup::Purged);
    }
    let server = session.server;
    let mut dump = Dump::open(server, unused_server_id(), Request::ScanAfter(&start)).await?;
    let mut bytes = Vec::new();
    let mut open_group = None;
    let mut fingerprint = None;
    while let Some(envelope) = dump
        .read_with_timeout(&mut bytes, server.config.connect_timeout)
        .await?
    {
        let event = envelope.read(&bytes)?;
        match event {
            Event::Begin(group) if group.txn == txn => open_group = Some(group),
            Event::Begin(_) => break,
            _ => {}
        }
        fingerprint = fingerprint.or_else(|| Fingerprint::compute(&open_group?, &event, envelope.logged_at_ms()));
        // MySQL starts a stream after any files that were written with gtid_mode=OFF. Reading on to the next new
        // transaction makes it report them.
        if fingerprint.is_some() && session.flavor() == Flavor::MariaDb {
            break;
        }
    }
    Ok(fingerprint.map_or(Lookup::Missing, Lookup::Found))
}

async fn fetch_file_creation_ms(server: &Server, file: &str) -> Result<Option<i64>> {
    let mut dump = Dump::open(server, unused_server_id(), Request::ScanFile(file)).await?;
    let mut bytes = Vec::new();
    while let Some(envelope) = dump
        .read_with_timeout(&mut bytes, server.config.connect_timeout)
        .await?
    {
        if let Event::FileStart = envelope.read(&bytes)? {
            return Ok(Some(envelope.logged_at_ms()));
        }
    }
    Ok(None)
}
