//! The advice of the stops that a transform rule can cause.

use super::{CORRECTION_ADVICE, format_transform, start_pipeline};
use crate::fixture::PipelineFixture;
use crate::support::SourceKind;

const NUMBERS: &str = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 10), (2, 20)";
const RULE_ADVICE: &str = "change the transform rule";

#[tokio::test]
async fn a_cast_that_overflows_a_decimal_stops_until_the_type_is_wider() {
    let format_cast = |target| format_transform(&format!("projection: 'id, CAST(v AS {target}) AS v'"));
    let mut fixture = start_pipeline(
        SourceKind::Mariadb,
        "rows_cast",
        NUMBERS,
        "",
        &format_cast("DECIMAL(3)"),
    )
    .await;
    fixture.execute_on_source("UPDATE t SET v = 1000 WHERE id = 2").await;
    fixture.expect_stop(&["too large for its type", RULE_ADVICE]).await;

    fixture.configure("", "", &format_cast("DECIMAL(4)"));
    fixture.start(&[]);
    fixture.wait_for_rows("1,10 2,1000").await;
}

#[tokio::test]
async fn a_null_in_primary_keys_stops_until_it_is_corrected() {
    let rule = format_transform("primary-keys: 'id, v'");
    let mut fixture = start_pipeline(SourceKind::Postgres, "rows_null_key", NUMBERS, "", &rule).await;
    fixture.execute_on_source("UPDATE t SET v = NULL WHERE id = 2").await;
    fixture.expect_stop(&["a key is NULL", CORRECTION_ADVICE]).await;

    fixture.execute_on_source("UPDATE t SET v = 21 WHERE id = 2").await;
    fixture.start(&[]);
    fixture.wait_for_rows("1,10 2,21").await;
}

#[tokio::test]
async fn a_dropped_column_stops_until_the_rule_does_without_it() {
    let rule = format_transform("projection: 'id, v + 1 AS next'");
    let mut fixture = start_pipeline(SourceKind::Mariadb, "rows_rule_column", NUMBERS, "", &rule).await;
    fixture
        .execute_on_source("ALTER TABLE t DROP COLUMN v; INSERT INTO t VALUES (3)")
        .await;
    fixture.expect_stop(&["no column v", RULE_ADVICE]).await;

    fixture.configure("", "", &format_transform("projection: 'id, id + 1 AS next'"));
    fixture.start(&[]);
    fixture.wait_for_rows("1,2 2,3 3,4").await;
}

#[tokio::test]
async fn a_moving_key_under_disjoint_shards_stops_until_the_rule_keeps_the_sources_key() {
    let mut fixture = PipelineFixture::create(SourceKind::Postgres, "rows_disjoint", NUMBERS).await;
    let disjoint = "sink.shards-are-disjoint: true";
    fixture.configure("", disjoint, &format_transform("primary-keys: 'id, v'"));
    fixture.start(&[]);
    fixture.expect_stop(&["sink.shards-are-disjoint", RULE_ADVICE]).await;

    fixture.configure("", disjoint, &format_transform("primary-keys: id"));
    fixture.start(&[]);
    fixture.wait_for_rows("1,10 2,20").await;
}

#[tokio::test]
async fn a_soft_delete_without_the_old_row_stops_until_the_log_has_it() {
    let rule =
        format_transform("projection: 'id, v, __data_event_type__ AS op', converter-after-transform: SOFT_DELETE");
    let mut fixture = start_pipeline(SourceKind::Postgres, "rows_old_row", NUMBERS, "", &rule).await;
    fixture.execute_on_source("DELETE FROM t WHERE id = 1").await;
    fixture
        .expect_stop(&["set REPLICA IDENTITY FULL", "--start-over"])
        .await;

    fixture.execute_on_source("ALTER TABLE t REPLICA IDENTITY FULL").await;
    fixture.start(&["--start-over"]);
    fixture
        .wait_for_query("SELECT * FROM t WHERE op <> '-D'", "2,20,+I")
        .await;
    fixture.execute_on_source("DELETE FROM t WHERE id = 2").await;
    fixture.wait_for_query("SELECT * FROM t WHERE id = 2", "2,20,-D").await;
}
