//! Saved state against other servers, and against its own server after its binlog has changed.

use std::time::Instant;

use cdcbench::engine::Engine;

use super::{KINDS, TABLE_SQL, get_reset_sql, purge_binlog};
use crate::fixture::{POLL_INTERVAL, PipelineFixture, TIMEOUT};
use crate::support::{SourceKind, Up};

const WRONG_SERVER: [&str; 2] = ["not the server that the saved state was made from", "--start-over"];

fn point_at(pipeline: &PipelineFixture, up: &Up) {
    let url = url::Url::parse(up.url(pipeline.engine.name())).unwrap();
    pipeline.configure(
        &format!("port: {}\npassword: '{}'", url.port().unwrap(), url.password().unwrap()),
        "",
        "",
    );
}

/// Enough transactions to take a server past the GTIDs of one that ran `TABLE_SQL` and a few more.
fn build_inserts() -> String {
    Vec::from_iter((10..30).map(|id| format!("INSERT INTO t VALUES ({id}, 0)"))).join("; ")
}

#[tokio::test]
async fn unrelated_mariadb_with_overlapping_gtids_is_rejected() {
    let staging = Up::start_private(SourceKind::Mariadb);
    let production = Up::start_private(SourceKind::Mariadb);
    let mut pipeline = PipelineFixture::create_on(&staging, Engine::Mariadb, "shop", TABLE_SQL).await;
    let setup_sql = format!("CREATE TABLE t (id INT PRIMARY KEY, a INT); {}", build_inserts());
    let mut other = PipelineFixture::create_on(&production, Engine::Mariadb, "shop", &setup_sql).await;
    // Both servers rotate their binlog in the same second, as a scheduled job makes them.
    let rotation_time_sql = "SET timestamp = 1700000000";
    pipeline
        .execute_on_source(&format!(
            "{rotation_time_sql}; FLUSH BINARY LOGS; SET timestamp = DEFAULT"
        ))
        .await;
    other.execute_on_source(rotation_time_sql).await;
    pipeline.start_until_exact(&[]).await;
    pipeline.stop().await;

    point_at(&pipeline, &production);
    assert!(
        pipeline
            .run(&["--plan"])
            .await
            .exits(1)
            .stdout
            .contains(WRONG_SERVER[0])
    );
    pipeline.start(&[]);
    pipeline.expect_stop(&WRONG_SERVER).await;

    purge_binlog(&mut other.source).await;
    pipeline.start(&[]);
    pipeline.expect_stop(&WRONG_SERVER).await;
    pipeline.wait_for_rows("1,1 2,2").await;

    point_at(&pipeline, &staging);
    pipeline.execute_on_source("INSERT INTO t VALUES (3, 3)").await;
    pipeline.start_until_exact(&[]).await;
    assert_eq!(pipeline.fetch_metric("copied_rows_total").await, 0.0);
    pipeline.stop().await;

    point_at(&pipeline, &production);
    pipeline.start_until_exact(&["--start-over"]).await;
    pipeline.wait_for_query("SELECT COUNT(*) FROM t", "20").await;
}

#[tokio::test]
async fn server_that_reused_its_gtids_is_rejected() {
    for kind in KINDS {
        let up = Up::start_private(kind);
        let mut pipeline = PipelineFixture::create_on(&up, kind.engine(), "shop", TABLE_SQL).await;
        pipeline.start_until_exact(&[]).await;
        pipeline.stop().await;

        pipeline
            .execute_on_source(&format!("{}; {}", get_reset_sql(kind), build_inserts()))
            .await;
        pipeline.start(&[]);
        pipeline.expect_stop(&WRONG_SERVER).await;

        pipeline.start_until_exact(&["--start-over"]).await;
    }
}

#[tokio::test]
async fn failover_to_a_replica_copies_nothing() {
    for kind in KINDS {
        let primary = Up::start_private(kind);
        let replica = Up::start_private(kind);
        let mut primary_session = primary.server(kind.engine()).connect(None).await.unwrap();
        let mut replica_session = replica.server(kind.engine()).connect(None).await.unwrap();
        primary_session.execute(get_reset_sql(kind)).await.unwrap();
        replica_session
            .execute(&format!("{}; SET GLOBAL server_id = 77", get_reset_sql(kind)))
            .await
            .unwrap();
        replica_session.follow(&primary.server(kind.engine())).await.unwrap();
        let setup_sql = format!("{TABLE_SQL}; CREATE TABLE obsolete (id INT PRIMARY KEY)");
        let mut pipeline = PipelineFixture::create_on(&primary, kind.engine(), "shop", &setup_sql).await;

        // The replica applies each kind of transaction in a later second than the primary ran it.
        let last_transactions = [
            "UPDATE t SET a = a + 1",
            "DROP TABLE obsolete",
            "BEGIN; DELETE FROM t WHERE id = 1; COMMIT",
        ];
        for (index, sql) in last_transactions.into_iter().enumerate() {
            point_at(&pipeline, &primary);
            pipeline
                .execute_on_source(&format!("SET timestamp = {}; {sql}", 1_700_000_000 + index))
                .await;
            pipeline.start_until_exact(&["--start-over"]).await;
            pipeline.stop().await;
            let id = 100 + index;
            pipeline
                .execute_on_source(&format!("INSERT INTO t VALUES ({id}, 0)"))
                .await;
            let started = Instant::now();
            let query = format!("SELECT id FROM shop.t WHERE id = {id}");
            while !replica_session.query(&query).await.is_ok_and(|rows| rows.len() == 1) {
                assert!(started.elapsed() < TIMEOUT, "the replica lacks row {id}");
                tokio::time::sleep(POLL_INTERVAL).await;
            }

            point_at(&pipeline, &replica);
            pipeline.start_until_exact(&[]).await;
            assert_eq!(pipeline.fetch_metric("copied_rows_total").await, 0.0, "{sql}");
            pipeline.stop().await;
        }
    }
}

#[tokio::test]
async fn idle_mariadb_is_recognized_by_its_binlog_file_and_repaired_without_one() {
    let up = Up::start_private(SourceKind::Mariadb);
    let mut pipeline = PipelineFixture::create_on(&up, Engine::Mariadb, "shop", TABLE_SQL).await;
    pipeline
        .execute_on_source("SET timestamp = 1700000000, sql_log_bin = 0")
        .await;
    purge_binlog(&mut pipeline.source).await;
    pipeline.start_until_exact(&[]).await;
    pipeline.stop().await;

    pipeline.start_until_exact(&[]).await;
    assert_eq!(pipeline.fetch_metric("copied_rows_total").await, 0.0);
    pipeline.stop().await;

    pipeline
        .execute_on_source("SET timestamp = 1700000060, sql_log_bin = 0; UPDATE t SET a = 9")
        .await;
    purge_binlog(&mut pipeline.source).await;
    pipeline.start(&[]);
    pipeline.wait_for_rows("1,9 2,9").await;
}
