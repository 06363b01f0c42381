//! A driver file's tool is measured and ended as a whole, and what cannot be seen is not reported as zero.

use std::time::Instant;

use cdcbench::process::is_alive;

use crate::fixture::{POLL_INTERVAL, TIMEOUT};
use crate::pipeline_catalog::{FinishedRun, REPLICATE};
use crate::support::Folder;

const SCENARIO: &str = "source: mariadb
set: {sink.buffer-flush.interval: 100ms}
tables: [{name: orders, preset: orders, rows: 50}]
";

fn read_pids(directory: &Folder) -> Vec<u32> {
    let text = std::fs::read_to_string(directory.path().join("pids")).unwrap_or_default();
    text.lines().map(|line| line.parse().unwrap()).collect()
}

#[track_caller]
fn wait_until(condition: impl Fn() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(
            started.elapsed() < TIMEOUT,
            "the condition did not hold within {TIMEOUT:?}"
        );
        std::thread::sleep(POLL_INTERVAL);
    }
}

#[test]
fn a_daemon_in_its_own_session_is_measured_held_stopped_and_killed() {
    let steps = "steps:
  - backlog: {rows: 200}
  - pipeline: stop
  - pipeline: start
  - backlog: {rows: 20}
  - pipeline: kill
  - pipeline: start
  - backlog: {rows: 20}
";
    let start = format!("(setsid {REPLICATE} & echo $! >> pids)");
    let run = FinishedRun::run_script(&format!("{SCENARIO}{steps}"), &start, "max_delay: 100ms");

    let pids = read_pids(&run.directory);
    assert_eq!(pids.iter().map(|&pid| is_alive(pid)).collect::<Vec<_>>(), [false; 3]);
    let pipeline = &run.assert_passes().result["pipeline"];
    assert!(pipeline["peak_rss_mb"].as_f64().unwrap() > 8.0, "{pipeline}");
}

#[test]
fn the_cpu_time_of_processes_that_have_ended_is_counted() {
    // The kernel ends the loop after about one second of CPU time, and the replicator takes far less.
    let start = format!("sh -c 'ulimit -t 1; while :; do :; done' || true; exec {REPLICATE}");
    let run = FinishedRun::run_script(SCENARIO, &start, "max_delay: 100ms");

    let pipeline = &run.assert_passes().result["pipeline"];
    assert!(pipeline["cpu_seconds"].as_f64().unwrap() > 0.6, "{pipeline}");
}

#[test]
fn a_daemon_ends_even_if_the_harness_is_killed() {
    let directory = Folder::new();
    directory.write(
        "driver.yaml",
        "name: daemon\nstart: (setsid sleep 600 & echo $! > new; mv new pids)",
    );
    directory.write("scenario.yaml", SCENARIO);
    let mut command = directory.command(&["run", "scenario.yaml", "--pipeline", "driver.yaml"]);
    let mut harness = command
        .stdout(std::process::Stdio::null())
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    wait_until(|| !read_pids(&directory).is_empty());

    harness.kill().unwrap();
    harness.wait().unwrap();

    wait_until(|| !is_alive(read_pids(&directory)[0]));
}

#[test]
fn a_limit_on_repairs_is_inconclusive_for_a_driver_file() {
    let scenario = format!("{SCENARIO}expect: {{repairs: 0}}\n");
    let run = FinishedRun::run_script(&scenario, &format!("exec {REPLICATE}"), "max_delay: 100ms");
    run.assert_is_inconclusive("threshold", "repairs has a limit of 0, and was not measured");
}
