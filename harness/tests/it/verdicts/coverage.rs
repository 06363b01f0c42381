//! A pass covers the rows that the workload wrote.

use super::{list_reasons, write_replicator_driver};
use crate::support::Folder;

const FILTER: &str = "pipeline: {transform: [{source-table: bench.orders, filter: id < 0}]}";

#[test]
fn run_that_compares_no_row_is_inconclusive() {
    let filtered = format!("tables: [{{name: orders, preset: narrow, rows: 5}}]\n{FILTER}");
    for scenario in [&filtered, "setup: [sql: 'CREATE TABLE t (id INT PRIMARY KEY)']"] {
        let directory = Folder::new();

        directory.run(scenario, &["--source", "mariadb"]).exits(3);

        assert!(list_reasons(&directory, "unchecked").starts_with("no rows were compared"));
    }
}

#[test]
fn load_that_a_filter_discards_has_no_throughput() {
    let scenario = format!(
        "source: mariadb
tables: [{{name: orders, preset: narrow, rows: 5}}, {{name: other, preset: narrow, rows: 5, weight: 0}}]
steps: [load: {{rate: 10, for: 1s}}]
{FILTER}"
    );
    let directory = Folder::new();

    directory.run(&scenario, &[]).exits(0);

    let run = &directory.result()["runs"][0];
    assert!(run["throughput"]["rows_per_s"].is_null(), "{}", run["throughput"]);
    assert!(
        run["notes"].to_string().contains("No row of bench.orders was compared"),
        "{}",
        run["notes"]
    );
}

#[test]
fn pipeline_that_deletes_source_rows_is_inconclusive() {
    let scenario = "source: postgres
tables: [{name: orders, preset: narrow, rows: 20}]
steps: [load: {rate: 10, for: 1s, mix: {insert: 1}}]";
    let directory = Folder::new();
    let delete_rows = "psql -h {{ source.host }} -p {{ source.port }} -U {{ source.user }} -d {{ source.database }} \
                       -c 'DELETE FROM orders WHERE id > 10'";
    write_replicator_driver(&directory, delete_rows, "env: {PGPASSWORD: '{{ source.password }}'}");

    directory.run(scenario, &["--pipeline", "driver.yaml"]).exits(3);

    let reasons = list_reasons(&directory, "unchecked");
    assert!(
        reasons.contains("orders: its row count at the source is 10 and should be at least 20"),
        "{reasons}"
    );
}

#[test]
fn cascade_that_the_generator_does_not_know_is_no_other_writer() {
    let scenario = "source: postgres
tables: [{name: parent, preset: narrow, rows: 30}, {name: child, preset: narrow, rows: 30, weight: 0}]
setup: [sql: 'ALTER TABLE child ADD FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE']
steps: [load: {rate: 10, for: 1s, mix: {delete: 1}}]";
    let directory = Folder::new();

    directory.run(scenario, &[]).exits(0);

    assert_eq!(directory.result()["runs"][0]["check"]["rows"], 40);
}

#[test]
fn latency_limit_names_a_table_that_cannot_be_sampled() {
    let scenario = "source: mariadb
setup: [sql: 'CREATE TABLE events (id BIGINT PRIMARY KEY, day DATE)']
tables: [{name: events, rows: 50, mix: {update: 1}}]
steps: [load: {rate: 10, for: 1s}]
expect: {latency_p99: 10m}";
    let directory = Folder::new();

    directory.run(scenario, &[]).exits(3);
    let reasons = list_reasons(&directory, "threshold");
    assert!(
        reasons.contains("10 of them in bench.events") && reasons.contains("add a BIGINT column"),
        "{reasons}"
    );

    directory
        .run(&scenario.replace("day DATE", "day DATE, version BIGINT"), &[])
        .exits(3);
    assert!(list_reasons(&directory, "threshold").contains("was measured on only"));
}
