//! Each test plants one way to a false pass, or one way to a false alarm.

use crate::fixture::*;
use crate::history::format1::RawRun;
use crate::history::*;
use crate::result::Rule;
use crate::{Outcome, Results, Verdict};
use Outcome::*;
use Verdict::*;

fn judged(mut history: RawRun, change: impl FnOnce(&mut RawRun)) -> (Verdict, Outcome, Vec<Rule>) {
    change(&mut history);
    let run = judge(&history);
    (
        run.verdict,
        run.outcome,
        run.reasons.iter().map(|reason| reason.rule).collect(),
    )
}

/// The pipeline stopped at 5 s, said why, and left the target behind the source.
fn stopped() -> RawRun {
    let mut history = healthy();
    history.pipeline.stopped_at = Some(ms(5000));
    history
        .pipeline
        .root_causes
        .push("Orders: the binlog was purged".into());
    history
        .samples
        .iter_mut()
        .skip(200)
        .for_each(|sample| sample.first_seen = None);
    history.checks[1] = check(12_000, CheckTrigger::Stopped);
    history.last_table().missing = 3000;
    history
}

fn expected_stop() -> RawRun {
    RawRun {
        expect: Expectations {
            stopped: true,
            ..Expectations::default()
        },
        ..stopped()
    }
}

fn anomaly() -> Anomaly {
    Anomaly {
        kind: AnomalyKind::Resurrected,
        at: ms(3000),
        table: "orders".into(),
        key: "id=7".into(),
        detail: "load 4".into(),
    }
}

#[test]
fn a_healthy_run_passes() {
    assert_eq!(judged(healthy(), |_| ()), (Pass, Consistent, vec![]));
}

#[test]
fn whatever_was_not_checked_has_not_passed() {
    let gaps: [fn(&mut RawRun); 6] = [
        |history| drop(history.checks.pop()),
        |history| drop(history.checks.remove(0)),
        |history| history.checks[1].trigger = CheckTrigger::Step,
        |history| history.checks[1].at = ms(990),
        |history| history.checks[1].tables.clear(),
        |history| history.checks[0].not_compared.push("orders.shape: unknown type".into()),
    ];
    for gap in gaps {
        assert_eq!(judged(healthy(), gap), (Inconclusive, Unknown, vec![Rule::Unchecked]));
    }
    assert_eq!(judge(&RawRun::default()).verdict, Inconclusive);
    assert_eq!(Results::new(Vec::new()).verdict, Inconclusive);
}

#[test]
fn a_snapshot_that_load_overlaps_needs_no_check_of_its_own() {
    let overlap = |history: &mut RawRun| {
        history.checks.remove(0);
        history.phases[0].end = ms(3000);
    };
    assert_eq!(judged(healthy(), overlap).0, Pass);
}

#[test]
fn a_pipeline_that_refuses_to_start_needs_no_check_of_its_snapshot() {
    assert_eq!(
        judged(expected_stop(), |history| drop(history.checks.remove(0))).0,
        Pass
    );
}

#[test]
fn every_kind_of_wrong_row_fails() {
    let wrongs: [fn(&mut TableCheck); 6] = [
        |table| table.missing = 1,
        |table| table.extra = 1,
        |table| table.duplicated = 1,
        |table| table.different = 1,
        |table| table.schema_differences.push("column note is missing".into()),
        |table| {
            table.losses.push(Loss {
                name: "microseconds".into(),
                values: 1,
                ..Loss::default()
            })
        },
    ];
    for wrong in wrongs {
        assert_eq!(
            judged(healthy(), |history| wrong(history.last_table())),
            (Fail, Diverged, vec![Rule::Rows])
        );
    }
}

#[test]
fn a_wrong_snapshot_fails_though_later_writes_mended_it() {
    let mut history = healthy();
    history.checks[0].tables[0].different = 2;
    let run = judge(&history);

    assert_eq!((run.verdict, run.outcome, run.check.different), (Fail, Diverged, 2));
}

#[test]
fn accepted_losses_and_anomalies_pass_and_are_still_reported() {
    let mut history = healthy();
    history.last_table().losses.push(Loss {
        name: "microseconds".into(),
        values: 3,
        ..Loss::default()
    });
    history.anomalies.push(anomaly());
    history.expect.allow = vec!["microseconds".into(), "resurrected".into()];
    let run = judge(&history);

    assert_eq!(
        (run.verdict, run.check.lossy, run.anomalies.len(), run.notes.len()),
        (Pass, 3, 1, 2)
    );
}

#[test]
fn an_anomaly_fails_though_the_end_state_is_right() {
    let plant = |history: &mut RawRun| {
        history.anomalies.push(anomaly());
        history.expect.allow = vec!["went-backwards".into()];
    };
    assert_eq!(judged(healthy(), plant), (Fail, Consistent, vec![Rule::Anomaly]));
}

#[test]
fn a_sample_never_seen_fails_though_the_end_state_is_right() {
    assert_eq!(
        judged(healthy(), |history| history.samples[9].first_seen = None),
        (Fail, Consistent, vec![Rule::NeverSeen])
    );
}

