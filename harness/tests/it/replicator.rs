//! `cdcbench replicate` as an operator uses it, from a real MariaDB into doris-sim.

mod held_alter;
mod stops;

use std::process::Command;
use std::time::Instant;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::fixture::{POLL_INTERVAL, PipelineFixture, TIMEOUT};
use crate::support::{BINARY, SourceKind, finish};

const TWO_ROWS: &str = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 10), (2, 20)";

#[tokio::test]
async fn plan_shows_tables_ddl_and_problems_and_changes_nothing() {
    let mut fixture = PipelineFixture::create(
        SourceKind::Mariadb,
        "planned",
        &format!("{TWO_ROWS}; CREATE TABLE bare (a INT)"),
    )
    .await;
    let plan = fixture.run(&["--plan"]).await;

    for line in [
        "planned.t -> planned.t",
        "CREATE TABLE IF NOT EXISTS `planned`.`t`",
        "problem: table planned.bare",
    ] {
        assert!(plan.exits(1).stdout.contains(line), "{}", plan.stdout);
    }
    assert!(!fixture.directory.path().join("pipeline.state").exists());
    fixture.wait_for_query("SHOW TABLES", "").await;
}

#[tokio::test]
async fn a_running_replicator_reports_on_itself_and_keeps_out_a_second() {
    let mut fixture = PipelineFixture::create(SourceKind::Mariadb, "observed", TWO_ROWS).await;
    fixture.start(&[]);
    fixture.wait_for_rows("1,10 2,20").await;
    assert!(
        fixture
            .run(&[])
            .await
            .exits(1)
            .stderr
            .contains("another replicator is using")
    );

    fixture.wait_until_idle().await;
    assert_eq!(fixture.fetch_metric("loads_total").await, 1.0);
    assert_eq!(fixture.fetch_metric("repairs_total").await, 0.0);
    fixture.stop().await;
}

#[tokio::test]
async fn an_operator_can_copy_again_rewind_and_start_over() {
    let mut fixture = PipelineFixture::create(SourceKind::Mariadb, "operated", TWO_ROWS).await;
    fixture.start(&[]);
    fixture.wait_for_rows("1,10 2,20").await;
    let recorded = loop {
        if let Some((time, _)) = fixture.run(&["--positions"]).await.exits(0).stdout.split_once(' ') {
            break time.to_owned();
        }
    };
    fixture.execute_on_source("UPDATE t SET v = 11 WHERE id = 1").await;
    fixture.wait_for_rows("1,11 2,20").await;
    fixture.stop().await;
    assert!(
        fixture
            .run(&["--copy-again", "operated.u"])
            .await
            .exits(1)
            .stderr
            .contains("did you mean operated.t?")
    );

    for (action, damage) in [
        (
            &["--copy-again", "operated.t"][..],
            "INSERT INTO t VALUES (2, 0), (9, 9)",
        ),
        (&["--rewind", &recorded], "INSERT INTO t VALUES (1, 0)"),
        (&["--start-over"], "INSERT INTO t VALUES (2, 0), (9, 9)"),
        (&[], "DROP TABLE t"),
    ] {
        fixture.execute_on_doris(damage).await;
        fixture.start(action);
        fixture.wait_for_rows("1,11 2,20").await;
        fixture.stop().await;
    }
}

#[tokio::test]
async fn damaged_state_stops_it_and_removed_state_is_made_good() {
    let mut fixture = PipelineFixture::create(SourceKind::Mariadb, "damaged", TWO_ROWS).await;
    fixture.start(&[]);
    fixture.wait_for_rows("1,10 2,20").await;
    fixture.stop().await;
    fixture
        .execute_on_source("DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (3, 30)")
        .await;

    let journal = fixture.directory.write("pipeline.state/journal", "not a journal");
    fixture.start(&[]);
    fixture.expect_stop(&["journal", "damaged"]).await;

    std::fs::remove_file(journal).unwrap();
    fixture.configure("hostname: localhost", "", "");
    fixture.start(&[]);
    fixture
        .expect_stop(&["damaged.t", "another server", "sink.shard-name"])
        .await;

    fixture.configure("", "", "");
    fixture.start(&[]);
    fixture.wait_for_rows("2,20 3,30").await;
}

