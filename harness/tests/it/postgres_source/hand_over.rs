//! Reads against the stream, and the slot's position.

use cdcbench_replicator::source::{Chunk, Image, Selection, Source};

use super::rig::{Follower, NO_LIMIT, Rig, Version, WHOLE, cells, row};

const TABLE: &str = "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 10)";

/// Starts a read of `t`, and runs `release` once the server shows that the read is waiting.
async fn read_after_waiting(rig: &mut Rig, follower: &Follower, release: impl AsyncFnOnce(&mut Rig)) -> Chunk {
    let since = rig.admin.value("SELECT clock_timestamp()").await.unwrap();
    // A waiting read rolls its snapshot back, looks for earlier writers in `pg_locks`, and sleeps.
    let is_waiting = format!(
        "SELECT count(*) > 0 FROM pg_stat_activity WHERE application_name = 'cdcbench' AND query_start > '{since}' \
         AND (query = 'ROLLBACK' OR query LIKE '%FROM pg_locks%')"
    );
    let mut read = std::pin::pin!(follower.read("t", &WHOLE, NO_LIMIT));
    tokio::select! {
        chunk = &mut read => panic!("the read did not wait: {chunk:?}"),
        () = rig.await_true(&is_waiting) => {}
    }
    release(rig).await;
    read.await
}

