//! Each tool runs a file with its own defaults.

use serde_json::json;

use super::{REFERENCE_ARGUMENTS, SCENARIO, assert_contains, format_pipeline, read_setup, run_dry};
use crate::support::Folder;

#[test]
fn reference_follows_a_truncate_when_the_file_names_no_behavior() {
    let directory = Folder::new();
    directory.write("pipeline.yaml", &format_pipeline(r"tables: 'shop.\.*'", "", ""));
    let scenario = format!("{SCENARIO}steps: [sql: TRUNCATE orders]");

    directory.run(&scenario, &REFERENCE_ARGUMENTS).exits(0);

    let expected = json!({
        "time_zone": "UTC",
        "deletes": "applied",
        "schema_changes": {"behavior": "evolve", "is_explicit": false, "included": [], "excluded": []},
        "route_mode": "ALL_MATCH",
        "routes": [],
        "transforms": [],
    });
    assert_eq!(read_setup(&directory)["semantics"], expected);
}

#[test]
fn reference_copy_gets_no_default_of_another_tool() {
    let run = run_dry(&format_pipeline(r"tables: 'shop.\.*'", "", ""), SCENARIO, &[]);

    let output = format!("{}{}", run.exits(0).stdout, run.stderr).to_lowercase();
    for unexpected in ["schema.change.behavior", "parallelism", "flink"] {
        assert!(!output.contains(unexpected), "`{unexpected}` in:\n{output}");
    }
}

#[test]
fn default_file_spells_out_evolve() {
    let run = Folder::new().run(SCENARIO, &["--dry-run"]);
    assert_contains(&run.exits(0).stdout, "schema.change.behavior: evolve");
}

#[test]
fn config_without_pipeline_is_rejected_with_the_reason() {
    let directory = Folder::new();
    directory.write("pipeline.yaml", &format_pipeline(r"tables: 'shop.\.*'", "", ""));

    let run = directory.run(SCENARIO, &["--config", "pipeline.yaml"]);

    assert_contains(
        &run.exits(2).stderr,
        "--config needs --pipeline, because each tool has its own defaults",
    );
}
