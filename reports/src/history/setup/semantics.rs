//! What a pipeline file means to the tool that runs it, and where a run departs from the file.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

/// The settings that decide which rows and values reach the target. Each is the file's, or else the tool's default.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Semantics {
    /// The zone in which instants are stored.
    pub time_zone: String,
    pub deletes: DeleteHandling,
    pub schema_changes: SchemaChangeHandling,
    /// `ALL_MATCH` or `FIRST_MATCH`.
    pub route_mode: String,
    pub routes: Vec<Rule>,
    pub transforms: Vec<Rule>,
}

/// A route or transform by its keys, before rebinding and without its `description`. Secrets are masked.
pub type Rule = BTreeMap<String, String>;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DeleteHandling {
    #[default]
    Applied,
    /// `sink.enable-delete: false`.
    Ignored,
    /// At least one transform has `SOFT_DELETE`.
    Soft,
}

impl fmt::Display for DeleteHandling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Applied => "applied",
            Self::Ignored => "ignored",
            Self::Soft => "soft",
        })
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SchemaChangeHandling {
    /// `None` if the file names none and the tool's default is unknown.
    pub behavior: Option<SchemaChangeBehavior>,
    /// Whether `behavior` is named, and not the tool's default. Both built-in tools remove more data when it is.
    pub is_explicit: bool,
    /// Kinds of change, such as `add.column`. Empty means all.
    pub included: BTreeSet<String>,
    pub excluded: BTreeSet<String>,
}

impl fmt::Display for SchemaChangeHandling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            self.behavior
                .map_or("the tool's default", SchemaChangeBehavior::get_name),
        )?;
        if self.behavior.is_some() && !self.is_explicit {
            f.write_str(" by default")?;
        }
        for (label, kinds) in [("only", &self.included), ("except", &self.excluded)] {
            if !kinds.is_empty() {
                write!(
                    f,
                    ", {label} {}",
                    Vec::from_iter(kinds.iter().map(String::as_str)).join(" and ")
                )?;
            }
        }
        Ok(())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SchemaChangeBehavior {
    Evolve,
    TryEvolve,
    Lenient,
    Ignore,
    Exception,
}

impl SchemaChangeBehavior {
    pub const ALL: [Self; 5] = [
        Self::Evolve,
        Self::TryEvolve,
        Self::Lenient,
        Self::Ignore,
        Self::Exception,
    ];

    /// Its value of `schema.change.behavior`.
    pub fn get_name(self) -> &'static str {
        match self {
            Self::Evolve => "evolve",
            Self::TryEvolve => "try_evolve",
            Self::Lenient => "lenient",
            Self::Ignore => "ignore",
            Self::Exception => "exception",
        }
    }
}

/// An option whose value in a run does not come from the user's configuration. Secrets are masked.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Override {
    /// An option, or a part of one, such as `tables (database)`.
    pub key: String,
    /// `None` if the user's configuration does not set it.
    pub file_value: Option<String>,
    /// `None` if the run leaves it out.
    pub run_value: Option<String>,
    pub kind: OverrideKind,
    pub reason: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OverrideKind {
    /// It only identifies a server, an account or a replication client.
    Binding,
    /// It can change what the pipeline does, and the run does not test the file's value.
    Behavior,
    /// The scenario or `--set` gives the value, which may equal the file's.
    Requested,
}

impl fmt::Display for Override {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { key, reason, .. } = self;
        match (&self.file_value, &self.run_value) {
            (Some(file_value), Some(run_value)) => write!(f, "`{key}: {file_value}` is replaced by `{run_value}`")?,
            (Some(file_value), None) => write!(f, "`{key}: {file_value}` is left out")?,
            (None, Some(run_value)) => write!(f, "`{key}: {run_value}` is added")?,
            (None, None) => write!(f, "`{key}` is left out")?,
        }
        write!(f, ", because {reason}")
    }
}
