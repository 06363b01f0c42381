//! Rows that change or vanish with no row events reach the topic as ordinary messages.

use super::capture_fixture::{CaptureFixture, HASHED, SentMessage};

#[tokio::test]
async fn cascades_repairs_truncates_and_drops_are_sent_as_deletes() {
    let setup_sql = "CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent VALUES (7), (8), (9); \
                     CREATE TABLE t (id INT PRIMARY KEY, p INT, \
                     CONSTRAINT fk FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE); \
                     INSERT INTO t VALUES (1, 7), (2, 8), (3, 9), (4, 9)";
    let mut fixture = CaptureFixture::create("sink_removals", setup_sql, HASHED).await;
    fixture.start(&[]);
    fixture.wait_for_tail(&["copy-end"]).await;

    fixture.execute_on_source("DELETE FROM parent WHERE id = 7").await;
    fixture.wait_for_tail(&["copy-end", "read 1,7 >"]).await;
    fixture.execute_on_source("UPDATE parent SET id = 6 WHERE id = 8").await;
    fixture.wait_for_tail(&["read 1,7 >", "read 2,8 > 2,6"]).await;

    fixture
        .execute_on_source(
            "ALTER TABLE t DROP FOREIGN KEY fk; ALTER TABLE t PARTITION BY RANGE (id) \
             (PARTITION low VALUES LESS THAN (3), PARTITION high VALUES LESS THAN MAXVALUE); \
             ALTER TABLE t TRUNCATE PARTITION low",
        )
        .await;
    fixture.wait_for_tail(&["read 2,8 > 2,6", "sweep 2,6 >"]).await;

    fixture
        .execute_on_source("TRUNCATE t; INSERT INTO t VALUES (3, 1)")
        .await;
    fixture
        .wait_for_tail(&["truncate", "purge 3,9 >", "purge 4,9 >", "log > 3,1"])
        .await;
    fixture.execute_on_source("DROP TABLE t").await;
    fixture.wait_for_tail(&["log > 3,1", "drop", "purge 3,1 >"]).await;
    fixture
        .execute_on_source("CREATE TABLE t (id INT PRIMARY KEY) SELECT 5 AS id")
        .await;
    let is_recreated = |message: &SentMessage| message.summarize().ends_with(" > 5");
    fixture
        .wait_for_messages(|messages| messages.iter().any(is_recreated))
        .await;
}

#[tokio::test]
async fn rows_are_sent_again_only_for_a_schema_change_that_affects_them() {
    let setup_sql = "CREATE TABLE t (id INT PRIMARY KEY, v INT NOT NULL); INSERT INTO t VALUES (1, 10)";
    let mut fixture = CaptureFixture::create("sink_schemas", setup_sql, HASHED).await;
    fixture.start(&[]);
    fixture.wait_for_tail(&["copy-end"]).await;

    let steps: [(&str, &[&str]); 7] = [
        (
            "ALTER TABLE t ADD note VARCHAR(5); UPDATE t SET note = 'n'",
            &["copy-end", "schema", "log 1,10,null > 1,10,n"],
        ),
        (
            "ALTER TABLE t MODIFY note VARCHAR(20)",
            &["log 1,10,null > 1,10,n", "schema"],
        ),
        ("ALTER TABLE t DROP note", &["schema", "schema"]),
        (
            "ALTER TABLE t ADD w INT NOT NULL DEFAULT 5",
            &["schema", "schema-with-copy", "read 1,10,5 > 1,10,5", "copy-end"],
        ),
        (
            "ALTER TABLE t CHANGE v u INT NOT NULL AFTER w",
            &["copy-end", "schema-with-copy", "read 1,5,10 > 1,5,10", "copy-end"],
        ),
        (
            "ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (u)",
            &[
                "reset",
                "purge 1,5,10 >",
                "schema-with-copy",
                "read > 1,5,10",
                "copy-end",
            ],
        ),
        ("DELETE FROM t", &["copy-end", "log 1,5,10 >"]),
    ];
    for (sql, expected) in steps {
        fixture.execute_on_source(sql).await;
        fixture.wait_for_tail(expected).await;
    }
    assert_eq!(fixture.fetch_metric("repairs_total").await, 1.0);
    let last_key = fixture.read_messages().await.pop().unwrap().key;
    assert_eq!(last_key, r#"{"TableId":"sink_schemas.t","u":10}"#);
}
