//! A slot is dropped or advanced only by the pipeline that it belongs to.

use super::helpers::{
    TABLE, create_pipeline, create_slot, delete_state, get_slot_position, list_publications, list_slots,
    start_and_catch_up, stop_and_release,
};
use crate::fixture::PipelineFixture;

const REMEDIES: [&str; 3] = ["committed-offset", "another `slot.name`", "--start-over"];

/// Another consumer's slot with the pipeline's slot name, and one unread row.
async fn create_with_foreign_slot(name: &str) -> PipelineFixture<'static> {
    let mut pipeline = create_pipeline(name, TABLE).await;
    pipeline
        .execute_on_source("CREATE PUBLICATION dbz_publication FOR ALL TABLES")
        .await;
    create_slot(&mut pipeline).await;
    pipeline.execute_on_source("INSERT INTO t VALUES (4, 4)").await;
    pipeline
}

#[tokio::test]
async fn a_foreign_slot_stops_the_start_and_the_plan_and_keeps_its_changes_for_committed_offset() {
    let mut pipeline = create_with_foreign_slot("pgs_foreign_slot").await;
    let position = get_slot_position(&mut pipeline).await;

    for mode in ["initial", "snapshot"] {
        pipeline.configure(&format!("scan.startup.mode: {mode}"), "", "");
        let plan = pipeline.run(&["--plan"]).await;
        assert!(
            REMEDIES.iter().all(|remedy| plan.exits(1).stdout.contains(remedy)),
            "{}",
            plan.stdout
        );
        pipeline.start(&[]);
        pipeline.expect_stop(&REMEDIES).await;
    }
    assert_eq!(get_slot_position(&mut pipeline).await, position);
    assert_eq!(list_publications(&mut pipeline).await, "dbz_publication");

    pipeline.configure(
        "scan.startup.mode: committed-offset\ndebezium.publication.name: dbz_publication",
        "",
        "",
    );
    pipeline.start(&[]);
    pipeline.wait_for_rows("4,4").await;
}

#[tokio::test]
async fn another_slot_name_leaves_the_foreign_slot_even_when_the_file_is_changed_back() {
    let mut pipeline = create_with_foreign_slot("pgs_other_slot").await;
    let position = get_slot_position(&mut pipeline).await;
    pipeline.configure("slot.name: pgs_other_slot_2", "", "");
    start_and_catch_up(&mut pipeline, &[]).await;
    stop_and_release(&mut pipeline).await;

    pipeline.configure("", "", "");
    pipeline.start(&[]);

    pipeline.expect_stop(&REMEDIES).await;
    assert_eq!(get_slot_position(&mut pipeline).await, position);
}

#[tokio::test]
async fn start_over_takes_a_foreign_slot_only_if_the_start_is_accepted() {
    let mut pipeline = create_with_foreign_slot("pgs_slot_takeover").await;
    let position = get_slot_position(&mut pipeline).await;
    let unusable_table = "CREATE TABLE t (id INT, a INT) DUPLICATE KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 1 \
                          PROPERTIES ('replication_num' = '1')";
    pipeline.execute_on_doris(unusable_table).await;

    pipeline.start(&["--start-over"]);
    pipeline.expect_stop(&["pgs_slot_takeover.t"]).await;
    assert_eq!(get_slot_position(&mut pipeline).await, position);

    pipeline.execute_on_doris("DROP TABLE t").await;
    start_and_catch_up(&mut pipeline, &["--start-over"]).await;
    pipeline.execute_on_source("DELETE FROM t WHERE id < 3").await;
    pipeline.wait_for_rows("3,3 4,4").await;
    stop_and_release(&mut pipeline).await;
    pipeline.run(&["--plan"]).await.exits(0);
}

#[tokio::test]
async fn the_slot_outlives_its_state_directory_but_is_not_given_to_a_file_with_other_tables() {
    let mut pipeline = create_pipeline(
        "pgs_lost_state",
        &format!("{TABLE}; CREATE TABLE u (id int PRIMARY KEY)"),
    )
    .await;
    let select = |table: &str| format!("tables: pgs_lost_state.pgs_lost_state.{table}");
    pipeline.configure(&select("t"), "", "");
    start_and_catch_up(&mut pipeline, &[]).await;
    stop_and_release(&mut pipeline).await;
    delete_state(&pipeline);
    pipeline.execute_on_source("UPDATE t SET a = 0").await;

    pipeline.configure(&select("u"), "", "");
    pipeline.start(&[]);
    pipeline.expect_stop(&REMEDIES).await;

    pipeline.configure(&select("t"), "", "");
    pipeline.run(&["--plan"]).await.exits(0);
    start_and_catch_up(&mut pipeline, &[]).await;
    pipeline.execute_on_source("DELETE FROM t WHERE id = 1").await;
    pipeline.wait_for_rows("2,0 3,0").await;
    assert_eq!(list_slots(&mut pipeline).await, "pgs_lost_state");
}

#[tokio::test]
async fn a_copy_of_the_file_with_another_route_does_not_take_the_slot() {
    let mut pipeline = create_pipeline("pgs_copied_file", TABLE).await;
    start_and_catch_up(&mut pipeline, &[]).await;
    stop_and_release(&mut pipeline).await;
    pipeline.execute_on_source("INSERT INTO t VALUES (4, 4)").await;
    let position = get_slot_position(&mut pipeline).await;

    pipeline.configure(
        "",
        "",
        "route: [{source-table: pgs_copied_file.t, sink-table: pgs_copied_file.other}]",
    );
    pipeline.start(&["--state-dir", "second"]);
    pipeline.expect_stop(&REMEDIES).await;

    assert_eq!(get_slot_position(&mut pipeline).await, position);
}
