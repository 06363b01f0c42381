//! Where a source writes its log.

use std::collections::{HashMap, VecDeque};
use std::future::poll_fn;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::{mpsc, watch};

use super::reader::{ChangeReader, Segment};
use super::record::{self, BEGIN_LEN, Commit, CopyStage, DeleteCause, END_RECORD, Event, Image, Repair, TableId};
use super::spill::SpillFile;
use crate::model::{Error, Position, Result, RowWriter, Span, TableName, TableSchema};

const BATCH_BYTES: usize = 256 << 10;
const SPILL_BYTES: usize = 2 << 20;
/// Many transactions can be prepared at once, so each gets less memory than the open one.
const PREPARED_BYTES: usize = 16 << 10;
const QUEUED_BATCHES: usize = 4;

/// Its oldest records on disk, and its newest in memory.
type PreparedTransaction = (Option<Box<SpillFile>>, Vec<u8>);

/// A source writes rows and events here, and ends each transaction with [`commit`](Self::commit).
///
/// There is no `begin`: all that was written since the last commit is the open transaction. It is held, on disk if
/// it is large, and is forgotten if the stream fails. Writing never waits. Call [`pump`](Self::pump) after each log
/// event and [`flush`](Self::flush) before waiting for the network.
///
/// When the log is read again, a transaction must give each table the same rows in the same order.
pub struct ChangeWriter {
    /// Committed records up to `open`. From there: room for a begin record, then the open transaction's newest part.
    buffer: Vec<u8>,
    open: usize,
    /// The open transaction's oldest part.
    spill: Option<Box<SpillFile>>,
    savepoints: Vec<(Vec<u8>, u64)>,
    prepared: HashMap<Vec<u8>, PreparedTransaction>,
    ready: VecDeque<Segment>,
    tables: HashMap<TableName, TableId>,
    position: Position,
    spill_dir: Arc<Path>,
    /// Some spill file has bytes that the next `pump` must write.
    has_unflushed_spill: bool,
    segments: mpsc::Sender<Segment>,
    acknowledged: watch::Receiver<Position>,
}

impl ChangeWriter {
    pub fn new(start: Position, spill_dir: PathBuf) -> (Self, ChangeReader) {
        let (segments, receiver) = mpsc::channel(QUEUED_BATCHES);
        let (acknowledge, acknowledged) = watch::channel(start.clone());
        let writer = Self {
            buffer: vec![0; BEGIN_LEN],
            open: 0,
            spill: None,
            savepoints: Vec::new(),
            prepared: HashMap::new(),
            ready: VecDeque::new(),
            tables: HashMap::new(),
            position: start,
            spill_dir: spill_dir.into(),
            has_unflushed_spill: false,
            segments,
            acknowledged,
        };
        (
            writer,
            ChangeReader {
                segments: receiver,
                reading: None,
                acknowledged: acknowledge,
            },
        )
    }

    /// The id of a name. It never changes, so keep it beside the decoder.
    pub fn table(&mut self, name: &TableName) -> TableId {
        let next = TableId(self.tables.len() as u32);
        self.tables
            .get(name)
            .copied()
            .unwrap_or_else(|| *self.tables.entry(name.clone()).or_insert(next))
    }

