//! Planning a load, and the transaction of a load that runs inside the cluster rather than on a client's connection.

use std::sync::Arc;
use std::time::Duration;

use super::commit::{Opening, Publication, build_label_error, check_label_format};
use super::{ERROR_LOGS_KEPT, check_new_keys};
use crate::error::{Outcome, require};
use crate::rpc::{NodeName, Role};
use crate::store::catalog::Entry;
use crate::store::input::{LoadOptions, Parsed, Plan};
use crate::store::loadable_defaults::check_loadable_defaults;
use crate::store::schema::Schema;
use crate::store::table::{Content, Load};
use crate::store::transactions::{End, LoadSource, Status};
use crate::store::{State, Store};

/// What planning needs of a table, so that it can run outside the state's lock.
pub(super) struct LoadTarget {
    pub table_id: u64,
    schema: Arc<Schema>,
    is_altering: bool,
}

impl LoadTarget {
    pub fn new(entry: &Entry) -> Self {
        Self {
            table_id: entry.table.id,
            schema: entry.table.schema(),
            is_altering: entry.altering,
        }
    }

    pub fn plan_load(&self, store: &Store, options: &LoadOptions) -> Outcome<Plan> {
        check_loadable_defaults(&self.schema)?;
        let plan = Plan::new(Arc::clone(&self.schema), options, store.limits.max_string_bytes)?;
        require!(
            !self.is_altering || plan.partial.is_none(),
            "Can't do partial update when table is doing schema change."
        );
        Ok(plan)
    }
}

pub struct LoadRequest<'a> {
    pub database: &'a str,
    pub table: &'a str,
    pub label: &'a str,
    pub source: LoadSource,
    /// The BE whose restart aborts the transaction, or `None` if the FE coordinates it.
    pub coordinator: Option<NodeName>,
    pub timeout: Duration,
    pub options: &'a LoadOptions,
}

/// Stays PREPARE until it is committed, aborted or timed out.
pub struct LoadTransaction {
    pub id: u64,
    pub plan: Arc<Plan>,
    database: String,
    table_id: u64,
    coordinator: Option<NodeName>,
}

impl Store {
    /// Validates `options` against the table, without a transaction.
    pub(in crate::store) fn plan_load(&self, database: &str, table: &str, options: &LoadOptions) -> Outcome<Plan> {
        let target = LoadTarget::new(self.state().catalog.entry(database, table)?);
        target.plan_load(self, options)
    }

    pub(in crate::store) fn begin_transaction(&self, request: LoadRequest<'_>) -> Outcome<LoadTransaction> {
        let LoadRequest {
            database,
            table,
            label,
            source,
            coordinator,
            timeout,
            options,
        } = request;
        check_label_format(label)?;
        let target = LoadTarget::new(self.state().catalog.entry(database, table)?);
        let plan = target.plan_load(self, options)?;

        let state = &mut *self.at_master()?;
        let found = state.catalog.database(database)?;
        found.entry_by_id(target.table_id)?.check_writable(&state.cluster)?;
        if let Some((txn, status)) = found.transactions.by_label(label)
            && status != Status::Aborted
        {
            return Err(build_label_error(label, txn, status));
        }
        let opening = Opening {
            database,
            table: target.table_id,
            label: label.into(),
            source,
            coordinator,
            timeout,
        };
        Ok(LoadTransaction {
            id: self.open_txn(state, opening)?,
            plan: Arc::new(plan),
            database: database.to_owned(),
            table_id: target.table_id,
            coordinator,
        })
    }
}

impl LoadTransaction {
    /// Returns the URL of the log, or `None` if no row was filtered.
    pub fn save_error_log(&self, store: &Store, parsed: &Parsed) -> Option<String> {
        let mut state = store.state();
        let first_backend = state.cluster.available_backends().first().map(|backend| backend.name);
        state.save_error_log(self.coordinator.or(first_backend)?, self.id, parsed)
    }

    /// Applies the filter ratio and the limits of the table.
    pub fn prepare(&self, store: &Store, parsed: Parsed, byte_count: u64) -> Outcome<Load> {
        let row_count = parsed.count_loaded();
        let batch = parsed.accepted(&self.plan)?;
        check_new_keys(store, &self.database, self.table_id, &self.plan, &batch)?;
        if row_count > 0 {
            store.check_versions(&mut store.state(), &self.database, self.table_id)?;
        }
        Ok(Load {
            plan: Arc::clone(&self.plan),
            content: Content::Parsed(batch),
            rows: row_count,
            bytes: byte_count,
        })
    }

    pub(in crate::store) fn commit(&self, state: &mut State, load: Load) -> Outcome<Publication> {
        state.commit(&self.database, self.id, load, Duration::ZERO)
    }

    /// Does nothing if the transaction has ended.
    pub(in crate::store) fn abort(&self, state: &mut State, reason: &str) {
        if let Ok(database) = state.catalog.database(&self.database) {
            let reason = reason.to_owned();
            database.transactions.end(self.id, End::Aborted { reason });
        }
    }

    /// Prepares, commits and publishes the rows, and aborts the transaction if that fails.
    pub fn finish(&self, store: &Store, parsed: Parsed) -> Outcome<()> {
        let byte_count = parsed.count_bytes();
        let publication = self
            .prepare(store, parsed, byte_count)
            .and_then(|load| self.commit(&mut *store.at_master()?, load))
            .inspect_err(|error| self.abort(&mut store.state(), &error.0))?;
        publication.publish()
    }
}

impl State {
    /// Returns the URL at which `backend` serves the log, or `None` if no row was filtered.
    pub(super) fn save_error_log(&mut self, backend: NodeName, txn: u64, parsed: &Parsed) -> Option<String> {
        if parsed.filtered == 0 {
            return None;
        }
        self.error_logs.truncate(ERROR_LOGS_KEPT);
        self.error_logs.push_front((txn, parsed.error_log.clone()));
        let address = self.cluster.http_address(Role::Backend, backend)?;
        Some(format!("http://{address}/api/_load_error_log?file={txn}"))
    }
}
