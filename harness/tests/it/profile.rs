//! `profile` watches a database, and its scenario gives a pipeline file the verdict that the database would.

mod access;
mod activity;
mod alternate_keys;
mod schemas;
mod shards;

use std::fs::File;
use std::time::Instant;

use cdcbench::engine::Engine;
use nix::sys::signal::Signal;
use serde_json::Value;

use crate::fixture::{POLL_INTERVAL, PipelineFixture, TIMEOUT, run_to_exit};
use crate::support::{Finished, signal};

const SCENARIO_FILE: &str = "prod.yaml";

/// Profiles `source`, a URL or `pipeline.yaml`, for just as long as the `transactions` take.
async fn run_profile(fixture: &mut PipelineFixture<'_>, source: &str, transactions: &[String]) -> Finished {
    publish_counters(fixture).await;
    let log_path = fixture.directory.path().join("profile.log");
    let read_log = || std::fs::read_to_string(&log_path).unwrap();
    let mut command = fixture
        .directory
        .command(&["profile", source, "--for", "10m", "--out", SCENARIO_FILE]);
    let log = File::create(&log_path).unwrap();
    let mut process = command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();

    let started = Instant::now();
    while !read_log().contains("Watching") && process.try_wait().unwrap().is_none() {
        assert!(started.elapsed() < TIMEOUT, "the watch did not start:\n{}", read_log());
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    if process.try_wait().unwrap().is_none() {
        for transaction in transactions {
            fixture.execute_on_source(transaction).await;
        }
        publish_counters(fixture).await;
        signal(&process, Signal::SIGINT);
    }
    let status = tokio::task::spawn_blocking(move || process.wait().unwrap())
        .await
        .unwrap();
    Finished {
        code: status.code(),
        stdout: String::new(),
        stderr: read_log(),
    }
}

/// A PostgreSQL backend otherwise holds its counters back for up to ten seconds.
async fn publish_counters(fixture: &mut PipelineFixture<'_>) {
    if fixture.engine == Engine::Postgres {
        fixture.execute_on_source("SELECT pg_stat_force_next_flush()").await;
    }
}

fn read_scenario_text(fixture: &PipelineFixture<'_>) -> String {
    std::fs::read_to_string(fixture.directory.path().join(SCENARIO_FILE)).unwrap()
}

fn read_scenario(fixture: &PipelineFixture<'_>) -> Value {
    cdcbench::input::parse_yaml(&read_scenario_text(fixture), SCENARIO_FILE).unwrap()
}

fn find_table<'a>(scenario: &'a Value, name: &str) -> &'a Value {
    scenario["tables"]
        .as_array()
        .unwrap()
        .iter()
        .find(|table| table["name"] == name)
        .unwrap()
}

/// Runs the profile's scenario with `pipeline.yaml` under a short load. Rows may stay unequal for `settle_timeout`.
async fn run_scenario(fixture: &PipelineFixture<'_>, settle_timeout: &str) -> Finished {
    let text = format!(
        "{}\nexpect: {{settle: {settle_timeout}}}\n",
        read_scenario_text(fixture)
    );
    fixture.directory.write("short.yaml", &text);
    let mut command = fixture
        .directory
        .command(&["run", "short.yaml", "--config", "pipeline.yaml"]);
    command.args([
        "--pipeline",
        "reference",
        "--set",
        "load.for=2s",
        "--set",
        "load.rate=30",
    ]);
    command.args(["--set", "load.rows_per_txn=1"]);
    run_to_exit(command).await
}

#[track_caller]
fn assert_mentions(finished: &Finished, fragments: &[&str]) {
    let output = format!("{}{}", finished.stdout, finished.stderr);
    for fragment in fragments {
        assert!(output.contains(fragment), "expected `{fragment}` in:\n{output}");
    }
}
