//! The tasks that read some of a job's partitions, one after another. Each is one transaction.

use std::sync::Arc;
use std::thread;
use std::time::Instant;

use super::Offsets;
use super::definition::Definition;
use super::job::{Job, JobState, Reason, ReasonCode, RowCounts};
use super::kafka::{OFFSET_OUT_OF_RANGE, TopicReader};
use super::scheduler::{JobGeneration, follow_table};
use crate::error::{DorisError, Outcome, doris_error};
use crate::rpc::NodeName;
use crate::store::cluster::Leadership;
use crate::store::input::{Builder, Syntax};
use crate::store::load::{LoadRequest, LoadTransaction};
use crate::store::transactions::LoadSource;
use crate::store::{Store, TICK};

pub struct TaskSeries {
    pub store: Arc<Store>,
    pub generation: JobGeneration,
    pub definition: Arc<Definition>,
    pub partitions: Vec<i32>,
    pub reader: TopicReader,
}

/// Why no further task runs.
enum SeriesEnd {
    /// The job's state has changed.
    Superseded,
    Pause(Reason),
}

enum TaskResult {
    /// There was no new message.
    Idle,
    /// No master, BE or transaction was available.
    Postponed,
    ReachedLimit,
    /// It reached the end of its partitions, or aborted.
    NeedsDelay,
}

struct Task {
    transaction: LoadTransaction,
    database: String,
    backend: NodeName,
}

impl TaskSeries {
    pub fn run_tasks(self) {
        if let Err(SeriesEnd::Pause(reason)) = self.run_until_end() {
            self.access_job(|job| job.status.set_state(JobState::Paused(reason)))
                .ok();
        }
    }

    fn access_job<T>(&self, access: impl FnOnce(&mut Job) -> T) -> Result<T, SeriesEnd> {
        let mut state = self.store.state();
        self.generation
            .find_job(&mut state.routine_loads)
            .map(access)
            .ok_or(SeriesEnd::Superseded)
    }

    fn run_until_end(&self) -> Result<(), SeriesEnd> {
        let syntax = Syntax::from_properties(&self.definition.list_format_properties());
        let syntax = syntax.map_err(|error| SeriesEnd::Pause(ReasonCode::CannotResume.with_message(error)))?;
        let mut idle_delay = TICK;
        loop {
            let start_time = Instant::now();
            let delay = match self.run_task(&syntax)? {
                TaskResult::Idle => idle_delay,
                TaskResult::Postponed => TICK,
                TaskResult::ReachedLimit => continue,
                TaskResult::NeedsDelay => {
                    idle_delay = self.definition.limits.interval;
                    idle_delay
                }
            };
            while let Some(time_left) = delay.checked_sub(start_time.elapsed()) {
                thread::sleep(time_left.min(TICK));
                self.access_job(|_| ())?;
            }
        }
    }

    fn run_task(&self, syntax: &Syntax) -> Result<TaskResult, SeriesEnd> {
        let mut offsets = self.access_job(|job| job.offsets.clone())?;
        offsets.retain(|partition, _| self.partitions.contains(partition));
        if !self.has_new_messages(&offsets)? {
            return Ok(TaskResult::Idle);
        }
        let Some(task) = self.begin_task()? else {
            return Ok(TaskResult::Postponed);
        };
        let error = match self.load_messages(&task, &offsets, syntax) {
            Ok(result) => return Ok(result),
            Err(error) => error,
        };
        task.transaction.abort(&mut self.store.state(), &error.0);
        self.access_job(|job| job.status.record_abort(&error.0))?;
        if error.0.contains(OFFSET_OUT_OF_RANGE) {
            return Err(SeriesEnd::Pause(ReasonCode::CannotResume.with_message(format_args!(
                "abort task with reason: {error}, the offset used by job does not exist in kafka"
            ))));
        }
        Ok(TaskResult::NeedsDelay)
    }

    fn has_new_messages(&self, offsets: &Offsets) -> Result<bool, SeriesEnd> {
        let known_ends = self.access_job(|job| job.status.end_offsets.clone())?;
        let mut has_new_messages = false;
        for (&partition, &offset) in offsets {
            let mut end_offset = known_ends.get(&partition).copied().unwrap_or(0);
            if end_offset <= offset {
                end_offset = self.fetch_end_offset(partition)?.max(end_offset);
                self.access_job(|job| job.status.end_offsets.insert(partition, end_offset))?;
            }
            if offset > end_offset {
                return Err(SeriesEnd::Pause(ReasonCode::Internal.with_message(format_args!(
                    "offset set in job: {offset} is greater than kafka latest offset: {end_offset} partition id: \
                     {partition}"
                ))));
            }
            has_new_messages |= offset < end_offset;
        }
        Ok(has_new_messages)
    }

