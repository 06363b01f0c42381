//! Everything that rebinding drops or replaces is listed.

use serde_json::json;

use super::{REFERENCE_ARGUMENTS, SCENARIO, assert_contains, format_pipeline, read_setup, run_dry};
use crate::support::Folder;

const REPLICA_COUNT: &str = "table.create.properties.replication_num";

fn format_production_pipeline() -> String {
    format_pipeline(
        r"tables: 'shop.\.*', password: hunter2, scan.startup.mode: timestamp, scan.startup.timestamp-millis: 1700",
        &format!("{REPLICA_COUNT}: 3, jdbc-url: 'jdbc:mysql://production-fe.invalid:9030?password=hunter3'"),
        "transform: [{source-table: shop.orders, filter: id > 0, description: text}]",
    )
}

#[test]
fn run_saves_each_override_with_its_kind_and_no_password() {
    let directory = Folder::new();
    directory.write("pipeline.yaml", &format_production_pipeline());
    let arguments = [&REFERENCE_ARGUMENTS[..], &["--set", "sink.buffer-flush.interval=100ms"]].concat();

    directory.run(SCENARIO, &arguments).exits(0);

    let setup = read_setup(&directory);
    let overrides = setup["overrides"].as_array().unwrap().iter();
    let overrides: Vec<_> = overrides
        .map(|entry| json!([entry["key"], entry["file_value"], entry["run_value"], entry["kind"]]))
        .collect();
    for expected in [
        json!(["hostname", "production-db.invalid", "127.0.0.1", "binding"]),
        json!(["source.password", "******", "${CDCBENCH_SOURCE_PASSWORD}", "binding"]),
        json!(["scan.startup.mode", "timestamp", "initial", "behavior"]),
        json!(["scan.startup.timestamp-millis", "1700", null, "behavior"]),
        json!([REPLICA_COUNT, "3", "1", "behavior"]),
        json!(["tables (database)", "shop", "bench", "behavior"]),
        json!(["sink.buffer-flush.interval", null, "100ms", "requested"]),
    ] {
        assert!(overrides.contains(&expected), "expected {expected} in {overrides:?}");
    }
    assert_eq!(
        setup["semantics"]["transforms"],
        json!([{"source-table": "shop.orders", "filter": "id > 0"}])
    );
    let result = directory.result().to_string();
    assert_contains(&result, &format!("`{REPLICA_COUNT}: 3` is replaced by `1`"));
    assert!(
        !result.contains("hunter") && !setup.to_string().contains("hunter"),
        "{setup}"
    );
}

#[test]
fn dry_run_shows_each_override() {
    let run = run_dry(&format_production_pipeline(), SCENARIO, &[]);

    for expected in [
        "`scan.startup.mode: timestamp` is replaced by `initial`",
        "`scan.startup.timestamp-millis: 1700` is left out",
        "`table.create.properties.replication_num: 3` is replaced by `1`",
        "`tables (database): shop` is replaced by `bench`",
        "its own servers: hostname, source.username, source.password, fenodes, sink.username, jdbc-url",
    ] {
        assert_contains(&run.exits(0).stderr, expected);
    }
}

#[test]
fn requested_options_are_not_undone() {
    let pipeline = format_production_pipeline();
    let allocation = "table.create.properties.replication_allocation";

    let run = run_dry(
        &pipeline,
        SCENARIO,
        &["--set", &format!("{allocation}=tag.location.default: 1")],
    );
    assert_contains(&run.exits(0).stdout, allocation);
    assert!(!run.stdout.contains(REPLICA_COUNT), "{}", run.stdout);

    let run = run_dry(
        &pipeline,
        SCENARIO,
        &["--set", "table.create.buckets=2", "--set", "cluster.buckets=3"],
    );
    assert_contains(
        &run.exits(2).stderr,
        "`cluster.buckets: 3` contradicts `table.create.buckets`",
    );
}

#[test]
fn publication_that_the_file_relies_on_is_created_for_the_run() {
    let options = r"tables: 'shop.public.\.*', slot.name: orders, debezium.publication.autocreate.mode: disabled";
    let directory = Folder::new();
    directory.write(
        "pipeline.yaml",
        &format_pipeline(options, "", "").replace("mysql", "postgres"),
    );

    directory
        .run(&SCENARIO.replace("mariadb", "postgres"), &REFERENCE_ARGUMENTS)
        .exits(0);

    assert_contains(
        &directory.result().to_string(),
        "autocreate.mode: disabled` is replaced by `filtered`",
    );
}
