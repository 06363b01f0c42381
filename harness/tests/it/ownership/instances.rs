//! One instance of a pipeline at a time, whatever its state directory.

use std::fs::File;

use nix::sys::signal::Signal;

use super::{copy_state_directory, start_with_two_rows};
use crate::fixture::{PipelineFixture, TIMEOUT};
use crate::support::SourceKind::{Mariadb, Mysql, Postgres};

#[tokio::test]
async fn a_second_instance_is_rejected_and_the_first_goes_on() {
    let check = async |kind| {
        let mut fixture = start_with_two_rows(kind, "instance_second", "", "").await;
        copy_state_directory(
            &fixture.directory.path().join("pipeline.state"),
            &fixture.directory.path().join("copy"),
        );

        let outcomes = tokio::join!(
            fixture.run(&["--state-dir", "copy"]),
            fixture.run(&["--state-dir", "new"])
        );
        for outcome in <[_; 2]>::from(outcomes) {
            assert!(
                outcome.exits(1).stderr.contains("another instance"),
                "{}",
                outcome.stderr
            );
        }
        fixture.execute_on_source("DELETE FROM t WHERE id = 1").await;
        fixture.wait_for_rows("2,20").await;
        assert_eq!(fixture.fetch_metric("repairs_total").await, 0.0);

        fixture.stop().await;
        fixture.execute_on_source("INSERT INTO t VALUES (3, 30)").await;
        fixture.start(&["--state-dir", "copy"]);
        fixture.wait_for_rows("2,20 3,30").await;
    };
    tokio::join!(check(Mariadb), check(Mysql), check(Postgres));
}

#[tokio::test]
async fn a_second_instance_with_a_reworded_file_is_rejected_too() {
    let fixture = start_with_two_rows(Mariadb, "instance_reworded", "", "").await;
    fixture.configure("tables: instance_reworded.t", "", "");

    assert!(
        fixture
            .run(&["--state-dir", "new"])
            .await
            .exits(1)
            .stderr
            .contains("another instance")
    );
}

#[tokio::test]
async fn a_frozen_instance_writes_nothing_once_another_has_taken_over() {
    let setup = "CREATE TABLE t (id INT PRIMARY KEY, a INT); INSERT INTO t VALUES (1, 10)";
    let mut fixture = PipelineFixture::create(Mariadb, "instance_frozen", setup).await;
    let frozen_log = fixture.directory.path().join("frozen.log");
    let mut command = tokio::process::Command::from(fixture.build_command("replicate", &["--state-dir", "frozen"]));
    let mut frozen = command
        .stderr(File::create(&frozen_log).unwrap())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let frozen_id = nix::unistd::Pid::from_raw(frozen.id().unwrap().cast_signed());
    fixture.wait_for_rows("1,10").await;
    nix::sys::signal::kill(frozen_id, Signal::SIGSTOP).unwrap();

    fixture.start(&[]);
    fixture
        .execute_on_source("ALTER TABLE t RENAME COLUMN a TO a_old; ALTER TABLE t ADD a INT")
        .await;
    fixture.wait_for_marker_table("marker").await;
    nix::sys::signal::kill(frozen_id, Signal::SIGCONT).unwrap();

    let status = tokio::time::timeout(TIMEOUT, frozen.wait()).await.unwrap().unwrap();
    assert_eq!(status.code(), Some(1));
    assert!(
        std::fs::read_to_string(frozen_log)
            .unwrap()
            .contains("another instance")
    );
    fixture.wait_for_query("SELECT id, a_old, a FROM t", "1,10,NULL").await;
}

#[tokio::test]
async fn an_instance_whose_lock_was_closed_takes_it_again() {
    let mut fixture = start_with_two_rows(Postgres, "instance_lock_lost", "", "").await;
    let close_lock = "SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory' \
                      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
    fixture.execute_on_source(close_lock).await;
    fixture.wait_for_log("the lock on the source was lost").await;
    fixture.execute_on_source("DELETE FROM t WHERE id = 1").await;

    fixture.wait_for_rows("2,20").await;
}
