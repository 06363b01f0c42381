//! What a run must see before it passes or fails a pipeline.

mod blame;
mod coverage;
mod last_write;
mod unseen;

use serde_json::Value;

use crate::support::{Folder, cdcbench};

fn get_binary_path() -> String {
    cdcbench().get_program().to_str().unwrap().to_owned()
}

/// Writes `driver.yaml`, whose tool is the replicator. `prelude` is shell code that runs before each start, and may
/// edit `$FILE`, a copy of the pipeline file.
fn write_replicator_driver(directory: &Folder, prelude: &str, other_keys: &str) {
    let binary = get_binary_path();
    let driver = format!(
        "name: wrapped
{other_keys}
start: |
  FILE={{{{ state_dir }}}}/edited.yaml
  cp {{{{ pipeline_file }}}} $FILE
  {prelude}
  exec '{binary}' replicate $FILE --state-dir {{{{ state_dir }}}}/own
"
    );
    directory.write("driver.yaml", &driver);
}

/// The text of each reason of the first run that has this `rule`, one a line.
fn list_reasons(directory: &Folder, rule: &str) -> String {
    let result = directory.result();
    let reasons = result["runs"][0]["reasons"].as_array().unwrap().iter();
    let texts: Vec<_> = reasons
        .filter(|reason| reason["rule"] == rule)
        .map(|reason| &reason["text"])
        .collect();
    texts
        .into_iter()
        .filter_map(Value::as_str)
        .collect::<Vec<_>>()
        .join("\n")
}
