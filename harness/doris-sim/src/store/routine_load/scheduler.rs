//! The master's background work for one job: it follows the table, finds partitions and divides them among tasks.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::Jobs;
use super::definition::Definition;
use super::job::{Job, JobState, ReasonCode, SCHEDULER_INTERVAL};
use super::kafka::Topic;
use super::task::TaskSeries;
use crate::error::Outcome;
use crate::store::catalog::Catalog;
use crate::store::cluster::Leadership;
use crate::store::{State, Store, TICK};

/// A job between two changes of its state.
#[derive(Clone, Copy)]
pub struct JobGeneration {
    job_id: u64,
    generation: u64,
}

impl JobGeneration {
    fn from_job(job: &Job) -> Self {
        Self {
            job_id: job.id,
            generation: job.status.generation,
        }
    }

    /// `None` once the job's state has changed.
    pub fn find_job(self, jobs: &mut Jobs) -> Option<&mut Job> {
        let job = jobs.get_mut(&self.job_id);
        job.filter(|job| job.status.generation == self.generation)
    }
}

/// What scheduling needs of a job, so that Kafka can be asked outside the state's lock.
struct ScheduleRequest {
    generation: JobGeneration,
    definition: Arc<Definition>,
    known_partitions: Vec<i32>,
    has_fixed_partitions: bool,
    is_running: bool,
}

pub fn start_scheduling(store: Arc<Store>, job_id: u64) {
    thread::spawn(move || {
        let mut last_request_time = Instant::now();
        while !store.state().routine_loads[&job_id].status.state.is_final() {
            let request = update_job(&mut store.state(), job_id, last_request_time.elapsed());
            if let Some(request) = request {
                last_request_time = Instant::now();
                schedule_job(&store, &request);
            }
            thread::sleep(TICK);
        }
    });
}

/// Returns a request if the job needs tasks, or a look for new partitions.
fn update_job(state: &mut State, job_id: u64, time_since_request: Duration) -> Option<ScheduleRequest> {
    let has_master = matches!(state.cluster.leadership(), Leadership::Answering);
    let job = state.routine_loads.get_mut(&job_id);
    let job = job.filter(|job| has_master && !job.status.state.is_final())?;
    follow_table(job, &state.catalog);
    job.status.resume_if_due();
    let is_running = job.status.state == JobState::Running;
    let is_discovery_due = is_running && !job.has_fixed_partitions && time_since_request >= SCHEDULER_INTERVAL;
    (is_discovery_due || job.status.state == JobState::NeedSchedule).then(|| ScheduleRequest {
        generation: JobGeneration::from_job(job),
        definition: Arc::clone(&job.definition),
        known_partitions: job.offsets.keys().copied().collect(),
        has_fixed_partitions: job.has_fixed_partitions,
        is_running,
    })
}

/// A rename keeps the table's id and a truncate its name. A job that finds neither is cancelled.
pub(super) fn follow_table(job: &mut Job, catalog: &Catalog) {
    let database = catalog.databases.get(&job.database);
    let Some(database) = database.filter(|database| database.id == job.database_id) else {
        let reason = ReasonCode::Database.with_message(format_args!("db {}not exist", job.database_id));
        return job.status.set_state(JobState::Cancelled(reason));
    };
    let same_id = database.tables.iter().find(|(_, entry)| entry.table.id == job.table_id);
    match same_id.or(database.tables.get_key_value(&job.table)) {
        Some((name, entry)) => {
            job.table.clone_from(name);
            job.table_id = entry.table.id;
        }
        None => {
            let reason = ReasonCode::Table.with_message("table does not exist");
            job.status.set_state(JobState::Cancelled(reason));
        }
    }
}

fn schedule_job(store: &Arc<Store>, request: &ScheduleRequest) {
    // A running job goes on with the partitions that it has.
    if let Err(error) = start_tasks(store, request)
        && !request.is_running
        && let Some(job) = request.generation.find_job(&mut store.state().routine_loads)
    {
        job.status
            .set_state(JobState::Paused(ReasonCode::Partitions.with_message(error)));
    }
}

fn start_tasks(store: &Arc<Store>, request: &ScheduleRequest) -> Outcome<()> {
    let definition = &request.definition;
    let topic = Topic::open(&definition.source)?;
    let mut new_partitions = topic.partitions.clone();
    new_partitions.retain(|partition| !request.has_fixed_partitions && !request.known_partitions.contains(partition));
    if request.is_running && new_partitions.is_empty() {
        return Ok(());
    }
    let default_position = definition.source.default_position;
    let positions = Vec::from_iter(new_partitions.iter().map(|&partition| (partition, default_position)));
    let new_offsets = topic.resolve_positions(&positions)?;
    let partitions = [&request.known_partitions[..], &new_partitions].concat();
    let task_count = partitions.len().min(definition.limits.max_task_count);
    let readers: Vec<_> = (0..task_count).map(|_| topic.create_reader()).collect::<Outcome<_>>()?;

    let mut state = store.state();
    let Some(job) = request.generation.find_job(&mut state.routine_loads) else {
        return Ok(());
    };
    job.offsets.extend(new_offsets);
    job.status.set_state(JobState::Running);
    job.status.task_count = task_count;
    for (index, reader) in readers.into_iter().enumerate() {
        let series = TaskSeries {
            store: Arc::clone(store),
            generation: JobGeneration::from_job(job),
            definition: Arc::clone(definition),
            partitions: partitions.iter().copied().skip(index).step_by(task_count).collect(),
            reader,
        };
        thread::spawn(move || series.run_tasks());
    }
    Ok(())
}