#[tokio::test]
async fn a_value_that_doris_cannot_hold_stops_it_or_is_set_aside() {
    let mut fixture = PipelineFixture::create(
        SourceKind::Mariadb,
        "oversized",
        "CREATE TABLE t (id INT PRIMARY KEY, v LONGTEXT)",
    )
    .await;
    fixture.start(&[]);
    fixture.wait_for_rows("").await;
    fixture
        .execute_on_source("INSERT INTO t VALUES (1, 'a'); INSERT INTO t VALUES (2, REPEAT('b', 1100000)), (3, 'c')")
        .await;
    fixture
        .expect_stop(&["table oversized.t", "column v", "id=\"2\"", "sink.dead-letter-file"])
        .await;

    fixture.configure("", "sink.dead-letter-file: dead.jsonl", "");
    fixture.start(&[]);
    fixture.wait_for_rows("1,a 3,c").await;
    let letters = std::fs::read_to_string(fixture.directory.path().join("dead.jsonl")).unwrap();
    let letter: serde_json::Value = serde_json::from_str(letters.lines().next().unwrap()).unwrap();
    assert_eq!(
        (letter["row"]["id"].as_str(), letter["row"]["v"].as_str().map(str::len)),
        (Some("2"), Some(1_100_000))
    );
}

#[tokio::test]
async fn a_users_table_is_used_unless_it_would_drop_changes() {
    let mut fixture = PipelineFixture::create(SourceKind::Mariadb, "premade", TWO_ROWS).await;
    let create = |model: &str, property: &str| {
        format!(
            "CREATE TABLE t (ID BIGINT NOT NULL, own INT NULL DEFAULT '7', v INT NOT NULL) {model} KEY(ID) \
             DISTRIBUTED BY HASH(ID) BUCKETS 1 PROPERTIES ('replication_num' = '1'{property})"
        )
    };
    for (table, words) in [
        (create("DUPLICATE", ""), "UNIQUE KEY"),
        (
            create("UNIQUE", ", 'function_column.sequence_col' = 'v'"),
            "sink.allow-sequence-column",
        ),
    ] {
        fixture.execute_on_doris(&table).await;
        fixture.start(&[]);
        fixture.expect_stop(&["premade.t", words]).await;
        fixture.execute_on_doris("DROP TABLE t").await;
    }
    fixture.execute_on_doris(&create("UNIQUE", "")).await;
    fixture.start(&[]);
    fixture.wait_for_rows("1,7,10 2,7,20").await;

    fixture.execute_on_doris("ALTER TABLE t ADD COLUMN c INT NULL").await;
    fixture
        .execute_on_source("DELETE FROM t WHERE id = 1; ALTER TABLE t ADD c INT DEFAULT 5")
        .await;
    fixture.wait_for_rows("2,7,20,5").await;
}

#[tokio::test]
async fn rows_of_a_users_table_that_the_source_lacks_are_deleted_only_on_request() {
    let mut fixture = PipelineFixture::create(SourceKind::Mariadb, "filled", TWO_ROWS).await;
    let table =
        "t (id INT, v INT) UNIQUE KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 1 PROPERTIES ('replication_num' = '1')";
    fixture.execute_on_doris(&format!("CREATE TABLE {table}")).await;
    fixture.execute_on_doris("INSERT INTO t VALUES (1, 0)").await;
    fixture.start(&["--state-dir", "no strangers"]);
    fixture.wait_for_rows("1,10 2,20").await;
    fixture.stop().await;

    fixture
        .execute_on_doris("INSERT INTO t VALUES (1, 0), (8, 0), (9, 0)")
        .await;
    for _ in 0..2 {
        fixture.start(&[]);
        fixture
            .expect_stop(&["filled.t", "has 2 rows that the source lacks"])
            .await;
        fixture.wait_for_rows("1,0 2,20 8,0 9,0").await;
    }
    fixture.configure("", "sink.shards-are-disjoint: true", "");
    fixture.start(&[]);
    fixture.wait_for_rows("1,10 2,20 8,0 9,0").await;
    fixture.stop().await;

    fixture.configure("", "", "");
    fixture.start(&["--start-over"]);
    fixture.wait_for_rows("1,10 2,20").await;
}

