//! Whole runs of `catalog` and `broker-load`.

use cdcbench::env::s3::S3Client;
use secrecy::ExposeSecret;
use serde_json::Value;

use super::{CATALOG_FILE, LOAD_FILE, LOAD_ROUTE, S3Fixture, edit_text};
use crate::external::kill_a_run;
use crate::isolation::UserServers;
use crate::support::{Folder, SourceKind};

const TABLE: &str = "tables: [{name: orders, preset: orders, rows: 200}]\n";
/// The text has a separator, a quote, a backslash and a newline.
const CHANGES: &str = r#"source: mariadb
steps:
  - sql: DELETE FROM orders WHERE id < 10; UPDATE orders SET note = CONCAT('a,"b\\', CHAR(10), 'c') WHERE id = 20
"#;

/// Returns the first run of the result.
#[track_caller]
fn run_passes(directory: &Folder, pipeline: &str, arguments: &[&str], expected_code: i32) -> Value {
    let interval = format!("{pipeline}.interval=500ms");
    let mut command = directory.command(&["run", "--pipeline", pipeline, "--set", &interval]);
    directory.finish_run(command.args(arguments)).exits(expected_code);
    directory.result()["runs"][0].take()
}

#[track_caller]
fn run_users_file(pipeline: &str, file: &str, scenario_lines: &str, expected_code: i32) -> Value {
    let directory = Folder::new();
    directory.write("statements.sql", file);
    directory.write("scenario.yaml", &format!("{TABLE}{CHANGES}{scenario_lines}"));
    let arguments = ["scenario.yaml", "--config", "statements.sql"];
    run_passes(&directory, pipeline, &arguments, expected_code)
}

#[test]
fn smoke_is_consistent_and_has_no_speed_on_doris_sim() {
    for (pipeline, source) in [("catalog", "mariadb"), ("broker-load", "postgres")] {
        let arguments = ["smoke", "--source", source, "--scale", "0.05"];
        let run = run_passes(&Folder::new(), pipeline, &arguments, 0);
        assert_eq!(run["outcome"], "consistent");
        assert_eq!(run["checks_rows_only"], true);
    }
}

#[test]
fn every_type_arrives() {
    for (pipeline, source) in [("catalog", "postgres"), ("broker-load", "mysql")] {
        let run = run_passes(&Folder::new(), pipeline, &["all-types", "--source", source], 0);
        assert_eq!(run["outcome"], "consistent");
    }
}

#[test]
fn a_users_insert_leaves_deleted_rows_unless_it_overwrites() {
    assert_eq!(run_users_file("catalog", CATALOG_FILE, "", 0)["outcome"], "consistent");

    let appending_file = edit_text(CATALOG_FILE, &[("INSERT OVERWRITE TABLE", "INSERT INTO")]);
    let run = run_users_file("catalog", &appending_file, "", 1);
    assert_eq!(run["outcome"], "diverged");
    assert_eq!(run["check"]["extra"], 9);
}

#[test]
fn a_statement_that_only_real_doris_can_run_is_inconclusive() {
    let file = edit_text(CATALOG_FILE, &[("SELECT id, order_no", "SELECT id, md5(order_no)")]);
    let run = run_users_file("catalog", &file, LOAD_ROUTE, 3);
    assert!(run["reasons"].to_string().contains("needs real Doris"), "{run}");
}

#[test]
fn a_subset_of_the_columns_needs_a_projection() {
    let file = "INSERT OVERWRITE TABLE ods.orders SELECT o.note, o.id FROM source.shop.orders o";
    let run = run_users_file("catalog", file, "", 3);
    assert!(
        run["reasons"].to_string().contains("omits the source's column"),
        "{run}"
    );

    let projection = "pipeline: {transform: [{source-table: shop.orders, projection: 'id, note'}]}";
    assert_eq!(run_users_file("catalog", file, projection, 0)["outcome"], "consistent");

    let renaming_file = edit_text(file, &[("o.note", "o.note AS remark")]);
    let run = run_users_file("catalog", &renaming_file, LOAD_ROUTE, 3);
    assert!(run["reasons"].to_string().contains("add its CREATE TABLE"), "{run}");
}

#[test]
fn the_export_writes_the_csv_that_a_users_load_expects() {
    let properties = r#"create_time) PROPERTIES ("enclose" = "'", "escape" = "\\")"#;
    let format = r#"COLUMNS TERMINATED BY "," FORMAT AS "csv_with_names""#;
    let file = edit_text(
        LOAD_FILE,
        &[(r#"FORMAT AS "json""#, format), ("create_time)", properties)],
    );
    assert_eq!(
        run_users_file("broker-load", &file, LOAD_ROUTE, 0)["outcome"],
        "consistent"
    );
}

async fn count_catalogs(servers: &UserServers) -> usize {
    let mut session = servers.connect_to_doris().await;
    session.query("SHOW CATALOGS").await.unwrap().len()
}

#[tokio::test]
async fn clean_removes_a_killed_runs_catalog_and_objects_and_nothing_else() {
    let servers = UserServers::start(SourceKind::Mariadb);
    let fixture = S3Fixture::start().await;
    let bucket = fixture.get_bucket();
    let more_lines = format!(
        "  jdbc_drivers: {{mysql: driver.jar}}\n\
         s3: {{endpoint: '{}', region: {}, bucket: {}, prefix: tests, access_key: {}, secret_key: {}, path_style: true}}",
        bucket.endpoint,
        bucket.region,
        bucket.name,
        bucket.access_key.expose_secret(),
        bucket.secret_key.expose_secret()
    );
    servers.write_environment("root", "root", &more_lines);
    let scenario = format!("source: mariadb\n{TABLE}steps: [load: {{rate: 10, for: 5m}}]");
    servers.directory.write("long.yaml", &scenario);
    let client = S3Client::new(bucket.clone()).unwrap();
    client.put_object("tests/own.txt", "text".into()).await.unwrap();
    let inventory = servers.take_inventory().await;

    for (pipeline, expected_catalog_count, expected_key_count) in [("catalog", 2, 1), ("broker-load", 1, 2)] {
        // No second pass removes the first one's files.
        let interval = format!("{pipeline}.interval=1h");
        let arguments = ["run", "long.yaml", "--pipeline", pipeline, "--set", &interval];
        kill_a_run(&servers, servers.build_command(&arguments));
        assert_eq!(count_catalogs(&servers).await, expected_catalog_count);
        assert_eq!(client.list_keys().await.unwrap().len(), expected_key_count);

        servers.run_command(&["clean"]).exits(0);
        assert_eq!(count_catalogs(&servers).await, 1);
        assert_eq!(client.list_keys().await.unwrap(), ["tests/own.txt"]);
        assert_eq!(servers.take_inventory().await, inventory);
    }
}
