//! `gate`, `capacity`, `tune` and `report`, as they are typed, on real servers and short loads.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use nix::sys::signal::Signal;

use crate::support::{self, BINARY, Finished, Folder, finish};

const SCENARIO: &str = "
source: mariadb
tables: [{name: orders, preset: orders, rows: 200}, {name: users, preset: narrow, rows: 200}]
queries: [SELECT COUNT(*) FROM orders]
steps:
  - load: {rate: 100, for: 1500ms}
";

/// Its hosts do not exist, so any contact with them fails the run.
const PIPELINE: &str = r"# Orders for the warehouse.
source:
  type: mysql
  hostname: db.invalid
  username: cdc
  password: hunter2-secret
  tables: shop.\.*
sink:
  type: doris
  fenodes: doris.invalid:8030
  username: root
  sink.buffer-flush.interval: 100ms  # chosen in haste
";

const RESUMED: &str = "from the interrupted sweep";

fn project() -> Folder {
    let folder = Folder::new();
    folder.write("prod.yaml", SCENARIO);
    folder.write("main.yaml", PIPELINE);
    folder.write("pipeline.yaml", PIPELINE);
    folder
}

fn command(folder: &Folder, line: &str) -> Command {
    folder.command(&line.split_whitespace().collect::<Vec<_>>())
}

fn typed(folder: &Folder, line: &str) -> Finished {
    finish(&mut command(folder, line))
}

fn read(folder: &Folder, name: &str) -> String {
    fs::read_to_string(folder.path().join(name)).unwrap()
}

#[test]
fn a_gate_in_ci_blocks_a_pattern_that_drops_a_table_until_that_is_acknowledged() {
    let folder = project();
    let commit = "git init -q && git add . && git -c user.name=ci -c user.email=ci@localhost commit -qm base";
    finish(Command::new("sh").args(["-c", commit]).current_dir(folder.path())).exits(0);
    folder.write("pipeline.yaml", &PIPELINE.replace(r"shop.\.*", "shop.orders"));

    let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../ci/gate/run"));
    script.args("prod.yaml pipeline.yaml HEAD --pipeline reference --env local --out live".split(' '));
    let live = finish(script.env("CDCBENCH", BINARY).current_dir(folder.path()));
    assert!(
        live.exits(1)
            .stdout
            .contains("table bench.users is no longer replicated"),
        "{}",
        live.stdout
    );
    assert!(read(&folder, "live/junit.xml").contains("<failure"));
    assert!(read(&folder, "live/summary.md").starts_with("## FAIL"));
    assert_eq!(typed(&folder, "report live").exits(1).stdout, live.stdout);

    let acknowledgements = "--acknowledge bench.users --acknowledge tables";
    let saved = typed(
        &folder,
        &format!("gate --baseline live/baseline --candidate live/candidate {acknowledgements}"),
    );
    assert!(
        saved.stdout.contains("no longer replicated, as acknowledged") && !saved.stdout.contains("Blocked"),
        "{}",
        saved.stdout
    );
    assert!(
        typed(&folder, "report live/candidate")
            .stdout
            .to_lowercase()
            .contains("consistent")
    );
}

#[test]
fn a_gate_blocks_a_filter_that_keeps_out_one_row_and_saves_that_with_no_reader() {
    let folder = project();
    let filter = "transform: [{source-table: shop.orders, projection: '*', filter: id <> 7}]\n";
    folder.write("pipeline.yaml", &format!("{PIPELINE}{filter}"));

    let line = "gate prod.yaml --baseline main.yaml --candidate pipeline.yaml --pipeline reference --out live";
    let mut gate = command(&folder, line)
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    drop(gate.stdout.take());
    assert_eq!(gate.wait().unwrap().code(), Some(1));
    let saved = typed(&folder, "report live");
    assert!(
        saved.exits(1).stdout.contains("the filter of bench.orders changed"),
        "{}",
        saved.stdout
    );
}

#[test]
fn a_gate_repeats_until_it_sees_that_a_longer_flush_interval_is_slower() {
    let folder = project();
    folder.write("pipeline.yaml", &PIPELINE.replace("100ms", "1s"));

    let line = "gate prod.yaml --baseline main.yaml --candidate pipeline.yaml --pipeline reference --env local";
    let gate = typed(&folder, line);
    assert!(gate.exits(1).stdout.contains("Regression:"), "{}", gate.stdout);
    let median = &folder.result()["gate"]["cases"][0]["effects"][0];
    assert_eq!(median["metric"], "latency_p50");
}

#[test]
fn capacity_blames_a_capped_link_and_confirms_the_peak_with_a_backend_down() {
    let folder = project();
    // About 110 rows a second pass the cap.
    let capped = "{rate: 100, for: 1s, mix: {insert: 1}}\n    during: [{bandwidth: doris, limit: 24kB}]";
    let scenario = format!("source: mariadb\ntables: [{{name: orders, preset: orders}}]\nsteps:\n  - load: {capped}");
    folder.write("prod.yaml", &scenario);

    let line = "capacity prod.yaml --config pipeline.yaml --pipeline reference --env local --vary cluster.backends=3 \
        --peak 50 --p99 20s --trial 4s --soak 5s --preload 100 --precision 100% --repeat 1";
    let capacity = typed(&folder, line);
    assert!(
        capacity.exits(0).stdout.contains("Use cluster.backends=3"),
        "{}",
        capacity.stdout
    );
    let shape = &folder.result()["capacity"]["shapes"][0];
    assert_eq!(shape["limit"]["part"], "target", "{}", capacity.stderr);
    assert!(
        shape["rows_per_s"]
            .as_f64()
            .is_some_and(|rate| (50.0..=200.0).contains(&rate)),
        "{}",
        capacity.stderr
    );
}

