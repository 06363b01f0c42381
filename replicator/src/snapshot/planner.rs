//! Decides what to read next for one table. No I/O.
//!
//! No two reads under way can hold the same key: ranges are disjoint, and a job runs alone. So a row that was read
//! later never enters the buffer before one that was read earlier.

use std::collections::VecDeque;
use std::sync::Arc;

use hashbrown::HashSet;
use tokio::time::Instant;

use super::job::{Job, JobCause, Kind, MATCHED_VALUES, PAGE_KEYS};
use super::orphans::{OrphanAction, OrphanCheck, OrphanReport};
use super::progress::SnapshotProgress;
use super::read::{Fetched, Purpose, Read};
use crate::model::TransactionBoundary;
use crate::model::{Cell, ColumnId, KeyId, Position, Rows};
use crate::sink::{OrphanPolicy, OwnershipProof};
use crate::source::Selection;

/// Past this many jobs, copying the whole table is cheaper, and takes no memory.
const MAX_JOBS: usize = 200;
/// Past this many writes during a read, it is asked for again.
const MAX_TOUCHED: usize = 200_000;

#[derive(Debug)]
pub enum Request {
    Split,
    Read(Selection),
    Search(Search),
}

/// A page of the keys that Doris has with one of `values` in `columns`, or of all its keys.
#[derive(Debug)]
pub struct Search {
    pub columns: Vec<ColumnId>,
    pub values: Rows,
    pub after: Option<Vec<u8>>,
    pub limit: usize,
}

impl Search {
    pub fn for_any_row() -> Self {
        Self {
            columns: Vec::new(),
            values: Rows::default(),
            after: None,
            limit: 1,
        }
    }
}

pub struct SnapshotPlanner {
    /// As far as rows have entered the buffer.
    scan: Option<SnapshotProgress>,
    /// As far as they are in Doris.
    saved: Option<SnapshotProgress>,
    /// The stages between the two, each with the buffer's count of rows written.
    stages: VecDeque<(u64, Option<SnapshotProgress>)>,
    /// Present during an orphan check.
    orphan_check: Option<OrphanCheck>,
    orphan_policy: OrphanPolicy,
    /// A sweep has ended with no orphan left, and that has not been asked about yet.
    has_swept: bool,
    /// No new pass over the table may begin yet.
    is_paused: bool,
    jobs: VecDeque<Job>,
    reads: Vec<Read>,
    page_keys: usize,
    /// Scans and jobs take turns, so that neither starves the other.
    is_scans_turn: bool,
}

impl SnapshotPlanner {
    pub fn new(scan: Option<SnapshotProgress>) -> Self {
        Self {
            orphan_check: scan
                .as_ref()
                .filter(|scan| scan.awaits_orphan_check)
                .map(|_| OrphanCheck::default()),
            orphan_policy: OrphanPolicy::default(),
            has_swept: false,
            is_paused: false,
            saved: scan.clone(),
            scan,
            stages: VecDeque::new(),
            jobs: VecDeque::new(),
            reads: Vec::new(),
            page_keys: PAGE_KEYS,
            is_scans_turn: false,
        }
    }

    pub fn saved(&self) -> Option<&SnapshotProgress> {
        self.saved.as_ref()
    }

    pub fn is_copying(&self) -> bool {
        self.saved.is_some()
    }

    /// The whole table has been read, and the copy now waits only for the buffer.
    pub fn is_finishing(&self) -> bool {
        self.saved.is_some() && self.scan.as_ref().is_none_or(SnapshotProgress::is_read) && self.reads.is_empty()
    }

    /// Some rows of a copy or a repair have yet to enter the buffer.
    pub fn has_scan(&self) -> bool {
        self.scan.is_some()
    }

    /// A pass over the whole table has begun, and has not ended.
    pub fn is_in_pass(&self) -> bool {
        self.scan.as_ref().is_some_and(SnapshotProgress::is_split)
    }

    /// Whether the rows that Doris had before the first copy are still to be checked.
    pub fn awaits_orphan_check(&self) -> bool {
        self.scan.as_ref().is_some_and(|scan| scan.awaits_orphan_check)
    }

    /// The scan for a repair that starts afresh. It does not get round an orphan check.
    pub fn repair_scan(&self) -> SnapshotProgress {
        if self.awaits_orphan_check() {
            SnapshotProgress::after_orphan_check()
        } else {
            SnapshotProgress::sweeping()
        }
    }

