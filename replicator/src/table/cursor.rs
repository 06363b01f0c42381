//! Where the stream has got to, and from where it could be resumed.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::{Checkpoint, Position, Resume, Span, TransactionBoundary};

/// A transaction as a cursor saw it begin.
#[derive(Serialize, Deserialize)]
pub struct OpenTransaction {
    position: Position,
    txn: Option<Span>,
    serial: u64,
    commit_ms: i64,
}

#[derive(Clone)]
pub struct Cursor {
    /// As of the last transaction that has ended.
    here: Resume,
    /// The open transaction. Events with no place in the log have none.
    txn: Option<Span>,
    is_open: bool,
    /// Counts the transactions begun.
    serial: u64,
    /// When the open or last transaction committed, in milliseconds since 1970.
    commit_ms: i64,
    next_state: Option<Vec<u8>>,
    /// Prepared transactions, oldest first.
    holds: Vec<(Vec<u8>, Resume)>,
    released: Vec<Vec<u8>>,
    boundary: Arc<TransactionBoundary>,
}

impl Cursor {
    pub fn new(start: Checkpoint) -> Self {
        let here = Resume {
            position: start.position,
            source_state: Arc::new(start.state),
        };
        let boundary = Arc::new(TransactionBoundary {
            number: 0,
            at_ms: 0,
            position: here.position.clone(),
            resume: here.clone(),
        });
        Self {
            here,
            txn: None,
            is_open: false,
            serial: 0,
            commit_ms: 0,
            next_state: None,
            holds: vec![],
            released: vec![],
            boundary,
        }
    }

    #[inline]
    pub fn begin(&mut self, txn: Option<Span>, commit_ms: i64) {
        self.txn = txn;
        self.is_open = true;
        self.serial += 1;
        self.commit_ms = commit_ms;
    }

    pub(crate) fn get_open_transaction(&self) -> OpenTransaction {
        OpenTransaction {
            position: self.here.position.clone(),
            txn: self.txn,
            serial: self.serial,
            commit_ms: self.commit_ms,
        }
    }

    /// Begins a later transaction, passing over those before it. The boundary stays where it is.
    pub(crate) fn skip_to(&mut self, transaction: OpenTransaction) {
        self.begin(transaction.txn, transaction.commit_ms);
        self.here.position = transaction.position;
        self.serial = transaction.serial;
    }

    #[inline]
    pub fn get_commit_ms(&self) -> i64 {
        self.commit_ms
    }

    pub fn set_state(&mut self, state: Vec<u8>) {
        self.next_state = Some(state);
    }

    pub fn hold(&mut self, xid: Vec<u8>) {
        self.holds.push((xid, self.here.clone()));
    }

    pub fn release(&mut self, xid: Vec<u8>) {
        self.released.push(xid);
    }

    #[inline]
    pub fn end(&mut self) {
        self.is_open = false;
        if let Some(txn) = self.txn.take() {
            self.here.position.add(txn);
        }
        if let Some(state) = self.next_state.take() {
            self.here.source_state = Arc::new(state);
        }
        while let Some(xid) = self.released.pop() {
            self.holds.retain(|(held, _)| *held != xid);
        }
    }

    /// Moves the boundary up to the last transaction that has ended. Once a batch is often enough.
    pub fn advance_boundary(&mut self, at_ms: i64) {
        let resume = self.holds.first().map_or(&self.here, |(_, before)| before).clone();
        self.boundary = Arc::new(TransactionBoundary {
            number: self.boundary.number + 1,
            at_ms,
            position: self.here.position.clone(),
            resume,
        });
    }

    pub fn boundary(&self) -> &Arc<TransactionBoundary> {
        &self.boundary
    }

    pub fn position(&self) -> &Position {
        &self.here.position
    }

    /// The position with the open transaction, which the source has committed.
    pub fn reach(&self) -> Position {
        self.here.position.spans().iter().copied().chain(self.txn).collect()
    }

    pub fn txn(&self) -> Option<Span> {
        self.txn
    }

    pub fn is_open(&self) -> bool {
        self.is_open
    }

    pub fn serial(&self) -> u64 {
        self.serial
    }
}
