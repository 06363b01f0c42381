//! Variants of the user's scenario: one steady load, a soak, added faults.

use std::time::Duration;

use anyhow::Result;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::Objective;
use crate::input::{self, BadInput, Span};
use crate::run::RunSpec;
use crate::scenario::{Action, Load, Scenario, Step};

/// Flink CDC's default flush interval.
const USUAL_CYCLE: Duration = Duration::from_secs(10);

/// The step of the scenario's longest load, and that load.
pub fn main_load(scenario: &Scenario) -> Result<(usize, &Load), BadInput> {
    let loads = scenario
        .steps
        .iter()
        .enumerate()
        .filter_map(|(index, step)| match &step.action {
            Action::Load(load) => Some((index, load)),
            _ => None,
        });
    let none = || {
        BadInput(format!(
            "{}: this needs a scenario with a `load` step",
            scenario.reference
        ))
    };
    loads.max_by_key(|(_, load)| load.length).ok_or_else(none)
}

/// Only the main load, with its faults, after any warm-up. A ramp becomes its higher end.
pub fn main_load_for(spec: &RunSpec, length: Duration) -> Result<RunSpec, BadInput> {
    let mut spec = spec.clone();
    let (main, _) = main_load(&spec.scenario)?;
    let is_warm_up = |step: &&Step| matches!(&step.action, Action::Backlog(backlog) if backlog.warm_up);
    let steps = &spec.scenario.steps;
    spec.scenario_mut().steps = steps[..main]
        .iter()
        .filter(is_warm_up)
        .chain([&steps[main]])
        .cloned()
        .collect();
    spec.scenario_mut().wait_for_snapshot = None;
    for load in spec.scenario_mut().loads_mut() {
        load.rate.0 = load.rate.0.max(load.to.take().map_or(0.0, |to| to.0));
    }
    spec.settings.push(("load.for".to_owned(), Span(length).to_string()));
    Ok(spec)
}

/// Every load at this even rate.
pub fn at_rate(mut spec: RunSpec, rows_per_s: u64) -> RunSpec {
    spec.scenario_mut().loads_mut().for_each(|load| load.burst = None);
    spec.settings.push(("load.rate".to_owned(), rows_per_s.to_string()));
    spec
}

pub fn soak(spec: &RunSpec, objective: Objective) -> Result<RunSpec, BadInput> {
    let mut spec = main_load_for(spec, objective.soak)?;
    let scenario = spec.scenario_mut();
    let copies = u64::from(scenario.shards.map_or(1, Into::into));
    let tables = copies
        * scenario
            .tables
            .iter()
            .map(|table| u64::from(table.count()))
            .sum::<u64>();
    let share = objective.preload.div_ceil(tables.max(1));
    scenario
        .tables
        .iter_mut()
        .for_each(|table| table.rows = table.rows.max(share));
    Ok(spec)
}

/// With `fault`, as a scenario would write it, in the main load. The error says why it cannot be made.
pub fn with_fault(mut spec: RunSpec, fault: &str) -> Result<RunSpec> {
    let (main, _) = main_load(&spec.scenario)?;
    spec.scenario_mut().steps[main]
        .during
        .push(input::parse_yaml(fault, "the added fault")?);
    spec.prepare()?;
    Ok(spec)
}

/// The main load starts after a wait drawn from the seed, and so meets the pipeline's timers anywhere in their cycle.
pub fn in_random_phase(spec: &RunSpec) -> Result<RunSpec> {
    let prepared = spec.prepare()?;
    let longest = prepared
        .example
        .contract
        .timer_period
        .unwrap_or(USUAL_CYCLE)
        .min(main_load(&prepared.scenario)?.1.length.0);
    let wait = Span(longest.mul_f64(ChaCha8Rng::seed_from_u64(spec.seed).random()));
    let mut spec = spec.clone();
    let (main, _) = main_load(&spec.scenario)?;
    spec.scenario_mut().steps.insert(
        main,
        Step {
            action: Action::Wait(wait),
            during: Vec::new(),
        },
    );
    Ok(spec)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Engine;

    const SCENARIO: &str = "
tables: [{name: t, preset: narrow, rows: 10, count: 4}]
set: {sink.buffer-flush.interval: 4s}
steps:
  - load: {rate: 50, for: 1s}
  - load: {rate: 100, to: 900, for: 20s}
    during: [{bandwidth: doris, limit: 1MB}]
  - backlog: {rows: 1000}
";

    fn spec() -> RunSpec {
        let scenario = Scenario::parse(SCENARIO, "test.yaml".as_ref(), &input::read_text).unwrap();
        RunSpec::new(scenario, Engine::Mariadb, "cdcbench".into())
    }

    #[test]
    fn a_soak_is_the_longest_load_at_its_top_rate_with_its_faults_on_preloaded_tables() {
        let objective = Objective {
            p99: Duration::ZERO,
            soak: Duration::from_secs(600),
            preload: 1000,
        };
        let scenario = soak(&spec(), objective).unwrap().prepare().unwrap().scenario;
        let (_, load) = main_load(&scenario).unwrap();

        assert_eq!(
            (scenario.steps.len(), scenario.faults().count(), scenario.tables[0].rows),
            (1, 1, 250)
        );
        assert_eq!((load.rate.0, load.to, load.length.0), (900.0, None, objective.soak));
    }

    #[test]
    fn seeds_spread_the_start_over_the_whole_flush_cycle() {
        let second = |seed| match in_random_phase(&RunSpec { seed, ..spec() }).unwrap().scenario.steps[1].action {
            Action::Wait(wait) => wait.0.as_secs(),
            _ => panic!("no wait before the main load"),
        };
        assert_eq!(
            (0..30).map(second).collect::<std::collections::BTreeSet<_>>(),
            [0, 1, 2, 3].into()
        );
    }
}
