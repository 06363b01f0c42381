//! The keys, values, headers and topics of Flink CDC's Kafka sink.

use super::capture_fixture::{CaptureFixture, HASHED, SentMessage};

const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9)); INSERT INTO t VALUES (1, 'a')";

#[tokio::test]
async fn every_change_is_sent_with_its_old_row_in_debeziums_format() {
    let mut fixture = CaptureFixture::create("sink_debezium", TABLE, "").await;
    fixture.start(&[]);
    fixture
        .wait_for_tail(&["schema-with-copy", "read > 1,a", "copy-end"])
        .await;
    fixture
        .execute_on_source(
            "BEGIN; UPDATE t SET v = 'b'; UPDATE t SET v = 'c'; UPDATE t SET id = 2; COMMIT; DELETE FROM t",
        )
        .await;

    let expected = ["log 1,a > 1,b", "log 1,b > 1,c", "move 1,c >", "log > 2,c", "log 2,c >"];
    let messages = fixture.wait_for_tail(&expected).await;
    assert_eq!(messages[3].key, r#"{"TableId":"sink_debezium.t","id":1}"#);
    let expected_value = concat!(
        r#"{"before":{"id":1,"v":"a"},"after":{"id":1,"v":"b"},"op":"u","#,
        r#""source":{"db":"sink_debezium","table":"t"}}"#
    );
    assert_eq!(messages[3].value.as_deref(), Some(expected_value));
    fixture.stop().await;
}

#[tokio::test]
async fn the_options_choose_the_topic_the_formats_and_the_headers() {
    let mut fixture = CaptureFixture::create("sink_canal", TABLE, "").await;
    let options = "value.format: canal-json\nkey.format: csv\nsink.add-tableId-to-header-enabled: true\n\
                   sink.custom-header: 'team:shop;tier:1'\nsink.tableId-to-topic.mapping: 'ods.\\.*:sink_canal-all'\n\
                   sink.delivery-guarantee: at-least-once\nproperties.max.request.size: 5000000\nproperties.acks: 1";
    let rules = "route: [{source-table: sink_canal.t, sink-table: ods.items}]\n\
                 transform: [{source-table: sink_canal.t, projection: 'id, UPPER(v) AS upper_v'}]";
    fixture.configure("", options, rules);
    fixture.topic = "sink_canal-all".into();
    fixture.start(&[]);
    fixture.wait_for_tail(&["copy-end"]).await;
    fixture.execute_on_source("UPDATE t SET v = 'b'").await;

    let messages = fixture.wait_for_messages(|messages| messages.len() == 4).await;
    let update = &messages[3];
    let expected_value = concat!(
        r#"{"old":[{"id":1,"upper_v":"A"}],"data":[{"id":1,"upper_v":"B"}],"type":"UPDATE","#,
        r#""database":"ods","table":"items","pkNames":["id"]}"#
    );
    assert_eq!(update.key, "ods.items,1");
    assert_eq!(update.value.as_deref(), Some(expected_value));
    let header_names = ["namespace", "schemaName", "tableName", "team", "tier"];
    let header_values = header_names.map(|name| update.headers[name].as_str());
    assert_eq!(header_values, ["", "ods", "items", "shop", "1"]);
}

#[tokio::test]
async fn merged_shards_keep_equal_keys_apart_and_each_is_removed_alone() {
    let setup_sql = "CREATE TABLE s1 (id INT PRIMARY KEY); CREATE TABLE s2 LIKE s1; \
                     INSERT INTO s1 VALUES (1); INSERT INTO s2 VALUES (1)";
    let mut fixture = CaptureFixture::create("sink_shards", setup_sql, "").await;
    fixture.configure(
        "",
        HASHED,
        r"route: [{source-table: sink_shards.s\d, sink-table: sink_shards.t}]",
    );
    fixture.start(&[]);
    fixture.wait_for_messages(|messages| messages.len() == 6).await;
    fixture.execute_on_source("TRUNCATE s2").await;

    let messages = fixture.wait_for_messages(|messages| messages.len() == 8).await;
    let purge = messages.iter().find(|message| message.kind == "purge").unwrap();
    assert_eq!(purge.summarize(), "purge 1,sink_shards.s2 >");
    assert_eq!(
        purge.key,
        r#"{"TableId":"sink_shards.t","id":1,"_cdc_shard":"sink_shards.s2"}"#
    );

    // No saved state knows of this shard when it is dropped.
    fixture.stop().await;
    std::fs::remove_dir_all(fixture.directory.path().join("pipeline.state")).unwrap();
    fixture.execute_on_source("DROP TABLE s1").await;
    fixture.start(&[]);
    fixture.expect_stop(&["table sink_shards.s1", "--start-over"]).await;
    fixture.start(&["--start-over"]);
    let is_deleted = |message: &SentMessage| message.summarize() == "purge 1,sink_shards.s1 >";
    fixture
        .wait_for_messages(|messages| messages.iter().any(is_deleted))
        .await;
}

#[tokio::test]
async fn a_table_that_is_not_copied_takes_its_old_rows_from_the_log() {
    let setup_sql = format!("{TABLE}; INSERT INTO t VALUES (2, 'x')");
    let mut fixture = CaptureFixture::create("sink_uncopied", &setup_sql, "").await;
    fixture.configure("scan.startup.mode: latest-offset", "", "");
    fixture.start(&[]);
    fixture.wait_for_tail(&["schema"]).await;
    fixture
        .execute_on_source("UPDATE t SET v = 'b' WHERE id = 1; DELETE FROM t WHERE id = 2")
        .await;

    fixture.wait_for_tail(&["schema", "log 1,a > 1,b", "log 2,x >"]).await;
}

#[tokio::test]
async fn an_oversized_row_is_a_stop_or_a_dead_letter_and_its_neighbours_arrive() {
    let setup_sql = "CREATE TABLE t (id INT PRIMARY KEY, v LONGTEXT)";
    let options = "properties.compression.type: none\nsink.topic.properties.max.message.bytes: 20000";
    let mut fixture = CaptureFixture::create("sink_oversized", setup_sql, options).await;
    fixture.start(&[]);
    fixture.wait_for_tail(&["copy-end"]).await;
    fixture
        .execute_on_source("INSERT INTO t VALUES (1, 'a'), (2, REPEAT('x', 30000)), (3, 'c')")
        .await;
    fixture
        .expect_stop(&["table sink_oversized.t", r#"id="2""#, "too large", "max.message.bytes"])
        .await;

    fixture.configure("", &format!("{options}\nsink.dead-letter-file: letters"), "");
    fixture.start(&[]);
    let messages = fixture.wait_for_tail(&["log > 3,c"]).await;
    let summaries = Vec::from_iter(messages.iter().map(SentMessage::summarize));
    assert_eq!(summaries, ["schema-with-copy", "copy-end", "log > 1,a", "log > 3,c"]);
    let letter = std::fs::read_to_string(fixture.directory.path().join("letters")).unwrap();
    let letter: serde_json::Value = serde_json::from_str(&letter).unwrap();
    assert_eq!(letter["row"]["id"], "2");
    assert_eq!(letter["column"], "v");

    // Each of these fits, though a batch of them does not.
    fixture.stop().await;
    fixture
        .execute_on_source("INSERT INTO t SELECT seq, REPEAT('y', 6000) FROM seq_4_to_9")
        .await;
    fixture.start(&[]);
    fixture.wait_for_messages(|messages| messages.len() == 10).await;
}
