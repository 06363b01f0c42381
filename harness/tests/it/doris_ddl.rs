//! What the replicator asks Doris to create and alter.

mod buckets;
mod defaults;
mod names;
mod truncate;
mod users_columns;

use crate::fixture::{PipelineFixture, format_rows};
use crate::support::SourceKind;

const TWO_ROWS: &str = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 10), (2, 20)";

/// A running replicator that has copied [`TWO_ROWS`].
async fn start_with_two_rows(kind: SourceKind, name: &str) -> PipelineFixture<'static> {
    let mut fixture = PipelineFixture::create(kind, name, TWO_ROWS).await;
    fixture.start(&[]);
    fixture.wait_for_rows("1,10 2,20").await;
    fixture.wait_until_idle().await;
    fixture
}

/// Truncates `t` at the source, and waits until Doris has only the row that was inserted afterwards.
async fn replicate_truncate(fixture: &mut PipelineFixture<'_>) {
    fixture
        .execute_on_source("TRUNCATE t; INSERT INTO t (id, v) VALUES (9, 90)")
        .await;
    fixture.wait_for_query("SELECT id, v FROM t", "9,90").await;
    fixture.wait_until_idle().await;
}

async fn fetch_create_statement(fixture: &mut PipelineFixture<'_>, table: &str) -> String {
    format_rows(
        fixture
            .doris
            .query(&format!("SHOW CREATE TABLE {table}"))
            .await
            .unwrap(),
    )
}
