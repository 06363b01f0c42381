//! Many runs at a glance.

use super::routes::compare_routes;
use super::run::throughput_cell;
use super::{distinct, route};
use crate::metric::Metric;
use crate::page::units::{self, plural};
use crate::page::{Block, Cell, Page};
use crate::stats::{median, range};
use crate::{Outcome, Results, Run, Verdict};

pub(crate) fn scoreboard(results: &Results) -> Page {
    let runs = &results.runs;
    let pipelines = distinct(runs, Run::format_route);
    let mut blocks = Vec::new();
    if pipelines.len() > 1 {
        blocks.extend(compare_routes(runs));
        blocks.push(Block::heading("Every run"));
    }
    blocks.push(overview(runs, pipelines.len() > 1));
    if let [first, second] = &pipelines[..] {
        blocks.extend(side_by_side(runs, [first, second]).titled(&format!("{first} beside {second}")));
    }
    blocks.extend(Block::List(runs.iter().filter_map(first_reason).collect()).titled("Runs that did not pass"));
    let subject = match runs.len() {
        0 => "no runs".to_owned(),
        count => format!("{}, {}", plural(count as u64, "run"), route(runs)),
    };
    Page {
        subject,
        verdict: results.verdict,
        answer: answer(results),
        blocks,
    }
}

fn answer(results: &Results) -> String {
    let runs = &results.runs;
    let passed = runs.iter().filter(|run| run.verdict == Verdict::Pass).count();
    let cut = if results.complete {
        ""
    } else {
        " The command ended before its last run."
    };
    match runs.len() {
        0 => format!("Nothing was run.{cut}"),
        total => format!(
            "{passed} of {} passed: {}.{cut}",
            plural(total as u64, "run"),
            tally(runs.iter())
        ),
    }
}

/// `48 consistent, 2 stopped`.
fn tally<'a>(runs: impl Iterator<Item = &'a Run>) -> String {
    let mut outcomes: Vec<_> = runs.map(|run| run.outcome).collect();
    outcomes.sort();
    outcomes
        .chunk_by(PartialEq::eq)
        .map(|same| format!("{} {}", same.len(), same[0]))
        .collect::<Vec<_>>()
        .join(", ")
}

fn overview(runs: &[Run], name_pipelines: bool) -> Block {
    let several_seeds = distinct(runs, |run| run.seed).len() > 1;
    let rows = runs.iter().map(|run| {
        let figure = |metric: Metric| Cell::maybe(metric.of(run), |value| metric.show(value));
        vec![
            Cell::judged(run.verdict, run.verdict),
            run.case().into(),
            if name_pipelines {
                run.format_route()
            } else {
                String::new()
            }
            .into(),
            Cell::number(if several_seeds {
                run.seed.to_string()
            } else {
                String::new()
            }),
            run.outcome.to_string().into(),
            figure(Metric::LatencyP50),
            figure(Metric::LatencyP99),
            figure(Metric::Loads),
            throughput_cell(&run.throughput),
            figure(Metric::Memory),
        ]
    });
    Block::table(
        [
            "verdict",
            "run",
            "pipeline",
            "seed",
            "outcome",
            "median",
            "p99",
            "loads",
            "throughput",
            "memory",
        ],
        rows,
    )
}

fn first_reason(run: &Run) -> Option<Cell> {
    let reason = run.reasons.first()?;
    Some(Cell::judged(
        reason.verdict,
        format!(
            "{}, {}, seed {}: {}",
            run.case(),
            run.format_route(),
            run.seed,
            reason.parts().0
        ),
    ))
}

fn side_by_side(runs: &[Run], pipelines: [&str; 2]) -> Block {
    let mut rows = Vec::new();
    for case in distinct(runs, Run::case) {
        let of = |name: &str| {
            runs.iter()
                .filter(|run| run.format_route() == name && run.case() == case)
                .collect::<Vec<_>>()
        };
        let sides = pipelines.map(of);
        if sides.iter().any(Vec::is_empty) {
            continue;
        }
        let [first, second] = sides.each_ref().map(|side| {
            Cell::judged(
                Verdict::worst(side.iter().map(|run| run.verdict)),
                tally(side.iter().copied()),
            )
        });
        rows.push(vec![case.as_str().into(), "outcome".into(), first, second, "".into()]);
        let pipeline_only = sides.iter().flatten().any(|run| run.throughput.pipeline_only);
        rows.extend(Metric::ALL.into_iter().filter_map(|metric| {
            let mark = if metric == Metric::Throughput && pipeline_only {
                " (pipeline-only)"
            } else {
                ""
            };
            compare(
                &format!("{metric}{mark}"),
                &sides,
                |run| metric.of(run),
                |value| metric.show(value),
            )
        }));
        let peak_lag = |run: &Run| run.faults.iter().filter_map(|fault| fault.peak_lag_ms).reduce(f64::max);
        rows.extend(compare("worst lag in a fault", &sides, peak_lag, units::millis));
    }
    let [first, second] = pipelines;
    Block::table(
        ["run", "figure", first, second, &format!("{first} ÷ {second} (range)")],
        rows,
    )
}

/// Medians, and the ratio of each repeat to the one that ran next to it.
fn compare(
    name: &str,
    sides: &[Vec<&Run>; 2],
    figure: impl Fn(&Run) -> Option<f64>,
    show: impl Fn(f64) -> String,
) -> Option<Vec<Cell>> {
    let value = |run: &Run| figure(run).filter(|value| *value > 0.0 && run.outcome == Outcome::Consistent);
    let ratios: Vec<_> = sides[0]
        .iter()
        .zip(&sides[1])
        .filter_map(|(a, b)| Some(value(a)? / value(b)?))
        .collect();
    let (low, high) = range(ratios.iter().copied())?;
    let spread = if ratios.len() > 1 {
        format!("{} to {}", units::number(low), units::number(high))
    } else {
        "one run".to_owned()
    };
    let [first, second] = sides
        .each_ref()
        .map(|side| Cell::maybe(median(side.iter().filter_map(|run| value(run))), &show));
    Some(vec![
        "".into(),
        name.into(),
        first,
        second,
        Cell::number(format!("{}x ({spread})", units::number(median(ratios)?))),
    ])
}
