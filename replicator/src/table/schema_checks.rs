//! Deciding when a target table follows its declared schema.
//!
//! A declared schema is followed at once, with two exceptions. One that Doris cannot take is a stop only if the source
//! still has it. And one that disagrees with the saved state after a restart may be out of date, since a source need
//! not declare the same again when its log is read again. In both cases the schema is compared with the source's
//! catalog. If the table has changed since, it is *suspended*: its rows are skipped until the stream has declared the
//! schema that it has now, and then it is repaired. No repair is needed if the source declares the saved schema again
//! before any row of the table arrives.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use tokio::time::Instant;

use super::{Cursor, Declared, TargetTable};
use crate::model::{Column, Fill, TableSchema};
use crate::sink::plan::same_shape;
use crate::state::Alignment;
use crate::status::RetryState;

/// A table can return to its declared schema, and then the source declares nothing.
const RECHECK_INTERVAL: Duration = Duration::from_secs(2);
/// How long a start waits for the source to declare a change that Doris followed just before a crash.
const REDECLARATION_TIMEOUT: Duration = Duration::from_secs(5);

/// Keyed by the index of a table replicator.
#[derive(Default)]
pub(super) struct SchemaChecks {
    /// Their declared schema must be compared with the source's catalog before Doris follows it.
    unconfirmed: HashSet<usize>,
    /// Unconfirmed ones that wait for the source's next declaration, each until its deadline.
    awaiting_declaration: HashMap<usize, Instant>,
    suspended: BTreeMap<usize, RetryState>,
    recheck_at: Option<Instant>,
    last_declared_at: Option<Instant>,
}

impl TargetTable {
    pub fn is_suspended(&self, index: usize) -> bool {
        self.schema_checks.suspended.contains_key(&index)
    }

    pub fn has_suspended(&self) -> bool {
        !self.schema_checks.suspended.is_empty()
    }

    /// Whether the declared schema must be compared with the source's catalog before Doris follows it.
    pub fn needs_confirmation(&self, index: usize) -> bool {
        let is_unknown = self.replicators[index].alignment == Alignment::Unknown;
        self.schema_checks.unconfirmed.contains(&index) || (is_unknown && self.can_read_source())
    }

    /// An inspection of the source that began before this may lack the declared schema.
    pub fn get_last_declaration_time(&self) -> Option<Instant> {
        self.schema_checks.last_declared_at
    }

    /// To be called after a declaration that the saved state has already passed, and for the tables of the start.
    pub(super) fn compare_with_saved_schema(&mut self, index: usize) {
        let replicator = &self.replicators[index];
        let agrees = match (replicator.schema(), &replicator.applied) {
            (_, None) => true,
            (Some(declared), Some(applied)) => same_shape(declared, applied),
            (None, Some(_)) => false,
        };
        // A source that only streams declares the same again when its log is read again.
        if !self.can_read_source() || (agrees && !self.is_suspended(index)) {
            self.schema_checks.unconfirmed.remove(&index);
        } else {
            self.schema_checks.unconfirmed.insert(index);
        }
    }

    /// To be called for the tables of the start, after [`Self::compare_with_saved_schema`].
    pub(super) fn await_declaration_if_unconfirmed(&mut self, index: usize) {
        let replicator = &self.replicators[index];
        if replicator.source().is_some() && replicator.is_aligned() && self.schema_checks.unconfirmed.contains(&index) {
            self.schema_checks
                .awaiting_declaration
                .insert(index, Instant::now() + REDECLARATION_TIMEOUT);
        }
    }

    pub fn stop_awaiting_declaration(&mut self, index: usize) {
        self.schema_checks.awaiting_declaration.remove(&index);
    }

    /// To be called after each declaration. `previous` is the schema that it replaced.
    pub(super) fn record_declaration(&mut self, index: usize, previous: Option<&TableSchema>) {
        self.schema_checks.last_declared_at = Some(Instant::now());
        let was_awaited = self.schema_checks.awaiting_declaration.remove(&index).is_some();
        let replicator = &self.replicators[index];
        if was_awaited
            && let (Some(previous), Some(declared), Some(applied)) =
                (previous, replicator.schema(), &replicator.applied)
            && replicator.transform().is_none()
            && is_repeat_of_applied_change(previous, declared, applied)
        {
            self.schema_checks.unconfirmed.remove(&index);
        }
    }

    /// None is ready while the table is ahead of the stream. A source table that leaves goes first, to make way for
    /// one that replaces it.
    pub(super) fn find_ready_pending(&mut self, cursor: &Cursor) -> Option<usize> {
        if !self.has_pending() || !self.is_caught_up(cursor) {
            return None;
        }
        let is_waiting = |index: &usize| {
            let deadline = self.schema_checks.awaiting_declaration.get(index);
            // The start of an announced copy follows at once, and reconciles the table itself.
            deadline.is_some_and(|deadline| Instant::now() < *deadline) || self.is_copy_announced(*index)
        };
        let ready = self.pending.iter().copied().filter(|index| !is_waiting(index));
        ready.min_by_key(|&index| self.replicators[index].schema().is_some())
    }

    /// Has the suspended source tables compared with the source's catalog again, if that is due.
    pub(super) fn recheck_suspended(&mut self) {
        let is_due = self.schema_checks.recheck_at.is_some_and(|due| Instant::now() >= due);
        if !is_due {
            return;
        }
        self.schema_checks.recheck_at = None;
        for index in Vec::from_iter(self.schema_checks.suspended.keys().copied()) {
            let declared = match self.replicators[index].declared.clone() {
                Declared::Suspended(schema) => Declared::Table(schema),
                other => other,
            };
            self.declare_to(index, declared);
            self.defer(index);
        }
    }

    pub fn suspend(&mut self, index: usize, reason: &str) {
        if let Declared::Table(schema) = self.replicators[index].declared.clone() {
            self.declare_to(index, Declared::Suspended(schema));
        }
        let replicator = &mut self.replicators[index];
        replicator.suspend();
        let checks = &mut self.schema_checks;
        checks.unconfirmed.insert(index);
        checks
            .recheck_at
            .get_or_insert_with(|| Instant::now() + RECHECK_INTERVAL);
        checks.suspended.entry(index).or_insert_with(|| {
            tracing::warn!(
                "table {} is skipped until the log reaches its current schema, and then read again: {reason}",
                replicator.table
            );
            let operation = format!("replicating {} into {}", replicator.table, self.name);
            let mut retry_state = self.context.status.track_retries(operation);
            retry_state.note("waiting for the log to reach the table's current schema");
            retry_state
        });
        self.stage_replicators();
    }

    pub fn end_suspension(&mut self, index: usize) {
        self.schema_checks.unconfirmed.remove(&index);
        self.schema_checks.suspended.remove(&index);
    }
}

/// Whether the change from `previous` to `declared` leaves the values that Doris holds for `applied`. A type change or
/// an unknown fill proves nothing, since the column may have been rewritten again in the outage.
fn is_repeat_of_applied_change(previous: &TableSchema, declared: &TableSchema, applied: &TableSchema) -> bool {
    let has_known_values =
        |(column, applied_column): (&Column, &Column)| match previous.columns.iter().find(|old| old.id == column.id) {
            Some(old) => old.kind == column.kind && old.native == column.native,
            None => column.fill != Fill::Unknown && column.fill == applied_column.fill,
        };
    previous.lineage == declared.lineage
        && same_shape(declared, applied)
        && declared.columns.iter().zip(&applied.columns).all(has_known_values)
}
