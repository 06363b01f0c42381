//! What the harness can tell the stand-in to do, and read from it.

use std::num::NonZeroU32;

use cdcbench::engine::Metrics;
use cdcbench::env::Cluster;
use doris_sim::FaultKind;

use super::{Sim, assert_fails, assert_mentions, assert_succeeds, finish, until};

async fn misbehaving_once(kind: FaultKind) -> Sim {
    let sim = Sim::new().await;
    sim.control().inject_fault_for(kind, 1).await.unwrap();
    sim
}

/// The next load is left alone.
async fn assert_fired_once(sim: &Sim, kind: FaultKind) {
    assert_succeeds(sim.load("afterwards", "99,z").await);
    assert_eq!(sim.control().fired(kind).await.unwrap(), 1);
}

#[tokio::test]
async fn a_publish_timeout_is_committed_and_becomes_visible_before_its_successor() {
    let sim = misbehaving_once(FaultKind::PublishTimeout).await;

    assert_eq!(sim.load("first", "1,old\n2,old").await["Status"], "Publish Timeout");
    // Rows first: on a slow machine the load may be published between the two questions.
    let (rows, state) = (sim.rows().await, sim.state("first").await);
    assert!(
        (rows.is_empty() && state == "COMMITTED") || state == "VISIBLE",
        "{state}: {rows:?}"
    );

    assert_succeeds(sim.load("second", "1,new").await);
    assert_eq!(sim.rows().await, ["1,new", "2,old"]);
    assert_fired_once(&sim, FaultKind::PublishTimeout).await;
}

#[tokio::test]
async fn a_lost_reply_hides_a_visible_load() {
    let sim = misbehaving_once(FaultKind::LostReply).await;

    assert!(sim.try_load("lost", "1,a").await.is_err());

    assert_eq!(sim.rows().await, ["1,a"]);
    assert_eq!(sim.load("lost", "1,a").await["ExistingJobStatus"], "FINISHED");
    assert_fired_once(&sim, FaultKind::LostReply).await;
}

#[tokio::test]
async fn a_failure_can_hide_a_commit() {
    let sim = misbehaving_once(FaultKind::HiddenCommit).await;

    assert_fails(sim.load("hidden", "1,a").await, "timed out");

    assert_eq!(
        (sim.state("hidden").await, sim.rows().await),
        ("VISIBLE".into(), vec!["1,a".into()])
    );
    assert_fired_once(&sim, FaultKind::HiddenCommit).await;
}

#[tokio::test]
async fn a_retried_begin_outlives_an_abort_sent_before_100_continue() {
    let sim = Sim::with_nodes(1, 1, 1).await;
    sim.control().inject_fault(FaultKind::RetriedBegin).await.unwrap();
    // The abort must fall in the half second between the two begins, which a stall can miss.
    for attempt in 0..10 {
        let label = format!("retried{attempt}");
        let mut load = sim.client.open(&[("label", &label)], "1,a").await.unwrap();
        sim.await_state(&label, "PREPARE").await;
        sim.abort(&label).await;
        assert!(load.invited().await.unwrap());
        if finish(load).await["Status"] == "Success" {
            assert_eq!(sim.rows().await, ["1,a"]);
            assert_eq!(sim.control().fired(FaultKind::RetriedBegin).await.unwrap(), attempt + 1);
            return;
        }
    }
    panic!("no aborted label began again");
}

#[tokio::test]
async fn a_stuck_label_stays_prepare_until_it_is_aborted() {
    let sim = misbehaving_once(FaultKind::StuckPrepare).await;

    assert!(sim.try_load("stuck", "1,a").await.is_err());

    assert_eq!(sim.load("stuck", "1,a").await["ExistingJobStatus"], "RUNNING");
    sim.abort("stuck").await;
    assert_succeeds(sim.load("stuck", "2,b").await);
    assert_eq!(sim.rows().await, ["2,b"]);
    assert_fired_once(&sim, FaultKind::StuckPrepare).await;
}

/// Returns the ID of the transaction.
async fn precommit_load(sim: &Sim, label: &str) -> String {
    let headers = [("label", label), ("two_phase_commit", "true")];
    let reply = sim.client.load(&headers, "1\ta").await.unwrap();
    let transaction_id = reply["TxnId"].to_string();
    assert_succeeds(reply);
    transaction_id
}

