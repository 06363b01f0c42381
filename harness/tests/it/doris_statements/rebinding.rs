//! The copy of a user's file that a run executes, and what is rejected before any server starts.

use super::{CATALOG_FILE, JOB_FILE, LOAD_FILE, LOAD_ROUTE, STREAM_JOB_FILE, edit_text};
use crate::support::{Finished, Folder};

const SCENARIO: &str = "source: mysql\ntables: [{name: orders, preset: orders, rows: 10}]\n";
/// A dry run contacts none of these servers.
const ENVIRONMENT: &str = "sources: [{engine: mysql, address: 'source.invalid:3306', user: admin}]
doris:
  frontends: [{query: 'doris.invalid:9030', http: 'doris.invalid:8030'}]
  user: admin
  jdbc_drivers: {mysql: approved-driver.jar}
";

/// `more_lines` follow the scenario's own. An empty `file` gives the default configuration.
fn preview_run(pipeline: &str, file: &str, more_lines: &str, more_arguments: &[&str]) -> Finished {
    let directory = Folder::new();
    directory.write("env.yaml", ENVIRONMENT);
    directory.write(
        "bare.yaml",
        &edit_text(ENVIRONMENT, &[("mysql: approved-driver.jar", "")]),
    );
    let mut arguments = vec!["--dry-run", "--pipeline", pipeline];
    if !file.is_empty() {
        directory.write("statements.sql", file);
        arguments.extend(["--config", "statements.sql"]);
    }
    arguments.extend(more_arguments);
    directory.run(&format!("{SCENARIO}{more_lines}"), &arguments)
}

/// The copy has each of `expected_fragments`, and nothing of the file's own servers.
#[track_caller]
fn assert_rebound(preview: &Finished, expected_fragments: &[&str]) {
    let copy = &preview.exits(0).stdout;
    for fragment in expected_fragments {
        assert!(copy.contains(fragment), "`{fragment}` is not in:\n{copy}");
    }
    for fragment in ["example.", ".example", "example-", "8.4.0", "exports", "reader"] {
        assert!(!copy.contains(fragment), "`{fragment}` is in:\n{copy}");
    }
    assert!(!preview.stderr.contains("example-password"), "{}", preview.stderr);
}

#[track_caller]
fn assert_rejected(preview: &Finished, expected_fragment: &str) {
    assert!(
        preview.exits(2).stderr.contains(expected_fragment),
        "{}",
        preview.stderr
    );
}

#[test]
fn a_catalog_gets_the_runs_source_and_keeps_only_portable_parameters() {
    let file = edit_text(
        CATALOG_FILE,
        &[("convertToNull", "convertToNull&socketFactory=example.Factory")],
    );
    let preview = preview_run("catalog", &file, "", &["--set", "catalog.insert_timeout=60"]);

    assert_rebound(
        &preview,
        &[
            "?zeroDateTimeBehavior=convertToNull'",
            "SET insert_timeout = 60",
            "INSERT OVERWRITE TABLE `cdcbench_run_ods`.`orders`",
            "FROM `cdcbench_run_catalog`.",
        ],
    );
    assert!(preview.stderr.contains("`socketFactory: example.Factory` is left out"));
}

#[test]
fn a_broker_load_gets_the_runs_bucket_and_tables() {
    assert_rebound(
        &preview_run("broker-load", LOAD_FILE, LOAD_ROUTE, &[]),
        &[
            "CREATE TABLE `cdcbench_run_ods`.`orders_staging` LIKE `cdcbench_run_ods`.`orders`",
            "DATA INFILE ('s3://cdcbench/cdcbench_run/",
            "'s3.secret_key' = '******'",
            "'timezone' = 'UTC'",
        ],
    );
}

#[test]
fn a_job_gets_the_runs_source_and_the_environments_driver() {
    let arguments = ["--env", "env.yaml", "--set", "doris-job.max_interval=3"];
    let common_fragments = [
        "CREATE JOB cdcbench_run_job_1",
        "'approved-driver.jar'",
        "'max_interval' = '3'",
    ];
    for (file, target) in [
        ("", "TO DATABASE `cdcbench_run_bench`"),
        (JOB_FILE, "TO DATABASE `cdcbench_run_ods`"),
        (STREAM_JOB_FILE, "INSERT INTO `cdcbench_run_ods`.`orders`"),
    ] {
        let preview = preview_run("doris-job", file, "", &arguments);
        assert_rebound(&preview, &common_fragments);
        assert_rebound(&preview, &[target, "'offset' = 'initial'", "'password' = '******'"]);
    }
}

#[test]
fn a_file_that_cannot_be_confined_or_judged_is_rejected() {
    let source = "FROM shop_mysql.shop.orders";
    for (replacement, reason) in [
        ("FROM shop_mysql.shop.orders, other.orders", "reads one table"),
        ("FROM shop_mysql.shop.orders WHERE id IN (SELECT 1)", "reads one table"),
        ("FROM s3('uri' = 's3://a/b')", "write it as shop_mysql.DATABASE.TABLE"),
        (
            "FROM shop_mysql.shop.orders; DROP DATABASE ods",
            "cannot rebind this DROP",
        ),
        ("FROM shop_mysql.shop.orders WHERE id > 5", "filters rows"),
    ] {
        let file = edit_text(CATALOG_FILE, &[(source, replacement)]);
        assert_rejected(&preview_run("catalog", &file, "", &[]), reason);
    }
    let parquet_file = edit_text(LOAD_FILE, &[("\"json\"", "\"parquet\"")]);
    assert_rejected(&preview_run("broker-load", &parquet_file, LOAD_ROUTE, &[]), "parquet");
    assert_rejected(
        &preview_run("broker-load", LOAD_FILE, "", &[]),
        "from which source table",
    );
}

#[test]
fn what_a_route_cannot_do_is_rejected_with_the_reason() {
    let own_servers = ["--env", "env.yaml"];
    let kill = "steps: [{load: {rate: 10, for: 2s}, during: [{at: 1s, kill: pipeline, restart_after: 1s}]}]";

    assert_rejected(&preview_run("doris-job", "", "", &[]), "needs real Doris 4.1");
    assert_rejected(
        &preview_run("doris-job", "", kill, &own_servers),
        "no process of its own",
    );
    assert_rejected(&preview_run("broker-load", "", "", &own_servers), "name your bucket");
    assert_rejected(
        &preview_run("catalog", "", "", &["--env", "bare.yaml"]),
        "doris.jdbc_drivers.mysql",
    );
    assert_rejected(
        &preview_run("catalog", "", "", &["--set", "catalog.timeout=1"]),
        "insert_timeout",
    );
    assert_rejected(
        &preview_run("broker-load", "", "", &["--set", "broker-load.timeout=1h"]),
        "a positive integer",
    );
}
