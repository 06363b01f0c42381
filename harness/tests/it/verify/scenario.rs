//! What a run records of the check, and how a scenario allows a column.

use serde_json::json;

use crate::support::Folder;

const STAMPED_ROWS: &str = r"
source: mariadb
setup:
  - sql: CREATE TABLE t (id INT PRIMARY KEY, amount INT); INSERT INTO t VALUES (1, 10)
set: {metadata.list: op_ts}
pipeline:
  transform:
    - {source-table: '\.*.t', projection: 'id, abs( `AMOUNT` )*2 AS amount, op_ts AS changed_at'}
steps: [check]
expect: {allow: [t.changed_at]}
";

#[test]
fn a_scenario_allows_a_column_by_name_and_the_run_records_each_expression_and_type() {
    let directory = Folder::new();

    directory.run(STAMPED_ROWS, &[]).exits(0);

    let result = directory.result();
    let check = &result["runs"][0]["check"];
    let definitions = check["tables"][0]["column_definitions"].as_array().unwrap();
    let recorded: Vec<_> = definitions
        .iter()
        .map(|item| json!([item["column"], item["expression"], item["target_type"]]))
        .collect();
    let expected = json!([
        ["id", "id", "int(11)"],
        ["amount", "ABS(amount) * 2", "int(11)"],
        ["changed_at", "op_ts", "bigint(20)"],
    ]);
    assert_eq!(json!(recorded), expected);
    assert!(
        check["tolerances"]
            .to_string()
            .contains("t.changed_at was not compared, as allowed"),
        "{check}"
    );
}
