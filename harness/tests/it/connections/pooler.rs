//! Commands leave nothing on a server connection that PgBouncer hands to its next client.

use std::net::{SocketAddr, TcpListener};
use std::process::{Child, Command};
use std::time::Instant;

use cdcbench::engine::{Engine, Server};
use secrecy::ExposeSecret;

use super::environment_file::{run_in_environment, write_environment_for};
use super::{
    CREATE_TABLE, assert_fails_with, assert_profile_completes_its_watch, expect_stop_at_start, replicate_exactly,
    run_command,
};
use crate::fixture::{POLL_INTERVAL, PipelineFixture, TIMEOUT, format_rows};
use crate::support::{Folder, SourceKind, Up};

/// Makes PgBouncer accept the replicator's connections, and drop their settings without an error.
const IGNORE_PARAMETERS: &str = "ignore_startup_parameters = IntervalStyle, extra_float_digits, bytea_output, \
    search_path, statement_timeout, idle_session_timeout, idle_in_transaction_session_timeout, lock_timeout, \
    default_transaction_isolation, default_transaction_read_only, synchronous_commit, row_security, jit, replication";

/// It has one server connection for each database, and never resets that.
struct PgBouncer {
    server: Server,
    process: Child,
    _directory: Folder,
}

impl PgBouncer {
    async fn start(upstream: Server, options: &str) -> Self {
        let address: SocketAddr = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let directory = Folder::new();
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={} user={} password={}\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {}\nunix_socket_dir =\nauth_type = any\n\
             default_pool_size = 1\nserver_reset_query =\n{options}\n",
            upstream.address.port,
            upstream.account.user,
            upstream.account.password.expose_secret(),
            address.port(),
        );
        let mut command = Command::new("/usr/sbin/pgbouncer");
        if nix::unistd::geteuid().is_root() {
            command.args(["--user", "nobody"]);
        }
        command.arg("--quiet").arg(directory.write("pgbouncer.ini", &settings));
        let process = command.spawn().expect("ci/setup --tests installs PgBouncer");
        let pooler = Self {
            server: Server {
                address: address.into(),
                ..upstream
            },
            process,
            _directory: directory,
        };
        let started = Instant::now();
        while let Err(error) = pooler.server.connect(None).await {
            assert!(started.elapsed() < TIMEOUT, "PgBouncer did not start: {error}");
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        pooler
    }

    /// The server process of `database`, with its settings, prepared statements and advisory locks.
    async fn read_session_state(&self, database: &str) -> Vec<String> {
        let query = "SELECT 'pid', pg_backend_pid()::text \
                     UNION ALL SELECT name, setting FROM pg_settings \
                     UNION ALL SELECT name, statement FROM pg_prepared_statements \
                     UNION ALL SELECT locktype, objid::text FROM pg_locks \
                         WHERE locktype = 'advisory' AND pid = pg_backend_pid()";
        let mut session = self.server.connect(Some(database)).await.unwrap();
        session
            .query(query)
            .await
            .unwrap()
            .into_iter()
            .map(|row| format_rows(vec![row]))
            .collect()
    }

    async fn assert_session_state(&self, database: &str, expected: &[String], subcommand: &str) {
        let mut changes = self.read_session_state(database).await;
        changes.retain(|entry| !expected.contains(entry));
        assert!(changes.is_empty(), "{subcommand} left {changes:?}");
    }
}

impl Drop for PgBouncer {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

async fn check_pipeline_commands(name: &str, pooler_options: &str) {
    let mut fixture = PipelineFixture::create(SourceKind::Postgres, name, CREATE_TABLE).await;
    let pooler = PgBouncer::start(fixture.up.server(Engine::Postgres), pooler_options).await;
    let initial_state = pooler.read_session_state(name).await;

    replicate_exactly(&mut fixture).await;
    fixture.configure(&format!("port: {}", pooler.server.address.port), "", "");
    run_command(&fixture, "verify", &["--recheck", "0s"]).await.exits(0);
    pooler.assert_session_state(name, &initial_state, "verify").await;
    assert_profile_completes_its_watch(&fixture).await;
    pooler.assert_session_state(name, &initial_state, "profile").await;

    fixture
        .execute_on_source("INSERT INTO t VALUES (100, 'unreplicated')")
        .await;
    assert_fails_with(
        &run_command(&fixture, "verify", &["--recheck", "1s"]).await,
        "1 missing",
    );
    pooler.assert_session_state(name, &initial_state, "a recheck").await;

    expect_stop_at_start(&mut fixture, &["is a connection pooler", "PostgreSQL itself"]).await;
    pooler.assert_session_state(name, &initial_state, "replicate").await;
    let rejected_commands: [(&str, &[&str]); 4] = [
        ("replicate", &["--plan"]),
        ("doctor", &[]),
        ("doctor", &["--pipeline", "flink-cdc"]),
        ("teardown", &[]),
    ];
    for (subcommand, arguments) in rejected_commands {
        assert_fails_with(
            &run_command(&fixture, subcommand, arguments).await,
            "is a connection pooler",
        );
        pooler.assert_session_state(name, &initial_state, subcommand).await;
    }

    fixture.configure("", "", "");
    replicate_exactly(&mut fixture).await;
}

#[tokio::test]
async fn no_command_changes_a_connection_that_is_pooled_by_transaction() {
    check_pipeline_commands("pooled_by_transaction", "pool_mode = transaction").await;
}

#[tokio::test]
async fn no_command_changes_a_connection_that_is_pooled_by_session() {
    check_pipeline_commands("pooled_by_session", "pool_mode = session").await;
}

#[tokio::test]
async fn a_pooler_that_ignores_startup_parameters_is_detected() {
    check_pipeline_commands(
        "pooled_in_silence",
        &format!("pool_mode = transaction\n{IGNORE_PARAMETERS}"),
    )
    .await;
}

#[tokio::test]
async fn an_environment_file_that_names_a_pooler_is_rejected() {
    let up = Up::get_shared(SourceKind::Postgres);
    for pool_mode in ["session", "transaction"] {
        let pooler = PgBouncer::start(up.server(Engine::Postgres), &format!("pool_mode = {pool_mode}")).await;
        let initial_state = pooler.read_session_state("postgres").await;
        let directory = Folder::new();
        write_environment_for(&directory, up, &pooler.server, "{}", "");

        for (arguments, exit_code) in [(["run", "smoke"], 2), (["doctor", "--source=postgres"], 1)] {
            let finished = run_in_environment(&directory, &arguments).await;
            assert_fails_with(finished.exits(exit_code), "set `address` to PostgreSQL itself");
            assert!(!finished.stdout.contains("timeout"), "{}", finished.stdout);
            pooler
                .assert_session_state("postgres", &initial_state, arguments[0])
                .await;
        }
    }
}

#[tokio::test]
async fn looking_for_killed_runs_leaves_no_lock_on_a_pooled_connection() {
    const DATABASE: &str = "cdcbench_marker_of_run_00000000aa";
    let fixture = PipelineFixture::create(SourceKind::Postgres, DATABASE, "").await;
    let pooler = PgBouncer::start(fixture.up.server(Engine::Postgres), "pool_mode = transaction").await;
    let initial_state = pooler.read_session_state("postgres").await;

    let abandoned = cdcbench::env::abandoned_runs(&pooler.server).await.unwrap();

    assert!(abandoned.iter().any(|name| name == DATABASE), "{abandoned:?}");
    pooler
        .assert_session_state("postgres", &initial_state, "doctor --env")
        .await;
}
