//! Before version 15, a WAL sender does not notice that a table was attached to or detached from a published parent.

use crate::fixture::PipelineFixture;
use crate::postgres_safety::helpers::{PUBLISHED_TABLES, TABLE, query_source, start_and_catch_up, wait_for_catalog};
use crate::support::SourceKind;

/// The schema `public` is not replicated.
const TABLES: &str = "CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id); \
    CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10); CREATE TABLE public.high (id int PRIMARY KEY)";
const ATTACH: &str = "ALTER TABLE t ATTACH PARTITION public.high FOR VALUES FROM (10) TO (20)";

#[tokio::test]
async fn a_table_that_is_filled_and_then_attached_is_streamed() {
    let mut pipeline = PipelineFixture::create(SourceKind::Postgres13, "pgr_attach", TABLES).await;
    start_and_catch_up(&mut pipeline, &[]).await;

    pipeline.execute_on_source("INSERT INTO public.high VALUES (10)").await;
    pipeline.execute_on_source(ATTACH).await;
    pipeline.wait_for_rows("10").await;
    pipeline.wait_until_idle().await;
    pipeline.execute_on_source("INSERT INTO t VALUES (1), (11)").await;
    pipeline.wait_for_rows("1 10 11").await;

    pipeline
        .execute_on_source("ALTER TABLE t DETACH PARTITION public.high")
        .await;
    pipeline.wait_for_rows("1").await;
    wait_for_catalog(&mut pipeline, "u").await;
    assert_eq!(query_source(&mut pipeline, PUBLISHED_TABLES).await, "low u");
}

#[tokio::test]
async fn the_users_publication_must_list_an_attached_partition() {
    let setup = format!("{TABLES}; {ATTACH}; CREATE PUBLICATION own FOR TABLE t");
    let mut pipeline = PipelineFixture::create(SourceKind::Postgres13, "pgr_listed", &setup).await;
    pipeline.configure(
        "debezium.publication.name: own\ndebezium.publication.autocreate.mode: disabled",
        "",
        "",
    );
    let remedy = r#"ALTER PUBLICATION "own" ADD TABLE ONLY "public"."high""#;

    pipeline.start(&[]);
    pipeline.expect_stop(&[&format!("`{remedy}`")]).await;

    pipeline.execute_on_source(remedy).await;
    start_and_catch_up(&mut pipeline, &[]).await;
    pipeline.execute_on_source("INSERT INTO t VALUES (1), (11)").await;
    pipeline.wait_for_rows("1 11").await;
}

#[tokio::test]
async fn publishing_via_the_root_is_rejected_even_without_partitions() {
    let setup = format!("{TABLE}; CREATE PUBLICATION own FOR ALL TABLES WITH (publish_via_partition_root)");
    let mut pipeline = PipelineFixture::create(SourceKind::Postgres13, "pgr_via_root", &setup).await;
    pipeline.configure("debezium.publication.name: own", "", "");
    let remedy = r#"ALTER PUBLICATION "own" SET (publish_via_partition_root = false)"#;

    pipeline.start(&[]);
    pipeline.expect_stop(&["under its former parent", remedy]).await;

    pipeline.execute_on_source(remedy).await;
    start_and_catch_up(&mut pipeline, &[]).await;
}
