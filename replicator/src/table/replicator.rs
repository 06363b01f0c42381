//! One source table's way into one Doris table. Every row, from the log or from a read, ends in
//! [`TableReplicator::upsert`] or [`TableReplicator::delete`].

mod alignment;
mod encoder;
mod reads;
mod rejected;
mod transformed;

use std::sync::Arc;

use hashbrown::HashSet;
use xxhash_rust::xxh3::xxh3_64;

pub use self::encoder::{RowEncoder, append_entry};
use self::rejected::{Origin, RejectedRows};
use self::transformed::Unloaded;
use super::net::NetChanges;
use super::{Cursor, LoadBuffer, StreamCopy, TableContext};
use crate::model::{CauseKind, Cell, ColumnId, Error, KeyId, Result, Rows, TableName, TableSchema};
use crate::sink::changelog::RowCause;
use crate::sink::{OwnershipProof, UnsupportedValue};
use crate::snapshot::{JobCause, SnapshotPlanner};
use crate::state::{Alignment, ReplicatorRecord};
use crate::status::Status;
use crate::transform::{Event, Mapping, Scratch};
use crate::txn::DeleteCause;

/// What the source last said of the table.
#[derive(Debug, Clone, Default)]
pub enum Declared {
    /// Nothing yet in this session.
    #[default]
    Unknown,
    Dropped,
    Table(Arc<TableSchema>),
    /// The table has this schema, and its rows are skipped until it can be replicated.
    Suspended(Arc<TableSchema>),
}

/// An insert has no `old`, a delete no `new`, and an update may have no `old`.
#[derive(Clone, Copy)]
pub struct RowChange<'a> {
    pub old: Option<&'a [Cell<'a>]>,
    pub new: Option<&'a [Cell<'a>]>,
    pub is_insert: bool,
}

impl RowChange<'_> {
    /// Whether the log gave all of the row, both as it was and as it is.
    fn is_whole(&self) -> bool {
        (self.old.is_some() || self.is_insert)
            && self
                .old
                .iter()
                .chain(&self.new)
                .all(|cells| !cells.contains(&Cell::Absent))
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Rules {
    pub applies_deletes: bool,
    pub keeps_dead_letters: bool,
}

/// Where a table replicator's rows go.
pub struct Output<'a> {
    pub buffer: &'a mut LoadBuffer,
    pub cursor: &'a Cursor,
    pub committed_ms: i64,
    pub rules: Rules,
    pub status: &'a Status,
    /// Takes the dead letters.
    pub context: &'a TableContext,
}

pub struct TableReplicator {
    pub table: TableName,
    pub declared: Declared,
    /// The table's transform rule, if it has one, or why that does not fit the declared schema.
    mapping: Result<Option<Arc<Mapping>>>,
    /// The schema that the Doris table was last made to fit.
    pub applied: Option<Arc<TableSchema>>,
    pub alignment: Alignment,
    /// Present while Doris is known to fit the declared schema.
    pub encoder: Option<RowEncoder>,
    /// Doris has not been compared with the declared schema yet.
    pub is_stale: bool,
    pub needs_repair: bool,
    /// The saved record is out of date.
    pub is_dirty: bool,
    pub planner: SnapshotPlanner,
    pub stream_copy: StreamCopy,
    /// See [`ReplicatorRecord::skips_unchanged_rows`].
    pub skips_unchanged_rows: bool,
    /// The serial number of a transaction, and why it deletes this table's rows.
    pub(super) delete_cause: Option<(u64, DeleteCause)>,
    seed: u64,
    /// The serial number of a transaction, and how many of its changes to this table have been dealt with.
    counted: (u64, u64),
    /// The open transaction's changes to a table with a deferrable key, and how many came before them.
    net: Option<(NetChanges, u64)>,
    /// Handles on the source's schema and the mapping, which `take` moves out and back. To clone them for each row
    /// would be an atomic write, and that waits until the row's bytes have reached memory.
    lent: Option<(Arc<TableSchema>, Option<Arc<Mapping>>)>,
    scratch: Scratch,
    unloaded: Unloaded,
    rejected: RejectedRows,
    /// The columns whose zero dates have been warned of.
    zero_date_columns: HashSet<ColumnId>,
}

