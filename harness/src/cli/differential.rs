//! `cdcbench doctor --conformance` with `--statements` or `--compare`.

use std::fs::File;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::Exit;
use super::options::check_output_path;
use crate::doctor::differential::{self, Judgement, Options, Record, Verdict};
use crate::env::{Choice, Request};
use crate::process::Supervisor;

#[derive(clap::Args)]
#[command(next_help_heading = "Differential test")]
pub struct DifferentialOptions {
    /// In place of the cases, send this many generated statements to the target and to doris-sim, and compare the answers
    #[arg(long, value_name = "COUNT", requires = "conformance")]
    pub statements: Option<NonZeroUsize>,
    /// Decides the generated statements
    #[arg(long, default_value_t = 1, requires = "statements")]
    seed: u64,
    /// The file to write, which must not exist [default: differential-RUN.json]
    #[arg(long, value_name = "FILE", requires = "statements")]
    out: Option<PathBuf>,
    /// Judge the files of earlier tests together, such as one for each release; contacts no server
    #[arg(long, value_name = "FILE", num_args = 1.., requires = "conformance", conflicts_with_all = ["statements", "env"])]
    pub compare: Vec<PathBuf>,
}

pub async fn run(env: &Choice, statement_count: NonZeroUsize, options: &DifferentialOptions) -> Result<Exit> {
    let interrupt = super::interrupt()?;
    let request = Request::default();
    env.check(&request)?;
    let binary = std::env::current_exe()?;
    let target_supervisor = Supervisor::new(&binary, None)?;
    let run_id = target_supervisor.run_id();
    let path = options
        .out
        .clone()
        .unwrap_or_else(|| format!("differential-{run_id}.json").into());
    check_output_path(&path)?;

    let sim_supervisor = Supervisor::new(&binary, None)?;
    let start_servers = async {
        tokio::try_join!(
            env.up(&target_supervisor, &request),
            Choice::Local.up(&sim_supervisor, &request)
        )
    };
    let Some(environments) = interrupt.run_until_cancelled(start_servers).await else {
        return Ok(Exit::Inconclusive);
    };
    let (target, doris_sim) = environments?;
    let options = Options {
        seed: options.seed,
        statement_count: statement_count.get(),
        run_id,
        interrupt,
    };
    let record = differential::run(&target.doris(), &doris_sim.doris(), options).await?;

    let json = serde_json::to_string_pretty(&record)?;
    let written = File::create_new(&path).and_then(|mut file| writeln!(file, "{json}"));
    written.with_context(|| format!("cannot write {}", path.display()))?;
    let exit = print_judgement(&[record])?;
    super::print(&format!("Wrote {}.\n", path.display()))?;
    Ok(exit)
}

pub fn compare_files(paths: &[PathBuf]) -> Result<Exit> {
    let records: Vec<_> = paths.iter().map(|path| Record::read(path)).collect::<Result<_, _>>()?;
    print_judgement(&records)
}

fn print_judgement(records: &[Record]) -> Result<Exit> {
    let judgement = Judgement::new(records);
    super::print(&judgement.to_string())?;
    Ok(match judgement.get_verdict() {
        Verdict::Pass => Exit::Pass,
        Verdict::Fail => Exit::Fail,
        Verdict::Inconclusive => Exit::Inconclusive,
    })
}
