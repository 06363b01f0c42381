//! CREATE, ALTER, PAUSE, RESUME and STOP ROUTINE LOAD.

use std::sync::Arc;

use jiff::tz::TimeZone;

use super::definition::{Definition, LoadClauses, check_alterable};
use super::job::{Job, JobState, JobStatus, ReasonCode};
use super::kafka::Topic;
use super::source::{KafkaSource, Position};
use super::{Offsets, Properties, scheduler};
use crate::error::{Outcome, doris_error, require};
use crate::sql::{Model, Privilege, Scope, TableName};
use crate::store::query::{Command, Reply, Session};
use crate::store::{State, Store};
use crate::value::time;

/// `max_routine_load_job_num`. Doris checks it before adding a job, so one more fits.
const MAX_JOB_COUNT: usize = 100;
const MAX_NAME_LENGTH: usize = 64;
const DONE: Reply = Reply::Done {
    affected_rows: 0,
    info: String::new(),
};

pub struct CreateJob {
    pub name: TableName,
    pub table: String,
    pub clauses: LoadClauses,
    pub properties: Properties,
    pub source_properties: Properties,
    pub comment: String,
}

pub struct AlterJob {
    pub name: TableName,
    pub properties: Properties,
    pub source_properties: Properties,
}

pub struct ChangeState {
    pub transition: Transition,
    /// `None` for all jobs of the current database.
    pub name: Option<TableName>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Transition {
    Pause,
    Resume,
    Stop,
}

impl Job {
    pub(super) fn get_scope(&self) -> Scope {
        Scope::Table(self.database.clone(), self.table.clone())
    }
}

impl State {
    /// The job called `name` that has not ended, if the session may load its table.
    fn find_operable_job(&mut self, name: &TableName, session: &Session) -> Outcome<&mut Job> {
        let (database, name) = session.resolve(name)?;
        let database_id = self.catalog.database(database)?.id;
        let mut jobs = self
            .routine_loads
            .values_mut()
            .filter(|job| !job.status.state.is_final());
        let job = jobs.find(|job| job.database_id == database_id && job.name == name);
        let job = job.ok_or_else(|| doris_error!("There is not operable routine load job with name {name}"))?;
        self.accounts
            .require_privilege(&session.user, Privilege::Load, &job.get_scope())?;
        Ok(job)
    }
}

fn check_name(name: &str) -> Outcome<()> {
    let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    let starts_with_letter = name.starts_with(|character: char| character.is_ascii_alphabetic());
    require!(
        starts_with_letter && name.len() <= MAX_NAME_LENGTH && name.bytes().all(is_legal),
        "Incorrect ROUTINE LOAD NAME name '{name}'. Maybe routine load job name is longer than 64 or contains illegal \
         characters"
    );
    Ok(())
}

fn read_zone(properties: &Properties) -> Outcome<TimeZone> {
    let name = properties.get("timezone").map_or("UTC", String::as_str);
    time::zone(name).ok_or_else(|| doris_error!("Unknown or incorrect time zone: '{name}'"))
}

/// Contacts Kafka only if the statement lists partitions.
fn resolve_positions(source: &KafkaSource, positions: &[(i32, Position)]) -> Outcome<Offsets> {
    if positions.is_empty() {
        return Ok(Offsets::new());
    }
    Topic::open(source)?.resolve_positions(positions)
}

impl Command for CreateJob {
    fn execute(mut self: Box<Self>, store: &Arc<Store>, session: &Session) -> Outcome<Reply> {
        let (database, name) = session.resolve(&self.name)?;
        let state = store.at_master()?;
        let scope = Scope::Table(database.to_owned(), self.table.clone());
        state
            .accounts
            .require_privilege(&session.user, Privilege::Load, &scope)?;
        let table = Arc::clone(&state.catalog.entry(database, &self.table)?.table);
        drop(state);
        require!(
            self.clauses.merge_type == "APPEND" || table.schema().model == Model::Unique,
            "load by MERGE or DELETE is only supported in unique tables."
        );
        check_name(name)?;

        let session_zone = session.variable("time_zone")?;
        self.properties.entry("timezone".into()).or_insert(session_zone.into());
        let mut source = KafkaSource::default();
        let positions = source.apply_properties(&self.source_properties, &read_zone(&self.properties)?)?;
        let default_group = format!("{name}_{}", uuid::Uuid::new_v4());
        source
            .custom_properties
            .entry("group.id".into())
            .or_insert(default_group);
        let definition = Definition::new(self.clauses, self.properties, source)?;
        let offsets = resolve_positions(&definition.source, &positions)?;

        let mut state = store.at_master()?;
        let database_id = state.catalog.database(database)?.id;
        let live_jobs = Vec::from_iter(state.routine_loads.values().filter(|job| !job.status.state.is_final()));
        require!(
            !live_jobs
                .iter()
                .any(|job| job.database_id == database_id && job.name == name),
            "Name {name} already used in db {database}"
        );
        require!(
            live_jobs.len() <= MAX_JOB_COUNT,
            "There are more than {MAX_JOB_COUNT} routine load jobs are running. exceed limit."
        );
        let id = store.next_id();
        let job = Job {
            id,
            name: name.to_owned(),
            database: database.to_owned(),
            database_id,
            table: self.table,
            table_id: table.id,
            user: session.user.clone(),
            comment: self.comment,
            definition: Arc::new(definition),
            has_fixed_partitions: !offsets.is_empty(),
            create_time: time::now(),
            offsets,
            status: JobStatus::new(),
        };
        state.routine_loads.insert(id, job);
        scheduler::start_scheduling(Arc::clone(store), id);
        Ok(DONE)
    }
}

impl Command for AlterJob {
    fn execute(self: Box<Self>, store: &Arc<Store>, session: &Session) -> Outcome<Reply> {
        check_alterable(&self.properties)?;
        require!(
            !self.properties.is_empty() || !self.source_properties.is_empty(),
            "No properties are specified"
        );
        let old = Arc::clone(&store.at_master()?.find_operable_job(&self.name, session)?.definition);
        let mut properties = old.properties.clone();
        properties.extend(self.properties);
        let mut source = old.source.clone();
        let mut positions = Vec::new();
        if !self.source_properties.is_empty() {
            positions = source.apply_properties(&self.source_properties, &read_zone(&properties)?)?;
        }
        let has_offsets = self.source_properties.contains_key("kafka_offsets");
        require!(
            positions.is_empty() || has_offsets,
            "Must set offset or default offset with partition property"
        );
        let definition = Definition::new(old.clauses.clone(), properties, source)?;
        let offsets = resolve_positions(&definition.source, &positions)?;

        let mut state = store.at_master()?;
        let job = state.find_operable_job(&self.name, session)?;
        require!(
            job.status.state.is_paused(),
            "Only supports modification of PAUSED jobs"
        );
        for partition in offsets.keys() {
            require!(
                job.offsets.contains_key(partition),
                "The specified partition {partition} is not in the consumed partitions"
            );
        }
        // Doris forgets the progress even if the topic stays the same.
        if self.source_properties.contains_key("kafka_topic") {
            job.offsets.clear();
            job.status.end_offsets.clear();
        }
        job.offsets.extend(offsets);
        job.definition = Arc::new(definition);
        Ok(DONE)
    }
}

impl Command for ChangeState {
    fn execute(self: Box<Self>, store: &Arc<Store>, session: &Session) -> Outcome<Reply> {
        let next_state = match self.transition {
            Transition::Pause => {
                let message = format!("User {} pauses routine load job", session.user);
                JobState::Paused(ReasonCode::ManualPause.with_message(message))
            }
            Transition::Resume => JobState::NeedSchedule,
            Transition::Stop => JobState::Stopped,
        };
        let state = &mut *store.at_master()?;
        if let Some(name) = &self.name {
            let job = state.find_operable_job(name, session)?;
            return job.status.set_state_for_user(next_state).map(|()| DONE);
        }
        let database_id = state.catalog.database(session.database_or(None)?)?.id;
        for job in state.routine_loads.values_mut() {
            let is_permitted = state
                .accounts
                .has_privilege(&session.user, Privilege::Load, &job.get_scope());
            if job.database_id == database_id && !job.status.state.is_final() && is_permitted {
                // A job that is paused already is skipped.
                job.status.set_state_for_user(next_state.clone()).ok();
            }
        }
        Ok(DONE)
    }
}
