//! The life of one Stream Load attempt: begun on its headers, finished once its body is in a file.

mod commit;
mod transaction;

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;

use super::input::{Body, Format, LoadOptions, Plan, parse_timeout};
use super::schema;
use super::table::{Content, Load};
use super::temporary_file::TemporaryFile;
use super::transactions::{End, LoadSource, Status};
use super::{State, Store};
use crate::FaultKind;
use crate::error::{DorisError, Outcome, doris_error, require};
use crate::http::{Head, Response};
use crate::rpc::{Begun, NodeName, Received};
use crate::sql::{Privilege, Scope};
use crate::value::row::{self, Batch, Splitter};
use commit::build_label_error;
pub use commit::{Opening, check_label_format};
use transaction::LoadTarget;
pub use transaction::{LoadRequest, LoadTransaction};

/// How often Doris looks for transactions whose client has gone.
const CLEANER_INTERVAL: Duration = Duration::from_secs(30);
const PUBLISH_DELAY: Duration = Duration::from_secs(1);
const ERROR_LOGS_KEPT: usize = 100;

/// Dropped when its BE dies, which leaves the transaction PREPARE.
pub struct Attempt {
    backend: NodeName,
    database: String,
    table_name: String,
    reply: Reply,
    /// `None` while the BE has not heard that its begin succeeded.
    accepted: Option<Accepted>,
    _in_progress: Arc<()>,
}

struct Accepted {
    txn: u64,
    table: u64,
    plan: Arc<Plan>,
    body: Body,
}

struct Reply {
    started: Instant,
    txn: Option<u64>,
    label: Arc<str>,
    two_phase: bool,
    /// The state of the load that already has this label.
    existing: Option<Status>,
    publish_timeout: bool,
    bytes: u64,
    total: u64,
    filtered: u64,
    unselected: u64,
    error_url: Option<String>,
}

impl Attempt {
    fn new(store: &Store, backend: NodeName, database: String, table_name: String, head: &Head) -> Self {
        // Recent BEs drop the label of a chunked load unless it turns group commit off by name.
        let label = head
            .header("label")
            .filter(|_| !head.is_chunked() || head.says("group_commit", "off_mode"));
        let reply = Reply {
            started: Instant::now(),
            txn: None,
            label: label.map_or_else(|| uuid::Uuid::new_v4().to_string().into(), Arc::from),
            two_phase: head.header("two_phase_commit") == Some("true"),
            existing: None,
            publish_timeout: false,
            bytes: 0,
            total: 0,
            filtered: 0,
            unselected: 0,
            error_url: None,
        };
        Self {
            backend,
            database,
            table_name,
            reply,
            accepted: None,
            _in_progress: store.state().counters.note_start(backend),
        }
    }
}

impl Reply {
    fn count_loaded(&self) -> u64 {
        self.total - self.filtered - self.unselected
    }

    fn render(&self, outcome: &Outcome<()>) -> Response {
        let (status, message) = match outcome {
            Ok(()) if self.publish_timeout => (
                "Publish Timeout",
                "[PUBLISH_TIMEOUT]transaction commit successfully, BUT data will be visible later",
            ),
            Ok(()) => ("Success", "OK"),
            Err(error) => (
                if self.existing.is_some() {
                    "Label Already Exists"
                } else {
                    "Fail"
                },
                error.0.as_str(),
            ),
        };
        let mut body = json!({
            "TxnId": self.txn.map_or(-1, u64::cast_signed),
            "Label": self.label,
            "Comment": "",
            "TwoPhaseCommit": self.two_phase.to_string(),
            "Status": status,
            "Message": message,
            "NumberTotalRows": self.total,
            "NumberLoadedRows": if outcome.is_ok() { self.count_loaded() } else { 0 },
            "NumberFilteredRows": self.filtered,
            "NumberUnselectedRows": self.unselected,
            "LoadBytes": self.bytes,
            "LoadTimeMs": self.started.elapsed().as_millis() as u64,
        });
        for stage in ["BeginTxn", "StreamLoadPut", "ReadData", "WriteData", "CommitAndPublish"] {
            body[format!("{stage}TimeMs")] = 0.into();
        }
        if let Some(existing) = self.existing {
            body["ExistingJobStatus"] = match existing {
                Status::Prepare => "RUNNING",
                Status::Precommitted => "PRECOMMITTED",
                _ => "FINISHED",
            }
            .into();
        }
        if let Some(url) = &self.error_url {
            body["ErrorURL"] = url.as_str().into();
        }
        Response::json(&body)
    }
}

