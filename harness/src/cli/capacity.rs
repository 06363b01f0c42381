//! `cdcbench capacity`.

use anyhow::Result;
use cdcbench_reports::output_directory::Command;

use super::sweep::{Sweep, percent, time};
use super::{Exit, report};
use crate::input::Span;
use crate::scenario::Rate;
use crate::study::capacity::{self, Method};

#[derive(clap::Args)]
#[command(after_help = "Example:
  cdcbench capacity prod.yaml --config pipeline.yaml --pipeline flink-cdc --env staging.yaml \\
    --vary cluster.backends=3,6 --peak 80000 --p99 5s")]
pub struct Args {
    #[command(flatten)]
    sweep: Sweep,
    /// The planned peak, which the recommended shape must carry with one BE down
    #[arg(long, value_name = "ROWS_PER_S")]
    peak: Option<Rate>,
    /// The outage to work out catch-up time and log retention for
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = time)]
    outage: Span,
    /// How long each rate is tried
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = time)]
    trial: Span,
    /// How closely the search narrows in on the rate
    #[arg(long, value_name = "PERCENT", default_value = "5%", value_parser = percent)]
    precision: f64,
}

pub async fn run(
    Args {
        sweep,
        peak,
        outage,
        trial,
        precision,
    }: Args,
) -> Result<Exit> {
    let (shapes, objective) = sweep.grid().await?;
    let peak = peak.map(|peak| peak.0.ceil() as u64);
    let method = Method {
        objective,
        peak,
        outage: outage.0,
        trial: trial.0,
        precision,
        rounds: sweep.repeat,
    };
    let output_lock = sweep.options.lock_output_directory(Command::Capacity)?;
    let out = output_lock.path();
    report::deliver(&capacity::study(shapes, method, out).await?, out)
}
