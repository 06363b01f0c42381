//! `cdcbench tune`.

use anyhow::Result;
use cdcbench_reports::output_directory::Command;

use super::sweep::Sweep;
use super::{Exit, report};
use crate::input::BadInput;
use crate::study::tune::{self, Method};

#[derive(clap::Args)]
#[command(
    after_help = "Values found on Doris are written into the --config file; those found on doris-sim are only \
shown. An interrupted sweep resumes when the same command is run again with the same --out.

Example:
  cdcbench tune prod.yaml --config pipeline.yaml --pipeline flink-cdc --env staging.yaml \\
    --vary sink.buffer-flush.interval=1s,5s,10s --p99 5s"
)]
pub struct Args {
    #[command(flatten)]
    sweep: Sweep,
    /// Show the diff, and leave the --config file as it is
    #[arg(long)]
    no_write: bool,
}

pub async fn run(Args { sweep, no_write }: Args) -> Result<Exit> {
    if sweep.vary.is_empty() {
        return Err(BadInput::new("say what to tune, as in --vary sink.buffer-flush.interval=1s,5s,10s").into());
    }
    let (grid, objective) = sweep.grid().await?;
    let method = Method {
        objective,
        repeats: sweep.repeat,
        file: sweep.options.find_pipeline_file(),
        write: !no_write,
    };
    let output_lock = sweep.options.lock_output_directory(Command::Tune)?;
    let out = output_lock.path();
    report::deliver(&tune::study(grid, method, out).await?, out)
}
