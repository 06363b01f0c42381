//! Decisions drawn from many runs: `gate`, `capacity` and `tune`. The harness makes the runs, and nothing here does I/O
//! but saving and loading the answer.

pub mod capacity;
pub mod gate;
mod trend;
pub mod trial;
pub mod tune;

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::history::{Environment, Setup};
use crate::output_directory::{self, Error};
use crate::page::{Block, Page};
use crate::{FORMAT, Run, Verdict, view};

/// The contents of a study's `result.json`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Study {
    pub format: u32,
    pub verdict: Verdict,
    /// The decision, in a sentence.
    pub answer: String,
    #[serde(flatten)]
    pub subject: Subject,
    #[serde(flatten)]
    pub findings: Findings,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Findings {
    Gate(gate::Gate),
    Capacity(capacity::Capacity),
    Tune(tune::Tune),
}

/// What was studied, and on which target.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Subject {
    pub scenarios: Vec<String>,
    pub sources: Vec<String>,
    pub pipelines: Vec<String>,
    pub environment: Environment,
}

impl Subject {
    pub fn from_runs<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Self {
        let mut subject = Self::default();
        runs.into_iter().for_each(|run| subject.include(&run.setup));
        subject
    }

    pub fn include(&mut self, setup: &Setup) {
        let lists = [&mut self.scenarios, &mut self.sources, &mut self.pipelines];
        for (list, name) in lists.into_iter().zip([&setup.scenario, &setup.source, &setup.pipeline]) {
            if !list.contains(name) {
                list.push(name.clone());
            }
        }
        if self.environment.target == crate::history::Target::Unknown {
            self.environment = setup.environment.clone();
        }
    }
}

impl Study {
    pub fn new(subject: Subject, findings: Findings) -> Self {
        let (verdict, answer) = match &findings {
            Findings::Gate(gate) => (gate.verdict(), gate.answer()),
            Findings::Capacity(capacity) => capacity.decision(),
            Findings::Tune(tune) => tune.decision(),
        };
        Self {
            format: FORMAT,
            verdict,
            answer,
            subject,
            findings,
        }
    }

    pub fn page(&self) -> Page {
        let Subject {
            scenarios,
            sources,
            pipelines,
            environment,
        } = &self.subject;
        let (command, mut blocks) = match &self.findings {
            Findings::Gate(gate) => ("gate", gate.blocks()),
            Findings::Capacity(capacity) => ("capacity", capacity.blocks(environment.target)),
            Findings::Tune(tune) => ("tune", tune.blocks()),
        };
        blocks.push(Block::Note(format!(
            "Environment {}; harness on {}.",
            environment.name, environment.hardware
        )));
        blocks.extend(view::stand_in_note(environment.target));
        let [scenarios, sources, pipelines] = [scenarios, sources, pipelines].map(|names| names.join(" and "));
        let subject = format!(
            "{command} of {scenarios} on {sources}, {pipelines} into {}",
            environment.target
        );
        Page {
            subject,
            verdict: self.verdict,
            answer: self.answer.clone(),
            blocks,
        }
    }

    /// Writes JSON, HTML and Markdown, and for a gate JUnit XML.
    pub fn save(&self, dir: &Path) -> Result<(), Error> {
        if let Findings::Gate(gate) = &self.findings {
            output_directory::write(dir, output_directory::JUNIT, &gate.junit())?;
        }
        output_directory::publish(dir, self, &self.page())
    }

    pub fn load(dir: &Path) -> Result<Self, Error> {
        let path = dir.join(output_directory::RESULT);
        let json = fs::read_to_string(&path).map_err(|source| Error::Read {
            path: path.clone(),
            source,
        })?;
        crate::header::check_format(&path, &json)?;
        serde_json::from_str(&json).map_err(|source| Error::Damaged {
            path,
            line: source.line(),
            source,
        })
    }
}
