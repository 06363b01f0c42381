//! Repeats, partitions and topics.

use serde_json::{Value, json};

use super::topic_fixture::TopicFixture;

#[tokio::test]
async fn repeats_in_old_and_new_partitions_take_no_row_back_after_a_kill() {
    let mut fixture = TopicFixture::create("kafka_repeats", 1).await;
    fixture.send_upsert(0, 1, 1).await;
    fixture.send_upsert(0, 2, 2).await;
    fixture.send_upsert(0, 3, 1).await;
    fixture
        .send(0, &fixture.build_event("d", 4, json!({"id": 2, "v": 2})).to_string())
        .await;
    fixture.start(&[]);
    fixture.wait_for_rows("1,3").await;
    fixture.wait_until_idle().await;
    fixture.start(&[]);
    fixture.wait_for_log("following 1 tables").await;

    fixture.grow_topic(2).await;
    fixture.send_upsert(0, 1, 1).await;
    fixture.send_upsert(1, 2, 2).await;
    fixture.send_upsert(0, 5, 5).await;
    fixture.send_upsert(1, 6, 6).await;

    fixture.wait_for_rows("1,3 5,5 6,6").await;
    assert_eq!(fixture.fetch_metric("repeated_changes_total").await, 2.0);
}

#[tokio::test]
async fn a_backlog_is_merged_around_a_truncate_and_a_new_column() {
    let mut fixture = TopicFixture::create("kafka_backlog", 3).await;
    fixture.send_upsert(0, 1, 1).await;
    fixture.send_upsert(0, 4, 4).await;
    fixture
        .send(
            0,
            &fixture
                .build_event("c", 6, json!({"id": 6, "v": 6, "w": 7}))
                .to_string(),
        )
        .await;
    fixture
        .send(1, &fixture.build_event("t", 3, Value::Null).to_string())
        .await;
    fixture.send_upsert(2, 2, 2).await;
    fixture.send_upsert(2, 5, 5).await;
    fixture.start(&[]);

    fixture.wait_for_rows("4,4,5 5,5,5 6,6,7").await;
}

#[tokio::test]
async fn a_new_topic_joins_a_merged_table_and_truncates_only_its_own_rows() {
    let mut fixture = TopicFixture::create("kafka_shards", 1).await;
    let rules = r"route: [{source-table: kafka_shards.t\.*, sink-table: kafka_shards.merged}]
transform: [{source-table: kafka_shards.\.*, projection: 'id, v * 10 AS v'}]";
    fixture.configure("", "", rules);
    fixture.send_upsert(0, 1, 1).await;
    fixture.start(&[]);
    fixture.wait_for_query("SELECT id, v FROM merged", "1,10").await;

    fixture.topic = "kafka_shards.t2".into();
    fixture.create_topic(&fixture.topic, 1).await;
    let steps = [
        (fixture.build_event("c", 2, json!({"id": 1, "v": 2})), "1,10 1,20"),
        (fixture.build_event("t", 3, Value::Null), "1,10"),
    ];
    for (mut event, expected) in steps {
        event["source"]["table"] = "t2".into();
        fixture.send(0, &event.to_string()).await;
        fixture.wait_for_query("SELECT id, v FROM merged", expected).await;
    }
}

#[tokio::test]
async fn canal_messages_of_several_rows_are_applied() {
    let mut fixture = TopicFixture::create("kafka_canal", 1).await;
    fixture.configure("value.format: canal-json", "", "");
    let changes = [
        (
            "INSERT",
            json!([{"id": "1", "v": "1"}, {"id": "2", "v": "2"}]),
            Value::Null,
        ),
        ("UPDATE", json!([{"id": "3", "v": "1"}]), json!([{"id": "1"}])),
    ];
    for (batch_number, (operation, data, old)) in changes.iter().cycle().take(4).enumerate() {
        let message = json!({
            "id": batch_number, "es": 1000, "ts": 1000, "database": "kafka_canal", "table": "t", "pkNames": ["id"],
            "mysqlType": {"id": "int", "v": "int"}, "type": operation, "data": data, "old": old,
        });
        fixture.send(0, &message.to_string()).await;
    }
    fixture.start(&[]);

    fixture.wait_for_rows("2,2 3,1").await;
}
