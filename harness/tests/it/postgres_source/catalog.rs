//! DDL: what is followed as it is, and what needs a repair.

use cdcbench_replicator::model::{Error, Fill};
use cdcbench_replicator::source::Image;

use super::rig::{DEADLINE, Heard, Rig, Version, row};

const TABLES: &str = "CREATE TYPE mood AS ENUM ('sad'); \
    CREATE TABLE t (id int PRIMARY KEY, v varchar(5), m mood); INSERT INTO t VALUES (1, 'a', 'sad'); \
    CREATE TABLE p (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1)";

/// Statements, and the events that they must bring.
const CHANGES: &[(&str, &[&str])] = &[
    (
        "ALTER TABLE t ADD c int NOT NULL DEFAULT 7",
        &["declare t(id, v, m, c)"],
    ),
    ("ALTER TABLE t RENAME c TO d", &["declare t(id, v, m, d)"]),
    ("ALTER TABLE t ALTER v TYPE text", &["declare t(id, v, m, d)"]),
    ("ALTER TABLE t DROP d", &["declare t(id, v, m)"]),
    ("VACUUM FULL t", &[]),
    ("ALTER TABLE t REPLICA IDENTITY FULL; CREATE INDEX ON t (v)", &[]),
    ("ALTER TYPE mood ADD VALUE 'glad'", &["repair t"]),
    (
        "ALTER TYPE mood RENAME VALUE 'glad' TO 'x'; ALTER TYPE mood RENAME VALUE 'x' TO 'glad'",
        &["repair t"],
    ),
    ("TRUNCATE t", &["truncate t"]),
    (
        "CREATE TABLE p2 PARTITION OF p FOR VALUES IN (2); INSERT INTO p VALUES (2)",
        &[],
    ),
    ("ALTER TABLE p ADD c int DEFAULT 7", &["declare p(id, c)"]),
    // With no TOAST table, nothing tells a partition's new file from that of `SET UNLOGGED`.
    ("TRUNCATE p", &["truncate p", "repair p"]),
    ("TRUNCATE p1", &["repair p"]),
    ("DROP TABLE p2", &["repair p"]),
    (
        "CREATE TABLE p3 (LIKE p); INSERT INTO p3 VALUES (3); ALTER TABLE p ATTACH PARTITION p3 FOR VALUES IN (3)",
        &["repair p"],
    ),
    (
        "ALTER TABLE p DETACH PARTITION p3; DELETE FROM p3; ALTER TABLE p ATTACH PARTITION p3 FOR VALUES IN (3)",
        &["repair p"],
    ),
    ("ALTER TABLE t ALTER v TYPE text USING v || '!'", &["repair t"]),
    ("ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'", &["repair t"]),
    (
        "ALTER TABLE t ADD r float DEFAULT random()",
        &["declare t(id, v, m, r)", "repair t"],
    ),
    (
        "ALTER TABLE t DROP r; ALTER TABLE t ADD r float; INSERT INTO t (id, r) VALUES (5, 1)",
        &["declare t(id, v, m, r)", "repair t"],
    ),
    ("ALTER TABLE t RENAME TO u", &["drop t", "declare u(id, v, m, r)"]),
    (
        "DROP TABLE u; CREATE TABLE u (id int PRIMARY KEY)",
        &["declare u(id)", "repair u"],
    ),
];

async fn only_changes_that_move_rows_unseen_are_repaired(version: Version) {
    let mut rig = Rig::start(version).await;
    rig.run(TABLES).await;
    let mut follower = rig.follow(None).await;

    for (round, (statements, expected)) in CHANGES.iter().enumerate() {
        rig.run(statements).await;
        // A new table is declared only after all that came before it, since its name sorts last.
        rig.run(&format!("CREATE TABLE z{round} (id int PRIMARY KEY)")).await;

        let mut events = follower.events_through(&format!("declare z{round}(id)")).await;
        events.pop();
        assert_eq!(events, *expected, "{statements}");
    }
    assert_eq!(follower.schema("p").columns[1].fill, Fill::Constant("7".into()));
}

#[tokio::test]
async fn only_changes_that_move_rows_unseen_are_repaired_on_the_installed_version() {
    only_changes_that_move_rows_unseen_are_repaired(Version::Installed).await;
}

#[tokio::test]
async fn only_changes_that_move_rows_unseen_are_repaired_on_the_newest_version() {
    only_changes_that_move_rows_unseen_are_repaired(Version::Newest).await;
}

#[tokio::test]
async fn rows_from_a_downtime_get_the_columns_of_their_own_time() {
    let mut rig = Rig::start(Version::Installed).await;
    rig.run("CREATE TABLE t (id int PRIMARY KEY, v int)").await;
    let checkpoint = rig.follow(None).await.crash().await;
    rig.run("INSERT INTO t VALUES (1, 1); ALTER TABLE t ADD a int DEFAULT 7; INSERT INTO t VALUES (2, 2, 2)")
        .await;
    rig.run("ALTER TABLE t RENAME v TO w; ALTER TABLE t RENAME a TO v; INSERT INTO t VALUES (3, 3, 3)")
        .await;
    rig.run("ALTER TABLE t ADD last text; INSERT INTO t VALUES (4, 4, 4, 'x')")
        .await;

    let heard = rig.follow(Some(checkpoint)).await.catch_up().await;

    let declared = |columns: &str| Heard::Event(format!("declare t({columns})"));
    let expected = [
        row("t", Image::Insert, &["1", "1"]),
        declared("id, v, a"),
        row("t", Image::Insert, &["2", "2", "2"]),
        declared("id, w, v"),
        row("t", Image::Insert, &["3", "3", "3"]),
        declared("id, w, v, last"),
        row("t", Image::Insert, &["4", "4", "4", "x"]),
    ];
    assert_eq!(heard, expected);
}

#[tokio::test]
async fn generated_columns_are_streamed_where_the_server_can_and_absent_elsewhere() {
    let mut rig = Rig::start(Version::Newest).await;
    rig.run("CREATE TABLE t (id int PRIMARY KEY, s int GENERATED ALWAYS AS (id * 2) STORED, v int GENERATED ALWAYS AS (id * 3) VIRTUAL, n int)").await;
    let mut follower = rig.follow(None).await;

    rig.run("INSERT INTO t (id, n) VALUES (4, 5)").await;

    assert_eq!(
        follower.catch_up().await,
        [row("t", Image::Insert, &["4", "8", "?", "5"])]
    );
}

#[tokio::test]
async fn a_table_that_loses_its_key_is_unpublished_at_once_and_stops_the_stream_unless_it_gets_another() {
    let mut rig = Rig::start(Version::Installed).await;
    rig.run("CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 10)")
        .await;
    let mut follower = rig.follow(None).await;
    let is_unpublished = "SELECT count(*) = 0 FROM pg_publication_tables";

    rig.run("ALTER TABLE t DROP CONSTRAINT t_pkey").await;
    rig.await_true(is_unpublished).await;
    rig.run("UPDATE t SET v = 11; ALTER TABLE t ADD PRIMARY KEY (id)").await;
    assert_eq!(follower.events_through("repair t").await, ["repair t"]);

    rig.run("ALTER TABLE t DROP CONSTRAINT t_pkey").await;
    let Error::Stop(why) = tokio::time::timeout(DEADLINE, follower.ended()).await.unwrap() else {
        panic!("no stop")
    };
    assert!(why.contains("shop.public.t") && why.contains("no primary key"), "{why}");
    rig.run("UPDATE t SET v = 12").await;
}
