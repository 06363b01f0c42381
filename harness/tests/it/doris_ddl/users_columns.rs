//! Widening a column of the user's own table changes nothing but its type.

use super::fetch_create_statement;
use crate::fixture::PipelineFixture;
use crate::support::SourceKind::Mariadb;

const ROW: &str = "1,2024-01-02 03:04:05.678,5000000000";

/// A replicator whose Doris table has narrower `changed` and `v` columns than its source.
async fn start_with_narrow_table(name: &str, changed_clauses: &str) -> PipelineFixture<'static> {
    let setup = "CREATE TABLE t (id INT PRIMARY KEY, changed DATETIME(3), v BIGINT); \
                 INSERT INTO t VALUES (1, '2024-01-02 03:04:05.678', 5000000000)";
    let mut fixture = PipelineFixture::create(Mariadb, name, setup).await;
    let create = format!(
        "CREATE TABLE t (id INT, changed DATETIME {changed_clauses}, v INT NOT NULL DEFAULT '5' COMMENT 'cents') \
         UNIQUE KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 1 PROPERTIES ('replication_num' = '1')"
    );
    fixture.execute_on_doris(&create).await;
    fixture.start(&[]);
    fixture
}

#[tokio::test]
async fn a_widened_column_keeps_its_default_and_its_comment() {
    let clauses = r#"DEFAULT CURRENT_TIMESTAMP COMMENT "the row's age""#;
    let mut fixture = start_with_narrow_table("ddl_users_columns", clauses).await;

    fixture.wait_for_rows(ROW).await;

    let statement = fetch_create_statement(&mut fixture, "t").await;
    for expected in [clauses, r#"NOT NULL DEFAULT "5" COMMENT "cents""#] {
        assert!(statement.contains(expected), "{statement}");
    }
}

#[tokio::test]
async fn a_change_that_would_lose_on_update_stops_until_its_remediation_is_run() {
    let clauses = "DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP";
    let mut fixture = start_with_narrow_table("ddl_on_update", clauses).await;
    let error = fixture.expect_stop(&["ON UPDATE", "by running: "]).await;

    fixture
        .execute_on_doris(error.split_once("by running: ").unwrap().1)
        .await;
    fixture.start(&[]);

    fixture.wait_for_rows(ROW).await;
}
