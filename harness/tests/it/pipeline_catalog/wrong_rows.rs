//! Pipelines that leave wrong rows.

use super::{Behavior, FinishedRun, LOAD, REPLICATE, add_short_settle};

#[track_caller]
fn assert_diverges(scenario: &str, behavior: Behavior, fragment: &str) {
    let run = FinishedRun::run_copier(&add_short_settle(scenario), behavior);
    run.assert_fails("rows", fragment);
    assert_eq!(run.result["outcome"], "diverged");
}

#[test]
fn losing_a_snapshot_row_fails() {
    assert_diverges(LOAD, Behavior::LosesSnapshotRow, "after the snapshot: 1 row missing");
}

#[test]
fn losing_inserts_fails() {
    assert_diverges(LOAD, Behavior::LosesInserts, "missing");
}

#[test]
fn losing_updates_fails() {
    assert_diverges(LOAD, Behavior::LosesUpdates, "different");
}

#[test]
fn losing_deletes_fails() {
    assert_diverges(LOAD, Behavior::LosesDeletes, "extra");
}

#[test]
fn skipping_a_table_fails() {
    assert_diverges(LOAD, Behavior::SkipsTable, "missing from the target");
}

#[test]
fn skipping_a_column_fails() {
    assert_diverges(LOAD, Behavior::SkipsColumn, "create_time");
}

#[test]
fn duplicating_a_row_fails() {
    assert_diverges(LOAD, Behavior::DuplicatesRows, "1 row duplicated");
}

#[test]
fn turning_empty_strings_into_null_fails() {
    assert_diverges(LOAD, Behavior::TurnsEmptyIntoNull, "after the snapshot");
}

#[test]
fn replacing_non_ascii_characters_fails() {
    assert_diverges(LOAD, Behavior::ReplacesNonAscii, "after the snapshot");
}

#[test]
fn truncating_text_fails() {
    assert_diverges(LOAD, Behavior::TruncatesText, "after the snapshot");
}

#[test]
fn dropping_minus_signs_fails() {
    assert_diverges(LOAD, Behavior::DropsSigns, "after the snapshot");
}

#[test]
fn dropping_fractional_seconds_fails() {
    assert_diverges(LOAD, Behavior::DropsFractionalSeconds, "after the snapshot");
}

#[test]
fn stalling_after_the_snapshot_fails() {
    assert_diverges(LOAD, Behavior::Stalls, "at the end");
}

#[test]
fn ignoring_updates_to_null_fails() {
    let updates = LOAD
        .replace("rate: 40", "rate: 200")
        .replace("rows_per_txn: 2", "rows_per_txn: 10");
    assert_diverges(&updates, Behavior::IgnoresUpdatesToNull, "different");
}

#[test]
fn losing_the_position_in_a_crash_fails() {
    let start = format!(
        "if [ -e started ]; then
           touch restarted
           rm -r {{{{ state_dir }}}}/state
           sed -i -e '/scan.startup.mode/d' -e '/^source:/a\\  scan.startup.mode: latest-offset' {{{{ pipeline_file }}}}
         fi
         touch started
         exec {REPLICATE}"
    );
    let scenario = "source: mariadb
setup: [{sql: 'CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)'}]
steps:
  - pipeline: kill
  - sql: INSERT INTO t VALUES (2)
  - pipeline: start
expect: {settle: 2s}
";
    let other_keys = "max_delay: 1s\nready: test -e restarted || \"$CDCBENCH\" verify {{ pipeline_file }} --recheck 0s";
    FinishedRun::run_script(scenario, &start, other_keys).assert_fails("rows", "1 row missing");
}

/// The tool is idle for 3 s after its snapshot. Both ends are equal until it resumes, and loads a row that was deleted.
fn run_slow_tool_that_loses_deletes(max_delay_line: &str) -> FinishedRun {
    let scenario = "source: mariadb
set: {sink.buffer-flush.interval: 100ms}
setup: [{sql: 'CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)'}]
steps: [{sql: INSERT INTO t VALUES (2); DELETE FROM t WHERE id = 2}]
expect: {settle: 6s}
";
    let start = format!(
        "sed -i '/^sink:/a\\  sink.enable-delete: false' {{{{ pipeline_file }}}}
         {REPLICATE} &
         until \"$CDCBENCH\" verify {{{{ pipeline_file }}}} --recheck 0s; do sleep 0.1; done
         kill $!; wait; touch idle; sleep 3; exec {REPLICATE}"
    );
    FinishedRun::run_script(scenario, &start, &format!("ready: test -e idle\n{max_delay_line}"))
}

#[test]
fn a_slow_tool_that_loses_deletes_fails() {
    run_slow_tool_that_loses_deletes("max_delay: 5s").assert_fails("rows", "1 row extra");
}

#[test]
fn a_slow_tool_that_loses_deletes_and_declares_no_delay_does_not_pass() {
    let run = run_slow_tool_that_loses_deletes("");
    assert_ne!(run.exit_code, Some(0), "{}", run.describe());
}
