//! Kafka's faults fire only when they take effect, and its scenarios need a pipeline that has it.

use cdcbench::scenario::library;
use serde_json::Value;

use crate::support::{Folder, QUICK_JVM, finish};

const DEBEZIUM_OPTIONS: [&str; 4] = ["--pipeline", "debezium+reference", "--source", "postgres"];
/// It needs one JVM fewer.
const REFERENCE_OPTIONS: [&str; 4] = ["--pipeline", "reference+reference", "--source", "postgres"];

/// Returns the run, and the rules other than `rate` by which it did not pass.
fn run_scenario(scenario: &str, options: [&str; 4]) -> (Value, Vec<Value>) {
    let directory = Folder::new();
    directory.write("scenario.yaml", scenario);
    let mut command = directory.command(&["run", "scenario.yaml"]);
    let output = finish(command.args(options).envs([QUICK_JVM]));
    println!("{}\n{}", output.stdout, output.stderr);

    let run = directory.result()["runs"][0].take();
    let reasons = run["reasons"].as_array().unwrap();
    let mut failed_rules = Vec::from_iter(reasons.iter().map(|reason| reason["rule"].clone()));
    // On a loaded machine the generator can miss its rate, which is no fault of the pipeline.
    failed_rules.retain(|rule| rule != "rate");
    (run, failed_rules)
}

fn list_fired_flags(run: &Value) -> Vec<bool> {
    let faults = run["faults"].as_array().unwrap();
    faults.iter().map(|fault| fault["fired"] == true).collect()
}

#[test]
fn each_kafka_scenario_is_accepted_with_kafka_and_rejected_without() {
    let directory = Folder::new();
    let mut scenarios = library::all().unwrap();
    scenarios.retain(|scenario| scenario.reference.starts_with("kafka/"));
    assert!(!scenarios.is_empty());

    for scenario in scenarios {
        let create_command = || directory.command(&["run", &scenario.reference, "--dry-run"]);

        finish(create_command().args(["--pipeline", "debezium+reference"])).exits(0);
        let rejection = finish(&mut create_command());
        assert!(rejection.exits(2).stderr.contains("such as `debezium+reference`"));
    }
}

#[test]
fn a_broker_or_link_that_the_run_lacks_is_rejected_with_its_line() {
    for (fault, expected) in [
        ("kill: kafka2", "set `cluster.brokers: 2`"),
        ("reset: kafka2->apply", "unknown link `kafka2->apply`"),
        ("reset: kafka->aply", "the nearest is `kafka->apply`"),
        ("kafka: add-partitions, partitions: 3", "more than `kafka.partitions`"),
        ("kafka: delete-schema-history", "only for MariaDB and MySQL"),
    ] {
        let scenario = format!("steps:\n  - wait: 1s\n    during:\n      - {{{fault}}}");

        let output = Folder::new().run(&scenario, &DEBEZIUM_OPTIONS);

        let message = &output.exits(2).stderr;
        assert!(
            message.contains("scenario.yaml:4: ") && message.contains(expected),
            "{message}"
        );
    }
}

#[test]
fn every_recoverable_kafka_fault_fires_and_the_rows_end_exact() {
    let steps = [
        "{delay: capture->kafka, by: 50ms}, {bandwidth: kafka1->apply, limit: 50kB}",
        "{cut: capture->kafka, after: 200}, {black_hole: kafka->apply}",
        "{kafka: rewind-offsets}",
        "{kafka: rebalance, for: 100ms}",
        "{kafka: poison}",
        "{kafka: add-partitions, partitions: 6}",
        "{kill: kafka1, restart_after: 0s}",
    ];
    let mut scenario = "
set:
  sink.buffer-flush.interval: 100ms
  sink.dead-letter-topic: dead-letters
  debezium.producer.override.metadata.max.age.ms: 100
expect: {dead_letters: 1}
tables: [{name: t, preset: narrow, rows: 100}]
steps:
"
    .to_owned();
    for faults in steps {
        scenario += &format!("  - load: {{rate: 50, for: 1s}}\n    during: [{faults}]\n  - check\n");
    }

    let (run, failed_rules) = run_scenario(&scenario, DEBEZIUM_OPTIONS);

    assert_eq!(failed_rules, [] as [Value; 0]);
    assert_eq!(run["outcome"], "consistent");
    assert_eq!(list_fired_flags(&run), [true; 9]);
}

#[test]
fn a_kafka_fault_that_meets_no_record_does_not_fire() {
    let scenario = "
tables: [{name: t, preset: narrow, rows: 10}]
steps: [{wait: 10ms, during: [{kafka: expire-records}, {kafka: add-partitions, partitions: 6}]}]
";

    let (run, failed_rules) = run_scenario(scenario, REFERENCE_OPTIONS);

    assert_eq!(list_fired_flags(&run), [false; 2]);
    assert_eq!(failed_rules, ["fault_not_fired"; 2]);
}

#[test]
fn expired_records_and_a_poison_message_stop_the_consumer() {
    for scenario in [
        include_str!("../../../scenarios/kafka/retention-passes-consumer.yaml"),
        include_str!("../../../scenarios/kafka/poison-message.yaml"),
    ] {
        let (run, failed_rules) = run_scenario(scenario, REFERENCE_OPTIONS);

        assert_eq!(failed_rules, [] as [Value; 0]);
        assert_eq!(run["outcome"], "stopped");
    }
}
