//! Changes that are made and undone between two catalog reads.

use super::helpers::{TABLE, create_pipeline, start_and_catch_up, wait_for_catalog};
use crate::fixture::PipelineFixture;
use crate::support::SourceKind;

const PARTITIONED_TABLE: &str = "CREATE TABLE t (id int PRIMARY KEY, a int) PARTITION BY RANGE (id); \
    CREATE TABLE t1 PARTITION OF t FOR VALUES FROM (0) TO (10); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)";

#[tokio::test]
async fn a_key_that_is_dropped_and_restored_repairs_the_table() {
    let mut pipeline = create_pipeline("pgs_key_gap", &format!("{TABLE}; ALTER TABLE t REPLICA IDENTITY FULL")).await;
    start_and_catch_up(&mut pipeline, &[]).await;

    let shift = "ALTER TABLE t DROP CONSTRAINT t_pkey; UPDATE t SET id = id + 1; ALTER TABLE t ADD PRIMARY KEY (id)";
    pipeline.execute_on_source(shift).await;

    pipeline.wait_for_rows("2,1 3,2 4,3").await;
}

#[tokio::test]
async fn a_unique_key_behind_primary_keys_that_is_dropped_and_restored_repairs_the_table() {
    let setup =
        format!("{TABLE}; ALTER TABLE t REPLICA IDENTITY FULL, ALTER a SET NOT NULL, ADD CONSTRAINT k UNIQUE (a)");
    let mut pipeline = create_pipeline("unique_gap", &setup).await;
    pipeline.configure("", "", "transform:\n  - {source-table: unique_gap.t, primary-keys: a}");
    pipeline.start(&[]);
    pipeline.wait_for_query("SELECT id, a FROM t", "1,1 2,2 3,3").await;
    pipeline.wait_until_idle().await;

    pipeline.kill();
    let transactions = [
        "ALTER TABLE t DROP CONSTRAINT k",
        "INSERT INTO t VALUES (4, 1)",
        "DELETE FROM t WHERE id IN (3, 4)",
        "ALTER TABLE t ADD CONSTRAINT k UNIQUE (a)",
    ];
    for sql in transactions {
        pipeline.execute_on_source(sql).await;
    }
    pipeline.start(&[]);

    pipeline.wait_for_query("SELECT id, a FROM t", "1,1 2,2").await;
}

#[tokio::test]
async fn writes_to_a_briefly_unlogged_partition_arrive() {
    let mut pipeline = create_pipeline("pgs_unlogged_part", PARTITIONED_TABLE).await;
    start_and_catch_up(&mut pipeline, &[]).await;

    pipeline
        .execute_on_source("ALTER TABLE t1 SET UNLOGGED; UPDATE t SET a = 0; ALTER TABLE t1 SET LOGGED")
        .await;
    pipeline.wait_for_rows("1,0 2,0 3,0").await;

    let load =
        "CREATE UNLOGGED TABLE t2 PARTITION OF t DEFAULT; INSERT INTO t VALUES (10, 1); ALTER TABLE t2 SET LOGGED";
    pipeline.execute_on_source(load).await;
    pipeline.wait_for_rows("1,0 10,1 2,0 3,0").await;
}

#[tokio::test]
async fn writes_to_a_table_that_was_unlogged_during_an_outage_arrive() {
    let setup = "CREATE TABLE t (id int PRIMARY KEY, a text); INSERT INTO t VALUES (1, 'old'); \
                 CREATE PUBLICATION pgs_unlogged FOR ALL TABLES";
    let mut pipeline = create_pipeline("pgs_unlogged", setup).await;
    start_and_catch_up(&mut pipeline, &[]).await;
    pipeline.kill();

    for sql in [
        "ALTER TABLE t SET UNLOGGED",
        "UPDATE t SET a = 'new'",
        "ALTER TABLE t SET LOGGED",
    ] {
        pipeline.execute_on_source(sql).await;
    }
    pipeline.start(&[]);

    pipeline.wait_for_rows("1,new").await;
}

