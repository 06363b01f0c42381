//! Stops that concern the process rather than a table, each followed by its remedy.

use super::TWO_ROWS;
use crate::fixture::PipelineFixture;
use crate::support::SourceKind::Mariadb;

#[tokio::test]
async fn a_metrics_address_in_use_goes_on_with_another() {
    let mut fixture = PipelineFixture::create(Mariadb, "stop_metrics", TWO_ROWS).await;
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let stopped = fixture
        .run(&["--metrics-addr", &listener.local_addr().unwrap().to_string()])
        .await;
    assert!(stopped.exits(1).stderr.contains("choose another --metrics-addr"));

    fixture.start(&[]);
    fixture.wait_for_rows("1,10 2,20").await;
}

#[tokio::test]
async fn an_unwritable_dead_letter_file_loses_no_row() {
    let mut fixture = PipelineFixture::create(
        Mariadb,
        "stop_dead_letters",
        "CREATE TABLE t (id INT PRIMARY KEY, v TEXT)",
    )
    .await;
    fixture.configure(
        "",
        "sink.dead-letter-file: missing/dead.jsonl\nsink.max-string-bytes: 8",
        "",
    );
    fixture.start(&[]);
    fixture.wait_until_idle().await;
    fixture
        .execute_on_source("INSERT INTO t VALUES (1, 'far too long'), (2, 'short')")
        .await;
    fixture.expect_stop(&["dead-letter file", "correct the path"]).await;

    fixture.configure("", "sink.dead-letter-file: dead.jsonl\nsink.max-string-bytes: 8", "");
    fixture.start(&[]);
    fixture.wait_for_rows("2,short").await;
    assert!(
        std::fs::read_to_string(fixture.directory.path().join("dead.jsonl"))
            .unwrap()
            .contains("far too long")
    );
}

#[tokio::test]
async fn a_rewind_to_an_unknown_time_goes_on_with_a_listed_one_across_schema_changes() {
    let mut fixture = PipelineFixture::create(Mariadb, "stop_rewind", TWO_ROWS).await;
    fixture.start(&[]);
    fixture.wait_for_rows("1,10 2,20").await;
    fixture.stop().await;
    fixture.start(&[]);
    fixture
        .execute_on_source("ALTER TABLE t RENAME COLUMN v TO old; ALTER TABLE t ADD v INT DEFAULT 5")
        .await;
    fixture.wait_for_rows("1,10,5 2,20,5").await;
    fixture.stop().await;
    fixture.start(&["--rewind", "2020-01-01T00:00:00Z"]);
    fixture.expect_stop(&["no position was recorded", "--positions"]).await;

    let positions = fixture.run(&["--positions"]).await;
    fixture.start(&["--rewind", positions.exits(0).stdout.split_once(' ').unwrap().0]);
    fixture.execute_on_source("INSERT INTO t VALUES (3, 30, 6)").await;
    fixture.wait_for_rows("1,10,5 2,20,5 3,30,6").await;
}
