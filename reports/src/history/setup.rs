//! What ran, where, and what was expected of it.

mod semantics;

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::semantics::*;

/// Starts a workload digest of the canonical form. Older results have a digest without it, which cannot be recomputed.
pub const DIGEST_PREFIX: &str = "v2-";

/// Enough to repeat a run, and to tell whether two runs can be compared. Holds no password.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub scenario: String,
    pub description: String,
    /// Hash of the tables and steps after scaling, without the seed or any pipeline setting.
    pub workload_digest: String,
    /// The version of the row generator. `None` for older runs, whose rows held no NULLs or edge values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub generator_version: Option<u32>,
    /// `mariadb`, `mysql` or `postgres`.
    pub source: String,
    pub seed: u64,
    /// This run's point of the scenario's matrix.
    pub point: BTreeMap<String, String>,
    /// Counted from 0.
    pub repeat: u32,
    pub started: Option<jiff::Timestamp>,
    /// The command line that repeats this one run.
    pub command: String,
    pub environment: Environment,
    /// `reference`, `flink-cdc`, or the name in a driver file.
    pub pipeline: String,
    /// The name of each `--config` file. Empty for the defaults, or if that was not recorded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub config_files: Vec<String>,
    /// The node name of each stage, from the source to the target. Empty if that was not recorded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<String>,
    /// Whether the target itself runs a stage, as Doris runs Routine Load.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub runs_in_target: bool,
    /// Every effective setting of the pipeline and the cluster.
    pub settings: BTreeMap<String, String>,
    /// What the pipeline file means to this tool. `None` if it was not recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub semantics: Option<Semantics>,
    /// Where the run departs from the user's configuration. `None` if that was not recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overrides: Option<Vec<Override>>,
}

impl Setup {
    /// Whether doris-sim stood in for a stage, so that the run shows nothing about speed or cost.
    pub fn checks_rows_only(&self) -> bool {
        self.runs_in_target && self.environment.target == Target::DorisSim
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Environment {
    /// `local`, `containers`, or the name of an environment file.
    pub name: String,
    pub target: Target,
    /// By part: `cdcbench`, `source`, `target`, `pipeline`.
    pub versions: BTreeMap<String, String>,
    pub hardware: Hardware,
}

/// What the rows were written to, as it named itself when asked.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Target {
    Doris,
    DorisSim,
    /// The run ended before the target answered.
    #[default]
    Unknown,
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Doris => "Doris",
            Self::DorisSim => "doris-sim",
            Self::Unknown => "an unknown target",
        })
    }
}

/// The machine that ran the harness.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hardware {
    pub cpu: String,
    pub cores: u32,
    pub memory_mb: u64,
    pub os: String,
}

impl fmt::Display for Hardware {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} cores of {}, {} MB, {}",
            self.cores, self.cpu, self.memory_mb, self.os
        )
    }
}

/// The scenario's `expect` block. Exact rows are always expected.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Expectations {
    pub latency_p99: Option<Duration>,
    pub peak_rss_mb: Option<u64>,
    /// The most repairs accepted.
    pub repairs: Option<u64>,
    /// How many distinct messages the dead-letter topic must hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dead_letter_count: Option<u64>,
    /// The pipeline must stop. Without this a stop fails.
    pub stopped: bool,
    /// Words that the cause of an expected stop must hold, in any letter case.
    pub stop_mentions: Vec<String>,
    /// Names of accepted losses and anomalies.
    pub allow: Vec<String>,
}
