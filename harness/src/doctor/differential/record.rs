//! The file that one comparison writes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use cdcbench_reports::history::Target;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::answer::Answer;
use super::statement::StatementKind;
use crate::input::BadInput;

const FORMAT: u32 = 1;

/// One statement with both answers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Comparison {
    pub kind: StatementKind,
    /// The earlier statements of its sequence that had an effect.
    pub setup: Vec<String>,
    pub statement: String,
    pub doris_sim: Answer,
    pub target: Answer,
}

impl Comparison {
    /// Equal in two files if they sent the same statements and doris-sim gave the same answer.
    pub fn compute_digest(&self) -> String {
        let result = Some(&self.doris_sim).filter(|answer| answer.is_accepted());
        let content = serde_json::json!([self.setup, self.statement, result]);
        format!("{:016x}", xxh3_64(content.to_string().as_bytes()))
    }

    pub fn is_accepted_only_by_doris_sim(&self) -> bool {
        self.doris_sim.is_accepted() && !self.target.is_accepted()
    }
}

/// A statement that both reject, with the target's message.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rejection {
    pub statement: String,
    pub message: String,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    format: u32,
    pub cdcbench_version: String,
    pub target: Target,
    pub target_version: String,
    pub seed: u64,
    pub requested_count: usize,
    pub compared_counts: BTreeMap<StatementKind, usize>,
    pub differences: Vec<Comparison>,
    pub shared_rejections: Vec<Rejection>,
    /// The digests of the comparisons in which both answers agree.
    pub agreements: BTreeSet<String>,
}

impl Record {
    pub fn new(target: Target, target_version: String, seed: u64, requested_count: usize) -> Self {
        Self {
            format: FORMAT,
            cdcbench_version: env!("CARGO_PKG_VERSION").to_owned(),
            target,
            target_version,
            seed,
            requested_count,
            compared_counts: BTreeMap::new(),
            differences: Vec::new(),
            shared_rejections: Vec::new(),
            agreements: BTreeSet::new(),
        }
    }

    pub fn read(path: &Path) -> Result<Self, BadInput> {
        let name = path.display();
        let text = std::fs::read_to_string(path).map_err(|error| BadInput(format!("cannot read {name}: {error}")))?;
        let record: Self = serde_json::from_str(&text)
            .map_err(|error| BadInput(format!("{name} is not a file of `doctor --statements`: {error}")))?;
        if record.format != FORMAT {
            return Err(BadInput(format!(
                "{name} has format {}, and this cdcbench reads {FORMAT}",
                record.format
            )));
        }
        Ok(record)
    }

    pub fn add(&mut self, comparison: Comparison) {
        *self.compared_counts.entry(comparison.kind).or_default() += 1;
        if !comparison.doris_sim.agrees_with(&comparison.target) {
            return self.differences.push(comparison);
        }
        self.agreements.insert(comparison.compute_digest());
        if let Answer::Rejected { message } = comparison.target {
            self.shared_rejections.push(Rejection {
                statement: comparison.statement,
                message,
            });
        }
    }

    pub fn count_compared(&self) -> usize {
        self.compared_counts.values().sum()
    }

    pub fn is_complete(&self) -> bool {
        self.count_compared() >= self.requested_count
    }
}
