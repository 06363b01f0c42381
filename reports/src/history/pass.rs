//! The passes of a batch route.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Window;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PassRecord {
    pub window: Window,
    pub outcome: PassOutcome,
    /// `None` if the source's counters do not tell.
    pub source_reads: Option<SourceReads>,
    /// Found when a pass completes. They cover the time since the completed pass before it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub incomplete_tables: Vec<IncompleteTable>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PassOutcome {
    Completed,
    Failed,
    Killed,
}

/// What the pipeline's account read at the source.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceReads {
    pub row_count: u64,
    pub byte_count: u64,
}

/// A table in which a query counted fewer rows during a pass than both before it and after it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct IncompleteTable {
    pub table: String,
    pub min_row_count: u64,
    /// The lower of the counts before and after.
    pub expected_row_count: u64,
    /// From the first such query to the next that found no rows missing.
    pub duration: Duration,
    /// False if the scenario's SQL could account for the count.
    pub is_proven: bool,
}

/// The fold of a run's passes.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct PassTotals {
    pub completed_count: u64,
    pub failed_count: u64,
    pub killed_count: u64,
    /// Of the completed passes, as is `max_duration`.
    pub total_duration: Duration,
    pub max_duration: Duration,
    /// The completed passes whose reads are known, and the sum of those.
    pub measured_count: u64,
    pub measured_reads: SourceReads,
    /// Of all passes after the first completed one, which is the snapshot.
    pub refresh_reads: SourceReads,
    pub has_unmeasured_refresh: bool,
    /// By table.
    pub incomplete_tables: BTreeMap<String, IncompleteTotals>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct IncompleteTotals {
    pub pass_count: u64,
    pub total_duration: Duration,
    /// The case with the fewest rows, among those that are proven if any is.
    pub worst: IncompleteTable,
}

impl SourceReads {
    fn add(&mut self, other: Self) {
        self.row_count += other.row_count;
        self.byte_count += other.byte_count;
    }
}

impl PassTotals {
    pub fn count_passes(&self) -> u64 {
        self.completed_count + self.failed_count + self.killed_count
    }

    pub(super) fn add_pass(&mut self, pass: PassRecord) {
        if self.completed_count > 0 {
            self.refresh_reads.add(pass.source_reads.unwrap_or_default());
            self.has_unmeasured_refresh |= pass.source_reads.is_none();
        }
        match pass.outcome {
            PassOutcome::Completed => self.add_completed_pass(pass),
            PassOutcome::Failed => self.failed_count += 1,
            PassOutcome::Killed => self.killed_count += 1,
        }
    }

    fn add_completed_pass(&mut self, pass: PassRecord) {
        self.completed_count += 1;
        self.total_duration += pass.window.length();
        self.max_duration = self.max_duration.max(pass.window.length());
        if let Some(reads) = pass.source_reads {
            self.measured_count += 1;
            self.measured_reads.add(reads);
        }
        for incomplete in pass.incomplete_tables {
            self.add_incomplete_table(incomplete);
        }
    }

    fn add_incomplete_table(&mut self, incomplete: IncompleteTable) {
        let entry = self.incomplete_tables.entry(incomplete.table.clone());
        let totals = entry.or_insert_with(|| IncompleteTotals {
            pass_count: 0,
            total_duration: Duration::ZERO,
            worst: incomplete.clone(),
        });
        totals.pass_count += 1;
        totals.total_duration += incomplete.duration;
        let get_rank = |table: &IncompleteTable| (!table.is_proven, table.min_row_count);
        if get_rank(&incomplete) < get_rank(&totals.worst) {
            totals.worst = incomplete;
        }
    }
}
