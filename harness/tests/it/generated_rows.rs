//! The keys and values of generated tables.

mod foreign_keys;
mod keys;
mod server_columns;
mod values;

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::{Finished, Folder};

/// A table into which a scenario's SQL inserts named conditions. A false one is an error of the run.
const ASSERTIONS_TABLE: &str =
    "CREATE TABLE assertions (name VARCHAR(60) PRIMARY KEY, holds BOOL CHECK (holds IS TRUE))";

/// Copies rows of the MariaDB table `t (id, version, note)` in a loop. `NOTE` is the expression that it copies for
/// `note`, and `CONDITION` selects the rows.
const POLLER: &str = r#"name: poller
source: mariadb
max_delay: 1s
start: |
  query_source() {
    MYSQL_PWD="$CDCBENCH_SOURCE_PASSWORD" mariadb --no-defaults --default-character-set=utf8mb4 --raw -N \
      -h {{ source.host }} -P {{ source.port }} -u {{ source.user }} {{ source.database }} -e "$1"
  }
  execute_on_doris() {
    MYSQL_PWD="$CDCBENCH_DORIS_PASSWORD" mariadb --no-defaults --default-character-set=utf8mb4 \
      -h {{ doris.query_host }} -P {{ doris.query_port }} -u {{ doris.user }}
  }
  table={{ doris.database }}.t
  echo "CREATE DATABASE IF NOT EXISTS {{ doris.database }};
    CREATE TABLE $table (id BIGINT, version BIGINT, note STRING, updated_at DATETIME(6)) UNIQUE KEY(id)
    DISTRIBUTED BY HASH(id) BUCKETS 1 PROPERTIES ('replication_num' = '1')" | execute_on_doris
  copied=
  while true; do
    rows=$(query_source "SELECT GROUP_CONCAT('(', CONCAT_WS(',', id, version, QUOTE(NOTE), QUOTE(updated_at)), ')')
      FROM t WHERE CONDITION")
    if [ "$rows" != "$copied" ] && [ "$rows" != NULL ]; then
      printf 'INSERT INTO %s VALUES %s' "$table" "$rows" | execute_on_doris
      copied=$rows
    fi
    sleep 0.1
  done
"#;

/// A load of inserts and updates on the table that `POLLER` copies.
const POLLED_SCENARIO: &str = "source: mariadb
tables: [{name: t, rows: 100}]
setup:
  - sql: >
      CREATE TABLE t (id BIGINT PRIMARY KEY, version BIGINT, note VARCHAR(40),
      updated_at DATETIME(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6)) CHARSET utf8mb4
steps: [load: {rate: 200, for: 1s, rows_per_txn: 5, mix: {insert: 1, update: 4}}]
";

fn run_poller(directory: &Folder, scenario: &str, note: &str, condition: &str) -> Finished {
    directory.write(
        "poller.yaml",
        &POLLER.replace("NOTE", note).replace("CONDITION", condition),
    );
    directory.run(scenario, &["--pipeline", "poller.yaml"])
}

/// Returns the `samples` and `notes` of each run.
#[track_caller]
fn assert_passed(directory: &Folder, output: &Finished) -> Vec<Value> {
    println!("{}\n{}", output.stdout, output.stderr);
    for run in directory.result()["runs"].as_array().unwrap() {
        // On a loaded machine the generator can miss its rate, which is no fault of the pipeline.
        let reasons = run["reasons"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|reason| reason["rule"] != "rate");
        assert_eq!(reasons.collect::<Vec<_>>(), [] as [&Value; 0]);
        assert_eq!(run["outcome"], "consistent");
    }
    let text = std::fs::read_to_string(directory.get_output_directory().join("history.jsonl")).unwrap();
    let mut histories = Vec::new();
    for line in text.lines().map(|line| line.parse::<Value>().unwrap()) {
        if line.get("run_started").is_some() {
            histories.push(serde_json::json!({"samples": [], "notes": []}));
        }
        for (key, pointer) in [("samples", "/measurement/sample"), ("notes", "/event/note")] {
            if let Some((history, value)) = histories.last_mut().zip(line.pointer(pointer)) {
                history[key].as_array_mut().unwrap().push(value.clone());
            }
        }
    }
    histories
}

/// Runs `scenario` on the reference replicator, and returns the history of each run.
#[track_caller]
fn run_passing(scenario: &str) -> Vec<Value> {
    let directory = Folder::new();
    let output = directory.run(scenario, &["--set", "sink.buffer-flush.interval=100ms"]);
    assert_passed(&directory, &output)
}

/// The tables with a latency sample of the operation `op`.
fn list_sampled_tables<'a>(history: &'a Value, op: &str) -> BTreeSet<&'a str> {
    let samples = history["samples"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|sample| sample["op"] == op);
    samples.map(|sample| sample["table"].as_str().unwrap()).collect()
}

fn has_note(history: &Value, fragment: &str) -> bool {
    history["notes"]
        .as_array()
        .into_iter()
        .flatten()
        .any(|note| note.as_str().unwrap().contains(fragment))
}
