//! Statements that PostgreSQL rejects on a published table, and the documented ways to run them.

use super::helpers::{TABLE, create_pipeline, start_and_catch_up};
use crate::fixture::PipelineFixture;
use crate::support::SourceKind;

#[tokio::test]
async fn a_full_identity_lets_the_application_write_while_a_key_is_replaced() {
    let mut pipeline = create_pipeline("pgs_rekey", TABLE).await;
    start_and_catch_up(&mut pipeline, &[]).await;
    let rekey = "ALTER TABLE t DROP CONSTRAINT t_pkey; DELETE FROM t WHERE id = 1; ALTER TABLE t ADD PRIMARY KEY (id)";
    assert!(pipeline.source.execute(rekey).await.is_err());

    let guarded = format!("ALTER TABLE t REPLICA IDENTITY FULL; {rekey}; ALTER TABLE t REPLICA IDENTITY DEFAULT");
    pipeline.execute_on_source(&guarded).await;

    pipeline.wait_for_rows("2,2 3,3").await;
}

#[tokio::test]
async fn unpublishing_a_table_in_the_same_transaction_permits_set_unlogged_and_set_expression() {
    let setup = format!("{TABLE}; ALTER TABLE t ADD g int GENERATED ALWAYS AS (a * 2) VIRTUAL");
    let mut pipeline = PipelineFixture::create(SourceKind::Postgres18, "pgs_unpublish", &setup).await;
    start_and_catch_up(&mut pipeline, &[]).await;
    let changes = [
        (
            "ALTER TABLE t SET UNLOGGED; UPDATE t SET a = 1; ALTER TABLE t SET LOGGED",
            "1,1,2 2,1,2 3,1,2",
        ),
        ("ALTER TABLE t ALTER g SET EXPRESSION AS (a * 3)", "1,1,3 2,1,3 3,1,3"),
    ];

    for (statements, expected) in changes {
        pipeline
            .execute_on_source(&format!("ALTER PUBLICATION pgs_unpublish DROP TABLE t; {statements}"))
            .await;
        pipeline.wait_for_rows(expected).await;
    }
}
