//! The grants that an environment file's accounts need.

use cdcbench::engine::Engine;
use secrecy::ExposeSecret;

use super::{UserServers, assert_output};
use crate::support::SourceKind;

const MANUAL: &str = include_str!("../../../../docs/environments.md");
const SCENARIO: &str = "steps:
  - sql: ALTER TABLE orders ADD COLUMN channel INT
  - target_sql: SELECT COUNT(*) FROM orders
";

/// Runs the manual's SQL that follows the comment `title`, up to the next blank line.
async fn apply_documented_grants(servers: &UserServers, title: &str) {
    let (_, rest) = MANUAL.split_once(&format!("-- {title}\n")).unwrap();
    let lines = rest.lines().take_while(|line| line.ends_with(';'));
    let password = servers
        .engine
        .literal(servers.get_source().account.password.expose_secret());
    for statement in lines.map(|line| line.replace("'...'", &password)) {
        if title.starts_with("Doris") {
            servers
                .connect_to_doris()
                .await
                .execute(&statement.replace(&password, "''"))
                .await
                .unwrap();
        } else {
            servers.execute_on_source(&statement).await;
        }
    }
}

pub(super) async fn create_documented_account(servers: &UserServers) {
    let title = if servers.engine == Engine::Postgres {
        "PostgreSQL"
    } else {
        "MySQL and MariaDB"
    };
    apply_documented_grants(servers, title).await;
    apply_documented_grants(servers, "Doris").await;
    servers.write_environment("cdcbench", "cdcbench", "");
}

async fn assert_run_passes(servers: &UserServers) {
    let before = servers.take_inventory().await;
    servers.run_command(&["doctor"]).exits(0);
    servers.run_scenario(SCENARIO).exits(0);
    assert_eq!(servers.take_inventory().await, before);
}

async fn assert_rejected(servers: &UserServers, expected_fragments: &[&str]) {
    let before = servers.take_inventory().await;
    assert_output(&servers.run_command(&["doctor"]), 1, expected_fragments);
    assert_output(&servers.run_scenario(SCENARIO), 2, expected_fragments);
    assert_eq!(servers.take_inventory().await, before);
}

async fn check_documented_mysql_grants(kind: SourceKind) {
    let servers = UserServers::start(kind);
    create_documented_account(&servers).await;
    assert_run_passes(&servers).await;

    // A role that is not active by default still counts.
    let role =
        "CREATE DATABASE prod; CREATE ROLE writer; GRANT SELECT, DELETE ON prod.* TO writer; GRANT writer TO cdcbench";
    servers.execute_on_source(role).await;
    assert_rejected(
        &servers,
        &[
            "REVOKE DELETE ON `prod`.* FROM",
            "GRANT CREATE USER, PROCESS, GRANT OPTION ON *.*",
        ],
    )
    .await;

    apply_documented_grants(&servers, "MySQL and MariaDB, for accounts of the run's own").await;
    assert_run_passes(&servers).await;
}

#[tokio::test]
async fn the_documented_grants_work_on_mariadb() {
    check_documented_mysql_grants(SourceKind::Mariadb).await;
}

#[tokio::test]
async fn the_documented_grants_work_on_mysql() {
    check_documented_mysql_grants(SourceKind::Mysql).await;
}

#[tokio::test]
async fn a_run_works_when_mysql_grants_take_no_pattern() {
    let servers = UserServers::start(SourceKind::Mysql);
    servers.execute_on_source("SET GLOBAL partial_revokes = ON").await;

    assert_run_passes(&servers).await;
}

#[tokio::test]
async fn the_documented_grants_work_on_postgres() {
    for kind in [SourceKind::Postgres, SourceKind::Postgres18] {
        let servers = UserServers::start(kind);
        create_documented_account(&servers).await;
        servers
            .execute_on_source("CREATE TABLE prod (id INT); GRANT SELECT ON prod TO cdcbench")
            .await;
        assert_run_passes(&servers).await;
        let drop_slot = "steps: [sql: SELECT pg_drop_replication_slot('prod')]";
        assert_output(
            &servers.run_scenario(drop_slot),
            2,
            &["replication slot", "remove the statement"],
        );

        servers
            .execute_on_source("GRANT UPDATE (id) ON prod TO cdcbench; GRANT pg_signal_backend TO cdcbench")
            .await;
        let revokes = [
            "TRUNCATE ON prod FROM cdcbench /* in database postgres */",
            "REVOKE pg_signal_backend",
        ];
        assert_rejected(&servers, &revokes).await;

        if kind == SourceKind::Postgres18 {
            apply_documented_grants(&servers, "PostgreSQL 16 and later, for accounts of the run's own").await;
            assert_run_passes(&servers).await;
        }
    }
}

#[tokio::test]
async fn each_missing_grant_is_named_before_anything_is_made() {
    let servers = UserServers::start(SourceKind::Mariadb);
    create_documented_account(&servers).await;
    let only_create = r"REVOKE ALL ON `cdcbench\_%`.* FROM cdcbench; GRANT CREATE ON `cdcbench\_%`.* TO cdcbench";
    servers.execute_on_source(only_create).await;
    assert_rejected(
        &servers,
        &[r"GRANT SELECT, INSERT, UPDATE, DELETE, DROP ON `cdcbench\_%`.* TO `cdcbench`@`%`"],
    )
    .await;

    servers
        .execute_on_source(r"GRANT SELECT, INSERT, UPDATE, DELETE ON `cdcbench\_%`.* TO cdcbench")
        .await;
    assert_rejected(&servers, &[r"GRANT DROP ON `cdcbench\_%`.*"]).await;

    let mut doris = servers.connect_to_doris().await;
    doris.execute("CREATE USER operator").await.unwrap();
    doris
        .execute("GRANT NODE_PRIV, SELECT_PRIV, LOAD_PRIV, CREATE_PRIV ON *.*.* TO operator")
        .await
        .unwrap();
    servers.write_environment("root", "operator", "");
    assert_rejected(
        &servers,
        &["GRANT ALTER_PRIV, DROP_PRIV, GRANT_PRIV ON *.*.* TO 'operator'@'%'"],
    )
    .await;
}