impl TableReplicator {
    pub fn new(table: TableName, saved: Option<ReplicatorRecord>) -> Self {
        let alignment = saved.as_ref().map(|record| record.alignment).unwrap_or_default();
        let skips_unchanged_rows = saved.as_ref().is_some_and(|record| record.skips_unchanged_rows);
        let (applied, scan) = saved.map_or((None, None), |record| (Some(record.schema), record.scan));
        Self {
            seed: 0,
            table,
            declared: Declared::Unknown,
            applied,
            alignment,
            encoder: None,
            is_stale: true,
            needs_repair: false,
            is_dirty: false,
            planner: SnapshotPlanner::new(scan),
            stream_copy: StreamCopy::None,
            skips_unchanged_rows,
            delete_cause: None,
            counted: (0, 0),
            net: None,
            mapping: Ok(None),
            lent: None,
            scratch: Scratch::default(),
            unloaded: Unloaded::new(),
            rejected: RejectedRows::default(),
            zero_date_columns: HashSet::new(),
        }
    }

    pub fn record(&self) -> Option<ReplicatorRecord> {
        Some(ReplicatorRecord {
            schema: self.applied.clone()?,
            scan: self.planner.saved().cloned(),
            alignment: self.alignment,
            skips_unchanged_rows: self.skips_unchanged_rows,
        })
    }

    /// The declared schema as Doris is to see it, if rows of it can be replicated.
    pub fn schema(&self) -> Option<&Arc<TableSchema>> {
        self.mapping
            .as_ref()
            .ok()?
            .as_ref()
            .map(|mapping| &mapping.schema)
            .or(self.source())
    }

    #[inline]
    pub fn transform(&self) -> Option<&Arc<Mapping>> {
        self.mapping.as_ref().ok()?.as_ref()
    }

    /// The declared schema, if it has a key.
    #[inline]
    pub fn source(&self) -> Option<&Arc<TableSchema>> {
        match &self.declared {
            Declared::Table(schema) if !schema.key.is_empty() => Some(schema),
            _ => None,
        }
    }

    /// `map` binds the table's transform rule, if it has one, to a schema with a key.
    pub fn declare(&mut self, declared: Declared, map: impl FnOnce(&Arc<TableSchema>) -> Result<Option<Arc<Mapping>>>) {
        let key = |replicator: &Self| {
            replicator.source().map(|s| {
                (
                    s.lineage,
                    s.key.iter().map(|&index| s.columns[index].id).collect::<Vec<_>>(),
                )
            })
        };
        let key_before = key(self);
        (self.declared, self.lent, self.encoder, self.is_stale) = (declared, None, None, true);
        self.mapping = self.source().map_or(Ok(None), map);
        self.planner.discard_reads();
        if key(self) != key_before {
            self.planner.discard_keys();
        }
    }

    /// Shards with equal keys are the same row, unless the shard is part of the key in Doris.
    pub fn bind(&mut self, encoder: RowEncoder, has_shard: bool) {
        let seed = if has_shard {
            xxh3_64(self.table.to_string().as_bytes())
        } else {
            0
        };
        (self.encoder, self.is_stale, self.seed) = (Some(encoder), false, seed);
    }

    pub fn is_copying(&self) -> bool {
        self.planner.is_copying() || self.stream_copy != StreamCopy::None
    }

    #[inline]
    pub fn needs_reconciliation(&self) -> bool {
        self.is_stale || self.needs_repair
    }

    /// Whether something must be done when the transaction ends.
    #[inline]
    pub fn has_work(&self) -> bool {
        self.needs_reconciliation() || self.net.is_some()
    }

    #[inline]
    pub fn next_ordinal(&self, cursor: &Cursor) -> u64 {
        1 + if self.counted.0 == cursor.serial() {
            self.counted.1
        } else {
            0
        }
    }

    #[inline]
    pub fn count(&mut self, cursor: &Cursor) {
        self.counted = (cursor.serial(), self.next_ordinal(cursor));
    }

    /// How many of the open transaction's changes have reached the buffer.
    pub fn applied_changes(&self, cursor: &Cursor) -> u64 {
        let before_net = self.net.as_ref().map(|(_, before)| *before);
        self.rejected
            .applied_changes
            .or(before_net)
            .unwrap_or(self.next_ordinal(cursor) - 1)
    }

