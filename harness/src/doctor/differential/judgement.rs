//! Judges the differences of one or more files.
//!
//! doris-sim takes the behaviour of whichever release is worse for a writer. So it must never accept what a release
//! rejects, while any other difference is a fault only if no release answers as doris-sim does.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use cdcbench_checker::escape_controls;
use cdcbench_reports::history::Target;

use super::record::{Comparison, Record};

/// The release lines that doris-sim imitates.
const RELEASE_LINES: [&str; 3] = ["2.1", "3.1", "4.1"];
const MAX_EXAMPLES: usize = 10;
const MAX_EXAMPLE_CHARS: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Category {
    AcceptsRejected,
    RejectsAccepted,
    UnknownResult,
    /// The files lack a release that could answer as doris-sim does.
    Undecided,
    OtherRelease,
}

impl Category {
    fn is_fault(self) -> bool {
        matches!(
            self,
            Self::AcceptsRejected | Self::RejectsAccepted | Self::UnknownResult
        )
    }

    fn describe(self) -> &'static str {
        match self {
            Self::AcceptsRejected => "FAULT: doris-sim accepts what this target rejects",
            Self::RejectsAccepted => "FAULT: doris-sim rejects what every release accepts",
            Self::UnknownResult => "FAULT: doris-sim gives a result that no release gives",
            Self::Undecided => "undecided: doris-sim is stricter, or has another result, as another release may",
            Self::OtherRelease => "expected: doris-sim answers as another release does",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Pass,
    Fail,
    Inconclusive,
}

pub struct Judgement<'a> {
    /// Each file, with its differences by category.
    files: Vec<(&'a Record, BTreeMap<Category, Vec<&'a Comparison>>)>,
}

impl<'a> Judgement<'a> {
    pub fn new(records: &'a [Record]) -> Self {
        let evidence = Evidence::collect(records);
        let group_differences = |record: &'a Record| {
            let mut groups = BTreeMap::<_, Vec<_>>::new();
            for difference in &record.differences {
                groups
                    .entry(evidence.categorize(record.target, difference))
                    .or_default()
                    .push(difference);
            }
            (record, groups)
        };
        Self {
            files: records.iter().map(group_differences).collect(),
        }
    }

    pub fn get_verdict(&self) -> Verdict {
        if self.list_categories().any(Category::is_fault) {
            Verdict::Fail
        } else if self.has_incomplete_file() || self.list_categories().any(|category| category == Category::Undecided) {
            Verdict::Inconclusive
        } else {
            Verdict::Pass
        }
    }

    fn list_categories(&self) -> impl Iterator<Item = Category> {
        self.files.iter().flat_map(|(_, groups)| groups.keys().copied())
    }

    fn has_incomplete_file(&self) -> bool {
        self.files.iter().any(|(record, _)| !record.is_complete())
    }

    /// The first fault of each category and kind of statement.
    fn list_examples(&self) -> Vec<(&Record, &Comparison)> {
        let mut examples = BTreeMap::new();
        for (record, groups) in &self.files {
            for (category, differences) in groups.iter().filter(|(category, _)| category.is_fault()) {
                for difference in differences {
                    examples
                        .entry((category, difference.kind))
                        .or_insert((*record, *difference));
                }
            }
        }
        examples.into_values().take(MAX_EXAMPLES).collect()
    }

    fn describe_verdict(&self) -> String {
        let has_real_target = self.files.iter().any(|(record, _)| record.target == Target::Doris);
        match self.get_verdict() {
            Verdict::Fail => {
                "Fail: doris-sim differs from the target. This is no fault of your cluster; please attach \
                              the file to a cdcbench bug report."
                    .to_owned()
            }
            Verdict::Inconclusive if self.has_incomplete_file() => {
                "Inconclusive: no fault was found, but fewer statements were compared than requested.".to_owned()
            }
            Verdict::Inconclusive => format!(
                "Inconclusive: doris-sim accepted nothing that the target rejects. Undecided differences are normal \
                 for one release; to decide them, give --compare the files of Doris {}, made by one cdcbench with \
                 one seed.",
                RELEASE_LINES.join(", ")
            ),
            Verdict::Pass if has_real_target => "Pass: every answer of doris-sim is that of a release.".to_owned(),
            Verdict::Pass => "Pass: doris-sim agrees with itself. This says nothing about Doris.".to_owned(),
        }
    }
}

impl fmt::Display for Judgement<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (record, groups) in &self.files {
            let version = shorten(&record.target_version);
            let compared_count = record.count_compared();
            writeln!(
                f,
                "{} ({version}), seed {}: {compared_count} statements",
                record.target, record.seed
            )?;
            writeln!(
                f,
                "  {:>6}  same answer",
                compared_count.saturating_sub(record.differences.len())
            )?;
            for (category, differences) in groups {
                writeln!(f, "  {:>6}  {}", differences.len(), category.describe())?;
            }
        }
        for (record, example) in self.list_examples() {
            writeln!(
                f,
                "\n{} on {}: {}",
                example.kind,
                shorten(&record.target_version),
                shorten(&example.statement)
            )?;
            writeln!(f, "  doris-sim: {}", shorten(&example.doris_sim.to_string()))?;
            writeln!(f, "  target:    {}", shorten(&example.target.to_string()))?;
        }
        writeln!(f, "\n{}", self.describe_verdict())
    }
}