#[test]
fn a_missed_deadline_fails() {
    assert_eq!(
        judged(healthy(), |history| history.checks[1].timed_out = true).2,
        [Rule::Deadline]
    );
    let stuck = |history: &mut RawRun| history.phases[0].kind = PhaseKind::Snapshot(Transfer::default());
    assert_eq!(judged(healthy(), stuck), (Fail, Consistent, vec![Rule::Deadline]));
}

#[test]
fn writing_under_95_percent_of_the_rate_is_inconclusive() {
    let short_by = |rows: u64| judged(healthy(), |history| history.load_mut().committed.inserts -= rows);
    assert_eq!(short_by(500).0, Pass);
    assert_eq!(short_by(501), (Inconclusive, Consistent, vec![Rule::Rate]));
}

#[test]
fn writing_every_row_too_slowly_is_inconclusive() {
    assert_eq!(
        judged(healthy(), |history| history.phases[1].end = ms(14_000)).2,
        [Rule::Rate]
    );
}

#[test]
fn rows_due_while_the_source_was_down_are_not_owed_and_the_rest_are() {
    let outage = |history: &mut RawRun, lost_besides: u64, hinders_writes: bool| {
        history.faults.push(Fault {
            hinders_writes,
            ..fault("kill", 4000, 7000)
        });
        history.writes[3..6].iter_mut().for_each(|tick| tick.committed_rows = 0);
        history.load_mut().committed.inserts -= 3000 + lost_besides;
    };
    assert_eq!(judged(healthy(), |history| outage(history, 0, true)).0, Pass);
    assert_eq!(judged(healthy(), |history| outage(history, 400, true)).2, [Rule::Rate]);
    assert_eq!(judged(healthy(), |history| outage(history, 0, false)).2, [Rule::Rate]);
}

#[test]
fn a_fault_that_did_not_fire_is_inconclusive() {
    let plant = |history: &mut RawRun| {
        history.faults.push(Fault {
            name: "reset".into(),
            ..Fault::default()
        })
    };
    assert_eq!(
        judged(healthy(), plant),
        (Inconclusive, Consistent, vec![Rule::FaultNotFired])
    );
}

#[test]
fn a_harness_error_rules_out_a_pass_and_does_not_excuse_wrong_rows() {
    let broken = RawRun {
        harness_errors: vec!["the probe lost its connection".into()],
        ..healthy()
    };
    assert_eq!(
        judged(broken.clone(), |_| ()),
        (Inconclusive, Consistent, vec![Rule::Harness])
    );
    assert_eq!(judged(broken, |history| history.corrupt("1", "2")).0, Fail);
}

#[test]
fn an_interrupt_is_not_blamed_on_the_pipeline() {
    let interrupt = |history: &mut RawRun| {
        history.harness_errors.push("interrupted".into());
        history.checks.pop();
        history.samples[499].first_seen = None;
    };
    assert_eq!(judged(healthy(), interrupt).0, Inconclusive);
}

#[test]
fn a_stop_fails_unless_it_is_expected() {
    assert_eq!(judged(stopped(), |_| ()), (Fail, Stopped, vec![Rule::Stop]));
    assert_eq!(judged(expected_stop(), |_| ()), (Pass, Stopped, vec![]));
    assert_eq!(
        judged(healthy(), |history| history.expect.stopped = true),
        (Fail, Consistent, vec![Rule::Stop])
    );
}

#[test]
fn an_expected_stop_cannot_hide_wrong_rows() {
    let never_held = |rows| judged(expected_stop(), |history| history.last_table().never_held = rows);
    assert_eq!(never_held(Some(1)), (Fail, Diverged, vec![Rule::Rows]));
    assert_eq!(never_held(None), (Inconclusive, Unknown, vec![Rule::Unchecked]));
    assert_eq!(
        judged(expected_stop(), |history| drop(history.checks.pop())).0,
        Inconclusive
    );
}

#[test]
fn an_expected_stop_must_give_the_expected_cause() {
    let mentions = |word: &str| {
        judged(expected_stop(), |history| {
            history.expect.stop_mentions = vec![word.into()]
        })
        .0
    };
    assert_eq!((mentions("orders"), mentions("slot")), (Pass, Fail));
    assert_eq!(
        judged(expected_stop(), |history| history.pipeline.root_causes.clear()),
        (Fail, Unknown, vec![Rule::Stop])
    );
}

#[test]
fn a_threshold_fails_when_passed_and_is_inconclusive_when_unmeasured() {
    let within = Expectations {
        latency_p99: Some(ms(100)),
        peak_rss_mb: Some(40),
        repairs: Some(0),
        ..Expectations::default()
    };
    let limited = || RawRun {
        expect: within.clone(),
        ..healthy()
    };
    let exceed = |history: &mut RawRun| {
        history.samples = vec![sample(2000, 101)];
        history.pipeline = PipelineRecord {
            peak_rss_bytes: Some(41 << 20),
            repairs: Some(1),
            ..PipelineRecord::default()
        };
    };
    let forget = |history: &mut RawRun| (history.samples, history.pipeline) = Default::default();

    assert_eq!(judged(limited(), |_| ()).0, Pass);
    assert_eq!(judged(limited(), exceed), (Fail, Consistent, vec![Rule::Threshold; 3]));
    assert_eq!(
        judged(limited(), forget),
        (Inconclusive, Consistent, vec![Rule::Threshold; 3])
    );
}

