//! Which part set the limit, from how busy each was in a trial that missed.

use crate::history::Target;
use crate::judge::SATURATED;
use crate::page::units::number;
use crate::study::trial::{MissKind, Trial};
use serde::{Deserialize, Serialize};

/// Less than [`SATURATED`], because even a pipeline that waits only for the target spends some time between one load and the next.
const OCCUPIED: f64 = 0.7;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Generator,
    SourceLogReader,
    Pipeline,
    /// Doris, or the link to it.
    Target,
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Limit {
    pub part: Part,
    pub why: String,
}

impl Part {
    pub(super) fn name(self, target: Target) -> String {
        match self {
            Self::Generator => "the generator".to_owned(),
            Self::SourceLogReader => "the source's log reader".to_owned(),
            Self::Pipeline => "the pipeline".to_owned(),
            Self::Target => format!("{target}, or the link to it"),
            Self::Unknown => "unknown".to_owned(),
        }
    }
}

impl Limit {
    /// `None` if `trial` held.
    pub(super) fn of(trial: &Trial) -> Option<Self> {
        let miss = trial.miss.as_ref()?;
        let (part, why) = match miss.kind {
            MissKind::Generator => (Part::Generator, miss.text.clone()),
            MissKind::Compaction => (Part::Target, miss.text.clone()),
            MissKind::Wrong | MissKind::Failed => (Part::Pipeline, miss.text.clone()),
            MissKind::Unmeasured => (Part::Unknown, miss.text.clone()),
            MissKind::Backlog | MissKind::Latency => {
                let (part, busy) = busiest(trial);
                (part, format!("{}, while {busy}", miss.text))
            }
        };
        Some(Self { part, why })
    }
}

fn busiest(trial: &Trial) -> (Part, String) {
    let evidence = &trial.evidence;
    let pipeline = evidence
        .pipeline_cores
        .filter(|cores| *cores >= SATURATED * evidence.parallelism);
    let source = evidence.source_cores.filter(|cores| *cores >= SATURATED);
    match (pipeline, evidence.target_busy, source) {
        (Some(cores), ..) => (
            Part::Pipeline,
            format!(
                "the pipeline used {} cores at a parallelism of {}",
                number(cores),
                evidence.parallelism
            ),
        ),
        (_, None, _) => (
            Part::Unknown,
            "the target's loads in flight were not sampled".to_owned(),
        ),
        (_, Some(busy), _) if busy >= OCCUPIED => (
            Part::Target,
            format!("a load was in flight {:.0}% of the time", busy * 100.0),
        ),
        (_, _, Some(cores)) => (
            Part::SourceLogReader,
            format!(
                "pipeline and target both waited, and the source used {} cores",
                number(cores)
            ),
        ),
        (_, Some(busy), None) => (
            Part::Pipeline,
            format!(
                "the target waited for loads {:.0}% of the time and the source was not seen to be busy",
                (1.0 - busy) * 100.0
            ),
        ),
    }
}
