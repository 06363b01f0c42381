//! With Kafka in the path, each wrong row is blamed on the stage that lost it.

use cdcbench::engine::Engine;
use cdcbench::fault::{Load, Tamper, Tampered};
use cdcbench::run::{self, RunSpec};
use cdcbench::stages::create_topology;
use cdcbench_reports::history::KafkaVersion::{Absent, Right, Wrong};
use cdcbench_reports::{Outcome, judge, terminal};
use serde_json::Value;

use crate::support::spec;

/// The load and the check prove that Debezium is streaming.
/// The changes without the binlog never reach Kafka. [`drop_marked_rows`] drops the others after it.
const SCENARIO: &str = "
name: dropped-rows
set: {sink.buffer-flush.interval: 100ms}
tables: [{name: orders, preset: orders, rows: 50}]
setup:
  - sql: |
      CREATE TABLE t (id INT PRIMARY KEY, note VARCHAR(20), amount DECIMAL(6,2));
      INSERT INTO t VALUES (1, 'old', 1.5), (2, 'old', 1.5), (3, 'old', 1.5), (4, 'old', 1.5);
steps:
  - load: {rate: 20, for: 2s}
  - check
  - sql: |
      SET sql_log_bin = 0;
      UPDATE t SET note = 'new' WHERE id = 1;
      DELETE FROM t WHERE id = 2;
      INSERT INTO t VALUES (5, 'new', 1.5);
      SET sql_log_bin = 1;
      UPDATE t SET note = 'drop', amount = -2.25 WHERE id = 3;
      DELETE FROM t WHERE id = 4;
      INSERT INTO t VALUES (6, 'drop', 1.5);
expect: {settle: 10s}
";

fn drop_marked_rows(load: Load) -> Tampered {
    if load.table != "t" {
        return Tampered::No;
    }
    let is_delete = |row: &Value| row["__DORIS_DELETE_SIGN__"].to_string().contains('1');
    let rows = serde_json::Deserializer::from_slice(load.body).into_iter::<Value>();
    let kept_rows = rows
        .map(Result::unwrap)
        .filter(|row| row["note"] != "drop" && !is_delete(row));
    let body: String = kept_rows.map(|row| format!("{row}\n")).collect();
    Tampered::Replaced(vec![body.into()])
}

#[tokio::test(flavor = "multi_thread")]
async fn rows_dropped_before_and_after_kafka_are_blamed_on_their_stages() {
    let run_spec = RunSpec {
        pipeline: create_topology("debezium+reference", &[], |_, _, _| Ok(())).unwrap(),
        tamper: Some(Tamper::new(drop_marked_rows)),
        ..spec(SCENARIO, Engine::Mariadb)
    };

    let run = judge(&run::execute(&run_spec).await);

    println!("{}", terminal::summary(&run));
    assert_eq!(run.outcome, Outcome::Diverged);
    let rows = run.check.blame.iter();
    let mut blame = Vec::from_iter(rows.map(|row| (row.key.as_str(), row.stage.as_deref(), row.kafka.version)));
    blame.sort_by_key(|(key, ..)| *key);
    let expected = [
        ("id=1", Some("capture"), Wrong),
        ("id=2", Some("capture"), Wrong),
        ("id=3", Some("apply"), Right),
        ("id=4", Some("apply"), Right),
        ("id=5", Some("capture"), Absent),
        ("id=6", Some("apply"), Right),
    ];
    assert_eq!(blame, expected);
}
