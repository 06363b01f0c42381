//! After a crash, the source's checkpoint and each table's state agree.

use super::{TWO_ROWS, start_with_two_rows};
use crate::fixture::PipelineFixture;
use crate::support::SourceKind::{Mariadb, Postgres};

/// A replicator whose checkpoint is held back by a buffered change to `t`.
async fn start_with_held_checkpoint(name: &str, setup: &str) -> PipelineFixture<'static> {
    let mut fixture = PipelineFixture::create(Postgres, name, &format!("{TWO_ROWS}; {setup}")).await;
    fixture.configure("", "sink.buffer-flush.interval: 1h", "");
    fixture.start(&[]);
    fixture.wait_for_rows("1,10 2,20").await;
    fixture.wait_until_idle().await;
    fixture.execute_on_source("UPDATE t SET v = 11 WHERE id = 1").await;
    fixture.execute_on_source("UPDATE t SET v = 12 WHERE id = 1").await;
    fixture
}

async fn crash_and_restart(fixture: &mut PipelineFixture<'_>, outage_sql: &str) {
    fixture.kill();
    fixture.execute_on_source(outage_sql).await;
    fixture.configure("", "", "");
    fixture.start(&[]);
}

#[tokio::test]
async fn a_table_made_just_before_a_crash_gets_its_later_changes() {
    let mut fixture = start_with_held_checkpoint("crash_new_table", "").await;
    fixture
        .execute_on_source("CREATE TABLE n (id INT PRIMARY KEY, a INT); INSERT INTO n VALUES (1, 1), (2, 2)")
        .await;
    fixture.wait_for_query("SELECT * FROM n", "1,1 2,2").await;
    // The next load saves the state, in which the copy is then finished.
    fixture.replicate_marker_table("marker").await;

    let changes = "INSERT INTO n VALUES (3, 3); UPDATE n SET a = 0 WHERE id = 2; DELETE FROM n WHERE id = 1";
    crash_and_restart(&mut fixture, changes).await;

    fixture.wait_for_query("SELECT * FROM n", "2,0 3,3").await;
}

#[tokio::test]
async fn a_table_made_just_before_a_crash_and_dropped_in_the_outage_is_dropped() {
    let mut fixture = start_with_held_checkpoint("crash_dropped_table", "").await;
    fixture
        .execute_on_source("CREATE TABLE n (id INT PRIMARY KEY); INSERT INTO n VALUES (1)")
        .await;
    fixture.wait_for_query("SELECT * FROM n", "1").await;

    crash_and_restart(&mut fixture, "DROP TABLE n").await;

    fixture.wait_for_query("SHOW TABLES", "t").await;
}

#[tokio::test]
async fn a_change_that_is_undone_in_the_outage_is_undone_in_doris() {
    let swap = "ALTER TABLE u RENAME a TO c; ALTER TABLE u RENAME b TO a; ALTER TABLE u RENAME c TO b";
    let setup = "CREATE TABLE u (id INT PRIMARY KEY, a INT, b INT); INSERT INTO u VALUES (1, 10, 100)";
    let mut fixture = start_with_held_checkpoint("crash_undone", setup).await;
    fixture.execute_on_source(swap).await;
    fixture.wait_for_query("SELECT a, b FROM u", "100,10").await;

    crash_and_restart(&mut fixture, swap).await;

    fixture.wait_for_query("SELECT a, b FROM u", "10,100").await;
}

#[tokio::test]
async fn a_crash_after_a_schema_change_costs_no_repair_where_the_log_repeats_it() {
    let mut fixture = PipelineFixture::create(
        Mariadb,
        "crash_no_repair",
        &format!("{TWO_ROWS}; CREATE TABLE u LIKE t"),
    )
    .await;
    fixture.configure("", "sink.buffer-flush.interval: 1h", "");
    fixture.start(&[]);
    fixture.wait_for_rows("1,10 2,20").await;
    fixture.wait_until_idle().await;
    fixture
        .execute_on_source("UPDATE t SET v = v + 1; UPDATE t SET v = v + 1; ALTER TABLE u RENAME COLUMN v TO w")
        .await;
    fixture.wait_for_query("SELECT w FROM u", "").await;

    crash_and_restart(&mut fixture, "INSERT INTO u VALUES (1, 1)").await;

    fixture.wait_until_exact().await;
    assert_eq!(fixture.fetch_metric("repairs_total").await, 0.0);
}

#[tokio::test]
async fn a_crash_after_a_dropped_postgres_column_costs_no_repair() {
    let setup = "CREATE TABLE u (id INT PRIMARY KEY, a INT, b INT); INSERT INTO u VALUES (1, 10, 100)";
    let mut fixture = start_with_held_checkpoint("crash_dropped_column", setup).await;
    fixture.execute_on_source("ALTER TABLE u DROP a").await;
    fixture.wait_for_query("SELECT * FROM u", "1,100").await;

    crash_and_restart(&mut fixture, "INSERT INTO u VALUES (2, 200)").await;

    fixture.wait_until_exact().await;
    fixture.wait_until_idle().await;
    assert_eq!(
        fixture.fetch_metric("repairs_total").await,
        0.0,
        "{}",
        fixture.read_log()
    );
}

#[tokio::test]
async fn a_column_that_is_rewritten_in_the_outage_after_it_was_added_is_repaired() {
    let setup = "CREATE TABLE u (id INT PRIMARY KEY); INSERT INTO u VALUES (1)";
    let mut fixture = start_with_held_checkpoint("crash_rewritten", setup).await;
    fixture.execute_on_source("ALTER TABLE u ADD a INT DEFAULT 1").await;
    fixture.wait_for_query("SELECT a FROM u", "1").await;

    crash_and_restart(&mut fixture, "ALTER TABLE u ALTER a TYPE INT USING a + 1").await;

    fixture.wait_for_query("SELECT a FROM u", "2").await;
}

#[tokio::test]
async fn a_drop_right_after_a_type_change_is_retried() {
    let mut fixture = start_with_two_rows(Mariadb, "crash_busy_drop", "", "").await;
    // The drop does not always arrive while the table is still busy.
    for _ in 0..4 {
        fixture.wait_for_rows("1,10 2,20").await;
        fixture
            .execute_on_source("ALTER TABLE t MODIFY v BIGINT; DROP TABLE t")
            .await;
        fixture.wait_for_query("SHOW TABLES", "").await;
        fixture.execute_on_source(TWO_ROWS).await;
    }
}
