//! Crashes, and state directories or topics that are lost or out of date.

use std::collections::HashMap;
use std::process::Command;
use std::time::Instant;

use super::capture_fixture::{CaptureFixture, HASHED, SentMessage};
use crate::fixture::{POLL_INTERVAL, TIMEOUT};
use crate::support::finish;

const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 0), (2, 0), (3, 0)";

async fn send_three_rows(name: &str) -> CaptureFixture {
    let mut fixture = CaptureFixture::create(name, TABLE, HASHED).await;
    fixture.start(&[]);
    fixture.wait_for_tail(&["read > 3,0", "copy-end"]).await;
    fixture.wait_until_idle().await;
    fixture.stop().await;
    fixture
}

fn run_shell(fixture: &CaptureFixture, script: &str) {
    let mut shell = Command::new("sh");
    finish(shell.args(["-ec", script]).current_dir(fixture.directory.path())).exits(0);
}

#[tokio::test]
async fn each_version_is_sent_once_and_in_order_across_crashes_and_added_partitions() {
    const ROUND_COUNT: u64 = 6;
    const UPDATES_PER_ROUND: u64 = 40;
    let mut fixture = send_three_rows("sink_crashes").await;
    let update = "UPDATE t SET v = v + 1;".repeat(UPDATES_PER_ROUND as usize / 2);
    for round in 0..ROUND_COUNT {
        fixture.start(&[]);
        fixture.execute_on_source(&update).await;
        let sent_version = round * UPDATES_PER_ROUND + 1;
        let has_version = |message: &SentMessage| message.parse_value()["after"]["v"] == sent_version;
        fixture
            .wait_for_messages(|messages| messages.iter().any(has_version))
            .await;
        fixture.execute_on_source(&update).await;
        fixture.kill();
        if round == ROUND_COUNT / 2 {
            fixture.add_partitions(7).await;
        }
    }
    fixture.start(&[]);

    let last_version = ROUND_COUNT * UPDATES_PER_ROUND;
    let last_update = format!("log 3,{} > 3,{last_version}", last_version - 1);
    let messages = fixture.wait_for_tail(&[&last_update]).await;
    let mut versions = HashMap::new();
    for message in messages.iter().filter(|message| message.kind == "log") {
        let version = versions.entry(&message.key).or_insert(0);
        let value = message.parse_value();
        assert_eq!(value["before"]["v"], *version, "{message:?}");
        *version += 1;
        assert_eq!(value["after"]["v"], *version, "{message:?}");
    }
    assert_eq!(Vec::from_iter(versions.into_values()), [last_version; 3]);
    assert!(messages.iter().any(|message| message.partition >= 3));
}

#[tokio::test]
async fn a_lost_index_or_state_directory_is_rebuilt_from_the_topic() {
    let mut fixture = send_three_rows("sink_lost_state").await;
    run_shell(&fixture, "rm -r pipeline.state/kafka-index-1");
    fixture.execute_on_source("UPDATE t SET v = 1 WHERE id = 1").await;
    fixture.start(&[]);
    fixture
        .wait_for_tail(&["read > 3,0", "copy-end", "log 1,0 > 1,1"])
        .await;
    fixture.stop().await;

    run_shell(&fixture, "rm -r pipeline.state");
    fixture
        .execute_on_source("DELETE FROM t WHERE id = 2; UPDATE t SET v = 3 WHERE id = 3")
        .await;
    fixture.start(&[]);
    let expected = [
        "schema-with-copy",
        "read 1,1 > 1,1",
        "read 3,0 > 3,3",
        "sweep 2,0 >",
        "copy-end",
    ];
    let messages = fixture.wait_for_tail(&expected).await;
    assert!(messages.iter().all(|message| message.epoch == messages[0].epoch));
}

#[tokio::test]
async fn a_restored_state_directory_takes_no_row_back() {
    let mut fixture = send_three_rows("sink_restored").await;
    run_shell(&fixture, "cp -a pipeline.state backup");
    fixture
        .execute_on_source("DELETE FROM t WHERE id > 1; UPDATE t SET v = 1; UPDATE t SET v = 2")
        .await;
    fixture.start(&[]);
    fixture.wait_for_tail(&["log 1,1 > 1,2"]).await;
    fixture.stop().await;

    run_shell(&fixture, "rm -r pipeline.state; mv backup pipeline.state");
    fixture.start(&[]);
    fixture
        .wait_for_tail(&["log 1,1 > 1,2", "schema-with-copy", "read 1,2 > 1,2", "copy-end"])
        .await;
}

#[tokio::test]
async fn retention_matters_only_once_the_index_is_lost_too() {
    let mut fixture = send_three_rows("sink_retention").await;
    fixture.delete_records().await;
    fixture.execute_on_source("DELETE FROM t WHERE id > 1").await;
    fixture.start(&[]);
    let started = Instant::now();
    while fixture.read_messages().await.len() < 2 {
        assert!(started.elapsed() < TIMEOUT, "{}", fixture.read_log());
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    fixture.stop().await;

    run_shell(&fixture, "rm -r pipeline.state");
    fixture.start(&[]);
    fixture
        .expect_stop(&["table sink_retention.t", "no longer has messages", "--copy-again"])
        .await;
    fixture.delete_records().await;
    fixture.start(&["--start-over"]);
    fixture
        .wait_for_tail(&["schema-with-copy", "read > 1,0", "copy-end"])
        .await;
}

#[tokio::test]
async fn a_deleted_topic_is_created_and_filled_again() {
    let mut fixture = send_three_rows("sink_deleted").await;
    fixture.delete_topic().await;
    fixture.start(&[]);
    let messages = fixture.wait_for_tail(&["read > 3,0", "copy-end"]).await;
    assert_eq!(messages.len(), 5);
}

#[tokio::test]
async fn a_table_that_returns_to_its_topic_is_repaired() {
    let mut fixture = send_three_rows("sink_moved").await;
    fixture.configure("", "topic: sink_moved-other", "");
    fixture.topic = "sink_moved-other".into();
    fixture.execute_on_source("DELETE FROM t WHERE id = 2").await;
    fixture.start(&[]);
    fixture.wait_for_tail(&["copy-end"]).await;
    fixture.wait_until_idle().await;
    fixture.stop().await;

    fixture.configure("", HASHED, "");
    fixture.topic = "sink_moved.t".into();
    fixture.start(&[]);
    fixture.wait_for_tail(&["sweep 2,0 >", "copy-end"]).await;
}
