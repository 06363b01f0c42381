//! Values that Doris cannot hold or that a transform cannot compute, and each remedy that their stop names.

use cdcbench::engine::Engine;

use super::{
    CORRECTION_ADVICE, DEAD_LETTER_ADVICE, DEAD_LETTER_FILE, LONG_TEXT, LOW_STRING_LIMIT, STRING_LIMIT_ADVICE,
    TEXT_TABLE, format_transform, read_dead_letters, start_pipeline,
};
use crate::fixture::PipelineFixture;
use crate::support::SourceKind;

async fn check_correction_at_source(kind: SourceKind) {
    let setup = if kind.engine() == Engine::Postgres {
        TEXT_TABLE
    } else {
        &TEXT_TABLE.replace("TEXT", "LONGTEXT")
    };
    let mut fixture = start_pipeline(kind, "rows_corrected", setup, "", "").await;
    fixture
        .execute_on_source("INSERT INTO t VALUES (2, REPEAT('b', 1100000))")
        .await;
    fixture.expect_stop(&["column v", "id=\"2\"", CORRECTION_ADVICE]).await;

    // Neither a restart nor another rejected value gets past the row.
    fixture.execute_on_source("UPDATE t SET v = REPEAT('c', 1100000)").await;
    fixture.start(&[]);
    fixture.expect_stop(&["column v", "id=\"2\"", CORRECTION_ADVICE]).await;

    fixture.execute_on_source("DELETE FROM t WHERE id = 1").await;
    fixture.execute_on_source("UPDATE t SET v = 'b'").await;
    fixture.start(&[]);
    fixture.wait_for_rows("2,b").await;
    fixture.wait_for_log("was skipped because of column v").await;
    assert_eq!(fixture.fetch_metric("repairs_total").await, 0.0);
}

#[tokio::test]
async fn a_correction_at_the_source_clears_the_stop_on_mariadb() {
    check_correction_at_source(SourceKind::Mariadb).await;
}

#[tokio::test]
async fn a_correction_at_the_source_clears_the_stop_on_mysql() {
    check_correction_at_source(SourceKind::Mysql).await;
}

#[tokio::test]
async fn a_correction_at_the_source_clears_the_stop_on_postgres() {
    check_correction_at_source(SourceKind::Postgres).await;
}

#[tokio::test]
async fn a_corrected_infinity_or_five_digit_year_clears_the_stop() {
    let setup = "CREATE TABLE t (id INT PRIMARY KEY, d DATE, at TIMESTAMP); INSERT INTO t VALUES (1, NULL, NULL)";
    let mut fixture = start_pipeline(SourceKind::Postgres, "rows_infinity", setup, "", "").await;
    fixture
        .execute_on_source("UPDATE t SET at = 'infinity'; INSERT INTO t VALUES (2, '20245-01-01', NULL)")
        .await;
    let message = fixture.expect_stop(&["column at", "infinity", CORRECTION_ADVICE]).await;
    assert!(
        !message.contains("in Doris") && !message.contains(STRING_LIMIT_ADVICE),
        "{message}"
    );

    fixture
        .execute_on_source("UPDATE t SET at = '2024-01-01 10:00:00' WHERE id = 1")
        .await;
    fixture.start(&[]);
    fixture
        .expect_stop(&["column d", "20245-01-01", CORRECTION_ADVICE])
        .await;

    fixture
        .execute_on_source("UPDATE t SET d = '2024-01-01' WHERE id = 2")
        .await;
    fixture.start(&[]);
    fixture.wait_until_exact().await;
}

#[tokio::test]
async fn a_rejected_key_stops_until_it_is_corrected() {
    let setup = "CREATE TABLE t (d DATE PRIMARY KEY, v INT); SET sql_mode = 'ALLOW_INVALID_DATES'";
    let mut fixture = start_pipeline(SourceKind::Mariadb, "rows_bad_key", setup, "", "").await;
    fixture
        .execute_on_source("INSERT INTO t VALUES ('2024-02-30', 1)")
        .await;
    let message = fixture
        .expect_stop(&["column d", "2024-02-30", CORRECTION_ADVICE])
        .await;
    assert!(!message.contains("projection"), "{message}");

    fixture.execute_on_source("UPDATE t SET d = '2024-02-29'").await;
    fixture.start(&[]);
    fixture.wait_for_rows("2024-02-29,1").await;
}

