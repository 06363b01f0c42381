//! What PostgreSQL's rows show of the DDL that it does not send.

use serde_json::{Value, json};

use super::fixture::{Consumer, DEBEZIUM};

fn build_event(op: &str, lsn: u64, before: Value, after: Value) -> Value {
    let source = json!({
        "db": "app", "schema": "shop", "table": "t", "ts_ms": lsn, "txId": lsn,
        "lsn": lsn, "sequence": format!(r#"["{lsn}","{lsn}"]"#),
    });
    json!({"before": before, "after": after, "source": source, "op": op})
}

fn start_with_snapshot(options: &str) -> Consumer {
    let mut consumer = Consumer::new(options);
    for id in (1..=20).rev() {
        consumer.receive(0, &build_event("r", 10, Value::Null, json!({"id": id, "v": 0})));
    }
    consumer
}

#[test]
fn the_first_change_of_an_old_row_shows_whether_a_default_was_constant() {
    let build_row = |id: u64, w: u64| json!({"id": id, "v": 0, "w": w});
    let mut consumer = start_with_snapshot(DEBEZIUM);
    consumer.receive(0, &build_event("c", 11, Value::Null, build_row(30, 6)));
    consumer.receive(0, &build_event("u", 12, build_row(30, 6), build_row(30, 7)));
    consumer.receive(0, &build_event("u", 13, build_row(1, 5), build_row(1, 8)));
    consumer.restart();
    consumer.receive(0, &build_event("u", 14, build_row(1, 8), build_row(1, 9)));

    let update = build_event("u", 15, build_row(2, 77), build_row(2, 78));
    consumer.assert_stops(0, &update, "`w` was added with no constant default");
}

#[test]
fn a_key_that_is_inserted_twice_shows_that_the_table_was_made_again() {
    let build_insert = |lsn: u64, id: u64| build_event("c", lsn, Value::Null, json!({"id": id, "v": lsn}));
    let mut consumer = start_with_snapshot(DEBEZIUM);
    consumer.receive(0, &build_event("d", 11, json!({"id": 1, "v": 0}), Value::Null));
    consumer.receive(0, &build_insert(12, 1));
    consumer.receive(0, &build_insert(12, 1));
    consumer.restart();
    consumer.assert_stops(0, &build_insert(13, 2), "inserted again with no delete");

    let mut lenient = start_with_snapshot(&format!("{DEBEZIUM}\n  scan.accept: missed-rows"));
    lenient.receive(0, &build_insert(13, 2));
    assert_eq!(lenient.rows["2"], "13");
}

#[test]
fn a_new_table_that_begins_with_an_update_was_renamed() {
    let mut update = build_event("u", 11, Value::Null, json!({"id": 1, "v": 1}));
    update["source"]["table"] = "u".into();
    let options = format!("{DEBEZIUM}\n  schema.columns.shop.u: id INT PRIMARY KEY, v INT");

    start_with_snapshot(&options).assert_stops(0, &update, "as after a rename");
}
