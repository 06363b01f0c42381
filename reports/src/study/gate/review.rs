//! Whether the two sides of a case mean the same: by what their runs replicated, and by their options and rules.

use super::change::Change;
use super::coverage::Coverage;
use super::rules::RuleReview;
use super::{Case, Finding, is_usable, options};
use crate::history::Setup;
use crate::{Run, Verdict};

const UNTESTED_PATTERN_ADVICE: &str = "To check the tables that the scenario lacks, run `cdcbench doctor` on the \
    candidate's pipeline file, or gate on a scenario that `cdcbench profile` makes from that file";

impl Case {
    pub(super) fn review_changes(&mut self, baseline: &[&Run], candidate: &[&Run], acknowledged: &[String]) {
        let [usable_baseline, usable_candidate] =
            [baseline, candidate].map(|runs| runs.iter().copied().filter(|run| is_usable(run)).collect::<Vec<_>>());
        let checked_pair = find_pair(&usable_baseline, &usable_candidate);
        let Some((old_run, new_run)) = checked_pair.or_else(|| find_pair(baseline, candidate)) else {
            return;
        };
        let old_setup = &old_run.setup;
        let new_setup = &new_run.setup;

        let replaced_database = options::find_replaced_database(old_setup, new_setup);
        let coverage = match checked_pair {
            Some(_) => Coverage::compare(&old_run.check.tables, &new_run.check.tables, replaced_database),
            None => Coverage::default(),
        };
        let rules = RuleReview::new(old_setup, new_setup, &coverage);
        let option_differences = options::find_differences(old_setup, new_setup);
        let judge_change = |change: Change| change.into_finding(Verdict::Fail, acknowledged);
        let mut findings: Vec<_> = coverage.changes.into_iter().map(judge_change).collect();
        for change in rules.untested {
            findings.push(Finding {
                advice: Some(UNTESTED_PATTERN_ADVICE.to_owned()),
                ..judge_change(change)
            });
        }
        for difference in &option_differences {
            findings.extend(options::review_difference(difference, old_setup, new_setup).map(judge_change));
        }
        self.differences = [option_differences, rules.differences].concat();
        self.rebinding = describe_rebinding(old_setup, new_setup);
        // Until both sides have a usable run, the names of the changes are not known.
        if checked_pair.is_none() {
            return;
        }

        if findings.is_empty() {
            let text = "both replicate the same tables, keys and columns";
            self.findings
                .push(Finding::new("what is replicated", Verdict::Pass, text));
        }
        self.findings.extend(findings);
        self.findings
            .extend(describe_missing_record("baseline", old_setup, new_setup, acknowledged));
        self.findings
            .extend(describe_missing_record("candidate", new_setup, old_setup, acknowledged));
    }
}

/// Random schema changes follow the seed, so runs of one seed are compared where there are such.
fn find_pair<'a>(baseline: &[&'a Run], candidate: &[&'a Run]) -> Option<(&'a Run, &'a Run)> {
    let find_partner = |old: &&'a Run| Some((*old, *candidate.iter().find(|new| new.seed == old.seed)?));
    baseline
        .iter()
        .find_map(find_partner)
        .or_else(|| Some((*baseline.first()?, *candidate.first()?)))
}

fn describe_rebinding(baseline: &Setup, candidate: &Setup) -> Vec<String> {
    let old_sentences = options::describe_rebinding(baseline);
    let new_sentences = options::describe_rebinding(candidate);
    let shared = old_sentences
        .intersection(&new_sentences)
        .map(|sentence| format!("both sides: {sentence}"));
    let old_only = old_sentences
        .difference(&new_sentences)
        .map(|sentence| format!("baseline: {sentence}"));
    let new_only = new_sentences
        .difference(&old_sentences)
        .map(|sentence| format!("candidate: {sentence}"));
    shared.chain(old_only).chain(new_only).collect()
}

/// Says what an older cdcbench did not record in `setup`. That is no pass if the other side has transforms to compare.
fn describe_missing_record(role: &str, setup: &Setup, other: &Setup, acknowledged: &[String]) -> Option<Finding> {
    if setup.semantics.is_some() {
        return None;
    }
    let name = format!("unrecorded:{role}");
    let text = format!(
        "the {role} was saved by an older cdcbench, which did not record column expressions and types, routes, \
         transforms or what rebinding replaced, so these were not compared"
    );
    let has_transforms = other
        .semantics
        .as_ref()
        .is_some_and(|semantics| !semantics.transforms.is_empty());
    Some(match has_transforms {
        true => Change { name, text }.into_finding(Verdict::Inconclusive, acknowledged),
        false => Finding::new(&name, Verdict::Pass, text),
    })
}
