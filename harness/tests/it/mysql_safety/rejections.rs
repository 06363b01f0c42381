//! Keys and engines that would merge or lose rows.

use super::{KINDS, TABLE_SQL};
use crate::fixture::PipelineFixture;
use crate::support::SourceKind;

const INSTANT_KEY_SQL: &str = "CREATE TABLE t (at TIMESTAMP PRIMARY KEY, v INT)";

fn set_time_zone(pipeline: &PipelineFixture, zone: &str) {
    pipeline.configure("", "", &format!("pipeline:\n  local-time-zone: {zone}"));
}

#[tokio::test]
async fn instant_key_is_rejected_under_daylight_saving_time() {
    let setup_sql =
        format!("{INSTANT_KEY_SQL}; INSERT INTO t VALUES ('2025-10-26 00:30:00', 1), ('2025-10-26 01:30:00', 2)");
    let mut pipeline = PipelineFixture::create(SourceKind::Mariadb, "my_instant_key", &setup_sql).await;
    set_time_zone(&pipeline, "Europe/Berlin");

    assert!(
        pipeline
            .run(&["--plan"])
            .await
            .exits(1)
            .stdout
            .contains("key column `at`")
    );
    pipeline.start(&[]);
    pipeline
        .expect_stop(&["key column `at`", "Europe/Berlin", "set `local-time-zone` to UTC"])
        .await;

    set_time_zone(&pipeline, "UTC");
    pipeline.start(&[]);
    pipeline
        .wait_for_rows("2025-10-26 00:30:00,1 2025-10-26 01:30:00,2")
        .await;
}

#[tokio::test]
async fn instant_key_in_a_repeated_hour_of_the_past_stops() {
    let setup_sql = format!("{INSTANT_KEY_SQL}; INSERT INTO t VALUES ('1991-09-14 16:30:00', 1)");
    let mut pipeline = PipelineFixture::create(SourceKind::Mariadb, "my_past_fold", &setup_sql).await;
    set_time_zone(&pipeline, "Asia/Shanghai");
    pipeline.start(&[]);
    pipeline.wait_for_rows("1991-09-15 01:30:00,1").await;

    pipeline
        .execute_on_source("INSERT INTO t VALUES ('1991-09-14 17:30:00', 2)")
        .await;
    pipeline.expect_stop(&["1991-09-15 01:30:00 (UTC+08)"]).await;
    pipeline.wait_for_rows("1991-09-15 01:30:00,1").await;

    pipeline.start(&["--start-over"]);
    pipeline.expect_stop(&["1991-09-15 01:30:00 (UTC+08)"]).await;
}

#[tokio::test]
async fn key_without_a_unicode_form_of_its_own_stops() {
    for kind in KINDS {
        let setup_sql = "CREATE TABLE t (k VARCHAR(4) COLLATE cp1250_bin PRIMARY KEY, v VARCHAR(4) CHARSET cp1250); \
                         INSERT INTO t VALUES ('?', x'81'), (x'8A', 'a')";
        let mut pipeline = PipelineFixture::create(kind, "my_charset_key", setup_sql).await;
        pipeline.start(&[]);
        pipeline.wait_for_rows("?,? Š,a").await;

        let fragments = [
            "column `k`",
            "two keys could become one",
            "correct it at the source",
            "--start-over",
        ];
        pipeline.execute_on_source("INSERT INTO t VALUES (x'81', 'b')").await;
        pipeline.expect_stop(&fragments).await;
        pipeline.start(&["--start-over"]);
        pipeline.expect_stop(&fragments).await;

        pipeline.execute_on_source("UPDATE t SET k = 'b' WHERE v = 'b'").await;
        pipeline.start(&["--start-over"]);
        pipeline.wait_for_rows("?,? b,b Š,a").await;
    }
}

