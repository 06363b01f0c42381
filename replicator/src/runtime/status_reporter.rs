//! Publishing the lag and the positions, for `/health` and `/metrics`.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use crate::dispatch::{LastBatch, TableSet, TableSlot};
use crate::model::Position;
use crate::source::Source;
use crate::status::{Lag, Progress, RetryState};

const PUBLISH_INTERVAL: Duration = Duration::from_millis(100);
const MISSED_HEARTBEATS: u32 = 3;
/// How far the stream may be past the start of a wait for it before that wait is reported.
const MAX_OVERDUE: Duration = Duration::from_secs(5);

pub struct StatusReporter {
    source: Arc<dyn Source>,
    next_publish_at: Instant,
    /// Since when some streaming table has been waiting for the stream in order to reconcile.
    pending_since: Option<Instant>,
    overdue_wait: Option<RetryState>,
}

impl StatusReporter {
    pub fn new(source: Arc<dyn Source>) -> Self {
        Self {
            source,
            next_publish_at: Instant::now(),
            pending_since: None,
            overdue_wait: None,
        }
    }

    /// Does nothing if it has published recently.
    pub fn publish(
        &mut self,
        tables: &TableSet,
        last_batch: Option<LastBatch>,
        saved_position: &Position,
        now: Instant,
    ) {
        if now < self.next_publish_at {
            return;
        }
        self.next_publish_at = now + PUBLISH_INTERVAL;
        self.report_overdue_wait(tables, last_batch, now);
        let summaries = Vec::from_iter(tables.list_slots().iter().map(TableSlot::summarize));
        let oldest_commit_ms = summaries.iter().filter_map(|summary| summary.oldest_commit_ms).min();
        let context = tables.get_context();
        let lag = match (oldest_commit_ms, last_batch) {
            _ if tables.list_slots().iter().any(TableSlot::is_starting) => Lag::Unknown,
            (Some(commit_ms), _) => Lag::Behind {
                age: convert_to_age(Timestamp::now().as_millisecond() - commit_ms),
                seen: now.into_std(),
            },
            (None, Some(batch)) => Lag::Level {
                age: convert_to_age(batch.delay_ms),
                until: batch.received_at.into_std()
                    + context.pipeline.source.get_heartbeat_interval() * MISSED_HEARTBEATS,
            },
            (None, None) => Lag::Unknown,
        };
        context.status.publish(Progress {
            lag,
            tables: summaries.iter().map(|summary| summary.source_table_count).sum(),
            copying: summaries.iter().map(|summary| summary.copying_count).sum(),
            buffered_bytes: summaries.iter().map(|summary| summary.buffered_bytes).sum(),
            read_position: self.source.describe(tables.get_stream().position()),
            saved_position: self.source.describe(saved_position),
        });
    }

    /// Reads and pending tables wait for the stream to reach a position that the source had when the wait began.
    fn report_overdue_wait(&mut self, tables: &TableSet, last_batch: Option<LastBatch>, now: Instant) {
        let streaming_tables = || {
            tables
                .list_slots()
                .iter()
                .filter(|slot| slot.is_streaming())
                .filter_map(TableSlot::get_table)
        };
        let has_pending = streaming_tables().any(|table| table.has_pending());
        self.pending_since = has_pending.then(|| self.pending_since.unwrap_or(now));
        let replicators = streaming_tables().flat_map(|table| &table.replicators);
        let read_waits =
            replicators.filter_map(|replicator| replicator.planner.get_oldest_wait(tables.get_stream().position()));
        let is_overdue = match (read_waits.chain(self.pending_since).min(), last_batch) {
            (Some(wait_start), Some(batch)) => {
                batch.received_at > wait_start + convert_to_age(batch.delay_ms) + MAX_OVERDUE
            }
            _ => false,
        };
        if !is_overdue {
            self.overdue_wait = None;
            return;
        }
        let status = &tables.get_context().status;
        let retry_state = self
            .overdue_wait
            .get_or_insert_with(|| status.track_retries("copying".into()));
        retry_state.note("the source's log has not reached a position that the source has reported");
    }
}

/// The source's clock may be ahead of ours.
fn convert_to_age(milliseconds: i64) -> Duration {
    Duration::from_millis(milliseconds.max(0).unsigned_abs())
}
