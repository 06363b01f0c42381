//! Keys of every type, tables with no key, and shards whose keys overlap.

use std::collections::BTreeSet;

use super::{ASSERTIONS_TABLE, has_note, list_sampled_tables, run_passing};
use crate::support::Folder;

/// Each table has a name, and the definition of its key and indexes.
fn assert_updates_are_sampled(source: &str, setup: &str, tables: &[(&str, &str)]) {
    let entries: Vec<_> = tables
        .iter()
        .map(|(name, _)| format!("{{name: {name}, rows: 48}}"))
        .collect();
    let create = |(name, key): &(&str, &str)| format!("CREATE TABLE {name} (version INT, note VARCHAR(20), {key};");
    let histories = run_passing(&format!(
        "source: {source}
tables: [{}]
setup:
  - sql: >
      {} {setup}
steps: [load: {{rate: 200, for: 2s, mix: {{insert: 2, update: 6, delete: 1}}}}]",
        entries.join(", "),
        tables.iter().map(create).collect::<String>(),
    ));

    let expected: BTreeSet<_> = tables.iter().map(|(name, _)| *name).collect();
    assert_eq!(list_sampled_tables(&histories[0], "update"), expected);
    assert!(!has_note(&histories[0], "No latency"), "{}", histories[0]["notes"]);
}

#[test]
fn mariadb_keys_of_every_type_are_generated_and_sampled() {
    let tables = [
        ("by_tinyint", "id TINYINT PRIMARY KEY)"),
        (
            "by_code",
            "id CHAR(2) PRIMARY KEY, email VARCHAR(40), UNIQUE (email(5)))",
        ),
        ("by_binary", "id BINARY(16) PRIMARY KEY)"),
        ("by_date", "id DATE PRIMARY KEY)"),
        ("by_datetime", "id DATETIME(3) PRIMARY KEY)"),
        ("by_decimal", "id DECIMAL(4,2) PRIMARY KEY)"),
        (
            "by_enum_and_year",
            "kind ENUM('a', 'b'), born YEAR, PRIMARY KEY (kind, born))",
        ),
        (
            "partitioned",
            "id BIGINT, day DATE, PRIMARY KEY (id, day)) PARTITION BY HASH (YEAR(day)) PARTITIONS 3",
        ),
        (
            "by_region",
            "id INT, region INT, PRIMARY KEY (region, id)) PARTITION BY LIST (region) (PARTITION a VALUES IN (-7, 9000))",
        ),
    ];
    assert_updates_are_sampled("mariadb", "", &tables);
}

#[test]
fn postgres_keys_of_every_type_are_generated_and_sampled() {
    let tables = [
        (
            "by_smallint",
            "id SMALLSERIAL PRIMARY KEY, a SMALLINT, b SMALLINT, UNIQUE (a, b))",
        ),
        ("by_uuid", "id UUID PRIMARY KEY)"),
        ("by_bytea", "id BYTEA PRIMARY KEY)"),
        ("by_padded_text", "id CHAR(30) PRIMARY KEY)"),
        ("by_bool_and_time", "flag BOOL, at TIMESTAMP, PRIMARY KEY (flag, at))"),
        (
            "partitioned",
            "id BIGINT, day DATE, PRIMARY KEY (id, day)) PARTITION BY RANGE (day)",
        ),
        (
            "by_region",
            "id INT, region TEXT, PRIMARY KEY (region, id)) PARTITION BY LIST (region)",
        ),
    ];
    let partitions = "CREATE TABLE early PARTITION OF partitioned FOR VALUES FROM ('2012-01-01') TO ('2012-02-01'); \
        CREATE TABLE late PARTITION OF partitioned FOR VALUES FROM ('2012-02-01') TO ('2012-03-01'); \
        CREATE TABLE europe PARTITION OF by_region FOR VALUES IN ('eu', 'it''s')";
    assert_updates_are_sampled("postgres", partitions, &tables);
}

