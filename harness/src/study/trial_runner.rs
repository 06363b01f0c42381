//! Runs the trials of `capacity` and `tune`, and keeps each one's results.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use cdcbench_reports::history::History;
use cdcbench_reports::output_directory::{self, OutputDirectory};
use cdcbench_reports::result::assignments;
use cdcbench_reports::study::Subject;
use cdcbench_reports::study::trial::{Demand, MissKind, Trial};

use super::{inputs, variant};
use crate::run::{self, RunSpec};

pub(super) struct TrialRunner {
    out: PathBuf,
    last_seed: u64,
    /// Of the files that the runs depend on. A trial is recalled only with the same one.
    input_digest: u64,
    pub subject: Subject,
}

impl TrialRunner {
    pub fn new(out: &Path, first_seed: u64) -> Result<Self> {
        output_directory::clear(out)?;
        let last_seed = first_seed.wrapping_sub(1);
        Ok(Self {
            out: out.to_owned(),
            last_seed,
            input_digest: rand::random(),
            subject: Subject::default(),
        })
    }

    /// Lets [`Self::recall`] find the trials that an earlier command made of `grid` with the same input files.
    pub fn enable_recall(&mut self, grid: &[RunSpec]) {
        match inputs::digest_inputs(grid, &self.out) {
            Ok(digest) => self.input_digest = digest,
            Err(error) => eprintln!("note: this sweep cannot be resumed: {error}"),
        }
    }

    /// One that no earlier trial had.
    pub fn fresh_seed(&mut self) -> u64 {
        self.last_seed = self.last_seed.wrapping_add(1);
        self.last_seed
    }

    /// Runs `spec` on a fresh seed.
    pub async fn trial(&mut self, purpose: &str, spec: &RunSpec, demand: Demand) -> Result<Trial> {
        let spec = RunSpec {
            seed: self.fresh_seed(),
            ..spec.clone()
        };
        self.seeded_trial(purpose, &spec, demand).await
    }

    /// Runs `spec` as it is. An error means that the study cannot go on.
    pub async fn seeded_trial(&mut self, purpose: &str, spec: &RunSpec, demand: Demand) -> Result<Trial> {
        let mut trial = self.attempt(purpose, spec, demand).await?;
        // A mishap of the machine says nothing about the point, so it gets one more try.
        if trial.missed_by(MissKind::Unmeasured) || trial.missed_by(MissKind::Generator) {
            trial = self.attempt(purpose, spec, demand).await?;
        }
        if trial.missed_by(MissKind::Unmeasured) {
            bail!(
                "{} ({})",
                trial.result().text,
                self.out.join(&trial.directory).display()
            );
        }
        Ok(trial)
    }

    /// The trial that an earlier command made of exactly this `spec`, if it was measured.
    pub fn recall(&mut self, purpose: &str, spec: &RunSpec, demand: Demand) -> Option<Trial> {
        let directory_name = format_directory_name(spec, self.input_digest).ok()?;
        let history = output_directory::read_first_run(&self.out.join(&directory_name)).ok()??;
        let trial = Trial::assess(purpose, &directory_name, &history, demand);
        (history.harness_errors.is_empty() && !trial.missed_by(MissKind::Unmeasured)).then(|| {
            self.note(&history, &trial, " (from the interrupted sweep)");
            trial
        })
    }

    async fn attempt(&mut self, purpose: &str, spec: &RunSpec, demand: Demand) -> Result<Trial> {
        let directory_name = format_directory_name(spec, self.input_digest)?;
        let path = self.out.join(&directory_name);
        let mut spec = variant::in_random_phase(spec)?;
        // The objective stands in for the scenario's own.
        spec.scenario_mut().expect.latency_p99 = None;
        spec.logs = Some(path.join("logs"));
        let mut setup = run::build_setup(&spec);
        // No `run` command makes this variant of the scenario.
        setup.command.clear();
        let mut directory = OutputDirectory::create(&path)?;
        let history = run::record_run(&spec, setup, directory.open_log()?).await?;
        ensure!(!spec.interrupt.is_cancelled(), "interrupted");
        directory.add_run(&history);
        directory.finish()?;
        let trial = Trial::assess(purpose, &directory_name, &history, demand);
        self.note(&history, &trial, "");
        Ok(trial)
    }

    fn note(&mut self, history: &History, trial: &Trial, remark: &str) {
        self.subject.include(&history.setup);
        let rate = trial.rate.map(|rate| format!("{rate:.0} rows/s")).unwrap_or_default();
        let mut about = vec![trial.purpose.clone(), assignments(&history.setup.point), rate];
        about.retain(|part| !part.is_empty());
        eprintln!("{}: {}{remark}", about.join(", "), trial.result().text);
    }
}

/// Named for everything that decides what the run measures, so that a run is recalled only for the same question.
fn format_directory_name(spec: &RunSpec, input_digest: u64) -> Result<String> {
    let prepared = spec.prepare()?;
    let document = prepared.describe_pipeline();
    let question = (
        &prepared.scenario,
        document,
        spec.engine,
        &spec.arguments,
        &spec.point,
        input_digest,
    );
    let hash = xxhash_rust::xxh3::xxh3_64(format!("{question:?}").as_bytes());
    Ok(format!("runs/{}-{hash:016x}", spec.seed))
}
