//! A user's own Doris table with a column that holds less than the source's, and that the pipeline may not alter.

use std::time::Instant;

use super::{CORRECTION_ADVICE, DEAD_LETTER_ADVICE, DEAD_LETTER_FILE, read_dead_letters};
use crate::fixture::{POLL_INTERVAL, PipelineFixture, TIMEOUT, format_rows};
use crate::support::SourceKind;

const NO_SCHEMA_CHANGES: &str = "pipeline: {schema.change.behavior: ignore}";
const LOSSY: &str = "cannot be stored unchanged";

/// Each side has a table `t`, keyed by its column `k`.
async fn start_with_columns(name: &str, source_columns: &str, doris_columns: &str) -> PipelineFixture<'static> {
    let setup = format!("CREATE TABLE t ({source_columns}, PRIMARY KEY (k))");
    let mut fixture = PipelineFixture::create(SourceKind::Mariadb, name, &setup).await;
    let design = "UNIQUE KEY(k) DISTRIBUTED BY HASH(k) BUCKETS 1 PROPERTIES ('replication_num' = '1')";
    fixture
        .execute_on_doris(&format!("CREATE TABLE t ({doris_columns}) {design}"))
        .await;
    fixture.configure("", "", NO_SCHEMA_CHANGES);
    fixture.start(&[]);
    fixture.wait_until_idle().await;
    fixture
}

/// `stored_key` and `merging_key` are distinct in the source, and Doris would store both as `expected_key`.
async fn check_keys_stay_apart(name: &str, types: [&str; 2], stored_key: &str, merging_key: &str, expected_key: &str) {
    let [source_columns, doris_columns] = types.map(|key_type| format!("k {key_type}, v INT"));
    let mut fixture = start_with_columns(name, &source_columns, &doris_columns).await;
    fixture
        .execute_on_source(&format!(
            "INSERT INTO t VALUES ('{stored_key}', 1), ('{merging_key}', 2)"
        ))
        .await;
    let message = fixture.expect_stop(&["column k", LOSSY, CORRECTION_ADVICE]).await;
    assert!(!message.contains("change the column"), "{message}");

    // Nor may the delete of the rejected row remove the other.
    fixture.execute_on_source("DELETE FROM t WHERE v = 2").await;
    fixture.start(&[]);
    fixture.wait_for_log("was skipped because of column k").await;
    fixture.wait_until_idle().await;
    fixture.wait_for_rows(&format!("{expected_key},1")).await;
}

#[tokio::test]
async fn keys_that_differ_in_a_fraction_of_a_second_are_not_merged() {
    let second = "2024-01-01 10:00:00";
    check_keys_stay_apart(
        "rows_seconds",
        ["DATETIME(3)", "DATETIME"],
        second,
        "2024-01-01 10:00:00.2",
        second,
    )
    .await;
}

#[tokio::test]
async fn keys_that_differ_in_a_decimal_place_are_not_merged() {
    check_keys_stay_apart("rows_scale", ["DECIMAL(6,3)", "DECIMAL(6,1)"], "1.5", "1.501", "1.5").await;
}

#[tokio::test]
async fn text_keys_that_spell_one_integer_are_not_merged() {
    check_keys_stay_apart("rows_spelling", ["VARCHAR(5)", "INT"], "7", "007", "7").await;
}

#[tokio::test]
async fn text_keys_that_differ_after_a_nul_byte_are_not_merged() {
    check_keys_stay_apart("rows_nul", ["VARCHAR(5)", "CHAR(20)"], "a", "a\\0b", "a").await;
}

#[tokio::test]
async fn a_value_that_would_be_rounded_stops_until_the_column_is_changed() {
    let mut fixture = start_with_columns("rows_rounded", "k INT, v DECIMAL(6,3)", "k INT, v DECIMAL(4,1)").await;
    fixture
        .execute_on_source("INSERT INTO t VALUES (1, 1.5), (2, 1.555)")
        .await;
    fixture
        .expect_stop(&["k=\"2\"", LOSSY, "change the column in Doris to DECIMAL(6,3)"])
        .await;

    alter_doris_column(&mut fixture, "v DECIMAL(6,3)").await;
    fixture.start(&[]);
    fixture.wait_for_rows("1,1.500 2,1.555").await;
}

#[tokio::test]
async fn a_null_for_a_not_null_column_stops_until_it_is_corrected_or_the_column_is_nullable() {
    let mut fixture = start_with_columns("rows_not_null", "k INT, v INT", "k INT, v INT NOT NULL").await;
    fixture.execute_on_source("INSERT INTO t VALUES (1, NULL)").await;
    let message = fixture.expect_stop(&["k=\"1\"", "NOT NULL", CORRECTION_ADVICE]).await;
    assert!(!message.contains("projection"), "{message}");
    fixture
        .execute_on_source("UPDATE t SET v = 1; INSERT INTO t VALUES (2, NULL)")
        .await;
    fixture.start(&[]);
    fixture
        .expect_stop(&["k=\"2\"", "make the column nullable in Doris"])
        .await;

    alter_doris_column(&mut fixture, "v INT NULL").await;
    fixture.start(&[]);
    fixture.wait_for_rows("1,1 2,NULL").await;
}

#[tokio::test]
async fn text_that_is_not_json_can_be_set_aside() {
    let mut fixture = start_with_columns("rows_json", "k INT, v TEXT", "k INT, v JSON").await;
    fixture
        .execute_on_source("INSERT INTO t VALUES (1, '{a'), (2, '[1]')")
        .await;
    fixture.expect_stop(&["k=\"1\"", LOSSY, DEAD_LETTER_ADVICE]).await;

    fixture.configure("", DEAD_LETTER_FILE, NO_SCHEMA_CHANGES);
    fixture.start(&[]);
    fixture.wait_for_rows("2,[1]").await;
    assert_eq!(read_dead_letters(&fixture)[0]["row"]["v"], "{a");
}

#[tokio::test]
async fn a_repair_keeps_the_rows_whose_keys_doris_spells_differently() {
    for (name, source_key, doris_key, key) in [
        ("rows_padded_number", "INT", "DECIMAL(20,2)", "5"),
        ("rows_padded_date", "DATE", "DATETIME", "2024-01-01"),
    ] {
        let mut fixture = start_with_columns(
            name,
            &format!("k {source_key}, v INT"),
            &format!("k {doris_key}, v INT"),
        )
        .await;
        fixture
            .execute_on_source(&format!("INSERT INTO t VALUES ('{key}', 1)"))
            .await;
        fixture.wait_for_query("SELECT v FROM t", "1").await;
        fixture.stop().await;

        fixture
            .execute_on_source("SET sql_log_bin = 0; UPDATE t SET v = 2")
            .await;
        fixture.start(&["--copy-again", &format!("{name}.t")]);
        fixture.wait_for_query("SELECT v FROM t", "2").await;
        fixture.wait_until_idle().await;
        fixture.wait_for_query("SELECT v FROM t", "2").await;
    }
}

/// Waits for the change, which Doris makes in the background.
async fn alter_doris_column(fixture: &mut PipelineFixture<'_>, definition: &str) {
    fixture
        .execute_on_doris(&format!("ALTER TABLE t MODIFY COLUMN {definition}"))
        .await;
    let started = Instant::now();
    loop {
        let jobs = format_rows(fixture.doris.query("SHOW ALTER TABLE COLUMN").await.unwrap());
        if jobs.contains("FINISHED") {
            return;
        }
        assert!(started.elapsed() < TIMEOUT, "{jobs}");
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}
