//! The files and settings of both stages, with no server.

use cdcbench::scenario::library;

use crate::support::{Finished, Folder, finish};

const CAPTURE_FILE: &str = "
source: {type: mysql, hostname: prod-db.example, username: cdc, password: Source-secret-1, tables: shop.orders}
sink:
  type: kafka
  properties.bootstrap.servers: prod-kafka.example:9092
  properties.security.protocol: SASL_PLAINTEXT
  properties.sasl.mechanism: PLAIN
  properties.sasl.username: prod-user
  properties.sasl.password: Producer-secret-1
  properties.transactional.id: prod-capture
  topic: prod-changes
  value.format: canal-json
  sink.topic.partitions: 12
route: [{source-table: shop.orders, sink-table: ods.orders}]
";

fn dry_run(arguments: &str) -> Finished {
    let directory = Folder::new();
    directory.write("capture.yaml", CAPTURE_FILE);
    let mut command = directory.command(&["run", "--source", "mariadb", "--dry-run"]);
    finish(command.args(arguments.split(' ')))
}

/// The capture stage's file and the apply stage's.
#[track_caller]
fn print_copies(arguments: &str) -> [String; 2] {
    let finished = dry_run(&format!("--pipeline reference+reference {arguments}"));
    let (capture, apply) = finished.exits(0).stdout.rsplit_once("--- #").unwrap();
    [capture.to_owned(), apply.to_owned()]
}

#[test]
fn a_file_with_a_kafka_sink_is_rebound_without_its_hosts_or_passwords() {
    let [capture, apply] = print_copies("smoke --config capture.yaml");

    for expected in [
        "kafka.invalid:9092",
        "tables: cdcbench_run_bench.orders",
        "sink-table: cdcbench_run_ods.orders",
        "sink.topic.partitions: 12",
    ] {
        assert!(capture.contains(expected), "no `{expected}` in:\n{capture}");
    }
    assert!(!capture.contains("prod-") && !capture.contains("-secret-"), "{capture}");
    assert!(apply.contains("value.format: canal-json"), "{apply}");
}

#[test]
fn each_setting_reaches_the_stages_that_it_is_for() {
    for (setting, line, expected_presence) in [
        ("scan.incremental.snapshot.chunk.size=7", "chunk.size: 7", [true, false]),
        ("scan.startup.mode=latest-offset", "latest-offset", [true, false]),
        ("partition.strategy=all-to-zero", "all-to-zero", [true, false]),
        ("capture.properties.linger.ms=7", "linger.ms", [true, false]),
        ("capture.sink.buffer-flush.interval=7s", "interval: 7s", [true, false]),
        ("sink.buffer-flush.interval=7s", "interval: 7s", [false, true]),
        ("apply.tables.exclude=bench.t", "bench.t\n", [false, true]),
        ("tables.exclude=bench.t", "bench.t\n", [true, true]),
        ("value.format=canal-json", "canal-json", [true, true]),
    ] {
        let copies = print_copies(&format!("smoke --set {setting}"));

        let presence = copies.each_ref().map(|copy| copy.contains(line));
        assert_eq!(presence, expected_presence, "{setting}: {copies:#?}");
    }
}

#[test]
fn a_scenarios_rules_go_to_the_apply_stage() {
    let [capture, apply] = print_copies("transforms");

    assert!(!capture.contains("transform:"), "{capture}");
    assert!(apply.contains("transform:"), "{apply}");
}

#[test]
fn every_scenario_that_needs_no_other_tool_is_accepted() {
    let mut scenarios = library::all().unwrap();
    scenarios.retain(|scenario| {
        let needs_other_tool = scenario.requires.0.iter().any(|part| part != "kafka");
        !needs_other_tool && !scenario.reference.starts_with("peer/")
    });
    let names = scenarios.iter().map(|scenario| &scenario.reference);

    let directory = Folder::new();
    let mut command = directory.command(&["run", "--pipeline", "reference+reference", "--dry-run"]);
    finish(command.args(names)).exits(0);
}

#[test]
fn a_file_or_setting_that_does_not_fit_its_stage_is_bad_input() {
    for (arguments, expected) in [
        ("reference smoke --config capture.yaml", "configures a capture stage"),
        (
            "reference+reference redeploy --config capture.yaml",
            "both stages have routes",
        ),
        (
            "reference+reference smoke --set sink.topic.partitions=2",
            "set `kafka.partitions`",
        ),
        ("reference+reference smoke --set topic=mine", "cannot be set"),
        (
            "reference+reference smoke --set capture.sink.enable-delete=false",
            "no option of a capture stage",
        ),
    ] {
        let finished = dry_run(&format!("--pipeline {arguments}"));

        let message = &finished.exits(2).stderr;
        assert!(message.contains(expected), "{arguments}: {message}");
    }
}
