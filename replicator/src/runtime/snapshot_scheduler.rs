//! Runs the reads that the snapshot planners ask for, a bounded number at a time, for the tables that are streaming.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use super::SessionClients;
use super::repair_pacing::RepairPacing;
use crate::blocking::propagate_panic;
use crate::config::Pipeline;
use crate::dispatch::TableSet;
use crate::model::{Error, Result};
use crate::sink::Sink;
use crate::snapshot::{Fetch, FetchRequest, Fetched};
use crate::source::{Limit, Source};
use crate::status::RetryState;
use crate::table::TargetTable;

const MIN_CONNECTIONS: usize = 4;
const MAX_CONNECTIONS: usize = 32;
const CHUNK_LIMIT: Limit = Limit {
    rows: 25_000,
    bytes: 3 << 20,
};
/// How long a first attempt may take, in case its connection has died in silence. Each failure adds as much again.
const READ_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_TIMEOUT_INCREASES: u32 = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct ReplicatorId {
    table_index: usize,
    replicator_index: usize,
}

pub struct SnapshotScheduler {
    source: Arc<dyn Source>,
    sink: Arc<dyn Sink>,
    connection_count: usize,
    chunk_limit: Limit,
    next_ticket: u64,
    tasks: JoinSet<FinishedRead>,
    /// Not yet handed to their planner, whose table a task may own.
    finished_reads: Vec<FinishedRead>,
    /// Where the last read failed.
    retries: HashMap<ReplicatorId, ReadRetry>,
    pacing: HashMap<ReplicatorId, RepairPacing>,
}

struct ReadRetry {
    state: RetryState,
    due_at: Instant,
}

pub struct FinishedRead {
    id: ReplicatorId,
    ticket: u64,
    result: Result<Fetched>,
}

impl SnapshotScheduler {
    pub fn new(pipeline: &Pipeline, clients: &SessionClients) -> Self {
        let max_connections = pipeline
            .source
            .max_connections
            .unwrap_or(usize::MAX)
            .min(MAX_CONNECTIONS);
        let rows = pipeline
            .source
            .chunk_rows
            .map_or(CHUNK_LIMIT.rows, |rows| rows as usize);
        Self {
            source: clients.source.clone(),
            sink: clients.sink.clone(),
            connection_count: pipeline
                .parallelism
                .unwrap_or_default()
                .max(MIN_CONNECTIONS)
                .min(max_connections),
            chunk_limit: Limit { rows, ..CHUNK_LIMIT },
            next_ticket: 0,
            tasks: JoinSet::new(),
            finished_reads: Vec::new(),
            retries: HashMap::new(),
            pacing: HashMap::new(),
        }
    }

    /// `None` if no read is running. Safe to cancel.
    pub async fn wait_for_read(&mut self) -> Option<FinishedRead> {
        self.tasks.join_next().await.map(propagate_panic)
    }

    pub fn finish_read(&mut self, read: FinishedRead) {
        self.finished_reads.push(read);
    }

    /// Hands finished reads to their planners, and writes those that the stream has passed into the buffers.
    pub fn release_reads(&mut self, tables: &mut TableSet) {
        for read in std::mem::take(&mut self.finished_reads) {
            let table_index = read.id.table_index;
            let Some(table) = tables.get_table_mut(table_index) else {
                self.finished_reads.push(read);
                continue;
            };
            if let Err(error) = self.hand_over_read(read, table) {
                tables.fail(table_index, error);
            }
        }
        for id in list_busy_replicators(tables) {
            let is_streaming = tables.list_slots()[id.table_index].is_streaming();
            if !is_streaming || count_held_reads(tables, id) == 0 {
                continue;
            }
            if !tables.has_buffer_capacity() || tables.get_context().store.has_dead_letters() {
                return;
            }
            if let Some((table, cursor)) = tables.get_loadable_table(id.table_index)
                && let Err(error) = table.release_reads(id.replicator_index, cursor)
            {
                tables.fail(id.table_index, error);
            }
        }
    }

    /// Returns when a read that failed may be tried again.
    pub fn start_reads(&mut self, tables: &mut TableSet) -> Option<Instant> {
        let mut busy = list_busy_replicators(tables);
        self.retries
            .retain(|id, _| busy.contains(id) || !tables.list_slots()[id.table_index].is_streaming());
        if busy.is_empty() {
            return None;
        }
        discard_reads_of_waiting_tables(tables);
        let now = Instant::now();
        let mut held_count: usize = busy.iter().map(|id| count_held_reads(tables, *id)).sum();
        let first_index = self.next_ticket as usize % busy.len();
        busy.rotate_left(first_index);
        for id in busy {
            while self.tasks.len() < self.connection_count && held_count < self.connection_count * 2 {
                let has_started = self.start_read(tables, id, now);
                if !has_started {
                    break;
                }
                held_count += 1;
            }
        }
        self.retries
            .values()
            .map(|retry| retry.due_at)
            .filter(|due_at| *due_at > now)
            .min()
    }

