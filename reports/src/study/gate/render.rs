//! A gate as a page and as JUnit XML.

use std::collections::BTreeSet;
use std::convert::identity;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::change::format_flag;
use super::{Call, Case, Difference, Effect, Finding, Gate, MIN_REPEATS};
use crate::Verdict;
use crate::page::units::{change, plural};
use crate::page::{Axis, Block, Cell, Chart, Mark, Plot};
use crate::stats::compute_geometric_mean;
use crate::view::distinct;

impl Gate {
    /// It ends with the missing acknowledgements and no full stop, so that they can be pasted.
    pub fn answer(&self) -> String {
        let mut sentences = vec![self.describe_verdict()];
        for argument in &self.unmatched_acknowledgements {
            sentences.push(format!(
                "The acknowledgement `{argument}` matches nothing, and had no effect."
            ));
        }
        let advice: BTreeSet<_> = self.list_findings().filter_map(Finding::get_pending_advice).collect();
        sentences.extend(advice.iter().map(|sentence| format!("{sentence}.")));
        let flags: BTreeSet<_> = self.list_findings().filter_map(Finding::get_missing_flag).collect();
        if !flags.is_empty() {
            sentences.push(format!("To accept {}, add", plural(flags.len() as u64, "finding")));
            sentences.extend(flags);
        }
        sentences.join(" ")
    }

    fn describe_verdict(&self) -> String {
        let verdict = self.verdict();
        let finding = self.list_findings().find(|finding| finding.verdict == verdict);
        let effects: Vec<_> = self
            .effects()
            .filter(|effect| effect.call.verdict() == verdict)
            .collect();
        let listed = || {
            effects
                .iter()
                .map(|effect| effect.headline())
                .collect::<Vec<_>>()
                .join(", ")
        };
        match (verdict, finding, self.doubts.first()) {
            (Verdict::Pass, ..) if self.checks_rows_only() => {
                "The rows are right. Speed was not measured, as acknowledged.".to_owned()
            }
            (Verdict::Pass, ..) => {
                format!(
                    "No regression: the rows are right, and every figure is within its limit.{}",
                    caveat(&effects)
                )
            }
            (Verdict::Fail, Some(finding), _) => format!("Blocked: {}.", finding.text),
            (Verdict::Fail, None, _) => format!("Regression: {}.", listed()),
            (_, Some(finding), _) => format!("Undecided: {}.", finding.text),
            (_, None, Some(doubt)) => format!("Undecided: {doubt}."),
            _ if effects.is_empty() => "Undecided: no figure was measured.".to_owned(),
            _ if effects.iter().all(|effect| effect.ratio.is_none()) => {
                format!("Undecided: each side needs at least {MIN_REPEATS} repeats of each figure.")
            }
            _ => format!(
                "Undecided: the noise is too great for this many repeats in {}.",
                listed()
            ),
        }
    }

    pub(crate) fn blocks(&self) -> Vec<Block> {
        let mut blocks = vec![
            Block::Text(format!(
                "Candidate {} against baseline {}.",
                self.candidate, self.baseline
            )),
            Block::List(
                self.doubts
                    .iter()
                    .map(|doubt| Cell::judged(Verdict::Inconclusive, doubt))
                    .collect(),
            ),
        ];
        let differences = distinct(self.cases.iter().flat_map(|case| &case.differences), identity);
        let diff_lines: Vec<_> = differences.into_iter().flat_map(Difference::list_diff_lines).collect();
        blocks.extend(Block::Code(diff_lines.join("\n")).titled("Differences, apart from hosts and accounts"));
        let rebinding = distinct(self.cases.iter().flat_map(|case| &case.rebinding), identity);
        let rebinding = Block::List(rebinding.into_iter().map(|sentence| sentence.as_str().into()).collect());
        blocks.extend(rebinding.titled("Dropped or replaced in the runs"));
        blocks.extend(self.cases.iter().flat_map(Case::blocks));
        let key = "Figures are geometric means. No regression: the whole interval is on the good side of the limit. Regression: the change is past the \
            limit, and the interval excludes no change. Intervals allow for the many figures and for repeated looks.";
        blocks.push(Block::Note(key.to_owned()));
        blocks
    }

    pub(crate) fn junit(&self) -> String {
        let mut report = Report::new("cdcbench gate");
        for case in &self.cases {
            let mut suite = TestSuite::new(case.name.as_str());
            let findings = case
                .findings
                .iter()
                .map(|finding| (finding.name.clone(), finding.verdict, finding.describe()));
            let effects = case
                .effects
                .iter()
                .map(|effect| (effect.metric.to_string(), effect.call.verdict(), effect.sentence()));
            suite.add_test_cases(
                findings
                    .chain(effects)
                    .map(|(name, verdict, text)| test_case(&case.name, &name, verdict, &text)),
            );
            report.add_test_suite(suite);
        }
        let mut whole = TestSuite::new("gate");
        whole.add_test_case(test_case("gate", "verdict", self.verdict(), &self.answer()));
        report.add_test_suite(whole);
        report.to_string().expect("writing XML into a string cannot fail")
    }
}

