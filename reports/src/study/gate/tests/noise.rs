//! Seeded simulations of live gates, which add pairs of runs until the gate is no longer open.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::{Distribution, LogNormal};

use super::{Looks, Run, Verdict, gate, policy, runs};

const GATE_COUNT: usize = 200;
const LOAD_SECONDS: f64 = 10.0;

/// How one side's runs vary.
#[derive(Clone, Copy)]
struct Model {
    /// The relative standard deviation of every figure.
    noise: f64,
    flush_seconds: f64,
    /// Multiplies the median latency.
    slowdown: f64,
    /// The share of runs in which a stall doubles p99.
    stall_probability: f64,
    /// The share of runs whose throughput is a third, as when a drain waits for one more flush.
    slow_mode_probability: f64,
}

const QUIET: Model = Model {
    noise: 0.02,
    flush_seconds: 1.0,
    slowdown: 1.0,
    stall_probability: 0.0,
    slow_mode_probability: 0.0,
};

impl Model {
    fn draw_run(self, template: &Run, random: &mut ChaCha8Rng) -> Run {
        let noise = LogNormal::new(0.0, self.noise).unwrap();
        let flush_ms = self.flush_seconds * 1000.0;
        let stall_factor = if random.random_bool(self.stall_probability) {
            2.0
        } else {
            1.0
        };
        let mode_factor = if random.random_bool(self.slow_mode_probability) {
            3.0
        } else {
            1.0
        };
        // Both are whole counts, rounded up or down by the phase of a timer.
        let load_count = (LOAD_SECONDS / self.flush_seconds * noise.sample(random) + random.random::<f64>()).floor();
        let cpu_ticks = (12.0 * noise.sample(random) + random.random::<f64>()).floor();

        let mut run = template.clone();
        run.latency_ms.from_commit.p50 = Some(flush_ms / 2.0 * self.slowdown * noise.sample(random));
        run.latency_ms.from_commit.p99 = Some(flush_ms * stall_factor * noise.sample(random));
        run.throughput.rows_per_s = Some(1000.0 / mode_factor * noise.sample(random));
        run.throughput.seconds = LOAD_SECONDS;
        run.loads_per_s = Some(load_count / LOAD_SECONDS);
        run.throughput.cpu_seconds_per_million = Some(cpu_ticks * 0.01 * 1e6 / run.throughput.rows as f64);
        run.pipeline.peak_rss_mb = Some(40.0 * noise.sample(random));
        run
    }
}

#[derive(Debug, Default)]
struct Outcomes {
    pass_count: usize,
    fail_count: usize,
    /// Of all gates together.
    pair_count: usize,
}

fn simulate_gates(baseline: Model, candidate: Model) -> Outcomes {
    let template = runs(1, |_| ()).remove(0);
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut outcomes = Outcomes::default();
    for _ in 0..GATE_COUNT {
        let mut baseline_runs = Vec::new();
        let mut candidate_runs = Vec::new();
        let verdict = loop {
            baseline_runs.push(baseline.draw_run(&template, &mut random));
            candidate_runs.push(candidate.draw_run(&template, &mut random));
            let gate = gate(&baseline_runs, &candidate_runs, &policy(Looks::Repeatedly)).unwrap();
            if !gate.is_open(baseline_runs.len()) {
                break gate.verdict();
            }
        };
        outcomes.pass_count += usize::from(verdict == Verdict::Pass);
        outcomes.fail_count += usize::from(verdict == Verdict::Fail);
        outcomes.pair_count += baseline_runs.len();
    }
    outcomes
}

#[test]
fn a_pipeline_against_itself_passes() {
    let models = [
        QUIET,
        Model { noise: 0.08, ..QUIET },
        Model {
            flush_seconds: 4.0,
            ..QUIET
        },
        Model {
            stall_probability: 0.1,
            ..QUIET
        },
    ];
    for model in models {
        let outcomes = simulate_gates(model, model);
        assert!(outcomes.pass_count >= 190 && outcomes.fail_count <= 2, "{outcomes:?}");
    }
}

#[test]
fn a_quiet_pipeline_needs_few_pairs() {
    assert!(simulate_gates(QUIET, QUIET).pair_count <= 8 * GATE_COUNT);
}

#[test]
fn great_noise_or_two_modes_do_not_fail_a_pipeline_against_itself() {
    for model in [
        Model { noise: 0.5, ..QUIET },
        Model {
            slow_mode_probability: 0.5,
            ..QUIET
        },
    ] {
        let outcomes = simulate_gates(model, model);
        assert!(outcomes.fail_count <= 5, "{outcomes:?}");
    }
}

#[test]
fn a_flush_interval_of_three_seconds_for_one_always_fails() {
    for baseline in [
        QUIET,
        Model {
            noise: 0.15,
            stall_probability: 0.1,
            ..QUIET
        },
    ] {
        assert_eq!(
            simulate_gates(
                baseline,
                Model {
                    flush_seconds: 3.0,
                    ..baseline
                }
            )
            .fail_count,
            GATE_COUNT
        );
    }
}

#[test]
fn twice_the_loads_fail_although_the_count_is_small() {
    let baseline = Model {
        flush_seconds: 4.0,
        ..QUIET
    };
    let outcomes = simulate_gates(
        baseline,
        Model {
            flush_seconds: 2.0,
            ..QUIET
        },
    );

    assert_eq!(outcomes.fail_count, GATE_COUNT, "{outcomes:?}");
}

#[test]
fn a_slowdown_of_a_quarter_fails() {
    for noise in [0.02, 0.08, 0.15] {
        let baseline = Model { noise, ..QUIET };
        let outcomes = simulate_gates(
            baseline,
            Model {
                slowdown: 1.25,
                ..baseline
            },
        );
        assert!(
            outcomes.pass_count == 0 && outcomes.fail_count >= 190,
            "noise {noise}: {outcomes:?}"
        );
    }
}

#[test]
fn a_slowdown_of_just_the_minimum_effect_seldom_passes() {
    let baseline = Model { noise: 0.05, ..QUIET };

    assert!(
        simulate_gates(
            baseline,
            Model {
                slowdown: 1.1,
                ..baseline
            }
        )
        .pass_count
            <= 10
    );
}
