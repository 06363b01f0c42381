//! Every command reaches the source as strictly as the pipeline file asks.

use std::path::PathBuf;

use cdcbench::engine::Engine;

use super::certificates::Certificates;
use super::{
    CREATE_TABLE, assert_fails_with, assert_profile_completes_its_watch, expect_stop_at_start, replicate_exactly,
    run_command,
};
use crate::fixture::{PipelineFixture, run_to_exit};
use crate::support::{SourceKind, Up};

/// Every command that reads the source and then exits.
const READING_COMMANDS: [(&str, &[&str]); 4] = [
    ("profile", &["--for", "100ms"]),
    ("verify", &["--recheck", "0s"]),
    ("replicate", &["--plan"]),
    ("doctor", &[]),
];

async fn assert_every_command_fails(fixture: &mut PipelineFixture<'_>, expected: &str) {
    for (subcommand, arguments) in READING_COMMANDS {
        assert_fails_with(&run_command(fixture, subcommand, arguments).await, expected);
    }
    expect_stop_at_start(fixture, &[expected]).await;
}

async fn assert_every_command_passes(fixture: &mut PipelineFixture<'_>) {
    run_command(fixture, "doctor", &[]).await.exits(0);
    run_command(fixture, "replicate", &["--plan"]).await.exits(0);
    assert_profile_completes_its_watch(fixture).await;
    replicate_exactly(fixture).await;
}

async fn check_spellings_against_plain_source(kind: SourceKind, spellings: &[&str]) {
    let mut fixture = PipelineFixture::create(kind, "tls_not_offered", CREATE_TABLE).await;
    for options in spellings {
        fixture.configure(options, "", "");
        assert_every_command_fails(&mut fixture, "does not offer TLS").await;
    }
    let url = format!(
        "{}?sslmode=require",
        fixture.up.server(fixture.engine).url(&fixture.name)
    );
    let profile = fixture.directory.command(&["profile", &url, "--for", "100ms"]);
    assert_fails_with(&run_to_exit(profile).await, "does not offer TLS");

    fixture.configure("jdbc.properties.sslmode: disable", "", "");
    assert_every_command_passes(&mut fixture).await;
}

#[tokio::test]
async fn no_command_reads_a_plain_mariadb_under_any_spelling_of_required_tls() {
    let spellings = [
        "jdbc.properties.sslMode: VERIFY_IDENTITY",
        "jdbc.properties.useSSL: true\njdbc.properties.requireSSL: true",
        "jdbc.properties.verifyServerCertificate: true",
        "jdbc.properties.sslMode: PREFERRED\ndebezium.database.ssl.mode: required",
        "jdbc.properties.requireSSL: true\ndebezium.database.ssl.mode: preferred",
    ];
    check_spellings_against_plain_source(SourceKind::Mariadb, &spellings).await;
}

#[tokio::test]
async fn no_command_reads_a_plain_postgres_under_any_spelling_of_required_tls() {
    let spellings = [
        "jdbc.properties.sslmode: verify-full",
        "jdbc.properties.ssl: true",
        "jdbc.properties.sslmode: disable\ndebezium.database.sslmode: require",
    ];
    check_spellings_against_plain_source(SourceKind::Postgres, &spellings).await;
}

#[tokio::test]
async fn every_command_verifies_mysql_for_an_account_that_requires_tls() {
    let mut fixture = PipelineFixture::create(SourceKind::Mysql, "tls_account", CREATE_TABLE).await;
    fixture
        .execute_on_source("CREATE USER tls_account IDENTIFIED BY 'tls-secret' REQUIRE SSL")
        .await;
    fixture
        .execute_on_source("GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO tls_account")
        .await;
    let data_directory = fixture.source.value("SELECT @@datadir").await.unwrap();
    let options = "username: tls_account\npassword: tls-secret\njdbc.properties.sslMode: VERIFY_CA";

    fixture.configure(options, "", "");
    assert_every_command_fails(&mut fixture, "sslrootcert").await;

    fixture.configure(&format!("{options}\njdbc.properties.sslrootcert: missing.pem"), "", "");
    assert_every_command_fails(&mut fixture, "give the path of an unencrypted PEM file").await;

    fixture.configure(
        &format!("{options}\njdbc.properties.sslrootcert: {data_directory}ca.pem"),
        "",
        "",
    );
    assert_every_command_passes(&mut fixture).await;
}

