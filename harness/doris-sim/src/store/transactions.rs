//! One database's transactions and labels.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::table::Load;
use crate::error::{DorisError, Outcome, doris_error};
use crate::rpc::NodeName;
use crate::value::time;

pub const TIMEOUT_REASON: &str = "timeout by txn manager";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Status {
    Prepare,
    Precommitted,
    Committed,
    Visible,
    Aborted,
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_uppercase())
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum LoadSource {
    BackendStreaming,
    InsertStreaming,
    RoutineLoadTask,
    BatchLoadJob,
}

impl LoadSource {
    pub fn get_name(self) -> &'static str {
        match self {
            Self::BackendStreaming => "BACKEND_STREAMING",
            Self::InsertStreaming => "INSERT_STREAMING",
            Self::RoutineLoadTask => "ROUTINE_LOAD_TASK",
            Self::BatchLoadJob => "BATCH_LOAD_JOB",
        }
    }
}

pub struct Open {
    pub label: Arc<str>,
    pub table: u64,
    pub coordinator: Option<NodeName>,
    pub source: LoadSource,
    pub timeout: Duration,
    /// Replaces `timeout` from the precommit on.
    pub precommit_timeout: Duration,
    pub deadline: Instant,
    pub prepare_time: String,
    pub precommit_time: Option<String>,
    /// The rows of a pre-committed load.
    pub staged: Option<Load>,
}

pub enum End {
    Committed { visible: Arc<AtomicBool> },
    Aborted { reason: String },
}

struct Finished {
    opened: Open,
    end: End,
    at: Instant,
    end_time: String,
}

/// An open or finished transaction.
pub struct Summary<'a> {
    pub id: u64,
    pub status: Status,
    pub opened: &'a Open,
    /// When it was committed or aborted.
    pub end_time: Option<&'a str>,
    pub abort_reason: &'a str,
}

#[derive(Default)]
pub struct TransactionTable {
    open: BTreeMap<u64, Open>,
    finished: HashMap<u64, Finished>,
    oldest_first: VecDeque<u64>,
    /// Each label's newest transaction.
    labels: HashMap<Arc<str>, u64>,
    pub aborted: u64,
}

impl TransactionTable {
    pub fn open(&self) -> impl ExactSizeIterator<Item = (&u64, &Open)> {
        self.open.iter()
    }

    pub fn count_retained(&self) -> usize {
        self.open.len() + self.finished.len()
    }

    pub fn status(&self, id: u64) -> Option<Status> {
        if let Some(open) = self.open.get(&id) {
            return Some(if open.staged.is_some() {
                Status::Precommitted
            } else {
                Status::Prepare
            });
        }
        Some(match &self.finished.get(&id)?.end {
            End::Committed { visible } if visible.load(Ordering::Acquire) => Status::Visible,
            End::Committed { .. } => Status::Committed,
            End::Aborted { .. } => Status::Aborted,
        })
    }

