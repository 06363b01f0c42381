mod meaning;
mod noise;

use super::*;
use crate::fixture::{healthy, judge, locate_released, sample};
use crate::history::format1::RawRun;
use crate::history::{LatencySample, TableCheck, Target};
use crate::metric::Metric;
use crate::study::{Findings, Study, Subject};

fn policy(looks: Looks) -> Policy {
    Policy {
        min_effect: 0.1,
        acknowledged: Vec::new(),
        looks,
    }
}

fn runs(count: usize, change: impl Fn(&mut RawRun)) -> Vec<Run> {
    let mut history = healthy();
    change(&mut history);
    vec![judge(&history); count]
}

fn gate(baseline: &[Run], candidate: &[Run], policy: &Policy) -> Result<Gate, Unlike> {
    Gate::compare(
        Side {
            name: "old",
            runs: baseline,
        },
        Side {
            name: "new",
            runs: candidate,
        },
        policy,
    )
}

fn against_healthy(candidate: &[Run]) -> Gate {
    gate(&runs(4, |_| ()), candidate, &policy(Looks::Once)).unwrap()
}

#[test]
fn less_throughput_is_a_regression_and_more_is_not() {
    let call = |rows_per_s| {
        let mut candidate = runs(3, |_| ());
        for run in &mut candidate {
            run.throughput.rows_per_s = Some(rows_per_s);
        }
        against_healthy(&candidate)
            .effects()
            .find(|effect| effect.metric == Metric::Throughput)
            .unwrap()
            .call
    };
    assert_eq!([750.0, 1500.0].map(call), [Call::Regression, Call::NoRegression]);
}

#[test]
fn a_slower_candidate_is_named_with_its_figure() {
    assert_eq!(against_healthy(&runs(3, |_| ())).verdict(), Verdict::Pass);
    let slower = against_healthy(&runs(3, |history| history.samples = vec![sample(2000, 115); 100]));
    assert_eq!(slower.answer(), "Regression: median latency +15%.");
}

#[test]
fn a_pass_says_which_figures_were_too_small_to_judge_finely() {
    let small = runs(3, |history| history.pipeline.peak_rss_bytes = Some(8 << 20));
    let answer = gate(&small, &small, &policy(Looks::Once)).unwrap().answer();

    assert!(
        answer.ends_with("its limit. Limits wider than asked: peak memory +50%."),
        "{answer}"
    );
}

#[test]
fn slow_polls_do_not_hide_a_slower_median() {
    let polled_slowly = |latency_ms| {
        runs(3, |history| {
            history.samples = vec![
                LatencySample {
                    last_miss: None,
                    ..sample(2000, latency_ms)
                };
                100
            ]
        })
    };

    assert_eq!(
        gate(&polled_slowly(100), &polled_slowly(125), &policy(Looks::Once))
            .unwrap()
            .verdict(),
        Verdict::Fail
    );
}

#[test]
fn too_few_repeats_or_a_missing_figure_cannot_pass() {
    assert_eq!(against_healthy(&runs(2, |_| ())).verdict(), Verdict::Inconclusive);
    assert_eq!(
        against_healthy(&runs(3, |history| history.samples.clear())).verdict(),
        Verdict::Inconclusive
    );
    assert_eq!(
        gate(&[], &[], &policy(Looks::Once)).unwrap().verdict(),
        Verdict::Inconclusive
    );
}

#[test]
fn a_figure_that_neither_side_measured_is_inconclusive_by_name_until_acknowledged() {
    type Plant = fn(&mut RawRun);
    let gaps: [(&str, Plant); 3] = [
        ("unmeasured:loads", |history| history.loads.clear()),
        ("unmeasured:memory", |history| history.pipeline.peak_rss_bytes = None),
        ("unmeasured:latency_p99", |history| history.samples.truncate(99)),
    ];
    for (name, plant) in gaps {
        let side = runs(3, plant);
        let undecided = gate(&side, &side, &policy(Looks::Once)).unwrap();
        assert_eq!(undecided.verdict(), Verdict::Inconclusive, "{name}");
        assert!(
            undecided.answer().ends_with(&format!("--acknowledge {name}")),
            "{}",
            undecided.answer()
        );
        assert!(!undecided.is_open(3), "{name}");

        let policy = Policy {
            acknowledged: vec![name.into()],
            ..policy(Looks::Once)
        };
        assert_eq!(gate(&side, &side, &policy).unwrap().verdict(), Verdict::Pass, "{name}");
    }
}

