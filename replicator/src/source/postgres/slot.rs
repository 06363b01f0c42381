//! The replication slot, and whether it still holds all that the pipeline has not seen.

use std::time::Duration;

use postgres_protocol::escape::{escape_identifier, escape_literal};
use serde::Deserialize;

use super::Context;
use super::ownership::OwnedSender;
use super::point::Lsn;
use super::wire::{Connection, Outcome, Purpose};
use crate::model::{Error, Result};

const RELEASE_POLL: Duration = Duration::from_millis(20);
const MAX_RELEASE_POLLS: u32 = 250;
const TRANSACTION_POLL: Duration = Duration::from_millis(100);
/// Making a slot waits for every open write transaction.
const CREATION_TIMEOUT: Duration = Duration::from_secs(6 * 3600);

#[derive(Debug, Deserialize)]
pub struct Slot {
    /// It is a pgoutput slot of the pipeline's database.
    pub fits: bool,
    /// The server has removed log or catalog rows that it needs.
    pub invalidated: bool,
    /// It sends prepared transactions before they commit.
    two_phase: bool,
    confirmed: Option<String>,
    pub holder: Option<Holder>,
}

#[derive(Debug, Deserialize)]
pub struct Holder {
    pub pid: i32,
    pub name: Option<String>,
}

impl Slot {
    pub async fn find(connection: &mut Connection, name: &str) -> Outcome<Option<Self>> {
        let sql = format!(
            "SELECT coalesce((SELECT json_build_object( \
                'fits', (plugin, database) IS NOT DISTINCT FROM ('pgoutput', current_database()), \
                'invalidated', wal_status IS NOT DISTINCT FROM 'lost' OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL, \
                'two_phase', to_jsonb(s) ->> 'two_phase' IS NOT DISTINCT FROM 'true', \
                'confirmed', confirmed_flush_lsn, \
                'holder', CASE WHEN active THEN json_build_object('pid', active_pid, \
                    'name', (SELECT application_name FROM pg_stat_activity WHERE pid = active_pid)) END) \
             FROM pg_replication_slots s WHERE slot_name = {}), 'null')",
            escape_literal(name)
        );
        connection.json(&sql).await
    }

    /// Waits a few seconds for the slot's holder to leave, and returns the slot as it is then. A sender named
    /// `sender_name`, left from a connection that died in silence, is terminated.
    pub async fn wait_until_released(
        connection: &mut Connection,
        name: &str,
        sender_name: &str,
    ) -> Outcome<Option<Self>> {
        for _ in 0..MAX_RELEASE_POLLS {
            let slot = Self::find(connection, name).await?;
            let Some(held) = slot.as_ref().filter(|slot| slot.holder.is_some()) else {
                return Ok(slot);
            };
            if let Some(sender) = OwnedSender::prove(held, sender_name) {
                sender.terminate(connection).await?;
            }
            tokio::time::sleep(RELEASE_POLL).await;
        }
        Self::find(connection, name).await
    }

    /// Like [`wait_until_released`](Self::wait_until_released), but fails if the slot is still held.
    pub async fn find_free(connection: &mut Connection, name: &str, sender_name: &str) -> Result<Option<Self>> {
        let Some(slot) = Self::wait_until_released(connection, name, sender_name).await? else {
            return Ok(None);
        };
        let Some(holder) = &slot.holder else {
            return Ok(Some(slot));
        };
        let cause = format!("slot {name} is in use by process {}", holder.pid);
        let is_being_created = slot.confirmed.is_none();
        if is_being_created || OwnedSender::prove(&slot, sender_name).is_some() {
            return Err(Error::retry(cause));
        }
        Err(Error::stop(cause, "stop that consumer, or choose another `slot.name`"))
    }

    /// Whether it can stream from a later position, as a new slot would.
    pub fn is_reusable(&self) -> bool {
        self.confirmed().is_some() && !self.two_phase
    }

    /// Where the slot would stream from, if it can.
    pub fn confirmed(&self) -> Option<Lsn> {
        self.confirmed.as_ref().filter(|_| !self.invalidated)?.parse().ok()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Lifetime {
    Lasting,
    /// Dropped with the connection, so that a finished one-off copy does not hold the log for ever.
    Session,
}

/// `sender` is the replication connection.
pub async fn create(sender: &mut Connection, name: &str, lifetime: Lifetime) -> Outcome<()> {
    let quoted = escape_identifier(name);
    tracing::info!("creating slot {name}, which waits for open write transactions to end");
    let temporary = if lifetime == Lifetime::Session { "TEMPORARY" } else { "" };
    let no_snapshot = if sender.get_version() < 15 {
        "NOEXPORT_SNAPSHOT"
    } else {
        "(SNAPSHOT 'nothing')"
    };
    let command = format!("CREATE_REPLICATION_SLOT {quoted} {temporary} LOGICAL pgoutput {no_snapshot}");
    sender.row_within::<4>(CREATION_TIMEOUT, &command).await.map(drop)
}

/// Waits until every transaction with an id below `xid` has ended.
pub async fn wait_for_transactions_before(connection: &mut Connection, xid: u64) -> Outcome<()> {
    let sql = format!("SELECT pg_snapshot_xmin(pg_current_snapshot()) >= '{xid}'");
    while connection.row(&sql).await? != ["t"] {
        tokio::time::sleep(TRANSACTION_POLL).await;
    }
    Ok(())
}

pub async fn list_names(connection: &mut Connection) -> Outcome<Vec<String>> {
    Ok(connection
        .query("SELECT slot_name FROM pg_replication_slots")
        .await?
        .into_iter()
        .flatten()
        .collect())
}

/// Asks over a new connection whether the slot's sender is at work, as opposed to gone or waiting.
pub async fn sender_is_busy(context: &Context) -> Outcome<bool> {
    let sql = format!(
        "SELECT FROM pg_replication_slots JOIN pg_stat_activity ON pid = active_pid \
         WHERE slot_name = {} AND coalesce(wait_event_type, '') NOT IN ('Client', 'Activity')",
        escape_literal(&context.settings.slot)
    );
    Ok(!context
        .connector
        .connect(Purpose::Sql)
        .await?
        .query(&sql)
        .await?
        .is_empty())
}
