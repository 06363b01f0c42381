//! One Doris table: its buffer, and the source tables that feed it.

use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexSet;
use tokio::time::Instant;

use super::schema_checks::SchemaChecks;
use super::{Cursor, Limits, LoadBuffer, Output, Rules, SealedLoad, TableContext, TableReplicator};
use crate::model::{ChangeOffset, Position, TableName, TransactionBoundary};
use crate::sink::{DorisTable, Layout, Ownership, TableDescription};
use crate::state::{BufferRecord, Change, SavedTarget, TableRecord};

pub struct TargetTable {
    pub name: DorisTable,
    pub context: Rc<TableContext>,
    pub record: TableRecord,
    /// As last seen; `None` if the table is missing or has not been looked at.
    pub description: Option<TableDescription>,
    /// As `description` proves it.
    pub ownership: Ownership,
    /// The columns that the table replicators write. The rest keep their defaults.
    pub load_columns: IndexSet<String>,
    pub replicators: Vec<TableReplicator>,
    pub buffer: LoadBuffer,
    /// The indexes of the replicators that are to be looked at between transactions.
    pub(super) pending: IndexSet<usize>,
    pub(super) schema_checks: SchemaChecks,
    /// When a changelog next sends some rows again.
    pub(super) resend_due_at: Option<Instant>,
    durable: ChangeOffset,
    /// A load up to here may have committed, so no load may stop short of it.
    in_doubt: Option<ChangeOffset>,
    /// Set while the stream is still behind what Doris has.
    ahead: Option<ChangeOffset>,
}

/// How far the saved position may go.
#[derive(Clone)]
pub struct SafeBoundaries {
    /// Every change before this is in the sink.
    pub loaded: Arc<TransactionBoundary>,
    /// Rows that are still to be read again may hold this behind `loaded`.
    pub resumable: Arc<TransactionBoundary>,
}

impl SafeBoundaries {
    pub fn new(boundary: &Arc<TransactionBoundary>) -> Self {
        Self {
            loaded: boundary.clone(),
            resumable: boundary.clone(),
        }
    }

    pub fn keep_older(&mut self, other: &Self) {
        self.loaded = TransactionBoundary::older(&self.loaded, &other.loaded).clone();
        self.resumable = TransactionBoundary::older(&self.resumable, &other.resumable).clone();
    }
}

impl TargetTable {
    /// `saved` must have no unsettled label.
    pub fn new(name: DorisTable, saved: SavedTarget, context: Rc<TableContext>) -> Self {
        let sink = &context.pipeline.sink;
        let limits = Limits {
            rows: sink.max_rows,
            bytes: sink.max_bytes,
        };
        let mut ahead = saved.buffer.durable.clone();
        ahead.merge(&context.settled.clone().into());
        Self {
            name,
            context,
            record: saved.table,
            pending: IndexSet::new(),
            schema_checks: SchemaChecks::default(),
            resend_due_at: None,
            description: None,
            ownership: Ownership::User,
            load_columns: IndexSet::new(),
            replicators: saved
                .replicators
                .into_iter()
                .map(|(table, record)| TableReplicator::new(table, Some(record)))
                .collect(),
            buffer: LoadBuffer::new(limits),
            durable: saved.buffer.durable,
            in_doubt: saved.buffer.in_doubt,
            ahead: Some(ahead),
        }
    }

    pub fn get_layout(&self) -> Option<&Layout> {
        self.description.as_ref().map(|description| &description.layout)
    }

    /// The table that loads go to.
    pub fn get_load_table(&self) -> &DorisTable {
        self.record.staging_table.as_ref().unwrap_or(&self.name)
    }

    /// The index of a source table's table replicator, which is made if need be.
    pub fn ensure_replicator(&mut self, table: &TableName) -> usize {
        self.replicators
            .iter()
            .position(|replicator| replicator.table == *table)
            .unwrap_or_else(|| {
                self.replicators.push(TableReplicator::new(table.clone(), None));
                self.replicators.len() - 1
            })
    }

    /// Whether the table replicator's next change is in Doris already.
    #[inline]
    pub fn has_loaded(&self, replicator: &TableReplicator, cursor: &Cursor) -> bool {
        let (Some(ahead), Some(txn)) = (&self.ahead, cursor.txn()) else {
            return false;
        };
        ahead.includes(txn, &replicator.table, replicator.next_ordinal(cursor))
    }

    /// Whether the stream has passed all that is, or may be, in Doris. Until then nothing new may be sent.
    pub fn is_caught_up(&mut self, cursor: &Cursor) -> bool {
        if self.ahead.is_none() && self.in_doubt.is_none() {
            return true;
        }
        let here = self.offset(cursor);
        self.ahead.take_if(|ahead| here.covers(ahead));
        self.ahead.is_none() && self.in_doubt.as_ref().is_none_or(|in_doubt| here.covers(in_doubt))
    }

