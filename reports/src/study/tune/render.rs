//! A tuning sweep as a page.

use super::{Edit, Point, TRADE_OFFS, Tune};
use crate::Verdict;
use crate::metric::Metric;
use crate::page::{Axis, Block, Cell, Chart, Figure, Mark, Plot, units};
use crate::result::assignments;
use crate::stats::range;
use crate::study::trial;

impl Tune {
    pub(crate) fn blocks(&self) -> Vec<Block> {
        let chosen = self
            .points
            .iter()
            .find(|point| Some(&point.settings) == self.recommended.as_ref());
        let mut blocks = Vec::from_iter(chosen.map(Point::figures));
        blocks.extend(self.edit.iter().flat_map(Edit::blocks));
        blocks.extend(self.grid().titled("The grid"));
        blocks.push(Block::List(
            self.no_difference
                .iter()
                .map(|key| format!("{key} made no difference beyond noise.").into())
                .collect(),
        ));
        blocks.push(Block::Charts(
            [Metric::LatencyP99, Metric::Cpu]
                .map(|metric| self.against_loads(metric))
                .into(),
        ));
        let confirmations = self
            .points
            .iter()
            .flat_map(|point| point.confirmation.iter().map(|trial| (point.name(), trial)));
        blocks.extend(trial::table(confirmations).titled("Confirmation"));
        let sweep = self
            .points
            .iter()
            .flat_map(|point| point.sweep.iter().map(|trial| (point.name(), trial)));
        blocks.push(Block::Details {
            title: "Every run of the sweep".into(),
            open: false,
            blocks: vec![trial::table(sweep)],
        });
        blocks
    }

    fn grid(&self) -> Block {
        let keys = self
            .points
            .first()
            .into_iter()
            .flat_map(|point| point.settings.keys().cloned());
        let columns = keys
            .chain(TRADE_OFFS.map(|metric| metric.to_string()))
            .chain(["result".to_owned()]);
        let row = |point: &Point| {
            let settings = point.settings.values().map(|value| value.as_str().into());
            let figures = TRADE_OFFS.map(|metric| Cell::maybe(point.typical(metric), |value| metric.show(value)));
            settings.chain(figures).chain([point.result()]).collect()
        };
        Block::table(columns, self.points.iter().map(row))
    }

    fn against_loads(&self, metric: Metric) -> Chart {
        let plot = |point: &Point| {
            let points = point
                .sweep
                .iter()
                .filter_map(|trial| trial.figure(Metric::Loads).zip(trial.figure(metric)));
            Plot::new(point.name(), Mark::Dots, points)
        };
        let plots = self.points.iter().map(plot).collect();
        Chart::new(
            format!("{metric} against loads"),
            metric.unit(),
            Axis::Linear("loads a second"),
            plots,
        )
    }
}

impl Point {
    fn figures(&self) -> Block {
        let figure = |metric: Metric| {
            let spread = format!(
                "{} in the sweep",
                units::between(range(self.values(metric))?, |value| metric.show(value))
            );
            Some(Figure::new(
                &metric.to_string(),
                Cell::number(metric.show(self.typical(metric)?)),
                spread,
            ))
        };
        Block::Figures(TRADE_OFFS.into_iter().filter_map(figure).collect())
    }

    fn result(&self) -> Cell {
        match self.first_miss() {
            Some(trial) => Cell {
                text: format!("{}: {}", trial.purpose, trial.result().text),
                ..trial.result()
            },
            None if self.confirmed => Cell::judged(Verdict::Pass, "recommended"),
            None if self.sweep.is_empty() => "not run".into(),
            None if self.has_uncounted_loads() => Cell::judged(Verdict::Inconclusive, "its loads were not counted"),
            None => "met the objective".into(),
        }
    }
}

impl Edit {
    fn blocks(&self) -> Vec<Block> {
        let what = match (self.diff.is_empty(), self.written) {
            (true, _) => format!("{} needs no change.", self.file),
            (false, true) => format!("Written to {}:", self.file),
            (false, false) if self.is_from_stand_in => {
                format!(
                    "Not written, since these values were not found on Doris. The change to {} would be:",
                    self.file
                )
            }
            (false, false) => format!("Not written. The change to {} would be:", self.file),
        };
        let mut blocks = vec![Block::Text(what), Block::Code(self.diff.clone())];
        if !self.elsewhere.is_empty() {
            blocks.push(Block::Text(format!(
                "Set outside the pipeline file: {}.",
                assignments(&self.elsewhere)
            )));
        }
        blocks
    }
}
