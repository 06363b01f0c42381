//! The arguments that every command which makes runs has in common.

use std::path::{Path, PathBuf};

use anyhow::Result;
use cdcbench_reports::output_directory::{Command, OutputLock};
use tokio_util::sync::CancellationToken;

use super::pipeline_file::parse_for_replicator;
use super::report::to_bad_input;
use crate::engine::Engine;
use crate::env;
use crate::input::BadInput;
use crate::run::RunSpec;
use crate::scenario::Scenario;
use crate::stages::{Topology, create_topology, is_capture_file};

const DEFAULT_PIPELINE: &str = "reference";
const DEFAULT_OUTPUT_PARENT: &str = "cdcbench-results";

#[derive(Clone, clap::Args)]
pub struct RunOptions {
    /// The sources to run on [default: the scenario's]
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    pub source: Vec<Engine>,
    /// Where the servers run: local, containers, or an environment file
    #[arg(long)]
    pub env: Option<String>,
    /// What is under test: reference, reference:BINARY, flink-cdc, flink-sql, datax, catalog, broker-load, doris-job, a
    /// driver file, or CAPTURE+APPLY with Kafka between them. CAPTURE is debezium, canal, reference or a driver file.
    /// APPLY is reference, doris-connector, routine-load, flink-stream, flink-sql or a driver file
    #[arg(long)]
    pub pipeline: Option<String>,
    /// Your own configuration in its tool's format, once for each stage. A copy bound to the run's servers is run; its
    /// hosts are never contacted
    #[arg(long, value_name = "FILE")]
    pub config: Vec<PathBuf>,
    /// A pipeline option as the file spells it, or a TOOL.*, capture.*, apply.*, flink.*, kafka.*, cluster.*, load.* or backlog.* setting
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = setting)]
    pub settings: Vec<(String, String)>,
    /// The same seed gives the same writes and faults
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// Multiply the scenario's rows and rates
    #[arg(long, default_value_t = 1.0, value_parser = factor)]
    pub scale: f64,
    /// The directory for results and logs [default: a new one under cdcbench-results]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

pub fn setting(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.trim().to_owned()))
}

fn factor(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|factor| *factor > 0.0 && *factor <= 10_000.0)
        .ok_or("give a number above 0, up to 10000")
}

impl RunOptions {
    pub fn lock_output_directory(&self, command: Command) -> Result<OutputLock, BadInput> {
        if let Some(path) = &self.out {
            return OutputLock::acquire(path, command).map_err(to_bad_input);
        }
        let lock = OutputLock::create_under(DEFAULT_OUTPUT_PARENT.as_ref(), command).map_err(to_bad_input)?;
        eprintln!("Output directory: {}", lock.path().display());
        Ok(lock)
    }

    /// The last `--config` that is no capture stage's.
    pub fn find_pipeline_file(&self) -> Option<&Path> {
        self.config
            .iter()
            .map(PathBuf::as_path)
            .rfind(|path| !is_capture_file(path))
    }

    /// Puts `path` in the place of every `--config` of its stage.
    pub fn replace_config(&mut self, path: &Path) {
        self.config
            .retain(|other| is_capture_file(other) != is_capture_file(path));
        self.config.push(path.to_owned());
    }

    pub fn create_topology(&self) -> Result<Topology, BadInput> {
        if !self.config.is_empty() && self.pipeline.is_none() {
            return Err(BadInput::new(
                "--config needs --pipeline, because each tool has its own defaults and accepts its own options, so \
                 the verdict depends on it; give the tool's name, such as `reference` or `flink-cdc`, or the path of \
                 a driver file",
            ));
        }
        create_topology(
            self.pipeline.as_deref().unwrap_or(DEFAULT_PIPELINE),
            &self.config,
            |text, path, variables| parse_for_replicator(text, path, variables).map(drop),
        )
    }

    /// The value of [`RunSpec::arguments`].
    pub fn list_arguments(&self) -> Vec<String> {
        let mut arguments = Vec::new();
        for (flag, value) in [("--env", &self.env), ("--pipeline", &self.pipeline)] {
            arguments.extend(value.iter().flat_map(|value| [flag.to_owned(), value.clone()]));
        }
        for path in &self.config {
            arguments.extend(["--config".to_owned(), path.display().to_string()]);
        }
        arguments
    }

    /// The run that these options ask of `scenario`, on the first of [`Self::sources`].
    pub fn spec(&self, scenario: Scenario, interrupt: &CancellationToken) -> Result<RunSpec> {
        let pipeline = self.create_topology()?;
        let env = self
            .env
            .as_deref()
            .map(env::Choice::parse)
            .transpose()?
            .unwrap_or_default();
        let sources = self.sources(&scenario, &[&pipeline]);
        let engine = sources
            .iter()
            .copied()
            .find(|&engine| env.offers(engine))
            .unwrap_or(sources[0]);
        let spec = RunSpec::new(scenario, engine, std::env::current_exe()?);
        let settings = self.settings.clone();
        Ok(RunSpec {
            env,
            pipeline,
            settings,
            arguments: self.list_arguments(),
            scale: self.scale,
            seed: self.seed,
            interrupt: interrupt.clone(),
            ..spec
        })
    }

    /// Those named by `--source`, or else the scenario's that all of `pipelines` can read. Never empty.
    pub fn sources(&self, scenario: &Scenario, pipelines: &[&Topology]) -> Vec<Engine> {
        if !self.source.is_empty() {
            return self.source.clone();
        }
        let readable = |engine: &Engine| pipelines.iter().all(|pipeline| pipeline.can_read(*engine));
        let readable: Vec<_> = scenario.source.0.iter().copied().filter(readable).collect();
        if readable.is_empty() {
            scenario.source.0.clone()
        } else {
            readable
        }
    }
}

/// Rejects a `path` that could not be created as a new file once the work is done.
pub fn check_output_path(path: &Path) -> Result<()> {
    if path.symlink_metadata().is_ok() {
        let message = format!(
            "{} exists, and is never replaced; remove it, or give another --out",
            path.display()
        );
        return Err(BadInput(message).into());
    }
    let directory = std::path::absolute(path)?.with_file_name("");
    tempfile::tempfile_in(&directory).map_err(|error| BadInput(format!("{}: {error}", path.display())))?;
    Ok(())
}
