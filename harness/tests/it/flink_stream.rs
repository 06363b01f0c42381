//! The `flink-stream` stage and its job, as far as they can be tested without Flink.

use std::path::{Path, PathBuf};

use crate::support::{Finished, Folder, finish, run_maven};

fn get_example_directory() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/flink-stream")
}

/// `--dry-run` reads only the names of Flink's jars.
fn preview_run(directory: &Folder, arguments: &[&str]) -> Finished {
    std::fs::create_dir_all(directory.path().join("lib")).unwrap();
    for name in [
        "flink-dist-2.2.1",
        "flink-doris-connector-2.2-26.4.1",
        "flink-sql-connector-kafka-5.0.0-2.2",
    ] {
        directory.write(&format!("lib/{name}.jar"), "");
    }
    let mut command = directory.command(&["run", "smoke", "--dry-run", "--pipeline", "debezium+flink-stream"]);
    finish(command.args(arguments).env("FLINK_HOME", directory.path()))
}

#[test]
fn the_job_passes_its_lints_and_unit_tests() {
    run_maven(
        &get_example_directory(),
        &["--activate-profiles", "without-connectors", "checkstyle:check", "test"],
    );
}

#[test]
fn a_users_file_is_rebound_without_its_hosts_and_password() {
    let example = std::fs::read_to_string(get_example_directory().join("job.properties")).unwrap();
    let directory = Folder::new();
    let text = example
        .replace("${DORIS_PASSWORD}", "correct-horse")
        .replace('\n', "\r\n");
    directory.write("job.properties", &format!("\u{feff}{text}"));

    let preview = preview_run(&directory, &["--config", "job.properties"]);
    preview.exits(0);
    assert!(
        preview.stdout.contains("fenodes=doris.invalid:8030"),
        "{}",
        preview.stdout
    );
    for foreign_text in ["example.com", "correct-horse"] {
        assert!(!preview.stdout.contains(foreign_text), "{}", preview.stdout);
    }
    finish(&mut directory.command(&["doctor", "job.properties"])).exits(0);
}

#[test]
fn settings_that_the_job_cannot_run_are_rejected_before_the_run() {
    let cases = [
        ("flink.execution.checkpointing.interval=off", "only at checkpoints"),
        ("debezium.value.converter.schemas.enable=false", "with schemas"),
        ("flink-stream.sink.buffer-flush.max-rows=5000", "at least 10000"),
    ];
    for (setting, expected_text) in cases {
        let preview = preview_run(&Folder::new(), &["--set", setting]);
        assert!(preview.exits(2).stderr.contains(expected_text), "{}", preview.stderr);
    }
}
