//! PostgreSQL 13, which lacks catalog columns, settings and syntax that later releases have.

use std::time::{Duration, Instant};

use cdcbench::engine::{Account, Engine, Server};
use cdcbench_replicator::config::Pipeline;
use cdcbench_replicator::source::postgres::Postgres;
use cdcbench_replicator::source::{LockKey, Source};

use crate::connections::environment_file::{run_in_environment, write_environment_for};
use crate::fixture::{POLL_INTERVAL, PipelineFixture, TIMEOUT, run_to_exit};
use crate::postgres_safety::helpers::{
    TABLE, list_publications, list_slots, query_source, start_and_catch_up, stop_and_release, tear_down,
    wait_for_source,
};
use crate::support::{Folder, SourceKind};

#[tokio::test]
async fn a_pipeline_is_planned_run_resumed_and_retired() {
    let mut pipeline = PipelineFixture::create(SourceKind::Postgres13, "pgr_lifecycle", TABLE).await;
    pipeline.run(&["--plan"]).await.exits(0);
    run_to_exit(pipeline.build_command("doctor", &[])).await.exits(0);

    start_and_catch_up(&mut pipeline, &[]).await;
    stop_and_release(&mut pipeline).await;
    pipeline
        .execute_on_source("DELETE FROM t WHERE id = 3; ALTER TABLE t ADD b int DEFAULT 7")
        .await;
    pipeline.start(&[]);
    pipeline.execute_on_source("UPDATE t SET b = 8 WHERE id = 2").await;
    pipeline.wait_for_rows("1,1,7 2,2,8").await;
    pipeline.wait_until_exact().await;

    stop_and_release(&mut pipeline).await;
    tear_down(&pipeline).await;
    assert_eq!(list_slots(&mut pipeline).await, "");
    assert_eq!(list_publications(&mut pipeline).await, "");
}

#[tokio::test]
async fn a_confined_account_runs_all_types_after_the_advised_revoke() {
    let setup = format!(
        "{TABLE}; CREATE ROLE confined LOGIN REPLICATION CREATEDB PASSWORD 'Pw-of-confined'; \
         GRANT SELECT ON t TO confined"
    );
    let mut fixture = PipelineFixture::create(SourceKind::Postgres13, "pgr_confined", &setup).await;
    let account = Account {
        user: "confined".into(),
        password: "Pw-of-confined".into(),
    };
    let source = Server {
        account,
        ..fixture.up.server(Engine::Postgres)
    };
    let directory = Folder::new();
    write_environment_for(&directory, fixture.up, &source, "{}", "");
    let arguments = ["run", "all-types", "--source", "postgres"];
    let remedy = "REVOKE CREATE ON SCHEMA public FROM PUBLIC, confined";

    let rejected = run_in_environment(&directory, &arguments).await;
    assert!(rejected.exits(2).stderr.contains(remedy), "{}", rejected.stderr);

    fixture.execute_on_source(remedy).await;
    run_in_environment(&directory, &["doctor"]).await.exits(0);
    run_in_environment(&directory, &arguments).await.exits(0);
}

#[tokio::test]
async fn a_profile_sees_writes() {
    let mut fixture = PipelineFixture::create(SourceKind::Postgres13, "pgr_profile", TABLE).await;
    let started = Instant::now();
    // This release cannot be made to publish its counters, so a watch may end before it has seen a write.
    loop {
        let command = fixture.build_command("profile", &["--for", "1s"]);
        let profile = tokio::spawn(run_to_exit(command));
        while !profile.is_finished() {
            fixture.execute_on_source("UPDATE t SET a = a + 1").await;
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        let profile = profile.await.unwrap();
        if !profile.stderr.contains("nothing was written") || started.elapsed() > TIMEOUT {
            assert!(profile.exits(0).stdout.contains("1 tables"), "{}", profile.stdout);
            return;
        }
    }
}

#[tokio::test]
async fn the_lock_connection_holds_no_snapshot_and_times_out_when_silent() {
    const OTHER_SESSIONS: &str = "FROM pg_stat_activity \
        WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()";
    let mut fixture = PipelineFixture::create(SourceKind::Postgres13, "pgr_lock", TABLE).await;
    let source = Postgres::new(&Pipeline::read(&fixture.directory.path().join("pipeline.yaml")).unwrap());

    let mut connection = source.connect_for_locks(Duration::from_secs(3600)).await.unwrap();
    assert!(connection.try_lock(LockKey(1)).await.unwrap());
    let start_query = format!("SELECT xact_start {OTHER_SESSIONS}");
    let first_start = query_source(&mut fixture, &start_query).await;
    let id = connection.fetch_id().await.unwrap();
    assert_eq!(connection.find_holder(LockKey(1)).await.unwrap(), Some(id));
    assert_ne!(query_source(&mut fixture, &start_query).await, first_start);
    let state_query = format!("SELECT state, backend_xid, backend_xmin {OTHER_SESSIONS}");
    assert_eq!(
        query_source(&mut fixture, &state_query).await,
        "idle in transaction,NULL,NULL"
    );
    drop(connection);

    let _silent_connection = source.connect_for_locks(Duration::from_millis(50)).await.unwrap();
    wait_for_source(&mut fixture, &format!("SELECT count(*) {OTHER_SESSIONS}"), "0").await;
}