impl Store {
    /// `held` is the connection's attempt: an unanswered one is taken up again, and a live one left there.
    pub(super) fn begin_load(&self, backend: NodeName, head: &Head, held: &mut Option<Attempt>) -> Begun {
        let Some((database, table)) = head.load_target() else {
            return Begun::Refused(Response::not_found(head));
        };
        let mut attempt = held
            .take()
            .unwrap_or_else(|| Attempt::new(self, backend, database, table.clone(), head));
        match self.try_begin(&mut attempt, &table, head) {
            Ok(()) => match &held.insert(attempt).accepted {
                Some(accepted) => Begun::Accepted {
                    body: accepted.body.file.path.clone(),
                },
                None => Begun::Unanswered,
            },
            Err(error) => Begun::Refused(self.conclude(&attempt, &Err(error))),
        }
    }

    fn try_begin(&self, attempt: &mut Attempt, table: &str, head: &Head) -> Outcome<()> {
        let credentials = head
            .credentials()
            .ok_or_else(|| doris_error!("[NOT_AUTHORIZED]no valid Basic authorization"))?;
        let format = Format::of(head)?;
        let timeout = parse_timeout(head)?;
        let mut state = self.at_master()?;
        state.accounts.authenticate(&credentials).map_err(DorisError::relayed)?;
        let scope = Scope::Table(attempt.database.clone(), table.to_owned());
        state
            .accounts
            .require_privilege(&credentials.0, Privilege::Load, &scope)
            .map_err(DorisError::relayed)?;
        let txn = self.begin_txn(&mut state, attempt, table, timeout)?;
        let first_try = attempt.reply.txn.replace(txn).is_none();
        if first_try && state.faults.fire(FaultKind::RetriedBegin) {
            return Ok(());
        }
        let entry = state.catalog.entry(&attempt.database, table)?;
        entry.check_writable(&state.cluster).map_err(DorisError::relayed)?;
        let target = LoadTarget::new(entry);
        drop(state);
        let plan = LoadOptions::from_properties(head)
            .and_then(|options| target.plan_load(self, &options))
            .map_err(DorisError::relayed)?;
        let file = TemporaryFile {
            path: self.bodies.join(txn.to_string()),
        };
        attempt.accepted = Some(Accepted {
            txn,
            table: target.table_id,
            plan: Arc::new(plan),
            body: Body { file, format },
        });
        Ok(())
    }

    fn begin_txn(&self, state: &mut State, attempt: &mut Attempt, table: &str, timeout: Duration) -> Outcome<u64> {
        let Attempt {
            backend,
            database,
            reply,
            ..
        } = attempt;
        let label = &reply.label;
        require!(
            state.cluster.backend(*backend).is_some(),
            "[CANCELLED]backend {backend} is not in the cluster"
        );
        let found = state
            .catalog
            .database(database)
            .map_err(|_| doris_error!("unknown database, database={database}").relayed())?;
        let table = found
            .tables
            .get(table)
            .ok_or_else(|| doris_error!("[NOT_FOUND]table not found, tableName={table}"))?
            .table
            .id;
        check_label_format(label).map_err(DorisError::relayed)?;
        match found.transactions.by_label(label) {
            Some((txn, Status::Prepare)) if reply.txn == Some(txn) => return Ok(txn),
            Some((txn, status)) if status != Status::Aborted => {
                reply.existing = Some(status);
                reply.txn = None;
                let clash = build_label_error(label, txn, status);
                return Err(doris_error!("[LABEL_ALREADY_EXISTS]TStatus: {}", clash.detailed()));
            }
            _ => {}
        }
        let opening = Opening {
            database,
            table,
            label: Arc::clone(label),
            source: LoadSource::BackendStreaming,
            coordinator: Some(*backend),
            timeout,
        };
        self.open_txn(state, opening).map_err(DorisError::relayed)
    }

    /// The response for the client, or `None` if its connection is to be closed without one.
    pub(super) fn finish_load(&self, mut attempt: Attempt, received: Option<Received>) -> Option<Response> {
        let accepted = attempt.accepted.take()?;
        let mut state = self.state();
        if state.faults.fire(FaultKind::StuckPrepare) {
            let txn = state
                .catalog
                .database(&attempt.database)
                .ok()?
                .transactions
                .expect_open(accepted.txn)
                .ok()?;
            txn.deadline = txn.deadline.min(Instant::now() + CLEANER_INTERVAL);
            return None;
        }
        let spooling = state.spooling;
        drop(state);
        let mut outcome = received
            .ok_or_else(|| doris_error!("[CANCELLED]sender is gone"))
            .and_then(|received| {
                attempt.reply.bytes = received.bytes;
                let txn = accepted.txn;
                let table = accepted.table;
                let load = self.read_body(&mut attempt, accepted, received, spooling)?;
                self.commit_load(&mut attempt, txn, table, load)
            });
        let mut state = self.state();
        let mut is_reply_lost = false;
        if outcome.is_ok() {
            is_reply_lost = state.faults.fire(FaultKind::LostReply);
            let can_hide_commit = !is_reply_lost && !attempt.reply.two_phase;
            if can_hide_commit && state.faults.fire(FaultKind::HiddenCommit) {
                outcome = Err(doris_error!(
                    "[THRIFT_RPC_ERROR]failed to call frontend service, reason: THRIFT_EAGAIN (timed out)"
                ));
            }
        }
        drop(state);
        let response = self.conclude(&attempt, &outcome);
        (received.is_some() && !is_reply_lost).then_some(response)
    }

