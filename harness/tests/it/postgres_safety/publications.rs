//! A table leaves a publication only if this pipeline added it.

use super::helpers::{
    PUBLISHED_TABLES, TABLE, create_pipeline, list_publications, query_source, start_and_catch_up, tear_down,
    wait_for_catalog, wait_for_source,
};
use crate::fixture::PipelineFixture;
use crate::support::{SourceKind, Up};

const SECOND_TABLE: &str = "CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1)";

#[tokio::test]
async fn two_pipelines_share_a_publication_without_repairs_and_the_last_teardown_drops_it() {
    let mut first = create_pipeline("pgs_shared", &format!("{TABLE}; {SECOND_TABLE}")).await;
    let mut second = create_pipeline("pgs_shared_second", "").await;
    let select =
        |tables: &str| format!("debezium.publication.name: dbz_publication\ntables: pgs_shared.pgs_shared.{tables}");
    first.configure(&select("(t|z_first)"), "", "");
    second.configure(&select("(u|z_second)"), "", "");
    second.execute_on_doris("USE pgs_shared").await;
    start_and_catch_up(&mut first, &[]).await;
    start_and_catch_up(&mut second, &[]).await;

    wait_for_catalog(&mut first, "z_first").await;
    wait_for_catalog(&mut first, "z_second").await;
    assert_eq!(query_source(&mut first, PUBLISHED_TABLES).await, "t u z_first z_second");
    assert_eq!(first.fetch_metric("repairs_total").await, 0.0);

    first.stop().await;
    assert!(
        tear_down(&first)
            .await
            .contains("the pipeline with slot pgs_shared_second uses it")
    );
    assert_eq!(query_source(&mut first, PUBLISHED_TABLES).await, "u z_second");
    first.execute_on_source("INSERT INTO u VALUES (2)").await;
    second.wait_for_query("SELECT * FROM u", "1 2").await;
    assert_eq!(second.fetch_metric("repairs_total").await, 0.0);

    second.stop().await;
    tear_down(&second).await;
    assert_eq!(list_publications(&mut first).await, "");
}

#[tokio::test]
async fn an_unselected_table_leaves_the_publication_only_if_the_pipeline_added_it() {
    let tables = format!("{TABLE}; {SECOND_TABLE}; CREATE TABLE other (id int PRIMARY KEY)");
    let mut pipeline = create_pipeline("pgs_members", &tables).await;
    pipeline.configure("tables: pgs_members.pgs_members.(t|u)", "", "");
    start_and_catch_up(&mut pipeline, &[]).await;
    pipeline.stop().await;
    pipeline
        .execute_on_source("ALTER PUBLICATION pgs_members ADD TABLE other")
        .await;

    pipeline.configure("tables: pgs_members.pgs_members.t", "", "");
    start_and_catch_up(&mut pipeline, &[]).await;

    wait_for_source(&mut pipeline, PUBLISHED_TABLES, "other t").await;
}

#[tokio::test]
async fn a_table_that_loses_its_key_stays_in_the_publication_if_the_user_put_it_there() {
    let mut pipeline = create_pipeline(
        "pgs_user_member",
        &format!("{TABLE}; CREATE PUBLICATION mine FOR TABLE t"),
    )
    .await;
    pipeline.configure("debezium.publication.name: mine", "", "");
    start_and_catch_up(&mut pipeline, &[]).await;

    pipeline.execute_on_source("ALTER TABLE t DROP CONSTRAINT t_pkey").await;

    pipeline.expect_stop(&["no primary key"]).await;
    assert_eq!(query_source(&mut pipeline, PUBLISHED_TABLES).await, "t");
}

/// PostgreSQL 19 stores `FOR ALL TABLES EXCEPT (t)` as a row of `pg_publication_rel` with `prexcept` set. The test
/// adds that column and row to the catalog of version 18.
#[tokio::test]
async fn a_table_or_partition_in_the_except_list_is_rejected() {
    let up = Up::start_private(SourceKind::Postgres18);
    let setup = format!(
        "{TABLE}; {SECOND_TABLE}; CREATE TABLE parent (id int PRIMARY KEY) PARTITION BY LIST (id); \
         CREATE TABLE part PARTITION OF parent DEFAULT; CREATE PUBLICATION pgs_except FOR ALL TABLES; \
         SET allow_system_table_mods = on; ALTER TABLE pg_publication_rel ADD prexcept bool"
    );
    let mut pipeline = PipelineFixture::create_on(&up, SourceKind::Postgres18.engine(), "except_list", &setup).await;
    let exclusions = "INSERT INTO pg_publication_rel (oid, prpubid, prrelid, prexcept) \
                      SELECT c.oid, p.oid, c.oid, true FROM pg_publication p, pg_class c WHERE relname IN ('t', 'parent')";
    pipeline.execute_on_source(exclusions).await;
    pipeline.configure(
        "debezium.publication.name: pgs_except\ntables: except_list.except_list.(t|u|part)",
        "",
        "",
    );

    pipeline.start(&[]);
    let error = pipeline
        .expect_stop(&["except_list.t: the publication's EXCEPT list", "except_list.part: the"])
        .await;
    assert!(!error.contains("except_list.u"), "{error}");

    pipeline.execute_on_source("DELETE FROM pg_publication_rel").await;
    start_and_catch_up(&mut pipeline, &[]).await;
    pipeline.execute_on_source("DELETE FROM t WHERE id > 1").await;
    pipeline.wait_for_rows("1,1").await;
}
