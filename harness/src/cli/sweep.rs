//! The arguments that `capacity` and `tune` have in common.

use anyhow::Result;

use super::options::{RunOptions, setting};
use crate::input::{BadInput, Scalar, Span};
use crate::run::RunSpec;
use crate::scenario::library;
use crate::study::Objective;

#[derive(clap::Args)]
pub struct Sweep {
    /// A scenario file, or a built-in name
    scenario: String,
    #[command(flatten)]
    pub options: RunOptions,
    /// A setting as for --set, and the values to try. Several make a grid
    #[arg(long, value_name = "KEY=A,B,C", value_parser = setting)]
    pub vary: Vec<(String, String)>,
    /// The latency objective [default: the scenario's expect.latency_p99]
    #[arg(long, value_name = "TIME", value_parser = time)]
    p99: Option<Span>,
    /// How many times to measure each point
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..=100))]
    pub repeat: u32,
    /// How long the answer must hold in its soak
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = time)]
    soak: Span,
    /// The least rows that the tables hold between them when a soak starts
    #[arg(long, value_name = "ROWS", default_value_t = 100_000, value_parser = clap::value_parser!(u64).range(..=1_000_000_000))]
    preload: u64,
}

pub fn time(text: &str) -> Result<Span, BadInput> {
    let span: Span = text.parse()?;
    if span.0.is_zero() {
        Err(BadInput::new("give a time above zero"))
    } else {
        Ok(span)
    }
}

/// `10%` or `10`, as 0.1.
pub fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').trim_end().parse::<f64>().ok();
    number
        .filter(|number| (1.0..=1000.0).contains(number))
        .map(|number| number / 100.0)
        .ok_or("give a percentage from 1% to 1000%")
}

impl Sweep {
    /// One run for each combination of the varied values, and what is asked of them.
    pub async fn grid(&self) -> Result<(Vec<RunSpec>, Objective)> {
        if self.options.env.is_none() {
            return Err(BadInput::new(
                "name an --env: a size or a setting found on doris-sim says nothing about Doris, so `local` is not assumed",
            )
            .into());
        }
        if self.options.source.len() > 1 {
            return Err(BadInput::new("name one --source: the answer is for one pipeline").into());
        }
        let mut scenario = library::find_one(&self.scenario)?;
        let p99 = self
            .p99
            .or(scenario.expect.latency_p99)
            .ok_or_else(|| BadInput::new("give the latency objective, as in --p99 5s"))?;
        let given = |key: &String| {
            self.vary
                .iter()
                .chain(&self.options.settings)
                .any(|(name, _)| name == key)
        };
        if let Some(key) = scenario.matrix.keys().find(|key| !given(key)) {
            return Err(BadInput(format!(
                "the scenario's matrix varies `{key}`; give it with --set or --vary"
            ))
            .into());
        }
        scenario.matrix.clear();
        for (key, values) in &self.vary {
            if scenario
                .matrix
                .insert(key.clone(), varied_values(key, values)?)
                .is_some()
            {
                return Err(BadInput(format!(
                    "--vary names `{key}` twice; give its values once, as {key}=A,B"
                ))
                .into());
            }
        }
        let points = scenario.points()?;
        let base = self.options.spec(scenario, &super::interrupt()?)?;
        let grid: Vec<_> = points
            .into_iter()
            .map(|point| RunSpec { point, ..base.clone() })
            .collect();
        // The points differ in no account and no SQL.
        if let Some(spec) = grid.first() {
            spec.check_access().await?;
        }
        Ok((
            grid,
            Objective {
                p99: p99.0,
                soak: self.soak.0,
                preload: self.preload,
            },
        ))
    }
}

fn varied_values(key: &str, list: &str) -> Result<Vec<Scalar>, BadInput> {
    if key.starts_with("load.") || key.starts_with("backlog.") {
        return Err(BadInput(format!(
            "`{key}` is part of the workload; --vary takes settings of the pipeline and the cluster"
        )));
    }
    let values: indexmap::IndexSet<_> = list
        .split(',')
        .map(str::trim)
        .filter(|value| !value.is_empty())
        .collect();
    if values.is_empty() {
        return Err(BadInput(format!("--vary gives `{key}` no values")));
    }
    Ok(values.into_iter().map(|value| Scalar(value.to_owned())).collect())
}