#[tokio::test]
async fn superseded_versions_are_skipped_through_key_changes_and_deferrable_keys() {
    let setup = "CREATE TABLE t (id INT PRIMARY KEY DEFERRABLE, v TEXT); ALTER TABLE t REPLICA IDENTITY FULL;
                 INSERT INTO t VALUES (1, 'a'), (2, 'b'); CREATE TABLE u (id INT PRIMARY KEY, v TEXT);
                 INSERT INTO u VALUES (1, 'a')";
    let mut fixture = start_pipeline(SourceKind::Postgres, "rows_moved", setup, LOW_STRING_LIMIT, "").await;
    fixture
        .execute_on_source(&format!("UPDATE t SET id = 3 - id, v = REPLACE(v, 'a', '{LONG_TEXT}')"))
        .await;
    fixture.expect_stop(&["column v", "id=\"2\"", CORRECTION_ADVICE]).await;

    fixture
        .execute_on_source(&format!("UPDATE u SET id = 2, v = '{LONG_TEXT}'"))
        .await;
    fixture
        .execute_on_source("UPDATE u SET id = 3, v = 'c'; UPDATE t SET id = 5, v = 'c' WHERE id = 2")
        .await;
    fixture.start(&[]);
    fixture.wait_for_rows("1,b 5,c").await;
    fixture.wait_for_query("SELECT * FROM u", "3,c").await;
}

#[tokio::test]
async fn a_value_in_a_column_that_was_dropped_since_does_not_stop_it() {
    let mut fixture = stop_on_long_text("rows_dropped_column").await;
    fixture.execute_on_source("ALTER TABLE t DROP COLUMN v").await;
    fixture.start(&[]);
    fixture.wait_for_rows("1 2 3").await;
}

/// The rejected row is in the middle of its transaction.
async fn stop_on_long_text(name: &str) -> PipelineFixture<'static> {
    let mut fixture = start_pipeline(SourceKind::Mariadb, name, TEXT_TABLE, LOW_STRING_LIMIT, "").await;
    let writes = format!("BEGIN; UPDATE t SET v = 'b'; INSERT INTO t VALUES (2, '{LONG_TEXT}'), (3, 'c'); COMMIT");
    fixture.execute_on_source(&writes).await;
    let projection_advice = "leave column v out with a transform's `projection`";
    fixture
        .expect_stop(&[STRING_LIMIT_ADVICE, projection_advice, DEAD_LETTER_ADVICE])
        .await;
    fixture
}

#[tokio::test]
async fn a_higher_string_limit_clears_the_stop() {
    let mut fixture = stop_on_long_text("rows_string_limit").await;
    fixture.configure("", "sink.max-string-bytes: 1kb", "");
    fixture.start(&[]);
    fixture.wait_for_rows(&format!("1,b 2,{LONG_TEXT} 3,c")).await;
}

#[tokio::test]
async fn a_projection_without_the_column_clears_the_stop() {
    let mut fixture = stop_on_long_text("rows_projection").await;
    fixture.configure("", LOW_STRING_LIMIT, &format_transform("projection: id"));
    fixture.start(&[]);
    fixture.wait_for_rows("1 2 3").await;
}

#[tokio::test]
async fn a_dead_letter_file_clears_the_stop_with_few_warnings_and_no_values() {
    let mut fixture = stop_on_long_text("rows_dead_letters").await;
    fixture
        .execute_on_source(&format!("INSERT INTO t SELECT seq, '{LONG_TEXT}' FROM seq_100_to_149"))
        .await;
    fixture.execute_on_source("INSERT INTO t VALUES (4, 'd')").await;
    fixture.configure("", &format!("{LOW_STRING_LIMIT}\n{DEAD_LETTER_FILE}"), "");
    fixture.start(&[]);
    fixture.wait_for_rows("1,b 3,c 4,d").await;

    let letters = read_dead_letters(&fixture);
    assert_eq!(letters.len(), 51);
    assert_eq!(letters[0]["row"], serde_json::json!({"id": "2", "v": LONG_TEXT}));
    let log = fixture.read_log();
    assert_eq!(
        log.matches("set aside in the dead-letter file because of column v")
            .count(),
        2,
        "{log}"
    );
    assert!(!log.contains(LONG_TEXT), "{log}");
}