#[tokio::test]
async fn every_command_verifies_the_host_name_of_postgres() {
    let certificates = Certificates::generate();
    let up = Up::start_private(SourceKind::Postgres);
    let mut fixture = PipelineFixture::create_on(&up, Engine::Postgres, "tls_host_name", CREATE_TABLE).await;
    certificates.require_tls_on_postgres(&up).await;
    let options = format!(
        "jdbc.properties.ssl: true\njdbc.properties.sslrootcert: {}",
        certificates.get_path("ca.crt")
    );

    fixture.configure(&format!("{options}\nhostname: localhost"), "", "");
    assert_every_command_fails(&mut fixture, "connect by a host name in that certificate").await;

    fixture.configure(&options, "", "");
    assert_every_command_passes(&mut fixture).await;
}

async fn install_mysql_certificate(fixture: &mut PipelineFixture<'_>, certificates: &Certificates, name: &str) {
    let data_directory = PathBuf::from(fixture.source.value("SELECT @@datadir").await.unwrap());
    for (extension, file_name) in [("crt", "server-cert.pem"), ("key", "server-key.pem")] {
        // Writing into the server's own files keeps their owner.
        let content = std::fs::read(certificates.get_path(&format!("{name}.{extension}"))).unwrap();
        std::fs::write(data_directory.join(file_name), content).unwrap();
    }
    fixture
        .execute_on_source("ALTER INSTANCE RELOAD TLS NO ROLLBACK ON ERROR")
        .await;
}

#[tokio::test]
async fn a_ca_certificate_on_mysql_is_cleared_by_a_server_certificate() {
    let certificates = Certificates::generate();
    let up = Up::start_private(SourceKind::Mysql);
    let mut fixture = PipelineFixture::create_on(&up, Engine::Mysql, "tls_ca_certificate", CREATE_TABLE).await;
    let ca_path = certificates.get_path("ca.crt");
    let data_directory = fixture.source.value("SELECT @@datadir").await.unwrap();
    std::fs::write(format!("{data_directory}ca.pem"), std::fs::read(&ca_path).unwrap()).unwrap();
    fixture.configure(
        &format!("jdbc.properties.sslMode: VERIFY_IDENTITY\njdbc.properties.sslrootcert: {ca_path}"),
        "",
        "",
    );

    install_mysql_certificate(&mut fixture, &certificates, "ca").await;
    expect_stop_at_start(&mut fixture, &["basicConstraints=CA:FALSE"]).await;

    install_mysql_certificate(&mut fixture, &certificates, "server").await;
    assert_every_command_passes(&mut fixture).await;
}

#[tokio::test]
async fn each_login_error_of_mysql_is_cleared_by_its_remediation() {
    let up = Up::start_private(SourceKind::Mysql);
    let mut fixture = PipelineFixture::create_on(&up, Engine::Mysql, "logins", CREATE_TABLE).await;
    fixture
        .execute_on_source("CREATE USER app IDENTIFIED WITH sha256_password BY 'app-secret'")
        .await;
    fixture
        .execute_on_source("SET GLOBAL require_secure_transport = ON")
        .await;
    let account = "username: app\npassword: app-secret";

    fixture.configure(account, "", "");
    expect_stop_at_start(&mut fixture, &["caching_sha2_password"]).await;
    fixture
        .execute_on_source("ALTER USER app IDENTIFIED WITH caching_sha2_password BY 'app-secret'")
        .await;

    fixture.configure("username: app\npassword: mistyped", "", "");
    expect_stop_at_start(&mut fixture, &["check `username` and `password`"]).await;

    fixture.configure(&format!("{account}\njdbc.properties.sslMode: DISABLED"), "", "");
    expect_stop_at_start(&mut fixture, &["`jdbc.properties.sslMode` to REQUIRED"]).await;

    fixture.configure(&format!("{account}\njdbc.properties.sslMode: REQUIRED"), "", "");
    expect_stop_at_start(&mut fixture, &["REPLICATION"]).await;
    fixture
        .execute_on_source("GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO app")
        .await;

    replicate_exactly(&mut fixture).await;
}

#[tokio::test]
async fn a_port_of_another_server_is_named_as_not_postgres() {
    let mut fixture = PipelineFixture::create(SourceKind::Postgres, "wrong_port", CREATE_TABLE).await;
    fixture.configure(&format!("port: {}", fixture.up.doris().frontends[0].query.port), "", "");
    expect_stop_at_start(&mut fixture, &["is not a PostgreSQL server", "`port`"]).await;

    fixture.configure("", "", "");
    replicate_exactly(&mut fixture).await;
}
