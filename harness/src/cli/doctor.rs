//! `cdcbench doctor`.

use std::path::PathBuf;

use anyhow::Result;
use cdcbench_replicator::config::Pipeline;

use super::Exit;
use super::differential::{self, DifferentialOptions};
use super::pipeline_file::read_for_replicator;
use super::replicate::StateOptions;
use crate::doctor::{self, Finding, Gravity, Tool, conformance};
use crate::engine::Engine;
use crate::env::{Choice, Request};
use crate::input::BadInput;
use crate::process::Supervisor;
use crate::stages::inspect_tool_file;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cdcbench doctor --env containers
  cdcbench doctor pipeline.yaml --pipeline flink-cdc
  cdcbench doctor routine-load.sql
  cdcbench doctor --conformance --env staging.yaml
  cdcbench doctor --conformance --env staging.yaml --statements 5000")]
pub struct Args {
    /// Check a pipeline file against the servers that it names, changing nothing on them; or another tool's file, by
    /// its text alone
    #[arg(value_name = "FILE")]
    file: Option<PathBuf>,
    /// The tool that is to run the file
    #[arg(long, value_enum, ignore_case = true, default_value_t = Tool::Reference, requires = "file")]
    pipeline: Tool,
    #[command(flatten)]
    state: StateOptions,
    /// The environment to check: local, containers, or an environment file [default: local, unless a file is given]
    #[arg(long)]
    env: Option<String>,
    /// The sources that the environment must be able to start
    #[arg(long, value_delimiter = ',', ignore_case = true, default_value = "mariadb,postgres")]
    source: Vec<Engine>,
    /// Run the conformance cases on the environment's target instead
    #[arg(long, conflicts_with = "file")]
    conformance: bool,
    /// Run only the conformance cases that a front end decides, which need no stored rows
    #[arg(long, requires = "conformance", conflicts_with_all = ["statements", "compare"])]
    frontend_only: bool,
    #[command(flatten)]
    differential: DifferentialOptions,
}

pub async fn run(args: Args) -> Result<Exit> {
    let env = Choice::parse(args.env.as_deref().unwrap_or("local"))?;
    if let Some(statement_count) = args.differential.statements {
        return differential::run(&env, statement_count, &args.differential).await;
    }
    if !args.differential.compare.is_empty() {
        return differential::compare_files(&args.differential.compare);
    }
    if args.conformance {
        let interrupt = super::interrupt()?;
        return interrupt
            .run_until_cancelled(conform(&env, args.frontend_only))
            .await
            .unwrap_or(Ok(Exit::Inconclusive));
    }
    let mut findings = Vec::new();
    if let Some(mistakes) = args.file.as_deref().and_then(inspect_tool_file) {
        findings.extend(mistakes?.into_iter().map(Finding::from));
    } else if let Some(file) = &args.file {
        let pipeline = match args.pipeline {
            Tool::Reference => read_for_replicator(file)?,
            Tool::FlinkCdc => Pipeline::read(file).map_err(BadInput::new)?,
        };
        findings.extend(doctor::check_pipeline(&pipeline, args.pipeline, &args.state.get_directory(file)).await);
    }
    if args.env.is_some() || args.file.is_none() {
        findings.extend(doctor::check_environment(&env, &args.source).await);
    }
    super::print(
        &findings
            .iter()
            .map(|finding| format!("{finding}\n"))
            .collect::<String>(),
    )?;
    match findings.iter().map(|finding| finding.gravity).max() {
        Some(Gravity::Problem) => Ok(Exit::Fail),
        Some(Gravity::Unchecked) => Ok(Exit::Inconclusive),
        Some(Gravity::Note) | None => super::print("No problem found.\n"),
    }
}

async fn conform(env: &Choice, frontend_only: bool) -> Result<Exit> {
    env.check(&Request::default())?;
    let supervisor = Supervisor::new(&std::env::current_exe()?, None)?;
    let running = env.up(&supervisor, &Request::default()).await?;
    let report = if frontend_only {
        conformance::run_on_frontend(&running.doris(), supervisor.run_id()).await?
    } else {
        conformance::run(&running.doris(), supervisor.run_id()).await?
    };
    super::print(&format!("{}\n", report.to_string().trim_end()))?;
    Ok(if report.passed() { Exit::Pass } else { Exit::Fail })
}
