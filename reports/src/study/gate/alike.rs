//! Two sets of runs compare only if they ran the same work on the same kind of machines.

use std::collections::BTreeSet;

use super::recorded;
use crate::Run;
use crate::history::Target;
use crate::view::distinct;

#[derive(Debug, thiserror::Error)]
#[error("the baseline and the candidate cannot be compared:\n  {}", .0.join("\n  "))]
pub struct Unlike(Vec<String>);

type Facet = (&'static str, fn(&Run) -> String);

const OF_EVERY_RUN: [Facet; 3] = [
    ("target", |run| run.environment.target.to_string()),
    ("environment", |run| run.environment.name.clone()),
    ("hardware", |run| {
        // Like machines differ by a few megabytes.
        let hardware = &run.environment.hardware;
        format!(
            "{} cores of {}, {} GB",
            hardware.cores,
            hardware.cpu,
            (hardware.memory_mb + 512) / 1024
        )
    }),
];

pub(super) fn check(baseline: &[Run], candidate: &[Run]) -> Result<(), Unlike> {
    let values = |of: &dyn Fn(&Run) -> Option<String>| {
        [baseline, candidate].map(|runs| runs.iter().filter_map(of).collect::<BTreeSet<_>>())
    };
    let mut differences = Vec::new();
    let cases = values(&|run| Some(run.case()));
    if cases[0] != cases[1] {
        differences.push(describe("scenarios", cases));
    }
    // A run that ended before its target answered recorded none of these, and gives no figures.
    let started = |run: &Run| run.environment.target != Target::Unknown;
    for (name, get_value) in OF_EVERY_RUN {
        let sides = values(&|run| started(run).then(|| get_value(run)));
        if sides[0].union(&sides[1]).count() > 1 {
            differences.push(describe(name, sides));
        }
    }
    for case in distinct(baseline, Run::case) {
        let sides =
            [baseline, candidate].map(|runs| runs.iter().filter(|run| started(run) && run.case() == case).collect());
        differences.extend(compare_workloads(&case, &sides));
    }
    if differences.is_empty() {
        Ok(())
    } else {
        Err(Unlike(differences))
    }
}

fn compare_workloads(case: &str, sides: &[Vec<&Run>; 2]) -> Vec<String> {
    if recorded::has_mixed_digests(sides.iter().flatten().copied()) {
        let differences = recorded::find_differences(&sides[0], &sides[1]).into_iter();
        return differences
            .map(|(aspect, values)| describe(&format!("{aspect} of {case}"), values.map(|value| [value].into())))
            .collect();
    }
    let digests: [BTreeSet<_>; 2] = sides
        .each_ref()
        .map(|runs| runs.iter().map(|run| run.workload_digest.clone()).collect());
    if digests[0].union(&digests[1]).count() > 1 {
        return vec![describe(&format!("tables and steps of {case}, by digest"), digests)];
    }
    Vec::new()
}

fn describe(name: &str, sides: [BTreeSet<String>; 2]) -> String {
    let [before, after] = sides.map(|values| {
        if values.is_empty() {
            "none".to_owned()
        } else {
            Vec::from_iter(values).join(" and ")
        }
    });
    format!("{name}: the baseline has {before}; the candidate has {after}")
}
