//! How every tool lists where a run departs from the user's configuration.

use cdcbench_pipeline_config::secret::redact_setting;
use cdcbench_reports::history::{Override, OverrideKind};

pub(super) const REQUESTED_REASON: &str = "the scenario or --set gives it";
pub(super) const BINDING_REASON: &str = "the run has its own servers";

/// `values` are the file's and the run's.
pub(super) fn build_override(key: &str, values: [Option<String>; 2], kind: OverrideKind, reason: &str) -> Override {
    let [file_value, run_value] = values.map(|value| value.map(|value| redact_setting(key, &value)));
    Override {
        key: key.to_owned(),
        file_value,
        run_value,
        kind,
        reason: reason.to_owned(),
    }
}

/// A note for each override that changes behaviour, and one for all the bindings.
pub(super) fn describe_overrides(overrides: &[Override]) -> Vec<String> {
    let mut notes = Vec::new();
    let mut binding_keys = Vec::new();
    for entry in overrides {
        let replaces_value = entry.file_value.is_some() && entry.file_value != entry.run_value;
        match entry.kind {
            OverrideKind::Binding => binding_keys.push(entry.key.as_str()),
            OverrideKind::Requested if !replaces_value => {}
            OverrideKind::Requested | OverrideKind::Behavior => notes.push(entry.to_string()),
        }
    }
    if !binding_keys.is_empty() {
        notes.push(format!(
            "replaced or left out, because {BINDING_REASON}: {}",
            binding_keys.join(", ")
        ));
    }
    notes
}
