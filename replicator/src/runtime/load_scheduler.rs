//! When each table's buffer is loaded.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::Instant;

use super::SessionClients;
use super::rate_limiter::LoadRateLimiter;
use crate::blocking::propagate_panic;
use crate::config::Pipeline;
use crate::dispatch::TableSet;
use crate::lease::LeaseValidity;
use crate::model::Result;
use crate::sink::{Delivery, Sink};
use crate::table::TableLoad;

/// A load is stalled once it has taken this long, or has had to be repeated.
const STALL_TIMEOUT: Duration = Duration::from_secs(3);
/// This many stalled loads do not count as in flight. With more, the sink as a whole is failing.
const MAX_EXEMPT_LOADS: usize = 8;

/// Which buffers are loaded without waiting for the flush interval.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ForceFlush {
    None,
    All,
}

pub struct LoadScheduler {
    sink: Arc<dyn Sink>,
    lease: LeaseValidity,
    flush_interval: Duration,
    rate_limiter: LoadRateLimiter,
    /// By the index of their table.
    in_flight: HashMap<usize, LoadInFlight>,
    tasks: JoinSet<FinishedLoad>,
}

struct LoadInFlight {
    started_at: Instant,
    attempt_count: Arc<AtomicU32>,
}

pub struct FinishedLoad {
    table_index: usize,
    load: TableLoad,
    result: Result<Delivery>,
}

impl LoadInFlight {
    fn is_stalled(&self, now: Instant) -> bool {
        self.attempt_count.load(Ordering::Relaxed) > 1 || now >= self.started_at + STALL_TIMEOUT
    }
}

impl LoadScheduler {
    pub fn new(pipeline: &Pipeline, clients: &SessionClients) -> Self {
        Self {
            sink: clients.sink.clone(),
            lease: clients.lease.clone(),
            flush_interval: pipeline.sink.flush_interval,
            rate_limiter: LoadRateLimiter::new(pipeline.sink.load_rate, Instant::now()),
            in_flight: HashMap::new(),
            tasks: JoinSet::new(),
        }
    }

    /// Starts the loads that are due, longest waiting first. Returns when the next may be due.
    pub fn start_loads(&mut self, tables: &mut TableSet, force_flush: ForceFlush, now: Instant) -> Option<Instant> {
        for (&index, load) in &self.in_flight {
            if load.is_stalled(now) {
                tables.stall(index);
            }
        }
        loop {
            let allowed_at = self.rate_limiter.get_next_start(self.count_limited_loads(now), now)?;
            if allowed_at > now {
                return Some(allowed_at);
            }
            let (due_at, index) = self.find_next_due(tables, force_flush, now)?;
            if due_at > now {
                return Some(due_at);
            }
            self.start_load(tables, index, now);
        }
    }

    /// Whether more rows may enter the buffers. `next_load_at` is the result of [`Self::start_loads`].
    pub fn has_capacity(&self, tables: &mut TableSet, next_load_at: Option<Instant>) -> bool {
        if tables.get_context().store.has_dead_letters() {
            return false;
        }
        if tables.has_buffer_capacity() {
            return true;
        }
        // A range that was in doubt goes as one load, so its buffer must be let fill. It fitted in one before.
        let can_free_memory = self.count_limited_loads(Instant::now()) > 0 || next_load_at.is_some();
        !can_free_memory && tables.is_refilling()
    }

    pub fn has_unfinished_loads(&self, tables: &mut TableSet) -> bool {
        !self.in_flight.is_empty() || self.find_next_due(tables, ForceFlush::All, Instant::now()).is_some()
    }

    /// `None` if no load is in flight. Safe to cancel.
    pub async fn wait_for_load(&mut self) -> Option<FinishedLoad> {
        self.tasks.join_next().await.map(propagate_panic)
    }

    pub fn finish_load(&mut self, finished: FinishedLoad, tables: &mut TableSet) {
        let index = finished.table_index;
        self.in_flight.remove(&index);
        self.rate_limiter
            .record_finish(finished.result.as_ref().is_ok_and(|delivery| delivery.pushed_back));
        if let Err(error) = finished.result {
            return tables.fail(index, error);
        }
        finished
            .load
            .finish(tables.get_table_mut(index).expect("a task waits for its table's load"));
        tables.end_stall(index);
    }

    pub async fn abort_all(&mut self) {
        self.tasks.shutdown().await;
    }

    fn count_limited_loads(&self, now: Instant) -> usize {
        let stalled_count = self.in_flight.values().filter(|load| load.is_stalled(now)).count();
        self.in_flight.len() - stalled_count.min(MAX_EXEMPT_LOADS)
    }

    /// The time of the next load, and the index of its table.
    fn find_next_due(&self, tables: &mut TableSet, force_flush: ForceFlush, now: Instant) -> Option<(Instant, usize)> {
        let interval = self.rate_limiter.get_interval(self.flush_interval);
        let mut earliest = None;
        let mut largest = None;
        let mut waiting_bytes = 0;
        for index in 0..tables.list_slots().len() {
            let is_active = tables.list_slots()[index].is_active();
            let Some((table, cursor)) = tables.get_loadable_table(index) else {
                continue;
            };
            if is_active {
                waiting_bytes += table.buffer.waiting_bytes();
            }
            let Some(due_at) = table.buffer.due(interval, now) else {
                continue;
            };
            if !table.is_caught_up(cursor) {
                continue;
            }
            let is_finishing_copy = table
                .replicators
                .iter()
                .any(|replicator| replicator.planner.is_finishing());
            let is_forced = force_flush == ForceFlush::All || is_finishing_copy;
            let due_at = if is_forced { now } else { due_at.max(now) };
            let candidate = (due_at, table.buffer.seniority(), index);
            earliest = Some(earliest.map_or(candidate, |earliest| candidate.min(earliest)));
            largest = largest.max(Some((table.buffer.waiting_bytes(), table.buffer.is_full(), index)));
        }
        // Whatever holds up the stream goes first.
        let is_near_limit = waiting_bytes > tables.get_buffer_limit() * 2 / 3;
        match largest {
            Some((_, is_full, index)) if is_full || is_near_limit => Some((now, index)),
            _ => earliest.map(|(due_at, _, index)| (due_at, index)),
        }
    }

    fn start_load(&mut self, tables: &mut TableSet, table_index: usize, now: Instant) {
        let (table, cursor) = tables
            .get_loadable_table(table_index)
            .expect("a table that is due is loadable");
        let load = TableLoad::start(table, cursor, now).expect("a buffer that is due has rows");
        self.rate_limiter.record_start(load.count_bytes());
        self.in_flight.insert(
            table_index,
            LoadInFlight {
                started_at: now,
                attempt_count: load.share_attempt_count(),
            },
        );
        let sink = self.sink.clone();
        let lease = self.lease.clone();
        self.tasks.spawn(async move {
            let result = load.deliver(&*sink, &lease).await;
            FinishedLoad {
                table_index,
                load,
                result,
            }
        });
    }
}
