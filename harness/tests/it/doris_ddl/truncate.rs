//! A truncate empties the Doris table and keeps all of its definition.

use super::{replicate_truncate, start_with_two_rows};
use crate::fixture::{PipelineFixture, format_rows};
use crate::support::SourceKind::{Mariadb, Postgres};

#[tokio::test]
async fn a_table_that_like_cannot_copy_is_emptied_by_a_repair() {
    for kind in [Mariadb, Postgres] {
        let mut fixture = start_with_two_rows(kind, "ddl_rejected_like").await;
        fixture
            .execute_on_doris(r#"ALTER TABLE t ADD COLUMN prefs VARCHAR(20) NULL DEFAULT '{"a": 1}'"#)
            .await;

        replicate_truncate(&mut fixture).await;

        fixture.wait_for_rows(r#"9,90,{"a": 1}"#).await;
        fixture.wait_for_query("SHOW TABLES", "t").await;
    }
}

/// A rollup of a UNIQUE KEY table must have its key in another order. Doris 2.1 also requires merge-on-read.
async fn start_with_rollup(name: &str) -> PipelineFixture<'static> {
    let setup = "CREATE TABLE t (id INT, v INT, PRIMARY KEY (id, v)); INSERT INTO t VALUES (1, 10), (2, 20)";
    let mut fixture = PipelineFixture::create(Mariadb, name, setup).await;
    fixture.configure(
        "",
        "table.create.properties.enable_unique_key_merge_on_write: false",
        "",
    );
    fixture.start(&[]);
    fixture.wait_for_rows("1,10 2,20").await;
    fixture.wait_until_idle().await;
    fixture.execute_on_doris("ALTER TABLE t ADD ROLLUP by_v (v, id)").await;
    fixture
}

#[tokio::test]
async fn a_truncate_keeps_a_rollup_that_the_user_added() {
    let mut fixture = start_with_rollup("ddl_kept_rollup").await;

    replicate_truncate(&mut fixture).await;

    let indexes = format_rows(fixture.doris.query("DESC t ALL").await.unwrap());
    assert!(indexes.contains("by_v"), "{indexes}");
    fixture.wait_for_query("SHOW TABLES", "t").await;
}

#[tokio::test]
async fn a_rebuild_that_would_lose_a_rollup_stops_until_the_table_is_renamed() {
    let mut fixture = start_with_rollup("ddl_blocked_rebuild").await;

    fixture
        .execute_on_source("ALTER TABLE t MODIFY id BIGINT; INSERT INTO t VALUES (3, 30)")
        .await;
    fixture.expect_stop(&["rollup by_v", "rename the Doris table"]).await;

    fixture.execute_on_doris("ALTER TABLE t RENAME t_old").await;
    fixture.start(&[]);
    fixture.wait_for_rows("1,10 2,20 3,30").await;
}
