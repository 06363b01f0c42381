//! The life of a load when its client, its BE or the master fails.

use cdcbench::doctor::conformance::Client;
use cdcbench::env::{NodeId, Role};
use reqwest::Method;

use super::{Sim, assert_fails, assert_mentions, assert_succeeds, finish, until};

/// The same client, loading through another BE.
fn through_backend(sim: &Sim, index: usize) -> Client {
    let mut client = sim.client.clone();
    client.backend = sim.env.doris().backends[index].clone();
    client
}

#[tokio::test]
async fn a_refused_load_is_answered_without_100_continue() {
    let sim = Sim::new().await;

    let mut load = sim
        .client
        .open(&[("label", "unplanned"), ("timezone", "Nowhere")], "1,a")
        .await
        .unwrap();

    assert!(!load.invited().await.unwrap());
    assert_fails(load.reply().await.unwrap(), "time zone");
    assert_eq!(sim.state("unplanned").await, "ABORTED");
}

#[tokio::test]
async fn a_short_body_commits_none_of_its_rows() {
    let sim = Sim::new().await;
    let mut load = sim.invited("short", "1,a\n2,b\n").await;

    load.send(4).await.unwrap();
    drop(load);

    sim.await_state("short", "ABORTED").await;
    assert!(sim.rows().await.is_empty());
}

#[tokio::test]
async fn a_load_times_out_from_its_begin() {
    let sim = Sim::new().await;
    let mut load = sim
        .client
        .open(&[("label", "slow"), ("timeout", "1")], "1,a")
        .await
        .unwrap();
    assert!(load.invited().await.unwrap());

    sim.await_state("slow", "ABORTED").await;

    assert_fails(finish(load).await, "timeout");
}

#[tokio::test]
async fn a_chunked_load_loses_its_label_unless_it_turns_group_commit_off() {
    let sim = Sim::new().await;

    let reply = sim
        .client
        .load(&[("label", "dropped"), ("transfer-encoding", "chunked")], "1\ta")
        .await
        .unwrap();

    assert_ne!(reply["Label"], "dropped");
    assert_eq!(sim.rows().await, ["1,a"]);
}

#[tokio::test]
async fn a_wrong_password_is_refused_at_every_door() {
    let sim = Sim::new().await;
    let mut stranger = sim.client.clone();
    stranger.doris.account.password = "guess".into();

    assert_fails(stranger.load(&[], "1\ta").await.unwrap(), "Access denied");
    assert_eq!(stranger.get("/api/backends").await.unwrap()["code"], 401);
    assert_mentions(
        stranger.sql("SHOW DATABASES").await.unwrap_err().to_string(),
        "Access denied",
    );
}

#[tokio::test]
async fn a_paused_backend_commits_late_unless_its_label_was_aborted() {
    let sim = Sim::with_nodes(1, 3, 3).await;
    let (mut unfenced, mut fenced) = (
        sim.invited("unfenced", "1,old").await,
        sim.invited("fenced", "2,old").await,
    );
    let (paused, other) = (sim.env.node(NodeId::Backend(1)).unwrap(), through_backend(&sim, 1));
    paused.pause().await.unwrap();
    until("the BE to be missed", async || {
        sim.client.get("/api/health").await.unwrap()["data"]["online_backend_num"] == 2
    })
    .await;
    unfenced.send(0).await.unwrap();
    fenced.send(0).await.unwrap();

    assert_eq!(
        other
            .decide(&[("label", "fenced"), ("txn_operation", "abort")])
            .await
            .unwrap()["status"],
        "Success"
    );
    assert_succeeds(other.load(&[], "1\tnew\n2\tnew").await.unwrap());
    assert_eq!(sim.rows().await, ["1,new", "2,new"]);
    paused.resume().await.unwrap();

    assert_succeeds(unfenced.reply().await.unwrap());
    assert_fails(fenced.reply().await.unwrap(), "already aborted");
    assert_eq!(sim.rows().await, ["1,old", "2,new"]);
}

#[tokio::test]
async fn a_killed_backend_takes_its_only_replicas_and_leaves_its_label_until_it_restarts() {
    let sim = Sim::with_nodes(1, 2, 1).await;
    let (_load, other) = (sim.invited("orphan", "1,a").await, through_backend(&sim, 1));

    sim.env.node(NodeId::Backend(1)).unwrap().kill().await.unwrap();

    until("queries to fail", async || {
        sim.client.sql("SELECT * FROM $db.t").await.is_err()
    })
    .await;
    assert_fails(other.load(&[], "2\tb").await.unwrap(), "alive replica num 0");
    assert_eq!(sim.state("orphan").await, "PREPARE");
    sim.env.start(NodeId::Backend(1)).await.unwrap();
    sim.await_state("orphan", "ABORTED").await;
    assert_succeeds(other.load(&[], "2\tb").await.unwrap());
}

#[tokio::test]
async fn a_new_master_forgets_prepared_loads_but_not_precommitted_ones() {
    let mut sim = Sim::with_nodes(3, 1, 1).await;
    let prepared = sim.invited("prepared", "1,a").await;
    assert_succeeds(
        sim.client
            .load(&[("label", "staged"), ("two_phase_commit", "true")], "2\tb")
            .await
            .unwrap(),
    );
    sim.client.doris.frontends.remove(0);
    let asked = sim.client.request(
        Method::GET,
        sim.client.frontend(),
        "/api/$db/get_load_state?label=staged",
    );
    assert_eq!(Client::send(asked).await.unwrap().status, 307);

    sim.env.node(NodeId::Frontend(1)).unwrap().kill().await.unwrap();

    sim.await_state("prepared", "UNKNOWN").await;
    assert_fails(finish(prepared).await, "not found");
    assert_eq!(
        sim.client
            .decide(&[("label", "staged"), ("txn_operation", "commit")])
            .await
            .unwrap()["status"],
        "Success"
    );
    assert_eq!(sim.rows().await, ["2,b"]);
}

#[tokio::test]
async fn loads_fail_while_the_only_frontend_is_down() {
    let sim = Sim::new().await;

    sim.env.node(NodeId::Frontend(1)).unwrap().kill().await.unwrap();

    until("a refusal", async || {
        sim.load("", "1,a").await["Message"]
            .as_str()
            .unwrap()
            .contains("not master")
    })
    .await;
    sim.env.start(NodeId::Frontend(1)).await.unwrap();
    until("a load", async || sim.load("", "1,a").await["Status"] == "Success").await;
}

#[tokio::test]
async fn a_backend_leaves_only_once_another_can_take_its_replicas() {
    let sim = Sim::with_nodes(1, 2, 2).await;
    assert_succeeds(sim.load("before", "1,a").await);
    let port = sim.sql("SHOW BACKENDS").await[1].split(',').nth(2).unwrap().to_owned();
    assert_mentions(
        sim.refusal(&format!("ALTER SYSTEM DROP BACKEND '127.0.0.1:{port}'"))
            .await,
        "use DROPP",
    );

    let decommission = format!("ALTER SYSTEM DECOMMISSION BACKEND '127.0.0.1:{port}'");
    assert_mentions(sim.refusal(&decommission).await, "> available backend num 1");

    sim.env.add(Role::Backend).await.unwrap();
    sim.sql(&decommission).await;
    until("it to leave", async || sim.sql("SHOW BACKENDS").await.len() == 2).await;
    sim.env.node(NodeId::Backend(2)).unwrap().kill().await.unwrap();
    assert_succeeds(sim.load("after", "2,b").await);
    assert_eq!(sim.rows().await, ["1,a", "2,b"]);
}
