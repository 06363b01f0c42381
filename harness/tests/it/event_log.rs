//! A run that the harness does not bring to its end is inconclusive, and keeps what it had measured.

use std::fs;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use cdcbench::engine::Engine;
use cdcbench::fault::Tamper;
use cdcbench::run::{self, RunSpec};
use cdcbench_reports::result::Rule;
use cdcbench_reports::{Verdict, judge};
use serde_json::Value;

use crate::support::{BINARY, Folder, finish, spec};

const SHORT_SCENARIO: &str = "source: mariadb
tables: [{name: orders, preset: orders, rows: 5}]
steps: [check]";

/// Each test ends it long before its load does.
const ENDLESS_SCENARIO: &str = "source: mariadb
description: A copy of postgres://app:hunter2@db/shop
tables: [{name: orders, preset: orders, rows: 5}]
steps: [load: {rate: 10, for: 1h}]";

fn create_project() -> Folder {
    let project = Folder::new();
    project.write("short.yaml", SHORT_SCENARIO);
    project.write("endless.yaml", ENDLESS_SCENARIO);
    project
}

/// Returns once the log at `log_path` has a latency sample, and a tick after it.
fn start_until_measured(command: &mut Command, log_path: &Path) -> Child {
    let mut harness = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    loop {
        let log = fs::read_to_string(log_path).unwrap_or_default();
        let after_first_sample = log.split_once("{\"sample\":").map(|(_, rest)| rest);
        if after_first_sample.is_some_and(|rest| rest.matches("{\"writes\":").count() > 1) {
            return harness;
        }
        assert_eq!(harness.try_wait().unwrap(), None, "the harness ended early:\n{log}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

fn kill_after_first_sample(project: &Folder, command_line: &str, log_name: &str) {
    let mut command = project.command(&Vec::from_iter(command_line.split(' ')));
    let mut harness = start_until_measured(&mut command, &project.path().join(log_name));
    harness.kill().unwrap();
    harness.wait().unwrap();
}

fn read_file(project: &Folder, name: &str) -> String {
    fs::read_to_string(project.path().join(name)).unwrap()
}

fn read_result(project: &Folder, directory: &str) -> Value {
    read_file(project, &format!("{directory}/result.json")).parse().unwrap()
}

#[test]
fn a_killed_run_is_inconclusive_and_keeps_its_measurements() {
    let project = create_project();
    kill_after_first_sample(&project, "run short.yaml endless.yaml --out out", "out/history.jsonl");

    finish(&mut project.command(&["report", "out"])).exits(3);

    let result = read_result(&project, "out");
    let killed_run = &result["runs"][1];
    assert_eq!(result["complete"], false);
    assert_eq!(result["runs"][0]["verdict"], "pass");
    assert_eq!(killed_run["verdict"], "inconclusive");
    assert_eq!(killed_run["reasons"][0]["rule"], "harness");
    assert_eq!(killed_run["check"]["rows"], 5);
    assert!(
        killed_run["notes"].to_string().contains("the probe saw"),
        "{killed_run}"
    );
    assert!(read_file(&project, "out/report.html").contains("Latency by time of commit"));

    let log = read_file(&project, "out/history.jsonl");
    assert!(log.contains("postgres://app:******@db") && !log.contains("hunter2"));
    finish(&mut project.command(&["gate", "--baseline", "out", "--candidate", "out"])).exits(3);
}

#[test]
fn a_killed_gate_is_inconclusive() {
    let project = create_project();
    let sides = "--baseline sink.buffer-flush.interval=100ms --candidate sink.buffer-flush.interval=200ms";
    let command_line = format!("gate endless.yaml {sides} --out out");
    kill_after_first_sample(&project, &command_line, "out/baseline/history.jsonl");

    finish(&mut project.command(&["report", "out"])).exits(3);

    assert_eq!(
        read_result(&project, "out/baseline")["runs"][0]["verdict"],
        "inconclusive"
    );
}

#[test]
fn a_write_error_of_the_log_ends_the_run_as_inconclusive() {
    let project = create_project();
    let mut command = Command::new("sh");
    // With the signal ignored, a write beyond the file size limit returns an error.
    let script = "trap '' XFSZ; exec \"$0\" run endless.yaml --out out";
    command.args(["-c", script, BINARY]).current_dir(project.path());
    let mut harness = start_until_measured(&mut command, &project.path().join("out/history.jsonl"));

    finish(Command::new("prlimit").args(["--fsize=1000", "--pid", &harness.id().to_string()])).exits(0);

    assert_eq!(harness.wait().unwrap().code(), Some(3));
    finish(&mut project.command(&["report", "out"])).exits(3);
    assert_eq!(read_result(&project, "out")["runs"][0]["verdict"], "inconclusive");
}

#[tokio::test]
async fn a_panic_in_a_detached_task_makes_the_run_inconclusive() {
    let spec = RunSpec {
        tamper: Some(Tamper::new(|_| panic!("planted in the proxy"))),
        ..spec(SHORT_SCENARIO, Engine::Mariadb)
    };

    let run = judge(&run::execute(&spec).await);

    let reason = &run.reasons[0];
    assert_eq!(run.verdict, Verdict::Inconclusive, "{reason:?}");
    assert_eq!(reason.rule, Rule::Harness);
    assert!(reason.text.ends_with("planted in the proxy"), "{reason:?}");
}