#[tokio::test]
async fn a_wider_column_in_the_users_table_clears_the_stop() {
    let mut fixture = PipelineFixture::create(SourceKind::Mariadb, "rows_widened", TEXT_TABLE).await;
    fixture
        .execute_on_doris(
            "CREATE TABLE t (id INT, v VARCHAR(10)) UNIQUE KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 1 \
             PROPERTIES ('replication_num' = '1')",
        )
        .await;
    fixture.configure("", "", "pipeline:\n  schema.change.behavior: ignore");
    fixture.start(&[]);
    fixture.wait_for_rows("1,a").await;
    fixture
        .execute_on_source(&format!("INSERT INTO t VALUES (2, '{LONG_TEXT}')"))
        .await;
    let message = fixture
        .expect_stop(&["widen the column in Doris to at least VARCHAR(19)"])
        .await;
    assert!(!message.contains(STRING_LIMIT_ADVICE), "{message}");

    fixture
        .execute_on_doris("ALTER TABLE t MODIFY COLUMN v VARCHAR(19)")
        .await;
    fixture.start(&[]);
    fixture.wait_for_rows(&format!("1,a 2,{LONG_TEXT}")).await;
}

#[tokio::test]
async fn a_delete_that_carries_a_rejected_value_reaches_a_table_with_a_sequence_column() {
    let setup =
        "CREATE TABLE t (id INT PRIMARY KEY, version INT, v TEXT); INSERT INTO t VALUES (1, 1, 'a'), (2, 1, 'b')";
    let mut fixture = PipelineFixture::create(SourceKind::Mariadb, "rows_sequence", setup).await;
    fixture
        .execute_on_doris(
            "CREATE TABLE t (id INT, version INT, v STRING) UNIQUE KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 1 \
             PROPERTIES ('replication_num' = '1', 'function_column.sequence_col' = 'version')",
        )
        .await;
    fixture.configure("", &format!("{LOW_STRING_LIMIT}\nsink.allow-sequence-column: true"), "");
    fixture.start(&[]);
    fixture.wait_for_rows("1,1,a 2,1,b").await;
    fixture
        .execute_on_source(&format!("UPDATE t SET version = 2, v = '{LONG_TEXT}' WHERE id = 2"))
        .await;
    fixture.expect_stop(&["column v", CORRECTION_ADVICE]).await;

    fixture.execute_on_source("DELETE FROM t WHERE id = 2").await;
    fixture.start(&[]);
    fixture.wait_for_rows("1,1,a").await;
}

#[tokio::test]
async fn a_transform_fault_is_cleared_by_a_correction_or_by_another_rule() {
    let setup = "CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 1)";
    let rule = format_transform("projection: 'id, n * n AS square'");
    let mut fixture = start_pipeline(SourceKind::Mariadb, "rows_fault", setup, "", &rule).await;
    fixture.execute_on_source("UPDATE t SET n = 100000").await;
    fixture.expect_stop(&["column square", CORRECTION_ADVICE]).await;
    fixture.wait_for_rows("1,1").await;

    fixture.execute_on_source("UPDATE t SET n = 3").await;
    fixture.start(&[]);
    fixture.wait_for_rows("1,9").await;

    fixture.execute_on_source("INSERT INTO t VALUES (2, 100000)").await;
    fixture
        .expect_stop(&["column square", "change the transform rule"])
        .await;
    fixture.configure(
        "",
        "",
        &format_transform("projection: 'id, CAST(n AS BIGINT) * n AS square'"),
    );
    fixture.start(&[]);
    fixture.wait_for_rows("1,9 2,10000000000").await;
}

#[tokio::test]
async fn a_value_that_stops_the_first_copy_is_cleared_by_a_correction() {
    let setup = format!("{TEXT_TABLE}, (2, '{LONG_TEXT}')");
    let mut fixture = PipelineFixture::create(SourceKind::Mariadb, "rows_first_copy", &setup).await;
    fixture.configure("", LOW_STRING_LIMIT, "");
    fixture.start(&[]);
    fixture.expect_stop(&["column v", CORRECTION_ADVICE]).await;

    fixture.execute_on_source("UPDATE t SET v = 'b' WHERE id = 2").await;
    fixture.start(&[]);
    fixture.wait_for_rows("1,a 2,b").await;
}
