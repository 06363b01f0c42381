//! Seeded sequences of DDL, DML and `kill -9`, after which Doris must equal the source.
//!
//! ```sh
//! CDCBENCH_TEST_SEEDS=0..300 cargo test --workspace --test it random_ddl -- --nocapture --test-threads 1
//! ```
//!
//! A seed determines the steps but not their timing, so a failure may need several runs to recur.

mod generator;
mod runner;
mod sequence;
mod snapshot;

use std::num::NonZeroUsize;
use std::ops::Range;

use cdcbench::engine::Engine;
use futures_util::{StreamExt, stream};

use crate::support::{SourceKind, Up};

/// One seed, such as `17`, or a range without its end, such as `0..300`.
const SEEDS_VARIABLE: &str = "CDCBENCH_TEST_SEEDS";
const DEFAULT_SEEDS: Range<u64> = 0..4;
/// The number of seeds that run at a time on each source.
const CONCURRENCY_VARIABLE: &str = "CDCBENCH_TEST_CONCURRENCY";
const DEFAULT_CONCURRENCY: usize = 8;

fn read_seeds() -> Range<u64> {
    let Ok(text) = std::env::var(SEEDS_VARIABLE) else {
        return DEFAULT_SEEDS;
    };
    parse_seeds(&text).unwrap_or_else(|| panic!("{SEEDS_VARIABLE} is {text:?}, not a seed or a range such as 0..300"))
}

fn parse_seeds(text: &str) -> Option<Range<u64>> {
    let seeds = match text.split_once("..") {
        Some((start, end)) => start.parse().ok()?..end.parse().ok()?,
        None => {
            let seed: u64 = text.parse().ok()?;
            seed..seed.checked_add(1)?
        }
    };
    (!seeds.is_empty()).then_some(seeds)
}

fn read_concurrency() -> usize {
    let Ok(text) = std::env::var(CONCURRENCY_VARIABLE) else {
        return DEFAULT_CONCURRENCY;
    };
    let concurrency = text.parse().map(NonZeroUsize::get);
    concurrency.unwrap_or_else(|_| panic!("{CONCURRENCY_VARIABLE} is {text:?}, not a positive integer"))
}

/// The PostgreSQL release changes every two seeds, so that each release gets both flush intervals.
fn select_source(engine: Engine, seed: u64) -> SourceKind {
    match engine {
        Engine::Mariadb => SourceKind::Mariadb,
        Engine::Mysql => SourceKind::Mysql,
        Engine::Postgres if seed % 4 < 2 => SourceKind::Postgres,
        Engine::Postgres => SourceKind::Postgres18,
    }
}

/// Returns `seed` if its sequence fails.
async fn run_seed(engine: Engine, seed: u64, http_client: &reqwest::Client) -> Option<u64> {
    let kind = select_source(engine, seed);
    let steps = generator::generate_sequence(engine, seed);
    let error = runner::run_sequence(kind, &format!("random_ddl_{seed}"), &steps, http_client)
        .await
        .err()?;
    eprintln!("{kind:?} failed with {SEEDS_VARIABLE}={seed}: {error:#}");
    Some(seed)
}

async fn run_seeds(engine: Engine) {
    let seeds = read_seeds();
    let seed_count = seeds.end - seeds.start;
    // Starting a server blocks this thread, which would use up the timeouts of running seeds.
    for seed in seeds.clone() {
        Up::get_shared(select_source(engine, seed));
    }
    let http_client = cdcbench::engine::http_client().unwrap();

    let runs = stream::iter(seeds).map(|seed| run_seed(engine, seed, &http_client));
    let outcomes: Vec<_> = runs.buffer_unordered(read_concurrency()).collect().await;

    let mut failed_seeds: Vec<_> = outcomes.into_iter().flatten().collect();
    failed_seeds.sort_unstable();
    let exact_count = seed_count - failed_seeds.len() as u64;
    eprintln!("{engine}: {exact_count} of {seed_count} seeds ended exact");
    assert!(failed_seeds.is_empty(), "{engine}: failed seeds: {failed_seeds:?}");
}

#[tokio::test]
async fn mariadb_sequences_end_exact() {
    run_seeds(Engine::Mariadb).await;
}

#[tokio::test]
async fn mysql_sequences_end_exact() {
    run_seeds(Engine::Mysql).await;
}

#[tokio::test]
async fn postgres_sequences_end_exact() {
    run_seeds(Engine::Postgres).await;
}

#[test]
fn seeds_are_one_number_or_a_nonempty_range() {
    assert_eq!(parse_seeds("17"), Some(17..18));
    assert_eq!(parse_seeds("0..300"), Some(0..300));
    assert_eq!(parse_seeds("5..5"), None);
    assert_eq!(parse_seeds("1-5"), None);
}
