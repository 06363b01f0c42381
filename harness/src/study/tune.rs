//! The runs of `tune`.

use std::path::Path;

use anyhow::Result;
use cdcbench_reports::study::trial::Demand;
use cdcbench_reports::study::tune::{self, Point, Tune};
use cdcbench_reports::study::{Findings, Study};

use super::edit::{apply_settings, plan_edit};
use super::trial_runner::TrialRunner;
use super::{Objective, variant};
use crate::input::{BadInput, Span};
use crate::run::RunSpec;

#[derive(Clone, Copy, Debug)]
pub struct Method<'a> {
    pub objective: Objective,
    pub repeats: u32,
    /// The user's pipeline file.
    pub file: Option<&'a Path>,
    pub write: bool,
}

/// A trial that a point must hold before it is recommended.
type Confirmation = (&'static str, RunSpec, Demand);

/// `grid` differ in their `point`.
pub async fn study(grid: Vec<RunSpec>, method: Method<'_>, out: &Path) -> Result<Study> {
    let point = |spec: &RunSpec| Point {
        settings: spec.point.iter().cloned().collect(),
        ..Point::default()
    };
    let mut points: Vec<_> = grid.iter().map(point).collect();
    for (spec, point) in grid.iter().zip(&points) {
        method.confirmations(spec)?;
        method
            .file
            .map(|file| plan_edit(file, &spec.pipeline, &point.settings))
            .transpose()?;
    }
    let finished = |study: Study| matches!(study.findings, Findings::Tune(Tune { cut_short: None, .. }));
    let resume = !Study::load(out).is_ok_and(finished);
    let mut runner = TrialRunner::new(out, grid.first().map_or(0, |spec| spec.seed))?;
    runner.enable_recall(&grid);

    let measured = async {
        method.sweep(&mut runner, &grid, &mut points, resume).await?;
        method.confirm(&mut runner, &grid, &mut points).await
    };
    let describe_error = |error| format!("{error:#}. The same command with `--out {}` resumes it", out.display());
    let cut_short = measured.await.err().map(describe_error);
    let mut tune = Tune::conclude(method.objective.p99, points, cut_short);
    if let (Some(file), Some(settings)) = (method.file, &tune.recommended) {
        let edit = apply_settings(
            file,
            &grid[0].pipeline,
            settings,
            runner.subject.environment.target,
            method.write,
        );
        tune.edit = edit.inspect_err(|error| eprintln!("error: {error:#}")).ok();
    }
    Ok(Study::new(runner.subject, Findings::Tune(tune)))
}

impl Method<'_> {
    /// Every point has the same seeds. Rounds alternate in direction, so that drift favours none.
    async fn sweep(
        &self,
        runner: &mut TrialRunner,
        grid: &[RunSpec],
        points: &mut [Point],
        resume: bool,
    ) -> Result<()> {
        let mut order: Vec<_> = grid.iter().zip(points).collect();
        for repeat in 0..self.repeats {
            let seed = runner.fresh_seed();
            for (spec, point) in &mut order {
                let spec = RunSpec {
                    seed,
                    repeat,
                    ..(*spec).clone()
                };
                let demand = Demand::Hold(self.objective.pace(&spec)?);
                point
                    .sweep
                    .push(match resume.then(|| runner.recall("sweep", &spec, demand)).flatten() {
                        Some(trial) => trial,
                        None => runner.seeded_trial("sweep", &spec, demand).await?,
                    });
            }
            order.reverse();
        }
        Ok(())
    }

    async fn confirm(&self, runner: &mut TrialRunner, grid: &[RunSpec], points: &mut [Point]) -> Result<()> {
        'favourites: while let Some(index) = tune::favourite(points) {
            for (purpose, spec, demand) in self.confirmations(&grid[index])? {
                let trial = runner.trial(purpose, &spec, demand).await?;
                let held = trial.held();
                points[index].confirmation.push(trial);
                if !held {
                    continue 'favourites;
                }
            }
            points[index].confirmed = true;
            break;
        }
        Ok(())
    }

    fn confirmations(&self, spec: &RunSpec) -> Result<[Confirmation; 4]> {
        let pace = self.objective.pace(spec)?;
        let fresh_seed = || ("fresh seed", spec.clone(), Demand::Hold(pace));
        let soak = ("soak", variant::soak(spec, self.objective)?, Demand::Endure(pace));
        Ok([
            fresh_seed(),
            fresh_seed(),
            ("faults", under_faults(spec)?, Demand::Survive),
            soak,
        ])
    }
}

/// With as many of the faults as this environment and pipeline can undergo.
fn under_faults(spec: &RunSpec) -> Result<RunSpec> {
    let length = variant::main_load(&spec.prepare()?.scenario)?.1.length.0;
    let mut plain = variant::main_load_for(spec, length)?;
    // Given at the scenario's own length, since `load.for` moves each fault with the load.
    let written = variant::main_load(&plain.scenario)?.1.length.0;
    plain.scenario_mut().expect.repairs = None;
    let reset = format!("{{at: {}, reset: source}}", Span(written / 4));
    let kill = format!(
        "{{at: {}, kill: pipeline, restart_after: {}}}",
        Span(written / 2),
        Span(written / 10)
    );
    match variant::with_fault(plain.clone(), &reset) {
        Ok(with_reset) => Ok(variant::with_fault(with_reset.clone(), &kill).unwrap_or(with_reset)),
        Err(_) => variant::with_fault(plain, &kill)
            .map_err(|error| BadInput(format!("no setting could be confirmed under faults: {error:#}")).into()),
    }
}
