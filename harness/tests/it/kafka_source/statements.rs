//! Debezium's schema change topic, which the replicator finds by itself.

use serde_json::json;

use super::topic_fixture::TopicFixture;

#[tokio::test]
async fn statements_come_between_the_rows_of_a_backlog() {
    let mut fixture = TopicFixture::create("kafka_statements", 2).await;
    fixture.create_topic("kafka_statements", 1).await;
    fixture.send_upsert(0, 1, 1).await;
    fixture.start(&[]);
    fixture.wait_for_rows("1,1").await;
    fixture.stop().await;

    fixture.send_upsert(1, 2, 2).await;
    fixture.send_statement(3, "DROP TABLE t").await;
    fixture
        .send_statement(4, "CREATE TABLE t (id INT PRIMARY KEY, v INT)")
        .await;
    fixture.send_upsert(0, 5, 5).await;
    fixture.send_statement(6, "ALTER TABLE t RENAME COLUMN v TO w").await;
    let insert = fixture.build_event("c", 7, json!({"id": 7, "w": 7}));
    fixture.send(1, &insert.to_string()).await;
    fixture
        .send_statement(8, "ALTER TABLE t ADD x INT NOT NULL DEFAULT 3")
        .await;
    fixture.start(&[]);
    fixture.wait_for_query("SELECT id, w, x FROM t", "5,5,3 7,7,3").await;

    fixture.send_statement(9, "ALTER TABLE t ADD y INT AS (w + 1)").await;
    fixture
        .expect_stop(&["topic kafka_statements, partition 0, offset 4", "`y` was added"])
        .await;
}

#[tokio::test]
async fn each_shard_of_a_merged_table_can_add_the_same_nullable_column() {
    let mut fixture = TopicFixture::create("kafka_shard_column", 1).await;
    fixture.create_topic("kafka_shard_column", 1).await;
    let route = r"route: [{source-table: kafka_shard_column.t\.*, sink-table: kafka_shard_column.merged}]";
    fixture.configure("", "", route);
    fixture.start(&[]);
    let send_insert = async |position: u64, table: &str, row| {
        let mut event = fixture.build_event("c", position, row);
        event["source"]["table"] = table.into();
        fixture.send(0, &event.to_string()).await;
    };

    send_insert(1, "t1", json!({"id": 1})).await;
    send_insert(2, "t2", json!({"id": 2})).await;
    fixture.send_statement(3, "ALTER TABLE t1 ADD v INT").await;
    send_insert(4, "t1", json!({"id": 4, "v": 4})).await;
    fixture.send_statement(5, "ALTER TABLE t2 ADD v INT").await;
    send_insert(6, "t2", json!({"id": 6, "v": 6})).await;

    fixture
        .wait_for_query("SELECT id, v FROM merged", "1,NULL 2,NULL 4,4 6,6")
        .await;
}
