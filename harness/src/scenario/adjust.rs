//! Changes to a scenario from outside it: `--set`, the matrix and `--scale`.

use std::str::FromStr;

use super::{Action, Backlog, Load, Rate, Scenario, TransactionSizes};
use crate::input::{BadInput, Span};
use crate::stages::PipelineConfig;

const MAX_POINTS: usize = 1000;
const OWN_KEYS: [&str; 13] = [
    "cluster.sources",
    "cluster.frontends",
    "cluster.backends",
    "cluster.brokers",
    "cluster.replicas",
    "cluster.buckets",
    "cluster.max_versions",
    "load.rate",
    "load.for",
    "load.rows_per_txn",
    "backlog.rows",
    "backlog.rows_per_txn",
    "backlog.spool",
];

/// One combination of the matrix's values.
pub type Point = Vec<(String, String)>;

impl Scenario {
    /// Every combination of the matrix; one empty point if there is none.
    pub fn points(&self) -> Result<Vec<Point>, BadInput> {
        let mut points = vec![Point::new()];
        for (key, values) in &self.matrix {
            if values.is_empty() || points.len() * values.len() > MAX_POINTS {
                return Err(BadInput(format!(
                    "the matrix must have from 1 to {MAX_POINTS} combinations; see `{key}`"
                )));
            }
            let extend = |point: &Point, value: &str| [point.clone(), vec![(key.clone(), value.to_owned())]].concat();
            points = points
                .iter()
                .flat_map(|point| values.iter().map(|value| extend(point, &value.0)))
                .collect();
        }
        Ok(points)
    }

    /// Applies one `KEY=VALUE`: to the scenario if the key is a `cluster.`, `load.` or `backlog.` one, or else to
    /// the pipeline.
    pub fn apply(&mut self, pipeline: &mut PipelineConfig, key: &str, value: &str) -> Result<(), BadInput> {
        fn parse<T: FromStr>(key: &str, value: &str) -> Result<T, BadInput> {
            value
                .trim()
                .parse()
                .map_err(|_| BadInput(format!("`{value}` is not a valid value of `{key}`")))
        }
        match key {
            "cluster.sources" => self.cluster.sources = Some(parse(key, value)?),
            "cluster.frontends" => self.cluster.frontends = Some(parse(key, value)?),
            "cluster.backends" => self.cluster.backends = Some(parse(key, value)?),
            "cluster.brokers" => self.cluster.brokers = Some(parse(key, value)?),
            "cluster.replicas" => self.cluster.replicas = Some(parse(key, value)?),
            "cluster.buckets" => self.cluster.buckets = Some(parse(key, value)?),
            "cluster.max_versions" => self.cluster.max_versions = Some(parse(key, value)?),
            "load.rate" => self.set_rate(value.parse()?),
            "load.for" => self.set_length(value.parse()?)?,
            "load.rows_per_txn" => {
                let sizes: TransactionSizes = parse(key, value)?;
                self.loads_mut()
                    .for_each(|load| load.writes.rows_per_txn = sizes.clone());
            }
            "backlog.rows" => {
                let rows = parse::<std::num::NonZeroU32>(key, value)?.get().into();
                self.backlogs_mut()
                    .filter(|backlog| !backlog.warm_up)
                    .for_each(|backlog| backlog.rows = rows);
            }
            "backlog.rows_per_txn" => {
                let sizes: TransactionSizes = parse(key, value)?;
                self.backlogs_mut()
                    .for_each(|backlog| backlog.writes.rows_per_txn = sizes.clone());
            }
            "backlog.spool" => {
                let spool = parse(key, value)?;
                self.backlogs_mut().for_each(|backlog| backlog.spool = spool);
            }
            _ if ["cluster.", "load.", "backlog."]
                .iter()
                .any(|family| key.starts_with(family)) =>
            {
                return Err(BadInput::unknown("setting", key, OWN_KEYS));
            }
            _ => pipeline.set_option(key, value)?,
        }
        Ok(())
    }

    /// Multiplies the rows of tables and backlogs, and the rates of loads. Times, and rates of lone rows, stay.
    pub fn scale(&mut self, factor: f64) {
        let rows = |rows: u64| (rows as f64 * factor).ceil() as u64;
        self.tables.iter_mut().for_each(|table| table.rows = rows(table.rows));
        self.backlogs_mut()
            .for_each(|backlog| backlog.rows = rows(backlog.rows));
        for load in self.loads_mut().filter(|load| load.rate.0 > 1.0) {
            load.scale_rates(factor);
        }
    }

    /// Every load starts at `rate`; its ramp and bursts keep their proportion.
    fn set_rate(&mut self, rate: Rate) {
        self.loads_mut().for_each(|load| load.scale_rates(rate.0 / load.rate.0));
    }

    /// Every load lasts `length`; its faults and SQL keep their place in it.
    fn set_length(&mut self, length: Span) -> Result<(), BadInput> {
        if length.0.is_zero() {
            return Err(BadInput::new("`load.for` must be longer than zero"));
        }
        for step in &mut self.steps {
            let Action::Load(load) = &mut step.action else { continue };
            let factor = length.0.div_duration_f64(load.length.0);
            load.length = length;
            load.alongside
                .iter_mut()
                .try_for_each(|beside| beside.at.scale(factor))?;
            step.during.iter_mut().try_for_each(|fault| fault.scale_time(factor))?;
        }
        Ok(())
    }

    pub fn loads_mut(&mut self) -> impl Iterator<Item = &mut Load> {
        self.steps.iter_mut().filter_map(|step| {
            if let Action::Load(load) = &mut step.action {
                Some(load)
            } else {
                None
            }
        })
    }

    fn backlogs_mut(&mut self) -> impl Iterator<Item = &mut Backlog> {
        let actions = self.steps.iter_mut().map(|step| &mut step.action);
        actions.filter_map(|action| {
            if let Action::Backlog(backlog) = action {
                Some(backlog)
            } else {
                None
            }
        })
    }
}

impl Load {
    fn scale_rates(&mut self, factor: f64) {
        let rates = [
            Some(&mut self.rate),
            self.to.as_mut(),
            self.burst.as_mut().map(|burst| &mut burst.rate),
        ];
        rates.into_iter().flatten().for_each(|rate| rate.0 *= factor);
    }
}
