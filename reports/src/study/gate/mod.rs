//! Whether a candidate is worse than a baseline.

mod alike;
mod change;
mod coverage;
mod effect;
mod figures;
mod options;
mod pattern;
mod recorded;
mod render;
mod review;
mod rules;
mod sql;

#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use alike::Unlike;
pub use effect::{Call, Effect, Looks};
use effect::{MAX_REPEATS, MIN_REPEATS, MIN_REPEATS_TO_END_ON_REGRESSION};
pub use options::find_overridden_differences;

use crate::page::units::plural;
use crate::result::Rule;
use crate::view::distinct;
use crate::{Outcome, Run, Verdict};

#[derive(Debug, Clone)]
pub struct Policy {
    /// The least worsening that counts, as a share of the baseline.
    pub min_effect: f64,
    /// The arguments of `--acknowledge`.
    pub acknowledged: Vec<String>,
    pub looks: Looks,
}

#[derive(Debug, Clone, Copy)]
pub struct Side<'a> {
    /// The directory, file or settings that it stands for.
    pub name: &'a str,
    pub runs: &'a [Run],
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Gate {
    pub baseline: String,
    pub candidate: String,
    pub cases: Vec<Case>,
    /// Why the gate as a whole cannot pass, such as an interrupt.
    pub doubts: Vec<String>,
    /// The arguments of `--acknowledge` that name no finding.
    #[serde(default)]
    pub unmatched_acknowledgements: Vec<String>,
}

/// One scenario on one source.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub name: String,
    /// Whether the runs were sound, and whether they replicated the same things.
    pub findings: Vec<Finding>,
    pub effects: Vec<Effect>,
    /// See [`Run::checks_rows_only`]. Such a case has no effects.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub checks_rows_only: bool,
    #[serde(default)]
    pub differences: Vec<Difference>,
    /// What the runs dropped from the files or replaced, in sentences.
    #[serde(default)]
    pub rebinding: Vec<String>,
}

/// An option or a rule that the two sides have different values for. `None` is unset.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    pub name: String,
    pub baseline: Option<String>,
    pub candidate: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub name: String,
    pub verdict: Verdict,
    pub text: String,
    /// The argument of `--acknowledge` that makes it pass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub acknowledgement: Option<String>,
    /// What to check before acknowledging it, as a sentence without its full stop.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
}

impl Finding {
    fn new(name: &str, verdict: Verdict, text: impl Into<String>) -> Self {
        Self {
            name: name.to_owned(),
            verdict,
            text: text.into(),
            acknowledgement: None,
            advice: None,
        }
    }
}

impl Difference {
    fn describe(&self) -> String {
        let [old, new] = [&self.baseline, &self.candidate]
            .map(|value| value.as_ref().map_or("unset".to_owned(), |value| format!("`{value}`")));
        format!("{} went from {old} to {new}", self.name)
    }
}

impl Gate {
    pub fn compare(baseline: Side, candidate: Side, policy: &Policy) -> Result<Self, Unlike> {
        alike::check(baseline.runs, candidate.runs)?;
        let case_names = distinct(baseline.runs, Run::case);
        let mut cases = Vec::new();
        for name in &case_names {
            let [old_runs, new_runs] = [baseline, candidate]
                .map(|side| side.runs.iter().filter(|run| run.case() == *name).collect::<Vec<_>>());
            let findings = vec![
                soundness(Role::Baseline, &old_runs),
                soundness(Role::Candidate, &new_runs),
            ];
            let mut case = Case {
                name: name.clone(),
                findings,
                ..Case::default()
            };
            if recorded::has_mixed_digests(old_runs.iter().chain(&new_runs).copied()) {
                case.findings.push(recorded::describe_comparison());
            }
            case.review_changes(&old_runs, &new_runs, &policy.acknowledged);
            case.compare_figures(&old_runs, &new_runs, policy, case_names.len());
            cases.push(case);
        }
        let mut gate = Self {
            baseline: baseline.name.to_owned(),
            candidate: candidate.name.to_owned(),
            cases,
            doubts: Vec::new(),
            unmatched_acknowledgements: Vec::new(),
        };
        gate.unmatched_acknowledgements = policy
            .acknowledged
            .iter()
            .filter(|argument| !gate.has_finding_named_by(argument))
            .cloned()
            .collect();
        Ok(gate)
    }

