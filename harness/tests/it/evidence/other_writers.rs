//! The reference replicator is not blamed for what something other than the workload did at the source.

use crate::pipeline_catalog::FinishedRun;

/// `$T` is the table's quoted name, `setup` a list of steps, and `sql` runs between two loads that update every row.
fn run_with_sql(source: &str, table: &str, setup: &str, sql: &str) -> FinishedRun {
    let load = "load: {rate: 40, for: 1s, mix: {update: 100}}";
    let scenario = format!(
        "source: {source}
set: {{sink.buffer-flush.interval: 100ms}}
tables: [{{name: {table}, preset: narrow, rows: 3}}]
setup: [{setup}]
steps:
  - {load}
  - check
  - sql: \"{sql}\"
  - check
  - {load}
"
    );
    FinishedRun::run(&scenario, None)
}

#[track_caller]
fn assert_passes_with_note(run: &FinishedRun, fragment: &str) {
    let notes = run.assert_passes().result["notes"].to_string();
    assert!(notes.contains(fragment), "{notes}");
}

#[test]
fn an_update_of_a_table_with_a_quoted_name_is_observed() {
    let run = run_with_sql("mariadb", "order-items", "", "UPDATE `order-items` SET version = 0");
    assert_passes_with_note(&run, "the workload did not write them all");
}

#[test]
fn an_update_by_a_procedure_is_observed() {
    let mariadb = "{sql: CREATE PROCEDURE reset() UPDATE t SET version = 0}";
    let postgres = "{sql: CREATE PROCEDURE reset() LANGUAGE sql AS 'UPDATE t SET version = 0'}";
    for (source, setup) in [("mariadb", mariadb), ("postgres", postgres)] {
        assert_passes_with_note(
            &run_with_sql(source, "t", setup, "CALL reset()"),
            "the workload did not write them all",
        );
    }
}

#[test]
fn an_update_in_setup_is_observed_though_the_load_overwrites_it() {
    let run = run_with_sql("postgres", "t", "{sql: UPDATE t SET version = 999999}", "SELECT 1");
    assert_passes_with_note(&run, "the workload did not write them all");
}

#[test]
fn a_table_that_is_swapped_for_an_equal_one_may_be_empty_meanwhile() {
    let swap = "CREATE TABLE u LIKE t; INSERT INTO u SELECT * FROM t; RENAME TABLE t TO old, u TO t; DROP TABLE old";
    assert_passes_with_note(&run_with_sql("mysql", "t", "", swap), "may have been replaced: bench.t");
}

#[test]
fn sql_that_leaves_the_generated_columns_alone_leaves_nothing_unchecked() {
    for source in ["mariadb", "mysql", "postgres"] {
        let run = run_with_sql(source, "order-items", "", "SELECT 1");
        let notes = run.assert_passes().result["notes"].to_string();
        assert!(!notes.contains("order-items"), "{source}: {notes}");
    }
}

#[test]
fn a_trigger_may_change_the_version_column_and_another_table() {
    let scenario = "source: mariadb
set: {sink.buffer-flush.interval: 100ms}
tables: [{name: t, rows: 5}, {name: totals, preset: narrow, rows: 5, weight: 0}]
setup:
  - sql: |
      CREATE TABLE t (id INT PRIMARY KEY, revision INT, note VARCHAR(20));
      CREATE TRIGGER bump BEFORE UPDATE ON t FOR EACH ROW SET NEW.revision = OLD.revision + 1;
      CREATE TRIGGER count AFTER UPDATE ON t FOR EACH ROW UPDATE totals SET version = version - 1 WHERE id = 1;
steps:
  - load: {rate: 40, for: 1s, mix: {update: 100}}
";
    FinishedRun::run(scenario, None).assert_passes();
}

#[test]
fn a_cascade_from_the_scenarios_delete_is_observed() {
    let setup = "{sql: 'CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent VALUES (1); \
                 ALTER TABLE t ADD parent_id INT DEFAULT 1 REFERENCES parent ON DELETE CASCADE'}";
    assert_passes_with_note(
        &run_with_sql("postgres", "t", setup, "DELETE FROM parent"),
        "did not write them all",
    );
}

#[test]
fn an_update_alongside_a_load_is_recognized_by_the_rows_that_it_leaves() {
    let scenario = "source: mariadb
set: {sink.buffer-flush.interval: 100ms}
tables: [{name: orders, preset: orders, rows: 200}]
steps:
  - load: {rate: 40, for: 1s, alongside: [{at: 500ms, sql: UPDATE orders SET status = 77}]}
";
    assert_passes_with_note(&FinishedRun::run(scenario, None), "the workload did not write them all");
}
