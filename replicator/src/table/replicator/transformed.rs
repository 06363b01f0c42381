//! The way of a table that has a transform rule. Its rows have two keys: the source's, which says whether a read is
//! out of date, and Doris's, which says what is written and deleted.

use std::collections::VecDeque;

use hashbrown::HashSet;

use super::rejected::{Origin, RowRejection};
use super::{NetChanges, Output, RowChange, TableReplicator, choose_delete_cause};
use crate::model::{CauseKind, Cell, Error, KeyId, Result, Rows};
use crate::sink::changelog::RowCause;
use crate::sink::{OwnershipProof, UnsupportedValue};
use crate::snapshot::Read;
use crate::transform::{Event, Fault, Mapping, Scratch};

/// The keys in Doris that were written and may not be loaded yet, each with the buffer's count of rows at the time.
pub(super) type Unloaded = VecDeque<(u64, KeyId)>;

/// What a version of a row comes to.
enum Verdict<'a> {
    Kept(KeyId, Vec<Cell<'a>>),
    Filtered,
    /// The log left out a cell that is needed.
    Unknown,
    /// With its key in Doris, if the row passes the filter and the fault is outside the key.
    Faulty(Fault, Option<KeyId>),
}

impl Verdict<'_> {
    /// The key under which Doris is to have the row. If this version is rejected, Doris keeps the one that it has.
    fn get_key(&self) -> Option<KeyId> {
        match *self {
            Self::Kept(key, _) => Some(key),
            Self::Faulty(_, key) => key,
            Self::Filtered | Self::Unknown => None,
        }
    }
}

pub(super) struct Transformed<'a, 'o> {
    replicator: &'a mut TableReplicator,
    mapping: &'a Mapping,
    out: &'a mut Output<'o>,
}

impl Transformed<'_, '_> {
    pub fn apply(&mut self, change: RowChange, is_loaded: bool, scratch: &mut Scratch) -> Result<()> {
        let Mapping {
            source, key_is_reused, ..
        } = self.mapping;
        if source.deferrable_key || *key_is_reused {
            return self.defer(change, is_loaded, scratch);
        }
        let Some(new) = change.new else {
            return change
                .old
                .map_or(Ok(()), |old| self.retire(old, Event::DELETE, None, is_loaded, scratch));
        };
        let is_same_row = change
            .old
            .is_none_or(|old| self.source_key(old) == self.source_key(new));
        let event = self.event(if change.is_insert { Event::INSERT } else { Event::AFTER });
        if let Some(old) = change.old.filter(|_| !is_loaded) {
            self.write_previous(old, scratch);
        }
        let verdict = self.judge(new, event, scratch);
        let kept = verdict.get_key();
        if matches!(verdict, Verdict::Unknown) {
            self.replicator.reread_new(source, new, self.out);
            if is_same_row {
                self.locate(new);
                return Ok(());
            }
        } else if !is_loaded {
            self.touch_source(new);
            self.write(new, verdict, Origin::Log(event))?;
        }
        if change.is_insert || (is_same_row && kept.is_some() && !self.mapping.key_moves) {
            return Ok(());
        }
        let kind = if is_same_row && kept.is_none() {
            Event::BEFORE
        } else {
            Event::DELETE
        };
        match change.old {
            Some(old) => self.retire(old, kind, kept, is_loaded, scratch),
            None => self.retire(&self.key_only(new), kind, kept, is_loaded, scratch),
        }
    }

    /// Gives the sink an update's old row, if it needs that.
    fn write_previous(&mut self, old: &[Cell], scratch: &mut Scratch) {
        let encoder = self.replicator.bound();
        if encoder.needs_previous()
            && let Verdict::Kept(_, cells) = self.judge(old, self.event(Event::BEFORE), scratch)
        {
            encoder.write_previous(&cells, self.out);
        }
    }

    /// Two rows may share a key inside the transaction, so only its net effect is applied.
    fn defer(&mut self, change: RowChange, is_loaded: bool, scratch: &mut Scratch) -> Result<()> {
        let source = &self.mapping.source;
        if change.is_whole() {
            self.replicator.defer(source, change, is_loaded, self.out);
            return Ok(());
        }
        if self.mapping.soft_delete && change.new.is_none() {
            return Err(self.lacks_old_row());
        }
        // What was deferred is older than the reads that are asked for now, so it must not come after them.
        if let Some((net, before)) = self.replicator.net.take() {
            let applied = self.apply_net(&net, scratch);
            self.replicator.rejected.hold_at(before);
            applied.inspect_err(|_| self.replicator.net = Some((net, before)))?;
        }
        change
            .new
            .inspect(|new| self.replicator.reread_new(source, new, self.out));
        change
            .old
            .or(change.new.filter(|_| !change.is_insert))
            .inspect(|old| self.locate(old));
        Ok(())
    }

