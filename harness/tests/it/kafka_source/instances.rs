//! Two replicators of one pipeline.

use nix::sys::signal::Signal;

use super::topic_fixture::TopicFixture;
use crate::support::signal;

#[tokio::test]
async fn a_second_instance_writes_nothing_whether_the_first_runs_or_is_frozen() {
    let mut fixture = TopicFixture::create("kafka_instances", 1).await;
    fixture.send_upsert(0, 1, 1).await;
    fixture.send_upsert(0, 2, 1).await;
    fixture.start(&[]);
    fixture.wait_for_rows("1,2").await;

    let beside_running = fixture.run(&["--state-dir", "second"]).await;
    assert!(
        beside_running.exits(1).stderr.contains("another instance"),
        "{}",
        beside_running.stderr
    );

    signal(fixture.get_process(), Signal::SIGSTOP);
    let beside_frozen = fixture.run(&["--state-dir", "second"]).await;
    signal(fixture.get_process(), Signal::SIGCONT);
    beside_frozen.exits(1);

    fixture.wait_for_log("lock on the source").await;
    fixture.send_upsert(0, 3, 3).await;
    fixture.wait_for_rows("1,2 3,3").await;
}

#[tokio::test]
async fn another_consumer_in_the_lock_group_is_no_instance() {
    let mut fixture = TopicFixture::create("kafka_stray_member", 1).await;
    fixture.send_upsert(0, 1, 1).await;
    let _member = fixture.join_group("kafka_stray_member-lock").await;
    fixture.start(&[]);
    fixture.wait_for_rows("1,1").await;
}