    /// Whether the cursor is in a part of the log that an earlier session has dealt with for this table.
    pub fn is_replaying(&mut self, cursor: &Cursor) -> bool {
        match cursor.txn() {
            Some(txn) => self.ahead.as_ref().is_some_and(|ahead| ahead.reach().contains(txn)),
            None => !self.is_caught_up(cursor),
        }
    }

    /// Takes no change from before `position`. A repair must stand in for those that Doris lacks.
    pub fn skip_to(&mut self, position: &Position) -> Change {
        let offset = ChangeOffset::from(position.clone());
        self.ahead.get_or_insert_default().merge(&offset);
        self.advance(&offset)
    }

    fn offset(&self, cursor: &Cursor) -> ChangeOffset {
        let counts = self
            .replicators
            .iter()
            .map(|replicator| (replicator, replicator.applied_changes(cursor)))
            .filter(|(_, count)| *count > 0);
        let partial = cursor.txn().map(|txn| {
            (
                txn,
                counts
                    .map(|(replicator, count)| (replicator.table.clone(), count))
                    .collect(),
            )
        });
        ChangeOffset {
            position: cursor.position().clone(),
            partial,
        }
    }

    /// The next load, and the record to save, with each attempt's label, before it is sent.
    pub fn seal(&mut self, cursor: &Cursor, now: Instant) -> Option<(SealedLoad, BufferRecord)> {
        let offset = self.offset(cursor);
        let sealed = self.buffer.seal(offset.clone(), now)?;
        let mut in_doubt = self.in_doubt.clone().unwrap_or_default();
        in_doubt.merge(&offset);
        Some((
            sealed,
            BufferRecord {
                durable: self.durable.clone(),
                in_doubt: Some(in_doubt),
                label: None,
            },
        ))
    }

    /// The load in flight is visible.
    pub fn finish_load(&mut self, buffer: Vec<u8>) -> Change {
        let offset = self.buffer.finish(buffer);
        self.advance(&offset)
    }

    /// With the buffer idle, Doris is about to be changed as of the cursor. Nothing before may be loaded again.
    pub fn pass(&mut self, cursor: &Cursor) -> Change {
        self.advance(&self.offset(cursor))
    }

    fn advance(&mut self, offset: &ChangeOffset) -> Change {
        self.durable.merge(offset);
        self.in_doubt.take_if(|in_doubt| self.durable.covers(in_doubt));
        Change::Buffer(
            self.name.clone(),
            BufferRecord {
                durable: self.durable.clone(),
                in_doubt: self.in_doubt.clone(),
                label: None,
            },
        )
    }

    /// The records of the table replicators that have changed since this was last asked.
    pub fn take_replicator_changes(&mut self) -> Vec<Change> {
        let mut changes = Vec::new();
        for replicator in &mut self.replicators {
            if replicator.planner.note_loaded(self.buffer.loaded()) | std::mem::take(&mut replicator.is_dirty) {
                changes.push(Change::Replicator(
                    self.name.clone(),
                    replicator.table.clone(),
                    replicator.record(),
                ));
            }
        }
        changes
    }

    pub fn is_copying(&self) -> bool {
        self.replicators.iter().any(TableReplicator::is_copying)
    }

    /// Whether some source table has been replicated into this one, and still is.
    pub fn is_fed(&self) -> bool {
        self.replicators.iter().any(|replicator| replicator.applied.is_some())
    }

    /// Has the replicator looked at again between transactions. The saved position waits for that.
    pub fn defer(&mut self, index: usize) {
        self.pending.insert(index);
    }

    #[inline]
    pub fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Valid only with nothing pending.
    pub fn find_safe_boundaries(&self, cursor: &Cursor) -> SafeBoundaries {
        let loaded = self
            .buffer
            .boundaries()
            .fold(cursor.boundary(), TransactionBoundary::older);
        let rereads = self
            .replicators
            .iter()
            .flat_map(|replicator| replicator.planner.boundaries());
        SafeBoundaries {
            loaded: loaded.clone(),
            resumable: rereads.fold(loaded, TransactionBoundary::older).clone(),
        }
    }

    #[inline]
    pub fn build_output<'a>(&'a mut self, index: usize, cursor: &'a Cursor) -> (&'a mut TableReplicator, Output<'a>) {
        let sink = &self.context.pipeline.sink;
        let output = Output {
            buffer: &mut self.buffer,
            cursor,
            committed_ms: cursor.get_commit_ms(),
            rules: Rules {
                applies_deletes: sink.applies_deletes,
                keeps_dead_letters: sink.keeps_dead_letters(),
            },
            status: &self.context.status,
            context: &self.context,
        };
        (&mut self.replicators[index], output)
    }

    pub fn stage_table(&self) {
        self.context
            .store
            .stage([Change::Table(self.name.clone(), self.record.clone())]);
    }

    pub fn stage_replicators(&mut self) {
        let changes = self.take_replicator_changes();
        self.context.store.stage(changes);
    }
}
