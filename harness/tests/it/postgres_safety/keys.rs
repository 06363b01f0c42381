//! No two rows are merged, and no value is altered in silence.

use super::helpers::create_pipeline;
use crate::fixture::PipelineFixture;
use crate::support::SourceKind;

const READINGS: &str = "CREATE TABLE t (at timestamptz(0) PRIMARY KEY, v int)";

fn build_zone_block(zone: &str) -> String {
    format!("pipeline:\n  local-time-zone: {zone}")
}

#[tokio::test]
async fn an_instant_in_a_key_is_rejected_under_a_zone_with_clock_changes() {
    let rows = "INSERT INTO t VALUES ('2025-10-26 00:30+00', 1), ('2025-10-26 01:30+00', 2)";
    let mut pipeline = create_pipeline("pgs_key_zone", &format!("{READINGS}; {rows}")).await;
    pipeline.configure("", "", &build_zone_block("Europe/Berlin"));

    assert!(
        pipeline
            .run(&["--plan"])
            .await
            .exits(1)
            .stdout
            .contains("would merge rows")
    );
    pipeline.start(&[]);
    pipeline
        .expect_stop(&["pgs_key_zone.t", "`at`", "set `local-time-zone` to UTC"])
        .await;

    pipeline.configure("", "", &build_zone_block("UTC"));
    pipeline.start(&[]);
    pipeline
        .wait_for_rows("2025-10-26 00:30:00,1 2025-10-26 01:30:00,2")
        .await;
}

#[tokio::test]
async fn a_key_in_the_second_pass_of_a_past_repeated_hour_does_not_replace_the_first() {
    let setup = format!("{READINGS}; INSERT INTO t VALUES ('1991-09-14 16:30+00', 1)");
    let mut pipeline = create_pipeline("pgs_key_fold", &setup).await;
    pipeline.configure("", "", &build_zone_block("Asia/Shanghai"));
    pipeline.start(&[]);
    pipeline.wait_for_rows("1991-09-15 01:30:00,1").await;

    pipeline
        .execute_on_source("INSERT INTO t VALUES ('1991-09-14 17:30+00', 2)")
        .await;

    pipeline
        .expect_stop(&["pgs_key_fold.t", "1991-09-15 01:30:00 (UTC+08)"])
        .await;
    pipeline.wait_for_rows("1991-09-15 01:30:00,1").await;
}

#[tokio::test]
async fn an_instant_whose_wall_clock_is_past_9999_is_not_stored_as_utc() {
    let setup =
        "CREATE TABLE t (id int PRIMARY KEY, at timestamptz(0)); INSERT INTO t VALUES (1, '9999-12-31 20:00+00')";
    let mut pipeline = create_pipeline("pgs_year_10000", setup).await;
    pipeline.configure("", "", &build_zone_block("Asia/Shanghai"));

    pipeline.start(&[]);
    pipeline
        .expect_stop(&["pgs_year_10000.t", "9999-12-31 20:00:00 UTC"])
        .await;

    pipeline
        .execute_on_source("UPDATE t SET at = '9999-12-31 00:00+00'")
        .await;
    pipeline.start(&[]);
    pipeline.wait_for_rows("1,9999-12-31 08:00:00").await;
}

#[tokio::test]
async fn an_unvalidated_not_null_constraint_makes_no_key() {
    let setup = "CREATE TABLE t (id int UNIQUE, a int); INSERT INTO t VALUES (1, 1), (NULL, 2); \
                 ALTER TABLE t ADD CONSTRAINT required NOT NULL id NOT VALID";
    let mut pipeline = PipelineFixture::create(SourceKind::Postgres18, "pgs_not_valid", setup).await;

    pipeline.start(&[]);
    pipeline
        .expect_stop(&["pgs_not_valid.t", "no primary key", "NOT VALID"])
        .await;

    pipeline
        .execute_on_source("UPDATE t SET id = 2 WHERE id IS NULL; ALTER TABLE t VALIDATE CONSTRAINT required")
        .await;
    pipeline.start(&[]);
    pipeline.wait_for_rows("1,1 2,2").await;
}
