//! A saved state is good only for the settings and the Doris tables that it was made from.

use std::os::unix::fs::PermissionsExt;

use super::{TWO_ROWS, build_create_statement, copy_state_directory, start_with_two_rows};
use crate::fixture::PipelineFixture;
use crate::support::SourceKind::{Mariadb, Postgres};

const SHANGHAI: &str = "pipeline: {local-time-zone: Asia/Shanghai}";

#[tokio::test]
async fn each_snapshot_run_copies_again() {
    for kind in [Mariadb, Postgres] {
        let mut fixture = PipelineFixture::create(kind, "state_snapshot", TWO_ROWS).await;
        fixture.configure("scan.startup.mode: snapshot", "", "");
        fixture.run(&[]).await.exits(0);
        fixture
            .execute_on_source("DELETE FROM t WHERE id = 1; UPDATE t SET v = 21; INSERT INTO t VALUES (3, 30)")
            .await;
        fixture.run(&[]).await.exits(0);
        fixture.wait_for_rows("2,21 3,30").await;

        fixture.configure("scan.startup.mode: snapshot\nhostname: localhost", "", "");
        assert!(fixture.run(&[]).await.exits(1).stderr.contains("another server"));
        fixture.run(&["--start-over"]).await.exits(0);
        fixture.wait_for_rows("2,21 3,30").await;
    }
}

#[tokio::test]
async fn a_new_time_zone_repairs_the_rows_with_instants() {
    for (kind, instant_type) in [(Mariadb, "TIMESTAMP"), (Postgres, "TIMESTAMPTZ(0)")] {
        let setup = format!(
            "CREATE TABLE t (id INT PRIMARY KEY, at {instant_type}); INSERT INTO t VALUES (1, '2026-01-01 12:00:00')"
        );
        let mut fixture = PipelineFixture::create(kind, "state_zone", &setup).await;
        fixture.start(&[]);
        fixture.wait_for_rows("1,2026-01-01 12:00:00").await;
        fixture.stop().await;

        fixture.configure("", "", SHANGHAI);
        fixture.start(&[]);
        fixture.wait_for_rows("1,2026-01-01 20:00:00").await;
    }
}

#[tokio::test]
async fn a_new_time_zone_stops_where_deleted_rows_are_kept() {
    let setup = "CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP); INSERT INTO t VALUES (1, '2026-01-01 12:00:00')";
    let mut fixture = PipelineFixture::create(Mariadb, "state_zone_history", setup).await;
    fixture.configure("", "sink.enable-delete: false", "");
    fixture.start(&[]);
    fixture.wait_for_rows("1,2026-01-01 12:00:00").await;
    fixture.stop().await;
    fixture.configure("", "sink.enable-delete: false", SHANGHAI);
    fixture.start(&[]);
    fixture
        .expect_stop(&["local-time-zone", "--copy-again state_zone_history.t"])
        .await;

    fixture.start(&["--copy-again", "state_zone_history.t"]);
    fixture.wait_for_rows("1,2026-01-01 20:00:00").await;
}

#[tokio::test]
async fn a_new_shard_name_stops_until_the_old_rows_are_removed() {
    let mut fixture = start_with_two_rows(Mariadb, "state_shard", "sink.shard-name: old", "").await;
    fixture.stop().await;
    fixture.configure("", "sink.shard-name: new", "");
    fixture.start(&[]);
    fixture
        .expect_stop(&["`sink.shard-name` was `old`", "--start-over"])
        .await;

    fixture
        .execute_on_doris("DELETE FROM t WHERE _cdc_shard = 'old:state_shard.t'")
        .await;
    fixture.start(&["--start-over"]);
    fixture
        .wait_for_rows("1,new:state_shard.t,10 2,new:state_shard.t,20")
        .await;
}

#[tokio::test]
async fn a_table_that_was_replaced_with_an_unsafe_one_is_a_stop() {
    let replacements = [
        (
            "state_sequence",
            "UNIQUE",
            ", 'function_column.sequence_col' = 'v'",
            "sequence column",
        ),
        ("state_duplicate", "DUPLICATE", "", "UNIQUE KEY"),
    ];
    for (name, model, properties, cause) in replacements {
        let mut fixture = start_with_two_rows(Mariadb, name, "", "").await;
        fixture.stop().await;
        fixture
            .execute_on_doris(&build_create_statement(
                "t2 (id INT NOT NULL, v INT)",
                model,
                properties,
            ))
            .await;
        fixture
            .execute_on_doris("ALTER TABLE t REPLACE WITH TABLE t2 PROPERTIES ('swap' = 'false')")
            .await;
        fixture
            .execute_on_source("UPDATE t SET v = 0 WHERE id = 1; DELETE FROM t WHERE id = 2")
            .await;

        assert!(fixture.run(&["--plan"]).await.exits(1).stdout.contains(cause));
        fixture.start(&[]);
        fixture.expect_stop(&[cause]).await;

        fixture.execute_on_doris("DROP TABLE t").await;
        fixture.start(&[]);
        fixture.wait_for_rows("1,0").await;
    }
}

