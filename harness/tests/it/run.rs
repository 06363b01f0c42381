//! A run from start to verdict: what it measures, what it catches, and what it leaves behind.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{SIGCONT, SIGINT, SIGKILL, SIGSTOP};
use serde_json::Value;

use crate::support::{BINARY, Finished, Folder, finish, signal};

const ORDERS: &str = "source: mariadb\ntables: [{name: orders, preset: orders, rows: 500}]\n";

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

/// Starts a run, and returns once it has printed a progress line that contains `progress_text`.
fn start_until_progress(folder: &Folder, steps: &str, progress_text: &str) -> Child {
    folder.write("scenario.yaml", &format!("{ORDERS}{steps}"));
    let mut command = folder.command(&["run", "scenario.yaml"]);
    command
        .env("XDG_STATE_HOME", folder.path())
        .stdout(Stdio::null())
        .stderr(Stdio::piped());
    let mut harness = command.spawn().unwrap();
    let mut lines = BufReader::new(harness.stderr.take().unwrap())
        .lines()
        .map(Result::unwrap);
    assert!(
        lines.any(|line| line.contains(progress_text)),
        "no progress line contains `{progress_text}`"
    );
    std::thread::spawn(move || lines.for_each(drop));
    harness
}

/// The processes and folders that the folder's one run has made.
fn made_by_run(folder: &Folder) -> Vec<Value> {
    let ledger = std::fs::read_dir(folder.path().join("cdcbench"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    std::fs::read_to_string(ledger.path())
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn still_exists(entry: &Value) -> bool {
    match (entry["process"]["pid"].as_u64(), entry["directory"].as_str()) {
        (Some(pid), _) => cdcbench::process::is_alive(pid as u32),
        (_, Some(directory)) => std::path::Path::new(directory).exists(),
        _ => false,
    }
}

#[test]
fn smoke_measures_and_checks_both_sources() {
    let folder = Folder::new();
    finish(&mut folder.command(&["run", "smoke", "--scale", "0.2", "--set", "load.for=3s"])).exits(0);

    let result = folder.result();
    assert_eq!((&result["format"], &result["verdict"]), (&2.into(), &"pass".into()));
    for (run, source) in [(&result["runs"][0], "mariadb"), (&result["runs"][1], "postgres")] {
        assert_eq!(
            [&run["source"], &run["outcome"], &run["environment"]["target"]],
            [source, "consistent", "doris-sim"]
        );
        assert!(
            number(&run["check"]["rows"]) > 2000.0 && number(&run["latency_ms"]["samples"]) > 200.0,
            "{run:#}"
        );
        assert!(number(&run["pipeline"]["cpu_seconds"]) > 0.0 && number(&run["pipeline"]["peak_rss_mb"]) > 0.0);
    }
    let report = std::fs::read_to_string(folder.get_output_directory().join("report.html")).unwrap();
    assert!(report.matches("<svg").count() >= 6 && !report.contains("<script src"));
}

// The next two tests assert lower bounds, which a loaded machine cannot break. `ci/bench-harness accuracy` checks the
// figures themselves.

#[test]
fn latency_includes_a_delay_on_the_link() {
    const DELAY_MS: f64 = 500.0;
    let directory = Folder::new();
    let steps = format!(
        "set: {{sink.buffer-flush.interval: 10ms}}
steps:
  - load: {{rate: 5, for: 2s, mix: {{insert: 1}}}}
    during: [{{delay: doris, by: {DELAY_MS}ms, for: 3s}}]"
    );

    directory.run(&format!("{ORDERS}{steps}"), &[]);

    let run = &directory.result()["runs"][0];
    assert_eq!(run["outcome"], "consistent");
    assert!(number(&run["latency_ms"]["from_due"]["max"]) >= DELAY_MS, "{run:#}");
}

#[test]
fn stall_of_the_harness_is_inconclusive_and_shows_in_latency_from_due() {
    const STALL: Duration = Duration::from_millis(2500);
    let directory = Folder::new();
    let steps = "set: {sink.buffer-flush.interval: 50ms}\nsteps: [load: {rate: 100, for: 6s}]";
    let mut harness = start_until_progress(&directory, steps, "samples seen");

    signal(&harness, SIGSTOP);
    std::thread::sleep(STALL);
    signal(&harness, SIGCONT);
    assert_eq!(harness.wait().unwrap().code(), Some(3));

    // The first write that is due during the stall need not be due at its very start.
    let min_latency_ms = STALL.as_millis() as f64 / 2.0;
    let run = &directory.result()["runs"][0];
    assert!(
        number(&run["latency_ms"]["from_due"]["max"]) >= min_latency_ms,
        "{run:#}"
    );
    assert!(
        run["reasons"][0]["text"]
            .as_str()
            .unwrap()
            .starts_with("the harness was stalled for"),
        "{run:#}"
    );
}

#[test]
fn a_value_corrupted_in_the_target_fails_the_run_and_is_named() {
    let folder = Folder::new();
    let steps = "setup: [sql: UPDATE orders SET note = 'as written' WHERE id = 7]
steps: [target_sql: UPDATE orders SET note = 'tampered' WHERE id = 7]
expect: {settle: 3s}";
    let run = folder.run(&format!("{ORDERS}{steps}"), &[]);

    run.exits(1);
    for part in ["orders", "id=7", "note", "as written", "tampered"] {
        assert!(run.stdout.contains(part), "no `{part}` in:\n{}", run.stdout);
    }
    assert_eq!(folder.result()["runs"][0]["outcome"], "diverged");
}

#[test]
fn a_drop_that_never_arrives_fails_the_run() {
    // This build is given a file that lets no drop through, behind the harness's back.
    let folder = Folder::new();
    let deaf = format!(
        "#!/bin/sh\nfor word; do case $word in *.yaml) sed -i.orig s/evolve/lenient/ \"$word\";; esac; done\nexec '{BINARY}' \"$@\""
    );
    std::fs::set_permissions(folder.write("deaf", &deaf), std::fs::Permissions::from_mode(0o755)).unwrap();
    let scenario = "source: [mariadb, postgres]
setup: [sql: 'CREATE TABLE kept (id INT PRIMARY KEY, old INT); CREATE TABLE gone (id INT PRIMARY KEY)']
steps: [check, sql: 'ALTER TABLE kept DROP old; DROP TABLE gone; INSERT INTO kept VALUES (1)']
expect: {settle: 3s}";

    let run = folder.run(scenario, &["--pipeline", "reference:./deaf"]);
    for part in [
        "column old of bench.kept is gone from the source",
        "table bench.gone is gone from the source",
    ] {
        assert_eq!(
            run.exits(1).stdout.matches(part).count(),
            2,
            "`{part}` in:\n{}",
            run.stdout
        );
    }
    folder
        .run(scenario, &["--set", "schema.change.behavior=lenient"])
        .exits(0);
}

#[test]
fn the_first_table_may_come_late_but_a_run_with_none_proves_nothing() {
    let folder = Folder::new();
    let late = "steps: [sql: 'CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (5)']";
    folder.run(late, &["--source", "mariadb,postgres"]).exits(0);
    let empty = folder.run("source: mariadb\nsteps: [sql: SELECT 1]", &[]);
    assert!(
        empty.exits(3).stdout.contains("no tables were compared"),
        "{}",
        empty.stdout
    );
}

#[test]
fn a_replicator_killed_under_load_ends_consistent() {
    let folder = Folder::new();
    let steps = "steps:\n  - load: {rate: 300, for: 3s}\n    during: [{at: 1s, kill: pipeline, restart_after: 500ms}]";
    folder
        .run(&format!("{ORDERS}{steps}"), &["--source", "mariadb,postgres"])
        .exits(0);
    assert!((0..2).all(|run| folder.result()["runs"][run]["outcome"] == "consistent"));
}

#[test]
fn a_backlog_gives_the_drain_as_throughput() {
    let folder = Folder::new();
    folder
        .run(
            &format!("{ORDERS}steps: [backlog: {{rows: 20000, spool: true}}]"),
            &["--source", "postgres"],
        )
        .exits(0);

    let run = &folder.result()["runs"][0];
    assert_eq!(
        (&run["check"]["rows"], &run["throughput"]["pipeline_only"]),
        (&20_500.into(), &true.into())
    );
}

#[test]
fn the_users_own_table_gets_generated_rows() {
    let scenario = "
tables: [{name: Events, rows: 300}]
setup:
  - sql:
      mariadb: >
        CREATE TABLE Events (region SMALLINT, ref CHAR(12), email VARCHAR(40) UNIQUE, kind ENUM('a', 'it''s'),
        price DECIMAL(14,4) NOT NULL, ok BOOL, raw BLOB, doc JSON, day DATE, at TIMESTAMP(6) NULL, share FLOAT,
        twice INT AS (region * 2), PRIMARY KEY (region, ref))
      postgres: >
        CREATE TYPE kind AS ENUM ('a', 'it''s');
        CREATE TABLE \"Events\" (id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY, ref UUID UNIQUE, kind kind,
        price NUMERIC(14,4) NOT NULL, ok BOOL, raw BYTEA, doc JSONB, at TIMESTAMPTZ, tags TEXT[])
steps: [load: {rate: 300, for: 1s, rows_per_txn: 3, rollback: 10}]";
    Folder::new().run(scenario, &[]).exits(0);
}

#[test]
fn nothing_outlives_an_interrupted_or_killed_harness() {
    for how in [SIGINT, SIGKILL] {
        let folder = Folder::new();
        let mut harness = start_until_progress(&folder, "steps: [load: {rate: 10, for: 5m}]", "writing");
        let made = made_by_run(&folder);
        assert!(made.iter().filter(|entry| still_exists(entry)).count() >= 6, "{made:?}");

        signal(&harness, how);
        assert_eq!(harness.wait().unwrap().code(), (how == SIGINT).then_some(3));
        let deadline = Instant::now() + Duration::from_secs(30);
        while let Some(left) = made.iter().find(|entry| still_exists(entry)) {
            assert!(Instant::now() < deadline, "{left} is left after {how}");
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}

#[test]
fn a_mistake_exits_2_before_any_server_starts() {
    let folder = Folder::new();
    let run = folder.run(&format!("{ORDERS}steps:\n  - load: {{rate: 5, fro: 1s}}"), &[]);

    assert!(
        run.exits(2).stderr.starts_with("error: scenario.yaml:4:"),
        "{}",
        run.stderr
    );
    assert!(run.stderr.contains("`fro`; the nearest is `for`") && run.stdout.is_empty());
    assert!(!folder.path().join("cdcbench-results").exists());
}

/// Runs `smoke` on a Flink CDC installation of empty jars, with a `java` that reports `java_version` and starts nothing.
fn run_on_stub_flink(directory: &Folder, cdc_version: &str, java_version: &str) -> Finished {
    for subdirectory in ["flink/lib", "cdc/lib", "java/bin"] {
        std::fs::create_dir_all(directory.path().join(subdirectory)).unwrap();
    }
    directory.write("flink/lib/flink-dist-1.20.6.jar", "");
    for name in ["dist", "pipeline-connector-doris", "pipeline-connector-postgres"] {
        directory.write(&format!("cdc/lib/flink-cdc-{name}-{cdc_version}.jar"), "");
    }
    let script = format!("#!/bin/sh\n[ \"$1\" = -version ] && echo 'openjdk version \"{java_version}\"' >&2\n");
    let java = directory.write("java/bin/java", &script);
    std::fs::set_permissions(java, std::fs::Permissions::from_mode(0o755)).unwrap();

    let mut command = directory.command(&["run", "smoke", "--source", "postgres", "--scale", "0.01"]);
    for (variable, subdirectory) in [
        ("FLINK_HOME", "flink"),
        ("FLINK_CDC_HOME", "cdc"),
        ("JAVA_HOME", "java"),
    ] {
        command.env(variable, directory.path().join(subdirectory));
    }
    finish(command.args(["--pipeline", "flink-cdc"]))
}

#[test]
fn a_flink_cdc_result_records_the_java_version() {
    let directory = Folder::new();
    run_on_stub_flink(&directory, "3.7.0-1.20", "25.0.3");
    let versions = &directory.result()["runs"][0]["environment"]["versions"];
    assert_eq!(
        versions["pipeline"],
        "Flink CDC 3.7.0-1.20 on Flink 1.20.6, Java 25.0.3"
    );
}

#[test]
fn an_incompatible_flink_or_java_is_not_scored_against_flink_cdc() {
    let mismatch = run_on_stub_flink(&Folder::new(), "3.7.0-2.2", "25.0.3");
    assert!(
        mismatch.exits(2).stderr.contains("is built for Flink 2.2"),
        "{}",
        mismatch.stderr
    );

    let old_java = run_on_stub_flink(&Folder::new(), "3.7.0-1.20", "1.8.0_402");
    assert!(
        old_java.exits(3).stdout.contains("needs Java 11 or later"),
        "{}",
        old_java.stdout
    );
}

#[test]
fn a_missing_server_names_its_package() {
    let folder = Folder::new();
    let run = finish(
        folder
            .command(&["run", "smoke"])
            .env("CDCBENCH_MARIADB_HOME", folder.path()),
    );
    assert!(
        run.exits(3).stderr.contains("install the package mariadb-server"),
        "{}",
        run.stderr
    );
}
