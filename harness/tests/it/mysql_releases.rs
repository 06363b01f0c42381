//! The oldest and the newest MySQL, each with what sets it apart. `ci/sources` runs whole scenarios on every release.

use std::process::Command;

use cdcbench::engine::Engine;

use crate::fixture::{PipelineFixture, run_to_exit};
use crate::support::{BINARY, Up};

/// `name` is that of `ci/setup --sources`.
fn start_release(name: &str) -> Up {
    let home = cdcbench::env::installed_home(name).expect("`ci/setup --tests` installs it");
    Up::with(
        Command::new(BINARY)
            .args(["up", "--source", "mysql"])
            .env("CDCBENCH_MYSQL_HOME", home),
    )
}

/// Runs `doctor`, and `profile` while `write_sql` is repeated.
async fn assert_doctor_and_profile_pass(pipeline: &mut PipelineFixture<'_>, write_sql: &str) {
    run_to_exit(pipeline.build_command("doctor", &[])).await.exits(0);
    let command = pipeline.build_command("profile", &["--for", "500ms", "--out", "profile.yaml"]);
    let profile = tokio::spawn(run_to_exit(command));
    while !profile.is_finished() {
        pipeline.execute_on_source(write_sql).await;
    }
    // A loaded machine may write nothing during so short a watch.
    let profile = profile.await.unwrap();
    assert!(
        profile.code == Some(0) || profile.stderr.contains("nothing was written"),
        "{}",
        profile.stderr
    );
}

#[tokio::test]
async fn mysql_5_7_is_replicated_with_json_as_it_prints_it() {
    const DOCUMENT: &str = "JSON_ARRAY(1e0, CAST('ab' AS BINARY))";
    const PRINTED: &str = r#"[1, "base64:type253:YWI="]"#;
    let up = start_release("mysql-5.7");
    let setup_sql = format!("CREATE TABLE t (id INT PRIMARY KEY, doc JSON); INSERT INTO t VALUES (1, {DOCUMENT})");
    let mut pipeline = PipelineFixture::create_on(&up, Engine::Mysql, "oldest", &setup_sql).await;
    pipeline.start(&[]);
    pipeline.wait_for_rows(&format!("1,{PRINTED}")).await;

    pipeline
        .execute_on_source(&format!("INSERT INTO t VALUES (2, {DOCUMENT})"))
        .await;
    pipeline.wait_for_rows(&format!("1,{PRINTED} 2,{PRINTED}")).await;

    // In 5.7 a bare TIMESTAMP is NOT NULL, and the old rows get the current time.
    pipeline
        .execute_on_source("ALTER TABLE t ADD changed TIMESTAMP, ADD n INT DEFAULT 0; UPDATE t SET n = 1 LIMIT 1")
        .await;
    pipeline.wait_until_exact().await;
    pipeline.stop().await;
    assert_doctor_and_profile_pass(&mut pipeline, "UPDATE t SET n = n + 1").await;

    // The server would read `\d` as the letter d.
    pipeline.configure(
        "",
        "",
        r"transform: [{source-table: oldest.t, filter: CAST(id AS VARCHAR) LIKE '\d'}]",
    );
    let verify = run_to_exit(pipeline.build_command("verify", &["--recheck", "0s"])).await;
    assert!(
        verify.exits(3).stdout.contains("regular expressions of MySQL 8"),
        "{}",
        verify.stdout
    );
}

#[tokio::test]
async fn mysql_9_is_replicated_with_vectors_and_inline_foreign_keys() {
    let up = start_release("mysql-9");
    let setup_sql = "CREATE TABLE t (id INT PRIMARY KEY, v VECTOR(2), n INT DEFAULT 0); \
                     INSERT INTO t (id, v) VALUES (1, STRING_TO_VECTOR('[1, 2.5]'))";
    let mut pipeline = PipelineFixture::create_on(&up, Engine::Mysql, "newest", setup_sql).await;
    pipeline.start(&[]);
    pipeline.wait_for_rows("1,AACAPwAAIEA=,0").await;

    let changes_sql = "ALTER TABLE t ADD w VECTOR; INSERT INTO t (id, v, w) SELECT 2, v, v FROM t; \
                       CREATE TABLE child (id INT PRIMARY KEY, parent INT); INSERT INTO child VALUES (1, 1), (2, 2)";
    pipeline.execute_on_source(changes_sql).await;
    pipeline.wait_until_exact().await;
    let cascade_sql = "ALTER TABLE child ADD owner INT REFERENCES t (id) ON DELETE CASCADE; \
                       UPDATE child SET owner = parent; DELETE FROM t WHERE id = 1";
    pipeline.execute_on_source(cascade_sql).await;
    pipeline.wait_for_query("SELECT * FROM child", "2,2,2").await;
    pipeline.wait_until_exact().await;
    pipeline.wait_until_idle().await;
    assert_eq!(
        pipeline.fetch_metric("repairs_total").await,
        0.0,
        "{}",
        pipeline.read_log()
    );
    pipeline.stop().await;
    assert_doctor_and_profile_pass(&mut pipeline, "UPDATE t SET n = n + 1").await;
}
