//! Queries and waits on a PostgreSQL pipeline.

use std::time::Instant;

use cdcbench::engine::{Engine, Session};

use crate::fixture::{POLL_INTERVAL, PipelineFixture, TIMEOUT, format_rows, run_to_exit};
use crate::support::SourceKind;

pub const TABLE: &str = "CREATE TABLE t (id int PRIMARY KEY, a int); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)";

pub async fn create_pipeline(name: &str, setup_sql: &str) -> PipelineFixture<'static> {
    PipelineFixture::create(SourceKind::Postgres, name, setup_sql).await
}

pub async fn query_source(pipeline: &mut PipelineFixture<'_>, sql: &str) -> String {
    format_rows(
        pipeline
            .source
            .query(sql)
            .await
            .unwrap_or_else(|error| panic!("{sql}: {error}")),
    )
}

pub async fn wait_for_source(pipeline: &mut PipelineFixture<'_>, sql: &str, expected: &str) {
    let started = Instant::now();
    loop {
        let actual = query_source(pipeline, sql).await;
        if actual == expected {
            return;
        }
        assert!(
            started.elapsed() < TIMEOUT,
            "{sql}: {actual:?}, not {expected:?}\n{}",
            pipeline.read_log()
        );
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

pub async fn connect_to_source(pipeline: &PipelineFixture<'_>) -> Session {
    let mut session = pipeline
        .up
        .server(Engine::Postgres)
        .connect(Some(&pipeline.name))
        .await
        .unwrap();
    session
        .execute(&format!("SET search_path = {}", pipeline.name))
        .await
        .unwrap();
    session
}

pub async fn start_and_catch_up(pipeline: &mut PipelineFixture<'_>, arguments: &[&str]) {
    pipeline.start(arguments);
    pipeline.wait_until_exact().await;
    pipeline.wait_until_idle().await;
}

/// Returns once the replicator has acted on every earlier catalog change, since it takes tables in name order.
pub async fn wait_for_catalog(pipeline: &mut PipelineFixture<'_>, marker_table: &str) {
    let sql = format!("CREATE TABLE {marker_table} (id int PRIMARY KEY); INSERT INTO {marker_table} VALUES (1)");
    pipeline.execute_on_source(&sql).await;
    pipeline
        .wait_for_query(&format!("SELECT * FROM {marker_table}"), "1")
        .await;
}

pub async fn list_slots(pipeline: &mut PipelineFixture<'_>) -> String {
    query_source(
        pipeline,
        "SELECT slot_name FROM pg_replication_slots WHERE database = current_database()",
    )
    .await
}

pub async fn list_publications(pipeline: &mut PipelineFixture<'_>) -> String {
    query_source(pipeline, "SELECT pubname FROM pg_publication").await
}

pub const PUBLISHED_TABLES: &str = "SELECT tablename FROM pg_publication_tables";

pub async fn create_slot(pipeline: &mut PipelineFixture<'_>) {
    let sql = format!(
        "SELECT pg_create_logical_replication_slot('{}', 'pgoutput')",
        pipeline.name
    );
    pipeline.execute_on_source(&sql).await;
}

pub async fn get_slot_position(pipeline: &mut PipelineFixture<'_>) -> String {
    let sql = format!(
        "SELECT confirmed_flush_lsn FROM pg_replication_slots WHERE slot_name = '{}'",
        pipeline.name
    );
    query_source(pipeline, &sql).await
}

/// Stops the replicator, and waits until the server has released its slot.
pub async fn stop_and_release(pipeline: &mut PipelineFixture<'_>) {
    pipeline.stop().await;
    let sql = "SELECT count(*) FROM pg_replication_slots WHERE active AND database = current_database()";
    wait_for_source(pipeline, sql, "0").await;
}

pub fn delete_state(pipeline: &PipelineFixture<'_>) {
    std::fs::remove_dir_all(pipeline.directory.path().join("pipeline.state")).unwrap();
}

/// Returns the standard output of a successful `cdcbench teardown`.
pub async fn tear_down(pipeline: &PipelineFixture<'_>) -> String {
    run_to_exit(pipeline.build_command("teardown", &[]))
        .await
        .exits(0)
        .stdout
        .clone()
}
