//! Makes the copy of a sink's options that a run submits. It names no server but the run's own.

use std::collections::BTreeSet;

use cdcbench_reports::history::{Override, OverrideKind};

use super::DorisSinkOptions;
use super::keys::{KeyKind, LABEL_PREFIX, TABLE_IDENTIFIER, WRITE_MODE, check_option, classify_key, is_portable};
use crate::engine::Address;
use crate::input::BadInput;
use crate::model::{Binding, DORIS_PASSWORD_VARIABLE};
use crate::stages::adapter::Settings;
use crate::stages::overrides::{BINDING_REASON, REQUESTED_REASON, build_override};

pub(in crate::stages) struct ReboundSink {
    /// `password` is a `${NAME}` reference, and `table.identifier` is still the file's.
    pub options: DorisSinkOptions,
    pub overrides: Vec<Override>,
}

/// Fails for a `--set` that the connector would refuse or ignore, or that the run fills in. An empty value removes the
/// option.
pub(in crate::stages) fn check_setting(name: &str, value: &str) -> Result<(), BadInput> {
    let kind = classify_key(name);
    match find_removal_reason(kind) {
        Some(reason) => Err(BadInput(format!("`{name}` cannot be set, because {reason}"))),
        None if value.is_empty() && kind == KeyKind::Portable => Ok(()),
        None => check_option(name, value),
    }
}

fn find_removal_reason(kind: KeyKind) -> Option<&'static str> {
    match kind {
        KeyKind::Portable | KeyKind::Unknown => None,
        KeyKind::Binding => Some(BINDING_REASON),
        KeyKind::Reader => Some("the Doris connector uses it only for reading"),
        KeyKind::ManagedHeader => Some("the Doris connector sets that header for each load"),
        KeyKind::UnknownHeader => Some("Stream Load has no such header"),
    }
}

impl DorisSinkOptions {
    /// An empty value in `requested` removes the option.
    pub fn rebind(&self, binding: &Binding, requested: &Settings) -> Result<ReboundSink, BadInput> {
        let mut options = self.0.clone();
        options.extend(requested.clone());
        options.retain(|key, _| requested.get(key).is_none_or(|value| !value.is_empty()));
        for (key, value) in &options {
            check_option(key, value)?;
        }
        options.retain(|key, _| is_portable(key) || key == TABLE_IDENTIFIER);
        options.extend(list_connection_options(binding)?);

        let options = Self(options);
        if options.has_value(WRITE_MODE, "copy") || options.has_value(WRITE_MODE, "tvf") {
            return Err(BadInput(format!(
                "this `{WRITE_MODE}` stages files in an object store, which the run does not have; use stream_load"
            )));
        }
        let keys = BTreeSet::from_iter(self.0.keys().chain(requested.keys()));
        let find_override = |key: &String| self.compare_option(&options, key, requested.contains_key(key));
        let overrides = keys.into_iter().filter_map(find_override).collect();
        Ok(ReboundSink { options, overrides })
    }

    fn compare_option(&self, copy: &Self, key: &str, is_requested: bool) -> Option<Override> {
        let values = [self.0.get(key).cloned(), copy.0.get(key).cloned()];
        let (kind, reason) = match classify_key(key) {
            _ if is_requested => (OverrideKind::Requested, REQUESTED_REASON),
            _ if values[0] == values[1] => return None,
            KeyKind::Binding => (OverrideKind::Binding, BINDING_REASON),
            key_kind => (OverrideKind::Behavior, find_removal_reason(key_kind)?),
        };
        Some(build_override(key, values, kind, reason))
    }
}

fn list_connection_options(binding: &Binding) -> Result<Settings, BadInput> {
    let doris = &binding.doris;
    if doris.tls.uses_https() {
        return Err(BadInput::new(
            "the run cannot give the Flink Doris connector its TLS settings; use a Doris that takes plain HTTP",
        ));
    }
    let format_addresses = |addresses: &[Address]| Vec::from_iter(addresses.iter().map(Address::to_string)).join(",");
    let mut options = Settings::from([
        ("fenodes".to_owned(), format_addresses(&doris.frontends)),
        ("username".to_owned(), doris.account.user.clone()),
        ("password".to_owned(), format!("${{{DORIS_PASSWORD_VARIABLE}}}")),
        (LABEL_PREFIX.to_owned(), binding.label_prefix.clone()),
    ]);
    if !doris.backends.is_empty() {
        options.insert("benodes".to_owned(), format_addresses(&doris.backends));
    }
    Ok(options)
}
