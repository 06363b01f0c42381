//! The advice of each stop leads to exact rows.

use super::helpers::{TABLE, create_pipeline, start_and_catch_up, stop_and_release, wait_for_source};
use crate::fixture::PipelineFixture;
use crate::support::{SourceKind, Up};

const ROWS: &str = "1,1 2,2 3,3";

enum Remedy {
    /// Each statement that the advice quotes after "run".
    QuotedSql,
    Sql(&'static str),
    SourceOptions(&'static str),
}

/// Expects a stop with `cause`, and applies `remedy`.
async fn follow_advice(pipeline: &mut PipelineFixture<'_>, cause: &str, remedy: Remedy) {
    assert!(
        pipeline.run(&["--plan"]).await.exits(1).stdout.contains(cause),
        "the plan lacks {cause:?}"
    );
    pipeline.start(&[]);
    let error = pipeline.expect_stop(&[cause]).await;
    match remedy {
        Remedy::QuotedSql => {
            let advice = error.split_once(cause).unwrap().1;
            let advice = advice.split(". Also, ").next().unwrap();
            for instruction in advice.split("run `").skip(1) {
                pipeline.execute_on_source(instruction.split_once('`').unwrap().0).await;
            }
        }
        Remedy::Sql(sql) => pipeline.execute_on_source(sql).await,
        Remedy::SourceOptions(options) => pipeline.configure(options, "", ""),
    }
}

async fn expect_copy_and_stream(pipeline: &mut PipelineFixture<'_>) {
    pipeline.start(&[]);
    pipeline.wait_for_query("SELECT id, a FROM t", ROWS).await;
    pipeline.execute_on_source("DELETE FROM t WHERE id = 1").await;
    pipeline.wait_for_query("SELECT id, a FROM t", "2,2 3,3").await;
}

#[tokio::test]
async fn advice_on_tables() {
    let setup = "CREATE UNLOGGED TABLE t (id int, a int, g int GENERATED ALWAYS AS (a) VIRTUAL); \
                 INSERT INTO t VALUES (1, 1), (2, 2), (3, 3); ALTER TABLE t REPLICA IDENTITY FULL; \
                 CREATE TABLE scratch (a int)";
    let mut pipeline = PipelineFixture::create(SourceKind::Postgres18, "table_advice", setup).await;

    let exclusion = Remedy::SourceOptions("tables.exclude: table_advice.table_advice.scratch");
    follow_advice(&mut pipeline, "scratch: it has no primary key", exclusion).await;
    follow_advice(
        &mut pipeline,
        "it has no primary key",
        Remedy::Sql("ALTER TABLE t ADD PRIMARY KEY (id)"),
    )
    .await;
    follow_advice(&mut pipeline, "it is unlogged", Remedy::QuotedSql).await;
    let default_identity = Remedy::Sql("ALTER TABLE t REPLICA IDENTITY DEFAULT");
    follow_advice(&mut pipeline, "holds a generated column", default_identity).await;

    expect_copy_and_stream(&mut pipeline).await;
}

#[tokio::test]
async fn advice_on_a_publication_of_the_users() {
    let setup = "CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, a int) PARTITION BY LIST (id); \
                 CREATE TABLE t1 PARTITION OF t DEFAULT; INSERT INTO t VALUES (1, 1), (2, 2), (3, 3); \
                 CREATE TABLE u (id int PRIMARY KEY)";
    let mut pipeline = create_pipeline("pub_advice", setup).await;
    pipeline.configure("debezium.publication.autocreate.mode: disabled", "", "");

    let creation = "CREATE PUBLICATION pub_advice FOR TABLE u WHERE (id > 0) \
                    WITH (publish = 'insert', publish_via_partition_root)";
    follow_advice(&mut pipeline, "does not exist; create it", Remedy::Sql(creation)).await;
    follow_advice(&mut pipeline, "leaves out some changes", Remedy::QuotedSql).await;
    follow_advice(
        &mut pipeline,
        "partitions are published as one table",
        Remedy::QuotedSql,
    )
    .await;
    follow_advice(&mut pipeline, "it is not published in full", Remedy::QuotedSql).await;
    let unfiltered = "ALTER PUBLICATION pub_advice DROP TABLE u; ALTER PUBLICATION pub_advice ADD TABLE u";
    follow_advice(&mut pipeline, "a row filter or a column list", Remedy::Sql(unfiltered)).await;

    expect_copy_and_stream(&mut pipeline).await;
}

#[tokio::test]
async fn advice_on_privileges() {
    let setup = format!(
        "{TABLE}; ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE ROLE advised LOGIN PASSWORD 'unadvised1'; \
         REVOKE EXECUTE ON FUNCTION pg_logical_emit_message(bool, text, text) FROM PUBLIC"
    );
    let mut pipeline = create_pipeline("role_advice", &setup).await;
    pipeline.configure("username: advised\npassword: unadvised1", "", "");

    follow_advice(&mut pipeline, "may not replicate", Remedy::QuotedSql).await;
    follow_advice(&mut pipeline, "may not create a publication", Remedy::QuotedSql).await;
    let execute = "GRANT EXECUTE ON FUNCTION pg_logical_emit_message(bool, text, text) TO advised";
    follow_advice(
        &mut pipeline,
        "may not call pg_logical_emit_message",
        Remedy::Sql(execute),
    )
    .await;
    let select = "GRANT SELECT ON t TO advised; GRANT USAGE ON SCHEMA role_advice TO advised";
    follow_advice(&mut pipeline, "cannot read it", Remedy::Sql(select)).await;
    follow_advice(
        &mut pipeline,
        "row-level security",
        Remedy::Sql("ALTER ROLE advised BYPASSRLS"),
    )
    .await;
    follow_advice(&mut pipeline, "it is not published in full", Remedy::QuotedSql).await;

    expect_copy_and_stream(&mut pipeline).await;
}

#[tokio::test]
async fn advice_on_slots_and_server_settings() {
    let up = Up::start_private(SourceKind::Postgres);
    let mut pipeline = PipelineFixture::create_on(&up, SourceKind::Postgres.engine(), "slot_advice", TABLE).await;
    let fill_slots = "SELECT pg_create_physical_replication_slot('filler' || n) \
                      FROM generate_series(1, current_setting('max_replication_slots')::int) n";
    pipeline.execute_on_source(fill_slots).await;
    pipeline.configure("slot.name: filler1", "", "");

    let other_name = Remedy::SourceOptions("scan.startup.mode: committed-offset");
    follow_advice(&mut pipeline, "belongs to another database or plug-in", other_name).await;
    let drop_filler = Remedy::Sql("SELECT pg_drop_replication_slot('filler1')");
    follow_advice(&mut pipeline, "every replication slot is taken", drop_filler).await;
    follow_advice(
        &mut pipeline,
        "committed-offset needs a valid slot",
        Remedy::SourceOptions(""),
    )
    .await;

    pipeline
        .execute_on_source("ALTER SYSTEM SET synchronous_standby_names = '*'")
        .await;
    pipeline.execute_on_source("SELECT pg_reload_conf()").await;
    wait_for_source(&mut pipeline, "SHOW synchronous_standby_names", "*").await;
    let no_standbys = Remedy::Sql("ALTER SYSTEM RESET synchronous_standby_names");
    follow_advice(&mut pipeline, "synchronous_standby_names has `*`", no_standbys).await;
    pipeline.execute_on_source("SELECT pg_reload_conf()").await;
    wait_for_source(&mut pipeline, "SHOW synchronous_standby_names", "").await;

    expect_copy_and_stream(&mut pipeline).await;
}

#[tokio::test]
async fn advice_on_the_state_of_another_database() {
    let mut pipeline = create_pipeline("state_advice", TABLE).await;
    let mut other = create_pipeline("state_advice_other", TABLE).await;
    start_and_catch_up(&mut pipeline, &[]).await;
    stop_and_release(&mut pipeline).await;
    pipeline.configure(
        "tables: state_advice_other.state_advice_other.t\nslot.name: state_advice_other",
        "",
        "",
    );

    pipeline.start(&[]);
    pipeline.expect_stop(&["--start-over"]).await;
    pipeline.start(&["--start-over"]);

    other.execute_on_source("DELETE FROM t WHERE id = 1").await;
    pipeline
        .wait_for_query("SELECT * FROM state_advice_other.t", "2,2 3,3")
        .await;
}
