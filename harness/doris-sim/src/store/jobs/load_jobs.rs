//! The record of Broker Loads, SHOW LOAD and CANCEL LOAD. A Stream Load is no job, so neither statement sees one.

use std::collections::BTreeMap;
use std::sync::Arc;

use sqlparser::tokenizer::Token;

use super::build_empty_reply;
use crate::error::{Outcome, doris_error, require};
use crate::sql::{Privilege, Scope, Select, Tokens, parse_show_clauses};
use crate::store::input::Parsed;
use crate::store::load::LoadTransaction;
use crate::store::predicate::like;
use crate::store::query::{Command, Grid, Reply, Session};
use crate::store::{State, Store};
use crate::value::time;

/// The oldest of the jobs that have ended are forgotten beyond this number.
const MAX_JOB_COUNT: usize = 2000;
const COLUMN_NAMES: &str = "#JobId Label State Type EtlInfo ErrorMsg CreateTime LoadFinishTime URL User";

#[derive(Default)]
pub struct LoadJobs(BTreeMap<u64, LoadJob>);

pub(super) struct LoadJob {
    database_id: u64,
    label: String,
    user: String,
    pub state: JobState,
    /// Empty once the job has ended.
    pub transactions: Vec<Arc<LoadTransaction>>,
    loaded_count: u64,
    filtered_count: u64,
    unselected_count: u64,
    error_message: Option<String>,
    error_url: Option<String>,
    create_time: String,
    finish_time: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum JobState {
    Pending,
    Loading,
    Committed,
    Finished,
    Cancelled,
}

#[derive(Clone, Copy)]
pub(super) enum CancelType {
    User,
    Listing,
    Loading,
    Quality,
}

impl JobState {
    fn get_name(self) -> &'static str {
        match self {
            Self::Pending => "PENDING",
            Self::Loading => "LOADING",
            Self::Committed => "COMMITTED",
            Self::Finished => "FINISHED",
            Self::Cancelled => "CANCELLED",
        }
    }

    fn can_be_cancelled(self) -> bool {
        matches!(self, Self::Pending | Self::Loading)
    }
}

impl CancelType {
    fn get_name(self) -> &'static str {
        match self {
            Self::User => "USER_CANCEL",
            Self::Listing => "ETL_RUN_FAIL",
            Self::Loading => "LOAD_RUN_FAIL",
            Self::Quality => "ETL_QUALITY_UNSATISFIED",
        }
    }
}

impl LoadJob {
    pub fn new(database_id: u64, label: &str, user: &str) -> Self {
        Self {
            database_id,
            label: label.to_owned(),
            user: user.to_owned(),
            state: JobState::Pending,
            transactions: Vec::new(),
            loaded_count: 0,
            filtered_count: 0,
            unselected_count: 0,
            error_message: None,
            error_url: None,
            create_time: time::now(),
            finish_time: None,
        }
    }

    pub fn record_rows(&mut self, parsed: &Parsed, error_url: Option<String>) {
        self.loaded_count += parsed.count_loaded();
        self.filtered_count += parsed.filtered;
        self.unselected_count += parsed.unselected;
        self.error_url = error_url.or(self.error_url.take());
    }

    /// Returns the job's transactions.
    pub fn finish(&mut self, state: JobState) -> Vec<Arc<LoadTransaction>> {
        self.state = state;
        self.finish_time = Some(time::now());
        std::mem::take(&mut self.transactions)
    }
}

impl LoadJobs {
    pub(super) fn add_job(&mut self, id: u64, job: LoadJob) {
        let oldest_ended = self.0.iter().find(|(_, job)| job.finish_time.is_some());
        if let Some((&oldest_id, _)) = oldest_ended.filter(|_| self.0.len() >= MAX_JOB_COUNT) {
            self.0.remove(&oldest_id);
        }
        self.0.insert(id, job);
    }

    /// The label of a cancelled job can be used again.
    pub(super) fn has_label(&self, database_id: u64, label: &str) -> bool {
        let mut jobs = self.0.values().filter(|job| job.state != JobState::Cancelled);
        jobs.any(|job| job.database_id == database_id && job.label == label)
    }

    pub(super) fn get_job(&mut self, id: u64) -> Outcome<&mut LoadJob> {
        self.0
            .get_mut(&id)
            .ok_or_else(|| doris_error!("Load job does not exist"))
    }

    /// `None` once the job has committed or was cancelled.
    pub(super) fn find_active_job(&mut self, id: u64) -> Option<&mut LoadJob> {
        self.0.get_mut(&id).filter(|job| job.state.can_be_cancelled())
    }
}