    /// Starts a row of a declared table.
    #[inline]
    pub fn row(&mut self, table: TableId, image: Image) -> RowWriter<'_> {
        record::row(&mut self.buffer, table, image)
    }

    /// From here on the table has this schema. A table that is new to the replicator is created and copied.
    ///
    /// If the change also altered stored values, or the way they are rendered or ordered, ask for a
    /// [`repair`](Self::repair) as well. That is implied by a new lineage, a new key or an unknown fill.
    pub fn declare(&mut self, schema: Arc<TableSchema>) -> TableId {
        let table = self.table(&schema.name);
        self.event(&Event::Declare(table, schema));
        table
    }

    /// No table has this name any more. A rename is a drop and a declare. Within a transaction only the last word
    /// on a name counts, so a swap of two tables drops nothing.
    pub fn drop_table(&mut self, table: TableId) {
        self.event(&Event::Drop(table));
    }

    pub fn truncate(&mut self, table: TableId) {
        self.event(&Event::Truncate(table));
    }

    pub fn report_unapplied_truncate(&mut self, table: TableId) {
        self.event(&Event::UnappliedTruncate(table));
    }

    pub fn repair(&mut self, table: TableId, repair: Repair) {
        self.event(&Event::Repair(table, repair));
    }

    pub fn mark_copy(&mut self, table: TableId, stage: CopyStage) {
        self.event(&Event::Copy(table, stage));
    }

    pub fn mark_history(&mut self, table: TableId) {
        self.event(&Event::History(table));
    }

    pub fn mark_deletes(&mut self, table: TableId, cause: DeleteCause) {
        self.event(&Event::DeleteCause(table, cause));
    }

    /// Replaces the source's own state. It is saved with the positions from the end of this transaction on.
    pub fn set_state(&mut self, state: Vec<u8>) {
        self.event(&Event::State(state));
    }

    /// Adds a dead letter to the open transaction. It is durable before the saved position passes that transaction.
    pub fn write_dead_letter(&mut self, letter: &serde_json::Value) {
        self.event(&Event::DeadLetter(letter.to_string()));
    }

    /// Names are compared as bytes, and the newest of a name wins.
    pub fn savepoint(&mut self, name: &[u8]) {
        let len = self.spilled_len() + (self.buffer.len() - self.body()) as u64;
        self.savepoints.retain(|(known, _)| known != name);
        self.savepoints.push((name.to_vec(), len));
    }

    /// Undoes what followed the savepoint. One that was set before anything was logged undoes everything.
    pub fn rollback_to(&mut self, name: &[u8]) -> Result<()> {
        let Some(index) = self.savepoints.iter().position(|(known, _)| known == name) else {
            self.rollback();
            return Ok(());
        };
        let (len, spilled) = (self.savepoints[index].1, self.spilled_len());
        self.savepoints.truncate(index + 1);
        self.buffer.truncate(self.body() + len.saturating_sub(spilled) as usize);
        if let Some(spill) = &mut self.spill {
            spill.truncate(len);
        }
        Ok(())
    }

    /// Forgets the open transaction. If it has a number in the log, `commit` that afterwards.
    pub fn rollback(&mut self) {
        self.buffer.truncate(self.body());
        self.spill = None;
        self.savepoints.clear();
    }

    /// Sets the open transaction aside as prepared; `commit` the log entry that prepared it afterwards. Until it is
    /// decided, the saved position stays before it, so a restart reads it again.
    pub fn prepare(&mut self, xid: &[u8]) -> Result<()> {
        if self.buffer.len() - self.body() > PREPARED_BYTES {
            self.spill();
        }
        self.prepared
            .insert(xid.to_vec(), (self.spill.take(), self.buffer[self.body()..].to_vec()));
        self.rollback();
        self.event(&Event::Hold(xid.to_vec()));
        Ok(())
    }

    /// Makes a prepared transaction the open one; `commit` the log entry that decided it afterwards. If it was
    /// prepared before the first start, its rows are unknown, and every table is repaired.
    pub fn commit_prepared(&mut self, xid: &[u8]) {
        let Some((spill, newest)) = self.prepared.remove(xid) else {
            return self.event(&Event::Unseen);
        };
        self.rollback();
        self.spill = spill;
        self.buffer.extend_from_slice(&newest);
        self.event(&Event::Release(xid.to_vec()));
    }

    /// Forgets a prepared transaction; `commit` the log entry that decided it afterwards.
    pub fn rollback_prepared(&mut self, xid: &[u8]) {
        self.prepared.remove(xid);
        self.event(&Event::Release(xid.to_vec()));
    }

    /// Commits the open transaction, which may be empty, and adds `txn` to the position. `at_ms` is the source's
    /// time of commit in milliseconds since 1970, or zero.
    #[inline]
    pub fn commit(&mut self, txn: Span, at_ms: i64) -> Result<()> {
        self.position.add(txn);
        self.close(Some(Commit { txn, at_ms }))
    }

    /// Commits events that have no place in the log, such as what a look at the catalog found. Between
    /// transactions only, and with no rows or truncates: these events are never skipped as already applied.
    pub fn publish(&mut self) -> Result<()> {
        self.close(None)
    }

    /// The server says that it has nothing more to send. Lag reads as zero once all before this is loaded.
    pub fn heartbeat(&mut self) {
        self.cut();
        self.ready.push_back(Segment::Memory(Vec::new()));
    }

    /// Every transaction committed here so far, and the starting position.
    pub fn position(&self) -> &Position {
        &self.position
    }

    /// The position that is safe in Doris and on disk. The server may discard its log up to there.
    pub fn acknowledged(&self) -> watch::Receiver<Position> {
        self.acknowledged.clone()
    }

    /// Keeps memory bounded: spills a large open transaction, and passes on a full batch. Mostly returns at once,
    /// but waits for as long as Doris is behind. Safe to cancel, so a source can answer its server meanwhile.
    #[inline]
    pub async fn pump(&mut self) -> Result<()> {
        if self.open >= BATCH_BYTES {
            self.cut();
        }
        if self.buffer.len() - self.open >= SPILL_BYTES {
            self.spill();
        }
        if self.has_unflushed_spill {
            self.flush_spills().await?;
        }
        while !self.ready.is_empty() {
            let permit = self
                .segments
                .reserve()
                .await
                .map_err(|_| Error::retry("the session is ending"))?;
            permit.send(self.ready.pop_front().expect("checked above"));
        }
        Ok(())
    }

    /// Like `pump`, but passes on all that is committed, however little.
    pub async fn flush(&mut self) -> Result<()> {
        self.cut();
        self.pump().await
    }

    fn event(&mut self, event: &Event) {
        record::event(&mut self.buffer, event);
    }

    fn body(&self) -> usize {
        self.open + BEGIN_LEN
    }

    fn spilled_len(&self) -> u64 {
        self.spill.as_ref().map_or(0, |spill| spill.count_bytes())
    }

    fn spill(&mut self) {
        let body = self.body();
        let create_spill = || Box::new(SpillFile::new(self.spill_dir.clone(), record::whole_len));
        let spill = self.spill.get_or_insert_with(create_spill);
        spill.get_write_buffer().extend_from_slice(&self.buffer[body..]);
        self.buffer.truncate(body);
        self.has_unflushed_spill = true;
    }

    #[cold]
    async fn flush_spills(&mut self) -> Result<()> {
        let prepared_spills = self.prepared.values_mut().filter_map(|(spill, _)| spill.as_mut());
        for spill in self.spill.iter_mut().chain(prepared_spills) {
            poll_fn(|context| spill.poll_flush(context)).await?;
        }
        self.has_unflushed_spill = false;
        Ok(())
    }

    fn close(&mut self, commit: Option<Commit>) -> Result<()> {
        let body = self.body();
        self.buffer[self.open..body].copy_from_slice(&record::begin(commit));
        if let Some(spill) = self.spill.take() {
            self.open = body;
            self.cut();
            self.ready.push_back(Segment::Disk(spill));
        }
        self.buffer.extend_from_slice(&END_RECORD);
        self.open = self.buffer.len();
        self.buffer.extend_from_slice(&[0; BEGIN_LEN]);
        self.savepoints.clear();
        Ok(())
    }

    /// Moves the committed records to the queue.
    fn cut(&mut self) {
        if self.open == 0 {
            return;
        }
        let mut rest = Vec::with_capacity(self.buffer.len().min(BATCH_BYTES) * 3 / 2);
        rest.extend_from_slice(&self.buffer[self.open..]);
        self.buffer.truncate(std::mem::take(&mut self.open));
        self.ready
            .push_back(Segment::Memory(std::mem::replace(&mut self.buffer, rest)));
    }
}