    /// Takes a change from the log. One that `is_loaded` already still asks for its rows to be read again, since
    /// those requests are not saved.
    #[inline]
    pub fn take(&mut self, change: RowChange, is_loaded: bool, out: &mut Output) -> Result<()> {
        let handles =
            |replicator: &Self| Some((replicator.source()?.clone(), replicator.mapping.as_ref().ok()?.clone()));
        if let Some((schema, mapping)) = self.lent.take().or_else(|| handles(self)) {
            self.apply(&schema, mapping.as_deref(), change, is_loaded, out)?;
            self.lent = Some((schema, mapping));
        }
        self.count(out.cursor);
        Ok(())
    }

    #[inline]
    fn apply(
        &mut self,
        schema: &TableSchema,
        mapping: Option<&Mapping>,
        change: RowChange,
        is_loaded: bool,
        out: &mut Output,
    ) -> Result<()> {
        if change
            .old
            .iter()
            .chain(&change.new)
            .any(|cells| cells.len() != schema.columns.len())
        {
            let cause = "the log has a row that does not match the table's columns";
            return Err(Error::table(
                &self.table,
                CauseKind::UnreadableSource,
                cause,
                "start with --start-over to copy the tables again",
            ));
        }
        if let Some(mapping) = mapping {
            return self.transformed(mapping, out, |replicator, scratch| {
                replicator.apply(change, is_loaded, scratch)
            });
        }
        if schema.deferrable_key {
            self.defer(schema, change, is_loaded, out);
            return Ok(());
        }
        let new_key = change.new.and_then(|new| KeyId::of(schema, new, self.seed));
        match (change.new, new_key) {
            (Some(new), Some(key)) if !self.lacks(new) => {
                if !is_loaded {
                    self.planner.touch(key);
                    if let Some(old) = change.old.filter(|_| self.bound().needs_previous()) {
                        self.bound().write_previous(old, out);
                    }
                    self.upsert_from(Origin::Log(Event::READ), schema, key, new, out)?;
                }
            }
            (Some(new), _) => self.reread_new(schema, new, out),
            (None, _) => {}
        }
        let Some(old) = change.old else { return Ok(()) };
        match KeyId::of(schema, old, self.seed) {
            Some(key) if Some(key) != new_key && !is_loaded => {
                self.planner.touch(key);
                self.delete(
                    OwnershipProof::for_logged_change(),
                    key,
                    old,
                    choose_delete_cause(new_key),
                    out,
                );
            }
            Some(_) => {}
            None => self.reread_old(schema, old, out),
        }
        Ok(())
    }

    #[inline]
    fn lacks(&self, cells: &[Cell]) -> bool {
        self.encoder
            .as_ref()
            .map_or_else(|| cells.contains(&Cell::Absent), |encoder| encoder.lacks(cells))
    }

    fn reread_new(&mut self, schema: &TableSchema, cells: &[Cell], out: &Output) {
        let key = schema.key.iter().map(|&index| cells[index]);
        let fits =
            KeyId::of(schema, cells, 0).is_some_and(|id| self.planner.request_key(id, key, out.cursor.boundary()));
        self.needs_repair |= !fits;
    }

    /// With no key to go by, Doris is asked which row has the cells that are known.
    fn reread_old(&mut self, schema: &TableSchema, cells: &[Cell], out: &Output) {
        if KeyId::of(schema, cells, 0).is_some() {
            self.reread_new(schema, cells, out);
        } else {
            self.search(schema, cells, out);
        }
    }

    fn search(&mut self, schema: &TableSchema, cells: &[Cell], out: &Output) {
        let known = || {
            schema
                .columns
                .iter()
                .zip(cells)
                .filter(|(_, cell)| **cell != Cell::Absent)
        };
        let mut values = Rows::default();
        values.push_cells(known().map(|(_, cell)| *cell));
        let columns: Vec<_> = known().map(|(column, _)| column.id).collect();
        self.needs_repair |=
            !self
                .planner
                .request_matching(JobCause::LoggedChange, &columns, &values, out.cursor.boundary());
    }

    fn defer(&mut self, schema: &TableSchema, change: RowChange, is_loaded: bool, out: &Output) {
        if !change.is_whole() {
            change.old.inspect(|old| self.reread_old(schema, old, out));
            change.new.inspect(|new| self.reread_new(schema, new, out));
        } else if !is_loaded {
            let before = self.applied_changes(out.cursor);
            let (net, _) = self.net.get_or_insert_with(|| (NetChanges::default(), before));
            change.old.inspect(|old| net.add(old, -1));
            change.new.inspect(|new| net.add(new, 1));
        }
    }

