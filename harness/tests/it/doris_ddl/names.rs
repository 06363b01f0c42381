//! Every name that Doris accepts in a table can be loaded.

use super::replicate_truncate;
use crate::fixture::PipelineFixture;
use crate::support::SourceKind::Mariadb;

#[tokio::test]
async fn a_column_with_a_dot_in_its_name_is_loaded() {
    let setup = "CREATE TABLE t (id INT PRIMARY KEY, v INT, `a.b` INT); INSERT INTO t VALUES (1, 10, 11), (2, 20, 21)";
    let mut fixture = PipelineFixture::create(Mariadb, "ddl_dotted_column", setup).await;
    fixture.start(&[]);
    fixture.wait_for_rows("1,10,11 2,20,21").await;

    fixture
        .execute_on_source("DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (3, 30, 31)")
        .await;

    fixture.wait_for_rows("2,20,21 3,30,31").await;
}

#[tokio::test]
async fn a_table_with_a_column_name_outside_ascii_is_truncated_by_replacement() {
    let setup = "CREATE TABLE t (id INT PRIMARY KEY, v INT, größe INT); INSERT INTO t VALUES (1, 10, 11)";
    let mut fixture = PipelineFixture::create(Mariadb, "ddl_unicode_column", setup).await;
    fixture.start(&[]);
    fixture.wait_for_rows("1,10,11").await;
    fixture.wait_until_idle().await;

    replicate_truncate(&mut fixture).await;

    assert_eq!(
        fixture.fetch_metric("repairs_total").await,
        0.0,
        "{}",
        fixture.read_log()
    );
}
