//! What `doctor` finds in the job's properties file.

use std::sync::LazyLock;

use cdcbench_pipeline_config::units::parse_duration;
use regex::Regex;

use super::job_file::{add_job_defaults, build_overlay, parse_trimmed_properties, select_properties};
use super::keys::{CHECKPOINT_INTERVAL, KeyKind, START_TIME, list_errors};
use super::project_files;
use crate::input::BadInput;
use crate::stages::Mistake;
use crate::stages::adapter::Settings;
use crate::stages::flink_doris::CheckpointSettings;

/// Matches a line whose pattern has a regular expression's escape with one backslash. Its group is the key.
static SINGLE_BACKSLASH: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?m)^\s*(tables(?:\.exclude)?|topic-pattern|route\.\S+?\.source-table)[ =:](?:[^\\\n]|\\\\)*\\[.dswDSW]",
    )
    .expect("a valid pattern")
});

pub(super) fn recognizes(text: &str) -> bool {
    // A pipeline file is also valid as properties.
    let is_job_file = |properties: Settings| properties.contains_key("fenodes") && !properties.contains_key("sink");
    project_files::recognizes(text) || parse_trimmed_properties(text).is_ok_and(is_job_file)
}

pub(super) fn find_mistakes(text: &str) -> Result<Vec<Mistake>, BadInput> {
    if project_files::recognizes(text) {
        return Ok(project_files::find_mistakes(text));
    }
    let properties = parse_trimmed_properties(text)?;
    let mut errors = list_errors(&properties);
    errors.extend(build_overlay(&properties).err());

    let mut mistakes = Vec::from_iter(errors.into_iter().map(|error| Mistake::problem(error.0)));
    if properties.contains_key(START_TIME) {
        mistakes.push(Mistake::note(format!(
            "with `{START_TIME}`, a start without state skips every earlier message; remove it, unless Doris has those rows"
        )));
    }
    mistakes.extend(SINGLE_BACKSLASH.captures_iter(text).map(|found| {
        Mistake::problem(format!(
            "a properties file drops a single backslash, which changes the pattern in `{}`; write `\\\\`",
            &found[1]
        ))
    }));

    let find_duration = |key: &str| parse_duration(properties.get(key)?).ok();
    let checkpoints = CheckpointSettings {
        interval: find_duration(CHECKPOINT_INTERVAL),
        min_pause: find_duration("flink.execution.checkpointing.min-pause").unwrap_or_default(),
    };
    if checkpoints.interval.is_none() {
        mistakes.push(Mistake::note(format!(
            "the job needs checkpoints; set `{CHECKPOINT_INTERVAL}`, unless your cluster's configuration has it"
        )));
    }
    let sink = add_job_defaults(select_properties(&properties, KeyKind::Sink));
    mistakes.extend(sink.find_mistakes(checkpoints));
    Ok(mistakes)
}
