//! Answers which of several pipelines to use, with one row for each.

mod advice;
mod correctness;
mod figure;
#[cfg(test)]
mod tests;

use advice::advise;
use correctness::Correctness;
use figure::{FigureColumn, Spread};

use super::distinct;
use crate::Run;
use crate::page::{Block, Cell};

struct RouteRow<'a> {
    name: &'a str,
    /// For each scenario, the worst of its runs. `None` if the route has none.
    results: Vec<(&'a str, Option<Correctness>)>,
    /// One for each [`FigureColumn`].
    figures: Vec<Option<Spread>>,
}

pub(super) fn compare_routes(runs: &[Run]) -> Vec<Block> {
    let scenarios = distinct(runs, |run| run.scenario.as_str());
    let figure_columns = FigureColumn::select(runs);
    let route_names = distinct(runs, Run::format_route);
    let build_row = |name| RouteRow::new(name, runs, &scenarios, &figure_columns);
    let rows = Vec::from_iter(route_names.iter().map(String::as_str).map(build_row));

    let figure_titles = Vec::from_iter(figure_columns.iter().map(FigureColumn::get_title));
    let titles = [&["route"], &scenarios[..], &figure_titles[..], &["advice"]].concat();
    let format_row = |row: &RouteRow| row.format_cells(&figure_columns, advise(row, &rows, &figure_columns));
    let mut blocks = Block::table(titles, rows.iter().map(format_row)).titled("Which route to use");
    blocks.push(Block::Note(Correctness::KEY.to_owned()));
    blocks.extend(FigureColumn::describe_origins(&figure_columns).map(Block::Note));
    let rows_only_routes = distinct(runs.iter().filter(|run| run.checks_rows_only), Run::format_route);
    if !rows_only_routes.is_empty() {
        blocks.push(Block::Note(format!(
            "Only the rows were checked, since doris-sim stood in for the tool itself: {}.",
            rows_only_routes.join(", ")
        )));
    }
    blocks
}

impl<'a> RouteRow<'a> {
    fn new(name: &'a str, all_runs: &[Run], scenarios: &[&'a str], figure_columns: &[FigureColumn]) -> Self {
        let runs = Vec::from_iter(all_runs.iter().filter(|run| run.format_route() == name));
        let find_worst = |&scenario: &&'a str| {
            let scenario_runs = runs.iter().filter(|run| run.scenario == scenario);
            (scenario, scenario_runs.map(|run| Correctness::classify(run)).max())
        };
        Self {
            name,
            results: scenarios.iter().map(find_worst).collect(),
            figures: figure_columns.iter().map(|column| column.measure(&runs)).collect(),
        }
    }

    fn list_scenarios_with(&self, expected: Option<Correctness>) -> Vec<&'a str> {
        let matching = self.results.iter().filter(|(_, result)| *result == expected);
        matching.map(|(scenario, _)| *scenario).collect()
    }

    fn is_always_right(&self) -> bool {
        self.list_scenarios_with(Some(Correctness::Right)).len() == self.results.len()
    }

    fn format_cells(&self, figure_columns: &[FigureColumn], advice: String) -> Vec<Cell> {
        let mut cells = vec![Cell::from(self.name)];
        for (_, result) in &self.results {
            cells.push(result.map_or_else(|| "not run".into(), Correctness::to_cell));
        }
        for (column, spread) in figure_columns.iter().zip(&self.figures) {
            let median = spread.map(|spread| spread.median);
            cells.push(Cell::maybe(median, |value| column.metric.show(value)));
        }
        cells.push(advice.into());
        cells
    }
}
