//! Names the part of a run that a resource sample or a metric belongs to.

use std::fmt;

use serde::de::IntoDeserializer;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EmitterRole {
    #[default]
    Pipeline,
    Source,
    Target,
    /// The generator, the probes and the proxies.
    Harness,
    Broker,
}

/// One named node, or all nodes of a role together. It is stored as `role` or `role/node`.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Emitter {
    pub role: EmitterRole,
    pub node: Option<String>,
}

impl Emitter {
    pub const PIPELINE: Self = Self::for_role(EmitterRole::Pipeline);
    pub const SOURCE: Self = Self::for_role(EmitterRole::Source);
    pub const TARGET: Self = Self::for_role(EmitterRole::Target);
    pub const HARNESS: Self = Self::for_role(EmitterRole::Harness);

    pub const fn for_role(role: EmitterRole) -> Self {
        Self { role, node: None }
    }

    pub fn for_node(role: EmitterRole, node: impl fmt::Display) -> Self {
        Self {
            role,
            node: Some(node.to_string()),
        }
    }
}

impl fmt::Display for EmitterRole {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl Serialize for Emitter {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.node {
            Some(node) => serializer.collect_str(&format_args!("{}/{node}", self.role)),
            None => self.role.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Emitter {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let (role, node) = match text.split_once('/') {
            Some((role, node)) => (role, Some(node.to_owned())),
            None => (text.as_str(), None),
        };
        EmitterRole::deserialize(role.into_deserializer()).map(|role| Self { role, node })
    }
}
