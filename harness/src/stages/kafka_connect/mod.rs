//! Connectors as a stage, on a worker of its own or on the user's Connect cluster.

mod connector;
mod connector_file;
mod offsets_file;
mod plugin;
mod properties_file;
mod security;
mod stage;
mod worker;

use std::collections::BTreeMap;

pub(super) use connector::summarize_trace;
pub(super) use connector_file::{
    CLASS_KEY, CONVERTER_KEYS, find_converter_mistakes, format_connector, list_items, parse_connector_file,
    trim_and_register_values,
};
pub(super) use plugin::SinkPlugin;
pub(super) use properties_file::parse_properties;
pub(super) use security::{format_reference, list_security_properties};
pub(super) use stage::ConnectStage;
pub(super) use worker::{FLUSH_INTERVAL_KEY, JSON_CONVERTER, WORKER_DEFAULTS, is_reserved_worker_key};

/// The name by which a fault acts on the capture stage's worker.
pub(super) const WORKER_NODE: &str = "connect";
/// Starts the settings of a stage's worker, after the tool's name.
pub(super) const WORKER_PREFIX: &str = "worker.";

pub(super) type Properties = BTreeMap<String, String>;

/// What a stage runs. Its secrets are references, as [`format_reference`] writes them.
#[derive(Clone)]
pub(super) struct Deployment {
    /// Never empty. Each has `name`, and all have the same `connector.class`.
    pub connectors: Vec<Properties>,
    /// For a private worker.
    pub worker: Properties,
}

/// Which way a stage's connectors move rows.
#[derive(Clone)]
pub(super) enum ConnectorKind {
    /// Its plugin is a part of the environment's Connect installation.
    Source,
    Sink(SinkPlugin),
}
