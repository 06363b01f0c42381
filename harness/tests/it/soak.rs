//! A run that writes enough for the audit to drain doris-sim's record of commits is judged as any other.

use crate::support::Folder;

/// The load deletes the row `id=1`. The check after the backlog drains the record, which then holds over 20 MB.
const DRAINING_SCENARIO: &str = "source: mariadb
set: {sink.buffer-flush.interval: 100ms}
tables:
  - {name: small, preset: narrow, rows: 1}
  - {name: documents, preset: document, value_bytes: 500kB}
steps:
  - backlog: {rows: 32, rows_per_txn: 1, tables: [small], mix: {delete: 1}}
  - backlog: {rows: 60, rows_per_txn: 5, tables: [documents], mix: {insert: 1}}
";

#[test]
fn drained_run_passes_with_no_omission() {
    let directory = Folder::new();
    let last_step = "  - backlog: {rows: 20, rows_per_txn: 1, mix: {insert: 1, update: 1, delete: 1}}";

    let output = directory.run(&format!("{DRAINING_SCENARIO}{last_step}"), &[]);

    assert!(!output.exits(0).stdout.contains("Only the end state"));
}

#[test]
fn row_that_returns_after_its_delete_was_drained_is_found() {
    let directory = Folder::new();
    let last_step = "  - target_sql: INSERT INTO small VALUES (1, 0)\nexpect: {settle: 1s}";

    directory.run(&format!("{DRAINING_SCENARIO}{last_step}"), &[]).exits(1);

    let run = &directory.result()["runs"][0];
    let reasons = run["reasons"].to_string();
    assert!(reasons.contains("version 0 after the row was deleted"), "{reasons}");
    let tables = run["check"]["tables"].as_array().unwrap();
    let wrong_row = tables.iter().find_map(|table| table["examples"].get(0)).unwrap();
    let loads = wrong_row["loads"].as_array().unwrap();
    assert_eq!(loads.len(), 1, "only the insert is still in the record: {loads:?}");
}
