//! Wrong pipelines that must not pass, and right but unusual ones that must, each run through a driver file.

mod behavior;
mod copier;
mod right;
mod wrong_processes;
mod wrong_rows;
mod wrong_states;

use serde_json::Value;

use crate::support::{Folder, cdcbench};
use behavior::Behavior;

/// Inserts, updates and deletes, on few enough rows that they meet.
const LOAD: &str = "source: mariadb
set: {sink.buffer-flush.interval: 100ms}
tables: [{name: orders, preset: orders, rows: 200}]
steps:
  - load: {rate: 40, for: 1s, rows_per_txn: 2, mix: {insert: 30, update: 50, delete: 20}}
";

/// Runs the reference replicator in a driver file's command.
pub const REPLICATE: &str = "\"$CDCBENCH\" replicate {{ pipeline_file }} --state-dir {{ state_dir }}/state";

/// A run that has ended, with its directory.
pub struct FinishedRun {
    pub directory: Folder,
    exit_code: Option<i32>,
    output: String,
    /// Its entry in `result.json`.
    pub result: Value,
}

impl FinishedRun {
    /// `scenario` is a built-in scenario's name, or the text of a scenario file.
    pub fn run(scenario: &str, driver_file: Option<&str>) -> Self {
        let directory = Folder::new();
        let mut command = directory.command(&["run"]);
        if scenario.contains('\n') {
            command.arg(directory.write("scenario.yaml", scenario));
        } else {
            command.args([scenario, "--source", "mariadb"]);
        }
        if let Some(driver_file) = driver_file {
            command
                .arg("--pipeline")
                .arg(directory.write("driver.yaml", driver_file));
        }
        let finished = directory.finish_run(command.env("CDCBENCH", cdcbench().get_program()));
        let output = finished.stdout + &finished.stderr;
        assert_ne!(finished.code, Some(2), "{output}");
        let result = directory.result()["runs"][0].clone();
        Self {
            directory,
            exit_code: finished.code,
            output,
            result,
        }
    }

    /// `start` is a shell script, and `other_keys` are lines of the driver file.
    pub fn run_script(scenario: &str, start: &str, other_keys: &str) -> Self {
        Self::run(
            scenario,
            Some(&format!("name: script\nstart: {}\n{other_keys}", Value::from(start))),
        )
    }

    fn run_copier(scenario: &str, behavior: Behavior) -> Self {
        Self::run(scenario, Some(&copier::build_driver_file(behavior)))
    }

    #[track_caller]
    pub fn assert_passes(&self) -> &Self {
        assert_eq!(self.exit_code, Some(0), "{}", self.describe());
        assert_eq!(self.result["outcome"], "consistent");
        self
    }

    #[track_caller]
    pub fn assert_fails(&self, rule: &str, fragment: &str) -> &Self {
        assert_eq!(self.exit_code, Some(1), "{}", self.describe());
        self.assert_has_reason(rule, fragment)
    }

    #[track_caller]
    pub fn assert_is_inconclusive(&self, rule: &str, fragment: &str) -> &Self {
        assert_eq!(self.exit_code, Some(3), "{}", self.describe());
        self.assert_has_reason(rule, fragment)
    }

    #[track_caller]
    fn assert_has_reason(&self, rule: &str, fragment: &str) -> &Self {
        let is_expected =
            |reason: &Value| reason["rule"] == rule && reason["text"].as_str().unwrap().contains(fragment);
        let has_reason = self.result["reasons"].as_array().unwrap().iter().any(is_expected);
        assert!(
            has_reason,
            "expected a `{rule}` reason with {fragment:?}:\n{}",
            self.describe()
        );
        self
    }

    fn describe(&self) -> String {
        let log = std::fs::read_dir(self.directory.get_output_directory())
            .into_iter()
            .flatten()
            .flatten();
        let logs: String = log
            .filter_map(|entry| std::fs::read_to_string(entry.path().join("pipeline.log")).ok())
            .collect();
        format!("{}\n{}\n{logs}", self.output, self.result["reasons"])
    }
}

/// For a pipeline that never becomes equal, so that the run does not wait long for it.
fn add_short_settle(scenario: &str) -> String {
    format!("{scenario}expect: {{settle: 1s}}\n")
}