fn caveat(effects: &[&Effect]) -> String {
    let coarse = effects.iter().filter(|effect| effect.coarse);
    let limits: Vec<_> = coarse
        .map(|effect| format!("{} {}", effect.name(), change(effect.limit)))
        .collect();
    if limits.is_empty() {
        String::new()
    } else {
        format!(" Limits wider than asked: {}.", limits.join(", "))
    }
}

/// What is undecided is an error rather than a skip, which a CI page would show as harmless.
fn test_case(class: &str, name: &str, verdict: Verdict, text: &str) -> TestCase {
    let mut status = match verdict {
        Verdict::Pass => TestCaseStatus::success(),
        Verdict::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Verdict::Inconclusive => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    status.set_message(text);
    let mut case = TestCase::new(name, status);
    case.set_classname(class).set_system_out(text);
    case
}

impl Finding {
    fn get_missing_flag(&self) -> Option<String> {
        self.acknowledgement
            .as_deref()
            .filter(|_| self.verdict != Verdict::Pass)
            .map(format_flag)
    }

    fn get_pending_advice(&self) -> Option<&str> {
        self.advice.as_deref().filter(|_| self.verdict != Verdict::Pass)
    }

    fn describe(&self) -> String {
        match self.get_missing_flag() {
            Some(flag) if let Some(advice) = &self.advice => {
                format!("{}. {advice}. To accept the change, add {flag}", self.text)
            }
            Some(flag) => format!("{}; to accept that, add {flag}", self.text),
            None => self.text.clone(),
        }
    }
}

impl Difference {
    fn list_diff_lines(&self) -> Vec<String> {
        let format_line = |(sign, value): (char, &Option<String>)| {
            let lines: Vec<_> = value.as_ref()?.lines().map(str::trim).collect();
            Some(format!("{sign} {}: {}", self.name, lines.join(" ")))
        };
        [('-', &self.baseline), ('+', &self.candidate)]
            .into_iter()
            .filter_map(format_line)
            .collect()
    }
}

impl Case {
    fn blocks(&self) -> [Block; 4] {
        let columns = [
            "figure",
            "verdict",
            "baseline",
            "candidate",
            "change",
            "interval",
            "limit",
        ];
        [
            Block::heading(&self.name),
            Block::table(columns, self.effects.iter().map(|effect| effect.row().into())),
            Block::List(
                self.findings
                    .iter()
                    .map(|finding| Cell::judged(finding.verdict, finding.describe()))
                    .collect(),
            ),
            Block::Charts(self.effects.iter().map(Effect::chart).collect()),
        ]
    }
}

impl Effect {
    fn name(&self) -> String {
        format!(
            "{}{}",
            self.metric,
            if self.pipeline_only { " (pipeline-only)" } else { "" }
        )
    }

    fn headline(&self) -> String {
        match self.ratio {
            Some(ratio) if self.call == Call::Regression => format!("{} {}", self.name(), change(ratio.estimate)),
            _ => self.name(),
        }
    }

    /// The mean that the ratio is made of, so that the two always agree.
    fn compute_mean(&self, values: &[f64]) -> Option<f64> {
        compute_geometric_mean(values.iter().map(|value| value.max(self.grain)))
    }

    fn format_mean(&self, values: &[f64]) -> Cell {
        let bound = if values.iter().any(|value| *value < self.grain) {
            "≤ "
        } else {
            ""
        };
        Cell::maybe(self.compute_mean(values), |mean| {
            format!("{bound}{}", self.metric.show(mean))
        })
    }

    fn row(&self) -> [Cell; 7] {
        [
            self.name().into(),
            Cell::judged(self.call.verdict(), self.call),
            self.format_mean(&self.baseline),
            self.format_mean(&self.candidate),
            Cell::maybe(self.ratio.map(|ratio| ratio.estimate), change),
            Cell::number(self.ratio.map_or("-".to_owned(), |ratio| {
                format!("{} to {}", change(ratio.low), change(ratio.high))
            })),
            Cell::number(change(self.limit)),
        ]
    }

    fn sentence(&self) -> String {
        let [_, call, before, after, change, interval, limit] = self.row().map(|cell| cell.text);
        format!("{call}: from {before} to {after}, a change of {change} (interval {interval}, limit {limit})")
    }

    fn chart(&self) -> Chart {
        let plot = |name, values: &[f64]| {
            Plot::new(
                name,
                Mark::Dots,
                values
                    .iter()
                    .zip(1..)
                    .map(|(value, repeat)| (f64::from(repeat), *value)),
            )
        };
        let plots = vec![plot("baseline", &self.baseline), plot("candidate", &self.candidate)];
        Chart::new(self.name(), self.metric.unit(), Axis::Linear("repeat"), plots)
    }
}
