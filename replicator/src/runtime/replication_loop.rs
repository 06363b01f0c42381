//! The loop of a session. It starts what is due and waits for one result, and all state belongs to its parts.

use std::time::Duration;

use tokio::time::{Instant, sleep_until, timeout};

use super::checkpointer::Checkpointer;
use super::load_scheduler::{ForceFlush, LoadScheduler};
use super::snapshot_scheduler::SnapshotScheduler;
use super::status_reporter::StatusReporter;
use super::task_scheduler::TaskScheduler;
use super::{Services, SessionClients};
use crate::config::Startup;
use crate::dispatch::{ChangeDispatcher, DispatchInput, TableSet};
use crate::lease::LeaseValidity;
use crate::model::Result;
use crate::status::RetryState;

pub struct ReplicationLoop {
    tables: TableSet,
    dispatcher: ChangeDispatcher,
    loads: LoadScheduler,
    tasks: TaskScheduler,
    snapshots: SnapshotScheduler,
    checkpointer: Checkpointer,
    status_reporter: StatusReporter,
    lease: LeaseValidity,
}

impl ReplicationLoop {
    pub fn new(services: &Services, clients: &SessionClients, tables: TableSet, dispatcher: ChangeDispatcher) -> Self {
        Self {
            loads: LoadScheduler::new(&services.pipeline, clients),
            tasks: TaskScheduler::new(clients),
            snapshots: SnapshotScheduler::new(&services.pipeline, clients),
            checkpointer: Checkpointer::new(services.store.clone(), clients.source.clone(), tables.get_stream()),
            status_reporter: StatusReporter::new(clients.source.clone()),
            lease: clients.lease.clone(),
            tables,
            dispatcher,
        }
    }

    /// Returns only with an error, or when a pipeline that just takes a snapshot has taken it. Safe to cancel.
    /// `connection_retries` is cleared by the first batch.
    pub async fn run(&mut self, connection_retries: &mut RetryState) -> Result<()> {
        let is_snapshot_only = self.tables.get_context().pipeline.source.startup == Startup::Snapshot;
        loop {
            self.lease.check_renewing()?;
            self.snapshots.release_reads(&mut self.tables);
            self.tables.queue_due_work();
            if let Some(error) = self.tables.find_first_error() {
                return Err(error.clone());
            }
            if is_snapshot_only && self.tables.has_copied_every_table() {
                tracing::info!("the snapshot is complete");
                return Ok(());
            }
            let next_read_at = self.snapshots.start_reads(&mut self.tables);
            self.run_iteration(ForceFlush::None, next_read_at).await?;
            if self.dispatcher.get_last_batch().is_some() {
                connection_retries.clear();
            }
        }
    }

    /// Finishes what it can of the changes that were read, within `flush_timeout`, and saves how far that got.
    /// The error of the table that failed first in the log, if any, is returned.
    pub async fn close(mut self, flush_timeout: Duration) -> Result<()> {
        let flush_result = timeout(flush_timeout, self.flush()).await.unwrap_or_else(|_| {
            tracing::warn!("not every load or schema change was finished; the next start settles them");
            Ok(())
        });
        self.loads.abort_all().await;
        self.checkpointer.save_final_position(&self.tables).await?;
        self.acknowledge_saved_position();
        self.tables.find_first_error().cloned().map_or(flush_result, Err)
    }

    async fn flush(&mut self) -> Result<()> {
        while self.tables.has_table_behind() || self.loads.has_unfinished_loads(&mut self.tables) {
            self.run_iteration(ForceFlush::All, None).await?;
        }
        Ok(())
    }

    /// Starts what is due, then waits for a result, for input or for the next timer.
    /// Reads the stream only if the buffers have capacity and `force_flush` is `ForceFlush::None`.
    async fn run_iteration(&mut self, force_flush: ForceFlush, next_read_at: Option<Instant>) -> Result<()> {
        let now = Instant::now();
        self.tasks.start_tasks(&mut self.tables, now);
        let next_load_at = self.loads.start_loads(&mut self.tables, force_flush, now);
        let next_save_at = self.checkpointer.start_save(&self.tables, now);
        let last_batch = self.dispatcher.get_last_batch();
        self.status_reporter
            .publish(&self.tables, last_batch, self.checkpointer.get_saved_position(), now);
        let wake_at = [next_read_at, next_load_at]
            .into_iter()
            .flatten()
            .fold(next_save_at, Instant::min);
        let input = match force_flush {
            _ if !self.loads.has_capacity(&mut self.tables, next_load_at) => DispatchInput::None,
            ForceFlush::None => DispatchInput::BacklogsAndStream,
            ForceFlush::All => DispatchInput::Backlogs,
        };
        tokio::select! {
            biased;
            Some(load) = self.loads.wait_for_load() => self.loads.finish_load(load, &mut self.tables),
            Some(task) = self.tasks.wait_for_task() => self.tasks.finish_task(task, &mut self.tables),
            Some(read) = self.snapshots.wait_for_read() => self.snapshots.finish_read(read),
            Some(saved) = self.checkpointer.wait_for_save() => {
                saved?;
                self.acknowledge_saved_position();
            }
            dispatched = self.dispatcher.dispatch_next(&mut self.tables, input) => dispatched?,
            () = sleep_until(wake_at) => {}
        }
        Ok(())
    }

    fn acknowledge_saved_position(&self) {
        if let Some(position) = self.checkpointer.find_position_to_acknowledge(&self.tables) {
            self.dispatcher.acknowledge(position.clone());
        }
    }
}
