//! Messages that cannot be applied, and their neighbours.

use serde_json::{Value, json};

use super::topic_fixture::TopicFixture;

fn format_location(letter: &Value) -> String {
    format!(
        "{} {} {}",
        letter["topic"].as_str().unwrap(),
        letter["partition"],
        letter["offset"]
    )
}

#[tokio::test]
async fn a_bad_message_is_a_stop_until_there_is_a_dead_letter_file() {
    let mut fixture = TopicFixture::create("kafka_poison", 1).await;
    let build_row = |id: u64, day: &str| fixture.build_event("c", id, json!({"id": id, "day": day})).to_string();
    let messages = [
        build_row(1, "2024-01-01"),
        r#"{"op": "c", "aft"#.to_owned(),
        build_row(2, "2024-02-30"),
        build_row(3, "2024-03-03"),
    ];
    for message in &messages {
        fixture.send(0, message).await;
    }
    for _ in 0..2 {
        fixture.start(&[]);
        fixture
            .expect_stop(&["topic kafka_poison.t, partition 0, offset 1", "not valid JSON"])
            .await;
    }

    fixture.configure("", "sink.dead-letter-file: letters.jsonl", "");
    fixture.start(&[]);
    fixture.wait_for_rows("1,2024-01-01 3,2024-03-03").await;
    fixture.stop().await;
    let text = std::fs::read_to_string(fixture.directory.path().join("letters.jsonl")).unwrap();
    let letters = Vec::from_iter(text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    assert_eq!(
        Vec::from_iter(letters.iter().map(format_location)),
        ["kafka_poison.t 0 1", "kafka_poison.t 0 2"]
    );
    assert_eq!(letters[0]["value"], messages[1]);
}

#[tokio::test]
async fn a_large_row_arrives_and_an_oversized_one_goes_to_the_dead_letter_topic() {
    let mut fixture = TopicFixture::create("kafka_large", 1).await;
    fixture.create_topic("kafka_large_letters", 1).await;
    fixture.configure(
        "scan.message.max-bytes: 3MB",
        "sink.dead-letter-topic: kafka_large_letters",
        "",
    );
    for (id, length) in [(1, 700_000), (2, 1_200_000), (3, 1)] {
        let text = "x".repeat(length);
        let event = fixture.build_event("c", id, json!({"id": id, "a": text, "b": text, "c": text}));
        fixture.send(0, &event.to_string()).await;
    }
    fixture.start(&[]);

    fixture.wait_for_query("SELECT id FROM t", "1 3").await;
    let letter = fixture.read_first_message("kafka_large_letters").await;
    assert_eq!(format_location(&letter), "kafka_large.t 0 1");
    assert_eq!(letter["truncated"], true);
}
