//! Dates that no calendar has, and local times that occur twice.

use super::{CORRECTION_ADVICE, format_transform, start_pipeline};
use crate::fixture::{PipelineFixture, run_to_exit};
use crate::support::SourceKind;

const DATE_TABLE: &str =
    "SET sql_mode = 'ALLOW_INVALID_DATES'; CREATE TABLE t (id INT PRIMARY KEY, d DATE, at DATETIME)";

#[tokio::test]
async fn all_zero_dates_become_null_with_one_warning_for_each_column() {
    let setup = format!("{DATE_TABLE}; INSERT INTO t VALUES (1, '0000-00-00', NULL), (2, '0000-00-00', NULL)");
    let mut fixture = start_pipeline(SourceKind::Mariadb, "rows_zero_dates", &setup, "", "").await;
    fixture
        .execute_on_source("INSERT INTO t VALUES (3, '0000-00-00', '0000-00-00 00:00:00')")
        .await;
    fixture.wait_for_rows("1,NULL,NULL 2,NULL,NULL 3,NULL,NULL").await;
    fixture.wait_until_exact().await;

    let log = fixture.read_log();
    let count_warnings = |column| {
        log.matches(&format!("the zero dates of column {column} are stored as NULL"))
            .count()
    };
    assert_eq!(["d", "at"].map(count_warnings), [1, 1], "{log}");
    assert_eq!(fixture.fetch_metric("zero_dates_total").await, 4.0);
}

#[tokio::test]
async fn an_impossible_date_stops_the_copy_and_the_stream_until_it_is_corrected() {
    let setup = format!("{DATE_TABLE}; INSERT INTO t VALUES (1, '1987-06-00', NULL)");
    let mut fixture = PipelineFixture::create(SourceKind::Mariadb, "rows_impossible", &setup).await;
    fixture.start(&[]);
    fixture
        .expect_stop(&["column d", "1987-06-00", CORRECTION_ADVICE])
        .await;
    fixture.execute_on_source("UPDATE t SET d = '1987-06-01'").await;
    fixture.start(&[]);
    fixture.wait_for_rows("1,1987-06-01,NULL").await;

    fixture
        .execute_on_source("UPDATE t SET at = '2024-02-30 10:00:00'")
        .await;
    fixture
        .expect_stop(&["column at", "2024-02-30", CORRECTION_ADVICE])
        .await;
    fixture
        .execute_on_source("UPDATE t SET at = '2024-02-29 10:00:00'")
        .await;
    fixture.start(&[]);
    fixture.wait_for_rows("1,1987-06-01,2024-02-29 10:00:00").await;
}

#[tokio::test]
async fn an_impossible_default_of_an_added_column_is_not_stored_as_null() {
    let setup = "SET sql_mode = 'ALLOW_INVALID_DATES'; CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)";
    let mut fixture = start_pipeline(SourceKind::Mariadb, "rows_date_default", setup, "", "").await;
    fixture
        .execute_on_source("ALTER TABLE t ADD d DATE DEFAULT '2024-02-30'")
        .await;
    fixture
        .expect_stop(&["column d", "2024-02-30", CORRECTION_ADVICE])
        .await;

    fixture.execute_on_source("UPDATE t SET d = '2024-02-29'").await;
    fixture.start(&[]);
    fixture.wait_for_rows("1,2024-02-29").await;
}

#[tokio::test]
async fn a_transform_does_not_read_an_impossible_date_as_null() {
    let rule = format_transform(r#"projection: "id, DATE_FORMAT(d, 'yyyy') AS born_in""#);
    let mut fixture = start_pipeline(SourceKind::Mariadb, "rows_date_rule", DATE_TABLE, "", &rule).await;
    fixture
        .execute_on_source("INSERT INTO t (id, d) VALUES (1, '0000-00-00'), (2, '1987-06-00')")
        .await;
    fixture
        .expect_stop(&["column born_in", "1987-06-00", CORRECTION_ADVICE])
        .await;

    fixture
        .execute_on_source("UPDATE t SET d = '1987-06-01' WHERE id = 2")
        .await;
    fixture.start(&[]);
    fixture.wait_for_rows("1,NULL 2,1987").await;
}

#[tokio::test]
async fn verify_fails_a_null_for_an_impossible_date_unless_that_loss_is_allowed() {
    let setup = format!("{DATE_TABLE}; INSERT INTO t VALUES (1, NULL, NULL)");
    let mut fixture = start_pipeline(SourceKind::Mariadb, "rows_date_verify", &setup, "", "").await;
    fixture.wait_for_rows("1,NULL,NULL").await;
    fixture.stop().await;
    fixture.execute_on_source("UPDATE t SET d = '2024-02-30'").await;

    let strict = run_to_exit(fixture.build_command("verify", &["--recheck", "0s"])).await;
    assert!(strict.exits(1).stdout.contains("impossible-date"), "{}", strict.stdout);
    run_to_exit(fixture.build_command("verify", &["--recheck", "0s", "--allow", "impossible-date"]))
        .await
        .exits(0);
}

#[tokio::test]
async fn verify_matches_a_key_in_a_repeated_hour_with_its_first_instant_only() {
    let setup = "CREATE TABLE t (at TIMESTAMPTZ(0) PRIMARY KEY); INSERT INTO t VALUES ('1991-09-14 16:30+00')";
    let zone = "pipeline: {local-time-zone: Asia/Shanghai}";
    let mut fixture = start_pipeline(SourceKind::Postgres, "rows_repeated_hour", setup, "", zone).await;
    fixture.wait_for_rows("1991-09-15 01:30:00").await;
    fixture.stop().await;
    run_to_exit(fixture.build_command("verify", &["--recheck", "0s"]))
        .await
        .exits(0);

    fixture
        .execute_on_source("INSERT INTO t VALUES ('1991-09-14 17:30+00')")
        .await;
    run_to_exit(fixture.build_command("verify", &["--recheck", "0s"]))
        .await
        .exits(1);
}
