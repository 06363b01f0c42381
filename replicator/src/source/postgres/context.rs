//! What the stream, the catalog watcher and the reads of one session share.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;
use xxhash_rust::xxh3::xxh3_64;

use super::point::{Lsn, Snapshot, Xid};
use super::state::{Followed, State};
use super::value::Zone;
use super::wire::{Connection, Connector, Outcome, Purpose};
use crate::config::{self, Pipeline, Selection, Startup};
use crate::model::{Error, Origin, Result, Span, TableName, TableSchema};

const MISSED_HEARTBEATS: u32 = 3;
const SHORTEST_SILENCE: Duration = Duration::from_secs(3);
/// Closing a connection that reads have left is cheaper than finding later that a firewall has forgotten it.
const LONGEST_IDLE: Duration = Duration::from_secs(10);

pub struct Context {
    pub settings: config::Postgres,
    pub connector: Connector,
    pub tables: Selection,
    pub startup: Startup,
    pub zone: Zone,
    /// Some transform has `primary-keys`, so rows may depend on any unique key of their table.
    pub has_transform_keys: bool,
    /// Tells this pipeline from another that has the same slot name and tables, in a publication's comment.
    pub destination_digest: String,
    pub hurry_watcher: Arc<Notify>,
    shared: Mutex<Shared>,
}

#[derive(Default)]
struct Shared {
    generation: Origin,
    declared: BTreeMap<TableName, Followed>,
    /// Streamed, and not yet seen to be visible.
    streamed: Vec<Xid>,
    distrusted_before: u64,
    is_accepted: bool,
    idle: Vec<(Connection, Instant)>,
}

impl Context {
    pub fn new(pipeline: &Pipeline, settings: &config::Postgres) -> Self {
        let source = &pipeline.source;
        Self {
            settings: settings.clone(),
            connector: Connector {
                server: settings.server.clone(),
                database: settings.database.clone(),
            },
            tables: source.tables.clone(),
            startup: source.startup.clone(),
            zone: Zone::new(&pipeline.time_zone),
            has_transform_keys: pipeline
                .transforms
                .iter()
                .any(|transform| !transform.primary_keys.is_empty()),
            destination_digest: format!("{:x}", xxh3_64(pipeline.describe_destination().as_bytes())),
            hurry_watcher: Arc::default(),
            shared: Mutex::default(),
        }
    }

    pub fn matches(&self, name: &TableName) -> bool {
        self.tables.matches(name.get_namespace(), &name.table)
    }

    /// Lets reads see what the stream has declared.
    pub fn share(&self, state: &State) {
        let mut shared = self.shared.lock();
        (shared.generation, shared.declared) = (state.generation, state.tables.clone());
    }

    /// The table behind a schema, if that is what the stream declared last and its rows are being streamed.
    pub fn declared(&self, schema: &TableSchema) -> Result<Followed> {
        let followed = self.shared.lock().declared.get(&schema.name).cloned();
        let is_current = |followed: &Followed| followed.doubt.is_none() && followed.table.has_layout_of(schema);
        followed
            .filter(is_current)
            .ok_or_else(|| Error::retry(format!("table {} is changing", schema.name)))
    }

    pub fn through(&self, lsn: Lsn) -> Span {
        Span::through(self.shared.lock().generation, lsn.0)
    }

    #[inline]
    pub fn note_streamed(&self, xid: Xid) {
        self.shared.lock().streamed.push(xid);
    }

    pub fn forget_visible(&self, snapshot: &Snapshot) {
        self.shared.lock().streamed.retain(|xid| !snapshot.sees(*xid));
    }

    pub fn streamed(&self) -> Vec<Xid> {
        self.shared.lock().streamed.clone()
    }

    /// An earlier session may have streamed transactions that still wait for a synchronous standby.
    pub fn distrust_writers_before(&self, xid: u64) {
        self.shared.lock().distrusted_before = xid;
    }

    pub fn distrusted_before(&self) -> u64 {
        self.shared.lock().distrusted_before
    }

    pub fn mark_accepted(&self) {
        self.shared.lock().is_accepted = true;
    }

    /// Whether the runtime has acknowledged a position in this session. Until then it may still reject the start, so
    /// the slot does not advance and no table is unpublished for being unselected.
    pub fn is_accepted(&self) -> bool {
        self.shared.lock().is_accepted
    }

    pub async fn connection(&self) -> Outcome<Connection> {
        let idle = self.shared.lock().idle.pop();
        match idle {
            Some((connection, _)) => Ok(connection),
            None => self.connector.connect(Purpose::Sql).await,
        }
    }

    /// Takes back a connection that is in no transaction.
    pub fn keep(&self, connection: Connection) {
        self.shared.lock().idle.push((connection, Instant::now()));
    }

    pub fn close_idle(&self) {
        self.shared
            .lock()
            .idle
            .retain(|(_, since)| since.elapsed() < LONGEST_IDLE);
    }

    /// After this long without an answer, a connection is in doubt.
    pub fn longest_silence(&self) -> Duration {
        (self.connector.server.heartbeat * MISSED_HEARTBEATS).max(SHORTEST_SILENCE)
    }
}
