//! Converts a run of format 1, which stored each run on one line, to events and measurements.

use std::time::Duration;

use serde::Deserialize;

use super::*;
use crate::history::fold::{Fold, Resolution};

/// A run with every measurement in memory.
#[derive(Debug, Clone, Default, Deserialize)]
pub(crate) struct RawRun {
    pub setup: Setup,
    pub expect: Expectations,
    pub phases: Vec<Phase>,
    pub writes: Vec<WriteTick>,
    pub samples: Vec<LatencySample>,
    pub resources: Vec<ResourceSample>,
    pub loads: Vec<LoadCount>,
    pub series: Vec<Series>,
    pub faults: Vec<Fault>,
    #[serde(default)]
    pub skipped_steps: Vec<String>,
    #[serde(default)]
    pub stop_trigger: Option<StopTrigger>,
    #[serde(default)]
    pub harness_stalls: Vec<Window>,
    pub checks: Vec<Check>,
    pub anomalies: Vec<Anomaly>,
    pub pipeline: PipelineRecord,
    pub harness_errors: Vec<String>,
    pub notes: Vec<String>,
    pub duration: Duration,
}

impl RawRun {
    /// No series is downsampled, so that the figures stay those that format 1 gave.
    pub fn to_history(&self) -> History {
        let mut history = History::default();
        self.list_events().for_each(|event| history.apply_event(event));
        history.duration = self.duration;
        let mut fold = Fold::new(history, Resolution::Full);
        self.list_measurements().for_each(|measurement| fold.add(measurement));
        fold.finish()
    }

    pub fn list_events(&self) -> impl Iterator<Item = Event> {
        let initial_events = [
            Event::Setup(Box::new(self.setup.clone())),
            Event::Expectations(self.expect.clone()),
            Event::Pipeline(self.pipeline.clone()),
        ];
        initial_events
            .into_iter()
            .chain(self.stop_trigger.clone().map(Event::StopTrigger))
            .chain(self.phases.iter().cloned().map(Event::Phase))
            .chain(self.faults.iter().cloned().map(Event::Fault))
            .chain(self.skipped_steps.iter().cloned().map(Event::SkippedStep))
            .chain(self.harness_stalls.iter().copied().map(Event::HarnessStall))
            .chain(self.checks.iter().cloned().map(Event::Check))
            .chain(self.anomalies.iter().cloned().map(Event::Anomaly))
            .chain(self.harness_errors.iter().cloned().map(Event::HarnessError))
            .chain(self.notes.iter().cloned().map(Event::Note))
    }

    pub fn list_measurements(&self) -> impl Iterator<Item = Measurement> {
        let points = self.series.iter().flat_map(|series| {
            series.points.iter().map(|&(at, value)| MetricPoint {
                at,
                emitter: series.emitter.clone(),
                name: series.name.clone(),
                unit: series.unit.clone(),
                value,
            })
        });
        points
            .map(Measurement::Point)
            .chain(self.samples.iter().cloned().map(Measurement::Sample))
            .chain(self.writes.iter().cloned().map(Measurement::Writes))
            .chain(self.resources.iter().cloned().map(Measurement::Usage))
            .chain(self.loads.iter().cloned().map(Measurement::Loads))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use crate::fixture::locate_released;
    use crate::output_directory::OutputDirectory;

    /// `figures.json` was computed by the judge that read format 1 directly.
    #[test]
    fn released_runs_keep_their_verdicts_and_figures() {
        let expected_runs: Value = serde_json::from_str(include_str!("figures.json")).unwrap();
        for (name, expected_run) in expected_runs.as_object().unwrap() {
            let results = OutputDirectory::open(&locate_released(name)).unwrap().get_results();
            let run = serde_json::to_value(&results.runs[0]).unwrap();

            for (key, expected) in expected_run.as_object().unwrap() {
                assert_eq!(&run[key], expected, "`{key}` of {name}");
            }
        }
    }
}