    /// Additions go first, and a key that one of them has is not removed.
    pub fn apply_net(&mut self, net: &NetChanges, scratch: &mut Scratch) -> Result<()> {
        if net.is_overflowing() {
            self.replicator.needs_repair = true;
            return Ok(());
        }
        let removed: HashSet<_> = net
            .removed()
            .map(|row| self.source_key(&Vec::from_iter(row.cells())))
            .collect();
        let (mut written, mut filtered) = (HashSet::new(), HashSet::new());
        for cells in net.added().map(|row| Vec::from_iter(row.cells())) {
            let id = self.source_key(&cells);
            let event = self.event(if removed.contains(&id) {
                Event::AFTER
            } else {
                Event::INSERT
            });
            let verdict = self.judge(&cells, event, scratch);
            if let Some(key) = verdict.get_key() {
                written.insert(key);
            } else {
                filtered.insert(id);
            }
            self.touch_source(&cells);
            self.write(&cells, verdict, Origin::Log(event))?;
        }
        for cells in net.removed().map(|row| Vec::from_iter(row.cells())) {
            let kind = if filtered.contains(&self.source_key(&cells)) {
                Event::BEFORE
            } else {
                Event::DELETE
            };
            let kept = self.target_key(&cells, scratch).filter(|key| written.contains(key));
            self.retire(&cells, kind, kept, false, scratch)?;
        }
        Ok(())
    }

    /// Removes, or marks, what an old version of a row left in Doris, unless the new one is `kept` under its key.
    fn retire(
        &mut self,
        old: &[Cell],
        kind: &'static str,
        kept: Option<KeyId>,
        is_loaded: bool,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let (mapping, event) = (self.mapping, self.event(kind));
        if !is_loaded {
            self.touch_source(old);
        }
        if matches!(mapping.admits(old, event, scratch), Ok(Some(false)) | Err(_)) {
            return Ok(());
        }
        let (cells, fault) = mapping.project(old, event, scratch);
        match KeyId::of(&mapping.schema, &cells, self.replicator.seed) {
            // A key that cannot be computed is not in Doris.
            None if fault.is_some() && !old.contains(&Cell::Absent) => {}
            None if !mapping.soft_delete => self.locate(old),
            key if is_loaded || (key.is_some() && key == kept) => {}
            Some(key) if !mapping.soft_delete => {
                self.replicator.planner.touch(key);
                self.replicator.delete(
                    OwnershipProof::for_logged_change(),
                    key,
                    &cells,
                    choose_delete_cause(kept),
                    self.out,
                );
            }
            _ => match self.judge(old, event, scratch) {
                Verdict::Unknown => return Err(self.lacks_old_row()),
                verdict => self.write(old, verdict, Origin::SoftDelete)?,
            },
        }
        Ok(())
    }

    /// Has Doris asked what it holds of a row whose key there is not known, and the source whether that may stay.
    fn locate(&mut self, cells: &[Cell]) {
        let Mapping { source, key_moves, .. } = self.mapping;
        if *key_moves && self.source_key(cells).is_some() {
            self.replicator.search(source, &self.key_only(cells), self.out);
        } else {
            self.replicator.reread_old(source, cells, self.out);
        }
    }

    /// A row that the log has changed since the read began is left alone, and so is a key that it has written.
    pub fn write_read(&mut self, read: &Read, rows: &Rows, asked: Option<&Rows>, scratch: &mut Scratch) -> Result<()> {
        let (mut cells, mut found) = (Vec::new(), HashSet::new());
        for row in rows.iter() {
            cells.clear();
            cells.extend(row.cells());
            let id = (cells.len() == self.mapping.source.columns.len())
                .then(|| self.source_key(&cells))
                .flatten();
            let id = id.ok_or_else(|| self.replicator.misread())?;
            let verdict = self.judge(&cells, Event::READ, scratch);
            if asked.is_some() {
                found.extend(verdict.get_key());
            }
            if !read.is_touched(id) && !read.only_deletes() {
                self.write(&cells, verdict, Origin::Read)?;
            }
        }
        for asked in asked.iter().flat_map(|keys| keys.iter()) {
            let cells = self.mapping.located(asked, scratch);
            let key = KeyId::of(&self.mapping.schema, &cells, self.replicator.seed);
            if let Some(key) = key.filter(|key| !found.contains(key) && !read.is_touched(*key))
                && self.mapping.sweeps(&cells)
            {
                self.replicator.handle_orphan(read, key, &cells, self.out);
            }
        }
        Ok(())
    }

