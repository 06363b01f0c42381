//! Compares the figures of a case, and names those that cannot be compared.

use super::change::Change;
use super::effect::{get_figure, get_min_samples};
use super::{Call, Case, Effect, Finding, Policy, is_rare, is_usable};
use crate::judge::ROWS_ONLY_REASON;
use crate::metric::Metric;
use crate::page::units::plural;
use crate::{Run, Verdict};

impl Case {
    pub(super) fn compare_figures(
        &mut self,
        baseline: &[&Run],
        candidate: &[&Run],
        policy: &Policy,
        case_count: usize,
    ) {
        self.checks_rows_only = baseline.iter().chain(candidate).any(|run| run.checks_rows_only);
        if self.checks_rows_only {
            let gap = Change {
                name: "unmeasured:speed".to_owned(),
                text: ROWS_ONLY_REASON.to_owned(),
            };
            self.findings
                .push(gap.into_finding(Verdict::Inconclusive, &policy.acknowledged));
            return;
        }
        let [baseline, candidate] =
            [baseline, candidate].map(|runs| runs.iter().copied().filter(|run| is_usable(run)).collect::<Vec<_>>());
        for metric in Metric::ALL {
            self.effects
                .extend(Effect::measure(metric, &baseline, &candidate, policy, case_count));
            let gap = find_missing_figure(metric, &baseline, &candidate);
            self.findings
                .extend(gap.map(|gap| gap.into_finding(Verdict::Inconclusive, &policy.acknowledged)));
        }
        if let (Some(old_run), Some(new_run)) = (baseline.first(), candidate.first())
            && old_run.setup.generator_version != new_run.setup.generator_version
        {
            let is_baseline_older = old_run.setup.generator_version < new_run.setup.generator_version;
            self.report_older_rows(if is_baseline_older { "baseline" } else { "candidate" });
        }
    }

    /// Other rows cost other work, so a worse figure is not the candidate's fault.
    fn report_older_rows(&mut self, role: &str) {
        let mut text =
            format!("the {role} was saved with an older generator's rows, so the sides wrote different values");
        let mut verdict = Verdict::Pass;
        for effect in self.effects.iter_mut().filter(|effect| effect.call == Call::Regression) {
            effect.call = Call::Inconclusive;
            verdict = Verdict::Inconclusive;
        }
        if verdict == Verdict::Inconclusive {
            text += &format!(", which may explain the worse figures; save the {role} again");
        }
        self.findings.push(Finding::new("generated rows", verdict, text));
    }
}

fn find_missing_figure(metric: Metric, baseline: &[&Run], candidate: &[&Run]) -> Option<Change> {
    let mut gaps = Vec::new();
    let mut sample_counts = Vec::new();
    for (role, runs) in [("baseline", baseline), ("candidate", candidate)] {
        let lacks_figure = |run: &&&Run| is_expected(metric, run) && get_figure(metric, run).is_none();
        let missing: Vec<_> = runs.iter().filter(lacks_figure).collect();
        if !is_rare(missing.len(), runs.len()) {
            gaps.push(format!("{} of the {role}", plural(missing.len() as u64, "run")));
            sample_counts.extend(missing.iter().map(|run| run.latency_ms.samples));
        }
    }
    let sample_count = sample_counts.into_iter().min()?;
    let mut text = format!("{metric} was not measured in {}", gaps.join(" and "));
    if let Some(min_samples) = get_min_samples(metric) {
        text += &format!(": it needs {min_samples} samples, and a run had {sample_count}");
    }
    Some(Change {
        name: format!("unmeasured:{}", get_key(metric)),
        text,
    })
}

/// Whether the scenario of `run` has the kind of step that gives this figure.
fn is_expected(metric: Metric, run: &Run) -> bool {
    match metric {
        Metric::LatencyP50 | Metric::LatencyP99 => run.writes.requested_rows_per_s.is_some(),
        Metric::Throughput | Metric::Loads | Metric::Cpu => run.throughput.of.is_some(),
        Metric::Memory => true,
    }
}

/// The figure's name in `result.json`.
fn get_key(metric: Metric) -> String {
    serde_json::json!(metric).as_str().unwrap_or_default().to_owned()
}
