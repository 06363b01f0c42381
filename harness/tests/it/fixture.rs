//! A replicator process with a database of its own on each side.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use cdcbench::engine::{Engine, Row, Session};
use nix::sys::signal::Signal;
use serde_json::Value;

use crate::support::{BINARY, Finished, Folder, SourceKind, Up, finish, signal};

pub const TIMEOUT: Duration = Duration::from_secs(60);
pub const POLL_INTERVAL: Duration = Duration::from_millis(50);
const VERIFY_INTERVAL: Duration = Duration::from_millis(250);

/// Names another `cdcbench` binary to replicate with, such as an earlier release.
const REPLICATOR_VARIABLE: &str = "CDCBENCH_TEST_REPLICATOR";

/// The source database, its PostgreSQL schema and slot, and the Doris database are all called `name`.
pub struct PipelineFixture<'a> {
    pub up: &'a Up,
    pub engine: Engine,
    pub name: String,
    pub directory: Folder,
    pub source: Session,
    pub doris: Session,
    process: Option<Child>,
}

impl PipelineFixture<'static> {
    /// Uses servers that other tests use at the same time, so `name` must be unique among the tests.
    pub async fn create(kind: SourceKind, name: &str, setup_sql: &str) -> Self {
        Self::create_on(Up::get_shared(kind), kind.engine(), name, setup_sql).await
    }
}

impl<'a> PipelineFixture<'a> {
    pub async fn create_on(up: &'a Up, engine: Engine, name: &str, setup_sql: &str) -> Self {
        let server = up.server(engine);
        server
            .connect(None)
            .await
            .unwrap()
            .execute(&format!("CREATE DATABASE {name}"))
            .await
            .unwrap();
        let mut source = server.connect(Some(name)).await.unwrap();
        if engine == Engine::Postgres {
            let path = format!("search_path = {name}");
            source
                .execute(&format!(
                    "CREATE SCHEMA {name}; SET {path}; ALTER DATABASE {name} SET {path}"
                ))
                .await
                .unwrap();
        }
        let mut doris = up.doris().connect().await.unwrap();
        doris.execute(&format!("CREATE DATABASE {name}")).await.unwrap();
        doris.execute(&format!("USE {name}")).await.unwrap();
        let mut fixture = Self {
            up,
            engine,
            name: name.into(),
            directory: Folder::new(),
            source,
            doris,
            process: None,
        };
        if !setup_sql.is_empty() {
            fixture.execute_on_source(setup_sql).await;
        }
        fixture.configure("", "", "");
        fixture
    }

    /// Writes `pipeline.yaml`. Each line of `source_options` and `sink_options` adds an option or replaces a default.
    pub fn configure(&self, source_options: &str, sink_options: &str, other_blocks: &str) {
        let name = &self.name;
        let source_url = url::Url::parse(self.up.url(self.engine.name())).unwrap();
        let doris_url = url::Url::parse(self.up.url("doris")).unwrap();
        let engine_defaults = match self.engine {
            Engine::Postgres => format!("type: postgres\ntables: {name}.{name}.\\.*\nslot.name: {name}"),
            Engine::Mariadb | Engine::Mysql => format!("type: mysql\ntables: {name}.\\.*"),
        };
        let source_defaults = format!(
            "{engine_defaults}\nhostname: 127.0.0.1\nport: {}\nusername: {}\npassword: '{}'",
            source_url.port().unwrap(),
            source_url.username(),
            source_url.password().unwrap_or_default(),
        );
        let sink_defaults = format!(
            "type: doris\nfenodes: {}\nusername: root\npassword: '{}'\n\
             table.create.properties.replication_num: 1\nsink.buffer-flush.interval: 50ms",
            self.up.url("doris_http"),
            doris_url.password().unwrap_or_default(),
        );
        let source = merge_options(&source_defaults, source_options);
        let sink = merge_options(&sink_defaults, sink_options);
        self.directory.write(
            "pipeline.yaml",
            &format!("source:\n{source}sink:\n{sink}{other_blocks}\n"),
        );
    }

