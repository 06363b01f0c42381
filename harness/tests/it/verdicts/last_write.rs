//! A run ends on proof that the pipeline has passed its last write.

use super::{get_binary_path, list_reasons, write_replicator_driver};
use crate::support::Folder;

const DRIVER: [&str; 2] = ["--pipeline", "driver.yaml"];
const LOSE_DELETES: &str = r"sed -i '/enable-delete/d; s/^sink:$/&\n  sink.enable-delete: false/' $FILE";
const DELAY_RESTART: &str = "[ -e started ] && sleep 3; touch started";

/// Source and target are equal after the last step, before the pipeline has read it.
const INSERT_AND_DELETE: &str = "source: mariadb
setup: [sql: 'CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 10)']
steps: [pipeline: stop, sql: 'INSERT INTO t VALUES (2, 20); DELETE FROM t WHERE id = 2']
expect: {settle: 10s}";

#[test]
fn delete_that_a_slow_tool_loses_fails_the_run() {
    let directory = Folder::new();
    write_replicator_driver(&directory, &format!("{LOSE_DELETES}; {DELAY_RESTART}"), "");

    directory.run(INSERT_AND_DELETE, &DRIVER).exits(1);

    let check = &directory.result()["runs"][0]["check"];
    assert_eq!([&check["rows"], &check["extra"], &check["missing"]], [1, 1, 0]);
    assert_eq!(check["tables"][0]["examples"][0]["key"], "id=2");
}

#[test]
fn proof_needs_no_deletes_and_adds_no_row_to_the_result() {
    let scenario = "source: [mariadb, postgres]
tables: [{name: orders, preset: orders, rows: 30}]
setup:
  - sql: |
      CREATE TABLE users (name VARCHAR(20) PRIMARY KEY, code SMALLINT NOT NULL UNIQUE, age INT CHECK (age > 17));
      CREATE TABLE visits (day DATE NOT NULL, id BIGINT NOT NULL, note TEXT NOT NULL, PRIMARY KEY (day, id));
steps:
  - sql: INSERT INTO users VALUES ('ada', 1, 36)
  - load: {rate: 10, for: 1s, mix: {insert: 1}}";
    let directory = Folder::new();
    write_replicator_driver(&directory, LOSE_DELETES, "");

    directory.run(scenario, &DRIVER).exits(0);

    for run in directory.result()["runs"].as_array().unwrap() {
        assert_eq!(
            [
                &run["check"]["rows"],
                &run["check"]["extra"],
                &run["throughput"]["rows"]
            ],
            [41, 0, 10]
        );
    }
}

#[test]
fn table_that_takes_no_barrier_needs_a_declared_delay() {
    let scenario = "source: mariadb
setup: [sql: 'CREATE TABLE days (day DATE PRIMARY KEY)']
steps: [sql: \"INSERT INTO days VALUES ('2024-01-01')\"]";
    let directory = Folder::new();

    write_replicator_driver(&directory, "", "");
    directory.run(scenario, &DRIVER).exits(3);
    let reasons = list_reasons(&directory, "unchecked");
    assert!(
        reasons.contains("bench.days") && reasons.contains("add `max_delay`"),
        "{reasons}"
    );

    write_replicator_driver(&directory, "", "max_delay: 1s");
    directory.run(scenario, &DRIVER).exits(0);
}

#[test]
fn tool_that_copies_once_and_exits_owes_no_barrier() {
    let scenario = "source: mariadb
setup: [sql: 'CREATE TABLE t (id INT PRIMARY KEY)']
steps: [pipeline: stop, sql: 'INSERT INTO t VALUES (1), (2)']";
    let directory = Folder::new();
    // The tool outlives its copy, so that the barrier is written while it still runs.
    let driver = format!(
        r"name: batch
start: |
  sed '/scan.startup.mode/d; s/^source:$/&\n  scan.startup.mode: snapshot/' {{{{ pipeline_file }}}} > batch.yaml
  '{}' replicate batch.yaml --state-dir {{{{ state_dir }}}}/own --start-over && sleep 2",
        get_binary_path()
    );
    directory.write("driver.yaml", &driver);

    directory.run(scenario, &DRIVER).exits(0);

    assert_eq!(directory.result()["runs"][0]["check"]["rows"], 2);
}