#[tokio::test]
async fn key_with_ambiguous_labels_is_rejected() {
    let setup_sql = "SET sql_mode = ''; CREATE TABLE t (k ENUM('', 'a') PRIMARY KEY); INSERT INTO t VALUES (0), (1)";
    let mut pipeline = PipelineFixture::create(SourceKind::Mariadb, "my_label_key", setup_sql).await;
    pipeline.start(&[]);
    pipeline.expect_stop(&["key column `k`", "distinct labels"]).await;

    let sql = "ALTER TABLE t MODIFY k ENUM('', 'a', 'blank'); UPDATE t SET k = 'blank' WHERE k = 1; \
               ALTER TABLE t MODIFY k ENUM('a', 'blank')";
    pipeline.execute_on_source(sql).await;
    pipeline.start(&[]);
    pipeline.wait_for_rows(" blank").await;
}

#[tokio::test]
async fn merge_table_is_rejected_and_its_writes_reach_its_members() {
    for kind in KINDS {
        let setup_sql = "CREATE TABLE a (id INT PRIMARY KEY) ENGINE = MyISAM; CREATE TABLE t LIKE a; \
                         CREATE TABLE m (id INT PRIMARY KEY) ENGINE = MERGE UNION = (a, t) INSERT_METHOD = LAST";
        let mut pipeline = PipelineFixture::create(kind, "my_merge", setup_sql).await;
        pipeline.start(&[]);
        pipeline
            .expect_stop(&["my_merge.m", "engine is MERGE", "`tables.exclude`"])
            .await;

        pipeline.configure("tables.exclude: my_merge.m", "", "");
        pipeline.start_until_exact(&[]).await;
        pipeline
            .execute_on_source("INSERT INTO m VALUES (3); INSERT INTO a VALUES (4)")
            .await;
        pipeline.wait_for_rows("3").await;
        pipeline.execute_on_source("TRUNCATE m").await;
        pipeline.wait_for_rows("").await;
        pipeline.wait_until_exact().await;
    }
}

#[tokio::test]
async fn sequence_is_not_taken_for_a_merge_table() {
    let setup_sql = "CREATE TABLE t (id INT PRIMARY KEY) ENGINE = MyISAM; CREATE SEQUENCE s NOCACHE";
    let mut pipeline = PipelineFixture::create(SourceKind::Mariadb, "my_sequence", setup_sql).await;
    pipeline.start_until_exact(&[]).await;
    pipeline
        .execute_on_source("DO NEXTVAL(s); INSERT INTO t VALUES (1)")
        .await;
    pipeline.wait_for_rows("1").await;
    pipeline.wait_until_idle().await;

    assert_eq!(pipeline.fetch_metric("repairs_total").await, 0.0);
}

#[tokio::test]
async fn table_altered_to_blackhole_is_rejected_until_it_is_converted_back() {
    let mut pipeline = PipelineFixture::create(SourceKind::Mysql, "my_blackhole", TABLE_SQL).await;
    pipeline.start_until_exact(&[]).await;

    pipeline
        .execute_on_source("ALTER TABLE t ENGINE = BLACKHOLE; INSERT INTO t VALUES (3, 3)")
        .await;
    pipeline.expect_stop(&["engine is BLACKHOLE", "ENGINE=InnoDB"]).await;

    pipeline
        .execute_on_source("ALTER TABLE t ENGINE = InnoDB; INSERT INTO t VALUES (4, 4)")
        .await;
    pipeline.start(&[]);
    pipeline.wait_for_rows("4,4").await;
}

#[tokio::test]
async fn engine_that_no_statement_names_is_rejected() {
    let mut pipeline = PipelineFixture::create(SourceKind::Mysql, "my_default_engine", TABLE_SQL).await;
    pipeline.start_until_exact(&[]).await;

    let sql = "SET default_storage_engine = BLACKHOLE; CREATE TABLE b (id INT PRIMARY KEY); INSERT INTO b VALUES (1)";
    pipeline.execute_on_source(sql).await;
    pipeline
        .expect_stop(&["my_default_engine.b", "engine is BLACKHOLE"])
        .await;

    pipeline
        .execute_on_source("ALTER TABLE b ENGINE = InnoDB; INSERT INTO b VALUES (2)")
        .await;
    pipeline.start(&[]);
    pipeline.wait_for_query("SELECT * FROM b", "2").await;
}
