//! NULLs and edge values.

use super::{ASSERTIONS_TABLE, POLLED_SCENARIO, run_passing, run_poller};
use crate::support::Folder;

#[track_caller]
fn assert_poller_diverges(note: &str, condition: &str) {
    let directory = Folder::new();

    let output = run_poller(
        &directory,
        &format!("{POLLED_SCENARIO}expect: {{settle: 2s}}"),
        note,
        condition,
    );

    output.exits(1);
    assert_eq!(
        directory.result()["runs"][0]["outcome"],
        "diverged",
        "{}",
        output.stdout
    );
}

#[test]
fn a_pipeline_that_ignores_updates_to_null_fails_a_plain_load() {
    assert_poller_diverges("note", "note IS NOT NULL OR version = 0 OR id > 100");
}

#[test]
fn a_pipeline_that_turns_empty_strings_into_null_fails_a_plain_load() {
    assert_poller_diverges("NULLIF(note, '')", "TRUE");
}

/// `columns` are those besides the ones that the assertions read.
fn assert_edges_are_generated_and_replicated(source: &str, setup: &str, columns: &str) {
    run_passing(&format!(
        r#"source: {source}
tables: [{{name: t, rows: 600}}, {{name: plain, preset: orders, rows: 200, edge_values: false}}]
setup:
  - sql: >
      {ASSERTIONS_TABLE}; {setup}
      CREATE TABLE t (id INT PRIMARY KEY, version INT, small SMALLINT, large BIGINT, amount DECIMAL(12,2) NOT NULL,
      note VARCHAR(30), code CHAR(4), day DATE, flag BOOL, quantity INT CHECK (quantity >= 0), {columns})
steps:
  - load: {{rate: 100, for: 1s, rows_per_txn: 5}}
  - sql: >
      INSERT INTO assertions VALUES
      ('null', (SELECT count(*) > count(note) FROM t)),
      ('empty', EXISTS (SELECT 1 FROM t WHERE note = '')),
      ('non-ASCII', EXISTS (SELECT 1 FROM t WHERE octet_length(note) > char_length(note))),
      ('integer limits', (SELECT min(small) = -32768 AND max(large) = 9223372036854775807 FROM t)),
      ('decimal limit', (SELECT min(amount) = -9999999999.99 FROM t)),
      ('date limit', (SELECT max(day) = '9999-12-31' FROM t)),
      ('plain', (SELECT count(*) = count(note) AND min(amount) >= 0 FROM plain))"#
    ));
}

const MYSQL_COLUMNS: &str = "a TINYINT UNSIGNED, b BIGINT UNSIGNED, c DECIMAL(65,30), d FLOAT, e DOUBLE, f FLOAT(7,2), \
    g VARCHAR(5) CHARSET latin1, h VARCHAR(5) CHARSET utf8mb3, i VARCHAR(5) CHARSET ascii, j TINYTEXT, k TEXT, \
    l BINARY(20), m BLOB, n DATETIME(6), o TIMESTAMP(3) NULL, p TIME(3), q YEAR, r JSON, s SET('x', 'y'), u BIT(3), \
    v VARCHAR(5) CHARSET gbk, twice INT AS (quantity * 2)";

#[test]
fn mariadb_and_mysql_rows_hold_the_edges_of_each_type() {
    assert_edges_are_generated_and_replicated("[mariadb, mysql]", "", MYSQL_COLUMNS);
}

#[test]
fn postgres_rows_hold_the_edges_of_each_type() {
    let setup = "CREATE TYPE mood AS ENUM ('a', 'it''s'); CREATE DOMAIN natural_number AS INT CHECK (VALUE >= 0);";
    let columns = "a NUMERIC, b REAL, c FLOAT8, d TEXT, e BYTEA, f TIMESTAMP, g TIMESTAMPTZ, h TIME, i UUID, j JSONB, \
        k JSON, l mood, m natural_number, n INT[]";
    assert_edges_are_generated_and_replicated("postgres", setup, columns);
}
