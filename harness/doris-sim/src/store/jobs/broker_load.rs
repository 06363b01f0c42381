//! Runs a Broker Load. The statement returns once the job exists, and a thread then loads the files.

use std::sync::Arc;
use std::thread;

use super::broker_load_statement::{BrokerLoad, FileGroup};
use super::build_empty_reply;
use super::load_jobs::{CancelType, JobState, LoadJob};
use super::s3::S3File;
use crate::error::{Outcome, doris_error, require};
use crate::sql::{Privilege, Scope};
use crate::store::Store;
use crate::store::input::Builder;
use crate::store::load::{LoadRequest, LoadTransaction, check_label_format};
use crate::store::query::{Command, Reply, Session};
use crate::store::table::Load;
use crate::store::transactions::{LoadSource, Status};

impl Command for BrokerLoad {
    fn execute(self: Box<Self>, store: &Arc<Store>, session: &Session) -> Outcome<Reply> {
        let (database, label) = session.resolve(&self.label)?;
        check_label_format(label)?;
        for group in &self.file_groups {
            let scope = Scope::Table(database.to_owned(), group.table.clone());
            store
                .state()
                .accounts
                .require_privilege(&session.user, Privilege::Load, &scope)?;
            store.plan_load(database, &group.table, &group.options)?;
        }

        let mut state = store.at_master()?;
        let found = state.catalog.database(database)?;
        let database_id = found.id;
        let transaction = found.transactions.by_label(label);
        let is_used = transaction.is_some_and(|(_, status)| status != Status::Aborted)
            || state.load_jobs.has_label(database_id, label);
        require!(!is_used, "Label [{label}] has already been used.");
        let job_id = store.next_id();
        state
            .load_jobs
            .add_job(job_id, LoadJob::new(database_id, label, &session.user));
        drop(state);

        let database = database.to_owned();
        let runner = JobRunner {
            store: Arc::clone(store),
            job_id,
            database,
            load: *self,
        };
        thread::spawn(move || runner.run_job());
        Ok(build_empty_reply())
    }
}

struct JobRunner {
    store: Arc<Store>,
    job_id: u64,
    database: String,
    load: BrokerLoad,
}

impl JobRunner {
    fn run_job(&self) {
        let list_files = |group| self.list_files(group);
        let files: Outcome<Vec<_>> = self.load.file_groups.iter().map(list_files).collect();
        let (cancel_type, error) = match files.map(|files| self.load_files(&files)) {
            Ok(Ok(())) => return,
            Ok(Err(error)) if error.0.contains("DATA_QUALITY_ERROR") => (CancelType::Quality, error),
            Ok(Err(error)) => (CancelType::Loading, error),
            Err(error) => (CancelType::Listing, error),
        };
        let mut state = self.store.state();
        state.cancel_load_job(self.job_id, cancel_type, &error.detailed());
    }

    fn list_files(&self, group: &FileGroup) -> Outcome<Vec<S3File>> {
        let mut files = Vec::new();
        for uri in &group.uris {
            files.extend(self.load.server.list_files(uri)?);
        }
        require!(
            !files.is_empty(),
            "No source files found in the specified paths: [{}]",
            group.uris.join(", ")
        );
        Ok(files)
    }

    /// `files` has an entry for each file group.
    fn load_files(&self, files: &[Vec<S3File>]) -> Outcome<()> {
        let mut loads = Vec::new();
        for (index, (group, files)) in self.load.file_groups.iter().zip(files).enumerate() {
            let transaction = self.begin_transaction(index, group)?;
            let load = self.read_files(&transaction, group, files)?;
            loads.push((transaction, load));
        }

        let mut state = self.store.at_master()?;
        let mut publications = Vec::new();
        // A cancellation has aborted every transaction, so then the first commit fails.
        for (transaction, load) in loads {
            publications.push(transaction.commit(&mut state, load)?);
        }
        state.load_jobs.get_job(self.job_id)?.state = JobState::Committed;
        drop(state);
        publications
            .into_iter()
            .try_for_each(|publication| publication.publish())?;
        self.store
            .state()
            .load_jobs
            .get_job(self.job_id)?
            .finish(JobState::Finished);
        Ok(())
    }

    /// A transaction here has one table, so each file group has its own.
    fn begin_transaction(&self, group_index: usize, group: &FileGroup) -> Outcome<Arc<LoadTransaction>> {
        let label = match group_index {
            0 => self.load.label.table.clone(),
            _ => format!("job_{}_{group_index}", self.job_id),
        };
        let transaction = Arc::new(self.store.begin_transaction(LoadRequest {
            database: &self.database,
            table: &group.table,
            label: &label,
            source: LoadSource::BatchLoadJob,
            coordinator: None,
            timeout: self.load.timeout,
            options: &group.options,
        })?);
        let mut state = self.store.state();
        let Some(job) = state.load_jobs.find_active_job(self.job_id) else {
            let error = doris_error!("the job is cancelled");
            transaction.abort(&mut state, &error.0);
            return Err(error);
        };
        job.state = JobState::Loading;
        job.transactions.push(Arc::clone(&transaction));
        Ok(transaction)
    }

    fn read_files(&self, transaction: &LoadTransaction, group: &FileGroup, files: &[S3File]) -> Outcome<Load> {
        let mut rows = Builder::new(&transaction.plan);
        let mut byte_count = 0;
        for file in files {
            let bytes = self.load.server.read_file(file)?;
            byte_count += bytes.len() as u64;
            group.syntax.read(&bytes, &mut rows);
        }
        let parsed = rows.finish();
        let error_url = transaction.save_error_log(&self.store, &parsed);
        self.store
            .state()
            .load_jobs
            .get_job(self.job_id)?
            .record_rows(&parsed, error_url);
        transaction.prepare(&self.store, parsed, byte_count)
    }
}
