//! Secrets stay out of results and logs.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{BINARY, Finished, Folder, finish};

/// Every secret in these tests contains it, and so does every encoding of one.
const MARKER: &str = "hunter2";

const SCENARIO: &str = "source: mariadb
tables: [{name: orders, preset: orders, rows: 5}]
steps:
  - load: {rate: 10, for: 1s}
";

/// Prints its settings and variables, then fails without a final newline.
const LEAKING_DRIVER: &str = r#"name: leaking
settings: {api_key: '', passwd: '', pwd: '', dsn: '', private_key: '', url: '', region: ''}
env: {TOOL_TOKEN: hunter2-driver-env}
start: |
  printf '%s\n' "$CDCBENCH_SOURCE_PASSWORD" {{ settings.api_key }} > received
  printf '%s\n' {{ settings.api_key }} {{ settings.passwd }} {{ settings.pwd }} {{ settings.dsn }}
  printf '%s\n' {{ settings.private_key }} {{ settings.passwd | url }} {{ settings.passwd | json }}
  printf '%s\n' {{ settings.url }} {{ settings.region }} "$TOOL_TOKEN" "$INHERITED_SECRET" hunter2-in/url
  printf 'FATAL login with %s' "$CDCBENCH_SOURCE_PASSWORD" >&2
  exit 7
"#;

/// `CDCBENCH_TEST_REPLICATOR` names another build, such as an earlier release.
fn build_command(directory: &Folder, arguments: &[&str]) -> Command {
    let mut command = Command::new(std::env::var_os("CDCBENCH_TEST_REPLICATOR").unwrap_or(BINARY.into()));
    command.args(arguments).current_dir(directory.path());
    command
}

fn build_run_command(directory: &Folder, driver: &str, settings: &[&str]) -> Command {
    directory.write("scenario.yaml", SCENARIO);
    directory.write("driver.yaml", driver);
    let mut command = build_command(directory, &["run", "scenario.yaml", "--pipeline", "driver.yaml"]);
    for setting in settings {
        command.args(["--set", setting]);
    }
    command
}

fn list_files(directory: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| if path.is_dir() { list_files(&path) } else { vec![path] })
        .collect()
}

fn read_text(path: &Path) -> String {
    String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned()
}

#[track_caller]
fn assert_not_printed(command: &Finished, secret: &str) {
    assert!(!command.stdout.contains(secret), "{}", command.stdout);
    assert!(!command.stderr.contains(secret), "{}", command.stderr);
}

#[track_caller]
fn assert_not_saved(directory: &Folder, secret: &str) {
    let files = list_files(&directory.path().join("cdcbench-results"));
    assert!(files.iter().any(|path| path.ends_with("report.html")), "{files:?}");
    let leaking_files: Vec<_> = files.iter().filter(|path| read_text(path).contains(secret)).collect();
    assert!(leaking_files.is_empty(), "{secret} is in {leaking_files:?}");
}

#[test]
fn secrets_that_a_tool_prints_reach_no_result_or_log() {
    let directory = Folder::new();
    let settings = [
        "driver.api_key=${TOOL_KEY}",
        r#"driver.passwd=hunter2 <"&_*>"#,
        "driver.pwd=hunter2-pwd",
        "driver.dsn=host=db user=hunter2-dsn",
        "driver.private_key=hunter2-first-line\nhunter2-second-line",
        "driver.url=https://app:hunter2-in%2Furl@example.invalid/path",
        "driver.region=north",
    ];
    let mut command = build_run_command(&directory, LEAKING_DRIVER, &settings);
    let run = finish(
        command
            .env("TOOL_KEY", "hunter2-variable")
            .env("INHERITED_SECRET", "hunter2-inherited"),
    );
    run.exits(1);

    let received = read_text(&directory.path().join("received"));
    let (source_password, api_key) = received.trim().split_once('\n').unwrap();
    for secret in [MARKER, source_password] {
        assert_not_printed(&run, secret);
        assert_not_saved(&directory, secret);
    }
    assert_eq!(api_key, "hunter2-variable");

    let result = &directory.result()["runs"][0];
    assert_eq!(result["pipeline"]["root_causes"][0], "FATAL login with ******");
    assert_eq!(result["settings"]["driver.api_key"], "${TOOL_KEY}");
    assert_eq!(
        result["settings"]["driver.url"],
        "https://app:******@example.invalid/path"
    );
    let log = read_text(
        &directory
            .get_output_directory()
            .join("logs/1-scenario-mariadb/pipeline.log"),
    );
    assert!(
        log.contains("\nnorth\n") && log.ends_with("FATAL login with ******"),
        "{log}"
    );
}

#[test]
fn unset_variable_in_driver_setting_is_rejected_by_name() {
    let directory = Folder::new();
    let mut command = build_run_command(&directory, LEAKING_DRIVER, &["driver.api_key=${UNSET_TOOL_KEY}"]);
    let run = finish(command.arg("--dry-run"));

    assert!(
        run.exits(2)
            .stderr
            .contains("the environment variable UNSET_TOOL_KEY is not set"),
        "{}",
        run.stderr
    );
}

#[test]
fn dry_run_masks_secrets_in_options_and_matrix_points() {
    let directory = Folder::new();
    let settings = [
        "table.create.properties.s3.api_key=hunter2-a",
        "sink.properties.proxy=http://u:hunter2-b@proxy",
    ];
    let mut command = build_run_command(&directory, LEAKING_DRIVER, &settings);
    directory.write(
        "scenario.yaml",
        &format!("{SCENARIO}matrix: {{driver.pwd: [hunter2-c, hunter2-d]}}"),
    );
    let run = finish(command.arg("--dry-run"));

    assert_not_printed(run.exits(0), MARKER);
    assert!(run.stdout.contains("http://u:******@proxy"), "{}", run.stdout);
}

#[test]
fn gate_masks_secrets_in_the_names_of_its_sides() {
    let directory = Folder::new();
    directory.write("scenario.yaml", SCENARIO);
    directory.write("driver.yaml", "name: failing\nsettings: {api_key: ''}\nstart: exit 7");
    let sides = [
        "--baseline",
        "driver.api_key=hunter2_old",
        "--candidate",
        "driver.api_key=hunter2_new",
    ];
    let gate = finish(build_command(&directory, &["gate", "scenario.yaml", "--pipeline", "driver.yaml"]).args(sides));

    assert_not_printed(gate.exits(1), MARKER);
    assert_not_saved(&directory, MARKER);
}

#[test]
fn errors_quote_no_secret() {
    let directory = Folder::new();
    directory.write("scenario.yaml", SCENARIO);
    directory.write("driver.yaml", "name: x\nstart: run\nneeds: {api_key: hunter2}\n");
    directory.write(
        "pipeline.yaml",
        "source: {type: mysql, tables: a.b}\nsink: {type: doris}\npipeline:\n  pwd:hunter2: x",
    );
    let cases: [&[&str]; 3] = [
        &[
            "run",
            "scenario.yaml",
            "--dry-run",
            "--set",
            "parallelism=mysql://app:hunter2@db",
        ],
        &["run", "scenario.yaml", "--dry-run", "--pipeline", "driver.yaml"],
        &[
            "run",
            "scenario.yaml",
            "--dry-run",
            "--pipeline",
            "reference",
            "--config",
            "pipeline.yaml",
        ],
    ];
    for arguments in cases {
        assert_not_printed(&finish(&mut build_command(&directory, arguments)), MARKER);
    }
}
