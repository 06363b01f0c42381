//! A transform's `primary-keys`, under which two source rows could become one.

use super::{format_transform, start_pipeline};
use crate::fixture::PipelineFixture;
use crate::support::SourceKind;

const PEOPLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, email VARCHAR(20) NOT NULL)";
const NO_UNIQUE_KEY: &str = "contains no unique key of the source table";

async fn check_rejection(kind: SourceKind) {
    let setup = format!("{PEOPLE}; INSERT INTO t VALUES (1, 'ann'), (2, 'ann')");
    let mut fixture = PipelineFixture::create(kind, "rows_shared_key", &setup).await;
    fixture.configure("", "", &format_transform("primary-keys: email"));
    let plan = fixture.run(&["--plan"]).await;
    assert!(plan.exits(1).stdout.contains(NO_UNIQUE_KEY), "{}", plan.stdout);
    fixture.start(&[]);
    fixture.expect_stop(&[NO_UNIQUE_KEY, "add id to `primary-keys`"]).await;

    fixture.configure("", "", &format_transform("primary-keys: 'email, id'"));
    fixture.start(&[]);
    fixture.wait_for_rows("ann,1 ann,2").await;
    fixture.execute_on_source("DELETE FROM t WHERE id = 1").await;
    fixture.wait_for_rows("ann,2").await;
}

#[tokio::test]
async fn a_key_that_rows_can_share_is_rejected_on_mariadb() {
    check_rejection(SourceKind::Mariadb).await;
}

#[tokio::test]
async fn a_key_that_rows_can_share_is_rejected_on_postgres() {
    check_rejection(SourceKind::Postgres).await;
}

#[tokio::test]
async fn a_computed_key_needs_the_file_to_vouch_for_it() {
    let setup = format!("{PEOPLE}; CREATE UNIQUE INDEX by_email ON t (email); INSERT INTO t VALUES (1, 'Ann')");
    let mut fixture = PipelineFixture::create(SourceKind::Mariadb, "rows_vouched_key", &setup).await;
    let rule = "projection: 'id, LOWER(email) AS login', primary-keys: login";
    fixture.configure("", "", &format_transform(rule));
    fixture.start(&[]);
    fixture
        .expect_stop(&[NO_UNIQUE_KEY, "set `primary-keys-are-unique: true`"])
        .await;

    fixture.configure(
        "",
        "",
        &format_transform(&format!("{rule}, primary-keys-are-unique: true")),
    );
    fixture.start(&[]);
    fixture.wait_for_rows("ann,1").await;
    fixture.wait_until_exact().await;
}

async fn check_unique_index(kind: SourceKind, drop_index_sql: &str) {
    let setup = format!("{PEOPLE}; CREATE UNIQUE INDEX by_email ON t (email); INSERT INTO t VALUES (1, 'ann')");
    let rule = format_transform("primary-keys: email");
    let mut fixture = start_pipeline(kind, "rows_unique_index", &setup, "", &rule).await;
    fixture.wait_for_rows("ann,1").await;

    fixture.execute_on_source(drop_index_sql).await;
    fixture.execute_on_source("INSERT INTO t VALUES (2, 'ann')").await;
    fixture.expect_stop(&[NO_UNIQUE_KEY, "add id to `primary-keys`"]).await;
    fixture.wait_for_rows("ann,1").await;

    fixture.configure("", "", &format_transform("primary-keys: 'email, id'"));
    fixture.start(&[]);
    fixture.wait_for_rows("ann,1 ann,2").await;
}

#[tokio::test]
async fn a_unique_index_counts_until_it_is_dropped_on_mariadb() {
    check_unique_index(SourceKind::Mariadb, "DROP INDEX by_email ON t").await;
}

#[tokio::test]
async fn a_unique_index_counts_until_it_is_dropped_on_postgres() {
    check_unique_index(SourceKind::Postgres, "DROP INDEX by_email").await;
}