    fn fetch_end_offset(&self, partition: i32) -> Result<i64, SeriesEnd> {
        self.reader.fetch_end_offset(partition).map_err(|error| {
            let message = format!("failed to get latest partition offset. {error}");
            SeriesEnd::Pause(ReasonCode::Partitions.with_message(message))
        })
    }

    /// `None` if the task has to wait. Each task is planned anew, so it sees the table's current columns.
    fn begin_task(&self) -> Result<Option<Task>, SeriesEnd> {
        let mut guard = self.store.state();
        let state = &mut *guard;
        let job = self.generation.find_job(&mut state.routine_loads);
        let job = job.ok_or(SeriesEnd::Superseded)?;
        follow_table(job, &state.catalog);
        let database = job.database.clone();
        let table = job.table.clone();
        let mut backends = Vec::from_iter(state.cluster.available_backends().iter().map(|backend| backend.name));
        backends.retain(|backend| state.cluster.is_backend_responsive(*backend));
        drop(guard);

        let task_id = uuid::Uuid::new_v4();
        let Some(backend_index) = task_id.as_u128().checked_rem(backends.len() as u128) else {
            return Ok(None);
        };
        let backend = backends[backend_index as usize];
        let transaction = self.store.begin_transaction(LoadRequest {
            database: &database,
            table: &table,
            label: &task_id.to_string(),
            source: LoadSource::RoutineLoadTask,
            coordinator: Some(backend),
            timeout: self.definition.limits.get_timeout(),
            options: &self.definition.options,
        });
        match transaction {
            Ok(transaction) => Ok(Some(Task {
                transaction,
                database,
                backend,
            })),
            Err(error) if self.should_retry_begin(&error, backend) => Ok(None),
            Err(error) => Err(SeriesEnd::Pause(
                ReasonCode::CreateTasks.with_message(format_args!("failed to create task: {error}")),
            )),
        }
    }

    fn should_retry_begin(&self, error: &DorisError, backend: NodeName) -> bool {
        let cluster = &self.store.state().cluster;
        let has_master = matches!(cluster.leadership(), Leadership::Answering);
        !has_master || !cluster.is_backend_responsive(backend) || error.0.starts_with("current running txns")
    }

    fn load_messages(&self, task: &Task, offsets: &Offsets, syntax: &Syntax) -> Outcome<TaskResult> {
        let transaction = &task.transaction;
        let mut rows = Builder::new(&transaction.plan);
        let add_message = |message: &[u8]| syntax.read(message, &mut rows);
        let consumption = self.reader.consume(offsets, &self.definition.limits, add_message)?;
        let parsed = rows.finish();
        let row_counts = RowCounts {
            total: parsed.total,
            errors: parsed.filtered,
            unselected: parsed.unselected,
        };
        let error_log_url = transaction.save_error_log(&self.store, &parsed);
        let load = transaction.prepare(&self.store, parsed, consumption.byte_count)?;
        self.wait_for_backend(task)?;

        // The rows and the offsets commit under one lock.
        let mut state = self.store.at_master()?;
        let build_superseded_error = || {
            doris_error!(
                "txn {} could not be COMMITTED while task has been aborted.",
                transaction.id
            )
        };
        self.generation
            .find_job(&mut state.routine_loads)
            .ok_or_else(build_superseded_error)?;
        let publication = transaction.commit(&mut state, load)?;
        if let Some(job) = self.generation.find_job(&mut state.routine_loads) {
            error_log_url
                .into_iter()
                .for_each(|url| job.status.add_error_log_url(url));
            job.record_commit(consumption.next_offsets, row_counts, consumption.byte_count);
        }
        drop(state);
        publication.publish()?;
        Ok(if consumption.has_reached_end {
            TaskResult::NeedsDelay
        } else {
            TaskResult::ReachedLimit
        })
    }

    /// A paused BE commits late. The transaction of a killed one ends when it restarts, or else at its timeout.
    fn wait_for_backend(&self, task: &Task) -> Outcome<()> {
        loop {
            let mut state = self.store.state();
            let transactions = &mut state.catalog.database(&task.database)?.transactions;
            transactions.expect_open(task.transaction.id)?;
            if state.cluster.is_backend_responsive(task.backend) {
                return Ok(());
            }
            drop(state);
            thread::sleep(TICK);
        }
    }
}
