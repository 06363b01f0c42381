//! What a run changes in the files that it is given.

mod flink;
mod manifest;
mod overrides;
mod patterns;
mod tool_defaults;

use crate::support::{Finished, Folder, finish};

const SCENARIO: &str = "source: mariadb\ntables: [{name: orders, preset: narrow, rows: 20}]\nexpect: {settle: 10s}\n";
const REFERENCE_ARGUMENTS: [&str; 4] = ["--pipeline", "reference", "--config", "pipeline.yaml"];

/// A MySQL pipeline file that `replicate` accepts. The options are entries of a flow mapping.
fn format_pipeline(source_options: &str, sink_options: &str, other_blocks: &str) -> String {
    format!(
        "source: {{type: mysql, hostname: production-db.invalid, username: cdc, {source_options}}}\n\
         sink: {{type: doris, fenodes: 'production-fe.invalid:8030', username: loader, {sink_options}}}\n{other_blocks}\n"
    )
}

/// Returns the output of `run --dry-run` for `pipeline_text` under the reference replicator.
fn run_dry(pipeline_text: &str, scenario: &str, arguments: &[&str]) -> Finished {
    let directory = Folder::new();
    directory.write("pipeline.yaml", pipeline_text);
    directory.write("scenario.yaml", scenario);
    finish(
        directory
            .command(&["run", "scenario.yaml", "--dry-run"])
            .args(REFERENCE_ARGUMENTS)
            .args(arguments),
    )
}

#[track_caller]
fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "expected `{expected}` in:\n{text}");
}

/// The saved setup of the only run that was made in `directory`.
fn read_setup(directory: &Folder) -> serde_json::Value {
    let history = cdcbench_reports::output_directory::read_first_run(&directory.get_output_directory());
    serde_json::to_value(history.unwrap().unwrap().setup).unwrap()
}
