use super::*;
use crate::fixture::{ms, trial};
use crate::study::trial::Evidence;
use crate::study::{Findings, Study, Subject};

/// A shape whose rounds held these rates, and missed 5% above each by `kind`.
fn shape(backends: u32, held: &[u64], kind: MissKind) -> Trials {
    let missed = |rate: u64| rate + rate / 20;
    Trials {
        settings: [("cluster.backends".into(), backends.to_string())].into(),
        rounds: held
            .iter()
            .map(|&rate| Bracket {
                held: Some(rate),
                missed: Some(missed(rate)),
            })
            .collect(),
        search: held
            .iter()
            .flat_map(|&rate| [trial(rate, None), trial(missed(rate), Some(kind))])
            .collect(),
        soaks: vec![trial(*held.iter().min().unwrap(), None)],
        ..Trials::default()
    }
}

fn degraded(trials: Trials, miss: Option<MissKind>) -> Trials {
    Trials {
        degraded: Some(trial(1000, miss)),
        ..trials
    }
}

fn conclude(peak: Option<u64>, shapes: Vec<Trials>) -> Capacity {
    Capacity::conclude(
        Goal {
            p99: ms(5000),
            peak,
            outage: ms(3_600_000),
        },
        shapes,
        None,
    )
}

#[test]
fn the_smallest_shape_that_survives_a_lost_backend_is_recommended_with_its_plan() {
    let small = degraded(shape(3, &[1100], MissKind::Backlog), Some(MissKind::Latency));
    let mut large = degraded(shape(6, &[3000], MissKind::Backlog), None);
    large.degraded.as_mut().unwrap().evidence.log_bytes_per_row = Some(1048.576);
    let capacity = conclude(
        Some(1000),
        vec![small, large, degraded(shape(9, &[5000], MissKind::Backlog), None)],
    );
    let plan = capacity.plan.clone().unwrap();

    assert_eq!(
        (capacity.decision().0, capacity.recommended.as_deref()),
        (Verdict::Pass, Some("cluster.backends=6"))
    );
    assert_eq!(
        (plan.headroom, plan.catch_up_s, plan.retention_mb.map(f64::round)),
        (3.0, Some(1800.0), Some(5400.0))
    );
    let study = Study::new(Subject::default(), Findings::Capacity(capacity));
    assert!(study.page().text().contains("≈ 30 min") && study.page().html().contains("estimate\">≈ 30 min"));
    assert_eq!(
        serde_json::from_str::<Study>(&serde_json::to_string(&study).unwrap()).unwrap(),
        study
    );
}

#[test]
fn a_peak_that_no_shape_carries_fails_unless_the_generator_was_the_limit() {
    assert_eq!(
        conclude(Some(9000), vec![shape(3, &[2000], MissKind::Backlog)])
            .decision()
            .0,
        Verdict::Fail
    );
    assert_eq!(
        conclude(Some(9000), vec![shape(3, &[2000], MissKind::Generator)])
            .decision()
            .0,
        Verdict::Inconclusive
    );
}

#[test]
fn a_rate_that_the_generator_limited_is_a_lower_bound() {
    let (_, answer) = conclude(None, vec![shape(3, &[2000], MissKind::Generator)]).decision();
    assert!(answer.contains("at least 2,000 rows/s"), "{answer}");
}

#[test]
fn a_shape_that_wrote_a_wrong_row_or_failed_its_soak_has_no_capacity() {
    let unsoaked = Trials {
        soaks: vec![trial(2000, Some(MissKind::Compaction))],
        ..shape(3, &[2000], MissKind::Backlog)
    };
    for trials in [degraded(shape(3, &[2000], MissKind::Wrong), None), unsoaked] {
        let capacity = conclude(Some(1000), vec![trials]);
        assert_eq!(
            (
                capacity.decision().0,
                capacity.shapes[0].rows_per_s,
                capacity.recommended
            ),
            (Verdict::Fail, None, None)
        );
    }
}

#[test]
fn more_backends_bought_nothing_if_their_rate_is_within_the_smaller_shapes_rounds() {
    let shapes = [(3, [2000, 2600]), (6, [2500, 2900]), (9, [4000, 4100])];
    let capacity = conclude(
        None,
        shapes
            .map(|(backends, held)| shape(backends, &held, MissKind::Backlog))
            .into(),
    );

    let matched: Vec<_> = capacity
        .shapes
        .iter()
        .map(|shape| shape.no_better_than.as_deref())
        .collect();
    assert_eq!(matched, [None, Some("cluster.backends=3"), None]);
}

#[test]
fn the_limit_is_the_part_that_the_evidence_shows_saturated() {
    let blamed = |pipeline, target_busy, source| {
        let evidence = Evidence {
            pipeline_cores: Some(pipeline),
            target_busy,
            source_cores: Some(source),
            parallelism: 1.0,
            ..Evidence::default()
        };
        Limit::of(&Trial {
            evidence,
            ..trial(1000, Some(MissKind::Backlog))
        })
        .unwrap()
        .part
    };
    assert_eq!(blamed(0.95, Some(0.3), 0.9), Part::Pipeline);
    assert_eq!(blamed(0.1, Some(0.95), 0.9), Part::Target);
    assert_eq!(blamed(0.1, Some(0.2), 0.9), Part::SourceLogReader);
    assert_eq!(blamed(0.1, Some(0.2), 0.2), Part::Pipeline);
    assert_eq!(blamed(0.1, None, 0.2), Part::Unknown);
}
