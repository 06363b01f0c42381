//! Descriptions of a pipeline that do not depend on its tool or file format. Nothing here does I/O.

mod binding;
mod contract;
mod kafka;
mod message_feature;
mod node;
mod s3;
mod source_table;

pub use binding::{Binding, DORIS_PASSWORD_VARIABLE, DorisLink, Namespace, SOURCE_PASSWORD_VARIABLE, SourceLink};
pub use contract::{Contract, DeliveryMode};
pub use kafka::{
    ConnectCluster, ConnectEndpoint, ConnectInstallation, KAFKA_PASSWORD_VARIABLE, KafkaClient, KafkaClientIdentity,
    KafkaLink, KafkaRuntime, KafkaSasl, KafkaSecurity, KafkaTls, MessageFormat, SaslMechanism,
    format_bootstrap_servers,
};
pub use message_feature::{MessageFeature, MessageFeatures};
pub use node::{Node, NodeName};
pub use s3::S3Bucket;
pub use source_table::{ColumnType, SourceColumn, SourceTable};
