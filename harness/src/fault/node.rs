//! The node that a fault names.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::env::NodeId;
use crate::input::{BadInput, from_text};
use crate::model::{KafkaClient, NodeName};

const EXAMPLES: [&str; 12] = [
    "pipeline",
    "capture",
    "apply",
    "connect",
    "jobmanager",
    "taskmanager",
    "source",
    "fe1",
    "fe2",
    "be1",
    "be2",
    "kafka1",
];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum FaultTarget {
    /// The pipeline, a stage or a process of one. The name is checked once the pipeline is known.
    Pipeline(NodeName),
    Server(NodeId),
}

impl FaultTarget {
    pub const SOURCE: Self = Self::Server(NodeId::Source);

    pub fn for_pipeline() -> Self {
        Self::Pipeline(NodeName::for_pipeline())
    }

    pub fn for_stage(client: KafkaClient) -> Self {
        Self::Pipeline(client.get_stage_name())
    }

    /// Whether no row can arrive while it is down. Doris and Kafka can have other servers.
    pub fn is_indispensable(&self) -> bool {
        matches!(self, Self::Pipeline(_) | &Self::SOURCE)
    }
}

impl FromStr for FaultTarget {
    type Err = BadInput;

    fn from_str(text: &str) -> Result<Self, BadInput> {
        let name = NodeName::new(text);
        let prefix = name
            .as_str()
            .trim_end_matches(|character: char| character.is_ascii_digit());
        let digits = &name.as_str()[prefix.len()..];
        let parse_number = || match digits {
            "" => Ok(1),
            _ => digits.parse().ok().filter(|number| *number > 0).ok_or_else(|| {
                BadInput(format!(
                    "there is no `{text}`; FEs, BEs and brokers are numbered from 1, in the order they join"
                ))
            }),
        };
        Ok(match (prefix, digits) {
            ("source", "") => Self::SOURCE,
            ("fe" | "frontend", _) => Self::Server(NodeId::Frontend(parse_number()?)),
            ("be" | "backend", _) => Self::Server(NodeId::Backend(parse_number()?)),
            ("kafka" | "broker", _) => Self::Server(NodeId::Broker(parse_number()?)),
            _ => Self::Pipeline(name),
        })
    }
}

impl fmt::Display for FaultTarget {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Pipeline(name) => name.fmt(f),
            Self::Server(id) => id.fmt(f),
        }
    }
}

impl<'de> Deserialize<'de> for FaultTarget {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text(deserializer, str::parse)
    }
}

impl Serialize for FaultTarget {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl JsonSchema for FaultTarget {
    fn schema_name() -> Cow<'static, str> {
        "Node".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "examples": EXAMPLES})
    }
}