impl State {
    pub(super) fn cancel_load_job(&mut self, id: u64, cancel_type: CancelType, message: &str) {
        let Some(job) = self.load_jobs.find_active_job(id) else {
            return;
        };
        job.error_message = Some(format!("type:{}; msg:{message}", cancel_type.get_name()));
        for transaction in job.finish(JobState::Cancelled) {
            transaction.abort(self, message);
        }
    }
}

struct JobCommand {
    database: Option<String>,
    /// A job must meet all.
    conditions: Vec<JobCondition>,
    action: JobAction,
}

enum JobAction {
    Show(Box<Select>),
    Cancel,
}

enum JobCondition {
    Label(String),
    LabelPattern(Vec<char>),
    State(String),
}

pub fn parse_command(tokens: &mut Tokens) -> Outcome<Option<Box<dyn Command>>> {
    let is_cancellation = tokens.words("CANCEL LOAD");
    if !is_cancellation && !tokens.words("SHOW LOAD") {
        return Ok(None);
    }
    let has_database = tokens.words("FROM") || tokens.words("IN");
    let database = has_database.then(|| tokens.name()).transpose()?;
    let mut conditions = Vec::new();
    while tokens.words(if conditions.is_empty() { "WHERE" } else { "AND" }) {
        conditions.push(parse_condition(tokens)?);
    }
    let action = if is_cancellation {
        require!(!conditions.is_empty(), "Where clause can't be null");
        JobAction::Cancel
    } else {
        JobAction::Show(parse_show_clauses(tokens)?)
    };
    Ok(Some(Box::new(JobCommand {
        database,
        conditions,
        action,
    })))
}

fn parse_condition(tokens: &mut Tokens) -> Outcome<JobCondition> {
    if tokens.words("LABEL LIKE") {
        return Ok(JobCondition::LabelPattern(tokens.string()?.chars().collect()));
    }
    match (tokens.name()?.to_lowercase().as_str(), tokens.eat(&Token::Eq)) {
        ("label", true) => tokens.string().map(JobCondition::Label),
        ("state", true) => tokens.string().map(JobCondition::State),
        _ => Err(doris_error!(
            "Where clause should looks like: LABEL = \"your_load_label\", or LABEL LIKE \"matcher\", or STATE = \
             \"PENDING|ETL|LOADING|FINISHED|CANCELLED\", or compound predicate with operator AND"
        )),
    }
}

impl JobCondition {
    fn matches(&self, job: &LoadJob) -> bool {
        match self {
            Self::Label(label) => job.label == *label,
            Self::LabelPattern(pattern) => like(&job.label, pattern),
            Self::State(name) => job.state.get_name().eq_ignore_ascii_case(name),
        }
    }
}

impl Command for JobCommand {
    fn execute(self: Box<Self>, store: &Arc<Store>, session: &Session) -> Outcome<Reply> {
        let database = session.database_or(self.database.as_deref())?;
        let mut state = store.at_master()?;
        let scope = Scope::Database(database.to_owned());
        let accounts = &state.accounts;
        accounts.require_privilege(&session.user, Privilege::Load, &scope)?;
        let database_id = state.catalog.database(database)?.id;
        let is_selected = |job: &LoadJob| {
            job.database_id == database_id && self.conditions.iter().all(|condition| condition.matches(job))
        };
        let jobs = Vec::from_iter(state.load_jobs.0.iter().filter(|(_, job)| is_selected(job)));
        if let JobAction::Show(select) = self.action {
            return Ok(Reply::Selection(build_grid(&jobs), select));
        }

        require!(!jobs.is_empty(), "Load job does not exist");
        let active_jobs = jobs.iter().filter(|(_, job)| job.state.can_be_cancelled());
        let active_ids = Vec::from_iter(active_jobs.map(|(id, _)| **id));
        require!(!active_ids.is_empty(), "There is no uncompleted job");
        for id in active_ids {
            state.cancel_load_job(id, CancelType::User, "user cancel");
        }
        Ok(build_empty_reply())
    }
}

fn build_grid(jobs: &[(&u64, &LoadJob)]) -> Grid {
    let mut grid = Grid::new(COLUMN_NAMES);
    for &(id, job) in jobs {
        let row_counts = format!(
            "unselected.rows={}; dpp.abnorm.ALL={}; dpp.norm.ALL={}",
            job.unselected_count, job.filtered_count, job.loaded_count
        );
        #[rustfmt::skip]
        grid.push(&[
            id, &job.label, &job.state.get_name(), &"BROKER", &row_counts, &job.error_message, &job.create_time,
            &job.finish_time, &job.error_url, &job.user,
        ]);
    }
    grid
}
