//! How a run judges a batch route. `catalog` stands for all of them, since it needs no tool.

use serde_json::{Value, json};

use crate::support::Folder;

const SHORT_INTERVAL: &str = "catalog.interval=200ms";
const CATALOG: &str = "CREATE CATALOG src PROPERTIES ('type' = 'jdbc', 'user' = 'reader', 'password' = '',
    'jdbc_url' = 'jdbc:mysql://db.invalid:3306/shop', 'driver_url' = 'mysql.jar',
    'driver_class' = 'com.mysql.cj.jdbc.Driver');
    USE ods;";
const SHOP: &str = "
databases: [shop]
setup:
  - sql: >
      CREATE TABLE east (id INT PRIMARY KEY, note VARCHAR(9)); INSERT INTO east VALUES (1, 'a'), (2, 'b');
      CREATE TABLE west (id INT PRIMARY KEY, note VARCHAR(9)); INSERT INTO west VALUES (3, 'c'), (4, 'd');
      CREATE TABLE north (id INT PRIMARY KEY, note VARCHAR(9))
";
const DELETE_STEP: &str = "steps: [sql: DELETE FROM east WHERE id = 1]";
/// Pauses a pass after its first INSERT.
const PAUSE_STEPS: &str = "
steps:
  - pipeline: stop
  - pipeline: start
    during: [{when: before-reply, pause: pipeline, for: 3s}]
";

fn run_catalog(directory: &Folder, scenario: &str, arguments: &[&str], expected_exit_code: i32) -> Value {
    let all_arguments = [&["--pipeline", "catalog", "--set", SHORT_INTERVAL], arguments].concat();
    directory.run(scenario, &all_arguments).exits(expected_exit_code);
    directory.result()["runs"][0].take()
}

fn run_on_shop(steps: &str, setting: &str, expected_exit_code: i32) -> Value {
    let arguments = ["--source", "mariadb", "--set", setting];
    run_catalog(
        &Folder::new(),
        &format!("{SHOP}{steps}"),
        &arguments,
        expected_exit_code,
    )
}

fn run_statements(statements: &str, steps: &str, expected_exit_code: i32) -> Value {
    let directory = Folder::new();
    directory.write("pass.sql", &format!("{CATALOG}\n{statements}"));
    let arguments = ["--source", "mariadb", "--config", "pass.sql"];
    run_catalog(&directory, &format!("{SHOP}{steps}"), &arguments, expected_exit_code)
}

fn list_broken_rules(run: &Value) -> Vec<&str> {
    let reasons = run["reasons"].as_array().unwrap().iter();
    reasons.map(|reason| reason["rule"].as_str().unwrap()).collect()
}

#[test]
fn the_rows_that_a_pass_reads_are_counted_on_every_source() {
    let scenario = "
tables: [{name: orders, preset: orders, rows: 1000}]
steps: [backlog: {rows: 10, mix: {update: 100}}]";
    for source in ["mariadb", "mysql", "postgres"] {
        let arguments = ["--source", source, "--set", "catalog.schema=fixed"];

        let run = run_catalog(&Folder::new(), scenario, &arguments, 0);

        let get_figure = |name: &str| run["passes"][name].as_f64().unwrap();
        // A connection's own queries add a few rows.
        assert!((1000.0..1050.0).contains(&get_figure("source_rows_per_pass")), "{run}");
        assert!(get_figure("source_bytes_per_pass") > 50_000.0, "{run}");
        assert!(get_figure("source_rows_per_change") >= 100.0, "{run}");
    }
}

