//! The checker and `cdcbench verify`, on real servers and doris-sim.

mod command;
mod coverage;
mod expressions;
mod held;
mod kept_rows;
mod keys;
mod live;
mod pipelines;
mod proxy;
mod rows;
mod scenario;
mod server_defaults;
mod types;

use std::sync::{Arc, LazyLock};

use cdcbench::engine::{Engine, Server, Session};
use cdcbench::env::{Choice, Environment, Request};
use cdcbench::process::Supervisor;
use cdcbench_checker::{Endpoint, Options, Plan, Report, Verdict, compare};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::support::{BINARY, Finished, Folder, finish};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// Shared by all of these tests. The supervisor's reaper removes them when the test process ends.
static SERVERS: LazyLock<(Environment, Arc<Supervisor>)> = LazyLock::new(|| {
    cdcbench::engine::enable_tls();
    let supervisor = Supervisor::new(BINARY.as_ref(), None).unwrap();
    let request = Request {
        sources: vec![Engine::Mariadb, Engine::Mysql, Engine::Postgres],
        ..Request::default()
    };
    (
        RUNTIME.block_on(Choice::Local.up(&supervisor, &request)).unwrap(),
        supervisor,
    )
});

fn find_server(engine: Engine) -> Server {
    SERVERS
        .0
        .sources()
        .into_iter()
        .find(|server| server.engine == engine)
        .unwrap()
}

/// A new database, and a session in it.
struct Database {
    url: String,
    session: Session,
}

impl Database {
    fn on(engine: Engine, name: &str) -> Self {
        Self::create_on(&find_server(engine), name)
    }

    fn create_on(server: &Server, name: &str) -> Self {
        RUNTIME.block_on(async {
            let charset = if server.engine == Engine::Postgres {
                ""
            } else {
                "CHARACTER SET utf8mb4"
            };
            server
                .connect(None)
                .await
                .unwrap()
                .execute(&format!("CREATE DATABASE {name} {charset}"))
                .await
                .unwrap();
            Self {
                url: server.url(name),
                session: server.connect(Some(name)).await.unwrap(),
            }
        })
    }

    fn on_sim(name: &str) -> Self {
        let doris = SERVERS.0.doris();
        let session = RUNTIME.block_on(doris.connect()).unwrap();
        Self {
            url: doris.url(name),
            session,
        }
        .with(&format!("CREATE DATABASE {name};\nUSE {name}"))
    }

    /// Statements end in a semicolon and a line break.
    #[track_caller]
    fn run(&mut self, script: &str) {
        for statement in script.split(";\n") {
            if let Err(error) = RUNTIME.block_on(self.session.execute(statement)) {
                panic!("{statement}: {error}");
            }
        }
    }

    #[track_caller]
    fn with(mut self, script: &str) -> Self {
        self.run(script);
        self
    }

    /// Makes a unique-key table on doris-sim.
    #[track_caller]
    fn with_table(self, name: &str, columns: &str, key: &str, rows: &str) -> Self {
        self.with(&format!(
            "CREATE TABLE {name} ({columns}) UNIQUE KEY({key}) DISTRIBUTED BY HASH({key}) BUCKETS 1 \
             PROPERTIES ('replication_num' = '1');\nINSERT INTO {name} VALUES {rows}"
        ))
    }

    fn endpoint(&self) -> Endpoint {
        self.url.parse().unwrap()
    }
}

/// Runs `cdcbench verify` on a pipeline file with the blocks of `file`, to which the two servers are added.
fn verify_file(source: &Database, target: &Database, mut file: Value, arguments: &[&str]) -> Finished {
    let source = source.endpoint();
    let target = target.endpoint();
    file["source"]["type"] = json!(source.engine.get_scheme());
    file["source"]["hostname"] = json!(source.address.host);
    file["source"]["port"] = json!(source.address.port);
    if source.engine == cdcbench_checker::Engine::Postgres {
        file["source"]["slot.name"] = json!("unused");
    }
    file["sink"]["type"] = json!("doris");
    file["sink"]["fenodes"] = json!(SERVERS.0.doris().frontends[0].http.to_string());
    for (block, endpoint) in [("source", &source), ("sink", &target)] {
        file[block]["username"] = json!(endpoint.user);
        file[block]["password"] = json!(endpoint.expose_password());
    }
    let directory = Folder::new();
    directory.write("pipeline.yaml", &format!("{file:#}"));
    finish(
        directory
            .command(&["verify", "pipeline.yaml", "--recheck", "0s"])
            .args(arguments),
    )
}

#[track_caller]
fn assert_output(finished: &Finished, expected_code: i32, expected_text: &str) {
    let output = &finished.exits(expected_code).stdout;
    assert!(
        output.contains(expected_text),
        "expected {expected_text:?} in:\n{output}"
    );
}

fn check_with(source: &Database, target: &Database, options: &Options) -> Report {
    let (source, target) = (source.endpoint(), target.endpoint());
    RUNTIME.block_on(compare(
        &Plan::databases(&source, &target).unwrap(),
        &source,
        &target,
        options,
    ))
}

fn check(source: &Database, target: &Database) -> Report {
    check_with(source, target, &Options::default())
}

#[track_caller]
fn assert_verdict(report: &Report, expected: Verdict) {
    assert_eq!(report.verdict(), expected, "\n{report}");
}

/// Missing, extra, duplicated and different rows.
#[track_caller]
fn assert_wrong(report: &Report, expected: [u64; 4]) {
    let found = report.totals();
    assert_eq!(
        [found.missing, found.extra, found.duplicated, found.different],
        expected,
        "\n{report}"
    );
    assert!(report.not_compared.is_empty(), "\n{report}");
}