#[test]
fn the_sign_of_a_change_agrees_with_the_columns_beside_it() {
    let with_memory = |megabytes: [u64; 3]| {
        megabytes
            .map(|size| runs(1, |history| history.pipeline.peak_rss_bytes = Some(size << 20)))
            .concat()
    };
    // The median rises from 100 to 101, and the geometric mean falls.
    let gate = gate(
        &with_memory([100, 100, 100]),
        &with_memory([80, 101, 101]),
        &policy(Looks::Once),
    )
    .unwrap();

    assert!(
        gate.junit().contains("from 100 MB to 93.4 MB, a change of -6.6%"),
        "{}",
        gate.junit()
    );
}

#[test]
fn a_baseline_with_older_generated_rows_is_named_and_cannot_blame_the_candidate() {
    let against_older_rows = |latency_ms| {
        against_healthy(&runs(3, |history| {
            history.setup.generator_version = Some(2);
            history.samples = vec![sample(2000, latency_ms); 100];
        }))
    };
    for (latency_ms, verdict) in [(100, Verdict::Pass), (200, Verdict::Inconclusive)] {
        let study = Study::new(Subject::default(), Findings::Gate(against_older_rows(latency_ms)));
        assert_eq!(study.verdict, verdict);
        assert!(
            study
                .page()
                .text()
                .contains("the baseline was saved with an older generator's rows")
        );
    }
}

#[test]
fn one_run_with_wrong_rows_fails_on_either_side() {
    let mixed = [runs(9, |_| ()), runs(1, |history| history.corrupt("1", "2"))].concat();

    assert_eq!(against_healthy(&mixed).verdict(), Verdict::Fail);
    assert_eq!(
        gate(&mixed, &runs(3, |_| ()), &policy(Looks::Once)).unwrap().verdict(),
        Verdict::Fail
    );
}

#[test]
fn a_rare_unusable_run_is_set_aside_and_many_are_not() {
    let with_unusable = |count| {
        [
            runs(3, |_| ()),
            runs(count, |history| history.harness_errors.push("no port".into())),
        ]
        .concat()
    };

    assert_eq!(against_healthy(&with_unusable(1)).verdict(), Verdict::Pass);
    assert_eq!(against_healthy(&with_unusable(2)).verdict(), Verdict::Inconclusive);
}

#[test]
fn each_change_in_what_is_replicated_fails_until_it_is_acknowledged() {
    type Plant = fn(&mut RawRun);
    let changes: [(&str, Plant); 6] = [
        ("shard_2.orders", |history| {
            history.last_table().sources.push("shard_2.orders".into())
        }),
        ("orders.amount", |history| history.last_table().columns.truncate(1)),
        ("orders:key", |history| history.last_table().key.push("amount".into())),
        ("orders:rows", |history| history.last_table().rows /= 2),
        ("orders:rows", |history| {
            history.last_table().filters = Some(vec!["orders WHERE id <> 7".into()])
        }),
        ("users", |history| {
            history.checks[1].tables.push(TableCheck {
                table: "users".into(),
                ..TableCheck::default()
            })
        }),
    ];
    for (name, change) in changes {
        for (baseline, candidate) in [(runs(3, change), runs(3, |_| ())), (runs(3, |_| ()), runs(3, change))] {
            let acknowledging = |name: &str| {
                gate(
                    &baseline,
                    &candidate,
                    &Policy {
                        acknowledged: vec![name.into()],
                        ..policy(Looks::Once)
                    },
                )
                .unwrap()
            };
            assert!(
                acknowledging("orders")
                    .answer()
                    .ends_with(&format!("--acknowledge {name}")),
                "{name}"
            );
            assert_eq!(acknowledging(name).verdict(), Verdict::Pass, "{name}");
        }
    }
}

