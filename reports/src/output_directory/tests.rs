use serde_json::Value;

use super::*;
use crate::Verdict;
use crate::fixture::{self, eventful, healthy, locate_released, save_runs, write_run};
use crate::history::format1::RawRun;
use crate::study::Study;

#[test]
fn every_figure_is_recomputed_from_the_saved_log() {
    let directory = tempfile::tempdir().unwrap();
    let runs = [healthy(), eventful()];
    let saved = save_runs(directory.path(), &runs);

    assert_eq!(saved.runs, runs.each_ref().map(fixture::judge));
    assert_eq!(OutputDirectory::open(directory.path()).unwrap().get_results(), saved);
}

#[test]
fn the_result_file_has_its_fixed_keys_even_when_nothing_was_measured() {
    let directory = tempfile::tempdir().unwrap();
    save_runs(directory.path(), &[healthy(), RawRun::default()]);
    let json: Value = serde_json::from_slice(&fs::read(directory.path().join(RESULT)).unwrap()).unwrap();

    assert_eq!(json["format"], 2);
    assert_eq!(json["verdict"], "inconclusive");
    assert_eq!(json["runs"][0]["environment"]["target"], "doris-sim");
    let keys = "scenario source seed outcome check/rows check/missing check/extra check/different latency_ms/p50 \
        latency_ms/p99 latency_ms/max latency_ms/samples throughput/rows_per_s throughput/cpu_seconds_per_million \
        pipeline/name pipeline/cpu_seconds pipeline/peak_rss_mb hops";
    for key in keys.split(' ') {
        let measured_value = json.pointer(&format!("/runs/0/{key}"));
        assert!(measured_value.is_some_and(|value| !value.is_null()), "{key}");
        assert!(json.pointer(&format!("/runs/1/{key}")).is_some(), "{key}");
    }
}

#[test]
fn a_killed_command_leaves_neither_an_old_pass_nor_a_partial_one() {
    let directory = tempfile::tempdir().unwrap();
    save_runs(directory.path(), &[healthy()]);
    write_run(&mut OutputDirectory::create(directory.path()).unwrap(), &healthy());

    assert!(!directory.path().join(RESULT).exists());
    let results = OutputDirectory::open(directory.path()).unwrap().get_results();
    assert_eq!(results.verdict, Verdict::Inconclusive);
    assert_eq!(results.runs[0].verdict, Verdict::Pass);
}

#[test]
fn only_the_worst_runs_keep_their_charts() {
    let mut diverged = healthy();
    diverged.corrupt("1", "2");
    let passed = healthy().to_history();
    let mut directory = OutputDirectory::new(Path::new("unused"));
    for _ in 0..30 {
        directory.add_run(&passed);
    }
    directory.add_run(&diverged.to_history());

    let expected_indexes = Vec::from_iter((0..MAX_CHARTED_RUNS - 1).chain([30]));
    assert_eq!(Vec::from_iter(directory.charts.into_keys()), expected_indexes);
}

#[test]
fn studies_of_format_1_open_whole() {
    for command in ["gate", "capacity", "tune"] {
        let study = Study::load(&locate_released(command)).unwrap();

        assert_eq!(
            Study::new(study.subject.clone(), study.findings.clone()).verdict,
            study.verdict
        );
        assert!(study.page().text().contains(&format!("{command} of ")));
    }
}

#[test]
fn a_newer_or_damaged_log_is_rejected_by_name() {
    let directory = tempfile::tempdir().unwrap();
    let describe_error = |text: &str| {
        fs::write(directory.path().join(HISTORY), text).unwrap();
        OutputDirectory::open(directory.path()).unwrap_err().to_string()
    };

    assert!(describe_error("{\"format\":3}\n").contains("has format 3"));
    assert!(describe_error("{\"format\":1}\n{\"run\":{\n").contains("history.jsonl, line 2"));
    assert!(describe_error("{\"format\":2}\n{\"event\":{\"note\":\"\"}}\n").contains("history.jsonl, line 2"));
}