    fn has_finding_named_by(&self, argument: &str) -> bool {
        let mut names = self
            .list_findings()
            .filter_map(|finding| finding.acknowledgement.as_deref());
        names.any(|name| change::is_named_by(name, argument))
    }

    pub fn verdict(&self) -> Verdict {
        let findings = self.list_findings().map(|finding| finding.verdict);
        let figures = if self.checks_rows_only() {
            Verdict::Pass
        } else {
            Verdict::worst(self.effects().map(|effect| effect.call.verdict()))
        };
        Verdict::worst(
            findings
                .chain([figures])
                .chain(self.doubts.iter().map(|_| Verdict::Inconclusive)),
        )
    }

    /// Whether more pairs of runs than `repeat_count` could still change the verdict.
    pub fn is_open(&self, repeat_count: usize) -> bool {
        if self.list_findings().any(|finding| finding.verdict == Verdict::Fail) {
            return false;
        }
        if self.effects().any(|effect| effect.call == Call::Regression) {
            return repeat_count < MIN_REPEATS_TO_END_ON_REGRESSION;
        }
        let has_undecided_figure = self.effects().any(|effect| effect.call == Call::Inconclusive);
        // What needs an acknowledgement is the same in every run.
        let has_unusable_runs = self
            .list_findings()
            .any(|finding| finding.verdict == Verdict::Inconclusive && finding.acknowledgement.is_none());
        let can_improve = has_undecided_figure || (has_unusable_runs && self.effects().next().is_some());
        repeat_count < MIN_REPEATS || (can_improve && repeat_count < MAX_REPEATS)
    }

    fn checks_rows_only(&self) -> bool {
        !self.cases.is_empty() && self.cases.iter().all(|case| case.checks_rows_only)
    }

    fn list_findings(&self) -> impl Iterator<Item = &Finding> {
        self.cases.iter().flat_map(|case| &case.findings)
    }

    fn effects(&self) -> impl Iterator<Item = &Effect> {
        self.cases.iter().flat_map(|case| &case.effects)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Baseline,
    Candidate,
}

/// A run that missed only one of its own thresholds still measured what it should.
fn is_usable(run: &Run) -> bool {
    run.reasons
        .iter()
        .all(|reason| reason.rule == Rule::Threshold && reason.verdict == Verdict::Fail)
}

/// A rare mishap of the machine is set aside. More would leave only the lucky runs to judge by.
fn is_rare(mishap_count: usize, run_count: usize) -> bool {
    mishap_count * 4 <= run_count
}

fn soundness(role: Role, runs: &[&Run]) -> Finding {
    let side = if role == Role::Baseline {
        "baseline"
    } else {
        "candidate"
    };
    let fatal =
        |run: &&&Run| run.outcome == Outcome::Diverged || (role == Role::Candidate && run.verdict == Verdict::Fail);
    let unusable: Vec<_> = runs.iter().filter(|run| !is_usable(run)).collect();
    let why = |run: &Run| {
        run.reasons
            .first()
            .map(|reason| format!("{} (seed {})", reason.text, run.seed))
            .unwrap_or_default()
    };
    let all = plural(runs.len() as u64, "run");
    let (verdict, text) = match (runs.iter().find(fatal), unusable.first()) {
        (Some(run), _) => (Verdict::Fail, format!("the {side} failed: {}", why(run))),
        (None, None) => (Verdict::Pass, format!("the {side}'s rows were right in {all}")),
        (None, Some(run)) => {
            let verdict = if is_rare(unusable.len(), runs.len()) {
                Verdict::Pass
            } else {
                Verdict::Inconclusive
            };
            (
                verdict,
                format!(
                    "{} of the {side}'s {all} could not be used: {}",
                    unusable.len(),
                    why(run)
                ),
            )
        }
    };
    Finding::new(&format!("{side} runs"), verdict, text)
}