#[test]
fn a_right_route_passes_with_a_kill_at_each_phase() {
    let scenario = "
tables: [{name: orders, preset: orders, rows: 200}]
during_snapshot: [{when: mid-snapshot, kill: pipeline, restart_after: 100ms}]
steps:
  - load: {rate: 10, for: 2s, mix: {insert: 40, update: 30, delete: 30}}
    during:
      - {when: mid-transaction, kill: pipeline, restart_after: 100ms}
      - {when: before-reply, kill: pipeline, restart_after: 100ms}
  - sql: ALTER TABLE orders ADD COLUMN channel INT DEFAULT 7
    during: [{when: during-ddl, kill: pipeline, restart_after: 100ms}]";

    let run = run_catalog(&Folder::new(), scenario, &["--source", "mariadb"], 0);

    // A pass can end between its trigger and the kill.
    assert!((1..=4).contains(&run["passes"]["killed"].as_u64().unwrap()), "{run}");
    assert_eq!(run["passes"]["incomplete_tables"], json!([]));
}

#[test]
fn a_missed_delete_fails_after_one_pass_and_not_by_a_timeout() {
    let run = run_on_shop(DELETE_STEP, "catalog.refresh=upsert", 1);

    assert_eq!(run["check"]["extra"], 1);
    assert_eq!(list_broken_rules(&run), ["rows"]);
}

#[test]
fn rows_that_return_from_a_swapped_out_table_fail() {
    let statements = "CREATE TABLE IF NOT EXISTS staging LIKE orders;
        INSERT INTO staging SELECT * FROM src.shop.east;
        ALTER TABLE orders REPLACE WITH TABLE staging;";
    let steps = "steps: [pipeline: stop, sql: DELETE FROM east WHERE id = 1]";

    let run = run_statements(statements, steps, 1);

    assert_eq!(run["check"]["extra"], 1);
}

#[test]
fn a_partly_filled_table_fails_the_run() {
    let statements = "INSERT OVERWRITE TABLE orders SELECT * FROM src.shop.east;
        INSERT INTO orders SELECT * FROM src.shop.west;";

    let run = run_statements(statements, PAUSE_STEPS, 1);

    let table = &run["passes"]["incomplete_tables"][0];
    assert_eq!(run["outcome"], "consistent");
    assert_eq!(list_broken_rules(&run), ["anomaly"]);
    assert_eq!([&table["min_rows"], &table["expected_rows"]], [2, 4]);
}

#[test]
fn an_empty_table_that_the_scenario_allows_is_still_reported() {
    let statements = "TRUNCATE TABLE orders;
        INSERT INTO orders SELECT * FROM src.shop.north;
        INSERT INTO orders SELECT * FROM src.shop.east;";

    let run = run_statements(statements, &format!("{PAUSE_STEPS}expect: {{allow: [emptied]}}"), 0);

    assert_eq!(run["passes"]["incomplete_tables"][0]["min_rows"], 0);
    assert!(
        run["notes"].to_string().contains("were not checked: shop.west"),
        "{run}"
    );
    assert!(
        run["notes"]
            .to_string()
            .contains("accepted: readers saw ods.orders empty"),
        "{run}"
    );
}

#[test]
fn passes_that_keep_failing_are_a_stop_with_the_cause() {
    let steps = "
steps: [sql: ALTER TABLE east DROP COLUMN note]
expect: {outcome: stopped, stop_mentions: [note]}";

    let run = run_on_shop(steps, "catalog.schema=fixed", 0);

    assert_eq!(run["outcome"], "stopped");
}

#[test]
fn a_parent_table_gets_no_row_of_a_child_and_every_row_of_a_partition() {
    let scenario = "
setup:
  - sql: >
      CREATE TABLE parent (id INT PRIMARY KEY); CREATE TABLE child (PRIMARY KEY (id)) INHERITS (parent);
      CREATE TABLE whole (id INT PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE part PARTITION OF whole DEFAULT;
      INSERT INTO parent VALUES (1); INSERT INTO child VALUES (2); INSERT INTO whole VALUES (3)
steps: [check]";

    let run = run_catalog(&Folder::new(), scenario, &["--source", "postgres"], 0);

    assert_eq!(run["check"]["rows"], 3);
}
