//! Names that a pattern must not skip.

use crate::fixture::{PipelineFixture, run_to_exit};
use crate::support::SourceKind;

async fn check_table_with_newline(kind: SourceKind, name: &str, quote: char) {
    let table = format!("{quote}line\nbreak{quote}");
    let setup = format!(
        "CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1);
         CREATE TABLE {table} (id INT PRIMARY KEY); INSERT INTO {table} VALUES (2)"
    );
    let mut fixture = PipelineFixture::create(kind, name, &setup).await;

    // Doris accepts no such name.
    let snapshot_mode = "scan.startup.mode: snapshot";
    fixture.configure(snapshot_mode, "", "");
    let stopped = fixture.run(&[]).await;
    assert!(stopped.exits(1).stderr.contains("break"), "{}", stopped.stderr);

    let route = format!(r"route: [{{source-table: '{name}.line\.break', sink-table: {name}.line_break}}]");
    fixture.configure("", "", &route);
    fixture.start(&[]);
    fixture.wait_for_query("SELECT * FROM line_break", "2").await;
    fixture.wait_until_exact().await;
    fixture
        .execute_on_source(&format!("INSERT INTO {table} VALUES (3)"))
        .await;
    fixture.wait_for_query("SELECT * FROM line_break", "2 3").await;
    fixture.stop().await;

    fixture.configure("", "", "");
    let verify = run_to_exit(fixture.build_command("verify", &["--recheck", "0s"])).await;
    assert!(verify.exits(1).stdout.contains("break"), "{}", verify.stdout);
}

#[tokio::test]
async fn mariadb_table_with_newline_is_stopped_on_until_it_is_routed() {
    check_table_with_newline(SourceKind::Mariadb, "newline_mariadb", '`').await;
}

#[tokio::test]
async fn postgres_table_with_newline_is_stopped_on_until_it_is_routed() {
    check_table_with_newline(SourceKind::Postgres, "newline_postgres", '"').await;
}

#[tokio::test]
async fn verify_fails_without_table_with_newline() {
    let setup =
        "CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE `a\nb` (id INT PRIMARY KEY); INSERT INTO `a\nb` VALUES (1)";
    let fixture = PipelineFixture::create(SourceKind::Mariadb, "newline_verify", setup).await;
    fixture.configure("tables: newline_verify.t\nscan.startup.mode: snapshot", "", "");
    fixture.run(&[]).await.exits(0);

    fixture.configure("", "", "");
    run_to_exit(fixture.build_command("verify", &["--recheck", "0s"]))
        .await
        .exits(1);
}

#[tokio::test]
async fn entry_that_cannot_match_is_rejected_until_it_is_corrected() {
    let setup = "CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE `v$1` (id INT PRIMARY KEY);
        INSERT INTO t VALUES (1); INSERT INTO `v$1` VALUES (2)";
    let mut fixture = PipelineFixture::create(SourceKind::Mariadb, "dead_entry", setup).await;
    let cases = [
        ("dead_entry.t, dead_entry.v$1", r"write `\$`"),
        ("dead_entry.u|dead_entry.t", "with commas"),
        ("dead_entry.t, dead_entry.u; dead_entry.v", "with commas"),
    ];
    for (tables, advice) in cases {
        fixture.configure(&format!("tables: {tables}\nscan.startup.mode: snapshot"), "", "");
        for subcommand in ["replicate", "verify"] {
            let rejected = run_to_exit(fixture.build_command(subcommand, &[])).await;
            assert!(rejected.exits(2).stderr.contains(advice), "{}", rejected.stderr);
        }
    }

    let route = r"route: [{source-table: 'dead_entry.v\$1', sink-table: dead_entry.v1}]";
    fixture.configure(r"tables: dead_entry.t, dead_entry.v\$1", "", route);
    fixture.start(&[]);
    fixture.wait_for_query("SELECT * FROM v1", "2").await;
    fixture.wait_until_exact().await;
}
