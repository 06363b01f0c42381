//! `cdcbench report`, and how `gate`, `capacity` and `tune` give their answer.

use std::path::{Path, PathBuf};

use anyhow::Result;
use cdcbench_reports::output_directory::{self, OutputDirectory};
use cdcbench_reports::study::Study;
use cdcbench_reports::{Verdict, terminal};

use super::Exit;
use crate::input::BadInput;
use crate::output::REDACTOR;
use crate::study::gate;

#[derive(clap::Args)]
#[command(
    after_help = "Exits with the saved verdict.\n\nExample:\n  cdcbench report cdcbench-results/20270108-093000-run"
)]
pub struct Args {
    /// The --out directory of run, gate, capacity or tune
    dir: PathBuf,
}

pub async fn run(Args { dir }: Args) -> Result<Exit> {
    let has_log = |directory: &Path| directory.join(output_directory::HISTORY).exists();
    if !has_log(&dir) {
        if dir.join(output_directory::RESULT).exists() {
            let study = Study::load(&dir).map_err(|error| {
                BadInput(format!(
                    "{} has no {}, which a run is judged from, and no answer of a gate, capacity or tune ({})",
                    dir.display(),
                    output_directory::HISTORY,
                    to_bad_input(error)
                ))
            })?;
            return deliver(&study, &dir);
        }
        let side_directories = gate::ROLES.map(|role| dir.join(role));
        if side_directories.iter().all(|directory| has_log(directory)) {
            return report_unanswered_gate(&side_directories);
        }
    }
    report_runs(&dir)
}

/// A gate that was killed has the runs of its two sides, and no answer.
fn report_unanswered_gate(side_directories: &[PathBuf]) -> Result<Exit> {
    for directory in side_directories {
        report_runs(directory)?;
    }
    super::print("\nINCONCLUSIVE  No gate has given an answer on these runs.\n")?;
    Ok(Exit::Inconclusive)
}

fn report_runs(directory: &Path) -> Result<Exit> {
    let results = OutputDirectory::open(directory).map_err(to_bad_input)?.render()?;
    let text = match results.runs.as_slice() {
        [run] if results.verdict == run.verdict => terminal::summary(run),
        _ => terminal::scoreboard(&results),
    };
    show(&text, directory, results.verdict)
}

/// Prints a study's answer, and saves it in `out`.
pub(super) fn deliver(study: &Study, out: &Path) -> Result<Exit> {
    let mut study = study.clone();
    REDACTOR.redact_study(&mut study);
    // Printed even if it cannot be saved, since it may have taken hours.
    if let Err(error) = study.save(out) {
        super::print(&study.page().text())?;
        return Err(error.into());
    }
    show(&study.page().text(), out, study.verdict)
}

fn show(text: &str, dir: &Path, verdict: Verdict) -> Result<Exit> {
    super::print(&format!(
        "{text}\nReport: {}\n",
        dir.join(output_directory::REPORT).display()
    ))?;
    Ok(verdict.into())
}

/// For a directory that the user named.
pub(super) fn to_bad_input(error: output_directory::Error) -> BadInput {
    BadInput(format!("{:#}", anyhow::Error::new(error)))
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Pass,
            Verdict::Fail => Self::Fail,
            Verdict::Inconclusive => Self::Inconclusive,
        }
    }
}
