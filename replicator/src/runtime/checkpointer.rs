//! Saving the position that is safe in every table.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use jiff::Timestamp;
use tokio::time::Instant;

use crate::dispatch::TableSet;
use crate::model::{Checkpoint, Position, Result, Resume, TableName};
use crate::source::Source;
use crate::state::{Change, Progress, Recorded, Store};
use crate::table::{Cursor, SafeBoundaries};

const SAVE_INTERVAL: Duration = Duration::from_millis(200);
const SECONDS_BETWEEN_RECORDS: i64 = 30 * 60;

pub struct Checkpointer {
    store: Arc<Store>,
    source: Arc<dyn Source>,
    next_save_at: Instant,
    /// The commit that makes `staged` durable.
    save: Option<BoxFuture<'static, Result<()>>>,
    /// By the index of a table, as of the last save at which it was settled.
    table_boundaries: Vec<SafeBoundaries>,
    /// The stream's boundary at the last save. A table that is new since then has no earlier change.
    stream_boundaries: SafeBoundaries,
    staged: Progress,
    staged_source_state: Arc<Vec<u8>>,
    start_position: Position,
    saved_position: Position,
    last_record_second: i64,
}

impl Checkpointer {
    pub fn new(store: Arc<Store>, source: Arc<dyn Source>, stream: &Cursor) -> Self {
        let state = store.state();
        Self {
            store,
            source,
            next_save_at: Instant::now(),
            save: None,
            table_boundaries: Vec::new(),
            stream_boundaries: SafeBoundaries::new(stream.boundary()),
            staged: state.progress.unwrap_or_default(),
            staged_source_state: stream.boundary().resume.source_state.clone(),
            start_position: stream.position().clone(),
            saved_position: stream.position().clone(),
            last_record_second: state.recorded.back().map_or(0, |entry| entry.at_second),
        }
    }

    pub fn get_saved_position(&self) -> &Position {
        &self.saved_position
    }

    /// The first acknowledgement advances the source's slot, which may still be another consumer's. So the start
    /// position is not acknowledged while a table can yet reject the start.
    pub fn find_position_to_acknowledge(&self, tables: &TableSet) -> Option<&Position> {
        let mut slots = tables.list_slots().iter();
        let is_start_undecided =
            self.saved_position == self.start_position && slots.any(|slot| slot.get_settled_table().is_none());
        (!is_start_undecided).then_some(&self.saved_position)
    }

    /// Starts a save if one is due, and returns when the next is. Dead letters make one due at once.
    pub fn start_save(&mut self, tables: &TableSet, now: Instant) -> Instant {
        let is_due = now >= self.next_save_at;
        if is_due {
            self.next_save_at = now + SAVE_INTERVAL;
        }
        if self.save.is_none() && (is_due || self.store.has_dead_letters()) {
            self.stage_progress(tables);
            self.save = self.store.has_staged().then(|| self.store.clone().commit().boxed());
        }
        self.next_save_at
    }

    /// `None` if no save is running. Safe to cancel.
    pub async fn wait_for_save(&mut self) -> Option<Result<()>> {
        let result = self.save.as_mut()?.await;
        self.save = None;
        if result.is_ok() {
            self.saved_position = self.staged.resume.clone();
        }
        Some(result)
    }

    pub async fn save_final_position(&mut self, tables: &TableSet) -> Result<()> {
        self.stage_progress(tables);
        self.store.clone().commit().await?;
        self.saved_position = self.staged.resume.clone();
        Ok(())
    }

    fn stage_progress(&mut self, tables: &TableSet) {
        let oldest = self.update_boundaries(tables);
        let resume = &oldest.resumable.resume;
        let mut changes = self.list_finished_requests(tables);
        if !Arc::ptr_eq(&resume.source_state, &self.staged_source_state) {
            self.staged_source_state = resume.source_state.clone();
            changes.push(Change::Source(resume.source_state.clone()));
        }
        changes.extend(self.record_position(resume));
        let mut progress = Progress {
            resume: resume.position.clone(),
            settled: self.staged.settled.clone(),
        };
        progress.settled.merge(&oldest.loaded.position);
        if progress != self.staged {
            self.staged = progress.clone();
            changes.push(Change::Progress(progress));
        }
        self.store.stage(changes);
    }

    /// Returns the oldest boundaries of any table. One that is not settled keeps those that it last had, which lie
    /// before its work and its backlog.
    fn update_boundaries(&mut self, tables: &TableSet) -> SafeBoundaries {
        let slots = tables.list_slots();
        self.table_boundaries
            .resize(slots.len(), self.stream_boundaries.clone());
        self.stream_boundaries = SafeBoundaries::new(tables.get_stream().boundary());
        let mut oldest = self.stream_boundaries.clone();
        for (slot, boundaries) in slots.iter().zip(&mut self.table_boundaries) {
            if let Some(table) = slot.get_settled_table() {
                *boundaries = table.find_safe_boundaries(tables.get_stream());
            }
            oldest.keep_older(boundaries);
        }
        oldest
    }

    /// A position to rewind to, if one is due.
    fn record_position(&mut self, resume: &Resume) -> Option<Change> {
        let at_second = Timestamp::now().as_second();
        if at_second < self.last_record_second + SECONDS_BETWEEN_RECORDS {
            return None;
        }
        self.last_record_second = at_second;
        Some(Change::Record(Recorded {
            at_second,
            text: self.source.describe(&resume.position),
            checkpoint: Checkpoint {
                position: resume.position.clone(),
                state: resume.source_state.to_vec(),
            },
        }))
    }

    /// The changes that end what the start asked for: to copy some tables again, or not to copy them.
    fn list_finished_requests(&self, tables: &TableSet) -> Vec<Change> {
        let (uncopied, requests) = self
            .store
            .read_state(|state| (state.uncopied.clone(), state.requests.clone()));
        if uncopied.is_empty() && requests.is_empty() {
            return Vec::new();
        }
        let mut unsettled: HashSet<&TableName> = HashSet::new();
        let mut copying = HashSet::new();
        for slot in tables.list_slots() {
            let Some(table) = slot.get_settled_table() else {
                unsettled.extend(slot.list_source_tables());
                continue;
            };
            for (index, replicator) in table.replicators.iter().enumerate() {
                if replicator.planner.is_copying() || !replicator.is_aligned() || table.is_suspended(index) {
                    copying.insert(&replicator.table);
                }
            }
        }
        let finished = requests
            .into_keys()
            .filter(|name| !unsettled.contains(name) && !copying.contains(name));
        let mut changes = Vec::from_iter(finished.map(Change::FinishRequest));
        if uncopied.iter().any(|name| !unsettled.contains(name)) {
            changes.push(Change::Uncopied(
                uncopied.into_iter().filter(|name| unsettled.contains(name)).collect(),
            ));
        }
        changes
    }
}
