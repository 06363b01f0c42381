//! Text that the server cannot convert to UTF-8.

use cdcbench::engine::Engine;

use super::helpers::{connect_to_source, create_pipeline, start_and_catch_up};
use crate::fixture::PipelineFixture;

/// The statements are ASCII, so they mean the same in every encoding.
const TABLES: &str = "CREATE TABLE t (id int PRIMARY KEY, v text); CREATE TABLE words (word text PRIMARY KEY)";

async fn create_with_encoding(name: &str, encoding: &str) -> PipelineFixture<'static> {
    let mut pipeline = create_pipeline(name, "").await;
    let mut admin = pipeline.up.server(Engine::Postgres).connect(None).await.unwrap();
    admin
        .execute(&format!("DROP DATABASE {name} WITH (FORCE)"))
        .await
        .unwrap();
    admin
        .execute(&format!(
            "CREATE DATABASE {name} TEMPLATE template0 LOCALE 'C' ENCODING '{encoding}'"
        ))
        .await
        .unwrap();
    pipeline.source = connect_to_source(&pipeline).await;
    pipeline
        .execute_on_source(&format!("CREATE SCHEMA {name}; {TABLES}"))
        .await;
    pipeline
}

/// `valid` spells `café` in the encoding, and `invalid` has no UTF-8 form.
async fn follow_both_remedies(name: &str, encoding: &str, valid: &str, invalid: &str) {
    let mut pipeline = create_with_encoding(name, encoding).await;
    let expected_stop = [
        &format!("table {name}.{name}.t:") as &str,
        "correct the value",
        "`tables.exclude`",
    ];
    start_and_catch_up(&mut pipeline, &[]).await;

    let writes = format!("INSERT INTO t VALUES (1, {valid}), (2, {invalid}); INSERT INTO words VALUES ({valid})");
    pipeline.execute_on_source(&writes).await;
    pipeline.expect_stop(&expected_stop).await;
    pipeline
        .execute_on_source("UPDATE t SET v = 'corrected' WHERE id = 2")
        .await;
    pipeline.start(&[]);
    pipeline.wait_for_rows("1,café 2,corrected").await;
    pipeline.wait_for_query("SELECT * FROM words", "café").await;

    pipeline
        .execute_on_source(&format!("INSERT INTO t VALUES (3, {invalid}); DELETE FROM words"))
        .await;
    pipeline.expect_stop(&expected_stop).await;
    pipeline.configure(&format!("tables.exclude: {name}.{name}.t"), "", "");
    pipeline.start(&[]);
    pipeline.wait_for_query("SELECT * FROM words", "").await;
    pipeline
        .wait_for_log("the stream has passed the text that could not be converted")
        .await;
    pipeline
        .execute_on_source(&format!("INSERT INTO words VALUES ({valid} || 's')"))
        .await;
    pipeline.wait_for_query("SELECT * FROM words", "cafés").await;
}

#[tokio::test]
async fn invalid_text_in_an_sql_ascii_database_names_its_table_and_both_remedies_work() {
    follow_both_remedies("sql_ascii", "SQL_ASCII", r"E'caf\303\251'", r"E'caf\351'").await;
}

#[tokio::test]
async fn an_unassigned_win1252_byte_names_its_table_and_both_remedies_work() {
    follow_both_remedies("win1252", "WIN1252", r"E'caf\351'", r"E'caf\201'").await;
}
