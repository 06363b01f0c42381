//! Transform rules, from real servers into doris-sim. In the scenarios, the checker has the source evaluate each rule.

use crate::fixture::PipelineFixture;
use crate::support::{Folder, SourceKind};

/// Each table takes another way through the replicator. PostgreSQL logs only the key of their old rows.
const KEYS_AND_FILTERS: &str = r"
source: [mariadb, postgres]
set: {sink.buffer-flush.interval: 100ms}
setup:
  - sql: |
      CREATE TABLE people (id INT PRIMARY KEY, email VARCHAR(20), age INT);
      INSERT INTO people VALUES (1, 'Ann', 30), (2, 'Bob', 40), (3, 'Cy', 10), (4, 'Di', 50);
      CREATE TABLE visits (id INT PRIMARY KEY, day DATE, body TEXT);
      INSERT INTO visits VALUES (1, '2024-01-31', 'a'), (2, '2024-02-29', 'b'), (3, '2024-03-01', 'c');
      CREATE TABLE teams (id INT PRIMARY KEY);
      CREATE TABLE members (id INT PRIMARY KEY, team INT, FOREIGN KEY (team) REFERENCES teams (id) ON DELETE SET NULL);
      INSERT INTO teams VALUES (1), (2);
      INSERT INTO members VALUES (1, 1), (2, 2), (3, NULL);
  - sql:
      postgres: |
        ALTER TABLE visits ALTER body SET STORAGE EXTERNAL;
        UPDATE visits SET body = repeat(body, 5000);
pipeline:
  transform:
    - source-table: '\.*.people'
      projection: id, LOWER(email) AS login, age
      primary-keys: login
      primary-keys-are-unique: true
      filter: age >= 18
    - {source-table: '\.*.visits', projection: '\*, CHAR_LENGTH(body) AS size', primary-keys: 'day, id'}
    - {source-table: '\.*.members', filter: team IS NULL}
steps:
  - sql: |
      UPDATE people SET email = CASE id WHEN 1 THEN 'Bob' ELSE 'Ann' END WHERE id < 3;
      UPDATE people SET age = 60 - age WHERE id > 2;
      UPDATE visits SET day = '2025-01-01' WHERE id = 1;
      UPDATE visits SET id = 9 WHERE id = 2;
      DELETE FROM visits WHERE id = 3;
      DELETE FROM teams WHERE id = 1;
  - check
  - pipeline: kill
  - sql: |
      DELETE FROM people WHERE id = 1;
      INSERT INTO people VALUES (5, 'BOB', 70);
      UPDATE people SET email = 'Eve' WHERE id = 2;
      ALTER TABLE visits ADD COLUMN seen INT DEFAULT 1;
      UPDATE members SET team = 2 WHERE id = 3;
  - pipeline: start
  - check
  - pipeline: stop
  - sql: ALTER TABLE people ADD COLUMN rank_no INT DEFAULT 4; UPDATE people SET rank_no = 9 WHERE id = 5
  - redeploy:
      pipeline:
        transform:
          - source-table: '\.*.people'
            projection: id, UPPER(email) AS login, age
            primary-keys: login
            primary-keys-are-unique: true
            filter: rank_no < 5
          - {source-table: '\.*.visits', projection: '\*, CHAR_LENGTH(body) + 1 AS size', filter: id > 1}
expect: {settle: 20s}
";

#[test]
fn no_row_is_stranded_or_lost_as_keys_filters_and_rules_change() {
    Folder::new().run(KEYS_AND_FILTERS, &[]).exits(0);
}

async fn with_rule(name: &'static str, rule: &str) -> PipelineFixture<'static> {
    let setup = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 10), (2, 20), (3, 30)";
    let case = PipelineFixture::create(SourceKind::Mariadb, name, setup).await;
    set_rule(&case, rule);
    case
}

fn set_rule(case: &PipelineFixture, rule: &str) {
    case.configure("", "", &format!(r"transform: [{{source-table: '\.*.t', {rule}}}]"));
}

#[tokio::test]
async fn a_repair_keeps_soft_deleted_rows_and_removes_those_that_vanished() {
    let rule = r#"projection: "id, v, __data_event_type__ = '-D' AS gone", converter-after-transform: SOFT_DELETE"#;
    let mut case = with_rule("soft", rule).await;
    case.start(&[]);
    case.wait_for_rows("1,10,0 2,20,0 3,30,0").await;
    case.execute_on_source("DELETE FROM t WHERE id = 1").await;
    case.wait_for_rows("1,10,1 2,20,0 3,30,0").await;
    case.stop().await;

    case.execute_on_source("DELETE FROM t WHERE id = 2").await;
    case.start(&["--start-over"]);
    case.wait_for_rows("1,10,1 3,30,0").await;
}

#[tokio::test]
async fn a_function_that_is_not_deterministic_is_refused_before_anything_starts() {
    let case = with_rule("unrepeatable", "projection: 'id, NOW() AS seen'").await;
    let refusal = case.run(&[]).await;

    assert!(
        refusal
            .exits(2)
            .stderr
            .contains("`projection`: NOW is not deterministic"),
        "{}",
        refusal.stderr
    );
}

#[tokio::test]
async fn a_value_that_cannot_be_computed_stops_and_a_mended_rule_goes_on() {
    let mut case = with_rule("overflow", "projection: 'id, v * v AS square'").await;
    case.start(&[]);
    case.wait_for_rows("1,100 2,400 3,900").await;
    case.execute_on_source("UPDATE t SET v = 100000 WHERE id = 2").await;
    case.expect_stop(&["overflow.t", "column square", "id=\"2\"", "too large"])
        .await;

    set_rule(&case, "projection: 'id, CAST(v AS BIGINT) * v AS square'");
    case.start(&[]);
    case.wait_for_rows("1,100 2,10000000000 3,900").await;
}

#[tokio::test]
async fn dropping_a_column_that_the_rule_needs_stops() {
    let mut case = with_rule("needed", "filter: v > 10").await;
    case.start(&[]);
    case.wait_for_rows("2,20 3,30").await;
    case.execute_on_source("ALTER TABLE t DROP COLUMN v").await;
    case.expect_stop(&["needed.t", "`filter`", "no column v"]).await;
}