/// Commits `sql` in the background, and returns once the commit waits for a synchronous standby.
async fn commit_invisibly(rig: &mut Rig, sql: &'static str) {
    rig.configure("synchronous_standby_names", "absent").await;
    let mut writer = rig.session().await;
    // Commits wait only once the checkpointer has the setting, which it reads before it starts a checkpoint.
    rig.admin.execute("CHECKPOINT").await.unwrap();
    tokio::spawn(async move { writer.execute(sql).await });
    rig.await_true("SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
        .await;
}

#[tokio::test]
async fn a_read_waits_for_a_commit_that_is_streamed_but_not_yet_visible_even_across_a_restart() {
    let mut rig = Rig::start(Version::Installed).await;
    rig.run(TABLE).await;
    let mut follower = rig.follow(None).await;
    // A table's first row after the stream has taken over the catalog needs that catalog confirmed, which is
    // impossible while a commit is hidden.
    follower.catch_up().await;
    rig.run("UPDATE t SET v = 11").await;
    follower.catch_up().await;
    let end_wait = async |rig: &mut Rig| rig.configure("synchronous_standby_names", "").await;

    commit_invisibly(&mut rig, "UPDATE t SET v = 12").await;
    assert_eq!(follower.catch_up().await, [row("t", Image::After, &["1", "12"])]);
    let chunk = read_after_waiting(&mut rig, &follower, end_wait).await;
    assert_eq!(chunk.rows.iter().map(cells).collect::<Vec<_>>(), [["1", "12"]]);

    commit_invisibly(&mut rig, "UPDATE t SET v = 13").await;
    assert_eq!(follower.catch_up().await, [row("t", Image::After, &["1", "13"])]);
    let follower = rig.follow(Some(follower.crash().await)).await;
    let chunk = read_after_waiting(&mut rig, &follower, end_wait).await;
    assert_eq!(chunk.rows.iter().map(cells).collect::<Vec<_>>(), [["1", "13"]]);
}

#[tokio::test]
async fn a_read_waits_for_a_transaction_that_wrote_before_the_table_was_published() {
    let mut rig = Rig::start(Version::Installed).await;
    let checkpoint = rig.follow(None).await.crash().await;
    rig.run(TABLE).await;
    let mut early = rig.session().await;
    early.execute("BEGIN; INSERT INTO t VALUES (2, 20)").await.unwrap();
    let mut follower = rig.follow(Some(checkpoint)).await;
    follower.events_through("declare t(id, v)").await;

    let commit = async |_: &mut Rig| early.execute("COMMIT").await.unwrap();
    let chunk = read_after_waiting(&mut rig, &follower, commit).await;

    assert_eq!(
        chunk.rows.iter().map(cells).collect::<Vec<_>>(),
        [["1", "10"], ["2", "20"]]
    );
}

#[tokio::test]
async fn split_ranges_hold_every_row_once() {
    let mut rig = Rig::start(Version::Installed).await;
    rig.run("CREATE TABLE t (a text, b int, PRIMARY KEY (a, b)); INSERT INTO t SELECT md5((n % 9)::text), n FROM generate_series(1, 40000) n").await;
    let follower = rig.follow(None).await;

    let bounds = follower.source.split(follower.schema("t"), 4).await.unwrap();
    let mut sizes = Vec::new();
    for part in 0..=bounds.len() {
        let (after, through) = (
            part.checked_sub(1).map(|before| bounds[before].clone()),
            bounds.get(part).cloned(),
        );
        sizes.push(
            follower
                .read("t", &Selection::Range { after, through }, NO_LIMIT)
                .await
                .rows
                .len(),
        );
    }

    assert_eq!((sizes.len(), sizes.iter().sum()), (4, 40_000));
}

#[tokio::test]
async fn the_connection_outlives_back_pressure_and_the_slot_follows_other_databases_writes() {
    let mut rig = Rig::start(Version::Installed).await;
    rig.run("CREATE TABLE t (id int PRIMARY KEY, v text)").await;
    rig.configure("wal_sender_timeout", "3s").await;
    let mut follower = rig.follow(None).await;

    // Nothing takes from the feed meanwhile, so its queue fills and the reader stalls.
    for batch in 0..12 {
        rig.run(&format!(
            "INSERT INTO t SELECT {batch} * 1000 + n, repeat('x', 1000) FROM generate_series(0, 999) n"
        ))
        .await;
    }
    let stalled_at = rig.admin.value("SELECT clock_timestamp()").await.unwrap();
    let replies_past_timeout =
        format!("SELECT count(*) = 1 FROM pg_stat_replication WHERE reply_time > '{stalled_at}'::timestamptz + '4s'");
    rig.await_true(&replies_past_timeout).await;
    assert_eq!(follower.catch_up().await.len(), 12_000);

    let mut elsewhere = rig.owner.connect(None).await.unwrap();
    let end = elsewhere
        .value("SELECT pg_logical_emit_message(true, 'noise', repeat('x', 1000000))")
        .await
        .unwrap();
    assert_eq!(follower.catch_up().await, []);
    rig.await_true(&format!(
        "SELECT confirmed_flush_lsn >= '{end}' FROM pg_replication_slots"
    ))
    .await;
}

#[tokio::test]
async fn every_way_of_losing_the_log_repairs_every_table_and_a_plain_restart_repairs_none() {
    let mut rig = Rig::start(Version::Installed).await;
    rig.run(TABLE).await;
    let mut checkpoint = rig.follow(None).await.crash().await;
    let losses = [
        "SELECT pg_drop_replication_slot('s')",
        "SELECT pg_replication_slot_advance('s', pg_current_wal_lsn())",
        "DROP PUBLICATION s; UPDATE t SET v = v + 1",
        "ALTER PUBLICATION s DROP TABLE t; UPDATE t SET v = v + 1; ALTER PUBLICATION s ADD TABLE t",
        "SELECT pg_switch_wal(); UPDATE t SET v = v + 1; SELECT pg_switch_wal(); CHECKPOINT",
    ];
    for loss in losses {
        rig.await_true("SELECT NOT active FROM pg_replication_slots").await;
        rig.configure(
            "max_slot_wal_keep_size",
            if loss.ends_with("CHECKPOINT") { "1MB" } else { "-1" },
        )
        .await;
        rig.run("UPDATE t SET v = v + 1").await;
        rig.admin.execute(loss).await.unwrap();

        let mut follower = rig.follow(Some(checkpoint)).await;
        assert_eq!(follower.events_through("repair t").await, ["repair t"], "{loss}");
        follower.catch_up().await;
        checkpoint = follower.crash().await;
    }

    rig.run("UPDATE t SET v = 0").await;
    assert_eq!(
        rig.follow(Some(checkpoint)).await.catch_up().await,
        [row("t", Image::After, &["1", "0"])]
    );
}
