//! The properties of a tool's configuration, with who changed each.

use std::collections::{BTreeMap, BTreeSet};

use cdcbench_pipeline_config::secret::redact_setting;
use cdcbench_reports::history::{Override, OverrideKind};

use super::kafka_connect::Properties;
use super::overrides::{BINDING_REASON, REQUESTED_REASON, build_override};

pub(super) const FOREIGN_REASON: &str = "it may refer to the file's own servers (--set keeps it)";
pub(super) const PROVIDER_REASON: &str = "its value comes from a variable or a provider of the file's own servers";

#[derive(Clone)]
pub(super) struct EditedProperties {
    pub properties: Properties,
    requested_keys: BTreeSet<String>,
    /// Each follows "because".
    reasons: BTreeMap<String, &'static str>,
}

impl EditedProperties {
    /// An empty value in `requested` removes the property.
    pub fn new(mut properties: Properties, requested: &Properties) -> Self {
        properties.extend(requested.clone());
        properties.retain(|_, value| !value.is_empty());
        Self {
            properties,
            requested_keys: requested.keys().cloned().collect(),
            reasons: BTreeMap::new(),
        }
    }

    /// Removes the bindings, and each property that is not requested and for which `find_reason` gives a reason.
    pub fn remove_foreign_properties(
        &mut self,
        is_binding_key: impl Fn(&str) -> bool,
        find_reason: impl Fn(&str, &str) -> Option<&'static str>,
    ) {
        self.properties.retain(|key, _| !is_binding_key(key));
        for (key, value) in self.properties.clone() {
            if let Some(reason) = find_reason(&key, &value).filter(|_| !self.requested_keys.contains(&key)) {
                self.remove(&key, reason);
            }
        }
    }

    pub fn remove(&mut self, key: &str, reason: &'static str) {
        self.properties.remove(key);
        self.reasons.insert(key.into(), reason);
    }

    /// Sets a binding.
    pub fn insert(&mut self, key: &str, value: impl ToString) {
        self.properties.insert(key.into(), value.to_string());
    }

    /// Sets a value that can change what the tool does, unless the key is requested.
    pub fn impose(&mut self, key: &str, value: impl ToString, reason: &'static str) {
        if !self.requested_keys.contains(key) {
            self.insert(key, value);
            self.reasons.insert(key.into(), reason);
        }
    }

    /// Compares the properties with the user's `file`, so that no edit can go unlisted. `format_key` gives a key as
    /// `--set` takes it.
    pub fn find_overrides(&self, file: &Properties, format_key: impl Fn(&str) -> String) -> Vec<Override> {
        let keys = BTreeSet::from_iter(file.keys().chain(self.properties.keys()).chain(&self.requested_keys));
        let compare_property = |key: &String| {
            let file_value = file.get(key).filter(|value| !value.is_empty()).cloned();
            let run_value = self.properties.get(key).cloned();
            let (kind, reason) = match self.reasons.get(key) {
                None if self.requested_keys.contains(key) => (OverrideKind::Requested, REQUESTED_REASON),
                _ if file_value == run_value => return None,
                Some(reason) => (OverrideKind::Behavior, *reason),
                None if file_value.is_none() => return None,
                None => (OverrideKind::Binding, BINDING_REASON),
            };
            Some(build_override(&format_key(key), [file_value, run_value], kind, reason))
        };
        keys.into_iter().filter_map(compare_property).collect()
    }
}

pub(super) fn collect_properties(pairs: impl IntoIterator<Item = (&'static str, &'static str)>) -> Properties {
    let to_owned = |(key, value): (&str, &str)| (key.to_owned(), value.to_owned());
    pairs.into_iter().map(to_owned).collect()
}

/// A reference to one of the run's variables is no secret, and stays.
pub(super) fn mask_secrets(properties: &Properties) -> Properties {
    let mask_value = |(key, value): (&String, &String)| {
        let is_reference = value.starts_with("${env:CDCBENCH_") || value.starts_with("${CDCBENCH_");
        let shown_value = if is_reference {
            value.clone()
        } else {
            redact_setting(key, value)
        };
        (key.clone(), shown_value)
    };
    properties.iter().map(mask_value).collect()
}

/// Whether the property is present and equals `expected`, in either case.
pub(super) fn has_value(properties: &Properties, key: &str, expected: &str) -> bool {
    let value = properties.get(key);
    value.is_some_and(|value| value.eq_ignore_ascii_case(expected))
}
