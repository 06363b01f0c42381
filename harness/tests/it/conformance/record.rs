//! Draining the record of commits.

use super::{Sim, assert_succeeds};

/// Drains `table`. Each row is its generation, whether it is inherited, and its values.
async fn drain_rows(sim: &Sim, table: &str) -> Vec<String> {
    let database = &sim.client.database;
    let mut commits = sim
        .control()
        .drain_commits(database, table, &["id", "v"])
        .await
        .unwrap();
    let mut rows = Vec::new();
    while let Some(row) = commits.next().await.unwrap() {
        let origin = if row.is_inherited { "inherited" } else { "loaded" };
        let values: Vec<_> = row.values.into_iter().flatten().collect();
        rows.push(format!("{} {origin} {}", row.generation, values.join(",")));
    }
    rows
}

#[tokio::test]
async fn each_row_is_drained_once_also_across_a_replaced_table() {
    let sim = Sim::new().await;
    assert_succeeds(sim.load("first", "1,a\n2,a").await);
    let rejected = sim
        .control()
        .drain_commits(&sim.client.database, "t", &["absent"])
        .await;
    assert!(rejected.is_err());
    assert_eq!(drain_rows(&sim, "t").await, ["1 loaded 1,a", "1 loaded 2,a"]);
    assert!(drain_rows(&sim, "t").await.is_empty());

    sim.control().spool(true).await.unwrap();
    assert_succeeds(sim.load("spooled", "1,b").await);
    sim.sql("TRUNCATE TABLE $db.t").await;
    sim.sql("CREATE TABLE $db.staging LIKE $db.t").await;
    sim.sql("INSERT INTO $db.staging VALUES (1, 'c')").await;
    sim.sql("ALTER TABLE $db.t REPLACE WITH TABLE staging PROPERTIES ('swap' = 'false')")
        .await;
    assert_succeeds(sim.load("last", "1,d").await);

    assert_eq!(
        drain_rows(&sim, "t").await,
        ["1 loaded 1,b", "3 inherited 1,c", "3 loaded 1,d"]
    );
    assert!(drain_rows(&sim, "t").await.is_empty());
}

#[tokio::test]
async fn a_drained_table_brings_all_its_rows_to_a_new_name() {
    let sim = Sim::new().await;
    assert_succeeds(sim.load("first", "1,a\n2,a").await);
    drain_rows(&sim, "t").await;
    assert_succeeds(sim.load("second", "2,b").await);

    sim.sql("ALTER TABLE $db.t RENAME renamed").await;
    sim.sql("INSERT INTO $db.renamed VALUES (1, 'c')").await;
    sim.create("id INT, v VARCHAR(8)", "'replication_num'='1'").await;

    let expected = ["1 inherited 1,a", "1 inherited 2,b", "1 loaded 1,c"];
    assert_eq!(drain_rows(&sim, "renamed").await, expected);
    assert!(drain_rows(&sim, "renamed").await.is_empty());
    assert_eq!(drain_rows(&sim, "t").await, ["1 loaded 2,b"]);
}
