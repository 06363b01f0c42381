//! What a run did not see has not passed.

use super::{list_reasons, write_replicator_driver};
use crate::support::{Folder, finish};

fn write_broken_driver(directory: &Folder, message: &str) {
    directory.write(
        "driver.yaml",
        &format!("name: broken\nstart: echo 'error - {message}'; exit 1"),
    );
}

fn run_field_scenario(directory: &Folder, name: &str, expected_code: i32) {
    let arguments = ["run", name, "--source", "mariadb", "--pipeline", "driver.yaml"];
    finish(&mut directory.command(&arguments)).exits(expected_code);
}

#[test]
fn tool_that_never_starts_leaves_its_steps_and_faults_unrun() {
    let directory = Folder::new();
    write_broken_driver(&directory, "the config lacks transactions");

    run_field_scenario(&directory, "field/failover-behind", 3);

    assert!(list_reasons(&directory, "step_not_run").starts_with("step 1 (load), step 2 (sql) did not run"));
    assert!(list_reasons(&directory, "fault_not_fired").contains("failover-behind"));
}

#[test]
fn stop_for_another_cause_does_not_match_by_part_of_a_word() {
    let directory = Folder::new();
    write_broken_driver(&directory, "java.util.MissingResourceException for key doris.host");

    run_field_scenario(&directory, "field/keyless-table", 1);

    assert!(list_reasons(&directory, "stop").contains("does not mention \".u\""));
}

#[test]
fn expected_stop_counts_only_after_the_step_that_should_cause_it() {
    let scenario = "source: mariadb
setup: [sql: 'CREATE TABLE t (id INT PRIMARY KEY)']
steps: [pipeline: stop, pipeline: start, wait: 3s, sql: INSERT INTO t VALUES (1)]
expect: {outcome: stopped, stop_at_step: 4, stop_mentions: bad row}";
    let directory = Folder::new();
    let fail_at_restart = "[ -e $FILE.started ] && echo 'error: bad row' && exit 1; touch $FILE.started";
    write_replicator_driver(&directory, fail_at_restart, "");

    directory.run(scenario, &["--pipeline", "driver.yaml"]).exits(3);
    assert!(list_reasons(&directory, "stop").contains("before step 4 (sql)"));

    let at_restart = scenario
        .replace("stop_at_step: 4", "stop_at_step: 2")
        .replace("3s", "1ms");
    directory.run(&at_restart, &["--pipeline", "driver.yaml"]).exits(0);
}

#[test]
fn limits_on_too_few_samples_or_an_unmeasured_figure_are_inconclusive() {
    let scenario = "source: mariadb
tables: [{name: orders, preset: orders, rows: 30}]
steps: [load: {rate: 20, for: 1s, rows_per_txn: 5, mix: {insert: 1}}]
expect: {latency_p99: 10m, repairs: 0}";
    let directory = Folder::new();
    write_replicator_driver(&directory, "", "");

    directory.run(scenario, &["--pipeline", "driver.yaml"]).exits(3);

    let reasons = list_reasons(&directory, "threshold");
    assert!(reasons.contains("only 4 samples"), "{reasons}");
    assert!(
        reasons.contains("repairs has a limit of 0, and was not measured"),
        "{reasons}"
    );
}

#[test]
fn pattern_that_matches_no_table_is_inconclusive() {
    let scenario = r"source: mariadb
databases: [shop]
setup: [sql: 'CREATE TABLE orders (id INT PRIMARY KEY); CREATE TABLE gone (id INT PRIMARY KEY)']
pipeline:
  source: {tables: 'shop.orders, shop.gone, shop.custommers'}
  route: [{source-table: shop.itemms, sink-table: ods.items}]
steps: [sql: DROP TABLE gone]";
    let directory = Folder::new();

    directory.run(scenario, &[]).exits(3);

    let reasons = list_reasons(&directory, "unchecked");
    assert!(
        reasons.contains("`shop.custommers`") && reasons.lines().count() == 1,
        "{reasons}"
    );
    assert!(
        directory.result()["runs"][0]["notes"]
            .to_string()
            .contains("shop.itemms")
    );
}