#[test]
fn different_work_targets_or_hardware_are_refused_by_name() {
    let refusal = |change: fn(&mut RawRun)| {
        gate(&runs(3, |_| ()), &runs(3, change), &policy(Looks::Once))
            .unwrap_err()
            .to_string()
    };

    assert!(
        refusal(|history| history.setup.source = "postgres".into()).contains("the candidate has smoke on postgres")
    );
    assert!(
        refusal(|history| history.setup.workload_digest = "f0".into()).contains("tables and steps of smoke on mariadb")
    );
    assert!(
        refusal(|history| history.setup.environment.target = Target::Doris)
            .contains("doris-sim; the candidate has Doris")
    );
    assert!(refusal(|history| history.setup.environment.hardware.cores = 64).contains("64 cores"));
}

#[test]
fn junit_reports_each_failure_and_keeps_markup_as_text() {
    let xml = against_healthy(&runs(3, |history| {
        history.last_table().columns.push("<a b=\"c\">&\u{1}".into())
    }))
    .junit();

    assert_eq!(xml.matches("<failure").count(), 2, "{xml}");
    assert!(
        xml.contains("&lt;a b=") && !xml.contains("<a b") && !xml.contains('\u{1}'),
        "{xml}"
    );
}

#[test]
fn a_saved_gate_is_read_back_whole() {
    let dir = tempfile::tempdir().unwrap();
    let study = Study::new(Subject::default(), Findings::Gate(against_healthy(&runs(3, |_| ()))));
    study.save(dir.path()).unwrap();

    assert_eq!(Study::load(dir.path()).unwrap(), study);
}

/// Compares the released run with a copy that has a current digest and `change` applied.
fn gate_against_released(change: impl Fn(&mut RawRun)) -> Result<Gate, Unlike> {
    let log = std::fs::read_to_string(locate_released("run").join("history.jsonl")).unwrap();
    let mut line: serde_json::Value = log.lines().nth(1).unwrap().parse().unwrap();
    let released: RawRun = serde_json::from_value(line["run"].take()).unwrap();
    let mut current = released.clone();
    current.setup.workload_digest = format!("{}0", crate::history::DIGEST_PREFIX);
    change(&mut current);
    // The released run has only 10 samples.
    let policy = Policy {
        acknowledged: vec!["unmeasured:latency_p99".into()],
        ..policy(Looks::Once)
    };
    gate(&vec![judge(&released); 4], &vec![judge(&current); 4], &policy)
}

#[test]
fn released_baseline_is_compared_by_its_record_and_the_page_says_so() {
    let study = Study::new(
        Subject::default(),
        Findings::Gate(gate_against_released(|_| ()).unwrap()),
    );

    assert_eq!(study.verdict, Verdict::Pass);
    assert!(
        study
            .page()
            .html()
            .contains("compared by seed, tables, phases and faults")
    );
}

#[test]
fn released_baseline_of_another_workload_is_rejected() {
    let describe_rejection = |change: fn(&mut RawRun)| gate_against_released(change).unwrap_err().to_string();

    assert!(describe_rejection(|history| history.setup.seed = 9).contains("seeds of orders"));
    assert!(describe_rejection(|history| history.checks[0].tables[0].rows = 11).contains("11 in bench.orders"));
    assert!(describe_rejection(|history| history.checks[0].tables[0].sources.push("a.b".into())).contains("tables of"));
    assert!(describe_rejection(|history| _ = history.phases.remove(1)).contains("a load of 10 rows in 2s"));
    assert!(describe_rejection(|history| history.faults.clear()).contains("kill pipeline; the candidate has none"));
}

#[test]
fn candidate_that_diverges_early_fails_against_released_baseline() {
    let gate = gate_against_released(|history| {
        history.phases.truncate(1);
        history.checks.truncate(1);
        history.checks[0].tables[0].missing = 1;
    });

    assert_eq!(gate.unwrap().verdict(), Verdict::Fail);
}
