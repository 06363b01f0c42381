//! A right pipeline is not blamed for its settings or its surroundings.

use std::time::Duration;

use cdcbench::engine::Engine;
use secrecy::ExposeSecret;

use super::list_reasons;
use crate::fixture::{PipelineFixture, run_to_exit};
use crate::support::{Folder, SourceKind};

const ORDERS: &str = "source: mariadb\ntables: [{name: orders, preset: orders, rows: 100}]\n";

#[test]
fn timeout_allows_for_the_flush_interval() {
    let scenario = format!("{ORDERS}steps: [load: {{rate: 10, for: 1s}}]\nexpect: {{settle: 4s}}");

    Folder::new()
        .run(&scenario, &["--set", "sink.buffer-flush.interval=9s"])
        .exits(0);
}

#[test]
fn column_that_cannot_be_compared_is_inconclusive_without_a_timeout() {
    let transform = r"pipeline:
  source: {metadata.list: op_ts}
  transform: [{source-table: '\.*.orders', projection: '\*, op_ts AS changed_at'}]";
    let directory = Folder::new();

    directory
        .run(
            &format!("{ORDERS}{transform}\nsteps: [load: {{rate: 10, for: 1s}}]"),
            &[],
        )
        .exits(3);

    assert!(
        list_reasons(&directory, "unchecked")
            .lines()
            .next()
            .unwrap()
            .contains("changed_at")
    );
    let history = std::fs::read_to_string(directory.get_output_directory().join("history.jsonl")).unwrap();
    assert!(history.contains(r#""timed_out":false"#) && !history.contains(r#""timed_out":true"#));
}

#[test]
fn file_that_turns_deletes_off_passes_a_mix_with_deletes() {
    let scenario = format!("{ORDERS}steps: [load: {{rate: 40, for: 1s, mix: {{insert: 1, update: 1, delete: 2}}}}]");
    let directory = Folder::new();

    directory
        .run(&scenario, &["--set", "sink.enable-delete=false"])
        .exits(0);

    let run = &directory.result()["runs"][0];
    assert!(run["writes"]["deletes"].as_u64().unwrap() > 0);
    assert_eq!(run["check"]["tables"][0]["kept"], run["writes"]["deletes"]);
}

#[tokio::test]
async fn loads_of_another_pipeline_are_not_counted() {
    let setup_sql = "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY)";
    let mut neighbor = PipelineFixture::create(SourceKind::Mariadb, "verdict_neighbor", setup_sql).await;
    neighbor.start(&[]);
    neighbor.wait_until_idle().await;

    let source = neighbor.up.server(Engine::Mariadb);
    let frontend = &neighbor.up.doris().frontends[0];
    let environment = format!(
        "sources: [{{engine: mariadb, address: '{}', user: {}, password: '${{PASSWORD}}'}}]
doris: {{frontends: [{{query: '{}', http: '{}'}}], user: root}}",
        source.address, source.account.user, frontend.query, frontend.http
    );
    let directory = Folder::new();
    directory.write("env.yaml", &environment);
    directory.write(
        "scenario.yaml",
        &format!("{ORDERS}steps: [load: {{rate: 10, for: 2s}}]\nexpect: {{settle: 10s}}"),
    );
    let mut command = directory.command(&["run", "scenario.yaml", "--env", "env.yaml"]);
    command.env("PASSWORD", source.account.password.expose_secret());
    command.env("XDG_STATE_HOME", directory.path().join("state"));

    let write_forever = async {
        loop {
            neighbor.execute_on_source("INSERT INTO t VALUES ()").await;
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    let finished = tokio::select! { finished = run_to_exit(command) => finished, never = write_forever => never };

    finished.exits(0);
    // The run's own pipeline loads once a second at most, and the neighbor ten times.
    let loads_per_s = directory.result()["runs"][0]["loads_per_s"].as_f64().unwrap();
    assert!(loads_per_s > 0.0 && loads_per_s < 3.0, "{loads_per_s}");
}
