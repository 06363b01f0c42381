//! Opening and committing transactions, in one phase or two.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::FaultKind;
use crate::error::{DorisError, Outcome, doris_error, require};
use crate::http::{Head, Response};
use crate::rpc::NodeName;
use crate::sql::{Privilege, Scope};
use crate::store::table::{Committed, Content, Load, Table};
use crate::store::transactions::{End, LoadSource, Open, Status, TIMEOUT_REASON, TransactionTable};
use crate::store::{State, Store};
use crate::value::time;

pub struct Opening<'a> {
    pub database: &'a str,
    pub table: u64,
    pub label: Arc<str>,
    pub source: LoadSource,
    pub coordinator: Option<NodeName>,
    pub timeout: Duration,
}

/// What is left to do after a commit, outside the state's lock.
#[must_use]
pub struct Publication(Option<(Arc<Table>, u64)>);

impl Publication {
    pub fn publish(self) -> Outcome<()> {
        self.0.map_or(Ok(()), |(table, number)| table.publish_through(number))
    }
}

impl State {
    pub fn commit(&mut self, database_name: &str, txn: u64, load: Load, delay: Duration) -> Outcome<Publication> {
        let database = self.catalog.database(database_name)?;
        let open = database.transactions.expect_open(txn)?;
        let label = Arc::clone(&open.label);
        let table = open.table;
        let entry = database.entry_by_id(table)?;
        entry.check_writable(&self.cluster)?;
        entry.versions += f64::from(u8::from(load.rows > 0));
        let table = Arc::clone(&entry.table);
        let spooled = self.spooling && matches!(load.content, Content::Spooled(_));
        let visible = Arc::new(AtomicBool::new(spooled));
        database.transactions.end(
            txn,
            End::Committed {
                visible: Arc::clone(&visible),
            },
        );
        let number = self.counters.note_commit(load.rows, load.bytes);
        table.enqueue(Committed {
            number,
            label,
            load,
            not_before: Instant::now() + delay,
            visible,
        });
        Ok(Publication((!spooled).then_some((table, number))))
    }
}

impl Store {
    pub(in crate::store) fn open_txn(&self, state: &mut State, opening: Opening<'_>) -> Outcome<u64> {
        let Opening {
            database,
            table,
            label,
            source,
            coordinator,
            timeout,
        } = opening;
        let transactions = &mut state.catalog.database(database)?.transactions;
        let limit = self.limits.max_running_txns;
        if transactions.open().len() >= limit || (coordinator.is_some() && state.faults.fire(FaultKind::TxnLimit)) {
            state.counters.rejected += 1;
            return Err(doris_error!(
                "current running txns on db {database} is {limit}, larger than limit {limit}"
            ));
        }
        let id = self.next_id();
        transactions.begin(
            id,
            Open {
                label,
                table,
                coordinator,
                source,
                timeout,
                precommit_timeout: state.precommit_timeout,
                deadline: Instant::now() + timeout,
                prepare_time: time::now(),
                precommit_time: None,
                staged: None,
            },
        );
        state.counters.begun += 1;
        Ok(id)
    }

    /// `_stream_load_2pc`
    pub(in crate::store) fn decide(&self, database: &str, head: &Head) -> Response {
        let (status, message) = match self.try_decide(database, head) {
            Ok(message) => ("Success", message),
            Err(error) => ("ANALYSIS_ERROR", format!("TStatus: {}", error.detailed())),
        };
        Response::json(&json!({"status": status, "msg": message}))
    }

    fn try_decide(&self, database: &str, head: &Head) -> Outcome<String> {
        let credentials = head
            .credentials()
            .ok_or_else(|| doris_error!("no valid Basic authorization"))?;
        self.state().accounts.authenticate(&credentials)?;
        let operation = head.header("txn_operation").unwrap_or_default();
        require!(
            matches!(operation, "commit" | "abort"),
            "transaction operation should be 'commit' or 'abort'"
        );
        let mut state = self.at_master()?;
        let found = state
            .catalog
            .database(database)
            .map_err(|_| doris_error!("unknown database, database={database}"))?;
        let transactions = &mut found.transactions;
        let (txn, subject) = match (head.header("txn_id"), head.header("label")) {
            (Some(id), _) => (
                id.parse().map_err(|_| doris_error!("convert txn_id [{id}] failed"))?,
                format!("transaction [{id}]"),
            ),
            (None, Some(label)) => (running_txn(transactions, label, operation)?, format!("label [{label}]")),
            (None, None) => return Err(doris_error!("txn_id and label cannot be empty at the same time")),
        };
        authorize_decision(&mut state, &credentials.0, database, txn)?;
        if operation == "abort" {
            state
                .catalog
                .database(database)?
                .transactions
                .abort(txn, "User Abort")?;
        } else {
            let publication = commit_staged(&mut state, database, txn)?;
            drop(state);
            publication.publish()?;
        }
        Ok(format!("{subject} {operation} successfully."))
    }
}

pub fn check_label_format(label: &str) -> Outcome<()> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_:".contains(&byte);
    require!(
        label.len() <= 128 && label.bytes().all(is_allowed),
        "Label format error. regex: ^[-_A-Za-z0-9:]{{1,128}}$, label: {label}"
    );
    Ok(())
}

pub(super) fn build_label_error(label: &str, txn: u64, status: Status) -> DorisError {
    doris_error!("Label [{label}] has already been used, relate to txn [{txn}], status [{status}].")
}

fn running_txn(transactions: &TransactionTable, label: &str, operation: &str) -> Outcome<u64> {
    match transactions.by_label(label) {
        None => Err(doris_error!("transaction not found, label={label}")),
        Some((txn, Status::Precommitted)) => Ok(txn),
        Some((txn, Status::Prepare)) if operation == "abort" => Ok(txn),
        Some(_) => Err(doris_error!("running transaction not found, label={label}")),
    }
}

fn commit_staged(state: &mut State, name: &str, txn: u64) -> Outcome<Publication> {
    let database = state.catalog.database(name)?;
    let is_precommitted = database.transactions.status(txn) == Some(Status::Precommitted);
    if is_precommitted && state.faults.fire(FaultKind::PrecommitExpired) {
        database.transactions.abort(txn, TIMEOUT_REASON)?;
    }
    let table = database.transactions.expect_open(txn)?.table;
    // Checked first, so that a refused commit leaves the load pre-committed.
    database.entry_by_id(table)?.check_writable(&state.cluster)?;
    let staged = database.transactions.expect_open(txn)?.staged.take();
    let load = staged.ok_or_else(|| doris_error!("transaction [{txn}] is prepare, not pre-committed."))?;
    state.commit(name, txn, load, Duration::ZERO)
}

/// Committing or aborting an open transaction requires LOAD_PRIV on its table.
fn authorize_decision(state: &mut State, user: &str, database: &str, txn: u64) -> Outcome<()> {
    let found = state.catalog.database(database)?;
    let Some((_, open)) = found.transactions.open().find(|(id, _)| **id == txn) else {
        return Ok(());
    };
    let table = found.tables.iter().find(|(_, entry)| entry.table.id == open.table);
    let scope = match table {
        Some((name, _)) => Scope::Table(database.to_owned(), name.clone()),
        None => Scope::Database(database.to_owned()),
    };
    state.accounts.require_privilege(user, Privilege::Load, &scope)
}
