//! The workload of a run as its events show it.

use std::collections::{BTreeMap, BTreeSet};

use super::{CheckTrigger, History, Phase, PhaseKind};

/// What a history shows of its scenario. It is equal for equal scenarios and seeds.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct RecordedWorkload {
    /// The run ended normally, so nothing is missing from the other fields.
    pub is_complete: bool,
    pub source_tables: BTreeSet<String>,
    /// The rows at the snapshot, of those tables whose count depends on no filter and no merge.
    pub initial_rows: BTreeMap<String, u64>,
    pub phases: Vec<String>,
    /// Sorted by name, since faults are recorded in the order in which they happened to fire.
    pub faults: Vec<String>,
}

impl RecordedWorkload {
    pub(crate) fn from_history(history: &History) -> Self {
        let checked_tables = history.checks.iter().flat_map(|check| &check.tables);
        let snapshot_checks = history
            .checks
            .iter()
            .filter(|check| check.trigger == CheckTrigger::Snapshot);
        let mut initial_rows = BTreeMap::new();
        for table in snapshot_checks.flat_map(|check| &check.tables) {
            let is_filtered = table.filters.as_ref().is_some_and(|filters| !filters.is_empty());
            if !is_filtered && let [source] = table.sources.as_slice() {
                initial_rows.insert(source.clone(), table.rows);
            }
        }
        let mut faults: Vec<_> = history.faults.iter().map(|fault| fault.name.clone()).collect();
        faults.sort();
        Self {
            is_complete: history.harness_errors.is_empty(),
            source_tables: checked_tables.flat_map(|table| table.sources.clone()).collect(),
            initial_rows,
            phases: history.phases.iter().filter_map(describe_phase).collect(),
            faults,
        }
    }
}

fn describe_phase(phase: &Phase) -> Option<String> {
    match &phase.kind {
        PhaseKind::Load(load) => Some(format!("a load of {} rows in {:?}", load.requested_rows, load.planned)),
        PhaseKind::Drain(transfer) => Some(format!("a backlog of {} rows", transfer.rows)),
        PhaseKind::Step => Some("a step".to_owned()),
        PhaseKind::Snapshot(_) | PhaseKind::Backlog | PhaseKind::Settle => None,
    }
}