fn shorten(text: &str) -> String {
    let start: String = text.chars().take(MAX_EXAMPLE_CHARS).collect();
    let ellipsis = if start.len() < text.len() { "..." } else { "" };
    format!("{}{ellipsis}", escape_controls(&start))
}

/// What the files of real releases say about each digest.
#[derive(Default)]
struct Evidence<'a> {
    agreements: BTreeSet<&'a str>,
    differing_release_lines: BTreeMap<String, BTreeSet<&'static str>>,
}

impl<'a> Evidence<'a> {
    fn collect(records: &'a [Record]) -> Self {
        let mut evidence = Self::default();
        for record in records.iter().filter(|record| record.target == Target::Doris) {
            evidence.agreements.extend(record.agreements.iter().map(String::as_str));
            let is_line = |line: &&str| record.target_version.starts_with(&format!("doris-{line}."));
            let release_line = RELEASE_LINES.into_iter().find(is_line);
            for difference in &record.differences {
                evidence
                    .differing_release_lines
                    .entry(difference.compute_digest())
                    .or_default()
                    .extend(release_line);
            }
        }
        evidence
    }

    fn categorize(&self, target: Target, difference: &Comparison) -> Category {
        let digest = difference.compute_digest();
        let differing_count = self.differing_release_lines.get(&digest).map_or(0, BTreeSet::len);
        let is_real = target == Target::Doris;
        if difference.is_accepted_only_by_doris_sim() {
            Category::AcceptsRejected
        } else if is_real && self.agreements.contains(digest.as_str()) {
            Category::OtherRelease
        } else if is_real && differing_count < RELEASE_LINES.len() {
            Category::Undecided
        } else if difference.doris_sim.is_accepted() {
            Category::UnknownResult
        } else {
            Category::RejectsAccepted
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::answer::Answer;
    use super::super::statement::StatementKind;
    use super::*;

    /// `no` stands for a rejection, and other text for a result with a column of that name.
    fn build_record(version: &str, doris_sim: &str, target: &str) -> Record {
        let build_answer = |text: &str| match text {
            "no" => Answer::Rejected {
                message: version.to_owned(),
            },
            column => Answer::Accepted {
                columns: vec![column.to_owned()],
                rows: Vec::new(),
            },
        };
        let kind = if version.contains("sim") {
            Target::DorisSim
        } else {
            Target::Doris
        };
        let mut record = Record::new(kind, format!("doris-{version}.0-rc01"), 1, 1);
        record.add(Comparison {
            kind: StatementKind::Describe,
            setup: Vec::new(),
            statement: "DESC t".to_owned(),
            doris_sim: build_answer(doris_sim),
            target: build_answer(target),
        });
        record
    }

    fn judge_answers(doris_sim: &str, targets: &[(&str, &str)]) -> Verdict {
        let records = Vec::from_iter(
            targets
                .iter()
                .map(|(version, target)| build_record(version, doris_sim, target)),
        );
        Judgement::new(&records).get_verdict()
    }

    #[test]
    fn accepting_what_any_release_rejects_fails() {
        assert_eq!(judge_answers("a", &[("2.1", "no")]), Verdict::Fail);
        assert_eq!(
            judge_answers("a", &[("2.1", "no"), ("3.1", "a"), ("4.1", "a")]),
            Verdict::Fail
        );
    }

    #[test]
    fn other_differences_are_decided_by_the_other_releases() {
        for answer in ["no", "b"] {
            assert_eq!(judge_answers(answer, &[("4.1", "a")]), Verdict::Inconclusive);
            assert_eq!(
                judge_answers(answer, &[("4.1", "a"), ("4.1", "a"), ("3.1", "a")]),
                Verdict::Inconclusive
            );
            assert_eq!(judge_answers(answer, &[("4.1", "a"), ("2.1", answer)]), Verdict::Pass);
            assert_eq!(
                judge_answers(answer, &[("4.1", "a"), ("3.1", "a"), ("2.1", "c")]),
                Verdict::Fail
            );
        }
    }

    #[test]
    fn neither_doris_sim_nor_another_build_is_evidence() {
        assert_eq!(judge_answers("b", &[("4.1", "a"), ("sim", "b")]), Verdict::Inconclusive);
        let records = [build_record("4.1", "b", "a"), build_record("2.1", "c", "c")];
        assert_eq!(Judgement::new(&records).get_verdict(), Verdict::Inconclusive);
    }

    #[test]
    fn an_incomplete_file_does_not_pass() {
        let mut record = build_record("4.1", "a", "a");
        record.requested_count = 2;
        assert_eq!(Judgement::new(&[record]).get_verdict(), Verdict::Inconclusive);
    }
}
