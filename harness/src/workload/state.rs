//! What the workload has written, for those who judge what the target shows.

use std::ops::RangeInclusive;
use std::sync::Arc;

use cdcbench_reports::history::RowCounts;
use parking_lot::RwLock;

use super::Table;
use super::versions::{VersionAssignment, VersionDistribution, VersionSequence};

/// The row changes generated for one table, apart from its initial rows.
#[derive(Clone, Copy, Default)]
pub struct TableTotals {
    pub committed: RowCounts,
    /// Those that may or may not have taken effect: barrier rows, and rollbacks, which some storage engines ignore.
    uncertain: RowCounts,
}

impl TableTotals {
    /// How many rows these changes leave in `table` once all are written, if no delete cascades to it.
    pub fn compute_row_count_range(&self, table: &Table) -> RangeInclusive<u64> {
        let row_count = table.initial_keys.count + self.committed.inserts - self.committed.deletes;
        // Without a key, an insert whose reply was lost is repeated.
        let max_row_count = if table.key.is_some() {
            row_count + self.uncertain.inserts
        } else {
            u64::MAX
        };
        row_count.saturating_sub(self.uncertain.deletes)..=max_row_count
    }
}

/// Its size follows the scenario's tables and steps, and not the number of writes.
pub struct WorkloadState {
    tables: RwLock<Vec<Arc<Table>>>,
    /// One for each of `tables`.
    totals: RwLock<Vec<TableTotals>>,
    versions: RwLock<VersionSequence>,
}

impl WorkloadState {
    pub(super) fn new(seed: u64) -> Self {
        Self {
            tables: RwLock::default(),
            totals: RwLock::default(),
            versions: RwLock::new(VersionSequence::new(seed)),
        }
    }

    /// Every generated table, in the order in which they were made.
    pub fn list_tables(&self) -> Vec<Arc<Table>> {
        self.tables.read().clone()
    }

    /// In the order of [`Self::list_tables`].
    pub fn list_totals(&self) -> Vec<TableTotals> {
        self.totals.read().clone()
    }

    pub fn count_tables(&self) -> usize {
        self.tables.read().len()
    }

    /// Whether the source committed this version, or may be doing so now: a transaction that is not rolled back on
    /// purpose is repeated until it commits.
    pub fn is_committed(&self, version: u64) -> bool {
        version == 0 || self.find_table_index(version).is_some()
    }

    /// Whether `version` was committed to `table`. Version 0 is common to all tables.
    pub fn is_version_of(&self, version: u64, table: &Table) -> bool {
        let is_same_table = |index: usize| self.tables.read()[index].name == table.name;
        version == 0 || self.find_table_index(version).is_some_and(is_same_table)
    }

    /// `None` if `version` was rolled back, or has not been issued.
    fn find_table_index(&self, version: u64) -> Option<usize> {
        let assignment = self.versions.read().find_assignment(version)?;
        (!assignment.is_rolled_back).then_some(assignment.table_index)
    }

    pub(super) fn add_table(&self, table: Arc<Table>) {
        self.tables.write().push(table);
        self.totals.write().push(TableTotals::default());
    }

    pub(super) fn replace_table(&self, table_index: usize, table: Arc<Table>) {
        self.tables.write()[table_index] = table;
    }

    pub(super) fn record_changes(&self, assignment: VersionAssignment, changes: RowCounts) {
        let totals = &mut self.totals.write()[assignment.table_index];
        let counts = if assignment.is_rolled_back {
            &mut totals.uncertain
        } else {
            &mut totals.committed
        };
        counts.inserts += changes.inserts;
        counts.updates += changes.updates;
        counts.deletes += changes.deletes;
    }

    /// Returns the version of the barrier row.
    pub(super) fn record_barrier(&self, table_index: usize) -> u64 {
        self.totals.write()[table_index].uncertain.inserts += 1;
        self.issue_version(&Arc::new(VersionDistribution::for_table(table_index)))
            .version
    }

    pub(super) fn issue_version(&self, distribution: &Arc<VersionDistribution>) -> VersionAssignment {
        self.versions.write().issue_version(distribution)
    }
}