    /// `cdcbench SUBCOMMAND pipeline.yaml ARGUMENTS`, with the binary under test.
    pub fn build_command(&self, subcommand: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(std::env::var_os(REPLICATOR_VARIABLE).unwrap_or(OsString::from(BINARY)));
        command
            .args([subcommand, "pipeline.yaml"])
            .args(arguments)
            .current_dir(self.directory.path());
        command
    }

    /// Runs `replicate` until it exits.
    pub async fn run(&self, arguments: &[&str]) -> Finished {
        run_to_exit(self.build_command("replicate", arguments)).await
    }

    /// Starts `replicate` in the background, with a new log.
    pub fn start(&mut self, arguments: &[&str]) {
        self.kill();
        let log = File::create(self.directory.path().join("log")).unwrap();
        let mut command = self.build_command("replicate", arguments);
        self.process = Some(
            command
                .args(["--metrics-addr", "127.0.0.1:0"])
                .stderr(log)
                .spawn()
                .unwrap(),
        );
    }

    pub fn get_process(&self) -> &Child {
        self.process.as_ref().expect("the replicator was started")
    }

    pub fn is_running(&mut self) -> bool {
        self.process
            .as_mut()
            .is_some_and(|process| process.try_wait().unwrap().is_none())
    }

    pub fn read_log(&self) -> String {
        std::fs::read_to_string(self.directory.path().join("log")).unwrap_or_default()
    }

