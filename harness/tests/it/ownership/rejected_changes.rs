//! A change that Doris has rejected is planned afresh once the file or the source has changed.

use super::start_with_two_rows;
use crate::fixture::PipelineFixture;
use crate::support::SourceKind::{self, Mariadb, Postgres};

fn quote_bad_name(kind: SourceKind) -> String {
    kind.engine().quote("cost (net)")
}

async fn stop_on_bad_column(kind: SourceKind, name: &str) -> PipelineFixture<'static> {
    let mut fixture = start_with_two_rows(kind, name, "", "").await;
    let column = quote_bad_name(kind);
    fixture
        .execute_on_source(&format!(
            "ALTER TABLE t ADD {column} INT; INSERT INTO t VALUES (3, 30, 3)"
        ))
        .await;
    fixture
        .expect_stop(&["cost (net)", "at the source", "projection", "tables.exclude"])
        .await;
    fixture
}

#[tokio::test]
async fn a_restart_goes_on_after_the_column_is_renamed_at_the_source() {
    for kind in [Mariadb, Postgres] {
        let mut fixture = stop_on_bad_column(kind, "rejected_renamed").await;
        let rename = format!("ALTER TABLE t RENAME COLUMN {} TO cost_net", quote_bad_name(kind));
        fixture
            .execute_on_source(&format!("DELETE FROM t WHERE id = 1; {rename}"))
            .await;

        fixture.start(&[]);
        fixture
            .wait_for_query("SELECT id, v, cost_net FROM t", "2,20,NULL 3,30,3")
            .await;
    }
}

#[tokio::test]
async fn a_projection_gets_past_a_rejected_column() {
    for kind in [Mariadb, Postgres] {
        let mut fixture = stop_on_bad_column(kind, "rejected_projected").await;
        let rule = "transform: [{source-table: rejected_projected.t, projection: 'id, v, `cost (net)` AS cost'}]";
        fixture.configure("", "", rule);

        fixture.start(&[]);
        fixture.wait_for_rows("1,10,NULL 2,20,NULL 3,30,3").await;
    }
}

#[tokio::test]
async fn excluding_the_table_lets_the_others_go_on() {
    let mut fixture = stop_on_bad_column(Mariadb, "rejected_excluded").await;
    fixture.configure("tables.exclude: rejected_excluded.t", "", "");

    fixture.start(&[]);
    fixture.wait_for_marker_table("marker").await;
    fixture.wait_for_rows("1,10 2,20").await;
}

#[tokio::test]
async fn a_route_gets_past_a_rejected_table_name() {
    let mut fixture = start_with_two_rows(Mariadb, "rejected_routed", "", "").await;
    fixture
        .execute_on_source("CREATE TABLE _ledger (id INT PRIMARY KEY); INSERT INTO _ledger VALUES (1)")
        .await;
    fixture.expect_stop(&["_ledger", "route"]).await;

    fixture.configure(
        "",
        "",
        "route: [{source-table: rejected_routed._ledger, sink-table: rejected_routed.ledger}]",
    );
    fixture.start(&[]);
    fixture.wait_for_query("SELECT * FROM ledger", "1").await;
}

#[tokio::test]
async fn what_came_and_went_during_an_outage_stops_nothing() {
    let mut fixture = start_with_two_rows(Mariadb, "rejected_transient", "", "").await;
    fixture.stop().await;
    let migration = "ALTER TABLE t ADD `cost (net)` INT; UPDATE t SET v = v + 1; ALTER TABLE t DROP `cost (net)`; \
                     CREATE TABLE _scratch (id INT PRIMARY KEY); INSERT INTO _scratch VALUES (1); DROP TABLE _scratch";
    fixture.execute_on_source(migration).await;

    fixture.start(&[]);
    fixture.wait_for_marker_table("marker").await;
    fixture.wait_for_rows("1,11 2,21").await;
}

#[tokio::test]
async fn a_keyless_table_goes_on_once_it_has_a_key() {
    let mut fixture = start_with_two_rows(Mariadb, "rejected_keyless", "", "").await;
    fixture
        .execute_on_source("CREATE TABLE backup AS SELECT * FROM t")
        .await;
    fixture.expect_stop(&["backup", "give it a primary key"]).await;

    fixture
        .execute_on_source("ALTER TABLE backup ADD PRIMARY KEY (id)")
        .await;
    fixture.start(&[]);
    fixture.wait_for_query("SELECT * FROM backup", "1,10 2,20").await;
}

#[tokio::test]
async fn a_column_with_the_name_of_the_shard_column_goes_on_once_it_is_renamed() {
    let mut fixture = start_with_two_rows(Mariadb, "rejected_clash", "", "").await;
    fixture
        .execute_on_source("ALTER TABLE t ADD _cdc_shard INT DEFAULT 1")
        .await;
    fixture.expect_stop(&["_cdc_shard", "rename the column"]).await;

    fixture
        .execute_on_source("ALTER TABLE t RENAME COLUMN _cdc_shard TO shard")
        .await;
    fixture.start(&[]);
    fixture.wait_for_rows("1,10,1 2,20,1").await;
}

#[tokio::test]
async fn shards_with_different_keys_go_on_once_they_are_routed_apart() {
    let setup =
        "CREATE TABLE t1 (id INT PRIMARY KEY); CREATE TABLE t2 (other INT PRIMARY KEY); INSERT INTO t2 VALUES (2)";
    let mut fixture = PipelineFixture::create(Mariadb, "rejected_keys", setup).await;
    fixture.configure(
        "",
        "",
        r"route: [{source-table: 'rejected_keys.t\.', sink-table: rejected_keys.t}]",
    );
    fixture.start(&[]);
    fixture.expect_stop(&["its key differs", "a table of its own"]).await;

    fixture.configure("", "", "");
    fixture.start(&[]);
    fixture.wait_until_exact().await;
}

#[tokio::test]
async fn too_many_replicas_go_on_once_the_file_asks_for_fewer() {
    let mut fixture = PipelineFixture::create(Mariadb, "rejected_replicas", super::TWO_ROWS).await;
    fixture.configure("", "table.create.properties.replication_num: 3", "");
    fixture.start(&[]);
    fixture
        .expect_stop(&["lower `table.create.properties.replication_num`"])
        .await;

    fixture.configure("", "", "");
    fixture.start(&[]);
    fixture.wait_for_rows("1,10 2,20").await;
}

#[tokio::test]
async fn older_rows_get_a_default_that_is_the_text_null() {
    let mut fixture = start_with_two_rows(Mariadb, "rejected_null_text", "", "").await;
    fixture
        .execute_on_source("ALTER TABLE t ADD c VARCHAR(9) DEFAULT 'NULL'")
        .await;

    fixture.wait_for_query("SELECT id FROM t WHERE c = 'NULL'", "1 2").await;
}
