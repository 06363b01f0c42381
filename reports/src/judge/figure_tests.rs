//! Figures from histories whose right answers can be worked out by hand.

use super::lag::Lag;
use crate::fixture::*;
use crate::history::format1::RawRun;
use crate::history::*;
use crate::result::{StageKind, Throughput};

#[track_caller]
fn assert_near(value: Option<f64>, expected: f64) {
    assert!(
        value.is_some_and(|value| (value - expected).abs() <= expected * 0.02),
        "{value:?} is not about {expected}"
    );
}

#[test]
fn latency_is_from_commit_with_its_resolution_and_its_price() {
    let run = judge(&healthy());

    assert_eq!(
        (run.latency_ms.from_commit.p50, run.latency_ms.samples),
        (Some(100.0), 500)
    );
    assert_eq!(
        (run.latency_ms.resolution, run.latency_ms.from_due.p50),
        (Some(5.0), Some(102.0))
    );
    assert_near(run.loads_per_s, 2.0);
}

#[test]
fn a_stalled_writer_shows_only_in_latency_from_due_time() {
    let mut history = healthy();
    history.samples[100..200]
        .iter_mut()
        .for_each(|sample| sample.due -= ms(2000));
    let latency = judge(&history).latency_ms;

    assert_near(latency.from_commit.p99, 100.0);
    assert_near(latency.from_due.p99, 2102.0);
}

#[test]
fn throughput_counts_the_time_that_a_slow_pipeline_needs_after_the_load() {
    let mut history = healthy();
    assert_near(judge(&history).throughput.rows_per_s, 1000.0);
    assert_near(judge(&history).throughput.cpu_seconds_per_million, 50.0);

    history.samples.push(sample(11_000, 10_000));
    assert_near(judge(&history).throughput.rows_per_s, 500.0);
}

#[test]
fn a_backlog_gives_the_throughput_and_no_latency() {
    let mut history = healthy();
    let drain = PhaseKind::Drain(Transfer {
        pipeline_only: true,
        ..transfer(1_000_000)
    });
    history.phases.push(Phase {
        warm_up: true,
        ..phase(11_200, 11_900, PhaseKind::Drain(transfer(10)))
    });
    history.phases.push(phase(12_000, 20_000, PhaseKind::Backlog));
    history.phases.push(Phase {
        pipeline_cpu: Some(ms(1500)),
        ..phase(20_000, 22_000, drain)
    });
    history.samples.push(sample(13_000, 8000));
    let run = judge(&history);

    let expected = Throughput {
        rows_per_s: Some(500_000.0),
        cpu_seconds_per_million: Some(1.5),
        rows: 1_000_000,
        seconds: 2.0,
        of: Some(StageKind::Drain),
        pipeline_only: true,
        too_short: false,
    };
    assert_eq!(
        (run.throughput, run.latency_ms.from_commit.max),
        (expected, Some(100.0))
    );
}

#[test]
fn each_named_load_has_its_own_figures() {
    let mut history = healthy();
    let second = Phase {
        name: Some("4 BEs".into()),
        ..phase(11_100, 21_100, history.phases[1].kind.clone())
    };
    history.phases.push(second);
    history.samples.push(sample(15_000, 700));
    history.checks[1].at = ms(22_000);
    let stages = judge(&history).stages;

    let medians: Vec<_> = stages
        .iter()
        .map(|stage| (stage.name.as_str(), stage.latency_ms.from_commit.p50))
        .collect();
    assert_eq!(
        medians,
        [("snapshot", None), ("load", Some(100.0)), ("4 BEs", Some(700.0))]
    );
}

#[test]
fn writes_in_a_snapshot_give_their_time_at_the_source_and_no_latency() {
    let mut history = healthy();
    history.samples.push(sample(500, 400));
    let snapshot = &judge(&history).stages[0].latency_ms;

    assert_eq!((snapshot.write.p99, snapshot.from_commit.p99), (Some(2.0), None));
}

#[test]
fn a_load_counter_that_restarts_does_not_go_negative() {
    let mut history = healthy();
    history.loads.iter_mut().skip(6).for_each(|count| count.loads -= 19);

    assert_near(judge(&history).loads_per_s, 1.8);
}

#[test]
fn no_speed_is_published_from_unchecked_or_wrong_rows() {
    let mut unchecked = eventful();
    unchecked.checks.clear();
    let mut wrong = eventful();
    wrong.corrupt("1", "2");

    for run in [judge(&unchecked), judge(&wrong)] {
        assert_eq!(
            [
                run.latency_ms.from_commit.p50,
                run.throughput.rows_per_s,
                run.faults[0].peak_lag_ms
            ],
            [None; 3]
        );
        assert!(run.stages.is_empty());
    }
}

#[test]
fn a_fault_has_a_peak_lag_and_a_time_to_catch_up() {
    let fault = &judge(&eventful()).faults[0];

    assert_near(fault.peak_lag_ms, 2186.0);
    assert_near(fault.catch_up_ms, 1146.0);
}