    fn judge<'a>(&self, row: &[Cell<'a>], event: Event, scratch: &'a mut Scratch) -> Verdict<'a> {
        match self.mapping.admits(row, event, scratch) {
            Ok(Some(true)) => {}
            Ok(Some(false)) => return Verdict::Filtered,
            Ok(None) => return Verdict::Unknown,
            Err(fault) => return Verdict::Faulty(fault, None),
        }
        match self.mapping.project(row, event, scratch) {
            (cells, Some(fault)) => {
                Verdict::Faulty(fault, KeyId::of(&self.mapping.schema, &cells, self.replicator.seed))
            }
            (cells, None) => match KeyId::of(&self.mapping.schema, &cells, self.replicator.seed) {
                Some(key) if !self.replicator.lacks(&cells) => Verdict::Kept(key, cells),
                _ => Verdict::Unknown,
            },
        }
    }

    fn write(&mut self, row: &[Cell], verdict: Verdict, origin: Origin) -> Result<()> {
        let Mapping { source, schema, .. } = self.mapping;
        let target_key = verdict.get_key();
        // A dead letter has the row as it was when it was rejected.
        let (rejection, letter_schema, letter_cells) = match verdict {
            Verdict::Filtered | Verdict::Unknown => return Ok(()),
            Verdict::Faulty(fault, _) => (RowRejection::from_fault(fault), source, row.to_vec()),
            Verdict::Kept(key, cells) => match self.upsert(key, &cells, origin.get_cause()) {
                Ok(()) => return Ok(()),
                Err(unsupported) => (
                    self.replicator.describe_unsupported_value(schema, unsupported),
                    schema,
                    cells,
                ),
            },
        };
        if self.out.rules.keeps_dead_letters {
            self.replicator
                .write_dead_letter(letter_schema, &letter_cells, &rejection, self.out);
            return Ok(());
        }
        self.replicator
            .reject(row, target_key, rejection, origin, self.out.cursor)
    }

    fn upsert(&mut self, key: KeyId, cells: &[Cell], cause: RowCause) -> Result<(), UnsupportedValue> {
        self.replicator.planner.touch(key);
        self.replicator
            .write_upsert(&self.mapping.schema, key, cells, cause, self.out)?;
        if self.mapping.key_is_reused || self.mapping.soft_delete {
            self.replicator.forget_loaded(self.out.buffer.loaded());
            self.replicator.unloaded.push_back((self.out.buffer.written(), key));
        }
        Ok(())
    }

    fn event(&self, kind: &'static str) -> Event {
        Event {
            kind,
            committed_ms: self.out.committed_ms,
        }
    }

    /// Never equal to a key in Doris, even where the cells are the same.
    fn source_key(&self, row: &[Cell]) -> Option<KeyId> {
        KeyId::of(&self.mapping.source, row, !self.replicator.seed)
    }

    fn target_key(&self, row: &[Cell], scratch: &mut Scratch) -> Option<KeyId> {
        KeyId::of(
            &self.mapping.schema,
            &self.mapping.project(row, Event::READ, scratch).0,
            self.replicator.seed,
        )
    }

    fn touch_source(&mut self, row: &[Cell]) {
        if self.replicator.planner.reads() > 0
            && let Some(id) = self.source_key(row)
        {
            self.replicator.planner.touch(id);
        }
    }

    fn key_only<'a>(&self, row: &[Cell<'a>]) -> Vec<Cell<'a>> {
        let cell = |(at, cell): (usize, &Cell<'a>)| {
            if self.mapping.source.key.contains(&at) {
                *cell
            } else {
                Cell::Absent
            }
        };
        row.iter().enumerate().map(cell).collect()
    }

    fn lacks_old_row(&self) -> Error {
        let remedy = "set REPLICA IDENTITY FULL or binlog_row_image=FULL, and start with --start-over";
        Error::table(
            &self.replicator.table,
            CauseKind::UnreadableSource,
            "SOFT_DELETE needs the whole of a deleted row, and the log has only part",
            remedy,
        )
    }
}

impl TableReplicator {
    pub(super) fn transformed(
        &mut self,
        mapping: &Mapping,
        out: &mut Output,
        work: impl FnOnce(&mut Transformed, &mut Scratch) -> Result<()>,
    ) -> Result<()> {
        let mut scratch = std::mem::take(&mut self.scratch);
        let outcome = work(
            &mut Transformed {
                replicator: self,
                mapping,
                out,
            },
            &mut scratch,
        );
        self.scratch = scratch;
        outcome
    }

    /// To be called as a search of Doris starts. It may find a key as it was before a write that is still on its way,
    /// and that key must not be deleted on the strength of it.
    pub fn shield_unloaded(&mut self, loaded: u64) {
        self.forget_loaded(loaded);
        self.unloaded.iter().for_each(|(_, key)| self.planner.touch(*key));
    }

    fn forget_loaded(&mut self, loaded: u64) {
        while self.unloaded.pop_front_if(|(written, _)| *written <= loaded).is_some() {}
    }
}
