//! `cdcbench teardown`, and what a snapshot leaves behind.

use super::helpers::{
    PUBLISHED_TABLES, TABLE, create_pipeline, create_slot, delete_state, list_publications, list_slots, query_source,
    start_and_catch_up, tear_down,
};
use crate::fixture::run_to_exit;

/// Tables that get `FULL`, get `DEFAULT`, and keep the `FULL` that the user gave them.
const IDENTITY_TABLES: &str = "CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE); \
    CREATE TABLE silent (id int PRIMARY KEY); ALTER TABLE silent REPLICA IDENTITY NOTHING; \
    CREATE TABLE whole (id int PRIMARY KEY); ALTER TABLE whole REPLICA IDENTITY FULL";
const IDENTITIES: &str = "SELECT relname, relreplident FROM pg_class WHERE relname IN ('deferred', 'silent', 'whole')";
const ORIGINAL_IDENTITIES: &str = "deferred,d silent,n whole,f";

#[tokio::test]
async fn teardown_undoes_every_change_keeps_doris_and_can_be_repeated() {
    let mut pipeline = create_pipeline("pgs_teardown", &format!("{TABLE}; {IDENTITY_TABLES}")).await;
    start_and_catch_up(&mut pipeline, &[]).await;
    assert_eq!(
        query_source(&mut pipeline, IDENTITIES).await,
        "deferred,f silent,d whole,f"
    );
    run_to_exit(pipeline.build_command("teardown", &[])).await.exits(1);
    assert_eq!(list_slots(&mut pipeline).await, "pgs_teardown");
    pipeline.stop().await;

    let report = tear_down(&pipeline).await;

    for expected in [
        "dropped slot pgs_teardown",
        "dropped publication pgs_teardown",
        "NOTHING on table pgs_teardown.silent",
    ] {
        assert!(report.contains(expected), "{report}");
    }
    assert_eq!(list_slots(&mut pipeline).await, "");
    assert_eq!(list_publications(&mut pipeline).await, "");
    assert_eq!(query_source(&mut pipeline, IDENTITIES).await, ORIGINAL_IDENTITIES);
    pipeline.wait_for_rows("1,1 2,2 3,3").await;
    assert_eq!(
        tear_down(&pipeline).await,
        "nothing of this pipeline is left on the source\n"
    );

    pipeline.execute_on_source("DELETE FROM t WHERE id = 1").await;
    start_and_catch_up(&mut pipeline, &[]).await;
}

#[tokio::test]
async fn teardown_leaves_a_later_slot_of_the_same_name() {
    let mut pipeline = create_pipeline("pgs_later_slot", TABLE).await;
    start_and_catch_up(&mut pipeline, &[]).await;
    pipeline.stop().await;
    tear_down(&pipeline).await;
    create_slot(&mut pipeline).await;

    assert!(tear_down(&pipeline).await.contains("left slot pgs_later_slot"));

    assert_eq!(list_slots(&mut pipeline).await, "pgs_later_slot");
}

#[tokio::test]
async fn teardown_keeps_the_users_publication_and_an_identity_that_another_publication_needs() {
    let setup = format!("{TABLE}; {IDENTITY_TABLES}; CREATE PUBLICATION mine FOR TABLE t");
    let mut pipeline = create_pipeline("pgs_user_publication", &setup).await;
    pipeline.configure("debezium.publication.name: mine", "", "");
    start_and_catch_up(&mut pipeline, &[]).await;
    pipeline.stop().await;
    pipeline
        .execute_on_source("CREATE PUBLICATION later FOR TABLE deferred")
        .await;

    assert!(
        tear_down(&pipeline)
            .await
            .contains("publication later would make updates fail")
    );

    assert_eq!(query_source(&mut pipeline, PUBLISHED_TABLES).await, "deferred t");
    pipeline
        .execute_on_source("UPDATE deferred SET id = 1; DROP PUBLICATION later")
        .await;
    tear_down(&pipeline).await;
    assert_eq!(query_source(&mut pipeline, IDENTITIES).await, ORIGINAL_IDENTITIES);
    assert_eq!(list_publications(&mut pipeline).await, "mine");
}

#[tokio::test]
async fn teardown_finds_a_renamed_slot_by_its_claim_and_a_stateless_one_by_the_comment() {
    let mut pipeline = create_pipeline("pgs_renamed", TABLE).await;
    for options in ["", "slot.name: pgs_renamed_2"] {
        pipeline.configure(options, "", "");
        start_and_catch_up(&mut pipeline, &[]).await;
        pipeline.stop().await;
    }
    tear_down(&pipeline).await;
    assert_eq!(
        list_slots(&mut pipeline).await + &list_publications(&mut pipeline).await,
        ""
    );

    start_and_catch_up(&mut pipeline, &[]).await;
    pipeline.stop().await;
    delete_state(&pipeline);
    tear_down(&pipeline).await;
    assert_eq!(
        list_slots(&mut pipeline).await + &list_publications(&mut pipeline).await,
        ""
    );
}

#[tokio::test]
async fn a_snapshot_leaves_nothing_behind() {
    let mut pipeline = create_pipeline("pgs_snapshot", &format!("{TABLE}; {IDENTITY_TABLES}")).await;
    pipeline.configure("scan.startup.mode: snapshot", "", "");

    pipeline.run(&[]).await.exits(0);

    pipeline.wait_for_rows("1,1 2,2 3,3").await;
    assert_eq!(list_publications(&mut pipeline).await, "");
    assert_eq!(list_slots(&mut pipeline).await, "");
    assert_eq!(query_source(&mut pipeline, IDENTITIES).await, ORIGINAL_IDENTITIES);
    pipeline
        .execute_on_source("ALTER TABLE t DROP CONSTRAINT t_pkey; UPDATE t SET a = 0")
        .await;
}
