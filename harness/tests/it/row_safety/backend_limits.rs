//! Values that a Doris back end would reject or change, although their column has the right type.

use super::{CORRECTION_ADVICE, DEAD_LETTER_ADVICE, DEAD_LETTER_FILE, read_dead_letters, start_pipeline};
use crate::fixture::PipelineFixture;
use crate::support::SourceKind;

/// MariaDB's table `t` has `source_column`, and the user's own table in Doris has `doris_column`.
async fn start_with_users_table(name: &str, source_column: &str, doris_column: &str) -> PipelineFixture<'static> {
    let setup = format!("CREATE TABLE t (id INT PRIMARY KEY, {source_column})");
    let mut fixture = PipelineFixture::create(SourceKind::Mariadb, name, &setup).await;
    let design = "UNIQUE KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 1 PROPERTIES ('replication_num' = '1')";
    fixture
        .execute_on_doris(&format!("CREATE TABLE t (id INT, {doris_column}) {design}"))
        .await;
    fixture.configure("", "", "");
    fixture.start(&[]);
    fixture.wait_until_idle().await;
    fixture
}

#[tokio::test]
async fn a_non_finite_float_stops_until_it_is_corrected_or_set_aside() {
    let setup = "CREATE TABLE t (id INT PRIMARY KEY, ratio REAL, total FLOAT8)";
    let mut fixture = start_pipeline(SourceKind::Postgres, "rows_non_finite", setup, "", "").await;
    fixture
        .execute_on_source("INSERT INTO t VALUES (1, 'NaN', 1), (2, 1, '-Infinity'), (3, 3, 3)")
        .await;
    fixture
        .expect_stop(&[
            "column ratio",
            "NaN",
            "Doris 4.0",
            CORRECTION_ADVICE,
            DEAD_LETTER_ADVICE,
        ])
        .await;

    fixture.execute_on_source("UPDATE t SET ratio = 0.5 WHERE id = 1").await;
    fixture.start(&[]);
    fixture
        .expect_stop(&["column total", "-Infinity", DEAD_LETTER_ADVICE])
        .await;

    fixture.configure("", DEAD_LETTER_FILE, "");
    fixture.start(&[]);
    fixture.wait_for_rows("1,0.5,1 3,3,3").await;
    assert!(
        read_dead_letters(&fixture)
            .iter()
            .any(|letter| letter.to_string().contains("-Infinity"))
    );
}

#[tokio::test]
async fn a_delimiter_byte_in_a_composite_key_stops_until_it_is_corrected() {
    let setup = "CREATE TABLE t (a VARCHAR(9), b VARCHAR(9), PRIMARY KEY (a, b))";
    let mut fixture = start_pipeline(SourceKind::Postgres, "rows_key_delimiter", setup, "", "").await;
    fixture
        .execute_on_source(r"INSERT INTO t VALUES ('x', E'y\x02z'), (E'x\x02y', 'z')")
        .await;
    fixture.expect_stop(&["column a", "0x02", CORRECTION_ADVICE]).await;

    fixture.execute_on_source("UPDATE t SET a = 'x-y' WHERE b = 'z'").await;
    fixture.start(&[]);
    fixture.wait_until_exact().await;
}

#[tokio::test]
async fn a_number_that_a_json_column_would_round_stops() {
    let mut fixture = start_with_users_table("rows_json_number", "doc JSON", "doc JSON").await;
    fixture
        .execute_on_source("INSERT INTO t VALUES (1, '[0.30000000000000004]')")
        .await;
    fixture.wait_until_exact().await;

    fixture
        .execute_on_source("INSERT INTO t VALUES (2, '[0.12345678901234567890123]')")
        .await;
    fixture
        .expect_stop(&["column doc", "cannot be stored unchanged", CORRECTION_ADVICE])
        .await;
}

#[tokio::test]
async fn floats_equal_the_sources_after_a_change_to_double() {
    for doris_type in ["FLOAT", "DOUBLE"] {
        let name = format!("rows_widened_{}", doris_type.to_lowercase());
        let mut fixture = start_with_users_table(&name, "v FLOAT", &format!("v {doris_type}")).await;
        fixture
            .execute_on_source("INSERT INTO t VALUES (1, 0.1), (2, 7.038530691851209e-26)")
            .await;
        fixture.wait_until_exact().await;

        fixture.execute_on_source("ALTER TABLE t MODIFY v DOUBLE").await;
        fixture
            .wait_for_rows("1,0.10000000149011612 2,7.038530691851209e-26")
            .await;
    }
}
