//! Arguments and exit status.

mod capacity;
mod clean;
mod comparison;
mod differential;
mod doctor;
mod editor;
mod gate;
mod list;
mod options;
mod pipeline_file;
mod profile;
mod reap;
mod replicate;
mod report;
mod run;
mod subreaper;
mod sweep;
mod teardown;
mod tune;
mod up;
mod verify;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use cdcbench_pipeline_config::secret;
use cdcbench_reports::output_directory;
use clap::{Parser, Subcommand};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::input::BadInput;

/// How a command ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Pass = 0,
    Fail = 1,
    Usage = 2,
    Inconclusive = 3,
}

/// How late, how fast, and is every row right: benchmarks and chaos tests for CDC pipelines into Apache Doris.
#[derive(Parser)]
#[command(name = "cdcbench", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run scenarios: measure a pipeline, and check every row
    Run(run::Args),
    /// Show the built-in scenarios
    List(list::Args),
    /// Bring an environment up, print its connections as one JSON line, and hold it until interrupted
    Up(up::Args),
    /// Run the reference replicator on a pipeline file
    Replicate(replicate::Args),
    /// Retire a pipeline: drop its slot and publication, and undo what it altered on the source
    Teardown(teardown::Args),
    /// Compare every row of a source with its target
    Verify(verify::Args),
    /// Compare a candidate with a baseline, and fail on a regression
    Gate(gate::Args),
    /// Find the highest rate that each cluster shape holds
    Capacity(capacity::Args),
    /// Find the pipeline settings that meet an objective with the fewest loads
    Tune(tune::Args),
    /// Watch a live database, read-only, and write a scenario shaped like it
    Profile(profile::Args),
    /// Render saved results again
    Report(report::Args),
    /// Check an environment or a pipeline file before anything runs, and give the fix for each finding
    Doctor(doctor::Args),
    /// Remove what a killed run left behind
    Clean(clean::Args),
    /// Print the JSON Schema of a kind of file, for editors
    Schema(editor::SchemaArgs),
    /// Print the completion script for a shell
    Completions(editor::CompletionsArgs),
    #[command(hide = true, subcommand)]
    DorisSim(doris_sim::Command),
    #[command(hide = true)]
    Reap(reap::Args),
    #[command(hide = true)]
    Subreaper(subreaper::Args),
}

/// Runs the command that the process's arguments name.
#[tokio::main]
pub async fn main() -> ExitCode {
    let cli = Cli::parse();
    secret::register_environment();
    // The key-value store reports its routine work at the level `INFO`.
    let log_filter = Targets::new()
        .with_default(Level::INFO)
        .with_targets([("fjall", Level::WARN), ("lsm_tree", Level::WARN)]);
    tracing_subscriber::fmt()
        .with_writer(crate::output::open_stderr)
        .with_ansi(false)
        .with_target(false)
        .finish()
        .with(log_filter)
        .init();
    crate::engine::enable_tls();
    let outcome = match cli.command {
        Command::Replicate(args) => replicate::run(args).await,
        Command::Teardown(args) => teardown::run(args).await,
        Command::Verify(args) => verify::run(args).await,
        Command::Gate(args) => gate::run(args).await,
        Command::Capacity(args) => capacity::run(args).await,
        Command::Tune(args) => tune::run(args).await,
        Command::Report(args) => report::run(args).await,
        Command::Run(args) => run::run(args).await,
        Command::List(args) => list::run(args).await,
        Command::Clean(args) => clean::run(args).await,
        Command::Profile(args) => profile::run(args).await,
        Command::Schema(args) => editor::schema(args),
        Command::Completions(args) => editor::completions(args),
        Command::Doctor(args) => doctor::run(args).await,
        Command::Up(args) => up::run(args).await,
        Command::DorisSim(node) => doris_sim::run(node).await.map(|()| Exit::Pass).map_err(Into::into),
        Command::Reap(args) => reap::run(args).await,
        Command::Subreaper(args) => subreaper::run(args).await,
    };
    let exit = outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        if error.chain().any(is_bad_input) {
            Exit::Usage
        } else {
            Exit::Inconclusive
        }
    });
    ExitCode::from(exit as u8)
}

fn is_bad_input(cause: &(dyn std::error::Error + 'static)) -> bool {
    cause.is::<BadInput>() || matches!(cause.downcast_ref(), Some(output_directory::Error::ForeignFile { .. }))
}

/// Writes to standard output, with secrets masked.
fn print(text: &str) -> anyhow::Result<Exit> {
    print_verbatim(&secret::redact(text))
}

/// For output that a program parses. A reader that has left, as `head` does, is no error.
fn print_verbatim(text: &str) -> anyhow::Result<Exit> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(Exit::Pass),
    }
}

/// A token that the first Ctrl-C or SIGTERM cancels. A second ends the process, and the reaper cleans up.
fn interrupt() -> std::io::Result<CancellationToken> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let token = CancellationToken::new();
    let cancel = token.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
            if cancel.is_cancelled() {
                std::process::exit(Exit::Inconclusive as i32);
            }
            cancel.cancel();
        }
    });
    Ok(token)
}
