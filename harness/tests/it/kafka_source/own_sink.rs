//! The replicator behind its own Kafka sink, on three partitions.

use cdcbench::engine::Engine;
use secrecy::ExposeSecret;

use crate::support::{Folder, Up, finish};

const SETUP: &str = "source: mariadb
setup:
  - sql: CREATE TABLE t (id INT PRIMARY KEY, v INT, w INT); INSERT INTO t VALUES (1, 10, 100), (2, 20, 200), (3, 30, 300)";

fn assert_scenarios_pass(directory: &Folder, scenarios: &[&str]) {
    let up = Up::get_shared_with_kafka();
    let source = up.server(Engine::Mariadb);
    let frontend = &up.doris().frontends[0];
    let environment = format!(
        "sources: [{{engine: mariadb, address: '{}', user: {}, password: '{}'}}]
doris: {{frontends: [{{query: '{}', http: '{}'}}], user: root}}
kafka: {{brokers: ['{}']}}",
        source.address,
        source.account.user,
        source.account.password.expose_secret(),
        frontend.query,
        frontend.http,
        up.url("kafka"),
    );
    directory.write("env.yaml", &environment);
    let mut command = directory.command(&["run", "--pipeline", "reference+reference", "--source", "mariadb"]);
    command.args(["--env", "env.yaml"]).args(scenarios);
    command.env("XDG_STATE_HOME", directory.path().join("state"));

    finish(&mut command).exits(0);
    assert_eq!(directory.result()["runs"].as_array().unwrap().len(), scenarios.len());
}

fn assert_steps_pass(text: &str) {
    let directory = Folder::new();
    directory.write("scenario.yaml", &format!("{SETUP}\n{text}"));
    assert_scenarios_pass(&directory, &["scenario.yaml"]);
}

#[test]
fn rebuilds_and_cascades_arrive_through_the_topic() {
    assert_scenarios_pass(
        &Folder::new(),
        &["field/rewriting-type-change", "field/foreign-key-cascade"],
    );
}

#[test]
fn a_merged_table_follows_each_shard() {
    assert_scenarios_pass(&Folder::new(), &["field/shard-merge-collision"]);
}

#[test]
fn a_truncate_empties_a_table_that_the_user_made() {
    assert_steps_pass(
        "  - target_sql: >
      CREATE TABLE t (id INT, v INT, w INT) UNIQUE KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 1
      PROPERTIES ('replication_num' = '1')
steps:
  - sql: TRUNCATE TABLE t; INSERT INTO t VALUES (2, 21, 201)",
    );
}

#[test]
fn a_new_default_is_no_stop_beside_a_column_that_doris_keeps() {
    assert_steps_pass(
        "set: {schema.change.behavior: lenient}
steps:
  - sql: ALTER TABLE t DROP w; ALTER TABLE t ADD c INT DEFAULT 7; INSERT INTO t VALUES (4, 40, 8)",
    );
}
