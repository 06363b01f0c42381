//! The link that a fault names.

use std::borrow::Cow;
use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::env::NodeId;
use crate::env::kafka::ProxiedListener;
use crate::input::{BadInput, from_text};
use crate::model::{KafkaClient, NodeName};
use crate::stages::PipelineConfig;

const ARROW: &str = "->";
const SOURCE: &str = "source";
const DORIS: &str = "doris";
/// All brokers together.
const KAFKA: &str = "kafka";
const EXAMPLES: [&str; 6] = [
    SOURCE,
    DORIS,
    "source->capture",
    "capture->kafka",
    "kafka->apply",
    "apply->doris",
];

/// Two nodes, in the direction in which rows travel. The names are checked once the pipeline is known.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct LinkName {
    from: NodeName,
    to: NodeName,
}

impl LinkName {
    fn new(from: &str, to: &str) -> Self {
        Self {
            from: NodeName::new(from),
            to: NodeName::new(to),
        }
    }

    /// `source`, which is short for `source->pipeline`.
    pub fn for_source() -> Self {
        Self::new(SOURCE, NodeName::for_pipeline().as_str())
    }

    /// `doris`, which is short for `pipeline->doris`.
    pub fn for_doris() -> Self {
        Self::new(NodeName::for_pipeline().as_str(), DORIS)
    }

    /// Between a stage and the broker `broker_number`, or all brokers for `None`.
    pub fn for_kafka(client: KafkaClient, broker_number: Option<u32>) -> Self {
        let stage = client.get_stage_name();
        let broker = broker_number.map_or(KAFKA.to_owned(), |number| NodeId::Broker(number).to_string());
        match client {
            KafkaClient::Capture => Self::new(stage.as_str(), &broker),
            KafkaClient::Apply => Self::new(&broker, stage.as_str()),
        }
    }

    pub fn includes_listener(&self, listener: &ProxiedListener) -> bool {
        let broker_numbers = [None, Some(listener.broker_number)];
        broker_numbers
            .into_iter()
            .any(|number| *self == Self::for_kafka(listener.client, number))
    }

    /// Whether one of its ends is `kafka`, or `kafka` and a number.
    pub fn is_kafka_link(&self) -> bool {
        let is_broker = |node: &NodeName| node.as_str().trim_end_matches(|c: char| c.is_ascii_digit()) == KAFKA;
        is_broker(&self.from) || is_broker(&self.to)
    }

    pub fn is_from_source(&self) -> bool {
        self.from.as_str() == SOURCE
    }

    pub fn is_to_doris(&self) -> bool {
        self.to.as_str() == DORIS
    }

    /// For a fault that acts on Stream Loads.
    pub fn require_doris(self) -> Result<Self, BadInput> {
        if self.is_to_doris() {
            return Ok(self);
        }
        Err(BadInput(format!(
            "this fault acts on loads, so its link is `doris`, not `{self}`"
        )))
    }

    /// Fails unless `pipeline` has this link.
    pub fn check_exists(&self, pipeline: &PipelineConfig, broker_count: NonZeroU32) -> Result<(), BadInput> {
        let links = list_links(pipeline, broker_count);
        if links.contains(self) {
            return Ok(());
        }
        let names: indexmap::IndexSet<_> = links.iter().map(Self::to_string).collect();
        let unknown = BadInput::unknown("link", &self.to_string(), names.iter().map(String::as_str));
        Err(BadInput(format!(
            "{unknown} (the pipeline has {})",
            Vec::from_iter(names).join(", ")
        )))
    }
}

fn list_links(pipeline: &PipelineConfig, broker_count: NonZeroU32) -> Vec<LinkName> {
    let stage_names = pipeline.list_stage_names();
    let first_stage = stage_names[0].as_str();
    let last_stage = stage_names[stage_names.len() - 1].as_str();
    let mut links = vec![
        LinkName::for_source(),
        LinkName::for_doris(),
        LinkName::new(SOURCE, first_stage),
        LinkName::new(last_stage, DORIS),
    ];
    if pipeline.has_kafka() {
        for broker_number in std::iter::once(None).chain((1..=broker_count.get()).map(Some)) {
            links.extend(KafkaClient::ALL.map(|client| LinkName::for_kafka(client, broker_number)));
        }
    }
    links
}

impl FromStr for LinkName {
    type Err = BadInput;

    fn from_str(text: &str) -> Result<Self, BadInput> {
        let is_doris = |name: &str| matches!(NodeName::new(name).as_str(), DORIS | "target");
        match text.split_once(ARROW) {
            Some((from, to)) if is_doris(to) => Ok(Self::new(from, DORIS)),
            Some((from, to)) => Ok(Self::new(from, to)),
            None if is_doris(text.trim()) => Ok(Self::for_doris()),
            None if text.trim().eq_ignore_ascii_case(SOURCE) => Ok(Self::for_source()),
            None => Err(BadInput::unknown("link", text, EXAMPLES)),
        }
    }
}

/// The workload digest hashes this text, so the short names must stay short.
impl fmt::Display for LinkName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if *self == Self::for_source() {
            formatter.write_str(SOURCE)
        } else if *self == Self::for_doris() {
            formatter.write_str(DORIS)
        } else {
            write!(formatter, "{}{ARROW}{}", self.from, self.to)
        }
    }
}

impl<'de> Deserialize<'de> for LinkName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text(deserializer, str::parse)
    }
}

impl Serialize for LinkName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl JsonSchema for LinkName {
    fn schema_name() -> Cow<'static, str> {
        "LinkName".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "`source`, `doris`, or two nodes joined by `->` in the direction in which rows travel.",
            "type": "string",
            "anyOf": [{"enum": [SOURCE, DORIS]}, {"pattern": ARROW}],
            "examples": EXAMPLES,
        })
    }
}
