//! Topics that no longer have what the replicator needs.

use super::topic_fixture::TopicFixture;

async fn replicate_two_rows(name: &str) -> TopicFixture {
    let mut fixture = TopicFixture::create(name, 1).await;
    fixture.send_upsert(0, 1, 1).await;
    fixture.send_upsert(0, 2, 2).await;
    fixture.start(&[]);
    fixture.wait_for_rows("1,1 2,2").await;
    fixture.wait_until_idle().await;
    fixture
}

#[tokio::test]
async fn retention_is_a_stop_only_past_the_saved_offset_and_its_remedy_works() {
    let mut fixture = replicate_two_rows("kafka_retention").await;
    fixture.stop().await;
    fixture.delete_records_before(2).await;
    fixture.send_upsert(0, 3, 3).await;
    fixture.start(&[]);
    fixture.wait_for_rows("1,1 2,2 3,3").await;
    fixture.wait_until_idle().await;
    fixture.stop().await;

    fixture.send_upsert(0, 4, 4).await;
    fixture.delete_records_before(4).await;
    fixture.start(&[]);
    fixture
        .expect_stop(&["topic kafka_retention.t, partition 0", "offsets 3 to 3", "retention"])
        .await;

    let snapshot_ms = jiff::Timestamp::now().as_millisecond();
    fixture
        .send(
            0,
            &fixture
                .build_event("r", 9, serde_json::json!({"id": 4, "v": 4}))
                .to_string(),
        )
        .await;
    fixture.execute_on_doris("DROP TABLE t").await;
    fixture.configure(
        &format!("scan.startup: {{mode: timestamp, timestamp-millis: {snapshot_ms}}}"),
        "",
        "",
    );
    fixture.start(&["--start-over"]);
    fixture.wait_for_rows("4,4").await;
}

#[tokio::test]
async fn a_topic_that_was_recreated_and_refilled_is_a_stop() {
    let mut fixture = replicate_two_rows("kafka_refilled").await;
    fixture.stop().await;
    fixture.recreate_topic().await;
    for position in 3..6 {
        fixture.send_upsert(0, position, position).await;
    }
    fixture.start(&[]);

    fixture
        .expect_stop(&["was deleted and created again", "offset 1 holds another message"])
        .await;
    fixture.wait_for_rows("1,1 2,2").await;
}

#[tokio::test]
async fn a_topic_that_is_recreated_under_a_running_replicator_is_a_stop() {
    let mut fixture = replicate_two_rows("kafka_recreated").await;
    fixture.recreate_topic().await;

    fixture
        .expect_stop(&["topic kafka_recreated.t, partition 0", "was deleted"])
        .await;
}

#[tokio::test]
async fn a_deleted_topic_is_a_stop_until_its_table_is_left_out() {
    let mut fixture = replicate_two_rows("kafka_deleted").await;
    fixture.stop().await;
    fixture.create_topic("kafka_deleted.other", 1).await;
    fixture.send_upsert(0, 3, 3).await;
    fixture.delete_topic().await;
    fixture.start(&[]);
    fixture
        .expect_stop(&["topic kafka_deleted.t, partition 0 was deleted", "tables.exclude"])
        .await;

    fixture.configure("tables.exclude: kafka_deleted.t", "", "");
    fixture.start(&[]);
    fixture.wait_until_idle().await;
}

#[tokio::test]
async fn a_first_start_after_retention_is_a_stop_unless_accepted() {
    let mut fixture = TopicFixture::create("kafka_expired", 1).await;
    fixture.send_upsert(0, 1, 1).await;
    fixture.send_upsert(0, 2, 2).await;
    fixture.delete_records_before(1).await;
    fixture.start(&[]);
    fixture.expect_stop(&["begins at offset 1", "missed-rows"]).await;

    fixture.configure("scan.accept: missed-rows", "", "");
    fixture.start(&[]);
    fixture.wait_for_rows("2,2").await;
}

#[tokio::test]
async fn a_resync_is_a_stop_until_every_table_with_skipped_messages_has_a_snapshot() {
    let mut fixture = replicate_two_rows("kafka_resync").await;
    fixture.wait_for_committed_offset().await;
    fixture.stop().await;
    fixture.send_upsert(0, 3, 1).await;
    let snapshot_ms = jiff::Timestamp::now().as_millisecond() + 1;
    fixture.configure(
        &format!("scan.startup: {{mode: timestamp, timestamp-millis: {snapshot_ms}}}"),
        "",
        "",
    );
    fixture.start(&["--start-over"]);
    fixture
        .expect_stop(&["skips unread messages", "no snapshot of table kafka_resync.t"])
        .await;

    let snapshot_row = fixture.build_event("r", 9, serde_json::json!({"id": 1, "v": 3}));
    fixture.send(0, &snapshot_row.to_string()).await;
    fixture.start(&["--start-over"]);
    fixture.wait_for_rows("1,3 2,2").await;
}