#[test]
fn a_harmless_fault_needs_no_catching_up_and_one_in_a_quiet_spell_has_no_figures() {
    let history = RawRun {
        faults: vec![fault("reset", 4000, 4000), fault("reset", 11_500, 11_600)],
        ..healthy()
    };
    let faults = judge(&history).faults;

    assert_eq!((faults[0].peak_lag_ms, faults[0].catch_up_ms), (Some(100.0), Some(0.0)));
    assert_eq!((faults[1].peak_lag_ms, faults[1].catch_up_ms), (None, None));
}

#[test]
fn lag_is_unknown_in_the_snapshot_grows_when_blocked_and_is_zero_when_idle() {
    let lag = Lag::of(&eventful().to_history());

    assert_eq!(
        [500, 5000, 6000, 11_900].map(|at| lag.at(ms(at))),
        [None, Some(ms(1080)), Some(ms(2080)), Some(ms(0))]
    );
}

#[test]
fn a_drain_that_waited_for_the_stand_in_says_so() {
    let notes = |target_cpu_ms: fn(u64) -> u64| {
        let mut history = healthy();
        history.phases[1].kind = PhaseKind::Drain(transfer(10_000));
        let usage = |s| ResourceSample {
            at: ms(s * 1000),
            emitter: Emitter::TARGET,
            cpu: ms(target_cpu_ms(s)),
            rss_bytes: 0,
        };
        history.resources.extend((0..13).map(usage));
        judge(&history).notes.concat()
    };

    assert!(notes(|s| s * 1500).starts_with("doris-sim was the limit of this drain: it used 1.5 cores"));
    assert_eq!(notes(|s| s * 300), "");
    assert_eq!(
        notes(|s| if s > 11 { 60_000 } else { 0 }),
        "",
        "its work after the drain was counted"
    );
}

/// [`healthy`], with each sample's latency in milliseconds computed from its time since the load's start.
fn build_with_latency(compute_latency: fn(u64) -> u64) -> RawRun {
    let samples = (1000..11_000)
        .step_by(20)
        .map(|at| sample(at, compute_latency(at - 1000)));
    RawRun {
        samples: samples.collect(),
        ..healthy()
    }
}

#[test]
fn throughput_is_the_offered_rate_when_the_pipeline_keeps_up() {
    let flushes_every_3_s = build_with_latency(|elapsed| 3010 - elapsed % 3000);
    let constant_delay = build_with_latency(|_| 2000);
    let mut flushes_once = build_with_latency(|elapsed| 60_000 - elapsed);
    flushes_once.pipeline.max_delay = Some(ms(60_000));

    for history in [flushes_every_3_s, constant_delay, flushes_once] {
        assert_eq!(judge(&history).throughput.rows_per_s, Some(1000.0));
    }
}

#[test]
fn throughput_is_below_the_offered_rate_under_a_backlog_or_an_outage() {
    assert_near(
        judge(&build_with_latency(|elapsed| 10 + elapsed / 4))
            .throughput
            .rows_per_s,
        800.0,
    );
    assert_near(
        judge(&build_with_latency(|elapsed| 40_000 - elapsed))
            .throughput
            .rows_per_s,
        250.0,
    );
}

#[test]
fn drain_shorter_than_three_flushes_is_flagged() {
    let judge_drain = |length_ms: u64| {
        let mut history = healthy();
        history.pipeline.max_delay = Some(ms(1000));
        history.phases[1] = phase(1000, 1000 + length_ms, PhaseKind::Drain(transfer(30_000)));
        judge(&history)
    };
    let short = judge_drain(2900);
    let long = judge_drain(3000);

    assert!(short.throughput.too_short && short.notes[0].starts_with("A drain was shorter than 3 flush"));
    assert!(!long.throughput.too_short && long.notes.is_empty());
}

#[test]
fn earlier_fault_is_not_charged_with_a_later_outage() {
    let mut history = eventful();
    history.faults.insert(0, fault("failover", 3000, 3950));
    let faults = judge(&history).faults;

    assert_eq!((faults[0].peak_lag_ms, faults[0].catch_up_ms), (Some(100.0), None));
    assert_eq!(faults[0].overlaps, ["kill pipeline"]);
    assert_near(faults[1].peak_lag_ms, 2186.0);
    assert!(faults[1].overlaps.is_empty());
}

#[test]
fn fault_inside_an_outage_or_its_catch_up_is_not_charged_with_it() {
    for start_ms in [4050, 5000, 6300] {
        let mut history = eventful();
        history.faults.push(fault("reset", start_ms, start_ms));
        let faults = judge(&history).faults;

        assert_near(faults[0].peak_lag_ms, 2186.0);
        assert_near(faults[0].catch_up_ms, 1146.0);
        assert_eq!(
            (faults[1].peak_lag_ms, faults[1].catch_up_ms),
            (None, None),
            "at {start_ms} ms"
        );
        assert_eq!(faults[1].overlaps, ["kill pipeline"]);
    }
}
