//! Schema changes that show only in the shapes of Debezium's messages.

use serde_json::{Value, json};

use super::fixture::{Consumer, DEBEZIUM, build_event};
use crate::model::Fill;

fn build_insert(position: u64, row: Value) -> Value {
    build_event("c", position, Value::Null, row)
}

fn start_with_one_row(options: &str) -> Consumer {
    let mut consumer = Consumer::new(options);
    consumer.receive(0, &build_insert(1, json!({"id": 1, "v": 1})));
    consumer
}

#[test]
fn a_late_row_of_the_old_shape_gets_the_new_columns_default() {
    let mut consumer = start_with_one_row(DEBEZIUM);
    consumer.receive(0, &build_insert(3, json!({"id": 3, "v": 3, "w": 6})));
    consumer.restart();
    consumer.receive(1, &build_insert(2, json!({"id": 2, "v": 2})));

    assert_eq!(consumer.format_rows(), "1=1 2=2,5 3=3,6");
    assert_eq!(consumer.schema.unwrap().columns[2].fill, Fill::Constant("5".into()));
}

#[test]
fn a_repeat_of_the_old_shape_drops_no_column() {
    let mut consumer = start_with_one_row(DEBEZIUM);
    consumer.receive(0, &build_insert(2, json!({"id": 2, "v": 2, "w": 6})));
    consumer.receive(0, &build_insert(1, json!({"id": 1, "v": 1})));

    assert_eq!(consumer.schema.unwrap().columns.len(), 3);
}

#[test]
fn a_change_that_leaves_existing_values_unknown_is_a_stop_unless_accepted() {
    let cases = [
        (build_insert(2, json!({"id": 2, "w": 2})), "may be a rename"),
        (
            build_insert(2, json!({"id": 2, "v": 2, "made": 0})),
            "no constant default",
        ),
    ];
    for (message, expected) in cases {
        start_with_one_row(DEBEZIUM).assert_stops(0, &message, expected);
        let mut lenient = start_with_one_row(&format!("{DEBEZIUM}\n  scan.accept: unknown-values"));
        lenient.receive(0, &message);
        assert_eq!(lenient.schema.unwrap().columns.last().unwrap().fill, Fill::Null);
    }
}
