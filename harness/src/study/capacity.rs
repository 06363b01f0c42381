//! The runs of `capacity`.

use std::num::NonZeroU32;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use cdcbench_reports::study::capacity::{Capacity, Goal, NotDegraded, Search, Trials};
use cdcbench_reports::study::trial::Demand;
use cdcbench_reports::study::{Findings, Study};

use super::trial_runner::TrialRunner;
use super::{Objective, variant};
use crate::run::RunSpec;

/// Shares of the searched rate to soak at, until one holds.
const SOAK_SHARES: [f64; 4] = [1.0, 0.85, 0.72, 0.61];

/// Doris's own default.
const REPLICAS: NonZeroU32 = NonZeroU32::new(3).unwrap();

#[derive(Clone, Copy, Debug)]
pub struct Method {
    pub objective: Objective,
    /// Rows a second.
    pub peak: Option<u64>,
    pub outage: Duration,
    pub trial: Duration,
    /// The share of the rate to which each search is narrowed.
    pub precision: f64,
    pub rounds: u32,
}

/// `shapes` differ in their `point`.
pub async fn study(shapes: Vec<RunSpec>, method: Method, out: &Path) -> Result<Study> {
    let mut shapes = shapes.into_iter().map(Shape::new).collect::<Result<Vec<_>>>()?;
    shapes.sort_by_key(|shape| shape.size);
    let mut runner = TrialRunner::new(out, shapes.first().map_or(0, |shape| shape.spec.seed))?;
    let cut_short = method
        .measure(&mut runner, &mut shapes)
        .await
        .err()
        .map(|error| format!("{error:#}"));
    let goal = Goal {
        p99: method.objective.p99,
        peak: method.peak,
        outage: method.outage,
    };
    let capacity = Capacity::conclude(goal, shapes.into_iter().map(|shape| shape.trials).collect(), cut_short);
    Ok(Study::new(runner.subject, Findings::Capacity(capacity)))
}

struct Shape {
    spec: RunSpec,
    /// BEs, then FEs.
    size: [Option<NonZeroU32>; 2],
    scenario_rate: u64,
    trials: Trials,
}

impl Shape {
    fn new(mut spec: RunSpec) -> Result<Self> {
        let scenario = spec.prepare()?.scenario;
        let cluster = &scenario.cluster;
        spec.scenario_mut().cluster.replicas = cluster
            .replicas
            .or(cluster.backends.map(|backends| backends.min(REPLICAS)));
        Ok(Self {
            size: [cluster.backends, cluster.frontends],
            scenario_rate: variant::main_load(&scenario)?.1.rate.0.ceil() as u64,
            trials: Trials {
                settings: spec.point.iter().cloned().collect(),
                ..Trials::default()
            },
            spec,
        })
    }
}

impl Method {
    async fn measure(&self, runner: &mut TrialRunner, shapes: &mut [Shape]) -> Result<()> {
        // Round by round, so that a machine that drifts does not favour one shape.
        for _ in 0..self.rounds {
            for shape in shapes.iter_mut() {
                self.search(runner, shape).await?;
            }
        }
        for shape in shapes.iter_mut() {
            self.soak(runner, shape).await?;
        }
        let Some(peak) = self.peak else { return Ok(()) };
        for shape in shapes.iter_mut().filter(|shape| shape.trials.carries(self.peak)) {
            self.lose_a_backend(runner, shape, peak).await?;
            if shape.trials.survives_a_lost_backend() {
                break;
            }
        }
        Ok(())
    }

    async fn search(
        &self,
        runner: &mut TrialRunner,
        Shape {
            spec,
            scenario_rate,
            trials,
            ..
        }: &mut Shape,
    ) -> Result<()> {
        let mut search = match trials.rounds.last().map(|round| round.held) {
            None => Search::from_guess(self.peak.unwrap_or(*scenario_rate), self.precision),
            Some(Some(held)) => Search::from_answer(held, self.precision),
            Some(None) => return Ok(()),
        };
        while let Some(rate) = search.next_rate().filter(|_| trials.wrong().is_none()) {
            let spec = variant::at_rate(variant::main_load_for(spec, self.trial)?, rate);
            let trial = runner
                .trial("search", &spec, Demand::Hold(self.objective.pace(&spec)?))
                .await?;
            search.record(rate, trial.held());
            trials.search.push(trial);
        }
        trials.rounds.push(search.bracket());
        Ok(())
    }

    async fn soak(&self, runner: &mut TrialRunner, Shape { spec, trials, .. }: &mut Shape) -> Result<()> {
        let Some(searched) = trials.searched_rate() else {
            return Ok(());
        };
        for share in SOAK_SHARES {
            if trials.wrong().is_none() && trials.confirmed_rate().is_none() {
                let spec = variant::at_rate(
                    variant::soak(spec, self.objective)?,
                    (searched as f64 * share).ceil() as u64,
                );
                trials.soaks.push(
                    runner
                        .trial("soak", &spec, Demand::Endure(self.objective.pace(&spec)?))
                        .await?,
                );
            }
        }
        Ok(())
    }

    async fn lose_a_backend(
        &self,
        runner: &mut TrialRunner,
        Shape { spec, trials, .. }: &mut Shape,
        peak: u64,
    ) -> Result<()> {
        let backends = trials.soaks.iter().find_map(|soak| soak.evidence.backends).unwrap_or(1);
        let at_peak = variant::at_rate(variant::soak(spec, self.objective)?, peak);
        match variant::with_fault(at_peak, &format!("kill: be{backends}")) {
            _ if backends == 1 => trials.not_degraded = Some(NotDegraded::OneBackend),
            Err(refusal) => trials.not_degraded = Some(NotDegraded::Refused(format!("{refusal:#}"))),
            Ok(spec) => {
                let demand = Demand::Endure(self.objective.pace(&spec)?);
                trials.degraded = Some(runner.trial("soak with one BE down", &spec, demand).await?);
            }
        }
        Ok(())
    }
}
