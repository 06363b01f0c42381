//! The statements in Debezium's schema change topic.

use serde_json::{Value, json};

use super::fixture::{Consumer, DEBEZIUM, build_event, build_statement};
use crate::model::Fill;

const STATEMENT_PARTITION: i32 = 9;
const CREATE_TABLE: &str =
    "CREATE TABLE t (id INT PRIMARY KEY, v INT, e ENUM('a', 'b'), s SET('a', 'b'), note VARCHAR(9))";
const CREATE_CHILD: &str =
    "CREATE TABLE child (id INT PRIMARY KEY, v INT, FOREIGN KEY (v) REFERENCES t (id) ON DELETE CASCADE)";

fn build_insert(position: u64, id: u64) -> Value {
    build_event("c", position, Value::Null, json!({"id": id, "v": id}))
}

fn build_child_insert(position: u64) -> Value {
    let mut insert = build_insert(position, 7);
    insert["source"]["table"] = "child".into();
    insert
}

fn build_consumer(option: &str) -> Consumer {
    Consumer::new(&format!(
        "{DEBEZIUM}\n  schema.columns.shop.child: id INT PRIMARY KEY, v INT\n  {option}"
    ))
}

fn start_with_one_row(option: &str) -> Consumer {
    let mut consumer = build_consumer(option);
    execute(&mut consumer, 1, CREATE_TABLE);
    consumer.receive(0, &build_insert(10, 1));
    consumer.restart();
    consumer
}

fn execute(consumer: &mut Consumer, position: u64, sql: &str) {
    consumer.receive(STATEMENT_PARTITION, &build_statement(position, sql));
}

#[test]
fn harmless_statements_stop_nothing() {
    let statements = [
        "ALTER TABLE t ADD INDEX (v), COMMENT 'x', ENGINE = InnoDB",
        "ALTER TABLE t MODIFY v BIGINT NOT NULL, MODIFY note TEXT, MODIFY e ENUM('c', 'a', 'b')",
        "ALTER TABLE t CONVERT TO CHARACTER SET utf8mb4",
        "ALTER TABLE t ALTER v SET DEFAULT 3",
        "ALTER TABLE t ADD PARTITION (PARTITION p9 VALUES LESS THAN (9))",
        "CREATE TABLE IF NOT EXISTS t (id INT PRIMARY KEY)",
        "OPTIMIZE TABLE t",
        "RENAME TABLE uncaptured TO uncaptured_old",
        "ALTER TABLE other.t DROP PARTITION p0",
        CREATE_CHILD,
    ];
    for sql in statements {
        let mut consumer = start_with_one_row("");
        execute(&mut consumer, 20, sql);
        consumer.receive(0, &build_insert(30, 2));
        assert_eq!(consumer.format_rows(), "1=1 2=2", "{sql}");
    }
}

