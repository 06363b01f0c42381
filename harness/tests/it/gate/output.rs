//! What `gate` leaves alone in its output directory.

use std::fs;

use crate::support::{Folder, finish};

#[test]
fn runs_that_the_user_saved_under_the_output_directory_are_not_replaced() {
    let project = Folder::new();
    let saved_history = include_str!("../../../../reports/released/1/run/history.jsonl");
    fs::create_dir_all(project.path().join("results/baseline")).unwrap();
    let path = project.write("results/baseline/history.jsonl", saved_history);
    project.write(
        "prod.yaml",
        "source: mariadb\ntables: [{name: t, preset: narrow}]\nsteps: [wait: 1ms]",
    );

    let line = "gate prod.yaml --baseline parallelism=1 --candidate parallelism=2 --budget 1ms --out results";
    let gate = finish(&mut project.command(&line.split(' ').collect::<Vec<_>>()));

    assert!(
        gate.exits(2)
            .stderr
            .contains("would replace the saved runs in results/baseline"),
        "{}",
        gate.stderr
    );
    assert_eq!(fs::read_to_string(path).unwrap(), saved_history);
}
