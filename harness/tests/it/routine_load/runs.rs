use serde_json::Value;

use crate::support::{Folder, QUICK_JVM, finish};

/// Returns the run, and the rules other than `rate` by which it did not pass.
fn run_scenario(arguments: &str) -> (Value, Vec<Value>) {
    let directory = Folder::new();
    let mut command = directory.command(&["run"]);
    let output = finish(command.args(arguments.split_whitespace()).envs([QUICK_JVM]));
    println!("{}\n{}", output.stdout, output.stderr);

    let run = directory.result()["runs"][0].take();
    let reasons = run["reasons"].as_array().unwrap();
    let mut failed_rules = Vec::from_iter(reasons.iter().map(|reason| reason["rule"].clone()));
    // On a loaded machine the generator can miss its rate, which is no fault of the pipeline.
    failed_rules.retain(|rule| rule != "rate");
    (run, failed_rules)
}

#[test]
fn smoke_is_consistent_behind_debezium_and_has_no_speed_figures() {
    let (run, failed_rules) =
        run_scenario("smoke --pipeline debezium+routine-load --source postgres --scale 0.1 --set load.for=2s");

    assert_eq!((&run["outcome"], failed_rules), (&"consistent".into(), Vec::new()));
    assert_eq!(run["checks_rows_only"], true);
    assert!(run["writes"]["deletes"].as_u64() > Some(0));
    assert!(run["latency_ms"]["p50"].is_null() && run["throughput"]["rows_per_s"].is_null());
}

#[test]
fn each_offset_is_loaded_once_while_the_master_and_each_backend_die() {
    let (run, failed_rules) =
        run_scenario("routes/routine-load-failover --pipeline reference+routine-load --source postgres");

    assert_eq!((&run["outcome"], failed_rules), (&"consistent".into(), Vec::new()));
}

#[test]
fn replaying_the_log_into_an_empty_table_loses_the_unchanged_rows() {
    let (run, _) = run_scenario("routes/rollback-by-replay --source mariadb");

    let keys = run["check"]["tables"][0]["examples"].as_array().unwrap();
    assert_eq!(run["outcome"], "diverged");
    assert!(keys.iter().any(|row| row["key"] == "id=1" && row["kind"] == "missing"));
}
