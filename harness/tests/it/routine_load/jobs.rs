use std::time::Instant;

use cdcbench::engine::Row;

use crate::fixture::{POLL_INTERVAL, TIMEOUT};
use crate::kafka_source::topic_fixture::TopicFixture;

const FROM_BEGINNING: &str = ", 'property.kafka_default_offsets' = 'OFFSET_BEGINNING'";

/// The table `t` has the sequence column `version`. A message is `id,version,is_deleted`.
async fn create_fixture(name: &str) -> TopicFixture {
    let mut fixture = TopicFixture::create(name, 1).await;
    let creation = "CREATE TABLE t (id INT NOT NULL, version INT) UNIQUE KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 1 \
                    PROPERTIES ('replication_num' = '1', 'function_column.sequence_type' = 'int')";
    fixture.execute_on_doris(creation).await;
    fixture
}

async fn create_job(fixture: &mut TopicFixture, brokers: &str, more_source_properties: &str) {
    let creation = format!(
        "CREATE ROUTINE LOAD loader ON t WITH MERGE COLUMNS TERMINATED BY ',', COLUMNS (id, version, is_deleted), \
         DELETE ON is_deleted = 'yes', ORDER BY version \
         PROPERTIES ('max_batch_interval' = '1', 'strict_mode' = 'true') \
         FROM KAFKA ('kafka_broker_list' = '{brokers}', 'kafka_topic' = '{}'{more_source_properties})",
        fixture.topic
    );
    fixture.execute_on_doris(&creation).await;
}

async fn send_messages(fixture: &TopicFixture, messages: &[&str]) {
    for message in messages {
        fixture.send(0, message).await;
    }
}

/// Returns the job's row once `column` contains `expected`.
async fn wait_for_job(fixture: &mut TopicFixture, column: &str, expected: &str) -> Row {
    let start_time = Instant::now();
    loop {
        let mut rows = fixture.doris.query("SHOW ALL ROUTINE LOAD FOR loader").await.unwrap();
        let job = rows.pop().unwrap();
        if job.get(column).unwrap().contains(expected) {
            return job;
        }
        assert!(start_time.elapsed() < TIMEOUT, "{column} lacks {expected}: {job:?}");
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

#[tokio::test]
async fn a_task_commits_its_offsets_past_an_error_row_and_then_the_job_pauses() {
    let mut fixture = create_fixture("routine_load_errors").await;
    let brokers = fixture.up.url("kafka").to_owned();
    send_messages(&fixture, &["1,5,no", "2,1,no", "1,4,no", "2,2,yes", "", "three,1,no"]).await;

    create_job(&mut fixture, &brokers, FROM_BEGINNING).await;

    let job = wait_for_job(&mut fixture, "ReasonOfStateChanged", "errCode = 102").await;
    assert_eq!(job.get("Progress"), Some(r#"{"0":"5"}"#));
    assert!(job.get("ErrorLogUrls").unwrap().contains("_load_error_log"));
    fixture.wait_for_rows("1,5").await;

    send_messages(&fixture, &["4,1,no"]).await;
    fixture.execute_on_doris("RESUME ROUTINE LOAD FOR loader").await;
    fixture.wait_for_rows("1,5 4,1").await;
    let job = wait_for_job(&mut fixture, "Statistic", r#""errorRows":1"#).await;
    assert_eq!(job.get("State"), Some("RUNNING"));

    fixture.execute_on_doris("DROP TABLE t").await;
    wait_for_job(&mut fixture, "State", "CANCELLED").await;
}

#[tokio::test]
async fn a_job_starts_at_the_end_and_only_a_paused_one_can_be_moved() {
    const MOVE: &str = "ALTER ROUTINE LOAD FOR loader FROM KAFKA ('kafka_partitions' = '0', 'kafka_offsets' =";
    let mut fixture = create_fixture("routine_load_offsets").await;
    let brokers = fixture.up.url("kafka").to_owned();
    send_messages(&fixture, &["1,1,no", "2,1,no"]).await;

    create_job(&mut fixture, &brokers, "").await;
    wait_for_job(&mut fixture, "State", "RUNNING").await;
    send_messages(&fixture, &["3,1,no"]).await;
    fixture.wait_for_rows("3,1").await;

    let rejection = fixture.doris.execute(&format!("{MOVE} '0')")).await.unwrap_err();
    assert!(rejection.to_string().contains("PAUSED jobs"), "{rejection}");
    fixture.execute_on_doris("PAUSE ROUTINE LOAD FOR loader").await;
    fixture.delete_records_before(1).await;
    fixture.execute_on_doris(&format!("{MOVE} '0')")).await;
    fixture.execute_on_doris("RESUME ROUTINE LOAD FOR loader").await;
    wait_for_job(&mut fixture, "ReasonOfStateChanged", "Offset out of range").await;

    fixture.execute_on_doris(&format!("{MOVE} '1')")).await;
    fixture.execute_on_doris("RESUME ALL ROUTINE LOAD").await;
    fixture.wait_for_rows("2,1 3,1").await;
    fixture.execute_on_doris("STOP ROUTINE LOAD FOR loader").await;
}

#[tokio::test]
async fn a_broker_outside_loopback_is_not_contacted() {
    let mut fixture = create_fixture("routine_load_loopback").await;

    create_job(&mut fixture, "kafka.invalid:9092", "").await;

    wait_for_job(&mut fixture, "ReasonOfStateChanged", "not at a loopback address").await;
    fixture.execute_on_doris("STOP ROUTINE LOAD FOR loader").await;
}
