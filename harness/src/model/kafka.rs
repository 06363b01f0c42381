//! The Kafka cluster between two stages, and the names that a run may use on it.

use std::ffi::OsString;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use cdcbench_checker::TableName;
use schemars::JsonSchema;
use secrecy::ExposeSecret;
use serde::Deserialize;
use url::Url;

use super::{MessageFeature, MessageFeatures, NodeName};
use crate::engine::{Account, Address};
use crate::input::BadInput;

/// A rebound file names this variable where the SASL password belongs.
pub const KAFKA_PASSWORD_VARIABLE: &str = "CDCBENCH_KAFKA_PASSWORD";

/// The stage on one side of Kafka.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum KafkaClient {
    /// Reads the source and produces messages.
    Capture,
    /// Consumes messages and writes to Doris.
    Apply,
}

impl KafkaClient {
    pub const ALL: [Self; 2] = [Self::Capture, Self::Apply];

    pub fn get_stage_name(self) -> NodeName {
        NodeName::new(match self {
            Self::Capture => "capture",
            Self::Apply => "apply",
        })
    }

    /// The setting `key` without this stage's name and a dot, if it starts with them.
    pub fn strip_stage_name(self, key: &str) -> &str {
        key.strip_prefix(&format!("{}.", self.get_stage_name())).unwrap_or(key)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum MessageFormat {
    /// With or without schemas.
    #[default]
    DebeziumJson,
    CanalJson,
}

impl MessageFormat {
    pub fn get_name(self) -> &'static str {
        match self {
            Self::DebeziumJson => "debezium-json",
            Self::CanalJson => "canal-json",
        }
    }
}

/// What the stages of one source server are told about Kafka.
#[derive(Clone, Debug)]
pub struct KafkaLink {
    /// Bootstrap servers. Each stage has its own if its links are proxied.
    pub capture_brokers: Vec<Address>,
    pub apply_brokers: Vec<Address>,
    pub security: KafkaSecurity,
    /// Starts the name of every topic, group and connector. It has only letters, digits and underscores.
    pub prefix: String,
    pub format: MessageFormat,
    pub features: MessageFeatures,
    /// The databases that the capture stage's routes name in its messages, without the run's prefix.
    pub routed_databases: Vec<String>,
    /// Of each topic that holds rows.
    pub partition_count: NonZeroU32,
    pub replication_factor: u32,
    /// Present if a stage is a connector.
    pub connect: Option<ConnectCluster>,
}

impl KafkaLink {
    /// Stands for the brokers of a run that has not started.
    pub fn example(format: MessageFormat, partition_count: NonZeroU32) -> Self {
        let brokers = vec![Address {
            host: "kafka.invalid".into(),
            port: 9092,
        }];
        Self {
            capture_brokers: brokers.clone(),
            apply_brokers: brokers,
            security: KafkaSecurity::default(),
            prefix: "cdcbench_run".into(),
            format,
            features: MessageFeatures::new(),
            routed_databases: Vec::new(),
            partition_count,
            replication_factor: 1,
            connect: None,
        }
    }

    pub fn has_feature(&self, feature: MessageFeature) -> bool {
        self.features.contains(&feature)
    }

    /// `consumer` names what needs the feature, such as "the default configuration of routine-load".
    pub fn require_feature(&self, feature: MessageFeature, consumer: &str) -> Result<(), BadInput> {
        if self.has_feature(feature) {
            return Ok(());
        }
        Err(BadInput(format!(
            "{consumer} needs messages {}, but the capture stage is not known to write them; a driver file declares \
             that with `message_features`",
            feature.describe()
        )))
    }

    /// As the property `bootstrap.servers` lists them.
    pub fn format_bootstrap_servers(&self, client: KafkaClient) -> String {
        format_bootstrap_servers(match client {
            KafkaClient::Capture => &self.capture_brokers,
            KafkaClient::Apply => &self.apply_brokers,
        })
    }

    /// The topic of a source table. PostgreSQL's topics name the schema in place of the database.
    pub fn get_row_topic(&self, table: &TableName) -> String {
        let TableName { schema, name } = table;
        if self.has_feature(MessageFeature::UnderscoredTopics) {
            // The database's name starts with the prefix.
            return format!("{schema}_{name}").replace('.', "_").to_lowercase();
        }
        let is_illegal = |character: char| !character.is_ascii_alphanumeric() && !"._-".contains(character);
        format!("{}.{schema}.{name}", self.prefix).replace(is_illegal, "_")
    }

    /// Whether [`Self::get_row_topic`] could give `topic`.
    pub fn is_row_topic(&self, topic: &str) -> bool {
        if self.has_feature(MessageFeature::UnderscoredTopics) {
            return topic.starts_with(&format!("{}_", self.prefix));
        }
        let table_name = topic.strip_prefix(&self.prefix).and_then(|rest| rest.strip_prefix('.'));
        table_name.is_some_and(|name| name.contains('.'))
    }

