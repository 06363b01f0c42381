//! Brings the jobs in Doris into the state that the harness intends, as an operator would.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use cdcbench_checker::TableName;

use super::job::{Deployment, Job, Offsets};
use super::job_status::{JobState, JobStatus};
use crate::engine::{Engine, Row, Session, SqlError};
use crate::model::DorisLink;
use crate::stages::adapter::format_name;
use crate::stages::doris_sql::connect_to_doris;

/// A paused FE never answers.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);

/// By database and job name.
pub(super) type JobStatuses = BTreeMap<TableName, JobStatus>;

/// Each of its operations can be repeated after an error.
pub(super) struct JobController {
    link: DorisLink,
    session: Option<Session>,
    executed_statements: BTreeSet<String>,
    created_jobs: BTreeMap<TableName, Job>,
    /// Only these are resumed, so that a pause for any other reason stays visible.
    paused_jobs: BTreeSet<TableName>,
    /// Where a replaced job ended, by its topic and its table.
    final_offsets: BTreeMap<(String, TableName), Offsets>,
}

impl JobController {
    pub fn new(link: DorisLink) -> Self {
        Self {
            link,
            session: None,
            executed_statements: BTreeSet::new(),
            created_jobs: BTreeMap::new(),
            paused_jobs: BTreeSet::new(),
            final_offsets: BTreeMap::new(),
        }
    }

    async fn send_query(&mut self, sql: &str) -> Result<Vec<Row>, SqlError> {
        // A session is put back only after an answer, since a cancelled query leaves it unusable.
        let mut session = match self.session.take() {
            Some(session) => session,
            None => connect_to_doris(&self.link).await?,
        };
        let outcome = tokio::time::timeout(STATEMENT_TIMEOUT, session.query(sql)).await;
        let rows = outcome.map_err(|_| SqlError::Lost(format!("the FE did not answer in {STATEMENT_TIMEOUT:?}")))??;
        self.session = Some(session);
        Ok(rows)
    }

    async fn send_command(&mut self, verb: &str, name: &TableName) -> Result<(), SqlError> {
        let statement = format!("{verb} ROUTINE LOAD FOR {}", format_name(name));
        self.send_query(&statement).await.map(drop)
    }

    /// The newest job under each name that this has created.
    async fn fetch_statuses(&mut self) -> Result<JobStatuses, SqlError> {
        let databases = BTreeSet::from_iter(self.created_jobs.keys().map(|name| name.schema.clone()));
        let mut statuses = JobStatuses::new();
        for database in databases {
            self.send_query(&format!("USE {}", Engine::Mysql.quote(&database)))
                .await?;
            let rows = self.send_query("SHOW ALL ROUTINE LOAD").await?;
            let mut jobs = Vec::from_iter(rows.iter().map(JobStatus::from_row));
            jobs.sort_by_key(|job| job.id);
            statuses.extend(jobs.into_iter().map(|job| (TableName::new(&database, &job.name), job)));
        }
        statuses.retain(|name, _| self.created_jobs.contains_key(name));
        Ok(statuses)
    }

    /// Creates the jobs whose topics are among `topics`, and resumes those that [`Self::pause_jobs`] paused.
    ///
    /// Doris would pause a job whose topic is missing, and retry only after a backoff of up to five minutes.
    pub async fn run_jobs(
        &mut self,
        deployment: &Deployment,
        topics: &BTreeSet<String>,
    ) -> Result<JobStatuses, SqlError> {
        for statement in &deployment.table_statements {
            if !self.executed_statements.contains(statement) {
                self.send_query(statement).await?;
                self.executed_statements.insert(statement.clone());
            }
        }
        let mut statuses = self.fetch_statuses().await?;
        self.stop_replaced_jobs(deployment, &mut statuses).await?;
        for job in deployment.jobs.iter().filter(|job| topics.contains(&job.topic)) {
            match statuses.get_mut(&job.name) {
                None => self.create_job(job).await?,
                Some(status) if self.paused_jobs.contains(&job.name) => {
                    if status.state == JobState::PausedByUser {
                        self.send_command("RESUME", &job.name).await?;
                        status.state = JobState::NeedSchedule;
                    }
                    self.paused_jobs.remove(&job.name);
                }
                Some(_) => {}
            }
        }
        Ok(statuses)
    }

    async fn create_job(&mut self, job: &Job) -> Result<(), SqlError> {
        let offsets = self.final_offsets.get(&build_offsets_key(job)).cloned();
        // After a lost reply, the next status shows whether the job exists.
        self.created_jobs.insert(job.name.clone(), job.clone());
        let outcome = self
            .send_query(&job.format_creation(&offsets.unwrap_or_default()))
            .await;
        if let Err(SqlError::Refused { .. }) = outcome {
            self.created_jobs.remove(&job.name);
        }
        outcome.map(drop)
    }

    /// Doris cannot alter every part of a job, so a changed one is stopped, and created again from its offsets.
    async fn stop_replaced_jobs(
        &mut self,
        deployment: &Deployment,
        statuses: &mut JobStatuses,
    ) -> Result<(), SqlError> {
        let mut replaced_jobs = Vec::from_iter(self.created_jobs.values().cloned());
        replaced_jobs.retain(|job| !deployment.jobs.contains(job));
        for job in replaced_jobs {
            if let Some(status) = statuses.remove(&job.name) {
                if status.state != JobState::Ended {
                    self.send_command("STOP", &job.name).await?;
                }
                self.final_offsets.insert(build_offsets_key(&job), status.offsets);
            }
            self.created_jobs.remove(&job.name);
            self.paused_jobs.remove(&job.name);
        }
        Ok(())
    }

    /// Doris aborts the tasks that are in flight. The statuses are those from before.
    pub async fn pause_jobs(&mut self) -> Result<JobStatuses, SqlError> {
        let statuses = self.fetch_statuses().await?;
        for (name, status) in &statuses {
            if matches!(status.state, JobState::NeedSchedule | JobState::Running) {
                self.paused_jobs.insert(name.clone());
                self.send_command("PAUSE", name).await?;
            }
        }
        Ok(statuses)
    }

    pub async fn stop_jobs(&mut self) -> Result<(), SqlError> {
        let mut statuses = self.fetch_statuses().await?;
        self.stop_replaced_jobs(&Deployment::default(), &mut statuses).await
    }

    pub fn has_paused(&self, name: &TableName) -> bool {
        self.paused_jobs.contains(name)
    }
}

fn build_offsets_key(job: &Job) -> (String, TableName) {
    (job.topic.clone(), TableName::new(&job.name.schema, &job.table))
}
