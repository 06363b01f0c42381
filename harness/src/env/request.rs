//! What is asked of an environment, and what it can do, both known before anything starts.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use cdcbench_connection::Scheme;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Role;
use crate::engine::Engine;

/// Something that only some environments can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Capability {
    /// Kill and restart.
    Kill(Role),
    Pause(Role),
    /// Pause and resume many times a second.
    Throttle(Role),
    /// Add and remove nodes.
    Scale(Role),
    /// Rotate and purge the source's log, and run SQL that changes server settings.
    DisturbSource,
    FailOver,
    /// Tell the target to misbehave or to spool, which only doris-sim can.
    ControlTarget,
    /// Put a proxy between each stage and each broker.
    ProxyKafka,
}

/// The shape of the servers. An environment with servers of its own keeps the shape it has where this says nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Cluster {
    /// Source servers, each with a pipeline of its own and an equal part of the `shards`; 1 by default.
    pub sources: Option<NonZeroU32>,
    /// FEs at the start; 1 by default.
    pub frontends: Option<NonZeroU32>,
    /// BEs at the start; 1 by default.
    pub backends: Option<NonZeroU32>,
    /// Kafka brokers, for a pipeline that has Kafka; 1 by default. Each topic has up to 3 replicas.
    pub brokers: Option<NonZeroU32>,
    /// Copies of each target table; 1 by default.
    pub replicas: Option<NonZeroU32>,
    /// Buckets of each target table.
    pub buckets: Option<NonZeroU32>,
    /// Give the source a replica. A failover fault asks for one by itself.
    pub replica_source: bool,
    /// doris-sim's limit on a table's versions.
    pub max_versions: Option<NonZeroU32>,
}

impl Cluster {
    pub fn sources(&self) -> usize {
        self.sources.map_or(1, NonZeroU32::get) as usize
    }

    pub fn get_broker_count(&self) -> NonZeroU32 {
        self.brokers.unwrap_or(NonZeroU32::MIN)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// A run has one; `up` has several.
    pub sources: Vec<Engine>,
    /// Server settings, over the defaults.
    pub source_settings: BTreeMap<String, String>,
    pub cluster: Cluster,
    /// `None` starts no broker.
    pub kafka: Option<KafkaRequest>,
    /// The pipeline passes files to Doris through S3.
    pub needs_s3: bool,
    /// Only the local environment uses it.
    pub sim_tls: Option<SimTls>,
}

/// The PEM files with which doris-sim serves TLS, by absolute path.
#[derive(Clone, Debug)]
pub struct SimTls {
    pub certificate: PathBuf,
    pub key: PathBuf,
    pub backend_scheme: Scheme,
}

/// What a pipeline needs of Kafka. `cluster.brokers` gives the number of brokers.
#[derive(Clone, Copy, Debug, Default)]
pub struct KafkaRequest {
    /// Each stage reaches each broker through a [`ProxiedListener`].
    pub is_proxied: bool,
    /// A stage is a Kafka Connect connector.
    pub needs_connect: bool,
    /// Of a topic that a private broker creates by itself. 1 by default.
    pub partition_count: Option<NonZeroU32>,
}