#[tokio::test]
async fn writes_while_a_table_is_outside_the_published_schema_arrive() {
    let setup = format!("{TABLE}; CREATE PUBLICATION by_schema FOR TABLES IN SCHEMA moved");
    let mut pipeline = create_pipeline("moved", &setup).await;
    pipeline.configure("debezium.publication.name: by_schema", "", "");
    start_and_catch_up(&mut pipeline, &[]).await;

    let detour = "ALTER TABLE t SET SCHEMA public; UPDATE public.t SET a = 0; ALTER TABLE public.t SET SCHEMA moved";
    pipeline.execute_on_source(detour).await;

    pipeline.wait_for_rows("1,0 2,0 3,0").await;
}

#[tokio::test]
async fn writes_while_a_selected_partition_is_detached_from_its_published_parent_arrive() {
    let setup = format!("{PARTITIONED_TABLE}; CREATE PUBLICATION pgs_detached FOR TABLE t");
    let mut pipeline = create_pipeline("pgs_detached", &setup).await;
    pipeline.configure("tables: pgs_detached.pgs_detached.t1", "", "");
    pipeline.start(&[]);
    pipeline.wait_for_query("SELECT * FROM t1", "1,1 2,2 3,3").await;

    let detour = "ALTER TABLE t DETACH PARTITION t1; UPDATE t1 SET a = 0; \
                  ALTER TABLE t ATTACH PARTITION t1 FOR VALUES FROM (0) TO (10)";
    pipeline.execute_on_source(detour).await;

    pipeline.wait_for_query("SELECT * FROM t1", "1,0 2,0 3,0").await;
}

#[tokio::test]
async fn a_new_expression_on_one_partition_repairs_the_table() {
    let setup = format!("{PARTITIONED_TABLE}; ALTER TABLE t ADD g int GENERATED ALWAYS AS (a * 2) STORED");
    let mut pipeline = PipelineFixture::create(SourceKind::Postgres18, "pgs_expression", &setup).await;
    start_and_catch_up(&mut pipeline, &[]).await;

    pipeline
        .execute_on_source("ALTER TABLE t1 ALTER g SET EXPRESSION AS (a * 3)")
        .await;

    pipeline.wait_for_rows("1,1,3 2,2,6 3,3,9").await;
}

#[tokio::test]
async fn maintenance_causes_no_repair() {
    let setup = format!(
        "{TABLE}; CREATE TABLE named (name varchar(5) PRIMARY KEY); \
         CREATE TABLE p (id int PRIMARY KEY, v text) PARTITION BY LIST (id); \
         CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1); INSERT INTO p VALUES (1, 'a')"
    );
    let mut pipeline = create_pipeline("pgs_maintenance", &setup).await;
    start_and_catch_up(&mut pipeline, &[]).await;
    let statements = [
        "VACUUM (FREEZE, ANALYZE)",
        "VACUUM FULL t, p",
        "CLUSTER t USING t_pkey",
        "REINDEX TABLE CONCURRENTLY t",
        "REINDEX TABLE CONCURRENTLY p",
        "CREATE UNIQUE INDEX ON t (id, a); CREATE INDEX ON p (v); ALTER TABLE t ADD b int; ALTER TABLE p ADD b int",
        "ALTER TABLE named ALTER name TYPE varchar(9)",
        "CREATE TABLE p2 PARTITION OF p FOR VALUES IN (2); INSERT INTO p VALUES (2, 'b')",
    ];

    for (index, statement) in statements.iter().enumerate() {
        pipeline.execute_on_source(statement).await;
        wait_for_catalog(&mut pipeline, &format!("z{index}")).await;
        assert!(
            !pipeline.read_log().contains("will be read again"),
            "{statement}\n{}",
            pipeline.read_log()
        );
    }
    pipeline.wait_until_exact().await;
}

#[tokio::test]
async fn a_renamed_table_is_streamed_while_the_new_holder_of_its_old_name_cannot_be() {
    let setup = "CREATE TABLE u (id int PRIMARY KEY, a int); INSERT INTO u VALUES (1, 1)";
    let mut pipeline = create_pipeline("pgs_old_name", setup).await;
    start_and_catch_up(&mut pipeline, &[]).await;

    pipeline
        .execute_on_source("ALTER TABLE u RENAME TO t; CREATE TABLE u (id int, a int)")
        .await;
    pipeline.wait_for_rows("1,1").await;
    pipeline.execute_on_source("UPDATE t SET a = 2").await;
    pipeline
        .execute_on_source("ALTER TABLE u ADD CONSTRAINT new_key PRIMARY KEY (id)")
        .await;

    pipeline.wait_for_rows("1,2").await;
}
