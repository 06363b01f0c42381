//! The replicator as the capture stage of `reference+reference`.

mod configuration;

use crate::support::{Folder, QUICK_JVM};

const SCENARIO: &str = "
tables: [{name: orders, preset: orders, rows: 60}, {name: items, preset: narrow, rows: 20}]
setup:
  - sql: |
      CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 10), (2, 20), (3, 30);
      CREATE TABLE skipped (id INT PRIMARY KEY); INSERT INTO skipped VALUES (1);
steps:
  - load: {rate: 20, for: 2s}
  - sql: UPDATE t SET v = 5 WHERE id = 3
";

const CAPTURE_FILE: &str = r"
source: {type: mysql, hostname: db.invalid, username: cdc, tables: 'shop.\.*', tables.exclude: shop.skipped}
sink: {type: kafka, properties.bootstrap.servers: 'kafka.invalid:9092', value.format: canal-json}
route: [{source-table: shop.t, sink-table: ods.renamed}]
";

const APPLY_FILE: &str = r"
source:
  type: kafka
  properties.bootstrap.servers: kafka.invalid:9092
  properties.group.id: loader
  topic-pattern: .*
  value.format: canal-json
sink: {type: doris, fenodes: 'fe.invalid:8030', username: etl}
transform: [{source-table: ods.renamed, projection: '\*, v + 1 AS next', filter: v > 10}]
";

#[test]
fn rows_are_checked_by_the_routes_of_one_stage_and_the_transforms_of_the_other() {
    let directory = Folder::new();
    directory.write("scenario.yaml", SCENARIO);
    directory.write("capture.yaml", CAPTURE_FILE);
    directory.write("apply.yaml", APPLY_FILE);
    let mut command = directory.command(&["run", "scenario.yaml", "--source", "mariadb"]);
    command.args(["--pipeline", "reference+reference"]).envs([QUICK_JVM]);
    command.args(["--config", "apply.yaml", "--config", "capture.yaml"]);

    directory.finish_run(&mut command).exits(0);

    let result = directory.result();
    let run = &result["runs"][0];
    let tables = run["check"]["tables"].as_array().unwrap();
    let names = Vec::from_iter(tables.iter().map(|table| &table["table"]));
    assert_eq!(names, ["bench.items", "bench.orders", "ods.renamed"]);
    assert_eq!(tables[2]["rows"], 1);
    let hops = run["hops"].as_array().unwrap();
    assert_eq!(hops.len(), 2);
    assert!(hops.iter().all(|hop| hop["latency_ms"]["p50"].is_number()), "{hops:?}");
}
