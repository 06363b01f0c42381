//! Compares workloads by what their runs recorded, where one side has a digest that cannot be recomputed.

use std::collections::BTreeSet;

use super::Finding;
use crate::history::{DIGEST_PREFIX, RecordedWorkload};
use crate::{Outcome, Run, Verdict};

/// Whether `runs` have digests of both forms.
pub(super) fn has_mixed_digests<'a>(runs: impl IntoIterator<Item = &'a Run>) -> bool {
    let digests = runs
        .into_iter()
        .map(|run| &run.workload_digest)
        .filter(|digest| !digest.is_empty());
    let forms: BTreeSet<bool> = digests.map(|digest| digest.starts_with(DIGEST_PREFIX)).collect();
    forms.len() > 1
}

/// Tells the reader that the comparison was weaker than usual.
pub(super) fn describe_comparison() -> Finding {
    let text = "one side was saved with an older workload digest, so the workloads were compared by seed, tables, \
        phases and faults; a change to SQL, to the mix of writes or to a fault's timing would not be noticed";
    Finding::new("workload", Verdict::Pass, text)
}

/// An aspect of the workload, with its values in the baseline and in the candidate.
pub(super) type WorkloadDifference = (&'static str, [String; 2]);

/// Compares the runs of one case, in pairs with the same seed.
pub(super) fn find_differences(baseline: &[&Run], candidate: &[&Run]) -> BTreeSet<WorkloadDifference> {
    let seeds = [baseline, candidate].map(|runs| runs.iter().map(|run| run.seed).collect::<BTreeSet<_>>());
    if seeds[0].is_disjoint(&seeds[1]) {
        return BTreeSet::from([("seeds", seeds.map(join_items))]);
    }
    // A run that ended early lacks phases. The gate reports its failure, which is no difference of workloads.
    let is_complete = |run: &&&Run| run.outcome == Outcome::Consistent && run.recorded_workload.is_complete;
    let mut differences = BTreeSet::new();
    for old_run in baseline.iter().filter(is_complete) {
        for new_run in candidate
            .iter()
            .filter(is_complete)
            .filter(|run| run.seed == old_run.seed)
        {
            differences.extend(compare_runs(old_run, new_run));
        }
    }
    differences
}

fn compare_runs(old_run: &Run, new_run: &Run) -> Vec<WorkloadDifference> {
    let workloads = [&old_run.recorded_workload, &new_run.recorded_workload];
    let is_shared = |table: &String| {
        workloads
            .iter()
            .all(|workload| workload.initial_rows.contains_key(table))
    };
    let describe_rows = |workload: &RecordedWorkload| {
        let shared_tables = workload.initial_rows.iter().filter(|(table, _)| is_shared(table));
        join_items(shared_tables.map(|(table, row_count)| format!("{row_count} in {table}")))
    };
    let mut aspects = vec![
        ("initial rows", workloads.map(describe_rows)),
        ("phases", workloads.map(|workload| join_items(&workload.phases))),
        ("faults", workloads.map(|workload| join_items(&workload.faults))),
    ];
    // If the pipelines select different tables, the gate reports that as a change of coverage.
    let has_same_selection = ["tables", "tables.exclude"]
        .iter()
        .all(|key| old_run.settings.get(*key) == new_run.settings.get(*key));
    if has_same_selection {
        aspects.push(("tables", workloads.map(|workload| join_items(&workload.source_tables))));
    }
    aspects.retain(|(_, [old_value, new_value])| old_value != new_value);
    aspects
}

fn join_items(items: impl IntoIterator<Item = impl ToString>) -> String {
    let texts: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if texts.is_empty() {
        "none".to_owned()
    } else {
        texts.join(", ")
    }
}
