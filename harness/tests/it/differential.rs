//! `doctor --conformance --statements`, with doris-sim as the target.

mod relay;

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use cdcbench::doctor::differential::{Answer, Record, StatementKind};
use cdcbench::engine::{Address, Doris};
use cdcbench::env::{Choice, Environment, Request};
use cdcbench::process::Supervisor;
use nix::sys::signal::Signal;
use secrecy::ExposeSecret;

use crate::support::{BINARY, Finished, Folder, finish, signal};
use relay::start_relay;

const USER_DATABASE: &str = "payroll";

/// A doris-sim that stands for the user's cluster, with a database of the user's.
struct TargetFixture {
    environment: Environment,
    directory: Folder,
    _supervisor: std::sync::Arc<Supervisor>,
}

impl TargetFixture {
    async fn start() -> Self {
        let supervisor = Supervisor::new(BINARY.as_ref(), None).unwrap();
        let environment = Choice::Local.up(&supervisor, &Request::default()).await.unwrap();
        let mut session = environment.doris().connect().await.unwrap();
        session
            .execute(&format!("CREATE DATABASE {USER_DATABASE}"))
            .await
            .unwrap();
        let fixture = Self {
            environment,
            directory: Folder::new(),
            _supervisor: supervisor,
        };
        fixture.write_environment_file(&fixture.get_query_address());
        fixture
    }

    fn get_query_address(&self) -> Address {
        self.environment.doris().frontends[0].query.clone()
    }

    fn write_environment_file(&self, query_address: &Address) {
        let Doris { frontends, account, .. } = self.environment.doris();
        let file = serde_json::json!({"doris": {
            "frontends": [{"query": query_address.to_string(), "http": frontends[0].http.to_string()}],
            "user": account.user,
            "password": account.password.expose_secret(),
        }});
        self.directory.write("target.yaml", &file.to_string());
    }

    fn build_command(&self, statement_count: &str, output_file: &str) -> std::process::Command {
        let mut command = self
            .directory
            .command(&["doctor", "--conformance", "--env", "target.yaml"]);
        command.args(["--statements", statement_count, "--out", output_file]);
        command
    }

    fn compare_statements(&self, statement_count: &str, output_file: &str) -> Finished {
        finish(&mut self.build_command(statement_count, output_file))
    }

    fn read_record(&self, name: &str) -> Record {
        Record::read(&self.directory.path().join(name)).unwrap()
    }

    async fn list_run_databases(&self) -> Vec<String> {
        let rows = self
            .environment
            .doris()
            .connect()
            .await
            .unwrap()
            .query("SHOW DATABASES")
            .await
            .unwrap();
        assert!(rows.iter().any(|row| row.text(0) == USER_DATABASE));
        rows.iter()
            .map(|row| row.text(0).to_owned())
            .filter(|name| name.starts_with("cdcbench"))
            .collect()
    }
}

fn assert_file_lacks(path: &Path, private_texts: &[&str]) {
    let text = std::fs::read_to_string(path).unwrap();
    for private_text in private_texts {
        assert!(
            !text.contains(private_text),
            "{} holds `{private_text}`",
            path.display()
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn doris_sim_agrees_with_itself_and_a_seed_gives_the_same_record() {
    let target = TargetFixture::start().await;

    let finished = target.compare_statements("300", "first.json");
    target.compare_statements("300", "second.json").exits(0);

    assert!(
        finished.exits(0).stdout.contains("says nothing about Doris"),
        "{}",
        finished.stdout
    );
    let record = target.read_record("first.json");
    assert_eq!(record.count_compared(), 300);
    assert_eq!(record.differences, []);
    assert_eq!(record.agreements, target.read_record("second.json").agreements);
    assert!(!record.shared_rejections.is_empty());
    assert!(record.shared_rejections.len() < 100, "most statements must be accepted");
    assert_eq!(target.list_run_databases().await, [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_target_that_rejects_or_answers_differently_fails_with_a_reproduction() {
    let target = TargetFixture::start().await;
    let replacements = [(" ADD COLUMN ", " ADD CULOMN "), ("Extra", "Other")];
    target.write_environment_file(&start_relay(target.get_query_address(), replacements.into()).await);

    let finished = target.compare_statements("300", "target.json");

    assert!(
        finished
            .exits(1)
            .stdout
            .contains("doris-sim accepts what this target rejects"),
        "{}",
        finished.stdout
    );
    let record = target.read_record("target.json");
    let find_difference = |kind| {
        record
            .differences
            .iter()
            .find(|difference| difference.kind == kind)
            .unwrap()
    };
    let rejected = find_difference(StatementKind::AddColumn);
    assert!(rejected.is_accepted_only_by_doris_sim());
    let described = find_difference(StatementKind::Describe);
    assert!(matches!(&described.target, Answer::Accepted { columns, .. } if columns.contains(&"Other".to_owned())));
    assert_file_lacks(
        &target.directory.path().join("target.json"),
        &[USER_DATABASE, "127.0.0.1"],
    );
    assert_eq!(target.list_run_databases().await, [""; 0]);

    let mut session = target.environment.doris().connect().await.unwrap();
    for statement in described.setup.iter().chain([&described.statement]) {
        session.execute(statement).await.unwrap();
    }
    let judged = finish(
        &mut target
            .directory
            .command(&["doctor", "--conformance", "--compare", "target.json"]),
    );
    assert!(finished.stdout.starts_with(&judged.exits(1).stdout));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_interrupt_drops_the_databases_and_is_inconclusive() {
    let target = TargetFixture::start().await;
    let mut process = target
        .build_command("100000000", "partial.json")
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    // A sequence's database ends with its index.
    while !target
        .list_run_databases()
        .await
        .iter()
        .any(|name| name.rsplit('_').next().unwrap().len() < 4)
    {
        assert!(process.try_wait().unwrap().is_none(), "the command ended by itself");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }

    signal(&process, Signal::SIGINT);

    assert_eq!(process.wait().unwrap().code(), Some(3));
    assert!(!target.read_record("partial.json").is_complete());
    assert_eq!(target.list_run_databases().await, [""; 0]);
}

#[test]
fn bad_input_is_rejected_and_replaces_no_file() {
    let directory = Folder::new();
    let existing_file = directory.write("notes.json", "{}");
    for (arguments, expected) in [
        (&["--statements", "0"][..], "--statements"),
        (&["--seed", "2"], "--statements"),
        (&["--statements", "5", "--out", "notes.json"], "never replaced"),
        (&["--compare", "notes.json"], "notes.json is not a file of"),
        (&["--compare", "missing.json"], "cannot read missing.json"),
    ] {
        let finished = finish(directory.command(&["doctor", "--conformance"]).args(arguments));
        assert!(finished.exits(2).stderr.contains(expected), "{}", finished.stderr);
    }
    assert_eq!(std::fs::read_to_string(existing_file).unwrap(), "{}");
}
