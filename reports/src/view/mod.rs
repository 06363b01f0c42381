//! The pages of `run` and `report`.

mod charts;
mod hops;
mod passes;
mod routes;
mod run;
mod scoreboard;

#[cfg(test)]
mod tests;

pub(crate) use charts::build_charts;
pub(crate) use run::summary;
pub(crate) use scoreboard::scoreboard;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::history::Target;
use crate::page::{Block, Cell, Chart, Page};
use crate::{Results, Run, Verdict};

/// The charts of some runs, by the run's index.
pub(crate) type RunCharts = BTreeMap<usize, Vec<Chart>>;

pub(crate) fn build_report(results: &Results, charts: &RunCharts) -> Page {
    let mut page = match results.runs.as_slice() {
        [run] if results.complete => run::full(run, charts.get(&0)),
        _ => {
            let mut page = scoreboard(results);
            page.blocks.extend(list_run_details(results, charts));
            page
        }
    };
    page.blocks.extend(
        results
            .runs
            .iter()
            .find_map(|run| stand_in_note(run.environment.target)),
    );
    page
}

/// Worst first.
fn list_run_details(results: &Results, charts: &RunCharts) -> Vec<Block> {
    let mut runs = Vec::from_iter(results.runs.iter().enumerate());
    runs.sort_by_key(|(_, run)| Reverse(run.verdict));
    let details = runs.iter().enumerate().map(|(rank, (index, run))| {
        let mut page = run::full(run, charts.get(index));
        page.blocks.insert(0, Block::Text(page.answer));
        Block::Details {
            title: Cell::judged(run.verdict, format!("{}: {}", run.verdict, page.subject)),
            open: runs.len() <= 2 || (rank < 3 && run.verdict != Verdict::Pass),
            blocks: page.blocks,
        }
    });
    details.collect()
}

/// The distinct values of `of`, in order of first appearance.
pub(crate) fn distinct<T, K: PartialEq>(items: impl IntoIterator<Item = T>, of: impl Fn(T) -> K) -> Vec<K> {
    items.into_iter().map(of).fold(Vec::new(), |mut seen, key| {
        if !seen.contains(&key) {
            seen.push(key);
        }
        seen
    })
}

/// `reference into doris-sim`.
fn route<'a>(runs: impl IntoIterator<Item = &'a Run> + Clone) -> String {
    let pipelines = distinct(runs.clone(), |run| run.pipeline.name.clone());
    let mut targets = distinct(runs, |run| run.environment.target);
    if targets.len() > 1 {
        targets.retain(|target| *target != Target::Unknown);
    }
    let targets: Vec<_> = targets.iter().map(Target::to_string).collect();
    let subject = match pipelines.len() {
        ..=2 => pipelines.join(" and "),
        route_count => format!("{route_count} routes"),
    };
    format!("{subject} into {}", targets.join(" and "))
}

pub(crate) fn stand_in_note(target: Target) -> Option<Block> {
    let text = "The target was doris-sim, a stand-in that imitates behaviour and never speed. \
        These figures say nothing about the size or speed of a real cluster.";
    (target == Target::DorisSim).then(|| Block::Note(text.to_owned()))
}