#[test]
fn a_used_up_key_space_gets_updates_and_a_note() {
    let histories = run_passing(
        "source: mariadb
tables: [{name: t, rows: 250}]
setup: [sql: 'CREATE TABLE t (id TINYINT PRIMARY KEY, version INT)']
steps: [load: {rate: 50, for: 1s, mix: {insert: 1}}]",
    );

    assert!(has_note(&histories[0], "t ran out of unused keys"));
    assert_eq!(list_sampled_tables(&histories[0], "update"), ["t"].into());
}

#[test]
fn more_rows_than_the_key_can_hold_are_rejected() {
    let scenario = "source: mariadb
tables: [{name: t, rows: 256}]
setup: [sql: 'CREATE TABLE t (id TINYINT PRIMARY KEY)']";

    let output = Folder::new().run(scenario, &[]);

    assert_ne!(output.code, Some(0));
    let printed = output.stdout + &output.stderr;
    assert!(
        printed.contains("`rows` is 256, but (id) has only 255 unused values"),
        "{printed}"
    );
}

#[test]
fn a_table_with_no_key_gets_duplicates_and_all_kinds_of_change() {
    let histories = run_passing(&format!(
        "source: mariadb
tables: [{{name: log, rows: 64}}, {{name: flags, rows: 10}}]
pipeline: {{source: {{tables.exclude: '\\.*.log, \\.*.flags'}}}}
setup:
  - sql: >
      CREATE TABLE log (version INT, note VARCHAR(8), entry INT); CREATE TABLE flags (flag BOOL); {ASSERTIONS_TABLE}
steps:
  - load: {{rate: 100, for: 1s, mix: {{update: 1, delete: 1}}}}
  - sql: >
      INSERT INTO assertions VALUES
      ('duplicates', EXISTS (SELECT 1 FROM log GROUP BY version, note, entry HAVING count(*) = 2)),
      ('updates', EXISTS (SELECT 1 FROM log WHERE version > 0 AND entry <= 64)),
      ('deletes', (SELECT count(*) < 64 FROM log WHERE entry <= 64)),
      ('inserts', (SELECT count(*) > 10 FROM flags))"
    ));

    assert!(has_note(&histories[0], "flags got only inserts"));
}

const OVERLAPPING_SHARDS: &str = r"source: mariadb
shards: 3
tables: [{name: orders, preset: orders, rows: 40, key_sequence: {}}]
pipeline:
  route: [{source-table: 'shard_\d+.orders', sink-table: merged.orders}]
steps: [load: {rate: 100, for: 1s}]
";

#[test]
fn shards_with_equal_keys_are_sampled_where_their_rows_can_be_told_apart() {
    let histories = run_passing(OVERLAPPING_SHARDS);

    assert_eq!(list_sampled_tables(&histories[0], "update").len(), 3);
    assert_eq!(list_sampled_tables(&histories[0], "delete"), [].into());
    assert!(has_note(&histories[0], "a merged table may have the same key"));
}

#[test]
fn shards_with_equal_keys_fail_a_pipeline_that_takes_them_to_be_disjoint() {
    let directory = Folder::new();
    let scenario = format!("{OVERLAPPING_SHARDS}expect: {{settle: 2s}}");

    directory
        .run(&scenario, &["--set", "sink.shards-are-disjoint=true"])
        .exits(1);

    assert_eq!(directory.result()["runs"][0]["outcome"], "diverged");
}

#[test]
fn deletes_are_not_sampled_if_the_pipeline_ignores_them() {
    let histories = run_passing(
        "source: mariadb
tables: [{name: t, preset: narrow, rows: 100}]
set: {sink.enable-delete: false}
steps: [load: {rate: 50, for: 1s, mix: {update: 1, delete: 1}}]",
    );

    assert_eq!(list_sampled_tables(&histories[0], "delete"), [].into());
    assert!(has_note(
        &histories[0],
        "No latency from deletes from t: the pipeline keeps deleted rows"
    ));
}
