//! The mix, the transaction sizes and the hot keys that a profile records.

use serde_json::json;

use super::{find_table, read_scenario, run_profile};
use crate::fixture::PipelineFixture;
use crate::support::SourceKind;

fn format_tables() -> String {
    let rows: Vec<_> = (1..=500).map(|id| format!("({id}, 0)")).collect();
    format!(
        "CREATE TABLE hot (id INT PRIMARY KEY, v INT); CREATE TABLE uniform (id INT PRIMARY KEY, v INT);
         CREATE TABLE appended (id INT PRIMARY KEY);
         INSERT INTO hot VALUES {}; INSERT INTO uniform SELECT * FROM hot",
        rows.join(", ")
    )
}

/// One-row transactions: 60 updates of two rows, and 20 inserts. Then one that updates 500 rows.
fn list_transactions() -> Vec<String> {
    let updates = (0..60).map(|index| format!("UPDATE hot SET v = v + 1 WHERE id = {}", 1 + index % 2));
    let inserts = (0..20).map(|id| format!("INSERT INTO appended VALUES ({id})"));
    updates
        .chain(inserts)
        .chain(["UPDATE uniform SET v = v + 1".to_owned()])
        .collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_profile_has_each_tables_mix_and_hot_keys() {
    for kind in [SourceKind::Mariadb, SourceKind::Mysql, SourceKind::Postgres] {
        let mut fixture = PipelineFixture::create(kind, "profile_mix", &format_tables()).await;
        let url = fixture.up.server(kind.engine()).url("profile_mix");
        run_profile(&mut fixture, &url, &list_transactions()).await.exits(0);

        let scenario = read_scenario(&fixture);
        let hot = find_table(&scenario, "hot");
        let inserts = find_table(&scenario, "appended")["mix"]["insert"].as_f64().unwrap();
        assert!(
            (hot["mix"]["update"].as_f64().unwrap() / inserts - 3.0).abs() < 0.01,
            "{scenario}"
        );
        assert_eq!(hot["mix"]["delete"].as_f64(), Some(0.0));
        assert_eq!(hot["rows"], 500);
        assert!(hot["skew"].as_f64().is_some_and(|skew| skew > 2.0), "{kind:?}: {hot}");
        assert_eq!(find_table(&scenario, "uniform").get("skew"), None, "{kind:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn one_batch_update_stays_one_large_transaction_among_small_ones() {
    let mut fixture = PipelineFixture::create(SourceKind::Mariadb, "profile_sizes", &format_tables()).await;
    run_profile(&mut fixture, "pipeline.yaml", &list_transactions())
        .await
        .exits(0);
    assert_eq!(
        read_scenario(&fixture)["steps"][0]["load"]["rows_per_txn"],
        json!({"1": 80, "500": 1})
    );
}
