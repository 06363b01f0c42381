//! The contents of `result.json`. A figure that was not measured, or may not be published, is null.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::FORMAT;
use crate::history::{Anomaly, Environment, KafkaEvidence, RecordedWorkload, RowCounts, Setup, TableCheck};

/// Ordered by severity, so that the verdict on many things is the greatest of theirs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Inconclusive,
    Fail,
}

impl Verdict {
    /// The worst of `verdicts`. Judging nothing is not a pass.
    pub fn worst(verdicts: impl IntoIterator<Item = Self>) -> Self {
        verdicts.into_iter().max().unwrap_or(Self::Inconclusive)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Pass => "pass",
            Self::Inconclusive => "inconclusive",
            Self::Fail => "fail",
        })
    }
}

/// The state that the target was left in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Consistent,
    /// The pipeline halted and said why, and every row it wrote is a version that the source held.
    Stopped,
    Unknown,
    Diverged,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Consistent => "consistent",
            Self::Stopped => "stopped",
            Self::Unknown => "unknown",
            Self::Diverged => "diverged",
        })
    }
}

/// Why something did not pass.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Reason {
    pub verdict: Verdict,
    pub rule: Rule,
    pub text: String,
}

impl Reason {
    /// Its one line, and what a harness error adds below that, such as the end of a log.
    pub(crate) fn parts(&self) -> (&str, &str) {
        self.text
            .split_once('\n')
            .filter(|_| self.rule == Rule::Harness)
            .unwrap_or((&self.text, ""))
    }
}

/// What a [`Reason`] is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    Rows,
    Unchecked,
    Deadline,
    Stop,
    Anomaly,
    NeverSeen,
    Rate,
    FaultNotFired,
    StepNotRun,
    Threshold,
    Harness,
}

impl Rule {
    pub(crate) fn fails(self, text: impl Into<String>) -> Reason {
        Reason {
            verdict: Verdict::Fail,
            rule: self,
            text: text.into(),
        }
    }

    pub(crate) fn doubts(self, text: impl Into<String>) -> Reason {
        Reason {
            verdict: Verdict::Inconclusive,
            rule: self,
            text: text.into(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Results {
    pub format: u32,
    pub verdict: Verdict,
    /// False if the command ended before all its runs were made.
    pub complete: bool,
    pub runs: Vec<Run>,
}

impl Results {
    pub fn new(runs: Vec<Run>) -> Self {
        Self {
            format: FORMAT,
            verdict: Verdict::worst(runs.iter().map(|run| run.verdict)),
            complete: true,
            runs,
        }
    }

    /// The same runs, as part of a set that was never finished and so cannot pass.
    pub fn incomplete(self) -> Self {
        Self {
            verdict: self.verdict.max(Verdict::Inconclusive),
            complete: false,
            ..self
        }
    }
}

/// One judged run.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Run {
    pub scenario: String,
    pub source: String,
    pub seed: u64,
    pub point: BTreeMap<String, String>,
    pub repeat: u32,
    pub verdict: Verdict,
    pub outcome: Outcome,
    /// doris-sim stood in for the tool that moves the rows, so every figure of speed and cost is withheld.
    pub checks_rows_only: bool,
    pub reasons: Vec<Reason>,
    /// Remarks, and the losses and anomalies that the scenario accepts.
    pub notes: Vec<String>,
    pub check: CheckResult,
    pub anomalies: Vec<Anomaly>,
    pub latency_ms: Latency,
    /// One for each stage of the pipeline, in order.
    pub hops: Vec<Hop>,
    pub throughput: Throughput,
    /// Loads that the target committed a second while `latency_ms` was measured.
    pub loads_per_s: Option<f64>,
    pub writes: Writes,
    /// `None` unless the pipeline is a batch route.
    pub passes: Option<Passes>,
    pub stages: Vec<Stage>,
    pub faults: Vec<FaultImpact>,
    pub pipeline: PipelineResult,
    pub environment: Environment,
    pub settings: BTreeMap<String, String>,
    pub workload_digest: String,
    #[serde(skip)]
    pub(crate) recorded_workload: RecordedWorkload,
    #[serde(skip)]
    pub(crate) setup: Setup,
    pub started: Option<jiff::Timestamp>,
    pub seconds: f64,
    pub command: String,
}

impl Run {
    /// The pipeline with the user's own files, such as `datax (job.json)`.
    pub(crate) fn format_route(&self) -> String {
        match &self.setup.config_files[..] {
            [] => self.pipeline.name.clone(),
            files => format!("{} ({})", self.pipeline.name, files.join(", ")),
        }
    }

    /// Names what ran, apart from pipeline and seed: `batch-size on mariadb (rows=100)`.
    pub fn case(&self) -> String {
        match assignments(&self.point) {
            point if point.is_empty() => format!("{} on {}", self.scenario, self.source),
            point => format!("{} on {} ({point})", self.scenario, self.source),
        }
    }
}

/// `a=1, b=2`.
pub fn assignments<'a>(settings: impl IntoIterator<Item = (&'a String, &'a String)>) -> String {
    settings
        .into_iter()
        .map(|(key, value)| format!("{key}={value}"))
        .collect::<Vec<_>>()
        .join(", ")
}

/// The first check that found wrong rows, or else the last one.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct CheckResult {
    pub rows: u64,
    pub missing: u64,
    pub extra: u64,
    pub duplicated: u64,
    pub different: u64,
    pub never_held: u64,
    pub lossy: u64,
    pub tolerances: Vec<String>,
    pub not_compared: Vec<String>,
    pub tables: Vec<TableCheck>,
    /// One for each example in `tables` whose key was looked up in Kafka.
    pub blame: Vec<Blame>,
}

/// Which stage made a row wrong.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Blame {
    pub table: String,
    pub key: String,
    /// `None` if what Kafka holds fits a fault of either stage.
    pub stage: Option<String>,
    pub kafka: KafkaEvidence,
}

