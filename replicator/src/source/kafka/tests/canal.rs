//! Canal's messages, which have no position.

use serde_json::{Value, json};

use super::fixture::Consumer;
use crate::model::Fill;

const CANAL: &str = "value.format: canal-json";

fn build_message(operation: &str, second: i64, data: Value, old: Value) -> Value {
    json!({
        "id": 1, "ts": 1, "es": second * 1000, "database": "shop", "table": "t", "pkNames": ["id"], "isDdl": false,
        "mysqlType": {"id": "int(11)", "v": "int(11)", "w": "decimal(5,2)", "x": "int(11)"},
        "type": operation, "data": [data], "old": [old],
    })
}

fn build_insert(second: i64, id: &str) -> Value {
    build_message("INSERT", second, json!({"id": id, "v": "0"}), Value::Null)
}

fn build_update(second: i64, old: &str, new: &str) -> Value {
    build_message("UPDATE", second, json!({"id": "1", "v": new}), json!({"v": old}))
}

fn build_delete(second: i64, id: &str) -> Value {
    build_message("DELETE", second, json!({"id": id, "v": "0"}), Value::Null)
}

fn build_statement(second: i64, sql: &str) -> Value {
    json!({"id": 1, "ts": 1, "es": second * 1000, "database": "shop", "table": "t", "isDdl": true, "type": "ALTER", "sql": sql})
}

fn set_batch(mut message: Value, batch_number: usize) -> Value {
    message["id"] = batch_number.into();
    message
}

#[test]
fn a_repeated_batch_takes_no_row_back_even_after_a_restart() {
    let messages = [
        build_insert(1, "1"),
        build_update(1, "0", "1"),
        build_insert(2, "2"),
        build_delete(5, "2"),
        build_update(9, "1", "2"),
    ];
    for restarts in [false, true] {
        let mut consumer = Consumer::new(CANAL);
        messages.iter().for_each(|message| consumer.receive(0, message));
        if restarts {
            consumer.restart();
        }
        for message in &messages {
            consumer.receive(0, &set_batch(message.clone(), 2));
            assert_eq!(consumer.format_rows(), "1=2");
        }
        consumer.receive(0, &build_update(9, "2", "3"));
        assert_eq!(consumer.format_rows(), "1=3");
    }
}

#[test]
fn a_row_that_goes_through_one_change_twice_in_a_second_is_followed() {
    let mut consumer = Consumer::new(CANAL);
    for (batch_number, (old, new)) in [("0", "1"), ("1", "0")].into_iter().cycle().take(5).enumerate() {
        consumer.receive(0, &set_batch(build_update(1, old, new), batch_number));
        assert_eq!(consumer.format_rows(), format!("1={new}"));
    }
}

#[test]
fn an_old_change_that_may_be_a_repeat_is_a_stop() {
    let mut consumer = Consumer::new(CANAL);
    consumer.receive(0, &build_insert(1, "1"));
    consumer.receive(0, &build_delete(5, "1"));

    consumer.assert_stops(0, &set_batch(build_insert(1, "1"), 2), "whether it is a repeat");
}

#[test]
fn a_key_change_is_followed_on_one_partition_and_is_a_stop_on_several() {
    let key_change = build_message("UPDATE", 2, json!({"id": "2", "v": "0"}), json!({"id": "1"}));
    let mut single = Consumer::new(CANAL);
    let mut several = Consumer::new(CANAL);
    single.receive(0, &build_insert(1, "1"));
    several.receive(0, &build_insert(1, "1"));

    single.receive(0, &key_change);
    assert_eq!(single.format_rows(), "2=0");
    several.assert_stops(1, &key_change, "must be ordered");
}

#[test]
fn statements_give_defaults_renames_and_truncates() {
    let mut consumer = Consumer::new(CANAL);
    consumer.receive(0, &build_insert(1, "1"));
    let renamed_id = consumer.schema.as_ref().unwrap().columns[1].id;
    consumer.receive(0, &build_statement(2, "TRUNCATE TABLE t"));
    consumer.receive(
        0,
        &build_statement(3, "ALTER TABLE t CHANGE v x INT, ADD w DECIMAL(5,2) DEFAULT 1.5"),
    );
    consumer.restart();
    consumer.receive(
        0,
        &build_message("INSERT", 4, json!({"id": "2", "x": "7", "w": null}), Value::Null),
    );

    assert_eq!(consumer.format_rows(), "2=7,NULL");
    let columns = &consumer.schema.as_ref().unwrap().columns;
    assert_eq!(columns[1].id, renamed_id);
    assert_eq!(columns[2].fill, Fill::Constant("1.5".into()));
    consumer.assert_stops(0, &build_statement(5, "RENAME TABLE t_new TO t"), "was renamed");
}

#[test]
fn a_key_that_moves_to_another_partition_is_followed_in_order_and_is_a_stop_out_of_order() {
    let mut ordered = Consumer::new(CANAL);
    ordered.receive(0, &build_insert(1, "1"));
    ordered.receive(1, &build_update(1, "0", "1"));
    assert_eq!(ordered.format_rows(), "1=1");

    for restarts in [false, true] {
        let mut overtaken = Consumer::new(CANAL);
        overtaken.receive(0, &build_insert(1, "1"));
        overtaken.receive(1, &build_update(9, "1", "2"));
        if restarts {
            overtaken.restart();
        }
        overtaken.assert_stops(0, &build_update(5, "0", "1"), "a key has moved");
    }
}

#[test]
fn repeated_statements_change_nothing() {
    let messages = [
        build_statement(1, "CREATE TABLE t (id INT PRIMARY KEY)"),
        build_statement(1, "ALTER TABLE t ADD v INT DEFAULT (rand())"),
        build_insert(1, "1"),
        build_statement(4, "DROP TABLE t"),
        build_statement(4, "CREATE TABLE t (id INT PRIMARY KEY, v INT)"),
        build_insert(7, "2"),
    ];
    let mut consumer = Consumer::new(CANAL);
    messages.iter().for_each(|message| consumer.receive(0, message));
    consumer.restart();

    for index in [0, 1, 4] {
        consumer.receive(0, &set_batch(messages[index].clone(), 2));
        assert_eq!(consumer.format_rows(), "2=0");
    }
}
