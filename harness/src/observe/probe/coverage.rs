//! How many of a load's row changes the probe could have sampled.

use cdcbench_checker::{Plan, TargetMapping};
use cdcbench_reports::history::{RowCounts, TableWrites, UnsampledWrites};

use super::lookup::{NO_MARKER_CAUSE, build_lookup};
use crate::model::Namespace;
use crate::workload::{Table, TableTotals, WorkloadState};

/// The writes to each replicated table since `workload_state` had `earlier_totals`.
pub fn list_table_writes(
    workload_state: &WorkloadState,
    earlier_totals: &[TableTotals],
    plan: &Plan,
    namespace: &Namespace,
) -> Vec<TableWrites> {
    let mut writes = Vec::new();
    for ((table, totals), earlier) in workload_state
        .list_tables()
        .iter()
        .zip(workload_state.list_totals())
        .zip(earlier_totals)
    {
        let Some(landing) = plan.list_mappings(&table.name).into_iter().next() else {
            continue;
        };
        let ignores_deletes = landing.keeps_deleted_rows && !landing.soft_delete;
        let counts = RowCounts {
            inserts: totals.committed.inserts - earlier.committed.inserts,
            updates: totals.committed.updates - earlier.committed.updates,
            deletes: if ignores_deletes {
                0
            } else {
                totals.committed.deletes - earlier.committed.deletes
            },
        };
        if counts.total() > 0 {
            writes.push(TableWrites {
                table: namespace.plain(&table.name.to_string()),
                row_count: counts.total(),
                unsampled: find_unsampled_writes(table, &landing, counts),
            });
        }
    }
    writes
}

fn find_unsampled_writes(table: &Table, landing: &TargetMapping, counts: RowCounts) -> Option<UnsampledWrites> {
    match build_lookup(table, landing) {
        Ok(lookup) if lookup.has_marker() || counts.updates == 0 => None,
        Ok(_) => {
            let remedy = match table.marker_column() {
                Some(marker) => format!("keep its column `{marker}` unchanged in the projection"),
                None => "add a BIGINT column outside its keys".into(),
            };
            Some(UnsampledWrites {
                row_count: counts.updates,
                cause: NO_MARKER_CAUSE.into(),
                remedy,
            })
        }
        Err(cause) => Some(UnsampledWrites {
            row_count: counts.total(),
            cause: cause.into(),
            remedy: "give it an integer primary key that reaches the target unchanged".into(),
        }),
    }
}
