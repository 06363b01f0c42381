//! Scripts that name a source database of their own, and the advice for statements that a server denies.

use std::path::Path;

use cdcbench::engine::Engine;
use cdcbench::scenario::Scenario;

use super::grants::create_documented_account;
use super::{TABLES, UserServers, assert_output};
use crate::support::{Folder, SourceKind};

const SCHEMA_SCRIPT: &str = "DROP SCHEMA IF EXISTS shop;
CREATE SCHEMA shop;
USE shop;
CREATE TABLE item (id INT PRIMARY KEY, name VARCHAR(20));
CREATE VIEW item_name AS SELECT name FROM shop.item;
INSERT INTO `shop`.`item` VALUES (1, 'shop.example');
";

fn parse_setup_file(text: &str) -> Vec<String> {
    let scenario = format!("{TABLES}setup: [sql_file: schema.sql]");
    let scenario = Scenario::parse(&scenario, Path::new("test.yaml"), &|_| Ok(text.to_owned())).unwrap();
    let statements = scenario.setup_sql().next().unwrap().statements(Engine::Mysql).unwrap();
    statements.into_iter().map(|statement| statement.sql).collect()
}

#[test]
fn only_the_name_of_a_files_single_database_is_removed() {
    let text = "/* header */ CREATE DATABASE /*!32312 IF NOT EXISTS*/ `shop`; use `shop`; DROP DATABASE other;
        SELECT 'shop.t', workshop.t.id FROM shop.t, workshop.t; SELECT shop.id FROM t AS shop";
    let expected = [
        "DROP DATABASE other",
        "SELECT 'shop.t', workshop.t.id FROM t, workshop.t",
        "SELECT shop.id FROM t AS shop",
    ];
    assert_eq!(parse_setup_file(text), expected);

    assert_eq!(
        parse_setup_file("USE a; SELECT * FROM a.t; USE b"),
        ["USE a", "SELECT * FROM a.t", "USE b"]
    );
}

#[tokio::test]
async fn a_schema_file_loads_into_the_runs_database_and_leaves_its_namesake_intact() {
    let servers = UserServers::start(SourceKind::Mariadb);
    servers
        .execute_on_source("CREATE DATABASE shop; CREATE TABLE shop.existing (id INT PRIMARY KEY)")
        .await;
    servers.write_environment("root", "root", "disposable: true");
    servers.directory.write("schema.sql", SCHEMA_SCRIPT);

    servers.run_scenario("setup: [sql_file: schema.sql]").exits(0);

    let tables = servers.directory.result()["runs"][0]["check"]["tables"].clone();
    let names = Vec::from_iter(
        tables
            .as_array()
            .unwrap()
            .iter()
            .map(|table| table["table"].as_str().unwrap()),
    );
    assert_eq!(names, ["bench.item", "bench.orders"]);
    servers.execute_on_source("SELECT * FROM shop.existing").await;
}

#[test]
fn a_table_outside_the_runs_databases_makes_the_run_inconclusive() {
    let qualified_script = "CREATE SCHEMA shop; CREATE TABLE shop.item (id INT PRIMARY KEY)";
    let cases = [
        (
            "mariadb",
            "setup: [sql: CREATE SCHEMA shop; USE shop]".to_owned(),
            "selects database `shop`",
        ),
        (
            "mariadb",
            format!("steps: [sql: '{qualified_script}']"),
            "table `shop`.`item`",
        ),
        (
            "mysql",
            format!("setup: [sql: '{qualified_script}']"),
            "table `shop`.`item`",
        ),
        (
            "mariadb",
            format!("steps: [load: {{rate: 10, for: 1s, alongside: [{{at: 0s, sql: '{qualified_script}'}}]}}]"),
            "table `shop`.`item`",
        ),
    ];
    for (engine, keys, expected) in cases {
        let run = Folder::new().run(&format!("source: {engine}\n{TABLES}{keys}"), &[]);
        assert_output(&run, 3, &[expected, "outside the run's databases", "`databases`"]);
    }
}

#[tokio::test]
async fn a_denial_mentions_disposable_only_where_it_would_help() {
    let servers = UserServers::start(SourceKind::Mariadb);
    servers
        .execute_on_source("CREATE DATABASE prod; CREATE TABLE prod.t (id INT PRIMARY KEY)")
        .await;
    let assert_safe_advice = |scenario: &str, expected_code: i32, expected_advice: &str| {
        let run = servers.run_scenario(scenario);
        assert_output(&run, expected_code, &[expected_advice]);
        assert!(
            !format!("{}{}", run.stdout, run.stderr).contains("disposable"),
            "{}{}",
            run.stdout,
            run.stderr
        );
    };
    let drop_table = "setup: [sql: DROP TABLE prod.t]";
    let create_trigger = "setup: [sql: CREATE TRIGGER t BEFORE INSERT ON orders FOR EACH ROW SET @fired = 1]";

    assert_output(
        &servers.run_scenario(drop_table),
        3,
        &["`disposable: true`", "your real databases"],
    );
    assert_safe_advice(create_trigger, 3, "`SET GLOBAL log_bin_trust_function_creators = ON`");

    create_documented_account(&servers).await;
    assert_safe_advice(drop_table, 3, "keep its SQL inside them");
    assert_safe_advice("setup: [sql: DROP SCHEMA prod]", 2, "remove the statement");

    servers
        .execute_on_source("SET GLOBAL log_bin_trust_function_creators = ON")
        .await;
    servers.run_scenario(create_trigger).exits(0);

    servers
        .execute_on_source("GRANT CREATE USER, PROCESS, GRANT OPTION ON *.* TO cdcbench")
        .await;
    assert_safe_advice(drop_table, 3, "keep its SQL inside them");
}
