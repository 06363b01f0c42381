//! What `profile` rejects: tables that it cannot see, and a file that exists.

use cdcbench::engine::Engine;

use super::{SCENARIO_FILE, assert_mentions, read_scenario_text, run_profile};
use crate::fixture::PipelineFixture;
use crate::support::{Folder, SourceKind, Up, finish};

const TABLES: &str = "
    CREATE TABLE shown (id INT PRIMARY KEY, parent INT, FOREIGN KEY (parent) REFERENCES shown (id) ON DELETE CASCADE);
    CREATE TABLE hidden (id INT PRIMARY KEY, v INT)";
const PASSWORD: &str = "Pw-profile-reader-1";

fn configure_reader(fixture: &PipelineFixture<'_>) {
    fixture.configure(&format!("username: {}\npassword: {PASSWORD}", fixture.name), "", "");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_table_that_mariadb_hides_from_the_account_is_named() {
    let name = "profile_hidden";
    let mut fixture = PipelineFixture::create(SourceKind::Mariadb, name, TABLES).await;
    let account_sql = format!(
        "CREATE USER {name} IDENTIFIED BY '{PASSWORD}'; GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {name};
         GRANT SELECT ON {name}.shown TO {name}"
    );
    fixture.execute_on_source(&account_sql).await;
    configure_reader(&fixture);

    let writes = ["INSERT INTO shown (id) VALUES (1); INSERT INTO hidden VALUES (1, 1)".to_owned()];
    assert_mentions(
        run_profile(&mut fixture, "pipeline.yaml", &writes).await.exits(3),
        &["profile_hidden.hidden"],
    );
    assert!(!fixture.directory.path().join(SCENARIO_FILE).exists());

    // Nothing tells the name of a hidden table that is not written to.
    let writes = ["INSERT INTO shown (id) VALUES (2)".to_owned()];
    let finished = run_profile(&mut fixture, "pipeline.yaml", &writes).await;
    assert_mentions(finished.exits(0), &["SELECT on single tables of profile_hidden"]);
    assert!(
        read_scenario_text(&fixture).contains("ON DELETE CASCADE"),
        "SELECT is enough to read a foreign key"
    );
    std::fs::remove_file(fixture.directory.path().join(SCENARIO_FILE)).unwrap();

    fixture
        .execute_on_source(&format!("GRANT SELECT (id) ON {name}.hidden TO {name}"))
        .await;
    assert_mentions(
        run_profile(&mut fixture, "pipeline.yaml", &[]).await.exits(3),
        &["profile_hidden.hidden"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_postgres_table_that_grants_or_policies_hide_is_named_before_the_watch() {
    let name = "profile_denied";
    let mut fixture = PipelineFixture::create(SourceKind::Postgres, name, TABLES).await;
    let account_sql = format!(
        "CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'; GRANT USAGE ON SCHEMA {name} TO {name};
         CREATE TABLE filtered (id INT PRIMARY KEY); ALTER TABLE filtered ENABLE ROW LEVEL SECURITY;
         GRANT SELECT ON shown, filtered TO {name}"
    );
    fixture.execute_on_source(&account_sql).await;
    configure_reader(&fixture);

    let finished = run_profile(
        &mut fixture,
        "pipeline.yaml",
        &["INSERT INTO shown (id) VALUES (1)".to_owned()],
    )
    .await;
    assert_mentions(finished.exits(3), &["profile_denied.filtered, profile_denied.hidden;"]);
    assert!(!finished.stderr.contains("Watching"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pattern_that_matches_no_table_is_named() {
    let mut fixture = PipelineFixture::create(SourceKind::Mariadb, "profile_typo", TABLES).await;
    fixture.configure("tables: profile_typo.shown, profile_typo.hiden", "", "");
    let finished = run_profile(
        &mut fixture,
        "pipeline.yaml",
        &["INSERT INTO shown (id) VALUES (1)".to_owned()],
    )
    .await;
    assert_mentions(finished.exits(2), &["profile_typo.hiden"]);
}

#[test]
fn an_existing_file_is_rejected_before_the_watch() {
    let directory = Folder::new();
    let path = directory.write(SCENARIO_FILE, "edited");
    let url = Up::get_shared(SourceKind::Postgres)
        .server(Engine::Postgres)
        .url("postgres");
    let finished = finish(&mut directory.command(&["profile", &url, "--for", "1s", "--out", SCENARIO_FILE]));
    assert_mentions(finished.exits(2), &["prod.yaml exists"]);
    assert!(!finished.stderr.contains("Watching"));
    assert_eq!(std::fs::read_to_string(path).unwrap(), "edited");
}
