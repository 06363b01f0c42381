//! The events that describe a run, and how each changes its [`History`].

use serde::{Deserialize, Serialize};

use super::{
    Anomaly, Check, Expectations, Fault, History, PassRecord, Phase, PipelineRecord, Setup, StopTrigger, Window,
};

/// Further anomalies of a kind are only counted.
const MAX_ANOMALIES_PER_KIND: u64 = 1000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// Replaces the earlier value, as do `Expectations`, `Pipeline` and `StopTrigger`.
    Setup(Box<Setup>),
    Expectations(Expectations),
    Pipeline(PipelineRecord),
    StopTrigger(StopTrigger),
    Phase(Phase),
    Fault(Fault),
    SkippedStep(String),
    HarnessStall(Window),
    Check(Check),
    Anomaly(Anomaly),
    Pass(PassRecord),
    HarnessError(String),
    Note(String),
    /// The last reading of the pipeline's usage was taken.
    PipelineEnded(PipelineEnd),
    /// The run was cancelled for this reason, wherever it was.
    Aborted(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PipelineEnd {
    /// Its processes had exited by themselves, with success.
    Finished,
    ShutDown,
}

impl History {
    pub fn apply_event(&mut self, event: Event) {
        match event {
            Event::Setup(setup) => self.setup = *setup,
            Event::Expectations(expectations) => self.expect = expectations,
            Event::Pipeline(record) => self.pipeline = record,
            Event::StopTrigger(trigger) => self.stop_trigger = Some(trigger),
            Event::Phase(phase) => {
                let index = self.phases.partition_point(|other| other.start <= phase.start);
                self.phases.insert(index, phase);
            }
            Event::Fault(fault) => self.faults.push(fault),
            Event::SkippedStep(name) => self.skipped_steps.push(name),
            Event::HarnessStall(window) => self.harness_stalls.push(window),
            Event::Check(check) => self.checks.push(check),
            Event::Anomaly(anomaly) => {
                let count = self.anomaly_counts.entry(anomaly.kind).or_default();
                *count += 1;
                if *count <= MAX_ANOMALIES_PER_KIND {
                    self.anomalies.push(anomaly);
                }
            }
            Event::Pass(pass) => self.passes.add_pass(pass),
            Event::HarnessError(error) => self.harness_errors.push(error),
            Event::Note(note) => self.notes.push(note),
            Event::PipelineEnded(end) => self.pipeline_end = Some(end),
            Event::Aborted(reason) => {
                self.is_aborted = true;
                self.harness_errors.push(reason);
            }
        }
    }
}