#[test]
fn the_number_of_dead_letters_must_be_the_expected_one() {
    for (actual_count, expected_verdict) in [(Some(1), Pass), (Some(0), Fail), (Some(2), Fail), (None, Inconclusive)] {
        let set_counts = |history: &mut RawRun| {
            history.expect.dead_letter_count = Some(1);
            history.pipeline.dead_letter_count = actual_count;
        };

        assert_eq!(judged(healthy(), set_counts).0, expected_verdict, "{actual_count:?}");
    }
}

#[test]
fn stop_cause_is_matched_by_whole_words() {
    let judge_cause = |cause: &str| {
        let set_cause = |history: &mut RawRun| {
            history.expect.stop_mentions = vec![".u".into(), "key".into()];
            history.pipeline.root_causes = vec![cause.into()];
        };
        judged(expected_stop(), set_cause).0
    };
    assert_eq!(judge_cause("bench.u: it has no primary KEY, so"), Pass);
    assert_eq!(
        judge_cause("java.util.MissingResourceException for key doris.host"),
        Fail
    );
    assert_eq!(judge_cause("bench.u: no monkey"), Fail);
}

#[test]
fn expected_stop_before_its_trigger_is_inconclusive() {
    let judge_halt = |halted_ms| {
        judged(expected_stop(), |history| {
            history.stop_trigger = Some(StopTrigger {
                name: "step 2 (sql)".into(),
                at: ms(4000),
            });
            history.pipeline.halted_at = Some(ms(halted_ms));
        })
    };
    assert_eq!(judge_halt(3999), (Inconclusive, Stopped, vec![Rule::Stop]));
    assert_eq!(judge_halt(4000), (Pass, Stopped, vec![]));
}

#[test]
fn skipped_step_is_inconclusive() {
    let skip = |history: &mut RawRun| history.skipped_steps.push("step 2 (sql)".into());
    assert_eq!(
        judged(expected_stop(), skip),
        (Inconclusive, Stopped, vec![Rule::StepNotRun])
    );
}

#[test]
fn stop_on_a_full_disk_is_inconclusive() {
    let fill_disk = |history: &mut RawRun| {
        history.pipeline.root_causes = vec!["cannot write: No space left on device (os error 28)".into()];
    };
    assert_eq!(judged(stopped(), fill_disk).0, Inconclusive);
    assert_eq!(judged(expected_stop(), fill_disk).0, Inconclusive);
}

#[test]
fn timeout_while_nothing_could_be_compared_is_inconclusive_and_names_the_cause_first() {
    let mut history = healthy();
    history.checks[1].timed_out = true;
    history.checks[1].tables.clear();
    history.checks[1]
        .not_compared
        .push("orders: No space left on device".into());
    history.samples[499].first_seen = None;
    let run = judge(&history);

    assert_eq!(run.verdict, Inconclusive);
    assert!(
        run.reasons[0].text.ends_with("No space left on device"),
        "{:?}",
        run.reasons
    );
}

#[test]
fn latency_limit_needs_100_samples_unless_fewer_prove_a_miss() {
    let judge_samples = |sample_count: u64, late_count: u64| {
        judged(healthy(), |history| {
            let build_sample = |index| sample(2000 + index, if index < late_count { 900 } else { 100 });
            history.samples = (0..sample_count).map(build_sample).collect();
            history.expect.latency_p99 = Some(ms(500));
        })
        .0
    };
    assert_eq!(
        [judge_samples(4, 0), judge_samples(99, 0), judge_samples(100, 0)],
        [Inconclusive, Inconclusive, Pass]
    );
    assert_eq!(
        [judge_samples(50, 1), judge_samples(50, 3), judge_samples(4, 2)],
        [Inconclusive, Fail, Fail]
    );
}

#[test]
fn stall_of_the_harness_excuses_only_the_samples_that_it_delayed() {
    let judge_stall = |stall_ms: u64, other_latency_ms: u64| {
        judged(healthy(), |history| {
            let stall = Window {
                start: ms(4000),
                end: ms(4000 + stall_ms),
            };
            let is_delayed = |at: u64| (3800..4000).contains(&at);
            let build_sample = |at| {
                sample(
                    at,
                    if is_delayed(at) {
                        stall_ms + 200
                    } else {
                        other_latency_ms
                    },
                )
            };
            history.samples = (1000..11_000).step_by(20).map(build_sample).collect();
            history.harness_stalls.push(stall);
            history.expect.latency_p99 = Some(ms(500));
        })
    };
    assert_eq!(
        judge_stall(4000, 100),
        (Inconclusive, Consistent, vec![Rule::Harness, Rule::Threshold])
    );
    assert_eq!(judge_stall(600, 100), (Inconclusive, Consistent, vec![Rule::Threshold]));
    assert_eq!(judge_stall(4000, 900).0, Fail);
}
