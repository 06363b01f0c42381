//! The runs of `gate`.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use cdcbench_reports::output_directory::{self, OutputDirectory};
use cdcbench_reports::study::gate::{Difference, Gate, Policy, Side, find_overridden_differences};
use cdcbench_reports::study::{Findings, Study, Subject};

use crate::input::BadInput;
use crate::run::{self, RunSpec};

/// Also the names of the two sides' subdirectories. The baseline comes first in every pair here.
pub const ROLES: [&str; 2] = ["baseline", "candidate"];

/// Compares runs that were saved earlier.
pub fn saved(names: [&str; 2], directories: [&OutputDirectory; 2], policy: &Policy) -> Result<Study> {
    let mut gate = compare(names, directories, policy)?;
    let unfinished = ROLES
        .iter()
        .zip(directories)
        .filter(|(_, directory)| !directory.is_finished());
    gate.doubts
        .extend(unfinished.map(|(role, _)| format!("the command that made the {role} did not finish")));
    Ok(conclude(gate, directories))
}

/// Runs each pair of `cases` again and again, until the gate decides or `budget` would be overspent.
pub async fn live(
    names: [&str; 2],
    cases: &[[RunSpec; 2]],
    policy: &Policy,
    budget: Duration,
    out: &Path,
) -> Result<Study> {
    cases.iter().try_for_each(reject_blind_comparison)?;
    for [_, candidate] in cases {
        candidate.check_access().await?;
    }
    reject_saved_runs(out)?;
    output_directory::clear(out)?;
    let mut directories = [
        OutputDirectory::create(&out.join(ROLES[0]))?,
        OutputDirectory::create(&out.join(ROLES[1]))?,
    ];
    let began = Instant::now();
    let mut repeats = 0;
    let interrupted = || cases.iter().any(|[spec, _]| spec.interrupt.is_cancelled());
    let mut gate = loop {
        // Whichever runs second meets a warmer machine, so they take turns.
        let order = if repeats % 2 == 0 { [0, 1] } else { [1, 0] };
        for (pair, side) in cases.iter().flat_map(|pair| order.map(|side| (pair, side))) {
            let logs = out
                .join(ROLES[side])
                .join("logs")
                .join((directories[side].get_runs().len() + 1).to_string());
            let seed = pair[side].seed.wrapping_add(repeats.into());
            let spec = RunSpec {
                seed,
                repeat: repeats,
                logs: Some(logs),
                ..pair[side].clone()
            };
            let history = run::record_run(&spec, run::build_setup(&spec), directories[side].open_log()?).await?;
            directories[side].add_run(&history);
        }
        repeats += 1;
        let gate = compare(names, directories.each_ref(), policy)?;
        eprintln!("after repeat {repeats}: {}", gate.answer());
        if interrupted() || !gate.is_open(repeats as usize) || began.elapsed() + began.elapsed() / repeats > budget {
            break gate;
        }
    };
    if interrupted() {
        gate.doubts.push("interrupted".to_owned());
    }
    for directory in &mut directories {
        if interrupted() {
            directory.render()?
        } else {
            directory.finish()?
        };
    }
    Ok(conclude(gate, directories.each_ref()))
}

fn compare(names: [&str; 2], directories: [&OutputDirectory; 2], policy: &Policy) -> Result<Gate, BadInput> {
    let [baseline, candidate] = [0, 1].map(|side| Side {
        name: names[side],
        runs: directories[side].get_runs(),
    });
    Gate::compare(baseline, candidate, policy).map_err(BadInput::new)
}

fn conclude(gate: Gate, directories: [&OutputDirectory; 2]) -> Study {
    let runs = directories.into_iter().flat_map(OutputDirectory::get_runs);
    Study::new(Subject::from_runs(runs), Findings::Gate(gate))
}

/// Finished runs without a gate's answer beside them are the user's own, such as those of `run --out DIR/baseline`.
fn reject_saved_runs(output_directory: &Path) -> Result<(), BadInput> {
    if output_directory.join(output_directory::RESULT).exists() {
        return Ok(());
    }
    let is_finished = |path: &PathBuf| OutputDirectory::open(path).is_ok_and(|saved| saved.is_finished());
    match ROLES
        .map(|role| output_directory.join(role))
        .into_iter()
        .find(is_finished)
    {
        Some(path) => Err(BadInput(format!(
            "the gate would replace the saved runs in {}; name another --out",
            path.display()
        ))),
        None => Ok(()),
    }
}

/// Rejects a pair that would write different rows, or whose real difference the run would override and so pass unseen.
fn reject_blind_comparison([baseline, candidate]: &[RunSpec; 2]) -> Result<()> {
    let prepared = [baseline.prepare()?, candidate.prepare()?];
    if prepared[0].scenario.workload_digest() != prepared[1].scenario.workload_digest() {
        return Err(BadInput::new(
            "the baseline and the candidate must write the same rows, but their `load.` or `backlog.` settings differ",
        )
        .into());
    }
    match find_overridden_differences(&prepared[0].example.overrides, &prepared[1].example.overrides).first() {
        Some(Difference { name, .. }) => Err(BadInput(format!(
            "the two files differ in `{name}`, which the scenario or --set overrides, so the gate would not test it"
        ))
        .into()),
        None => Ok(()),
    }
}
