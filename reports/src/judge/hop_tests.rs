use crate::fixture::{build_page, healthy, judge, ms};
use crate::history::format1::RawRun;
use crate::history::{KafkaEvidence, KafkaPosition, KafkaVersion, WrongKind, WrongRow};
use crate::terminal;

/// Each sample takes 100 ms, and the Kafka probe reads it after `to_kafka_ms`.
fn build_two_stage_run(to_kafka_ms: u64) -> RawRun {
    let mut run = healthy();
    run.setup.stages = vec!["capture".into(), "apply".into()];
    for sample in &mut run.samples {
        sample.reached_kafka = Some(sample.committed + ms(to_kafka_ms));
    }
    run
}

fn list_medians(run: &RawRun) -> Vec<Option<f64>> {
    Vec::from_iter(judge(run).hops.iter().map(|hop| hop.latency_ms.percentiles.p50))
}

/// The terminal's, Markdown's and HTML's text, with single spaces.
fn render_outputs(run: &RawRun) -> [String; 3] {
    let page = build_page(std::slice::from_ref(run));
    let outputs = [terminal::summary(&judge(run)), page.markdown(), page.html()];
    outputs.map(|output| Vec::from_iter(output.split_whitespace()).join(" "))
}

#[test]
fn hops_divide_the_latency_of_the_same_samples() {
    assert_eq!(list_medians(&build_two_stage_run(30)), [Some(30.0), Some(70.0)]);
    assert_eq!(list_medians(&build_two_stage_run(140)), [Some(100.0), Some(0.0)]);

    let mut run = build_two_stage_run(30);
    run.samples[0].reached_kafka = None;
    let sample_counts = Vec::from_iter(judge(&run).hops.iter().map(|hop| hop.latency_ms.samples));
    assert_eq!(sample_counts, [499, 499]);
    for output in render_outputs(&run) {
        assert!(output.contains("capture") && output.contains("70 ms"), "{output}");
    }
}

#[test]
fn a_single_stage_has_the_whole_latency() {
    let mut run = healthy();
    run.setup.stages = vec!["pipeline".into()];

    assert_eq!(list_medians(&run), [Some(100.0)]);
}

#[test]
fn hops_have_no_figures_without_kafka_times_or_right_rows() {
    let mut unprobed = healthy();
    unprobed.setup.stages = build_two_stage_run(0).setup.stages;
    let mut diverged = build_two_stage_run(30);
    diverged.corrupt("1", "2");

    assert_eq!(list_medians(&unprobed), [None, None]);
    assert_eq!(list_medians(&diverged), [None, None]);
}

fn build_run_with_wrong_row(kind: WrongKind, version: KafkaVersion) -> RawRun {
    let position = KafkaPosition {
        topic: "orders".into(),
        partition: 2,
        offset: 41,
    };
    let mut run = build_two_stage_run(30);
    run.last_table().missing = 1;
    run.last_table().examples.push(WrongRow {
        kind,
        key: "id=7".into(),
        kafka: Some(KafkaEvidence {
            version,
            position: (version != KafkaVersion::Absent).then_some(position),
        }),
        ..WrongRow::default()
    });
    run
}

#[test]
fn blame_follows_the_last_record_in_kafka() {
    for (kind, version, expected_stage) in [
        (WrongKind::Missing, KafkaVersion::Absent, Some("capture")),
        (WrongKind::Missing, KafkaVersion::Right, Some("apply")),
        (WrongKind::Different, KafkaVersion::Wrong, Some("capture")),
        (WrongKind::Different, KafkaVersion::Right, Some("apply")),
        (WrongKind::Extra, KafkaVersion::Wrong, Some("capture")),
        (WrongKind::Extra, KafkaVersion::Right, Some("apply")),
        (WrongKind::Extra, KafkaVersion::Absent, Some("apply")),
        (WrongKind::Duplicated, KafkaVersion::Wrong, Some("apply")),
        (WrongKind::NeverHeld, KafkaVersion::Wrong, None),
    ] {
        let blame = judge(&build_run_with_wrong_row(kind, version)).check.blame;
        assert_eq!(blame[0].stage.as_deref(), expected_stage, "{kind:?}, {version:?}");
    }
}

#[test]
fn every_output_names_the_blamed_stage_and_the_record() {
    for output in render_outputs(&build_run_with_wrong_row(WrongKind::Missing, KafkaVersion::Right)) {
        assert!(output.contains("right version") && output.contains("apply"), "{output}");
        assert!(output.contains("orders, partition 2, offset 41"), "{output}");
    }
}
