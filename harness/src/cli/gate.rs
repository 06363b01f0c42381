//! `cdcbench gate`.

use std::io::Read;
use std::path::Path;

use anyhow::Result;
use cdcbench_reports::output_directory::{self, Command, OutputDirectory};
use cdcbench_reports::study::Study;
use cdcbench_reports::study::gate::{Looks, Policy};
use tokio_util::sync::CancellationToken;

use super::Exit;
use super::options::{RunOptions, setting};
use super::report::{self, to_bad_input};
use super::sweep::{percent, time};
use crate::input::{BadInput, Span};
use crate::run::RunSpec;
use crate::scenario::{Scenario, library};
use crate::study::gate;

const REFERENCE: &str = "reference";

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cdcbench gate prod.yaml --baseline main.yaml --candidate pipeline.yaml --pipeline flink-cdc --env containers
  cdcbench gate smoke --baseline sink.buffer-flush.interval=1s --candidate sink.buffer-flush.interval=2s
  cdcbench gate --baseline results/main --candidate results/branch")]
pub struct Args {
    /// The scenario to run both sides on. Leave it out to compare two saved directories
    scenario: Option<String>,
    /// A pipeline file, a build of cdcbench, KEY=VALUE settings with commas between, or a saved result directory
    #[arg(long, value_name = "SIDE")]
    baseline: String,
    /// As --baseline
    #[arg(long, value_name = "SIDE")]
    candidate: String,
    #[command(flatten)]
    options: RunOptions,
    /// The least worsening that counts as a regression; twice this for p99
    #[arg(long, value_name = "PERCENT", default_value = "10%", value_parser = percent)]
    min_effect: f64,
    /// How long to go on repeating before giving up as inconclusive
    #[arg(long, value_name = "TIME", default_value = "30m", value_parser = time)]
    budget: Span,
    /// Accept a change or an unmeasured figure, by the name that the gate gave it
    #[arg(long, value_name = "NAME")]
    acknowledge: Vec<String>,
}

pub async fn run(args: Args) -> Result<Exit> {
    let output_lock = args.options.lock_output_directory(Command::Gate)?;
    let out = output_lock.path();
    let study = match &args.scenario {
        Some(scenario) => {
            let cases = args.cases(library::find_one(scenario)?)?;
            gate::live(
                args.sides(),
                &cases,
                &args.policy(Looks::Repeatedly),
                args.budget.0,
                out,
            )
            .await?
        }
        None => args.saved(out)?,
    };
    report::deliver(&study, out)
}

impl Args {
    fn sides(&self) -> [&str; 2] {
        [&self.baseline, &self.candidate]
    }

    fn policy(&self, looks: Looks) -> Policy {
        Policy {
            min_effect: self.min_effect,
            acknowledged: self.acknowledge.clone(),
            looks,
        }
    }

    fn saved(&self, out: &Path) -> Result<Study> {
        let open = |side: &str| match Path::new(side).canonicalize() {
            Ok(dir) if dir.is_dir() => OutputDirectory::open(side.as_ref()).map_err(to_bad_input),
            _ => Err(BadInput(format!(
                "`{side}` is not a result directory; to run the two sides, name a scenario"
            ))),
        };
        let directories = [&open(&self.baseline)?, &open(&self.candidate)?];
        output_directory::clear(out).map_err(to_bad_input)?;
        gate::saved(self.sides(), directories, &self.policy(Looks::Once))
    }

    /// A pair of runs for each source and each point of the scenario's matrix.
    fn cases(&self, mut scenario: Scenario) -> Result<Vec<[RunSpec; 2]>> {
        let interrupt = super::interrupt()?;
        let sides = [
            self.side(&self.baseline, &scenario, &interrupt)?,
            self.side(&self.candidate, &scenario, &interrupt)?,
        ];
        scenario.matrix.retain(|varied, _| {
            sides
                .iter()
                .flat_map(|side| &side.settings)
                .all(|(key, _)| key != varied)
        });
        let points = scenario.points()?;
        let engines = self
            .options
            .sources(&scenario, &[&sides[0].pipeline, &sides[1].pipeline]);
        let cases = engines
            .into_iter()
            .flat_map(|engine| points.iter().map(move |point| (engine, point)));
        Ok(cases
            .map(|(engine, point)| {
                sides.clone().map(|side| RunSpec {
                    engine,
                    point: point.clone(),
                    ..side
                })
            })
            .collect())
    }

    fn side(&self, side: &str, scenario: &Scenario, interrupt: &CancellationToken) -> Result<RunSpec> {
        let mut options = self.options.clone();
        let (path, pipeline) = (Path::new(side), options.pipeline.as_deref());
        let reject = |why: &str| Err(BadInput(format!("`{side}` {why}")).into());
        match path.metadata() {
            Ok(found) if found.is_dir() => {
                return reject("is a directory; to compare saved results, leave out the scenario");
            }
            Ok(_) if is_program(path) => match replace_reference_build(pipeline.unwrap_or(REFERENCE), side) {
                Some(choice) => options.pipeline = Some(choice),
                None => {
                    return reject("is a program, which goes only with `--pipeline reference` or a `reference` stage");
                }
            },
            Ok(_) if pipeline.is_none() => return reject("is a pipeline file, so name what runs it with --pipeline"),
            Ok(_) => options.replace_config(path),
            Err(_) => match side.split(',').map(setting).collect::<Result<Vec<_>, _>>() {
                Ok(settings) => options.settings.extend(settings),
                Err(_) => return reject("is neither a file nor KEY=VALUE settings"),
            },
        }
        options.spec(scenario.clone(), interrupt)
    }
}

/// `pipeline` with the program `binary` in each stage that the replicator runs. `None` if it runs none.
fn replace_reference_build(pipeline: &str, binary: &str) -> Option<String> {
    let mut stages = Vec::from_iter(pipeline.split('+').map(str::to_owned));
    let mut has_reference = false;
    for stage in stages.iter_mut().filter(|stage| stage.eq_ignore_ascii_case(REFERENCE)) {
        *stage = format!("{REFERENCE}:{binary}");
        has_reference = true;
    }
    has_reference.then(|| stages.join("+"))
}

/// By its first bytes, since on some mounts every file is executable.
fn is_program(path: &Path) -> bool {
    let mut start = [0; 4];
    let read = path.is_file()
        && std::fs::File::open(path)
            .and_then(|mut file| file.read_exact(&mut start))
            .is_ok();
    read && matches!(&start, b"\x7fELF" | [b'#', b'!', ..] | b"\xcf\xfa\xed\xfe")
}
