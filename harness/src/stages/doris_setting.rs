//! The settings that a tool passes on to a statement of Doris.

use cdcbench_reports::history::{Override, OverrideKind};

use super::adapter::Settings;
use super::doris_sql::SqlProperties;
use super::overrides::{REQUESTED_REASON, build_override};
use crate::input::BadInput;

/// A property or session variable of Doris that `--set` can give.
pub(super) struct DorisSetting {
    pub name: &'static str,
    pub kind: ValueKind,
    /// What the default configuration states. `None` leaves it to Doris.
    pub default: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub(super) enum ValueKind {
    Flag,
    Count,
    Ratio,
}

impl DorisSetting {
    pub const fn new(name: &'static str, kind: ValueKind, default: Option<&'static str>) -> Self {
        Self { name, kind, default }
    }

    /// Fails unless `value` suits the setting `name` among `settings`. `other_names` are the tool's other settings.
    pub fn check_value<'a>(
        settings: impl Iterator<Item = &'a Self> + Clone,
        other_names: &[&'a str],
        (name, value): (&str, &str),
    ) -> Result<(), BadInput> {
        let Some(setting) = settings.clone().find(|setting| setting.name == name) else {
            let names = settings.map(|setting| setting.name).chain(other_names.iter().copied());
            return Err(BadInput::unknown("setting", name, names));
        };
        let (is_valid, expected) = match setting.kind {
            ValueKind::Flag => (matches!(value, "true" | "false"), "`true` or `false`"),
            ValueKind::Count => (value.parse::<i32>().is_ok_and(|count| count > 0), "a positive integer"),
            ValueKind::Ratio => (
                value.parse::<f64>().is_ok_and(|ratio| (0.0..=1.0).contains(&ratio)),
                "a number from 0 to 1",
            ),
        };
        if !is_valid {
            return Err(BadInput(format!("`{name}: {value}` is not valid: give {expected}")));
        }
        Ok(())
    }

    pub fn list_defaults(settings: &[Self]) -> SqlProperties {
        let get_entry = |setting: &Self| Some((setting.name.to_owned(), setting.default?.to_owned()));
        settings.iter().filter_map(get_entry).collect()
    }

    /// Gives `properties` the requested values of `settings`, and returns what that replaces.
    pub fn apply_requested(settings: &[Self], requested: &Settings, properties: &mut SqlProperties) -> Vec<Override> {
        let mut overrides = Vec::new();
        for setting in settings {
            if let Some(value) = requested.get(setting.name) {
                let values = [
                    properties.insert(setting.name.to_owned(), value.clone()),
                    Some(value.clone()),
                ];
                overrides.push(build_override(
                    setting.name,
                    values,
                    OverrideKind::Requested,
                    REQUESTED_REASON,
                ));
            }
        }
        overrides
    }

    /// The effective values by the key that `--set` takes. `stated` are those of the configuration itself.
    pub fn list_effective(
        settings: &[Self],
        tool_name: &str,
        requested: &Settings,
        stated: &SqlProperties,
    ) -> Settings {
        let get_entry = |setting: &Self| {
            let value = requested.get(setting.name).or(stated.get(setting.name))?;
            Some((format!("{tool_name}.{}", setting.name), value.clone()))
        };
        settings.iter().filter_map(get_entry).collect()
    }
}

/// The entries of a user's `properties` that `is_portable` allows. Any other but `replaced_keys` becomes an override.
pub(super) fn select_portable(
    properties: &SqlProperties,
    is_portable: impl Fn(&str) -> bool,
    replaced_keys: &[&str],
    overrides: &mut Vec<Override>,
) -> SqlProperties {
    let mut portable = SqlProperties::new();
    for (key, value) in properties {
        if is_portable(key) {
            portable.insert(key.clone(), value.clone());
        } else if !replaced_keys.contains(&key.as_str()) {
            let reason = "it may refer to the file's own servers";
            overrides.push(build_override(
                key,
                [Some(value.clone()), None],
                OverrideKind::Behavior,
                reason,
            ));
        }
    }
    portable
}
