//! What a scenario's SQL and the pipeline can write.

use std::path::Path;

use cdcbench::scenario::Scenario;

use super::{TABLES, UserServers, assert_output, create_doris_table};
use crate::support::{Folder, SourceKind};

const DENIAL_CAUSE: &str = "can write only the run's own databases";

#[tokio::test]
async fn source_sql_cannot_write_another_database() {
    for kind in [SourceKind::Mariadb, SourceKind::Mysql] {
        let servers = UserServers::start(kind);
        servers
            .execute_on_source("CREATE DATABASE prod; CREATE TABLE prod.t (id INT PRIMARY KEY)")
            .await;
        let scenarios: &[&str] = match kind {
            SourceKind::Mysql => &["setup: [sql: DROP TABLE prod.t]"],
            _ => &[
                "steps: [sql: DROP TABLE prod.t]",
                "steps: [load: {rate: 10, for: 1s, alongside: [{at: 0s, sql: DROP TABLE prod.t}]}]",
                "setup: [sql: SET GLOBAL log_bin_compress = ON]",
            ],
        };
        for scenario in scenarios {
            assert_output(
                &servers.run_scenario(scenario),
                3,
                &["denied", DENIAL_CAUSE, "`disposable: true`"],
            );
        }
        servers.execute_on_source("SELECT * FROM prod.t").await;
    }
}

#[tokio::test]
async fn postgres_sql_has_no_administrator_rights_unless_the_server_is_disposable() {
    let servers = UserServers::start(SourceKind::Postgres);
    servers.execute_on_source("CREATE ROLE app").await;
    let count_roles = "SELECT count(*) FROM pg_roles WHERE rolname = 'app'";
    let scenario = r#"setup: [sql: "RESET ROLE; DO $$ BEGIN EXECUTE 'DROP ' || 'ROLE app'; END $$"]"#;

    assert_output(&servers.run_scenario(scenario), 3, &["permission denied", DENIAL_CAUSE]);
    assert_eq!(servers.connect_to_source().await.value(count_roles).await.unwrap(), "1");

    servers.write_environment("postgres", "root", "disposable: true");
    servers.run_scenario(scenario).exits(0);
    assert_eq!(servers.connect_to_source().await.value(count_roles).await.unwrap(), "0");
}

#[tokio::test]
async fn target_sql_stays_in_the_run_and_queries_only_read() {
    let servers = UserServers::start(SourceKind::Mariadb);
    let mut doris = servers.connect_to_doris().await;
    create_doris_table(&mut doris, "prod").await;

    assert_output(
        &servers.run_scenario("setup: [target_sql: DROP DATABASE prod]"),
        3,
        &["denied", DENIAL_CAUSE],
    );
    for table in ["prod.orders", "orders"] {
        let scenario = format!("queries: [TRUNCATE TABLE {table}]\nsteps: [load: {{rate: 10, for: 5m}}]");
        assert_output(&servers.run_scenario(&scenario), 3, &["`queries` can only read"]);
    }

    assert_eq!(doris.value("SELECT COUNT(*) FROM prod.orders").await.unwrap(), "1");
}

#[tokio::test]
async fn a_driver_cannot_write_the_users_tables_and_is_told_the_real_table_name() {
    const DRIVER: &str = r#"name: unprefixed
max_delay: 100ms
start: |
  run_sql() {
    MYSQL_PWD=$CDCBENCH_DORIS_PASSWORD mariadb --no-defaults --protocol=tcp -h {{ doris.query_host }} \
      -P {{ doris.query_port }} -u {{ doris.user }} -e "$1"
  }
  run_sql 'CREATE DATABASE '{{ prefix }}scratch
  run_sql 'TRUNCATE TABLE sales.orders' 2> attempt.tmp || true
  mv attempt.tmp attempt.log
  exec sleep 600
ready: test -e attempt.log
"#;
    let servers = UserServers::start(SourceKind::Postgres);
    let mut doris = servers.connect_to_doris().await;
    create_doris_table(&mut doris, "sales").await;
    servers.directory.write("driver.yaml", DRIVER);
    servers.directory.write(
        "scenario.yaml",
        &format!("databases: [sales]\n{TABLES}expect: {{settle: 1s}}"),
    );

    let run = servers.run_command(&["run", "scenario.yaml", "--pipeline", "driver.yaml"]);

    assert_eq!(doris.value("SELECT COUNT(*) FROM sales.orders").await.unwrap(), "1");
    assert!(
        std::fs::read_to_string(servers.directory.path().join("attempt.log"))
            .unwrap()
            .contains("Access denied")
    );
    assert_output(
        &run,
        1,
        &["table cdcbench_", "_sales.orders", "is missing from the target"],
    );
}

#[test]
fn the_pipeline_is_granted_databases_that_appear_during_the_run() {
    let scenario = format!(
        "source: postgres
{TABLES}pipeline:
  route: [{{source-table: public.audit, sink-table: archive.audit}}]
steps:
  - sql: |
      BEGIN;
      CREATE SCHEMA Tenant;
      CREATE TABLE Tenant.t (id INT PRIMARY KEY);
      INSERT INTO Tenant.t VALUES (1);
      CREATE TABLE audit (id INT PRIMARY KEY);
      INSERT INTO audit VALUES (1);
      COMMIT;"
    );
    let directory = Folder::new();

    directory.run(&scenario, &[]).exits(0);

    let tables = directory.result()["runs"][0]["check"]["tables"].clone();
    let names = Vec::from_iter(
        tables
            .as_array()
            .unwrap()
            .iter()
            .map(|table| table["table"].as_str().unwrap()),
    );
    assert_eq!(names, ["archive.audit", "bench.orders", "tenant.t"]);
}

#[test]
fn target_sql_is_split_by_the_rules_of_doris() {
    let parse = |step: &str| {
        let text = format!("source: postgres\n{TABLES}steps:\n  - {step}");
        Scenario::parse(&text, Path::new("test.yaml"), &cdcbench::input::read_text).map(drop)
    };

    parse("target_sql: SELECT `it's` FROM t").unwrap();
    assert!(
        parse("target_sql: SELECT `open FROM t")
            .unwrap_err()
            .0
            .contains("never closed")
    );
}
