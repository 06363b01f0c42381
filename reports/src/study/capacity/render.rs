//! A capacity study as a page.

use super::{Capacity, NotDegraded, Plan, Shape};
use crate::Verdict;
use crate::history::Target;
use crate::metric::Metric;
use crate::page::{Axis, Block, Cell, Chart, Figure, Mark, Plot, units};
use crate::stats::range;
use crate::study::trial::{self, Trial};

impl Capacity {
    pub(crate) fn blocks(&self, target: Target) -> Vec<Block> {
        let mut blocks = self.plan.as_ref().map(Plan::blocks).unwrap_or_default();
        let columns = [
            "shape",
            "capacity",
            "rounds held",
            "p99",
            "loads",
            "limit",
            "peak with one BE down",
        ];
        blocks.extend(Block::table(columns, self.shapes.iter().map(|shape| shape.row(target))).titled("Shapes"));
        blocks.push(Block::List(
            self.shapes.iter().flat_map(|shape| shape.remarks(target)).collect(),
        ));
        let columns = [
            "shape",
            "asked",
            "written",
            "harness cores",
            "source cores",
            "pipeline cores",
            "target cores",
            "load in flight",
        ];
        blocks.extend(
            Block::table(columns, self.shapes.iter().filter_map(Shape::evidence))
                .titled("Evidence, from the lowest rate that missed"),
        );
        blocks.push(Block::Charts(vec![
            self.chart("p99 latency", "ms", |trial| trial.figure(Metric::LatencyP99)),
            self.chart("Pipeline CPU", "cores", |trial| trial.evidence.pipeline_cores),
        ]));
        let trials = self
            .shapes
            .iter()
            .flat_map(|shape| shape.trials.all().map(|trial| (shape.trials.name(), trial)));
        blocks.push(Block::Details {
            title: "Every trial".into(),
            open: false,
            blocks: vec![trial::table(trials)],
        });
        blocks
    }

    fn chart(&self, title: &str, unit: &str, of: fn(&Trial) -> Option<f64>) -> Chart {
        let plot = |shape: &Shape| {
            let points = shape.trials.search.iter().filter_map(|trial| trial.rate.zip(of(trial)));
            Plot::new(shape.trials.name(), Mark::Dots, points)
        };
        Chart::new(
            title,
            unit,
            Axis::Linear("rows a second"),
            self.shapes.iter().map(plot).collect(),
        )
    }
}

impl Shape {
    fn row(&self, target: Target) -> Vec<Cell> {
        let held = range(
            self.trials
                .rounds
                .iter()
                .filter_map(|round| round.held)
                .map(|rate| rate as f64),
        );
        let soak = self
            .trials
            .soaks
            .iter()
            .find(|soak| soak.held() && self.rows_per_s.is_some());
        let figure =
            |metric: Metric| Cell::maybe(soak.and_then(|soak| soak.figure(metric)), |value| metric.show(value));
        let degraded = match (&self.trials.degraded, &self.trials.not_degraded) {
            (Some(trial), _) => trial.result(),
            (None, Some(NotDegraded::OneBackend)) => Cell::judged(Verdict::Fail, "it has only one"),
            (None, Some(NotDegraded::Refused(why))) => Cell::judged(Verdict::Inconclusive, why),
            (None, None) => "-".into(),
        };
        vec![
            self.trials.name().into(),
            Cell::number(self.rate_text()),
            Cell::number(held.map_or("-".to_owned(), |held| units::between(held, units::number))),
            figure(Metric::LatencyP99),
            figure(Metric::Loads),
            self.limit
                .as_ref()
                .map_or("-".to_owned(), |limit| limit.part.name(target))
                .into(),
            degraded,
        ]
    }

    fn remarks(&self, target: Target) -> impl Iterator<Item = Cell> {
        let name = self.trials.name();
        let limit = self
            .limit
            .as_ref()
            .map(|limit| format!("On {name} the limit was {}: {}.", limit.part.name(target), limit.why));
        let no_gain = self
            .no_better_than
            .as_ref()
            .map(|smaller| format!("{name} bought nothing beyond noise over {smaller}."));
        limit.into_iter().chain(no_gain).map(Cell::from)
    }

    fn evidence(&self) -> Option<Vec<Cell>> {
        let trial = self.trials.telling_miss()?;
        let evidence = &trial.evidence;
        let mut row = vec![self.trials.name().into()];
        row.extend([trial.rate, evidence.written_rows_per_s].map(|rate| Cell::maybe(rate, units::rows_per_s)));
        let cores = [
            evidence.harness_cores,
            evidence.source_cores,
            evidence.pipeline_cores,
            evidence.target_cores,
        ];
        row.extend(cores.map(|cores| Cell::maybe(cores, units::number)));
        row.push(Cell::maybe(evidence.target_busy, |share| {
            format!("{:.0}% of the time", share * 100.0)
        }));
        Some(row)
    }
}

impl Plan {
    fn blocks(&self) -> Vec<Block> {
        let estimate = |value: Option<f64>, show: fn(f64) -> String| {
            value.map_or(Cell::number("-"), |value| Cell::estimate(show(value)))
        };
        let cost = |label, value: Option<f64>, show: fn(f64) -> String| match self.cost_measured {
            true => Figure::new(label, Cell::maybe(value, show), "measured at the peak"),
            false => Figure::new(label, estimate(value, show), "from a run at another rate"),
        };
        let outage = format!("after an outage of {}", units::seconds(self.outage_s));
        let retention = self
            .retention_s
            .map_or("no headroom to catch up with".to_owned(), |seconds| {
                format!("{} of writes: the outage and the catch-up", units::seconds(seconds))
            });
        let figures = vec![
            Figure::new(
                "headroom",
                Cell::number(format!("{}x", units::number(self.headroom))),
                "capacity over the peak, with every BE up",
            ),
            cost("pipeline CPU", self.pipeline_cores, |cores| {
                format!("{} cores", units::number(cores))
            }),
            cost("pipeline memory", self.pipeline_rss_mb, units::megabytes),
            Figure::new("catch-up", estimate(self.catch_up_s, units::seconds), outage),
            Figure::new(
                "log to retain",
                estimate(self.retention_mb, units::megabytes),
                retention,
            ),
        ];
        vec![
            Block::heading(format!("At the planned peak, on {}", self.shape)),
            Block::Figures(figures),
            Block::Note("Figures marked ≈ are extrapolated. The rest were measured.".to_owned()),
        ]
    }
}
