//! `cdcbench run`.

use std::num::NonZeroU32;

use anyhow::Result;
use cdcbench_reports::output_directory::{self, Command, OutputDirectory};
use cdcbench_reports::terminal;
use tokio_util::sync::CancellationToken;

use super::Exit;
use super::comparison::Comparison;
use super::options::{RunOptions, setting};
use crate::engine::Engine;
use crate::input::BadInput;
use crate::run::{self, RunSpec};
use crate::scenario::Scenario;
use crate::scenario::library::{self, Found};

const MAX_RUNS: usize = 10_000;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cdcbench run smoke
  cdcbench run crash-recovery --source postgres --set sink.buffer-flush.interval=200ms
  cdcbench run smoke all-types --against debezium+reference,debezium+routine-load,catalog
  cdcbench run my-scenario.yaml --pipeline flink-cdc --config pipeline.yaml --out results")]
pub struct Args {
    /// Built-in names, scenario files, or directories of either
    #[arg(required = true, value_name = "SCENARIO")]
    scenarios: Vec<String>,
    #[command(flatten)]
    options: RunOptions,
    /// Run each this many times, with seeds that count up from --seed
    #[arg(long, default_value = "1")]
    repeat: NonZeroU32,
    /// Also run everything on these pipelines, in rotating order, and show which to use
    #[arg(long, value_name = "PIPELINE,...")]
    against: Vec<String>,
    /// As --set, for the --against pipelines alone
    #[arg(long, value_name = "KEY=VALUE", value_parser = setting, requires = "against")]
    against_set: Vec<(String, String)>,
    /// Print the copy of the pipeline file that each run would execute, and start nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(args: Args) -> Result<Exit> {
    let interrupt = super::interrupt()?;
    let comparison = Comparison::new(&args.options, &args.against, &args.against_set)?;
    let specs = comparison.add_counterparts(args.list_specs(&comparison.first, &interrupt)?)?;
    for spec in specs.iter().filter(|spec| spec.repeat == 0) {
        let prepared = spec.prepare()?;
        if args.dry_run {
            prepared.example.notes.iter().for_each(|note| eprintln!("note: {note}"));
            for text in &prepared.example.texts {
                super::print(&format!("--- # {}\n{text}\n", spec.title()))?;
            }
            let statements = &prepared.example.target_statements;
            if !statements.is_empty() {
                super::print(&format!("--- # the harness creates\n{};\n", statements.join(";\n")))?;
            }
        }
    }
    if args.dry_run {
        return Ok(Exit::Pass);
    }
    for spec in specs.iter().filter(|spec| spec.repeat == 0) {
        spec.check_access().await?;
    }

    let output_lock = args.options.lock_output_directory(Command::Run)?;
    let out = output_lock.path();
    let mut directory = OutputDirectory::create(out).map_err(super::report::to_bad_input)?;
    for (number, spec) in specs.iter().enumerate().take_while(|_| !interrupt.is_cancelled()) {
        let name: String = spec
            .scenario
            .name
            .chars()
            .map(|c| if c.is_alphanumeric() { c } else { '-' })
            .take(60)
            .collect();
        let logs = out.join("logs").join(format!("{}-{name}-{}", number + 1, spec.engine));
        let spec = RunSpec {
            logs: Some(logs),
            ..spec.clone()
        };
        let history = run::record_run(&spec, run::build_setup(&spec), directory.open_log()?).await?;
        super::print(&format!("{}\n", terminal::summary(directory.add_run(&history))))?;
    }
    let results = if interrupt.is_cancelled() {
        directory.render()?
    } else {
        directory.finish()?
    };
    if specs.len() > 2 || !args.against.is_empty() {
        super::print(&format!("{}\n", terminal::scoreboard(&results)))?;
    }
    super::print(&format!("Report: {}\n", out.join(output_directory::REPORT).display()))?;
    Ok(results.verdict.into())
}

impl Args {
    /// A directory gives only the scenarios that apply to `--source`; one that is named runs on it regardless.
    fn scenarios(&self) -> Result<Vec<(Scenario, bool)>, BadInput> {
        let mut scenarios = Vec::new();
        for name in &self.scenarios {
            match library::find(name)? {
                Found::One(scenario) => scenarios.push((*scenario, true)),
                Found::Folder(all) => scenarios.extend(all.into_iter().map(|scenario| (scenario, false))),
            }
        }
        Ok(scenarios)
    }

    fn list_specs(&self, options: &RunOptions, interrupt: &CancellationToken) -> Result<Vec<RunSpec>> {
        let mut specs = Vec::new();
        let mut first_rejection = None;
        for (mut scenario, named) in self.scenarios()? {
            scenario
                .matrix
                .retain(|varied, _| self.options.settings.iter().all(|(key, _)| key != varied));
            let base = options.spec(scenario, interrupt)?;
            let scenario = &base.scenario;
            if !named && let Err(rejection) = scenario.check_pipeline(&base.pipeline) {
                first_rejection.get_or_insert(rejection);
                continue;
            }
            let applies = |&engine: &Engine| {
                base.env.offers(engine) && base.pipeline.can_read(engine) && scenario.source.0.contains(&engine)
            };
            let mut engines = self.options.sources(scenario, &[&base.pipeline]);
            // With nothing left of a named scenario, its runs are kept so that the reason is told.
            if !named || (self.options.source.is_empty() && engines.iter().any(applies)) {
                engines.retain(applies);
            }
            for engine in engines {
                for point in scenario.points()? {
                    if specs.len() + self.repeat.get() as usize > MAX_RUNS {
                        return Err(BadInput(format!("more than the limit of {MAX_RUNS} runs in one command")).into());
                    }
                    specs.extend((0..self.repeat.get()).map(|repeat| {
                        let seed = base.seed.wrapping_add(repeat.into());
                        RunSpec {
                            engine,
                            point: point.clone(),
                            repeat,
                            seed,
                            ..base.clone()
                        }
                    }));
                }
            }
        }
        if specs.is_empty() {
            let rejection = first_rejection.unwrap_or(BadInput::new("none of these scenarios applies to that source"));
            return Err(rejection.into());
        }
        Ok(specs)
    }
}