    pub fn set_orphan_policy(&mut self, policy: OrphanPolicy) {
        self.orphan_policy = policy;
    }

    pub fn set_paused(&mut self, is_paused: bool) {
        self.is_paused = is_paused;
    }

    pub fn decide_orphan_action(&self, read: &Read) -> OrphanAction {
        let Purpose::Job(cause) = read.purpose else {
            return OrphanAction::Keep;
        };
        match (cause, self.orphan_policy) {
            (JobCause::Sweep, _) if self.orphan_check.is_some() => OrphanAction::Count,
            (JobCause::LoggedChange, _) => OrphanAction::Delete(OwnershipProof::for_logged_change()),
            (JobCause::Cascade, policy) if policy.applies_cascades() => {
                OrphanAction::Delete(OwnershipProof::for_logged_change())
            }
            (_, OrphanPolicy::Delete(proof)) => OrphanAction::Delete(proof),
            (_, OrphanPolicy::Keep | OrphanPolicy::KeepUnexplained) => OrphanAction::Keep,
            (_, OrphanPolicy::Stop(_)) => OrphanAction::Repair,
        }
    }

    pub fn count_orphan(&mut self) {
        self.orphan_check
            .iter_mut()
            .for_each(|orphan_check| orphan_check.orphan_count += 1);
    }

    /// Set once an orphan check has ended with orphans.
    pub fn get_orphan_report(&self) -> Option<OrphanReport> {
        let orphan_check = self
            .orphan_check
            .as_ref()
            .filter(|_| !self.jobs.iter().any(Job::is_sweep))?;
        let obstacle = match self.orphan_policy {
            OrphanPolicy::Stop(obstacle) if !self.awaits_orphan_check() => Some(obstacle),
            _ => None,
        };
        (orphan_check.orphan_count > 0).then_some(OrphanReport {
            orphan_count: orphan_check.orphan_count,
            obstacle,
        })
    }

    /// Whether a sweep has left no orphan since this was last asked.
    pub fn take_finished_sweep(&mut self) -> bool {
        std::mem::take(&mut self.has_swept)
    }

    /// Since when the oldest read has been waiting for the stream to pass its high watermark.
    pub fn get_oldest_wait(&self, stream: &Position) -> Option<Instant> {
        self.reads
            .iter()
            .filter(|read| !read.is_ready(stream))
            .filter_map(|read| read.fetched_at)
            .min()
    }

    pub fn is_idle(&self) -> bool {
        self.scan.is_none() && self.jobs.is_empty()
    }

    pub fn reads(&self) -> usize {
        self.reads.len()
    }

    pub fn boundaries(&self) -> impl Iterator<Item = &Arc<TransactionBoundary>> {
        self.jobs.iter().filter_map(|job| job.boundary.as_ref())
    }

    /// Has the pass under way followed by another, or says that none is under way. Starting again at each request
    /// would never reach the end of a table that needs repairs often.
    pub fn repeat(&mut self) -> bool {
        let is_under_way = self
            .scan
            .as_ref()
            .is_some_and(|scan| scan.is_split() || scan.awaits_orphan_check);
        let stages = self
            .stages
            .iter_mut()
            .map(|(_, scan)| scan)
            .chain([&mut self.scan, &mut self.saved]);
        stages.flatten().for_each(|scan| scan.repeats = true);
        is_under_way
    }

    /// Forgets the reads under way, because the table has changed in a way that they cannot be brought up to.
    pub fn discard_reads(&mut self) {
        self.reads.clear();
    }

    /// Forgets the keys that are wanted, because the table has another key now and will be copied whole.
    pub fn discard_keys(&mut self) {
        self.reads.clear();
        self.jobs.retain(|job| !matches!(job.kind, Kind::Keys { .. }));
    }