    fn start_read(&mut self, tables: &mut TableSet, id: ReplicatorId, now: Instant) -> bool {
        let retry = self.retries.get(&id);
        if retry.is_some_and(|retry| retry.due_at > now) {
            return false;
        }
        let failure_count = retry.map_or(0, |retry| retry.state.failures());
        let read_timeout = READ_TIMEOUT * (1 + failure_count.min(MAX_TIMEOUT_INCREASES));
        let is_paused = self.pacing.get(&id).is_some_and(|pacing| pacing.get_next_start() > now);
        let Some((table, cursor)) = tables.get_loadable_table(id.table_index) else {
            return false;
        };
        if let Err(error) = table.check_source_is_readable(id.replicator_index, "the log lacks values of its rows") {
            tables.fail(id.table_index, error);
            return false;
        }
        let ticket = self.next_ticket;
        table.replicators[id.replicator_index].planner.set_paused(is_paused);
        let Some((schema, request)) = table.plan_read(id.replicator_index, ticket, cursor) else {
            return false;
        };
        if let FetchRequest::Split = request {
            self.pacing
                .entry(id)
                .and_modify(|pacing| pacing.record_pass_start(now))
                .or_insert_with(|| RepairPacing::new(now));
        }
        let fetch = Fetch {
            source: self.source.clone(),
            sink: self.sink.clone(),
            schema,
            limit: self.chunk_limit,
            range_count: self.connection_count,
            after: cursor.reach(),
        };
        self.next_ticket += 1;
        self.tasks.spawn(async move {
            let describe_timeout = |_| {
                Err(Error::retry(format_args!(
                    "a read took more than {} s",
                    read_timeout.as_secs()
                )))
            };
            let result = timeout(read_timeout, fetch.run(request))
                .await
                .unwrap_or_else(describe_timeout);
            FinishedRead { id, ticket, result }
        });
        true
    }

    /// Fails if the read ended in a stop.
    fn hand_over_read(&mut self, read: FinishedRead, table: &mut TargetTable) -> Result<()> {
        let FinishedRead { id, ticket, result } = read;
        let error = result.as_ref().err().cloned();
        let replicator = &mut table.replicators[id.replicator_index];
        let is_expected = replicator.planner.fetched(ticket, result.ok());
        if !is_expected {
            return Ok(());
        }
        let now = Instant::now();
        let Some(error) = error else {
            if let Some(pacing) = self.pacing.get_mut(&id).filter(|_| replicator.planner.is_in_pass()) {
                pacing.record_read(now);
            }
            self.retries.remove(&id);
            return Ok(());
        };
        let retry = self.retries.entry(id).or_insert_with(|| ReadRetry {
            state: table
                .context
                .status
                .track_retries(format!("copying {}", replicator.table)),
            due_at: now,
        });
        retry.due_at = now + retry.state.fail(error)?;
        Ok(())
    }
}

/// The replicators of streaming tables that have something to read.
fn list_busy_replicators(tables: &TableSet) -> Vec<ReplicatorId> {
    let mut busy = Vec::new();
    for (table_index, slot) in tables.list_slots().iter().enumerate() {
        let Some(table) = slot.get_table().filter(|_| slot.is_streaming()) else {
            continue;
        };
        for (replicator_index, replicator) in table.replicators.iter().enumerate() {
            if !replicator.planner.is_idle() {
                busy.push(ReplicatorId {
                    table_index,
                    replicator_index,
                });
            }
        }
    }
    busy
}

fn count_held_reads(tables: &TableSet, id: ReplicatorId) -> usize {
    let table = tables.list_slots()[id.table_index].get_table();
    table.map_or(0, |table| table.replicators[id.replicator_index].planner.reads())
}

/// Frees the memory of reads that cannot be released now, for the tables that can use it.
fn discard_reads_of_waiting_tables(tables: &mut TableSet) {
    for index in 0..tables.list_slots().len() {
        if !tables.list_slots()[index].is_streaming()
            && let Some(table) = tables.get_table_mut(index)
        {
            table.discard_reads();
        }
    }
}