/// Interrupts `tune` once it has reported its first trial, and returns that report.
fn interrupt_after_first_trial(folder: &Folder, line: &str) -> String {
    let mut tune = command(folder, line)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut progress = BufReader::new(tune.stderr.take().unwrap()).lines().map(Result::unwrap);
    let report = progress.find(|line| line.starts_with("sweep, ")).unwrap();
    support::signal(&tune, Signal::SIGINT);
    let output = tune.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(3));
    assert!(String::from_utf8(output.stdout).unwrap().contains("resumes it"));
    report
}

#[test]
fn tune_resumes_after_an_interrupt_and_only_shows_a_value_found_on_doris_sim() {
    let folder = project();
    let line = "tune prod.yaml --config pipeline.yaml --pipeline reference --env local --out sweep \
        --vary sink.buffer-flush.interval=100ms,700ms --p99 1m --repeat 1 --soak 5s --preload 1000";
    interrupt_after_first_trial(&folder, line);

    let second = typed(&folder, line);
    assert_eq!(second.exits(0).stderr.matches(RESUMED).count(), 1, "{}", second.stderr);
    assert_eq!(read(&folder, "pipeline.yaml"), PIPELINE, "{}", second.stdout);
    assert!(
        second
            .stdout
            .contains("Not written, since these values were not found on Doris"),
        "{}",
        second.stdout
    );
    assert!(
        second
            .stdout
            .contains("+  sink.buffer-flush.interval: 700ms  # chosen in haste"),
        "{}",
        second.stdout
    );
    let result: serde_json::Value = read(&folder, "sweep/result.json").parse().unwrap();
    assert_eq!(result["tune"]["points"][1]["confirmation"].as_array().unwrap().len(), 4);
    finish(
        Command::new("grep")
            .args(["-r", "hunter2", "sweep"])
            .current_dir(folder.path()),
    )
    .exits(1);
}

#[test]
fn tune_resumes_only_while_the_files_that_its_pipeline_names_are_unchanged() {
    let folder = project();
    let build = folder.write(
        "build",
        &format!("#!/bin/sh\n. \"${{0%/*}}/limits.sh\"\nexec '{BINARY}' \"$@\"\n"),
    );
    fs::set_permissions(build, fs::Permissions::from_mode(0o755)).unwrap();
    folder.write("limits.sh", "BATCH=1");
    let line = "tune prod.yaml --pipeline reference:./build --env local --out sweep \
        --vary sink.buffer-flush.interval=100ms,200ms --p99 1m";

    assert!(!interrupt_after_first_trial(&folder, line).contains(RESUMED));
    assert!(interrupt_after_first_trial(&folder, line).contains(RESUMED));
    folder.write("limits.sh", "BATCH=2");
    assert!(!interrupt_after_first_trial(&folder, line).contains(RESUMED));
}

#[test]
fn a_question_that_cannot_be_answered_is_refused_before_any_server_starts() {
    let folder = project();
    folder.write("pipeline.yaml", &PIPELINE.replace("100ms", "1s"));
    let files = "--baseline main.yaml --candidate pipeline.yaml";
    let interval = "sink.buffer-flush.interval";

    for (line, explanation) in [
        ("capacity prod.yaml --p99 5s".to_owned(), "name an --env"),
        ("capacity prod.yaml --env local".to_owned(), "--p99"),
        (
            "capacity prod.yaml --env local --p99 5s --vary cluster.backends=3,x".to_owned(),
            "`x`",
        ),
        ("tune prod.yaml --env local --p99 5s".to_owned(), "say what to tune"),
        (
            "tune prod.yaml --env local --p99 5s --vary load.rate=1,2".to_owned(),
            "part of the workload",
        ),
        (
            "tune prod.yaml --env local --p99 5s --vary sink.bufer-flush.interval=1s".to_owned(),
            interval,
        ),
        (format!("gate prod.yaml {files}"), "--pipeline"),
        (format!("gate {files}"), "name a scenario"),
        (
            format!("gate prod.yaml {files} --pipeline reference --set {interval}=2s"),
            "would not test it",
        ),
        (
            "gate prod.yaml --baseline load.rate=1 --candidate load.rate=2".to_owned(),
            "the same rows",
        ),
        ("gate --baseline . --candidate . --out .".to_owned(), "history.jsonl"),
        ("report nowhere".to_owned(), "nowhere/history.jsonl"),
    ] {
        let refused = typed(&folder, &line);
        assert!(
            refused.exits(2).stderr.contains(explanation),
            "{line}: {}",
            refused.stderr
        );
    }
    assert!(!folder.path().join("cdcbench-results").exists());
}