#[tokio::test]
async fn rows_that_were_changed_by_hand_are_repaired_at_the_next_start() {
    for (name, damage) in [
        ("state_emptied", "TRUNCATE TABLE t"),
        ("state_edited", "DELETE FROM t WHERE id = 1"),
    ] {
        let mut fixture = start_with_two_rows(Mariadb, name, "", "").await;
        fixture.stop().await;
        fixture.execute_on_doris(damage).await;

        fixture.start(&[]);
        fixture.wait_for_rows("1,10 2,20").await;
    }
}

#[tokio::test]
async fn an_older_state_destroys_no_column() {
    let changes = [
        (
            "state_old_rename",
            "ALTER TABLE t RENAME COLUMN a TO a_old; ALTER TABLE t ADD a INT",
            "1,10,100,NULL",
        ),
        (
            "state_old_swap",
            "ALTER TABLE t RENAME COLUMN a TO b, RENAME COLUMN b TO a",
            "1,10,100",
        ),
        (
            "state_old_shift",
            "ALTER TABLE t DROP a; ALTER TABLE t RENAME COLUMN b TO a; ALTER TABLE t ADD b INT",
            "1,100,NULL",
        ),
    ];
    for (name, change, expected) in changes {
        let setup = "CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT); INSERT INTO t VALUES (1, 10, 100)";
        let mut fixture = PipelineFixture::create(Mariadb, name, setup).await;
        let state = fixture.directory.path().join("pipeline.state");
        fixture.start(&[]);
        fixture.wait_for_rows("1,10,100").await;
        fixture.stop().await;
        copy_state_directory(&state, &fixture.directory.path().join("older"));
        fixture.start(&[]);
        fixture.execute_on_source(change).await;
        fixture.wait_for_marker_table("marker_0").await;
        fixture.wait_for_rows(expected).await;
        fixture.stop().await;

        fixture.start(&["--state-dir", "older"]);
        fixture.wait_for_marker_table("marker_1").await;
        fixture.wait_until_exact().await;
    }
}

#[tokio::test]
async fn an_older_state_replays_no_older_row() {
    let mut fixture = start_with_two_rows(Mariadb, "state_old_rows", "", "").await;
    copy_state_directory(
        &fixture.directory.path().join("pipeline.state"),
        &fixture.directory.path().join("older"),
    );
    fixture.execute_on_source("INSERT INTO t VALUES (3, 30)").await;
    fixture.wait_for_rows("1,10 2,20 3,30").await;
    fixture.execute_on_source("DELETE FROM t WHERE id > 1").await;
    fixture.wait_for_rows("1,10").await;
    fixture.stop().await;

    fixture.start(&["--state-dir", "older"]);
    fixture.wait_until_idle().await;
    assert_eq!(fixture.fetch_metric("repairs_total").await, 1.0);
    assert_eq!(fixture.fetch_metric("loaded_rows_total").await, 1.0);
}

#[tokio::test]
async fn a_lost_state_still_follows_a_rename_and_keeps_its_tables() {
    let mut fixture = start_with_two_rows(Mariadb, "state_lost", "", "").await;
    fixture.stop().await;
    fixture
        .execute_on_source("ALTER TABLE t RENAME COLUMN v TO w; DELETE FROM t WHERE id = 1")
        .await;

    fixture.start(&["--state-dir", "new"]);
    fixture.wait_for_rows("2,20").await;
    fixture.execute_on_source("DROP TABLE t").await;
    fixture.wait_for_query("SHOW TABLES", "").await;
}

#[tokio::test]
async fn the_state_and_the_dead_letters_are_private() {
    let setup = "CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'short'), (2, 'far too long')";
    let mut fixture = PipelineFixture::create(Mariadb, "state_private", setup).await;
    fixture.configure("", "sink.dead-letter-file: dead.jsonl\nsink.max-string-bytes: 8", "");
    fixture.start(&[]);
    fixture.wait_for_rows("1,short").await;

    let get_mode = |path| {
        fixture
            .directory
            .path()
            .join(path)
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777
    };
    assert_eq!(
        ["pipeline.state", "pipeline.state/journal", "dead.jsonl"].map(get_mode),
        [0o700, 0o600, 0o600]
    );
}
