//! What `clean` removes, and how leftovers are reported.

use super::{UserServers, assert_output};
use crate::support::SourceKind;

#[tokio::test]
async fn clean_drops_only_what_a_marker_claims_and_lists_the_rest() {
    let servers = UserServers::start(SourceKind::Postgres);
    let mut doris = servers.connect_to_doris().await;
    let mut create_on_both = async |database: &str| {
        servers.execute_on_source(&format!("CREATE DATABASE {database}")).await;
        doris.execute(&format!("CREATE DATABASE {database}")).await.unwrap();
    };
    create_on_both("cdcbench_1767225600").await;
    let mut unmarked = servers.get_source().connect(Some("cdcbench_1767225600")).await.unwrap();
    unmarked
        .execute("SELECT pg_create_logical_replication_slot('cdcbench_1767225600', 'pgoutput')")
        .await
        .unwrap();
    drop(unmarked);
    let expected_inventory = servers.take_inventory().await;
    // One run was killed after its markers, and another before its marker in the target.
    create_on_both("cdcbench_marker_of_run_00000000aa").await;
    create_on_both("cdcbench_00000000aa_bench").await;
    servers
        .execute_on_source("CREATE DATABASE cdcbench_marker_of_run_00000000bb")
        .await;

    let clean = servers.run_command(&["clean"]);

    assert_eq!(servers.take_inventory().await, expected_inventory);
    let statements = [
        "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE database = 'cdcbench_1767225600'",
        "DROP DATABASE \"cdcbench_1767225600\";",
        "DROP DATABASE IF EXISTS `cdcbench_1767225600` FORCE;",
    ];
    assert_output(&clean, 0, &statements);
}

#[tokio::test]
async fn clean_keeps_a_run_whose_source_is_in_another_file() {
    let servers = UserServers::start(SourceKind::Mariadb);
    let before = servers.take_inventory().await;
    let mut doris = servers.connect_to_doris().await;
    doris
        .execute("CREATE DATABASE cdcbench_marker_of_run_00000000aa")
        .await
        .unwrap();
    doris
        .execute("CREATE DATABASE cdcbench_00000000aa_bench")
        .await
        .unwrap();

    assert_output(&servers.run_command(&["clean"]), 0, &["Kept", "--run 00000000aa"]);
    doris.execute("USE cdcbench_00000000aa_bench").await.unwrap();

    servers.run_command(&["clean", "--run", "00000000aa"]).exits(0);
    assert_eq!(servers.take_inventory().await, before);
}

#[tokio::test]
async fn a_database_that_cannot_be_dropped_is_reported_by_its_run() {
    let servers = UserServers::start(SourceKind::Postgres);
    let make_template = "EXECUTE format('ALTER %s %I IS_TEMPLATE true', 'DATABASE', current_database())";

    let run = servers.run_scenario(&format!(r#"setup: [sql: "DO $$ BEGIN {make_template}; END $$"]"#));

    assert_output(
        &run,
        0,
        &["cannot drop database cdcbench_", "cannot drop a template database"],
    );
    let doctor = servers.run_command(&["doctor"]);
    assert_output(&doctor, 1, &["earlier runs left cdcbench_"]);
    assert!(!doctor.stdout.contains("killed"), "{}", doctor.stdout);
}
