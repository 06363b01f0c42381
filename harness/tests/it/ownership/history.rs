//! Rows and columns that the pipeline file asks to keep after the source has deleted them.

use super::{EVOLVE, LENIENT, copy_state_directory, start_with_two_rows};
use crate::fixture::PipelineFixture;
use crate::support::SourceKind::{Mariadb, Postgres};

const NO_DELETES: &str = "sink.enable-delete: false";
const SOFT_DELETE: &str = r#"transform: [{source-table: '\.*.t', converter-after-transform: SOFT_DELETE,
    projection: "id, v, __data_event_type__ = '-D' AS gone"}]"#;
const KEPT_ROWS: &str = "SELECT id, v FROM t";

/// Row 1 is deleted at the source, and kept in Doris.
async fn start_with_deleted_row(name: &str, sink: &str, blocks: &str) -> PipelineFixture<'static> {
    let mut fixture = start_with_two_rows(Mariadb, name, sink, blocks).await;
    fixture
        .execute_on_source("DELETE FROM t WHERE id = 1; UPDATE t SET v = 21 WHERE id = 2")
        .await;
    fixture.wait_for_query(KEPT_ROWS, "1,10 2,21").await;
    fixture
}

#[tokio::test]
async fn a_rebuild_stops_before_it_loses_deleted_rows() {
    for (name, sink, blocks) in [
        ("history_rebuild", NO_DELETES, ""),
        ("history_soft_rebuild", "", SOFT_DELETE),
    ] {
        let mut fixture = start_with_deleted_row(name, sink, blocks).await;
        fixture.execute_on_source("ALTER TABLE t MODIFY id BIGINT").await;
        fixture.expect_stop(&["asked to keep", "rename the Doris table"]).await;

        fixture.execute_on_doris("ALTER TABLE t RENAME t_history").await;
        fixture.start(&[]);
        fixture.wait_for_query(KEPT_ROWS, "2,21").await;
        fixture.wait_for_query("SELECT id, v FROM t_history", "1,10 2,21").await;
    }
}

#[tokio::test]
async fn deleted_rows_survive_a_drop_and_a_rename() {
    let configurations = [("kept", NO_DELETES, EVOLVE), ("soft", "", SOFT_DELETE)];
    for (name, sink, blocks) in configurations {
        for (action, statement) in [("drop", "DROP TABLE t"), ("rename", "RENAME TABLE t TO u")] {
            let mut fixture = start_with_deleted_row(&format!("history_{name}_{action}"), sink, blocks).await;
            fixture.execute_on_source(statement).await;
            fixture.wait_for_marker_table("marker").await;

            fixture.wait_for_query(KEPT_ROWS, "1,10 2,21").await;
        }
    }
}

#[tokio::test]
async fn a_truncate_removes_nothing_when_deletes_are_off() {
    let mut fixture = start_with_deleted_row("history_truncate", NO_DELETES, EVOLVE).await;
    fixture
        .execute_on_source("TRUNCATE t; INSERT INTO t VALUES (3, 30)")
        .await;

    fixture.wait_for_rows("1,10 2,21 3,30").await;
}

#[tokio::test]
async fn a_truncate_under_soft_deletes_stops_until_it_is_excluded() {
    let mut fixture = start_with_deleted_row("history_soft_truncate", "", SOFT_DELETE).await;
    fixture
        .execute_on_source("TRUNCATE t; INSERT INTO t VALUES (3, 30)")
        .await;
    fixture.expect_stop(&["truncated", "truncate.table"]).await;

    fixture.configure("", "exclude.schema.changes: [truncate.table]", SOFT_DELETE);
    fixture.start(&[]);
    fixture.wait_for_rows("1,10,1 2,21,0 3,30,0").await;
}

#[tokio::test]
async fn rows_that_lenient_keeps_survive_repairs_restarts_and_a_lost_state() {
    let removals = [
        ("truncate", "TRUNCATE t"),
        ("drop", "DROP TABLE t; CREATE TABLE t (id INT PRIMARY KEY, v INT)"),
    ];
    for (action, statement) in removals {
        for kind in [Mariadb, Postgres] {
            let mut fixture = start_with_two_rows(kind, &format!("history_lenient_{action}"), "", LENIENT).await;
            fixture
                .execute_on_source(&format!("{statement}; INSERT INTO t VALUES (3, 30)"))
                .await;
            fixture.wait_for_rows("1,10 2,20 3,30").await;
            fixture.wait_until_idle().await;

            for (index, arguments) in [&["--copy-again", "t"][..], &["--state-dir", "new", "--start-over"]]
                .iter()
                .enumerate()
            {
                fixture.stop().await;
                fixture.start(arguments);
                fixture.wait_for_marker_table(&format!("marker_{index}")).await;
                fixture.wait_for_rows("1,10 2,20 3,30").await;
            }
        }
    }
}

#[tokio::test]
async fn kept_rows_stop_a_repair_after_the_file_has_changed_to_evolve() {
    let mut fixture = start_with_two_rows(Mariadb, "history_file_changed", "", LENIENT).await;
    fixture
        .execute_on_source("TRUNCATE t; INSERT INTO t VALUES (3, 30)")
        .await;
    fixture.wait_for_rows("1,10 2,20 3,30").await;
    fixture.stop().await;
    fixture.configure("", "", EVOLVE);
    fixture.start(&[]);
    fixture.cause_repair("c").await;
    fixture
        .expect_stop(&["has 2 rows that the source lacks", "history"])
        .await;

    fixture.configure("", "exclude.schema.changes: [truncate.table]", EVOLVE);
    fixture.start(&[]);
    fixture.wait_for_marker_table("marker").await;
    fixture.wait_for_rows("1,10,NULL 2,20,NULL 3,30,103").await;
}