/// One stage's share of the latency.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Hop {
    pub name: String,
    pub latency_ms: HopLatency,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct HopLatency {
    #[serde(flatten)]
    pub percentiles: Percentiles,
    pub samples: u64,
}

/// From a commit to the first poll that saw it, so never less than the truth.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Latency {
    #[serde(flatten)]
    pub from_commit: Percentiles,
    pub samples: u64,
    pub never_seen: u64,
    /// The median time by which a sample may overstate.
    pub resolution: Option<f64>,
    pub resolution_p99: Option<f64>,
    /// From when the write was due, which includes any wait behind a slow writer.
    pub from_due: Percentiles,
    /// From when the write was due to its commit.
    pub write: Percentiles,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Percentiles {
    pub p50: Option<f64>,
    pub p90: Option<f64>,
    pub p99: Option<f64>,
    pub max: Option<f64>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Throughput {
    pub rows_per_s: Option<f64>,
    pub cpu_seconds_per_million: Option<f64>,
    pub rows: u64,
    pub seconds: f64,
    /// What it was measured over.
    pub of: Option<StageKind>,
    /// The target put off applying the loads, so this is the pipeline's speed alone.
    pub pipeline_only: bool,
    /// A drain lasted less than a few flush intervals, so the phase of the flush timer dominates the figure.
    pub too_short: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StageKind {
    Snapshot,
    Load,
    Drain,
}

impl fmt::Display for StageKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Snapshot => "snapshot",
            Self::Load => "load",
            Self::Drain => "drain",
        })
    }
}

/// What the generator did in all the loads.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Writes {
    pub requested_rows_per_s: Option<f64>,
    pub rows_per_s: Option<f64>,
    #[serde(flatten)]
    pub committed: RowCounts,
    pub rolled_back: u64,
    pub indeterminate: u64,
    pub late_starts: u64,
}

/// The passes of a batch route. Reads are those of the pipeline's account, by the source's own counters.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Passes {
    pub completed: u64,
    pub failed: u64,
    pub killed: u64,
    pub mean_seconds: Option<f64>,
    pub max_seconds: Option<f64>,
    pub source_rows_per_pass: Option<f64>,
    pub source_bytes_per_pass: Option<f64>,
    /// The reads after the snapshot, over the rows that the loads and backlogs changed.
    pub source_rows_per_change: Option<f64>,
    pub source_bytes_per_change: Option<f64>,
    pub incomplete_tables: Vec<IncompleteWindows>,
}

/// The passes during which one table had fewer rows than both before and after.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct IncompleteWindows {
    pub table: String,
    pub passes: u64,
    pub min_rows: u64,
    pub expected_rows: u64,
    pub seconds: Option<f64>,
}

/// The figures of one snapshot, load or drain.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Stage {
    pub name: String,
    pub kind: StageKind,
    pub start_s: f64,
    pub latency_ms: Latency,
    pub throughput: Throughput,
    pub loads_per_s: Option<f64>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct FaultImpact {
    pub name: String,
    pub fired: bool,
    pub start_s: Option<f64>,
    pub end_s: Option<f64>,
    pub peak_lag_ms: Option<f64>,
    /// From the fault's end until lag was back to what it had been before any fault.
    pub catch_up_ms: Option<f64>,
    /// Other faults whose lag cannot be told from this one's. The figures then end where those began, or are null.
    pub overlaps: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct PipelineResult {
    pub name: String,
    pub cpu_seconds: Option<f64>,
    pub peak_rss_mb: Option<f64>,
    pub repairs: Option<u64>,
    pub root_causes: Vec<String>,
}