#[test]
fn an_added_column_is_declared_with_no_row_to_show_it() {
    let constant = |text: &str| Fill::Constant(text.into());
    let cases = [
        ("INT", Fill::Null),
        ("INT NOT NULL", constant("0")),
        ("VARCHAR(9) NOT NULL DEFAULT 'it''s'", constant("it's")),
        ("BOOLEAN NOT NULL DEFAULT TRUE", constant("1")),
        ("BIT(1) DEFAULT b'1'", constant("1")),
        ("ENUM('x', 'y') NOT NULL", constant("x")),
        (
            "DATETIME DEFAULT '2024-02-29 01:02:03'",
            constant("2024-02-29 01:02:03"),
        ),
        ("TIMESTAMP NULL", Fill::Null),
    ];
    for (definition, expected) in cases {
        let mut consumer = start_with_one_row("");
        execute(&mut consumer, 20, &format!(r#"ALTER TABLE "t" ADD c {definition}"#));
        assert_eq!(consumer.format_columns(), "id v c");
        assert_eq!(consumer.schema.unwrap().columns[2].fill, expected, "{definition}");
    }
}

#[test]
fn a_statement_that_changes_existing_rows_is_a_stop_unless_accepted() {
    let cases = [
        ("ALTER TABLE t ADD c INT AS (v + 1)", "`c` was added", "unknown-values"),
        (
            "ALTER TABLE t ADD c INT DEFAULT (v + 1)",
            "`c` was added",
            "unknown-values",
        ),
        (
            "ALTER TABLE t ADD c INT AUTO_INCREMENT UNIQUE",
            "`c` was added",
            "unknown-values",
        ),
        (
            "ALTER TABLE t MODIFY s SET('b', 'a')",
            "type of column `s`",
            "unknown-values",
        ),
        (
            "ALTER TABLE t MODIFY note BLOB",
            "type of column `note`",
            "unknown-values",
        ),
        ("RENAME TABLE t TO _t_old", "was renamed", "missed-rows"),
        ("ALTER TABLE _t_new RENAME TO t", "was renamed", "missed-rows"),
        ("ALTER TABLE t TRUNCATE PARTITION p0", "removed rows", "missed-rows"),
        (
            "ALTER TABLE u EXCHANGE PARTITION p0 WITH TABLE t",
            "moved rows",
            "missed-rows",
        ),
        ("DROP TABLE T", "may be the same table", "missed-rows"),
    ];
    for (sql, expected, risk) in cases {
        for expected in [expected, risk] {
            start_with_one_row("").assert_stops(STATEMENT_PARTITION, &build_statement(20, sql), expected);
        }
        let mut lenient = start_with_one_row(&format!("scan.accept: {risk}"));
        execute(&mut lenient, 20, sql);
        lenient.receive(0, &build_insert(30, 2));
        assert_eq!(lenient.format_rows(), "1=1 2=2", "{sql}");
    }
}

#[test]
fn a_rewrite_of_an_empty_table_matters_only_to_an_older_row_that_arrives_late() {
    let rewrite = "ALTER TABLE t ADD c INT AS (v + 1)";
    let mut consumer = build_consumer("");
    execute(&mut consumer, 1, CREATE_TABLE);
    execute(&mut consumer, 20, rewrite);
    consumer.receive(0, &build_insert(30, 2));
    execute(&mut consumer, 1, CREATE_TABLE);
    execute(&mut consumer, 20, rewrite);
    assert_eq!(consumer.format_rows(), "2=2");

    consumer.assert_stops(1, &build_insert(10, 1), "`c` was added");
}

#[test]
fn a_table_that_got_its_rows_by_a_rename_needs_a_snapshot() {
    let start_with_rename = || {
        let mut consumer = build_consumer("");
        execute(&mut consumer, 1, "RENAME TABLE uncaptured TO t");
        consumer
    };

    start_with_rename().assert_stops(0, &build_insert(10, 1), "was renamed");
    let mut consumer = start_with_rename();
    consumer.receive(0, &build_event("r", 5, Value::Null, json!({"id": 5, "v": 5})));
    consumer.receive(0, &build_insert(10, 1));
    assert_eq!(consumer.format_rows(), "1=1 5=5");
}

#[test]
fn a_renamed_column_keeps_its_values_also_in_a_late_row() {
    let mut consumer = start_with_one_row("");
    let id = consumer.schema.as_ref().unwrap().columns[1].id;
    execute(&mut consumer, 20, "ALTER TABLE t RENAME COLUMN V TO w");
    consumer.receive(1, &build_insert(15, 2));
    consumer.receive(0, &build_event("c", 30, Value::Null, json!({"id": 3, "w": 3})));

    assert_eq!(consumer.format_rows(), "1=1 2=2 3=3");
    assert_eq!(consumer.format_columns(), "id w");
    assert_eq!(consumer.schema.unwrap().columns[1].id, id);
}

#[test]
fn a_column_that_is_dropped_and_added_is_another_column() {
    let mut consumer = start_with_one_row("");
    let id = consumer.schema.as_ref().unwrap().columns[1].id;
    execute(&mut consumer, 20, "ALTER TABLE t DROP v, ADD v INT");

    assert_ne!(consumer.schema.as_ref().unwrap().columns[1].id, id);
    consumer.assert_stops(1, &build_insert(15, 2), "out of order");
}

#[test]
fn drops_are_followed_unless_a_snapshot_reports_them() {
    let statements = [
        "DROP TABLE u, t",
        "DROP DATABASE shop",
        "CREATE OR REPLACE TABLE t (id INT PRIMARY KEY)",
    ];
    for sql in statements {
        let mut consumer = start_with_one_row("");
        let mut in_snapshot = build_statement(20, sql);
        in_snapshot["source"]["snapshot"] = "true".into();
        consumer.receive(STATEMENT_PARTITION, &in_snapshot);
        assert_eq!(consumer.format_rows(), "1=1");

        execute(&mut consumer, 20, sql);
        consumer.receive(1, &build_insert(15, 2));
        consumer.receive(0, &build_insert(30, 3));
        assert_eq!(consumer.format_rows(), "3=3", "{sql}");
    }
}

#[test]
fn another_connectors_table_of_the_same_name_is_another_table() {
    let mut consumer = start_with_one_row("");
    let mut drop = build_statement(20, "DROP TABLE t");
    drop["source"]["name"] = "other".into();
    consumer.receive(STATEMENT_PARTITION, &drop);

    assert_eq!(consumer.format_rows(), "1=1");
}

#[test]
fn a_change_that_can_cascade_is_a_stop_in_either_order() {
    let update = build_event("u", 40, json!({"id": 1, "v": 1}), json!({"id": 1, "v": 2}));
    let delete = build_event("d", 50, json!({"id": 1, "v": 2}), Value::Null);
    let start_with_child = |option| {
        let mut consumer = start_with_one_row(option);
        execute(&mut consumer, 20, CREATE_CHILD);
        consumer.receive(0, &update);
        consumer
    };

    let mut child_first = start_with_child("");
    child_first.receive(1, &build_child_insert(30));
    child_first.assert_stops(0, &delete, "table shop.child");

    let mut parent_first = start_with_child("");
    parent_first.receive(0, &delete);
    parent_first.assert_stops(1, &build_child_insert(30), "can cascade");

    for option in ["scan.accept: cascades", "tables.exclude: shop.child"] {
        let mut consumer = start_with_child(option);
        consumer.receive(1, &build_child_insert(30));
        consumer.receive(0, &delete);
    }
}

#[test]
fn a_cascade_from_a_table_that_is_not_read_is_a_stop() {
    let mut consumer = build_consumer("tables.exclude: shop.t");
    execute(&mut consumer, 20, CREATE_CHILD);

    consumer.assert_stops(1, &build_child_insert(30), "whose changes this pipeline does not read");
}

#[test]
fn a_move_to_another_database_is_a_stop_though_the_message_names_only_that_one() {
    let mut rename = build_statement(20, "RENAME TABLE t TO archive.t_2024");
    rename["databaseName"] = "archive".into();

    start_with_one_row("").assert_stops(STATEMENT_PARTITION, &rename, "table shop.t,");
}