    /// Applies the deferred changes, at a moment when keys are unique again.
    pub fn apply_deferred(&mut self, out: &mut Output) -> Result<()> {
        let (Some(schema), Some((net, before))) = (self.schema().cloned(), self.net.take()) else {
            return Ok(());
        };
        let applied = match self.transform().cloned() {
            Some(mapping) => self.transformed(&mapping, out, |replicator, scratch| replicator.apply_net(&net, scratch)),
            None => self.apply_net(&schema, &net, out),
        };
        self.rejected.hold_at(before);
        applied.inspect_err(|_| self.net = Some((net, before)))
    }

    fn apply_net(&mut self, schema: &TableSchema, net: &NetChanges, out: &mut Output) -> Result<()> {
        if net.is_overflowing() {
            self.needs_repair = true;
            return Ok(());
        }
        // Additions go first and are remembered, so that no row that stays is removed.
        let mut added = HashSet::new();
        for (row, is_added) in net
            .added()
            .map(|row| (row, true))
            .chain(net.removed().map(|row| (row, false)))
        {
            let cells: Vec<_> = row.cells().collect();
            let Some(key) = KeyId::of(schema, &cells, self.seed).filter(|key| added.insert(*key)) else {
                continue;
            };
            self.planner.touch(key);
            if is_added {
                self.upsert_from(Origin::Log(Event::READ), schema, key, &cells, out)?;
            } else {
                self.delete(OwnershipProof::for_logged_change(), key, &cells, RowCause::Log, out);
            }
        }
        Ok(())
    }

    /// Writes a row that was read from a table with no transform rule.
    #[inline]
    fn upsert(&mut self, schema: &TableSchema, key: KeyId, cells: &[Cell], out: &mut Output) -> Result<()> {
        self.upsert_from(Origin::Read, schema, key, cells, out)
    }

    #[inline]
    fn upsert_from(
        &mut self,
        origin: Origin,
        schema: &TableSchema,
        key: KeyId,
        cells: &[Cell],
        out: &mut Output,
    ) -> Result<()> {
        let Err(unsupported) = self.write_upsert(schema, key, cells, origin.get_cause(), out) else {
            return Ok(());
        };
        let rejection = self.describe_unsupported_value(schema, unsupported);
        if out.rules.keeps_dead_letters {
            self.write_dead_letter(schema, cells, &rejection, out);
            return Ok(());
        }
        self.reject(cells, Some(key), rejection, origin, out.cursor)
    }

    #[inline]
    fn write_upsert(
        &mut self,
        schema: &TableSchema,
        key: KeyId,
        cells: &[Cell],
        cause: RowCause,
        out: &mut Output,
    ) -> Result<(), UnsupportedValue> {
        let zero_date_count = self.bound().upsert(key, cells, cause, out)?;
        if zero_date_count > 0 {
            out.status.zero_dates.inc_by(zero_date_count);
            self.warn_of_zero_dates(schema, cells);
        }
        Ok(())
    }

    #[cold]
    fn warn_of_zero_dates(&mut self, schema: &TableSchema, cells: &[Cell]) {
        for index in self.bound().find_zero_dates(cells) {
            let column = &schema.columns[index];
            if self.zero_date_columns.insert(column.id) {
                tracing::warn!(
                    "table {}: the zero dates of column {} are stored as NULL",
                    self.table,
                    column.name
                );
            }
        }
    }

    fn delete(&self, _proof: OwnershipProof, key: KeyId, cells: &[Cell], cause: RowCause, out: &mut Output) {
        if out.rules.applies_deletes {
            self.bound().delete(key, cells, cause, out);
        }
    }

    #[inline]
    fn bound(&self) -> &RowEncoder {
        self.encoder
            .as_ref()
            .expect("Doris is made to fit a schema before its rows are written")
    }
}

/// For the delete of a logged change's old row. `new_key` is the key under which the change has put a row, if any.
fn choose_delete_cause(new_key: Option<KeyId>) -> RowCause {
    match new_key {
        Some(_) => RowCause::KeyChange,
        None => RowCause::Log,
    }
}