    /// Matches the whole name of each row topic, and of the topic `PREFIX`, which holds schema changes.
    pub fn get_topic_pattern(&self) -> String {
        if self.has_feature(MessageFeature::UnderscoredTopics) {
            return format!("{}(_.+)?", self.prefix);
        }
        format!(r"{}(\..+\..+)?", self.prefix)
    }

    /// The apply stage's consumer group.
    pub fn get_group_id(&self) -> String {
        self.build_name("apply")
    }

    /// Debezium keeps it for MariaDB and MySQL.
    pub fn get_schema_history_topic(&self) -> String {
        self.build_name("schema-history")
    }

    pub fn get_dead_letter_topic(&self) -> String {
        self.build_name("dead-letters")
    }

    /// A name of the run's own that is no row topic.
    pub fn build_name(&self, purpose: &str) -> String {
        format!("{}-{purpose}", self.prefix)
    }
}

pub fn format_bootstrap_servers(brokers: &[Address]) -> String {
    Vec::from_iter(brokers.iter().map(Address::to_string)).join(",")
}

#[derive(Clone, Debug, Default)]
pub struct KafkaSecurity {
    pub tls: Option<KafkaTls>,
    pub sasl: Option<KafkaSasl>,
}

/// Its paths are absolute, and name PEM files.
#[derive(Clone, Debug)]
pub struct KafkaTls {
    /// `None` trusts the system's CAs.
    pub ca_certificate: Option<PathBuf>,
    pub client_identity: Option<KafkaClientIdentity>,
    pub verifies_host_name: bool,
}

#[derive(Clone, Debug)]
pub struct KafkaClientIdentity {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

#[derive(Clone, Debug)]
pub struct KafkaSasl {
    pub mechanism: SaslMechanism,
    pub account: Account,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum SaslMechanism {
    #[serde(rename = "PLAIN", alias = "plain")]
    Plain,
    #[serde(rename = "SCRAM-SHA-256", alias = "scram-sha-256")]
    ScramSha256,
    #[serde(rename = "SCRAM-SHA-512", alias = "scram-sha-512")]
    ScramSha512,
}

impl SaslMechanism {
    pub fn get_name(self) -> &'static str {
        match self {
            Self::Plain => "PLAIN",
            Self::ScramSha256 => "SCRAM-SHA-256",
            Self::ScramSha512 => "SCRAM-SHA-512",
        }
    }
}

impl KafkaSecurity {
    /// The value of `security.protocol`.
    pub fn get_protocol(&self) -> &'static str {
        match (&self.sasl, &self.tls) {
            (None, None) => "PLAINTEXT",
            (None, Some(_)) => "SSL",
            (Some(_), None) => "SASL_PLAINTEXT",
            (Some(_), Some(_)) => "SASL_SSL",
        }
    }

    pub fn get_password(&self) -> Option<&str> {
        self.sasl.as_ref().map(|sasl| sasl.account.password.expose_secret())
    }

    /// As librdkafka spells them, without `sasl.password`. Empty for a plaintext cluster.
    pub fn list_client_properties(&self) -> Vec<(&'static str, String)> {
        let format_path = |path: &Path| path.display().to_string();
        let mut properties = Vec::new();
        if self.tls.is_some() || self.sasl.is_some() {
            properties.push(("security.protocol", self.get_protocol().to_owned()));
        }
        if let Some(sasl) = &self.sasl {
            properties.push(("sasl.mechanism", sasl.mechanism.get_name().to_owned()));
            properties.push(("sasl.username", sasl.account.user.clone()));
        }
        if let Some(tls) = &self.tls {
            if let Some(path) = &tls.ca_certificate {
                properties.push(("ssl.ca.location", format_path(path)));
            }
            if let Some(identity) = &tls.client_identity {
                properties.push(("ssl.certificate.location", format_path(&identity.certificate)));
                properties.push(("ssl.key.location", format_path(&identity.key)));
            }
            if !tls.verifies_host_name {
                properties.push(("ssl.endpoint.identification.algorithm", "none".to_owned()));
            }
        }
        properties
    }
}

/// Where a connector runs.
#[derive(Clone, Debug)]
pub enum ConnectCluster {
    /// The stage starts a worker of its own.
    Private(ConnectInstallation),
    /// The user's own workers.
    External(ConnectEndpoint),
}

#[derive(Clone, Debug)]
pub struct ConnectInstallation {
    pub runtime: KafkaRuntime,
    /// Has a directory for each plugin.
    pub plugin_directory: PathBuf,
}

/// A JVM with Kafka's jars.
#[derive(Clone, Debug)]
pub struct KafkaRuntime {
    pub java: PathBuf,
    pub class_path: OsString,
    /// For files that shorten later starts. `None` if the jars last only for one run.
    pub cache_directory: Option<PathBuf>,
}

/// A Connect cluster's REST API.
#[derive(Clone, Debug)]
pub struct ConnectEndpoint {
    pub url: Url,
    /// For HTTP basic authentication.
    pub account: Option<Account>,
    /// A PEM file. `None` trusts the system's CAs.
    pub ca_certificate: Option<PathBuf>,
}