    pub async fn wait_for_log(&self, expected: &str) {
        let started = Instant::now();
        while !self.read_log().contains(expected) {
            assert!(
                started.elapsed() < TIMEOUT,
                "{}: the log lacks {expected:?}\n{}",
                self.name,
                self.read_log()
            );
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// The body of `/health` or `/metrics`.
    pub async fn fetch_page(&self, path: &str) -> String {
        self.wait_for_log("/health on ").await;
        let log = self.read_log();
        let address = log.split_once("/health on ").unwrap().1.lines().next().unwrap();
        let client = cdcbench::engine::http_client().unwrap();
        client
            .get(format!("http://{address}{path}"))
            .send()
            .await
            .unwrap()
            .text()
            .await
            .unwrap()
    }

    pub async fn fetch_health(&self) -> Value {
        serde_json::from_str(&self.fetch_page("/health").await).unwrap()
    }

    /// `metric` without its `cdcbench_` prefix, such as `repairs_total`.
    pub async fn fetch_metric(&self, metric: &str) -> f64 {
        let page = self.fetch_page("/metrics").await;
        let value = page
            .lines()
            .find_map(|line| line.strip_prefix(&format!("cdcbench_{metric} ")));
        value.unwrap().parse().unwrap()
    }

    /// Waits until nothing is being copied or buffered, and the position is saved.
    pub async fn wait_until_idle(&self) {
        let started = Instant::now();
        loop {
            let health = self.fetch_health().await;
            if health["state"] == "idle" && health["read_position"] == health["saved_position"] {
                return;
            }
            assert!(
                started.elapsed() < TIMEOUT,
                "{}: {health}\n{}",
                self.name,
                self.read_log()
            );
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    pub async fn wait_for_exit(&mut self) -> Option<i32> {
        let started = Instant::now();
        while self.is_running() {
            assert!(
                started.elapsed() < TIMEOUT,
                "{} is still running:\n{}",
                self.name,
                self.read_log()
            );
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        self.process.take().unwrap().wait().unwrap().code()
    }

    /// SIGTERM, and a clean exit.
    pub async fn stop(&mut self) {
        signal(self.get_process(), Signal::SIGTERM);
        assert_eq!(self.wait_for_exit().await, Some(0), "{}", self.read_log());
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill().and_then(|()| process.wait());
        }
    }

    /// Waits for exit status 1 with an error that contains each of `fragments`, and returns that error.
    pub async fn expect_stop(&mut self, fragments: &[&str]) -> String {
        assert_eq!(self.wait_for_exit().await, Some(1), "{}", self.read_log());
        let log = self.read_log();
        let last_line = log.lines().last().unwrap();
        let is_expected = last_line.starts_with("error: ") && fragments.iter().all(|part| last_line.contains(part));
        assert!(
            is_expected,
            "{}: expected {fragments:?} in the last line of:\n{log}",
            self.name
        );
        last_line.to_owned()
    }

    pub async fn execute_on_source(&mut self, sql: &str) {
        self.source
            .execute(sql)
            .await
            .unwrap_or_else(|error| panic!("{sql}: {error}"));
    }

    pub async fn execute_on_doris(&mut self, sql: &str) {
        self.doris
            .execute(sql)
            .await
            .unwrap_or_else(|error| panic!("{sql}: {error}"));
    }

    /// Waits until Doris answers `query` with these rows, sorted: cells separated by commas, and rows by spaces.
    pub async fn wait_for_query(&mut self, query: &str, expected: &str) {
        let started = Instant::now();
        loop {
            let actual = self.doris.query(query).await.map(format_rows);
            if actual.as_ref().is_ok_and(|actual| actual == expected) {
                return;
            }
            let may_change = started.elapsed() < TIMEOUT && !self.has_failed();
            assert!(
                may_change,
                "{}: {actual:?}, not {expected:?}\n{}",
                self.name,
                self.read_log()
            );
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// The rows of the Doris table `t`.
    pub async fn wait_for_rows(&mut self, expected: &str) {
        self.wait_for_query("SELECT * FROM t", expected).await;
    }

    /// Waits until `cdcbench verify` finds every table equal to the source's. Doris may have more tables and columns.
    pub async fn wait_until_exact(&mut self) {
        let started = Instant::now();
        loop {
            let command = self
                .directory
                .command(&["verify", "pipeline.yaml", "--recheck", "0s", "--json"]);
            let verify = run_to_exit(command).await;
            if verify.code == Some(0) || lacks_only_sources(&verify) {
                return;
            }
            let may_change = started.elapsed() < TIMEOUT && !self.has_failed();
            assert!(
                may_change,
                "{}: {}{}\n{}",
                self.name,
                verify.stdout,
                verify.stderr,
                self.read_log()
            );
            tokio::time::sleep(VERIFY_INTERVAL).await;
        }
    }

    fn has_failed(&mut self) -> bool {
        let status = self.process.as_mut().and_then(|process| process.try_wait().unwrap());
        status.is_some_and(|status| !status.success())
    }
}

impl Drop for PipelineFixture<'_> {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Whether `verify --json` is inconclusive only about target tables or columns that have no source.
fn lacks_only_sources(verify: &Finished) -> bool {
    let report: Value = serde_json::from_str(&verify.stdout).unwrap_or_default();
    let has_tables = report["tables"].as_array().is_some_and(|tables| !tables.is_empty());
    let mut gaps = report["not_compared"].as_array().into_iter().flatten();
    verify.code == Some(3) && has_tables && gaps.all(|gap| gap["kind"] == "no-source")
}

pub async fn run_to_exit(mut command: Command) -> Finished {
    tokio::task::spawn_blocking(move || finish(&mut command)).await.unwrap()
}

pub fn format_rows(rows: Vec<Row>) -> String {
    let format_row =
        |row: Row| Vec::from_iter(row.values.iter().map(|cell| cell.as_deref().unwrap_or("NULL"))).join(",");
    let sorted: BTreeSet<_> = rows.into_iter().map(format_row).collect();
    Vec::from_iter(sorted).join(" ")
}

fn merge_options(defaults: &str, overrides: &str) -> String {
    let get_key = |line: &str| line.trim().split(':').next().map(str::to_owned);
    let is_overridden = |line: &str| overrides.lines().any(|other| get_key(other) == get_key(line));
    let lines = defaults
        .lines()
        .filter(|line| !is_overridden(line))
        .chain(overrides.lines());
    lines.map(|line| format!("  {}\n", line.trim())).collect()
}
