//! Input past a limit is rejected at once.

use std::process::Command;

use crate::support::{Finished, Folder, cdcbench, finish};

const TABLE: &str = "source: mariadb\ntables: [{name: t, preset: narrow, rows: 1000000}]\n";

/// `run --dry-run` with 4 GB of address space.
fn dry_run_with_memory_cap(directory: &Folder, scenario: &str, arguments: &[&str]) -> Finished {
    directory.write("scenario.yaml", scenario);
    let mut command = Command::new("sh");
    command
        .args(["-c", r#"ulimit -v 4000000; exec "$0" "$@""#])
        .arg(cdcbench().get_program());
    finish(
        command
            .args(["run", "scenario.yaml", "--dry-run"])
            .args(arguments)
            .current_dir(directory.path()),
    )
}

#[test]
fn sizes_past_a_limit_are_rejected_however_they_are_given() {
    let backlog = format!("{TABLE}steps: [{{backlog: {{rows: 10}}}}]");
    let load = format!("{TABLE}steps: [{{load: {{rate: 100000, for: 1s}}}}]").replace("rows: 1000000", "rows: 1");
    let bursts =
        format!("{TABLE}steps: [{{load: {{rate: 1, for: 300d, burst: {{rate: 2, every: 20ms, for: 10ms}}}}}}]");
    let late_fault = format!("{TABLE}steps: [{{load: {{rate: 1, for: 1ns}}, during: [{{at: 300d, kill: pipeline}}]}}]");
    let cases: [(&str, &[&str], &str); 10] = [
        (
            TABLE,
            &["--scale", "10000"],
            "table `t` would have 10000000000 rows, over the limit of 1000000000",
        ),
        (
            TABLE,
            &["--scale", "1000"],
            "for 1000000000 rows, over this process's limit of",
        ),
        (
            &backlog,
            &["--set", "backlog.rows=4000000000"],
            "a backlog would have 4000000000 rows",
        ),
        (&load, &["--scale", "10000"], "would write 1000000000 rows a second"),
        (
            &format!("{TABLE}description: {}", "x".repeat(10 << 20)),
            &[],
            "`description` is over the limit of 64 KiB",
        ),
        (&bursts, &[], "1296000000 bursts, over the limit of 1000000"),
        (&late_fault, &["--set", "load.for=300d"], "past the limit of a year"),
        (
            &format!("{TABLE}cluster: {{backends: 100000}}"),
            &[],
            "`cluster.backends` is 100000, over the limit of 64",
        ),
        (
            TABLE,
            &["--set", "cluster.frontends=4000000000"],
            "`cluster.frontends` is 4000000000",
        ),
        (
            &format!("{TABLE}cluster: {{sources: 100}}\nshards: 100"),
            &[],
            "`cluster.sources` is 100",
        ),
    ];
    for (scenario, arguments, expected) in cases {
        let run = dry_run_with_memory_cap(&Folder::new(), scenario, arguments);
        assert!(
            run.exits(2).stderr.contains(expected),
            "expected {expected:?} in {}",
            run.stderr
        );
    }
}

#[test]
fn a_template_that_computes_without_end_is_rejected() {
    let nested_loops = "{% for i in range(100000) %}{% for j in range(100000) %}line{% endfor %}{% endfor %}";
    let doubling =
        "{% set n = namespace(text='x') %}{% for i in range(60) %}{% set n.text = n.text ~ n.text %}{% endfor %}";
    for template in [nested_loops, doubling, "{{ 'x' * 9999999999 }}"] {
        let directory = Folder::new();
        directory.write(
            "driver.yaml",
            &format!("name: tool\nstart: tool\nfiles: {{big.txt: {template:?}}}"),
        );
        let run = dry_run_with_memory_cap(&directory, TABLE, &["--pipeline", "driver.yaml"]);
        assert!(run.exits(2).stderr.contains("big.txt"), "{}", run.stderr);
    }
}
