//! Real Debezium and real Kafka in front of the replicator.

mod configuration;
mod secured_cluster;
mod users_cluster;

use crate::support::{Folder, QUICK_JVM};

#[track_caller]
fn assert_smoke_is_consistent(source: &str) {
    let directory = Folder::new();
    let mut command = directory.command(&["run", "smoke", "--pipeline", "debezium+reference", "--scale", "0.05"]);
    command.args(["--source", source]).envs([QUICK_JVM]);
    directory.finish_run(&mut command).exits(0);

    let result = directory.result();
    let run = &result["runs"][0];
    assert_eq!(run["outcome"], "consistent");
    assert_eq!(run["pipeline"]["name"], "debezium+reference");
    assert!(run["check"]["rows"].as_u64().unwrap() > 500, "{}", run["check"]);
    let hops = run["hops"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(hops.iter().map(|hop| &hop["name"])),
        ["capture", "apply"]
    );
    assert!(hops.iter().all(|hop| hop["latency_ms"]["p50"].is_number()), "{hops:?}");
    let version = run["environment"]["versions"]["pipeline"].as_str().unwrap();
    assert!(version.contains(".Final on Kafka Connect "), "{version}");
}

#[test]
fn smoke_is_consistent_from_mariadb() {
    assert_smoke_is_consistent("mariadb");
}

#[test]
fn smoke_is_consistent_from_mysql() {
    assert_smoke_is_consistent("mysql");
}

#[test]
fn smoke_is_consistent_from_postgres() {
    assert_smoke_is_consistent("postgres");
}

#[test]
fn a_task_that_a_fault_has_failed_is_restarted_and_its_cause_is_listed() {
    const SCENARIO: &str = "
source: postgres
set: {debezium.errors.max.retries: 0}
setup: [sql: 'CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)']
steps:
  - sql: INSERT INTO t VALUES (2)
  - check
  - {wait: 100ms, during: [reset: source]}
  - sql: INSERT INTO t VALUES (3)
";
    let directory = Folder::new();
    directory.write("scenario.yaml", SCENARIO);
    let mut command = directory.command(&["run", "scenario.yaml", "--pipeline", "debezium+reference"]);

    directory.finish_run(command.envs([QUICK_JVM])).exits(0);

    let run = &directory.result()["runs"][0];
    assert_eq!(run["check"]["rows"], 3);
    let causes = run["pipeline"]["root_causes"].to_string();
    assert!(causes.contains("This connector will be stopped"), "{}", run["pipeline"]);
}

#[test]
fn a_postgres_table_that_is_created_during_the_run_is_captured() {
    const SCENARIO: &str = "
source: postgres
setup: [sql: 'CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)']
steps: [sql: 'DO $$ BEGIN CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1), (2); END $$']
";
    let directory = Folder::new();
    directory.write("scenario.yaml", SCENARIO);
    let mut command = directory.command(&["run", "scenario.yaml", "--pipeline", "debezium+reference"]);

    directory.finish_run(command.envs([QUICK_JVM])).exits(0);

    assert_eq!(directory.result()["runs"][0]["check"]["rows"], 3);
}
