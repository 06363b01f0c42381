//! `cdcbench replicate`.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use cdcbench_replicator::config::Pipeline;
use cdcbench_replicator::model::Result;
use cdcbench_replicator::runtime::{self, Options, Start};
use cdcbench_replicator::source::Takeover;
use jiff::Timestamp;

use super::Exit;
use super::pipeline_file::read_for_replicator;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cdcbench replicate pipeline.yaml --plan
  cdcbench replicate pipeline.yaml --state-dir /var/lib/orders --metrics-addr 127.0.0.1:9464")]
pub struct Args {
    /// A Flink CDC pipeline file
    pipeline: PathBuf,
    #[command(flatten)]
    state: StateOptions,
    /// Serve /metrics and /health here
    #[arg(long, value_name = "IP:PORT")]
    metrics_addr: Option<SocketAddr>,
    /// Print the tables, their targets, the DDL and the preflight findings, and change nothing
    #[arg(long, group = "action")]
    plan: bool,
    /// Copy this source table again, in place, deleting rows and overwriting values that the source lacks; may be repeated
    #[arg(long, value_name = "DB.TABLE", group = "action")]
    copy_again: Vec<String>,
    /// Forget the position, take over the tables and the slot that the file names, and copy every table again in place
    #[arg(long, group = "action")]
    start_over: bool,
    /// List the recorded positions, and change nothing
    #[arg(long, group = "action")]
    positions: bool,
    /// Read the log again from the position recorded at this time; rows go back and then catch up
    #[arg(long, value_name = "TIME", group = "action")]
    rewind: Option<Timestamp>,
}

#[derive(clap::Args)]
pub(super) struct StateOptions {
    /// Where the replicator keeps its position [default: the file's name with .state in place of its ending]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
}

impl StateOptions {
    pub(super) fn get_directory(&self, pipeline_file: &Path) -> PathBuf {
        self.state_dir
            .clone()
            .unwrap_or_else(|| pipeline_file.with_extension("state"))
    }
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let pipeline = read_for_replicator(&args.pipeline)?;
    pipeline.ignored.iter().for_each(|option| eprintln!("note: {option}"));
    let state_dir = args.state.get_directory(&args.pipeline);
    let outcome = if args.plan {
        plan(&pipeline, state_dir).await
    } else if args.positions {
        positions(state_dir)
    } else {
        let options = Options {
            state_dir,
            metrics_addr: args.metrics_addr,
            start: args.start(),
        };
        runtime::run(pipeline, options, super::interrupt()?)
            .await
            .map(|()| (String::new(), Exit::Pass))
    };
    match outcome {
        Ok((text, exit)) => super::print(&text).map(|_| exit),
        Err(stop) => {
            eprintln!("error: {}", stop.to_string().replace('\n', " "));
            Ok(Exit::Fail)
        }
    }
}

impl Args {
    fn start(self) -> Start {
        match self.rewind {
            Some(time) => Start::Rewind(time),
            None if self.start_over => Start::StartOver,
            None if self.copy_again.is_empty() => Start::Resume,
            None => Start::CopyAgain(self.copy_again),
        }
    }
}

async fn plan(pipeline: &Pipeline, state_dir: PathBuf) -> Result<(String, Exit)> {
    let preview = runtime::preview(pipeline, &state_dir, Takeover::Forbidden).await?;
    let exit = if preview.has_problems() {
        Exit::Fail
    } else if preview.unmatched_selections.is_empty() {
        Exit::Pass
    } else {
        Exit::Inconclusive
    };
    Ok((preview.to_string(), exit))
}

fn positions(state_dir: PathBuf) -> Result<(String, Exit)> {
    let recorded = runtime::recorded_positions(&state_dir)?;
    if recorded.is_empty() {
        eprintln!("no position is recorded in {}", state_dir.display());
    }
    Ok((
        recorded
            .iter()
            .map(|(time, position)| format!("{time}  {position}\n"))
            .collect(),
        Exit::Pass,
    ))
}