    /// Asks for the row with this key. False if too much is wanted already.
    pub fn request_key<'a>(
        &mut self,
        id: KeyId,
        key: impl Iterator<Item = Cell<'a>>,
        boundary: &Arc<TransactionBoundary>,
    ) -> bool {
        let has_room = |kind: &Kind| matches!(kind, Kind::Keys { keys, .. } if keys.len() < PAGE_KEYS);
        let fresh = || Kind::Keys {
            keys: Rows::default(),
            known: HashSet::new(),
            done: 0,
        };
        let Some(Kind::Keys { keys, known, .. }) = self.open_job(JobCause::LoggedChange, has_room, fresh, boundary)
        else {
            return false;
        };
        if known.insert(id) {
            keys.push_cells(key);
        }
        true
    }

    /// Asks for the rows that Doris has with one of `wanted` in `matched`. False if too much is wanted already.
    pub fn request_matching(
        &mut self,
        cause: JobCause,
        matched: &[ColumnId],
        wanted: &Rows,
        boundary: &Arc<TransactionBoundary>,
    ) -> bool {
        wanted.iter().all(|row| {
            let has_room = |kind: &Kind| {
                matches!(kind, Kind::Search { columns, values, .. } if columns == matched && values.len() < MATCHED_VALUES)
            };
            let fresh = || Kind::Search { columns: matched.to_vec(), values: Rows::default(), after: None };
            let Some(Kind::Search { values, .. }) = self.open_job(cause, has_room, fresh, boundary) else { return false };
            values.push_cells(row.cells());
            true
        })
    }

    /// A job that has not started will see every change so far, so more can be added to it.
    fn open_job(
        &mut self,
        cause: JobCause,
        fits: impl Fn(&Kind) -> bool,
        fresh: impl FnOnce() -> Kind,
        boundary: &Arc<TransactionBoundary>,
    ) -> Option<&mut Kind> {
        let index = self
            .jobs
            .iter()
            .rposition(|job| job.barrier.is_none() && job.cause == cause && fits(&job.kind));
        if index.is_none() && self.jobs.len() < MAX_JOBS {
            self.jobs.push_back(Job::new(fresh(), cause, Some(boundary)));
            return self.jobs.back_mut().map(|job| &mut job.kind);
        }
        Some(&mut self.jobs[index?].kind)
    }

    /// The log has written this key.
    #[inline]
    pub fn touch(&mut self, key: KeyId) {
        if let Some(orphan_check) = &mut self.orphan_check {
            orphan_check.touch(key);
        }
        if !self.reads.is_empty() {
            self.reads.retain_mut(|read| {
                read.touched.insert(key);
                read.touched.len() < MAX_TOUCHED
            });
        }
    }

    /// The next read to start, given the buffer's counts of rows written and loaded. Its result must be handed to
    /// [`fetched`](Self::fetched) with the same ticket.
    pub fn next(&mut self, ticket: u64, written: u64, loaded: u64) -> Option<Request> {
        self.orphan_check
            .iter_mut()
            .for_each(|orphan_check| orphan_check.record_buffer_counts(written, loaded));
        let job_read = if self.reads.is_empty() && !self.is_scans_turn {
            self.next_job(written, loaded)
        } else {
            None
        };
        let (purpose, request) = job_read.or_else(|| self.next_range(loaded)).or_else(|| {
            self.is_scans_turn = false;
            self.reads.is_empty().then(|| self.next_job(written, loaded))?
        })?;
        let touched = self
            .orphan_check
            .iter()
            .filter(|_| purpose == Purpose::Job(JobCause::Sweep))
            .flat_map(OrphanCheck::list_unloaded_keys);
        self.reads.push(Read {
            ticket,
            purpose,
            touched: touched.collect(),
            fetched: None,
            fetched_at: None,
        });
        Some(request)
    }

    fn next_range(&self, loaded: u64) -> Option<(Purpose, Request)> {
        let scan = self.scan.as_ref().filter(|scan| !scan.awaits_orphan_check)?;
        let job_waits = self
            .jobs
            .iter()
            .any(|job| job.barrier.is_none_or(|barrier| barrier <= loaded));
        let runs_alone = self.reads.iter().any(|read| !matches!(read.purpose, Purpose::Range(_)));
        if runs_alone || (job_waits && !self.is_scans_turn) {
            return None;
        }
        if !scan.is_split() {
            return (!self.is_paused).then_some((Purpose::Split, Request::Split));
        }
        let (index, range) = scan.next(|index| self.reads.iter().all(|read| read.purpose != Purpose::Range(index)))?;
        Some((Purpose::Range(index), Request::Read(range)))
    }

    fn next_job(&mut self, written: u64, loaded: u64) -> Option<(Purpose, Request)> {
        let wants_sweep = self
            .scan
            .as_ref()
            .is_some_and(|scan| scan.is_read() || scan.awaits_orphan_check);
        if wants_sweep && !self.jobs.iter().any(Job::is_sweep) {
            if let OrphanPolicy::Stop(_) = self.orphan_policy {
                self.orphan_check.get_or_insert_default();
            }
            self.jobs.push_back(Job::sweep());
        }
        let index = self.jobs.iter_mut().position(|job| {
            let asks_doris = matches!(job.kind, Kind::Search { .. });
            *job.barrier.get_or_insert(if asks_doris { written } else { 0 }) <= loaded
        })?;
        self.jobs.rotate_left(index);
        let (job, limit) = (&self.jobs[0], self.page_keys);
        let request = match &job.kind {
            Kind::Keys { keys, done, .. } => {
                let mut page = Rows::default();
                keys.iter()
                    .skip(*done)
                    .take(limit)
                    .for_each(|key| page.push_cells(key.cells()));
                Request::Read(Selection::Keys(page))
            }
            Kind::Search { columns, values, after } => Request::Search(Search {
                columns: columns.clone(),
                values: values.clone(),
                after: after.clone(),
                limit,
            }),
        };
        Some((Purpose::Job(job.cause), request))
    }

    /// Takes a read's result, or `None` if it failed. False if the read was no longer wanted.
    pub fn fetched(&mut self, ticket: u64, fetched: Option<Fetched>) -> bool {
        let Some(index) = self.reads.iter().position(|read| read.ticket == ticket) else {
            return false;
        };
        match fetched {
            Some(fetched) => {
                self.reads[index].fetched = Some(fetched);
                self.reads[index].fetched_at = Some(Instant::now());
            }
            None => drop(self.reads.swap_remove(index)),
        }
        true
    }

    /// A read whose offset the stream has passed. Write its rows, and then [`advance`](Self::advance).
    pub fn take_ready(&mut self, stream: &Position) -> Option<Read> {
        let index = self.reads.iter().position(|read| read.is_ready(stream))?;
        Some(self.reads.swap_remove(index))
    }

    /// The read's rows are in the buffer, which has now had `written` rows. Returns a boundary that the buffer must keep.
    pub fn advance(&mut self, read: Read, written: u64) -> Option<Arc<TransactionBoundary>> {
        self.is_scans_turn = matches!(read.purpose, Purpose::Job(_));
        match (read.purpose, read.fetched?) {
            (_, Fetched::TooMany) => self.page_keys = self.page_keys.div_ceil(4),
            (_, Fetched::Keys { asked, .. }) => return self.advance_job(&asked, written),
            (_, Fetched::Bounds(bounds)) => self.scan.as_mut()?.split(bounds),
            (Purpose::Range(index), Fetched::Range(chunk)) => {
                self.scan.as_mut()?.advance(index, chunk.more);
                let keeps_orphans = self.orphan_policy.skips_sweep();
                if self
                    .scan
                    .as_ref()
                    .is_some_and(|scan| scan.is_read() && (!scan.sweeps || keeps_orphans))
                {
                    self.end_pass();
                }
                self.stages.push_back((written, self.scan.clone()));
            }
            (_, Fetched::Range(_)) => unreachable!("only a range is read as one"),
        }
        None
    }

    fn advance_job(&mut self, asked: &Rows, written: u64) -> Option<Arc<TransactionBoundary>> {
        let mut job = self.jobs.pop_front()?;
        let boundary = job.boundary.clone();
        if !job.advance(asked, self.page_keys) {
            self.jobs.push_back(job);
        } else if job.is_sweep() {
            self.end_sweep(written);
        }
        self.page_keys = (self.page_keys + self.page_keys / 8 + 1).min(PAGE_KEYS);
        boundary
    }

    fn end_sweep(&mut self, written: u64) {
        if self
            .orphan_check
            .as_ref()
            .is_some_and(|orphan_check| orphan_check.orphan_count > 0)
        {
            return;
        }
        self.has_swept = self.orphan_check.take().is_some() || !self.orphan_policy.skips_sweep();
        match &mut self.scan {
            Some(scan) if scan.awaits_orphan_check => scan.awaits_orphan_check = false,
            _ => self.end_pass(),
        }
        self.stages.push_back((written, self.scan.clone()));
    }

    fn end_pass(&mut self) {
        self.scan = self
            .scan
            .take()
            .filter(|scan| scan.repeats)
            .map(|_| SnapshotProgress::sweeping());
    }

    /// Moves the saved progress up to what the buffer has loaded, and says whether it moved.
    pub fn note_loaded(&mut self, loaded: u64) -> bool {
        let passed = self.stages.partition_point(|(written, _)| *written <= loaded);
        self.stages
            .drain(..passed)
            .next_back()
            .map(|(_, scan)| self.saved = scan)
            .is_some()
    }
}
