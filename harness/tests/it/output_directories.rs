//! Where results go, and what is never overwritten.

use std::fs;
use std::path::Path;

use crate::support::{Finished, Folder, finish};

const SCENARIO: &str = "source: mariadb\ntables: [{name: t, preset: narrow, rows: 10}]";
const USER_TEXT: &str = "notes of the user";

fn run_command(directory: &Folder, line: &str) -> Finished {
    finish(&mut directory.command(&Vec::from_iter(line.split(' '))))
}

/// Copies the results that the first release saved for `command` to `name`.
fn copy_released_results(directory: &Folder, command: &str, name: &str) {
    let released = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../reports/released/1")
        .join(command);
    let destination = directory.path().join(name);
    fs::create_dir(&destination).unwrap();
    for entry in fs::read_dir(released).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), destination.join(entry.file_name())).unwrap();
    }
}

fn read_file(directory: &Folder, name: &str) -> String {
    fs::read_to_string(directory.path().join(name)).unwrap()
}

#[test]
fn commands_without_out_never_share_a_directory() {
    let directory = Folder::new();
    let runs = std::thread::scope(|scope| {
        directory.write("scenario.yaml", SCENARIO);
        let threads = [(); 2].map(|()| scope.spawn(|| run_command(&directory, "run scenario.yaml")));
        threads.map(|thread| thread.join().unwrap())
    });
    let paths = runs.each_ref().map(|run| {
        let (_, rest) = run.exits(0).stdout.split_once("Report: ").unwrap();
        rest.trim().strip_suffix("/report.html").unwrap()
    });
    assert_ne!(paths[0], paths[1]);

    run_command(
        &directory,
        &format!("gate --baseline {} --candidate {}", paths[0], paths[1]),
    );
    assert!(directory.result()["gate"].is_object());
    for path in paths {
        run_command(&directory, &format!("report {path}")).exits(0);
    }
}

#[test]
fn files_of_the_user_are_never_replaced_or_removed() {
    let directory = Folder::new();
    fs::create_dir(directory.path().join("out")).unwrap();
    directory.write("out/junit.xml", USER_TEXT);
    for name in [
        "out/summary.md",
        "out/result.json",
        "out/report.html",
        "out/history.jsonl",
    ] {
        let path = directory.write(name, USER_TEXT);
        assert!(
            directory
                .run(SCENARIO, &["--out", "out"])
                .exits(2)
                .stderr
                .contains(name)
        );
        assert_eq!(read_file(&directory, name), USER_TEXT);
        fs::remove_file(path).unwrap();
    }

    // A run needs no junit.xml, and replaces its own earlier results.
    directory.run(SCENARIO, &["--out", "out"]).exits(0);
    directory.run(SCENARIO, &["--out", "out"]).exits(0);
    assert_eq!(read_file(&directory, "out/junit.xml"), USER_TEXT);

    let edited_summary = read_file(&directory, "out/summary.md") + USER_TEXT;
    directory.write("out/summary.md", &edited_summary);
    assert!(
        run_command(&directory, "report out")
            .exits(2)
            .stderr
            .contains("out/summary.md")
    );
    directory.run(SCENARIO, &["--out", "out"]).exits(2);
    assert_eq!(read_file(&directory, "out/summary.md"), edited_summary);
    assert!(directory.path().join("out/history.jsonl").exists());
}

#[test]
fn a_gate_replaces_neither_a_runs_results_nor_the_users_junit_file() {
    let directory = Folder::new();
    copy_released_results(&directory, "run", "saved");
    copy_released_results(&directory, "run", "other");
    let gate = run_command(&directory, "gate --baseline saved --candidate saved --out other");
    assert!(
        gate.exits(2).stderr.contains("holds the results of `run`"),
        "{}",
        gate.stderr
    );
    run_command(&directory, "report other").exits(0);

    directory.write("junit.xml", USER_TEXT);
    run_command(&directory, "gate --baseline saved --candidate saved --out .").exits(2);
    assert_eq!(read_file(&directory, "junit.xml"), USER_TEXT);
}

#[test]
fn results_of_the_first_release_are_rendered_again_in_place() {
    let directory = Folder::new();
    copy_released_results(&directory, "gate", "saved");
    directory.write("saved/summary.md", "as that release rendered it");

    let report = run_command(&directory, "report saved");
    assert!(report.stdout.contains("Report: saved/report.html"), "{}", report.stderr);
    assert!(read_file(&directory, "saved/summary.md").contains("gate of "));
}

#[test]
fn a_directory_that_another_command_uses_is_rejected() {
    let directory = Folder::new();
    let lock = fs::File::open(directory.path()).unwrap();
    lock.lock().unwrap();

    assert!(
        directory
            .run(SCENARIO, &["--out", "."])
            .exits(2)
            .stderr
            .contains("in use by another cdcbench command")
    );
}

#[test]
fn runs_before_a_truncated_line_of_the_history_are_reported() {
    let directory = Folder::new();
    copy_released_results(&directory, "run", "saved");
    let history = read_file(&directory, "saved/history.jsonl");
    let whole_lines = Vec::from_iter(history.lines().take(2));
    directory.write(
        "saved/history.jsonl",
        &format!("{}\n{}", whole_lines.join("\n"), &whole_lines[1][..100]),
    );

    run_command(&directory, "report saved").exits(3);
    let result: serde_json::Value = serde_json::from_str(&read_file(&directory, "saved/result.json")).unwrap();
    assert_eq!(result["complete"], false);
    assert_eq!(result["runs"][0]["verdict"], "pass");
}