async fn assert_commit_is_too_late(sim: &Sim, transaction_id: &str) {
    let headers = [("txn_id", transaction_id), ("txn_operation", "commit")];
    let reply = sim.client.decide(&headers).await.unwrap();
    assert_mentions(
        reply["msg"].to_string(),
        "is already aborted. abort reason: timeout by txn manager",
    );
    assert!(sim.rows().await.is_empty());
}

#[tokio::test]
async fn an_expired_precommit_fails_every_commit() {
    let sim = misbehaving_once(FaultKind::PrecommitExpired).await;
    let transaction_id = precommit_load(&sim, "expired").await;

    assert_commit_is_too_late(&sim, &transaction_id).await;
    assert_commit_is_too_late(&sim, &transaction_id).await;

    assert_eq!(sim.state("expired").await, "ABORTED");
    assert_fired_once(&sim, FaultKind::PrecommitExpired).await;
}

#[tokio::test]
async fn a_precommit_expires_after_the_configured_timeout() {
    let sim = Sim::new().await;
    sim.sql("ADMIN SET FRONTEND CONFIG ('stream_load_default_precommit_timeout_second' = '1')")
        .await;
    let transaction_id = precommit_load(&sim, "expired").await;

    sim.await_state("expired", "ABORTED").await;

    assert_commit_is_too_late(&sim, &transaction_id).await;
}

#[tokio::test]
async fn back_pressure_refuses_loads_until_healed() {
    let sim = Sim::new().await;
    for (kind, message) in [
        (FaultKind::TooManyVersions, "-235"),
        (FaultKind::TxnLimit, "larger than limit"),
    ] {
        sim.control().inject_fault(kind).await.unwrap();
        assert_fails(sim.load("refused", "1,a").await, message);
        assert_fails(sim.load("refused", "1,a").await, message);
        assert_eq!(sim.control().fired(kind).await.unwrap(), 2);
        sim.control().heal().await.unwrap();
    }
    assert!(sim.rows().await.is_empty());
    assert_succeeds(sim.load("refused", "1,a").await);
}

#[tokio::test]
async fn versions_pile_up_to_the_limit_while_compaction_is_held() {
    let sim = Sim::shaped(Cluster {
        max_versions: NonZeroU32::new(20),
        ..Cluster::default()
    })
    .await;
    sim.create("id INT, v INT", "'replication_num'='1'").await;
    sim.control().inject_fault(FaultKind::CompactionHeld).await.unwrap();

    for load in 0..20 {
        assert_succeeds(sim.load(&format!("load{load}"), "1,1").await);
    }
    assert_fails(sim.load("over", "1,2").await, "version count: 21, exceed limit: 20");

    let metrics = Metrics::fetch(&reqwest::Client::new(), sim.client.frontend())
        .await
        .unwrap();
    assert_eq!(
        metrics
            .values("doris_fe_max_tablet_compaction_score", "")
            .collect::<Vec<_>>(),
        [21.0]
    );
    assert_eq!(
        metrics.values("doris_fe_txn_counter", "").collect::<Vec<_>>(),
        [21.0, 20.0, 1.0, 0.0]
    );
    sim.control().cease(FaultKind::CompactionHeld).await.unwrap();
    until("compaction", async || {
        sim.load("over", "1,2").await["Status"] == "Success"
    })
    .await;
}

#[tokio::test]
async fn an_expired_label_loads_again() {
    let sim = Sim::new().await;
    assert_succeeds(sim.load("reused", "1,a").await);

    assert_eq!(sim.control().expire_labels().await.unwrap(), 1);

    assert_eq!(sim.state("reused").await, "UNKNOWN");
    assert_succeeds(sim.load("reused", "1,b").await);
}

#[tokio::test]
async fn a_replay_revives_a_row_once_its_tombstone_is_removed() {
    let sim = Sim::empty().await;
    sim.create(
        "id INT, step INT",
        "'replication_num'='1', 'function_column.sequence_col'='step'",
    )
    .await;
    assert_succeeds(sim.client.load(&[("merge_type", "DELETE")], "1\t5").await.unwrap());
    assert_succeeds(sim.load("blocked", "1,4").await);
    assert!(sim.rows().await.is_empty());

    assert_eq!(sim.control().remove_tombstones().await.unwrap(), 1);

    assert_succeeds(sim.load("revived", "1,4").await);
    assert_eq!(sim.rows().await, ["1,4"]);
}