#[tokio::test]
async fn busy_tables_do_not_starve_the_others_of_the_load_budget() {
    let tables = ["a", "b", "c", "d", "t"];
    let each = |sql: &str| tables.map(|table| sql.replace('#', table)).join("; ");
    let mut fixture = PipelineFixture::create(
        SourceKind::Mariadb,
        "budgeted",
        &each("CREATE TABLE # (id INT PRIMARY KEY, v INT)"),
    )
    .await;
    fixture.configure("", "sink.max-loads-per-second: 2", "");
    fixture.start(&[]);
    fixture.wait_for_rows("").await;
    fixture.execute_on_source(&each("INSERT INTO # VALUES (1, 0)")).await;

    let started = Instant::now();
    while fixture.doris.query("SELECT * FROM t").await.unwrap().is_empty() {
        assert!(started.elapsed() < TIMEOUT, "the last table was never loaded");
        fixture.execute_on_source(&each("UPDATE # SET v = v + 1")).await;
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

#[tokio::test]
async fn startup_modes_skip_the_copy_or_end_with_it() {
    let mut fixture = PipelineFixture::create(SourceKind::Mariadb, "started", TWO_ROWS).await;
    fixture.configure("scan.startup.mode: latest-offset", "", "");
    fixture.start(&["--state-dir", "latest"]);
    fixture.wait_for_rows("").await;
    fixture.execute_on_source("INSERT INTO t VALUES (3, 30)").await;
    fixture.wait_for_rows("3,30").await;
    fixture.stop().await;

    fixture.configure("scan.startup.mode: snapshot", "", "");
    fixture.run(&["--state-dir", "snapshot"]).await.exits(0);
    fixture.wait_for_rows("1,10 2,20 3,30").await;
}

#[tokio::test]
async fn exception_stops_at_a_schema_change_and_lenient_removes_nothing() {
    let mut fixture = PipelineFixture::create(SourceKind::Mariadb, "behaved", TWO_ROWS).await;
    fixture.configure("", "", "pipeline: {schema.change.behavior: exception}");
    fixture.start(&[]);
    fixture.wait_for_rows("1,10 2,20").await;
    fixture
        .execute_on_source("ALTER TABLE t CHANGE v w INT; TRUNCATE t; INSERT INTO t VALUES (3, 30)")
        .await;
    fixture.expect_stop(&["behaved.t", "exception"]).await;

    fixture.configure("", "", "pipeline: {schema.change.behavior: lenient}");
    fixture.start(&[]);
    fixture.wait_for_rows("1,10,NULL 2,20,NULL 3,NULL,30").await;
}

#[tokio::test]
async fn a_table_left_out_for_a_while_is_copied_again_and_never_dropped() {
    let mut fixture = PipelineFixture::create(
        SourceKind::Mariadb,
        "redeployed",
        &format!("{TWO_ROWS}; CREATE TABLE u (id INT PRIMARY KEY)"),
    )
    .await;
    fixture.start(&[]);
    fixture.wait_for_rows("1,10 2,20").await;
    fixture.stop().await;

    fixture.configure("tables.exclude: redeployed.t", "", "");
    fixture.start(&[]);
    fixture
        .execute_on_source("DELETE FROM t WHERE id = 1; INSERT INTO u VALUES (1)")
        .await;
    fixture.wait_for_query("SELECT * FROM u", "1").await;
    fixture.wait_for_rows("1,10 2,20").await;
    fixture.stop().await;

    fixture.configure("", "", "");
    fixture.start(&[]);
    fixture.wait_for_rows("2,20").await;
}

#[tokio::test]
async fn two_replicators_share_a_table_with_equal_ids() {
    let mut cases = [
        PipelineFixture::create(SourceKind::Mariadb, "east", TWO_ROWS).await,
        PipelineFixture::create(SourceKind::Mariadb, "west", TWO_ROWS).await,
    ];
    for fixture in &mut cases {
        let route = format!("route: [{{source-table: {}.t, sink-table: east.t}}]", fixture.name);
        fixture.configure("", &format!("sink.shard-name: {}", &fixture.name[..1]), &route);
        fixture.start(&[]);
    }
    let [east, west] = &mut cases;
    east.wait_for_rows("1,e:east.t,10 1,w:west.t,10 2,e:east.t,20 2,w:west.t,20")
        .await;
    east.execute_on_source("DELETE FROM t WHERE id = 1").await;
    west.execute_on_source("TRUNCATE t; ALTER TABLE t ADD c INT; INSERT INTO t VALUES (2, 21, 5)")
        .await;
    east.wait_for_rows("2,e:east.t,20,NULL 2,w:west.t,21,5").await;
    east.execute_on_source("DROP TABLE t").await;
    east.wait_for_rows("2,w:west.t,21,5").await;
}

#[tokio::test]
async fn a_second_shard_turns_a_plain_table_into_a_merged_one() {
    let mut fixture = PipelineFixture::create(SourceKind::Mariadb, "grown", TWO_ROWS).await;
    fixture.configure("", "", "route: [{source-table: 'grown.t\\.*', sink-table: grown.t}]");
    fixture.start(&[]);
    fixture.wait_for_rows("1,10 2,20").await;
    fixture
        .execute_on_source("CREATE TABLE t2 (v BIGINT, id INT PRIMARY KEY); INSERT INTO t2 VALUES (5000000000, 1)")
        .await;
    fixture
        .wait_for_rows("1,grown.t,10 1,grown.t2,5000000000 2,grown.t,20")
        .await;
    fixture.wait_for_query("SHOW TABLES", "t").await;
}

#[tokio::test]
async fn a_state_file_that_cannot_grow_stops_it_with_nothing_lost() {
    let mut fixture = PipelineFixture::create(SourceKind::Mariadb, "cramped", TWO_ROWS).await;
    let limited = format!("trap '' XFSZ; ulimit -f 8; exec '{BINARY}' replicate pipeline.yaml");
    let mut shell = Command::new("sh");
    shell.args(["-c", &limited]).current_dir(fixture.directory.path());
    let stopped = tokio::task::spawn_blocking(move || finish(&mut shell));
    let mut writes = 0;
    while !stopped.is_finished() && writes < 1000 {
        writes += 1;
        fixture.execute_on_source("UPDATE t SET v = v + 1 WHERE id = 1").await;
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    assert!(
        stopped
            .await
            .unwrap()
            .exits(1)
            .stderr
            .contains("cannot write to the state directory")
    );

    fixture.start(&[]);
    fixture.wait_for_rows(&format!("1,{} 2,20", 10 + writes)).await;
}

#[tokio::test]
async fn a_proxy_that_says_continue_for_the_backend_gets_no_rows() {
    let proxy = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut fixture = PipelineFixture::create(SourceKind::Mariadb, "proxied", TWO_ROWS).await;
    fixture.configure("", &format!("benodes: {}", proxy.local_addr().unwrap()), "");
    let (sender, mut requests) = tokio::sync::mpsc::unbounded_channel();
    let serving = tokio::spawn(async move {
        while let Ok((mut socket, _)) = proxy.accept().await {
            let mut request = Vec::new();
            let _ = socket.read_buf(&mut request).await;
            let _ = socket.write_all(b"HTTP/1.1 100 Continue\r\n\r\n").await;
            sender
                .send(tokio::spawn(async move {
                    let _ = socket.read_to_end(&mut request).await;
                    String::from_utf8(request).unwrap()
                }))
                .unwrap();
        }
    });
    fixture.start(&[]);
    fixture.expect_stop(&["proxied.t", "a proxy answers", "benodes"]).await;

    serving.abort();
    while let Some(request) = requests.recv().await {
        assert!(!request.await.unwrap().contains('{'), "a row was sent");
    }
}
