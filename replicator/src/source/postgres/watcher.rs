//! Watches the catalog, since the stream carries no DDL, and keeps the publication in line with it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{Notify, watch};

use super::Context;
use super::catalog::{self, Catalog, Standing};
use super::ownership::ClaimSet;
use super::point::{Snapshot, Xid};
use super::publication::publish_and_read;
use super::wire::Connection;
use crate::model::{Error, Result};
use crate::status::{RetryState, Status};

const POLL: Duration = Duration::from_millis(200);
/// On a large catalog, polls are spaced out to take at most this fraction of the server's time on one core.
const REST_FACTOR: u32 = 50;
const LONGEST_POLL: Duration = Duration::from_secs(2);
const LOCK_RETRY: Duration = Duration::from_secs(3);

/// The newest catalog, and the latest snapshot in which its tables were still the same.
#[derive(Clone)]
struct Sighting {
    catalog: Arc<Catalog>,
    confirmed: Snapshot,
}

/// The stream's end of the watcher.
pub struct Catalogs {
    sightings: watch::Receiver<Sighting>,
    hurry: Arc<Notify>,
    visibility_wait: RetryState,
}

impl Catalogs {
    pub fn latest(&self) -> Arc<Catalog> {
        self.sightings.borrow().catalog.clone()
    }

    /// Returns when there may be a newer catalog. Safe to cancel.
    pub async fn changed(&mut self) {
        if self.sightings.changed().await.is_err() {
            std::future::pending().await
        }
    }

    /// A catalog that holds all DDL up to and in a streamed transaction.
    pub async fn after(&mut self, xid: Xid) -> Arc<Catalog> {
        let mut pause = Duration::from_millis(5);
        loop {
            let sighting = self.sightings.borrow_and_update().clone();
            if sighting.confirmed.sees(xid) {
                self.visibility_wait.clear();
                return sighting.catalog;
            }
            self.visibility_wait.note(format_args!(
                "transaction {xid} is not visible; it may wait for a synchronous standby"
            ));
            self.hurry.notify_one();
            let _ = tokio::time::timeout(pause, self.changed()).await;
            pause = POLL.min(pause * 2);
        }
    }
}

pub struct Watcher {
    context: Arc<Context>,
    connection: Connection,
    pub owned: ClaimSet,
    publishing_wait: RetryState,
    sightings: watch::Sender<Sighting>,
    rest: Duration,
    digest: String,
    /// When to try again to publish a table whose lock could not be had.
    retry_at: Option<Instant>,
}

impl Watcher {
    pub fn new(
        context: Arc<Context>,
        connection: Connection,
        owned: ClaimSet,
        catalog: Arc<Catalog>,
        status: &Arc<Status>,
    ) -> (Self, Catalogs) {
        let digest = catalog.digest.clone();
        let confirmed = catalog.view.snapshot.clone();
        let retry_at = (!catalog.pending.is_empty()).then(Instant::now);
        let (sightings, receiver) = watch::channel(Sighting { catalog, confirmed });
        let visibility_wait = status.track_retries("confirming the columns of streamed rows".into());
        let catalogs = Catalogs {
            sightings: receiver,
            hurry: context.hurry_watcher.clone(),
            visibility_wait,
        };
        let publishing_wait = status.track_retries("publishing tables".into());
        (
            Self {
                context,
                connection,
                owned,
                publishing_wait,
                sightings,
                rest: POLL,
                digest,
                retry_at,
            },
            catalogs,
        )
    }

    pub async fn run(&mut self) -> Result<!> {
        loop {
            let rest = self.look().await?;
            let _ = tokio::time::timeout(rest, self.context.hurry_watcher.notified()).await;
        }
    }

    /// Returns how long to rest.
    async fn look(&mut self) -> Result<Duration> {
        let started = Instant::now();
        let must_retry = self.retry_at.is_some_and(|at| at <= started);
        let [snapshot] = self
            .connection
            .row_within(self.context.longest_silence(), "SELECT pg_current_snapshot()")
            .await?;
        let (snapshot, round_trip) = (snapshot.parse::<Snapshot>()?, started.elapsed());
        self.context.forget_visible(&snapshot);
        self.context.close_idle();
        if snapshot == self.sightings.borrow().confirmed && !must_retry {
            return Ok(POLL);
        }
        let (snapshot, digest) = catalog::digest(&mut self.connection).await?;
        // One slow answer from a busy server says nothing about the size of its catalog.
        self.rest = (started.elapsed().saturating_sub(2 * round_trip) * REST_FACTOR)
            .min(self.rest * 5 / 4)
            .clamp(POLL, LONGEST_POLL);
        if digest == self.digest && !must_retry {
            self.sightings.send_modify(|sighting| sighting.confirmed = snapshot);
        } else {
            self.read_again().await?;
        }
        Ok(self.rest)
    }

    async fn read_again(&mut self) -> Result<()> {
        let catalog = publish_and_read(&mut self.connection, &self.context, &mut self.owned).await?;
        let known = self.sightings.borrow().catalog.clone();
        let is_replaced = catalog.inventory.get_publication_oid() != known.inventory.get_publication_oid();
        if is_replaced || !catalog.publishes_all_operations {
            return Err(Error::retry(format!(
                "publication {} was dropped or altered",
                self.context.settings.publication
            )));
        }
        match catalog
            .entries
            .iter()
            .find(|(_, entry)| entry.standing == Standing::Unpublished)
        {
            Some((name, _)) => self
                .publishing_wait
                .note(format_args!("another transaction holds a lock on table {name}")),
            None => self.publishing_wait.clear(),
        }
        self.digest.clone_from(&catalog.digest);
        self.retry_at = (!catalog.pending.is_empty()).then(|| Instant::now() + LOCK_RETRY);
        let confirmed = catalog.view.snapshot.clone();
        let catalog = if catalog.entries == known.entries {
            known
        } else {
            Arc::new(catalog)
        };
        catalog.view.lsn.flush(&mut self.connection).await?;
        self.sightings.send_replace(Sighting { catalog, confirmed });
        Ok(())
    }
}