#[tokio::test]
async fn a_repair_stops_before_it_erases_a_column_that_lenient_keeps() {
    for (name, repairing_change) in [("history_column", "c"), ("history_column_readded", "v")] {
        let mut fixture = start_with_two_rows(Mariadb, name, "", LENIENT).await;
        fixture.execute_on_source("ALTER TABLE t DROP v").await;
        fixture.wait_for_marker_table("marker").await;
        fixture.cause_repair(repairing_change).await;
        fixture.expect_stop(&["column v", "drop the column in Doris"]).await;
        fixture.wait_for_rows("1,10 2,20").await;

        fixture.execute_on_doris("ALTER TABLE t DROP COLUMN v").await;
        fixture.start(&[]);
        fixture.wait_for_rows("1,101 2,102").await;
    }
}

#[tokio::test]
async fn turning_deletes_back_on_stops_until_the_kept_rows_may_go() {
    let mut fixture = start_with_deleted_row("history_deletes_on", NO_DELETES, "").await;
    fixture.stop().await;
    fixture.configure("", "", "");
    fixture.start(&[]);
    fixture
        .expect_stop(&["has 1 rows that the source lacks", "--copy-again history_deletes_on.t"])
        .await;
    fixture.wait_for_rows("1,10 2,21").await;

    fixture.start(&["--copy-again", "history_deletes_on.t"]);
    fixture.wait_for_rows("2,21").await;
    fixture.wait_until_idle().await;
    fixture.execute_on_source("DROP TABLE t").await;
    fixture.wait_for_query("SHOW TABLES", "").await;
}

#[tokio::test]
async fn a_cascade_does_not_erase_rows_that_soft_deletes_would_keep() {
    let setup = "CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent VALUES (10), (20); \
                 CREATE TABLE t (id INT PRIMARY KEY, v INT, FOREIGN KEY (v) REFERENCES parent (id) ON DELETE CASCADE); \
                 INSERT INTO t VALUES (1, 10), (2, 20)";
    let mut fixture = PipelineFixture::create(Mariadb, "history_cascade", setup).await;
    fixture.configure("", "", SOFT_DELETE);
    fixture.start(&[]);
    fixture.wait_for_rows("1,10,0 2,20,0").await;
    fixture.execute_on_source("DELETE FROM parent WHERE id = 10").await;

    fixture.expect_stop(&["has 1 rows that the source lacks"]).await;
    fixture.wait_for_rows("1,10,0 2,20,0").await;
}

#[tokio::test]
async fn deleted_rows_keep_the_values_of_a_dropped_column() {
    let mut fixture = start_with_deleted_row("history_dropped_column", NO_DELETES, EVOLVE).await;
    fixture.execute_on_source("ALTER TABLE t DROP v").await;
    fixture.wait_for_marker_table("marker").await;
    fixture.wait_for_rows("1,10 2,21").await;

    fixture.execute_on_source("ALTER TABLE t ADD v INT").await;
    fixture.wait_for_rows("1,10 2,NULL").await;
}

#[tokio::test]
async fn a_rollback_of_the_state_and_the_file_keeps_the_history() {
    let mut fixture = start_with_two_rows(Mariadb, "history_rollback", "", "").await;
    fixture.stop().await;
    copy_state_directory(
        &fixture.directory.path().join("pipeline.state"),
        &fixture.directory.path().join("older"),
    );
    fixture.configure("", NO_DELETES, "");
    fixture.start(&[]);
    fixture
        .execute_on_source("DELETE FROM t WHERE id = 1; UPDATE t SET v = 21")
        .await;
    fixture.wait_for_rows("1,10 2,21").await;
    fixture.stop().await;

    fixture.configure("", "", "");
    fixture.start(&["--state-dir", "older"]);
    fixture
        .expect_stop(&["has 1 rows that the source lacks", "history"])
        .await;
    fixture.wait_for_rows("1,10 2,21").await;
}

#[tokio::test]
async fn a_truncate_that_a_repair_stands_in_for_is_kept_under_lenient() {
    let mut fixture = start_with_two_rows(Postgres, "history_hidden_truncate", "", LENIENT).await;
    fixture
        .execute_on_source("TRUNCATE t; ALTER TABLE t ALTER v TYPE BIGINT; INSERT INTO t VALUES (3, 30)")
        .await;
    fixture.wait_for_marker_table("marker").await;

    fixture.wait_for_rows("1,10 2,20 3,30").await;
}

#[tokio::test]
async fn a_truncate_that_was_never_seen_stops_a_repair_under_lenient() {
    let remedies = [
        (
            "history_unseen_kept",
            "exclude.schema.changes: [truncate.table, drop.table]",
            &[][..],
            "1,10 2,20 3,30",
        ),
        ("history_unseen_deleted", "", &["--copy-again", "t"], "3,30"),
    ];
    for (name, sink, arguments, expected) in remedies {
        let mut fixture = start_with_two_rows(Mariadb, name, "", LENIENT).await;
        fixture.stop().await;
        fixture
            .execute_on_source("TRUNCATE t; INSERT INTO t VALUES (3, 30)")
            .await;
        std::fs::remove_dir_all(fixture.directory.path().join("pipeline.state")).unwrap();
        fixture.start(&[]);
        fixture
            .expect_stop(&["may have been truncated", "--copy-again", "truncate.table"])
            .await;

        fixture.configure("", sink, LENIENT);
        fixture.start(arguments);
        fixture.wait_for_marker_table("marker").await;
        fixture.wait_for_rows(expected).await;
    }
}