#[tokio::test]
async fn spooled_loads_are_counted_at_once_and_applied_in_order_before_a_read() {
    let sim = Sim::new().await;
    sim.control().spool(true).await.unwrap();

    assert_eq!(sim.load("first", "1,a\n2,a\n").await["NumberLoadedRows"], 2);
    assert_eq!(sim.load("second", "2,b\n3,b").await["NumberLoadedRows"], 2);

    let totals = sim.control().totals().await.unwrap();
    assert_eq!((totals.loads, totals.rows, totals.bytes), (2, 4, 15));
    assert_eq!(sim.state("second").await, "VISIBLE");
    assert_eq!(sim.rows().await, ["1,a", "2,b", "3,b"]);
    sim.control().spool(false).await.unwrap();
}

#[tokio::test]
async fn a_spooled_load_with_a_bad_row_applies_nothing_and_is_reported() {
    let sim = Sim::new().await;
    sim.control().spool(true).await.unwrap();
    assert_succeeds(sim.load("flawed", "1,a\n2,b,surplus").await);

    assert_mentions(sim.control().spool(false).await.unwrap_err().to_string(), "load flawed");

    assert!(sim.rows().await.is_empty());
}

#[tokio::test]
async fn the_record_has_every_applied_row_in_commit_order() {
    let sim = Sim::new().await;
    let begun_first = sim.invited("late", "1,c").await;
    let many: String = (10..5010).map(|id| format!("{id},x\n")).collect();
    assert_succeeds(sim.load("early", &format!("1,a\n1,b\n{many}")).await);
    assert_fails(sim.load("failed", "1,x,x").await, "filtered");
    assert_succeeds(finish(begun_first).await);
    assert_succeeds(
        sim.client
            .load(&[("label", "gone"), ("merge_type", "DELETE")], "1\t\\N")
            .await
            .unwrap(),
    );

    let mut commits = sim
        .control()
        .commits(&sim.client.database, "t", &["v", "id"])
        .await
        .unwrap();
    let (mut history, mut rows) = (Vec::new(), 0);
    while let Some(row) = commits.next().await.unwrap() {
        rows += 1;
        if row.values[1].as_deref() == Some("1") {
            history.push(format!(
                "{} {} {} {:?}",
                row.load, row.label, row.deleted, row.values[0]
            ));
        }
    }

    let expected = [
        r#"1 early false Some("a")"#,
        r#"1 early false Some("b")"#,
        r#"2 late false Some("c")"#,
        "3 gone true None",
    ];
    assert_eq!((history, rows), (expected.map(String::from).into(), 5004));
    assert!(
        sim.control()
            .commits(&sim.client.database, "t", &["absent"])
            .await
            .is_err()
    );
}

#[tokio::test]
async fn a_held_schema_change_runs_until_it_is_released_while_loads_go_on() {
    let sim = Sim::new().await;
    let fault = FaultKind::SchemaChangeHeld;
    let has_job_state = async |state: &str| sim.sql("SHOW ALTER TABLE COLUMN FROM $db").await[0].contains(state);
    sim.sql("CREATE TABLE $db.other LIKE $db.t").await;
    sim.control().inject_fault(fault).await.unwrap();
    sim.sql("ALTER TABLE $db.t MODIFY COLUMN v STRING").await;
    until("the job to be held", async || {
        sim.control().fired(fault).await.unwrap() == 1
    })
    .await;

    assert_succeeds(sim.load("during", "1,a").await);
    sim.sql("INSERT INTO $db.other VALUES (2, 'b')").await;
    assert_eq!(sim.sql("SELECT * FROM $db.other").await, ["2,b"]);
    assert!(has_job_state("RUNNING").await);

    sim.control().cease(fault).await.unwrap();
    until("the job to finish", async || has_job_state("FINISHED").await).await;
    assert_eq!(sim.rows().await, ["1,a"]);
}
