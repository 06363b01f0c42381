//! Lists where a run's copy departs from the user's configuration.
//!
//! Options are found by comparing the copy with the file, so no edit can go unlisted.

use cdcbench_connection::TlsOptions;
use cdcbench_pipeline_config::keys::ValueType;
use cdcbench_reports::history::{Override, OverrideKind};
use indexmap::IndexSet;
use serde::Serialize;

use super::document::{Edit, text};
use super::keys::Block;
use super::{Document, Overlay};
use crate::model::KafkaClient;
use crate::stages::overrides::{BINDING_REASON, REQUESTED_REASON, build_override, describe_overrides};

impl Document {
    /// Empty until it is rebound.
    pub fn get_overrides(&self) -> &[Override] {
        &self.overrides
    }

    /// What a reader should know about how this differs from the file that it came from.
    pub fn list_notes(&self) -> Vec<String> {
        [self.notes.clone(), describe_overrides(&self.overrides)].concat()
    }

    /// Call it before database names are rewritten.
    pub(super) fn find_overrides(&self) -> Vec<Override> {
        let mut overrides = Vec::new();
        if let Some(original) = &self.original {
            for block in Block::ALL {
                let keys: IndexSet<_> = original
                    .file
                    .block(block)
                    .keys()
                    .chain(self.file.block(block).keys())
                    .collect();
                overrides.extend(
                    keys.into_iter()
                        .filter_map(|key| self.compare_option(&original.file, block, key)),
                );
            }
            overrides.extend(self.compare_rules("route", &original.file.route, &self.file.route));
            overrides.extend(self.compare_rules("transform", &original.file.transform, &self.file.transform));
        }
        for (key, run_value) in &self.outside {
            if let Some(configured_value) = self.tool_defaults.get(key) {
                let reason = "the scenario or --set takes precedence over FLINK_HOME/conf";
                let values = [Some(configured_value.clone()), Some(run_value.clone())];
                overrides.push(build_override(key, values, OverrideKind::Requested, reason));
            }
        }
        overrides
    }

    fn compare_option(&self, original: &Overlay, block: Block, key: &str) -> Option<Override> {
        let file_value = original.block(block).get(key).map(text);
        let run_value = self.file.block(block).get(key).map(text);
        let edit = self.edits.get(&(block, key.to_owned()));
        let is_added_connection = edit.is_none() && file_value.is_none();
        let (kind, reason) = match edit {
            Some(Edit::Requested) => (OverrideKind::Requested, REQUESTED_REASON),
            _ if file_value == run_value || is_added_connection => return None,
            _ if is_binding(block, key) => (OverrideKind::Binding, BINDING_REASON),
            Some(Edit::Imposed { reason }) => (OverrideKind::Behavior, *reason),
            None => (OverrideKind::Behavior, BINDING_REASON),
        };
        // The source and the sink both have keys such as `username`.
        let is_ambiguous = Block::ALL
            .into_iter()
            .filter(|block| block.get_value_type(key).is_some())
            .count()
            > 1;
        let mut key = if is_ambiguous {
            format!("{}.{key}", block.name())
        } else {
            key.to_owned()
        };
        if self.writes_kafka() {
            key = format!("{}.{key}", KafkaClient::Capture.get_stage_name());
        }
        Some(build_override(&key, [file_value, run_value], kind, reason))
    }

    fn compare_rules<T: Serialize>(
        &self,
        section: &'static str,
        file_rules: &Option<Vec<T>>,
        run_rules: &Option<Vec<T>>,
    ) -> Option<Override> {
        let values = [file_rules, run_rules].map(|rules| {
            rules
                .as_ref()
                .map(|rules| serde_json::to_string(rules).expect("rules are plain JSON"))
        });
        if self.requested_rules.contains(section) {
            Some(build_override(
                section,
                values,
                OverrideKind::Requested,
                REQUESTED_REASON,
            ))
        } else {
            let reason = "only the reference replicator has all of its keys";
            (values[0] != values[1]).then(|| build_override(section, values, OverrideKind::Behavior, reason))
        }
    }
}

/// Whether an option only identifies a server, an account or a replication client, or secures the connection.
fn is_binding(block: Block, key: &str) -> bool {
    const CREDENTIAL_HEADERS: [&str; 4] = ["host", "authorization", "token", "auth_code"];
    const DEBEZIUM_IDENTIFIERS: [&str; 2] = ["slot.name", "publication.name"];
    const DEBEZIUM_CONNECTIONS: [&str; 2] = ["database.", "schema.history."];
    const SUFFIXES: [&str; 12] = [
        "host",
        "hostname",
        "port",
        "servers",
        "url",
        "user",
        "username",
        "password",
        "dbname",
        "server.id",
        "server.name",
        "topic",
    ];
    let is_connection_property = |name: &str| {
        TlsOptions::is_option(name) || name.contains("ssl") || SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
    };
    let lowercase_key = key.to_lowercase();
    if let Some(name) = lowercase_key.strip_prefix("debezium.") {
        let is_about_connection = DEBEZIUM_CONNECTIONS.iter().any(|prefix| name.starts_with(prefix));
        DEBEZIUM_IDENTIFIERS.contains(&name) || (is_about_connection && is_connection_property(name))
    } else if let Some(name) = lowercase_key.strip_prefix("jdbc.properties.") {
        is_connection_property(name) || name == "allowpublickeyretrieval"
    } else if let Some(header) = lowercase_key.strip_prefix("sink.properties.") {
        CREDENTIAL_HEADERS.contains(&header)
    } else {
        // Flink CDC converts timestamps by `server-time-zone`.
        block.get_value_type(key) == Some(ValueType::Connection) && key != "server-time-zone"
    }
}