    fn read_body(
        &self,
        attempt: &mut Attempt,
        accepted: Accepted,
        received: Received,
        spooling: bool,
    ) -> Outcome<Load> {
        let Accepted { txn, table, plan, body } = accepted;
        let reply = &mut attempt.reply;
        if spooling && plan.can_spool() && body.has_one_row_per_line() {
            reply.total = received.lines;
            return Ok(Load {
                plan,
                content: Content::Spooled(body),
                rows: received.lines,
                bytes: received.bytes,
            });
        }
        let parsed = body.parse(&plan)?;
        reply.total = parsed.total;
        reply.filtered = parsed.filtered;
        reply.unselected = parsed.unselected;
        reply.error_url = self.state().save_error_log(attempt.backend, txn, &parsed);
        let batch = parsed.accepted(&plan)?;
        check_new_keys(self, &attempt.database, table, &plan, &batch)?;
        Ok(Load {
            plan,
            content: Content::Parsed(batch),
            rows: reply.count_loaded(),
            bytes: received.bytes,
        })
    }

    fn commit_load(&self, attempt: &mut Attempt, txn: u64, table: u64, load: Load) -> Outcome<()> {
        let Attempt {
            database,
            table_name,
            reply,
            ..
        } = attempt;
        let mut state = self.at_master()?;
        let found = state.catalog.database(database)?;
        found.transactions.expect_open(txn).map_err(DorisError::relayed)?;
        // The FE finds the table by name, and skips the tablets that it no longer has. The rows are lost.
        let is_superseded = found.entry_by_id(table).is_err() && found.tables.contains_key(table_name);
        if is_superseded && !reply.two_phase {
            found.transactions.end(
                txn,
                End::Committed {
                    visible: Arc::new(true.into()),
                },
            );
            return Ok(());
        }
        if load.rows > 0 {
            self.check_versions(&mut state, database, table)?;
        }
        if reply.two_phase {
            return state.catalog.database(database)?.transactions.precommit(txn, load);
        }
        reply.publish_timeout = !state.spooling && state.faults.fire(FaultKind::PublishTimeout);
        let delay = if reply.publish_timeout {
            PUBLISH_DELAY
        } else {
            Duration::ZERO
        };
        let publication = state.commit(database, txn, load, delay).map_err(DorisError::relayed)?;
        drop(state);
        if reply.publish_timeout {
            std::thread::spawn(move || publication.publish());
        } else {
            let started = Instant::now();
            publication.publish()?;
            self.state().counters.publish_times.note(started.elapsed());
        }
        Ok(())
    }

    fn check_versions(&self, state: &mut State, database: &str, table: u64) -> Outcome<()> {
        let limit = self.limits.max_versions;
        let mut versions = state.catalog.database(database)?.entry_by_id(table)?.versions.ceil() as u32;
        state.faults.fire(FaultKind::CompactionHeld);
        if state.faults.fire(FaultKind::TooManyVersions) {
            versions = versions.max(limit + 1);
        }
        require!(
            versions <= limit,
            "[E-235]failed to init rowset builder. version count: {versions}, exceed limit: {limit}, tablet: {table}"
        );
        Ok(())
    }

    /// Rolls a failed attempt back, if its transaction is still open, and counts it.
    fn conclude(&self, attempt: &Attempt, outcome: &Outcome<()>) -> Response {
        let reply = &attempt.reply;
        let mut state = self.state();
        if let (Err(error), Some(txn), Ok(database)) = (outcome, reply.txn, state.catalog.database(&attempt.database)) {
            database.transactions.end(
                txn,
                End::Aborted {
                    reason: error.to_string(),
                },
            );
        }
        let rows = if outcome.is_ok() { reply.count_loaded() } else { 0 };
        state
            .counters
            .note_request(attempt.backend, reply.started.elapsed(), rows, reply.bytes);
        drop(state);
        reply.render(outcome)
    }
}

/// Fails a partial update that has a key which is not in the table, if it may not insert rows.
fn check_new_keys(store: &Store, database: &str, table_id: u64, plan: &Plan, batch: &Batch) -> Outcome<()> {
    let Some(error) = plan.partial.as_ref().and_then(|partial| partial.new_key_error.as_ref()) else {
        return Ok(());
    };
    let table = Arc::clone(&store.state().catalog.database(database)?.entry_by_id(table_id)?.table);
    let view = table.view();
    let mut splitter = Splitter::default();
    let mut key = Vec::new();
    for row in batch.rows().filter(|row| !row::is_deleted(row)) {
        key.clone_from(&view.prefix);
        schema::push_key(plan.schema.keys(), splitter.split(row), &mut key);
        require!(view.has_live_row(&key)?, "[DATA_QUALITY_ERROR]{error}");
    }
    Ok(())
}