    pub fn list_newest_first(&self) -> Vec<Summary<'_>> {
        let ids = self.open.keys().chain(self.finished.keys());
        let mut summaries = Vec::from_iter(ids.filter_map(|id| self.summarize_transaction(*id)));
        summaries.sort_unstable_by_key(|summary| std::cmp::Reverse(summary.id));
        summaries
    }

    fn summarize_transaction(&self, id: u64) -> Option<Summary<'_>> {
        let finished = self.finished.get(&id);
        let abort_reason = match finished.map(|finished| &finished.end) {
            Some(End::Aborted { reason }) => reason.as_str(),
            _ => "",
        };
        Some(Summary {
            id,
            status: self.status(id)?,
            opened: self.open.get(&id).or(finished.map(|finished| &finished.opened))?,
            end_time: finished.map(|finished| finished.end_time.as_str()),
            abort_reason,
        })
    }

    pub fn by_label(&self, label: &str) -> Option<(u64, Status)> {
        let id = *self.labels.get(label)?;
        Some((id, self.status(id)?))
    }

    pub fn begin(&mut self, id: u64, txn: Open) {
        self.labels.insert(Arc::clone(&txn.label), id);
        self.open.insert(id, txn);
    }

    /// The transaction, unless it has ended or been forgotten.
    pub fn expect_open(&mut self, id: u64) -> Outcome<&mut Open> {
        if !self.open.contains_key(&id) {
            return Err(self.build_finished_error(id, '.', |status| {
                format!("{}, not pre-committed.", status.to_string().to_lowercase())
            }));
        }
        self.open.get_mut(&id).ok_or_else(|| build_not_found_error(id))
    }

    /// `separator` precedes the abort reason. Doris's differs between a commit and an abort.
    fn build_finished_error(&self, id: u64, separator: char, committed: impl Fn(Status) -> String) -> DorisError {
        match (self.finished.get(&id), self.status(id)) {
            (
                Some(Finished {
                    end: End::Aborted { reason },
                    ..
                }),
                _,
            ) => {
                doris_error!("transaction [{id}] is already aborted{separator} abort reason: {reason}")
            }
            (_, Some(status)) => doris_error!("transaction [{id}] is already {}", committed(status)),
            (_, None) => build_not_found_error(id),
        }
    }

    pub fn precommit(&mut self, id: u64, load: Load) -> Outcome<()> {
        let txn = self.expect_open(id)?;
        txn.staged = Some(load);
        txn.deadline = Instant::now() + txn.precommit_timeout;
        txn.precommit_time = Some(time::now());
        Ok(())
    }

    /// Ends transaction `id` if it is open. Returns whether it was.
    pub fn end(&mut self, id: u64, end: End) -> bool {
        let Some(txn) = self.open.remove(&id) else { return false };
        self.aborted += u64::from(matches!(end, End::Aborted { .. }));
        self.finished.insert(
            id,
            Finished {
                opened: Open { staged: None, ..txn },
                end,
                at: Instant::now(),
                end_time: time::now(),
            },
        );
        self.oldest_first.push_back(id);
        true
    }

    pub fn abort(&mut self, id: u64, reason: &str) -> Outcome<()> {
        if self.end(
            id,
            End::Aborted {
                reason: reason.to_owned(),
            },
        ) {
            return Ok(());
        }
        Err(self.build_finished_error(id, ',', |status| format!("{status}, could not abort.")))
    }

    fn abort_where(&mut self, reason: &str, should_abort: impl Fn(&Open) -> bool) {
        let ids: Vec<_> = self
            .open
            .iter()
            .filter(|(_, txn)| should_abort(txn))
            .map(|(id, _)| *id)
            .collect();
        for id in ids {
            self.end(
                id,
                End::Aborted {
                    reason: reason.to_owned(),
                },
            );
        }
    }

    pub fn abort_overdue(&mut self) {
        self.abort_where(TIMEOUT_REASON, |txn| txn.deadline <= Instant::now());
    }

    pub fn abort_coordinated_by(&mut self, backend: NodeName) {
        self.abort_where("coordinate BE restart", |txn| {
            txn.coordinator == Some(backend) && txn.staged.is_none()
        });
    }

    /// PREPARE is not journaled, so a new master does not have those transactions.
    pub fn forget_prepared(&mut self) {
        for (_, txn) in self.open.extract_if(.., |_, txn| txn.staged.is_none()) {
            self.labels.remove(&txn.label);
        }
    }

    /// Forgets finished transactions beyond a count or an age, and returns how many.
    pub fn expire(&mut self, keep: usize, keep_for: Duration) -> u64 {
        let mut expired = 0;
        while let Some(&id) = self.oldest_first.front()
            && (self.finished.len() > keep || self.finished[&id].at.elapsed() > keep_for)
            && self.status(id) != Some(Status::Committed)
        {
            self.oldest_first.pop_front();
            if let Some(txn) = self
                .finished
                .remove(&id)
                .filter(|txn| self.labels.get(&txn.opened.label) == Some(&id))
            {
                self.labels.remove(&txn.opened.label);
            }
            expired += 1;
        }
        expired
    }
}

fn build_not_found_error(id: u64) -> DorisError {
    doris_error!("transaction [{id}] not found")
}
