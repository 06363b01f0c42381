//! `--pipeline CAPTURE+APPLY` and its files, with no server.

use crate::support::{Finished, Folder, finish};

const CONNECTOR: &str = r"
connector.class=io.debezium.connector.mariadb.MariaDbConnector
database.hostname=prod-db.example
database.password=Connector-secret-1
schema.history.internal.kafka.bootstrap.servers=prod-kafka.example:9092
topic.prefix=prod
topic.creation.default.partitions=12
table.include.list=shop\\.orders
";

const PIPELINE: &str = "
source:
  type: kafka
  properties.bootstrap.servers: prod-kafka.example:9092
  properties.group.id: prod-group
  properties.security.protocol: SASL_PLAINTEXT
  properties.sasl.mechanism: PLAIN
  properties.sasl.username: prod-user
  properties.sasl.password: Consumer-secret-1
  topic: prod.shop.orders
  value.format: debezium-json
  tables: shop.orders
  schema.columns.shop.orders: id BIGINT PRIMARY KEY
sink: {type: doris, fenodes: 'prod-fe.example:8030', username: etl, password: Doris-secret-1}
route: [{source-table: shop.orders, sink-table: ods.orders}]
";

const DRIVER: &str =
    "{name: mine, format: canal-json, settings: {batch: 1}, start: 'run {{ kafka.bootstrap_servers }}'}";

fn dry_run(arguments: &str) -> Finished {
    let directory = Folder::new();
    directory.write("connector.properties", CONNECTOR);
    directory.write("pipeline.yaml", PIPELINE);
    directory.write("a+b.yaml", DRIVER);
    directory.write("mine.yaml", DRIVER);
    let mut command = directory.command(&["run", "smoke", "--source", "mariadb", "--dry-run"]);
    finish(command.args(arguments.split(' ')))
}

#[test]
fn dry_run_prints_each_stages_file_without_its_hosts_or_passwords() {
    let finished = dry_run("--pipeline debezium+reference --config pipeline.yaml --config connector.properties");
    let Finished { stdout, stderr, .. } = finished.exits(0);

    for expected in [
        r#""table.include.list": "cdcbench_run_bench\\.orders""#,
        r#""topic.creation.default.partitions": "12""#,
        "kafka.invalid:9092",
        "schema.columns.cdcbench_run_bench.orders:",
        "sink-table: cdcbench_run_ods.orders",
    ] {
        assert!(stdout.contains(expected), "no `{expected}` in:\n{stdout}");
    }
    assert!(!stdout.contains("prod-") && !stdout.contains("prod."), "{stdout}");
    assert!(!format!("{stdout}{stderr}").contains("-secret-"), "{stdout}{stderr}");
    for key in ["debezium.database.hostname", "properties.bootstrap.servers"] {
        assert!(stderr.contains(key), "no `{key}` in:\n{stderr}");
    }
}

#[test]
fn each_setting_reaches_its_own_stage() {
    let settings = "--set debezium.max.batch.size=77 --set kafka.partitions=6 --set sink.buffer-flush.interval=7s";
    let finished = dry_run(&format!("--pipeline debezium+reference {settings}"));
    let (capture, apply) = finished.exits(0).stdout.rsplit_once("--- #").unwrap();

    assert!(capture.contains(r#""max.batch.size": "77""#), "{capture}");
    assert!(
        capture.contains(r#""topic.creation.default.partitions": "6""#),
        "{capture}"
    );
    assert!(apply.contains("sink.buffer-flush.interval: 7s"), "{apply}");
    assert!(!apply.contains("max.batch.size"), "{apply}");
}

#[test]
fn a_driver_file_can_be_either_stage() {
    let as_capture = dry_run("--pipeline mine.yaml+reference --set mine.batch=2");
    assert!(as_capture.exits(0).stdout.contains("value.format: canal-json"));
    dry_run("--pipeline debezium+mine.yaml --set driver.batch=2").exits(0);
}

#[test]
fn a_pipeline_that_cannot_be_built_is_bad_input() {
    for (arguments, expected) in [
        ("debezium", "two stages such as `debezium+reference`"),
        ("debezium+flink-cdc", "`flink-cdc` cannot be the apply stage"),
        ("debezum+reference", "the nearest is `debezium`"),
        ("debezium+", "unknown apply stage"),
        ("a+b.yaml", "unknown name `kafka.bootstrap_servers`"),
        ("reference --config pipeline.yaml", "configures an apply stage"),
        (
            "reference --config pipeline.yaml --config pipeline.yaml",
            "give --config once",
        ),
        ("debezium+reference --set kafka.partitions=0", "a number from 1"),
        (
            "debezium+reference --config connector.properties --config connector.properties",
            "at most once for each stage",
        ),
    ] {
        let finished = dry_run(&format!("--pipeline {arguments}"));
        assert!(
            finished.exits(2).stderr.contains(expected),
            "{arguments}: {}",
            finished.stderr
        );
    }
}
