//! A wait on the source shows in `/health`.

use std::time::Instant;

use super::helpers::{TABLE, connect_to_source, create_pipeline, start_and_catch_up};
use crate::fixture::{POLL_INTERVAL, PipelineFixture, TIMEOUT};
use crate::support::{SourceKind, Up};

async fn wait_for_problem(pipeline: &PipelineFixture<'_>, expected: &str) {
    let started = Instant::now();
    loop {
        let health = pipeline.fetch_health().await;
        if health["state"] == "blocked" && health["problems"].to_string().contains(expected) {
            return;
        }
        assert!(started.elapsed() < TIMEOUT, "{health}\n{}", pipeline.read_log());
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

#[tokio::test]
async fn a_table_that_cannot_be_published_for_a_lock_is_a_problem_until_the_lock_is_released() {
    let mut pipeline = create_pipeline("pgs_locked", TABLE).await;
    pipeline.configure("tables: pgs_locked.pgs_locked.u", "", "");
    pipeline.start(&[]);
    pipeline.wait_until_idle().await;
    pipeline.stop().await;
    let mut holder = connect_to_source(&pipeline).await;
    holder.execute("BEGIN; LOCK TABLE t IN SHARE MODE").await.unwrap();

    pipeline.configure("", "", "");
    pipeline.start(&[]);
    wait_for_problem(&pipeline, "holds a lock on table pgs_locked.pgs_locked.t").await;

    holder.execute("COMMIT").await.unwrap();
    pipeline.wait_for_rows("1,1 2,2 3,3").await;
    pipeline.wait_until_idle().await;
}

#[tokio::test]
async fn an_open_transaction_and_an_absent_synchronous_standby_are_problems_while_they_last() {
    let up = Up::start_private(SourceKind::Postgres);
    let mut pipeline = PipelineFixture::create_on(&up, SourceKind::Postgres.engine(), "waits", TABLE).await;
    let mut writer = connect_to_source(&pipeline).await;
    writer.execute("BEGIN; DELETE FROM t WHERE id = 1").await.unwrap();
    pipeline.start(&[]);
    wait_for_problem(&pipeline, "waits for write transactions").await;
    writer.execute("COMMIT").await.unwrap();
    start_and_catch_up(&mut pipeline, &[]).await;

    pipeline
        .execute_on_source("ALTER SYSTEM SET synchronous_standby_names = 'absent'")
        .await;
    pipeline.execute_on_source("SELECT pg_reload_conf()").await;
    // Each write is the first to a table since its DDL, and they go on until one waits for the standby.
    let writes = async {
        writer.execute("SET synchronous_commit = on").await.unwrap();
        loop {
            writer
                .execute("ALTER TABLE t SET (fillfactor = 90); UPDATE t SET a = 0")
                .await
                .unwrap();
        }
    };
    tokio::select! {
        () = writes => {}
        () = wait_for_problem(&pipeline, "synchronous standby") => {}
    }

    pipeline
        .execute_on_source("ALTER SYSTEM RESET synchronous_standby_names")
        .await;
    pipeline.execute_on_source("SELECT pg_reload_conf()").await;
    pipeline.wait_for_rows("2,0 3,0").await;
    pipeline.wait_until_idle().await;
}
